#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "ir/format.h"

namespace primfuse {

enum class DType { boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64 };

struct DTypeInfo {
  enum class Kind { boolean, signed_integer, unsigned_integer, real };

  DType dtype;
  std::string_view name;
  Kind kind;
  int bytes;
};

inline constexpr DTypeInfo dtypes[] = {
    {DType::boolean, "bool", DTypeInfo::Kind::boolean, 1},
    {DType::i8, "i8", DTypeInfo::Kind::signed_integer, 1},
    {DType::i16, "i16", DTypeInfo::Kind::signed_integer, 2},
    {DType::i32, "i32", DTypeInfo::Kind::signed_integer, 4},
    {DType::i64, "i64", DTypeInfo::Kind::signed_integer, 8},
    {DType::u8, "u8", DTypeInfo::Kind::unsigned_integer, 1},
    {DType::u16, "u16", DTypeInfo::Kind::unsigned_integer, 2},
    {DType::u32, "u32", DTypeInfo::Kind::unsigned_integer, 4},
    {DType::u64, "u64", DTypeInfo::Kind::unsigned_integer, 8},
    {DType::f16, "f16", DTypeInfo::Kind::real, 2},
    {DType::bf16, "bf16", DTypeInfo::Kind::real, 2},
    {DType::f32, "f32", DTypeInfo::Kind::real, 4},
    {DType::f64, "f64", DTypeInfo::Kind::real, 8},
};

constexpr const DTypeInfo& info(DType dtype) { return dtypes[static_cast<int>(dtype)]; }
constexpr std::string_view to_text(DType dtype) { return info(dtype).name; }
constexpr int byte_size(DType dtype) { return info(dtype).bytes; }
constexpr bool is_real(DType dtype) { return info(dtype).kind == DTypeInfo::Kind::real; }
constexpr bool is_half(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }
constexpr bool is_signed(DType dtype) { return info(dtype).kind == DTypeInfo::Kind::signed_integer; }
constexpr bool is_unsigned(DType dtype) { return info(dtype).kind == DTypeInfo::Kind::unsigned_integer; }
constexpr bool is_integer(DType dtype) { return is_signed(dtype) || is_unsigned(dtype); }

/// The type that arithmetic on `dtype` is done in.
constexpr DType compute_type(DType dtype) { return is_half(dtype) ? DType::f32 : dtype; }

constexpr std::optional<DType> dtype_named(std::string_view name) {
  for (const DTypeInfo& row : dtypes) {
    if (row.name == name) return row.dtype;
  }
  return std::nullopt;
}

}  // namespace primfuse
