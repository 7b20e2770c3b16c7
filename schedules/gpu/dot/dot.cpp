// A block computes a tile of one matrix. Rows, columns and depth may each be several axes, so this is a
// convolution too.

#include "generators/primitives.h"
#include "schedules/gpu/dot/tile.h"
#include "schedules/gpu/grids.h"

namespace primfuse::gpu {
namespace {

class DotSchedule {
 public:
  DotSchedule(const Version& version, const DotTiling& tiling, const Halide::Target& target)
      : kernel_(version.kernel),
        tiling_(tiling),
        tile_(tiling.tile),
        matrices_(matrices_of(kernel_)),
        thread_(target, tile_.threads()),
        values_(thread_, kernel_, {}),
        result_(thread_, version, tiling, matrices_),
        zero_(generators::identity(ScalarOp::add,
                                   generators::halide_type(kernel_.steps[matrices_.dot].dtype))) {}

  Grid run() && {
    StagedOperand a(thread_, kernel_, matrices_.a, tiling_.a, result_.matrix(),
                    {tile_.rows, tile_.depth, tile_.stages});
    StagedOperand b(thread_, kernel_, matrices_.b, tiling_.b, result_.matrix(),
                    {tile_.columns, tile_.depth, tile_.stages});
    const Expr warp = Thread::index() / warp_threads;
    const Expr layer = thread_.let(warp / (tile_.warps_down * tile_.warps_across));
    const auto part = [&](const StagedOperand& operand, const Expr& number, int lines) {
      return WarpProduct::Part{operand, number * lines, layer * (tile_.depth / tile_.warps_deep), lines};
    };
    const auto product = WarpProduct::make(
        thread_, kernel_.steps[matrices_.dot].dtype,
        {part(a, warp / tile_.warps_across % tile_.warps_down, tile_.rows / tile_.warps_down),
         part(b, warp % tile_.warps_across, tile_.columns / tile_.warps_across)});
    result_.finish(sums(a, b, *product), *product, layer);
    return std::move(thread_).finish(result_.blocks());
  }

 private:
  std::vector<Memory> accumulators(const WarpProduct& product) {
    std::vector<Memory> all(product.lines(0).offsets.size() * product.lines(1).offsets.size());
    for (Memory& sum : all) sum = thread_.variable(zero_);
    return all;
  }

  Exprs loaded(const std::vector<Memory>& variables) {
    Exprs values;
    for (const Memory& variable : variables) values.push_back(thread_.load(variable));
    return values;
  }

  /// While one stage is multiplied, the copies for the following turns are on their way to the others.
  Exprs sums(StagedOperand& a, StagedOperand& b, WarpProduct& product) {
    const auto fetch = [&](const Expr& turn, const Expr& stage) {
      a.fetch(result_.first_row(), turn * tile_.depth, stage);
      b.fetch(result_.first_column(), turn * tile_.depth, stage);
      thread_.run(ptx::close_copies);
    };
    const auto await_all_but = [&](int turns) {
      thread_.run(ptx::await_copies, {turns});
      thread_.barrier();
    };
    const std::vector<Memory> partials = accumulators(product);
    const std::vector<Memory> totals = tiling_.sum_block ? accumulators(product) : partials;
    const auto empty_partials = [&] {
      for (size_t i = 0; i < totals.size(); ++i) {
        thread_.store(totals[i], 0, thread_.load(totals[i]) + thread_.load(partials[i]));
        thread_.store(partials[i], 0, zero_);
      }
    };

    thread_.loop(tile_.stages, [&](const Expr& turn) { fetch(turn, turn); });
    await_all_but(tile_.stages - 1);
    const int warp_depth = tile_.depth / tile_.warps_deep;
    // If the loop could be skipped, the assembler would keep a second set of sums for that case.
    const Expr turns = max(ceil_quotient(values_.count_of(kernel_.reduced_axes()), tile_.depth), 1);
    thread_.loop(turns, [&](const Expr& turn) {
      const Expr stage = thread_.let(remainder(turn, tile_.stages));
      a.load_early(result_.first_row(), (turn + tile_.stages) * tile_.depth);
      b.load_early(result_.first_column(), (turn + tile_.stages) * tile_.depth);
      Exprs sums = loaded(partials);
      for (int depth = 0; depth < warp_depth; depth += product.step_depth()) {
        const WarpProduct::Factors factors = {product.read(0, stage, depth), product.read(1, stage, depth)};
        if (depth + product.step_depth() == warp_depth) {
          // One barrier says that the next stage has come, and that all have read this one.
          await_all_but(tile_.stages - 2);
          fetch(turn + tile_.stages, stage);
        }
        product.accumulate(factors, sums);
      }
      for (size_t i = 0; i < sums.size(); ++i) thread_.store(partials[i], 0, sums[i]);
      if (tiling_.sum_block)
        thread_.when(remainder(turn + 1, *tiling_.sum_block / warp_depth) == 0, empty_partials);
    });
    if (tiling_.sum_block) empty_partials();
    thread_.run(ptx::await_copies, {0});
    return loaded(totals);
  }

  const Kernel& kernel_;
  const DotTiling& tiling_;
  const DotTile& tile_;
  Matrices matrices_;
  Thread thread_;
  Values values_;
  ResultTile result_;
  Expr zero_;
};

}  // namespace

std::vector<Grid> grids_of(const Version& version, const DotTiling& tiling, const Halide::Target& target) {
  return {DotSchedule(version, tiling, target).run()};
}

}  // namespace primfuse::gpu
