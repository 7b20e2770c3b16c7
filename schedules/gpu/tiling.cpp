#include "schedules/gpu/tiling.h"

#include <algorithm>
#include <bit>

#include "ir/error.h"
#include "passes/dot_axes.h"
#include "schedules/tiling.h"

namespace primfuse::gpu {
namespace {

/// A dot with no more rows or columns than this reads its other operand once, as a row kernel does.
constexpr int thin = 4;
/// So many large tiles keep a large GPU busy.
constexpr int64_t many_tiles = 96;

bool is_reduced(const Kernel& kernel, int axis) { return kernel.axes[axis].reduced; }

/// What one thread holds at once. It bounds both its registers and the size of its code.
int elements_per_thread(const Kernel& kernel) {
  const int cost = cost_per_element(kernel);
  const bool wide = std::ranges::any_of(kernel.steps, [](const Step& s) { return byte_size(s.dtype) > 4; });
  return (cost <= 48 ? 32 : cost <= 96 ? 16 : 8) / (wide ? 2 : 1);
}

/// Chunks of up to 16 bytes, if any access can be that wide.
std::optional<Chunks> wide_chunks(const Kernel& kernel, int axis) {
  int widest = 2;
  for (const Step& step : kernel.steps) {
    if (is_contiguous(step, axis)) widest = std::max(widest, byte_size(step.dtype));
  }
  for (const Store& store : kernel.stores) {
    if (store.address.strides[axis] != 0 && store.address.strides[axis] != 1) return std::nullopt;
    if (store.address.strides[axis] == 1) widest = std::max(widest, byte_size(kernel.buffers[store.buffer]));
  }
  Chunks chunks{axis, widest_access / widest};
  // Adds those that only the call can tell, unless one is known to be no multiple.
  const auto require = [&](std::vector<Dim> dims) {
    std::erase_if(dims, [&](const Dim& dim) { return exact_quotient(dim, chunks.lanes).has_value(); });
    if (std::ranges::any_of(dims, [](const Dim& dim) { return dim.constant().has_value(); })) return false;
    chunks.multiples = concatenated(chunks.multiples, dims);
    return true;
  };
  const auto aligns = [&](Affine address) {
    return std::exchange(address.strides[axis], address.offset) == 1 && require(address.strides);
  };
  if (widest > 4 || counts_pieces(kernel, axis) || !require({kernel.axes[axis].extent})) return std::nullopt;
  for (StepId id = 0; id < std::ssize(kernel.steps); ++id) {
    if (const auto* load = kernel.steps[id].as<step::Load>(); load && aligns(load->address))
      chunks.wide_loads.insert(id);
  }
  for (int i = 0; i < std::ssize(kernel.stores); ++i) {
    if (aligns(kernel.stores[i].address)) {
      chunks.wide_stores.insert(i);
    } else if (kernel.stores[i].address.strides[axis] != 0) {
      return std::nullopt;
    }
  }
  return chunks.wide_loads.empty() && chunks.wide_stores.empty() ? std::nullopt : std::optional(chunks);
}

class Planner {
 public:
  Planner(const Kernel& kernel, const Knobs& knobs)
      : kernel_(kernel), dense_(with_flags_set(kernel, kernel.broadcast_flags)), knobs_(knobs) {}

  std::vector<Version> run() && {
    for (const int axis : kernel_.updates() ? concatenated(kernel_.kept_axes(), kernel_.reduced_axes())
                                            : kernel_.kept_axes()) {
      not_empty_.push_back(kernel_.axes[axis].extent);
    }
    switch (kernel_.kind()) {
      case KernelKind::map: plan_map(); break;
      case KernelKind::row: plan_rows({}, accesses_within_rows()); break;
      case KernelKind::dot: plan_dot(); break;
      case KernelKind::scan: plan_scan(); break;
      case KernelKind::scatter:
        add({kernel_.steps[kernel_.stores[0].step].as<step::Scatter>()->extent}, {}, UpdateTiling{});
    }
    return std::move(versions_);
  }

 private:
  using Tiling = decltype(Version::tiling);

  void add(const std::vector<Dim>& needs, const Chunks& chunks, const Tiling& tiling) {
    const std::vector<Dim> flags = chunks.lanes > 1 ? flags_along(kernel_, *chunks.axis) : std::vector<Dim>{};
    std::vector<Dim> guards = concatenated(needs, flags);
    if (complete_ || std::ranges::any_of(guards, [](const Dim& guard) { return provably_at_most(guard, 0); }))
      return;
    const auto holds = [](const Dim& guard) { return provably_at_most(1, guard); };
    complete_ = chunks.lanes == 1 && std::ranges::all_of(guards, holds);
    guards = concatenated(not_empty_, guards);
    std::erase_if(guards, holds);
    versions_.push_back({guards, with_flags_set(kernel_, flags), chunks, tiling});
  }

