#include "decomp/activations.h"
#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/layers.h"
#include "decomp/linalg.h"
#include "decomp/operands.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"
#include "ir/prim.h"
#include "ir/regions.h"

namespace primfuse {
namespace {

Tensor given_or_zeros(const std::optional<Tensor>& state, Tensor like, const Shape& shape) {
  return state ? require_shape(*state, shape, "the state") : full(like.graph(), shape, 0, like.dtype());
}

/// Repeats each head of x [batch, length, heads, size] in place, to have `heads` of them.
Tensor with_heads(Tensor x, const Dim& heads) {
  const Dim copies = x.dim(2) == heads ? Dim(1) : floor_div(heads, x.dim(2));
  x.graph().constraints().require_equal(x.dim(2) * copies, heads, "the heads of {} must divide {}", x.type(),
                                        heads);
  return repeat_each(x, copies, 2);
}

}  // namespace

std::tuple<Tensor, Tensor> causal_conv(Tensor x, Tensor weights, std::optional<Tensor> bias,
                                       std::optional<Tensor> state, int64_t dilation, bool with_silu) {
  require_rank(require_real(x), 3, "x");
  const Dim channels = x.dim(1), length = x.dim(2), taps = require_rank(weights, 3, "the weights").dim(2);
  require_shape(weights, {channels, 1, taps}, "the weights");
  x.graph().constraints().require_at_most(1, taps, "the weights {} need a tap", weights.type());
  if (dilation < 1 || dilation > max_extent)
    fail("the dilation must be from 1 to {}, got {}", max_extent, dilation);

  const Shape history = {x.dim(0), channels, (taps - 1) * dilation};
  const Tensor whole = concat({given_or_zeros(state, x, history), x}, 2);
  Tensor y = sum(widened(prim::window(whole, 2, length, taps, 1, dilation)) * widened(weights), {-1});
  if (bias) y = y + unsqueeze(widened(require_shape(*bias, {channels}, "the bias")), {1});
  return {cast(with_silu ? silu(y) : y, x.dtype()), prim::slice(whole, {0, 0, length}, {1, 1, 1}, history)};
}

std::tuple<Tensor, Tensor, std::optional<Tensor>> linear_attention(
    Tensor query, Tensor key, Tensor value, std::optional<Tensor> state, std::optional<Tensor> decay,
    std::optional<Tensor> beta, std::optional<double> scale, bool all_states) {
  Graph& graph = query.graph();
  for (const Tensor& x : {query, key, value}) require_rank(require_real(x), 4, "a query, key or value");
  const Dim batch = query.dim(0), length = query.dim(1), heads = value.dim(2);
  const Dim key_size = query.dim(3), value_size = value.dim(3), output_heads = max(query.dim(2), heads);
  const DType wide = compute_type(query.dtype());
  const auto by_token = [&](Tensor x) { return move_axis(cast(x, wide), 1, 0); };
  const auto for_each_head = [&](Tensor x, const Dim& size) {
    return by_token(broadcast_to(x, {batch, length, heads, size}));
  };

  // The queries that read one head of the state are the rows of a matrix.
  Tensors tokens = {
      split_axis(by_token(with_heads(query, output_heads)), 2, heads),
      by_token(with_heads(require_shape(key, {batch, length, key.dim(2), key_size}, "the keys"), heads)),
      by_token(require_shape(value, {batch, length, heads, value_size}, "the values"))};
  if (decay) tokens.push_back(for_each_head(exp(cast(*decay, wide)), key_size));
  if (beta) tokens.push_back(for_each_head(unsqueeze(*beta, {-1}), 1));

  const Tensor first = given_or_zeros(state, query, {batch, heads, key_size, value_size});
  const Tensors results =
      loop(graph, {.trips = length}, {cast(first, wide)}, tokens, [&](const Iteration& at) {
        const Tensor k = at.slices[1];
        Tensor memory = at.carried[0];
        Tensor v = unsqueeze(at.slices[2], {-2});
        if (decay) memory = memory * unsqueeze(at.slices[3], {-1});
        if (beta) v = unsqueeze(at.slices.back(), {-1}) * (v - matmul(unsqueeze(k, {-2}), memory));
        memory = multiply_add(unsqueeze(k, {-1}), v, memory);
        Tensors next = {memory, matmul(at.slices[0], memory)};
        if (all_states) next.push_back(cast(memory, first.dtype()));
        return next;
      });

  const Tensor factor = scale ? full(graph, {}, *scale, wide) : rsqrt(full(graph, {}, key_size, wide));
  const Tensor y = prim::reshape(move_axis(results[1], 0, 1), {batch, length, output_heads, value_size});
  return {cast(y * factor, query.dtype()), cast(results[0], first.dtype()),
          all_states ? std::optional(move_axis(results[2], 0, 1)) : std::nullopt};
}

void add_sequence_mixer_rules(Rules& rules) {
  rules.add("causal_conv", causal_conv, "x", "weights", "bias", "state", arg("dilation") = 1,
            arg("with_silu") = false);
  rules.add("linear_attention", linear_attention, "query", "key", "value", "state", "decay", "beta", "scale",
            arg("all_states") = false);
}

}  // namespace primfuse
