#include "decomp/quantization.h"

#include <limits>

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

/// A scale or zero point in a shape that broadcasts to x.
Tensor spread(Tensor parameter, Tensor x, int64_t axis, int64_t block) {
  if (block < 0) fail("the block size cannot be negative, got {}", block);
  if (element_count(parameter.shape()) == 1) return reshape(parameter, {});
  const int along = resolve_axis(axis, x.rank());
  if (block == 0) {
    x.graph().constraints().require(
        Constraint::Kind::equal_or_one, element_count(parameter.shape()), x.dim(along), [&] {
          return fmt::format(
              "a scale or zero point needs one element, or one for each along axis {} of {}, got {}", along,
              x.type(), parameter.type());
        });
    return along_axis(parameter, axis, x.rank());
  }
  const auto message = [&] {
    return fmt::format("{} needs an element for each block of {} along axis {} of {}", parameter.type(),
                       block, along, x.type());
  };
  if (parameter.rank() != x.rank()) fail("{}", message());
  block = std::min(block, max_extent);
  x.graph().constraints().require(Constraint::Kind::equal, parameter.dim(along),
                                  ceil_div(x.dim(along), block), message);
  if (parameter.dim(along) == 1) return parameter;
  // These are views, which a dot can read through.
  const Tensor whole_blocks = repeat_each(parameter, block, along);
  Shape shape = parameter.shape();
  shape[along] = x.dim(along);
  if (whole_blocks.shape() == shape) return whole_blocks;
  return prim::slice(whole_blocks, Shape(x.rank()), Ints(x.rank(), 1), shape);
}

}  // namespace

Tensor quantize_steps(Tensor steps, Tensor zero_point) {
  const DType dtype = zero_point.dtype();
  if (!is_integer(dtype) || byte_size(dtype) > 2) fail("quantizes to 8 or 16-bit integers, got {}", dtype);
  const Tensor whole = round(widened(steps));
  return cast(whole + full(steps.graph(), steps.shape(), zero_point, whole.dtype()), dtype);
}

std::tuple<Tensor, Tensor, Tensor> dynamic_quantize_linear(Tensor x) {
  constexpr double levels = 255;
  x = cast(require_real(x), DType::f32);
  const Tensor low = minimum(min(x), 0);
  const Tensor span = maximum(max(x), 0) - low;
  const Tensor scale = where(equal(span, 0), 1, span / levels);
  const Tensor zero_point = cast(round(-low / scale), DType::u8);
  return {quantize_steps(x / scale, zero_point), scale, zero_point};
}

Tensor round_to_int8(Tensor x, int64_t block) {
  constexpr double most = 127;
  if (block < 1) fail("the block size must be positive, got {}", block);
  const Dim count = floor_div(x.dim(-1), block);
  x.graph().constraints().require_equal(count * block, x.dim(-1), "cannot split {} into blocks of {}",
                                        x.type(), block);
  return in_f32(require_real(x), [&](Tensor wide) {
    const Tensor blocks = reshape(wide, concatenated(subshape(x.shape(), 0, x.rank() - 1), {count, block}));
    // The inverse of a smaller scale would overflow.
    const Tensor scale = maximum(max(abs(blocks), {-1}, keep_dims) / most, std::numeric_limits<float>::min());
    const Tensor codes = cast(round(blocks * (1 / scale)), DType::i8);
    return reshape(cast(codes, wide.dtype()) * scale, x.shape());
  });
}

Tensor subtract_zero_point(Tensor values, Tensor zero_point) {
  const DType dtype = values.dtype();
  const bool fits = is_integer(dtype) && (byte_size(dtype) <= 2 || dtype == DType::i32);
  if (!fits || zero_point.dtype() != dtype) {
    fail("needs values and a zero point of one integer dtype that fits in i32, got {} and {}", values.type(),
         zero_point.type());
  }
  const Tensor wide = cast(values, DType::i32);
  return wide - full(values.graph(), values.shape(), zero_point, DType::i32);
}

Tensor quantize_linear(Tensor x, Tensor scale, std::optional<Tensor> zero_point, int64_t axis, int64_t block,
                       std::optional<DType> precision) {
  scale = spread(scale, x, axis, block);
  const DType dtype = precision.value_or(is_real(scale.dtype()) ? scale.dtype() : DType::f64);
  const Tensor dividend = require_real(cast(x, dtype));
  const Tensor steps = cast(dividend / full(x.graph(), x.shape(), scale, dtype), dtype);
  const Tensor zero = spread(zero_point.value_or(full(x.graph(), {}, 0, DType::u8)), x, axis, block);
  if (!is_real(zero.dtype())) return quantize_steps(steps, zero);
  return cast(steps, zero.dtype()) + broadcast_to(zero, x.shape());
}

Tensor dequantize_linear(Tensor x, Tensor scale, std::optional<Tensor> zero_point, int64_t axis,
                         int64_t block, std::optional<DType> dtype) {
  if (dtype && !is_real(*dtype)) fail("dtype must be a real type, got {}", *dtype);
  scale = spread(require_real(scale), x, axis, block);
  const Tensor zero = spread(zero_point.value_or(full(x.graph(), {}, 0, x.dtype())), x, axis, block);
  const Tensor factor = broadcast_to(widened(scale), x.shape());
  const auto wide = [&](Tensor values) { return full(x.graph(), x.shape(), values, factor.dtype()); };
  const Tensor steps =
      is_real(zero.dtype()) ? wide(x) - wide(zero) : cast(subtract_zero_point(x, zero), factor.dtype());
  return cast(steps * factor, dtype.value_or(scale.dtype()));
}

void add_quantization_rules(Rules& rules) {
  rules.add("quantize_linear", quantize_linear, "x", "scale", "zero_point", arg("axis") = 1,
            arg("block_size") = 0, "precision");
  rules.add("dequantize_linear", dequantize_linear, "x", "scale", "zero_point", arg("axis") = 1,
            arg("block_size") = 0, "dtype");
  rules.add("dynamic_quantize_linear", dynamic_quantize_linear, "x");
  rules.add("round_to_int8", round_to_int8, "x", "block_size");
  rules.add("quantize_steps", quantize_steps, "steps", "zero_point");
  rules.add("subtract_zero_point", subtract_zero_point, "x", "zero_point");
}

}  // namespace primfuse
