#include "schedules/gpu/tiling.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "ir/error.h"
#include "schedules/kernel_traits.h"

namespace primfuse::gpu {
namespace {

/// A dot with no more columns than this reads its other operand once, as a row kernel does.
constexpr int thin = 4;

/// The loads that vary along every axis, and so come from memory.
int64_t streamed_loads(const Kernel& kernel) {
  return std::ranges::count_if(kernel.steps, [&](const Step& step) {
    return step.is<step::Load>() && std::ssize(axes_of(*affine_of(step))) == kernel.rank();
  });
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
      case KernelKind::sort:
      case KernelKind::stencil: unreachable("only a CPU has such kernels");
      case KernelKind::map: plan_map(); break;
      case KernelKind::row: plan_rows({}, accesses_within_rows()); break;
      case KernelKind::dot: plan_dot(); break;
      case KernelKind::attention: plan_attention(); break;
      case KernelKind::scan: plan_scan(); break;
      case KernelKind::scatter:
        not_empty_.push_back(kernel_.steps[kernel_.stores[0].step].as<step::Scatter>()->extent);
        add({}, {},
            UpdateTiling{.has_sorted_indices =
                             kernel_.extent_of(kernel_.reduced_axes()).constant().value_or(max_extent) >
                             describe(Target::cuda).most_unsorted_updates});
    }
    invariant(complete_, "a kernel's last version takes every size");
    return std::move(versions_);
  }

 private:
  using Tiling = decltype(Version::tiling);

  void add(const std::vector<Dim>& needs, const Chunks& chunks, const Tiling& tiling) {
    const std::vector<Dim> flags = chunks.is_wide() ? flags_along(kernel_, *chunks.axis) : std::vector<Dim>{};
    std::vector<Dim> guards = concatenated(needs, flags);
    if (complete_ || std::ranges::any_of(guards, [](const Dim& guard) { return provably_at_most(guard, 0); }))
      return;
    const auto holds = [](const Dim& guard) { return provably_at_most(1, guard); };
    const bool always_fits = std::ranges::all_of(guards, holds);
    guards = concatenated(not_empty_, guards);
    std::erase_if(guards, holds);
    versions_.push_back({guards, with_flags_set(kernel_, flags), chunks, tiling});
    complete_ = always_fits && std::ranges::none_of(all_chunks(versions_.back()), &Chunks::is_wide);
  }

  std::optional<Chunks> wide_along(int axis, const Axes& within = {}, bool for_epilogue = false) const {
    return wide_chunks(with_flags_set(kernel_, flags_along(kernel_, axis)), axis, within, for_epilogue);
  }

  void plan_map() {
    Axes pieces;
    std::optional<int> inner;
    for (const int axis : kernel_.kept_axes()) {
      if (counts_pieces(kernel_, axis)) {
        pieces.push_back(axis);
      } else {
        inner = axis;
      }
    }
    const int64_t room = elements_per_thread(kernel_) / 4 / *kernel_.extent_of(pieces).constant();
    const auto chunks_for = [&](int lanes) {
      // One wide access for each tensor fills the memory's queues, unless a single one feeds much arithmetic.
      const int wide = lanes == most_lanes && room >= lanes && streamed_loads(kernel_) == 1 ? 2 : 1;
      return room < 2 ? 1
                      : knobs_.interleave.value_or(lanes > 1 ? wide
                                                             : static_cast<int>(std::min<int64_t>(room, 4)));
    };
    const Chunks narrow{inner, 1, pieces};
    for (const int axis : kernel_.kept_axes()) {
      if (!inner || counts_pieces(kernel_, axis) || transposed_loads(dense_, *inner, axis).empty()) continue;
      add({kernel_.axes[*inner].extent - 7, kernel_.axes[axis].extent - 7}, narrow,
          MapTiling{chunks_for(1), axis});
      break;
    }
    if (const auto wide = inner ? wide_along(*inner, pieces) : std::nullopt; wide && room > 0)
      add({}, *wide, MapTiling{chunks_for(wide->lanes)});
    add({}, narrow, MapTiling{chunks_for(1)});
  }

