"""The keywords of `compile`, as flags of the command."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict

import numpy as np

from ._dtypes import dense_array
from ._native import Error

File = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """Each means what the command's flag of that name does."""

    name: str
    dims: Mapping[str, int | tuple[int, int]]
    hints: Mapping[str, int]
    ranks: Mapping[str, int]
    consts: Mapping[str, Any]
    outputs: str | Sequence[str]
    rules: File | Sequence[File]
    states: Mapping[str, str]
    carry: Mapping[str, str]
    grad: str | Sequence[str]
    cotangent: bool
    weights: Literal["embedded", "external"]
    quantize: Literal["f16", "bf16", "int8", "int4"] | None
    keep_wide: str | Sequence[str]
    target: str
    schedule: str
    tuning: File
    cc: str
    cc_flags: Sequence[str]


# A flag is given once for each item.
SINGULAR = {"dims", "hints", "ranks", "consts", "outputs", "states", "cc_flags"}


def _text(value: object) -> str:
    return "..".join(map(str, value)) if isinstance(value, tuple | list) else str(value)


def _saved(arrays: Mapping[str, Any], folder: Path) -> Iterator[tuple[str, File]]:
    for index, (name, value) in enumerate(arrays.items()):
        if isinstance(value, str | os.PathLike):
            yield name, os.path.abspath(value)
            continue
        array, path = dense_array(value), folder / f"const{index}.npy"
        np.save(path, array.astype(np.float32) if array.dtype.name == "bfloat16" else array)
        yield name, path


def flags_of(options: Mapping[str, Any], folder: Path) -> list[str]:
    """They hold in any working directory. Arrays go to files in `folder`."""
    flags: list[str] = []
    for key, value in options.items():
        if key not in Options.__annotations__:
            raise Error(f"no option is called {key}; there are {', '.join(Options.__annotations__)}")
        flag = "--" + (key.removesuffix("s") if key in SINGULAR else key).replace("_", "-")
        if value is None or isinstance(value, bool):
            flags += [flag] * bool(value)
        elif isinstance(value, Mapping):
            pairs = _saved(value, folder) if key == "consts" else value.items()
            flags += [f"{flag}={name}={_text(item)}" for name, item in pairs]
        else:
            items = value if isinstance(value, list | tuple) else [value]
            flags += [f"{flag}={os.path.abspath(x) if key in ('rules', 'tuning') else x}" for x in items]
    return flags
