#include "schedules/cpu/tiling.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/error.h"
#include "schedules/cpu/candidates.h"
#include "schedules/cpu/row_passes.h"

namespace primfuse {
namespace {

/// A shorter row spends more on the tree over its lanes than on its elements.
constexpr int shortest_vector_row = 16;
/// Terms that one f32 accumulator takes in a row kernel. The error then stays near 1e-6 at worst.
constexpr int terms_per_accumulator = 64;
/// A row this long is worth sharing between threads.
constexpr int64_t long_row = 1U << 16U;
/// Columns that a thread sums at once when it streams down long rows: 4 KiB of f32 accumulators.
constexpr int streamed_columns = 1024;
constexpr int max_unrolled = 16;
/// A polynomial is one long chain, so this many vectors go through it side by side.
constexpr int interleaved_vectors = 4;
/// A kernel with more loads gains nothing from loading several vectors ahead.
constexpr int few_loads = 4;
/// Fewer elements than this are likely to be in cache, where prefetching only costs.
constexpr int64_t cached_elements = 1U << 20U;

Dim elements_of(const Kernel& kernel) {
  return kernel.extent_of(concatenated(kernel.kept_axes(), kernel.reduced_axes()));
}

/// Eight-byte types take two registers a vector, which also hides their latency.
int native_lanes(const Kernel& kernel, const Machine& machine) {
  int widest = 1;
  for (const Step& step : kernel.steps) widest = std::max(widest, std::min(byte_size(step.dtype), 4));
  return machine.vector_bytes / widest;
}

int vectors_to_interleave(const Kernel& kernel, const Machine& machine) {
  // A power works in f64, and with four of the widest vectors its steps no longer overlap.
  const int polynomial = has_general_power(kernel) && machine.vector_bytes == 64 ? 2 : interleaved_vectors;
  // x86 holds back a load that follows a store to the same place in another page, as where a result lies just
  // after its operand in the heap. So several loads go first. NEON loads and stores its vectors in pairs.
  const bool loads_ahead = machine.platform() == x86_linux && machine.vector_bytes >= 32 &&
                           std::ranges::count_if(kernel.steps, &Step::is<step::Load>) <= few_loads &&
                           !provably_at_most(elements_of(kernel), few_elements);
  const int plain = loads_ahead ? interleaved_vectors : machine.platform() == arm_linux ? 2 : 1;
  return machine.knobs.interleave.value_or(has_polynomials(kernel) ? polynomial : plain);
}

/// An axis along which many more of a map's accesses are contiguous than along the chosen one, as where one
/// that reads several tensors with their channels last stores them first.
std::optional<int> denser_axis(Kernel kernel, const MapTiling& tiling) {
  std::vector<int> contiguous(kernel.rank());
  for_each_affine(kernel, [&](const Affine& address) {
    for (const int axis : axes_of(address)) contiguous[axis] += address.strides[axis] == 1;
  });
  const auto best = static_cast<int>(std::ranges::max_element(contiguous) - contiguous.begin());
  const bool pays = kernel.kind() == KernelKind::map &&
                    contiguous[best] > 2 * std::max(contiguous[*tiling.axis], 1) &&
                    provably_at_most(shortest_vector_row, kernel.axes[best].extent) &&
                    std::ranges::count(tiling.unrolled, best) == 0;
  return pays ? std::optional(best) : std::nullopt;
}

/// The innermost axis that is long enough takes the vectors. Concats and the short axes within it are
/// unrolled, which turns their selects into nothing and their strided accesses into shuffles.
MapTiling map_tiling(const Kernel& kernel, const Machine& machine) {
  MapTiling tiling;
  const Axes axes = stored_axes(kernel);
  for (const Step& step : kernel.steps) {
    const auto* concat = step.as<step::Concat>();
    if (concat && std::ranges::count(axes, concat->axis) &&
        !std::ranges::count(tiling.unrolled, concat->axis)) {
      tiling.unrolled.push_back(concat->axis);
    }
  }
  for (auto axis = axes.rbegin(); axis != axes.rend() && !tiling.axis; ++axis) {
    if (std::ranges::count(tiling.unrolled, *axis)) continue;
    const Dim& extent = kernel.axes[*axis].extent;
    if (longest(extent) >= 4) {
      tiling.axis = *axis;
      tiling.lanes = fitting_lanes(extent, native_lanes(kernel, machine));
    } else if (const auto copies = (kernel.extent_of(tiling.unrolled) * extent).constant();
               copies && copies <= max_unrolled) {
      tiling.unrolled.push_back(*axis);
    }
  }
  if (const auto denser = tiling.axis ? denser_axis(kernel, tiling) : std::nullopt) {
    tiling.axis = denser;
    tiling.lanes = fitting_lanes(kernel.axes[*denser].extent, native_lanes(kernel, machine));
  }
  std::ranges::sort(tiling.unrolled);
  return tiling;
}

std::optional<int> axis_to_transpose(const Kernel& kernel, const MapTiling& tiling) {
  constexpr size_t most_tiles = 4;
  if (!tiling.unrolled.empty() || tiling.lanes > panel_width) return std::nullopt;
  for (const int axis : stored_axes(kernel)) {
    const size_t loads = transposed_loads(kernel, *tiling.axis, axis).size();
    if (loads > 0 && loads <= most_tiles && longest(kernel.axes[axis].extent) >= transposed_run) return axis;
  }
  return std::nullopt;
}

/// The axis next to that of the vectors, where many weights stand still along it.
std::optional<int> axis_to_sweep(const Kernel& kernel, const MapTiling& tiling) {
  constexpr int least_taps = 9;
  const int axis = *tiling.axis;
  if (axis == 0 || !tiling.unrolled.empty() || !kernel.axes[axis].extent.constant()) return std::nullopt;
  const auto is_weight = [&](const Step& step) {
    const auto* load = step.as<step::Load>();
    return load && load->address.strides[axis] == 1 && load->address.strides[axis - 1] == 0;
  };
  return std::ranges::count_if(kernel.steps, is_weight) >= least_taps ? std::optional(axis - 1)
                                                                      : std::nullopt;
}

Candidates map_candidates(const Kernel& kernel, const Machine& machine) {
  MapTiling tiling = map_tiling(kernel, machine);
  if (!tiling.axis) return {{tiling}};
  if (!axis_to_transpose(kernel, tiling)) tiling.swept = axis_to_sweep(kernel, tiling);
  Candidates candidates = {{tiling, {{*tiling.axis, tiling.lanes}}, tiling.axis}, {MapTiling{}}};
  if (const auto dense = axis_to_transpose(kernel, tiling)) {
    MapTiling tiled = tiling;
    tiled.transposed = dense;
    const Candidate first{tiled, {{*tiling.axis, tiling.lanes}, {*dense, transposed_run}}, tiling.axis};
    candidates.insert(candidates.begin(), first);
  } else if (const int vectors = vectors_to_interleave(kernel, machine);
             vectors > 1 && tiling.unrolled.empty()) {
    MapTiling wide = tiling;
    wide.lanes *= vectors;
    const int64_t least = extent_to_interleave(kernel.axes[*tiling.axis].extent, wide.lanes);
    candidates.insert(candidates.begin(), {wide, {{*tiling.axis, least}}, tiling.axis});
  }
  return candidates;
}

/// How well vectors would run along an axis: the accesses within rows that are contiguous there.
int contiguous_accesses(Kernel kernel, int axis) {
  int count = 0;
  for_each_affine(kernel, [&](const Affine& address) {
    const bool within_rows =
        std::ranges::any_of(axes_of(address), [&](int a) { return kernel.axes[a].reduced; });
    count += within_rows && address.strides[axis] == 1;
  });
  return count;
}

/// Whether some access has an element of its own for each point, so that the limit on a buffer bounds the
/// points.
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

bool sums_only_bytes(const Kernel& kernel) {
  for (StepId id = 0; id < std::ssize(kernel.steps); ++id) {
    if (is_reduction(kernel.steps[id]) && !summed_bytes(kernel, id)) return false;
  }
  return kernel.kind() == KernelKind::row;
}

class RowCandidates {
 public:
  RowCandidates(const Kernel& kernel, const Machine& machine)
      : kernel_(kernel),
        machine_(machine),
        lanes_(std::min(native_lanes(kernel, machine), shortest_vector_row)) {}

