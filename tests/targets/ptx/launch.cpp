// Which lanes run when: blocks in turn, warps in turn between barriers, and diverged lanes by rank.

#include <algorithm>
#include <climits>
#include <cstring>

#include "tests/targets/ptx/machine.h"

namespace ptx {
namespace {

/// What registers and local memory start with. It is a NaN in each real type.
constexpr uint64_t poison = 0xfff7'fff7'fff7'fff7;
constexpr int finished = -1;

/// Lanes of a warp that are at the same instruction.
struct Path {
  int at;
  Mask lanes;
  bool waits = false;  ///< For other lanes to come here.
};

std::string text_of(const Extents& extents) {
  return joined('(', extents[0], ", ", extents[1], ", ", extents[2], ')');
}

uint64_t product(const Extents& extents) { return uint64_t{extents[0]} * extents[1] * extents[2]; }

Extents position_in(const Extents& extents, uint64_t index) {
  Extents position;
  for (int axis = 0; axis < 3; ++axis) {
    position[axis] = index % extents[axis];
    index /= extents[axis];
  }
  return position;
}

/// The caller may flush subnormals, and a fault may leave an instruction's rounding mode behind.
class DefaultArithmetic {
 public:
  DefaultArithmetic() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultArithmetic() { std::fesetenv(&callers_); }

 private:
  std::fenv_t callers_;
};

class Launch {
 public:
  Launch(const Entry& entry, const Geometry& geometry, const void* const* arguments,
         const Allocations& memory)
      : entry_(entry),
        geometry_(geometry),
        code_(entry.program->code),
        device_{*entry.program, memory, std::vector<uint8_t>(entry.program->parameter_bytes),
                SharedMemory(entry.static_shared_bytes + geometry.shared_bytes)} {
    for (size_t i = 0; i < entry.parameter_bytes.size(); ++i)
      std::memcpy(&device_.parameters[entry.program->parameter_offsets[i]], arguments[i],
                  entry.parameter_bytes[i]);
    for (int first = 0; first < product(geometry.threads); first += warp_size) add_warp(first);
  }

  Counters run() {
    const DefaultArithmetic arithmetic;
    for (uint64_t block = 0; block < product(geometry_.blocks); ++block) {
      block_ = position_in(geometry_.blocks, block);
      run_block();
    }
    return device_.counters;
  }

 private:
  void add_warp(int first_thread) {
    const Program& program = device_.program;
    const unsigned lanes = std::min<uint64_t>(warp_size, product(geometry_.threads) - first_thread);
    Lanes poisoned;
    poisoned.fill(poison);
    warps_.push_back({device_, first_thread, all_lanes >> (warp_size - lanes),
                      std::vector(program.register_count, poisoned),
                      std::vector<uint8_t>(size_t{warp_size} * program.local_bytes, 0xff)});
    std::vector<Lanes>& registers = warps_.back().registers;
    for (const auto& [value, literal] : program.literals) registers[literal].fill(value);
    registers[special::zero].fill(0);
    registers[special::dynamic_shared].fill(shared_base + entry_.static_shared_bytes);
    for (int lane = 0; lane < warp_size; ++lane) {
      registers[special::laneid][lane] = lane;
      const Extents thread = position_in(geometry_.threads, first_thread + lane);
      for (int axis = 0; axis < 3; ++axis) {
        registers[special::tid + axis][lane] = thread[axis];
        registers[special::ntid + axis][lane] = geometry_.threads[axis];
        registers[special::nctaid + axis][lane] = geometry_.blocks[axis];
      }
    }
  }

  [[noreturn]] void fail(const Warp& warp, int lane, int at, const std::string& why) const {
    std::string text(code_[at].text);
    std::ranges::replace(text, '\t', ' ');
    throw Fault(joined(entry_.name, ", block ", text_of(block_), ", thread ",
                       text_of(position_in(geometry_.threads, warp.first_thread + lane)), ": ", why, ", in `",
                       text, '`'));
  }

  void run_block() {
    device_.shared.start_block();
    for (Warp& warp : warps_) {
      for (int axis = 0; axis < 3; ++axis) warp.registers[special::ctaid + axis].fill(block_[axis]);
      for (Copies& copies : warp.copies) copies.pending.clear();
    }
    for (int start = 0;;) {
      const int barrier = run_warp(warps_[0], start);
      for (size_t i = 1; i < warps_.size(); ++i) {
        const int other = run_warp(warps_[i], start);
        if (other == barrier) continue;
        fail(warps_[other == finished ? 0 : i], 0, other == finished ? barrier : other,
             joined("a divergent barrier: warp ", other == finished ? i : 0, " does not come here"));
      }
      if (barrier == finished) return;
      device_.shared.synchronize_block();
      start = barrier + 1;
    }
  }

  /// Gives the barrier that all lanes have come to, or `finished`.
  int run_warp(Warp& warp, int start) {
    paths_.assign(1, {start, warp.present});
    while (!paths_.empty()) {
      const auto next = std::ranges::find(paths_, false, &Path::waits);
      if (next == paths_.end()) {
        const Path& stuck = paths_.front();
        const Instruction& instruction = code_[stuck.at];
        const Mask active = guarded(instruction, warp, stuck.lanes);
        fail(warp, std::countr_zero(active), stuck.at,
             joined("a divergent ", instruction.flow == Flow::barrier ? "barrier" : "warp", ": lane ",
                    std::countr_zero(needed_lanes(instruction, warp, active) & ~active),
                    " does not come here"));
      }
      Path path = *next;
      paths_.erase(next);
      try {
        if (run_path(warp, path)) return path.at;
      } catch (const Violation& violation) {
        fail(warp, violation.lane, path.at, violation.what());
      }
    }
    return finished;
  }

