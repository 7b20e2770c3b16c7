"""Turns a Python function into a model."""

import functools
import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any, Never

from ._build import Build, Folder, Source
from ._model import Model
from ._native import Error, Trace
from ._tracing import from_native, is_tracing, origin, to_native, tracing


def _named(results: Any) -> Mapping[str, object]:
    if isinstance(results, Mapping):
        return results
    if hasattr(results, "_fields"):
        return dict(zip(results._fields, results, strict=True))
    return (
        {f"y{i}": each for i, each in enumerate(results)}
        if isinstance(results, list | tuple)
        else {"y": results}
    )


def new_trace(name: str, types: Mapping[str, str]) -> Trace:
    parameters = ", ".join(f'"{parameter}": {kind}' for parameter, kind in types.items())
    return Trace(f'"{name}"({parameters})', f"{origin()}: the types of {name}")


def traced(name: str, types: Mapping[str, str], function: Callable[..., Any]) -> Source:
    """Runs the function on tensors of these types, and writes what it did as .pf."""
    trace = new_trace(name, types)
    with tracing(trace):
        results = _named(function(*map(from_native, trace.parameters())))
        if not results or any(result is None for result in results.values()):
            raise Error(f"{name} must return a tensor, or a tuple or dict of them")
        for label, result in results.items():
            trace.output(label, to_native(result))
    folder = Folder()
    path = folder.path / f"{name}.pf"
    path.write_text(trace.text(folder.path), "utf-8")
    return Source(path, folder)


class Kernel(Model):
    """A model that compiles at its first call. Within another kernel, it is its function."""

    def __init__(self, function: Callable[..., Any], types: Mapping[str, str]) -> None:
        name = (
            re.sub(r"\W", "_", getattr(function, "__name__", "kernel"), flags=re.ASCII).strip("_") or "kernel"
        )
        declared = inspect.signature(function).parameters
        for parameter in declared.values():
            if parameter.name not in types and parameter.default is parameter.empty:
                raise Error(f'{name} needs a type for {parameter.name}, as in {parameter.name}="f32[n]"')
        if unknown := [label for label in types if label not in declared]:
            raise Error(f"{name} has no parameter {unknown[0]}")
        ordered = {label: types[label] for label in declared if label in types}
        source = traced(name, ordered, lambda *tensors: function(**dict(zip(ordered, tensors, strict=True))))
        super().__init__(Build(source, {}))
        self._function = function
        self._labels = list(ordered) if "dim" in ordered.values() else None
        functools.update_wrapper(self, function, updated=())

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        if is_tracing():
            return self._function(*inputs, **named)
        if self._labels and len(inputs) <= len(self._labels):  # The library takes a dim only by its name.
            return Model.__call__(self, **dict(zip(self._labels, inputs, strict=False)), **named)
        return Model.__call__(self, *inputs, **named)


def kernel(*nothing: Never, **types: str) -> Callable[[Callable[..., Any]], Kernel]:
    """Decorates a function of tensors. Each keyword is a parameter's type, such as "f32[n, 4]" or "dim"."""
    if nothing or not all(isinstance(kind, str) for kind in types.values()):
        raise Error('`kernel` takes the type of each parameter as text, as in @kernel(x="f32[n]")')
    return lambda function: Kernel(function, types)
