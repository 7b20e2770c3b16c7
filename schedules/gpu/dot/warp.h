#pragma once

#include <array>
#include <memory>

#include "schedules/gpu/dot/operand.h"

namespace primfuse::gpu {

/// How one warp multiplies its part of a stage. Each thread has a sum for each of its rows with each of its
/// columns, row by row.
class WarpProduct {
 public:
  /// What the warp takes of one operand.
  struct Part {
    const StagedOperand& operand;
    Expr first_line, first_depth;  ///< Within the stage.
    int lines;
  };
  /// A thread's rows or columns within the block's tile.
  struct Lines {
    Expr first;
    std::vector<int> offsets;
  };
  /// A thread's registers of the two operands, for one step.
  using Factors = std::array<Exprs, 2>;

  /// What suits the tensor cores goes to them, and all else is multiplied and added by each thread.
  static std::unique_ptr<WarpProduct> make(Thread& thread, DType sums, const std::array<Part, 2>& parts);
  virtual ~WarpProduct() = default;

  /// The depth that one step covers.
  virtual int step_depth() const = 0;
  /// Side 0 has the rows, and side 1 the columns.
  virtual Lines lines(int side) const = 0;
  virtual Exprs read(int side, const Expr& stage, int depth) = 0;
  virtual void accumulate(const Factors& factors, Exprs& sums) = 0;

  /// The bits of a thread's index that tell it from the others that have its rows.
  virtual std::vector<int> row_partners() const = 0;
  /// For a second product with the same rows, whose depth is this one's columns: the factor of its side 0 for
  /// one step, made of a value for each of this one's sums.
  virtual Exprs as_rows(const Exprs& values, int depth) = 0;
};

}  // namespace primfuse::gpu
