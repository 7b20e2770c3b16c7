"""`torch.compile(model, backend="primfuse")`.

PyTorch lowers the forward and backward graphs to its core ops. Each connected part that primfuse can take
becomes one library, and PyTorch runs the rest.
"""

import logging
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, get_decompositions
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.fx.passes.infra.partitioner import CapabilityBasedPartitioner
from torch.fx.passes.operator_support import create_op_support

from ._aten import CONVERTERS, MAKERS
from ._build import Build
from ._kernel import new_trace, traced
from ._model import Model
from ._native import Error
from ._options import Options
from ._tracing import Tensor, call, from_native, tracing

log = logging.getLogger("primfuse")
aten = torch.ops.aten
OPTIONS = ("schedule", "cc", "cc_flags")
DTYPES = {
    **{torch.bool: "bool", torch.uint8: "u8", torch.int8: "i8", torch.int16: "i16", torch.int32: "i32"},
    **{
        torch.int64: "i64",
        torch.float16: "f16",
        torch.bfloat16: "bf16",
        torch.float32: "f32",
        torch.float64: "f64",
    },
}


def _value(node: Any) -> Any:
    """What PyTorch knows of an argument: a fake tensor, a symbolic size, or the argument itself."""
    return node.meta.get("val") if isinstance(node, Node) else node


def _dtype(value: Any) -> str:
    if not isinstance(value, torch.Tensor) or value.dtype not in DTYPES:
        raise Error("it is no tensor of a dtype that primfuse has")
    if value.device.type != "cpu" or value.layout != torch.strided or value.is_neg():
        raise Error("it is no plain tensor on the CPU")
    return DTYPES[value.dtype]


def _memory_order(value: Any) -> list[int]:
    """The axes, from the outermost in memory."""
    strides = [stride.node.hint if isinstance(stride, torch.SymInt) else stride for stride in value.stride()]
    if None in strides:
        raise Error("its shape depends on data")
    return (
        sorted(range(value.ndim), key=lambda axis: -strides[axis])
        if all(strides)
        else list(range(value.ndim))
    )


def _inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


class _Signature:
    """The parameters for some nodes. A tensor has its axes in memory's order, so it needs no copy."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._dims: dict[str, str] = {}  # Each distinct expression of PyTorch's symbols is a dim.
        self.types: dict[str, str] = {}
        self.orders: dict[int, list[int]] = {}  # Of the tensors, by their positions among the nodes.
        self.sizes: dict[str, int] = {}  # The positions of the sizes that no tensor has.
        self._values = [_value(node) for node in nodes]
        for position, value in enumerate(self._values):
            if not isinstance(value, torch.SymInt):
                dtype, self.orders[position] = _dtype(value), _memory_order(value)
                extents = ", ".join(self._dim(value.shape[axis]) for axis in self.orders[position])
                self.types[f"x{position}"] = f"{dtype}[{extents}]"
        for position, value in enumerate(self._values):
            if isinstance(value, torch.SymInt) and str(value) not in self._dims:
                if not statically_known_true(value >= 0):
                    raise Error("a size may be negative")
                name = self._dims[str(value)] = f"d{len(self._dims)}"
                self.types[name], self.sizes[name] = "dim", position

    def _dim(self, extent: Any) -> str:
        return (
            str(extent)
            if str(extent).isdigit()
            else self._dims.setdefault(str(extent), f"d{len(self._dims)}")
        )

    def arguments(self, parameters: Sequence[Any]) -> list[Any]:
        """What stands for each node in a kernel with these parameters."""
        named = dict(zip(self.types, parameters, strict=True))
        tensors = {
            at: call("transpose", named[f"x{at}"], _inverse(order)) for at, order in self.orders.items()
        }
        sizes = {str(self._values[position]): named[name] for name, position in self.sizes.items()}
        for position, tensor in tensors.items():
            sizes |= zip(map(str, self._values[position].shape), tensor.shape, strict=True)
        return [tensors[at] if at in tensors else sizes[str(value)] for at, value in enumerate(self._values)]


def _promoted(node: Node, arguments: Sequence[Any]) -> list[Any]:
    """PyTorch gives an elementwise op's operands one dtype. It widens halves, except to compare them."""
    dtype = _value(node).dtype
    if dtype == torch.bool:
        operands = [1 if isinstance(_value(each), torch.SymInt) else _value(each) for each in node.args]
        dtype = torch.result_type(operands[0], operands[-1])
        return [call("cast", x, DTYPES[dtype]) if isinstance(x, Tensor) else x for x in arguments]
    wide = DTYPES[torch.promote_types(dtype, torch.float32) if dtype.is_floating_point else dtype]
    conditions = int(node.target == aten.where.self)
    return [
        call("cast", x, wide) if isinstance(x, Tensor) and at >= conditions else x
        for at, x in enumerate(arguments)
    ]


def _fitted(result: Any, expected: Any) -> Any:
    if result is None:
        return None
    if isinstance(expected, list | tuple):
        return [_fitted(*pair) for pair in zip(result, expected, strict=True)]
    if not isinstance(result, Tensor) or result.ndim != expected.ndim:
        raise Error("its result has another rank in PyTorch")
    if any(
        isinstance(a, int) and isinstance(b, int) and a != b
        for a, b in zip(result.shape, expected.shape, strict=True)
    ):
        raise Error("its result has another shape in PyTorch")
    _memory_order(expected)
    return call("cast", result, _dtype(expected))


