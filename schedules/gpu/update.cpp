#include "generators/primitives.h"
#include "schedules/gpu/grids.h"

namespace primfuse::gpu {
namespace {

/// A group of threads for each coordinate of the kept axes runs through the reduced ones in order.
class UpdateSchedule {
 public:
  UpdateSchedule(const Version& version, const UpdateTiling& tiling, const Halide::Target& target)
      : kernel_(version.kernel),
        store_(kernel_.stores[0]),
        step_(kernel_.steps[store_.step]),
        group_(tiling.group),
        thread_(target),
        values_(thread_, kernel_, version.chunks),
        length_(values_.count_of(kernel_.reduced_axes())) {}

  /// Each update has a thread. The thread of a run's first update applies the whole run.
  Grid run_sorted() && {
    const Expr rows = values_.count_of(kernel_.kept_axes());
    const Expr number = thread_.let(Thread::block() * block_threads + Thread::index());
    thread_.when(number < rows * length_, [&] {
      const Point row = values_.located({}, kernel_.kept_axes(), remainder(number, rows));
      const Expr first = thread_.let(quotient(number, rows)), own = index_at(row, first);
      const auto is_in_run = [&](const Expr& other) {
        return other < length_ && index_at(row, min(other, length_ - 1)) == own;
      };
      // Before the first update, the number wraps to one beyond the last.
      thread_.when(!is_in_run(first - 1), [&] {
        const Memory last = thread_.variable(first);
        thread_.when(is_in_run(first + 1), [&] {
          const Expr bits = thread_.let(32 - Halide::count_leading_zeros(length_));
          thread_.loop(bits, [&](const Expr& bit) {
            const Expr known = thread_.load(last),
                       further = thread_.let(known + (as_index(1) << (bits - 1 - bit)));
            thread_.store(last, 0, select(is_in_run(further), further, known));
          });
        });
        scatter(row, first, thread_.load(last) - first + 1);
      });
    });
    return std::move(thread_).finish(ceil_quotient(rows * length_, block_threads));
  }

  Grid run() && {
    const int rows_per_block = block_threads / group_;
    const Expr rows = values_.count_of(kernel_.kept_axes());
    const Expr number = thread_.let(Thread::block() * rows_per_block + quotient(Thread::index(), group_));
    const Point row = values_.located({}, kernel_.kept_axes(), min(number, rows - 1));
    if (step_.is<step::Scan>()) {
      scan(row, number < rows);
    } else {
      thread_.when(number < rows, [&] { scatter(row, as_index(0), length_); });
    }
    return std::move(thread_).finish(ceil_quotient(rows, rows_per_block));
  }

 private:
  /// In each turn, the group scans one element for each thread. Neighbouring runs of 1, 2, 4... threads
  /// exchange their totals, and each thread of the later run adds the earlier run's total to its prefix.
  void scan(const Point& row, const Expr& is_row) {
    const ScalarOp op = step_.as<step::Scan>()->op;
    const Expr member = thread_.let(remainder(Thread::index(), group_));
    const Memory carried =
        thread_.variable(Halide::Internal::make_zero(generators::halide_type(step_.dtype)));
    thread_.loop(ceil_quotient(length_, group_), [&](const Expr& turn) {
      const Expr number = thread_.let(turn * group_ + member);
      const Point point = values_.located(row, kernel_.reduced_axes(), min(number, length_ - 1));
      Expr prefix = values_.at(step_.operands[0], point);
      Expr total = prefix;
      for (int mask = 1; mask < group_; mask *= 2) {
        const Expr other = thread_.exchange(total, mask);
        prefix = thread_.let(select((member & mask) != 0, values_.apply(op, {other, prefix}), prefix));
        total = values_.apply(op, {total, other});
      }
      const Expr before = thread_.load(carried);
      const auto continued = [&](const Expr& value) {
        return generators::scanned(op, turn == 0, before, value, thread_.target());
      };
      thread_.store(carried, 0, continued(total));
      thread_.when(is_row && number < length_, [&] {
        thread_.store(values_.buffer(store_.buffer), values_.address(store_.address, point),
                      continued(prefix));
      });
    });
  }

  Expr index_at(const Point& row, const Expr& number) {
    const Expr given = values_.at(step_.operands[1], values_.located(row, kernel_.reduced_axes(), number));
    return thread_.let(generators::resolved_index(given, values_.size(step_.as<step::Scatter>()->extent)));
  }

  /// Updates of one element must keep their order, so one thread makes them all.
  void scatter(const Point& row, const Expr& first, const Expr& count) {
    const step::Scatter& scatter = *step_.as<step::Scatter>();
    const Memory result = values_.buffer(store_.buffer);
    thread_.loop(count, [&](const Expr& number) {
      const Point point = values_.located(row, kernel_.reduced_axes(), first + number);
      const Expr index = index_at(row, first + number);
      const Expr address =
          thread_.let(values_.address(store_.address, point) + index * values_.size(scatter.stride));
      const Expr update = values_.at(step_.operands[0], point);
      // LLVM drops this load if the update replaces the element.
      const Expr old = thread_.load(result, address);
      thread_.store(result, address, generators::scattered(scatter.combine, old, update, thread_.target()));
    });
  }

  const Kernel& kernel_;
  const Store& store_;
  const Step& step_;
  int group_;
  Thread thread_;
  Values values_;
  Expr length_;
};

}  // namespace

std::vector<Grid> grids_of(const Version& version, const UpdateTiling& tiling, const Halide::Target& target) {
  UpdateSchedule schedule(version, tiling, target);
  return {tiling.has_sorted_indices ? std::move(schedule).run_sorted() : std::move(schedule).run()};
}

}  // namespace primfuse::gpu
