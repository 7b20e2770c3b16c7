"""What the tests of each system share."""

import shlex
import subprocess
from pathlib import Path

import numpy as np
from user import PRIMFUSE, ROOT, UserTest

PACKAGE = Path(subprocess.check_output([PRIMFUSE, "--cmake-dir"], text=True).strip())
AOT = ROOT / "tests/aot"
PROJECT = ROOT / "tests/systems/project"

# A map, a row kernel, dots of reals and of bytes, libm, a sort and a found dim.
SAMPLE = """func sample(x: f32[n, 64], codes: u8[n, 64]) -> (y, z, order, found) {
  y = softmax(x @ load("w.npy"))
  z = dequantize_linear(codes, 0.5, cast(3, u8)) @ dequantize_linear(load("q.npy"), 0.25)
  order = argsort(x)
  found = cast(x[x[:, 0] > 0] % 0.375, f16)
}"""

# It gives the message of an error, and otherwise a weight.
READS_WEIGHTS = """#include <stdio.h>
#include "lookup.h"
int main(void) {
  char message[100] = "";
  int64_t at[2] = {2, 0};
  float found[2] = {0};
  pf_options options = {.error_message = message, .error_message_bytes = sizeof message};
  options.weights_path = "gr\\xc3\\xb6\\xc3\\x9f" "e/lookup.weights";
  if (lookup_create(&options, &options.instance) == PF_OK)
    lookup_run(NULL, &(lookup_inputs){at}, &(lookup_outputs){found}, &options);
  lookup_destroy(options.instance);
  printf("%s%d", message, (int)found[0]);
}"""


class SystemTest(UserTest):
    def toolchain(self, **variables):
        lines = [f'set(CMAKE_{name.upper()} "{value}")' for name, value in variables.items()]
        return self.folder / self.write("toolchain.cmake", "\n".join(lines))

    def configure(self, toolchain, source=PROJECT, *flags, **settings):
        package = f"-Dprimfuse_DIR={PACKAGE}"
        return self.call(
            "cmake",
            "--fresh",
            "-S",
            source,
            "-B",
            "build",
            package,
            "--toolchain",
            toolchain,
            *flags,
            **settings,
        )

    def build(self, *arguments):
        self.configure(*arguments)
        self.call("cmake", "--build", "build")

    def check_sample(self, *flags):
        random = np.random.default_rng(0)
        x, w = random.standard_normal((301, 64), "f"), random.standard_normal((64, 80), "f") / 8
        codes, q = random.integers(0, 256, x.shape, "u1"), random.integers(-128, 128, w.shape, "i1")
        weights = np.exp(x.astype("d") @ w)
        expected = {
            "y": (weights / weights.sum(1, keepdims=True)).astype("f"),
            "order": x.argsort(kind="stable"),
        }
        expected |= {"z": ((codes - 3.0) @ q / 8).astype("f"), "found": (x[x[:, 0] > 0] % 0.375).astype("f2")}
        for name, array in {"x": x, "codes": codes, "w": w, "q": q, **expected}.items():
            np.save(self.folder / f"{name}.npy", array)
        files = ["--input=x=x.npy", "--input=codes=codes.npy", *(f"--expect={n}={n}.npy" for n in expected)]
        self.primfuse("run", self.write("sample.pf", SAMPLE), *files, "--rtol=1e-5", "--atol=1e-7", *flags)

    def check_external_weights(self, target, compiler, runner):
        self.primfuse(
            "compile", AOT / "lookup.pf", "-o", "größe", "--target", target, "--weights", "external"
        )
        self.call(
            *shlex.split(compiler),
            self.write("main.c", READS_WEIGHTS),
            "-Igröße",
            "größe/liblookup.a",
            "-o",
            "main.exe",
        )
        self.assertEqual(self.call(*runner, "main.exe").stdout, "30")
        weights = self.folder / "größe/lookup.weights"
        weights.write_bytes(weights.read_bytes()[:-1] + b"x")
        self.assertIn("its checksum is wrong", self.call(*runner, "main.exe", errors="replace").stdout)
        weights.unlink()
        self.assertIn("No such file", self.call(*runner, "main.exe", errors="replace").stdout)

    def imports_of(self, *archives):
        """The symbols that they leave to the system."""
        listing = self.call("llvm-nm", "--portability", "--extern-only", *archives).stdout
        symbols = [line.split()[:2] for line in listing.splitlines() if line and not line.endswith(":")]
        self.assertEqual([name for name, _ in symbols if "halide_" in name], [])
        return {name for name, kind in symbols if kind == "U"} - {
            name for name, kind in symbols if kind != "U"
        }