def _converted(node: Node, values: dict[Node, Any]) -> Any:
    def ours(argument: Any) -> Any:
        if isinstance(argument, torch.dtype):
            return DTYPES.get(argument, str(argument))
        return values[argument] if isinstance(argument, Node) else argument

    arguments, named = torch.fx.node.map_aggregate((node.args, node.kwargs), ours)
    target: Any = node.target
    if target is operator.getitem:
        return arguments[0][arguments[1]]
    name = str(target).removeprefix("aten.")
    convert = CONVERTERS.get(name) or CONVERTERS.get(name.partition(".")[0])
    if not str(target).startswith("aten.") or not convert:
        raise Error("primfuse has no such op")
    if name.partition(".")[0] in MAKERS:
        named = {**named, "dtype": _dtype(_value(node))}
    elif torch.Tag.pointwise in target.tags:
        _dtype(_value(node))
        arguments = _promoted(node, arguments)
    return _fitted(convert(*arguments, **named), _value(node))


def _can_take(node: Node) -> bool:
    """Traces the node alone."""
    try:
        signature = _Signature(node.all_input_nodes)
        trace = new_trace("probe", signature.types)
        with tracing(trace):
            arguments = signature.arguments([from_native(each) for each in trace.parameters()])
            result = _converted(node, dict(zip(node.all_input_nodes, arguments, strict=True)))
        if isinstance(result, list) and any(result[user.args[1]] is None for user in node.users):
            raise Error("primfuse lacks one of its results")
    except (Error, TypeError) as error:  # The second is for an argument that the converter does not know.
        log.info("PyTorch keeps %s: %s", node.target, error)
        return False
    return True


def _taken_nodes(module: GraphModule) -> set[Node]:
    """A view is taken only with all its users, since PyTorch may rely on the memory that it shares."""
    taken: set[Node] = set()
    for node in reversed(module.graph.nodes):
        if node.op != "call_function" or node.target is operator.getitem:
            continue
        items = [user for user in node.users if user.target is operator.getitem]
        users = [user for item in items or [node] for user in item.users]
        if (not getattr(node.target, "is_view", False) or taken.issuperset(users)) and _can_take(node):
            taken.update([node, *items])
    return taken


class _Library(torch.nn.Module):  # type: ignore[misc]
    """A part of a graph, compiled. Its results lie in memory as PyTorch's would."""

    def __init__(self, part: GraphModule, options: Options) -> None:
        super().__init__()
        inputs = part.graph.find_nodes(op="placeholder")
        (results,) = part.graph.output_node().args
        self._is_single = isinstance(results, Node)
        outputs = [results] if self._is_single else results
        self._signature = _Signature(inputs)
        orders = [_memory_order(_value(node)) for node in outputs]
        self._outputs = [
            (_value(node).dtype, _inverse(order)) for node, order in zip(outputs, orders, strict=True)
        ]

        def kernel(*parameters: Any) -> list[Tensor]:
            values = dict(zip(inputs, self._signature.arguments(parameters), strict=True))
            for node in part.graph.nodes:
                if node.op == "call_function":
                    values[node] = _converted(node, values)
            return [
                call("transpose", values[node], order) for node, order in zip(outputs, orders, strict=True)
            ]

        build = Build(traced("part", self._signature.types, kernel), options)
        build.compile()
        self._model = Model(build)

    def _allocate(self, position: int, shape: tuple[int, ...]) -> Any:
        return torch.empty(shape, dtype=self._outputs[position][0], device="cpu")

    def forward(self, *arguments: Any) -> Any:
        inputs = [arguments[at].detach().permute(order) for at, order in self._signature.orders.items()]
        dims = {name: arguments[position] for name, position in self._signature.sizes.items()}
        stored = self._model.run(inputs, dims=dims, out=self._allocate, threads=torch.get_num_threads())
        results = tuple(y.permute(order) for y, (_, order) in zip(stored, self._outputs, strict=True))
        return results[0] if self._is_single else results


def _compile_graph(options: Options, module: GraphModule, _example_inputs: object) -> Any:
    taken = _taken_nodes(module)
    support = create_op_support(lambda _, node: node in taken)
    partitioner = CapabilityBasedPartitioner(module, support, allows_single_node_partition=True)
    module = partitioner.fuse_partitions(partitioner.propose_partitions(), prefix="primfuse_")
    for name, part in list(module.named_children()):
        if name.startswith("primfuse_"):
            try:
                setattr(module, name, _Library(part, options))
            except Error as error:
                log.warning("PyTorch keeps a part of the graph: %s", error)
    return make_boxed_func(module)


def _decompositions() -> dict[Any, Callable[..., Any]]:
    norms = [
        aten._native_batch_norm_legit,
        aten._native_batch_norm_legit_no_training,
        aten._native_batch_norm_legit_functional,
    ]
    gradients = [
        aten.native_layer_norm_backward,
        aten.native_group_norm_backward,
        aten.native_batch_norm_backward,
    ]
    table: dict[Any, Callable[..., Any]] = {
        **core_aten_decompositions(),
        **get_decompositions(norms + gradients),
    }
    for whole in (aten._scaled_dot_product_flash_attention_for_cpu.default, aten.silu.default):
        table.pop(whole, None)
    return table


def backend(
    module: GraphModule,
    example_inputs: Sequence[Any],
    options: Options | None = None,
    mode: str | None = None,
) -> Any:
    """`options` has keywords of `primfuse.compile` that keep a library's interface. `mode` is unused."""
    if unknown := [key for key in options or {} if key not in OPTIONS]:
        raise Error(f"the backend has no option {unknown[0]}; there are {', '.join(OPTIONS)}")
    lowered = aot_autograd(
        fw_compiler=partial(_compile_graph, options or {}),
        decompositions=_decompositions(),
        partition_fn=min_cut_rematerialization_partition,
    )
    return lowered(module, example_inputs)
