// Compiled with contraction on, so that a * b + c is one instruction where the variant has that.

#include "measure/peak.h"

#include <algorithm>
#include <barrier>
#include <chrono>
#include <thread>
#include <vector>

namespace primfuse {
namespace {

/// Enough to fill two units of latency five, and few enough for sixteen registers.
constexpr int chains = 12;
constexpr int steps = 1U << 19U;

using Floats4 = float __attribute__((vector_size(16)));
using Floats8 = float __attribute__((vector_size(32)));
using Floats16 = float __attribute__((vector_size(64)));

template <typename Vector>
[[gnu::always_inline]] inline void multiply_and_add() {
  volatile float opaque = 0.5F;
  const Vector factor = Vector{} + opaque;
  Vector values[chains];
  for (Vector& value : values) value = Vector{} + opaque;
  for (int step = 0; step < steps; ++step) {
#pragma GCC unroll chains
    for (Vector& value : values) value = value * factor + factor;
  }
  for (const Vector& value : values) opaque = value[0] + value[sizeof(Vector) / sizeof(float) - 1];
}

void run_narrow() { multiply_and_add<Floats4>(); }
#ifdef __x86_64__
[[gnu::target("avx2,fma")]] void run_avx2() { multiply_and_add<Floats8>(); }
[[gnu::target("avx512f")]] void run_avx512() { multiply_and_add<Floats16>(); }
#endif

void run([[maybe_unused]] int vector_bytes) {
#ifdef __x86_64__
  if (vector_bytes == 64) return run_avx512();
  if (vector_bytes == 32) return run_avx2();
#endif
  run_narrow();
}

}  // namespace

double peak_flops(const Variant& variant, int threads) {
  using Clock = std::chrono::steady_clock;
  constexpr int rounds = 60;
  std::vector<Clock::time_point> marks;
  marks.reserve(rounds + 1);
  std::barrier together(threads, [&]() noexcept { marks.push_back(Clock::now()); });
  {
    std::vector<std::jthread> workers;
    for (int i = 0; i < threads; ++i) {
      workers.emplace_back([&] {
        together.arrive_and_wait();
        for (int round = 0; round < rounds; ++round) {
          run(variant.vector_bytes);
          together.arrive_and_wait();
        }
      });
    }
  }
  std::chrono::duration<double> best = marks[1] - marks[0];
  for (int round = 1; round < rounds; ++round)
    best = std::min<decltype(best)>(best, marks[round + 1] - marks[round]);
  return 2.0 * steps * chains * variant.vector_bytes / sizeof(float) * threads / best.count();
}

}  // namespace primfuse
