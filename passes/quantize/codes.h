#pragma once

#include <optional>

#include "ir/graph.h"
#include "machine/quantization.h"

namespace primfuse {

/// So many neighbours in a row share a scale, in int4 and in int8 with blocks.
inline constexpr int64_t short_block = 32;

/// A matrix in a narrow format.
struct Codes {
  WeightFormat format;
  Array values;
  std::optional<Array> scales;  ///< For each row, or for each block.

  bool has_blocks() const { return scales && scales->shape().size() == 2; }
  /// In a library, where two 4-bit codes share a byte.
  int64_t stored_bytes() const;
  bool operator==(const Codes&) const = default;
};

/// Of a matrix of f32 or a half type, whose rows are whole blocks for int4, and for int8 `in_blocks` of that
/// dtype. Declines if an element is not finite, or if the largest is beyond the range of the format.
std::optional<Codes> encode(const Array& matrix, WeightFormat format, std::optional<DType> in_blocks = {});

/// The f32 matrix that the codes stand for.
Tensor decode(Graph& graph, const Codes& codes);

}  // namespace primfuse
