// The executor on PTX that NVIDIA's compiler made of NVIDIA's library. Our schedules could share a mistake
// about the fragments' layouts with the executor, but this code cannot.

#include <gtest/gtest.h>

#include <fstream>
#include <random>
#include <sstream>

#include "tests/targets/ptx/executor.h"
#include "tests/targets/ptx/numbers.h"

namespace ptx {
namespace {

constexpr int size = 64, depth = 256;

/// Whole numbers in [low, high], so that every sum is exact.
template <typename T>
std::vector<T> whole_numbers(int low, int high, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<T> values(size_t{size} * depth);
  for (T& value : values) value = static_cast<T>(std::uniform_int_distribution(low, high)(random));
  return values;
}

template <typename Sum, typename A, typename B>
void expect_product(const char* entry, const std::vector<A>& a, const std::vector<B>& b,
                    bool depth_runs_fastest) {
  std::vector<Sum> result(size_t{size} * size);
  Allocations memory;
  const auto on_device = [&](const auto& values) {
    const auto address = reinterpret_cast<uint64_t>(values.data());
    memory[address] = values.size() * sizeof(values[0]);
    return address;
  };
  const uint64_t addresses[] = {on_device(a), on_device(b), on_device(result)};
  const void* const arguments[] = {&addresses[0], &addresses[1], &addresses[2], &depth};
  std::stringstream text;
  text << std::ifstream(CUTLASS_PTX).rdbuf();
  EXPECT_GT(
      launch(*Module(text.str()).find(entry), {.threads = {128, 1, 1}}, arguments, memory).mma_instructions,
      0);

  const auto place = [&](int line, int k) { return depth_runs_fastest ? line * depth + k : k * size + line; };
  for (int i = 0; i < size * size; ++i) {
    double sum = 0;
    for (int k = 0; k < depth; ++k)
      sum += static_cast<double>(a[place(i / size, k)]) * static_cast<double>(b[place(i % size, k)]);
    ASSERT_EQ(result[i], sum) << "at " << i;
  }
}

TEST(Cutlass, MultipliesF16) {
  expect_product<float>("f16", whole_numbers<F16>(-99, 99, 1), whole_numbers<F16>(-99, 99, 2), true);
}

TEST(Cutlass, MultipliesTransposedBf16) {
  expect_product<float>("bf16_transposed", whole_numbers<BF16>(-99, 99, 1), whole_numbers<BF16>(-99, 99, 2),
                        false);
}

TEST(Cutlass, MultipliesBytes) {
  expect_product<int32_t>("bytes", whole_numbers<uint8_t>(0, 255, 1), whole_numbers<int8_t>(-128, 127, 2),
                          true);
}

}  // namespace
}  // namespace ptx
