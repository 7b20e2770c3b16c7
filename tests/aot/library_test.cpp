// Libraries as their users meet them: a header and an archive, given to a C compiler.
#include <sstream>

#include "aot/objects/weights.h"
#include "aot/workers/temporary_folder.h"
#include "decomp/decompose.h"
#include "frontends/files.h"
#include "frontends/load.h"
#include "frontends/text/text.h"
#include "ir/prim.h"
#include "machine/variants.h"
#include "passes/plan/plan.h"
#include "tests/support/arrays.h"
#include "tests/support/compiled.h"
#include "tests/support/programs.h"

namespace primfuse {
namespace {

using testing::HasSubstr;
using testing::Not;

Program scale_model() { return load_model(SOURCE_FOLDER "/scale.pf", {}); }
Program lookup_model() { return load_model(SOURCE_FOLDER "/lookup.pf", {}); }

class LibraryTest : public testing::Test {
 protected:
  /// Builds caller.c with both models.
  void build_caller(const CompileOptions& options, const Command& before = {}, const Command& after = {}) {
    write_files(compile(scale_model(), options).files, folder.path());
    write_files(compile(lookup_model(), options).files, folder.path());
    Command command = concatenated(
        options.cc, {"-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-o", caller,
                     std::string(SOURCE_FOLDER) + "/caller.c", "-I", folder.path(), "-L", folder.path()});
    command = concatenated(concatenated(command, before), {"-lscale", "-llookup"});
    ASSERT_THAT(run_command(concatenated(concatenated(command, after), {"-lm", "-lpthread"})), Succeeded());
  }

