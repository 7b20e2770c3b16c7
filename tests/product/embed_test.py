"""What a library promises the program around it."""

import ctypes
import os
import shutil
import unittest

from user import HERE, LIBRARIES, UserTest

ALLOCATORS_AND_LOCKS = "malloc calloc realloc free posix_memalign pthread_mutex_lock pthread_once sem_wait"


class Embed(UserTest):
    def build(self, source, *link_flags, compile_flags=()):
        self.primfuse("compile", HERE / "block.pf", "-o.", "--dim=n=1..70", "--target=host", *compile_flags)
        self.call("cc", "-I.", HERE / source, "libblock.a", "-o", "app", *link_flags, *LIBRARIES)

    def test_a_call_on_one_thread_needs_only_its_constant_workspace(self):
        wraps = [f"-Wl,--wrap={f},--defsym=__wrap_{f}=forbidden" for f in ALLOCATORS_AND_LOCKS.split()]
        self.build("no_system_calls.c", *wraps)
        done = self.call("./app", status=None)
        if done.returncode == 77:
            self.skipTest("needs seccomp")
        self.assertEqual(done.returncode, 0)

    def test_many_threads_call_at_once_without_a_race(self):
        self.build("many_threads.c", "-fsanitize=thread", compile_flags=["--cc-flag=-fsanitize=thread"])
        # ThreadSanitizer cannot cope with the address randomization of newer kernels.
        fixed = ["setarch", "-R"] if self.call("setarch", "-R", "true", status=None).returncode == 0 else []
        self.assertEqual(self.call(*fixed, "./app", env={"PRIMFUSE_NUM_THREADS": "3"}).stderr, "")

    def test_the_first_callers_cpu_and_float_mode_leave_no_trace(self):
        self.build("host_state.c")
        self.assertEqual(self.call("./app", env={"PRIMFUSE_NUM_THREADS": "3"}).stdout, "3")
        # With its files wrapped, no quota of this machine applies.
        self.write("no_files.c", "int __wrap_open(const char *path, int flags) { return -1; }")
        self.build("host_state.c", "no_files.c", "-Wl,--wrap=open")
        self.assertEqual(
            int(self.call("./app", env={"PRIMFUSE_NUM_THREADS": ""}).stdout), len(os.sched_getaffinity(0))
        )

    def test_the_pool_counts_any_number_of_cpus_within_the_quota(self):
        wraps = {"sched_getaffinity": "affinity_there", "open": "open_there"}
        self.build(
            "other_machine.c", *(f"-Wl,--wrap={f},--defsym=__wrap_{f}={to}" for f, to in wraps.items())
        )
        (self.folder / "proc/self").mkdir(parents=True)
        version_1 = "5:cpuset:/a\n4:cpuacct,cpu:/docker/1\n0::/\n"
        for groups, files, threads in (
            ("", {}, 1500),
            ("0::/a/b\n", {"a/b/cpu.max": "max 100000\n"}, 1500),
            ("0::/a/b\n", {"a/b/cpu.max": "250000 100000\n", "c/cpu.max": "1000 1000\n"}, 3),
            ("0::/a/b\n", {"a/b/cpu.max": "800000 100000\n", "a/cpu.max": "100000 50000\n"}, 2),
            ("0::/\n", {"cpu.max": "1000 100000\n"}, 1),
            (version_1, {"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
            (version_1, {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1500),
        ):
            self.write("proc/self/cgroup", groups)
            shutil.rmtree(self.folder / "sys", ignore_errors=True)
            for name, text in files.items():
                (self.folder / "sys/fs/cgroup" / name).parent.mkdir(parents=True, exist_ok=True)
                self.write(f"sys/fs/cgroup/{name}", text)
            self.assertEqual(self.call("./app", env={"PRIMFUSE_NUM_THREADS": ""}).stdout, str(threads), files)

    def test_two_models_link_into_a_shared_library(self):
        for name, body in (("twice", "x + x"), ("square", "x * x")):
            self.primfuse(
                "compile", self.write("m.pf", f"func {name}(x: f32[]) -> (y) {{ y = {body} }}"), "-o."
            )
        source = """#include "twice.h"
            #include "square.h"
            float both(float x) {
              float y, z;
              twice_run(NULL, &(twice_inputs){&x}, &(twice_outputs){&y}, NULL);
              square_run(NULL, &(square_inputs){&y}, &(square_outputs){&z}, NULL);
              return z;
            }"""
        flags = ("-shared", "-fPIC", "-Wl,-z,defs", "-L.", "-ltwice", "-lsquare")
        self.call("cc", self.write("both.c", source), "-o", "both.so", *flags, *LIBRARIES)
        both = ctypes.CDLL(str(self.folder / "both.so")).both
        both.restype = ctypes.c_float
        self.assertEqual(both(ctypes.c_float(3)), 36)

    def test_a_program_with_one_kernel_is_small(self):
        self.primfuse("compile", self.write("m.pf", "func m(x: f32[n, d]) -> (y) { y = softmax(x) }"), "-o.")
        source = self.write("main.c", '#include "m.h"\nint main(void) { return m_run(0, 0, 0, 0); }')
        self.call("cc", "-s", source, "libm.a", "-o", "app", *LIBRARIES)
        self.assertLess((self.folder / "app").stat().st_size, 100_000)


if __name__ == "__main__":
    unittest.main()
