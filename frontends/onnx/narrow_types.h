#pragma once

#include <span>
#include <string_view>

#include "ir/graph.h"

namespace primfuse {

/// One of ONNX's element types that is no dtype here. A tensor of it has a byte for each element, which is an
/// integer's value or a real's bits. Only the importer knows which tensors those are.
struct NarrowType {
  std::string_view name;
  int bits;
  DType dtype;
  const char* format = nullptr;  ///< Of a real, as decode_small_reals names it.

  /// Of an integer.
  int lowest() const { return is_signed(dtype) ? -count() / 2 : 0; }
  int count() const { return static_cast<int>(1U << static_cast<unsigned>(bits)); }
};

/// Null for any other TensorProto.DataType.
const NarrowType* narrow_type_of(int64_t data_type);

struct OnnxValue {
  Tensor tensor;
  const NarrowType* narrow = nullptr;

  /// The numbers that it stands for: in f32 if it holds narrow reals, and otherwise the tensor itself.
  Tensor numbers() const;
};

/// Spreads codes of `bits` bits, which start at the lowest bit of `packed`, to a byte each.
void unpack_bits(std::span<const std::byte> packed, int bits, bool extend_sign, std::span<std::byte> codes);

}  // namespace primfuse
