// Values at the ends of f32's range, and sizes at the end of the limit.

#include <cmath>

#include "tests/support/arrays.h"
#include "tests/support/compiled.h"

namespace primfuse {
namespace {

TEST(Extremes, ARowIsDividedByItsStatisticExactly) {
  const Compiled compiled("func f(x: f32[n, 40]) -> (y) { y = x / max(x, axis=[1], keepdim=true) }");
  for (const double largest : {3.0, 1e-40, 3e38}) {
    const Array x = uniform({100, 40}, largest / 9, largest);
    std::vector<double> quotients = values_of(x);
    for (auto row = quotients.begin(); row != quotients.end(); row += 40) {
      const double divisor = *std::max_element(row, row + 40);
      std::for_each(row, row + 40, [&](double& value) { value /= divisor; });
    }
    EXPECT_THAT(compiled(x), IsClose(array_of(DType::f32, x.shape(), quotients), {})) << largest;
  }
}

TEST(Extremes, ExpAndSoftmaxUnderflowGradually) {
  const Array x = array_of(DType::f32, {6}, {0, -88, -95, -103, -200, -HUGE_VAL});
  const Array expected = map_f64(x, [](double value) { return std::exp(value); });
  for (const char* op : {"exp", "softmax"}) {
    const Compiled compiled(fmt::format("func f(x: f32[n]) -> (y) {{ y = {}(x) }}", op));
    EXPECT_THAT(compiled(x), IsClose(expected, {.relative = 5e-7, .absolute = 0x1p-149})) << op;
  }
}

TEST(Extremes, TheLongestVectorIsMappedAndSummedWhole) {
  Array ones(DType::u8, {max_extent});
  std::ranges::fill(ones.bytes(), std::byte{1});
  EXPECT_EQ(Compiled("func f(x: u8[n]) -> (y) { y = sum(cast(x, i64)) }")(ones).at(0).as_integer(),
            max_extent);
  const Array same = Compiled("func f(x: u8[n]) -> (y) { y = x * x }")(ones);
  EXPECT_TRUE(same == ones);
}

}  // namespace
}  // namespace primfuse
