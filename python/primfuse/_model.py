"""A compiled model, as a function of arrays."""

import re
import shutil
import threading
from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, Self

import numpy as np

from ._build import Build, output_of
from ._dtypes import NUMPY_DTYPES, array_of_numbers, dense_array
from ._native import Error, Library
from ._options import File

Allocate = Callable[[int, tuple[int, ...]], object]


class _Loaded:
    """A library, with what each call needs to know of it."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.input_names = [name for name, _, _ in library.inputs]
        self.dim_names = library.dims
        self._input_dtypes = [dtype for _, _, dtype in library.inputs]
        self._output_dtypes = [NUMPY_DTYPES[dtype] for _, _, dtype in library.outputs]
        self._is_on_gpu = library.is_on_gpu
        fields = [re.sub(r"\W", "_", name) for name, _, _ in library.outputs]
        self.outputs: Any = namedtuple("Outputs", fields, rename=True)  # type: ignore[misc]

    def bind(
        self, inputs: tuple[object, ...], named: Mapping[str, Any]
    ) -> tuple[tuple[object, ...], dict[str, int]]:
        """The inputs in their order, and the dims that were named."""
        names, rest = self.input_names, dict(named)
        takes = f"the inputs are {', '.join(names) or 'none'}"
        if len(inputs) > len(names):
            raise Error(f"got {len(inputs)} arguments by position, but {takes}")
        for name in rest:
            if name in names[: len(inputs)]:
                raise Error(f"the input {name} is given twice")
            if name not in names and name not in self.dim_names:
                raise Error(f"no input or dim is called {name}; {takes}")
        if missing := [name for name in names[len(inputs) :] if name not in rest]:
            raise Error(f"the input {missing[0]} is missing")
        return (*inputs, *(rest.pop(name) for name in names[len(inputs) :])), rest

    def densify(self, position: int, value: object) -> object:
        if type(value) in (bool, int, float, list, tuple):
            return array_of_numbers(value, self._input_dtypes[position])
        return value if self._is_on_gpu else dense_array(value)

    def allocate(self, position: int, shape: tuple[int, ...]) -> object:
        if self._is_on_gpu:
            raise Error("a model for a GPU needs its outputs from you: call `run` with `out`")
        return np.empty(shape, self._output_dtypes[position])


class Model:
    """What `compile` gives. Call it with arrays, by position or by name. Many threads may call it at once."""

    def __init__(self, build: Build) -> None:
        self._build, self._lock = build, threading.Lock()
        self._loaded: _Loaded | None = None

    def _load(self) -> _Loaded:
        with self._lock:
            self._loaded = self._loaded or _Loaded(self._build.load())
            return self._loaded

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        """One output is a NumPy array, and several are a named tuple. A dim may be named too."""
        loaded = self._loaded or self._load()
        if named or len(inputs) != len(loaded.input_names):
            inputs, named = loaded.bind(inputs, named)
        results = loaded.library.run(inputs, named, loaded.densify, loaded.allocate, 0, 0, None)
        return results[0] if len(results) == 1 else loaded.outputs._make(results)

    def run(
        self,
        inputs: Sequence[Any] | Mapping[str, Any],
        *,
        dims: Mapping[str, int] | None = None,
        out: Sequence[Any] | Allocate | None = None,
        threads: int = 0,
        seed: int = 0,
        carry: np.ndarray | None = None,
    ) -> Any:
        """A call with options, which always gives a named tuple.

        `out` has an array or None for each output, or is a function from its position and shape to an array.
        """
        loaded = self._loaded or self._load()
        if not isinstance(inputs, Mapping | list | tuple) or not (
            out is None or callable(out) or isinstance(out, list | tuple)
        ):
            raise Error("`run` takes its inputs in a list or a dict, and `out` as a list")
        if isinstance(out, Sequence) and len(out) != len(loaded.outputs._fields):
            raise Error(f"`out` needs {len(loaded.outputs._fields)} items, got {len(out)}")

        if (
            not all(isinstance(each, int | np.integer) for each in (threads, seed))
            or not 0 <= threads < 2**31
        ):
            raise Error("`threads` and `seed` are integers, and `threads` is 0 or more")

        def allocate(position: int, shape: tuple[int, ...]) -> object:
            given = out(position, shape) if callable(out) else out[position] if out else None
            return loaded.allocate(position, shape) if given is None else given

        ordered, named = ((), inputs) if isinstance(inputs, Mapping) else (tuple(inputs), {})
        ordered, sizes = loaded.bind(ordered, {**named, **(dims or {})})
        results = loaded.library.run(
            ordered, sizes, loaded.densify, allocate, int(threads), int(seed) % 2**64, carry
        )
        return loaded.outputs._make(results)

    def new_carry(self, /, **dims: int) -> np.ndarray:
        """A block for the carried tensors, in their first state, with room for a call with these dims."""
        return np.zeros(self._load().library.carry_bytes(dims), np.uint8)

    @property
    def inputs(self) -> dict[str, str]:
        """The type of each, such as `f32[rows, 768]`."""
        return {name: kind for name, kind, _ in self._load().library.inputs}

    @property
    def outputs(self) -> dict[str, str]:
        return {name: kind for name, kind, _ in self._load().library.outputs}

    def save(self, folder: File) -> None:
        """Writes what `primfuse compile` does. Without a `target`, that is for this architecture."""
        self._build.save(folder)

    def show(self, stage: str = "kernels") -> str:
        """What `primfuse show` prints for that stage."""
        return self._build.show(f"--stage={stage}")

    def _repr_svg_(self) -> str | None:
        """A notebook draws the kernels, if Graphviz is installed."""
        if not shutil.which("dot"):
            return None
        return output_of("dot", "-Tsvg", given=self._build.show("--stage=kernels", "--dot"))

    def __deepcopy__(self, _: object) -> Self:
        return self  # It never changes.

    def __reduce__(self) -> NoReturn:
        raise Error("a compiled model cannot be pickled; compile it in each process, or `save` it")

    def __repr__(self) -> str:
        return f"<primfuse.{type(self).__name__} {self._build.source.path.stem}>"
