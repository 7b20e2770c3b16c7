// An entry as the parser leaves it.
#pragma once

#include <cfenv>
#include <sstream>

#include "tests/targets/ptx/executor.h"

namespace ptx {

constexpr int warp_size = 32;
using Mask = uint32_t;  ///< A bit for each lane.
constexpr Mask all_lanes = ~Mask{0};

/// An index into a warp's registers. Literals and special registers have one too.
using Register = uint32_t;
/// The first registers. `tid` and the next three have an x, a y and a z.
namespace special {
enum : Register {
  zero,
  sink,
  carry,
  dynamic_shared,
  laneid,
  tid,
  ntid = tid + 3,
  ctaid = ntid + 3,
  nctaid = ctaid + 3,
  count = nctaid + 3
};
}

/// As on sm_90, so that code which takes shared memory to start at 0 fails.
constexpr uint32_t shared_base = 1024;

enum class Space : uint8_t { generic, global, constant, shared, local, param };

enum class Flow : uint8_t {
  next,
  branch,
  exit,
  members,  ///< Waits for the lanes that its last operand names.
  warp,     ///< Waits for the whole warp.
  barrier,  ///< Waits for the whole block.
};

struct Address {
  Register base = special::zero, index = special::zero;
  int64_t offset = 0;
  bool has_32_bits = false;
};

struct Instruction;
struct Warp;
using Handler = void (*)(const Instruction&, Warp&, Mask active);

struct Instruction {
  Handler handler = nullptr;
  Flow flow = Flow::next;
  Space space = Space::generic;
  bool flushes = false;  ///< .ftz
  bool guard_is_negated = false;
  Register guard = special::zero;  ///< Zero if there is none.
  int rounding = FE_TONEAREST;
  unsigned variant = 0;  ///< Tells apart the instructions that share a handler.
  int target = 0;        ///< Of a branch.
  /// Of diverged lanes, those at the lowest rank run first. A post-dominator has a higher rank.
  int rank = 0;
  int operand_count = 0;
  std::array<Register, 14> operands{};  ///< As written, with vectors flattened and without the addresses.
  std::array<Address, 2> addresses;
  std::string_view text;
};

struct Program {
  std::vector<Instruction> code;  ///< Calls are inlined. The last instruction is an exit.
  Register register_count = special::count;
  std::map<uint64_t, Register> literals;
  std::vector<uint32_t> parameter_offsets;
  uint32_t parameter_bytes = 0, local_bytes = 0;
  uint64_t most_threads = 1024;  ///< .maxntid
  Extents required_threads{};    ///< .reqntid
  Allocations variables;         ///< The module's, in .global and .const.
};

/// Sets the rank of each instruction.
void rank_instructions(std::vector<Instruction>& code);

std::string joined(const auto&... pieces) {
  std::ostringstream text;
  (text << ... << pieces);
  return text.str();
}

}  // namespace ptx
