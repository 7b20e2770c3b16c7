// Chooses which values of a stencil are buffered, and the tiles that their buffers hold.

#include <algorithm>
#include <bit>
#include <numeric>
#include <set>

#include "schedules/cpu/candidates.h"

namespace primfuse {
namespace {

/// In ops of arithmetic. Most loads of a stencil are unaligned.
constexpr double load_cost = 2, store_cost = 3, costly_op = 10;
/// A thread keeps so many lines of an axis between the slid one and that of the vectors.
constexpr int lines_in_tile = 16;
/// More values in one loop would not fit the registers.
constexpr size_t most_in_stage = 4;
constexpr int least_tile_vectors = 8, most_tile_vectors = 1024;

/// Whether the step leaves no instruction in the middle of a loop.
bool is_free(const Kernel& kernel, const Step& step) {
  return step.is<step::Shift>() || step.is<step::Edge>() || step.is<step::Inside>() ||
         step.is<step::Literal>() ||
         (!step.operands.empty() && kernel.steps[step.operands[0]].is<step::Inside>());
}

/// The work for one element of the result, given the steps that are buffered. Any other step is computed for
/// each offset at which a buffered one, or the result, needs it.
class CostModel {
 public:
  CostModel(const Kernel& kernel, const std::vector<std::optional<Reaches>>& reaches)
      : kernel_(kernel), reaches_(reaches) {}

  /// The steps of one stage are computed in one loop, and share their loads. They are needed at the same
  /// places, and come after equally many stages.
  std::vector<std::vector<StepId>> stages_of(const std::set<StepId>& buffered) const {
    std::vector<int> depths(kernel_.steps.size());
    std::vector<std::vector<StepId>> stages;
    for (StepId id = 0; id < std::ssize(depths); ++id) {
      for (const StepId operand : kernel_.steps[id].operands)
        depths[id] = std::max(depths[id], depths[operand]);
      if (!buffered.contains(id)) continue;
      ++depths[id];
      const auto stage = std::ranges::find_if(stages, [&](const std::vector<StepId>& steps) {
        return steps.size() < most_in_stage && depths[steps[0]] == depths[id] &&
               reaches_[steps[0]] == reaches_[id] && varying_[steps[0]] == varying_[id];
      });
      (stage == stages.end() ? stages.emplace_back() : *stage).push_back(id);
    }
    return stages;
  }

  double total(const std::set<StepId>& buffered) const {
    std::vector<StepId> stored;
    for (const Store& store : kernel_.stores) stored.push_back(store.step);
    double sum = of_stage(stored, buffered);
    for (const std::vector<StepId>& stage : stages_of(buffered)) {
      double area = 1, own = 0;
      for (const Reach& reach : *reaches_[stage[0]]) area *= static_cast<double>(longest(reach.scale));
      std::vector<StepId> operands;
      for (const StepId id : stage) {
        operands = concatenated(operands, kernel_.steps[id].operands);
        own += own_cost(id) + store_cost;
      }
      sum += area * (of_stage(operands, buffered) + own);
    }
    return sum;
  }

 private:
  double own_cost(StepId id) const {
    const Step& step = kernel_.steps[id];
    return is_free(kernel_, step)                       ? 0
           : step.is<step::Load>()                      ? load_cost
           : is_costly(step) || step.is<step::Gather>() ? costly_op
                                                        : 1;
  }

  double of_stage(const std::vector<StepId>& roots, const std::set<StepId>& buffered) const {
    std::set<std::pair<StepId, Ints>> pending;
    for (const StepId id : roots) pending.emplace(id, Ints(kernel_.rank()));
    double sum = 0;
    while (!pending.empty()) {
      auto [id, offsets] = pending.extract(std::prev(pending.end())).value();
      sum += buffered.contains(id) ? load_cost : own_cost(id);
      if (buffered.contains(id)) continue;
      if (const auto* shift = kernel_.steps[id].as<step::Shift>()) {
        // The constant term is what tells one offset from another.
        const Dim start = substitute(shift->start, [](const Dim&) { return Dim(0); });
        offsets[shift->axis] = *start.constant() + longest(shift->stride) * offsets[shift->axis];
      }
      for (const StepId operand : kernel_.steps[id].operands) pending.emplace(operand, offsets);
    }
    return sum;
  }

