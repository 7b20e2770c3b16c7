"""The values of a kernel while its function runs. Each op adds to a graph, and means what it does in .pf."""

from __future__ import annotations

import functools
import keyword
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NoReturn, ParamSpec, TypeAlias, TypeVar

import numpy as np

from ._dtypes import dense_array, dtype_name
from ._native import Error, Handle, Trace

Dim: TypeAlias = "int | Tensor"
DType: TypeAlias = "str | np.dtype[Any] | type[np.generic]"
TensorLike: TypeAlias = "Tensor | float | np.ndarray | np.generic | Sequence[Tensor | float]"
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

PACKAGE = str(Path(__file__).with_name("_"))
_current: ContextVar[Trace] = ContextVar("trace")


@contextmanager
def tracing(trace: Trace) -> Iterator[None]:
    token = _current.set(trace)
    try:
        yield
    finally:
        _current.reset(token)


def is_tracing() -> bool:
    return _current.get(None) is not None


def _trace() -> Trace:
    if not is_tracing():
        raise Error("primfuse's ops and tensors work only within a function that has @primfuse.kernel")
    return _current.get()


def origin() -> str:
    """The user's line, for errors."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(PACKAGE):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def to_native(value: Any) -> object:
    if isinstance(value, Tensor):
        return value._handle
    if isinstance(value, list | tuple | range):
        return [to_native(item) for item in value]
    if isinstance(value, slice):
        return slice(to_native(value.start), to_native(value.stop), to_native(value.step))
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return dtype_name(value)
    return constant(value)._handle if hasattr(value, "__dlpack__") else value


def from_native(value: object) -> Any:
    return Tensor(value) if isinstance(value, Handle) else value


def _results(
    name: str, arguments: Sequence[object], named: dict[str, object], is_operator: bool
) -> list[Any]:
    labelled = [("", to_native(value)) for value in arguments]
    for label, value in named.items():
        labelled.append((label[:-1] if keyword.iskeyword(label[:-1]) else label, to_native(value)))
    return [from_native(result) for result in _trace().call(origin(), name, labelled, is_operator)]


def call(name: str, /, *arguments: object, **named: object) -> Any:
    """The op of this name. It gives a Tensor, or Results if there are several."""
    results = _results(name, arguments, named, is_operator=False)
    while results[-1] is None:
        results.pop()
    return results[0] if len(results) == 1 else Results(results)


class _Several(list[Any]):
    """A list whose `+` and `*` cannot be taken for arithmetic."""

    def _refuse(self, _: object) -> NoReturn:
        raise Error(f"{origin()}: this op gives a list of tensors; take one of them, as in grad(y, [x])[0]")

    __add__ = __radd__ = __iadd__ = __mul__ = __rmul__ = __imul__ = __sub__ = __rsub__ = _refuse


def op(declared: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Makes a declaration call the rule of its name."""
    gives_list = declared.__annotations__["return"].startswith("list")

    @functools.wraps(declared)
    def function(*arguments: Any, **named: Any) -> Any:
        name = declared.__name__
        return (
            _Several(_results(name, arguments, named, False))
            if gives_list
            else call(name, *arguments, **named)
        )

    return function


def _operator(name: str, is_reflected: bool = False) -> Callable[[Tensor, TensorLike], Tensor]:
    def method(self: Tensor, other: TensorLike) -> Any:
        return _results(name, (other, self) if is_reflected else (self, other), {}, is_operator=True)[0]

    return method


