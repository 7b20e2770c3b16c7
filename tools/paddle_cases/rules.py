"""Paddle's composite rules. `_C_ops` reaches the results and the dtypes that the Python API hides."""

import math
from collections.abc import Callable
from typing import Any

import paddle
from paddle import _C_ops as op

from .case import (
    DTYPES,
    LARGE,
    B,
    H,
    N,
    Table,
    Tensor,
    W,
    given,
    index,
    mask,
    positive,
    probability,
    real,
    unit,
    whole,
)

# Each rule in each dtype. Where a dim is N, the second run is on an empty tensor.
add = Table("rules", list(DTYPES))
# Other attributes, 0-D tensors and special values.
edge = Table("edges", ["f32"])

UPSCALE, DOWNGRADE = "upscale_in_train", "downgrade_in_infer"


@paddle.jit.not_to_static
def all_results(function: Callable[..., Tensor], *tensors: Tensor | None) -> list[Tensor]:
    """Those of the op that `function` calls. Eager mode drops some, so a static program stands in there."""
    if not paddle.in_dynamic_mode():
        first = function(*tensors)
        return list((first[0] if isinstance(first, list | tuple) else first).get_defining_op().results())
    feed = {f"x{i}": x.numpy() for i, x in enumerate(tensors) if x is not None}
    program = paddle.static.Program()
    with paddle.base.framework._dygraph_guard(None), paddle.static.program_guard(program):
        inputs = [
            x if x is None else paddle.static.data(f"x{i}", x.shape, x.dtype) for i, x in enumerate(tensors)
        ]
        results = paddle.static.Executor().run(program, feed, all_results(function, *inputs))
    return [paddle.to_tensor(result) for result in results]


def with_all_results(function: Callable[..., Tensor]) -> Callable[..., list[Tensor]]:
    return lambda *tensors: all_results(function, *tensors)


POINTWISE: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": lambda x: op.relu(x),
    "relu6": lambda x: op.relu6(x),
    "leaky_relu": lambda x: op.leaky_relu(x, 0.125),
    "elu": lambda x: op.elu(x, 1.5),
    "silu": lambda x: op.silu(x),
    "swish": lambda x: op.swish(x),
    "gelu": lambda x: op.gelu(x, False),
    "gelu:tanh": lambda x: op.gelu(x, True),
    "hardsigmoid": lambda x: op.hardsigmoid(x, 0.1666667, 0.5),
    "hardswish": lambda x: op.hardswish(x),
    "softsign": lambda x: op.softsign(x),
    "reciprocal": lambda x: op.reciprocal(x),
    "square": lambda x: op.square(x),
    "pow": lambda x: op.pow(x, 3),
    "clip": lambda x: op.clip(x, -1.5, 2.0),
    "full_like": lambda x: paddle.full_like(x, -2.5),
}
for title, function in POINTWISE.items():
    add(title, function, real(N, 19, low=-8, high=8))
    edge(f"{title}:0-D", function, given(-1.25))
add("sqrt", lambda x: op.sqrt(x), positive(N, 19))
add("rsqrt", lambda x: op.rsqrt(x), positive(N, 19))
edge("sqrt+rsqrt:special", lambda x: (op.sqrt(x), op.rsqrt(x)), given([0, -1, math.inf, -math.inf, math.nan]))
edge("leaky_relu:steep", lambda x: op.leaky_relu(x, 2.0), real(7))
edge("clip:nan", lambda x: op.clip(x, 0.0, 1.0), given([math.nan, 5, -5]))
edge("clip:tensors", lambda x, low, high: paddle.clip(x, low, high), real(N, 7), given([-1.0]), given([0.5]))
add("swiglu", lambda x, y: op.swiglu(x, y), real(N, 6), real(N, 6))
edge("swiglu:halves", lambda x: op.swiglu(x, None), real(B, 12))
add("heaviside", lambda x, y: op.heaviside(x, y), whole(N, 7), real(7))
add("lerp", lambda x, y, w: op.lerp(x, y, w), real(N, 7), real(7), probability(1))
edge("heaviside+lerp:0-D", lambda x, y: (op.heaviside(x, y), op.lerp(x, y, y)), given(0.0), real())
add("add_n", lambda *xs: op.add_n(list(xs)), unit(N, 7), unit(N, 7), unit(N, 7))

