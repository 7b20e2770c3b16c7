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

INSTANTIATE_TEST_SUITE_P(Seeded, RandomGraph, ::testing::Range(0U, seed_count(24)));

}  // namespace
}  // namespace primfuse
