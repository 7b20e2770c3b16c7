"""The other ops that import, with their main attributes."""

import math
from collections.abc import Callable
from typing import Any

import paddle
from paddle import _C_ops as op
from paddle.nn import functional as F

from .case import COMPILED, B, H, Input, N, Table, Tensor, W, given, index, mask, positive, real, unit, whole

add = Table("ops", ["f32"])


def each(names: str, *inputs: Input, **attributes: Any) -> None:
    """One case for functions that have the names of their ops."""
    functions = [getattr(paddle, name, None) or getattr(F, name) for name in names.split()]
    title = "+".join(names.split()) + "".join(f":{key}={value}" for key, value in attributes.items())
    add(title, lambda *tensors: [function(*tensors, **attributes) for function in functions], *inputs)


# Elementwise.
SPECIAL = given([0, -1.5, math.inf, -math.inf, math.nan, 2])
each("abs ceil floor round trunc sign", real(N, 7))
each("sin cos tan atan asinh", real(N, 7))
each("exp expm1 sinh cosh tanh erf sigmoid", real(N, 7))
each("asin acos atanh", unit(N, 7))
each("acosh log log2 log10 log1p", real(N, 7, low=1, high=9))
each("isnan isinf isfinite", SPECIAL)
each("round", given([1.234, -0.567, 12.5]), decimals=2)
each("add subtract multiply divide maximum minimum remainder", real(B, 1, 7), real(2, 1))
each(
    "floor_divide remainder",
    whole(B, 7, low=-9, high=9, dtype="int64"),
    given([[-2, 3, 1, -1, 4, 5, -7]], "int64"),
)
each("fmax fmin", SPECIAL, given([math.nan, 1, 1, 1, 1, -1]))
each("equal not_equal less_than less_equal greater_than greater_equal", whole(B, 7), whole(7))
each("logical_and logical_or logical_xor", mask(B, 7), mask(7))
each("bitwise_and bitwise_or bitwise_xor", whole(B, 7, dtype="int32"), whole(7, dtype="int32"))
add("logical_not+bitwise_not", lambda x, y: (paddle.logical_not(x), ~y), mask(7), whole(7, dtype="int64"))
add("elementwise_pow", lambda x, y: x**y, positive(N, 7), real(7))
add("where", lambda c, x, y: paddle.where(c, x, y), mask(3, 7), real(3, 7), real(7))
add("cast", lambda x: [x.astype(to) for to in ("int32", "bool", "float64", "float16")], real(N, 7))
add("scale", lambda x: (paddle.scale(x, 2.5, -1), paddle.scale(x, 2.5, -1, False), 1 - x), real(N, 7))
add("scale:integers", lambda x: x * 3 - 2, whole(N, 7, dtype="int64"))
add("scale:tensor", lambda x, factor: paddle.scale(x, factor), real(N, 7), real(1))
add("increment", lambda x: op.increment(x, 2.0), real(1))


# Quantization.
def round_trip(x: Tensor, scale: Tensor, axis: int, bits: int, round_type: int) -> tuple[Tensor, Tensor]:
    """Paddle has one entry to these kernels for eager code, and another for a saved program."""
    most = 2 ** (bits - 1) - 1
    settings = {
        "quant_axis": axis,
        "bit_length": bits,
        "qmin": -most - 1,
        "qmax": most,
        "round_type": round_type,
    }
    zero = paddle.zeros([1])

    def run(name: str, operand: Tensor) -> Tensor:
        if paddle.in_dynamic_mode():
            return getattr(paddle._legacy_C_ops, name)(operand, scale, zero, *sum(settings.items(), ()))
        return getattr(op, name)(operand, scale, zero, zero, zero, *settings.values(), True, False)[0]

    codes = run("quantize_linear", x)
    return codes, run("dequantize_linear", codes)


add("quantize_linear+dequantize_linear", lambda x, s: round_trip(x, s, -1, 8, 0), real(B, 7), given([2.5]))
add("quantize_linear+dequantize_linear:rows", lambda x, s: round_trip(x, s, 0, 4, 1), real(3, 7), positive(3))
add(
    "quantize_linear+dequantize_linear:channels",
    lambda x, s: round_trip(x, s, 1, 16, 0),
    real(2, 3, 7),
    given([1, 0, 2.5]),
)

