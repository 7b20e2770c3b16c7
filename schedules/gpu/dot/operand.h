#pragma once

#include "schedules/gpu/values.h"

namespace primfuse::gpu {

/// One operand of a dot on its way through shared memory. Its lines are the rows of `a` or the columns of
/// `b`. A stage holds the tile's lines for the depth of one turn, in the order that global memory has them.
/// Weights that are not copied as they lie are widened in registers, and staged along their depth.
class StagedOperand {
 public:
  struct Room {
    int lines, depth, stages;
  };

  /// The point `matrix` has the coordinates of the batch.
  StagedOperand(Thread& thread, const Kernel& kernel, Matrices::Side side, const Chunks& chunks, Point matrix,
                const Room& room);

  DType dtype() const { return dtype_; }
  /// Whether neighbours in a stage differ in their depth, and not in their line.
  bool runs_along_depth() const { return along_depth_; }
  /// Where an element lies within a stage.
  Expr place(const Expr& line, const Expr& depth) const;
  Expr in_stage(const Expr& place, const Expr& stage) const;
  /// The element that lies so much further, where these share no bit with the line and the depth of `place`.
  std::pair<Memory, Expr> moved(const Expr& place, int line, int depth) const;

  /// Starts this thread's share of the copies to one stage. Beyond the operand's depth they give zeros, and
  /// beyond its lines zeros or the last line.
  void fetch(const Expr& first_line, const Expr& first_depth, const Expr& stage);
  /// Starts the loads that the next `fetch`, with these arguments, would have to wait for.
  void load_early(const Expr& first_line, const Expr& first_depth);

 private:
  /// Neighbours along the depth that this thread is to compute.
  struct Loaded {
    Chunk chunk;
    Expr line, depth;  ///< Within the stage.
    Expr has_depth;
  };

  void copy(const Expr& first_line, const Expr& first_depth, const Expr& stage);
  void widen(const Loaded& loaded, const Expr& stage);
  template <typename Number>
  Number swizzled_place(const Number& line, const Number& depth) const;
  /// The line and the depth of the element with this number, counted in the order of global memory.
  template <typename Number>
  std::pair<Number, Number> coordinates(const Number& number) const;

  Thread& thread_;
  Matrices::Side side_;
  DType dtype_;
  const step::Load* load_;  ///< Null unless it is copied.
  Values values_;
  Point matrix_;
  int lanes_;  ///< Of one copy.
  int turn_depth_, stage_size_;
  int unit_;  ///< The elements in 16 bytes.
  /// Lines beyond the operand's end would all read its last line, and reads of one address queue up. So a
  /// small tile skips them. A large tile has no registers to spare for the test.
  bool skips_absent_lines_;
  bool along_depth_;
  int run_;  ///< The elements that lie side by side in global memory.
  Memory shared_;
  std::vector<Loaded> loaded_;
};

}  // namespace primfuse::gpu
