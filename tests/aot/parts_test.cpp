// The parts of aot/ that need no kernel, and Executable.
#include <unistd.h>

#include <csignal>
#include <thread>

#include "aot/driver/c_text.h"
#include "aot/driver/header.h"
#include "aot/run/bind_dims.h"
#include "aot/workers/cache.h"
#include "aot/workers/temporary_folder.h"
#include "frontends/files.h"
#include "tests/support/arrays.h"
#include "tests/support/compiled.h"
#include "tests/support/programs.h"

namespace primfuse {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(CText, MakesIdentifiersValidAndUnique) {
  EXPECT_THAT(
      unique_c_identifiers({"a.b", "a_b", "a_b", "int", "0", "", "X", "__x", "_Y", "INT_MAX", "past + 1"}),
      ElementsAre("a_b_2", "a_b", "a_b_3", "int_", "_0", "unnamed", "X", "_x", "Y", "INT_MAX_", "past_1"));
}

TEST(CText, KeepsACommentOnOneLineAndWhole) {
  EXPECT_EQ(c_comment("a*/b /*\ngröße \xff"), R"(/* a\x2a/b \x2f*\x0agröße \xff */)");
}

TEST(Cache, TakesADamagedEntryForAMiss) {
  const TemporaryFolder folder;
  const Cache cache(folder.path());
  ASSERT_TRUE(cache.store("key", "contents"));
  EXPECT_EQ(cache.find("key"), "contents");
  EXPECT_EQ(cache.find("other"), std::nullopt);

  const std::filesystem::path path = *std::filesystem::directory_iterator(folder.path());
  const std::string entry = read_file(path);
  for (const size_t length : {size_t{0}, entry.size() - 1}) {
    write_file(path, entry.substr(0, length));
    EXPECT_EQ(cache.find("key"), std::nullopt);
  }
}

TEST(Processes, ReportHowEachEnded) {
  const std::vector<Outcome> outcomes = run_processes({{[] { exec({"echo", "$HOME; a"}); }},
                                                       {[] { unreachable("broken"); }},
                                                       {[] { raise(SIGKILL); }},
                                                       {[] { pause(); }, 20ms}});
  EXPECT_THAT(outcomes[0], Succeeded());
  EXPECT_EQ(outcomes[0].output, "$HOME; a\n");
  EXPECT_EQ(to_text(outcomes[1]), "exited with status 1:\nbroken");
  EXPECT_EQ(outcomes[2].end, Outcome::End::signalled);
  EXPECT_EQ(outcomes[3].end, Outcome::End::timed_out);
}

TEST(BindDims, SolvesExpressionsAndExplainsMismatches) {
  Graph graph;
  const Dim n = graph.dim("n");
  graph.input("x", {DType::f32, {2 * n + 1, n * graph.dim("m")}});
  const auto bind = [&](const Array& x) { return bind_dims(interface_of(graph, ""), {&x, 1}); };

  EXPECT_THAT(bind(Array(DType::f32, {7, 12})), ElementsAre(3, 4));
  EXPECT_THAT([&] { bind(Array(DType::f32, {8, 12})); }, ThrowsMessage<Error>(HasSubstr("2 * n + 1 is 7")));
  EXPECT_THAT([&] { bind(Array(DType::f32, {1, 0})); }, ThrowsMessage<Error>(HasSubstr("--dim m=")));
  EXPECT_THAT([&] { bind(Array(DType::f64, {7, 12})); },
              ThrowsMessage<Error>(HasSubstr("but is f64[7, 12]")));
}

constexpr std::string_view softmax_text = "func f(x: f32[n, d]) -> (y) {\n y = softmax(x)\n}";

TEST(Executable, GivesTheSameBitsOnAnyThreads) {
  const Compiled model(softmax_text);
  const Array x = uniform({300, 1000}, -5, 5);
  const Array serial = model.run({x}, {.threads = 1})[0];
  std::vector<std::jthread> callers;
  for (int i = 0; i < 3; ++i) callers.emplace_back([&] { EXPECT_EQ(model(x), serial); });
}

TEST(Executable, EndsItsThreadsWhenUnloaded) {
  const auto thread_count = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  const auto before = thread_count();
  {
    const Compiled model(softmax_text);
    model(uniform({300, 1000}, -5, 5));
  }
  // A joined thread may take a moment to leave the list.
  for (int tries = 0; tries < 100 && thread_count() > before; ++tries) std::this_thread::sleep_for(10ms);
  EXPECT_LE(thread_count(), before);
}

}  // namespace
}  // namespace primfuse
