#pragma once

#include <optional>

#include "ir/graph.h"
#include "machine/quantization.h"

namespace primfuse {

/// So many neighbours in a row of 4-bit codes share a scale.
inline constexpr int64_t int4_block = 32;

/// A matrix in a narrow format.
struct Codes {
  WeightFormat format;
  Array values;
  std::optional<Array> scales;  ///< For each row of int8, and for each block of int4.

  /// In a library, where two 4-bit codes share a byte.
  int64_t stored_bytes() const;
  bool operator==(const Codes&) const = default;
};

/// Of a matrix of f32 or a half type, whose rows are whole blocks for int4. Declines if an element is not
/// finite, or if the largest is beyond the range of the format.
std::optional<Codes> encode(const Array& matrix, WeightFormat format);

/// The f32 matrix that the codes stand for.
Tensor decode(Graph& graph, const Codes& codes);

}  // namespace primfuse