  /// Keeps the paths in the order of their ranks.
  void add_path(const Path& path) {
    if (path.lanes == 0) return;
    const auto place = std::ranges::find_if(
        paths_, [&](const Path& other) { return code_[other.at].rank >= code_[path.at].rank; });
    if (place != paths_.end() && place->at == path.at) {
      *place = {path.at, place->lanes | path.lanes};
    } else {
      paths_.insert(place, path);
    }
  }

  static Mask guarded(const Instruction& instruction, const Warp& warp, Mask lanes) {
    if (instruction.guard == special::zero) return lanes;
    const Mask holds = lanes_where(warp.registers[instruction.guard]);
    return lanes & (instruction.guard_is_negated ? ~holds : holds);
  }

  static Mask needed_lanes(const Instruction& instruction, Warp& warp, Mask active) {
    if (instruction.flow != Flow::members) return instruction.flow == Flow::warp ? all_lanes : warp.present;
    Mask needed = 0;
    for_lanes(active,
              [&](int lane) { needed |= warp.operand(instruction, instruction.operand_count - 1)[lane]; });
    return needed & warp.present;
  }

  /// Runs until the lanes part, wait or exit, or other lanes are due. True if the warp is at a barrier.
  bool run_path(Warp& warp, Path& path) {
    const int due = paths_.empty() ? INT_MAX : code_[paths_.front().at].rank;
    const int lane_count = std::popcount(path.lanes);
    do {
      const Instruction& instruction = code_[path.at];
      const Mask active = guarded(instruction, warp, path.lanes);
      const Flow flow = active == 0 ? Flow::next : instruction.flow;
      if (flow >= Flow::members && (needed_lanes(instruction, warp, active) & ~active) != 0) {
        path.waits = true;
        break;
      }
      device_.counters.thread_instructions += lane_count;
      if (instruction.handler && active != 0) {
        if (instruction.rounding != FE_TONEAREST) std::fesetround(instruction.rounding);
        instruction.handler(instruction, warp, active);
        if (instruction.rounding != FE_TONEAREST) std::fesetround(FE_TONEAREST);
      }
      if (flow == Flow::barrier) return true;
      if (flow == Flow::branch && active == path.lanes) {
        path.at = instruction.target;
        continue;
      }
      ++path.at;
      if (flow == Flow::branch) add_path({instruction.target, active});
      if (flow == Flow::branch || flow == Flow::exit) {
        path.lanes &= ~active;
        break;
      }
    } while (code_[path.at].rank < due);
    add_path(path);
    return false;
  }

  const Entry& entry_;
  const Geometry& geometry_;
  const std::vector<Instruction>& code_;
  Device device_;
  std::vector<Warp> warps_;
  Extents block_{};
  std::vector<Path> paths_;  ///< Of the running warp, without the one that runs.
};

}  // namespace

// The rank is the postorder of a search backwards from the exits. Such a search comes to an instruction only
// through its post-dominators, wherever they are placed, and so leaves those later.
void rank_instructions(std::vector<Instruction>& code) {
  const int end = code.size();
  std::vector<std::vector<int>> predecessors(end + 1);
  for (int at = 0; at < end; ++at) {
    const Instruction& instruction = code[at];
    const bool jumps = instruction.flow == Flow::branch || instruction.flow == Flow::exit;
    if (jumps) predecessors[instruction.flow == Flow::exit ? end : instruction.target].push_back(at);
    if (!jumps || instruction.guard != special::zero) predecessors[at + 1].push_back(at);
    code[at].rank = at - end;  // It stays negative where no exit can be reached.
  }
  std::vector<bool> seen(end + 1);
  int rank = 0;
  for (std::vector<int> stack = {end}; !stack.empty();) {
    std::vector<int>& rest = predecessors[stack.back()];
    if (rest.empty()) {
      if (stack.back() != end) code[stack.back()].rank = rank++;
      stack.pop_back();
      continue;
    }
    if (!seen[rest.back()]) stack.push_back(rest.back());
    seen[rest.back()] = true;
    rest.pop_back();
  }
}

void check_limits(const Entry& entry, const Geometry& geometry) {
  const auto require = [&](bool holds, const auto&... why) {
    if (!holds) throw Fault(joined(entry.name, " is launched beyond the limits: ", why...));
  };
  const auto within = [](const Extents& extents, const Extents& most) {
    return std::ranges::equal(extents, most,
                              [](uint32_t extent, uint32_t limit) { return extent >= 1 && extent <= limit; });
  };
  const Program& program = *entry.program;
  const Extents& threads = geometry.threads;
  require(within(geometry.blocks, {INT32_MAX, 65535, 65535}), "a grid of ", text_of(geometry.blocks));
  require(within(threads, {1024, 1024, 64}) && product(threads) <= 1024, "a block of ", text_of(threads));
  require(product(threads) <= program.most_threads, product(threads), " threads, with .maxntid ",
          program.most_threads);
  require(program.required_threads == Extents{} || program.required_threads == threads, "a block of ",
          text_of(threads), ", with .reqntid ", text_of(program.required_threads));
  const uint32_t shared_limit =
      std::min(entry.dynamic_shared_limit, most_shared_bytes - entry.static_shared_bytes);
  require(geometry.shared_bytes <= shared_limit, geometry.shared_bytes,
          " bytes of shared memory, where it may have ", shared_limit);
}

Counters launch(const Entry& entry, const Geometry& geometry, const void* const* arguments,
                const Allocations& memory) {
  check_limits(entry, geometry);
  return Launch(entry, geometry, arguments, memory).run();
}

}  // namespace ptx
