#include <algorithm>

#include "decomp/activations.h"
#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/gradients/stated.h"
#include "decomp/indexing/positions.h"
#include "decomp/layers.h"
#include "decomp/linalg.h"
#include "decomp/operands.h"
#include "decomp/reductions.h"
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

/// The keys [first, end) that each query may see by its position. The bounds broadcast to the scores, and one
/// that is absent hides nothing.
struct KeyRange {
  std::optional<Tensor> first, end;
};

KeyRange key_range(Tensor query, const AttentionOptions& options) {
  const auto by_sample = [&](Tensor x) {
    return along_axis(broadcast_to(cast(x, DType::i64), {query.dim(0)}), 0, query.rank());
  };
  const auto position_plus = [&](int64_t reach) {
    const Tensor* given = options.first_position.tensor();
    return coordinates(query, -2) +
           (given ? TensorLike(by_sample(require_integer(*given, "first_position")) + reach)
                  : TensorLike(std::get<Dim>(options.first_position.value) + reach));
  };
  KeyRange range;
  if (options.keys_before) range.first = position_plus(-std::min(*options.keys_before, max_extent));
  if (options.keys_after) range.end = position_plus(std::min(*options.keys_after, max_extent) + 1);
  if (options.key_counts) {
    const Tensor counts = by_sample(require_integer(*options.key_counts, "key_counts"));
    range.end = range.end ? minimum(*range.end, counts) : counts;
  }
  return range;
}

Tensor keep_where(Tensor visible, Tensor scores) {
  return where(broadcast_to(visible, scores.shape()), scores, Scalar::lowest(scores.dtype()));
}

Tensor apply_masks(Tensor scores, const std::optional<Tensor>& mask, const KeyRange& range) {
  if (mask) {
    scores = mask->dtype() == DType::boolean
                 ? keep_where(*mask, scores)
                 : scores + full(scores.graph(), scores.shape(), *mask, scores.dtype());
  }
  if (range.first) scores = keep_where(greater_equal(coordinates(scores, -1), *range.first), scores);
  if (range.end) scores = keep_where(less_than(coordinates(scores, -1), *range.end), scores);
  return scores;
}

/// Which queries see a key; absent if all do. The masks alone decide it, so the softmax stays a plain one,
/// which can share a kernel or a chain with both dots.
std::optional<Tensor> seeing_queries(Tensor key, const AttentionOptions& options, const KeyRange& range) {
  Graph& graph = key.graph();
  const Dim keys = key.dim(2);
  const auto* offset = std::get_if<Dim>(&options.first_position.value);
  const bool all_see_key_0 = !range.first && !options.key_counts && offset && provably_at_most(0, *offset);
  if (!options.mask && (all_see_key_0 || (!range.first && !range.end))) return std::nullopt;

  const Tensor first = range.first ? maximum(*range.first, 0) : full(graph, {}, 0, DType::i64);
  const Tensor end = range.end ? minimum(*range.end, keys) : full(graph, {}, keys, DType::i64);
  if (!options.mask) return less_than(first, end);

  const Tensor mask = options.mask->rank() == 0 ? unsqueeze(*options.mask, {0}) : *options.mask;
  const Tensor index = prim::iota(graph, keys);
  const Tensor allowed = mask.dtype() == DType::boolean ? mask
                         : is_real(mask.dtype())        ? not_equal(mask, Scalar::lowest(mask.dtype()))
                                                        : full(graph, {}, true, DType::boolean);
  const Tensor candidates = range.first ? logical_and(allowed, greater_equal(index, first)) : allowed;
  return less_than(min(where(candidates, index, keys), {-1}, keep_dims), end);
}

/// The output, and then the other stages. Paddle has the length ahead of the heads.
std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor> attention_rule(
    Tensor query, Tensor key, Tensor value, std::optional<Tensor> mask, bool is_causal,
    std::optional<double> scale, bool heads_first, double softcap, const TensorLike& first_position,
    std::optional<int64_t> keys_before, std::optional<int64_t> keys_after, std::optional<Tensor> key_counts) {
  const auto swapped = [&](Tensor x) { return heads_first || x.rank() != 4 ? x : move_axis(x, 1, 2); };
  const auto narrowed = [&](Tensor x) { return cast(x, query.dtype()); };
  if (keys_before.value_or(0) < 0 || keys_after.value_or(0) < 0)
    fail("keys_before and keys_after cannot be negative");
  const auto* number = std::get_if<Scalar>(&first_position.value);
  const TensorLike first = number ? Dim(checked_cast(*number, DType::i64).as_integer()) : first_position;
  const auto [scores, capped, masked, weights, output] =
      attention(swapped(query), swapped(key), swapped(value),
                {scale, mask, first, keys_before, is_causal ? 0 : keys_after, key_counts, softcap});
  return {swapped(narrowed(output)), narrowed(scores), narrowed(capped), narrowed(masked), narrowed(weights)};
}

/// Turns as many pairs as there are angles on the last axis. The elements after them stay.
Tensor rotate_leading_pairs(Tensor x, Tensor cosines, Tensor sines, bool interleaved) {
  if (cosines.dim(-1) * 2 == x.dim(-1)) return rotate_pairs(x, cosines, sines, interleaved);
  const Tensors parts = split(x, {cosines.dim(-1) * 2, -1}, -1);
  return concat({rotate_pairs(parts[0], cosines, sines, interleaved), parts[1]}, -1);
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
  const KeyRange range = key_range(query, options);
  const std::optional<Tensor> seeing = seeing_queries(key, options, range);
  const auto or_zeros = [&](Tensor x) { return where(broadcast_to(*seeing, x.shape()), x, 0); };

  const Tensor scores = matmul(wide, for_each_head(key, query), false, true) * scale;
  const Tensor capped = options.softcap > 0 ? options.softcap * tanh(scores / options.softcap) : scores;
  const Tensor masked = apply_masks(capped, options.mask, range);
  const Tensor weights = softmax(masked);
  // Rounded as the values are, so that tensor cores can multiply the two.
  const Tensor rounded = widened(cast(weights, query.dtype()));
  if (!seeing) return {scores, capped, masked, weights, matmul(rounded, for_each_head(value, query))};
  // The weights of a query that sees no key are NaN until they are zeroed, and a gradient would meet them.
  const Tensor finite =
      differentiated_as(or_zeros(weights), [&] { return or_zeros(softmax(or_zeros(masked))); });
  const Tensor values = for_each_head(value, query);
  return {scores, capped, masked, finite,
          differentiated_as(or_zeros(matmul(rounded, values)), [&] { return matmul(finite, values); })};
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

void add_attention_rules(Rules& rules) {
  rules.add("scaled_dot_product_attention", attention_rule, "query", "key", "value", "attn_mask",
            arg("is_causal") = false, "scale", arg("heads_first") = false, arg("softcap") = 0.0,
            arg("first_position") = 0, "keys_before", "keys_after", "key_counts");
  rules.add("rotate_leading_pairs", rotate_leading_pairs, "x", "cos", "sin", arg("interleaved") = false);
  rules.add("rotate_pairs", rotate_pairs, "x", "cos", "sin", arg("interleaved") = false);
}

}  // namespace primfuse
