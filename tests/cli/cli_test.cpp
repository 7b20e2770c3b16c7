#include "aot/workers/temporary_folder.h"
#include "frontends/files.h"
#include "frontends/npy.h"
#include "tests/support/arrays.h"
#include "tests/support/programs.h"

namespace primfuse {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

std::string func(std::string_view parameters, std::string_view value) {
  return fmt::format("func f({}) -> (y) {{\n  y = {}\n}}\n", parameters, value);
}

class Cli : public testing::Test {
 protected:
  Cli() {
    write_file(folder / "relu.pf", func("x: f32[n]", "relu(x)"));
    write_file(folder / "add.pf", func("x: f32[n], w: f32[m]", "x + w"));
    write_file(folder / "syntax.pf", func("x: f32[n]", "relu(x) )"));
    write_file(folder / "unknown.pf", func("x: f32[n]", "rsqr(x)"));
    write_file(folder / "shapes.pf", func("a: f32[2], b: f32[3]", "a + b"));
    write_file(folder / "cut.pf", "func f(x: f32[n]) -> (y) {\n  y = re");
    write_file(folder / "cut.onnx", "\x08\x08\x3a\x7f\x0a");
    write_npy(folder / "x.npy", array_of(DType::f32, {3}, {-1, 0, 2}));
    write_npy(folder / "pair.npy", Array(DType::f32, {2}));
    write_npy(folder / "f64.npy", Array(DType::f64, {3}));
    write_npy(folder / "i32.npy", Array(DType::i32, {3}));
    write_npy(folder / "matrix.npy", Array(DType::f32, {3, 1}));
    write_file(folder / "cut.npy", read_file(folder / "x.npy").substr(0, 70));
  }

  /// Runs in the folder.
  Outcome primfuse(const Command& arguments) const {
    return run_processes({{[&] {
      std::filesystem::current_path(folder.path());
      exec(concatenated({PRIMFUSE_COMMAND}, arguments));
    }}})[0];
  }

