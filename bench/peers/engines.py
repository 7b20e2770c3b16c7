"""Turns a workload into a call, for each engine. A peer is imported only by the process that runs it."""

import functools
import os
import sys
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .library import Library, aligned, aligned_copy
from .workloads import Workload

# The call to time, and one that returns the outputs as arrays.
Prepared = tuple[Callable[[], object], Callable[[], list[np.ndarray]]]


@dataclass(frozen=True)
class Case:
    work: Workload
    n: int
    dynamic: bool = False  # Whether primfuse, alone, learns n only at run time.

    def data(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        inputs, weights = self.work.data(self.n)
        return {name: aligned_copy(array) for name, array in inputs.items()}, weights

    def define(self, code: str, scope: dict[str, Any], vjp: Any) -> Any:
        """The function from the inputs to the outputs. `code` computes y, and `vjp` is the engine's own."""
        exec(f"def f({', '.join(self.work.arguments)}):\n{textwrap.indent(code, ' ')}\n return (y,)", scope)
        forward = scope["f"]

        def with_gradients(*inputs: Any) -> Any:
            outputs, backward = vjp(forward, *inputs[:-1])
            return *outputs, *backward(inputs[-1:])

        return with_gradients if self.work.trains else forward


def reference(case: Case) -> list[np.ndarray]:
    """The outputs in float64."""
    import torch

    inputs, weights = ({k: torch.from_numpy(a).double() for k, a in d.items()} for d in case.data())
    scope = {**weights, "torch": torch, "F": torch.nn.functional}
    return [y.numpy() for y in case.define(case.work.torch_code, scope, torch.func.vjp)(*inputs.values())]


def ort_session(model: bytes | str, pinned: dict[str, int]) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    options.log_severity_level = 3
    for name, size in pinned.items():
        options.add_free_dimension_override_by_name(name, size)
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def openvino_call(model: bytes | Path, inputs: dict[str, np.ndarray]) -> Callable[[], list[np.ndarray]]:
    """Compiles an ONNX model for the shapes of these inputs. Raises RuntimeError if OpenVINO refuses it."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # Its import fails, so nothing is sent.
    import openvino

    core = openvino.Core()
    graph = core.read_model(model)
    graph.reshape({name: list(array.shape) for name, array in inputs.items() if array.ndim})
    settings = {
        "INFERENCE_NUM_THREADS": len(os.sched_getaffinity(0)),
        "INFERENCE_PRECISION_HINT": "f32",  # Otherwise it computes in bf16 where the CPU has that.
        "ENABLE_CPU_PINNING": False,
    }
    request = core.compile_model(graph, "CPU", settings).create_infer_request()
    for name, array in inputs.items():
        request.set_tensor(name, openvino.Tensor(array, shared_memory=array.ndim > 0))

    def call(_keep_alive: object = inputs) -> list[np.ndarray]:
        return list(request.infer(share_outputs=True).to_tuple())

    return call


def _primfuse(case: Case) -> Prepared:
    inputs, weights = case.data()
    library = Library(
        case.work.model(weights), {} if case.dynamic else {"n": case.n}, gradients=case.work.trains
    )
    call = library.bind(list(inputs.values()))
    return call, call


def _ort(case: Case) -> Prepared:
    inputs, weights = case.data()
    session = ort_session(case.work.model(weights).SerializeToString(), {"n": case.n})
    first = session.run(None, inputs)[0]
    result = aligned(first.shape, first.dtype)
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    binding.bind_output("y", "cpu", 0, result.dtype, result.shape, result.ctypes.data)

    def call(_keep_alive: object = inputs) -> list[np.ndarray]:
        session.run_with_iobinding(binding)
        return [result]

    return call, call


def _openvino(case: Case) -> Prepared:
    inputs, weights = case.data()
    call = openvino_call(case.work.model(weights).SerializeToString(), inputs)
    return call, call


def _torch(case: Case, compiled: bool) -> Prepared:
    import torch
    from torch._inductor.cpu_vec_isa import valid_vec_isa_list

    if compiled and not valid_vec_isa_list():
        raise RuntimeError("Inductor finds no vector ISA and would run scalar code: check its C++ compiler")
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    torch.set_grad_enabled(False)
    torch.compiler.reset()
    inputs, weights = case.data()
    scope = {k: torch.nn.Parameter(torch.from_numpy(a), False) for k, a in weights.items()}
    function = case.define(
        case.work.torch_code, {**scope, "torch": torch, "F": torch.nn.functional}, torch.func.vjp
    )
    if compiled:
        function = torch.compile(function, dynamic=False, options={"freezing": True})
    tensors = [torch.from_numpy(a) for a in inputs.values()]
    return lambda: function(*tensors), lambda: [y.numpy() for y in function(*tensors)]


def _xla(case: Case) -> Prepared:
    import jax

    inputs, weights = case.data()
    scope = {k: jax.numpy.asarray(a) for k, a in weights.items()}
    scope |= {"jnp": jax.numpy, "lax": jax.lax, "nn": jax.nn}
    function = jax.jit(case.define(case.work.jax_code, scope, jax.vjp))
    arrays = [jax.numpy.asarray(a) for a in inputs.values()]
    return lambda: function(*arrays)[-1].block_until_ready(), lambda: [
        np.asarray(y) for y in function(*arrays)
    ]


ENGINES: dict[str, Callable[[Case], Prepared]] = {
    "primfuse": _primfuse,
    "ort": _ort,
    "openvino": _openvino,
    "torch": functools.partial(_torch, compiled=False),
    "inductor": functools.partial(_torch, compiled=True),
    "xla": _xla,
}
INFERENCE_ONLY = ("ort", "openvino")
