"""Saves ops and networks with paddle.jit.save, runs them through the primfuse command, and compares the
results with those of Paddle's CPU kernels. The exit status is 1 if some case fails.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import warnings
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import paddle
from paddle_cases import detection, exceptions, networks, ops, rules
from paddle_cases.case import DTYPES, HALVES, Array, Case, Dynamic, Tensor

CASES_PER_PROGRAM = 16
SECONDS_PER_CALL = 600

T = TypeVar("T")


def exception_for(name: str, table: dict[str, T]) -> T | None:
    return next((entry for pattern, entry in table.items() if re.search(pattern, name)), None)


def flattened(results: Any) -> list[Tensor]:
    if isinstance(results, list | tuple):
        return [tensor for item in results for tensor in flattened(item)]
    return [results]


def as_array(tensor: Tensor) -> Array:
    """In .npy, bf16 travels as f32."""
    return np.array((tensor.astype("float32") if tensor.dtype == paddle.bfloat16 else tensor).numpy())


@dataclass(frozen=True)
class Sample:
    inputs: list[Array]
    results: list[Array]
    is_widened: bool


@dataclass(frozen=True)
class Trial:
    """A case in one dtype."""

    case: Case
    dtype: str

    @property
    def name(self) -> str:
        return f"{self.case.name} {self.dtype}"

    @property
    def tolerance(self) -> float:
        exception = exception_for(self.name, exceptions.TOLERANCES)
        return exception[0] if exception else self.case.tolerances[self.dtype]

    @cached_property
    def is_retyped(self) -> bool:
        """Paddle's CPU build refuses to save an op in a dtype that it has no kernel for."""
        if self.dtype == "f32":
            return False
        try:
            layer = trace([self], self.dtype)
            layer.forward.concrete_program_specify_input_spec()
        except TypeError as error:
            if "Check data type error" not in str(error):
                raise
            return True
        return False

    def sample(self, run: int) -> Sample:
        random = np.random.default_rng([zlib.crc32(self.case.name.encode()), run])
        inputs = []
        for spec in self.case.inputs:
            sizes = [dim.sizes[run] if isinstance(dim, Dynamic) else dim for dim in spec.shape]
            drawn = paddle.to_tensor(np.asarray(spec.draw(random, sizes)))
            inputs.append(as_array(drawn.astype(spec.dtype_beside(self.dtype))))
        if not self.is_retyped and not exception_for(self.name, exceptions.UNUSABLE_KERNELS):
            try:
                return Sample(inputs, self.evaluate(inputs, self.dtype), is_widened=False)
            except RuntimeError as error:
                if "is not registered" not in str(error):
                    raise
        return Sample(inputs, self.evaluate(inputs, "f32"), is_widened=True)

    def evaluate(self, inputs: list[Array], dtype: str) -> list[Array]:
        tensors = [
            paddle.to_tensor(array).astype(spec.dtype_beside(dtype))
            for array, spec in zip(inputs, self.case.inputs, strict=True)
        ]
        with paddle.no_grad():
            return [as_array(result) for result in flattened(self.case.function(*tensors))]


