"""primfuse.compile, its options, and gradients of imported models."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx.parser
import primfuse as pf
from numpy.testing import assert_allclose, assert_array_equal

X = np.random.default_rng(0).standard_normal((5, 4), "f")
W = np.random.default_rng(1).standard_normal((4, 3), "f")


def layer():
    model = onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["": 20]> layer (float[n, 4] x) => (float[n, 3] y, int64[n, 1] best)
        { h = MatMul(x, "layer.w")  y = Tanh(h)  best = ArgMax<axis=1>(y) }"""
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(W, "layer.w"))
    return model


class Models(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="größe 1 ")))

    def test_a_proto_runs_and_saves(self):
        model = pf.compile(layer(), dims={"n": (1, 8)}, weights="external")
        self.assertEqual(
            (model.inputs, model.outputs), ({"x": "f32[n, 4]"}, {"y": "f32[n, 3]", "best": "i64[n, 1]"})
        )
        assert_allclose(model(x=X).y, np.tanh(X @ W), 1e-5)
        self.assertRaisesRegex(pf.Error, r"n must be in 1..8, but is 10", model, np.tile(X, (2, 1)))
        model.save(self.folder)
        self.assertLessEqual(
            {"liblayer.a", "layer.h", "layer.weights"}, {path.name for path in self.folder.iterdir()}
        )

    def test_a_file_with_options(self):
        onnx.save(layer(), path := self.folder / "layer.onnx")
        assert_array_equal(pf.compile(path, consts={"x": X}, outputs="best")()[:, 0], (X @ W).argmax(1))
        self.assertRaisesRegex(pf.Error, "no option is called dim;", pf.compile, path, dim={"n": 1})
        self.assertRaisesRegex(pf.Error, "missing.onnx", pf.compile, self.folder / "missing.onnx")
        self.assertRaisesRegex(pf.Error, "cannot compile a int", pf.compile, 7)
        path.write_bytes(b"no model")
        self.assertRaisesRegex(pf.Error, "layer.onnx", pf.compile, path)

    def test_gradients_of_inputs_and_named_weights(self):
        cotangent = X[:, :3] * 2
        got = pf.compile(layer(), grad=["x", "layer.*"], cotangent=True)(X, **{"y.grad": cotangent})
        inner = cotangent * (1 - np.tanh(X @ W) ** 2)
        assert_allclose(got.x_grad, inner @ W.T, 1e-4, 1e-5)
        assert_allclose(got.layer_w_grad, X.T @ inner, 1e-4, 1e-5)
        self.assertRaisesRegex(pf.Error, "matches no real input or weight", pf.compile, layer(), grad="w")
        self.assertRaisesRegex(pf.Error, "best is i64", pf.compile, layer(), grad="x", outputs="best")

    def test_a_norm_of_zeros_has_the_gradient_zero(self):
        text = '<ir_version: 10, opset_import: ["": 20]> g (float[n] x) => (float[1] y) { y = ReduceL2(x) }'
        assert_array_equal(pf.compile(onnx.parser.parse_model(text), grad="x")([0, 0]).x_grad, [0, 0])

    def test_gradients_compile_for_other_targets(self):
        for target in ("aarch64", "cuda"):
            with self.subTest(target):
                pf.compile(layer(), grad="*", target=target).save(self.folder / target)
                symbols = subprocess.check_output(["nm", self.folder / target / "liblayer.a"], text=True)
                self.assertIn("T layer_run", symbols)

    def test_states_carries_and_seeds(self):
        counter = pf.kernel(total="f32[n]")(lambda total: {"next": total + pf.uniform(total.shape, 1, 2)})
        model, total = pf.compile(counter, states={"total": "next"}), np.zeros(3, "f")
        model.run([total], out=[total], seed=1)
        assert_array_equal(total, counter.run([np.zeros(3, "f")], seed=1).next)
        self.assertFalse(np.array_equal(total, counter(np.zeros(3, "f"))))

        @pf.kernel(past="f32[p]", x="f32[1]")
        def running(past, x):
            present = pf.concat([past, x])
            return {"present": present, "total": pf.sum(present)}

        model = pf.compile(running, carry={"past": "present"}, dims={"p": (0, 8)})
        block = model.new_carry(p=8)
        totals = [model.run([[2.0]], dims={"p": p}, carry=block).total for p in range(3)]
        self.assertEqual(totals, [2, 4, 6])

    @unittest.skipUnless(shutil.which("dot"), "needs Graphviz")
    def test_a_notebook_draws_the_kernels(self):
        self.assertRegex(pf.compile(layer())._repr_svg_(), "(?s)<svg.*kernel 0: dot")


if __name__ == "__main__":
    unittest.main()
