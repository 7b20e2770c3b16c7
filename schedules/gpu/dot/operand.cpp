#include "schedules/gpu/dot/operand.h"

#include <utility>

namespace primfuse::gpu {
namespace {

/// Of 16 bytes, across all the banks of shared memory.
constexpr int units_in_banks = 8;

const ptx::Instruction* copy_of(int bytes) {
  switch (bytes) {
    case 4: return &ptx::start_copy_of_4;
    case 8: return &ptx::start_copy_of_8;
    case 16: return &ptx::start_copy_of_16;
    default: return nullptr;
  }
}

}  // namespace

// The units of a run change places by the run's number, so that the same unit of eight neighbouring runs
// covers all banks. With powers of two for all sizes, each bit of a line or a depth toggles bits of its own.
template <typename Number>
Number StagedOperand::swizzled_place(const Number& line, const Number& depth) const {
  const Number plain =
      along_depth_ ? line * run_ + depth : (line / run_ * turn_depth_ + depth) * run_ + line % run_;
  const int units = run_ / unit_;
  // NOLINTNEXTLINE(bugprone-signed-bitwise): no place is negative.
  return plain ^
         (plain / (unit_ * std::max(units, units_in_banks)) % std::min(units, units_in_banks) * unit_);
}

template <typename Number>
std::pair<Number, Number> StagedOperand::coordinates(const Number& number) const {
  if (along_depth_) return {number / run_, number % run_};
  return {number / (run_ * turn_depth_) * run_ + number % run_, number / run_ % turn_depth_};
}

StagedOperand::StagedOperand(Thread& thread, const Kernel& kernel, Matrices::Side side, const Chunks& chunks,
                             Point matrix, const Room& room)
    : thread_(thread),
      side_(std::move(side)),
      dtype_(kernel.steps[side_.step].dtype),
      load_(is_copied(kernel.steps[side_.step]) ? kernel.steps[side_.step].as<step::Load>() : nullptr),
      values_(thread, kernel, load_ ? Chunks{} : chunks),
      matrix_(std::move(matrix)),
      lanes_(chunks.lanes),
      turn_depth_(room.depth),
      stage_size_(room.lines * room.depth),
      unit_(widest_access / byte_size(dtype_)),
      skips_absent_lines_(room.lines <= warp_threads),
      along_depth_(chunks.axis == side_.depth.back()),
      run_(along_depth_    ? room.depth
           : load_->panels ? std::min(room.lines, 2 * panel_width)
                           : room.lines),
      shared_(thread.shared(generators::halide_type(dtype_), room.stages * stage_size_)) {}

Expr StagedOperand::place(const Expr& line, const Expr& depth) const {
  return thread_.let(swizzled_place(as_index(line), as_index(depth)));
}

Expr StagedOperand::in_stage(const Expr& place, const Expr& stage) const {
  return thread_.let(place + as_index(stage) * stage_size_);
}

std::pair<Memory, Expr> StagedOperand::moved(const Expr& place, int line, int depth) const {
  // Only the low bits can meet.
  const int toggled = swizzled_place(line, depth);
  const int low = toggled % (unit_ * units_in_banks);
  return {shared_.from(toggled - low), place ^ low};
}

void StagedOperand::fetch(const Expr& first_line, const Expr& first_depth, const Expr& stage) {
  if (load_) return copy(first_line, first_depth, stage);
  if (loaded_.empty()) load_early(first_line, first_depth);
  thread_.when(Thread::index() * lanes_ < stage_size_, [&] {
    for (const Loaded& each : std::exchange(loaded_, {})) widen(each, stage);
  });
}

// Neighbouring threads take neighbouring lines, as the panels of words have them. LLVM merges the loads of a
// word.
void StagedOperand::load_early(const Expr& first_line, const Expr& first_depth) {
  if (load_) return;
  const int lines = stage_size_ / turn_depth_;
  const Expr line = thread_.let(Thread::index() % lines);
  const Point top = values_.located(matrix_, side_.lines,
                                    min(as_index(first_line) + line, values_.count_of(side_.lines) - 1));
  for (int first = 0; first * lanes_ < stage_size_; first += thread_.threads()) {
    const Expr number = thread_.let(Thread::index() / lines + first / lines);
    const Expr wanted = thread_.let(as_index(first_depth) / lanes_ + number);
    const Expr has_depth = thread_.let(wanted < values_.count_of(side_.depth));
    loaded_.push_back({values_.chunk_at(values_.located(top, side_.depth, select(has_depth, wanted, 0))),
                       line, number * lanes_, has_depth});
  }
}

void StagedOperand::widen(const Loaded& loaded, const Expr& stage) {
  const int at_once = byte_size(dtype_) > 4 ? 1 : std::min(lanes_, unit_);
  for (int first = 0; first < lanes_; first += at_once) {
    Exprs values = values_.stored_values(
        side_.step, {loaded.chunk.begin() + first, loaded.chunk.begin() + first + at_once});
    for (Expr& value : values) value = select(loaded.has_depth, value, ir::make_zero(value.type()));
    const Memory memory{shared_.name, values[0].type(),
                        shared_.first / at_once * static_cast<int>(values.size())};
    thread_.store_lanes(memory, in_stage(place(loaded.line, loaded.depth + first), stage) / at_once, values);
  }
}

// LLVM moves what is the same for each turn out of the loop.
void StagedOperand::copy(const Expr& first_line, const Expr& first_depth, const Expr& stage) {
  const Memory source = values_.buffer(load_->buffer);
  const int bytes = lanes_ * source.type.bytes();
  const int lines_at_once = along_depth_ ? 1 : lanes_;
  const Expr last_line = quotient(values_.count_of(side_.lines) - 1, lines_at_once) * lines_at_once;
  const int at_once = thread_.threads() * lanes_;
  thread_.when(at_once <= stage_size_ || Thread::index() * lanes_ < stage_size_, [&] {
    const auto [own_line, own_depth] = coordinates(Thread::index() * lanes_);
    const Expr first_place = in_stage(place(own_line, own_depth), stage);
    std::map<int, std::pair<Expr, Point>> lines;
    std::map<int, std::pair<Expr, Point>> depths;
    std::vector<std::tuple<Memory, Expr, Expr>> loaded;
    for (int number = 0; number < stage_size_; number += at_once) {
      const auto [line, depth] = coordinates(number);
      if (!lines.contains(line)) {
        const Expr wanted = thread_.let(as_index(first_line) + own_line + line);
        lines[line] = {thread_.let(!skips_absent_lines_ || wanted <= last_line),
                       values_.located(matrix_, side_.lines, min(wanted, last_line))};
      }
      if (!depths.contains(depth)) {
        const Expr wanted = thread_.let(as_index(first_depth) + own_depth + depth);
        const Expr is_within = thread_.let(wanted < values_.count_of(side_.depth));
        depths[depth] = {is_within, values_.located({}, side_.depth, select(is_within, wanted, 0))};
      }
      const auto& [has_depth, deep] = depths[depth];
      auto [has_line, point] = lines[line];
      const Expr is_within = has_line && has_depth;
      for (const int axis : side_.depth) point[axis] = deep[axis];
      const Expr index = values_.address(side_.step, point);
      const auto [memory, target] = moved(first_place, line, depth);
      if (const ptx::Instruction* start = copy_of(bytes)) {
        thread_.run(*start, {Thread::address_of(memory, target), Thread::address_of(source, index),
                             select(is_within, bytes, 0)});
      } else {
        loaded.emplace_back(memory, target, select(is_within, thread_.load(source, index), 0));
      }
    }
    for (const auto& [memory, target, value] : loaded) thread_.store(memory, target, value);
  });
}

}  // namespace primfuse::gpu
