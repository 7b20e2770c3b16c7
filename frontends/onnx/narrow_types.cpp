#include "frontends/onnx/narrow_types.h"

#include <onnx.pb.h>

#include <algorithm>

#include "decomp/rules.h"

namespace primfuse {
namespace {

/// They go by name, as an older schema lacks some.
constexpr NarrowType narrow_types[] = {
    {"INT2", 2, DType::i8},
    {"UINT2", 2, DType::u8},
    {"INT4", 4, DType::i8},
    {"UINT4", 4, DType::u8},
    {"FLOAT4E2M1", 4, DType::u8, "e2m1"},
    {"FLOAT6E2M3", 6, DType::u8, "e2m3"},
    {"FLOAT6E3M2", 6, DType::u8, "e3m2"},
    {"FLOAT8E4M3FN", 8, DType::u8, "e4m3fn"},
    {"FLOAT8E4M3FNUZ", 8, DType::u8, "e4m3fnuz"},
    {"FLOAT8E5M2", 8, DType::u8, "e5m2"},
    {"FLOAT8E5M2FNUZ", 8, DType::u8, "e5m2fnuz"},
    {"FLOAT8E8M0", 8, DType::u8, "e8m0"},
};

}  // namespace

const NarrowType* narrow_type_of(int64_t data_type) {
  using onnx::TensorProto;
  if (data_type < TensorProto::DataType_MIN || data_type > TensorProto::DataType_MAX) return nullptr;
  const std::string_view name = TensorProto::DataType_Name(static_cast<int>(data_type));
  const auto* found = std::ranges::find(narrow_types, name, &NarrowType::name);
  return found == std::end(narrow_types) ? nullptr : found;
}

Tensor OnnxValue::numbers() const {
  return narrow && narrow->format ? call("decode_small_reals", tensor, narrow->format) : tensor;
}

void unpack_bits(std::span<const std::byte> packed, int bits, bool extend_sign, std::span<std::byte> codes) {
  invariant(codes.size() * bits <= packed.size() * 8, "the packed bytes hold all of the codes");
  const auto width = static_cast<unsigned>(bits);
  const unsigned mask = (1U << width) - 1;
  const unsigned sign = extend_sign ? 1U << (width - 1) : 0;
  auto next = packed.begin();
  unsigned pending = 0, pending_bits = 0;
  for (std::byte& code : codes) {
    if (pending_bits < width) {
      pending |= std::to_integer<unsigned>(*next++) << pending_bits;
      pending_bits += 8;
    }
    code = static_cast<std::byte>(((pending & mask) ^ sign) - sign);
    pending >>= width;
    pending_bits -= width;
  }
}

}  // namespace primfuse
