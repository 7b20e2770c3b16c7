#pragma once

#include <optional>

#include "decomp/broadcast.h"

namespace primfuse {

struct AttentionOptions {
  /// Of the scores. The default is 1 / sqrt(head size).
  std::optional<double> scale;
  /// Broadcasts to [batch, heads, queries, keys]. A bool says which keys take part; a number is added.
  std::optional<Tensor> mask;
  /// The position of the first query among the keys: a dim, or an i64 tensor with one for each sample.
  TensorLike first_position = Dim(0);
  /// How many keys a query sees before and after its own position, if not all. Causal attention has 0 after.
  std::optional<int64_t> keys_before, keys_after;
  /// How many keys of each sample take part.
  std::optional<Tensor> key_counts;
  /// If positive, the scores become softcap * tanh(scores / softcap) before any mask.
  double softcap = 0;
};

/// The stages of attention, in f32 or wider. All but the output are [batch, heads, queries, keys].
struct AttentionStages {
  Tensor scores, capped, masked, weights, output;
};

/// Scaled dot-product attention on [batch, heads, length, head size]. Keys and values may have fewer heads,
/// each of which serves a run of query heads. A query that sees no key gives zeros.
AttentionStages attention(Tensor query, Tensor key, Tensor value, const AttentionOptions& options);

/// Turns pairs of elements of the last axis by angles whose cosines and sines broadcast to half of it.
/// The pairs are neighbours if `interleaved`, and otherwise half the axis apart.
Tensor rotate_pairs(Tensor x, Tensor cosines, Tensor sines, bool interleaved);

}  // namespace primfuse
