"""Ops whose results are as long as the data decides, and the boxes of detectors."""

import numpy as np
import paddle
from paddle import _C_ops as op
from paddle.nn import functional as F
from paddle.vision import ops as vision

from .case import COMPILED, Array, B, H, Input, Table, given, index, mask, probability, real, unit, whole

add = Table("detection", ["f32"], COMPILED)


def boxes(*shape: int, size: float = 20) -> Input:
    def draw(random: np.random.Generator, sizes: list[int]) -> Array:
        corner = random.uniform(0, size, (*shape, 2))
        return np.concatenate([corner, corner + random.uniform(size / 9, size, (*shape, 2))], -1)

    return Input((*shape, 4), draw)


add("nonzero", paddle.nonzero, whole(H, 4))
add("masked_select", paddle.masked_select, real(H, 4), mask(H, 4))
add("unique", lambda x: paddle.unique(x, True, True, True), whole(H, 4, dtype="int64"))
add("repeat_interleave_with_tensor_index", lambda x, n: x.repeat_interleave(n, 0), real(H, 2), index(3, H))
add("atan2+isclose", lambda x, y: (paddle.atan2(x, y), paddle.isclose(x, y, atol=1.0)), real(H), real(H))
add("cross_entropy_with_softmax", F.cross_entropy, real(H, 5), index(5, H))
add(
    "cross_entropy_with_softmax:soft",
    lambda x, y: op.cross_entropy_with_softmax(x, y, True, True, True, -100, 1),
    real(B, 5, 2),
    probability(B, 5, 2),
)
add("uniform+gaussian", lambda x: (paddle.uniform([3]) > 2, paddle.randn([3]) > 99, x + 1), real(2))
add(
    "bernoulli+multinomial+randint",  # Only one draw is possible.
    lambda certain: (paddle.bernoulli(certain), paddle.multinomial(certain, 1), paddle.randint(4, 5, [3])),
    given([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0]]),
)
add("nms", lambda x: vision.nms(x, 0.3), boxes(40))
add(
    "multiclass_nms3",
    lambda x, scores: op.multiclass_nms3(x, scores, None, 0.2, 20, 15, 0.4, False, 1.0, 0),
    boxes(2, 40),
    probability(2, 3, 40),
)
add(
    "matrix_nms",
    lambda x, scores: vision.matrix_nms(x, scores, 0.2, 0.3, 20, 15, return_index=True),
    boxes(2, 40),
    probability(2, 3, 40),
)
add("box_coder:encode", lambda a, x: vision.box_coder(a, [0.1, 0.1, 0.2, 0.2], x), boxes(5), boxes(3))
add(
    "box_coder:decode",
    lambda a, spread, x: vision.box_coder(a, spread, x, "decode_center_size", False),
    boxes(5),
    probability(5, 4),
    unit(3, 5, 4),
)
add(
    "prior_box",
    lambda x, image: vision.prior_box(x, image, [2.0, 4.0], [5.0, 8.0], [2.0], flip=True, clip=True),
    real(1, 2, 3, 4),
    real(1, 3, 9, 12),
)
add(
    "yolo_box",
    lambda x, size: vision.yolo_box(x, size, [10, 13, 16, 30], 2, 0.3, 8, scale_x_y=1.1),
    real(2, 14, 3, 4),
    given([[30, 40], [64, 48]], "int32"),
)
add(
    "distribute_fpn_proposals",
    lambda x, counts: vision.distribute_fpn_proposals(x, 2, 5, 4, 224, rois_num=counts),
    boxes(20, size=500),
    given([12, 8], "int32"),
)
add(
    "generate_proposals",
    lambda *tensors: vision.generate_proposals(*tensors, 30, 10, return_rois_num=True),
    probability(2, 3, 4, 5),
    unit(2, 12, 4, 5),
    given([[30.0, 40.0], [25.0, 28.0]]),
    boxes(4, 5, 3),
    probability(4, 5, 3, 4),
)