class Together(paddle.nn.Layer):
    """Several cases side by side: one program is much quicker to save and compile than many."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        super().__init__()
        self.functions = [trial.case.function for trial in trials]
        self.owned = paddle.nn.LayerList([f for f in self.functions if isinstance(f, paddle.nn.Layer)])

    def forward(self, inputs: list[list[Tensor]]) -> list[Any]:
        results = []
        for position, function in enumerate(self.functions):
            results.append(function(*inputs[position]))
        return results


def input_name(trial: int, position: int) -> str:
    return f"x{trial}_{position}"


class SavedProgram:
    def __init__(self, model: Path) -> None:
        self.file = json.loads(model.read_text())
        self.ops = self.file["program"]["regions"][0]["blocks"][0]["ops"]
        self.inputs = [self.name_of(op) for op in self.ops if op["#"] == "1.data"]
        self.outputs = [self.name_of(op) for op in self.ops if op["#"] == "1.fetch"]

    @staticmethod
    def name_of(op: Any) -> str:
        return str(next(attribute["AT"]["D"] for attribute in op["A"] if attribute["N"] == "name"))

    @classmethod
    def within(cls, op: Any) -> Iterator[Any]:
        yield op
        for region in op.get("regions", []):
            for block in region["blocks"]:
                for inner in block["ops"]:
                    yield from cls.within(inner)

    def ops_behind(self, outputs: Sequence[str]) -> set[str]:
        """The names of the ops that these outputs are computed with."""
        names, needed = set(), set()
        for op in reversed(self.ops):
            is_wanted = op["#"] == "1.fetch" and self.name_of(op) in outputs
            overwritten = [part["I"][:1] for part in self.within(op) if part["#"].endswith("_")]
            if is_wanted or any(value["%"] in needed for value in flattened([op["O"], overwritten])):
                for part in self.within(op):
                    names.add(part["#"].partition(".")[2])
                    needed |= {operand["%"] for operand in part.get("I", [])}
        return names


def trace(trials: Sequence[Trial], dtype: str) -> Any:
    specs = [
        [
            paddle.static.InputSpec(
                [None if isinstance(dim, Dynamic) else dim for dim in spec.shape],
                spec.dtype_beside(dtype),
                input_name(i, j),
                stop_gradient=True,
            )
            for j, spec in enumerate(trial.case.inputs)
        ]
        for i, trial in enumerate(trials)
    ]
    layer = paddle.jit.to_static(Together(trials), input_spec=[specs], full_graph=True)
    layer.eval()
    return layer


def save(trials: Sequence[Trial], model: Path) -> None:
    first = trials[0]
    paddle.jit.save(trace(trials, "f32" if first.is_retyped else first.dtype), str(model.with_suffix("")))
    if not first.is_retyped and not first.case.is_training:
        return
    program = SavedProgram(model)
    if first.is_retyped:
        retype(program, trials)
    if first.case.is_training:
        restore_training(program)
    model.write_text(json.dumps(program.file))


def restore_training(program: SavedProgram) -> None:
    """paddle.jit.save sets every `is_test`."""
    for op in program.ops:
        for attribute in op["A"]:
            if attribute["N"] == "is_test":
                attribute["AT"]["D"] = False


def retype(program: SavedProgram, trials: Sequence[Trial]) -> None:
    """Edits an f32 program into the one that a build with kernels for the trials' dtype would save."""
    dtype = trials[0].dtype
    wide_inputs = {
        input_name(i, j)
        for i, trial in enumerate(trials)
        for j, spec in enumerate(trial.case.inputs)
        if spec.dtype_beside(dtype) != DTYPES[dtype]
    }
    for op in program.ops:
        # `full` feeds attributes here, and the statistics of a half type are f32.
        if op["#"] == "1.full" or op["#"] == "1.data" and program.name_of(op) in wide_inputs:
            continue
        count = 1 if op["#"].endswith("_norm") and dtype in HALVES else len(op["O"])
        op["O"][:count] = json.loads(json.dumps(op["O"][:count]).replace("0.t_f32", f"0.t_{dtype}"))
        op["A"] = json.loads(json.dumps(op["A"]).replace("float32", DTYPES[dtype]))


class ProgramFailed(Exception):
    """The fault is not known to be that of one case."""


class Runner:
    def __init__(self, primfuse: Path) -> None:
        self.primfuse = primfuse
        self.seen_ops: set[str] = set()
        self.widened: set[str] = set()

    def check(self, trials: Sequence[Trial], folder: Path) -> list[list[str]]:
        """The faults of each trial. They share a dtype, a tolerance and the way they are saved."""
        try:
            return self.check_together(trials, folder)
        except ProgramFailed as failure:
            if len(trials) == 1:
                return [[str(failure)]]
        half = len(trials) // 2
        return self.check(trials[:half], folder / "a") + self.check(trials[half:], folder / "b")

    def check_together(self, trials: Sequence[Trial], folder: Path) -> list[list[str]]:
        model = folder / "model.json"
        is_dynamic = any(
            isinstance(dim, Dynamic) for trial in trials for spec in trial.case.inputs for dim in spec.shape
        )
        try:
            runs = [[trial.sample(run) for trial in trials] for run in range(2 if is_dynamic else 1)]
            save(trials, model)
        except Exception as error:
            raise ProgramFailed(f"Paddle raised {type(error).__name__}: {str(error).strip()}") from error

        program = SavedProgram(model)
        counts = [len(sample.results) for sample in runs[0]]
        if sum(counts) != len(program.outputs):
            raise ProgramFailed(f"Paddle computed {sum(counts)} results, and saved {len(program.outputs)}")
        names = iter(program.outputs)
        outputs = [[next(names) for _ in range(count)] for count in counts]

        faults: list[list[str]] = []
        for trial, own, sample in zip(trials, outputs, runs[0], strict=True):
            held = program.ops_behind(own)
            self.seen_ops |= held
            if sample.is_widened:
                self.widened.add(trial.name)
            missing = ", ".join(sorted(trial.case.ops - held))
            faults.append([f"saved without {missing}: {', '.join(sorted(held))}"] if missing else [])
        for run, samples in enumerate(runs):
            differences = self.run(model, program, samples, trials[0].tolerance, f"run{run}")
            for own, found in zip(outputs, faults, strict=True):
                found += [
                    f"run {run}, result {i} {differences[name]}"
                    for i, name in enumerate(own)
                    if name in differences
                ]
        return faults

    def run(
        self, model: Path, program: SavedProgram, samples: Sequence[Sample], tolerance: float, stem: str
    ) -> dict[str, str]:
        """What primfuse says of each output that differs."""

        def flag(option: str, name: str, array: Array) -> str:
            file = model.with_name(f"{stem}_{name}.npy")
            np.save(file, array)
            return f"{option}={name}={file}"

        inputs = {input_name(i, j): x for i, s in enumerate(samples) for j, x in enumerate(s.inputs)}
        results = [result for sample in samples for result in sample.results]
        outcome = self.call(
            ["run", str(model), f"--rtol={tolerance}", f"--atol={tolerance}"]
            + [flag("--input", name, inputs[name]) for name in program.inputs]
            + [flag("--expect", name, array) for name, array in zip(program.outputs, results, strict=True)]
        )
        differing = re.findall(r"the output (\S+) does not match it", outcome.stderr)
        if outcome.returncode != 0 and not differing:
            message = outcome.stderr.replace(f"{model}: ", "").strip()
            raise ProgramFailed(f"status {outcome.returncode}: {message}")
        reports = dict(line.split(" ", 1) for line in outcome.stdout.splitlines())
        return {name: reports[name] for name in differing}

    def importable_ops(self) -> set[str]:
        """The rules that have the name of an op of Paddle, and the ops that need no rule."""
        listing = self.call(["ops"]).stdout
        names = {name for name in re.findall(r"^  (\w+)\(", listing, re.M) if hasattr(paddle._C_ops, name)}
        if not names:
            sys.exit(f"`{self.primfuse} ops` lists no Paddle ops")
        return names | set(re.findall(r"\w+", listing.partition("\nPaddle ops")[2].partition("\n")[2]))

    def call(self, arguments: list[str]) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                [self.primfuse, *arguments], capture_output=True, text=True, timeout=SECONDS_PER_CALL
            )
        except subprocess.TimeoutExpired as error:
            raise ProgramFailed(f"no end after {SECONDS_PER_CALL} s") from error


