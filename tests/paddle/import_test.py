"""Saved Paddle programs, through the command that PRIMFUSE names and into running code."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
from saved_program import Program

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def affine(version=1):
    """The parameters' names sort in another order than the program has them."""
    p = Program(version)
    weight, bias = p.parameter("p_2", normal(3, 200)), p.parameter("p_10", normal(200))
    product = p.op("matmul", [p.data("x", "f32 -1 3"), weight], "f32 -1 200", struct_name="/Linear/")
    p.fetch(
        p.op("leaky_relu", [p.op("add", [product, bias], "f32 -1 200")], "f32 -1 200", negative_slope=0.25)
    )
    return p


class Import(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.model = self.folder / "model.json"

    def primfuse(self, *arguments, **inputs):
        for name, value in inputs.items():
            np.save(self.folder / f"{name}.npy", value)
            arguments += (f"--input={name}={name}.npy",)
        command = [os.environ["PRIMFUSE"], *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)

    def check(self, program, expected, *flags, **inputs):
        if program:
            program.save(self.model)
        outcome = self.primfuse("run", "model.json", "-o", "out", *flags, **inputs)
        self.assertEqual(outcome.returncode, 0, outcome.stderr)
        got = np.load(self.folder / "out/y.npy")
        self.assertEqual(got.shape, np.shape(expected))
        np.testing.assert_allclose(got, expected, 1e-5, 1e-5)

    def refuses(self, program, *parts, model="model.json"):
        if program:
            program.save(self.model)
        outcome = self.primfuse("show", model)
        self.assertEqual(outcome.returncode, 1, outcome.stderr)
        for part in parts:
            self.assertIn(part, outcome.stderr)

    def test_every_format_version_reads_its_parameters(self):
        for version in (1, 2, 3, 4):
            program, x = affine(version), normal(version - 1, 3)
            y = x @ program.parameters["p_2"] + program.parameters["p_10"]
            self.check(program, np.maximum(y, y / 4), x=x)
        self.refuses(affine(5), "format version 5")

    def test_reformatted_json_reads_the_same(self):
        affine().save(self.model)
        before = self.primfuse("show", "model.json", "--stage", "input").stdout
        text = json.dumps(json.loads(self.model.read_text()), indent="\t", sort_keys=True)
        self.model.write_text(text, "utf-8-sig", newline="\r\n")
        self.assertEqual(self.primfuse("show", "model.json", "--stage", "input").stdout, before)
        self.assertIn("f32[x_0, 200]", before)

    def test_a_bad_parameter_file_names_the_parameter(self):
        program, weights = affine(), self.model.with_suffix(".pdiparams")
        program.save(self.model)
        whole = weights.read_bytes()
        for contents, *parts in (
            (whole[:-5], '"p_2"', "5 bytes short"),
            (whole[:9], '"p_10"', "short"),
            (whole + whole, '"p_2"', "bytes follow"),
            (b"\x80\x04\x95" + whole, '"p_10"', ".pdparams"),
        ):
            weights.write_bytes(contents)
            self.refuses(None, "model.pdiparams", *parts)
        weights.unlink()
        self.refuses(None, '"p_10"', "no file")
        program.parameters["p_2"] = normal(200, 3)
        self.refuses(program, '"p_2"', "needs f32[3, 200], but the file has f32[200, 3]")

    def test_other_files_are_named_for_what_they_are(self):
        self.refuses(None, "paddle.jit.save", model="model.pdmodel")
        affine().save(self.model)
        whole = self.model.read_text()
        for text, part in (
            (whole[:200], "not JSON"),
            ('{"architectures": []}', "no Paddle program"),
            (whole.replace('"TT"', '"T"'), "damaged"),
            (whole.replace('[{"%": 3}', '[{"%": 77}'), "%77"),
        ):
            self.model.write_text(text)
            self.refuses(None, "model.json: ", part)

    def test_attributes_arrive_as_operands_and_lists(self):
        p = Program()
        x = p.data("x", "f32 -1 6")
        shape = p.op("shape64", [x], "i64 2")
        rows = p.op("slice", [shape, p.ints(0), p.ints(1)], "i64", axes=[0], decrease_axis=[0])
        two = p.op("full", [], "i64", shape=[], value=2.0, dtype="i64")
        extents = p.op("stack", [p.op("0.combine", [two, rows], ["i64", "i64"])], "i64 2", axis=0)
        halves = p.op("split_with_num", [x, p.full(1, "i32")], ["f32 -1 3"] * 2, num=2)
        left, right = p.op("0.split", [halves], "f32 -1 3", "f32 -1 3")
        kept, _ = p.op(
            "dropout",
            [right, 0, p.full(0.25)],
            "f32 -1 3",
            "ui8 -1 3",
            is_test=True,
            mode="downgrade_in_infer",
        )
        low = p.op("clip", [kept, p.full(-np.inf), p.full(0.5)], "f32 -1 3")
        joined = p.op(
            "concat", [p.op("0.combine", [low, left], ["f32 -1 3"] * 2), p.full(0, "i32")], "f32 -1 3"
        )
        sums = p.op("sum", [joined, p.ints(1)], "f32 -1", keepdim=False)
        p.fetch(p.op("reshape", [sums, extents], "f32 2 -1"))
        x = normal(5, 6)
        self.check(p, [np.minimum(x[:, 3:] * 0.75, 0.5).sum(1), x[:, :3].sum(1)], x=x)

    def test_a_scaled_extent_is_the_kernels_and_not_the_files(self):
        p = Program(4)
        recorded = "f32 1 1 2 63"
        y = p.op(
            "nearest_interp", [p.data("x", "f32 1 1 2 45"), 0, 0, 0], recorded, data_format="NCHW", out_d=-1,
            out_h=-1, out_w=-1, scale=[1.0, 1.4], interp_method="nearest", align_corners=False, align_mode=1,
        )  # fmt: skip
        p.fetch(p.op("abs", [y], recorded))
        x = normal(1, 1, 2, 45)
        self.check(p, np.abs(x[..., np.arange(62) * 5 // 7]), x=x)

    def test_a_network_of_the_spatial_ops(self):
        p = Program()
        image, w, statistic = "f32 -1 2 -1 -1", normal(2, 2, 1, 1), np.array([0.25, 4], np.float32)
        window = {"strides": [1, 1], "paddings": [0, 0], "padding_algorithm": "SAME", "data_format": "NCHW"}
        x = p.op(
            "conv2d", [p.data("x", image), p.parameter("w", w)], image, dilations=[1, 1], groups=1, **window
        )
        moments = [p.parameter(name, statistic) for name in ("mean", "variance")]
        x, *_ = p.op(
            "batch_norm_", [x, *moments, 0, 0], image, *["f32 2"] * 4, "ui8 -1",
            is_test=True, momentum=0.9, epsilon=0.0, data_format="NCHW", use_global_stats=True,
            trainable_statistics=False,
        )  # fmt: skip
        x = p.op(
            "nearest_interp", [x, 0, 0, 0], image, data_format="NCHW", out_d=-1, out_h=-1, out_w=-1,
            scale=[2.0, 2.0], interp_method="nearest", align_corners=False, align_mode=1,
        )  # fmt: skip
        x = p.op(
            "pool2d", [x, p.ints(3, 1)], "f32 -1 2 3 1", ceil_mode=False, exclusive=True, pooling_type="avg",
            global_pooling=False, adaptive=True, **window,
        )  # fmt: skip
        p.fetch(x)
        x = normal(2, 2, 4, 5)
        y = (np.einsum("oc,nchw->nohw", w[..., 0, 0], x) - statistic[:, None, None]) / np.sqrt(statistic)[
            :, None, None
        ]
        rows = y.repeat(2, 2).mean(3)
        self.check(
            p, np.stack([rows[..., a:b].mean(2) for a, b in ((0, 3), (2, 6), (5, 8))], 2)[..., None], x=x
        )

    def test_a_branch_leaves_out_what_no_output_uses(self):
        p, regions = Program(), []
        x, condition = p.data("x", "f32 -1"), p.data("c", "bool 1")
        with p.region(regions):
            p.op("2.yield", [p.op("nonzero", [x], "i64 -1 1"), p.op("exp", [x], "f32 -1")])
        with p.region(regions):
            p.op("2.yield", [condition, x])
        p.fetch(p.op("if", [condition], "i64 -1 1", "f32 -1", regions=regions)[1])
        x = normal(4)
        self.check(p, np.exp(x), x=x, c=np.array([True]))
        self.check(p, x, x=x, c=np.array([False]))

    def test_a_loop_indexes_by_its_counter(self):
        p, regions = Program(), []
        x, count, zero = p.data("x", "f32 -1 2"), p.data("n", "i64 1"), p.full(0, "i64")
        total = p.op("full", [], "f32 2", shape=[2], value=0.0, dtype="f32")
        with p.region(regions, "i64 1", "f32 2") as (i, so_far):
            after = p.op("add", [i, p.full(1, "i64")], "i64 1")
            row = p.op("slice", [x, i, after], "f32 2", axes=[0], decrease_axis=[0])
            p.op(
                "2.yield",
                [p.op("less_than", [after, count], "bool 1"), after, p.op("add", [so_far, row], "f32 2")],
            )
        begins = p.op("less_than", [zero, count], "bool 1")
        p.fetch(p.op("while", [begins, zero, total], "i64 1", "f32 2", regions=regions)[1])
        x = normal(5, 2)
        for n in (0, 3):
            self.check(p, x[:n].sum(0), x=x, n=np.array([n]))

    def test_a_loop_sets_its_own_variable_and_holds_a_batch_norm(self):
        p, regions, rows = Program(), [], "f32 -1 2"
        x, go = p.data("x", rows), p.data("go", "bool 1")
        moments = [p.parameter(name, np.full(2, 4, np.float32)) for name in ("mean", "variance")]
        unset = p.op("full", [], "i64 -1 2", shape=[], value=0.0, dtype="i64")
        with p.region(regions, rows):
            y, *_ = p.op(
                "batch_norm_", [x, *moments, 0, 0], rows, "f32 2", "f32 2", is_test=True, epsilon=0.0
            )
            p.op("2.yield", [p.op("logical_not", [go], "bool 1"), y])
        p.fetch(p.op("while", [go, unset], rows, regions=regions))
        x = normal(3, 2)
        self.check(p, (x - 4) / 2, x=x, go=np.array([True]))

    def test_a_recurrent_layer_has_a_parameter_that_is_not_saved(self):
        p = Program()
        arrays = [normal(2, 3), normal(2, 2), normal(2), normal(2)]
        types = ["f32 2 3", "f32 2 2", "f32 2", "f32 2"]
        weights = p.op("0.combine", [p.parameter(f"w{i}", array) for i, array in enumerate(arrays)], types)
        state = p.op("0.combine", [p.data("h", "f32 1 1 2")], ["f32 1 1 2"])
        operands = [p.data("x", "f32 -1 1 3"), state, weights, 0, p.unsaved_parameter("dropout_state")]
        settings = {
            "dropout_prob": 0.0,
            "is_bidirec": False,
            "num_layers": 1,
            "mode": "RNN_TANH",
            "is_test": True,
        }
        p.fetch(p.op("rnn", operands, "f32 -1 1 2", "ui8", ["f32 1 1 2"], **settings)[0])
        x, states = normal(4, 1, 3), [normal(1, 2)]
        for row in x:
            states.append(np.tanh(row @ arrays[0].T + states[-1] @ arrays[1].T + arrays[2] + arrays[3]))
        self.check(p, states[1:], x=x, h=states[0][None])

    def test_an_op_in_place_changes_its_operand_for_later_ops(self):
        p = Program()
        squares = p.op("square", [p.data("x", "f32 -1")], "f32 -1")
        before = p.op("assign", [squares], "f32 -1")
        p.op("sqrt_", [squares], "f32 -1")
        p.fetch(p.op("subtract", [before, squares], "f32 -1"))
        x = normal(3)
        self.check(p, x * x - abs(x), x=x)

    def test_a_change_in_place_leaves_a_branch(self):
        p, regions = Program(), []
        x, condition = p.op("exp", [p.data("x", "f32 2")], "f32 2"), p.data("c", "bool 1")
        with p.region(regions):
            p.op("sqrt_", [x], "f32 2")
            p.op("2.yield", [])
        with p.region(regions):
            p.op("2.yield", [])
        p.op("if", [condition], regions=regions)
        p.fetch(x)
        x = normal(2)
        self.check(p, np.exp(x / 2), x=x, c=np.array([True]))
        self.check(p, np.exp(x), x=x, c=np.array([False]))

    def test_a_loop_writes_an_array_in_place(self):
        p, regions = Program(), []
        x, count, i = (
            p.data("x", "f32 2"),
            p.data("n", "i64"),
            p.op("full", [], "i64", shape=[], value=0.0, dtype="i64"),
        )
        rows, go = p.op("create_array", [], "f32 2", dtype="f32"), p.op("less_than", [i, count], "bool")
        p.op("array_write_", [rows, x, i], "f32 2")
        with p.region(regions):
            last = p.op("array_read", [rows, i], "f32 2")
            p.op("increment_", [i], "i64", value=1.0)
            p.op("array_write_", [rows, p.op("add", [last, x], "f32 2"), i], "f32 2")
            p.op("assign_out_", [p.op("less_than", [i, count], "bool"), go], "bool")
            p.op("2.yield", [go])
        p.op("while", [go], regions=regions)
        p.fetch(p.op("array_to_tensor", [rows], "f32 -1 2", "i32 -1", axis=0, use_stack=True)[0])
        x = normal(2)
        for n in (0, 3):
            self.check(p, np.cumsum([x] * (n + 1), 0), x=x, n=np.array(n))

    def test_an_unknown_op_is_avoided_or_given_a_rule(self):
        p = Program()
        x = p.data("x", "f32 -1")
        p.fetch(p.op("3.cube", [x], "f32 -1", shift=1.5), "z")
        p.fetch(p.op("relu", [x], "f32 -1"))
        self.refuses(p, "cube (%2)", "--rules")
        x = normal(3)
        self.check(p, np.maximum(x, 0), "--output=y", x=x)
        (
            self.folder / "own.pf"
        ).write_text("""func cube(x: f32[n], shift: f32[]) -> (y) { y = x * x * x + shift }
                                               func relu(x: f32[n]) -> (y) { y = cube(x, 0.0) }""")
        self.check(p, x**3, "--rules=own.pf", x=x)
        np.testing.assert_allclose(np.load(self.folder / "out/z.npy"), x**3 + 1.5, 1e-6)

    def test_quantized_weights_and_activations_become_integers(self):
        x, scales = normal(3, 40) * 2, np.float32([1, 2, 0, 4])
        codes = RANDOM.integers(-128, 128, (40, 4)).astype(np.float32)
        p = Program()
        limit = p.parameter("limit", np.float32(3))
        steps = p.op("quantize_linear", [p.data("x", "f32 -1 40"), limit], "f32 -1 40", quant_axis=-1)
        left = p.op("dequantize_linear", [steps, limit], "f32 -1 40", quant_axis=-1)
        weights = [p.parameter("w", codes), p.parameter("scales", scales)]
        right = p.op("dequantize_linear", weights, "f32 40 4", quant_axis=1)
        p.fetch(p.op("matmul", [left, right], "f32 -1 4"))
        self.check(p, np.clip(np.round(x * 127 / 3), -128, 127) * 3 / 127 @ (codes * scales / 127), x=x)
        listing = self.primfuse("show", "model.json", "--stage", "input").stdout
        self.assertIn("i8[40, 4]", listing)
        self.assertNotIn("cast(", listing)

    def test_quantizing_heeds_its_attributes(self):
        x = np.float32([[-9, -2.5, 0.5, 9], [-1, 0, 1e-7, 1]])
        for attributes, expected in [
            ({"round_type": 0}, [[-8, -2, 0, 7], [-8, 0, 1, 7]]),
            ({"round_type": 1}, [[-7, -3, 1, 7], [0, 0, 0, 0]]),
            ({"only_observer": True}, x),
        ]:
            p = Program()
            operands = [p.data("x", "f32 2 4"), p.parameter("scales", np.float32([7, 0]))]
            p.fetch(p.op("quantize_linear", operands, "f32 2 4", quant_axis=0, bit_length=4, **attributes))
            self.check(p, expected, x=x)

    def test_quantizing_refuses_what_it_cannot_mean(self):
        for attributes, message in [
            ({"quant_axis": 1}, "needs scales of the shape [4]"),
            ({"is_test": False}, "eval()"),
            ({"qmax": 448}, "float8"),
        ]:
            p = Program()
            operands = [p.data("x", "f32 2 4"), p.parameter("scales", np.float32([7, 1]))]
            p.fetch(p.op("quantize_linear", operands, "f32 2 4", **attributes))
            self.refuses(p, message)

    def test_an_op_whose_rule_lacks_its_attributes_is_refused(self):
        p = Program()
        p.fetch(p.op("logcumsumexp", [p.data("x", "f32 4")], "f32 4", axis=0, reverse=True))
        self.refuses(p, "logcumsumexp", "--rules")

    def test_a_custom_op_is_not_taken_for_the_standard_rule_of_its_name(self):
        p = Program()
        p.fetch(p.op("3.shrink", [p.data("x", "f32 4")], "f32 4"))
        self.refuses(p, "shrink", "--rules")

    def test_an_attribute_that_the_op_does_not_take_is_ignored(self):
        p = Program()
        p.fetch(p.op("relu", [p.data("x", "f32 4")], "f32 4", op_device="cpu"))
        x = normal(4)
        self.check(p, np.maximum(x, 0), x=x)

    def test_ops_whose_conventions_differ_from_their_rules(self):
        p = Program()
        x = p.data("x", "f32 -1")
        index = p.op("full", [], "i64 3 1", shape=[3, 1], value=1.5, dtype="i64")
        picked = p.op("gather", [p.op("print", [x], "f32 -1", message="x"), index, p.full(0, "i32")], "f32 3")
        steps = p.op("arange", [p.full(0.5), p.full(2), p.full(0.5)], "f32 3", dtype="f32")
        length = p.op("cast", [p.op("shape", [x], "i32 1")], "f32 1", dtype="f32")
        p.fetch(p.op("add", [p.op("multiply", [picked, steps], "f32 3"), length], "f32 3"))
        x = normal(4)
        self.check(p, x[1] * np.array([0.5, 1, 1.5]) + 4, x=x)
        self.assertNotIn("prim.", self.primfuse("show", "model.json", "--stage=input").stdout)

    def test_scales_may_come_from_other_ops(self):
        p = Program()
        scales = p.op("assign_value", [], "f32 2", shape=[2], dtype="f32", values=[0.5, 2.0])
        operands = [p.data("x", "f32 1 1 2 2"), 0, 0, p.op("assign", [scales], "f32 2")]
        p.fetch(p.op("nearest_interp", operands, "f32 1 1 1 4", align_corners=False))
        x = normal(1, 1, 2, 2)
        self.check(p, x[:, :, :1].repeat(2, 3), x=x)

    def test_a_result_must_have_the_recorded_type(self):
        p = Program()
        p.fetch(p.op("relu", [p.data("x", "f32 -1 4")], "f32 -1 5"))
        self.refuses(p, "relu (%2)", "records %2 as f32[-1, 5], but the op gives f32[x_0, 4]")

    def test_a_whitelist_and_a_blacklist_choose_what_decomposes(self):
        affine().save(self.model)
        flags = ("--stage=primitives", "--only=pd_op.matmul,add", "--keep=add")
        text = self.primfuse("show", "model.json", *flags).stdout
        for part in ("prim.dot(", "= add(", "= leaky_relu("):
            self.assertIn(part, text)


if __name__ == "__main__":
    unittest.main()
