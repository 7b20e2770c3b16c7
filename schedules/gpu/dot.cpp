// A block computes a square tile of one matrix. Rows, columns and depth may each be several axes, so this is
// a convolution too.

#include "generators/scalar_value.h"
#include "passes/dot_axes.h"
#include "schedules/gpu/grids.h"

namespace primfuse::gpu {
namespace {

/// Of the threads of a block.
constexpr int threads_per_side = 16;
/// Elements of each operand that a thread brings to shared memory in one turn, and that it reads at once
/// there.
constexpr int quad = 4;
/// Terms that one f32 accumulator takes.
constexpr int sum_block = 512;

class DotSchedule {
 public:
  DotSchedule(const Version& version, const DotTiling& tiling, const Halide::Target& target)
      : kernel_(version.kernel),
        roles_(dot_axes(kernel_)),
        matrices_(matrices_of(kernel_)),
        thread_(target),
        values_(thread_, version),
        side_(tiling.side),
        tile_(side_ * threads_per_side),
        turn_depth_(quad * block_threads / tile_),
        depth_(values_.count_of(kernel_.reduced_axes())),
        zero_(Halide::Internal::make_zero(scalar::halide_type(kernel_.steps[roles_.dot].dtype))) {}

  Grid run() && {
    const Expr across = ceil_quotient(values_.count_of(matrices_.columns), tile_);
    const Expr down = ceil_quotient(values_.count_of(matrices_.rows), tile_);
    const Expr tile_row = thread_.let(quotient(Thread::block(), across));
    matrix_ = values_.located({}, matrices_.batch, quotient(tile_row, down));
    const Operand a = operand(roles_.a, matrices_.rows, remainder(tile_row, down),
                              quotient(Thread::index(), threads_per_side));
    const Operand b = operand(roles_.b, matrices_.columns, remainder(Thread::block(), across),
                              remainder(Thread::index(), threads_per_side));
    store_results(a, b, sums(a, b));
    return std::move(thread_).finish(across * down * values_.count_of(matrices_.batch));
  }

 private:
  /// One of the elements that a thread brings to shared memory in each turn.
  struct Fetched {
    Point line;
    Expr depth, place;
    Memory value;
  };

  /// The rows of `a` or the columns of `b` are its lines. A thread's results are on every sixteenth, so that
  /// neighbouring threads store neighbours, and shared memory holds each four of those side by side.
  struct Operand {
    StepId load;
    Axes axes;
    Expr first_line;  ///< Of the tile.
    Expr own;         ///< The thread's first line within the tile.
    Memory shared;
    std::vector<Fetched> fetched;
  };

  /// The padding keeps threads that fetch along the depth on different banks.
  int shared_stride() const { return tile_ + quad; }

  Point line_at(const Point& base, const Axes& axes, const Expr& line) {
    return values_.located(base, axes, min(line, values_.count_of(axes) - 1));
  }

  Operand operand(StepId load, const Axes& axes, const Expr& tile_number, const Expr& own) {
    Operand side{load, axes, thread_.let(tile_number * tile_), thread_.let(own),
                 thread_.shared(zero_.type(), turn_depth_ * shared_stride())};
    const bool along_depth = is_contiguous(kernel_.steps[load], kernel_.reduced_axes().back());
    const Expr index = Thread::index();
    for (int i = 0; i < quad; ++i) {
      const Expr line =
          thread_.let(along_depth ? quotient(index, turn_depth_) + i * (block_threads / turn_depth_)
                                  : remainder(index, tile_));
      const Expr depth = thread_.let(along_depth ? remainder(index, turn_depth_)
                                                 : quotient(index, tile_) + i * (block_threads / tile_));
      constexpr int quads = quad * threads_per_side;
      const Expr place = depth * shared_stride() + quotient(line, quads) * quads +
                         remainder(line, threads_per_side) * quad +
                         remainder(quotient(line, threads_per_side), quad);
      side.fetched.push_back({line_at(matrix_, axes, side.first_line + line), depth, thread_.let(place),
                              thread_.variable(zero_)});
    }
    return side;
  }

  /// Beyond the depth both operands are 0.
  void fetch(const Operand& side, const Expr& turn) {
    for (const Fetched& element : side.fetched) {
      const Expr depth = thread_.let(turn * turn_depth_ + element.depth);
      const Point point = values_.located(element.line, kernel_.reduced_axes(), min(depth, depth_ - 1));
      thread_.store(element.value, 0, select(depth < depth_, values_.at(side.load, point), zero_));
    }
  }