def choose_trials(pattern: str) -> list[Trial]:
    cases = [*rules.add.cases, *rules.edge.cases, *ops.add.cases, *networks.add.cases, *detection.add.cases]
    trials = [Trial(case, dtype) for case in cases for dtype in case.dtypes]
    return [trial for trial in trials if re.search(pattern, trial.name)]


def batches_of(trials: Sequence[Trial]) -> Iterator[list[Trial]]:
    groups: dict[object, list[Trial]] = {}
    for trial in trials:
        table = trial.case.name.partition("/")[0]
        kind = (table, trial.dtype, trial.tolerance, trial.is_retyped, trial.case.is_training)
        key = trial.name if table in (networks.add.name, detection.add.name) else kind
        groups.setdefault(key, []).append(trial)
    for group in groups.values():
        for start in range(0, len(group), CASES_PER_PROGRAM):
            yield group[start : start + CASES_PER_PROGRAM]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("primfuse", type=Path, help="the command to test")
    parser.add_argument(
        "--match", default="", metavar="REGEX", help="only cases whose 'TABLE/NAME DTYPE' has a match"
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the programs and their data here")
    parser.add_argument("--verbose", action="store_true", help="print every case, not only the failures")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    warnings.filterwarnings("ignore", module="paddle")
    trials = choose_trials(options.match)
    if not trials:
        sys.exit("no case matches")
    runner = Runner(options.primfuse.resolve())

    counts: dict[str, Counter[str]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for number, batch in enumerate(batches_of(trials)):
            folder = (options.keep or Path(scratch)) / str(number)
            for trial, faults in zip(batch, runner.check(batch, folder), strict=True):
                passed = "passed against f32" if trial.name in runner.widened else "passed"
                passed = "passed retyped" if trial.is_retyped else passed
                verdict = "FAILED" if faults else passed
                table = trial.case.name.partition("/")[0]
                counts.setdefault(f"{table} {trial.dtype}", Counter())[verdict] += 1
                if faults or options.verbose:
                    lines = [f"{verdict} {trial.name}", *faults]
                    print("\n".join(lines).replace("\n", "\n    "), flush=True)

    print(f"Paddle {paddle.__version__}")
    for group, count in counts.items():
        print(f"{group}:", ", ".join(f"{count[verdict]} {verdict}" for verdict in sorted(count)))
    untried: set[str] = set()
    if not options.match:
        tried = runner.seen_ops | {name.removesuffix("_") for name in runner.seen_ops}
        untried = runner.importable_ops() - tried - exceptions.UNSAVED_OPS.keys()
    if untried:
        print("FAILED: no case holds", ", ".join(sorted(untried)))
    return int(bool(untried) or any(count["FAILED"] for count in counts.values()))


if __name__ == "__main__":
    sys.exit(main())
