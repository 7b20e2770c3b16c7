"""Libraries for Windows, under Wine."""

import os
import subprocess
import unittest

import numpy as np
from system import AOT, PACKAGE, SystemTest

GCC = "x86_64-w64-mingw32-gcc"
os.environ |= {
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
    "PRIMFUSE_NUM_THREADS": "2",
}
os.environ |= {"WINEPREFIX": str(PACKAGE / "wine"), "LC_ALL": "C.UTF-8"}

# Microsoft's C libraries and MinGW's all have these.
C_IMPORTS = """_aligned_free _aligned_malloc _fltused atexit free malloc memcmp memcpy memmove memset
strcmp strlen strncat strtol"""

PLUGIN = """#include "scale.h"
__declspec(dllexport) int work(int threads) {
  static float x[600 * 600] = {1}, y[600 * 600];
  const pf_options options = {.threads = threads};
  return scale_run(&(scale_dims){600, 600}, &(scale_inputs){x}, &(scale_outputs){y}, &options);
}"""

# It prints whether the DLL is still there after each round.
HOST = """#include <stdio.h>
#include <windows.h>
int main(void) {
  for (int threads = 1; threads <= 3; ++threads) {
    HMODULE plugin = LoadLibraryA("plugin.dll");
    if (((int (*)(int))GetProcAddress(plugin, "work"))(threads) != 0 || !FreeLibrary(plugin)) return 1;
    printf("%d", GetModuleHandleA("plugin.dll") != NULL);
  }
}"""

# With no start-up code, it needs only what the archives import.
BARE = """#include "lookup.h"
#include "scale.h"
int _fltused;
int atexit(void (*function)(void)) { return !function; }
__declspec(dllimport) void ExitProcess(unsigned);
void start(void) {
  static float x[600 * 600] = {1}, y[600 * 600], found[2];
  int64_t at[2] = {2, 0};
  pf_status status = scale_run(&(scale_dims){600, 600}, &(scale_inputs){x}, &(scale_outputs){y}, NULL);
  status |= lookup_run(NULL, &(lookup_inputs){at}, &(lookup_outputs){found}, NULL);
  ExitProcess(status ? 1 : (unsigned)(found[0] + y[0]));
}"""

REAL_TIME = """#include <stdio.h>
#include <windows.h>
#include "scale.h"
int main(void) {
  static float x[4] = {1}, y[4];
  static char workspace[1 << 16];
  const pf_options options = {.workspace = workspace, .workspace_bytes = sizeof workspace, .threads = 1};
  HeapAlloc(GetProcessHeap(), 0, 0x7771);
  const pf_status status = scale_run(&(scale_dims){2, 2}, &(scale_inputs){x}, &(scale_outputs){y}, &options);
  HeapAlloc(GetProcessHeap(), 0, 0x7772);
  return puts(pf_status_message(status)) < 0 || status;
}"""


def setUpModule():
    # Wine's own processes would keep the pipes of the first program open.
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    (PACKAGE / "wine").mkdir(exist_ok=True)
    subprocess.run(["wineserver", "--persistent=60"], **quiet)
    unittest.addModuleCleanup(subprocess.run, ["wineserver", "--kill"])
    subprocess.run(["wine", "wineboot"], check=True, **quiet)


class Windows(SystemTest):
    def compile(self, *models):
        for model in models:
            self.primfuse("compile", AOT / f"{model}.pf", "-o", ".", "--target", "x86-64-windows")

    def test_two_models_through_cmake(self):
        self.build(PACKAGE / "x86_64-w64-mingw32.cmake")
        for cap in ("", "avx2", "sse41"):
            self.call("wine", "build/caller.exe", env={"PRIMFUSE_ISA": cap})

    def test_kernels_of_each_kind(self):
        self.check_sample("--target", "x86-64-windows", "--runner", "wine")

    def test_external_weights(self):
        self.check_external_weights("x86-64-windows", GCC, ["wine"])

    def test_a_dll_unloads_unless_it_has_started_threads(self):
        self.compile("scale")
        self.call(GCC, "-shared", self.write("plugin.c", PLUGIN), "libscale.a", "-o", "plugin.dll")
        self.call(GCC, self.write("host.c", HOST), "-o", "host.exe")
        self.assertEqual(self.call("wine", "host.exe", timeout=60).stdout, "011")

    def test_the_first_call_allocates_nothing(self):
        self.compile("scale")
        self.call(GCC, self.write("main.c", REAL_TIME), "libscale.a", "-o", "main.exe")
        trace = self.call("wine", "main.exe", env={"WINEDEBUG": "-all,+heap"}).stderr
        self.assertRegex(trace, r"size 0x7771.*\n.*size 0x7772")

    def test_a_program_links_beside_a_dll_that_exports_all(self):
        self.compile("scale", "lookup")
        self.call(
            GCC,
            "-shared",
            "-Wl,-u,lookup_run,-u,pf_status_message,--out-implib,libp.dll.a",
            "liblookup.a",
            "-o",
            "p.dll",
        )
        self.call(GCC, self.write("main.c", REAL_TIME), "libp.dll.a", "libscale.a", "-o", "main.exe")
        self.call("wine", "main.exe")

    def test_sin_and_cos_of_huge_angles(self):
        nearest_to_a_quarter = 6381956970095103 * 2.0**797
        x = np.r_[
            np.geomspace(2.0**20, 1.7e308, 5000), nearest_to_a_quarter, np.pi * 2.0 ** np.arange(20, 60)
        ]
        x = np.r_[x, -x]
        np.save(self.folder / "x.npy", np.r_[x, np.inf])
        model = self.write("m.pf", "func m(x: f64[n]) -> (y) { y = stack([sin(x), cos(x)]) }")
        self.primfuse(
            "run", model, "--input=x=x.npy", "-o", ".", "--target", "x86-64-windows", "--runner", "wine"
        )
        y, exact = (
            np.load(self.folder / "y.npy"),
            np.stack([f(x.astype(np.longdouble)) for f in (np.sin, np.cos)]),
        )
        self.assertLess(np.abs((y[:, :-1] - exact) / np.spacing(exact.astype("d"))).max(), 1.5)
        self.assertTrue(np.isnan(y[:, -1]).all())

    def test_microsofts_rules(self):
        self.compile("scale", "lookup")
        of_c = {
            name
            for name in self.imports_of("libscale.a", "liblookup.a")
            if not name.removeprefix("__imp_")[0].isupper()
        }
        self.assertLessEqual(of_c, set(C_IMPORTS.split()))
        cl = "clang", "--driver-mode=cl", "/W4", "/WX", "/GS-", "/Zl", "-Xclang", "-ffreestanding"
        for language in ("/TC", "/TP"):
            self.call(*cl, language, "/Zs", "--", self.write("header.c", '#include "scale.h"\n'))
        self.call(*cl, "/c", "--", self.write("bare.c", BARE))
        system = [
            self.call(GCC, f"-print-file-name=lib{name}.a").stdout.strip() for name in ("kernel32", "ucrt")
        ]
        self.call(
            "lld-link", "/entry:start", "/subsystem:console", "bare.obj", "libscale.a", "liblookup.a", *system
        )
        self.call("wine", "bare.exe", status=31)

    def test_names_that_windows_h_defines(self):
        self.primfuse(
            "compile", self.write("m.pf", "func m(small: f32[IN]) -> (OUT) { OUT = small }"), "-o", "."
        )
        self.call(
            GCC, "-fsyntax-only", self.write("m.c", '#include <windows.h>\n#include "m.h"\nvoid f(IN int x);')
        )


if __name__ == "__main__":
    unittest.main()
