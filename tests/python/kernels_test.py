"""@primfuse.kernel: tracing, and calls with arrays of every kind."""

import inspect
import re
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import primfuse as pf
from numpy.testing import assert_allclose, assert_array_equal

X = np.random.default_rng(0).standard_normal((5, 6), "f")


@pf.kernel(x="f32[rows, d]", gain="f32[d]")
def scaled(x, gain):
    """Each column by its gain."""
    return x * gain


class OnlyDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class Tracing(unittest.TestCase):
    def test_operators_and_indexing_are_numpys(self):
        table = np.arange(6, dtype="f")

        def formulas(x, k):
            changed = +x
            changed[1:, ::2] = 7
            changed[0] += x[-1]
            arithmetic = 2 - x * table / 3 + abs(-x) ** 2 + 5 // (x * x + 1) + x % 0.75 + 2**x
            logic = ((x > 0) & ~(x >= 1)) | (table == 2) ^ (k[0] != 0)
            return (
                changed,
                arithmetic,
                logic,
                (k << 2) >> 1 | 3**k,
                x[k, None, ..., ::-1],
                x[:2, :5] @ x,
                x[x > 0],
            )

        k = np.array([1, 0, 3])
        for got, want in zip(
            pf.kernel(x="f32[n, 6]", k="i64[3]")(formulas)(X, k), formulas(X, k), strict=True
        ):
            self.assertEqual(got.dtype, want.dtype)
            assert_allclose(got, want, 1e-5, 1e-6)

    def test_shapes_dims_results_and_inner_kernels(self):
        @pf.kernel(x="f32[n, 6]", count="dim")
        def several(x, count, factor=2):
            self.assertEqual((x.dtype, x.ndim, x.shape[1]), ("f32", 2, 6))
            values, indices = pf.topk(x, 2)
            left, _ = pf.split(x, [2, 4], axis=1)
            flat = pf.reshape(scaled(x, x[0]), [x.shape[0] * 6])[:count] * factor
            return {"values": values, "indices": indices, "left": pf.cast(left, np.float64), "flat": flat}

        got = several(X, 7)
        assert_array_equal(got.indices, np.argsort(-X)[:, :2])
        assert_array_equal(got.left, X[:, :2].astype("d"), strict=True)
        assert_array_equal(got.flat, (X * X[0]).ravel()[:7] * 2)

    def test_gradients_pass_through_branches_and_loops(self):
        @pf.kernel(x="f64[]", n="dim")
        def power(x, n):
            y = pf.loop(n, lambda _, total: total * pf.cond(x > 0, lambda: x, lambda: -x), [pf.ones_like(x)])
            (slope,) = pf.grad(y, [x])
            return y, slope, pf.grad(slope, [x])[0]

        self.assertEqual(tuple(power(-2.0, n=3)), (8, -12, 12))

    def test_mistakes_name_the_line(self):
        def branching(x):
            return x if pf.sum(x) > 0 else -x

        kept = []
        pf.kernel(x="f32[n]")(lambda x: kept.append(x) or x)
        mistakes = {
            r"kernels_test.py:\d+: add.*f32.*i32": lambda x: x + pf.cast(x, "i32"),
            r"kernels_test.py:\d+: this condition is known only at run time": branching,
            r"kernels_test.py:\d+: softmax.*axes": lambda x: pf.softmax(x, axes=0),
            "outside the kernel": lambda x: x + kept[0],
            "must return a tensor": lambda x: None,
            "take one of them": lambda x: 2 * pf.grad(x, [x]),
            "needs a type for y": lambda x, y: x,
        }
        for message, function in mistakes.items():
            with self.subTest(message), self.assertRaisesRegex(pf.Error, message):
                pf.kernel(x="f32[n]")(function)
        self.assertRaisesRegex(pf.Error, "only within", pf.exp, X)
        self.assertRaisesRegex(pf.Error, "float", pf.kernel(x="float[n]"), lambda x: x)

    def test_ops_come_from_the_registry(self):
        listed = re.findall(r"^  (\w+)\(", pf._build.output_of(pf._build.COMMAND, "ops"), re.M)
        self.assertGreater(len(listed), 300)
        self.assertEqual([name for name in listed if not callable(getattr(pf, name, None))], [])
        self.assertEqual(inspect.signature(pf.softmax).parameters["axis"].default, -1)
        self.assertIn("Kronecker", pf.kron.__doc__)
        self.assertEqual(scaled.__doc__, "Each column by its gain.")


