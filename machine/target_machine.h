#pragma once

#include <cstdint>
#include <optional>

#include "ir/dtype.h"
#include "machine/platforms.h"
#include "machine/target.h"

// The first level of the machine's description: what holds for a whole library. passes/ decides from it.
// machine/variants.h has the second level.

namespace primfuse {

/// How a dot's constant operand is stored. A matrix [depth][columns] becomes [panel][depth][panel_columns],
/// so a register tile reads its weights in one run.
struct OperandLayout {
  int panel_columns;
  int padded_columns;  ///< Zeros fill the columns up to a multiple of this, so that no tile needs a mask.

  bool operator==(const OperandLayout&) const = default;
};

/// A panel's row is a cache line of f32, and whole vectors on every CPU. The usual tile has up to 4 panels.
inline constexpr OperandLayout cache_line_panels = {.panel_columns = 16, .padded_columns = 64};

/// How neighbours along a dot's depth share a word of 32 bits, which is one lane of an instruction that
/// multiplies integers. Four codes narrower than a byte make a plane: one to a byte, in the same bits of
/// each. The first plane is the lowest. Zeros fill a row's last word.
struct WordLayout {
  int bits;  ///< Of an element: 2, 4, 8 or 16.
  /// No two bytes in a half of a word add up to more than 128 in magnitude. So pmaddubsw cannot saturate.
  bool has_small_pairs = false;

  constexpr int per_word() const { return 32 / bits; }
  /// Of the word's element `index`, which may be a Halide expression.
  template <typename Index>
  constexpr Index shift_of(const Index& index) const {
    return bits < 8 ? index % 4 * 8 + index / 4 * bits : index * bits;
  }
  bool operator==(const WordLayout&) const = default;
};

/// What all variants of a target share. The defaults describe a CPU.
struct TargetMachine {
  Target target;  ///< The one whose variants and kernels it has. Systems of one architecture share them.
  Platform platform;
  bool is_gpu = false;

  int64_t cache_bytes = 512U << 10U;  ///< What one core has to itself: a small L2. A chain works within it.
  int cache_line_bytes = 64;
  int alignment_bytes = 1;  ///< A kernel is faster where its buffers start at a multiple of this.
  int tile_rows = 6;        ///< Of a dot's usual register tile.
  OperandLayout dot_layout = cache_line_panels;

  /// Tensor cores take two operands of one half type, or of bytes of either sign.
  bool has_tensor_cores = false;
  DType byte_activations = DType::u8;  ///< What its instructions multiply with weights of i8.
  bool winograd_pays = true;
  bool integer_winograd_pays = true;
  bool chains_pay = true;
  /// A kernel may be a stencil or a sort, follow a scan with maps, and store where it reads.
  bool has_ordered_loops = true;
  /// A scatter of more updates, or of an open count, has its indices sorted. Each run of them then has a
  /// thread.
  std::optional<int> most_unsorted_updates;
  int longest_fused_head = 0;  ///< Attention is one kernel if no query or value has more elements than this.
};

constexpr TargetMachine x86_machine(const Platform& platform) {
  return {.target = Target::x86_64, .platform = platform};
}

constexpr TargetMachine arm_machine(const Platform& platform) {
  return {.target = Target::aarch64,
          .platform = platform,
          .byte_activations = DType::i8,
          .integer_winograd_pays = false};  // sdot is twice as fast as any product of i16.
}

/// In the order of Target.
inline constexpr TargetMachine target_machines[] = {
    x86_machine(x86_linux),
    arm_machine(arm_linux),
    {.target = Target::cuda,
     .platform = x86_linux,
     .is_gpu = true,
     .alignment_bytes = 16,  // Its widest access.
     .has_tensor_cores = true,
     .winograd_pays = false,  // The host would have to wait for the choice between the two branches.
     .integer_winograd_pays = false,
     .chains_pay = false,  // A strip is too little work to fill a GPU.
     .has_ordered_loops = false,
     .most_unsorted_updates = 32,
     .longest_fused_head = 128},  // A thread keeps its part of a head in registers.
    x86_machine(x86_windows),
    x86_machine(x86_macos),
    arm_machine(arm_macos),
    arm_machine(arm_ios),
    arm_machine(arm_android),
    {.target = Target::wasm32, .platform = wasm_wasi},
};

/// `host` gets the description of its architecture, so that its weights and its kernels' ids are the same.
constexpr const TargetMachine& describe(Target target) {
  return target_machines[static_cast<int>(target == Target::host ? portable_target : target)];
}

constexpr bool is_gpu(Target target) { return describe(target).is_gpu; }

}  // namespace primfuse
