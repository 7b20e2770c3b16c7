#include <cmath>
#include <limits>

#include "tests/ir/helpers.h"

namespace primfuse {
namespace {

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

double decoded(DType dtype, uint16_t bits) { return Scalar::load(dtype, &bits).as_real(); }

uint16_t encoded(DType dtype, double value) {
  uint16_t bits = 0;
  Scalar::real(value, dtype).store(&bits);
  return bits;
}

int64_t on_integers(ScalarOp op, DType dtype, int64_t a, int64_t b) {
  return compute(op, {{Scalar::integer(a, dtype), Scalar::integer(b, dtype)}}).as_integer();
}

TEST(Scalar, HalvesHaveTheirIeeeValues) {
  EXPECT_EQ(decoded(DType::f16, 0x3c00), 1);
  EXPECT_EQ(decoded(DType::f16, 0x0001), 0x1p-24);
  EXPECT_EQ(decoded(DType::f16, 0x7bff), 65504);
  EXPECT_EQ(decoded(DType::f16, 0xfc00), -inf);
  for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
    const double value = std::bit_cast<float>(bits << 16U);
    const double got = decoded(DType::bf16, bits);
    ASSERT_TRUE(std::isnan(value) ? std::isnan(got) : got == value) << bits;
  }
}

TEST(Scalar, HalvesRoundToNearestEven) {
  for (const DType dtype : {DType::f16, DType::bf16}) {
    for (uint16_t bits = 0; bits + 1 < encoded(dtype, inf); ++bits) {
      const double middle = (decoded(dtype, bits) + decoded(dtype, bits + 1)) / 2;
      ASSERT_EQ(encoded(dtype, -decoded(dtype, bits)), bits + 0x8000);
      ASSERT_EQ(encoded(dtype, middle), bits + bits % 2);
      ASSERT_EQ(encoded(dtype, std::nextafter(middle, 0)), bits);
      ASSERT_EQ(encoded(dtype, std::nextafter(middle, inf)), bits + 1);
    }
  }
  EXPECT_EQ(Scalar::real(65519.9, DType::f16).as_real(), 65504);
  EXPECT_EQ(Scalar::real(65520, DType::f16).as_real(), inf);
}

TEST(Scalar, LargeIntegersRoundOnce) {
  const int64_t above_a_tie = 0x1010'0000'0000'0001;
  EXPECT_EQ(Scalar::integer(above_a_tie, DType::bf16).as_real(), 0x1p60 + 0x1p53);
}

TEST(Scalar, RealsTruncateAndSaturate) {
  EXPECT_EQ(Scalar::real(-2.9, DType::i32).as_integer(), -2);
  EXPECT_EQ(Scalar::real(300, DType::i8).as_integer(), 127);
  EXPECT_EQ(Scalar::real(-1, DType::u8).as_integer(), 0);
  EXPECT_EQ(Scalar::real(inf, DType::u64), Scalar::highest(DType::u64));
  EXPECT_EQ(Scalar::real(not_a_number, DType::i64).as_integer(), 0);
  EXPECT_EQ(Scalar::real(not_a_number, DType::boolean).as_integer(), 1);
}

TEST(Scalar, IntegersWrapAndNeverTrap) {
  constexpr int64_t least = std::numeric_limits<int64_t>::min();
  EXPECT_EQ(on_integers(ScalarOp::add, DType::i8, 127, 1), -128);
  EXPECT_EQ(on_integers(ScalarOp::divide, DType::i32, -9, 4), -2);
  EXPECT_EQ(on_integers(ScalarOp::divide, DType::i32, 5, 0), 0);
  EXPECT_EQ(on_integers(ScalarOp::divide, DType::i64, least, -1), least);
  EXPECT_EQ(on_integers(ScalarOp::truncated_mod, DType::i64, least, -1), 0);
  EXPECT_EQ(on_integers(ScalarOp::elementwise_pow, DType::i64, 3, 39), 4052555153018976267);
  EXPECT_EQ(on_integers(ScalarOp::shift_right, DType::i16, -5, 99), -1);
  EXPECT_EQ(on_integers(ScalarOp::less_than, DType::u64, 1, -1), 1);
}

TEST(Scalar, OnlyExactIntegersAreWhole) {
  EXPECT_EQ(Scalar::real(3).whole(), 3);
  for (const double value : {0.5, -0.5, -0.0, 0x1p63, inf, not_a_number}) {
    EXPECT_EQ(Scalar::real(value).whole(), std::nullopt) << value;
  }
}

TEST(Scalar, HalfPowersAreSquareRoots) {
  EXPECT_EQ(constant_power(Scalar::real(-0.0), Scalar::real(-0.5)).as_real(), -inf);
  EXPECT_TRUE(std::isnan(constant_power(Scalar::real(-inf), Scalar::real(0.5)).as_real()));
}

TEST(Scalar, TextHasEnoughDigits) {
  EXPECT_EQ(to_text(Scalar::real(0.1, DType::f32)), "0.1");
  EXPECT_EQ(to_text(Scalar::real(1.0 / 3)), "0.3333333333333333");
  EXPECT_EQ(to_text(Scalar::real(-0.0)), "-0.0");
  EXPECT_EQ(to_text(Scalar::highest(DType::u64)), "18446744073709551615");
}

}  // namespace
}  // namespace primfuse