  std::optional<Chunks> wide_along(int axis) const {
    return wide_chunks(with_flags_set(kernel_, flags_along(kernel_, axis)), axis);
  }

  void plan_map() {
    MapTiling tiling;
    std::optional<int> inner;
    for (const int axis : kernel_.kept_axes()) {
      if (counts_pieces(kernel_, axis)) {
        tiling.unrolled.push_back(axis);
      } else {
        inner = axis;
      }
    }
    const int64_t room = elements_per_thread(kernel_) / 4 / *kernel_.extent_of(tiling.unrolled).constant();
    const auto with_chunks = [&](int64_t fitting) {
      MapTiling chosen = tiling;
      chosen.chunks = room < 2 ? 1 : knobs_.interleave.value_or(std::clamp<int64_t>(fitting, 1, 4));
      return chosen;
    };
    for (const int axis : kernel_.kept_axes()) {
      if (!inner || counts_pieces(kernel_, axis) || transposed_loads(dense_, *inner, axis).empty()) continue;
      MapTiling tiled = tiling;
      tiled.transposed = axis;
      add({kernel_.axes[*inner].extent - 7, kernel_.axes[axis].extent - 7}, {inner}, tiled);
      break;
    }
    if (const auto wide = inner ? wide_along(*inner) : std::nullopt; wide && room > 0)
      add({}, *wide, with_chunks(room / wide->lanes));
    add({}, {inner}, with_chunks(room));
  }

  std::vector<StepId> accesses_within_rows() const {
    std::vector<StepId> steps;
    const std::vector<Axes> varying = varying_axes(kernel_);
    for (StepId id = 0; id < std::ssize(varying); ++id) {
      if (std::ranges::any_of(varying[id], [&](int axis) { return is_reduced(kernel_, axis); }))
        steps.push_back(id);
    }
    return steps;
  }

  /// The threads follow the axis along which most of `accesses` are contiguous.
  void plan_rows(const std::vector<Dim>& given, const std::vector<StepId>& accesses) {
    const auto score = [&](int axis) {
      return std::ranges::count_if(accesses,
                                   [&](StepId id) { return is_contiguous(dense_.steps[id], axis); });
    };
    const Axes reduced = reversed(kernel_.reduced_axes());
    const Axes kept = reversed(kernel_.kept_axes());
    const int along = *std::ranges::max_element(reduced, {}, score);
    const auto across = std::ranges::max_element(kept, {}, score);
    if (across != kept.end() && score(*across) > score(along)) {
      plan_across(given, *across, along);
    } else {
      plan_along(given, along);
    }
  }

  /// Guards that a row is not empty and has at most this many elements.
  std::vector<Dim> fitting(int64_t capacity) const {
    const Dim length = kernel_.extent_of(kernel_.reduced_axes());
    return {length, capacity + 1 - length};
  }

  void plan_across(const std::vector<Dim>& given, int across, int along) {
    constexpr int group = block_threads / warp_threads;
    constexpr int64_t long_column = 1024;
    constexpr int64_t few_columns = 16384;
    const Dim length = kernel_.extent_of(kernel_.reduced_axes());
    const int turn = std::min(2 * knobs_.interleave.value_or(4), elements_per_thread(kernel_));
    add(concatenated(given,
                     {length - long_column + 1, few_columns + 1 - kernel_.extent_of(kernel_.kept_axes())}),
        {along}, RowTiling{across, group, turn, false, 32});
    const int64_t most = std::min<int64_t>(longest(length), int64_t{group} * elements_per_thread(kernel_));
    const int threads = most <= elements_per_thread(kernel_) ? 1 : group;
    if (longest(length) == most)
      add(concatenated(given, fitting(most)), {along},
          RowTiling{across, threads, ceil_of(most, threads), true});
    add(given, {along}, RowTiling{across, group, turn, false});
  }

  void plan_along(const std::vector<Dim>& given, int along) {
    constexpr int64_t long_row = 32768;
    constexpr int64_t few_rows = 64;
    constexpr int64_t short_row = 128;
    const Dim length = kernel_.extent_of(kernel_.reduced_axes());
    const int held = elements_per_thread(kernel_);
    std::vector<Chunks> forms = {{along}};
    if (const auto wide = wide_along(along); wide && wide->lanes <= held) forms.insert(forms.begin(), *wide);
    const auto turn = [&](const Chunks& form) {
      return std::max(std::min(4 * knobs_.interleave.value_or(2), held) / form.lanes, 1);
    };

    for (const Chunks& form : forms) {
      add(concatenated(given, {length - long_row + 1, few_rows + 1 - kernel_.extent_of(kernel_.kept_axes())}),
          form, RowTiling{{}, block_threads, turn(form), false, 256});
    }
    Ints capacities = {short_row, int64_t{warp_threads} * held, int64_t{block_threads} * held};
    if (length.constant() && longest(length) <= capacities.back()) capacities = {longest(length)};
    for (int64_t capacity : capacities) {
      capacity = std::min(capacity, longest(length));
      for (const Chunks& form : forms) {
        const int chunks = ceil_of(capacity, form.lanes);
        // A warp needs no shared memory, so it takes as long a row as it can hold.
        const int each = capacity <= int64_t{warp_threads} * held ? std::max(ceil_of(chunks, warp_threads), 2)
                                                                  : std::max(held / 2 / form.lanes, 1);
        const int group = std::min<int>(std::bit_ceil<unsigned>(ceil_of(chunks, each)), block_threads);
        add(concatenated(given, fitting(capacity)), form, RowTiling{{}, group, ceil_of(chunks, group), true});
      }
      if (capacity == longest(length)) break;
    }
    // What is left is an empty row, or a long one.
    if (longest(length) <= capacities.back()) forms = {{along}};
    for (const Chunks& form : forms) add(given, form, RowTiling{{}, block_threads, turn(form), false});
  }

