// primfuse_add_library in a project of its own, which finds this build as a package.
#include <regex>

#include "aot/workers/temporary_folder.h"
#include "frontends/files.h"
#include "frontends/npy.h"
#include "tests/support/arrays.h"
#include "tests/support/programs.h"

namespace primfuse {
namespace {

constexpr std::string_view project_text = R"(
cmake_minimum_required(VERSION 3.22)
project(consumer C)
find_package(primfuse REQUIRED)
primfuse_add_library(affine MODEL affine.pf DIMS n=2 CONSTS bias=bias.npy OUTPUTS y)
add_executable(app main.c)
target_link_libraries(app PRIVATE affine)
)";

constexpr std::string_view main_text = R"(
#include <stdio.h>
#include "affine.h"
int main(void) {
  float x[2] = {1, 2}, y[2];
  const affine_inputs inputs = {x};
  const affine_outputs outputs = {y};
  if (affine_run(NULL, &inputs, &outputs, NULL) != PF_OK) return 1;
  printf("%g %g", y[0], y[1]);
  return 0;
})";

constexpr bool has_ninja = std::string_view(CMAKE_GENERATOR) == "Ninja";

class Package : public testing::Test {
 protected:
  Package() {
    std::filesystem::create_directory(source);
    write_file(source / "CMakeLists.txt", project_text);
    write_file(source / "main.c", main_text);
    write_file(
        source / "affine.pf",
        "func f(x: f32[n], bias: f32[n]) -> (z, y) {\n  z = -x\n  y = x * load(\"weight.npy\") + bias\n}\n");
    write_npy(source / "weight.npy", array_of(DType::f32, {2}, {10, 20}));
    write_npy(source / "bias.npy", array_of(DType::f32, {2}, {1, 3}));
  }

  Outcome configure(const Command& settings = {}, const std::string& generator = CMAKE_GENERATOR) const {
    return run_command(concatenated({CMAKE_COMMAND, "-S", source, "-B", binary, "-G", generator,
                                     fmt::format("-DCMAKE_MAKE_PROGRAM={}", CMAKE_MAKE_PROGRAM),
                                     fmt::format("-Dprimfuse_DIR={}", PACKAGE_FOLDER)},
                                    settings));
  }
  Outcome build() const { return run_command({CMAKE_COMMAND, "--build", binary}); }

  TemporaryFolder folder;
  std::filesystem::path source = folder / "my source";
  std::filesystem::path binary = folder / "my build";
};

TEST_F(Package, RebuildsWhenAWeightFileChanges) {
  ASSERT_THAT(configure(), Succeeded());
  ASSERT_THAT(build(), Succeeded());
  EXPECT_EQ(run_command({binary / "app"}).output, "11 43");
  EXPECT_THAT(build().output, testing::Not(testing::HasSubstr("with primfuse")));

  write_npy(source / "weight.npy", array_of(DType::f32, {2}, {30, 40}));
  ASSERT_THAT(build(), Succeeded());
  EXPECT_EQ(run_command({binary / "app"}).output, "31 83");
}

TEST_F(Package, ExportsTheCompilerAsALibrary) {
  write_file(source / "CMakeLists.txt", R"(
cmake_minimum_required(VERSION 3.22)
project(consumer C CXX)
find_package(primfuse REQUIRED COMPONENTS compiler)
add_executable(app main.cpp)
target_link_libraries(app PRIVATE primfuse::compiler))");
  write_file(source / "main.cpp", R"(
#include "primfuse/compiler.h"
int main(int, char** argv) {
  const primfuse::Program program = primfuse::load_model(argv[1]);
  std::puts(print_text(decompose(program.graph, program.rules, {}, {"pd_op.neg"})).c_str());
})");
  ASSERT_THAT(configure(), Succeeded());
  ASSERT_THAT(build(), Succeeded());
  EXPECT_THAT(run_command({binary / "app", source / "affine.pf"}).output,
              testing::AllOf(testing::HasSubstr("= prim.negate("), testing::HasSubstr("= multiply(")));
}

TEST_F(Package, TakesATuningFileAndMakesABenchmark) {
  write_file(source / "CMakeLists.txt", R"(
cmake_minimum_required(VERSION 3.22)
project(consumer C CXX)
find_package(primfuse REQUIRED)
primfuse_add_library(gelu MODEL gelu.pf HINTS n=50 TUNING gelu.tuning BENCHMARK))");
  write_file(source / "gelu.pf", "func f(x: f16[n, 8], i: i64[2]) -> (y) { y = gelu(gather(x, i)) }");
  write_file(source / "gelu.tuning", "primfuse-tuning 1\nneon 00 interleave=2\n");
  ASSERT_THAT(configure(), Succeeded());
  EXPECT_THAT(build().output, testing::HasSubstr("skipping 1 tuning entry"));
  EXPECT_THAT(run_command({binary / "gelu_benchmark"}).output,
              testing::ContainsRegex("gelu/n:50/real_time +[0-9.]+ us"));
}

