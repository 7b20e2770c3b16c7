"""The speed workloads. Each is one computation, spelled for ONNX, PyTorch and JAX.

`n` is the leading dim. Inputs listed under `weights` are constants of the model for every engine,
unless the workload trains them.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
import onnx
import onnx.parser

Shape = tuple[int | str, ...]
ONNX_TYPE = {"float32": "float", "float16": "float16"}


@dataclass(frozen=True)
class Workload:
    name: str
    group: str
    inputs: dict[str, Shape]
    onnx_body: str
    torch_code: str
    jax_code: str
    sizes: tuple[int, ...]
    weights: dict[str, tuple[int, ...]] = field(default_factory=dict)
    dtype: str = "float32"
    opset: int = 20
    positive: bool = False
    trains: bool = False  # It takes the cotangent of y last, and gives the gradient of each other input too.

    def data(self, n: int) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        random = np.random.default_rng(n)

        def draw(shape: Shape, scale: float) -> np.ndarray:
            values = random.standard_normal([n if isinstance(d, str) else d for d in shape], np.float32)
            return (np.abs(values) + 0.1 if self.positive else values * scale).astype(self.dtype)

        def fan_in(shape: tuple[int, ...]) -> float:
            return float({1: 1, 2: shape[0]}.get(len(shape), np.prod(shape[1:])))

        inputs = {name: draw(shape, 2.0) for name, shape in self.inputs.items()}
        weights = {name: draw(s, fan_in(s) ** -0.5) for name, s in self.weights.items()}
        return (
            (inputs | weights | {"dy": draw(self.inputs["x"], 1.0)}, {}) if self.trains else (inputs, weights)
        )

    @property
    def arguments(self) -> dict[str, Shape]:
        """Those of the function that gives y."""
        return {**self.inputs, **self.weights} if self.trains else self.inputs

    def model(self, weights: dict[str, np.ndarray]) -> onnx.ModelProto:
        kind = ONNX_TYPE[self.dtype]
        declared = ", ".join(f"{kind}[{','.join(map(str, s))}] {k}" for k, s in self.arguments.items())
        model = onnx.parser.parse_model(
            f'<ir_version: 10, opset_import: ["": {self.opset}]>\n'
            f"{self.name} ({declared}) => ({kind}[] y) {{\n{self.onnx_body}\n}}"
        )
        model.graph.initializer.extend(onnx.numpy_helper.from_array(a, k) for k, a in weights.items())
        return onnx.shape_inference.infer_shapes(model, strict_mode=True, data_prop=True)


def ints(name: str, *values: int) -> str:
    return f"{name} = Constant<value_ints={list(values)}>()\n"


def real(name: str, value: float) -> str:
    return f"{name} = Constant<value_float={value:.8f}>()\n"


ROWS = (512, 16384)  # one size that stays in cache, one that streams from memory
X: dict[str, Shape] = {"x": ("n", 768)}
XZ: dict[str, Shape] = {**X, "z": ("n", 768)}
AFFINE: dict[str, tuple[int, ...]] = {"g": (768,), "b": (768,)}
JAX_NORM = "norm = lambda v: (v - v.mean(-1, keepdims=True)) * lax.rsqrt(v.var(-1, keepdims=True) + 1e-5)\n"
HEADS = "".join(
    f"{p}0 = MatMul(x, w{p})\n{p}1 = Reshape({p}0, split)\n{p} = Transpose<perm={perm}>({p}1)\n"
    for p, perm in (("q", [1, 0, 2]), ("k", [1, 2, 0]), ("v", [1, 0, 2]))
)

# fmt: off
WORKLOADS = [
    Workload("rsqrt", "fused", X, "s = Sqrt(x)\ny = Reciprocal(s)",
             "y = torch.rsqrt(x)", "y = lax.rsqrt(x)", ROWS, positive=True),
    Workload("rsqrt_f16", "fused", X,
             real("e", -0.5) + "w = Cast<to=1>(x)\nr = Pow(w, e)\ny = Cast<to=10>(r)",
             "y = torch.rsqrt(x)", "y = lax.rsqrt(x)", ROWS, dtype="float16", positive=True),
    Workload("pow", "fused", XZ, "y = Pow(x, z)", "y = x ** z", "y = x ** z", ROWS, positive=True),
    Workload("silu", "fused", X, "s = Sigmoid(x)\ny = Mul(x, s)", "y = F.silu(x)", "y = nn.silu(x)", ROWS),
    Workload("bias_gelu", "fused", X, "s = Add(x, b)\ny = Gelu(s)",
             "y = F.gelu(x + b)", "y = nn.gelu(x + b, approximate=False)", ROWS, {"b": (768,)}),
    Workload("softmax", "fused", X, "y = Softmax<axis=-1>(x)",
             "y = torch.softmax(x, -1)", "y = nn.softmax(x, -1)", ROWS),
    Workload("softmax_axis1", "fused", {"x": ("n", 24, 32)}, "y = Softmax<axis=1>(x)",
             "y = torch.softmax(x, 1)", "y = nn.softmax(x, 1)", ROWS),
    Workload("softmax_short", "fused", {"x": ("n", 77, 10)}, "y = Softmax<axis=-1>(x)",
             "y = torch.softmax(x, -1)", "y = nn.softmax(x, -1)", ROWS),
    Workload("layer_norm", "fused", X, "y = LayerNormalization(x, g, b)",
             "y = F.layer_norm(x, (768,), g, b)", JAX_NORM + "y = norm(x) * g + b", ROWS, AFFINE),
    Workload("layer_norm_f16", "fused", X, "y = LayerNormalization(x, g, b)",
             "y = F.layer_norm(x, (768,), g, b)",
             JAX_NORM + "y = (norm(x.astype('float32')) * g + b).astype('float16')",
             ROWS, AFFINE, dtype="float16"),
    Workload("add_rms_norm", "fused", XZ, "s = Add(x, z)\ny = RMSNormalization(s, g)",
             "y = F.rms_norm(x + z, (768,), g, 1e-5)",
             "s = x + z\ny = s * lax.rsqrt((s * s).mean(-1, keepdims=True) + 1e-5) * g",
             ROWS, {"g": (768,)}, opset=23),
    Workload("mean_axis0", "fused", X, ints("a", 0) + "y = ReduceMean<keepdims=0>(x, a)",
             "y = x.mean(0)", "y = x.mean(0)", ROWS),
    Workload("stack_relu", "fused", XZ,
             ints("a", 2) + "p = Unsqueeze(x, a)\nq = Unsqueeze(z, a)\ns = Concat<axis=2>(p, q)\ny = Relu(s)",
             "y = torch.stack([x, z], 2).relu()", "y = nn.relu(jnp.stack([x, z], 2))", ROWS),
    Workload("add_n", "fused", {**XZ, "u": ("n", 768)}, "y = Sum(x, z, u)",
             "y = x + z + u", "y = x + z + u", ROWS),
    Workload("swiglu", "fused", X,
             "p, q = Split<axis=1, num_outputs=2>(x)\ns = Sigmoid(p)\nt = Mul(p, s)\ny = Mul(t, q)",
             "y = F.silu(x[:, :384]) * x[:, 384:]", "y = nn.silu(x[:, :384]) * x[:, 384:]", ROWS),
    Workload("rope", "fused", {"x": ("n", 12, 64), "c": ("n", 1, 64), "s": ("n", 1, 64)},
             "p, q = Split<axis=2, num_outputs=2>(x)\nm = Neg(q)\nr = Concat<axis=2>(m, p)\n"
             "a = Mul(x, c)\nb = Mul(r, s)\ny = Add(a, b)",
             "y = x * c + torch.cat([-x[..., 32:], x[..., :32]], 2) * s",
             "y = x * c + jnp.concatenate([-x[..., 32:], x[..., :32]], 2) * s", ROWS),
    Workload("linear", "dense", X, "y = Gemm(x, w, b)", "y = torch.addmm(b, x, w)", "y = x @ w + b",
             (1, 128, 1024), {"w": (768, 768), "b": (768,)}),
    Workload("conv3x3_relu", "dense", {"x": ("n", 64, 56, 56)},
             "c = Conv<pads=[1,1,1,1]>(x, w, b)\ny = Relu(c)",
             "y = F.conv2d(x, w, b, padding=1).relu()",
             "y = nn.relu(lax.conv(x, w, (1, 1), 'SAME') + b[:, None, None])",
             (1,), {"w": (64, 64, 3, 3), "b": (64,)}),
    Workload("separable_conv", "dense", {"x": ("n", 96, 56, 56)},
             "d = Conv<pads=[1,1,1,1], group=96>(x, w)\nh = HardSwish(d)\ny = Conv(h, p)",
             "y = F.conv2d(F.hardswish(F.conv2d(x, w, padding=1, groups=96)), p)",
             "d = lax.conv_general_dilated(x, w, (1, 1), 'SAME', feature_group_count=96)\n"
             "y = lax.conv(nn.hard_swish(d), p, (1, 1), 'SAME')",
             (1,), {"w": (96, 1, 3, 3), "p": (48, 96, 1, 1)}),
    Workload("encoder_layer", "dense", {"x": ("n", 384)},
             ints("split", -1, 12, 32) + ints("merge", -1, 384) + real("scale", 32**-0.5) + HEADS
             + "s0 = MatMul(q, k)\ns1 = Mul(s0, scale)\ns = Softmax<axis=-1>(s1)\na0 = MatMul(s, v)\n"
             "a1 = Transpose<perm=[1,0,2]>(a0)\na = Reshape(a1, merge)\no = MatMul(a, wo)\nr = Add(x, o)\n"
             "h = LayerNormalization(r, g, b)\nf0 = MatMul(h, w1)\nf1 = Gelu(f0)\nf = MatMul(f1, w2)\n"
             "t = Add(h, f)\ny = LayerNormalization(t, g, b)",
             "q, k, v = [(x @ w).view(1, -1, 12, 32).transpose(1, 2) for w in (wq, wk, wv)]\n"
             "a = F.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(-1, 384)\n"
             "h = F.layer_norm(x + a @ wo, (384,), g, b)\n"
             "y = F.layer_norm(h + F.gelu(h @ w1) @ w2, (384,), g, b)",
             JAX_NORM + "q, k, v = [(x @ w).reshape(-1, 12, 32) for w in (wq, wk, wv)]\n"
             "h = norm(x + nn.dot_product_attention(q, k, v).reshape(-1, 384) @ wo) * g + b\n"
             "y = norm(h + nn.gelu(h @ w1, approximate=False) @ w2) * g + b",
             (16, 256),
             {**{f"w{p}": (384, 384) for p in "qkvo"}, "w1": (384, 1536), "w2": (1536, 384),
              "g": (384,), "b": (384,)}),
]
# fmt: on
WORKLOADS += [
    replace(
        work,
        name=f"{work.name}_grad",
        group="gradients",
        trains=True,
        sizes=(128, 512) if work.group == "dense" else ROWS,
    )
    for work in WORKLOADS
    if work.name in ("softmax", "layer_norm", "bias_gelu", "encoder_layer")
]
