#include "cli/commands/comparison.h"

#include <limits>

#include "tests/support/arrays.h"

namespace primfuse {
namespace {

using testing::HasSubstr;

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

bool matches(DType dtype, double actual, double expected, const AllowedError& allowed = {}) {
  return compare(array_of(dtype, {}, {actual}), array_of(dtype, {}, {expected}), allowed).matches;
}

TEST(Comparison, ReportsTheLargestErrorAndItsPlace) {
  const Array actual = array_of(DType::f32, {2, 3}, {0, 1, 2, 3, 4, 4000});
  EXPECT_EQ(compare(actual, actual, {}).report, "matches: largest error 0");
  EXPECT_THAT(compare(actual, array_of(DType::f64, {2, 3}, {0, 1, 2, 3, 4, 4001}), {}).report,
              testing::StartsWith("matches: largest error 1 at [1, 2] (got 4000"));
  EXPECT_THAT(compare(actual, array_of(DType::f32, {2, 3}, {0, 1.25, 2, 3.5, 4, 4001}), {}).report,
              testing::AllOf(HasSubstr("differs in 2 of 6 elements"), HasSubstr("largest error 1 at [1, 2]"),
                             HasSubstr("beyond the tolerance 0.5 at [1, 0]")));
}

TEST(Comparison, SpecialValuesMatchOnlyThemselvesAtAnyTolerance) {
  const double values[] = {nan, inf, -inf, 1};
  for (const double& actual : values) {
    for (const double& expected : values) {
      EXPECT_EQ(matches(DType::f32, actual, expected, {1e9, 1e9}), &actual == &expected)
          << actual << expected;
    }
  }
  EXPECT_TRUE(matches(DType::f32, 0.0, -0.0, {0, 0}));
}

TEST(Comparison, TheCoarserDTypeSetsTheDefaults) {
  EXPECT_FALSE(matches(DType::f64, 1.0001, 1));
  EXPECT_TRUE(matches(DType::f32, 1.0001, 1));
  EXPECT_FALSE(matches(DType::f32, 1.0001, 1, {.relative = 0}));
  const Array half = array_of(DType::f16, {}, {1}), single = array_of(DType::f32, {}, {1.005});
  EXPECT_TRUE(compare(half, single, {}).matches);
  EXPECT_TRUE(compare(single, half, {}).matches);
}

TEST(Comparison, IntegersAreExactButForTheAbsoluteTolerance) {
  EXPECT_FALSE(matches(DType::i32, 1001, 1000, {.relative = 0.5}));
  EXPECT_TRUE(matches(DType::u8, 7, 8, {.absolute = 1}));
  EXPECT_FALSE(matches(DType::boolean, 0, 1, {.absolute = 1}));

  const auto bits = [](DType dtype, int64_t value) {
    return Array::of(dtype, {}, {{Scalar::integer(value)}});
  };
  EXPECT_FALSE(compare(bits(DType::u64, -1), bits(DType::u64, -2), {}).matches);
  EXPECT_FALSE(compare(bits(DType::u64, -1), bits(DType::i64, -1), {}).matches);
  EXPECT_TRUE(compare(bits(DType::i64, -1), bits(DType::i8, -1), {}).matches);
}

TEST(Comparison, ShapesAndKindsMustAgree) {
  EXPECT_EQ(compare(Array(DType::f32, {3}), Array(DType::f32, {1, 3}), {}).report,
            "differs: got f32[3], expected f32[1, 3]");
  EXPECT_FALSE(compare(Array(DType::boolean, {3}), Array(DType::u8, {3}), {}).matches);
  EXPECT_TRUE(compare(Array(DType::f32, {2, 0}), Array(DType::f32, {2, 0}), {}).matches);
}

}  // namespace
}  // namespace primfuse
