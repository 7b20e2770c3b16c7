"""Single ops with dynamic dims and random data, compiled by the command that PRIMFUSE names, against
onnx.reference."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator


class Reference(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.random = np.random.default_rng(0)

    def normal(self, *shape):
        return self.random.standard_normal(shape, np.float32)

    def check(self, op, *operands, expected=None, outputs=("y",), exact=False, **attributes):
        """An operand is None, a constant, or a value and its dims: "n _" is a dynamic dim and a fixed one."""
        names = ["" if operand is None else f"x{position}" for position, operand in enumerate(operands)]
        domain, _, op = op.rpartition(".")
        graph = helper.make_graph(
            [helper.make_node(op, names, outputs, domain=domain, **attributes)],
            op,
            [],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
        )
        inputs = {}
        for name, operand in zip(names, operands, strict=True):
            if operand is None:
                continue
            if not isinstance(operand, tuple):
                graph.initializer.append(numpy_helper.from_array(np.asarray(operand), name))
                continue
            value, dims = operand
            shape = [size if dim == "_" else dim for size, dim in zip(value.shape, dims.split(), strict=True)]
            graph.input.append(
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), shape)
            )
            inputs[name] = value
        self.check_graph(graph, inputs, expected, exact)

    def check_graph(self, graph, inputs, expected=None, exact=False):
        for name, value in inputs.items():
            np.save(self.folder / f"{name}.npy", value)
        outputs = [value.name for value in graph.output]
        opsets = [helper.make_opsetid("", 29), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets)
        onnx.save(model, self.folder / "model.onnx")

        command = [os.environ["PRIMFUSE"], "run", "model.onnx", "-o", "out"]
        command += [f"--input={name}={name}.npy" for name in inputs]
        outcome = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(outcome.returncode, 0, outcome.stderr)
        wanted = ReferenceEvaluator(model).run(None, inputs) if expected is None else [expected]
        for name, value in zip(outputs, wanted, strict=True):
            tolerance = 0 if exact else 5e-6 * np.abs(value[np.isfinite(value)]).max(initial=0)
            np.testing.assert_allclose(
                np.load(self.folder / f"out/{name}.npy"), value, 0, tolerance, strict=True
            )

    def kernel_listing(self, *flags):
        """Of the model that was checked last."""
        command = [os.environ["PRIMFUSE"], "show", "model.onnx", "--stage", "kernels", *flags]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=True).stdout

    def test_small_reals_round_and_saturate(self):
        halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
        x = halves[~np.isnan(halves)].astype(np.float32)
        x = np.concatenate([x, np.nextafter(x, np.float32(0)), np.nextafter(x, np.float32(np.inf))])
        eights = [f"FLOAT8{name}" for name in ("E4M3FN", "E4M3FNUZ", "E5M2", "E5M2FNUZ")]
        casts = [("x", name, saturate, "up") for name in eights for saturate in (0, 1)]
        casts += [("x", name, 1, "up") for name in ("FLOAT4E2M1", "FLOAT6E2M3", "FLOAT6E3M2")]
        casts += [("size", "FLOAT8E8M0", 1, mode) for mode in ("up", "down", "nearest")]
        inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [name]) for name in ("x", "size")]
        graph = helper.make_graph([], "casts", inputs, [])
        for i, (source, name, saturate, mode) in enumerate(casts):
            to = TensorProto.DataType.Value(name)
            graph.node.append(
                helper.make_node("Cast", [source], [f"q{i}"], to=to, saturate=saturate, round_mode=mode)
            )
            graph.node.append(helper.make_node("Cast", [f"q{i}"], [f"y{i}"], to=TensorProto.FLOAT))
            graph.output.append(helper.make_empty_tensor_value_info(f"y{i}"))
        self.check_graph(graph, {"x": x, "size": np.abs(x[np.isfinite(x)])}, exact=True)

    def test_blocks_of_scales_along_an_open_axis(self):
        for length in (3, 37, 40):
            codes = self.random.integers(-128, 128, (2, length), np.int8)
            scales = self.normal(2, -(-length // 8))
            self.check("DequantizeLinear", (codes, "_ n"), (scales, "_ blocks"), block_size=8, exact=True)

    def test_packed_weights_may_be_an_input(self):
        a, scales = self.normal(3, 40), self.normal(5, 3)
        codes = self.random.integers(0, 16, (5, 3, 16), np.uint8)
        weights = ((codes - np.float32(8)) * scales[..., None]).reshape(5, 48)[:, :40]
        operands = (a, "n _"), (codes[..., ::2] + 16 * codes[..., 1::2], "_ _ _"), scales
        self.check("com.microsoft.MatMulNBits", *operands, K=40, N=5, block_size=16, expected=a @ weights.T)

    def test_a_quantized_lstm_rounds_its_input_and_each_state(self):
        def rounded(x):
            low = min(x.min(), 0)
            scale = (max(x.max(), 0) - low) / 255 or 1
            zero = np.round(-low / scale)
            return (np.clip(np.round(x / scale) + zero, 0, 255) - zero) * scale

        x, scales = self.normal(4, 2, 3), np.abs(self.normal(1, 8)) / 99
        w, r = (self.random.integers(-128, 128, (1, size, 8), np.int8) for size in (3, 2))
        state = memory = np.zeros((2, 2), np.float32)
        states = []
        for step in rounded(x):
            sums = step @ (w[0] * scales) + rounded(state) @ ((r[0] - np.float32(5)) / 128)
            admit, output, retain, _ = np.split(1 / (1 + np.exp(-sums)), 4, axis=1)
            memory = retain * memory + admit * np.tanh(sums[:, 6:])
            state = output * np.tanh(memory)
            states.append([state])
        parameters = scales, np.zeros((1, 8), np.int8), np.float32([1 / 128]), np.int8([5])
        operands = (x, "t n _"), w, r, *[None] * 5, *parameters
        self.check("com.microsoft.DynamicQuantizeLSTM", *operands, hidden_size=2, expected=np.array(states))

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

    def test_attention_gives_zeros_to_a_query_without_keys(self):
        query = (self.normal(3, 4, 5, 16), "n _ s _")
        keys = [(self.normal(3, 2, 9, 16), "n _ t _") for _ in range(2)]
        mask, used = (self.random.random((3, 1, 5, 9)) < 0.5, "n _ s t"), (np.array([9, 3, 0]), "n")
        options = {"is_causal": 1, "left_window_size": 2, "softcap": 1.5}
        self.check("Attention", query, *keys, mask, None, None, used, **options)
        self.assertIn("for each strip", self.kernel_listing())
        self.assertIn("= attention(", self.kernel_listing("--target", "cuda"))

    def test_linear_attention_continues_from_a_state(self):
        outputs = ("y", "state", "states")
        for length in (0, 7):
            query, key, value, decay = (
                (self.normal(2, length, size) / 2, "n t _") for size in (8, 8, 12, 16)
            )
            beta, state = (self.normal(2, length, 1), "n t _"), (self.normal(2, 4, 4, 3), "n _ _ _")
            heads = {"q_num_heads": 2, "kv_num_heads": 2, "v_num_heads": 4}
            self.check("LinearAttention", query, key, value, state, decay, beta, outputs=outputs, **heads)

    def test_linear_attention_shares_a_state_between_queries(self):
        operands = ((self.normal(2, 5, size), "n t _") for size in (24, 8, 6))
        options = {"q_num_heads": 6, "kv_num_heads": 2, "update_rule": "linear"}
        self.check("LinearAttention", *operands, outputs=("y", "state"), **options)

    def test_a_zero_keeps_the_sign_that_the_text_gives_it(self):
        x = (np.float32([0, -0.0] * 9), "n")
        for op in ("Expm1", "Log1p"):
            self.check(op, x)
            np.testing.assert_array_equal(np.signbit(np.load(self.folder / "out/y.npy")), np.signbit(x[0]))
        self.check("Mod", x, (np.float32([-4, 4] * 9), "n"))
        np.testing.assert_array_equal(np.signbit(np.load(self.folder / "out/y.npy")), [True, False] * 9)

    def test_log_cum_sum_exp_spans_any_range(self):
        x = np.float32([[-np.inf, -np.inf, -999, -999, 5, 999], [1, 2, np.inf, np.inf, np.nan, 0]])
        self.check("LogCumSumExp", (x, "n t"), axis=-1)

    def test_groups_of_codes_span_words(self):
        codes = self.random.integers(0, 11, (29, 3), np.uint8)
        groups = {"radix": 11, "group_size": 13, "axis": 0}
        self.check("Pack", (codes, "n m"), output_type=onnx.TensorProto.UINT32, exact=True, **groups)
        self.check("Unpack", (np.load(self.folder / "out/y.npy"), "_ m"), 29, expected=codes, **groups)

    def test_each_block_format(self):
        sizes = {
            32: {"q4_0": 18, "q4_1": 20, "q5_0": 22, "q5_1": 24, "q8_0": 34, "q8_1": 36,
                 "iq4_nl": 18, "mxfp4": 17},
            64: {"q2_0": 18, "nvfp4": 36},
            128: {"q1_0": 18},
            256: {"q2_k": 84, "q3_k": 110, "q4_k": 144, "q5_k": 176, "q6_k": 210, "q8_k": 292, "iq4_xs": 136,
                  "tq1_0": 54, "tq2_0": 66},
        }  # fmt: skip
        for elements, formats in sizes.items():
            for name, size in formats.items():
                blocks = self.random.integers(0, 256, 12 * size, np.uint8)
                with self.subTest(name), np.errstate(all="ignore"):
                    self.check(
                        "DequantizePacked", blocks, format=f"gguf:{name}", shape=[4, 3 * elements], exact=True
                    )


if __name__ == "__main__":
    unittest.main()
