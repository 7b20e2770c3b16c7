"""Shapes and ranks that depend on data, sequences, optionals and random numbers."""

import unittest

import numpy as np
from beside_runtime import BesideRuntime, f32, i64, model_of, node_model, normal


def data(values):
    return i64(values), "_" * np.ndim(values)


class FoundDims(BesideRuntime):
    def test_selections(self):
        sparse = normal(7, 5, 3).round()
        self.check_node("NonZero", (sparse, "a b _"))
        self.check_node("NonZero", (np.zeros(4, bool), "n"))
        self.check_node("Compress", (normal(4, 70), "a b"), (normal(66) > 0, "n"), axis=1)
        for is_sorted in (0, 1):
            self.check_node("Unique", (sparse, "a b _"), outputs="yabc", sorted=is_sorted)
        self.check_node("Unique", (i64(normal(40, 2)), "n _"), outputs="yabc", axis=0)

    def test_suppression(self):
        corners = normal(2, 90, 2) * 2
        boxes = np.concatenate([corners, corners + 2 + normal(2, 90, 2)], 2)
        limits = (i64([20]), "_"), (f32([0.3]), "_"), f32([-0.5])
        for centred in (0, 1):
            operands = (np.abs(boxes), "b n _"), (normal(2, 3, 90), "b c n"), *limits
            self.check_node("NonMaxSuppression", *operands, center_point_box=centred)

    def test_arguments_that_are_data(self):
        x = normal(4, 6), "a b"
        self.check_node("Range", data(9), data(-2), data(-3))
        self.check_node("Range", (f32(0.5), ""), (f32(3), ""), (f32(0.75), ""))
        self.check_node("Slice", x, data([-3, 1]), data([2**62, -2]))
        self.check_node("Slice", x, data([-2]), data([-(2**62)]), i64([1]), i64([-2]))
        self.check_node("Reshape", x, data([0, -1, 2]))
        self.check_node("Expand", (normal(4, 1), "a b"), data([2, 1, 3]))
        self.check_node("Tile", x, data([2, 3]))
        self.check_node("Pad", x, data([1, -2, 0, 3]))
        self.check_node("Pad", x, data([1, 2, 0, 3]), mode="reflect")
        self.check_node("TopK", x, data([2]), outputs="yi")
        self.check_node("Split", x, data([1, 3]), outputs="yz")
        self.check_node("Resize", x, None, None, data([7, 4]), mode="linear", antialias=1)
        self.check_node("Resize", x, None, (f32([1.5, 0.7]), "_"), mode="linear")

    def test_a_bad_size_names_its_node(self):
        model, inputs = node_model("Reshape", [(normal(4, 6), "a b"), data([5, 5])])
        self.assertIn('Reshape (output "y")', self.error_of(model, **inputs))
        model, inputs = node_model("Range", [data(0), data(5), data(0)])
        self.assertIn("y_size", self.error_of(model, **inputs))

    def test_a_selection_that_reaches_no_output_leaves_the_header_plain(self):
        graph = """(float[n] x) => (float y) <float zero = {0}> {
            keep = Greater(x, zero)  some = Compress(x, keep)  y = ReduceSum<keepdims=0>(some) }"""
        self.check(graph, {"x": normal(50)}, {"x": f32([-1])})
        self.assertNotIn("pf_result* ", self.header_of(graph))

    def test_the_needs_of_a_branch_hold_only_when_it_runs(self):
        graph = """(float[n, 8] x, bool c) => (float[?, 8] y) <int64[2] none = {0, 8}> {
            y = If(c) <then_branch = a () => (r) { r = ConstantOfShape(none) },
                       else_branch = b () => (r) { r = Relu(x) }> }"""
        self.check(graph, *({"x": normal(3, 8), "c": np.array(c)} for c in (True, False)))
        graph = """(float[3] x, bool c) => (float[3] y) <float[2] w = {1, 2}> {
            y = If(c) <then_branch = a () => (r) { r = Concat<axis=0>(x, w)  s = Reshape(r, three) },
                       else_branch = b () => (r) { r = Relu(x) }> }"""
        model = model_of(graph, three=i64([3]))
        x = normal(3)
        np.testing.assert_equal(self.run_model(model, x=x, c=np.False_)["y"], x.clip(0))
        self.assertIn('Reshape (output "s")', self.error_of(model, x=x, c=np.True_))

    def test_ranks_that_differ_for_a_while(self):
        graph = """(float[n, m] x, float[n, m] w, bool c) => (float[n, m] y) <int64[1] first = {0}> {
            some = If(c) <then_branch = a () => (r) { r = ReduceMax<keepdims=0>(x, first) },
                          else_branch = b () => (r) { r = Neg(x) }>
            other = Exp(w)  chances = Softmax<axis=0>(some)  y = Add(chances, other) }"""
        self.check(graph, *({"x": normal(2, 3), "w": normal(2, 3), "c": np.array(c)} for c in (True, False)))
        graph = """(float[a, b, 3] x) => (float[?] y) <int64[1] flat = {-1}> {
            less = Squeeze(x)  chances = Softmax<axis=0>(less)  y = Reshape(chances, flat) }"""
        self.check(graph, *({"x": normal(a, b, 3)} for a, b in ((1, 1), (1, 4), (2, 1), (2, 4))))

    def test_an_output_has_the_highest_of_its_ranks(self):
        graph = "(float[a, 1, b] x) => (y) { y = Squeeze(x) }"
        self.assertIn("y: f32[a, b]", self.header_of(graph))
        self.check(graph, {"x": normal(4, 1, 1)}, {"x": normal(2, 1, 3)})
        graph = """(float[a, b] x, bool c) => (y) {
            y = If(c) <then_branch = a () => (r) { r = ReduceMax<keepdims=0>(x) },
                       else_branch = b () => (r) { r = Neg(x) }> }"""
        x = normal(2, 3)
        np.testing.assert_array_equal(
            self.run_model(graph, x=x, c=np.True_)["y"], x.max(keepdims=True), strict=True
        )

    def test_loops_stop_early_stack_and_grow(self):
        graph = """(float[2] x, int64 most) => (float[?] last, float[?, 2] all)
                   <bool go = {1}, float top = {40}> {
            y, last, all = Loop(most, go, x, x) <body = b (int64 i, bool c, float[2] s, float[?] list)
                                                    => (more, next, longer, out) {
                next = Add(s, s)  high = ReduceMax<keepdims=0>(next)  more = Less(high, top)
                longer = Concat<axis=0>(list, next)  out = Neg(next) }> }"""
        self.check(graph, *({"x": f32([1, 0.01]), "most": i64(most)} for most in (99, 3)))

    def test_a_bound_stops_a_loop_that_stacks(self):
        graph = """(float[2] x, bool go) => (float[?, 2] y) {
            y = Loop("", go) <body = b (int64 i, bool c) => (more, out) {
                more = Identity(c)  out = Neg(x) }> }"""
        self.assertIn('y_size: no bound. From Loop (output "y")', self.header_of(graph))
        error = self.error_of(graph, "--dim=y_size=0..8", x=normal(2), go=np.True_)
        self.assertIn("y_size must be in 0..8, but the data makes it 9", error)

    def test_only_dims_that_take_the_heap_are_said_to_have_no_bound(self):
        graph = "(float[n] x, int64[1] start, int64[1] end) => (y) { y = Slice(x, start, end) }"
        self.assertNotIn(": no bound", self.header_of(graph))

    def test_an_error_spares_the_formula_of_a_found_shape(self):
        error = self.error_of(
            "(float[n] x, int64[2] to) => (y) { y = Reshape(x, to) }", x=normal(12), to=i64([-1, 5])
        )
        self.assertIn("cannot reshape f32[n] to [...]: 12 != 10", error)


