"""Layers with random weights, and Python control flow that Paddle's dy2static turns into regions."""

from typing import Any

import paddle
from paddle import _C_ops as op
from paddle import nn

from .case import COMPILED, B, H, Table, Tensor, W, given, index, real, unit, whole

add = Table("networks", ["f32"], COMPILED)
paddle.seed(0)


def trained(layer: Any) -> Any:
    """Paddle starts every bias and statistic at 0 or 1, which would hide a mix-up of them."""
    for weight in layer.state_dict().values():
        if weight.ndim == 1:
            weight.set_value(weight + paddle.uniform(weight.shape, min=-0.5, max=0.5))
    layer.eval()
    return layer


CNN = nn.Sequential(
    nn.Conv2D(3, 8, 3, padding=1),
    nn.BatchNorm2D(8),
    nn.ReLU(),
    nn.MaxPool2D(2),
    nn.Conv2D(8, 8, 3, padding=1, groups=8),
    nn.Hardswish(),
    nn.AdaptiveAvgPool2D(1),
    nn.Flatten(),
    nn.Dropout(),
    nn.Linear(8, 5),
    nn.Softmax(),
)
add("conv2d+batch_norm_+pool2d:CNN", trained(CNN), real(B, 3, H, W))

ENCODER = nn.Sequential(nn.Embedding(20, 16), nn.TransformerEncoderLayer(16, 2, 32, activation="gelu"))
add("embedding+softmax+layer_norm:encoder", trained(ENCODER), index(20, B, H))

add("rnn:LSTM", trained(nn.LSTM(4, 6, num_layers=2, direction="bidirect")), real(B, H, 4))
add("rnn:GRU", trained(nn.GRU(4, 6, time_major=True)), real(H, B, 4), unit(1, B, 6))
add("rnn:simple", trained(nn.SimpleRNN(4, 6, activation="relu")), unit(B, H, 4))


class Padded(nn.Layer):
    def __init__(self, recurrent: Any) -> None:
        super().__init__()
        self.recurrent = recurrent

    def forward(self, x: Tensor, lengths: Tensor) -> Any:
        return self.recurrent(x, sequence_length=lengths)


add(
    "rnn:lengths",
    trained(Padded(nn.GRU(4, 6, direction="bidirect"))),
    real(3, 5, 4),
    given([5, 1, 3], "int32"),
)


def branch(x: Tensor) -> Tensor:
    """The batch is 3 and then 1, so each way is taken."""
    if paddle.shape(x)[0] > 2:
        y = paddle.tanh(x) + 1
    elif x.abs().sum() > 0:
        y = x * 2
    else:
        y = x
    return y


def halve_until_small(x: Tensor) -> tuple[Tensor, Tensor]:
    steps = paddle.zeros([], "int64")
    while x.abs().max() > 0.1:
        x = x / 2
        steps += 1
    return x, steps


def fold_rows(x: Tensor) -> Tensor:
    state = paddle.zeros([4])
    for i in range(paddle.shape(x)[0]):
        if x[i].sum() > 0:
            state = paddle.tanh(state + x[i])
    return state


def fill_rows(x: Tensor) -> Tensor:
    y = paddle.zeros_like(x)
    for i in range(1, paddle.shape(x)[0]):
        y[i] = y[i - 1] * 0.5 + x[i]
    return y


def assign_slices(x: Tensor, row: Tensor) -> Tensor:
    y = x * 2
    y[0] = row
    y[1:, ::2] = -1.0
    y[-2:, 1] += row[:2]
    y[y > 4] = 0.5
    return y


def in_place(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The methods such as `z.sqrt_()` are saved as their plain forms, and leave z as it was."""
    z = x * x
    before = z + 1
    z = op.sqrt_(z)
    z = op.add_(z, y)
    z = op.scale_(z, 2.0, 1.0, True)
    z = op.clip_(z, -1.0, 4.0)
    return op.relu_(z), before


def select_by_tensors(x: Tensor, rows: Tensor) -> tuple[Tensor, ...]:
    return x[rows], x[:, rows], x[rows, rows], x[None, ..., -1]


add("if", branch, real(B, 4))
add("while", halve_until_small, real(B, 4))
add("while+if+slice:for", fold_rows, real(H, 4))
add("while+set_value_with_tensor_:for", fill_rows, real(H, 4))
add("set_value_+set_value_with_tensor_", assign_slices, real(H, 4), real(4))
add("sqrt_+add_+scale_+clip_+relu_", in_place, real(B, 4), real(4))
add(
    "gather_nd+broadcast_tensors:indexing",
    select_by_tensors,
    real(H, 4),
    whole(B, low=-4, high=4, dtype="int64"),
)


def collect_rows(x: Tensor) -> Tensor:
    rows = []
    for i in range(x.shape[0]):
        rows.append(x[i] * 2)
    return paddle.stack(rows)


add("while+array_write_:append", collect_rows, real(H, 4))
add("while+array_read:LSTMCell", trained(nn.RNN(nn.LSTMCell(4, 6))), real(B, H, 4))
add("while+array_to_tensor:GRUCell", trained(nn.BiRNN(nn.GRUCell(4, 5), nn.GRUCell(4, 5))), real(B, H, 4))