# Activations.
each("celu selu mish softplus stanh", real(N, 7))
each("hardshrink softshrink hardtanh thresholded_relu", real(N, 7))
each("softplus", real(N, 7), beta=2, threshold=3)
each("thresholded_relu", real(N, 7), threshold=0.5, value=-2.0)
add("logsigmoid+tanh_shrink", lambda x: (F.log_sigmoid(x), F.tanhshrink(x)), real(N, 7))
add("prelu", lambda x, a, b: (F.prelu(x, a), F.prelu(x, b)), real(B, 4, 2, 3), unit(1), unit(4))
add("prelu:NHWC", lambda x, a: F.prelu(x, a, "NHWC"), real(B, 2, 3, 4), unit(4))
add("logit", lambda x: (paddle.logit(x), paddle.logit(x, 0.25)), real(N, 7, low=-0.2, high=1.2))
add("maxout", lambda x: (F.maxout(x, 2), F.maxout(x, 3, -1)), real(B, 4, 2, 6))

# Reductions, scans and sorting.
each("sum prod max min amax amin logsumexp", unit(B, 4, 5), axis=[0, -1])
each("sum prod max logsumexp", unit(B, 5), keepdim=True)
add("frobenius_norm", lambda x: paddle.linalg.norm(x, "fro", [0, 2], True), real(B, 4, 5))
add("sum:bool", lambda x: x.sum(1), mask(N, 7))
add("sum:dtype", lambda x: x.sum(0, "float64"), real(N, 7))
add("all", lambda x: (x.all(1), x.all()), mask(B, 2))
each("argmax argmin", whole(B, 7), axis=1, keepdim=True, dtype="int32")
each("argmax argmin cumsum", real(B, 7))
add("cumsum:reverse", lambda x: op.cumsum(x, 0, False, True, True), unit(B, 7))
add("cumprod", lambda x: paddle.cumprod(x, 1), unit(B, 7))
add("topk", lambda x: (paddle.topk(x, 3), paddle.topk(x, 2, 0, largest=False)), real(H, 7))
add("argsort", lambda x: (paddle.sort(x, 0), paddle.argsort(x, descending=True)), real(B, 7))

# Products.
add("matmul", lambda x, y: paddle.matmul(x, y, True, True), unit(B, 2, 6, 4), unit(1, 5, 6))
add("matmul:vectors", lambda x, y: (x @ y, y @ y), unit(B, 6), unit(6))
add("dot+mv", lambda x, y: (paddle.dot(x, x), paddle.mv(x, y)), unit(3, 6), unit(6))
add("linear_v2", lambda *xs: op.linear_v2(*xs, False), unit(B, 2, 6), unit(6, 5), unit(5))
add("einsum", lambda x, y: paddle.einsum("bij,bkj->bki", x, y), unit(3, 4, 6), unit(3, 5, 6))
add("det", lambda x: paddle.linalg.det(x), unit(B, 3, 3))

# Creation.
add("full+full_int_array", lambda x: x.reshape([-1, 2]) + paddle.full([2], 1.5), real(B, 4))
add("shape64+full_with_tensor", lambda x, y: paddle.full(paddle.shape(x), y), real(N, 3), real(1))
add("shape", lambda x: op.shape(x), real(N, 3))
add("assign", lambda x: paddle.assign(x), real(N, 3))
add("assign_out_", lambda x, y: op.assign_out_(x, y * 2), real(2, 3), real(2, 3))
add("memcpy", lambda x: op.memcpy(x, 0) if not paddle.in_dynamic_mode() else x, real(N, 3))
add("share_data_", lambda x: x.detach() * 2, real(N, 3))
add("assign_value_", lambda x: x + paddle.to_tensor([1.5, -2.0, 3.0]), real(N, 3))
add(
    "empty+empty_like",
    lambda x: [paddle.empty([0, 2]), op.empty_like(x, x.dtype, paddle.CPUPlace())],
    real(0, 3),
)
add("arange", lambda x: paddle.arange(1, paddle.shape(x)[0], 2), real(H))
add("arange:reals", lambda x: x + paddle.arange(0.5, -1.0, -0.25, "float32"), real(6))
add("linspace", lambda x: x + paddle.linspace(-1, 2, 7), real(7))
add("sequence_mask", lambda x: F.sequence_mask(x, 5, "float32"), index(7, B, 2))

