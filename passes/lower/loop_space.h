#pragma once

#include <map>
#include <optional>
#include <vector>

#include "passes/fusion/kernel.h"

namespace primfuse {

/// The loop nest of a kernel that is being built. Its loops split on demand, so that no address needs a
/// division: to look through a reshape from [n, 12, 64] to [n, 768], the loop over 768 becomes two.
class LoopSpace {
 public:
  using Loop = int;

  /// offset + sum(stride * loop)
  struct Linear {
    Dim offset;
    std::map<Loop, Dim> strides;

    Linear& add(const Linear& other, const Dim& factor = 1);
    bool operator==(const Linear&) const = default;
  };

  /// An element of a tensor, as its index along each axis of `shape`, which is any reshape of the tensor's.
  struct Position {
    Shape shape;
    std::vector<Linear> index;
  };

  /// Adds innermost loops that visit each element of `shape` once.
  Position add_loops(const Shape& shape, bool reduced);
  /// A variable below `extent` that is no part of the nest, and never splits.
  Loop add_unordered_loop(const Dim& extent);
  /// The loop's coordinate beneath a stencil's shift, where it is below `extent`. Neither splits any more.
  Loop with_extent(Loop loop, const Dim& extent);
  /// Visits all coordinates of the given loops.
  Position position_of(const std::vector<Loop>& some) const;

  /// The same element, indexed along the axes of `shape`. Declines if that needs a division.
  std::optional<Position> regroup(const Position& position, const Shape& shape);
  /// The element's distance from the start of a dense tensor.
  Linear flatten(const Position& position) const;
  /// In terms of loops that are not split.
  Linear resolve(const Linear& linear) const;

  /// The loops that are not split, outermost first.
  const std::vector<Loop>& loops() const { return order_; }
  std::vector<Loop> loops(bool reduced) const;
  const Dim& extent(Loop loop) const { return all_[loop].extent; }
  void mark_reduced(Loop loop) { all_[loop].reduced = true; }
  /// The reduced loops so far count the blocks of a dot.
  void mark_blocks();
  bool counts_blocks(Loop loop) const { return all_[loop].counts_blocks; }
  /// Forbids splitting it.
  void pin(Loop loop) { all_[loop].pinned = true; }

  /// The final form: a kernel's axes are loops().
  std::vector<LoopAxis> axes() const;
  int axis_of(Loop loop) const;
  Affine affine(const Linear& linear) const;
  /// For each axis, the extent of the loop that stands for it there.
  Shape extents_in(const Linear& linear) const;

 private:
  struct Info {
    Dim extent;
    bool reduced = false;
    bool counts_blocks = false;
    bool pinned = false;
    std::optional<Linear> parts;
    std::optional<Loop> stands_for;  ///< For one from `with_extent`.
  };

  void split(Loop loop, const Dim& outer_extent, const Dim& inner_extent);
  /// Returns linear % divisor and leaves linear / divisor, if both are linear.
  std::optional<Linear> divide(Linear& linear, const Dim& divisor);
  bool stays_below(const Linear& linear, const Dim& limit) const;

  std::vector<Info> all_;
  std::vector<Loop> order_;
};

}  // namespace primfuse
