#pragma once

#include <optional>
#include <tuple>

#include "ir/graph.h"

// Layers that mix a sequence through a state of fixed size. Each gives its result and then its last state,
// with which a later call continues the sequence. A state that is not given is zeros.

namespace primfuse {

/// A depthwise convolution of x [batch, channels, length] by weights [channels, 1, taps] that sees no later
/// position. The state is the last (taps - 1) * dilation positions of the input.
std::tuple<Tensor, Tensor> causal_conv(Tensor x, Tensor weights, std::optional<Tensor> bias,
                                       std::optional<Tensor> state, int64_t dilation, bool with_silu);

/// Queries, keys and values are [batch, length, heads, head size], and the state S is [batch, value heads,
/// key size, value size]. Where there are fewer heads of one kind, each serves a run of the others. A token
/// does:
///
///     S = exp(decay) * S        if there is a decay [batch, length, value heads, key size or 1]
///     v = beta * (v - k @ S)    if there is a beta [batch, length, value heads or 1]
///     S = S + outer(k, v)
///     y = scale * q @ S         by default with the scale 1 / sqrt(key size)
///
/// With `all_states`, the third result is the state after each token, along axis 1.
std::tuple<Tensor, Tensor, std::optional<Tensor>> linear_attention(
    Tensor query, Tensor key, Tensor value, std::optional<Tensor> state, std::optional<Tensor> decay,
    std::optional<Tensor> beta, std::optional<double> scale, bool all_states);

}  // namespace primfuse
