"""Installs the wheel that the argument names into a new environment, and uses it from an empty folder."""

import os
import sys
import unittest
from pathlib import Path

from user import UserTest

WHEEL = Path(sys.argv.pop()).absolute()


class Wheel(UserTest):
    def test_the_examples_of_the_readme_run(self):
        environment = self.folder / "environment"
        self.call(sys.executable, "-m", "venv", environment)
        self.call(environment / "bin/pip", "install", "--quiet", WHEEL)
        env = {"PATH": os.pathsep.join([str(environment / "bin"), os.environ["PATH"]])}
        self.assertGreaterEqual(self.follow_page("README.md", env), 4)
        self.assertGreaterEqual(self.follow_page("docs/python.md", env), 1)
        self.assertGreaterEqual(self.follow_page("docs/gradients.md", env), 1)
        (package,) = environment.glob("lib/*/site-packages/primfuse")
        for binary in (package / "bin/primfuse", *package.glob("_native*.so")):
            for line in self.call("ldd", binary).stdout.splitlines():
                if "libfmt" in line or "libprotobuf" in line:
                    self.assertIn(str(package), line)
        self.assertIn(
            "torch_dynamo_backends", next(package.parent.glob("primfuse-*/entry_points.txt")).read_text()
        )
        self.assertIn(str(environment), (self.folder / "build/CMakeCache.txt").read_text())

        # A graph in C++ needs the wheel's headers and libraries too.
        self.write("graph.cpp", '#include "primfuse/builder.h"\n' + GRAPH)
        with (self.folder / "CMakeLists.txt").open("a") as project:
            project.write("enable_language(CXX)\nprimfuse_add_library(triple GRAPH graph.cpp TARGET host)\n")
        self.call("cmake", "--build", "build", env=env)
        self.assertTrue(list(self.folder.rglob("libtriple.a")))


GRAPH = 'void primfuse::build_graph(Graph& g) { g.output("y", g.input("x", {DType::f32, {2}}) * 3); }\n'

if __name__ == "__main__":
    unittest.main()
