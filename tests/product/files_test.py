"""A command loses none of the user's files, and leaves none that mislead."""

import os
import signal
import subprocess
import sys
import time
import unittest

import numpy as np
import onnx
from onnx import helper, numpy_helper
from user import PRIMFUSE, UserTest

MODEL = 'func m(x: f32[n]) -> (y) { y = x * load("w.npy") }'
COMPILE = ("compile", "m.pf", "--target=host")
PEAK_KIB = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


class Files(UserTest):
    def setUp(self):
        super().setUp()
        self.write("m.pf", MODEL)
        for name in "wxy":
            np.save(self.folder / name, np.full(3, 7, np.float32))

    def files_in(self, name="."):
        return {path.name: path.read_bytes() for path in (self.folder / name).iterdir() if path.is_file()}

    def test_external_weights_are_in_memory_once(self):
        def peak_bytes(layers):
            nodes = [helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"x{i + 1}"]) for i in range(layers)]
            x, y = (helper.make_tensor_value_info(f"x{i}", 1, ["n", 1024]) for i in (0, layers))
            random = np.random.default_rng(0).random
            weights = [numpy_helper.from_array(random((1024, 1024), "f"), f"w{i}") for i in range(layers)]
            model = helper.make_model(helper.make_graph(nodes, "g", [x], [y], weights))
            onnx.save(model, self.folder / "m.onnx", save_as_external_data=True)
            command = (PRIMFUSE, "compile", "m.onnx", "--target=host", "-o", "out")
            done = self.call(sys.executable, "-c", PEAK_KIB, *command, env={"PRIMFUSE_CACHE_MB": "0"})
            return int(done.stdout) * 1024

        self.assertLess(peak_bytes(48) - peak_bytes(16), 1.1 * 32 * 1024 * 1024 * 4)

    def test_no_output_replaces_a_file_that_is_read(self):
        (self.folder / "here").symlink_to(".")
        self.write("m.input.pf", MODEL)
        self.write("loads_y.pf", MODEL.replace("w.npy", "y.npy"))
        self.write("rules.pf", "func r(x: f32[]) -> (y) { y = -x }")
        self.write("t", "primfuse-tuning 1\n")
        before = self.files_in()
        for command in (
            "run m.pf --input x=x.npy --expect y=y.npy -o .",
            "run m.pf --input x=y.npy -o here",
            "run m.pf --const x=y.npy -o new/..",
            "run loads_y.pf --input x=x.npy -o .",
            "compile m.pf --target host -o . --depfile m.pf",
            "compile m.pf --target host -o . --depfile here/w.npy",
            "compile m.pf --target host -o . --tuning t --depfile t",
            "compile m.pf --target host -o . --rules rules.pf --benchmark-source rules.pf",
            "show m.input.pf --stage input -o .",
            "tune m.pf -o m.pf",
        ):
            self.assertIn("which this command reads", self.primfuse(*command.split(), status=2).stderr)
            self.assertTrue(self.files_in() == before, command)
        self.assertIn("two outputs", self.primfuse(*COMPILE, "-o.", "--depfile=m.h", status=2).stderr)

    def test_only_our_own_stale_weights_are_removed(self):
        weights = self.folder / "m.weights"
        self.primfuse(*COMPILE, "-o.", "--weights=external")
        self.assertTrue(weights.exists())
        self.primfuse(*COMPILE, "-o.")
        self.assertFalse(weights.exists())
        weights.write_text("of another program")
        self.primfuse(*COMPILE, "-o.")
        self.assertTrue(weights.exists())

    def two_libraries(self):
        """Leaves the first in `out`, and the model of the second in m.pf."""
        self.primfuse(*COMPILE, "-o", "out", "--weights=external")
        self.write("m.pf", MODEL.replace("x * ", "sum(x) + 2 * "))
        self.primfuse(*COMPILE, "-o", "new", "--weights=external")
        return self.files_in("out"), self.files_in("new")

    def test_a_build_that_is_killed_between_its_files_replaces_all(self):
        _, new = self.two_libraries()
        slow = r"""#include <fcntl.h>
            #include <stdio.h>
            #include <string.h>
            #include <unistd.h>
            int rename(const char *from, const char *to) {
              const int result = renameat(AT_FDCWD, from, AT_FDCWD, to);
              if (strstr(to, "m.weights")) while (access("killed", F_OK) != 0) usleep(1000);
              return result;
            }"""
        self.call("cc", "-shared", "-fPIC", "-o", "slow.so", self.write("slow.c", slow))
        env = os.environ | {"LD_PRELOAD": "./slow.so", "ASAN_OPTIONS": "verify_asan_link_order=0"}
        command = [PRIMFUSE, *COMPILE, "-o", "out", "--weights=external"]
        with subprocess.Popen(command, cwd=self.folder, env=env, start_new_session=True) as build:
            while build.poll() is None and (self.folder / "out/m.weights").read_bytes() != new["m.weights"]:
                time.sleep(0.01)
            has_archive = (self.folder / "out/libm.a").exists()
            os.killpg(build.pid, signal.SIGKILL)
        self.write("killed", "")
        deadline = time.monotonic() + 30
        while set(os.listdir(self.folder / "out")) != set(new) and time.monotonic() < deadline:
            time.sleep(0.01)
        self.assertFalse(has_archive, "the old archive must be away while the weights change")
        self.assertTrue(self.files_in("out") == new)

    def test_a_name_that_cannot_be_taken_undoes_the_other_changes(self):
        old, _ = self.two_libraries()
        (self.folder / "out/m.h").unlink()
        (self.folder / "out/m.h").mkdir()
        del old["m.h"]
        for flags in (["--weights=external"], ["--depfile=out/m.d"]):
            self.assertIn("it is a folder", self.primfuse(*COMPILE, "-o", "out", *flags, status=1).stderr)
            self.assertTrue(self.files_in("out") == old)

    def test_utf_16_is_named_as_such(self):
        for encoding in ("utf-16", "utf-16-le", "utf-16-be", "utf-32"):
            (self.folder / "wide.pf").write_bytes(MODEL.encode(encoding))
            for arguments in (["wide.pf"], ["m.pf", "--rules=wide.pf"], ["m.pf", "--tuning=wide.pf"]):
                self.assertIn(
                    "wide.pf:1: the file is in UTF-16", self.primfuse("show", *arguments, status=1).stderr
                )


if __name__ == "__main__":
    unittest.main()
