// Instructions that the lanes of a warp, or the warps of a block, run together.

#include <cmath>

#include "tests/targets/ptx/instructions.h"
#include "tests/targets/ptx/numbers.h"

namespace ptx {
namespace {

enum Shuffle : unsigned { up, down, butterfly, indexed };

void shuffle(const Instruction& instruction, Warp& warp, Mask active) {
  const int first_source = instruction.operand_count - 4;
  const Lanes values = warp.operand(instruction, first_source);
  for_lanes(active, [&](unsigned lane) {
    const auto operand = [&](int i) -> Mask { return warp.operand(instruction, first_source + i)[lane]; };
    const unsigned step = operand(1) & 31U, clamp = operand(2) & 31U, segment = operand(2) >> 8U & 31U;
    const int limit = (lane & segment) | (clamp & ~segment);
    // Below lane 0 this is negative.
    const int wanted = std::array{lane - step, lane + step, lane ^ step,
                                  (lane & segment) | (step & ~segment)}[instruction.variant];
    const bool is_in_range = instruction.variant == up ? wanted >= limit : wanted <= limit;
    const unsigned source = is_in_range ? wanted : lane;
    if (((active & operand(3)) >> source & 1U) == 0)
      throw Violation(lane, "a divergent shuffle: lane ", source, " takes no part");
    warp.operand(instruction, 0)[lane] = values[source];
    if (first_source == 2) warp.operand(instruction, 1)[lane] = is_in_range;
  });
}

enum Vote : unsigned { all, any, same, ballot };

void vote(const Instruction& instruction, Warp& warp, Mask active) {
  const Mask holds = lanes_where(warp.operand(instruction, 1));
  for_lanes(active, [&](int lane) {
    const Mask members = warp.operand(instruction, 2)[lane] & active, ayes = holds & members;
    warp.operand(instruction, 0)[lane] = std::array<Mask, 4>{
        ayes == members, ayes != 0, ayes == members || ayes == 0, ayes}[instruction.variant];
  });
}

/// A part of a warp orders nothing here, so what relies on that is reported as a race.
void synchronize_warp(const Instruction& instruction, Warp& warp, Mask active) {
  if ((warp.present & ~(active & warp.operand(instruction, 0)[0])) == 0)
    warp.device.shared.synchronize_warp(warp.first_thread);
}

template <typename Sum, typename Exact>
Sum truncated(Exact exact) {
  const auto nearest = static_cast<Sum>(exact);
  if constexpr (std::is_floating_point_v<Sum>) {
    if (std::isfinite(nearest) && std::abs(nearest) > std::abs(exact)) return std::nextafter(nearest, Sum{0});
  }
  return nearest;
}

/// The operands are four registers of D, four of A, two of B and four of C. Each four lanes hold a row of A,
/// C and D and a column of B. A real sum is rounded once, towards zero; hardware's last bits differ.
template <typename A, typename B, typename Sum, bool saturates = false>
void multiply_matrices(const Instruction& instruction, Warp& warp, Mask /*active*/) {
  using Exact = std::conditional_t<std::is_integral_v<Sum>, int64_t, double>;
  constexpr unsigned bits = 8 * sizeof(A), per_register = 32 / bits, depth = 8 * per_register;
  Exact a[16][depth], b[depth][8];
  for (int lane = 0; lane < warp_size; ++lane) {
    for (int i = 0; i < per_register; ++i) {
      const int group = lane / 4, k = lane % 4 * per_register + i;
      const auto element = [&](int operand) { return warp.operand(instruction, operand)[lane] >> bits * i; };
      // NOLINTBEGIN(bugprone-signed-char-misuse)
      for (int r = 0; r < 4; ++r) a[group + r % 2 * 8][k + r / 2 * depth / 2] = from_bits<A>(element(4 + r));
      for (int r = 0; r < 2; ++r) b[k + r * depth / 2][group] = from_bits<B>(element(8 + r));
      // NOLINTEND(bugprone-signed-char-misuse)
    }
  }
  for (int lane = 0; lane < warp_size; ++lane) {
    Exact sums[4];
    for (int r = 0; r < 4; ++r) sums[r] = from_bits<Sum>(warp.operand(instruction, 10 + r)[lane]);
    const int row = lane / 4, column = lane % 4 * 2;
    for (int k = 0; k < depth; ++k) {
#pragma GCC unroll 4
      for (int r = 0; r < 4; ++r) sums[r] += a[row + r / 2 * 8][k] * b[k][column + r % 2];
    }
    if constexpr (saturates) {
      for (Exact& sum : sums) sum = std::clamp<Exact>(sum, INT32_MIN, INT32_MAX);
    }
    for (int r = 0; r < 4; ++r) warp.operand(instruction, r)[lane] = to_bits(truncated<Sum>(sums[r]));
  }
  ++warp.device.counters.mma_instructions;
}

}  // namespace

void add_collectives(Table& table) {
  for (const auto& [name, mode] :
       {std::pair{"up", up}, {"down", down}, {"bfly", butterfly}, {"idx", indexed}}) {
    for (const char* shape : {"11111", "21111"})
      table[joined("shfl.sync.", name, ".b32 ", shape)] = {shuffle, mode, Flow::members};
  }
  // The .uni of a vote is dropped as if it were a branch's hint.
  for (const auto& [name, mode] :
       {std::pair{"all.pred", all}, {"any.pred", any}, {"pred", same}, {"ballot.b32", ballot}})
    table[joined("vote.sync.", name, " 111")] = {vote, mode, Flow::members};
  for (const char* name : {"bar.sync 1", "barrier.sync 1", "barrier.sync.aligned 1"})
    table[name] = {.flow = Flow::barrier};
  table["bar.warp.sync 1"] = {synchronize_warp, 0, Flow::members};

  const auto add_mma = [&](const char* name, Handler handler) {
    table[joined("mma.sync.aligned.", name, " 4424")] = {handler, 0, Flow::warp};
  };
  add_mma("m16n8k16.row.col.f32.f16.f16.f32", multiply_matrices<F16, F16, float>);
  add_mma("m16n8k16.row.col.f32.bf16.bf16.f32", multiply_matrices<BF16, BF16, float>);
  add_mma("m16n8k32.row.col.s32.s8.s8.s32", multiply_matrices<int8_t, int8_t, int32_t>);
  add_mma("m16n8k32.row.col.s32.s8.u8.s32", multiply_matrices<int8_t, uint8_t, int32_t>);
  add_mma("m16n8k32.row.col.s32.u8.s8.s32", multiply_matrices<uint8_t, int8_t, int32_t>);
  add_mma("m16n8k32.row.col.s32.u8.s8.s32.satfinite", multiply_matrices<uint8_t, int8_t, int32_t, true>);
  add_mma("m16n8k32.row.col.s32.u8.u8.s32", multiply_matrices<uint8_t, uint8_t, int32_t>);
}

}  // namespace ptx
