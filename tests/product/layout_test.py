"""The folders keep the shape that docs/architecture.md describes."""

import re
import unittest
from collections import Counter

from user import ROOT

# A folder may include only those before it.
PIPELINE = "runtime ir decomp frontends machine passes generators schedules aot measure cli".split()  # noqa: SIM905
PUBLIC = ROOT / "include/primfuse"


def code_in(folder):
    return [path for path in folder.rglob("*") if path.suffix in (".c", ".cpp", ".h")]


def includes(path):
    return re.findall(r'^#include "(\w+/.*)"', path.read_text(), re.M)


class Layout(unittest.TestCase):
    def test_includes_run_one_way(self):
        for position, folder in enumerate(PIPELINE):
            files = code_in(ROOT / folder) + code_in(PUBLIC / folder)
            self.assertTrue(files, folder)
            allowed = PIPELINE[: position + 1] + (["primfuse"] if folder == "cli" else [])
            for path in files:
                for header in includes(path):
                    self.assertIn(header.split("/")[0], allowed, f"{path} includes {header}")

    def test_public_headers_include_only_one_another(self):
        for path in code_in(PUBLIC):
            for header in includes(path):
                self.assertTrue((PUBLIC / header).exists(), f"{path} includes {header}")

    def test_few_files_call_the_system(self):
        system = re.compile(r"^#include <(unistd|fcntl|dlfcn|poll|sched|pthread|windows|sys/\w+)\.h>", re.M)
        files = [path for top in PIPELINE for path in code_in(ROOT / top) if system.search(path.read_text())]
        callers = {str(path.relative_to(ROOT)) for path in files if path.parent != ROOT / "runtime/system"}
        processes_and_files = {"aot/workers/process.cpp", "aot/workers/coprocess.cpp", "frontends/files.cpp"}
        loaders = {"aot/run/executable.cpp", "schedules/autoschedulers.cpp"}
        cuda = {"runtime/gpu_driver.c", "runtime/gpu_instance.c"}
        self.assertEqual(callers - processes_and_files - loaders - cuda, {"aot/run/harness_main.c"})

    def test_no_folder_is_a_pile(self):
        counts = Counter(path.parent for top in [*PIPELINE, "include"] for path in code_in(ROOT / top))
        self.assertEqual({folder: count for folder, count in counts.items() if count > 25}, {})


if __name__ == "__main__":
    unittest.main()
