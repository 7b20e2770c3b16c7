"""If, Loop, Scan and the recurrent layers with dynamic dims, compiled by the command that PRIMFUSE names."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


class ControlFlow(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def attempt(self, graph, *flags, **inputs):
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 22]> {graph}')
        onnx.save(model, self.folder / "model.onnx")
        command = [os.environ["PRIMFUSE"], "run", "model.onnx", "-o", "out", *flags]
        for name, value in inputs.items():
            np.save(self.folder / f"{name}.npy", value)
            command.append(f"--input={name}={name}.npy")
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)

    def check(self, graph, expected, *flags, **inputs):
        outcome = self.attempt(graph, *flags, **inputs)
        self.assertEqual(outcome.returncode, 0, outcome.stderr)
        for name, value in expected.items():
            got = np.load(self.folder / f"out/{name}.npy")
            self.assertEqual(got.shape, np.shape(value))
            np.testing.assert_allclose(got, value, 1e-5, 1e-5)

    def test_both_branches_may_read_one_initializer(self):
        graph = """g (float[n] x, bool c) => (float[n] y) <float[1] w = {3}> {
            t = If(c) <then_branch = a () => (float[n] r) { r = Mul(x, w) },
                       else_branch = b () => (float[n] r) { r = Add(x, w) }>
            y = Sub(t, w)
        }"""
        x = normal(5)
        self.check(graph, {"y": x * 3 - 3}, x=x, c=np.True_)
        self.check(graph, {"y": x}, x=x, c=np.False_)

    def test_the_dims_decide_between_ranks(self):
        graph = """g (float[n, m] x) => (float[] y) <int64[1] one = {1}> {
            last = Shape <start = 1> (x)
            c = Equal(last, one)
            y = If(c) <then_branch = a () => (float[] r) { r = Squeeze(x, one) },
                       else_branch = b () => (float[] r) { r = Identity(x) }>
        }"""
        x = normal(3, 2)
        self.check(graph, {"y": x}, "--dim=m=2..9", x=x)
        self.check(graph, {"y": x[:, 0]}, "--dim=m=1", x=x[:, :1])
        self.check(graph, {"y": x}, x=x)
        self.check(graph, {"y": x[:, 0]}, x=x[:, :1])

    def test_a_loop_counts_through_a_dim(self):
        graph = """g (float[t, 3] x, float[3] h0) => (float[3] h, float[t, 3] all) <bool go = {1}> {
            trips = Shape <end = 1> (x)
            h, all = Loop(trips, go, h0) <body = b (int64 i, bool c, float[3] s)
                                            => (bool c, float[3] n, float[3] s) {
                row = Gather(x, i)
                n = Add(s, row)
            }>
        }"""
        for x in (normal(4, 3), normal(0, 3)):
            sums = np.cumsum([np.ones(3), *x], 0)
            self.check(graph, {"h": sums[-1], "all": sums[:-1]}, x=x, h0=np.ones(3, np.float32))

    def test_data_ends_a_loop(self):
        graph = """g (float x, int64 most) => (float y) <bool go = {1}, float limit = {100}> {
            y = Loop(most, go, x) <body = b (int64 i, bool c, float s) => (bool more, float n) {
                n = Add(s, s)
                more = Less(n, limit)
            }>
        }"""
        for most, y in ((99, 192), (2, 12), (0, 3)):
            self.check(graph, {"y": y}, x=np.float32(3), most=np.int64(most))

    def test_a_value_that_grows_is_unrolled(self):
        graph = """g (float[n] x) => (float[] y) <int64 trips = {3}> {
            y = Loop(trips, , x) <body = b (int64 i, bool c, float[] s) => (bool c, float[] n) {
                n = Concat <axis = 0> (s, x)
            }>
        }"""
        x = normal(2)
        self.check(graph, {"y": np.tile(x, 4)}, x=x)

    def test_a_slice_of_a_fixed_length_may_start_at_data(self):
        graph = """g (float[n] x, int64[1] i) => (float[] y) <int64[1] two = {2}> {
            end = Add(i, two)
            y = Slice(x, i, end)
        }"""
        x = normal(5)
        for i in (0, 3, -4):
            self.check(graph, {"y": x[i : i + 2]}, x=x, i=np.array([i]))
        for i in (4, -1):
            self.assertIn("out of range", self.attempt(graph, x=x, i=np.array([i])).stderr)

    def test_a_real_range_ends_at_a_dim(self):
        graph = """g (float[n] x) => (float[] y) <float start = {0.5}, float step = {0.75}> {
            shape = Shape(x)
            end = Cast <to = 1> (shape)
            y = Range(start, end, step)
        }"""
        for n in (0, 5, 6):
            self.check(graph, {"y": np.arange(0.5, n, 0.75)}, x=normal(n))

    def test_scan_follows_its_axes_and_directions(self):
        graph = """g (float[b] s0, float[b, t] x) => (float[b] s, float[b, t] y) {
            s, y = Scan(s0, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
                                scan_output_axes = [-1], scan_output_directions = [1],
                                body = b (float[] a, float[] e) => (float[] n, float[] n) { n = Add(a, e) }>
        }"""
        x = normal(2, 5)
        y = np.cumsum(x[:, ::-1], 1)[:, ::-1]
        self.check(graph, {"s": y[:, 0], "y": y}, s0=np.zeros(2, np.float32), x=x)

    def check_layer(self, op, gates, step, attributes=""):
        """Both directions, over sequences of unequal lengths. `step` takes and gives (h, c)."""
        graph = f"""g (float[t, b, 3] x, float[2, {4 * gates}, 3] w, float[2, {4 * gates}, 4] r,
                       float[2, {8 * gates}] bias, int32[b] lengths, float[2, b, 4] h0)
                   => (float[] y, float[] h) {{
            y, h = {op} <direction = "bidirectional"{attributes}> (x, w, r, bias, lengths, h0)
        }}"""
        x, h0, lengths = normal(5, 2, 3), normal(2, 2, 4), np.array([5, 2], np.int32)
        w, r, bias = normal(2, 4 * gates, 3), normal(2, 4 * gates, 4), normal(2, 8 * gates)
        y, h = np.zeros((5, 2, 2, 4)), np.zeros((2, 2, 4))
        for way, row in np.ndindex(2, 2):
            state = h0[way, row], 0
            first, second = np.split(bias[way], 2)
            for time in range(lengths[row])[:: -1 if way else 1]:
                a = np.split(w[way] @ x[time, row] + first, gates)
                state = step(a, np.split(r[way], gates), np.split(second, gates), *state)
                y[time, way, row] = h[way, row] = state[0]
        self.check(graph, {"y": y, "h": h}, x=x, w=w, r=r, bias=bias, lengths=lengths, h0=h0)

    def test_rnn(self):
        def step(a, r, b, h, c):
            z = np.clip(a[0] + r[0] @ h + b[0], -2, 2)
            return np.where(z < 0, z / 4, z), c

        attributes = ', clip = 2.0, activations = ["LeakyRelu", "LeakyRelu"], activation_alpha = [0.25, 0.25]'
        self.check_layer("RNN", 1, step, attributes)

    def test_gru(self):
        for linear_first in (0, 1):

            def step(a, r, b, h, c, linear_first=linear_first):
                update, reset = (sigmoid(a[i] + r[i] @ h + b[i]) for i in (0, 1))
                kept = reset * (r[2] @ h + b[2]) if linear_first else r[2] @ (reset * h) + b[2]
                return (1 - update) * np.tanh(a[2] + kept) + update * h, c

            self.check_layer("GRU", 3, step, f", linear_before_reset = {linear_first}")

    def test_lstm(self):
        def step(a, r, b, h, c):
            admit, show, retain, candidate = (a[i] + r[i] @ h + b[i] for i in range(4))
            c = sigmoid(retain) * c + sigmoid(admit) * np.tanh(candidate)
            return sigmoid(show) * np.tanh(c), c

        self.check_layer("LSTM", 4, step)


if __name__ == "__main__":
    unittest.main()
