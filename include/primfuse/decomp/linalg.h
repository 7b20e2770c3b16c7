#pragma once

#include <optional>
#include <string_view>

#include "ir/graph.h"

namespace primfuse {

/// NumPy's matmul: leading axes broadcast, and a vector is a row on the left or a column on the right.
/// The flags swap the last two axes of an operand first.
Tensor matmul(Tensor x, Tensor y, bool transpose_x = false, bool transpose_y = false);
/// The matmul of two batches of matrices, which do not broadcast.
Tensor bmm(Tensor x, Tensor y);

/// alpha * matmul(x, y) + beta * input, of two matrices or of two batches. The input broadcasts to the
/// product; as in BLAS, a beta of 0 leaves it unread.
Tensor addmm(Tensor input, Tensor x, Tensor y, double beta = 1, double alpha = 1);
Tensor baddbmm(Tensor input, Tensor x, Tensor y, double beta = 1, double alpha = 1);

/// Row m of x [rows, k] times each of the matrices groups[m] of weights [groups, k, n], plus their rows of
/// the bias [groups, n]. The result is [rows, choices, n]. The flag swaps the last two axes of the weights
/// first.
Tensor grouped_matmul(Tensor x, Tensor weights, Tensor groups, std::optional<Tensor> bias = {},
                      bool transpose_weights = false);

/// The sum of x * y along the last axis.
Tensor dot(Tensor x, Tensor y);
/// The sum of a diagonal.
Tensor trace(Tensor x, int offset = 0, int64_t row_axis = 0, int64_t column_axis = 1);
/// NumPy's einsum, with ellipses, diagonals and implicit outputs. Operands are contracted from left to right.
Tensor einsum(std::string_view equation, const Tensors& operands);
/// Of each square matrix in the last two axes, computed in f64.
Tensor det(Tensor x);

}  // namespace primfuse
