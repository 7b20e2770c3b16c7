"""Compiles a model with the command that $PRIMFUSE names, and calls the library as a C program would."""

import ctypes
import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx

MAX_RANK = 16


def aligned(shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
    """A 64-byte aligned array, filled with a poison byte so that unwritten elements show."""
    size = int(np.prod(shape)) * dtype.itemsize
    raw = np.full(size + 64, 0x7B, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def aligned_copy(array: np.ndarray) -> np.ndarray:
    copy = aligned(array.shape, array.dtype)
    copy[...] = array
    return copy


def graph_inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    constants = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in constants]


def declared_shape(value: onnx.ValueInfoProto) -> list[int | str]:
    """Each dim's extent, or the name that primfuse gives it."""
    dims = enumerate(value.type.tensor_type.shape.dim)
    return [d.dim_value if d.HasField("dim_value") else d.dim_param or f"{value.name}_{i}" for i, d in dims]


def declared_dtype(value: onnx.ValueInfoProto) -> np.dtype:
    return np.dtype(onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type))


def _run(*command: str) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} exited with status {done.returncode}: {done.stderr.strip()}")


class Library:
    """One compiled model. `pinned` fixes named dims at compile time; $PRIMFUSE_FLAGS adds options."""

    def __init__(
        self,
        model: onnx.ModelProto,
        pinned: dict[str, int],
        options: Sequence[str] = (),
        gradients: bool = False,
    ) -> None:
        self._pinned, self._inputs, self._outputs = pinned, graph_inputs(model), list(model.graph.output)
        if gradients:
            options = [*options, "--cotangent", *(f"--grad={value.name}" for value in self._inputs)]
            self._inputs, self._outputs = self._inputs + self._outputs[:1], self._outputs + self._inputs
        primfuse = shlex.split(os.environ.get("PRIMFUSE", "primfuse"))
        flags = [f"--dim={name}={size}" for name, size in pinned.items()]
        flags += [*options, *shlex.split(os.environ.get("PRIMFUSE_FLAGS", ""))]
        with tempfile.TemporaryDirectory() as folder:
            source, archive, shared = (str(Path(folder, f)) for f in ("model.onnx", "libmodel.a", "model.so"))
            onnx.save(model, source)
            _run(*primfuse, "compile", source, "--name", "model", "-o", folder, *flags)
            whole = ["-Wl,--whole-archive", archive, "-Wl,--no-whole-archive"]
            _run("cc", "-shared", "-o", shared, *whole, "-lm", "-lpthread", "-ldl")
            self._library = ctypes.CDLL(shared)

    def bind(self, inputs: list[np.ndarray]) -> Callable[[], list[np.ndarray]]:
        """Returns a call that runs the model on `inputs`, into the same output arrays each time."""
        sizes: dict[str, int] = {}
        for value, array in zip(self._inputs, inputs, strict=True):
            for dim, size in zip(declared_shape(value), array.shape, strict=True):
                if isinstance(dim, str) and dim not in self._pinned:
                    sizes.setdefault(dim, size)
        dims = (ctypes.c_int64 * len(sizes))(*sizes.values()) if sizes else None
        outputs = []
        for index, value in enumerate(self._outputs):
            shape = (ctypes.c_int64 * MAX_RANK)()
            if (rank := self._library.model_output_shape(dims, index, shape)) < 0:
                raise RuntimeError(f"model_output_shape returned {rank}")
            outputs.append(aligned(shape[:rank], declared_dtype(value)))
        reads, writes = ((ctypes.c_void_p * len(s))(*(a.ctypes.data for a in s)) for s in (inputs, outputs))
        run = self._library.model_run

        def call(_keep_alive: object = inputs) -> list[np.ndarray]:
            if status := run(dims, reads, writes, None):
                raise RuntimeError(f"model_run returned {status}")
            return outputs

        return call
