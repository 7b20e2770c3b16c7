#include "passes/quantize/activations.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/quantization.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"
#include "ir/prim.h"
#include "passes/quantize/codes.h"

namespace primfuse {
namespace {

/// Proves that tensors have no element below 0. NaN is not below 0.
class SignProof {
 public:
  bool holds(const Tensor& x, int depth = 0) {
    const auto known = proven_.find(x.id());
    if (known != proven_.end()) return known->second;
    return proven_[x.id()] = depth < max_depth && is_real(x.dtype()) && follows(x, depth + 1);
  }

 private:
  /// Bounds the stack, in a long run of residual sums.
  static constexpr int max_depth = 200;

  bool follows(const Tensor& x, int depth) {
    if (x.uniform()) return x.uniform()->as_real() >= 0;
    const Node& node = x.node();
    const auto holds_for = [&](NodeId id) { return holds({x.graph(), id}, depth); };
    const auto all = [&] { return std::ranges::all_of(node.operands, holds_for); };
    if (const auto* pad = node.as<Pad>()) return pad->value.as_real() >= 0 && all();
    if (const auto* reduce = node.as<Reduce>()) {
      return reduce->op == ScalarOp::maximum ? holds_for(pooled(x.operand(0)).id()) : all();
    }
    if (node.is<Gather>()) return holds_for(node.operands[0]);
    const auto* scalar = node.as<Elementwise>();
    if (!scalar) return (is_view(node.op) || node.is<Cast>() || node.is<Concat>()) && all();
    switch (scalar->op) {
      case ScalarOp::abs:
      case ScalarOp::exp: return true;
      case ScalarOp::maximum: return holds_for(node.operands[1]) || holds_for(node.operands[0]);
      case ScalarOp::add:
      case ScalarOp::multiply:
      case ScalarOp::divide:
      case ScalarOp::multiply_add:
      case ScalarOp::minimum: return all();
      default: return false;
    }
  }

  /// What a max pool reads, without its border of -inf. A window that lies all in the border gives -inf.
  static Tensor pooled(Tensor x) {
    const auto is_border = [](const Pad* pad) { return pad && std::isinf(pad->value.as_real()); };
    while (is_view(x.node().op) || is_border(x.producer_as<Pad>())) x = x.operand(0);
    return x;
  }

  std::map<NodeId, bool> proven_;
};

/// With one scale for all the axes from `first_axis` on. That scale carries any NaN or infinity to the whole
/// image, as NaN.
Tensor image_in_8_bits(const Tensor& x, int first_axis) {
  constexpr double step = 1.0 / 255;
  constexpr float least_scale = std::numeric_limits<float>::min();  // Its inverse is finite.
  const Ints axes = axis_run(first_axis, x.rank() - first_axis);
  if (SignProof().holds(x)) {
    const Tensor scale = maximum(max(x, axes, keep_dims) * step, least_scale);
    const Tensor zero = full(x.graph(), {}, 0, DType::u8);
    const Tensor codes = cast(round(x * (1 / scale)), DType::u8);
    return cast(subtract_zero_point(codes, zero), DType::f32) * scale;
  }
  const Tensor below = minimum(min(x, axes, keep_dims), 0) * -step;
  const Tensor scale = maximum(maximum(max(x, axes, keep_dims), 0) * step + below, least_scale);
  const Tensor inverse = 1 / scale;
  const Tensor zero = cast(round(below * inverse * 255), DType::u8);
  return cast(subtract_zero_point(quantize_steps(x * inverse, zero), zero), DType::f32) * scale;
}

/// Goes down to the image, beneath its windows and its border of zeros, and applies those anew.
Tensor patches_in_8_bits(const Tensor& x, int first_axis) {
  const auto* pad = x.producer_as<Pad>();
  const auto* window = x.producer_as<Window>();
  if (!is_patches(x) && !(pad && pad->value.as_real() == 0)) return image_in_8_bits(x, first_axis);
  return prim::append(x.node().op, {patches_in_8_bits(x.operand(0), window ? window->axis : first_axis)});
}

/// A transformer's rows have outliers, which cost the rest of their block its precision. MiniLM's error is
/// 0.06 with blocks of 128, and up to 0.10 with whole rows.
int64_t int8_block(int64_t depth) {
  constexpr int64_t most = 128;
  if (depth <= most) return depth;
  for (int64_t block = most; block > 0; block -= 32) {
    if (depth % block == 0) return block;
  }
  return depth;
}

}  // namespace

bool is_patches(const Tensor& x) {
  return x.node().is<Window>() || (is_view(x.node().op) && is_patches(x.operand(0)));
}

Tensor in_8_bits(const Tensor& x, int depth_axis, int64_t depth, bool in_short_blocks) {
  if (is_patches(x)) return patches_in_8_bits(x, 0);
  const int64_t block = in_short_blocks ? short_block : int8_block(depth);
  if (depth_axis == x.rank() - 1) return round_to_int8(x, block);
  return move_axis(round_to_int8(move_axis(x, depth_axis, -1), block), -1, depth_axis);
}

}  // namespace primfuse