# Shapes.
add("reshape", lambda x: x.reshape([0, -1, 2]), real(B, 4, 3))
add("reshape:dims", lambda x: x.reshape([paddle.shape(x)[1], 2, paddle.shape(x)[0]]), real(B, H, 2))
add("transpose", lambda x: x.transpose([2, 0, 1]), real(N, 4, 3))
add("concat", lambda x, y: paddle.concat([x, y, x], -2), real(B, 3), real(N, 3))
add("split+split_with_num", lambda x: (paddle.split(x, [1, -1, 2], 1), paddle.split(x, 2, -1)), real(N, 6))
add("expand+expand_as", lambda x, y: (x.expand([2, -1, 4]), x.expand_as(y)), real(3, 1), real(2, 3, 5))
add("broadcast_tensors", lambda *xs: paddle.broadcast_tensors(list(xs)), real(3, 1), real(2, 1, 5))
add("tile", lambda x: (paddle.tile(x, [2]), paddle.tile(x, [2, 1, 3])), real(B, 3))
add("repeat_interleave", lambda x: paddle.repeat_interleave(x, 2, 1), real(B, 3))
add(
    "flip+roll",
    lambda x: (paddle.flip(x, [0, -1]), paddle.roll(x, [1, -7], [0, 1]), paddle.roll(x, 2)),
    real(B, 5),
)
add("tril+triu", lambda x: (paddle.tril(x, -1), paddle.triu(x, 2)), real(2, H, W))
add("pad", lambda x: F.pad(x, [1, 0, 2, 3], value=1.5), real(B, 3))
for mode in ("constant", "reflect", "replicate", "circular"):
    add(f"pad3d:{mode}", lambda x, m=mode: F.pad(x, [1, 2, 3, 0], m, 0.5), real(1, 2, H, W))
add(
    "pad3d:NDHWC",
    lambda x: F.pad(x, [1, 0, 0, 2, 1, 1], "replicate", data_format="NDHWC"),
    real(B, 2, 3, 4, 2),
)

# Indexing.
add("slice", lambda x: (x[1:-1], x[-1, 2:100], x[:, 3], x[5:2]), real(H, 7))
add("strided_slice", lambda x: (x[::2, 1::3], x[::-1], x[-2:1:-3], x[1, ::2]), real(H, 7))
add("gather", lambda x, at: (paddle.gather(x, at), paddle.gather(x, at[0], 1)), real(4, 5), index(4, B))
add("gather_nd", lambda x, at: paddle.gather_nd(x, at), real(4, 5, 2), index(4, B, 2))
add("take_along_axis", lambda x, at: paddle.take_along_axis(x, at, 1), real(3, 5), index(5, 3, 2))
for overwrite, rows in ((True, [2, 0, 3]), (False, [2, 0, 2])):
    add(
        f"scatter:overwrite={overwrite}",
        lambda x, at, new, o=overwrite: paddle.scatter(x, at, new, o),
        real(H, 3),
        given(rows, "int64"),
        real(3, 3),
    )
add("scatter_nd_add", lambda *xs: paddle.scatter_nd_add(*xs), real(3, 3, 2), index(3, 7, 2), real(7, 2))
for reduce, itself in (("assign", True), ("add", True), ("mul", False), ("amax", False), ("amin", True)):
    add(
        f"put_along_axis:{reduce}",
        lambda x, at, new, r=reduce, s=itself: paddle.put_along_axis(x, at, new, 1, r, s),
        real(2, 4),
        given([[3, 0], [1, 2 if reduce == "assign" else 1]], "int64"),
        real(2, 2),
    )
add(
    "index_put",
    lambda x, i, j, new: paddle.index_put(x, (i, j), new, True),
    real(3, 4),
    index(3, 6),
    index(4, 6),
    real(6),
)
add("index_put:mask", lambda x, at, new: paddle.index_put(x, (at,), new), real(5, 4), mask(5), real(1))
add("index_add", lambda x, at, new: paddle.index_add(x, at, 1, new), real(B, 4), index(4, 6), real(B, 6))
add("diagonal+trace", lambda x: (paddle.diagonal(x, 2, -1, 0), paddle.trace(x, -1, 0, 2)), unit(H, 2, W))
add("masked_fill", lambda x, at: paddle.masked_fill(x, at, -2.0), real(B, 4), mask(4))


