#pragma once

#include <optional>

#include "ir/graph.h"

namespace primfuse {

struct AttentionOptions {
  /// Of the scores. The default is 1 / sqrt(head size).
  std::optional<double> scale;
  /// Broadcasts to [batch, heads, queries, keys]. A bool says which keys take part; a number is added.
  std::optional<Tensor> mask;
  /// If given, query i sees the keys up to i + causal_offset.
  std::optional<Dim> causal_offset;
  /// How many keys of each sample take part.
  std::optional<Tensor> key_counts;
  /// If positive, the masked scores become softcap * tanh(scores / softcap).
  double softcap = 0;
};

/// The stages of attention, in f32 or wider. All but the output are [batch, heads, queries, keys].
struct AttentionStages {
  Tensor scores, masked, capped, weights, output;
};

/// Scaled dot-product attention on [batch, heads, length, head size]. Keys and values may have fewer heads,
/// each of which serves a run of query heads. A query that sees no key gives NaN.
AttentionStages attention(Tensor query, Tensor key, Tensor value, const AttentionOptions& options);

/// Turns pairs of elements of the last axis by angles whose cosines and sines broadcast to half of it.
/// The pairs are neighbours if `interleaved`, and otherwise half the axis apart.
Tensor rotate_pairs(Tensor x, Tensor cosines, Tensor sines, bool interleaved);

}  // namespace primfuse