class Sequences(BesideRuntime):
    def test_positions_that_are_data(self):
        for split in ("", ", two", ", sizes"):
            graph = f"""(float[3, n] x, float[3, 1] item, int64 i, int64[k] sizes) => (a, b, c, length)
                <int64 two = {{2}}> {{
                list = SplitToSequence<axis=1>(x{split})  a = SequenceAt(list, i)
                more = SequenceInsert(list, item, i)  b = ConcatFromSequence<axis=1>(more)
                fewer = SequenceErase(list, i)  c = ConcatFromSequence<axis=1>(fewer)
                length = SequenceLength(more) }}"""
            feed = {"x": normal(3, 7), "item": normal(3, 1), "sizes": i64([1, 0, 4, 2])}
            self.check(graph, feed | {"i": i64(-2)})
        self.assertIn("out of range", self.error_of(graph, **feed, i=i64(4)))

    def appending(self, body):
        return f"""(float[t, 2] x) => (float[?, 2] y)
            <bool go = {{1}}, int64[1] first = {{0}}, int64 last = {{-1}}, float zero = {{0}}> {{
            trips = Shape<end=1>(x)  head = ReduceMax(x, first)  start = SequenceConstruct(head)
            list = Loop(trips, go, start) <body = b (int64 i, bool c, seq(float[]) old) => (more, new) {{
                more = Identity(c)  at = Unsqueeze(i, first)  row = Gather(x, at)  {body} }}>
            y = ConcatFromSequence<axis=0>(list) }}"""

    def test_a_loop_that_only_appends_needs_no_found_dim(self):
        graph = self.appending("mid = SequenceInsert(old, row)  new = SequenceInsert(mid, head)")
        self.check(graph, {"x": normal(5, 2)})
        self.assertNotIn("pf_result* ", self.header_of(graph))

    def test_a_loop_reads_its_list_or_appends_unevenly(self):
        for body in (
            "before = SequenceAt(old, last)  sum = Add(before, row)  new = SequenceInsert(old, sum)",
            "rows = Slice(x, first, at)  new = SequenceInsert(old, rows)",
            """high = ReduceMax<keepdims=0>(row)  keep = Greater(high, zero)
               new = If(keep) <then_branch = a () => (r) { r = SequenceInsert(old, row) },
                               else_branch = b () => (r) { r = Identity(old) }>""",
        ):
            self.check(self.appending(body), {"x": normal(6, 2)})

    def test_a_list_may_start_empty(self):
        graph = self.appending("new = SequenceInsert(old, row)")
        self.check(
            graph.replace("start = SequenceConstruct(head)", "start = SequenceEmpty()"), {"x": normal(3, 2)}
        )

    def test_a_map_over_pieces(self):
        graph = """(float[n, 3] x, float[3] w) => (y) {
            list = SplitToSequence<keepdims=0>(x)
            mapped = SequenceMap(list, w) <body = b (float[3] a, float[3] c) => (float[3] r) {
                r = Mul(a, c) }>
            y = ConcatFromSequence<axis=1, new_axis=1>(mapped) }"""
        self.check(graph, {"x": normal(4, 3), "w": normal(3)})

    def test_the_data_decides_whether_an_optional_is_empty(self):
        graph = """(float[n] x, bool c) => (float[n] y) {
            maybe = If(c) <then_branch = a () => (r) { n = Neg(x)  r = Optional(n) },
                           else_branch = b () => (r) { r = Optional<type = float[n]>() }>
            has = OptionalHasElement(maybe)
            y = If(has) <then_branch = a () => (r) { r = OptionalGetElement(maybe) },
                         else_branch = b () => (r) { r = Exp(x) }> }"""
        self.check(graph, *({"x": normal(3), "c": np.array(c)} for c in (True, False)))