class Calls(unittest.TestCase):
    def test_any_layout_is_read_right(self):
        unaligned = np.frombuffer(b"_" + X.tobytes(), "f", offset=1).reshape(X.shape)
        for x in (
            X,
            np.asfortranarray(X),
            X.astype(">f4"),
            unaligned,
            X.tolist(),
            OnlyDLPack(X),
            OnlyDLPack(X.T.copy().T),
        ):
            assert_array_equal(scaled(x, X[0]), X * X[0])
        assert_array_equal(scaled(gain=X[0, ::-1], x=np.broadcast_to(X[0], X.shape)), [X[0] * X[0, ::-1]] * 5)
        self.assertEqual(scaled(X[:0], X[0]).shape, (0, 6))

    def test_arrays_are_not_copied(self):
        out = np.empty_like(X)
        scaled.run([X, X[0]], out=[OnlyDLPack(out)])
        assert_array_equal(out, X * X[0])
        # The library can see an overlap only if it has the input itself.
        self.assertRaisesRegex(pf.Error, "overlap", scaled.run, [OnlyDLPack(out), X[0]], out=[out])

    def test_halves(self):
        both = pf.kernel(a="f16[n]", b="bf16[n]")(lambda a, b: (a + 1, b + 1))
        a, b = np.arange(3, dtype="f2"), np.arange(3).astype(ml_dtypes.bfloat16)
        for got, given in zip(both(a, b), (a, b), strict=True):
            self.assertEqual((got.dtype, got.tolist()), (given.dtype, [1, 2, 3]))

    def test_wrong_arguments(self):
        frozen = np.broadcast_to(X, X.shape)
        mistakes = {
            r"gain must be f32\[d\], which is \[6\] in this call": lambda: scaled(X, X[0, :5]),
            r"x must be f32\[rows, d\], but is f64\[5, 6\]": lambda: scaled(X.astype("d"), X[0]),
            r"but is f32\[6\]": lambda: scaled(X[0], X[0]),
            "gain is missing": lambda: scaled(X),
            "no input or dim is called bias": lambda: scaled(X, bias=X[0]),
            "given twice": lambda: scaled(X, X[0], x=X),
            "x must be": lambda: scaled("text", X[0]),
            "can be written": lambda: scaled.run([X.copy(), X[0].copy()], out=[frozen]),
        }
        for message, call in mistakes.items():
            with self.subTest(message):
                self.assertRaisesRegex(pf.Error, message, call)

    def test_threads_share_a_kernel_from_its_first_call(self):
        doubled = pf.kernel(x="f32[n, 6]")(lambda x: x * 2)
        for got in ThreadPoolExecutor(4).map(lambda rows: doubled(X[:rows]), [*range(6)] * 10):
            assert_array_equal(got, X[: len(got)] * 2)

    def test_python_runs_during_a_call(self):
        @pf.kernel(flag="i32[1]", n="dim")
        def wait(flag, n):
            def look(i, _):
                return flag[i * 0] == 0

            return pf.loop(n, look, [flag[0] == 0], condition=0)

        flag = np.zeros(1, "i4")
        self.assertTrue(wait(flag, 1))

        def raise_flag():
            time.sleep(0.05)
            flag[0] = 1

        threading.Thread(target=raise_flag).start()
        self.assertFalse(wait(flag, 2**31 - 1))


if __name__ == "__main__":
    unittest.main()