# Reductions.
add("mean", lambda x: op.mean(x, [0, -1], False), real(N, 3, 7))
edge("mean:keepdim", lambda x: op.mean(x, [1], True), real(N, 6, 7))
edge("mean:all", lambda x: op.mean(x, [], False), real(B, 7))
add("mean_all", lambda x: op.mean_all(x), real(B, 7))
# The kernel gives bool, but a saved program records the dtype of x.
add("any", lambda x: op.any(x, [1], False).astype("bool"), whole(N, 2, low=-1, high=2))
edge("any:bool", lambda x: (op.any(x, [0], True), op.any(x, [], False)), mask(N, 3))
edge("any:cancelling", lambda x: op.any(x, [], False).astype("bool"), given([1, -1], "int64"))
add("p_norm", lambda x: op.p_norm(x, 2.0, -1, 1e-12, False, False), real(N, 7))
for order in (0.0, 1.0, 3.0, 0.5, math.inf, -math.inf):
    edge(f"p_norm:{order}", lambda x, p=order: op.p_norm(x, p, 0, 1e-12, True, False), whole(B, 7))
edge("p_norm:asvector", lambda x: op.p_norm(x, 2.0, -1, 1e-12, False, True), real(B, 7))
add("squared_l2_norm", lambda x: op.squared_l2_norm(x), real(B, 7))
add("numel", lambda x: op.numel(x), real(N, 7))
add("softmax", lambda x: op.softmax(x, -1), real(N, 19))
add("log_softmax", lambda x: op.log_softmax(x, -1), real(N, 19))
edge("softmax+log_softmax:outer", lambda x: (op.softmax(x, 0), op.log_softmax(x, 1)), real(B, 4, 5))
edge("softmax:masked", lambda x: op.softmax(x, 0), given([1000, 999, -math.inf]))
edge(
    "mean+mean_all+numel+softmax+log_softmax:0-D",
    lambda x: (
        op.mean(x, [], False),
        op.mean_all(x),
        op.numel(x),
        op.softmax(x, -1),
        op.log_softmax(x, 0),
    ),
    given(-1.25),
)

# Products.
add("bmm", lambda x, y: op.bmm(x, y), unit(2, N, 6), unit(2, 6, 7))
add("addmm", lambda c, x, y: op.addmm(c, x, y, 0.5, -2.0), unit(1, 7), unit(B, 6), unit(6, 7))
add(
    "baddbmm", lambda c, x, y: paddle.baddbmm(c, x, y, 0.5, -2.0), unit(2, 3, 7), unit(2, 3, 6), unit(2, 6, 7)
)


# Normalization.
def batch_norm(is_test: bool, layout: str, use_global_stats: bool = False) -> Callable[..., Any]:
    """The saved statistics have no values when the running ones are used."""
    count = 1 if is_test or use_global_stats else 5
    return lambda *tensors: op.batch_norm(*tensors, is_test, 0.875, 1e-5, layout, use_global_stats, False)[
        :count
    ]


