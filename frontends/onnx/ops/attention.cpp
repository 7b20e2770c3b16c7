#include "decomp/layers/attention.h"

#include "decomp/elementwise/elementwise.h"
#include "decomp/operands.h"
#include "decomp/rules.h"
#include "decomp/shapes/rearrange.h"
#include "decomp/shapes/shapes.h"
#include "frontends/onnx/importers.h"

namespace primfuse {
namespace {

Tensor swap_heads_and_length(Tensor x) { return transpose(x, {0, 2, 1, 3}); }

/// An input as [batch, heads, length, head size]. With three axes, an attribute counts its heads.
Tensor by_head(const OnnxNode& n, int position, std::string_view head_count) {
  const Tensor x = n.input(position);
  if (x.rank() != n.input(0).rank() || (x.rank() != 3 && x.rank() != 4)) {
    fail("needs Q, K and V to all have 3 axes or all have 4, got {}, {} and {}", n.input(0).type(),
         n.input(1).type(), n.input(2).type());
  }
  if (x.rank() == 3) return swap_heads_and_length(split_axis(x, 2, n.integer(head_count)));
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
  if (is_integer(mask.dtype())) mask = cast(mask, DType::f64);
  Shape rest = mask.shape();
  rest.back() = keys - mask.dim(-1);
  return concat({mask, full(mask.graph(), rest, Scalar::lowest(mask.dtype()), mask.dtype())}, -1);
}

Tensor reported_stage(const OnnxNode& n, const AttentionStages& stages) {
  const Tensors by_mode{stages.scores, stages.capped, stages.masked, stages.weights};
  const int64_t mode = n.integer("qk_matmul_output_mode", 0);
  if (mode < 0 || mode >= std::ssize(by_mode)) fail("qk_matmul_output_mode must be 0 to 3, got {}", mode);
  return by_mode[mode];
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
    key = concat({*past_key, key}, 2);
    value = concat({*past_value, value}, 2);
  }

  AttentionOptions options;
  if (n.has("scale")) options.scale = n.real("scale");
  options.mask = n.optional_input(3);
  if (options.mask && short_mask == ShortMask::hides_the_rest) {
    options.mask = lengthened(*options.mask, key.dim(2));
  }
  options.key_counts = n.optional_input(6);
  if (past_key) {
    options.first_position = past_key->dim(2);
  } else if (options.key_counts) {
    options.first_position = *options.key_counts - query.dim(2);
  }
  options.keys_before = window_size(n, "left_window_size");
  options.keys_after = window_size(n, "right_window_size");
  if (n.flag("is_causal", false)) options.keys_after = 0;
  options.softcap = n.real("softcap", 0);

  // The softmax is in f32 or wider already, so only a precision of f64 asks for more.
  const bool in_f64 = n.dtype("softmax_precision", DType::f32) == DType::f64;
  const AttentionStages stages = attention(in_f64 ? cast(query, DType::f64) : query, key, value, options);
  Tensor y = cast(stages.output, query.dtype());
  if (n.input(0).rank() == 3) y = flatten(swap_heads_and_length(y), 2, 3);
  return {y, key, value, cast(reported_stage(n, stages), query.dtype())};
}

Tensors attention_v23(const OnnxNode& n) { return import_attention(n, ShortMask::broadcasts); }
Tensors attention_v24(const OnnxNode& n) { return import_attention(n, ShortMask::hides_the_rest); }

/// The cosines or sines of each token, with an axis of extent 1 for the heads.
Tensor token_angles(const OnnxNode& n, int position, const Dim& rotated) {
  const Tensor cache = n.input(position);
  const auto ids = n.optional_input(3);
  const Tensor angles = ids ? gather(cache, *ids) : cache;
  if (angles.rank() != 3) fail("needs angles of the shape [batch, length, pairs], got {}", angles.type());
  n.graph().constraints().require_equal(angles.dim(-1) * 2, rotated,
                                        "the cache {} needs an angle for each pair of {} elements",
                                        cache.type(), rotated);
  return unsqueeze(angles, {n.input(0).rank() == 4 ? 1 : 2});
}

Tensor rotary_embedding_v23(const OnnxNode& n) {
  const Tensor x = n.input(0);
  if (x.rank() != 3 && x.rank() != 4) fail("needs 3 or 4 axes, got {}", x.type());
  n.ignore("num_heads");  // With four axes, the shape tells.
  const Tensor heads = x.rank() == 3 ? split_axis(x, 2, n.integer("num_heads")) : x;
  const int64_t asked = n.integer("rotary_embedding_dim", 0);
  if (asked < 0) fail("rotary_embedding_dim cannot be negative, got {}", asked);
  const Dim rotated = asked == 0 ? heads.dim(-1) : Dim(asked);
  n.graph().constraints().require_at_most(
      rotated, heads.dim(-1), "cannot rotate {} elements of each head of {}", rotated, heads.type());
  const Tensor cosines = token_angles(n, 1, rotated);
  const Tensor sines = token_angles(n, 2, rotated);
  Tensors parts = rotated == heads.dim(-1) ? Tensors{heads} : split(heads, {rotated, -1}, -1);
  parts[0] = rotate_pairs(parts[0], cosines, sines, n.flag("interleaved", false));
  return reshape(concat(parts, -1), x.shape(), true);
}

/// The optional inputs say which steps of the update there are, and `update_rule` must agree.
Tensors linear_attention_v27(const OnnxNode& n) {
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
    return split_axis(require_rank(n.input(position), 3, "each packed input"), 2, count);
  };
  const int64_t key_heads = n.integer("kv_num_heads");
  const int64_t value_heads = n.integer("v_num_heads", 0) == 0 ? key_heads : n.integer("v_num_heads");
  const double scale = n.real("scale", 0);
  const Graph::Results results =
      call_all("linear_attention", split_heads(0, n.integer("q_num_heads")), split_heads(1, key_heads),
               split_heads(2, value_heads), n.optional_input(3), decay ? split_heads(4, value_heads) : decay,
               beta, scale == 0 ? std::nullopt : std::optional(scale), n.wants_output(2));
  Tensors outputs{flatten(results[0].value(), 2, 3), results[1].value()};
  if (results[2]) outputs.push_back(*results[2]);
  return outputs;
}

Tensors causal_conv_with_state_v27(const OnnxNode& n) {
  const bool activates = n.choice("activation", {"none", "silu", "swish"}, "none") != "none";
  const Graph::Results results = call_all("causal_conv", n.input(0), n.input(1), n.optional_input(2),
                                          n.optional_input(3), n.integer("dilation", 1), activates);
  return {results[0].value(), results[1].value()};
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
