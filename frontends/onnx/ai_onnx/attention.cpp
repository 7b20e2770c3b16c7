#include "decomp/elementwise.h"
#include "decomp/operands.h"
#include "frontends/onnx/ai_onnx/families.h"

namespace primfuse {
namespace {

Tensor swap_heads_and_length(Tensor x) { return call("transpose", x, Ints{0, 2, 1, 3}); }

/// An input as [batch, heads, length, head size]. With three axes, an attribute counts its heads.
Tensor by_head(const OnnxNode& n, int position, std::string_view head_count) {
  const Tensor x = n.input(position);
  if (x.rank() != n.input(0).rank() || (x.rank() != 3 && x.rank() != 4)) {
    fail("needs Q, K and V to all have 3 axes or all have 4, got {}, {} and {}", n.input(0).type(),
         n.input(1).type(), n.input(2).type());
  }
  if (x.rank() == 3) return swap_heads_and_length(call("split_axis", x, 2, n.integer(head_count)));
  if (n.has(head_count)) {
    n.graph().constraints().require_equal(x.dim(1), n.integer(head_count), "{} does not match {}", head_count,
                                          x.type());
  }
  return x;
}

/// The keys beyond the end of a mask take no part.
Tensor lengthened(Tensor mask, const Dim& keys) {
  if (mask.rank() == 0 || mask.dim(-1) == keys) return mask;
  mask.graph().constraints().require_at_most(mask.dim(-1), keys, "the mask {} is longer than the {} keys",
                                             mask.type(), keys);
  if (is_integer(mask.dtype())) mask = as_dtype(mask, DType::f64);
  Shape rest = mask.shape();
  rest.back() = keys - mask.dim(-1);
  return call("concat",
              Tensors{mask, call_in(mask.graph(), "full", rest, Scalar::lowest(mask.dtype()), mask.dtype())},
              -1);
}

/// The result of the rule that `qk_matmul_output_mode` asks for.
int64_t reported_stage(const OnnxNode& n) {
  const int64_t mode = n.integer("qk_matmul_output_mode", 0);
  if (mode < 0 || mode > 3) fail("qk_matmul_output_mode must be 0 to 3, got {}", mode);
  return 1 + mode;
}

std::optional<int64_t> window_size(const OnnxNode& n, std::string_view name) {
  const int64_t size = n.integer(name, -1);
  if (size < -1) fail("{} must be -1 or more, got {}", name, size);
  return size == -1 ? std::nullopt : std::optional(size);
}

enum class ShortMask { broadcasts, hides_the_rest };

Tensors import_attention(const OnnxNode& n, ShortMask short_mask) {
  const Tensor query = require_real(by_head(n, 0, "q_num_heads"));
  Tensor key = by_head(n, 1, "kv_num_heads");
  Tensor value = by_head(n, 2, "kv_num_heads");
  const auto past_key = n.optional_input(4);
  const auto past_value = n.optional_input(5);
  if (past_key.has_value() != past_value.has_value()) fail("needs both past_key and past_value, or neither");
  if (past_key) {
    key = call("concat", Tensors{*past_key, key}, 2);
    value = call("concat", Tensors{*past_value, value}, 2);
  }

  auto mask = n.optional_input(3);
  if (mask && short_mask == ShortMask::hides_the_rest) mask = lengthened(*mask, key.dim(2));
  const auto key_counts = n.optional_input(6);
  const ArgValue first_position = past_key     ? ArgValue(past_key->dim(2))
                                  : key_counts ? ArgValue(call("subtract", *key_counts, query.dim(2)))
                                               : 0;

  // The softmax is in f32 or wider already, so only a precision of f64 asks for more.
  const bool in_f64 = n.dtype("softmax_precision", DType::f32) == DType::f64;
  const Graph::Results stages = call_all(
      "scaled_dot_product_attention", in_f64 ? as_dtype(query, DType::f64) : query, key, value, mask,
      n.flag("is_causal", false), n.optional_real("scale"), /*heads_first=*/true, n.real("softcap", 0),
      first_position, window_size(n, "left_window_size"), window_size(n, "right_window_size"), key_counts);
  const auto stage = [&](int64_t slot) {
    return in_f64 ? as_dtype(*stages[slot], query.dtype()) : *stages[slot];
  };
  const Tensor y = n.input(0).rank() == 3 ? call("flatten", swap_heads_and_length(stage(0)), 2, 3) : stage(0);
  return {y, key, value, stage(reported_stage(n))};
}

Tensors attention_v23(const OnnxNode& n) { return import_attention(n, ShortMask::broadcasts); }
Tensors attention_v24(const OnnxNode& n) { return import_attention(n, ShortMask::hides_the_rest); }

/// The cosines or sines of each token, with an axis of extent 1 for the heads.
Tensor token_angles(const OnnxNode& n, int position, const Dim& rotated) {
  const Tensor cache = n.input(position);
  const auto ids = n.optional_input(3);
  const Tensor angles = ids ? call("gather", cache, *ids) : cache;
  if (angles.rank() != 3) fail("needs angles of the shape [batch, length, pairs], got {}", angles.type());
  n.graph().constraints().require_equal(angles.dim(-1) * 2, rotated,
                                        "the cache {} needs an angle for each pair of {} elements",
                                        cache.type(), rotated);
  return call("unsqueeze", angles, n.input(0).rank() == 4 ? 1 : 2);
}

Tensor rotary_embedding_v23(const OnnxNode& n) {
  const Tensor x = n.input(0);
  if (x.rank() != 3 && x.rank() != 4) fail("needs 3 or 4 axes, got {}", x.type());
  n.ignore("num_heads");  // With four axes, the shape tells.
  const Tensor heads = x.rank() == 3 ? call("split_axis", x, 2, n.integer("num_heads")) : x;
  const int64_t asked = n.integer("rotary_embedding_dim", 0);
  if (asked < 0) fail("rotary_embedding_dim cannot be negative, got {}", asked);
  const Dim rotated = asked == 0 ? heads.dim(-1) : Dim(asked);
  n.graph().constraints().require_at_most(
      rotated, heads.dim(-1), "cannot rotate {} elements of each head of {}", rotated, heads.type());
  const Tensor cosines = token_angles(n, 1, rotated);
  const Tensor sines = token_angles(n, 2, rotated);
  return as_shape(call("rotate_leading_pairs", heads, cosines, sines, n.flag("interleaved", false)),
                  x.shape());
}

/// The optional inputs say which steps of the update there are, and `update_rule` must agree.
Graph::Results linear_attention_v27(const OnnxNode& n) {
  n.ignore("chunk_size");
  const std::string rule =
      n.choice("update_rule", {"linear", "gated", "delta", "gated_delta"}, "gated_delta");
  const auto decay = n.optional_input(4);
  const auto beta = n.optional_input(5);
  if (decay.has_value() != rule.starts_with("gated") || beta.has_value() != rule.ends_with("delta")) {
    fail("the update rule {} needs {} decay and {} beta", rule, rule.starts_with("gated") ? "a" : "no",
         rule.ends_with("delta") ? "a" : "no");
  }
  const auto split_heads = [&](int position, int64_t count) {
    return call("split_axis", require_rank(n.input(position), 3, "each packed input"), 2, count);
  };
  const int64_t key_heads = n.integer("kv_num_heads");
  const int64_t value_heads = n.integer("v_num_heads", 0) == 0 ? key_heads : n.integer("v_num_heads");
  const double scale = n.real("scale", 0);
  Graph::Results results =
      call_all("linear_attention", split_heads(0, n.integer("q_num_heads")), split_heads(1, key_heads),
               split_heads(2, value_heads), n.optional_input(3), decay ? split_heads(4, value_heads) : decay,
               beta, scale == 0 ? std::nullopt : std::optional(scale), n.wants_output(2));
  results[0] = call("flatten", *results[0], 2, 3);
  return results;
}

Graph::Results causal_conv_with_state_v27(const OnnxNode& n) {
  const bool activates = n.choice("activation", {"none", "silu", "swish"}, "none") != "none";
  return call_all("causal_conv", n.input(0), n.input(1), n.optional_input(2), n.optional_input(3),
                  n.integer("dilation", 1), activates);
}

}  // namespace

void add_attention_importers(Importers& ops) {
  ops.add("Attention", since(23), inputs(3, 6), attention_v23);
  ops.add("Attention", since(24), inputs(3, 7), attention_v24);
  ops.add("LinearAttention", since(27), inputs(3, 6), linear_attention_v27);
  ops.add("CausalConvWithState", since(27), inputs(2, 4), causal_conv_with_state_v27);
  ops.add("RotaryEmbedding", since(23), inputs(3, 4), rotary_embedding_v23);
}

}  // namespace primfuse
