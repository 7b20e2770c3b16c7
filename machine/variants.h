#pragma once

#include <string>
#include <vector>

#include "machine/target_machine.h"
#include "runtime/cpu.h"

// The second level of the machine's description: the instruction sets that each kernel is compiled for.
// schedules/ decides from it. The table is in variants.cpp.

namespace primfuse {

struct Variant {
  std::string_view name;  ///< For PRIMFUSE_ISA, tuning files and symbols.
  Target target;
  std::string_view features;  ///< Halide's names, between hyphens.
  pf_v2_cpu_bits needs;       ///< What a CPU reports if it can run this code.
  int vector_bytes;
  int registers;
  int l2_kib;  ///< Of one core, and on the small side for its family.
  /// If set, that variant's code serves the kernels that gain nothing from this one. See code_for().
  std::string_view extends;
  /// LLVM's names for features that Halide has only together with others. Integer dots alone get them.
  std::string_view llvm_features;
  int cache_line = 64;
  /// Results this large have left the last cache, with their inputs, before anything reads them.
  int64_t last_cache_bytes = 16U << 20U;

  bool operator==(const Variant& other) const { return name == other.name; }

  bool is_x86() const { return target == Target::x86_64; }
  bool is_arm() const { return target == Target::aarch64; }
  bool is_gpu() const { return describe(target).is_gpu; }
  /// Whether one instruction adds four products of bytes to each lane.
  bool dots_bytes() const { return has_sdot() || has_vnni(); }
  /// sdot and udot multiply bytes of one dtype.
  bool has_sdot() const { return features.find("arm_dot_prod") != std::string_view::npos; }
  /// vpdpbusd multiplies u8 with i8, and vpdpwssd i16 with i16.
  bool has_vnni() const { return llvm_features.find("vnni") != std::string_view::npos; }
  bool has_arm_fp16() const { return features.find("arm_fp16") != std::string_view::npos; }
  /// Whether the runtime has stores for it that bypass the caches.
  bool streams() const { return is_wide_x86() && features.find("avx2") != std::string_view::npos; }
  /// Whether a load waits for an earlier store to the same place in another page, long enough to show.
  bool stalls_on_aliased_pages() const { return is_wide_x86(); }
  /// Whether a loop over large tensors does better to fetch into L1 than into L2.
  bool fetches_into_l1() const { return is_wide_x86() && has_widest_vectors(); }
  /// Whether one instruction loads or stores two vectors.
  bool moves_vectors_in_pairs() const { return is_arm(); }
  bool has_widest_vectors() const { return vector_bytes == 64; }
  /// Whether one instruction picks any 16 words out of two vectors.
  bool permutes_two_vectors() const { return is_wide_x86() && has_widest_vectors(); }
  /// AVX2 or wider.
  bool is_wide_x86() const { return is_x86() && vector_bytes >= 32; }

  /// With the features that all our code needs.
  std::string halide_target(const Platform& platform) const;
  std::string halide_target() const { return halide_target(describe(target).platform); }
};

inline std::string_view to_text(const Variant& variant) { return variant.name; }

using Variants = std::vector<const Variant*>;

/// Those that a library has, best first. For `host` that is the one which this CPU and PRIMFUSE_ISA choose.
Variants variants_of(Target target);

/// The name must be in the table.
const Variant& variant_named(std::string_view name);

}  // namespace primfuse
