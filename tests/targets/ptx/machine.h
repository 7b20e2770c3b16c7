// The state that instructions work on.
#pragma once

#include <bit>

#include "tests/targets/ptx/shared_memory.h"

namespace ptx {

/// A register. Bits above an instruction's type mean nothing, so a predicate is bit 0.
using Lanes = std::array<uint64_t, warp_size>;

/// What the warps of a launch have in common.
struct Device {
  const Program& program;
  const Allocations& memory;
  std::vector<uint8_t> parameters;
  SharedMemory shared;
  Counters counters;
};

/// The cp.async instructions that a thread has not waited for, oldest first.
struct Copies {
  struct Copy {
    uint32_t address, bytes;
    int64_t group;
  };
  std::vector<Copy> pending;
  int64_t open_group = 0;
};

struct Warp {
  Device& device;
  int first_thread;
  Mask present;  ///< The last warp of a block may lack some lanes.
  std::vector<Lanes> registers;
  std::vector<uint8_t> local;
  std::array<Copies, warp_size> copies;

  Lanes& operand(const Instruction& instruction, int i) { return registers[instruction.operands[i]]; }
};

inline void for_lanes(Mask lanes, auto&& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(static_cast<unsigned>(std::countr_zero(lanes)));
}

/// The lanes where a predicate holds.
inline Mask lanes_where(const Lanes& predicate) {
  Mask holds = 0;
  for (unsigned lane = 0; lane < warp_size; ++lane) holds |= static_cast<Mask>(predicate[lane] & 1U) << lane;
  return holds;
}

}  // namespace ptx
