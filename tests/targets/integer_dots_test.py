"""Integer dots on every variant: the same bits as NumPy's exact sums, from the variant's own instructions."""

import itertools
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np

BOCHS = Path(__file__).with_name("bochs") / "run.py"
# platforms_test.cpp checks that each of these CPUs chooses that variant, and runs dots of i16.
MACHINES = {
    "sse41": ("x86-64", "qemu-x86_64 -cpu Nehalem"),
    "avx2": ("x86-64", "qemu-x86_64 -cpu Haswell"),
    "avxvnni": ("x86-64", f"{BOCHS} alderlake"),
    "avx512": ("x86-64", f"{BOCHS} skylake"),
    "avx512vnni": ("x86-64", f"{BOCHS} cascadelake"),
    "neon": ("aarch64", "qemu-aarch64 -cpu cortex-a53"),
    "neon82": ("aarch64", "qemu-aarch64 -cpu cortex-a76"),
}
DEPTH, COLUMNS, BLOCK, ZERO_POINT = 67, 71, 32, 3
random = np.random.default_rng(0)


def extremes(count, depth, dtype, low=None, high=None):
    """The first rows are all the highest, all the lowest, and both by turns. The others are random."""
    low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if low is None else (low, high)
    rows = random.integers(low, high + 1, (max(count, 4), depth))
    rows[:4] = [np.resize(pattern, depth) for pattern in ([high], [low], [high, low], [low, high])]
    return rows[:count].astype(dtype)


def weights(depth, dtype, *bounds):
    return extremes(COLUMNS, depth, dtype, *bounds).T.copy()


def small_pairs(*one_more):
    """Each pair adds up to at most 128 in magnitude, so that 255 times it just fits in i16."""
    w = weights(DEPTH, np.int8, -64, 64)
    for column, pair in enumerate([(127, 1), (-128, 0), (127, -128), *one_more], start=4):
        w[:, column] = np.resize(pair, DEPTH)
    return w


# Each has its activations' dtype and its weights. Sums of 4-bit codes stay in i16 up to a depth of 16 with
# u8, and 34 with i8.
PRODUCTS = {
    "bytes": ("u8", weights(DEPTH, np.int8)),
    "signed_bytes": ("i8", weights(DEPTH, np.int8)),
    "unsigned_bytes": ("u8", weights(DEPTH, np.uint8)),
    "small_pairs": ("u8", small_pairs()),
    "pair_too_high": ("u8", small_pairs((65, 64))),
    "pair_too_low": ("u8", small_pairs((-65, -64))),
    "u8_in_halves": ("u8", weights(16, np.uint8, 0, 15)),
    "u8_past_halves": ("u8", weights(17, np.uint8, 0, 15)),
    "i8_in_halves": ("i8", weights(31, np.uint8, 0, 15)),
    "i8_past_halves": ("i8", weights(35, np.uint8, 0, 15)),
    "two_bits": ("i8", weights(DEPTH, np.int8, -2, 1)),
}
DTYPES = {"u8": np.uint8, "i8": np.int8}


def exact(a, b):
    return (a.astype(np.int64) @ b.astype(np.int64)).astype(np.int32)


