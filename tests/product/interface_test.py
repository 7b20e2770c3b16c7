"""States, external weights, DLPack and NAME_info, as a program sees them."""

import ctypes
import re
import unittest
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
from user import LIBRARIES, UserTest

NULL_POINTER, DIMS, OPTIONS, WEIGHTS, TENSOR = 1, 2, 8, 11, 12
DL_TENSOR_BYTES = 48


class Options(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_size_t),
        ("workspace", c_void_p),
        ("workspace_bytes", c_size_t),
        ("threads", c_int),
        ("parallel_for", c_void_p * 2),
        ("error_message", c_void_p),
        ("error_message_bytes", c_size_t),
        ("instance", c_void_p),
        ("stream", c_void_p),
        ("device_status", c_void_p),
        ("weights_path", c_char_p),
        ("seed_and_carry", c_int64 * 3),
        ("trust_weights", c_int64),
    ]


class Model:
    def __init__(self, path):
        self.library = ctypes.CDLL(str(path))
        self.text = ctypes.create_string_buffer(512)
        self.options = Options(error_message=ctypes.addressof(self.text), error_message_bytes=512)

    @property
    def message(self):
        return self.text.value.decode()

    def run(self, dims, inputs, outputs):
        pointers = [(c_void_p * len(side))(*(a.ctypes.data for a in side)) for side in (inputs, outputs)]
        return self.library.m_run((c_int64 * len(dims))(*dims), *pointers, ctypes.byref(self.options))

    def run_dlpack(self, inputs, outputs, dims=None):
        """With the tensors that NumPy exports."""
        address_in = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
            ("PyCapsule_GetPointer", ctypes.pythonapi)
        )
        capsules = [[array.__dlpack__() for array in side] for side in (inputs, outputs)]
        arrays = [
            b"".join(ctypes.string_at(address_in(c, b"dltensor"), DL_TENSOR_BYTES) for c in s)
            for s in capsules
        ]
        given = dims and (c_int64 * len(dims))(*dims)
        return self.library.m_run_dlpack(given, *arrays, ctypes.byref(self.options))

    def create(self, path):
        self.options.weights_path = path and bytes(path)
        instance = c_void_p()
        status = self.library.m_create(ctypes.byref(self.options), ctypes.byref(instance))
        self.library.m_destroy(c_void_p(self.options.instance))
        self.options.instance = instance
        return status


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