  void plan_dot() {
    const DotAxes roles = dot_axes(kernel_);
    const Matrices matrices = matrices_of(kernel_);
    const Dim rows = kernel_.extent_of(matrices.rows);
    const Dim columns = kernel_.extent_of(matrices.columns);
    const Dim depth = kernel_.extent_of(kernel_.reduced_axes());
    if (provably_at_most(columns, thin) && !provably_at_most(rows, thin)) return plan_rows({}, {roles.a});

    constexpr int large = 128;
    if (byte_size(kernel_.steps[roles.dot].dtype) == 4 && elements_per_thread(kernel_) == 32 &&
        knobs_.tile_rows.value_or(8) == 8) {
      const Dim enough = kernel_.extent_of(kernel_.kept_axes()) - many_tiles * large * large + 1;
      add({depth, rows - large + 1, columns - large + 1, knobs_.tile_rows ? 1 : enough}, {}, DotTiling{8});
    }
    // The rows of an image are seldom few.
    const bool may_be_thin = matrices.rows.size() <= 1 || provably_at_most(rows, thin);
    add({depth, may_be_thin ? rows - thin : 1}, {}, DotTiling{4});
    if (may_be_thin && is_contiguous(dense_.steps[roles.b], *roles.column)) {
      plan_rows({}, {roles.b});
    } else {
      add({}, {kernel_.reduced_axes().back()}, RowTiling{{}, warp_threads, 2, false});
    }
  }

  void plan_scan() {
    constexpr int64_t many_rows = 8192;
    const int axis = kernel_.reduced_axes().at(0);
    const Dim& length = kernel_.axes[axis].extent;
    const Dim rows = kernel_.extent_of(kernel_.kept_axes());
    const bool contiguous = kernel_.stores[0].address.strides[axis] == 1;
    add({length - int64_t{4} * block_threads + 1, block_threads - rows}, {}, UpdateTiling{block_threads});
    add({length - warp_threads / 2, contiguous ? 1 : many_rows - rows}, {}, UpdateTiling{warp_threads});
    add({}, {}, UpdateTiling{});
  }

  static int ceil_of(int64_t a, int64_t b) { return static_cast<int>((a + b - 1) / b); }

  const Kernel& kernel_;
  Kernel dense_;  ///< As if no open dim were broadcast.
  const Knobs& knobs_;
  std::vector<Dim> not_empty_;
  std::vector<Version> versions_;
  bool complete_ = false;
};

}  // namespace

std::vector<Version> plan_versions(const Kernel& kernel, const Knobs& knobs) {
  return Planner(kernel, knobs).run();
}

Matrices matrices_of(const Kernel& kernel) {
  const DotAxes roles = dot_axes(kernel);
  const std::vector<Axes> varying = varying_axes(kernel);
  Matrices matrices;
  for (const int axis : kernel.kept_axes()) {
    const bool in_a = std::ranges::count(varying[roles.a], axis) != 0;
    const bool in_b = std::ranges::count(varying[roles.b], axis) != 0;
    (in_a == in_b ? matrices.batch : in_a ? matrices.rows : matrices.columns).push_back(axis);
  }
  return matrices;
}

bool is_contiguous(const Step& step, int axis) {
  const auto* load = step.as<step::Load>();
  if (load && load->panels) return load->panels->axis == axis;
  return (load || step.is<step::Gather>()) && affine_of(step)->strides[axis] == 1;
}

Dim scratch_bytes(const Version& version) {
  const auto* tiling = std::get_if<RowTiling>(&version.tiling);
  if (!tiling || tiling->slices == 1) return 0;
  const Kernel& kernel = version.kernel;
  const auto reductions = std::ranges::count_if(kernel.steps, is_reduction);
  return kernel.extent_of(kernel.kept_axes()) * tiling->slices * reductions * partial_bytes;
}

}  // namespace primfuse::gpu
