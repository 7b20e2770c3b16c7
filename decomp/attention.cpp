#include "decomp/attention.h"

#include "decomp/activations.h"
#include "decomp/arithmetic.h"
#include "decomp/elementwise.h"
#include "decomp/linalg.h"
#include "decomp/positions.h"
#include "decomp/rearrange.h"
#include "decomp/shapes.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

/// Keys or values with a head for each of the query's, in the dtype that it is computed in.
Tensor for_each_head(Tensor x, Tensor query) {
  const auto message = [&] {
    return fmt::format("{} needs the batch of the queries {}, and a divisor of their head count", x.type(),
                       query.type());
  };
  Constraints& shapes = x.graph().constraints();
  const Dim group = x.dim(1) == query.dim(1) ? Dim(1) : floor_div(query.dim(1), x.dim(1));
  shapes.require(Constraint::Kind::equal, x.dim(0), query.dim(0), message);
  shapes.require(Constraint::Kind::equal, x.dim(1) * group, query.dim(1), message);
  return repeat_each(cast(require_real(x), compute_type(query.dtype())), group, 1);
}

Tensor keep_where(Tensor visible, Tensor scores) {
  return where(broadcast_to(visible, scores.shape()), scores, Scalar::lowest(scores.dtype()));
}

Tensor apply_masks(Tensor scores, const AttentionOptions& options) {
  if (const auto& mask = options.mask) {
    scores = mask->dtype() == DType::boolean
                 ? keep_where(*mask, scores)
                 : scores + full(scores.graph(), scores.shape(), *mask, scores.dtype());
  }
  if (options.causal_offset) {
    scores = keep_where(less_equal(diagonal_offsets(scores), *options.causal_offset), scores);
  }
  if (options.key_counts) {
    const Tensor counts = along_axis(*options.key_counts, 0, scores.rank());
    scores = keep_where(less_than(coordinates(scores, -1), counts), scores);
  }
  return scores;
}

}  // namespace

AttentionStages attention(Tensor query, Tensor key, Tensor value, const AttentionOptions& options) {
  if (query.rank() != 4 || key.rank() != 4 || value.rank() != 4) {
    fail("needs the axes [batch, heads, length, head size], got {}, {} and {}", query.type(), key.type(),
         value.type());
  }
  const Tensor wide = widened(require_real(query));
  const Tensor scale = options.scale ? full(wide.graph(), {}, *options.scale, wide.dtype())
                                     : rsqrt(full(wide.graph(), {}, wide.dim(-1), wide.dtype()));
  const Tensor scores = matmul(wide, for_each_head(key, query), false, true) * scale;
  const Tensor masked = apply_masks(scores, options);
  const Tensor capped = options.softcap > 0 ? options.softcap * tanh(masked / options.softcap) : masked;
  const Tensor weights = softmax(capped);
  // Rounded as the values are, so that tensor cores can multiply the two.
  const Tensor rounded = widened(cast(weights, query.dtype()));
  return {scores, masked, capped, weights, matmul(rounded, for_each_head(value, query))};
}

Tensor rotate_pairs(Tensor x, Tensor cosines, Tensor sines, bool interleaved) {
  return in_f32(require_real(x), [&](Tensor wide) {
    const Dim half = split_axis(wide, -1, 2).dim(-1);
    const Shape outer = subshape(wide.shape(), 0, wide.rank() - 1);
    const Tensor pairs =
        prim::reshape(wide, concatenated(outer, interleaved ? Shape{half, 2} : Shape{2, half}));
    const int pair_axis = interleaved ? -1 : -2;
    const Tensors parts = split_with_num(pairs, 2, pair_axis);
    const Tensor a = squeeze(parts[0], {pair_axis});
    const Tensor b = squeeze(parts[1], {pair_axis});
    const Tensor c = full(x.graph(), a.shape(), cosines, a.dtype());
    const Tensor s = full(x.graph(), a.shape(), sines, a.dtype());
    const Tensors turned{multiply_add(a, c, -(b * s)), multiply_add(a, s, b * c)};
    return prim::reshape(stack(turned, pair_axis), wide.shape());
  });
}

}  // namespace primfuse
