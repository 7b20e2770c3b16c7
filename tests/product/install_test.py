"""Installs the build, and uses it from an empty folder. The arguments are cmake and the build folder."""

import os
import sys
import unittest
from pathlib import Path

from user import ROOT, UserTest

BUILD, CMAKE = sys.argv.pop(), sys.argv.pop()


class Installed(UserTest):
    def setUp(self):
        super().setUp()
        self.call(CMAKE, "--install", BUILD, "--prefix", self.folder / "staged")
        prefix = (self.folder / "staged").rename(self.folder / "moved")
        self.env = {
            "PATH": os.pathsep.join([str(prefix / "bin"), str(Path(CMAKE).parent), os.environ["PATH"]]),
            "PYTHONPATH": f"{BUILD}/python",  # Only the wheel installs that package.
        }

    def test_the_examples_of_the_readme_run(self):
        self.assertGreaterEqual(self.follow_page("README.md", self.env), 3)
        self.assertIn(str(self.folder / "moved"), (self.folder / "build/CMakeCache.txt").read_text())

    def test_the_other_pages_show_real_output(self):
        for page in ("architecture", "sizes", "tutorial"):
            self.assertGreater(self.follow_page(f"docs/{page}.md", self.env), 0, page)

    def test_only_the_public_headers_are_installed(self):
        def headers(folder):
            return {path.relative_to(folder) for path in folder.rglob("*.h")}

        self.assertEqual(headers(self.folder / "moved"), {"include" / h for h in headers(ROOT / "include")})

    def test_a_project_uses_graphs_states_and_external_weights(self):
        self.write(
            "CMakeLists.txt",
            """cmake_minimum_required(VERSION 3.22)
            project(app C CXX)
            find_package(primfuse 0.1 REQUIRED)
            primfuse_add_library(step GRAPH step.cpp STATES h=next WEIGHTS external TARGET host)
            add_executable(app main.c)
            target_link_libraries(app PRIVATE step)
            target_compile_definitions(app PRIVATE PATH="$<TARGET_PROPERTY:step,PRIMFUSE_WEIGHTS>")""",
        )
        self.write(
            "step.cpp",
            """#include "decomp/ops.h"
            #include "decomp/rules.h"
            #include "primfuse/builder.h"
            void primfuse::build_graph(Graph& graph) {
              graph.output("next", graph.input("h", {DType::f32, {2}}) * 3);
            }""",
        )
        self.write(
            "main.c",
            """#include "step.h"
            int main(void) {
              float h[2] = {1, 2};
              pf_options options = {.weights_path = PATH};
              if (step_create(&options, &options.instance) != PF_OK) return 1;
              for (int i = 0; i < 2; ++i) step_run(NULL, &(step_inputs){h}, &(step_outputs){h}, &options);
              step_destroy(options.instance);
              return h[1];
            }""",
        )
        self.call(CMAKE, "-B", "build", f"-DCMAKE_PREFIX_PATH={self.folder / 'moved'}")
        self.call(CMAKE, "--build", "build")
        self.call("build/app", status=18)


class Fetched(UserTest):
    def test_a_project_that_fetches_primfuse_installs_none_of_it(self):
        """It only plans the build, which would take minutes."""
        self.write("m.pf", "func m(x: f32[]) -> (y) { y = -x }")
        self.write(
            "CMakeLists.txt",
            f"""cmake_minimum_required(VERSION 3.28)
            project(app C)
            include(FetchContent)
            FetchContent_Declare(primfuse SOURCE_DIR [[{ROOT}]])
            FetchContent_MakeAvailable(primfuse)
            primfuse_add_library(negate MODEL m.pf)""",
        )
        self.call(CMAKE, "-B", "build", f"-DPython3_EXECUTABLE={sys.executable}")
        self.call(CMAKE, "--install", "build", "--prefix", self.folder / "prefix")
        self.assertFalse((self.folder / "prefix").exists())


if __name__ == "__main__":
    unittest.main()
