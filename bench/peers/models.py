"""Compares a whole ONNX model, compiled once with its dims left open, with ONNX Runtime and OpenVINO."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx

from .engines import openvino_call, ort_session
from .library import Library, aligned_copy, declared_dtype, declared_shape, graph_inputs
from .results import Row
from .timing import agrees, best_rounds, one_round

Feed = dict[str, np.ndarray]
Call = Callable[[], list[np.ndarray]]


def parse_sizes(text: str) -> dict[str, int]:
    pairs = [pair.partition("=") for pair in text.split(",") if pair]
    if not all(name and size.isdecimal() for name, _, size in pairs):
        raise ValueError(f"expected name=size,name=size, not '{text}'")
    return {name: int(size) for name, _, size in pairs}


def _draw(value: onnx.ValueInfoProto, sizes: dict[str, int]) -> np.ndarray:
    declared, dtype, random = declared_shape(value), declared_dtype(value), np.random.default_rng(0)
    if missing := [d for d in declared if isinstance(d, str) and d not in sizes]:
        raise ValueError(f"input {value.name} needs a size for {', '.join(missing)}")
    shape = [sizes[d] if isinstance(d, str) else d for d in declared]
    if "mask" in value.name and dtype.kind != "f":  # The last fifth is padding.
        return np.broadcast_to(np.arange(shape[-1]) < 0.8 * shape[-1], shape).astype(dtype)
    if dtype.kind == "f":
        return random.standard_normal(shape).astype(dtype)
    return random.integers(0, 2 if "type" in value.name else 50, shape).astype(dtype)


def peer_calls(path: Path, feed: Feed) -> dict[str, Call]:
    """OpenVINO compiles the model at its first call, so that a refusal is that engine's error."""
    openvino = functools.cache(lambda: openvino_call(path, feed))
    return {
        "ort": functools.partial(ort_session(str(path), {}).run, None, feed),
        "openvino": lambda: openvino()(),
    }


def race(row: Row, calls: dict[str, Call], expected: list[np.ndarray], tolerance: float) -> Row:
    """Fills in the time of each engine whose results are right, and the error of each other one."""
    for engine, call in calls.items():
        try:
            if not all(agrees(got, want, tolerance) for got, want in zip(call(), expected, strict=True)):
                row.errors[engine] = "wrong result"
        except RuntimeError as error:
            row.errors[engine] = str(error)[:300]
    rounds = {e: functools.partial(one_round, call) for e, call in calls.items() if e not in row.errors}
    row.seconds = best_rounds(rounds, pause=0.1)
    return row


def measure_model(path: Path, all_sizes: list[dict[str, int]]) -> Iterator[Row]:
    model = onnx.load(path)
    feeds = [{v.name: aligned_copy(_draw(v, sizes)) for v in graph_inputs(model)} for sizes in all_sizes]
    library = Library(model, {})
    for sizes, feed in zip(all_sizes, feeds, strict=True):
        row = Row("models", " ".join([path.stem, *(f"{name}={size}" for name, size in sizes.items())]))
        calls = {"primfuse": library.bind(list(feed.values())), **peer_calls(path, feed)}
        yield race(row, calls, calls["ort"](), 1e-4)
