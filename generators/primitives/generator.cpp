#include "generators/primitives/generator.h"

#include <mutex>

#include "ir/error.h"

namespace primfuse::generators {

void register_all() {
  static std::once_flag once;
  std::call_once(once, [] {
    for (const auto add : {register_cast, register_concat, register_elementwise, register_elementwise_pow,
                           register_full, register_gather, register_pad, register_reduction, register_reshape,
                           register_sort, register_updates, register_views})
      add();
  });
}

Exprs coordinates(int rank) {
  Exprs vars;
  for (int dimension = 0; dimension < rank; ++dimension)
    vars.emplace_back(Halide::Var("d" + std::to_string(dimension)));
  return vars;
}

Type halide_type(DType dtype) {
  const int bits = 8 * byte_size(dtype);
  if (dtype == DType::boolean) return Halide::Bool();
  if (is_signed(dtype)) return Halide::Int(bits);
  return is_unsigned(dtype) || is_half(dtype) ? Halide::UInt(bits) : Halide::Float(bits);
}

DType dtype_of(Type type) {
  for (const DTypeInfo& row : dtypes) {
    if (halide_type(row.dtype) == type) return row.dtype;
  }
  unreachable("no dtype has this Halide type");
}

}  // namespace primfuse::generators
