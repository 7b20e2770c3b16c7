// A block takes a tile of queries through all keys. Each warp keeps the softmax-weighted mean of the values
// that it has seen, and rescales that mean as further keys come. The scores never leave its registers.

#include <limits>
#include <numbers>

#include "generators/float_ops.h"
#include "passes/fusion/dot_axes.h"
#include "schedules/gpu/dot/key_mask.h"
#include "schedules/gpu/dot/tile.h"
#include "schedules/gpu/grids.h"

namespace primfuse::gpu {
namespace {

constexpr float minus_infinity = -std::numeric_limits<float>::infinity();

class AttentionSchedule {
 public:
  AttentionSchedule(const Version& version, const AttentionTiling& tiling, const Halide::Target& target)
      : kernel_(version.kernel),
        tile_(tiling.sums.tile),
        roles_(attention_axes(kernel_)),
        sides_(attention_sides(kernel_)),
        thread_(target, tile_.threads()),
        values_(thread_, kernel_, {}),
        result_(thread_, version, tiling.sums, {roles_.attend, sides_.queries, sides_.values, roles_.batch}),
        staged_queries_(thread_, kernel_, sides_.queries, tiling.sums.a, result_.matrix(),
                        {tile_.rows, tiling.head, 1}),
        staged_keys_(thread_, kernel_, sides_.keys, tiling.keys, result_.matrix(),
                     {tile_.depth, tiling.head, tile_.stages}),
        staged_values_(thread_, kernel_, sides_.values, tiling.sums.b, result_.matrix(),
                       {tile_.columns, tile_.depth, tile_.stages}),
        key_count_(values_.count_of({roles_.key})) {}

  Grid run() && {
    const Expr warp = Thread::index() / warp_threads;
    const Expr layer = thread_.let(warp / tile_.warps_down);
    const int rows = tile_.rows / tile_.warps_down;
    const WarpProduct::Part queries{staged_queries_, warp % tile_.warps_down * rows, 0, rows};
    scores_ = WarpProduct::make(thread_, DType::f32,
                                {queries, {staged_keys_, layer * warp_keys(), 0, warp_keys()}});
    sums_ = WarpProduct::make(thread_, DType::f32,
                              {queries, {staged_values_, 0, layer * warp_keys(), tile_.columns}});
    start_rows();

    turns_ = thread_.let(ceil_quotient(key_count_, tile_.depth));
    fetch(as_index(0), true);
    drop_hidden_turns();
    thread_.loop(turns_, [&](const Expr& turn) {
      thread_.run(ptx::await_copies, {0});
      thread_.barrier();
      fetch(turn + 1, false);
      const Expr stage = thread_.let(turn % tile_.stages);
      take_keys(logits(turn, stage), stage);
    });
    result_.finish(shares_of_the_layers(), *sums_, layer);
    return std::move(thread_).finish(result_.blocks());
  }

 private:
  /// What a thread keeps for one query, over the keys that its warp has seen.
  struct Row {
    Point point;
    Memory largest;             ///< Of the logits.
    Memory total;               ///< Of exp(logit - largest).
    std::vector<Memory> means;  ///< For each of the thread's columns.
  };

  int warp_keys() const { return tile_.depth / tile_.warps_deep; }
  Expr apply(ScalarOp op, const Exprs& operands) { return values_.apply(op, operands); }
  /// While all logits are -inf, a shift by the largest would make NaN.
  Expr power(const Expr& logit, const Expr& largest) {
    const Expr below = logit - select(largest == minus_infinity, 0.0f, largest);
    if (!is_half(kernel_.steps[roles_.queries].dtype)) return apply(ScalarOp::exp, {below});
    // The weights are rounded to halves, which hides the error of the product.
    return thread_.let(
        float_ops::call_on_device("llvm.nvvm.ex2.approx.ftz.f", {below * std::numbers::log2e_v<float>}));
  }

  Expr over_row(ScalarOp op, const Exprs& own) {
    Expr all = own[0];
    for (size_t i = 1; i < own.size(); ++i) all = apply(op, {all, own[i]});
    for (const int mask : scores_->row_partners()) all = apply(op, {all, thread_.exchange(all, mask)});
    return all;
  }

  void start_rows() {
    const auto [first, offsets] = scores_->lines(0);
    for (const int offset : offsets) {
      const Expr number = min(result_.first_row() + first + offset, values_.count_of(roles_.rows) - 1);
      Row& row = rows_.emplace_back(Row{values_.located(result_.matrix(), roles_.rows, number),
                                        thread_.variable(minus_infinity), thread_.variable(0.0f)});
      row.means.resize(sums_->lines(1).offsets.size());
      for (Memory& mean : row.means) mean = thread_.variable(0.0f);
    }
  }

  Point at_key(Point point, const Expr& number) {
    point[roles_.key] = values_.located({}, {roles_.key}, min(number, key_count_ - 1))[roles_.key];
    return point;
  }

  /// The block stops after the last turn in which a mask leaves one of its queries a key, as a causal one
  /// does at the diagonal. Each thread searches from the end. The first turn always runs.
  void drop_hidden_turns() {
    const KeyMask mask(kernel_);
    if (!mask.depends_on_the_query()) return;
    const WarpProduct::Lines keys = scores_->lines(1);
    const Memory needed = thread_.variable(turns_);
    thread_.loop(max(turns_, 1) - 1, [&](const Expr& back) {
      const Expr turn = thread_.let(turns_ - 1 - back);
      thread_.when(thread_.load(needed) == turn + 1, [&] {
        Expr all_hidden = ir::const_true();
        for (const int offset : keys.offsets) {
          for (const Row& row : rows_)
            all_hidden =
                thread_.let(all_hidden &&
                            mask.hides(values_, at_key(row.point, turn * tile_.depth + keys.first + offset)));
        }
        thread_.store(needed, 0, select(all_hidden, turn, turn + 1));
      });
    });
    turns_ = thread_.load(needed);
    for (int lanes = 1; lanes < warp_threads; lanes *= 2)
      turns_ = thread_.let(max(turns_, thread_.exchange(turns_, lanes)));
    for (const Expr& each : thread_.gather(turns_, warp_threads, tile_.threads() / warp_threads))
      turns_ = thread_.let(max(turns_, each));
  }

