"""The rules that hold a loop, called by name from .pf and run by the command that PRIMFUSE names."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def states(x, h, w, u, bias, activation):
    return np.array([h := activation(row @ w.T + h @ u.T + bias) for row in x])


class Loops(unittest.TestCase):
    def check(self, call, expected, **inputs):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        declared = ", ".join(f"{name}: f32{list(value.shape)}" for name, value in inputs.items())
        (folder / "model.pf").write_text(f"func model({declared}) -> (y) {{ y = {call} }}")
        command = [os.environ["PRIMFUSE"], "run", "model.pf", "-o", "out"]
        for name, value in inputs.items():
            np.save(folder / f"{name}.npy", value)
            command.append(f"--input={name}={name}.npy")
        outcome = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        self.assertEqual(outcome.returncode, 0, outcome.stderr)
        got = np.load(folder / "out/y.npy")
        self.assertEqual(got.shape, np.shape(expected))
        np.testing.assert_allclose(got, expected, 1e-5, 1e-5)

    def test_rnn(self):
        x, h, w, u, b = normal(4, 1, 3), normal(1, 1, 2), normal(2, 3), normal(2, 2), normal(2)
        self.check(
            "rnn(x, [h], [w, u, b, b])", states(x, h[0], w, u, 2 * b, np.tanh), x=x, h=h, w=w, u=u, b=b
        )

    def test_rnn_layer(self):
        x, w, u = normal(4, 1, 3), normal(2, 2, 3), normal(2, 2, 2)
        forward = states(x, np.zeros((1, 2)), w[0], u[0], 0, np.tanh)
        backward = states(x[::-1], np.zeros((1, 2)), w[1], u[1], 0, lambda z: np.maximum(z, z / 4))[::-1]
        options = 'direction="bidirectional", activations=["Tanh", "LeakyRelu"], activation_alpha=[0.25]'
        self.check(f'rnn_layer(x, w, u, "RNN", {options})', np.stack([forward, backward], 1), x=x, w=w, u=u)

    def test_roi_pool(self):
        x, boxes = normal(2, 1, 3, 3), np.array([[0, 0, 1, 1], [1, 0, 2, 2]], np.float32)
        expected = np.reshape([x[0, 0, :2, :2].max(), x[1, 0, :, 1:].max()], (2, 1, 1, 1))
        self.check("roi_pool(x, boxes, [1, 1])", expected, x=x, boxes=boxes)


if __name__ == "__main__":
    unittest.main()
