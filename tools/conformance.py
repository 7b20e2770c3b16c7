"""Runs the backend tests of the installed onnx package through the primfuse command.

A case whose ops and types are all supported must match its stored outputs. Any other must match them or be
refused. The exit status is 1 if some case does neither, but for the exceptions listed in this file.
"""

import argparse
import enum
import hashlib
import os
import re
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case.test_case import TestCase
from onnx.backend.test.loader import load_model_tests

SUITES = ["node", "simple"]
SECONDS_PER_CALL = 600

# Those of ONNX's own test runner.
RELATIVE_TOLERANCE = 1e-3
BF16_RELATIVE_TOLERANCE = 2**-6
ABSOLUTE_TOLERANCE = 1e-7

SUPPORTED_TYPES = {
    TensorProto.DataType.Value(name)
    for name in ["BOOL", "FLOAT16", "BFLOAT16", "FLOAT", "DOUBLE"]
    + [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
}

# Only values inside a model may have these.
NARROW_TYPES = {
    number for name, number in TensorProto.DataType.items() if re.match(r"FLOAT[468]E|U?INT[24]$", name)
}

# Cases of supported ops that may be refused, as patterns for their names, each with its reason.
KNOWN_REFUSALS = {
    r"^test_training_dropout(_default)?(_mask)?$": "the stored mask comes from NumPy's random numbers",
}

# Cases whose stored outputs are at fault. They must still compile and run.
FAULTY_REFERENCES = {
    r"^test_bernoulli": "it is one draw of NumPy's random numbers",
    r"^test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True$": (
        "it counts a window's overhang as padding, where the pads are 0"
    ),
    r"^test_attention_4d_causal_fp16(_expanded)?$": "it rounds each step to f16, and is further from float64",
    r"^test_logsoftmax_small_log_probability_float16_.*_expanded": "its own graph gives 0, as it sums in f16",
    r"^test_sce_small_loss_float32_sum(_expanded)?$": "it has 1.8e-7 where log(sum(exp(x))) in f32 gives 0",
    r"^test_cast(like)?_FLOAT(16)?_to_U?INT[24](_|$)": "it has 0 for reals out of range, which we wrap",
    r"^test_dft_inverse(_opset19)?$": "it has 1.9e-7 where the exact result is 0, beyond the tolerance",
}


class Verdict(enum.Enum):
    PASSED = "passed"
    UNSUPPORTED = "unsupported"
    DISPUTED = "disputed"
    REFUSED = "REFUSED"
    WRONG = "WRONG"
    CRASHED = "CRASHED"

    @property
    def is_failure(self) -> bool:
        return self in (Verdict.REFUSED, Verdict.WRONG, Verdict.CRASHED)


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    detail: str = ""


def name_of(case: TestCase) -> str:
    return f"{case.kind}/{case.name}"


def reason_for(case: TestCase, reasons: dict[str, str]) -> str | None:
    return next((reason for pattern, reason in reasons.items() if re.search(pattern, case.name)), None)


def model_of(case: TestCase) -> onnx.ModelProto:
    """The package generates its node cases in memory, and stores the others."""
    return case.model or onnx.load(f"{case.model_dir}/model.onnx")


def tensor_of(case: TestCase, stem: str, position: int) -> np.ndarray:
    if case.data_sets:
        value = case.data_sets[0][stem == "output"][position]
    else:
        value = onnx.load_tensor(f"{case.model_dir}/test_data_set_0/{stem}_{position}.pb")
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def with_wide_ports(case: TestCase) -> TestCase:
    """Inputs of narrow types become initializers, and such outputs are cast to f32."""
    model = onnx.ModelProto()
    model.CopyFrom(model_of(case))
    graph = model.graph
    if not any(value.type.tensor_type.elem_type in NARROW_TYPES for value in [*graph.input, *graph.output]):
        return case
    inputs, outputs = [], []
    for position, value in enumerate(list(graph.input)):
        array = tensor_of(case, "input", position)
        if value.type.tensor_type.elem_type in NARROW_TYPES:
            graph.initializer.append(numpy_helper.from_array(array, value.name))
            graph.input.remove(value)
        else:
            inputs.append(array)
    for position, value in enumerate(graph.output):
        outputs.append(tensor_of(case, "output", position))
        if value.type.tensor_type.elem_type in NARROW_TYPES:
            graph.node.append(
                helper.make_node("Cast", [value.name], [f"{value.name}_wide"], to=TensorProto.FLOAT)
            )
            value.name += "_wide"
            value.type.tensor_type.elem_type = TensorProto.FLOAT
            outputs[-1] = outputs[-1].astype(np.float32)
    return replace(case, model=model, data_sets=[(inputs, outputs)])


def has_supported_types(graph: onnx.GraphProto) -> bool:
    declared = [value.type for value in [*graph.input, *graph.output] if value.type.WhichOneof("value")]
    if not all(kind.HasField("tensor_type") for kind in declared):
        return False
    used = {kind.tensor_type.elem_type for kind in declared}
    used |= {tensor.data_type for tensor in graph.initializer} - NARROW_TYPES
    return used - {TensorProto.UNDEFINED} <= SUPPORTED_TYPES


def convert_tensors(
    values: Iterable[onnx.ValueInfoProto], stem: str, case: TestCase, scratch: Path
) -> dict[str, Path]:
    """Saves the case's tensor for each value as .npy, in which bf16 travels as f32."""
    files = {}
    for position, value in enumerate(values):
        array = tensor_of(case, stem, position)
        if array.dtype.name == "bfloat16":
            array = array.astype(np.float32)
        files[value.name] = scratch / f"{stem}_{position}.npy"
        np.save(files[value.name], array)
    return files


def flags_for(flag: str, files: dict[str, Path]) -> list[str]:
    return [f"{flag}={name}={file}" for name, file in files.items()]


class Runner:
    def __init__(self, primfuse: Path, import_only: bool) -> None:
        self.primfuse = primfuse
        self.import_only = import_only
        listing = self.call(["ops"])
        listing.check_returncode()
        rows = re.findall(r"^  (\w+) (\d+)", listing.stdout.partition("\nONNX ops")[2], re.MULTILINE)
        if not rows:
            sys.exit(f"`{primfuse} ops` lists no ONNX ops")
        self.first_opsets = {op: int(opset) for op, opset in rows}

    def check(self, case: TestCase) -> Result:
        with tempfile.TemporaryDirectory() as scratch:
            return self.judge(with_wide_ports(case), Path(scratch) / "model.onnx")

    def judge(self, case: TestCase, path: Path) -> Result:
        model = model_of(case)
        onnx.save(model, path)
        try:
            if has_supported_types(model.graph):
                outcome = self.run(case, model.graph, path)
            else:
                outcome = self.call(["show", str(path)])
                if outcome.returncode == 0:
                    return Result(Verdict.WRONG, "a model with an unsupported type was accepted")
        except subprocess.TimeoutExpired:
            return Result(Verdict.CRASHED, f"no end after {SECONDS_PER_CALL} s")

        message = outcome.stderr.replace(f"{path}: ", "").strip()
        if outcome.returncode == 0:
            return Result(Verdict.PASSED)
        if outcome.returncode != 1:
            return Result(Verdict.CRASHED, f"status {outcome.returncode}: {message}")
        if outcome.stdout:
            if reason := reason_for(case, FAULTY_REFERENCES):
                return Result(Verdict.DISPUTED, f"differs from the stored output: {reason}")
            return Result(Verdict.WRONG, outcome.stdout.strip())
        excused = reason_for(case, KNOWN_REFUSALS)
        return Result(
            Verdict.REFUSED if self.supports(model) and not excused else Verdict.UNSUPPORTED, message
        )

    def supports(self, model: onnx.ModelProto) -> bool:
        opset = max((used.version for used in model.opset_import if not used.domain), default=0)
        return all(
            has_supported_types(graph)
            and all(
                not node.domain and self.first_opsets.get(node.op_type, opset + 1) <= opset
                for node in graph.node
            )
            for graph in graphs_in(model.graph)
        )

    def run(self, case: TestCase, graph: onnx.GraphProto, path: Path) -> subprocess.CompletedProcess[str]:
        """Every input is given at run time, until primfuse says that it needs one as a constant."""
        stored = {tensor.name for tensor in graph.initializer}
        has_bf16 = any(value.type.tensor_type.elem_type == TensorProto.BFLOAT16 for value in graph.output)
        relative = BF16_RELATIVE_TOLERANCE if has_bf16 else RELATIVE_TOLERANCE
        given = [value for value in graph.input if value.name not in stored]
        inputs = convert_tensors(given, "input", case, path.parent)
        references = convert_tensors(graph.output, "output", case, path.parent)
        constants: dict[str, Path] = {}
        while True:
            arguments = [str(path), *flags_for("--const", constants)]
            if self.import_only:
                outcome = self.call(["show", *arguments])
            else:
                arguments += flags_for("--input", inputs) + flags_for("--expect", references)
                outcome = self.call(["run", *arguments, f"--rtol={relative}", f"--atol={ABSOLUTE_TOLERANCE}"])
            wanted = [name for name in inputs if f"--const {name}=" in outcome.stderr]
            if outcome.returncode != 1 or not wanted:
                return outcome
            constants |= {name: inputs.pop(name) for name in wanted}

    def call(self, arguments: list[str]) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [self.primfuse, *arguments], capture_output=True, text=True, timeout=SECONDS_PER_CALL
        )


