"""The commands and the GPU bundle on other targets. The arguments: the folders of libcuda.so.1 and ptxas."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import unittest
from pathlib import Path

import numpy as np

WITH_DOUBLE = {"LD_LIBRARY_PATH": sys.argv.pop(1)}
NVIDIA_TOOLS = Path(sys.argv.pop(1))
HAS_QEMU = shutil.which("qemu-aarch64") and shutil.which("aarch64-linux-gnu-gcc")


class Commands(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "m.pf").write_text("func m(x: f32[n, 64]) -> (y) { y = x * x }")
        x = np.arange(128 * 64, dtype=np.float32).reshape(128, 64)
        np.save(self.folder / "x.npy", x)
        np.save(self.folder / "y.npy", x * x)

    def call(self, *command, status=0, **environment):
        done = subprocess.run(
            command, cwd=self.folder, env=os.environ | environment, capture_output=True, text=True
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def primfuse(self, action, *flags, **settings):
        return self.call(os.environ["PRIMFUSE"], action, "m.pf", "--input=x=x.npy", *flags, **settings)

    def use_all(self, variant, *flags, **environment):
        self.primfuse("run", "--expect=y=y.npy", *flags, **environment)
        report = json.loads(self.primfuse("bench", "--json", *flags, **environment).stdout)
        self.assertEqual(report["context"]["variant"], variant)
        self.assertEqual([row["calls"] for row in report["benchmarks"]], [1, 1])
        self.assertGreater(report["benchmarks"][0]["real_time"], 0)
        self.primfuse("tune", "-o", "m.tuning", "--budget=1", *flags, **environment)
        self.primfuse("run", "--expect=y=y.npy", "--tuning=m.tuning", *flags, **environment)

    @unittest.skipUnless(HAS_QEMU, "needs qemu-aarch64 and its C compiler")
    def test_a_runner_serves_all(self):
        self.use_all("neon", "--target=aarch64", "--runner=qemu-aarch64 -cpu cortex-a53")

    def test_a_gpu_serves_all(self):
        self.use_all("cuda", "--target=cuda", **WITH_DOUBLE)

    @unittest.skipUnless(NVIDIA_TOOLS.exists(), "needs ptxas")
    def test_show_writes_each_module_and_its_occupancy(self):
        (self.folder / "m.pf").write_text("func m(x: f16[2048, 2048]) -> (y) { y = softmax(x @ x) }")
        command = (os.environ["PRIMFUSE"], "show", "m.pf", "--stage=assembly", "--target=cuda", "-o", "out")
        shown = self.call(*command, PATH=str(NVIDIA_TOOLS)).stdout
        # Three blocks of four warps fit, of the 64 that a multiprocessor holds.
        self.assertRegex(shown, r"entry0: 128 threads and 65536 bytes .* \d+ registers and 18% occupancy")
        for kernel in range(2):
            self.call(NVIDIA_TOOLS / "ptxas", "--gpu-name=sm_80", f"out/m.k{kernel}.ptx")
        self.assertIn("need ptxas", self.call(*command, PATH="").stdout)

    def test_the_gpu_schedules_of_halide_are_right(self):
        for schedule in ("auto", "li2018", "mullapudi2016", "anderson2021"):
            done = self.primfuse(
                "run", "--expect=y=y.npy", "--target=cuda", "--schedule", schedule, **WITH_DOUBLE
            )
            self.assertEqual(done.stderr, "")

    def use_a_state_and_external_weights(self, target, cc, *runner, **environment):
        np.save(self.folder / "w.npy", np.float32([[0, 2], [3, 0]]))
        (self.folder / "m.pf").write_text('func m(h: f32[1, 2]) -> (y) { y = matmul(h, load("w.npy")) }')
        (self.folder / "main.c").write_text(
            """#include "m.h"
            #ifdef ON_GPU
            #include <stddef.h>
            int cuInit(unsigned), cuDevicePrimaryCtxRetain(void **, int), cuCtxPushCurrent_v2(void *);
            int cuMemAlloc_v2(float **, size_t);
            #endif
            int main(void) {
              float *h = (float[2]){0};
            #ifdef ON_GPU
              void *context;
              cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxPushCurrent_v2(context);
              cuMemAlloc_v2(&h, 8); /* The host can reach the double's memory. */
            #endif
              h[0] = 1, h[1] = 5;
              pf_options options = {.weights_path = "m.weights"};
              if (m_create(&options, &options.instance) != PF_OK) return 1;
              for (int i = 0; i < 2; ++i) m_run(NULL, &(m_inputs){h}, &(m_outputs){h}, &options);
              m_destroy(options.instance);
              return h[0] + h[1];
            }"""
        )
        flags = ("--target", target, "--state=h=y", "--weights=external")
        self.call(os.environ["PRIMFUSE"], "compile", "m.pf", "-o.", *flags)
        self.call(*cc, "main.c", "libm.a", "-lm", "-lpthread", "-ldl")
        self.call(*runner, "./a.out", status=36, **environment)

    @unittest.skipUnless(HAS_QEMU, "needs qemu-aarch64 and its C compiler")
    def test_aarch64_has_states_and_external_weights(self):
        self.use_a_state_and_external_weights("aarch64", ["aarch64-linux-gnu-gcc", "-static"], "qemu-aarch64")

    def test_a_gpu_has_states_and_external_weights(self):
        cc = ["cc", "-DON_GPU", "-Wl,--no-as-needed", WITH_DOUBLE["LD_LIBRARY_PATH"] + "/libcuda.so.1"]
        self.use_a_state_and_external_weights("cuda", cc, **WITH_DOUBLE)

    @unittest.skipIf(Path("/proc/driver/nvidia").exists(), "has a driver")
    def test_without_a_driver_it_says_so(self):
        self.assertIn(
            "libcuda.so.1 does not load", self.primfuse("run", "-o", "out", "--target=cuda", status=2).stderr
        )

    def test_the_bundle_checks_and_times(self):
        bench = str(Path(__file__).parents[2] / "bench")
        flags = ["--rows=50", "--only", "transpose", "silu_f16"]
        self.call(
            sys.executable, "-Bm", "gpu_bundle", os.environ["PRIMFUSE"], "b.tar.gz", *flags, PYTHONPATH=bench
        )
        with tarfile.open(self.folder / "b.tar.gz") as archive:
            archive.extractall(self.folder)
        script = self.folder / "primfuse-gpu-bundle/run.sh"
        self.assertRegex(
            self.call(script, **WITH_DOUBLE).stdout,
            r"transpose +right\nsilu_f16 +right .* of a copy\n0 wrong",
        )
        stored = script.parent / "cases/transpose.bin"
        stored.write_bytes(stored.read_bytes()[:-4] + np.float32(99).tobytes())
        self.assertIn("WRONG in 1 elements", self.call(script, status=1, **WITH_DOUBLE).stdout)


if __name__ == "__main__":
    unittest.main()
