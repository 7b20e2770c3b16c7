#include "generators/primitives.h"
#include "schedules/gpu/grids.h"
#include "schedules/kernel_traits.h"

namespace primfuse::gpu {
namespace {

using Halide::cast;

Axes with_last(Axes axes, std::optional<int> last) {
  std::ranges::stable_partition(axes, [&](int axis) { return axis != last; });
  return axes;
}

/// One launch. A group of threads takes a row, or a slice of one, through its passes. If the chunks run
/// across the rows, it takes a row for each lane.
class RowSchedule {
 public:
  RowSchedule(const Kernel& kernel, const Chunks& chunks, const RowTiling& tiling,
              const Halide::Target& target)
      : kernel_(kernel),
        chunks_(chunks),
        tiling_(tiling),
        thread_(target),
        values_(thread_, kernel_, chunks),
        kept_(with_last(kernel_.kept_axes(), tiling.across)),
        reduced_(with_last(kernel_.reduced_axes(), chunks.axis)),
        rows_(values_.count_of(kept_)),
        rows_per_block_(block_threads / tiling.group) {}

  /// Runs up to the reduction `last`, whose partial results go to the scratch; without one, to the stores.
  /// With slices, the reductions before that come from the scratch.
  Grid run(std::optional<StepId> last) && {
    const int slices = last || stored_axes(kernel_) != kernel_.kept_axes() ? tiling_.slices : 1;
    take_place(slices);
    int reductions = 0;
    for (StepId id = 0; id < std::ssize(kernel_.steps); ++id) {
      if (!is_reduction(kernel_.steps[id])) {
        for (const Point& row : values_.varies_within_rows(id) ? Chunk{} : own_rows_) values_.at(id, row);
        continue;
      }
      Exprs totals = id != last && tiling_.slices > 1 ? own_partials(id, reductions++) : own_terms(id);
      for (Expr& total : totals) total = across_group(id, total);
      if (id == last) {
        thread_.when(is_row_ && member_ == 0, [&] {
          for (int i = 0; i < row_lanes(); ++i)
            thread_.store(partials(id), partial_index(id, reductions, slice_, i), totals[i]);
        });
        break;
      }
      for (int i = 0; i < row_lanes(); ++i) values_.define(id, own_rows_[i], totals[i]);
    }
    if (!last) store_all();
    return std::move(thread_).finish(ceil_quotient(rows_, rows_per_block_) * slices);
  }

 private:
  struct Share {
    Chunk chunk;
    Expr valid;
  };

  int row_lanes() const { return static_cast<int>(own_rows_.size()); }

  /// A group beyond the last row repeats it and stores nothing, since all threads must reach each exchange.
  void take_place(int slices) {
    const Expr index = Thread::index();
    member_ =
        thread_.let(tiling_.across ? quotient(index, rows_per_block_) : remainder(index, tiling_.group));
    slice_ = thread_.let(remainder(Thread::block(), slices));
    const Expr number =
        thread_.let(quotient(Thread::block(), slices) * rows_per_block_ +
                    (tiling_.across ? remainder(index, rows_per_block_) : quotient(index, tiling_.group)));
    is_row_ = thread_.let(number < rows_);
    row_number_ = thread_.let(min(number, rows_ - 1));
    const Point row = values_.located({}, kept_, row_number_);
    own_rows_ = chunks_.axis == tiling_.across ? values_.chunk_at(row) : Chunk{row};

    const Expr count = values_.count_of(reduced_);
    const Expr each = ceil_quotient(count, slices);
    begin_ = slices == 1 ? as_index(0) : thread_.let(min(slice_ * each, count));
    end_ = slices == 1 ? count : thread_.let(min(begin_ + each, count));
    if (tiling_.resident) resident_ = shares_in(as_index(0));
  }

  std::vector<Share> shares_in(const Expr& turn) {
    std::vector<Share> shares;
    if (!chunks_.within.empty()) {
      for (const Point& point : values_.each_within(own_rows_[0]))
        shares.push_back({values_.chunk_at(point), Halide::Internal::const_true()});
      return shares;
    }
    for (int i = 0; i < tiling_.chunks; ++i) {
      const Expr number = thread_.let(begin_ + (turn * tiling_.chunks + i) * tiling_.group + member_);
      shares.push_back({values_.chunk_at(values_.located(own_rows_[0], reduced_, min(number, end_ - 1))),
                        thread_.let(number < end_)});
    }
    return shares;
  }

  void for_each_turn(const std::function<void(const std::vector<Share>&)>& visit) {
    if (tiling_.resident) return visit(resident_);
    thread_.loop(ceil_quotient(end_ - begin_, tiling_.chunks * tiling_.group),
                 [&](const Expr& turn) { visit(shares_in(turn)); });
  }

  ScalarOp op_of(StepId id) const {
    const auto* reduce = kernel_.steps[id].as<step::Reduce>();
    return reduce ? reduce->op : ScalarOp::add;
  }

