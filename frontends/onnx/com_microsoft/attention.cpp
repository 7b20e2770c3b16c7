// Attention, and the rotations of its queries and keys.

#include "frontends/onnx/com_microsoft/attention.h"

#include <numeric>

#include "decomp/elementwise.h"
#include "decomp/operands.h"
#include "frontends/onnx/com_microsoft/families.h"
#include "frontends/onnx/known_values.h"

namespace primfuse {
namespace {

/// Each is [batch, heads, length, head size].
struct Heads {
  Tensor query, key, value;
};

Tensor heads_first(Tensor x) { return call("moveaxis", x, 2, 1); }
Tensor in_heads(Tensor x, int64_t count) {
  return heads_first(call("split_axis", require_rank(x, 3, "a tensor of tokens"), 2, count));
}
Tensor heads_merged(Tensor x) { return call("flatten", heads_first(x), 2, 3); }
Tensor steps_to(Graph& graph, const Dim& end) { return call_in(graph, "arange", 0, end); }

std::optional<double> scale_of(const OnnxNode& n) {
  return n.real("scale", 0) == 0 ? std::nullopt : n.optional_real("scale");
}

/// Which keys each query sees, as [batch, 1, queries or 1, keys]. A vector has the end of each sample's keys,
/// and may then have the start of each.
Tensor visible_keys(Tensor mask, const Dim& batch, const Dim& queries, const Dim& keys) {
  if (require_integer(mask, "the mask").rank() != 1) {
    const bool by_query = mask.rank() == 3;
    require_shape(mask, by_query ? Shape{batch, queries, keys} : Shape{batch, keys}, "the mask");
    return call("greater_than", as_shape(mask, {batch, 1, by_query ? queries : 1, keys}), 0);
  }
  const Tensor key = call_in(mask.graph(), "arange", 0, keys, 1, mask.dtype());
  const int parts = mask.dim(0) == 2 * batch ? 2 : 1;
  const Graph::Results bounds =
      call_all("unbind", as_shape(require_shape(mask, {parts * batch}, "the mask"), {parts, batch, 1, 1, 1}));
  const Tensor before_end = call("less_than", key, bounds[0]);
  return parts == 1 ? before_end : call("logical_and", before_end, call("greater_equal", key, bounds[1]));
}

/// The queries are the last of the keys' tokens. Gives the output, and the scores with their masks.
std::pair<Tensor, Tensor> attend(const OnnxNode& n, const Heads& heads, const std::optional<Tensor>& mask,
                                 std::optional<Tensor> bias) {
  const Dim queries = heads.query.dim(2), keys = heads.key.dim(2);
  const double hidden = n.real("mask_filter_value", -10000);
  if (mask) {
    const Tensor zero = call_in(n.graph(), "full", Shape{}, 0, compute_type(heads.query.dtype()));
    const Tensor penalty =
        call("where", visible_keys(*mask, heads.query.dim(0), queries, keys), zero, hidden);
    bias = bias ? call("add", penalty, as_wide(*bias)) : penalty;
  }
  const Graph::Results stages = call_all("scaled_dot_product_attention", heads.query, heads.key, heads.value,
                                         bias, n.flag("unidirectional", false), scale_of(n),
                                         arg("heads_first") = true, arg("first_position") = keys - queries);
  return {heads_merged(*stages[0]), *stages[3]};
}

void refuse_shared_buffers(bool has_them) {
  if (has_them)
    fail("shares its past's buffer with the present; convert the model without past_present_share_buffer");
}

Tensors attention_with_weights(const OnnxNode& n) {
  refuse_shared_buffers(n.has_input(6));
  Tensor projected =
      call("matmul", require_rank(n.input(0), 3, "the input"), require_rank(n.input(1), 2, "the weights"));
  if (n.has_input(2))
    projected = call("add", projected, require_shape(n.input(2), {projected.dim(2)}, "the bias"));
  return attention_after_product(n, projected, n.optional_input(3), n.optional_input(4), n.optional_input(5));
}

/// Inputs of five axes are packed. Keys and values of four are in heads already, and have their bias.
Heads multi_head_inputs(const OnnxNode& n) {
  const int64_t count = n.integer("num_heads");
  Tensors given;
  for (int position = 0; position < 3 && n.has_input(position); ++position) {
    const Tensor x = n.input(position);
    if (x.rank() != 5) given.push_back(x);
    for (const auto& part : x.rank() == 5 ? call_all("unbind", x, 3) : Graph::Results{})
      given.push_back(call("flatten", *part, 2, 3));
  }
  if (given.size() != 3) fail("needs queries, keys and values, got {} tensors", given.size());
  const Dim width = given[0].dim(-1);
  const Graph::Results biases =
      n.has_input(3) ? call_all("split", n.input(3), Shape{width, width, -1}) : Graph::Results(3);
  for (size_t i = 0; i < given.size(); ++i) {
    if (i == 0 || given[i].rank() != 4)
      given[i] = in_heads(biases[i] ? call("add", given[i], *biases[i]) : given[i], count);
  }
  return {given[0], given[1], given[2]};
}

Tensors multi_head_attention(const OnnxNode& n) {
  refuse_shared_buffers(n.has_input(8) || n.has_input(9));
  Heads heads = multi_head_inputs(n);
  if (n.has_input(6) || n.has_input(7)) {
    heads.key = call("concat", Tensors{n.input(6), heads.key}, 2);
    heads.value = call("concat", Tensors{n.input(7), heads.value}, 2);
  }
  const auto [y, scores] = attend(n, heads, n.optional_input(4), n.optional_input(5));
  return {y, heads.key, heads.value, scores};
}

/// x is in heads, and `angles` gives each token's row of a table, as [batch or 1, length, pairs].
Tensor rotated(Tensor x, Tensor cosines, Tensor sines, bool interleaved,
               const std::function<Tensor(Tensor)>& angles) {
  const auto for_all_heads = [&](Tensor table) {
    return call("unsqueeze", angles(require_rank(table, 2, "a table of angles")), 1);
  };
  const Tensor token_cosines = for_all_heads(cosines);
  return call("rotate_leading_pairs", x, token_cosines, for_all_heads(sines), interleaved);
}

Tensor rotary_embedding_with(const OnnxNode& n,
                             const std::function<Tensor(Tensor table, const Dim& length)>& angles) {
  n.ignore("is_packed_batching");
  n.ignore("scale");  // ONNX Runtime's CPU kernels do so too.
  const Tensor x = n.input(0);
  const int64_t asked = n.integer("rotary_embedding_dim", 0), count = n.integer("num_heads", 0);
  const Tensor heads =
      x.rank() == 4 ? x
                    : heads_first(call("split_axis", x, 2,
                                       count > 0 ? count : floor_div(x.dim(-1), 2 * n.input(2).dim(-1))));
  const Dim pairs = asked > 0 ? Dim(asked / 2) : floor_div(heads.dim(3), 2);
  const Tensor y = rotated(heads, n.input(2), n.input(3), n.flag("interleaved", false), [&](Tensor table) {
    n.graph().constraints().require_at_most(pairs, table.dim(1), "{} needs angles for {} pairs", table.type(),
                                            pairs);
    return angles(call("slice", table, Ints{1}, Shape{0}, Shape{pairs}), heads.dim(2));
  });
  return x.rank() == 4 ? y : heads_merged(y);
}

/// A lone position is that of the first token.
Tensor rotary_embedding(const OnnxNode& n) {
  return rotary_embedding_with(n, [&](Tensor table, const Dim& length) {
    const Tensor ids = as_dtype(n.input(1), DType::i64);
    return call("gather", table,
                ids.rank() == 2 ? ids : call("add", as_shape(ids, {1, 1}), steps_to(n.graph(), length)));
  });
}

/// A token has three positions, and each pair takes its angle from one of them.
Tensor multimodal_rotary_embedding(const OnnxNode& n) {
  const Ints sections = n.integers("mrope_section");
  if (sections.size() != 3) fail("needs 3 sections, got [{}]", joined(sections));
  const bool alternates = n.flag("mrope_layout", false);
  return rotary_embedding_with(n, [&](Tensor table, const Dim&) {
    const Tensor pair = steps_to(n.graph(), table.dim(1));
    const Graph::Results choices =
        call_all("unbind", call("gather", table, require_rank(n.input(1), 3, "the positions")));
    Tensor angles = *choices.at(0);
    for (const int i : {1, 2}) {
      const Tensor takes_it =
          alternates
              ? call("logical_and", call("equal", call("remainder", pair, 3), i),
                     call("less_than", pair, Dim(sections[i]) * 3))
              : call("greater_equal", pair, std::accumulate(sections.begin(), sections.begin() + i, Dim()));
      angles = call("where", takes_it, *choices.at(i), angles);
    }
    return angles;
  });
}

Heads grouped_inputs(const OnnxNode& n) {
  const int64_t queries = n.integer("num_heads"), keys = n.integer("kv_num_heads");
  const auto is_packed = [&] { return !n.has_input(1); };
  const Graph::Results parts =
      is_packed() ? call_all("split", in_heads(n.input(0), *(Dim(keys) * 2 + queries).constant()),
                             Shape{queries, keys, keys}, 1)
                  : Graph::Results{in_heads(n.input(0), queries), in_heads(n.input(1), keys),
                                   in_heads(n.input(2), keys)};
  const double epsilon = n.real("qk_norm_epsilon", 1e-6F);
  const auto normalized = [&](Tensor x, int position, const char* name) {
    const double own_epsilon = n.real(name, epsilon);
    return n.has_input(position) ? call("rms_norm", x, n.input(position), own_epsilon) : x;
  };
  return {normalized(*parts[0], 14, "q_norm_epsilon"), normalized(*parts[1], 15, "k_norm_epsilon"),
          *parts[2]};
}

/// A sink is one more score in each softmax, whose key has no value.
Tensor with_sinks(const OnnxNode& n, Tensor y, Tensor scores) {
  if (!n.flag("smooth_softmax", false) && !n.has_input(11)) return y;
  Tensor lead = call("logsumexp", as_wide(scores), -1, true);
  if (n.has_input(11)) lead = call("subtract", lead, as_shape(as_wide(n.input(11)), {y.dim(1), 1, 1}));
  return as_dtype(call("multiply", as_wide(y), call("sigmoid", lead)), y.dtype());
}

/// Each sample has its own number of tokens. The new ones are written after those of its past, which may have
/// room for them. A first prompt starts at 0, and is padded at its end.
Tensors group_query_attention(const OnnxNode& n) {
  if (n.has_input(12) || n.has_input(13) || n.has_input(16) || n.flag("sliding_window_cache", false))
    fail("takes only a plain cache; build the model without a quantized or sliding cache, or padded chunks");
  for (const char* name : {"k_quant_type", "v_quant_type", "kv_cache_bit_width"}) n.ignore(name);
  auto [query, key, value] = grouped_inputs(n);
  const Dim length = query.dim(2), total = dim_in(n.input(6), "the total length");
  const Tensor counts = call("add", as_dtype(as_shape(n.input(5), {query.dim(0)}), DType::i64), 1);
  const Tensor starts = call("maximum", call("subtract", counts, length), 0);
  const bool interleaved = n.flag("rotary_interleaved", false);
  if (n.flag("do_rotary", false)) {
    const Tensor ids =
        n.has_input(9) ? n.input(9) : call("add", call("unsqueeze", starts, 1), steps_to(n.graph(), length));
    for (Tensor* x : {&query, &key})
      *x = rotated(*x, n.input(7), n.input(8), interleaved,
                   [&](Tensor table) { return call("gather", table, ids); });
  }

  const auto cached = [&](Tensor x, int position) {
    Shape shape = x.shape();
    shape[2] = n.has_input(position) ? max(total, n.input(position).dim(2)) : total;
    if (!n.has_input(position)) return call("crop_or_pad", x, shape);
    const Tensor past = require_shape(n.input(position),
                                      {shape[0], shape[1], n.input(position).dim(2), shape[3]}, "the past");
    n.graph().constraints().require_at_most(total, past.dim(2) + length,
                                            "the total length is more than the past and the new tokens");
    return call("scatter_runs", call("crop_or_pad", past, shape), starts, x, 2);
  };
  key = cached(key, 3);
  value = cached(value, 4);
  const auto in_use = [&](Tensor x) { return call("slice", x, Ints{2}, Shape{0}, Shape{total}); };
  const int64_t window = n.integer("local_window_size", -1);
  const Graph::Results stages =
      call_all("scaled_dot_product_attention", query, in_use(key), in_use(value), n.optional_input(10),
               n.flag("causal", true), scale_of(n), /*heads_first=*/true, n.real("softcap", 0), starts,
               window > 0 ? std::optional(window - 1) : std::nullopt, std::nullopt, counts);
  const Tensor reported = n.integer("qk_output", 0) == 2 ? with_sinks(n, *stages[4], *stages[3]) : *stages[1];
  return {heads_merged(with_sinks(n, *stages[0], *stages[3])), key, value, reported};
}

}  // namespace

Tensors attention_after_product(const OnnxNode& n, Tensor projected, const std::optional<Tensor>& mask,
                                const std::optional<Tensor>& past, const std::optional<Tensor>& bias) {
  refuse_shared_buffers(n.flag("past_present_share_buffer", false));
  if (n.flag("do_rotary", false)) fail("takes no do_rotary; use the model from before it was optimized");
  const Graph::Results parts = n.has("qkv_hidden_sizes")
                                   ? call_all("split", projected, n.integers("qkv_hidden_sizes"), 2)
                                   : call_all("split_with_num", projected, 3, 2);
  if (parts.size() != 3) fail("needs 3 hidden sizes, got {}", parts.size());
  const int64_t count = n.integer("num_heads");
  Heads heads = {in_heads(*parts[0], count), in_heads(*parts[1], count), in_heads(*parts[2], count)};
  if (past) {
    const Shape shape = {2, projected.dim(0), count, past->dim(3), heads.key.dim(3)};
    const Graph::Results earlier = call_all("unbind", require_shape(*past, shape, "the past"));
    heads.key = call("concat", Tensors{*earlier[0], heads.key}, 2);
    heads.value = call("concat", Tensors{*earlier[1], heads.value}, 2);
  }
  const Tensor y = attend(n, heads, mask, bias).first;
  return n.wants_output(1) ? Tensors{y, call("stack", Tensors{heads.key, heads.value})} : Tensors{y};
}

void add_fused_attention_importers(Importers& ops) {
  ops.add("Attention", since(1), inputs(2, 7), attention_with_weights);
  ops.add("MultiHeadAttention", since(1), inputs(1, 10), multi_head_attention);
  ops.add("GroupQueryAttention", since(1), inputs(7, 17), group_query_attention);
  ops.add("RotaryEmbedding", since(1), inputs(4), rotary_embedding);
  ops.add("MRotaryEmbedding", since(1), inputs(4), multimodal_rotary_embedding);
}

}  // namespace primfuse
