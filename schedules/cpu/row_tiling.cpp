#include <algorithm>
#include <set>

#include "schedules/cpu/candidates.h"

namespace primfuse {
namespace {

/// Terms that one f32 accumulator takes in a row kernel. The error then stays near 1e-6 at worst.
constexpr int terms_per_accumulator = 64;
/// A row this long is worth sharing between threads.
constexpr int64_t long_row = 1U << 16U;
/// Columns that a thread sums at once when it streams down long rows: 4 KiB of f32 accumulators.
constexpr int streamed_columns = 1024;

/// A row kernel passes over a row once for each reduction, and once more for what it stores.
struct Usage {
  bool along_row = false;
  std::set<StepId> passes;  ///< Named by their reductions, or `storing`. Empty for a step that is not needed.
  std::vector<StepId> users;
};

constexpr StepId storing = -1;

std::vector<Usage> usage_of(const Kernel& kernel) {
  const std::vector<Axes> varying = varying_axes(kernel);
  std::vector<Usage> usage(kernel.steps.size());
  for (const Store& store : kernel.stores) {
    usage[store.step].passes.insert(storing);
    usage[store.step].users.push_back(storing);
  }
  for (auto id = static_cast<StepId>(kernel.steps.size()) - 1; id >= 0; --id) {
    usage[id].along_row = any_reduced(kernel, varying[id]);
    if (usage[id].passes.empty()) continue;
    const std::set<StepId> passes = kernel.steps[id].is<step::Reduce>() ? std::set{id} : usage[id].passes;
    for (const StepId operand : kernel.steps[id].operands) {
      usage[operand].passes.insert(passes.begin(), passes.end());
      usage[operand].users.push_back(id);
    }
  }
  return usage;
}

bool is_slow_to_read(const Step& step, std::optional<int> vector_axis) {
  if (step.is<step::Gather>()) return true;
  const auto* load = step.as<step::Load>();
  return load && vector_axis && load->address.strides[*vector_axis] != 0 &&
         load->address.strides[*vector_axis] != 1;
}

/// The reductions, and the other steps that are constant along a row and are used within it. Only those
/// that the stores need.
std::vector<StepId> row_statistics(const Kernel& kernel) {
  const std::vector<Usage> usage = usage_of(kernel);
  std::vector<bool> after_reduction(usage.size());
  std::vector<StepId> statistics;
  for (StepId id = 0; id < std::ssize(usage); ++id) {
    const Step& step = kernel.steps[id];
    if (usage[id].along_row || usage[id].passes.empty()) continue;
    after_reduction[id] = step.is<step::Reduce>() ||
                          std::ranges::any_of(step.operands, [&](StepId x) { return after_reduction[x]; });
    const bool used_within = std::ranges::any_of(usage[id].users, [&](StepId user) {
      return user == storing ? stored_axes(kernel) != kernel.kept_axes() : usage[user].along_row;
    });
    if (step.is<step::Reduce>() || (after_reduction[id] && used_within)) statistics.push_back(id);
  }
  return statistics;
}

/// The steps that several passes need and that cost more to compute again than to keep: the exponentials
/// of a softmax, or a load that is not contiguous along the vectors.
std::vector<StepId> steps_worth_caching(const Kernel& kernel, std::optional<int> vector_axis) {
  const std::vector<Usage> usage = usage_of(kernel);
  std::vector<bool> dear(usage.size());
  std::vector<StepId> cached;
  for (StepId id = 0; id < std::ssize(usage); ++id) {
    const Step& step = kernel.steps[id];
    if (!usage[id].along_row) continue;
    dear[id] = is_costly(step) || is_slow_to_read(step, vector_axis) ||
               std::ranges::any_of(step.operands, [&](StepId operand) { return dear[operand]; });
    const bool passes_part_here = std::ranges::any_of(usage[id].users, [&](StepId user) {
      return user == storing || !usage[user].along_row || usage[user].passes != usage[id].passes;
    });
    if (dear[id] && usage[id].passes.size() > 1 && passes_part_here) {
      cached.push_back(id);
      dear[id] = false;
    }
  }
  return cached;
}

/// How well vectors would run along an axis: the accesses within rows that are contiguous there.
int contiguous_accesses(Kernel kernel, int axis) {
  int count = 0;
  for_each_affine(kernel, [&](const Affine& address) {
    count += any_reduced(kernel, axes_of(address)) && address.strides[axis] == 1;
  });
  return count;
}

/// Whether vectors along the axis would have to collect their elements from apart.
bool has_strided_access(const Kernel& kernel, int axis) {
  return std::ranges::any_of(
      kernel.steps, [&](const Step& step) { return step.is<step::Load>() && is_slow_to_read(step, axis); });
}

/// A long kept axis whose elements each meet all of a row: no access moves along both.
std::optional<int> paired_axis(Kernel kernel) {
  for (const int axis : reversed(kernel.kept_axes())) {
    bool pairs = longest(kernel.axes[axis].extent) >= shortest_vector_row;
    for_each_affine(kernel, [&](const Affine& address) {
      pairs = pairs && (address.strides[axis] == 0 || !any_reduced(kernel, axes_of(address)));
    });
    if (pairs) return axis;
  }
  return std::nullopt;
}

/// Whether some access has an element for each point. The limit on a buffer then bounds the points too.
bool spans_a_buffer(const Kernel& kernel) {
  const auto spans = [&](const Affine& address) {
    return std::ssize(axes_of(address)) == kernel.rank() && is_dense(kernel, address);
  };
  // A load that is dense where the broadcast flags are 1 is not where they are 0.
  const auto load_spans = [&](const Step& step) {
    return kernel.broadcast_flags.empty() && step.is<step::Load>() && spans(*affine_of(step));
  };
  return std::ranges::any_of(kernel.stores, spans, &Store::address) ||
         std::ranges::any_of(kernel.steps, load_spans);
}

class RowCandidates {
 public:
  RowCandidates(const Kernel& kernel, const Machine& machine)
      : kernel_(kernel),
        machine_(machine),
        lanes_(std::min(native_lanes(kernel, machine), shortest_vector_row)) {}

