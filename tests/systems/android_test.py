"""Android's code under qemu. Its own C library is not at hand, so the runtime gets glibc."""

import unittest

from system import SystemTest

GCC = "aarch64-linux-gnu-gcc"


class Android(SystemTest):
    def test_kernels_of_each_kind(self):
        self.check_sample("--target", "aarch64-android", "--cc", GCC, "--runner", "qemu-aarch64")

    def test_cmake_takes_the_target_from_the_toolchain(self):
        # Version 1 tells CMake that the toolchain file has set up the compiler.
        self.build(
            self.toolchain(
                system_name="Android", system_version=1, system_processor="aarch64", c_compiler=GCC
            )
        )
        self.call("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "build/caller")
        code = self.call("llvm-objdump", "--disassemble", "build/scale.primfuse/libscale.a").stdout
        kernels = [member for member in code.split("libscale.a(") if member.startswith("k")]
        self.assertTrue(kernels)
        self.assertNotRegex("".join(kernels), r"\b[xw]18\b")  # Android reserves that register.

    def test_an_unknown_system_is_refused(self):
        toolchain = self.toolchain(system_name="FreeBSD", system_processor="aarch64", c_compiler=GCC)
        self.assertIn(
            "primfuse has no target for FreeBSD aarch64", self.configure(toolchain, status=1).stderr
        )


if __name__ == "__main__":
    unittest.main()