class Exporters(BesideRuntime):
    def test_an_input_without_a_rank(self):
        graph = "(float[] x) => (y) { y = Softmax(x) }"
        self.check(graph, {"x": normal(2, 3, 4)})
        self.assertIn("--rank x=2", self.command("compile", graph, "-o", "library").stderr)
        self.assertIn("x_1", self.header_of(graph, "--rank", "x=2"))
        self.assertIn(
            "no such input", self.command("compile", graph, "-o", "library", "--rank", "z=2").stderr
        )

    def test_retired_ops(self):
        x = normal(2, 3, 5, 6), "n _ h w"
        for op, attributes in {
            "Affine": {"alpha": 2.0, "beta": 0.5},
            "Crop": {"border": [1, 2, 3, 1]},
            "ImageScaler": {"scale": 0.5, "bias": [1.0, 2.0, 3.0]},
            "ParametricSoftplus": {"alpha": 2.0, "beta": 0.5},
            "Scale": {"scale": 3.0},
            "ScaledTanh": {"alpha": 2.0, "beta": 0.5},
        }.items():
            self.check_node(op, x, opsets='"": 8', **attributes)
        self.check_node("DynamicSlice", x, data([1]), data([-1]), i64([3]), opsets='"": 8')

    def test_random_ops_have_their_distributions(self):
        graph = """(float[n] p) => (u, v, g, b, m) <float[1, 3] logits = {0, 1.0986123, -99}> {
            u = RandomUniformLike<low=2.0, high=4.0>(p)  v = RandomUniform<shape=[40000]>()
            offset = RandomNormal<shape=[1], mean=1.0, scale=0.0>()
            noise = RandomNormalLike<scale=3.0>(p)  g = Add(offset, noise)
            b = Bernoulli(p)  m = Multinomial<sample_size=40000>(logits) }"""
        p = np.full(40000, 0.3, np.float32)
        got = self.run_model(graph, "--seed=1", p=p)
        u, v, g = got["u"], got["v"], got["g"]
        self.assertTrue(u.min() >= 2 and u.max() <= 4)
        measured = [u.mean(), u.std(), np.corrcoef(u, v)[0, 1], got["b"].mean(), got["m"].mean()]
        np.testing.assert_allclose(measured, [3, 3**-0.5, 0, 0.3, 0.75], atol=0.02)
        np.testing.assert_allclose([g.mean(), g.std(), np.mean(abs(g - 1) < 3)], [1, 3, 0.683], atol=0.05)
        np.testing.assert_equal(self.run_model(graph, "--seed=1", p=p), got)
        self.assertLess(np.mean(self.run_model(graph, "--seed=2", p=p)["u"] == u), 0.01)


if __name__ == "__main__":
    unittest.main()