  Candidates all() const {
    const int reduced = *best_axis(kernel_.reduced_axes(), shortest_vector_row);
    // With no dense load along a row, a lane for each row makes those loads broadcasts.
    const auto pairing = contiguous_accesses(kernel_, reduced) == 0 ? paired_axis(kernel_) : std::nullopt;
    const std::optional<int> kept = pairing ? pairing : best_axis(kernel_.kept_axes(), 4);
    const Candidates along = along_rows(reduced);
    const Candidates across = kept ? across_rows(reduced, *kept) : Candidates{};
    const auto merit = [&](int axis) {
      return std::pair(contiguous_accesses(kernel_, axis) > 0 && !has_strided_access(kernel_, axis),
                       contiguous_accesses(kernel_, axis));
    };
    const bool along_first = !kept || (!pairing && merit(reduced) >= merit(*kept));
    Candidates candidates = along_first ? concatenated(along, across) : concatenated(across, along);
    if (!spans_a_buffer(kernel_)) {
      for (Candidate& candidate : candidates) limit_scratch(candidate);
    }
    candidates.push_back({finished({{.block = terms_per_accumulator}, reduced})});
    return candidates;
  }

 private:
  const Dim& extent(int axis) const { return kernel_.axes[axis].extent; }

  /// Four f32 tensors of this size fit in the last cache, where prefetching only costs.
  int64_t cached_elements() const { return machine_.last_cache_bytes / 4 / byte_size(DType::f32); }

  /// Whether the rows may lie so far off that fetching them pays. A fetch into L1 pays from beyond L2 on.
  bool may_wait_for_rows() const {
    const int64_t near = machine_.fetches_into_l1() ? int64_t{machine_.l2_kib} * 1024 / byte_size(DType::f32)
                                                    : cached_elements();
    return !provably_at_most(elements_of(kernel_), near);
  }

  /// Scratch is indexed in 32 bits, and a kernel over tensors that are never stored may have more points.
  void limit_scratch(Candidate& candidate) const {
    const auto& tiling = std::get<RowTiling>(candidate.tiling);
    if (tiling.split_rows) candidate.guards.push_back(max_extent + 1 - elements_of(kernel_));
    if (!tiling.cached.empty() && (tiling.tile > 1 || !tiling.unrolled.empty()))
      candidate.guards.push_back(max_extent + 1 -
                                 kernel_.extent_of(kernel_.reduced_axes()) * tiling.tile *
                                     kernel_.extent_of(tiling.unrolled));
  }

  /// The most contiguous of the axes that can be `needed` long; the last among equals.
  std::optional<int> best_axis(const Axes& axes, int needed) const {
    if (axes.empty()) return std::nullopt;
    return *std::ranges::max_element(axes.rbegin(), axes.rend(), {}, [&](int axis) {
      return std::pair(longest(extent(axis)) >= needed, contiguous_accesses(kernel_, axis));
    });
  }

