"""What the bundle holds: each model, the inputs that it is checked on, and the sizes that it is timed at."""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from peers.workloads import WORKLOADS, Workload, real

from .kinds import KINDS, Shapes

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Case:
    """`model` is .pf text or ONNX. It has one output, and at most one open dim: its size."""

    name: str
    model: Callable[[], str | onnx.ModelProto]
    inputs: Callable[[], Arrays]
    checked_size: int = 0
    timed_sizes: tuple[int, ...] = ()
    shapes: dict[str, tuple[int | str, ...]] = dataclasses.field(default_factory=dict)  # "n" is the size.
    torch: dict[str, object] = dataclasses.field(default_factory=dict)  # See torch_times.py.
    beside_a_copy: bool = False
    flags: tuple[str, ...] = ()
    tolerance: float = 0


MATMUL = Workload(
    "matmul", "dense", {"x": ("n", "n"), "z": ("n", "n")}, "y = MatMul(x, z)", "y = x @ z", "y = x @ z", ()
)
ATTENTION = Workload(
    "attention",
    "dense",
    dict.fromkeys(("q", "key", "v"), (1, 16, "n", 64)),
    real("wide", 0.125) + "scale = CastLike(wide, q)\nt = Transpose<perm=[0,1,3,2]>(key)\ns = MatMul(q, t)\n"
    "l = Mul(s, scale)\np = Softmax<axis=-1>(l)\ny = MatMul(p, v)",
    "y = F.scaled_dot_product_attention(q, key, v)",
    "",
    (),
)
# The size to check at, and those to time at.
DENSE_SIZES = {
    "matmul": (264, (1024, 4096)),
    "attention": (37, (256, 4096)),
    "linear": (37, (1, 128, 16384)),
    "conv3x3_relu": (1, (1, 32)),
    "separable_conv": (1, (32,)),
    "encoder_layer": (37, (256,)),
}
FUSED_CHECKED_ROWS = 37


def _kind(name: str, shapes: Shapes, body: str) -> Case:
    declared = ", ".join(f"{key}: f32{list(shape)}" for key, shape in shapes.items())
    random = np.random.default_rng(0)
    return Case(
        name,
        lambda: f"func f({declared}) -> (y) {{\n{body}\n}}\n",
        lambda: {key: random.standard_normal(shape, np.float32) for key, shape in shapes.items()},
    )


def coarse(weights: np.ndarray) -> np.ndarray:
    """With the low half of their bits zero, so that the bundle is small."""
    bits = weights.view(f"u{weights.itemsize}")
    return np.asarray(bits >> 4 * weights.itemsize << 4 * weights.itemsize).view(weights.dtype)


def in_f16(model: onnx.ModelProto) -> onnx.ModelProto:
    """Changes every f32 in the model, as converters do, and makes its matrices coarse."""
    graph, f32, f16 = model.graph, onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == f32:
            attribute.i = f16
    for tensor in [*graph.initializer, *(attribute.t for attribute in attributes if attribute.HasField("t"))]:
        if tensor.data_type == f32:
            values = onnx.numpy_helper.to_array(tensor).clip(-65504, 65504).astype(np.float16)
            tensor.CopyFrom(
                onnx.numpy_helper.from_array(coarse(values) if values.ndim > 1 else values, tensor.name)
            )
    for value in [*graph.input, *graph.output, *graph.value_info]:
        if value.type.tensor_type.elem_type == f32:
            value.type.tensor_type.elem_type = f16
    return model


def _workload(work: Workload, rows: int) -> Case:
    checked, timed = DENSE_SIZES.get(work.name, (FUSED_CHECKED_ROWS, (rows,)))
    return Case(
        f"{work.name}_f{np.dtype(work.dtype).itemsize * 8}",
        lambda: work.model({key: coarse(array) for key, array in work.data(checked)[1].items()}),
        lambda: work.data(checked)[0],
        checked,
        timed,
        work.inputs,
        {
            "dtype": work.dtype,
            "inputs": work.inputs,
            "weights": work.weights,
            "code": work.torch_code,
            "positive": work.positive,
        },
        beside_a_copy=work.group == "fused",
        # The weights of the values are rounded to f16 at another scale than on a CPU.
        tolerance=4e-3 if (work.name, work.dtype) == ("attention", "float16") else 0,
    )


def _minilm(path: Path) -> Case:
    length = 37
    ids = np.random.default_rng(0).integers(1000, 30000, (1, length))
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    return Case(
        "minilm_f16",
        lambda: in_f16(onnx.load(path)),
        lambda: inputs,
        length,
        (16, 128, 384),
        dict.fromkeys(inputs, ("n",)),
        {"minilm": True},
        flags=("--dim=batch_size=1", "--dim=sequence_length=1..512"),
        tolerance=2e-2,  # Each of its layers rounds to f16 many times.
    )


def all_cases(rows: int, minilm: Path | None) -> Iterator[Case]:
    """`rows` is the size that the fused workloads are timed at."""
    yield from (_kind(name, *kind) for name, kind in KINDS.items())
    for work in [*WORKLOADS, MATMUL, ATTENTION]:
        if work.dtype == "float32":
            yield _workload(work, rows)
            # MiniLM stands for an encoder in f16.
            if work.name != "encoder_layer":
                yield _workload(dataclasses.replace(work, dtype="float16"), rows)
    if minilm:
        yield _minilm(minilm)
