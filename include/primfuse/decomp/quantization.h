#pragma once

#include <optional>
#include <string>
#include <tuple>

#include "ir/graph.h"

namespace primfuse {

// Linear quantization: an integer q stands for (q - zero_point) * scale. A scale or a zero point is one
// number, a vector along `axis`, or a tensor with an element for each `block` along that axis.

/// The result has the dtype of the zero point, or u8 without one. The division is rounded to `precision`,
/// which by default is the dtype of the scale. With a real zero point, the result is not made whole.
Tensor quantize_linear(Tensor x, Tensor scale, std::optional<Tensor> zero_point = {}, int64_t axis = 1,
                       int64_t block = 0, std::optional<DType> precision = {});
/// By default the result has the dtype of the scale. x and the zero point may be reals too.
Tensor dequantize_linear(Tensor x, Tensor scale, std::optional<Tensor> zero_point = {}, int64_t axis = 1,
                         int64_t block = 0, std::optional<DType> dtype = {});
/// The u8 values, one f32 scale that covers 0 and all of x, and the zero point. The scale of zeros is 1.
std::tuple<Tensor, Tensor, Tensor> dynamic_quantize_linear(Tensor x);
/// Quantizes and dequantizes again. Each `block` elements of the last axis get the scale that makes their
/// largest magnitude 127. A product of this with quantized weights is summed in integers.
Tensor round_to_int8(Tensor x, int64_t block);
/// round(steps) + zero_point, with ties to even, saturated to the integer dtype of the zero point.
Tensor quantize_steps(Tensor steps, Tensor zero_point);
/// values - zero_point in i32. They must share an integer dtype.
Tensor subtract_zero_point(Tensor values, Tensor zero_point);

// Reals of 4 to 8 bits, each as its bits in one u8. The formats are "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz",
// "e3m2", "e2m3", "e2m1" and "e8m0", as ONNX defines them.

/// In f32, which holds each of them exactly.
Tensor decode_small_reals(Tensor codes, const std::string& format);
/// Ties go to even. What is too large gives the largest number, or without `saturate` infinity or NaN, if the
/// format has one. "e8m0" has only powers of two, and rounds to them "up", "down" or to the "nearest".
Tensor encode_small_reals(Tensor x, const std::string& format, bool saturate = true,
                          const std::string& round_mode = "up");

/// Decodes a u8 vector of quantized blocks in one of GGUF's formats, such as "gguf:q4_0", in f32. The last
/// extent of `shape` is a multiple of the block's elements. Formats that need a grid of codewords are
/// refused.
Tensor dequantize_blocks(Tensor bytes, const std::string& format, const Shape& shape,
                         DType dtype = DType::f32);

// Small u8 codes, packed along one axis into words of u8 or u32. Each run of `group_size` codes is one number
// in base `radix`, which takes as few bits as the largest such number. Digits and bits start from the least
// significant, and the last run and the last word are filled with zeros.

Tensor pack_codes(Tensor codes, int64_t radix, int64_t group_size = 1, int64_t axis = -1,
                  DType word = DType::u8);
/// The inverse, which gives `count` codes along the axis.
Tensor unpack_codes(Tensor words, const Dim& count, int64_t radix, int64_t group_size = 1, int64_t axis = -1);

}  // namespace primfuse
