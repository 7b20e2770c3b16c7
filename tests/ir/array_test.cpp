#include "ir/array.h"

#include <gtest/gtest.h>

namespace primfuse {
namespace {

TEST(DeferredArrays, AreReadAFewTimesHoweverOftenTheyAreSliced) {
  int reads = 0;
  const auto weight = [&] {
    return Array::deferred(DType::f32, {256, 256}, [&](std::span<std::byte>) { ++reads; });
  };
  const Array first = weight(), second = weight();
  reads = 0;
  for (int i = 0; i < 100; ++i) first.loaded().at(i);
  EXPECT_EQ(reads, 1);
  for (int i = 0; i < 100; ++i) (i % 2 ? first : second).loaded().at(i);
  EXPECT_LT(reads, 20);
}

}  // namespace
}  // namespace primfuse