class Tensor:
    """A tensor or an open dim within a kernel. It has NumPy's operators and indexing."""

    __array_ufunc__ = None  # So that NumPy leaves `array * tensor` to us.

    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    @property
    def dtype(self) -> str:
        """Such as "f32"."""
        return _trace().dtype(self._handle)

    @property
    def shape(self) -> tuple[Dim, ...]:
        """An open extent is a dim, which may stand wherever a size does."""
        return tuple(map(from_native, _trace().shape(self._handle)))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, items: Any) -> Tensor:
        part: Tensor = from_native(_trace().part(origin(), self._handle, _subscripts(items)))
        return part

    def __setitem__(self, items: Any, values: TensorLike) -> None:
        """This object then stands for a changed copy. What was computed from it before does not change."""
        self._handle = _trace().assigned(origin(), self._handle, _subscripts(items), to_native(values))

    def __iter__(self) -> Iterator[Tensor]:
        if not self.ndim or not isinstance(count := self.shape[0], int):
            raise Error(f"{origin()}: cannot iterate over {self}; use primfuse.loop")
        return (self[index] for index in range(count))

    def __bool__(self) -> bool:
        if (truth := _trace().truth(self._handle)) is None:
            raise Error(
                f"{origin()}: this condition is known only at run time; use primfuse.where or primfuse.cond"
            )
        return truth

    def __index__(self) -> int:
        raise Error(f"{origin()}: {self} is known only at run time, so Python cannot count with it")

    def __repr__(self) -> str:
        return f"Tensor({_trace().describe(self._handle) if is_tracing() else 'of a finished kernel'})"

    def __pos__(self) -> Tensor:
        return Tensor(self._handle)

    def __neg__(self) -> Any:
        return _results("neg", (self,), {}, is_operator=True)[0]

    def __invert__(self) -> Any:
        return call("bitwise_not", self)

    def __abs__(self) -> Any:
        return call("abs", self)

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _operator("floor_divide", True)
    __mod__, __rmod__ = _operator("remainder"), _operator("remainder", True)
    __pow__, __rpow__ = _operator("elementwise_pow"), _operator("elementwise_pow", True)
    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", True)
    __and__, __rand__ = _operator("bitwise_and"), _operator("bitwise_and", True)
    __or__, __ror__ = _operator("bitwise_or"), _operator("bitwise_or", True)
    __xor__, __rxor__ = _operator("bitwise_xor"), _operator("bitwise_xor", True)
    __lshift__, __rlshift__ = _operator("bitwise_left_shift"), _operator("bitwise_left_shift", True)
    __rshift__, __rrshift__ = _operator("bitwise_right_shift"), _operator("bitwise_right_shift", True)
    __lt__, __le__ = _operator("less_than"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater_than"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")  # type: ignore[assignment]


class Results(Tensor):
    """The first of an op's several results. Unpacking, or a lone integer in brackets, reaches them all."""

    def __init__(self, results: list[Tensor]) -> None:
        super().__init__(results[0]._handle)
        self._all = results

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self._all)

    def __getitem__(self, items: Any) -> Tensor:
        return self._all[items] if isinstance(items, int) else super().__getitem__(items)


def _subscripts(items: Any) -> list[object]:
    return [to_native(item) for item in (items if isinstance(items, tuple) else [items])]


def constant(array: Any) -> Tensor:
    """A copy of the array, stored in the library. An array among an op's arguments becomes one by itself."""
    dense = dense_array(array)
    return Tensor(_trace().constant(dtype_name(dense.dtype), dense.shape, dense.tobytes()))


def dim(x: TensorLike, **bounds: Dim) -> Any:
    """A tensor of one element as a dim. `at_least` and `at_most` bound one that the data decides."""
    return call("dim", x, **bounds)


def _block(function: Callable[..., Any]) -> Callable[..., object]:
    def block(*arguments: object) -> object:
        results = function(*map(from_native, arguments))
        return to_native(results if isinstance(results, list | tuple) else [results])

    return block


def _one_or_all(results: list[object]) -> Any:
    return from_native(results[0]) if len(results) == 1 else tuple(map(from_native, results))


def cond(condition: TensorLike, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """The tensor or tensors of one of two functions, as one bool decides at run time."""
    return _one_or_all(_trace().branch(origin(), to_native(condition), _block(then), _block(otherwise)))


def loop(
    count: Dim | None,
    body: Callable[..., Any],
    carried: Sequence[TensorLike] = (),
    sliced: Sequence[TensorLike] = (),
    *,
    reverse: bool = False,
    condition: int | None = None,
) -> Any:
    """Calls `body(index, *carried, *slices)`, which gives the next carried values and then any to be stacked.

    The result is the last carried values, and then the stacked ones. `condition` is the position of a carried
    bool. The loop ends before an iteration that would find it false.
    """
    if not isinstance(carried, list | tuple) or not isinstance(sliced, list | tuple):
        raise Error(f"{origin()}: `carried` and `sliced` are lists of tensors")
    operands = to_native(count), to_native(carried), to_native(sliced)
    return _one_or_all(_trace().repeat(origin(), _block(body), *operands, condition, reverse))
