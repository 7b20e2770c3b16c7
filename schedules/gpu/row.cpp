#include "generators/scalar_value.h"
#include "schedules/gpu/grids.h"

namespace primfuse::gpu {
namespace {

using Halide::cast;

Axes with_last(Axes axes, std::optional<int> last) {
  std::ranges::stable_partition(axes, [&](int axis) { return axis != last; });
  return axes;
}

/// One launch. A group of threads takes a row, or a slice of one, through its passes.
class RowSchedule {
 public:
  RowSchedule(const Version& version, const RowTiling& tiling, const Halide::Target& target)
      : kernel_(version.kernel),
        tiling_(tiling),
        thread_(target),
        values_(thread_, version),
        kept_(with_last(kernel_.kept_axes(), tiling.across)),
        reduced_(with_last(kernel_.reduced_axes(), version.chunks.axis)),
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
        if (!values_.varies_within_rows(id)) values_.at(id, row_);
      } else if (id == last) {
        const Expr partial = across_group(id, own_terms(id));
        thread_.when(is_row_ && member_ == 0,
                     [&] { thread_.store(partials(id), partial_index(id, reductions, slice_), partial); });
        break;
      } else {
        values_.define(id, row_,
                       across_group(id, tiling_.slices > 1 ? own_partials(id, reductions++) : own_terms(id)));
      }
    }
    if (!last) store_all();
    return std::move(thread_).finish(ceil_quotient(rows_, rows_per_block_) * slices);
  }

 private:
  struct Share {
    Chunk chunk;
    Expr valid;
  };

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
    row_ = values_.located({}, kept_, row_number_);

    const Expr count = values_.count_of(reduced_);
    const Expr each = ceil_quotient(count, slices);
    begin_ = slices == 1 ? as_index(0) : thread_.let(min(slice_ * each, count));
    end_ = slices == 1 ? count : thread_.let(min(begin_ + each, count));
    if (tiling_.resident) resident_ = shares_in(as_index(0));
  }

  std::vector<Share> shares_in(const Expr& turn) {
    std::vector<Share> shares;
    for (int i = 0; i < tiling_.chunks; ++i) {
      const Expr number = thread_.let(begin_ + (turn * tiling_.chunks + i) * tiling_.group + member_);
      shares.push_back({values_.chunk_at(values_.located(row_, reduced_, min(number, end_ - 1))),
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

  Expr identity(StepId id) { return thread_.let(to_expr(identity_of(op_of(id), kernel_.steps[id].dtype))); }

  Expr combined(StepId id, const std::vector<Share>& shares) {
    const Step& step = kernel_.steps[id];
    Expr total = identity(id);
    for (const auto& [chunk, valid] : shares) {
      Expr next = total;
      for (const Point& point : chunk) {
        const Expr term = values_.at(step.operands[0], point);
        next = step.is<step::Dot>()
                   ? values_.apply(ScalarOp::multiply_add, {term, values_.at(step.operands[1], point), next})
                   : values_.apply(op_of(id), {next, term});
      }
      total = thread_.let(select(valid, next, total));
    }
    return total;
  }

  /// The turns of a sum add up in f64, so that it does not drift.
  Expr own_terms(StepId id) {
    if (tiling_.resident) return combined(id, resident_);
    const DType dtype = kernel_.steps[id].dtype;
    const DType wide = op_of(id) == ScalarOp::add && is_real(dtype) ? DType::f64 : dtype;
    const Memory total = thread_.variable(to_expr(identity_of(op_of(id), wide)));
    for_each_turn([&](const std::vector<Share>& shares) {
      const Expr turn = cast(total.type, combined(id, shares));
      thread_.store(total, 0, values_.apply(op_of(id), {thread_.load(total), turn}));
    });
    return thread_.let(cast(scalar::halide_type(dtype), thread_.load(total)));
  }

  Memory partials(StepId id) const { return {scratch_name, scalar::halide_type(kernel_.steps[id].dtype)}; }

  Expr partial_index(StepId id, int reduction, const Expr& slice) const {
    const Expr start =
        rows_ * (reduction * tiling_.slices * partial_bytes / byte_size(kernel_.steps[id].dtype));
    return start + (tiling_.across ? slice * rows_ + row_number_ : row_number_ * tiling_.slices + slice);
  }

  Expr own_partials(StepId id, int reduction) {
    Expr total = identity(id);
    for (int first = 0; first < tiling_.slices; first += tiling_.group) {
      const Expr partial = thread_.load(partials(id), partial_index(id, reduction, member_ + first));
      total = values_.apply(op_of(id), {total, partial});
    }
    return total;
  }

  /// Every member gets the result.
  Expr across_group(StepId id, Expr total) {
    for (int mask = 1; mask < tiling_.group; mask *= 2)
      total = values_.apply(op_of(id),
                            {total, thread_.exchange(total, tiling_.across ? mask * rows_per_block_ : mask)});
    return total;
  }

  void store_all() {
    std::vector<int> within_rows;
    for (int i = 0; i < std::ssize(kernel_.stores); ++i) {
      const Axes axes = axes_of(kernel_.stores[i].address);
      if (std::ranges::any_of(axes, [&](int axis) { return kernel_.axes[axis].reduced; })) {
        within_rows.push_back(i);
      } else {
        thread_.when(is_row_ && member_ == 0 && slice_ == 0, [&] { values_.store(i, {row_}); });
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
  const RowTiling& tiling_;
  Thread thread_;
  Values values_;
  Axes kept_, reduced_;
  Expr rows_;
  int rows_per_block_;

  Expr member_, slice_, row_number_, is_row_;
  Point row_;
  Expr begin_, end_;  ///< Of the slice's chunks.
  std::vector<Share> resident_;
};

}  // namespace

std::vector<Grid> grids_of(const Version& version, const RowTiling& tiling, const Halide::Target& target) {
  std::vector<Grid> grids;
  for (StepId id = 0; id < std::ssize(version.kernel.steps) && tiling.slices > 1; ++id) {
    if (is_reduction(version.kernel.steps[id])) grids.push_back(RowSchedule(version, tiling, target).run(id));
  }
  grids.push_back(RowSchedule(version, tiling, target).run(std::nullopt));
  return grids;
}

}  // namespace primfuse::gpu