AFFINE = [real(4, is_wide=True), real(4, is_wide=True)]
STATISTICS = [real(4, is_wide=True), real(4, low=0.5, is_wide=True), *AFFINE]
add(
    "layer_norm",
    with_all_results(lambda *xs: op.layer_norm(*xs, 1e-5, 1)),
    real(B, 3, 8),
    real(24),
    real(24),
    tolerances=LARGE,
)
edge(
    "layer_norm:plain",
    with_all_results(lambda x: op.layer_norm(x, None, None, 1e-3, 2)),
    real(B, H, 19),
    tolerances=LARGE,
)
edge("layer_norm:empty", lambda x: paddle.nn.functional.layer_norm(x, 8), real(N, 8), tolerances=LARGE)
add("batch_norm:inference", batch_norm(True, "NCHW"), real(B, 4, 3, 5), *STATISTICS, tolerances=LARGE)
add("batch_norm:training", batch_norm(False, "NCHW"), real(B, 4, 3, 5), *STATISTICS, tolerances=LARGE)
edge("batch_norm:training NHWC", batch_norm(False, "NHWC"), real(B, H, 5, 4), *STATISTICS, tolerances=LARGE)
edge("batch_norm:training matrix", batch_norm(False, "NCHW"), real(H, 4), *STATISTICS, tolerances=LARGE)
edge("batch_norm:global", batch_norm(False, "NCHW", True), real(B, 4, 5), *STATISTICS, tolerances=LARGE)
edge(
    "batch_norm:trainable",
    lambda *xs: op.batch_norm(*xs, True, 0.875, 1e-5, "NCHW", False, True)[:5],
    real(B, 4, 5),
    *STATISTICS,
    tolerances=LARGE,
)
add(
    "instance_norm",
    with_all_results(lambda *xs: op.instance_norm(*xs, 1e-5)),
    real(B, 4, 3, 5),
    *AFFINE,
    tolerances=LARGE,
)
edge(
    "instance_norm:plain",
    with_all_results(lambda x: op.instance_norm(x, None, None, 1e-5)),
    real(B, 4, W),
    tolerances=LARGE,
)
add(
    "group_norm",
    with_all_results(lambda *xs: op.group_norm(*xs, 1e-5, 2, "NCHW")),
    real(B, 4, 3, 5),
    real(4),
    real(4),
    tolerances=LARGE,
)
edge(
    "group_norm:NHWC",
    with_all_results(lambda x: op.group_norm(x, None, None, 1e-5, 3, "NHWC")),
    real(B, H, 2, 6),
    tolerances=LARGE,
)


def dropout_facts(x: Tensor, seed: Tensor | None, p: float, mode: str) -> tuple[Tensor, ...]:
    """The generators differ, so this gives what holds for any: the result follows from the mask, and the
    share of kept elements, and of kept neighbours along each axis, is within five standard deviations."""
    out, kept = all_results(lambda *xs: op.dropout(*xs, p, False, mode, 7, True), x, seed)
    kept = kept.astype("float32")
    undo = 1 - p if mode == UPSCALE else 1
    shares = [
        (kept, 1 - p),
        (kept[::2] * kept[1::2], (1 - p) ** 2),
        (kept[:, ::2] * kept[:, 1::2], (1 - p) ** 2),
    ]
    return (
        paddle.where(kept == 1, out.astype("float64") * undo, x.astype("float64")),
        paddle.where(kept == 0, out.astype("float32"), paddle.zeros_like(kept)),
        *[
            abs(bits.mean() - share) < 5 * math.sqrt(share * (1 - share) / math.prod(bits.shape))
            for bits, share in shares
        ],
    )


add("dropout:training", lambda x: dropout_facts(x, None, 0.25, UPSCALE), real(128, 128))
edge("dropout:training downgrade", lambda x: dropout_facts(x, None, 0.75, DOWNGRADE), real(128, 128))
edge(
    "dropout:training seed",
    lambda x, seed: dropout_facts(x, seed, 0.5, UPSCALE),
    real(128, 128),
    given([3], "int32"),
)
add("dropout:inference", lambda x: op.dropout(x, None, 0.25, True, DOWNGRADE, 0, False), real(N, 7))
edge("dropout:identity", lambda x: op.dropout(x, None, 0.25, True, UPSCALE, 0, False), real())
edge(
    "dropout:training p=1",
    with_all_results(lambda x: op.dropout(x, None, 1.0, False, UPSCALE, 0, False)),
    real(B, 7),
)
edge(
    "dropout:training p=0",
    with_all_results(lambda x: op.dropout(x, None, 0.0, False, UPSCALE, 0, False)),
    real(B, 7),
)

