"""Compares a whole ONNX model, compiled once with its dims left open, with ONNX Runtime."""

import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx

from .engines import ort_session
from .library import Library, aligned_copy, declared_dtype, declared_shape, graph_inputs
from .results import Row
from .timing import agrees, best_rounds, one_round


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


def measure_model(path: Path, all_sizes: list[dict[str, int]]) -> Iterator[Row]:
    model = onnx.load(path)
    feeds = [{v.name: aligned_copy(_draw(v, sizes)) for v in graph_inputs(model)} for sizes in all_sizes]
    library, session = Library(model, {}), ort_session(str(path), {})
    for sizes, feed in zip(all_sizes, feeds, strict=True):
        row = Row("models", " ".join([path.stem, *(f"{name}={size}" for name, size in sizes.items())]))
        ours, theirs = library.bind(list(feed.values())), functools.partial(session.run, None, feed)
        if all(agrees(got, want, 1e-4) for got, want in zip(ours(), theirs(), strict=True)):
            rounds = {
                "primfuse": functools.partial(one_round, ours),
                "ort": functools.partial(one_round, theirs),
            }
            row.seconds = best_rounds(rounds, pause=0.1)
        else:
            row.errors["primfuse"] = "wrong result"
        yield row
