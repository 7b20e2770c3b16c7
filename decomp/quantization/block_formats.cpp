#include <cmath>
#include <tuple>

#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/operands.h"
#include "decomp/quantization.h"
#include "decomp/shapes.h"
#include "ir/prim.h"

// Every tensor here has a row for each block, and `b` holds the blocks' bytes.

namespace primfuse {
namespace {

Tensor field(Tensor b, int64_t offset, int64_t size) { return slice(b, {1}, {offset}, {offset + size}); }
Tensor real(Tensor codes) { return cast(codes, DType::f32); }
Tensor signed_bytes(Tensor bytes) { return real(bitcast(bytes, DType::i8)); }

/// A little-endian f16 or f32.
Tensor real_at(Tensor b, int64_t offset, DType dtype = DType::f16) {
  const Tensor bits = pack_codes(field(b, offset, byte_size(dtype)), 256, 1, -1, DType::u32);
  return real(bitcast(dtype == DType::f16 ? cast(bits, DType::u16) : bits, dtype));
}

/// Codes of `bits` bits. Each `run` bytes give their lowest codes, then the next higher ones, and so on.
Tensor codes(Tensor bytes, int bits, int64_t run) {
  const Tensor runs = unsqueeze(split_axis(bytes, 1, floor_div(bytes.dim(1), run)), {2});
  const Tensor shifts = unsqueeze(arange(bytes.graph(), 0, 8, bits, DType::u8), {1});
  return flatten(bitwise_and(bitwise_right_shift(runs, shifts), (1U << static_cast<unsigned>(bits)) - 1), 1,
                 3);
}

/// Each scale, and each shift, serves an equal run of the values.
Tensor scaled(Tensor values, Tensor scales, std::optional<Tensor> shifts = {}) {
  const Tensor y = split_axis(values, 1, scales.dim(1)) * unsqueeze(scales, {2});
  return flatten(shifts ? y - unsqueeze(*shifts, {2}) : y, 1, 2);
}

/// entry(code) for each code below `count`.
template <typename Entry>
Tensor looked_up(Tensor codes, int count, Entry entry) {
  Array table(DType::f32, {count});
  for (int code = 0; code < count; ++code) table.set(code, Scalar::real(entry(code)));
  return gather(prim::constant(codes.graph(), table), codes);
}

Tensor uneven_levels(Tensor codes) {
  static constexpr int levels[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  return looked_up(codes, 16, [](int code) { return levels[code]; });
}

/// An unsigned real with this many bits of mantissa, in units of its least subnormal.
double small_real(int code, int mantissa_bits) {
  const int one = static_cast<int>(std::ldexp(1, mantissa_bits));
  return code < one ? code : std::ldexp(one + code % one, code / one - 1);
}

/// Twice the value of a 4-bit real. Both zeros are +0.
Tensor doubled_fp4(Tensor codes) {
  return looked_up(codes, 16,
                   [](int code) { return code < 8 ? small_real(code, 1) : 0 - small_real(code - 8, 1); });
}

Tensor nibbles(Tensor b, int64_t offset) { return codes(field(b, offset, 16), 4, 16); }
Tensor five_bits(Tensor b, int64_t offset) {
  return nibbles(b, offset + 4) + codes(field(b, offset, 4), 1, 1) * 16;
}

Tensor q1_0(Tensor b) { return real_at(b, 0) * (real(codes(field(b, 2, 16), 1, 1)) * 2 - 1); }
Tensor q2_0(Tensor b) { return real_at(b, 0) * (real(codes(field(b, 2, 16), 2, 1)) - 1); }
Tensor q4_0(Tensor b) { return real_at(b, 0) * (real(nibbles(b, 2)) - 8); }
Tensor q4_1(Tensor b) { return real_at(b, 0) * real(nibbles(b, 4)) + real_at(b, 2); }
Tensor q5_0(Tensor b) { return real_at(b, 0) * (real(five_bits(b, 2)) - 16); }
Tensor q5_1(Tensor b) { return real_at(b, 0) * real(five_bits(b, 4)) + real_at(b, 2); }
Tensor q8_0(Tensor b) { return real_at(b, 0) * signed_bytes(field(b, 2, 32)); }
Tensor q8_1(Tensor b) { return real_at(b, 0) * signed_bytes(field(b, 4, 32)); }
Tensor q8_k(Tensor b) { return real_at(b, 0, DType::f32) * signed_bytes(field(b, 4, 256)); }

Tensor q2_k(Tensor b) {
  const Tensor steps = real(codes(field(b, 0, 16), 4, 16));
  return scaled(real(codes(field(b, 16, 64), 2, 32)), real_at(b, 80) * field(steps, 0, 16),
                real_at(b, 82) * field(steps, 16, 16));
}

Tensor q3_k(Tensor b) {
  const Tensor values = codes(field(b, 32, 64), 2, 32) + codes(field(b, 0, 32), 1, 32) * 4;
  const Tensor steps = codes(field(b, 96, 8), 4, 8) + codes(field(b, 104, 4), 2, 4) * 16;
  return scaled(real(values) - 4, real_at(b, 108) * (real(steps) - 32));
}

/// Eight scales and eight shifts of 6 bits. The last four of each keep their top bits above the first four.
Tensor with_six_bit_steps(Tensor b, Tensor values) {
  const Tensor low = codes(field(b, 12, 4), 4, 4);
  const auto steps = [&](int64_t offset) {
    const Tensor first = field(b, 4 + offset, 4);
    return real(concat({remainder(first, 64), field(low, offset, 4) + first / 64 * 16}, 1));
  };
  return scaled(real(values), real_at(b, 0) * steps(0), real_at(b, 2) * steps(4));
}

Tensor q4_k(Tensor b) { return with_six_bit_steps(b, codes(field(b, 16, 128), 4, 32)); }

Tensor q5_k(Tensor b) {
  return with_six_bit_steps(b, codes(field(b, 48, 128), 4, 32) + codes(field(b, 16, 32), 1, 32) * 16);
}

Tensor q6_k(Tensor b) {
  const Tensor values = codes(field(b, 0, 128), 4, 64) + codes(field(b, 128, 64), 2, 32) * 16;
  return scaled(real(values) - 32, real_at(b, 208) * signed_bytes(field(b, 192, 16)));
}

Tensor iq4_nl(Tensor b) { return real_at(b, 0) * uneven_levels(nibbles(b, 2)); }

Tensor iq4_xs(Tensor b) {
  const Tensor steps = codes(field(b, 4, 4), 4, 1) + codes(field(b, 2, 2), 2, 1) * 16;
  return scaled(uneven_levels(codes(field(b, 8, 128), 4, 16)), real_at(b, 0) * (real(steps) - 32));
}

/// A byte is a fraction of 256, whose leading digits in base 3 are the codes.
Tensor tq1_0(Tensor b) {
  Tensors fractions;
  for (const auto& [offset, size, digits] : {std::tuple{0, 32, 5}, {32, 16, 5}, {48, 4, 4}}) {
    for (int digit = 0, power = 1; digit < digits; ++digit, power *= 3)
      fractions.push_back(field(b, offset, size) * power);
  }
  return real_at(b, 52) * (floor(real(concat(fractions, 1)) * (3.0 / 256)) - 1);
}

Tensor tq2_0(Tensor b) { return real_at(b, 64) * (real(codes(field(b, 0, 64), 2, 32)) - 1); }

Tensor mxfp4(Tensor b) {
  return looked_up(field(b, 0, 1), 256, [](int code) { return std::ldexp(1, code - 128); }) *
         doubled_fp4(nibbles(b, 1));
}

/// The scales are 8-bit reals without their sign, of which NaN counts as 0.
Tensor nvfp4(Tensor b) {
  const auto half_scale = [](int code) {
    return code == 127 ? 0 : std::ldexp(small_real(code % 128, 3), -10);
  };
  return scaled(doubled_fp4(codes(field(b, 4, 32), 4, 8)), looked_up(field(b, 0, 4), 256, half_scale));
}

struct Format {
  std::string_view name;
  int64_t elements, bytes;
  Tensor (*decode)(Tensor blocks);
};

// clang-format off
constexpr Format formats[] = {
    {"gguf:q1_0", 128, 18, q1_0},    {"gguf:q2_0", 64, 18, q2_0},       {"gguf:q4_0", 32, 18, q4_0},
    {"gguf:q4_1", 32, 20, q4_1},     {"gguf:q5_0", 32, 22, q5_0},       {"gguf:q5_1", 32, 24, q5_1},
    {"gguf:q8_0", 32, 34, q8_0},     {"gguf:q8_1", 32, 36, q8_1},       {"gguf:q2_k", 256, 84, q2_k},
    {"gguf:q3_k", 256, 110, q3_k},   {"gguf:q4_k", 256, 144, q4_k},     {"gguf:q5_k", 256, 176, q5_k},
    {"gguf:q6_k", 256, 210, q6_k},   {"gguf:q8_k", 256, 292, q8_k},     {"gguf:iq4_nl", 32, 18, iq4_nl},
    {"gguf:iq4_xs", 256, 136, iq4_xs}, {"gguf:tq1_0", 256, 54, tq1_0},  {"gguf:tq2_0", 256, 66, tq2_0},
    {"gguf:mxfp4", 32, 17, mxfp4},   {"gguf:nvfp4", 64, 36, nvfp4}};
// clang-format on

const Format& format_named(const std::string& name) {
  std::vector<std::string_view> names;
  for (const Format& format : formats) {
    if (format.name == name) return format;
    names.push_back(format.name);
  }
  fail("the format needs to be one of {}, got {}; quantize the weights to one of those", joined(names),
       quoted_text(name));
}

}  // namespace

Tensor dequantize_blocks(Tensor bytes, const std::string& format, const Shape& shape, DType dtype) {
  const Format& form = format_named(format);
  if (bytes.dtype() != DType::u8) fail("the blocks must be u8, got {}", bytes.type());
  if (!is_real(dtype) || shape.empty()) fail("gives reals with an axis, got {}", TensorType{dtype, shape});
  const Dim in_a_row = floor_div(shape.back(), form.elements);
  bytes.graph().constraints().require_equal(shape.back(), in_a_row * form.elements,
                                            "the last extent of {} must be a multiple of {}", shape,
                                            form.elements);
  const Dim count = element_count(subshape(shape, 0, shape.size() - 1)) * in_a_row;
  require_shape(bytes, {count * form.bytes}, "the blocks");
  return cast(prim::reshape(form.decode(prim::reshape(bytes, {count, form.bytes})), shape), dtype);
}

void add_block_format_rules(Rules& rules) {
  rules.add("dequantize_blocks", dequantize_blocks, "bytes", "format", "shape", arg("dtype") = DType::f32);
}

}  // namespace primfuse