# Shapes.
add("squeeze", lambda x: op.squeeze(x, [1, -1]), real(N, 1, 3))
edge("squeeze:all", lambda x: op.squeeze(x, []), real(1, 3, 1))
add("unsqueeze", lambda x: op.unsqueeze(x, [2, 0]), real(N, 3))
edge("unsqueeze:negative", lambda x: op.unsqueeze(x, [-1, -1]), real(N, 3))
add("flatten", lambda x: op.flatten(x, 0, -2), real(N, 2, 3))
add("stack", lambda *xs: op.stack(list(xs), -1), real(N, 3), real(N, 3))
edge(
    "squeeze+unsqueeze+flatten+stack:0-D",
    lambda x: (op.squeeze(x, [-1]), op.unsqueeze(x, [0]), op.flatten(x, 0, -1), op.stack([x, x], 0)),
    real(),
)
add("unbind", lambda x: op.unbind(x, 1), real(N, 2, 3))
add("unstack", lambda x: op.unstack(x, -1, 2), real(B, 3, 2))
edge("unbind+unstack:0-D", lambda x: (op.unbind(x, 0), op.unstack(x, 0, 2)), real(2))
add("meshgrid", lambda *xs: op.meshgrid(list(xs)), real(B), real(4))
edge("meshgrid:0-D", lambda *xs: op.meshgrid(list(xs)), real(2), real(), real(3))
edge("full_like:dtype", lambda x: paddle.full_like(x, 7, "int32"), real(N, 3))

# Indices.
add("one_hot", lambda x: op.one_hot(x, 6), index(6, N, 2), dtypes=["f32"])
edge("one_hot:0-D", lambda x: op.one_hot(x, 3), index(3, dtype="int32"))
add("embedding", lambda x, weight: op.embedding(x, weight, 2, False), index(4, N, 3), real(4, 7))
edge(
    "embedding:no padding",
    lambda x, weight: op.embedding(x, weight, -1, False),
    index(4, B, dtype="int32"),
    real(4, 7),
)
add("index_select", lambda x, at: op.index_select(x, at, -1), real(B, 7), index(7, W))
edge("index_select:empty", lambda x, at: op.index_select(x, at, 0), real(4, 3), index(4, N, dtype="int32"))
add("index_sample", lambda x, at: op.index_sample(x, at), real(B, 7), index(7, B, 4))
add("eye", lambda x: op.stack([paddle.eye(3, 5, x.dtype), x], 0), real(3, 5))
edge("eye:dynamic", lambda x: paddle.eye(paddle.shape(x)[0]), real(H))
add("diag", lambda x: op.diag(x, 0, 0.0), real(B))
edge("diag:below", lambda x: op.diag(x, -1, 0.0), real(4))
edge("diag:padded", lambda x: op.diag(x, 2, 1.5), real(4))
edge("diag:matrix", lambda x: (op.diag(x, 1, 0.0), op.diag(x, -2, 0.0)), real(H, W))

# Losses.
add("bce_loss", lambda x, label: op.bce_loss(x, label), probability(N, 7), probability(N, 7))
edge("bce_loss:certain", lambda x, label: op.bce_loss(x, label), given([0, 1, 0, 1]), given([0, 0, 1, 1]))
add("log_loss", lambda x, label: op.log_loss(x, label, 1e-4), probability(H, 1), probability(H, 1))
add("huber_loss", with_all_results(lambda x, label: op.huber_loss(x, label, 1.5)), real(N, 7), real(N, 7))
add("kldiv_loss", lambda x, label: op.kldiv_loss(x, label, "none", False), real(B, 7), unit(B, 7))
for reduction in ("mean", "sum", "batchmean"):
    edge(
        f"kldiv_loss:{reduction}",
        lambda x, y, r=reduction: op.kldiv_loss(x, y, r, False),
        real(B, 7),
        probability(B, 7),
    )
edge("kldiv_loss:log target", lambda x, label: op.kldiv_loss(x, label, "none", True), real(B, 7), unit(B, 7))
add(
    "sigmoid_cross_entropy_with_logits",
    lambda x, label: op.sigmoid_cross_entropy_with_logits(x, label, None, False, -100),
    real(N, 7),
    probability(N, 7),
)
edge(
    "sigmoid_cross_entropy_with_logits:normalized",
    lambda x, label: op.sigmoid_cross_entropy_with_logits(x, label, None, True, -1),
    real(B, 7),
    whole(B, 7, low=-1, high=2),
)
edge(
    "sigmoid_cross_entropy_with_logits:weighted",
    lambda x, label, weight: op.sigmoid_cross_entropy_with_logits(x, label, weight, False, -100),
    real(B, 7),
    probability(B, 7),
    positive(B, 7),
)
