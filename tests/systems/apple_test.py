"""Libraries for macOS and iOS. Nothing here runs them, so they are only linked."""

import re
import unittest
from pathlib import Path

import ziglang
from system import AOT, SystemTest

ZIG = Path(ziglang.__file__).with_name("zig")
LIBC = ZIG.parent / "lib/libc"
STUBS = LIBC / "darwin/libSystem.tbd"


class Apple(SystemTest):
    def link(self, system, processor, triple):
        """Builds both models through CMake, with an SDK that has only the C library's headers."""
        sdk = self.folder / processor / {"Darwin": "MacOSX.sdk", "iOS": "iPhoneOS.sdk"}[system]
        (sdk / "usr").mkdir(parents=True)
        (sdk / "usr/include").symlink_to(LIBC / "include/any-darwin-any")
        compiler = (
            str(ZIG),
            "clang",
            f"--target={processor}-apple-{triple}11",
            f"-isystem{ZIG.parent}/lib/include",
        )
        self.configure(
            self.toolchain(
                system_name=system,
                osx_architectures=processor,
                osx_sysroot=sdk,
                c_compiler=";".join(compiler),
                try_compile_target_type="STATIC_LIBRARY",
                install_name_tool="true",
            )
        )
        self.call("cmake", "--build", "build", "--target", "scale", "lookup")
        archives = list(self.folder.glob("build/*.primfuse/*.a"))
        self.call(
            *compiler,
            "-isysroot",
            sdk,
            *(f"-I{archive.parent}" for archive in archives),
            "-c",
            AOT / "caller.c",
        )
        platform = "-arch", processor, "-platform_version", triple, "11.0", "13.0", "-fatal_warnings"
        # The stubs are for macOS and for a newer linker, so the imports are looked up in them by name.
        self.call(
            "lld",
            "-flavor",
            "darwin",
            *platform,
            "-undefined",
            "dynamic_lookup",
            "caller.o",
            "-all_load",
            *archives,
        )
        imports = self.imports_of(*archives) - {"___dso_handle"}
        self.assertIn("_dispatch_semaphore_wait", imports)
        self.assertEqual(imports - set(re.findall(r"[\w$]+", STUBS.read_text())), set())

    def test_two_models_link_whole_for_macos(self):
        for processor in ("arm64", "x86_64"):
            self.link("Darwin", processor, "macos")

    def test_two_models_link_whole_for_ios(self):
        self.link("iOS", "arm64", "ios")

    def test_a_compiler_for_the_other_system_is_refused(self):
        flags = "--target", "aarch64-ios", "--cc", f"{ZIG} cc -target aarch64-macos.11.0"
        self.assertIn(
            "needs objects for aarch64 iOS",
            self.primfuse("compile", AOT / "scale.pf", "-o", ".", *flags, status=2).stderr,
        )

    def test_a_universal_build_is_refused(self):
        toolchain = self.toolchain(
            system_name="Darwin",
            osx_architectures="arm64;x86_64",
            c_compiler="clang",
            c_compiler_forced="ON",
            install_name_tool="true",
        )
        self.assertIn(
            "primfuse has no target for Darwin arm64;x86_64", self.configure(toolchain, status=1).stderr
        )


if __name__ == "__main__":
    unittest.main()