  RowTiling finished(RowTiling tiling) const {
    const std::optional<int> vector_axis = tiling.layout.lanes > 1 ? tiling.first_reduced : tiling.across;
    tiling.statistics = row_statistics(kernel_);
    if (tiling.split_rows) return tiling;
    for (const int axis : kernel_.kept_axes()) {
      if (tiling.unrolled.empty() && axis != tiling.across &&
          shares_work(kernel_, axis, tiling.first_reduced))
        tiling.unrolled = {axis};
    }
    tiling.cached = steps_worth_caching(kernel_, vector_axis);
    tiling.prefetches = vector_axis && machine_.knobs.prefetch.value_or(may_wait_for_rows());
    const Dim& length = extent(tiling.first_reduced);
    const int vectors = vectors_to_interleave(kernel_, machine_);
    if (tiling.layout.lanes > 1 &&
        provably_at_most(extent_to_interleave(length, int64_t{lanes_} * vectors), length))
      tiling.interleave = vectors;
    return tiling;
  }

  Candidate with_split_rows(Candidate candidate) const {
    auto& tiling = std::get<RowTiling>(candidate.tiling);
    const MapTiling result = *(tiling.split_rows = map_tiling(kernel_, machine_));
    if (result.axis) candidate.least_extents.emplace_back(*result.axis, result.lanes);
    tiling = finished(tiling);
    return candidate;
  }

  Candidates along_rows(int axis) const {
    const int run = machine_.has_sdot() && sums_only_bytes(kernel_) ? 4 : 1;
    const int vectors = static_cast<int>(std::clamp<int64_t>(longest(extent(axis)) / lanes_ / run, 1, 4));
    const RowTiling tiling{{lanes_, vectors, lanes_ * vectors * terms_per_accumulator, true, run}, axis};
    const Candidate by_rows{finished(tiling), {{axis, shortest_vector_row}}, axis};
    if (!provably_at_most(kernel_.extent_of(kernel_.kept_axes()), 8)) return {by_rows};
    return {with_split_rows({tiling, {{axis, long_row}}, axis}), by_rows};
  }

  Candidates across_rows(int reduced, int axis) const {
    const int lanes = fitting_lanes(extent(axis), lanes_);
    if (lanes < 4) return {};
    const auto tiled = [&](int64_t most) {
      // The last tile shifts inwards and repeats what it overlaps. So take the fewest tiles of up to `most`
      // columns, and make them as even as whole vectors allow.
      const int64_t length = std::min(longest(extent(axis)), most * 64);
      const int64_t vectors = (length + lanes - 1) / lanes;
      const int64_t widest = std::min(length, most) / lanes;
      const int64_t tiles = (vectors + widest - 1) / widest;
      const int tile = static_cast<int>((vectors + tiles - 1) / tiles) * lanes;
      return Candidate{
          RowTiling{{.block = terms_per_accumulator}, reduced, axis, lanes, tile}, {{axis, tile}}, axis};
    };
    Candidates candidates;
    if (contiguous_accesses(kernel_, axis) > 0) {
      Candidate streamed =
          with_split_rows(tiled(extent(axis).constant() ? streamed_columns : streamed_columns / 8));
      streamed.least_extents.emplace_back(reduced, 2 * terms_per_accumulator);
      const std::optional<int> forced = machine_.knobs.prefetch;
      // A tile of all the columns reads one run, which the CPU fetches by itself.
      if (forced.value_or(extent(axis) != std::get<RowTiling>(streamed.tiling).tile)) {
        Candidate fetching = streamed;
        std::get<RowTiling>(fetching.tiling).fetches_down = true;
        if (!forced) fetching.guards = {elements_of(kernel_) - cached_elements()};
        candidates.push_back(fetching);
      }
      candidates.push_back(streamed);
    }
    Candidate by_rows = tiled(extent(axis).constant() ? 4 * lanes : lanes);
    by_rows.tiling = finished(std::get<RowTiling>(by_rows.tiling));
    candidates.push_back(by_rows);
    return candidates;
  }

  const Kernel& kernel_;
  const Machine& machine_;
  int lanes_;
};

}  // namespace

Candidates row_candidates(const Kernel& kernel, const Machine& machine) {
  return RowCandidates(kernel, machine).all();
}

}  // namespace primfuse
