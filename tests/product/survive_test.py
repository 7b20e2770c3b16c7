"""Bad luck and bad input give a clear error, and never a wrong library."""

import os
import pty
import resource
import shutil
import signal
import subprocess
import time
import unittest

import numpy as np
from user import PRIMFUSE, UserTest

MODEL = "func m(x: f32[n, d]) -> (y, z) {\n y = softmax(x)\n z = sum(x, axis=[0])\n}"
COMPILE = ("compile", "m.pf", "--target=host", "-o")


def limit(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


class Builds(UserTest):
    def setUp(self):
        super().setUp()
        self.write("m.pf", MODEL)
        self.env = {"PRIMFUSE_CACHE_DIR": str(self.folder / "cache"), "TMPDIR": str(self.folder)}
        self.primfuse(*COMPILE, "expected")
        self.expected = self.files_in("expected")

    def files_in(self, name):
        return {path.name: path.read_bytes() for path in (self.folder / name).glob("[!.]*")}

    def start(self, into):
        return subprocess.Popen([PRIMFUSE, *COMPILE, into], cwd=self.folder, env=os.environ | self.env)

    def expect_a_right_build(self):
        self.primfuse(*COMPILE, "out", env=self.env)
        self.assertTrue(self.files_in("out") == self.expected)

    def test_a_killed_build_leaves_whole_files_and_a_good_cache(self):
        for delay in (0.02, 0.1, 0.2, 0.3, 0.5):
            build = self.start("out")
            time.sleep(delay)
            build.send_signal(signal.SIGKILL)
            build.wait()
            self.assertTrue(self.files_in("out").items() <= self.expected.items())
        self.expect_a_right_build()

    def test_a_killed_worker_is_no_bug_of_ours(self):
        """`show` starts no C compiler, so each process that it forks compiles a kernel."""
        dying = """#include <pthread.h>
            #include <signal.h>
            static void die(void) { raise(SIGKILL); }
            __attribute__((constructor)) static void watch(void) { pthread_atfork(0, 0, die); }"""
        self.call("cc", "-shared", "-fPIC", "-o", "dying.so", self.write("dying.c", dying))
        env = self.env | {"LD_PRELOAD": "./dying.so"}
        done = self.primfuse("show", "m.pf", "--stage=assembly", env=env, status=1)
        self.assertRegex(done.stderr, r"the worker that compiled kernel 0 .* Killed\n.*lack of memory")

        cc = self.folder / self.write(
            "cc", '#!/bin/sh\ncase "$*" in *driver.c*) kill -9 $$;; esac\nexec cc "$@"'
        )
        cc.chmod(0o755)
        self.assertIn("lack of memory", self.primfuse(*COMPILE, "out", "--cc", cc, status=1).stderr)

    def test_a_full_disk_leaves_the_earlier_library(self):
        self.primfuse("compile", self.write("old.pf", "func m(x: f32[]) -> (y) { y = -x }"), "-o", "out")
        earlier = self.files_in("out")
        for room in (0, 7000, 14000, len(self.expected["libm.a"]) - 1):
            done = self.primfuse(
                *COMPILE, "out", env=self.env, status=1, preexec_fn=limit(resource.RLIMIT_FSIZE, room)
            )
            self.assertIn("File too large", done.stderr)
            self.assertTrue(self.files_in("out") == earlier)
            self.assertEqual(list((self.folder / "out").glob(".*")), [])
        self.expect_a_right_build()

    def test_a_file_that_cannot_be_written_leaves_the_earlier_library(self):
        self.write("m.pf", "func m(x: f32[]) -> (y) { y = -x }")
        for flag in ("--depfile=m.pf/m.d", "--benchmark-source=m.pf/m.cpp"):
            self.primfuse(*COMPILE, "expected", flag, status=1)
            self.assertTrue(self.files_in("expected") == self.expected)

    def test_builds_share_a_cache_that_is_then_damaged(self):
        for name, build in [(name, self.start(name)) for name in "abc"]:
            self.assertEqual(build.wait(), 0)
            self.assertTrue(self.files_in(name) == self.expected)
        for number, entry in enumerate((self.folder / "cache").iterdir()):
            whole = entry.read_bytes()
            entry.write_bytes([b"", whole[:-1], whole[:99] + b"?!" + whole[101:]][number % 3])
        self.expect_a_right_build()

    def test_the_cache_keeps_to_its_limit_and_to_its_own_files(self):
        cache = self.folder / "cache"
        cache.mkdir()
        foreign = "0123456789abcdef" * 2
        for name in [foreign, *(f"{i:032x}.pfcache" for i in range(5))]:
            (cache / name).write_bytes(bytes(600_000))
            os.utime(cache / name, (1, 1))
        self.primfuse("compile", "m.pf", "-o", "out", env=self.env | {"PRIMFUSE_CACHE_MB": "1"})
        self.assertLessEqual(sum(path.stat().st_size for path in cache.iterdir()), 1_600_000)
        self.assertTrue((cache / foreign).exists())
        self.primfuse(*COMPILE, "out", env={"PRIMFUSE_CACHE_MB": "lots"}, status=2)

    def test_a_long_build_shows_a_bar_only_at_a_terminal(self):
        slow_cc = self.folder / self.write(
            "slow-cc", '#!/bin/sh\n[ "$1" != --version ] || sleep 1\nexec cc "$@"'
        )
        slow_cc.chmod(0o755)
        command = [PRIMFUSE, *COMPILE, "out", "--cc", slow_cc]
        screen, terminal = pty.openpty()
        subprocess.run(command, cwd=self.folder, env=os.environ | self.env, stderr=terminal, check=True)
        os.write(terminal, b"end")
        self.assertRegex(os.read(screen, 4096), rb"\[#+ +\] 1 of 2 ")
        self.assertEqual(self.call(*command, "--name=other", env=self.env).stderr, "")


class Inputs(UserTest):
    def refuses(self, body, reason, parameters="x: f32[n]", before=""):
        self.write("m.pf", f"{before}func m({parameters}) -> (y) {{\n{body}\n}}")
        capped = limit(resource.RLIMIT_AS, 3 << 30)
        self.assertIn(reason, self.primfuse("show", "m.pf", status=1, timeout=60, preexec_fn=capped).stderr)

    def test_limits_are_refused_under_a_memory_cap(self):
        self.refuses("y = x", "16 axes", parameters=f"x: f32{[1] * 17}")
        self.refuses("y = " + "(" * 5000 + "x" + ")" * 5000, "nest")
        self.refuses("y = full([65536, 65536], 1.0)", "2147483647 elements")
        doubling = "func f0(x: f32[n]) -> (y) { y = softmax(softmax(x)) }\n" + "".join(
            f"func f{i + 1}(x: f32[n]) -> (y) {{ y = f{i}(f{i}(x)) }}\n" for i in range(17)
        )
        self.refuses("y = f17(x)", "1000000", before=doubling)

    def test_a_huge_constant_stays_a_computation(self):
        self.write("m.pf", "func m(x: f32[]) -> (y) { y = sum(sin(cast(arange(0, 2000000000), f32))) + x }")
        self.primfuse("show", "m.pf", timeout=60, preexec_fn=limit(resource.RLIMIT_AS, 2 << 30))

    def test_a_git_lfs_pointer_is_named_as_such(self):
        for name in ("m.pf", "m.onnx", "m.json", "w.npy"):
            self.write(name, "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n")
        self.write("good.pf", 'func m(x: f32[2]) -> (y) { y = x + load("w.npy") }')
        for name in ("m.pf", "m.onnx", "m.json", "good.pf"):
            self.assertIn("is a Git LFS pointer", self.primfuse("show", name, status=1).stderr)

    def test_ordinary_variations_read_the_same(self):
        text = '\ufeff# größe\r\nfunc m("größe": f32[n, 3]) -> (y) {\r\n\ty = -"größe"\r\n}\r\n'
        (self.folder / "mein Modell.PF").write_bytes(text.encode())
        x = np.arange(6, dtype=">f4").reshape(2, 3)
        for version in ((1, 0), (2, 0), (3, 0)):
            with open(self.folder / "die Größe.NPY", "wb") as file:
                np.lib.format.write_array(file, np.asfortranarray(x), version)
            self.primfuse("run", "mein Modell.PF", "--input", "größe=die Größe.NPY", "-o", "aus gabe")
            np.testing.assert_array_equal(np.load(self.folder / "aus gabe/y.npy"), -x)

    @unittest.skipUnless(shutil.which("dot"), "needs Graphviz")
    def test_names_stay_names_in_a_drawing(self):
        self.write("m.pf", r'func m(int: f32[2], "a*/b": f32[2]) -> ("x\"; y") { "x\"; y" = int + "a*/b" }')
        for stage in ("input", "kernels"):
            drawn = self.call(
                "dot", "-Tsvg", input=self.primfuse("show", "m.pf", "--dot", "--stage", stage).stdout
            )
            for name in (">int<", ">a*/b<", ">x&quot;; y<"):
                self.assertIn(name, drawn.stdout)


if __name__ == "__main__":
    unittest.main()
