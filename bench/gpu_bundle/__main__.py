"""Writes a .tar.gz that checks each kind of GPU kernel against the CPU, and times the workloads."""

import argparse
import json
import os
import shutil
import subprocess
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx

from .cases import Case, all_cases

HERE = Path(__file__).parent
LIBRARIES = ("-lm", "-lpthread", "-ldl")


def run(*command: object) -> None:
    subprocess.run([str(word) for word in command], check=True)


def add_case(case: Case, primfuse: str, work: Path, folder: Path) -> list[str]:
    """Writes the case's files, and gives its lines of cases.txt. check.c describes both."""
    work.mkdir()
    source, inputs = case.model(), case.inputs()
    model = work / ("model.pf" if isinstance(source, str) else "model.onnx")
    model.write_text(source) if isinstance(source, str) else onnx.save(source, model)
    for key, array in inputs.items():
        np.save(work / f"{key}.npy", array)
    run(primfuse, "run", model, "-o", work / "cpu", *(f"--input={k}={work / k}.npy" for k in inputs))
    (expected,) = (np.load(path) for path in (work / "cpu").glob("*.npy"))
    run(primfuse, "compile", model, "-o", work, "--name=model", "--target=cuda", *case.flags)
    whole = ("-Wl,--whole-archive", work / "libmodel.a", "-Wl,--no-whole-archive")
    run("cc", "-shared", "-s", "-o", folder / f"{case.name}.so", *whole, *LIBRARIES)
    (folder / f"{case.name}.bin").write_bytes(b"".join(a.tobytes() for a in [*inputs.values(), expected]))

    def line(size: int) -> str:
        tolerance = case.tolerance or (2e-5 if expected.itemsize == 4 else 2e-3)
        words = [case.name, expected.itemsize, tolerance, case.checked_size, size, int(case.beside_a_copy)]
        words.append(len(inputs) + 1)
        for key, array in inputs.items():
            growth = case.shapes.get(key, ()).count("n")
            words += [array.nbytes, array.nbytes * size**growth // case.checked_size**growth]
        return " ".join(map(str, [*words, expected.nbytes])) + "\n"

    return [line(size) for size in case.timed_sizes or (0,)]


def write_folder(cases: list[Case], primfuse: str, work: Path, folder: Path) -> None:
    (folder / "cases").mkdir(parents=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        lines = pool.map(lambda case: add_case(case, primfuse, work / case.name, folder / "cases"), cases)
        (folder / "cases.txt").write_text("".join(line for of_case in lines for line in of_case))
    timed = [{"name": case.name, "n": n, **case.torch} for case in cases for n in case.timed_sizes]
    (folder / "torch_cases.json").write_text(json.dumps(timed))
    for script in ("run.sh", "torch_times.py"):
        shutil.copy(HERE / script, folder)
    # Any of the archives has the runtime's code that opens the driver.
    sources = ("-I", HERE.parent.parent, HERE / "check.c", work / cases[0].name / "libmodel.a")
    run("cc", "-O2", "-o", folder / "check", *sources, *LIBRARIES)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev gpu-bundle", description=__doc__)
    add = parser.add_argument
    add("primfuse", help=argparse.SUPPRESS)
    add("output", type=Path, help=argparse.SUPPRESS)
    add("--rows", type=int, default=65536, help="of the timed fused workloads (default: %(default)s)")
    add("--minilm", type=Path, metavar="FILE", help="also hold this ONNX file of all-MiniLM-L6-v2, in f16")
    add("--only", nargs="+", metavar="CASE", help="leave the other cases out")
    args = parser.parse_args()
    if args.minilm and not args.minilm.is_file():
        parser.error(f"no such file: {args.minilm}")
    cases = {case.name: case for case in all_cases(args.rows, args.minilm)}
    names = list(dict.fromkeys(args.only or cases))
    if unknown := set(names) - set(cases):
        parser.error(f"unknown case {unknown.pop()}; choose from {', '.join(cases)}")
    with tempfile.TemporaryDirectory() as work:
        folder = Path(work, "primfuse-gpu-bundle")
        write_folder([cases[name] for name in names], args.primfuse, Path(work), folder)
        with tarfile.open(args.output, "w:gz", compresslevel=6) as archive:
            archive.add(folder, folder.name)
    size = args.output.stat().st_size
    print(f"{args.output}: {len(names)} cases in {size / 1e6:.1f} MB. Unpack it, and call its run.sh.")


if __name__ == "__main__":
    main()
