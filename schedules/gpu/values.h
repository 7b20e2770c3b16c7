#pragma once

#include <map>

#include "generators/compose.h"
#include "generators/primitives.h"
#include "schedules/gpu/thread.h"
#include "schedules/gpu/tiling.h"

namespace primfuse::gpu {

/// An int32 coordinate for each of a kernel's axes: a variable, a constant, or undefined.
using Point = Exprs;
/// The points of one chunk.
using Chunk = std::vector<Point>;

/// Computes a kernel's steps within one thread, each only once for a point. What a step computes comes from
/// its generators. This class adds the accesses to memory.
class Values {
 public:
  Values(Thread& thread, const Kernel& kernel, Chunks chunks);

  Expr size(const Dim& dim) const { return sizes_(dim); }
  /// The coordinates of some axes together, as uint32. Along the chunks' axis, whole chunks count.
  Expr count_of(const Axes& axes) const;
  /// Gives those axes the coordinates of their `number`th point or chunk, the last axis running fastest.
  Point located(Point point, const Axes& axes, Expr number);
  /// The chunk that starts at this point. Its loads start here, so that they are in flight together.
  Chunk chunk_at(const Point& first);
  /// The point at each coordinate of the axes that are within a chunk.
  std::vector<Point> each_within(const Point& point) const;

  bool varies_within_rows(StepId id) const;
  Expr at(StepId id, const Point& point);
  Exprs operands_at(StepId id, const Point& point);
  /// Gives a reduction's result.
  void define(StepId id, const Point& point, const Expr& value);
  Expr apply(ScalarOp op, const Exprs& operands);

  Memory buffer(int number) const;
  Expr address(const Affine& affine, const Point& point) const;
  Expr address(StepId load, const Point& point);
  /// What to store for neighbours in memory. Halves that are rounded from f32 come in pairs, a word for each.
  Exprs stored_values(StepId id, const Chunk& neighbours);
  /// Makes one of the kernel's stores. Its step must be computed for the chunk already, if loads are to
  /// overlap.
  void store(int number, const Chunk& chunk);

 private:
  using Key = std::pair<StepId, std::vector<std::string>>;
  struct Known {
    int scope;
    Expr value;
  };

  Expr known(StepId id, const Point& point) const;
  const StepFormula& formula(StepId id);
  Expr compute(StepId id, const Point& point);
  /// The points of the chunk around `point` that lie side by side at a wide address, in that order.
  std::vector<Point> run_at(const Affine& affine, const Point& point) const;
  /// Where such a run starts, counted in accesses of `at_once` elements.
  Expr first_access(const Affine& affine, const Point& first, int at_once) const;
  Expr load_run(StepId id, const Point& point);
  void store_run(const Store& store, const Point& point);

  Thread& thread_;
  const Kernel& kernel_;
  Chunks chunks_;
  Sizes sizes_;
  std::vector<Axes> varying_;
  std::map<StepId, StepFormula> formulas_;
  std::map<Key, Known> known_;
  std::map<std::string, Exprs> lanes_;  ///< The coordinates of a chunk, by the name of each of them.
};

}  // namespace primfuse::gpu