  std::vector<StepId> accesses_within_rows() const {
    std::vector<StepId> steps;
    const std::vector<Axes> varying = varying_axes(kernel_);
    for (StepId id = 0; id < std::ssize(varying); ++id) {
      if (any_reduced(kernel_, varying[id])) steps.push_back(id);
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
    const Dim are_few = few_columns + 1 - kernel_.extent_of(kernel_.kept_axes());
    // Wide chunks pay only in a single pass. In a second, a thread would combine partial results for each
    // lane.
    const bool one_pass = std::ranges::count_if(kernel_.steps, is_reduction) == 1 &&
                          stored_axes(kernel_) == kernel_.kept_axes();
    if (const auto wide = one_pass ? wide_along(across) : std::nullopt) {
      const int chunks = std::clamp(2 * elements_per_thread(kernel_) / wide->lanes, 1, turn);
      add(concatenated(given, {length - 8 * long_column + 1, are_few}), *wide,
          RowTiling{across, group, chunks, false, 128});
    }
    add(concatenated(given, {length - long_column + 1, are_few}), {along},
        RowTiling{across, group, turn, false, 32});
    const int64_t most = std::min<int64_t>(longest(length), int64_t{group} * elements_per_thread(kernel_));
    const int threads = most <= elements_per_thread(kernel_) ? 1 : group;
    if (longest(length) == most)
      add(concatenated(given, fitting(most)), {along},
          RowTiling{across, threads, ceil_of(most, threads), true});
    add(given, {along}, RowTiling{across, group, turn, false});
  }

  /// Where a row is too short or too odd for wide accesses, a thread takes as many whole rows as fill some.
  void plan_neighbouring_rows(const std::vector<Dim>& given) {
    const auto length = kernel_.extent_of(kernel_.reduced_axes()).constant();
    if (kernel_.kept_axes().empty() || !length || *length == 0 || *length > elements_per_thread(kernel_))
      return;
    const int across = kernel_.kept_axes().back();
    if (const auto wide = wide_along(across, kernel_.reduced_axes()))
      add(given, *wide, RowTiling{across, 1, static_cast<int>(*length), true});
  }

  void plan_along(const std::vector<Dim>& given, int along) {
    constexpr int64_t long_row = 32768;
    constexpr int64_t few_rows = 64;
    constexpr int64_t short_row = 128;
    const Dim length = kernel_.extent_of(kernel_.reduced_axes());
    const int held = elements_per_thread(kernel_);
    std::vector<Chunks> forms = {{along}};
    const auto wide = wide_along(along);
    if (wide && wide->lanes <= held) forms.insert(forms.begin(), *wide);
    if (!wide) plan_neighbouring_rows(given);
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

  Chunks epilogue_along(const Matrices::Side& columns, bool wide) const {
    return (wide ? wide_along(columns.lines.back(), {}, true) : std::nullopt).value_or(Chunks{});
  }

  /// Narrow weights that meet just one line of the other operand need no shared memory. Neighbouring threads
  /// take neighbouring columns, and where those are few, several blocks divide the depth.
  void plan_one_line(const Matrices::Side& weights, const Matrices::Side& other) {
    constexpr int group = block_threads / warp_threads, terms_in_turn = 32;
    constexpr int64_t long_sum = 2048, few_columns = 16384;
    if (is_copied(kernel_.steps[weights.step]) || weights.lines.empty()) return;
    const Chunks words = staged_chunks(kernel_, weights.step, weights.lines, weights.depth.back(), false);
    const bool is_divided = provably_at_most(long_sum, kernel_.extent_of(weights.depth)) &&
                            provably_at_most(kernel_.extent_of(weights.lines), few_columns);
    const RowTiling tiling{weights.lines.back(), group, std::min(terms_in_turn / words.lanes, 8), false,
                           is_divided ? group : 1};
    const Dim is_one_line = 2 - kernel_.extent_of(other.lines);
    Chunks wide = staged_chunks(kernel_, other.step, {}, other.depth.back(), true);
    if (wide.is_wide() && words.lanes % std::exchange(wide.lanes, words.lanes) == 0)
      add({is_one_line}, wide, tiling);
    add({is_one_line}, words, tiling);
  }

  void plan_dot() {
    const Matrices matrices = matrices_of(kernel_);
    const Dim rows = kernel_.extent_of(matrices.a.lines);
    const Dim columns = kernel_.extent_of(matrices.b.lines);
    if (provably_at_most(columns, thin) && !provably_at_most(rows, thin))
      return plan_rows({}, {matrices.a.step});

    plan_one_line(matrices.b, matrices.a);
    plan_one_line(matrices.a, matrices.b);
    for (const bool wide : {true, false}) {
      for (const auto& [needs, tiling] : dot_choices(kernel_, knobs_, wide))
        add(needs, epilogue_along(matrices.b, wide), tiling);
    }
    add({}, {kernel_.reduced_axes().back()}, RowTiling{{}, warp_threads, 2, false});
  }

  void plan_attention() {
    for (const bool wide : {true, false}) {
      for (const auto& [needs, tiling] : attention_choices(kernel_, knobs_, wide))
        add(needs, epilogue_along(attention_sides(kernel_).values, wide), tiling);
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

int elements_per_thread(const Kernel& kernel) {
  const int cost = cost_per_element(kernel);
  const bool wide = std::ranges::any_of(kernel.steps, [](const Step& s) { return byte_size(s.dtype) > 4; });
  return (cost <= 48 ? 32 : cost <= 96 ? 16 : 8) / (wide ? 2 : 1);
}

std::vector<Chunks> all_chunks(const Version& version) {
  if (const auto* dot = std::get_if<DotTiling>(&version.tiling)) return {version.chunks, dot->a, dot->b};
  if (const auto* attention = std::get_if<AttentionTiling>(&version.tiling))
    return {version.chunks, attention->sums.a, attention->keys, attention->sums.b};
  return {version.chunks};
}

Dim scratch_bytes(const Version& version) {
  const auto* tiling = std::get_if<RowTiling>(&version.tiling);
  if (!tiling || tiling->slices == 1) return 0;
  const Kernel& kernel = version.kernel;
  const auto reductions = std::ranges::count_if(kernel.steps, is_reduction);
  return kernel.extent_of(kernel.kept_axes()) * tiling->slices * reductions * partial_bytes;
}

}  // namespace primfuse::gpu