  TemporaryFolder folder;
  std::string caller = folder / "caller";
};

TEST_F(LibraryTest, ServesStrictC99InEachVariant) {
  ASSERT_NO_FATAL_FAILURE(build_caller({}));
  // A cap above what the CPU has gives the best that it has.
  std::vector<std::string> caps = {""};
  for (const Variant* variant : variants_of(portable_target)) caps.emplace_back(variant->name);
  for (const std::string& cap : caps) {
    EXPECT_THAT(run_command({"env", "PRIMFUSE_ISA=" + cap, caller}), Succeeded()) << cap;
  }
}

TEST_F(LibraryTest, TwoModelsLinkWhole) {
  ASSERT_NO_FATAL_FAILURE(
      build_caller({.target = Target::host}, {"-Wl,--whole-archive"}, {"-Wl,--no-whole-archive"}));
  EXPECT_THAT(run_command({caller}), Succeeded());
}

TEST_F(LibraryTest, PicksAVariantThatOlderCpusRun) {
  if (portable_target != Target::x86_64 || !has_program("qemu-x86_64")) GTEST_SKIP() << "needs qemu-x86_64";
  ASSERT_NO_FATAL_FAILURE(build_caller({}));
  for (const char* cpu : {"Nehalem", "SandyBridge", "Haswell"}) {
    EXPECT_THAT(run_command({"qemu-x86_64", "-cpu", cpu, caller}), Succeeded()) << cpu;
  }
  const Outcome too_old = run_command({"qemu-x86_64", "-cpu", "core2duo", caller});
  EXPECT_EQ(too_old.end, Outcome::End::exited);
  EXPECT_THAT(too_old.output, HasSubstr("failed: scale_run"));
}

TEST_F(LibraryTest, ServesStrictC99OnAarch64) {
  if (!has_program("aarch64-linux-gnu-gcc") || !has_program("qemu-aarch64")) {
    GTEST_SKIP() << "needs aarch64-linux-gnu-gcc and qemu-aarch64";
  }
  ASSERT_NO_FATAL_FAILURE(
      build_caller({.target = Target::aarch64, .cc = {"aarch64-linux-gnu-gcc"}}, {"-static"}));
  EXPECT_THAT(run_command({"qemu-aarch64", caller}), Succeeded());
}

TEST_F(LibraryTest, LinksStatically) {
  ASSERT_NO_FATAL_FAILURE(build_caller({.target = Target::host}, {"-static"}));
  // To read these, glibc writes past the program's last section, so that must not be the weights.
  EXPECT_THAT(run_command({"env", "GLIBC_TUNABLES=glibc.malloc.check=0", caller}), Succeeded());
}

TEST_F(LibraryTest, ReachesWeightsThatAreGigabytesAway) {
  if (portable_target != Target::x86_64) GTEST_SKIP() << "only x86-64 has large sections";
  // This object, made as for a large model, takes the place of the archive's own.
  const Program model = lookup_model();
  const Plan plan = make_plan(decompose(model.graph, model.rules));
  write_files({weights_object("lookup", plan.constants, Target::x86_64, 0)}, folder.path());
  for (const char* kind : {"-pie", "-no-pie"}) {
    ASSERT_NO_FATAL_FAILURE(
        build_caller({.target = Target::host},
                     {"-fPIE", kind, folder / "weights.o", "-Wl,--section-start=.lrodata=0x200000000"}));
    EXPECT_THAT(run_command({caller}), Succeeded()) << kind;
    EXPECT_THAT(run_command({"nm", "--portability", caller}).output,
                HasSubstr("lookup_weights_block r 200000000 "));
  }
}

TEST_F(LibraryTest, ExportsOnlyItsOwnSymbols) {
  write_files(compile(lookup_model()).files, folder.path());
  const std::string archive = folder / "liblookup.a";
  const Outcome exported = run_command({"nm", "--extern-only", "--defined-only", "--portability", archive});
  ASSERT_THAT(exported, Succeeded());
  std::istringstream lines(exported.output);
  for (std::string line; std::getline(lines, line);) {
    EXPECT_TRUE(line.starts_with(archive) || line.starts_with("lookup_") || line.starts_with("pf_")) << line;
  }
  EXPECT_THAT(exported.output, HasSubstr("lookup_run T"));
  EXPECT_THAT(exported.output, HasSubstr("lookup_weights D"));
  EXPECT_THAT(run_command({"nm", archive}).output, Not(HasSubstr("halide_")));
}

TEST_F(LibraryTest, HasTheSameBytesFromAnyCache) {
  write_file(folder / "file", "");
  const auto compile_into = [&](const char* output, const char* cache) {
    return Process{[=, this] {
      setenv("PRIMFUSE_CACHE_DIR", (folder / cache).c_str(), 1);
      write_files(compile(lookup_model(), test_options()).files, folder / output);
    }};
  };
  for (const Process& process : {compile_into("cold", "cache"), compile_into("warm", "cache"),
                                 compile_into("unwritable", "file/cache")}) {
    ASSERT_THAT(run_processes({process}).front(), Succeeded());
  }
  const std::string cold = read_file(folder / "cold/libmodel.a");
  EXPECT_TRUE(cold == read_file(folder / "warm/libmodel.a"));
  EXPECT_TRUE(cold == read_file(folder / "unwritable/libmodel.a"));
}

TEST_F(LibraryTest, KeepsHostileNamesAsText) {
  const std::vector<std::string> names = {
      "int",     "class", "a*/b", "x\"; y", "%s%n",  "line\nbreak\\",   "?\?/", "NULL", "errno",
      "int64_t", "0",     "a.b",  "a_b",    "größe", "\xe2\x80\xae\xff"};
  Graph graph("9 */ lives");
  for (const std::string& name : names) {
    graph.with_origin(name, [&] {
      const Tensor x = graph.input(name, {DType::f32, {graph.dim(name)}});
      graph.constraints().require_at_most(x.dim(0), 2, "{}", name);
      graph.output(name, prim::elementwise(ScalarOp::negate, {x}));
    });
  }
  const Library library = compile(graph, {.target = Target::host});
  write_files(library.files, folder.path());
  for (const std::string language : {"c", "c++"}) {
    EXPECT_THAT(run_command({"cc", "-x", language, "-fsyntax-only", "-pedantic", "-Wall", "-Werror",
                             "-include", "errno.h", folder / (library.interface.name + ".h")}),
                Succeeded());
  }

  const Executable executable(library);
  for (size_t i = 0; i < names.size(); ++i) {
    std::vector<Array> inputs(names.size(), Array(DType::f32, {2}));
    inputs[i] = Array(DType::f32, {3});
    EXPECT_THAT([&] { executable.run(inputs); },
                testing::ThrowsMessage<Error>(testing::StrEq(fmt::format("{0}: {0}: 3 > 2", names[i]))));
  }
}

TEST_F(LibraryTest, RejectsACompilerForAnotherArchitecture) {
  const Target other = portable_target == Target::x86_64 ? Target::aarch64 : Target::x86_64;
  EXPECT_THAT([&] { compile(lookup_model(), {.target = other}); },
              testing::ThrowsMessage<UsageError>(HasSubstr("-linux-gnu-gcc")));
}

}  // namespace
}  // namespace primfuse
