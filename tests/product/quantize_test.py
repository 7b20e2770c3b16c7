"""--quantize stays within the error of its format, and the user can find and spare the weights that hurt."""

import unittest

import numpy as np
import onnx
import onnx.parser
from interface_test import Model
from numpy.lib.stride_tricks import sliding_window_view
from user import LIBRARIES, UserTest

# For one layer of normal weights and inputs, as a ratio of norms. Under a tenth means no rounding.
ERRORS = {"f16": 4e-4, "bf16": 3e-3, "int8": 0.015, "int4": 0.1}
MATMUL = 'func m(x: f32[n, 256]) -> (y) { y = matmul(x, load("w.npy")) }'


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def error(got, expected):
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


def convolved(x, w):
    patches = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
    return np.einsum("nchwij,ocij->nohw", patches.astype(np.float64), w)


class Quantize(UserTest):
    def save(self, **arrays):
        for name, array in arrays.items():
            np.save(self.folder / name, array)

    def result(self, text, form, *flags, **inputs):
        self.save(**inputs)
        given = [f"--input={name}={name}.npy" for name in inputs]
        self.primfuse("run", self.write("m.pf", text), "-o", "out", "--quantize", form, *given, *flags)
        return np.load(self.folder / "out/y.npy")

    def assert_rounded(self, got, expected, form, layers=1):
        self.assertLess(error(got, expected), ERRORS[form] * layers)
        self.assertGreater(error(got, expected), ERRORS[form] / 10)

    def test_each_format_of_a_matmul(self):
        # Neither a large column nor a large row may cost the others their precision.
        columns, rows = np.geomspace(0.01, 100, 48, dtype=np.float32), np.float32([[1], [1e6], [1e-6]])
        w, x = normal(256, 48), normal(3, 256)
        self.save(w=w * columns)
        for form in ERRORS:
            with self.subTest(form):
                self.assert_rounded(self.result(MATMUL, form, x=x * rows) / rows / columns, x @ w, form)

    def test_a_weight_on_the_left_of_a_batch(self):
        w, x = normal(48, 128), normal(2, 128, 5)
        self.save(w=w)
        text = 'func m(x: f32[n, 128, 5]) -> (y) { y = matmul(load("w.npy"), x) }'
        for form in ("int8", "int4"):
            self.assert_rounded(self.result(text, form, x=x), w @ x, form)

    def test_a_tied_embedding_of_halves(self):
        w, i = normal(300, 128).astype(np.float16), np.array([5, -1, 0, 5])
        self.save(w=w)
        text = """func m(i: i64[n]) -> (y) {
          w = load("w.npy")
          y = matmul(gather(w, i), w, transpose_y=true) }"""
        wide = w.astype(np.float64)
        for form in ("int8", "int4"):
            self.assert_rounded(self.result(text, form, i=i).astype(np.float64), wide[i] @ wide.T, form, 2)

    def test_within_a_branch_in_a_loop(self):
        w, x = normal(128, 128) / 16, normal(2, 128)
        self.save(w=w)
        text = """func m(x: f32[n, 128], on: bool[]) -> (y) {
          w = load("w.npy")
          y = for i in 2 with h = x {
            next = if on { yield matmul(h, w) } else { yield h }
            yield next
          } }"""
        self.assert_rounded(self.result(text, "int8", x=x, on=np.True_), x @ w @ w, "int8", 2)

    def test_each_image_of_a_batch_stands_alone(self):
        w, image = normal(32, 16, 3, 3), normal(16, 7, 6)
        self.save(w=w)
        x = np.stack([image, image * 1e6, image * 0, image, image, image + 9, image - 9])
        x[3, 1, 2, 3], x[4, 0, 0, 0] = np.nan, np.inf
        for before, values in (("x", x), ("relu(x)", np.maximum(x, 0))):
            text = f"""func m(x: f32[n, 16, 7, 6]) -> (y) {{
              y = conv2d({before}, load("w.npy"), paddings=[1, 1]) }}"""
            y = self.result(text, "int8", x=x)
            for sample in (0, 1, 5, 6) if before == "x" else (0, 1, 5):
                self.assert_rounded(y[sample], convolved(values[sample, None], w)[0], "int8")
            np.testing.assert_array_equal(y[2], 0)
            self.assertTrue(np.isnan(y[3:5]).all())
            np.testing.assert_array_equal(self.result(text, "int8", x=x[:1])[0], y[0])

    def test_a_grouped_convolution(self):
        w, x = normal(64, 8, 3, 3), normal(2, 16, 5, 5)
        self.save(w=w)
        text = (
            'func m(x: f32[n, 16, 5, 5]) -> (y) { y = conv2d(x, load("w.npy"), paddings=[1, 1], groups=2) }'
        )
        expected = np.concatenate([convolved(x[:, :8], w[:32]), convolved(x[:, 8:], w[32:])], 1)
        self.assert_rounded(self.result(text, "int4", x=x), expected, "int8")

    def test_a_row_that_is_not_finite_gives_nan(self):
        self.save(w=normal(256, 48))
        x = normal(4, 256)
        x[0, 200], x[1, 3], x[2] = np.nan, -np.inf, 0
        y = self.result(MATMUL, "int8", x=x)
        self.assertTrue(np.isnan(y[:2]).all() and np.isfinite(y[3]).all() and not y[2].any())

    def test_tiny_activations_are_rounded_like_any_others(self):
        w, x = normal(256, 48), normal(4, 256) * np.float32(1e-37)
        self.save(w=w * np.float32(1e20))
        self.assertLess(
            error(self.result(MATMUL, "int8", x=x) * np.float64(1e17), x * np.float64(1e37) @ w), 0.05
        )

    def test_columns_and_rows_that_fill_no_tile_compile_for_every_variant(self):
        self.save(w=normal(384, 40))
        model = self.write("m.pf", 'func m(x: f32[5, 384]) -> (y) { y = matmul(x, load("w.npy")) + 1 }')
        self.primfuse("compile", model, "-o", "out", "--quantize", "int8", "--target", "x86-64")
        self.assertTrue((self.folder / "out/libm.a").exists())

    def test_a_weight_that_does_not_fit_stays_wide(self):
        w, x = normal(256, 48), normal(3, 256)
        for form, value in (("f16", 1e5), ("int4", 1e7), ("int8", np.inf), ("bf16", np.nan)):
            w[5, 0] = value
            self.save(w=w)
            np.testing.assert_allclose(self.result(MATMUL, form, x=x), x @ w, rtol=1e-4, atol=1e-4)

    def test_external_weights_are_replaced_without_a_rebuild(self):
        x, y = normal(3, 256), normal(3, 48)
        # The scales of the first are all the same.
        weights = {"first": np.sign(normal(256, 48, seed=1)), "retrained": normal(256, 48)}
        for form in ("int8", "int4"):
            for name, w in weights.items():
                self.save(w=w)
                flags = ("--target=host", "--weights=external", "--quantize", form)
                self.primfuse("compile", self.write("m.pf", MATMUL), "-o", name, *flags)
            whole = ("-Wl,--whole-archive", "first/libm.a", "-Wl,--no-whole-archive")
            self.call("cc", "-shared", "-o", f"{form}.so", *whole, *LIBRARIES)
            model = Model(self.folder / f"{form}.so")
            self.assertEqual(model.create(self.folder / "retrained/m.weights"), 0, model.message)
            self.assertEqual(model.run([3], [x], [y]), 0)
            self.assert_rounded(y, x @ weights["retrained"], form)

    def test_the_ranking_names_the_weight_to_keep_wide(self):
        model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 20]>
            m (float[n, 128] x) => (float[n, 64] y) {
              ["block.0/dense"] a = MatMul(x, tame)
              ["block.1/dense"] b = MatMul(x, spiky)
              y = Add(a, b) }""")
        tame, spiky, x = normal(128, 64), normal(128, 64, seed=1), normal(9, 128)
        spiky[0], x[:, 0] = 100, 0
        arrays = {"tame": tame, "spiky": spiky}
        model.graph.initializer.extend(onnx.numpy_helper.from_array(a, name) for name, a in arrays.items())
        onnx.save(model, self.folder / "m.onnx")
        self.save(x=x)
        run, expected = ("run", "m.onnx", "--input=x=x.npy", "--quantize=int8"), x @ (tame + spiky)

        table = self.primfuse(*run, "--rank-weights", "-o", "all").stdout
        _, worst, best, total = (line.split() for line in table.splitlines())
        saved = 128 * 64 * 3 - 64 * 4
        self.assertEqual(worst[1:], [f"{saved}", "int8", "spiky", "block.1/dense"])
        self.assertEqual(best[1:], [f"{saved}", "int8", "tame", "block.0/dense"])
        self.assertEqual(total[1:], [f"{2 * saved}", "all", "together"])
        for flags, row in (([], total), (["--keep-wide=spiky"], best), (["--keep-wide=*.0/*"], worst)):
            self.primfuse(*run, *flags, "-o", "out")
            measured = error(np.load(self.folder / "out/y.npy"), expected)
            self.assertAlmostEqual(measured / float(row[0]), 1, delta=0.01)

    def test_the_other_commands_take_the_flag(self):
        self.save(w=normal(256, 48))
        model = (self.write("m.pf", MATMUL), "--quantize=int8")
        self.assertIn("i8[48, 256]", self.primfuse("show", *model, "--stage=primitives").stdout)
        self.assertIn("round(", self.primfuse("show", *model).stdout)
        for command in (["bench"], ["tune", "-o", "t"]):
            self.assertIn(
                "matches no weight", self.primfuse(*command, *model, "--keep-wide=v", status=2).stderr
            )

    def test_wrong_flags_are_refused(self):
        self.save(w=normal(256, 48), x=normal(1, 256))
        for flags, message in (
            (["--quantize=int2"], "must be one of f16, bf16, int8, int4"),
            (["--quantize", ""], "must be one of"),
            (["--keep-wide=*"], "--keep-wide requires --quantize"),
            (["--rank-weights"], "--rank-weights requires --quantize"),
            (["--quantize=f16", "--keep-wide=*", "--keep-wide=fc*"], '--keep-wide "fc*" matches no weight'),
        ):
            done = self.primfuse(
                "run", self.write("m.pf", MATMUL), "--input=x=x.npy", "-o", "o", *flags, status=2
            )
            self.assertIn(message, done.stderr)


if __name__ == "__main__":
    unittest.main()