  void fetch(const Expr& turn, bool with_queries) {
    const Expr first_key = thread_.let(turn * tile_.depth);
    thread_.when(turn < turns_, [&] {
      if (with_queries) staged_queries_.fetch(result_.first_row(), 0, 0);
      staged_keys_.fetch(first_key, 0, turn % tile_.stages);
      staged_values_.fetch(0, first_key, turn % tile_.stages);
    });
    thread_.run(ptx::close_copies);
  }

  /// Those of each row with the thread's keys of this turn. Beyond the last key they are -inf.
  std::vector<Exprs> logits(const Expr& turn, const Expr& stage) {
    const auto [first, offsets] = scores_->lines(1);
    Exprs scores(rows_.size() * offsets.size(), 0.0f);
    for (int depth = 0; depth < kernel_.axes[roles_.depth].extent.constant(); depth += scores_->step_depth())
      scores_->accumulate({scores_->read(0, 0, depth), scores_->read(1, stage, depth)}, scores);

    std::vector<Exprs> all(rows_.size());
    for (size_t j = 0; j < offsets.size(); ++j) {
      const Expr number = thread_.let(turn * tile_.depth + first + offsets[j]);
      const Expr key = values_.located({}, {roles_.key}, min(number, key_count_ - 1))[roles_.key];
      for (size_t i = 0; i < rows_.size(); ++i) {
        Point point = rows_[i].point;
        point[roles_.key] = key;
        values_.define(roles_.scores, point, scores[i * offsets.size() + j]);
        all[i].push_back(
            thread_.let(select(number < key_count_, values_.at(roles_.logits, point), minus_infinity)));
      }
    }
    return all;
  }

  /// The weights always sum to 1, so a mean overflows only where the values do.
  void take_keys(const std::vector<Exprs>& logits, const Expr& stage) {
    Exprs weights;
    Exprs kept;
    for (size_t i = 0; i < rows_.size(); ++i) {
      const Row& row = rows_[i];
      const Expr largest =
          apply(ScalarOp::maximum, {thread_.load(row.largest), over_row(ScalarOp::maximum, logits[i])});
      Exprs powers;
      for (const Expr& logit : logits[i]) powers.push_back(power(logit, largest));
      const Expr earlier = thread_.let(thread_.load(row.total) * power(thread_.load(row.largest), largest));
      const Expr total = thread_.let(earlier + over_row(ScalarOp::add, powers));
      const Expr reciprocal = thread_.let(1.0f / select(total == 0.0f, 1.0f, total));
      for (const Expr& each : powers) weights.push_back(thread_.let(each * reciprocal));
      kept.push_back(thread_.let(earlier * reciprocal));
      thread_.store(row.largest, 0, largest);
      thread_.store(row.total, 0, total);
    }
    const size_t columns = rows_[0].means.size();
    Exprs sums(rows_.size() * columns, 0.0f);
    for (int key = 0; key < warp_keys(); key += sums_->step_depth())
      sums_->accumulate({scores_->as_rows(weights, key), sums_->read(1, stage, key)}, sums);
    for (size_t i = 0; i < sums.size(); ++i) {
      const Memory& mean = rows_[i / columns].means[i % columns];
      thread_.store(mean, 0, apply(ScalarOp::multiply_add, {thread_.load(mean), kept[i / columns], sums[i]}));
    }
  }

  /// Each mean, times the part that its warp has of the whole softmax. That is NaN if all logits are -inf.
  Exprs shares_of_the_layers() {
    const auto over_layers = [&](ScalarOp op, const Expr& own) {
      if (tile_.warps_deep == 1) return own;
      const Exprs all = thread_.gather(own, tile_.warps_down * warp_threads, tile_.warps_deep);
      return std::accumulate(all.begin() + 1, all.end(), all[0],
                             [&](const Expr& a, const Expr& b) { return apply(op, {a, b}); });
    };
    Exprs shares;
    for (const Row& row : rows_) {
      const Expr largest = thread_.load(row.largest);
      const Expr total =
          thread_.let(thread_.load(row.total) * power(largest, over_layers(ScalarOp::maximum, largest)));
      const Expr part = thread_.let(select(key_count_ > 0, total / over_layers(ScalarOp::add, total), 0.0f));
      for (const Memory& mean : row.means) shares.push_back(thread_.let(thread_.load(mean) * part));
    }
    return shares;
  }

  const Kernel& kernel_;
  const DotTile& tile_;
  AttentionAxes roles_;
  AttentionSides sides_;
  Thread thread_;
  Values values_;
  ResultTile result_;
  StagedOperand staged_queries_, staged_keys_, staged_values_;
  Expr key_count_, turns_;
  std::unique_ptr<WarpProduct> scores_, sums_;
  std::vector<Row> rows_;
};

}  // namespace

std::vector<Grid> grids_of(const Version& version, const AttentionTiling& tiling,
                           const Halide::Target& target) {
  return {AttentionSchedule(version, tiling, target).run()};
}

}  // namespace primfuse::gpu