# Convolution and pooling. A dot is held to the tolerance of Paddle's own compiler.
def spatial(title: str, function: Callable[..., Tensor], *inputs: Input, **attributes: Any) -> None:
    add(title, lambda *tensors: function(*tensors, **attributes), *inputs, tolerances=COMPILED)


IMAGE, LAST, VOLUME = unit(B, 4, H, W), unit(B, H, W, 4), unit(B, 2, 4, 5, 6)
spatial("conv2d", F.conv2d, IMAGE, unit(6, 2, 3, 2), unit(6), padding=[1, 0, 2, 1], dilation=[2, 1], groups=2)
spatial("conv2d:SAME", F.conv2d, LAST, unit(3, 4, 3, 3), stride=2, padding="SAME", data_format="NHWC")
spatial("conv2d:1-D", F.conv1d, unit(B, 4, W), unit(3, 4, 3), stride=2, padding="VALID")
spatial("conv3d", F.conv3d, VOLUME, unit(3, 2, 2, 3, 3), padding=1, stride=[1, 2, 1])
add(
    "depthwise_conv2d",
    lambda x, w: op.depthwise_conv2d(x, w, [2, 1], [1, 1], "EXPLICIT", 4, [1, 1], "NCHW"),
    IMAGE,
    unit(8, 1, 3, 3),
    tolerances=COMPILED,
)
spatial(
    "conv2d_transpose", F.conv2d_transpose, IMAGE, unit(4, 3, 3, 3), stride=2, padding=1, output_padding=1
)
spatial(
    "conv2d_transpose:size",
    F.conv2d_transpose,
    unit(B, 4, 3, 4),
    unit(4, 2, 3, 3),
    stride=2,
    groups=2,
    output_size=[8, 9],
)
spatial(
    "conv2d_transpose:SAME",
    F.conv2d_transpose,
    unit(B, 5, 4, 4),
    unit(4, 2, 3, 3),
    stride=2,
    padding="SAME",
    data_format="NHWC",
)
spatial("depthwise_conv2d_transpose", F.conv2d_transpose, IMAGE, unit(4, 1, 2, 2), stride=2, groups=4)
spatial("conv3d_transpose", F.conv3d_transpose, VOLUME, unit(2, 3, 2, 2, 2), stride=2, dilation=[1, 1, 2])
spatial("pool2d:max", F.max_pool2d, IMAGE, kernel_size=3, stride=2, padding=1, ceil_mode=True)
spatial("pool2d:SAME", F.max_pool2d, LAST, kernel_size=3, stride=2, padding="SAME", data_format="NHWC")
spatial("pool2d:average", F.avg_pool2d, IMAGE, kernel_size=[3, 2], stride=2, padding=[1, 0], ceil_mode=True)
spatial(
    "pool2d:inclusive",
    F.avg_pool2d,
    IMAGE,
    kernel_size=3,
    stride=2,
    padding=1,
    exclusive=False,
    ceil_mode=True,
)
spatial(
    "pool2d:last window",
    F.avg_pool2d,
    unit(B, 2, 5, 5),
    kernel_size=2,
    stride=2,
    padding=1,
    exclusive=False,
    ceil_mode=True,
)
spatial("pool2d:empty average", F.avg_pool2d, IMAGE, kernel_size=2, stride=2, padding=1, ceil_mode=True)
spatial("pool2d:empty max", F.max_pool2d, IMAGE, kernel_size=1, stride=2, ceil_mode=True)
spatial(
    "max_pool2d_with_index:indices",
    F.max_pool2d,
    IMAGE,
    kernel_size=2,
    padding=1,
    ceil_mode=True,
    return_mask=True,
)
spatial(
    "unfold", F.unfold, IMAGE, kernel_sizes=[2, 3], strides=[2, 1], paddings=[1, 0, 2, 1], dilations=[1, 2]
)
spatial(
    "fold", F.fold, unit(2, 12, 15), output_sizes=[4, 5], kernel_sizes=[2, 3], strides=[2, 1], paddings=[1, 1]
)
spatial("pool2d:adaptive", F.adaptive_avg_pool2d, IMAGE, output_size=[2, 3])
spatial("pool2d:global", F.adaptive_avg_pool2d, LAST, output_size=1, data_format="NHWC")
spatial("pool3d", F.avg_pool3d, VOLUME, kernel_size=2, padding=1)
spatial("max_pool2d_with_index", F.adaptive_max_pool2d, unit(B, 2, 7, 8), output_size=[3, 2])
spatial("max_pool3d_with_index", F.adaptive_max_pool3d, VOLUME, output_size=2)
spatial("pixel_shuffle", F.pixel_shuffle, unit(B, 8, 2, 3), upscale_factor=2)
spatial("pixel_shuffle:NHWC", F.pixel_shuffle, unit(B, 2, 3, 8), upscale_factor=2, data_format="NHWC")
spatial("pixel_unshuffle", F.pixel_unshuffle, unit(B, 3, 4, 6), downscale_factor=2)
spatial("channel_shuffle", F.channel_shuffle, unit(B, 6, 2, 3), groups=2)