class Interface(UserTest):
    def compile(self, text, *flags, into="out"):
        self.primfuse("compile", self.write("m.pf", text), "-o", into, "--target=host", *flags)
        whole = ("-Wl,--whole-archive", f"{into}/libm.a", "-Wl,--no-whole-archive")
        self.call("cc", "-shared", "-Wl,-z,defs", "-o", f"{into}/m.so", *whole, *LIBRARIES)
        return Model(self.folder / into / "m.so")

    def test_a_state_shares_its_buffer(self):
        text = """func m(h: f32[n, 19], c: f32[n, 19], x: f32[n, 19]) -> (h2, c2, y) {
          h2 = h * 2 + x
          c2 = matmul(transpose(matmul(c, x, transpose_y=true), [1, 0]), x)
          y = sum(h, axis=[0]) }"""
        states = ("--state=h=h2", "--state=c=c2")
        model = self.compile(text, *states)
        h, c, x, y = normal(5, 19), normal(5, 19, seed=1), normal(5, 19, seed=2), normal(19)
        for _ in range(2):
            expected = h * 2 + x, (c @ x.T).T @ x, h.sum(0)
            self.assertEqual(model.run([5], [h, c, x], [h, c, y]), 0)
            for got, want in zip((h, c, y), expected, strict=True):
                np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-3)
        self.assertEqual(self.primfuse("show", "m.pf", *states).stdout.count("copy("), 1, "c2 needs none")
        self.assertIn("no output z", self.primfuse("show", "m.pf", "--state=h=z", status=2).stderr)
        self.assertIn("twice", self.primfuse("show", "m.pf", "--state=h=y", "--state=c=y", status=2).stderr)

    def test_a_state_may_grow(self):
        model = self.compile(
            "func m(past: f32[n], x: f32[3]) -> (all) { all = concat([x, past]) }", "--state=past=all"
        )
        cache = np.arange(43, dtype=np.float32)
        self.assertEqual(model.run([40], [cache, -np.ones(3, np.float32)], [cache]), 0)
        self.assertEqual(cache.tolist(), [-1, -1, -1, *range(40)])

    def test_an_output_overlaps_nothing_but_its_state(self):
        text = "func m(h: f32[n], x: f32[n], e: f32[k]) -> (h2, y) { h2 = h + x  y = -h }"
        model = self.compile(text, "--state=h=h2")
        memory = np.arange(40, dtype=np.float32)

        def run(h=0, x=8, e=38, h2=16, y=24):
            return model.run([8, 0], [memory[at:] for at in (h, x, e)], [memory[at:] for at in (h2, y)])

        def refused(reason, **places):
            self.assertEqual((run(**places), model.message), (TENSOR, reason))
            self.assertEqual(memory.tolist(), list(range(40)))

        refused("the output y overlaps the input h", y=0)
        refused("the output h2 overlaps the input x", h2=15)
        refused("the output h2 overlaps the input x", x=23, y=32)
        refused("the output y overlaps the output h2", y=23)
        refused("the output h2 overlaps the input h", x=32, h2=1)
        refused("the output h2 overlaps the input x", x=0, h2=0)
        for places in ({}, {"h2": 0}, {"x": 0}, {"x": 3}, {"e": 18}):
            self.assertEqual(run(**places), 0, places)

    def test_the_workspace_overlaps_no_tensor(self):
        model = self.compile("func m(x: f32[8, 8]) -> (y) { y = matmul(matmul(x, x), x) }")
        model.options.threads = 1
        needed = model.library.m_workspace_bytes(None, ctypes.byref(model.options))
        arena = np.ones(needed + 64, np.float32)
        model.options.workspace, model.options.workspace_bytes = arena.ctypes.data, arena.nbytes
        last = (needed - 1) // 4
        self.assertEqual(model.run([], [arena[last:]], [normal(8, 8)]), TENSOR)
        self.assertEqual(model.message, "the workspace overlaps the input x")
        self.assertEqual(model.run([], [arena[last + 1 :]], [normal(8, 8)]), 0)

    def with_weights(self, weights, into):
        np.save(self.folder / "w.npy", weights)
        text = 'func m(x: f32[n, 40]) -> (y) { y = matmul(x, load("w.npy")) }'
        return self.compile(f"# {into}\n" * len(into) + text, "--weights=external", into=into)

    def test_external_weights_are_replaced_without_a_rebuild(self):
        first, second, x, y = normal(40, 300), normal(40, 300, seed=1), normal(3, 40), normal(3, 300)
        model = self.with_weights(first, "a")
        self.with_weights(second, "retrained")
        self.assertEqual(model.run([3], [x], [y]), OPTIONS)
        self.assertNotIn(first[0, :16].tobytes(), (self.folder / "a/libm.a").read_bytes())
        for folder, weights in (("a", first), ("retrained", second)):
            self.assertEqual(model.create(self.folder / folder / "m.weights"), 0, model.message)
            self.assertEqual(model.run([3], [x], [y]), 0)
            np.testing.assert_allclose(y, x @ weights, atol=1e-4)

    def test_external_weights_may_be_one_value(self):
        text = """func m(x: f32[n, 3]) -> (y) {
          square = pow(matmul(x, load("w.npy")) + load("bias.npy"), load("two.npy"))
          y = square * load("scale.npy") + cast(load("zero_point.npy"), f32) }"""
        x, y, model = normal(4, 3), normal(4, 1), None
        for w, bias, scale, zero_point in ((np.ones((3, 1)), 0, 1, 0), (normal(3, 1), 0.31, 0.021, 7)):
            reals = {"w": w, "bias": [bias], "scale": scale, "two": 2}
            for name, value in reals.items():
                np.save(self.folder / name, np.array(value, np.float32))
            np.save(self.folder / "zero_point", np.uint8(zero_point))
            built = self.compile(text, "--weights=external", into=f"{bias}")
            model = model or built
            self.assertEqual(model.create(self.folder / f"{bias}/m.weights"), 0, model.message)
            self.assertEqual(model.run([4], [x], [y]), 0)
            np.testing.assert_allclose(y, (x @ w + bias) ** 2 * scale + zero_point, atol=1e-5)

    def test_the_constant_workspace_serves_all_sizes_and_thread_counts(self):
        text = """func m(q: f32[a, 64], k: f32[b, 64]) -> (y) {
          y = matmul(softmax(matmul(q, k, transpose_y=true)), k) - mean(k, axis=[0]) }"""
        self.compile(text, "--dim=a=0..300", "--dim=b=1..700")
        source = """#include "out/m.h"
            static void loop(void *context, pf_task task, void *closure, int count) {}
            int main(void) {
              for (pf_options o = {.threads = 1, .parallel_for = loop}; o.threads < 20; o.threads *= 3)
                for (m_dims d = {0}; d.a <= 300; ++d.a)
                  for (d.b = 1; d.b <= 700; ++d.b)
                    if (m_workspace_bytes(&d, &o) > m_MAX_WORKSPACE_BYTES(o.threads)) return 1;
              return m_workspace_bytes(&(m_dims){300, 700}, NULL) == 0;
            }"""
        self.call("cc", self.write("sizes.c", source), "out/libm.a", *LIBRARIES)
        self.call("./a.out")

    def test_an_older_shared_header_is_named_as_such(self):
        self.compile("func m(x: f32[]) -> (y) { y = -x }")
        older = '#include "out/pf_runtime.h"\n#undef PF_RUNTIME_VERSION\n#define PF_RUNTIME_VERSION 0\n'
        done = self.call("cc", "-c", self.write("old.c", older + '#include "out/m.h"\n'), status=1)
        self.assertIn("an older pf_runtime.h", done.stderr)

    def test_a_wrong_weights_file_is_refused(self):
        model = self.with_weights(normal(40, 30), "a")
        self.with_weights(normal(40, 31), "b")
        good, other = ((self.folder / name / "m.weights").read_bytes() for name in "ab")
        for contents, reason in (
            (other, "another graph"),
            (good[:-64], "cut off"),
            (good[:8], "cut off"),
            (good[:200] + bytes([good[200] ^ 1]) + good[201:], "checksum"),
            (b"", "no weights file"),
            (good[:8] + b"\2" + good[9:], "newer"),
            (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ):
            (self.folder / "bad").write_bytes(contents)
            self.assertEqual(model.create(self.folder / "bad"), WEIGHTS)
            self.assertIn(reason, model.message)
        for path, reason in (
            (self.folder / "none", "No such file"),
            (self.folder, "directory"),
            (None, "weights_path"),
        ):
            self.assertEqual(model.create(path), WEIGHTS)
            self.assertIn(reason, model.message)

    def test_trusted_weights_are_mapped_unread(self):
        model = self.with_weights(normal(40, 100_000), "a")
        path = self.folder / "a" / "m.weights"

        def resident_part(trust):
            model.options.trust_weights = trust
            self.assertEqual(model.create(path), 0, model.message)
            sizes = re.findall(
                re.escape(str(path)) + r".*?\nRss: +(\d+) kB", Path("/proc/self/smaps").read_text(), re.S
            )
            return max(map(int, sizes)) * 1024 / path.stat().st_size

        self.assertLess(resident_part(trust=1), 0.15)  # The pages around the header.
        self.assertGreater(resident_part(trust=0), 0.99)

    def test_dlpack_tensors_are_checked(self):
        model = self.compile(
            "func m(x: f32[n, 4], i: i64[n, 1]) -> (y) { y = x + cast(i, f32) }", "--dim=n=0..9"
        )
        x, i, y = normal(6, 4)[1:4], np.arange(3)[:, None], normal(3, 4)
        self.assertEqual(model.run_dlpack([x, i], [y]), 0, model.message)
        np.testing.assert_array_equal(y, x + i.astype(np.float32))
        self.assertEqual(model.run_dlpack([x[:0], i[:0]], [y[:0]]), 0, model.message)
        for inputs, output, reason in (
            ([x.astype(np.float64), i], y, "the input x is f32[n, 4], but the dtype has code 2, 64 bits"),
            ([x[0], i], y, "the rank is 1"),
            ([normal(4, 3).T, i], y, "the stride of axis 1 is 3 and not 1"),
            ([x, i[:2]], y, "the input i is i64[n, 1], so axis 0 must be 3, but is 2"),
            ([x, i], normal(3, 5), "the output y is f32[n, 4], so axis 1 must be 4"),
        ):
            self.assertEqual(model.run_dlpack(inputs, [output]), TENSOR)
            self.assertIn(reason, model.message)
        self.assertEqual(model.run_dlpack([normal(10, 4), np.arange(10)[:, None]], [normal(10, 4)]), DIMS)

    def test_dlpack_needs_a_dim_that_is_no_extent(self):
        model = self.compile("func m(x: f32[2 * n]) -> (y) { y = -x }")
        x, y = normal(6), normal(6)
        self.assertEqual(model.run_dlpack([x], [y]), NULL_POINTER)
        self.assertEqual(model.run_dlpack([x], [y], [2]), TENSOR)
        self.assertEqual(model.run_dlpack([x], [y], [3]), 0)
        np.testing.assert_array_equal(y, -x)

    def test_the_info_describes_the_model(self):
        self.compile(
            'func m("a*/b": bf16[n, 4]) -> (y) { y = concat(["a*/b", "a*/b"]) }',
            "--dim=n=1..8",
            "--state=a*/b=y",
        )
        real_header = "#include <dlpack/dlpack.h>\n" if Path("/usr/include/dlpack/dlpack.h").exists() else ""
        source = r"""#include <stdio.h>
            #include "out/m.h"
            int main(void) {
              const pf_model_info *m = m_info();
              const pf_tensor_info *x = m->inputs, *y = m->outputs;
              printf("%s %d %d %d %s %d %d|", m->name, m->dim_count, m->input_count, m->output_count,
                     m->dims->name, (int)m->dims->low, (int)m->dims->high);
              printf("%s %s %d %d %d %d %d %d|", x->name, x->type, x->dtype_code, x->dtype_bits, x->rank,
                     (int)x->shape[0], (int)x->shape[1], x->dims[0]);
              printf("%s %d %d %d", y->type, y->dims[0], y->state, (int)sizeof(pf_dl_tensor));
            }"""
        self.call(
            "cc", "-Wall", "-Werror", self.write("info.c", real_header + source), "out/libm.a", *LIBRARIES
        )
        expected = f"m 1 1 1 n 1 8|a*/b bf16[n, 4] 4 16 2 -1 4 0|bf16[2 * n, 4] -1 0 {DL_TENSOR_BYTES}"
        self.assertEqual(self.call("./a.out").stdout, expected)


if __name__ == "__main__":
    unittest.main()
