"""What a case is, and the words that the tables of cases are written in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Tensor: TypeAlias = Any
Array: TypeAlias = NDArray[Any]
Tolerances: TypeAlias = dict[str, float]

DTYPES = {"f64": "float64", "f32": "float32", "f16": "float16", "bf16": "bfloat16"}
HALVES = ("f16", "bf16")

# Paddle's own, each both rtol and atol: for a decomposed op, for a large composite, and through its compiler.
DECOMPOSED: Tolerances = {"f64": 1e-15, "f32": 1e-6, "f16": 1e-3, "bf16": 1e-2}
LARGE: Tolerances = DECOMPOSED | {"f64": 1e-13, "f32": 1e-5, "f16": 1e-2}
COMPILED: Tolerances = {"f64": 1e-14, "f32": 1e-5, "f16": 1e-2, "bf16": 1e-1}


@dataclass(frozen=True)
class Dynamic:
    """A dim that is saved as -1. The program runs twice, with one of these sizes each time."""

    sizes: tuple[int, int]


N = Dynamic((5, 0))
B = Dynamic((3, 1))
H = Dynamic((9, 12))
W = Dynamic((14, 7))


@dataclass(frozen=True)
class Input:
    shape: tuple[int | Dynamic, ...]
    draw: Callable[[np.random.Generator, list[int]], ArrayLike]
    dtype: str | None = None
    """Paddle's name for it, unless it is the dtype under test."""
    is_wide: bool = False
    """Whether it stays f32 beside a half type."""

    def dtype_beside(self, tested: str) -> str:
        return self.dtype or DTYPES["f32" if self.is_wide and tested in HALVES else tested]


def real(*shape: int | Dynamic, low: float = -3, high: float = 3, is_wide: bool = False) -> Input:
    return Input(shape, lambda random, sizes: random.uniform(low, high, sizes), is_wide=is_wide)


def unit(*shape: int | Dynamic) -> Input:
    return real(*shape, low=-1, high=1)


def positive(*shape: int | Dynamic) -> Input:
    return real(*shape, low=0.1)


def probability(*shape: int | Dynamic) -> Input:
    return real(*shape, low=0.02, high=0.98)


def whole(*shape: int | Dynamic, low: int = -3, high: int = 4, dtype: str | None = None) -> Input:
    """Reals with many ties and zeros, unless a dtype is given. `high` is excluded."""
    return Input(shape, lambda random, sizes: random.integers(low, high, sizes), dtype)


def index(limit: int, *shape: int | Dynamic, dtype: str = "int64") -> Input:
    return whole(*shape, low=0, high=limit, dtype=dtype)


def mask(*shape: int | Dynamic) -> Input:
    return index(2, *shape, dtype="bool")


def given(values: ArrayLike, dtype: str | None = None) -> Input:
    return Input(np.shape(values), lambda random, sizes: values, dtype)


@dataclass(frozen=True)
class Case:
    name: str
    ops: frozenset[str]
    """Those that the saved program must compute the results with."""
    function: Callable[..., Any]
    inputs: Sequence[Input]
    dtypes: Sequence[str]
    tolerances: Tolerances

    @property
    def is_training(self) -> bool:
        return ":training" in self.name


class Table:
    def __init__(self, name: str, dtypes: Sequence[str], tolerances: Tolerances = DECOMPOSED) -> None:
        self.name = name
        self.dtypes = dtypes
        self.tolerances = tolerances
        self.cases: list[Case] = []

    def __call__(
        self,
        title: str,
        function: Callable[..., Any],
        *inputs: Input,
        dtypes: Sequence[str] | None = None,
        tolerances: Tolerances | None = None,
    ) -> None:
        """Adds a case. Its title is `op`, `op:variant` or `op+op:variant`. A variant that starts with
        `training` keeps `is_test` false in the saved program."""
        name = f"{self.name}/{title}"
        assert all(case.name != name for case in self.cases), name
        ops = frozenset(title.partition(":")[0].split("+"))
        self.cases.append(
            Case(name, ops, function, inputs, dtypes or self.dtypes, tolerances or self.tolerances)
        )
