"""PyTorch's core ATen ops, as primfuse's. A form that is not covered raises Error, and stays in PyTorch."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ._native import Error
from ._tracing import Tensor, call

# Those of the same name and meaning.
SAME = """
abs acos acosh asin asinh atan atan2 atanh bitwise_and bitwise_not bitwise_or bitwise_xor ceil cos cosh erf
erfc exp expm1 floor fmax fmin hypot isinf isnan log log10 log1p log2 logical_and logical_not logical_or
logical_xor maximum minimum neg reciprocal relu remainder rsqrt sigmoid silu sin sinh sqrt tan tanh trunc
where
"""
RENAMED = {
    **{name: name for name in SAME.split()},
    **{"eq": "equal", "ne": "not_equal", "lt": "less_than", "le": "less_equal"},
    **{"gt": "greater_than", "ge": "greater_equal", "mul": "multiply", "pow": "elementwise_pow"},
    **{"mm": "matmul", "bmm": "matmul", "flip": "flip", "repeat": "tile", "expand": "expand"},
}


def _require(is_covered: object) -> None:
    if not is_covered:
        raise Error("PyTorch keeps this form of the op")


def _times(factor: Any, x: Any) -> Any:
    return x if isinstance(factor, int | float) and factor == 1 else factor * x


def _divide(x: Any, y: Any, rounding_mode: str | None = None) -> Any:
    _require(rounding_mode is None)
    return x / y


def _addmm(bias: Tensor, x: Tensor, y: Tensor, beta: float = 1, alpha: float = 1) -> Any:
    return _times(alpha, x @ y) + _times(beta, bias) if beta else _times(alpha, x @ y)


def _reduction(name: str, x: Tensor, dim: Any = None, keepdim: bool = False, dtype: str | None = None) -> Any:
    counts = name in ("sum", "prod") and "f" not in x.dtype
    x = call("cast", x, dtype or ("i64" if counts else "bool" if name == "any" else x.dtype))
    return call(name, x, axis=[] if dim is None else dim, keepdim=keepdim)


def _variance_and_mean(x: Tensor, dim: Any = None, *, correction: Any = None, keepdim: bool = False) -> Any:
    axes = list(dim or range(x.ndim))
    wide = x if x.dtype == "f64" else call("cast", x, "f32")
    deviations = wide - call("mean", wide, axes, True)
    count = call("cast", call("prod", [x.shape[axis] for axis in axes]), wide.dtype)
    freedom = call("maximum", count - (1 if correction is None else correction), 0)
    return [
        call("sum", deviations * deviations, axes, keepdim=keepdim) / freedom,
        call("mean", wide, axes, keepdim),
    ]


def _layer_norm(x: Tensor, shape: list[Any], weight: Any, bias: Any, eps: float) -> Any:
    first = x.ndim - len(shape)
    y, mean, variance = call("layer_norm", x, weight, bias, eps, first)
    kept = list(range(first, x.ndim))
    return [y, call("unsqueeze", mean, kept), call("unsqueeze", call("rsqrt", variance + eps), kept)]


def _group_norm(x: Tensor, weight: Any, bias: Any, *sizes: Any) -> Any:
    batch, channels, positions, groups, eps = sizes
    grouped = call("reshape", x, [batch, groups, channels // groups * positions], allow_zero=True)
    y, mean, variance = call("layer_norm", grouped, None, None, eps, 2)
    y = call("reshape", y, x.shape, allow_zero=True)
    each_channel = (..., *[None] * (x.ndim - 2))
    y = y if weight is None else y * weight[each_channel]
    return [y if bias is None else y + bias[each_channel], mean, call("rsqrt", variance + eps)]


def _convolution(x: Tensor, weight: Tensor, bias: Any, *geometry: Any) -> Any:
    strides, paddings, dilations, is_transposed, output_padding, groups = geometry
    named = {"strides": strides, "paddings": paddings, "dilations": dilations, "groups": groups, "bias": bias}
    if is_transposed:
        return call(f"conv{x.ndim - 2}d_transpose", x, weight, output_padding=output_padding, **named)
    return call(f"conv{x.ndim - 2}d", x, weight, **named)


def _max_pool(
    x: Tensor, size: Any, stride: Any = (), padding: Any = 0, dilation: Any = 1, ceil_mode: bool = False
) -> Any:
    settings = {"dilations": dilation, "drop_empty_windows": True}
    return [call("pool2d", x, size, stride or size, padding, ceil_mode, **settings), None]


def _average_pool(x: Tensor, size: Any, stride: Any = (), padding: Any = 0, *options: Any) -> Any:
    ceil_mode, counts_padding, divisor = options + (False, True, None)[len(options) :]
    _require(not ceil_mode and divisor is None)
    return call("pool2d", x, size, stride or size, padding, exclusive=not counts_padding, pooling_type="avg")


def _attention(
    q: Tensor, k: Tensor, v: Tensor, dropout_p: float = 0, is_causal: bool = False, **named: Any
) -> Any:
    _require(not dropout_p)
    return [
        call("scaled_dot_product_attention", q, k, v, is_causal=is_causal, heads_first=True, **named),
        None,
    ]


def _part(x: Tensor, dim: int, item: Any) -> Tensor:
    return x[(*[slice(None)] * (dim % max(x.ndim, 1)), item)]


def _slice(x: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: int = 1) -> Tensor:
    return _part(x, dim, slice(start, end, step))


def _slice_scatter(
    x: Tensor, values: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> Tensor:
    y = +x
    y[(*[slice(None)] * (dim % x.ndim), slice(start, end, step))] = call("cast", values, x.dtype)
    return y


def _squeeze(x: Tensor, dims: Any) -> Any:
    extents = {axis: x.shape[axis] for axis in (dims if isinstance(dims, list) else [dims]) if x.ndim}
    # PyTorch has made sure that no open extent is 1.
    ones = [axis for axis, extent in extents.items() if isinstance(extent, int) and extent == 1]
    return call("squeeze", x, ones) if ones else x


def _not_negative(index: Tensor) -> Any:
    """For the ops that refuse a negative index, which primfuse would count from the end."""
    wide = call("cast", index, "i64")
    return call("where", wide < 0, 2**31, wide)


def _index(x: Tensor, indices: list[Any]) -> Tensor:
    _require(all(index is None or index.dtype in ("i32", "i64") for index in indices))
    return x[tuple(slice(None) if index is None else index for index in indices)]


def _gather(x: Tensor, dim: int, index: Tensor, sparse_grad: bool = False) -> Any:
    others = tuple(slice(None if axis == dim % x.ndim else extent) for axis, extent in enumerate(index.shape))
    return call("take_along_axis", x[others], _not_negative(index), dim)


def _pad(x: Tensor, widths: list[Any], value: float = 0) -> Any:
    pairs = [widths[at : at + 2] or [0, 0] for at in range(2 * x.ndim - 2, -1, -2)]
    return call("pad", x, [width for pair in pairs for width in pair], value)


def _arange(start: Any, end: Any, step: Any = 1, **_: Any) -> Any:
    _require(not any(isinstance(each, float) for each in (start, end, step)))
    return call("arange", start, end, step)


def _full(shape: Any, value: Any, dtype: str) -> Any:
    return call("full", shape, value, dtype)


# By the op's name, or by that and its overload. The backend casts each result to PyTorch's dtype.
# An op that makes a tensor is always given `dtype`.
CONVERTERS: dict[str, Callable[..., Any]] = {
    **{name: partial(call, ours) for name, ours in RENAMED.items()},
    **{name: partial(_reduction, name) for name in ("sum", "mean", "prod", "any")},
    **dict.fromkeys(["amax", "max.default"], partial(_reduction, "max")),
    **dict.fromkeys(["amin", "min.default"], partial(_reduction, "min")),
    **dict.fromkeys(["alias", "clone", "detach", "_to_copy"], lambda x, **_: x),
    **dict.fromkeys(
        ["view.default", "_unsafe_view"], lambda x, shape: call("reshape", x, shape, allow_zero=True)
    ),
    "copy": lambda x, values, *_: call("expand", values, x.shape),
    "add": lambda x, y, alpha=1: x + _times(alpha, y),
    "sub": lambda x, y, alpha=1: x - _times(alpha, y),
    "div": _divide,
    "sign": lambda x: call("where", x > 0, 1, call("where", x < 0, -1, call("zeros_like", x))),
    "clamp": lambda x, min=None, max=None: call("clip", x, min, max),
    "hardtanh": lambda x, min_val=-1, max_val=1: call("clip", x, min_val, max_val),
    "leaky_relu": lambda x, negative_slope=0.01: call("leaky_relu", x, negative_slope),
    "gelu": lambda x, approximate="none": call("gelu", x, approximate == "tanh"),
    "_softmax": lambda x, dim, _: call("softmax", x, dim),
    "_log_softmax": lambda x, dim, _: call("log_softmax", x, dim),
    "cumsum": lambda x, dim, dtype=None: call(
        "cumsum", call("cast", x, dtype or (x.dtype if "f" in x.dtype else "i64")), dim
    ),
    "argmax": lambda x, dim=None, keepdim=False: call("argmax", x, dim, keepdim),
    "argmin": lambda x, dim=None, keepdim=False: call("argmin", x, dim, keepdim),
    "var_mean.correction": _variance_and_mean,
    "var.correction": lambda *arguments, **named: _variance_and_mean(*arguments, **named)[0],
    "native_layer_norm": _layer_norm,
    "native_group_norm": _group_norm,
    "addmm": _addmm,
    "convolution": _convolution,
    "max_pool2d_with_indices": _max_pool,
    "avg_pool2d": _average_pool,
    "_adaptive_avg_pool2d": lambda x, size: call("pool2d", x, size, adaptive=True, pooling_type="avg"),
    "_scaled_dot_product_flash_attention_for_cpu": _attention,
    "permute": lambda x, dims: call("transpose", x, [dim % x.ndim for dim in dims]),
    "unsqueeze": lambda x, dim: call("unsqueeze", x, dim),
    **dict.fromkeys(["squeeze.dim", "squeeze.dims"], _squeeze),
    "slice.Tensor": _slice,
    "select.int": _part,
    "slice_scatter": _slice_scatter,
    "split_with_sizes": lambda x, sizes, dim=0: list(call("split", x, sizes, dim)) if len(sizes) > 1 else [x],
    "cat": lambda pieces, dim=0: call("concat", pieces, dim),
    "constant_pad_nd": _pad,
    "embedding": lambda table, indices, *_: table[_not_negative(indices)],
    "index_select": lambda x, dim, index: _part(x, dim, call("reshape", _not_negative(index), [-1])),
    "index.Tensor": _index,
    "gather": _gather,
    "arange.start_step": _arange,
    "full": lambda shape, value, dtype, **_: _full(shape, value, dtype),
    "full_like": lambda x, value, dtype, **_: _full(x.shape, value, dtype),
    "scalar_tensor": lambda value, dtype, **_: _full([], value, dtype),
}
MAKERS = ("full", "full_like", "scalar_tensor")
