"""Writes a .tar.gz that checks each kind of GPU kernel against the CPU, and times the fused workloads."""

import argparse
import dataclasses
import json
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import onnx
from peers.workloads import WORKLOADS, Workload

from .kinds import KINDS, Shapes

HERE = Path(__file__).parent
CHECKED_ROWS = 37
MOST_BYTES = 50_000_000
LIBRARIES = ("-lm", "-lpthread", "-ldl")


def run(*command: object) -> None:
    subprocess.run([str(word) for word in command], check=True)


class Bundle:
    """check.c describes the files."""

    def __init__(self, args: argparse.Namespace, work: Path) -> None:
        self._args, self._work = args, work
        self.folder = work / "primfuse-gpu-bundle"
        (self.folder / "cases").mkdir(parents=True)
        self._lines: list[str] = []
        self._for_torch: list[dict[str, object]] = []

    def _add(self, name: str, model: Path, inputs: dict[str, np.ndarray], rows: int, timed_rows: int) -> None:
        work, stem = self._work, self.folder / "cases" / name
        for key, array in inputs.items():
            np.save(work / f"{key}.npy", array)
        run(self._args.primfuse, "run", model, "-o", work, *(f"--input={k}={work / k}.npy" for k in inputs))
        expected = np.load(work / "y.npy")
        run(self._args.primfuse, "compile", model, "-o", work, "--name=model", "--target", self._args.target)
        whole = ("-Wl,--whole-archive", work / "libmodel.a", "-Wl,--no-whole-archive")
        run("cc", "-shared", "-s", "-o", f"{stem}.so", *whole, *LIBRARIES)
        arrays = [*inputs.values(), expected]
        Path(f"{stem}.bin").write_bytes(b"".join(array.tobytes() for array in arrays))
        # What a tensor takes when it is timed: it grows with the rows, unless they were reduced away.
        timed = [a.nbytes // rows * timed_rows if rows and a.shape[0] == rows else a.nbytes for a in arrays]
        sizes = " ".join(f"{array.nbytes} {size}" for array, size in zip(arrays, timed, strict=True))
        self._lines.append(f"{name} {expected.itemsize} {rows} {timed_rows} {len(arrays)} {sizes}\n")

    def add_kind(self, name: str, shapes: Shapes, body: str) -> None:
        declared = ", ".join(f"{key}: f32{list(shape)}" for key, shape in shapes.items())
        model = self._work / "model.pf"
        model.write_text(f"func f({declared}) -> (y) {{\n{body}\n}}\n")
        random = np.random.default_rng(0)
        self._add(name, model, {k: random.standard_normal(s, np.float32) for k, s in shapes.items()}, 0, 0)

    def add_workload(self, name: str, work: Workload) -> None:
        """A dense one is only checked."""
        rows = CHECKED_ROWS if work.group == "fused" else work.sizes[0]
        inputs, weights = work.data(rows)
        onnx.save(work.model(weights), self._work / "model.onnx")
        self._add(name, self._work / "model.onnx", inputs, rows, self._args.rows * (work.group == "fused"))
        if work.group != "fused":
            return
        shapes = {
            k: [self._args.rows if d == "n" else d for d in s]
            for k, s in (work.inputs | work.weights).items()
        }
        self._for_torch.append({"name": name, "dtype": work.dtype, "shapes": shapes, "code": work.torch_code})

    def finish(self) -> None:
        (self.folder / "cases.txt").write_text("".join(self._lines))
        (self.folder / "torch_cases.json").write_text(json.dumps(self._for_torch))
        for script in ("run.sh", "torch_times.py"):
            shutil.copy(HERE / script, self.folder)
        # Any of the archives has the runtime's code that opens the driver.
        sources = ("-I", HERE.parent.parent, HERE / "check.c", self._work / "libmodel.a")
        run("cc", "-O2", "-o", self.folder / "check", *sources, *LIBRARIES)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev gpu-bundle", description=__doc__)
    parser.add_argument("primfuse", help=argparse.SUPPRESS)
    parser.add_argument("output", type=Path, help=argparse.SUPPRESS)
    parser.add_argument(
        "--rows", type=int, default=65536, help="of the timed workloads (default: %(default)s)"
    )
    parser.add_argument("--only", nargs="+", metavar="CASE", help="leave the other cases out")
    parser.add_argument("--target", choices=["cuda", "cuda-test"], default="cuda")
    args = parser.parse_args()
    workloads = {
        f"{work.name}_{suffix}": dataclasses.replace(work, dtype=dtype)
        for work in WORKLOADS
        for suffix, dtype in (("f32", "float32"), ("f16", "float16"))
        if work.group == "fused" and work.dtype == "float32"
    } | {work.name: work for work in WORKLOADS if work.group == "dense"}
    names = args.only or [*KINDS, *workloads]
    if unknown := set(names) - {*KINDS, *workloads}:
        parser.error(f"unknown case {unknown.pop()}; choose from {', '.join([*KINDS, *workloads])}")
    with tempfile.TemporaryDirectory() as work:
        bundle = Bundle(args, Path(work))
        for name in names:
            if name in KINDS:
                bundle.add_kind(name, *KINDS[name])
            else:
                bundle.add_workload(name, workloads[name])
        bundle.finish()
        with tarfile.open(args.output, "w:gz") as archive:
            archive.add(bundle.folder, bundle.folder.name)
    size = args.output.stat().st_size
    print(f"{args.output}: {len(names)} cases in {size / 1e6:.1f} MB. Unpack it, and call its run.sh.")
    if size > MOST_BYTES:
        raise SystemExit(f"the bundle must stay under {MOST_BYTES / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
