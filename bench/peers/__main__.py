"""Times primfuse beside ONNX Runtime, OpenVINO, PyTorch, torch.compile and XLA, and checks every result.

A time is the best round's median; for a workload, less that engine's cost of an empty call. The ratio is the
fastest peer's time over primfuse's. The exit status is 1 if primfuse fails a case.
"""

import argparse
import os
import platform
import re
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from . import report
from .engines import ENGINES, Case
from .models import measure_model, parse_sizes
from .quantized import QUANTIZED_MODELS
from .results import Results, Row, load
from .timing import Workers, confine
from .workloads import WORKLOADS


def parse_arguments() -> argparse.Namespace:
    known = list(dict.fromkeys([w.group for w in WORKLOADS] + [w.name for w in WORKLOADS]))
    known += ["quantized", *(model.name for model in QUANTIZED_MODELS)]
    parser = argparse.ArgumentParser(prog="./dev peers", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help=f"of {', '.join(known)} (default: all, or none with --model)")
    add("--engines", default=",".join(ENGINES), help="for the workloads (default: %(default)s)")
    add("--threads", type=int, default=2, help="cores for each engine (default: %(default)s)")
    add("--dynamic", action="store_true", help="primfuse alone gets a workload's n at run time")
    add(
        "--model",
        nargs="+",
        action="append",
        default=[],
        metavar=("FILE", "name=size,..."),
        help="compare an ONNX model with ONNX Runtime and OpenVINO at each set of sizes; may be repeated",
    )
    add("--report", type=Path, metavar="DIR", help="write peers.json, peers.md and peers.svg")
    add("--load", type=Path, nargs="+", metavar="JSON", help="measure nothing: take these runs' medians")
    args = parser.parse_args()
    args.engines = list(dict.fromkeys(args.engines.split(",")))
    for kind, given, valid in (("workload", args.names, known), ("engine", args.engines, list(ENGINES))):
        if unknown := [name for name in given if name not in valid]:
            parser.error(f"unknown {kind} '{unknown[0]}'; choose from {', '.join(valid)}")
    if args.load and (args.names or args.model):
        parser.error("--load takes neither workloads nor models")
    if not args.load and not 1 <= args.threads <= (cores := len(os.sched_getaffinity(0))):
        parser.error(f"--threads must be from 1 to {cores}")
    try:
        args.model = [(Path(file), [parse_sizes(s) for s in sizes or [""]]) for file, *sizes in args.model]
    except ValueError as error:
        parser.error(str(error))
    if missing := [path for path, _ in args.model if not path.is_file()]:
        parser.error(f"no such file: {missing[0]}")
    return args


def describe_setup(args: argparse.Namespace) -> str:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    parts = [cpu[1] if cpu else platform.machine(), f"threads: {args.threads}"]
    parts.append("n given at run time" if args.dynamic else "n fixed at compile time")
    if flags := os.environ.get("PRIMFUSE_FLAGS"):
        parts.append(f"compiled with {flags}")
    parts += [
        f"{d.name} {d.version}"
        for name in ("onnxruntime", "openvino", "torch", "jax")
        for d in metadata.distributions(name=name)
    ]
    return "; ".join(parts)


def measure(args: argparse.Namespace) -> Iterator[Row]:
    confine(args.threads)

    def is_chosen(name: str, group: str) -> bool:
        return name in args.names or group in args.names or not (args.names or args.model)

    if works := [work for work in WORKLOADS if is_chosen(work.name, work.group)]:
        workers = Workers(args.engines)
        yield from (workers.measure(Case(work, n, args.dynamic)) for work in works for n in work.sizes)
    yield from (model.measure() for model in QUANTIZED_MODELS if is_chosen(model.name, "quantized"))
    for path, sizes in args.model:
        yield from measure_model(path, sizes)


def run(args: argparse.Namespace) -> int:
    results = load(args.load) if args.load else Results(describe_setup(args))
    for row in () if args.load else measure(args):
        results.rows.append(row)
        cells = [f"{engine} {time * 1e6:.1f} us" for engine, time in row.seconds.items()]
        cells += [f"{engine} failed ({why})" for engine, why in row.errors.items()]
        print(
            f"{row.name:24} {', '.join(cells)}" + (f", ratio {row.ratio:.2f}" if row.ratio else ""),
            flush=True,
        )
        if args.report:  # An interrupted run keeps what it has measured.
            results.save(args.report / "peers.json")
    for group, rows in results.groups().items():
        print(f"{group}: {report.summary(rows)}")
    if args.report:
        results.save(args.report / "peers.json")
        (args.report / "peers.md").write_text(report.markdown(results))
        (args.report / "peers.svg").write_text(report.chart(results))
    return int(any("primfuse" in row.errors for row in results.rows))


if __name__ == "__main__":
    try:
        sys.exit(run(parse_arguments()))
    except (ImportError, OSError, RuntimeError, ValueError) as failure:
        sys.exit(f"peers: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
