#include "tests/schedules/random_graph.h"

#include "tests/schedules/kernel_check.h"
#include "tests/schedules/random_narrow.h"

namespace primfuse {
namespace {

void check(unsigned seed, const PlanOptions& options) {
  const Graph graph = random_graph(seed);
  const std::vector<DimValues> sizes = {{{"n", 1}, {"d", 1}},   {{"n", 3}, {"d", 17}}, {{"n", 19}, {"d", 5}},
                                        {{"n", 18}, {"d", 33}}, {{"n", 0}, {"d", 4}},  {{"n", 2}, {"d", 0}}};
  expect_matches_interpreter(graph, sizes, 2e-5, options);
  if (::testing::Test::HasFailure()) FAIL() << to_text(make_plan(graph, options));
}

class RandomGraph : public ::testing::TestWithParam<unsigned> {};

TEST_P(RandomGraph, MatchesTheInterpreterWithFusion) { check(GetParam(), {}); }
TEST_P(RandomGraph, MatchesTheInterpreterWithoutFusion) { check(GetParam(), {.fuse = false}); }

TEST_P(RandomGraph, OfSlicesAndPadsMatchesTheInterpreter) {
  const Graph graph = random_stencil(GetParam());
  const auto sizes = concatenated(grid({0, 1, 3, 8}, {0, 2, 5, 19}), grid({45}, {77}));
  // The smallest tiles, so that the largest size has several.
  expect_matches_interpreter(graph, sizes, 2e-5, {},
                             {.block_kib = GetParam() % 2 ? std::optional(1) : std::nullopt});
  if (::testing::Test::HasFailure()) FAIL() << to_text(make_plan(graph));
}

INSTANTIATE_TEST_SUITE_P(Seeded, RandomGraph, ::testing::Range(0U, seed_count(24)));

}  // namespace
}  // namespace primfuse
