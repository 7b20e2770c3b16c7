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

using Round = void (*)();

void run_narrow() { multiply_and_add<Floats4>(); }

#ifdef __x86_64__
[[gnu::target("avx2,fma")]] void run_avx2() { multiply_and_add<Floats8>(); }
[[gnu::target("avx512f")]] void run_avx512() { multiply_and_add<Floats16>(); }

// In assembly, since a compiler would multiply the same factors only once. Registers 0 to 11 hold the sums,
// 12 a product, and 13 to 15 the factors.
// clang-format off
#define LOOP(step, end) [] {                                                                                 \
  int left = steps;                                                                                          \
  asm volatile("1: .irp sum,0,1,2,3,4,5,6,7,8,9,10,11\n" step "\n.endr\n dec %0\n jnz 1b\n" end : "+r"(left) \
               :: "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10",   \
                  "xmm11", "xmm12", "xmm13", "xmm14", "xmm15"); }
#define SSE(step, add) LOOP("movdqa %%xmm13, %%xmm12;" step ";" add " %%xmm12, %%xmm\\sum", "")
#define AVX(step) LOOP(step, "vzeroupper")

Round round_for(const Variant& variant, Multiplier multiplier) {
  const auto by_width = [&](Round xmm, Round ymm, Round zmm) {
    return variant.vector_bytes == 64 ? zmm : variant.vector_bytes == 32 ? ymm : xmm;
  };
  switch (multiplier) {
    case Multiplier::pairs:
      if (variant.has_vnni())
        return by_width(nullptr, AVX("%{vex%} vpdpwssd %%ymm13, %%ymm14, %%ymm\\sum"),
                        AVX("vpdpwssd %%zmm13, %%zmm14, %%zmm\\sum"));
      return by_width(SSE("pmaddwd %%xmm14, %%xmm12", "paddd"),
          AVX("vpmaddwd %%ymm13, %%ymm14, %%ymm12; vpaddd %%ymm12, %%ymm\\sum, %%ymm\\sum"),
          AVX("vpmaddwd %%zmm13, %%zmm14, %%zmm12; vpaddd %%zmm12, %%zmm\\sum, %%zmm\\sum"));
    case Multiplier::bytes:
      return by_width(nullptr, AVX("%{vex%} vpdpbusd %%ymm13, %%ymm14, %%ymm\\sum"),
                      AVX("vpdpbusd %%zmm13, %%zmm14, %%zmm\\sum"));
    case Multiplier::bytes_by_pairs:
      return by_width(SSE("pmaddubsw %%xmm14, %%xmm12; pmaddwd %%xmm15, %%xmm12", "paddd"),
          AVX("vpmaddubsw %%ymm13, %%ymm14, %%ymm12; vpmaddwd %%ymm15, %%ymm12, %%ymm12;"
              "vpaddd %%ymm12, %%ymm\\sum, %%ymm\\sum"),
          AVX("vpmaddubsw %%zmm13, %%zmm14, %%zmm12; vpmaddwd %%zmm15, %%zmm12, %%zmm12;"
              "vpaddd %%zmm12, %%zmm\\sum, %%zmm\\sum"));
    case Multiplier::bytes_in_halves:
      return by_width(SSE("pmaddubsw %%xmm14, %%xmm12", "paddw"),
          AVX("vpmaddubsw %%ymm13, %%ymm14, %%ymm12; vpaddw %%ymm12, %%ymm\\sum, %%ymm\\sum"),
          AVX("vpmaddubsw %%zmm13, %%zmm14, %%zmm12; vpaddw %%zmm12, %%zmm\\sum, %%zmm\\sum"));
    case Multiplier::elements: break;
  }
  return by_width(run_narrow, run_avx2, run_avx512);
}
// clang-format on
#else
Round round_for(const Variant& /*variant*/, Multiplier multiplier) {
  return multiplier == Multiplier::elements ? run_narrow : nullptr;
}
#endif

}  // namespace

double peak_ops(const Variant& variant, Multiplier multiplier, int threads) {
  const Round run = round_for(variant, multiplier);
  if (!run) return 0;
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
          run();
          together.arrive_and_wait();
        }
      });
    }
  }
  std::chrono::duration<double> best = marks[1] - marks[0];
  for (int round = 1; round < rounds; ++round)
    best = std::min<decltype(best)>(best, marks[round + 1] - marks[round]);
  return 2.0 * steps * chains * variant.vector_bytes / sizeof(float) * terms_per_word(multiplier) * threads /
         best.count();
}

}  // namespace primfuse
