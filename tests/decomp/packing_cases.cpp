#include "tests/decomp/case_table.h"

namespace primfuse::table {
namespace {

constexpr RuleCase::Input bytes{0, 255};

/// The `size` bits from `first` on of a row of codes of `width` bits. Beyond its end they are 0.
double bits_of(const Line& codes, int width, int64_t first, int size) {
  double value = 0;
  for (int64_t bit = first + size - 1; bit >= first; --bit) {
    const double code = bit / width < std::ssize(codes) ? codes[bit / width] : 0;
    value = 2 * value + std::fmod(std::floor(std::ldexp(code, -static_cast<int>(bit % width))), 2);
  }
  return value;
}

/// Each byte becomes a block whose scale is the f16 0x4000, which is 2, and whose codes are all that byte.
Tensor decode_repeated_bytes(In x) {
  const Shape shape = x[0].shape();
  const auto run = [&](const TensorLike& byte, int64_t count) {
    return full(x[0].graph(), {shape[0], shape[1], count}, byte, u8);
  };
  const Tensor blocks =
      call("concat", Tensors{run(0, 1), run(0x40, 1), run(call("unsqueeze", x[0], 2), 16)}, 2);
  return call("dequantize_blocks", call("flatten", blocks, 0, 2), "gguf:q4_0",
              Shape{shape[0], 32 * shape[1]});
}

}  // namespace

Cases packing_cases() {
  return {
      {"pack_codes",
       {u8},
       {{0, 31}},
       op("pack_codes", 32, arg("word") = u32),
       [](Operands x) {
         return matrix(rows(x), (5 * cols(x) + 31) / 32,
                       [&](int64_t i, int64_t j) { return bits_of(row(x[0], i), 5, 32 * j, 32); });
       }},
      {"unpack_codes",
       {u8},
       {bytes},
       [](In x) { return call("unpack_codes", x[0], floor_div(8 * x[0].dim(1), 3), 8); },
       [](Operands x) {
         return matrix(rows(x), 8 * cols(x) / 3,
                       [&](int64_t i, int64_t j) { return bits_of(row(x[0], i), 8, 3 * j, 3); });
       }},
      {"dequantize_blocks",
       {u8},
       {bytes},
       decode_repeated_bytes,
       [](Operands x) {
         return matrix(rows(x), 32 * cols(x), [&](int64_t i, int64_t j) {
           return 2 * (bits_of(row(x[0], i), 8, j / 16 * 4, 4) - 8);
         });
       }},
  };
}

}  // namespace primfuse::table
