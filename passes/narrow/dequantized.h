#pragma once

#include <optional>

#include "ir/graph.h"
#include "machine/target_machine.h"

namespace primfuse {

/// A tensor seen as (codes - zero) * scale. The zero point and the scale are compact (see compact.h).
struct Dequantized {
  Tensor codes;                 ///< u8 or i8, in the tensor's shape.
  Tensor zero;                  ///< Of the same dtype.
  std::optional<Tensor> scale;  ///< f32.

  bool has_zero() const { return !zero.uniform() || zero.uniform()->as_integer() != 0; }
  /// Whether the zero point and the scale are the same all along these axes.
  bool is_even_along(const Axes& axes) const;
  /// `view` is a view of the codes' shape.
  Dequantized viewed(Tensor view) const;
  /// The same values, with each code and the zero point `offset` larger, in the other dtype of their size.
  Dequantized recoded(int offset) const;
};

/// The constant that x is a view of, or null.
const Constant* constant_beneath(const Tensor& x);

/// Looks through views and pads. It may append nodes, which stay unused if the caller declines.
std::optional<Dequantized> as_dequantized(Tensor x);

/// Of a dot of two quantized operands: the same values from a dot of their codes.
std::optional<Tensor> integer_dot(Tensor dot, const TargetMachine& machine);

/// Of a sum over windows of a quantized image, as in a pool or a depthwise convolution: the same values from
/// a sum of its codes.
std::optional<Tensor> integer_window_sum(Tensor sum);

/// quantize(max_pool(dequantize(q))) -> max_pool(q), and likewise for views, pads, concats and gathers.
std::optional<Tensor> move_codes(Tensor quantized);

}  // namespace primfuse
