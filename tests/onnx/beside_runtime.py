"""Runs a model with the command that PRIMFUSE names, and with ONNX Runtime."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime

RANDOM = np.random.default_rng(0)
OPSETS = '"": 22, "ai.onnx.ml": 3, "com.microsoft": 1'


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def f32(values):
    return np.array(values, np.float32)


def i32(values):
    return np.array(values, np.int32)


def i64(values):
    return np.array(values, np.int64)


def model_of(graph, opsets=OPSETS, **weights):
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{opsets}]> g {graph}")
    model.graph.initializer.extend(onnx.numpy_helper.from_array(w, name) for name, w in weights.items())
    return model


def node_model(op, operands, outputs=("y",), opsets=OPSETS, **attributes):
    """One node and its inputs. An operand is None, a constant, or a value and its dims, as in (x, "n _")."""
    names = ["" if operand is None else f"x{position}" for position, operand in enumerate(operands)]
    domain, _, op = op.rpartition(".")
    constants = {name: x for name, x in zip(names, operands, strict=True) if isinstance(x, np.ndarray)}
    model = model_of("() => () {}", opsets, **constants)
    model.graph.node.append(onnx.helper.make_node(op, names, outputs, domain=domain, **attributes))
    model.graph.output.extend(onnx.helper.make_empty_tensor_value_info(name) for name in outputs if name)
    inputs = {}
    for name, operand in zip(names, operands, strict=True):
        if isinstance(operand, tuple):
            inputs[name], dims = operand
            pairs = zip(inputs[name].shape, dims.split(), strict=True)
            shape = [size if dim == "_" else dim for size, dim in pairs]
            dtype = onnx.helper.np_dtype_to_tensor_dtype(inputs[name].dtype)
            model.graph.input.append(onnx.helper.make_tensor_value_info(name, dtype, shape))
    return model, inputs


class BesideRuntime(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def command(self, name, model, *flags, **inputs):
        onnx.save(model_of(model) if isinstance(model, str) else model, self.folder / "model.onnx")
        command = [os.environ["PRIMFUSE"], name, "model.onnx", *flags]
        for input_name, value in inputs.items():
            np.save(self.folder / f"{input_name}.npy", value)
            command.append(f"--input={input_name}={input_name}.npy")
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)

    def run_model(self, model, *flags, **inputs):
        outcome = self.command("run", model, "-o", "out", *flags, **inputs)
        self.assertEqual(outcome.returncode, 0, outcome.stderr)
        return {path.stem: np.load(path) for path in (self.folder / "out").glob("*.npy")}

    def error_of(self, model, *flags, **inputs):
        outcome = self.command("run", model, "-o", "out", *flags, **inputs)
        self.assertEqual(outcome.returncode, 1, outcome.stderr)
        return outcome.stderr

    def header_of(self, model, *flags):
        outcome = self.command("compile", model, "-o", "library", *flags)
        self.assertEqual(outcome.returncode, 0, outcome.stderr)
        return (self.folder / "library/model.h").read_text()

    def check(self, model, *feeds, tolerance=2e-5):
        model = model_of(model) if isinstance(model, str) else model
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        for feed in feeds:
            got = self.run_model(model, **feed)
            for output, wanted in zip(model.graph.output, session.run(None, feed), strict=True):
                np.testing.assert_allclose(
                    got[output.name], wanted, tolerance, tolerance, err_msg=output.name, strict=True
                )

    def check_node(self, op, *operands, tolerance=2e-5, **attributes):
        with self.subTest(op=op, **{k: v for k, v in attributes.items() if len(str(v)) < 30}):
            self.check(*node_model(op, operands, **attributes), tolerance=tolerance)