  Candidates all() const {
    const int reduced = *best_axis(kernel_.reduced_axes(), shortest_vector_row);
    const std::optional<int> kept = best_axis(kernel_.kept_axes(), 4);
    const Candidates along = along_rows(reduced);
    const Candidates across = kept ? across_rows(reduced, *kept) : Candidates{};
    const bool along_first =
        !kept || contiguous_accesses(kernel_, reduced) >= contiguous_accesses(kernel_, *kept);
    Candidates candidates = along_first ? concatenated(along, across) : concatenated(across, along);
    if (!spans_a_buffer(kernel_)) {
      for (Candidate& candidate : candidates) limit_scratch(candidate);
    }
    candidates.push_back({finished({{.block = terms_per_accumulator}, reduced})});
    return candidates;
  }

 private:
  const Dim& extent(int axis) const { return kernel_.axes[axis].extent; }

  /// Scratch is indexed in 32 bits, and a kernel over tensors that are never stored may have more points.
  void limit_scratch(Candidate& candidate) const {
    const auto& tiling = std::get<RowTiling>(candidate.tiling);
    if (tiling.split_rows) candidate.guards.push_back(max_extent + 1 - elements_of(kernel_));
    if (!tiling.cached.empty() && tiling.tile > 1)
      candidate.guards.push_back(max_extent + 1 - kernel_.extent_of(kernel_.reduced_axes()) * tiling.tile);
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
    tiling.cached = steps_worth_caching(kernel_, vector_axis);
    tiling.prefetches = vector_axis && machine_.knobs.prefetch.value_or(
                                           !provably_at_most(elements_of(kernel_), cached_elements));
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
    const int run = machine_.dots_bytes() && sums_only_bytes(kernel_) ? 4 : 1;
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
      // The fewest tiles that fit in `most` and in the axis. The last shifts inwards and repeats what it
      // overlaps, so they are as even as whole vectors allow, counting the axis's partial one.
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
        if (!forced) fetching.guards = {elements_of(kernel_) - cached_elements};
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

Candidates update_candidates(const Kernel& kernel, const Machine& machine) {
  for (const int axis : kernel.kept_axes()) {
    const Dim& extent = kernel.axes[axis].extent;
    if (kernel.stores[0].address.strides[axis] != 1 || longest(extent) < 4) continue;
    return {{UpdateTiling{axis, fitting_lanes(extent, native_lanes(kernel, machine))}, {}, axis}};
  }
  return {{UpdateTiling{}}};
}

Candidates candidates_for(const Kernel& kernel, const Machine& machine) {
  switch (kernel.kind()) {
    case KernelKind::map: return with_streaming(kernel, machine, map_candidates(kernel, machine));
    case KernelKind::row: return with_streaming(kernel, machine, RowCandidates(kernel, machine).all());
    case KernelKind::dot: return dot_candidates(kernel, machine);
    case KernelKind::scan:
    case KernelKind::scatter: return update_candidates(kernel, machine);
    case KernelKind::attention: break;
  }
  unreachable("a kernel has a kind");
}

/// Appends versions until one needs no guard.
void add_versions(const Kernel& kernel, const Machine& machine, const std::vector<Dim>& given,
                  std::vector<Version>& versions) {
  for (const Candidate& candidate : candidates_for(with_flags_set(kernel, kernel.broadcast_flags), machine)) {
    std::vector<Dim> guards = candidate.guards;
    for (const auto& [axis, least] : candidate.least_extents)
      guards.push_back(kernel.axes[axis].extent - least + 1);
    if (std::ranges::any_of(guards, [](const Dim& guard) { return provably_at_most(guard, 0); })) continue;
    std::erase_if(guards, [](const Dim& guard) { return provably_at_most(1, guard); });

    const std::vector<Dim> flags =
        candidate.vector_axis ? flags_along(kernel, *candidate.vector_axis) : std::vector<Dim>{};
    if (!flags.empty()) {
      versions.push_back({concatenated(concatenated(given, guards), flags), with_flags_set(kernel, flags),
                          candidate.tiling, candidate.streams});
    }
    versions.push_back({concatenated(given, guards), kernel, candidate.tiling, candidate.streams});
    if (guards.empty()) return;
  }
  unreachable("a kernel's last version takes every size");
}

}  // namespace

bool is_dense(const Kernel& kernel, const Affine& address) {
  Axes left = axes_of(address);
  for (Dim stride = 1; !left.empty();) {
    const auto next = std::ranges::find(left, stride, [&](int axis) { return address.strides[axis]; });
    if (next == left.end()) return false;
    stride *= kernel.axes[*next].extent;
    left.erase(next);
  }
  return true;
}

int fitting_lanes(const Dim& extent, int lanes) {
  return static_cast<int>(std::bit_floor(static_cast<uint64_t>(std::min<int64_t>(longest(extent), lanes))));
}

bool has_polynomials(const Kernel& kernel) {
  return std::ranges::any_of(kernel.steps, [](const Step& step) {
    if (step.dtype != DType::f32 || !is_costly(step)) return false;
    // The others are one instruction, products, or a call for each lane.
    if (const auto* power = step.as<step::Power>()) return std::fmod(power->exponent.as_real(), 0.5) != 0;
    return step.as<Elementwise>()->op != ScalarOp::divide &&
           step.as<Elementwise>()->op != ScalarOp::truncated_mod;
  });
}

bool has_general_power(const Kernel& kernel) {
  return std::ranges::any_of(kernel.steps, [](const Step& step) {
    const auto* power = step.as<step::Power>();
    return power ? std::fmod(power->exponent.as_real(), 0.5) != 0
                 : step.action == Step::Action(Elementwise{ScalarOp::elementwise_pow});
  });
}

int64_t extent_to_interleave(const Dim& extent, int64_t width) {
  return exact_quotient(extent, width) ? width : 8 * width;
}

const Variant& code_for(const Kernel& kernel, const Variant& variant) {
  const bool converts_f16 = std::ranges::any_of(kernel.steps, [&](const Step& step) {
    return step.is<Cast>() &&
           (step.dtype == DType::f16 || kernel.steps[step.operands[0]].dtype == DType::f16);
  });
  return variant.extends.empty() || converts_f16 || sums_only_bytes(kernel) ? variant
                                                                            : variant_named(variant.extends);
}

std::vector<Version> plan_versions(const Kernel& kernel, const Machine& machine) {
  std::vector<Dim> not_empty;
  for (const int axis : stored_axes(kernel)) {
    if (!provably_at_most(1, kernel.axes[axis].extent)) not_empty.push_back(kernel.axes[axis].extent);
  }
  if (const auto* scatter = kernel.steps[kernel.stores[0].step].as<step::Scatter>())
    not_empty.push_back(scatter->extent);
  std::vector<Version> versions;
  if (std::ranges::count(not_empty, 0) == 0) add_versions(kernel, machine, not_empty, versions);

  // Where the rows are empty, their statistics are still to be stored.
  Kernel statistics = kernel;
  std::erase_if(statistics.stores,
                [&](const Store& store) { return axes_of(store.address) != kernel.kept_axes(); });
  if (!statistics.stores.empty() && statistics.stores != kernel.stores &&
      !provably_at_most(1, kernel.extent_of(kernel.reduced_axes()))) {
    versions.push_back(plan_versions(statistics, machine).back());
  }
  return versions;
}

std::vector<StepId> transposed_loads(const Kernel& kernel, int wanted, int dense) {
  std::vector<StepId> loads;
  for (StepId id = 0; id < std::ssize(kernel.steps); ++id) {
    const auto* load = kernel.steps[id].as<step::Load>();
    if (!load || byte_size(kernel.steps[id].dtype) != 4 || load->address.strides[dense] != 1) continue;
    // Halide shuffles shorter strides by itself.
    const auto stride = load->address.strides[wanted].constant();
    if (!stride || std::abs(*stride) > 4) loads.push_back(id);
  }
  return loads;
}

int cost_per_element(const Kernel& kernel) {
  int cost = static_cast<int>(kernel.stores.size());
  for (const Step& step : kernel.steps) cost += is_costly(step) ? 8 : step.is<step::Literal>() ? 0 : 1;
  return cost;
}

}  // namespace primfuse
