// Quantized and half layers in the driver's double.

#include "tests/schedules/kernel_check.h"
#include "tests/schedules/random_narrow.h"

namespace primfuse {
namespace {

class GpuNarrow : public testing::TestWithParam<unsigned> {};

TEST_P(GpuNarrow, MatchesTheInterpreter) {
  const NarrowCase layer = random_narrow_case(GetParam());
  expect_matches_interpreter(layer.graph, layer.sizes, 2e-5, {}, {}, Target::cuda);
}

INSTANTIATE_TEST_SUITE_P(Seeded, GpuNarrow, testing::Range(0U, seed_count(7)));

}  // namespace
}  // namespace primfuse
