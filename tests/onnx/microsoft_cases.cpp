#include "tests/onnx/importer_case.h"

namespace primfuse::importer_table {
namespace {

Array bytes(Ints shape, const std::vector<double>& values) {
  return array_of(DType::u8, std::move(shape), values);
}
Array byte(double value) { return bytes({}, {value}); }
Array signed_byte(double value) { return array_of(DType::i8, {}, {value}); }

Array filled(DType dtype, Ints shape, double value) {
  Array array(dtype, std::move(shape));
  for (int64_t i = 0; i < array.size(); ++i) array.set(i, Scalar::real(value));
  return array;
}
Array ones(Ints shape) { return filled(DType::f32, std::move(shape), 1); }
/// At 4 bits its codes are 1, 2, 1, 2... and at 2 bits 1, 0, 2, 0...
Array packed(Ints shape) { return filled(DType::u8, std::move(shape), 0x21); }

/// For one column of `features` weights.
Attributes n_bits(int64_t features, int64_t bits = 4, int64_t block = 16, const Attributes& more = {}) {
  return concatenated(Attributes{{"K", features}, {"N", 1}, {"bits", bits}, {"block_size", block}}, more);
}

Array alternating_groups() {
  Array groups(DType::i32, {32});
  for (int64_t i = 0; i < groups.size(); ++i) groups.set(i, Scalar::integer(i % 2));
  return groups;
}

// clang-format off
std::vector<Case> block_weight_cases() {
  const Attributes blocks_of_16 = {{"block_size", 16}};
  const auto bnb = [](int64_t type) { return Attributes{{"K", 3}, {"N", 1}, {"block_size", 16}, {"quant_type", type}}; };
  return {
    {"MatMulNBits", 1, {ones({16}), packed({1, 1, 8}), reals({2})}, n_bits(16), "f32[1] -208"},
    {"MatMulNBits", 1, {ones({16}), packed({1, 1, 4}), reals({1})}, n_bits(16, 2), "f32[1] -20"},
    {"MatMulNBits", 1, {ones({16}), packed({1, 1, 16}), reals({1})}, n_bits(16, 8), "f32[1] -1520"},
    {"MatMulNBits", 1, {ones({1, 19}), packed({1, 2, 8}), f32({1, 2}, {1, 100}), bytes({1, 1}, {0x31}), none, reals({0.5})},
     n_bits(19), "f32[1, 1] -491.5"},
    {"MatMulNBits", 1, {f16({1, 2}), packed({1, 1, 8}), f16({2}), f16({0.5})}, n_bits(2), "f16[1] 7"},
    {"MatMulNBits", 1, {reals({127, 0.75}), packed({1, 1, 32}), reals({1}), bytes({1}, {0})},
     n_bits(2, 4, 64, {{"accuracy_level", 4}}), "f32[1] 129"},
    {"MatMulNBits", 1, {counting({32}), packed({1, 2, 8}), reals({1, 10}), bytes({1}, {0}), alternating_groups()},
     n_bits(32), "f32[1] 5360"},
    {"MatMulNBits", 1, {ones({16}), packed({1, 1, 8}), reals({0}), bytes({1}, {0})}, n_bits(16), "f32[1] 0"},
    {"MatMulNBits", 1, {ones({32}), packed({1, 2, 8}), ones({2}), none, filled(DType::i32, {32}, 7)}, n_bits(32),
     "error: to put 16 features into each but the last"},
    {"MatMulNBits", 1, {ones({32}), packed({1, 2, 8}), ones({2}), none, i32({1}, {0})}, n_bits(32), "error: g_idx needs 32"},
    {"MatMulNBits", 1, {ones({16}), packed({1, 1, 7}), ones({1})}, n_bits(16), "error: packed weights must have the shape [1, 1, 8]"},
    {"MatMulNBits", 1, {ones({16}), ones({1, 1, 8}), ones({1})}, n_bits(16), "error: must be u8"},
    {"MatMulNBits", 1, {ones({16}), packed({1, 1, 8}), ones({2})}, n_bits(16), "error: scales must have the shape [1, 1]"},
    {"MatMulNBits", 1, {ones({16}), packed({1, 1, 8}), ones({1}), packed({2})}, n_bits(16), "error: zero points must have the shape"},
    {"MatMulNBits", 1, {ones({15}), packed({1, 1, 8}), ones({1})}, n_bits(16), "error: needs K = 16 features"},
    {"MatMulNBits", 1, {ones({16}), packed({1, 1, 8}), ones({1})}, n_bits(16, 4, 0), "error: block_size must be a power of two"},
    {"MatMulNBits", 1, {ones({16}), packed({1, 1, 12}), ones({1})}, n_bits(16, 4, 24), "error: block_size must be a power of two"},
    {"MatMulNBits", 1, {ones({16}), packed({1, 1, 6}), ones({1})}, n_bits(16, 3), "error: bits must be 2, 4 or 8"},
    {"MatMulNBits", 1, {ones({16}), packed({1, 1, 8}), ones({1})}, n_bits(-1), "error: K must be from 1"},
    {"MatMulNBits", 1, {ones({16}), packed({1, 1, 8}), ones({1})}, n_bits(16, 4, 16, {{"weight_prepacked", 1}}), "error: layout for CUDA"},
    {"MatMulBnb4", 1, {reals({1, 10, 100}), bytes({2}, {0x3d, 0x70}), reals({4})}, bnb(0), "f32[1] 84"},
    {"MatMulBnb4", 1, {reals({1, 10, 100}), bytes({2}, {0x0f, 0x70}), reals({4})}, bnb(1), "f32[1] 36"},
    {"MatMulBnb4", 1, {ones({3}), packed({1}), reals({4})}, bnb(1), "error: must have the shape [2]"},
    {"GatherBlockQuantized", 1, {bytes({2, 1}, {0x21, 0xf0}), ints({-1, 0, 2}), f32({2, 1}, {1, 2})}, blocks_of_16,
     "f32[3, 2] -16 14 -7 -6 0 0"},
    {"GatherBlockQuantized", 1, {bytes({2, 1}, {0x21, 0xf0}), integer(1), f32({2, 1}, {1, 2}), bytes({2, 1}, {0, 3})}, blocks_of_16,
     "f32[2] -6 24"},
    {"GatherBlockQuantized", 1, {packed({2, 16}), integer(1), ones({2, 3})}, blocks_of_16, "error: an element for each block of 16"},
    {"GatherBlockQuantized", 1, {packed({2, 16}), integer(1), ones({4})}, blocks_of_16, "error: the scales"},
    {"GatherBlockQuantized", 1, {packed({2, 16}), integer(1), ones({2, 1})}, {{"block_size", 0}}, "error: a power of two"},
  };
}

std::vector<Case> q_linear_cases() {
  // With the scale 0.5 and the zero point 4, these are -2, 0 and 3, and then [[-1, 1], [2, 6]].
  const Array x = bytes({3}, {0, 4, 10}), square = bytes({1, 2, 2}, {2, 6, 8, 16});
  const Array half = real(0.5), four = byte(4), one = real(1), ten = byte(10);
  return {
    {"QuantizeLinear", 1, {signs, half, array_of(DType::i16, {}, {-300})}, {}, "i16[3] -304 -300 -294"},
    {"DequantizeLinear", 1, {x, half, four}, {}, "f32[3] -2 0 3"},
    {"QLinearAdd", 1, {x, half, four, byte(5), one, none, one}, {}, "u8[3] 3 5 8"},
    {"QLinearAdd", 1, {x, half, four, byte(5), one, none, real(0), ten}, {}, "u8[3] 255 255 255"},
    {"QLinearAdd", 1, {x, signs, four, x, one, none, one}, {}, "error: needs one scale or zero point"},
    {"QLinearMul", 1, {x, half, four, x, half, four, one, ten}, {}, "u8[3] 14 10 19"},
    {"QLinearLeakyRelu", 1, {x, half, four, half, ten}, {{"alpha", 0.25F}}, "u8[3] 9 10 16"},
    {"QLinearSigmoid", 1, {x, half, four, real(0.01)}, {}, "u8[3] 12 50 95"},
    {"QLinearSoftmax", 1, {square, half, four, real(0.01), byte(0)}, {{"opset", 13}, {"axis", 1}}, "u8[1, 2, 2] 5 1 95 99"},
    {"QLinearSoftmax", 1, {square, half, four, real(0.01), byte(0)}, {{"opset", 11}, {"axis", 1}}, "u8[1, 2, 2] 0 1 2 97"},
    {"QLinearSoftmax", 1, {square, half, four, real(0.01), byte(0)}, {{"opset", 11}}, "u8[1, 2, 2] 12 88 2 98"},
    {"QLinearWhere", 1, {bools({3}, {1, 0, 1}), x, half, four, byte(7), one, four, one, ten}, {}, "u8[3] 8 13 13"},
    {"QLinearConcat", 1, {one, ten, x, half, four, bytes({1}, {7}), one, four}, {{"axis", 0}}, "u8[4] 8 10 13 13"},
    {"QLinearConcat", 1, {one, ten, x, half, four, x}, {{"axis", 0}}, "error: needs input 7"},
    {"QLinearAveragePool", 1, {square, half, four, half, ten}, {{"kernel_shape", Ints{2}}}, "u8[1, 2, 1] 10 18"},
    {"QLinearGlobalAveragePool", 1, {square, half, four, half, ten}, {{"channels_last", 1}}, "u8[1, 1, 2] 11 17"},
    {"QLinearReduceMean", 1, {square, half, four, half, ten}, {{"axes", Ints{1}}, {"keepdims", 0}}, "u8[1, 2] 11 17"},
    {"QLinearConv", 1, {square, half, four, bytes({1, 2, 1}, {1, 2}), one, byte(0), one, ten}, {{"channels_last", 1}},
     "u8[1, 2, 1] 11 24"},
    {"QEmbedLayerNormalization", 1,
     {i32({1, 2}, {1, 0}), none, bytes({2, 2}, {9, 0, 0, 3}), bytes({3, 2}, {1, 0, 0, 1, 0, 0}), none, bytes({2}, {4, 6}), bytes({2}, {5, 4}),
      i32({1, 2}, {1, 0}), one, one, none, half, one, four, four, none, byte(0), four},
     {}, "f32[1, 2, 2] -1 3 3 -3 | i32[1] 1", 2},
  };
}

std::vector<Case> integer_product_cases() {
  const Array a = bytes({1, 2}, {3, 255}), b = array_of(DType::i8, {2, 2}, {1, -128, 2, 127});
  const Array half = real(0.5), one = real(1);
  // The queries and the keys are 0, so that each result is the mean of the values that it may see.
  const auto attention = [&](std::optional<Array> mask, std::optional<Array> past = {}) {
    return std::vector<std::optional<Array>>{bytes({1, 2, 1}, {2, 6}), bytes({1, 3}, {0, 0, 2}), reals({0, 0, 1}), half, one,
                                             std::move(mask), none, none, std::move(past)};
  };
  return {
    {"QGemm", 1, {a, half, byte(1), b, reals({1, 2}), signed_byte(0), i32({2}, {2, -2})}, {}, "f32[1, 2] 256 32000"},
    {"QGemm", 1, {a, half, byte(1), b, one, signed_byte(1), none, real(100), signed_byte(3)}, {{"transB", 1}, {"alpha", 0.5F}},
     "i8[1, 2] -79 83"},
    {"QGemm", 1, {a, half, byte(1), b, signs, signed_byte(0)}, {}, "error: 3 != 2"},
    {"QGemm", 1, {a, half, byte(1), b, one, signed_byte(0), none, one}, {}, "error: needs input 9"},
    {"MatMulIntegerToFloat", 1, {a, b, half, reals({1, 2}), byte(1), none, reals({1, -2})}, {}, "f32[1, 2] 256 32000"},
    {"DynamicQuantizeMatMul", 1, {reals({-10.25, 499.75}), b, half}, {}, "f32[2] 495 32390"},
    {"QAttention", 1, attention(none), {{"num_heads", 1}}, "f32[1, 2, 1] 5 5"},
    {"QAttention", 1, attention(i32({1}, {1})), {{"num_heads", 1}}, "f32[1, 2, 1] 3 3"},
    {"QAttention", 1, attention(i32({2}, {2, 1})), {{"num_heads", 1}}, "f32[1, 2, 1] 7 7"},
    {"QAttention", 1, attention(i32({1, 2, 2}, {0, 1, 1, 0})), {{"num_heads", 1}}, "f32[1, 2, 1] 7 3"},
    {"QAttention", 1, attention(none, f32({2, 1, 1, 1, 1}, {0, 5})), {{"num_heads", 1}, {"unidirectional", 1}},
     "f32[1, 2, 1] 4 5 | f32[2, 1, 1, 3, 1] 0 0 0 5 3 7", 2},
    {"QAttention", 1, attention(none), {{"num_heads", 0}}, "error: into 0 parts"},
  };
}
// clang-format on

}  // namespace

std::vector<Case> microsoft_cases() {
  std::vector<Case> all =
      concatenated(concatenated(block_weight_cases(), q_linear_cases()), integer_product_cases());
  for (Case& row : all) row.op = "com.microsoft." + row.op;
  return all;
}

}  // namespace primfuse::importer_table