  Exprs own_lines(const Operand& side, int depth) {
    Exprs lines;
    for (int first = 0; first < side_; first += quad) {
      const Expr place = side.own * quad + (depth * shared_stride() + first * threads_per_side);
      if (zero_.type().bytes() == 4) {
        lines = concatenated(lines, thread_.load_lanes(side.shared, place, quad));
      } else {
        for (int i = 0; i < quad; ++i) lines.push_back(thread_.load(side.shared, place + i));
      }
    }
    return lines;
  }

  std::vector<Memory> accumulators() {
    std::vector<Memory> all;
    for (int i = 0; i < side_ * side_; ++i) all.push_back(thread_.variable(zero_));
    return all;
  }

  Exprs loaded(const std::vector<Memory>& variables) {
    Exprs values;
    for (const Memory& variable : variables) values.push_back(thread_.load(variable));
    return values;
  }

  void multiply(const Operand& a, const Operand& b, const std::vector<Memory>& partials) {
    Exprs sums = loaded(partials);
    for (int depth = 0; depth < turn_depth_; ++depth) {
      const Exprs rows = own_lines(a, depth);
      const Exprs columns = own_lines(b, depth);
      for (int i = 0; i < side_ * side_; ++i)
        sums[i] = values_.apply(ScalarOp::multiply_add, {rows[i / side_], columns[i % side_], sums[i]});
    }
    for (size_t i = 0; i < sums.size(); ++i) thread_.store(partials[i], 0, sums[i]);
  }

  /// The next turn's operands are on their way from global memory while this turn's are multiplied.
  Exprs sums(const Operand& a, const Operand& b) {
    const bool blocked = zero_.type().is_float() &&
                         !provably_at_most(kernel_.extent_of(kernel_.reduced_axes()), int64_t{2} * sum_block);
    const std::vector<Memory> partials = accumulators();
    const std::vector<Memory> totals = blocked ? accumulators() : partials;
    const auto empty_partials = [&] {
      for (size_t i = 0; i < totals.size(); ++i) {
        thread_.store(totals[i], 0, thread_.load(totals[i]) + thread_.load(partials[i]));
        thread_.store(partials[i], 0, zero_);
      }
    };
    for (const Operand* side : {&a, &b}) fetch(*side, as_index(0));
    thread_.loop(ceil_quotient(depth_, turn_depth_), [&](const Expr& turn) {
      for (const Operand* side : {&a, &b}) {
        for (const Fetched& element : side->fetched)
          thread_.store(side->shared, element.place, thread_.load(element.value));
      }
      thread_.barrier();
      for (const Operand* side : {&a, &b}) fetch(*side, turn + 1);
      multiply(a, b, partials);
      if (blocked) thread_.when(remainder(turn + 1, sum_block / turn_depth_) == 0, empty_partials);
      thread_.barrier();
    });
    if (blocked) empty_partials();
    return loaded(totals);
  }

  void store_results(const Operand& a, const Operand& b, const Exprs& results) {
    const auto line_of = [&](const Operand& side, int i) {
      return thread_.let(side.first_line + side.own + i * threads_per_side);
    };
    std::vector<std::pair<Expr, Point>> columns;
    for (int j = 0; j < side_; ++j) {
      const Expr column = line_of(b, j);
      columns.emplace_back(column, line_at(matrix_, b.axes, column));
    }
    for (int i = 0; i < side_; ++i) {
      const Expr row = line_of(a, i);
      thread_.when(row < values_.count_of(a.axes), [&] {
        Point point = values_.located(matrix_, a.axes, row);
        for (int j = 0; j < side_; ++j) {
          for (const int axis : b.axes) point[axis] = columns[j].second[axis];
          values_.define(roles_.dot, point, results[i * side_ + j]);
          for (const Store& store : kernel_.stores) values_.at(store.step, point);
          thread_.when(columns[j].first < values_.count_of(b.axes), [&] {
            for (int store = 0; store < std::ssize(kernel_.stores); ++store) values_.store(store, {point});
          });
        }
      });
    }
  }

  const Kernel& kernel_;
  DotAxes roles_;
  Matrices matrices_;
  Thread thread_;
  Values values_;
  int side_, tile_, turn_depth_;
  Expr depth_, zero_;
  Point matrix_;
};

}  // namespace

std::vector<Grid> grids_of(const Version& version, const DotTiling& tiling, const Halide::Target& target) {
  return {DotSchedule(version, tiling, target).run()};
}

}  // namespace primfuse::gpu