  TemporaryFolder folder;
};

TEST_F(Cli, RunNamesEachOutputByItsIdentifier) {
  write_file(folder / "half.pf", "func f(x: bf16[n]) -> (\"a/b\") {\n  \"a/b\" = relu(x)\n}\n");
  ASSERT_THAT(primfuse({"run", "half.pf", "--input", "x=x.npy", "-o", "out"}), Succeeded());
  EXPECT_EQ(read_npy(folder / "out/a_b.npy"), array_of(DType::f32, {3}, {0, 0, 2}));
}

TEST_F(Cli, RunComparesOutputsWithReferences) {
  write_npy(folder / "y.npy", array_of(DType::f64, {3}, {0, 0, 2.5}));
  const Command run = {"run", "relu.pf", "--input", "x=x.npy", "--expect", "y=y.npy"};
  const Outcome loose = primfuse(concatenated(run, {"--atol", "0.5"}));
  EXPECT_THAT(loose, Succeeded());
  EXPECT_THAT(loose.output, StartsWith("y matches: largest error 0.5 at [2]"));

  const Outcome strict = primfuse(concatenated(run, {"-o", "out"}));
  EXPECT_THAT(to_text(strict), StartsWith("exited with status 1:\ny differs in 1 of 3 elements"));
  EXPECT_THAT(strict.output, HasSubstr("y.npy: the output y does not match it"));
  EXPECT_TRUE(std::filesystem::exists(folder / "out/y.npy"));
}

TEST_F(Cli, SelectsOutputsInTheOrderGiven) {
  write_file(folder / "three.pf",
             "func f(x: f32[n]) -> (a, b, c) {\n  a = relu(x)\n  b = exp(x)\n  c = a + x\n}\n");
  const Outcome shown = primfuse({"show", "--output", "c", "--output", "a", "three.pf", "--stage", "input"});
  EXPECT_THAT(shown.output, testing::AllOf(HasSubstr("-> (c, a)"), testing::Not(HasSubstr("exp"))));
}

TEST_F(Cli, TheOpsPageIsCurrent) {
  EXPECT_EQ(primfuse({"ops", "--markdown"}).output, read_file(OPS_PAGE)) << "./dev docs rewrites it";
}

TEST_F(Cli, CompileWritesALibraryAndADepfile) {
  ASSERT_THAT(primfuse({"compile", "--dim", "n=1..8", "add.pf", "--const", "w=x.npy", "-o", "my out",
                        "--name", "add", "--target", "host", "--depfile", "add.d"}),
              Succeeded());
  EXPECT_THAT(read_file(folder / "my out/add.h"), HasSubstr("int64_t n; /* n: 1..8 */"));
  EXPECT_THAT(read_file(folder / "add.d"), testing::ContainsRegex("my\\\\ out/libadd.a:.*/add.pf.*/x.npy"));
}

TEST_F(Cli, AFailedCompileLeavesEarlierOutputsWhole) {
  const Command compile = {"compile", "-o", "out", "--name", "f", "--target", "host"};
  ASSERT_THAT(primfuse(concatenated(compile, {"relu.pf"})), Succeeded());
  const auto outputs = [&] { return read_file(folder / "out/libf.a") + read_file(folder / "out/f.h"); };
  const std::string before = outputs();
  EXPECT_FALSE(primfuse(concatenated(compile, {"add.pf", "--cc", "false"})).ok());
  EXPECT_TRUE(outputs() == before);
}

TEST_F(Cli, PrintsWhatItIsAskedFor) {
  const std::pair<Command, std::string> cases[] = {
      {{"show", "relu.pf", "--stage", "input"}, "relu("},
      {{"show", "relu.pf", "--stage", "primitives"}, "prim.maximum("},
      {{"show", "relu.pf", "--stage", "primitives", "--keep", "gelu,relu"}, "relu("},
      {{"show", "relu.pf", "--stage", "primitives", "--dot"}, "label=\"maximum\""},
      {{"show", "relu.pf", "--stage", "kernels"}, "map"},
      {{"show", "relu.pf"}, "workspace: 0 bytes of slots, and 0 for each thread"},
      {{"show", "relu.pf", "--stage", "kernels", "--dot"}, "step0 -> out0"},
      {{"show", "relu.pf", "--stage", "schedule"}, "on all threads, for each task:"},
      {{"show", "relu.pf", "--stage", "schedule", "--halide-ir"}, "for ("},
      {{"show", "relu.pf", "--stage", "schedule"}, ", with the id "},
      {{"show", "relu.pf", "--stage", "assembly"}, ".text"},
      {{"show", "relu.pf", "--stage", "driver"}, "k0[variant]("},
      {{"ops"}, "softmax(x: Tensor"},
      {{"ops"}, "LayerNormalization"},
      {{"--help"}, "Examples:"},
      {{"compile", "--help"}, "--dim batch=1"},
  };
  for (const auto& [arguments, text] : cases) {
    const Outcome outcome = primfuse(arguments);
    EXPECT_THAT(outcome, Succeeded());
    EXPECT_THAT(outcome.output, HasSubstr(text)) << joined(arguments, " ");
  }
}

struct BadCall {
  Command arguments;
  std::string start, detail;
};

TEST_F(Cli, BlamesTheModelOrItsDataWithStatus1) {
  const BadCall calls[] = {
      {{"compile", "syntax.pf"}, "syntax.pf:2", ")"},
      {{"compile", "unknown.pf"}, "unknown.pf:2", "rsqr"},
      {{"compile", "shapes.pf"}, "shapes.pf:2", "[2] with [3]"},
      {{"compile", "cut.pf"}, "cut.pf:2", ""},
      {{"compile", "cut.onnx"}, "cut.onnx", ""},
      {{"compile", "absent.pf"}, "absent.pf", "No such file"},
      {{"run", "relu.pf", "--input", "x=cut.npy"}, "cut.npy", ""},
      {{"run", "relu.pf", "--input", "x=f64.npy"}, "f64.npy", "must be f32[n], but is f64[3]"},
      {{"run", "relu.pf", "--input", "x=matrix.npy"}, "matrix.npy", "but is f32[3, 1]"},
      {{"run", "relu.pf", "--input", "x=x.npy", "--dim", "n=4"}, "x.npy", "must be f32[4]"},
      {{"run", "relu.pf", "--input", "x=x.npy", "--dim", "n=1..2"}, "the dim n", "must be in 1..2, but is 3"},
      {{"run", "relu.pf", "--input", "x=x.npy", "--expect", "y=i32.npy"}, "i32.npy", "compared with i32[3]"},
      {{"run", "add.pf", "--input", "x=x.npy", "--input", "w=pair.npy"}, "add.pf:2", "3 is neither 2 nor 1"},
  };
  for (const auto& [arguments, start, detail] : calls) {
    const Outcome outcome = primfuse(concatenated(arguments, {"-o", "out"}));
    EXPECT_THAT(to_text(outcome), StartsWith("exited with status 1:\n" + start));
    EXPECT_THAT(outcome.output, HasSubstr(detail));
  }
  EXPECT_FALSE(std::filesystem::exists(folder / "out"));
}

TEST_F(Cli, BlamesTheCommandLineWithStatus2) {
  const std::pair<Command, std::string> calls[] = {
      {{}, "a command is needed"},
      {{"compile", "relu.pf"}, "-o is required"},
      {{"show", "relu.pf", "--frobnicate"}, "--frobnicate"},
      {{"show", "relu.pf", "--dim", "n=5..2"}, "NAME=LOW..HIGH"},
      {{"show", "relu.pf", "--dim", "n=1", "--dim", "n=2"}, "twice"},
      {{"show", "relu.pf", "--dim", "k=2"}, "no such dim; it has n"},
      {{"show", "relu.pf", "--hint", "k=2"}, "no such dim; it has n"},
      {{"show", "relu.pf", "--dim", "n=2", "--hint", "k=2"}, "no such dim; it has n"},
      {{"compile", "relu.pf", "-o", "out", "--schedule", "anderson2021"}, "needs --target cuda"},
      {{"compile", "relu.pf", "-o", "out", "--cc", "true"}, "must name a GCC or Clang"},
      {{"compile", "relu.pf", "-o", "out", "--name", "halide"}, "halide"},
      {{"show", "relu.pf", "--target", "mips"}, "must be one of x86-64, aarch64, cuda, x86-64-windows"},
      {{"show", "relu.pf", "--name", "my-model"}, "C identifier"},
      {{"show", "relu.pf", "--stage", "primitives", "--keep", "rleu"}, "rleu"},
      {{"show", "relu.pf", "--stage", "schedule", "--dot"}, "--dot draws"},
      {{"compile", "relu.pf", "-o", "out", "--cc", "no-such-compiler"}, "cannot run no-such-compiler"},
      {{"show", "relu.pf", "--output", "z"}, "no such output; it has y"},
      {{"show", "relu.pf", "--output", "y", "--output", "y"}, "twice"},
      {{"run", "relu.pf", "--input", "x=x.npy"}, "-o DIR"},
      {{"run", "relu.pf", "--input", "x=x.npy", "--expect", "z=x.npy"}, "no such output; it has y"},
      {{"run", "relu.pf", "--expect", "y=x.npy", "--rtol", "nan"}, "--rtol needs a number"},
      {{"run", "relu.pf", "-o", "out", "--atol", "1"}, "--expect"},
      {{"run", "relu.pf", "-o", "out"}, "--input x=FILE.npy"},
      {{"run", "relu.pf", "-o", "out", "--input", "z=x.npy"}, "no such input; it has x"},
      {{"run", "relu.pf", "-o", "out", "--target", "aarch64"}, "--runner qemu-aarch64"},
      {{"run", "relu.pf", "-o", "out", "--input", "x=x.npy", "--runner", "false"}, "--runner must run"},
      {{"compile", "relu.pf", "-o", "out", "--target", "cuda", "--schedule", "adams2019"}, "is for CPUs"},
  };
  for (const auto& [arguments, detail] : calls) {
    const Outcome outcome = primfuse(arguments);
    EXPECT_THAT(to_text(outcome), StartsWith("exited with status 2:\nprimfuse: "));
    EXPECT_THAT(outcome.output, HasSubstr(detail));
  }
}

TEST_F(Cli, TakesTheBlameForADriverThatDoesNotCompile) {
  const Outcome outcome = primfuse({"compile", "relu.pf", "-o", "out", "--cc-flag=-Dlaunch=!"});
  EXPECT_THAT(to_text(outcome), StartsWith("exited with status 70:\nprimfuse: internal error"));
}

}  // namespace
}  // namespace primfuse