  Halide::Type type_of(StepId id) const { return generators::halide_type(kernel_.steps[id].dtype); }
  Expr identity(StepId id) { return thread_.let(generators::identity(op_of(id), type_of(id))); }
  Expr accumulated(StepId id, const Expr& so_far, const Exprs& term) {
    return thread_.let(generators::accumulated(op_of(id), so_far, term, thread_.target()));
  }

  Exprs combined(StepId id, const std::vector<Share>& shares) {
    Exprs totals(row_lanes(), identity(id));
    for (const auto& [chunk, valid] : shares) {
      Exprs next = totals;
      for (size_t lane = 0; lane < chunk.size(); ++lane) {
        Expr& total = next[lane % next.size()];
        total = accumulated(id, total, values_.operands_at(id, chunk[lane]));
      }
      for (size_t i = 0; i < next.size(); ++i) totals[i] = thread_.let(select(valid, next[i], totals[i]));
    }
    return totals;
  }

  Exprs own_terms(StepId id) {
    if (tiling_.resident) return combined(id, resident_);
    const Halide::Type wide = generators::total_type(op_of(id), type_of(id));
    std::vector<Memory> totals(row_lanes());
    for (Memory& total : totals) total = thread_.variable(generators::identity(op_of(id), wide));
    for_each_turn([&](const std::vector<Share>& shares) {
      const Exprs turn = combined(id, shares);
      for (size_t i = 0; i < turn.size(); ++i)
        thread_.store(totals[i], 0, accumulated(id, thread_.load(totals[i]), {cast(wide, turn[i])}));
    });
    Exprs results;
    for (const Memory& total : totals) results.push_back(thread_.let(cast(type_of(id), thread_.load(total))));
    return results;
  }

  Memory partials(StepId id) const { return {scratch_name, type_of(id)}; }

  Expr partial_index(StepId id, int reduction, const Expr& slice, int lane) const {
    const Expr rows = rows_ * row_lanes();
    const Expr row = row_number_ * row_lanes() + lane;
    const Expr start =
        rows * (reduction * tiling_.slices * partial_bytes / byte_size(kernel_.steps[id].dtype));
    return start + (tiling_.across ? slice * rows + row : row * tiling_.slices + slice);
  }

  Exprs own_partials(StepId id, int reduction) {
    Expr total = identity(id);
    for (int first = 0; first < tiling_.slices; first += tiling_.group) {
      const Expr partial = thread_.load(partials(id), partial_index(id, reduction, member_ + first, 0));
      total = accumulated(id, total, {partial});
    }
    return {total};
  }

  /// Every member gets the result.
  Expr across_group(StepId id, Expr total) {
    const int step = tiling_.across ? rows_per_block_ : 1;
    const int end = step * tiling_.group;
    int mask = step;
    for (; mask < std::min(end, warp_threads); mask *= 2)
      total = accumulated(id, total, {thread_.exchange(total, mask)});
    if (mask == end) return total;
    const Exprs of_warps = thread_.gather(total, mask, end / mask);
    total = of_warps[0];
    for (size_t i = 1; i < of_warps.size(); ++i) total = accumulated(id, total, {of_warps[i]});
    return total;
  }

  void store_all() {
    std::vector<int> within_rows;
    for (int i = 0; i < std::ssize(kernel_.stores); ++i) {
      if (any_reduced(kernel_, axes_of(kernel_.stores[i].address))) {
        within_rows.push_back(i);
      } else {
        thread_.when(is_row_ && member_ == 0 && slice_ == 0, [&] { values_.store(i, own_rows_); });
      }
    }
    if (within_rows.empty()) return;
    for_each_turn([&](const std::vector<Share>& shares) {
      for (const Share& share : shares) {
        thread_.when(is_row_ && share.valid, [&] {
          for (const int store : within_rows) values_.store(store, share.chunk);
        });
      }
    });
  }

  const Kernel& kernel_;
  const Chunks& chunks_;
  const RowTiling& tiling_;
  Thread thread_;
  Values values_;
  Axes kept_, reduced_;
  Expr rows_;
  int rows_per_block_;

  Expr member_, slice_, row_number_, is_row_;
  Chunk own_rows_;
  Expr begin_, end_;  ///< Of the slice's chunks.
  std::vector<Share> resident_;
};

}  // namespace

std::vector<Grid> grids_of(const Version& version, const RowTiling& tiling, const Halide::Target& target) {
  std::vector<Grid> grids;
  const Kernel& kernel = version.kernel;
  for (StepId id = 0; id < std::ssize(kernel.steps) && tiling.slices > 1; ++id) {
    if (is_reduction(kernel.steps[id]))
      grids.push_back(RowSchedule(kernel, version.chunks, tiling, target).run(id));
  }
  // A thread combines the partial results of just one row.
  const Chunks last = tiling.slices > 1 && version.chunks.axis == tiling.across
                          ? Chunks{kernel.reduced_axes().back()}
                          : version.chunks;
  grids.push_back(RowSchedule(kernel, last, tiling, target).run(std::nullopt));
  return grids;
}

}  // namespace primfuse::gpu
