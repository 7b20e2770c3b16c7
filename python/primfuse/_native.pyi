from collections.abc import Callable, Sequence
from pathlib import Path

class Error(Exception): ...

class Library:
    """A compiled model, loaded. A port is its name, its type and its dtype."""

    inputs: list[tuple[str, str, str]]
    outputs: list[tuple[str, str, str]]
    dims: list[str]
    is_on_gpu: bool

    def __init__(self, path: str, name: str, weights: str | None, /) -> None: ...
    def carry_bytes(self, dims: dict[str, int], /) -> int: ...
    def run(
        self,
        inputs: tuple[object, ...],
        dims: dict[str, int],
        densify: Callable[[int, object], object],
        allocate: Callable[[int, tuple[int, ...]], object],
        threads: int,
        seed: int,
        carry: object,
        /,
    ) -> list[object]:
        """`densify` gives an array for an input that cannot be read as it is. Both get a position first."""

class Handle:
    """A tensor, a dim or a number of a Trace."""

class Trace:
    """A graph that is being built. A value is a Handle, a number, a string, None, or a list of values."""

    def __init__(self, signature: str, origin: str, /) -> None: ...
    def parameters(self) -> list[object]: ...
    def constant(self, dtype: str, shape: Sequence[int], elements: bytes, /) -> Handle: ...
    def call(
        self, origin: str, op: str, arguments: list[tuple[str, object]], is_operator: bool, /
    ) -> list[object]: ...
    def part(self, origin: str, whole: object, items: list[object], /) -> object: ...
    def assigned(self, origin: str, whole: object, items: list[object], values: object, /) -> Handle: ...
    def branch(
        self, origin: str, condition: object, then: Callable[..., object], otherwise: Callable[..., object], /
    ) -> list[object]: ...
    def repeat(
        self,
        origin: str,
        body: Callable[..., object],
        count: object,
        carried: object,
        sliced: object,
        condition: int | None,
        reverse: bool,
        /,
    ) -> list[object]: ...
    def dtype(self, x: Handle, /) -> str: ...
    def shape(self, x: Handle, /) -> list[object]: ...
    def describe(self, x: Handle, /) -> str: ...
    def truth(self, x: Handle, /) -> bool | None: ...
    def output(self, name: str, x: object, /) -> None: ...
    def text(self, folder: Path, /) -> str: ...
