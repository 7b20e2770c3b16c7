"""What a library promises the program around it."""

import ctypes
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
