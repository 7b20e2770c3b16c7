"""fuzz.py PROGRAM FOLDER [READER...] [-FLAG...] seeds and fuzzes each reader under FOLDER."""

import io
import os
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from onnx.backend.test.loader import load_model_tests

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT / "tests/paddle"))
from saved_program import Program  # noqa: E402


def npy(array, version):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def blocks_of(page, start):
    return [
        b.encode() for b in re.findall(r"```\w*\n(.*?)```", (ROOT / page).read_text(), re.S) if start in b
    ]


def paddle_network():
    p, image = Program(3), "f32 -1 2 4 4"
    window = {"strides": [1, 1], "paddings": [1, 1], "padding_algorithm": "EXPLICIT", "data_format": "NCHW"}
    taps = p.parameter("a", np.arange(36, dtype=np.float32).reshape(2, 2, 3, 3))
    x = p.op("conv2d", [p.data("x", image), taps], image, dilations=[1, 1], groups=1, **window)
    x = p.op("reshape", [p.op("leaky_relu", [x], image, negative_slope=0.25), p.ints(-1, 32)], "f32 -1 32")
    p.fetch(
        p.op(
            "softmax",
            [p.op("matmul", [x, p.parameter("b", np.eye(32, 2, dtype=np.float32))], "f32 -1 2")],
            "f32 -1 2",
            axis=-1,
        )
    )
    return p


def all_seeds(folder):
    paddle_network().save(folder / "paddle.json")
    with warnings.catch_warnings(action="ignore"):
        models = sorted(case.model.SerializeToString() for case in load_model_tests(kind="node"))
    programs = [*ROOT.glob("examples/*/*.pf"), *ROOT.glob("tests/*/*.pf")]
    return {
        "pf": [path.read_bytes() for path in sorted(programs)] + blocks_of("docs/pf-format.md", "func "),
        "npy": [npy(np.ones((2, 3), t, "F"), (v, 0)) for v, t in ((1, "<f4"), (2, ">i8"), (3, "?"))],
        "tuning": blocks_of("docs/tuning.md", "primfuse-tuning"),
        "json": [
            (folder / "paddle.json").read_bytes(),
            (ROOT / "examples/custom_op/model.json").read_bytes(),
        ],
        "pdiparams": [(folder / "paddle.pdiparams").read_bytes()],
        "onnx": [model for model in models if len(model) < 1000],
    }


def main(program, folder, *arguments):
    folder = Path(folder).absolute()
    folder.mkdir(exist_ok=True)
    flags = [word for word in arguments if word.startswith("-")]
    seeds = all_seeds(folder)
    for reader in [word for word in arguments if word not in flags] or seeds:
        assert seeds[reader], f"found no seeds for {reader}"
        (folder / reader).mkdir(exist_ok=True)
        for number, seed in enumerate(seeds[reader]):
            (folder / reader / f"seed{number}").write_bytes(seed)
        partner = folder / ("paddle.pdiparams" if reader == "json" else "paddle.json")
        print(f"{reader}: {len(seeds[reader])} seeds", flush=True)
        with tempfile.TemporaryDirectory(
            dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None
        ) as scratch:
            environment = os.environ | {
                "FUZZ_READER": reader,
                "FUZZ_PARTNER": str(partner),
                "TMPDIR": scratch,
            }
            subprocess.run(
                [Path(program).absolute(), *flags, reader], cwd=folder, env=environment, check=True
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