  const Kernel& kernel_;
  const std::vector<std::optional<Reaches>>& reaches_;
  std::vector<Axes> varying_ = varying_axes(kernel_);
};

/// Starts with all that have several uses, and drops the one that saves most until none saves anything.
std::vector<BufferedStep> steps_to_buffer(const Kernel& kernel) {
  const std::vector<std::optional<Reaches>> reaches = reaches_of(kernel);
  const std::vector<Axes> varying = varying_axes(kernel);
  std::vector<int> uses(kernel.steps.size());
  for (const Step& step : kernel.steps) {
    for (const StepId operand : step.operands) ++uses[operand];
  }
  for (const Store& store : kernel.stores) ++uses[store.step];
  std::set<StepId> buffered;
  for (StepId id = 0; id < std::ssize(uses); ++id) {
    if (uses[id] > 1 && reaches[id] && !varying[id].empty()) buffered.insert(id);
  }
  const CostModel cost(kernel, reaches);
  for (bool drops = true; drops;) {
    std::set<StepId> best = buffered;
    double least = cost.total(best);
    for (const StepId id : buffered) {
      std::set<StepId> fewer = buffered;
      fewer.erase(id);
      if (const double total = cost.total(fewer); total <= least)
        std::tie(best, least) = std::pair(fewer, total);
    }
    drops = std::exchange(buffered, best) != best;
  }
  std::vector<BufferedStep> steps;
  for (const std::vector<StepId>& stage : cost.stages_of(buffered)) {
    for (const StepId id : stage) steps.push_back({id, varying[id], *reaches[id], id != stage[0]});
  }
  return steps;
}

int64_t halo_along(const StencilTiling& tiling, int axis) {
  int64_t halo = 0;
  for (const BufferedStep& step : tiling.buffered) {
    if (std::ranges::count(step.axes, axis) != 0) halo = std::max(halo, step.reaches[axis].halo);
  }
  return halo;
}

StencilTiling stencil_tiling(const Kernel& kernel, const Machine& machine, const MapTiling& result,
                             bool slides) {
  StencilTiling tiling{result, result.lanes};
  tiling.buffered = steps_to_buffer(kernel);
  Axes others = stored_axes(kernel);
  std::erase_if(others, [&](int axis) {
    return axis == result.axis || std::ranges::count(result.unrolled, axis) != 0;
  });
  std::ranges::copy_if(others, std::back_inserter(tiling.tiled),
                       [&](int axis) { return halo_along(tiling, axis) > 0; });
  tiling.lines = lines_in_tile;
  if (slides && !others.empty()) {
    tiling.slid = tiling.tiled.empty() ? others.back() : tiling.tiled.front();
    tiling.warm_up = static_cast<int>(halo_along(tiling, *tiling.slid));
    std::erase(tiling.tiled, *tiling.slid);
  }
  const int64_t room = int64_t{1024} * machine.knobs.block_kib.value_or(machine.l2_kib / 2);
  const auto fits = [&] { return provably_at_most(buffer_bytes(kernel, tiling), room); };
  for (tiling.vectors = most_tile_vectors; tiling.vectors > least_tile_vectors && !fits();)
    tiling.vectors /= 2;
  return tiling;
}

}  // namespace

int kept_lines(const Reach& reach) {
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(reach.halo + longest(reach.scale))));
}

Dim buffer_bytes(const Kernel& kernel, const StencilTiling& tiling) {
  Dim bytes;
  for (const auto& [id, axes, reaches, joins] : tiling.buffered) {
    Dim elements = 1;
    for (const int axis : axes) {
      const auto is_among = [&](const Axes& some) { return std::ranges::count(some, axis) != 0; };
      const int64_t length = axis == tiling.result.axis ? int64_t{tiling.vectors} * tiling.result.lanes
                             : is_among(tiling.tiled)   ? tiling.lines
                             : is_among(tiling.result.unrolled) ? max_extent
                                                                : 1;
      const int64_t needed =
          longest(reaches[axis].scale) * std::min(length, longest(kernel.axes[axis].extent)) +
          reaches[axis].halo;
      elements *= axis == tiling.slid ? kept_lines(reaches[axis])
                                      : needed + (axis == tiling.result.axis ? 2 * buffer_alignment : 0);
    }
    bytes += elements * byte_size(kernel.steps[id].dtype) + allocation_slack;
  }
  return bytes;
}

void widen_result(const Kernel& kernel, StencilTiling& tiling, int lanes) {
  tiling.vectors = std::max(tiling.vectors * tiling.result.lanes / lanes, 1);
  const auto is_border = [&](const Step& step) {
    return (step.is<step::Inside>() || step.is<step::Edge>()) && *named_axis(step) == tiling.result.axis;
  };
  if (std::ranges::none_of(kernel.steps, is_border)) return;
  const std::vector<Axes> varying = varying_axes(kernel);
  const std::vector<std::optional<Reaches>> reaches = reaches_of(kernel);
  for (const auto& [id, buffer, address] : kernel.stores) {
    if (reaches[id] && std::ranges::count(varying[id], tiling.result.axis) != 0 &&
        std::ranges::count(tiling.buffered, id, &BufferedStep::id) == 0)
      tiling.buffered.push_back({id, varying[id], *reaches[id]});
  }
}

Candidates stencil_candidates(const Kernel& kernel, const Machine& machine) {
  MapTiling result = map_tiling(kernel, machine);
  const Axes axes = stored_axes(kernel);
  if (axes.empty()) return {{StencilTiling{}}};
  const Kernel dense = with_flags_set(kernel, kernel.broadcast_flags);
  // The last version takes every size, with any broadcasts and with empty tensors.
  Candidate any{stencil_tiling(kernel, machine, {result.axis.value_or(axes.back())}, false)};
  std::get<StencilTiling>(any.tiling).may_be_empty = true;
  if (!result.axis) return {any};

  const int lanes = result.lanes;
  const int64_t most = longest(kernel.axes[*result.axis].extent) / lanes / 8;
  if (std::ranges::all_of(result.unrolled, [&](int axis) { return axis < *result.axis; }))
    result.lanes *= static_cast<int>(std::bit_floor(
        static_cast<uint64_t>(std::clamp<int64_t>(most, 1, machine.knobs.interleave.value_or(2)))));
  Candidate vectors{
      stencil_tiling(dense, machine, result, true), {{*result.axis, result.lanes}}, result.axis};
  vectors.needs_flags = true;
  for (const Step& step : kernel.steps) {
    if (const auto* edge = step.as<step::Edge>()) vectors.guards.push_back(edge->extent);
  }
  return {vectors, any};
}

}  // namespace primfuse
