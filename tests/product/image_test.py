"""Checks the picture of examples/image against NumPy. The argument is that program."""

import sys
import unittest

import numpy as np
from user import UserTest

PROGRAM = sys.argv.pop()


def fractal(h, w, steps):
    c = ((np.arange(w) - 0.7 * w)[None, :] + 1j * (np.arange(h) - 0.5 * h)[:, None]) * (2.5 / h)
    z, count = np.zeros_like(c), np.zeros(c.shape)
    for _ in range(steps):
        inside = abs(z) < 2
        z, count = np.where(inside, z * z + c, z), count + inside
    hue = np.sqrt(count)[..., None] + [3.0, 3.6, 4.2]
    return np.where(count[..., None] < steps, 128 + 127 * np.cos(hue), 0).astype(np.uint8)


def cartoon(picture):
    p = picture.astype(float)
    for _ in range(2):
        p = np.pad(p, [(1, 1), (1, 1), (0, 0)], mode="edge")
        p = p[:-2] + 2 * p[1:-1] + p[2:]
        p = (p[:, :-2] + 2 * p[:, 1:-1] + p[:, 2:]) / 16
    gray = np.pad(p @ [0.3, 0.6, 0.1], 1, mode="edge")
    slope = np.hypot(gray[1:-1, 2:] - gray[1:-1, :-2], gray[2:, 1:-1] - gray[:-2, 1:-1])
    return p * np.clip(1.2 - slope / 20, 0, 1)[..., None]


class Image(UserTest):
    def test_the_picture_is_that_of_numpy(self):
        self.call(PROGRAM)
        pixels = (self.folder / "cartoon.ppm").read_bytes().removeprefix(b"P6\n800 600\n255\n")
        error = abs(np.frombuffer(pixels, np.uint8).reshape(600, 800, 3) - cartoon(fractal(600, 800, 100)))
        # At the set's edge, f32 and f64 escape after different numbers of steps.
        self.assertGreater(np.mean(error < 1), 0.99)


if __name__ == "__main__":
    unittest.main()
