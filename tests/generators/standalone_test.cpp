// Primitives built alone, by Halide's own add_halide_library.

#include <HalideBuffer.h>
#include <gmock/gmock.h>

#include <cmath>

#include "alone_cast.h"
#include "alone_concat.h"
#include "alone_elementwise_pow.h"
#include "alone_maximum.h"
#include "alone_reduce.h"
#include "alone_reshape.h"
#include "lookup.h"
#include "scale.h"

namespace {

using Halide::Runtime::Buffer;
using ::testing::ElementsAre;
using ::testing::FloatEq;
using ::testing::IsNan;

template <typename T>
Buffer<T> vector_of(std::initializer_list<T> values) {
  Buffer<T> buffer(static_cast<int>(values.size()));
  std::copy(values.begin(), values.end(), buffer.data());
  return buffer;
}

template <typename T>
std::vector<T> elements(const Buffer<T>& buffer) {
  return {buffer.begin(), buffer.end()};
}

TEST(Standalone, ElementwisePow) {
  Buffer<float> result(3);
  ASSERT_EQ(alone_elementwise_pow(vector_of({2.F, -3.F, 16.F}), vector_of({10.F, 3.F, -0.25F}), result), 0);
  EXPECT_THAT(elements(result), ElementsAre(FloatEq(1024), FloatEq(-27), FloatEq(0.5)));
}

TEST(Standalone, Maximum) {
  Buffer<float> result(3);
  ASSERT_EQ(alone_maximum(vector_of({1.F, NAN, 5.F}), vector_of({2.F, 0.F, NAN}), result), 0);
  EXPECT_THAT(elements(result), ElementsAre(2, IsNan(), IsNan()));
}

TEST(Standalone, Cast) {
  Buffer<int8_t> result(4);
  ASSERT_EQ(alone_cast(vector_of({-1.9F, 300.F, -300.F, NAN}), result), 0);
  EXPECT_THAT(elements(result), ElementsAre(-1, 127, -128, 0));
}

TEST(Standalone, Concat) {
  Buffer<float> result(5);
  ASSERT_EQ(alone_concat(vector_of({1.F, 2.F}), vector_of({3.F, 4.F, 5.F}), 2, 3, result), 0);
  EXPECT_THAT(elements(result), ElementsAre(1, 2, 3, 4, 5));
}

TEST(Standalone, Reshape) {
  Buffer<float> three_by_two(3, 2);
  three_by_two.for_each_element([&](int x, int y) { three_by_two(x, y) = static_cast<float>(10 * y + x); });
  Buffer<float> two_by_three(2, 3);
  ASSERT_EQ(alone_reshape(three_by_two, 3, 1, 2, two_by_three), 0);
  EXPECT_THAT(elements(two_by_three), ElementsAre(0, 1, 2, 10, 11, 12));
}

TEST(Standalone, Reduce) {
  Buffer<float> rows(3000, 2);
  rows.for_each_element([&](int x, int y) { rows(x, y) = static_cast<float>(x + y); });
  Buffer<float> sums(2);
  ASSERT_EQ(alone_reduce(rows, 3000, sums), 0);
  EXPECT_THAT(elements(sums), ElementsAre(4498500, 4501500));
}

TEST(Standalone, HalidesOwnRuntimeAndOurLibrariesShareAProgram) {
  const std::vector<float> ones(size_t{300} * 131, 1);
  Buffer<float> scaled(static_cast<int>(ones.size()));
  const scale_dims dims = {300, 131};
  const scale_inputs inputs = {ones.data()};
  const scale_outputs outputs = {scaled.data()};
  ASSERT_EQ(scale_run(&dims, &inputs, &outputs, nullptr), PF_OK);
  Buffer<float> result(scaled.width());
  ASSERT_EQ(alone_maximum(scaled, scaled, result), 0);
  EXPECT_FLOAT_EQ(result(77), 1.0F / 300 / (300 * 131));
  EXPECT_EQ(lookup_output_shape(nullptr, 0, nullptr), 1);
}

}  // namespace
