#include "machine/variants.h"

#include <algorithm>

#include "ir/error.h"

namespace primfuse {
namespace {

constexpr pf_v2_cpu_bits bits(pf_v2_cpu_word word, std::initializer_list<unsigned> positions) {
  pf_v2_cpu_bits set{};
  for (const unsigned position : positions) set.words[word] |= 1U << position;
  return set;
}

constexpr pf_v2_cpu_bits operator|(pf_v2_cpu_bits a, const pf_v2_cpu_bits& b) {
  for (int word = 0; word < PF_V2_CPU_WORDS; ++word) a.words[word] |= b.words[word];
  return a;
}

constexpr pf_v2_cpu_bits penryn = bits(PF_V2_CPUID_1_ECX, {9, 19});  // SSSE3, SSE4.1
// LLVM takes AVX2 to mean all of Haswell.
constexpr pf_v2_cpu_bits haswell =
    penryn | bits(PF_V2_CPUID_1_ECX, {12, 20, 23, 28, 29})  // FMA, SSE4.2, POPCNT, AVX, F16C
    | bits(PF_V2_CPUID_7_EBX, {3, 5, 8})                    // BMI, AVX2, BMI2
    | bits(PF_V2_XCR0, {1, 2});                             // The system saves xmm and ymm.
constexpr pf_v2_cpu_bits skylake = haswell |
                                   bits(PF_V2_CPUID_7_EBX, {16, 17, 28, 30, 31})  // F, DQ, CD, BW, VL
                                   | bits(PF_V2_XCR0, {5, 6, 7});  // The system saves the masks and zmm.
constexpr pf_v2_cpu_bits cascade_lake = skylake | bits(PF_V2_CPUID_7_ECX, {11});  // AVX-512 VNNI
constexpr pf_v2_cpu_bits alder_lake = haswell | bits(PF_V2_CPUID_7_1_EAX, {4});   // AVX-VNNI
constexpr pf_v2_cpu_bits armv82 = bits(PF_V2_HWCAP, {9, 10, 20});                 // FPHP, ASIMDHP, ASIMDDP

constexpr std::string_view avx2 = "sse41-avx-avx2-fma-f16c";
constexpr std::string_view avx512 = "sse41-avx-avx2-fma-f16c-avx512-avx512_skylake";

/// A library runs the first row of its target whose needs the CPU meets, so the best comes first. Without
/// fast-dpwssd, LLVM splits vpdpwssd into two instructions, and the products take registers.
// clang-format off
constexpr Variant variant_table[] = {
    //                                                                       vector  regis-  L2
    // name        target           features                   needs         bytes   ters    KiB   extends   LLVM's features
    {"avx512vnni", Target::x86_64,  avx512,                    cascade_lake, 64,     32,     1024, "avx512", "+avx512vnni,+fast-dpwssd"},
    {"avx512",     Target::x86_64,  avx512,                    skylake,      64,     32,     1024},
    {"avxvnni",    Target::x86_64,  avx2,                      alder_lake,   32,     16,     512,  "avx2",   "+avxvnni,+fast-dpwssd"},
    {"avx2",       Target::x86_64,  avx2,                      haswell,      32,     16,     512},
    {"sse41",      Target::x86_64,  "sse41",                   penryn,       16,     16,     256},
    {"neon82",     Target::aarch64, "arm_fp16-arm_dot_prod",   armv82,       16,     32,     512,  "neon"},
    {"neon",       Target::aarch64, "",                        {},           16,     32,     512},
    {"simd128",    Target::wasm32,  "wasm_simd128",            {},           16,     16,     256},
    {"cuda",       Target::cuda,    "cuda-cuda_capability_80", {},           16,     64,     1024},
};
// clang-format on

/// By the runtime's own choice, so that `host` compiles what a portable library would run here.
const Variant* host_variant() {
  const Variants all = variants_of(portable_target);
  std::vector<pf_v2_variant> rows;
  // The names are string literals.
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage)
  for (const Variant* variant : all) rows.push_back({variant->name.data(), variant->needs});
  static int chosen = -1;
  const int count = static_cast<int>(rows.size());
  const pf_v2_variants table{rows.data(), count, 0, count, &chosen};
  char message[256] = "";
  const pf_v2_call call{.options = {.error_message = message, .error_message_bytes = sizeof message}};
  int position = 0;
  if (pf_v2_choose_variant(&call, &table, &position) != PF_OK) throw UsageError(message);
  return all[position];
}

}  // namespace

std::string Variant::halide_target(const Platform& platform) const {
  return fmt::format("{}-{}{}strict_float-no_runtime-no_bounds_query-large_buffers", platform.halide_name,
                     features, features.empty() ? "" : "-");
}

Variants variants_of(Target target) {
  if (target == Target::host) return {host_variant()};
  Variants found;
  for (const Variant& variant : variant_table) {
    if (variant.target == describe(target).target) found.push_back(&variant);
  }
  return found;
}

const Variant& variant_named(std::string_view name) {
  const Variant* found = std::ranges::find(variant_table, name, &Variant::name);
  invariant(found != std::end(variant_table), "a variant of that name is in the table");
  return *found;
}

}  // namespace primfuse
