// A map kernel and a row kernel through each back end other than the default.
#include <cmath>

#include "aot/temporary_folder.h"
#include "frontends/files.h"
#include "frontends/text/text.h"
#include "tests/support/arrays.h"
#include "tests/support/compiled.h"
#include "tests/support/programs.h"

namespace primfuse {
namespace {

constexpr int rows = 67;
constexpr int cols = 133;
constexpr Tolerance tolerance = {.relative = 1e-5};

Array silu_f64(const Array& x) {
  return map_f64(x, [](double v) { return v / (1 + std::exp(-v)); });
}

Array softmax_f64(const Array& x) {
  std::vector<double> e = values_of(map_f64(x, [](double v) { return std::exp(v); }));
  std::vector<double> sums(rows);
  for (size_t i = 0; i < e.size(); ++i) sums[i / cols] += e[i];
  for (size_t i = 0; i < e.size(); ++i) e[i] /= sums[i / cols];
  return array_of(DType::f64, x.shape(), e);
}

struct KernelCase {
  std::string op;
  Array (*reference)(const Array&);
};

/// Runs the model on the file argv[1], in place.
constexpr std::string_view filter_source = R"(
#include <stdio.h>
#include "model.h"
static float x[ROWS * COLS], y[ROWS * COLS];
int main(int argc, char **argv) {
  const model_dims dims = {ROWS, COLS};
  const model_inputs inputs = {x};
  const model_outputs outputs = {y};
  FILE *file = fopen(argv[1], "r+b");
  return !file || fread(x, sizeof x, 1, file) != 1 || model_run(&dims, &inputs, &outputs, NULL) ||
         fseek(file, 0, SEEK_SET) || fwrite(y, sizeof y, 1, file) != 1 || fclose(file);
})";

class BackEnd : public testing::TestWithParam<KernelCase> {
 protected:
  Program program(const Bindings& bindings = {}) const {
    return parse_text(fmt::format("func f(x: f32[rows, cols]) -> (y) {{\n y = {}(x)\n}}", GetParam().op),
                      "f.pf", bindings);
  }

  const Array x = uniform({rows, cols}, -8, 8);
  const Array expected = GetParam().reference(x);
  CompileOptions options = test_options();
  TemporaryFolder folder;
};

TEST_P(BackEnd, RunsOnAarch64) {
  if (!has_program("aarch64-linux-gnu-gcc") || !has_program("qemu-aarch64")) {
    GTEST_SKIP() << "needs aarch64-linux-gnu-gcc and qemu-aarch64";
  }
  options.target = Target::aarch64;
  options.cc = {"aarch64-linux-gnu-gcc"};
  write_files(compile(program(), options).files, folder.path());
  write_file(folder / "main.c", filter_source);
  ASSERT_THAT(
      run_command({options.cc[0], "-static", fmt::format("-DROWS={}", rows), fmt::format("-DCOLS={}", cols),
                   "-o", folder / "main", folder / "main.c", folder / "libmodel.a", "-lm", "-lpthread"}),
      Succeeded());

  write_file(folder / "data", {reinterpret_cast<const char*>(x.bytes().data()), x.bytes().size()});
  ASSERT_THAT(run_command({"qemu-aarch64", folder / "main", folder / "data"}), Succeeded());
  Array y(DType::f32, x.shape());
  InputFile(folder / "data").read(0, y.bytes());
  EXPECT_THAT(y, IsClose(expected, tolerance));
}

TEST_P(BackEnd, GivesPtxThatAssembles) {
  options.target = Target::cuda;
  options.warn = [](const std::string& text) { EXPECT_THAT(text, testing::HasSubstr("no host library")); };
  const Library library = compile(program(), options);
  ASSERT_EQ(library.files.size(), 1);
  EXPECT_THAT(library.files[0].contents, testing::HasSubstr(".entry"));

  if (!has_program("ptxas")) GTEST_SKIP() << "needs ptxas";
  write_files(library.files, folder.path());
  EXPECT_THAT(run_command({"ptxas", "--gpu-name=sm_80", "-o", folder / "k0.cubin", folder / "model_k0.ptx"}),
              Succeeded());
}

TEST_P(BackEnd, RunsUnderAdams2019) {
  options.scheduler = Scheduler::adams2019;
  const Compiled model(program({.dims = {{"rows", {rows, rows}}, {"cols", {cols, cols}}}}), options);
  EXPECT_THAT(model(x), IsClose(expected, tolerance));
}

TEST_P(BackEnd, GetsOurScheduleIfAnAutoschedulerRunsOutOfTime) {
  std::string warning;
  options.name = "hurried";  // So that no other test leaves the finished schedule in the cache.
  options.scheduler = Scheduler::adams2019;
  options.autoscheduler_time_limit = {};
  options.warn = [&](const std::string& text) { warning = text; };
  EXPECT_THAT(Compiled(program(), options)(x), IsClose(expected, tolerance));
  EXPECT_THAT(warning, testing::EndsWith("gets the auto schedule, because adams2019 ran out of time"));
}

INSTANTIATE_TEST_SUITE_P(Kernels, BackEnd,
                         testing::Values(KernelCase{"silu", silu_f64}, KernelCase{"softmax", softmax_f64}),
                         [](const auto& test) { return test.param.op; });

}  // namespace
}  // namespace primfuse
