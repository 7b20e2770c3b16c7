"""Times compiles of 1,000 and 10,000 ops, with no cache. The argument is the primfuse command."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

LAYERS = {
    "one elementwise chain": ["x = tanh(x)", "x = x * {i}.5", "x = x + w", "x = abs(x)", "x = x - {i}.0"],
    "repeated blocks": [
        "h = matmul(x, m)",
        "h = gelu(h)",
        "h = h + x",
        "h = layer_norm(h)",
        "x = softmax(h)",
    ],
    "distinct weights": ['k = load("{i}.npy")', "h = matmul(x, k)", "h = h + w", "h = relu(h)", "x = x + h"],
}


def measure(primfuse: str, layer: list[str], ops: int) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder, layers = Path(name), range(ops // len(layer))
        for i in layers:
            np.save(folder / f"{i}.npy", np.random.default_rng(i).random((16, 16), np.float32))
        body = "\n".join(line.format(i=i) for i in layers for line in layer)
        (folder / "m.pf").write_text(
            f"func m(x: f32[n, 16], w: f32[16], m: f32[16, 16]) -> (x) {{\n{body}\n}}"
        )
        start = time.perf_counter()
        command = [primfuse, "compile", f"{name}/m.pf", "-o", name, "--target=host"]
        _, status, usage = os.wait4(
            subprocess.Popen(command, env=os.environ | {"PRIMFUSE_CACHE_MB": "0"}).pid, 0
        )
        if status != 0:
            sys.exit("the compile failed")
        return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1024:.0f} MiB"


if __name__ == "__main__":
    for title, lines in LAYERS.items():
        print(
            f"| {title} |", " | ".join(measure(sys.argv[1], lines, n) for n in (1000, 10000)), "|", flush=True
        )
