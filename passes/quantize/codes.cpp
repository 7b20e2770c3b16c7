#include "passes/quantize/codes.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "decomp/elementwise.h"
#include "decomp/quantization.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

constexpr int int4_zero = 8, u8_zero = 128;
constexpr int least_depth_for_small_pairs = 64;

template <typename T>
std::span<T> elements_of(Array& array) {
  return {reinterpret_cast<T*>(array.bytes().data()), static_cast<size_t>(array.size())};
}

// Scalar converts halves too, but takes seconds for a model.

float from_bf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16U); }

float from_f16(uint16_t bits) {
  const float magnitude = std::bit_cast<float>((bits & 0x7fffU) << 13U) * 0x1p112F;
  if (magnitude >= 0x1p16F) return std::numeric_limits<float>::quiet_NaN();  // Or an infinity.
  return bits & 0x8000U ? -magnitude : magnitude;
}

/// bits / 2^count, with ties to even.
uint32_t without_low_bits(uint32_t bits, unsigned count) {
  return (bits + (1U << (count - 1)) - 1 + ((bits >> count) & 1U)) >> count;
}

uint16_t to_bf16(float x) { return without_low_bits(std::bit_cast<uint32_t>(x), 16); }

/// Of a value that does not overflow.
uint16_t to_f16(float x) {
  const auto bits = [](float value) { return std::bit_cast<uint32_t>(value); };
  const float size = std::abs(x);
  // The last place of 0.5 in f32 is that of the subnormal halves.
  const uint32_t magnitude =
      size < 0x1p-14F ? bits(size + 0.5F) - bits(0.5F) : without_low_bits(bits(size) - bits(0x1p-15F), 13);
  return magnitude | (std::signbit(x) ? 0x8000U : 0U);
}

Array as_floats(Array matrix) {
  if (matrix.dtype() == DType::f32) return matrix;
  Array wide(DType::f32, matrix.shape());
  std::ranges::transform(elements_of<uint16_t>(matrix), elements_of<float>(wide).begin(),
                         matrix.dtype() == DType::f16 ? from_f16 : from_bf16);
  return wide;
}

/// NaN if any is.
float largest_magnitude(std::span<const float> values) {
  uint32_t largest = 0;
  for (const float x : values) largest = std::max(largest, std::bit_cast<uint32_t>(std::abs(x)));
  return std::bit_cast<float>(largest);
}

bool is_in_range(float largest, WeightFormat format) {
  if (largest == 0) return true;
  // Below the lower limits, most of the halves would be subnormal, and lose their digits.
  if (format == WeightFormat::f16) return largest >= 0x1p-14F && largest < 65520;
  if (format == WeightFormat::int4) return largest >= 0x1p-12F && largest < 65520;
  return largest >= 0x1p-100F && largest < 0x1p127F;
}

/// With ties to even, for a small x. Unlike std::nearbyint it is no call, so loops of it are vectorized.
int nearest_integer(float x) {
  constexpr float shift = 0x1.8p23F;
  return std::bit_cast<int>(x + shift) - std::bit_cast<int>(shift);
}

/// The largest mean of two elements whose codes will share half a word.
float largest_pair(std::span<const float> row) {
  float largest = 0;
  for (size_t i = 0; i + 1 < row.size(); i += 2)
    largest = std::max(largest, std::abs(row[i] / 2 + row[i + 1] / 2));
  return largest;
}

Codes encode_int8(std::span<const float> values, const Ints& shape) {
  Codes codes{WeightFormat::int8, Array(DType::i8, shape), Array(DType::f32, {shape[0]})};
  auto code = elements_of<int8_t>(codes.values).begin();
  for (float& scale : elements_of<float>(*codes.scales)) {
    const auto row = values.first(shape[1]);
    values = values.subspan(shape[1]);
    // Small pairs cost under half a bit, and make a dot a third faster on AVX2. See WordLayout.
    const float pair = std::ssize(row) >= least_depth_for_small_pairs ? largest_pair(row) : 0;
    scale = std::max({largest_magnitude(row) / 127, pair / 63.5F, std::numeric_limits<float>::min()});
    const float inverse = 1 / scale;
    for (const float x : row) *code++ = static_cast<int8_t>(nearest_integer(x * inverse));
  }
  return codes;
}