TEST_F(Package, QuantizesAllButTheWeightsThatAreKeptWide) {
  write_file(source / "CMakeLists.txt", R"(
cmake_minimum_required(VERSION 3.22)
project(consumer C)
find_package(primfuse REQUIRED)
primfuse_add_library(sums MODEL sums.pf CONSTS rounded=w.npy exact=w.npy QUANTIZE bf16 KEEP_WIDE ex* TARGET host)
add_executable(app main.c)
target_link_libraries(app PRIVATE sums))");
  write_file(source / "sums.pf", R"(func f(i: i64[1], rounded: f32[65, 64], exact: f32[65, 64]) -> (y) {
  y = concat([max(gather(rounded, i), axis=[1]), max(gather(exact, i), axis=[1])])
})");
  Array weights(DType::f32, {65, 64});
  weights.set(0, Scalar::real(257));
  write_npy(source / "w.npy", weights);
  write_file(source / "main.c", R"(
#include <stdio.h>
#include "sums.h"
int main(void) {
  int64_t i = 0;
  float y[2];
  if (sums_run(NULL, &(sums_inputs){&i}, &(sums_outputs){y}, NULL) != PF_OK) return 1;
  printf("%g %g", y[0], y[1]);
})");
  ASSERT_THAT(configure(), Succeeded());
  ASSERT_THAT(build(), Succeeded());
  EXPECT_EQ(run_command({binary / "app"}).output, "256 257");
}

TEST_F(Package, FollowsTheToolchainAndBuildsAGraphsBuilderForTheHost) {
  if (!has_program("aarch64-linux-gnu-gcc") || !has_program("qemu-aarch64")) {
    GTEST_SKIP() << "needs aarch64-linux-gnu-gcc and qemu-aarch64";
  }
  write_file(source / "CMakeLists.txt", std::string(project_text) + R"(
primfuse_add_library(negate GRAPH negate.cpp)
target_link_libraries(app PRIVATE negate -Wl,--require-defined=negate_run))");
  write_file(source / "negate.cpp", R"(
#include "primfuse/builder.h"
void primfuse::build_graph(Graph& graph) { graph.output("y", -graph.input("x", {DType::f32, {2}})); })");
  ASSERT_THAT(configure({"--toolchain", PACKAGE_FOLDER "/aarch64-linux-gnu.cmake",
                         "-DCMAKE_EXE_LINKER_FLAGS=-static"},
                        has_ninja ? "Ninja Multi-Config" : CMAKE_GENERATOR),
              Succeeded());
  ASSERT_THAT(build(), Succeeded());
  EXPECT_EQ(run_command({"qemu-aarch64", binary / (has_ninja ? "Debug/app" : "app")}).output, "11 43");
}

TEST_F(Package, IsWholeOnceTheCommandIsBuilt) {
  if (!has_ninja) GTEST_SKIP() << "needs Ninja";
  const std::string commands =
      run_command({CMAKE_MAKE_PROGRAM, "-C", PACKAGE_FOLDER, "-t", "commands", "primfuse"}).output;
  const std::string exported = read_file(PACKAGE_FOLDER "/primfuseBuilderTargets.cmake");
  const std::regex archive(R"(libprimfuse_\w+\.a)");
  std::sregex_iterator match(exported.begin(), exported.end(), archive);
  ASSERT_NE(match, std::sregex_iterator());
  for (; match != std::sregex_iterator(); ++match)
    EXPECT_TRUE(commands.find(match->str()) != commands.npos) << match->str();
}

TEST_F(Package, MakesACudaLibraryWhoseProgramStartsWithoutADriver) {
  std::string project(project_text);
  write_file(source / "CMakeLists.txt", project.insert(project.find("OUTPUTS y"), "TARGET cuda "));
  write_file(source / "main.c", R"(
#include "affine.h"
int main(void) {
  pf_instance* instance;
  const pf_status status = affine_create(NULL, &instance);
  affine_destroy(instance);
  return status != PF_OK && status != PF_ERROR_NO_GPU;
})");
  ASSERT_THAT(configure(), Succeeded());
  ASSERT_THAT(build(), Succeeded());
  EXPECT_THAT(run_command({binary / "app"}), Succeeded());
}

}  // namespace
}  // namespace primfuse