def exact_convolution(image, filters):
    padded = np.pad(image.astype(np.int64) - ZERO_POINT, [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(1, 2))
    return np.einsum("nhwcij,ocij->nhwo", windows, filters).astype(np.float32)


def product(name, a, b):
    return f"{name} = matmul(cast({a}, i32), cast({b}, i32))"


def inner_loops(listing):
    """Each run of instructions whose only jump is the last, which goes back to the first."""
    run = []
    for address, text in re.findall(r"^ *(\w+):\t(.*)", listing, re.MULTILINE):
        run.append((address, text))
        if jump := re.match(r"(?:j\w+|b|b\.\w+|[ct]bn?z)\s.*?(\w+) <", text):
            yield "\n".join(text for _, text in itertools.dropwhile(lambda line: line[0] != jump[1], run))
            run = []


class IntegerDots(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def call(self, *command):
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def constant(self, name, value):
        np.save(self.folder / f"{name}.npy", value)
        return f'load("{name}.npy")'

    def convolution(self, name, image, filters):
        one, zero = self.constant("one", np.float32(1)), self.constant("zero", np.uint8(ZERO_POINT))
        return f"""{name} = conv2d(dequantize_linear({image}, {one}, {zero}),
          dequantize_linear({self.constant(f"{name}_filters", filters)}, {one}),
          paddings=[1, 1], data_format="NHWC")"""

    def write_model(self, inputs, lines):
        outputs = ", ".join(line.split()[0] for line in lines)
        body = "\n".join(lines)
        (self.folder / "m.pf").write_text(f"func m({', '.join(inputs)}) -> ({outputs}) {{\n{body}\n}}")

    def check_each_variant(self, inputs, expected, tolerances=None):
        for name, value in inputs.items():
            np.save(self.folder / f"{name}.npy", value)
        flags = [f"--input={name}={name}.npy" for name in inputs]
        for variant, (target, runner) in MACHINES.items():
            with self.subTest(variant):
                where = f"--target={target}", f"--runner={runner}"
                self.call(os.environ["PRIMFUSE"], "run", "m.pf", "-o", variant, *where, *flags)
                for name, value in expected.items():
                    got = np.load(self.folder / variant / f"{name}.npy")
                    if tolerances and name in tolerances:
                        np.testing.assert_array_less(abs(got - value), tolerances[name], name)
                    else:
                        np.testing.assert_array_equal(got, value, name, strict=True)

    def test_no_variant_is_left_out(self):
        self.write_model(["x: f32[4]"], ["y = -x"])
        drivers = [
            self.call(os.environ["PRIMFUSE"], "show", "m.pf", "--stage=driver", "--target", target)
            for target in ("x86-64", "aarch64")
        ]
        self.assertCountEqual(re.findall(r'\{"(\w+)", \{\{0x', "".join(drivers)), MACHINES)

    def test_products_with_weights_are_exact(self):
        self.write_model(
            [f"{name}_x: {dtype}[n, {len(w)}]" for name, (dtype, w) in PRODUCTS.items()],
            [product(name, f"{name}_x", self.constant(name, w)) for name, (_, w) in PRODUCTS.items()],
        )
        # Many rows and few take different loops. The one row is 255 or -128.
        for many in (True, False):
            inputs, expected = {}, {}
            for name, (dtype, w) in PRODUCTS.items():
                x = extremes(13, len(w), DTYPES[dtype])
                inputs[f"{name}_x"] = x = x if many else x[[0 if dtype == "u8" else 1]]
                expected[name] = exact(x, w)
            with self.subTest(many=many):
                self.check_each_variant(inputs, expected)

    def test_other_dots_are_exact(self):
        u, s, b = extremes(7, DEPTH, np.uint8), extremes(7, DEPTH, np.int8), weights(DEPTH, np.int8)
        inputs = {"u": u, "s": s, "row": u[:1], "b": b}
        lines = [product("ub", "u", "b"), product("sb", "s", "b"), product("rb", "row", "b")]
        lines += [product("rw", "row", self.constant("w", b)), product("wb", self.constant("w_u", u), "b")]
        firsts = {"ub": u, "sb": s, "rb": u[:1], "rw": u[:1], "wb": u}
        expected = {name: exact(a, b) for name, a in firsts.items()}

        # The padding is the zero point, and f32 holds these sums exactly.
        inputs["image"] = image = extremes(6, 7 * 5, np.uint8).reshape(1, 6, 7, 5).repeat(3, axis=1)
        filters = extremes(19, 5 * 3 * 3, np.int8).reshape(19, 5, 3, 3)
        lines += [self.convolution("conv", "image", filters)]
        expected["conv"] = exact_convolution(image, filters)

        # Each block of x has 127 or -127, so it rounds to itself. Only the sum over the blocks rounds.
        x = extremes(7, 3 * BLOCK, np.float32, -127, 127)
        x[4:, ::BLOCK] = 127
        inputs |= {"x": x, "x_row": x[1:2]}
        tolerances = {}
        for name, source, codes, zero in (
            ("blocks8", "x", weights(3 * BLOCK, np.int8), 0),
            ("blocks4", "x", weights(3 * BLOCK, np.uint8, 0, 15), 8),
            ("row_blocks4", "x_row", weights(3 * BLOCK, np.uint8, 0, 15), 8),
        ):
            scales = random.uniform(0.5, 1, (3, COLUMNS)).astype(np.float32)
            parts = codes, scales, np.full(scales.shape, zero, codes.dtype)
            w = ", ".join(self.constant(f"{name}_{i}", part) for i, part in enumerate(parts))
            lines += [
                f"""{name} = matmul(round_to_int8({source}, {BLOCK}),
                  dequantize_linear({w}, axis=0, block_size={BLOCK}))"""
            ]
            a, centred = inputs[source].reshape(-1, 3, BLOCK), codes.reshape(3, BLOCK, -1) - np.float64(zero)
            terms = np.einsum("mbk,bkn->bmn", a, centred) * scales[:, None]
            expected[name], tolerances[name] = terms.sum(0), 2**-22 * abs(terms).sum(0) + 1e-30

        names = {np.uint8: "u8", np.int8: "i8", np.float32: "f32"}
        self.write_model([f"{k}: {names[v.dtype.type]}{list(v.shape)}" for k, v in inputs.items()], lines)
        kernels = self.call(os.environ["PRIMFUSE"], "show", "m.pf", "--stage=kernels")
        self.assertEqual(set(re.findall(r"(\w+) = dot\(v", kernels)), {"i32"})
        self.check_each_variant(inputs, expected, tolerances)

    def test_winograd_is_exact_up_to_the_largest_sums(self):
        # With 114 channels, the scaled sums of the larger tile just fit in i32.
        inputs, lines, expected = {}, [], {}
        for channels in (114, 116):
            image = extremes(5, 7 * 9 * channels, np.uint8).reshape(5, 7, 9, channels)
            image[2] = 255 * (np.indices((7, 9, 1)).sum(0) % 2)
            filters = extremes(33, channels * 3 * 3, np.int8).reshape(33, channels, 3, 3)
            inputs[f"x{channels}"], expected[f"y{channels}"] = image, exact_convolution(image, filters)
            lines += [self.convolution(f"y{channels}", f"x{channels}", filters)]
        self.write_model([f"{name}: u8[5, h, 9, {x.shape[3]}]" for name, x in inputs.items()], lines)
        kernels = self.call(os.environ["PRIMFUSE"], "show", "m.pf", "--stage=kernels")
        self.assertCountEqual(re.findall(r"= dot\(b0: i16.* over i0 < (\d+),", kernels), ["36", "16"])
        self.check_each_variant(inputs, expected)

    def code_of(self, name):
        """The dot's machine code for each variant."""
        dtype, w = PRODUCTS[name]
        self.write_model([f"x: {dtype}[n, {len(w)}]"], [product("y", "x", self.constant("w", w))])
        code = {}
        for target, prefix in (("x86-64", ""), ("aarch64", "aarch64-linux-gnu-")):
            self.call(os.environ["PRIMFUSE"], "compile", "m.pf", "-o.", "--target", target)
            listing = self.call(prefix + "objdump", "--disassemble", "--no-show-raw-insn", "libm.a")
            for member in re.split(r"\n(?=\S+\.o: )", listing):
                if found := re.match(r"k\d+_(\w+)\.o", member):
                    code[found[1]] = code.get(found[1], "") + member
        return code

    def test_each_variant_has_its_instruction_and_sums_in_registers(self):
        for name, without_vnni in (
            ("bytes", "pmaddwd"),
            ("pair_too_high", "pmaddwd"),
            ("small_pairs", "pmaddubsw"),
            ("i8_past_halves", "pmaddubsw"),
        ):
            code = self.code_of(name)
            for variant, instruction, accumulators in (
                ("sse41", without_vnni, 4),
                ("avx2", without_vnni, 8),
                ("avxvnni", r"\{vex\} vpdpbusd.*ymm", 12),
                ("avx512", without_vnni + ".*zmm", 20),
                ("avx512vnni", "vpdpbusd.*zmm", 20),
                ("neon", "smlal", 32),
                ("neon82", "sdot", 24),
            ):
                with self.subTest(name, variant=variant):
                    self.assertEqual("pmaddubsw" in code[variant], instruction.startswith("pmaddubsw"))
                    # The version for many rows comes first.
                    loop = next(loop for loop in inner_loops(code[variant]) if re.search(instruction, loop))
                    self.assertGreaterEqual(len(re.findall(instruction, loop)), accumulators, loop)
                    self.assertNotRegex(loop, r"mm\d+,.*\(%r[sb]p\)|st[rp]\t[qd]")


if __name__ == "__main__":
    unittest.main()