/// The scales are bf16, for the range of f32.
Codes encode_int8_blocks(std::span<const float> values, const Ints& shape, DType dtype) {
  const int zero = dtype == DType::u8 ? u8_zero : 0;
  Codes codes{WeightFormat::int8, Array(dtype, shape),
              Array(DType::bf16, {shape[0], shape[1] / short_block})};
  auto code = elements_of<uint8_t>(codes.values).begin();
  for (uint16_t& scale : elements_of<uint16_t>(*codes.scales)) {
    const auto block = values.first(short_block);
    values = values.subspan(short_block);
    const float least = std::max(largest_magnitude(block) / 127, std::numeric_limits<float>::min());
    scale = to_bf16(least);
    if (from_bf16(scale) < least) ++scale;
    const float inverse = 1 / from_bf16(scale);
    for (const float x : block) *code++ = static_cast<uint8_t>(nearest_integer(x * inverse) + zero);
  }
  return codes;
}

/// The nearest whole number from -8 to 7. In vectors, this clamp is several times as quick as comparisons.
float int4_level(float steps) {
  const auto whole = static_cast<float>(nearest_integer(steps));
  return (std::abs(whole + 8) - std::abs(whole - 7) - 1) / 2;
}

/// The levels run from -8 to 7, so the sign of the scale decides which side gets the longer reach. Each
/// candidate puts the extreme element at about one of those ends, and is then fitted by least squares.
float best_int4_scale(std::span<const float> block) {
  static constexpr std::array<float, 16> ends = {-8,    -9.2F, -8.9F, -8.6F, -8.4F, -8.2F, -7.8F, -7.6F,
                                                 -7.4F, -7.2F, -7,    -6.7F, 6.7F,  7,     7.3F,  7.7F};
  const float largest = largest_magnitude(block);
  if (largest < 0x1p-30F) return 0;
  const float extreme = std::ranges::count(block, largest) > 0 ? largest : -largest;
  std::array<float, ends.size()> products{}, squares{}, explained{};
  for (const float x : block) {
    const float share = x / extreme;
    for (size_t i = 0; i < ends.size(); ++i) {
      const float level = int4_level(share * ends[i]);
      products[i] += level * x;
      squares[i] += level * level;
    }
  }
  for (size_t i = 0; i < ends.size(); ++i) explained[i] = products[i] * products[i] / squares[i];
  const auto best = std::ranges::max_element(explained) - explained.begin();
  return products[best] / squares[best];
}

Codes encode_int4(std::span<const float> values, const Ints& shape) {
  Codes codes{WeightFormat::int4, Array(DType::u8, shape),
              Array(DType::f16, {shape[0], shape[1] / short_block})};
  auto code = elements_of<uint8_t>(codes.values).begin();
  for (uint16_t& scale : elements_of<uint16_t>(*codes.scales)) {
    const auto block = values.first(short_block);
    values = values.subspan(short_block);
    scale = to_f16(best_int4_scale(block));
    const float inverse = from_f16(scale) == 0 ? 0 : 1 / from_f16(scale);
    for (const float x : block) *code++ = static_cast<uint8_t>(int4_level(x * inverse) + int4_zero);
  }
  return codes;
}

}  // namespace

int64_t Codes::stored_bytes() const {
  return std::ssize(values.bytes()) / (format == WeightFormat::int4 ? 2 : 1) +
         (scales ? std::ssize(scales->bytes()) : 0);
}

std::optional<Codes> encode(const Array& matrix, WeightFormat format, std::optional<DType> in_blocks) {
  Array wide = as_floats(matrix);
  const std::span<const float> values = elements_of<float>(wide);
  if (!is_in_range(largest_magnitude(values), format)) return std::nullopt;
  if (format == WeightFormat::int8)
    return in_blocks ? encode_int8_blocks(values, matrix.shape(), *in_blocks)
                     : encode_int8(values, matrix.shape());
  if (format == WeightFormat::int4) return encode_int4(values, matrix.shape());
  Array halves(format == WeightFormat::f16 ? DType::f16 : DType::bf16, matrix.shape());
  std::ranges::transform(values, elements_of<uint16_t>(halves).begin(),
                         format == WeightFormat::f16 ? to_f16 : to_bf16);
  return Codes{format, halves};
}

Tensor decode(Graph& graph, const Codes& codes) {
  const Tensor values = prim::constant(graph, codes.values);
  if (!codes.scales) return widened(values);
  const Tensor scales = widened(prim::constant(graph, *codes.scales));
  if (!codes.has_blocks()) return dequantize_linear(values, scales, std::nullopt, 0);
  const int zero = codes.format == WeightFormat::int4 ? int4_zero : values.dtype() == DType::u8 ? u8_zero : 0;
  return dequantize_linear(values, scales, full(graph, {}, zero, values.dtype()), 1, short_block);
}

}  // namespace primfuse