def choose_cases(pattern: str, sample: int | None, seed: int) -> list[TestCase]:
    with warnings.catch_warnings(action="ignore"):  # Some cases overflow on purpose.
        cases = [case for suite in SUITES for case in load_model_tests(kind=suite)]
    cases = [case for case in cases if re.search(pattern, name_of(case))]
    # By hash, so that a sample stays nearly the same when a release of onnx adds cases.
    cases.sort(key=lambda case: hashlib.sha256(f"{seed} {name_of(case)}".encode()).digest())
    return sorted(cases[:sample], key=name_of)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("primfuse", type=Path, help="the command to test")
    parser.add_argument(
        "--match", default="", metavar="REGEX", help="only cases whose SUITE/NAME has a match"
    )
    parser.add_argument(
        "--sample", type=int, metavar="COUNT", help="only this many cases, chosen by the seed"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--import-only", action="store_true", help="stop after fusion, and compare nothing")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="cases at a time")
    parser.add_argument("--verbose", action="store_true", help="print every case, not only the failures")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    cases = choose_cases(options.match, options.sample, options.seed)
    if not cases:
        sys.exit(f"no case of onnx {onnx.__version__} matches")
    runner = Runner(options.primfuse.resolve(), options.import_only)

    counts: dict[str, Counter[Verdict]] = {}
    with ThreadPoolExecutor(options.jobs) as pool:
        for case, result in zip(cases, pool.map(runner.check, cases), strict=True):
            counts.setdefault(case.kind, Counter())[result.verdict] += 1
            if options.verbose or result.verdict.is_failure:
                print(result.verdict.value, name_of(case), result.detail.replace("\n", "\n    "), flush=True)
    for suite, count in counts.items():
        print(
            f"{suite}:",
            ", ".join(f"{count[verdict]} {verdict.value}" for verdict in Verdict if count[verdict]),
        )
    return int(any(verdict.is_failure for count in counts.values() for verdict in count))


if __name__ == "__main__":
    sys.exit(main())
