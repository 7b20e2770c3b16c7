"""Single ops with dynamic dims and random data, compiled by the command that PRIMFUSE names, against
onnx.reference."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator


class Reference(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.random = np.random.default_rng(0)

    def normal(self, *shape):
        return self.random.standard_normal(shape, np.float32)

    def check(self, op, *operands, expected=None, **attributes):
        """An operand is a constant, or a value and its dims: "n _" is a dynamic dim and a fixed one."""
        names = [f"x{position}" for position in range(len(operands))]
        graph = helper.make_graph(
            [helper.make_node(op, names, ["y"], **attributes)],
            op,
            [],
            [helper.make_empty_tensor_value_info("y")],
        )
        inputs = {}
        for name, operand in zip(names, operands, strict=True):
            if not isinstance(operand, tuple):
                graph.initializer.append(numpy_helper.from_array(np.asarray(operand), name))
                continue
            value, dims = operand
            shape = [size if dim == "_" else dim for size, dim in zip(value.shape, dims.split(), strict=True)]
            graph.input.append(
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), shape)
            )
            np.save(self.folder / f"{name}.npy", value)
            inputs[name] = value
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 26)])
        onnx.save(model, self.folder / "model.onnx")

        command = [os.environ["PRIMFUSE"], "run", "model.onnx", "-o", "out"]
        command += [f"--input={name}={name}.npy" for name in inputs]
        outcome = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(outcome.returncode, 0, outcome.stderr)
        if expected is None:
            (expected,) = ReferenceEvaluator(model).run(None, inputs)
        tolerance = 5e-6 * np.abs(expected).max()
        np.testing.assert_allclose(np.load(self.folder / "out/y.npy"), expected, 0, tolerance, strict=True)

    def test_a_long_dft_is_factored(self):
        self.check("DFT", (self.normal(3, 1000, 2), "n _ _"), inverse=1)

    def test_a_prime_dft_is_a_convolution(self):
        self.check("DFT", (self.normal(2, 1009, 1), "n _ _"), onesided=1)

    def test_a_dft_has_any_length(self):
        for length in (1, 64, 4001):
            self.check("DFT", (self.normal(length, 2), "t _"))

    def test_an_odd_real_signal_comes_from_half_its_spectrum(self):
        self.check("DFT", (self.normal(2, 200, 2), "n _ _"), 399, inverse=1, onesided=1)

    def test_stft(self):
        self.check("STFT", (self.normal(2, 1000, 1), "n t _"), 24, self.normal(64))

    def test_grid_sample(self):
        x, grid = (self.normal(2, 17, 3, 4), "n c h w"), (2 * self.normal(2, 2, 5, 2), "n p q _")
        self.check("GridSample", x, grid, mode="cubic", padding_mode="reflection")

    def test_deform_conv(self):
        x, weights = (self.normal(2, 6, 5, 6), "n _ h w"), self.normal(4, 3, 3, 2)
        offsets, mask = (self.normal(2, 36, 3, 5), "n _ p q"), (self.normal(2, 18, 3, 5), "n _ p q")
        windows = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 1]}
        self.check(
            "DeformConv", x, weights, offsets, self.normal(4), mask, group=2, offset_group=3, **windows
        )

    def test_roi_align_adapts_its_samples_to_each_box(self):
        x, images = (self.normal(2, 3, 9, 11), "n _ h w"), (np.array([1, 0, 1]), "r")
        boxes = np.array([[-3, -2, 14, 8.5], [2.2, 3.1, 4, 9], [5, 5, 5, 5]], np.float32)
        for mode in ("avg", "max"):
            self.check("RoiAlign", x, (boxes, "r _"), images, output_height=2, output_width=3, mode=mode)

    def test_max_roi_pool(self):
        x = self.normal(2, 3, 6, 8)
        boxes = np.array([[1, 2, 0, 6.6, 3], [0, 20, 0, 30, 1]], np.float32)
        inside = x[1, :, :4, 2:].reshape(3, 2, 2, 2, 3).max((2, 4))
        expected = np.stack([inside, np.zeros_like(inside)])
        self.check("MaxRoiPool", (x, "n _ h w"), (boxes, "r _"), pooled_shape=[2, 2], expected=expected)

    def test_det_exchanges_rows(self):
        x = self.normal(3, 6, 6)
        x[0, 0, 0] = 0
        x[1, :, 2] = 0
        self.check("Det", (x, "n m m"))

    def test_tensor_scatter(self):
        cache, updates = (self.normal(2, 3, 7, 4), "n _ s _"), (self.normal(2, 3, 2, 4), "n _ t _")
        self.check("TensorScatter", cache, updates, (np.array([6, 1]), "n"), mode="circular")

    def test_col2im(self):
        columns = (self.normal(2, 18, 12), "n _ l")
        self.check("Col2Im", columns, [9, 8], [3, 2], strides=[2, 3], dilations=[2, 1], pads=[1, 0, 2, 1])

    def test_one_library_crops_or_pads(self):
        for height, width in ((8, 3), (2, 9)):
            self.check("CenterCropPad", (self.normal(height, width), "h w"), [5, 6])


if __name__ == "__main__":
    unittest.main()
