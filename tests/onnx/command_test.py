"""ONNX files as onnx itself writes them, through the command that PRIMFUSE names and into running code."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from onnx import TensorProto, helper, numpy_helper

X = np.array([[-1, 0, 2], [3, -4, 5]], np.float32)


class Command(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def primfuse(self, *arguments):
        command = [os.environ["PRIMFUSE"], *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)

    def outputs(self, model, inputs, *flags, **saving):
        """From each output's identifier to its value."""
        onnx.save(model, self.folder / "model.onnx", **saving)
        for position, (name, value) in enumerate(inputs.items()):
            np.save(self.folder / f"{position}.npy", value)
            flags += (f"--input={name}={position}.npy",)
        outcome = self.primfuse("run", "model.onnx", "-o", "out", *flags)
        self.assertEqual(outcome.returncode, 0, outcome.stderr)
        return {file.stem: np.load(file).tolist() for file in (self.folder / "out").iterdir()}

    def test_an_op_uses_the_users_rule_of_its_name(self):
        model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 22, "my": 1]>
            g (float[n, 3] x) => (float[n, 3] y, float[n, 3] z) { y, z = my.Both <by = 2.0> (x) }""")
        (self.folder / "own.pf").write_text(
            "func Both(x: f32[n, m], by: f32[]) -> (y, z) { y = x * by  z = x - by }"
        )
        outputs = self.outputs(model, {"x": X}, "--rules=own.pf")
        self.assertEqual(outputs, {"y": (X * 2).tolist(), "z": (X - 2).tolist()})
        (self.folder / "own.pf").write_text("func Both(x: f32[n, m]) -> (y, z) { y = x  z = x }")
        self.assertIn("attribute by", self.primfuse("show", "model.onnx", "--rules=own.pf").stderr)

    def test_a_network_prints_as_rules_and_reads_back(self):
        model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 23]>
            g (float[n, 2, 6, 6] x, float[4, 2, 3, 3] w, float[4] b) => (float[n, 4, 3, 3] y) {
              c = Conv <auto_pad = "SAME_UPPER"> (x, w, b)
              variance = Abs (b)
              normal = BatchNormalization (c, b, b, b, variance)
              p = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (normal)
              y = Attention <is_causal = 1> (p, p, p)
            }""")
        random = np.random.default_rng(0)
        shapes = {"x": (2, 2, 6, 6), "w": (4, 2, 3, 3), "b": (4,)}
        inputs = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
        expected = self.outputs(model, inputs)["y"]

        def calls(text):
            return [name for name in re.findall(r"= ([\w.]+)\(", text) if not name.startswith("prim.")]

        text = self.primfuse("show", "model.onnx", "--stage=input").stdout
        self.assertEqual(
            calls(text), ["conv2d", "abs", "batch_norm", "pool2d", "scaled_dot_product_attention"]
        )
        self.assertNotIn("prim.", text)

        (self.folder / "again.pf").write_text(text)
        flags = [f"--input={name}={position}.npy" for position, name in enumerate(inputs)]
        outcome = self.primfuse("run", "again.pf", "-o", "again", *flags)
        self.assertEqual(outcome.returncode, 0, outcome.stderr)
        self.assertEqual(np.load(self.folder / "again/y.npy").tolist(), expected)

        kept = ["conv2d", "scaled_dot_product_attention"]
        text = self.primfuse("show", "model.onnx", "--stage=primitives", "--keep", ",".join(kept)).stdout
        self.assertEqual(calls(text), kept)
        self.assertNotIn("prim.dot", text)

    def test_any_text_is_a_name(self):
        x, dim = '../in "*/\n', "past + 1 */ #error"
        names = ["a/b", "a.b", "../up", "int", "%s%n{}", "名前", "x" * 1000]
        nodes = [helper.make_node("Add", [x, "w\\"], [name], name=f'*/"??/{name}') for name in names]
        graph = helper.make_graph(
            nodes,
            "*/",
            [helper.make_tensor_value_info(x, TensorProto.FLOAT, ["", dim])],
            [helper.make_empty_tensor_value_info(name) for name in names],
            [numpy_helper.from_array(X[0], "w\\")],
        )
        outputs = self.outputs(helper.make_model(graph), {x: X}, f"--dim={dim}=1..3")
        self.assertEqual(list(outputs.values()), [(X + X[0]).tolist()] * len(names))

        shown = self.primfuse("show", "model.onnx", "--stage", "input")
        (self.folder / "again.pf").write_text(shown.stdout)
        self.assertEqual(self.primfuse("show", "again.pf", "--stage", "input").stdout, shown.stdout)

    def test_an_old_file_lists_its_initializers_as_inputs(self):
        model = onnx.parser.parse_model("""
            <ir_version: 3, opset_import: ["" : 2]>
            old (float[3] bias, float[n, 3] x) => (float[3, n] y) <float[3] bias = {1, 2, 3}> {
              shifted = Add <broadcast = 1, consumed_inputs = [0, 0]> (x, bias)
              positive = Relu <consumed_inputs = [0]> (shifted)
              y = Transpose (positive)
            }""")
        self.assertEqual(self.outputs(model, {"x": X}), {"y": np.maximum(X + [1, 2, 3], 0).T.tolist()})

    def test_external_data_may_be_in_a_subfolder(self):
        model = onnx.parser.parse_model("""
            <ir_version: 10, opset_import: ["" : 18]>
            scale (float[n, 3] x) => (float[n, 3] y) { y = Mul (x, w) }""")
        model.graph.initializer.extend(numpy_helper.from_array(X[i], name) for i, name in enumerate("vw"))
        (self.folder / "data").mkdir()
        saving = {"save_as_external_data": True, "location": "data/weights", "size_threshold": 0}
        self.assertEqual(self.outputs(model, {"x": X}, **saving), {"y": (X * X[1]).tolist()})

    def test_selects_values_around_and_inside_functions(self):
        model = onnx.parser.parse_model("""
            <ir_version: 10, opset_import: ["" : 18, "my" : 1]>
            main (float[n, 3] x, string[n] text) => (int64[2, k] found, string[n] twice) {
              [block] y = my.Block <slope = 0.25> (x)
              found = NonZero (y)
              twice = StringConcat (text, text)
            }
            <domain: "my", opset_import: ["" : 18, "my" : 1]>
            Block <slope> (x) => (y) {
              first = my.Leaky <alpha: float = @slope> (x)
              y = my.Leaky (first)
            }
            <domain: "my", opset_import: ["" : 16]>
            Leaky <alpha: float = 0.5> (x) => (y) { y = LeakyRelu <alpha: float = @alpha> (x) }""")
        outputs = self.outputs(model, {"x": X}, "--output", "y", "--output", "block/first")
        expected = {"block_first": np.maximum(X, X / 4).tolist(), "y": np.maximum(X, X / 8).tolist()}
        self.assertEqual(outputs, expected)


if __name__ == "__main__":
    unittest.main()