# Resampling.
spatial("nearest_interp", F.interpolate, IMAGE, scale_factor=2)
spatial("nearest_interp:fraction", F.interpolate, IMAGE, scale_factor=[0.7, 1.5])
spatial("nearest_interp:misrecorded", F.interpolate, unit(1, 2, 45, 45), scale_factor=1.4)
spatial("bilinear_interp:misrecorded", F.interpolate, unit(1, 2, 45, 45), scale_factor=1.4, mode="bilinear")
spatial("nearest_interp:size", F.interpolate, LAST, size=[5, 20], data_format="NHWC")
add("nearest_interp:dims", lambda x, y: F.interpolate(x, paddle.shape(y)), unit(1, 2, 4, 5), real(H, W))
spatial("linear_interp", F.interpolate, unit(B, 2, W), size=[9], mode="linear", data_format="NCW")
spatial("bilinear_interp", F.interpolate, IMAGE, scale_factor=1.5, mode="bilinear")
spatial("bilinear_interp:corners", F.interpolate, IMAGE, size=[1, 20], mode="bilinear", align_corners=True)
spatial("bilinear_interp:mode 1", F.interpolate, IMAGE, size=[13, 5], mode="bilinear", align_mode=1)
for mode in ("nearest", "bilinear", "bicubic"):
    spatial(f"{mode}_interp:to 1", F.interpolate, IMAGE, size=[1, 3], mode=mode)
    spatial(f"{mode}_interp:same size", F.interpolate, IMAGE, scale_factor=1.01, mode=mode)
spatial(
    "linear_interp:same size",
    F.interpolate,
    unit(B, 2, W),
    scale_factor=1.01,
    mode="linear",
    data_format="NCW",
)
spatial("bicubic_interp", F.interpolate, IMAGE, size=[13, 5], mode="bicubic")
spatial("trilinear_interp", F.interpolate, VOLUME, scale_factor=2, mode="trilinear", data_format="NCDHW")
GRID = real(2, 3, 4, 2, low=-1.5, high=1.5)
spatial("grid_sample", F.grid_sample, unit(2, 3, H, W), GRID)
spatial("grid_sample:nearest", F.grid_sample, unit(2, 3, 5, 6), GRID, mode="nearest", padding_mode="border")
spatial(
    "grid_sample:reflection",
    F.grid_sample,
    unit(2, 3, 5, 6),
    GRID,
    padding_mode="reflection",
    align_corners=False,
)
spatial("affine_grid", F.affine_grid, unit(2, 2, 3), out_shape=[2, 1, 4, 5], align_corners=False)
add(
    "deformable_conv",
    lambda x, offset, w, m: op.deformable_conv(x, offset, w, m, [1, 2], [1, 0], [1, 1], 2, 1, 1),
    unit(2, 4, 5, 6),
    unit(2, 24, 5, 3),
    unit(6, 4, 3, 2),
    positive(2, 12, 5, 3),
    tolerances=COMPILED,
)
BOXES = given([[0.0, 1, 9, 7], [2.5, 0.5, 11, 10], [4.0, 4, 5, 5]]), given([1, 2], "int32")
spatial("roi_align", paddle.vision.ops.roi_align, unit(2, 3, 6, 7), *BOXES, output_size=2, spatial_scale=0.5)
spatial("roi_pool", paddle.vision.ops.roi_pool, unit(2, 3, 6, 7), *BOXES, output_size=2, spatial_scale=0.5)
