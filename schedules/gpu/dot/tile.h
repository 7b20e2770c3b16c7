#pragma once

#include "schedules/gpu/dot/warp.h"

namespace primfuse::gpu {

/// The tile of a dot's results that one block has, and the epilogue over it.
class ResultTile {
 public:
  ResultTile(Thread& thread, const Version& version, const DotTiling& tiling, Matrices matrices);

  /// Of the whole dot.
  const Expr& blocks() const { return blocks_; }
  /// The coordinates of the batch.
  const Point& matrix() const { return matrix_; }
  const Expr& first_row() const { return first_row_; }
  const Expr& first_column() const { return first_column_; }

  /// Adds up the sums of all layers of warps, and makes the kernel's stores. It takes over all shared memory.
  void finish(const Exprs& sums, const WarpProduct& product, const Expr& layer);

 private:
  /// The padding moves neighbouring rows to other banks.
  int row_stride() const { return tile_.columns + 8; }
  Memory share(const Exprs& sums, const WarpProduct& product, const Expr& layer);
  Exprs chunk_of(const Memory& results, const Expr& row, const Expr& column);

  Thread& thread_;
  const Kernel& kernel_;
  const Chunks& chunks_;
  const DotTile& tile_;
  Matrices matrices_;
  Values values_;
  Point matrix_;
  Expr blocks_, first_row_, first_column_;
};

}  // namespace primfuse::gpu
