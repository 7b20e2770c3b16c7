// Weights of a few bits, with a scale for each block.

#include "frontends/onnx/com_microsoft/block_weights.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "decomp/axes.h"
#include "decomp/decompose.h"
#include "decomp/elementwise.h"
#include "decomp/operands.h"
#include "frontends/onnx/com_microsoft/families.h"
#include "frontends/onnx/known_values.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

/// The most activations that share a scale when they are rounded to 8 bits.
constexpr int64_t longest_activation_block = 32;

int64_t extent_attribute(const OnnxNode& n, std::string_view name) {
  const int64_t extent = n.integer(name);
  if (extent < 1 || extent > max_extent) fail("{} must be from 1 to {}, got {}", name, max_extent, extent);
  return extent;
}

int64_t checked_block_size(int64_t block) {
  if (block < 16 || block > max_extent || !std::has_single_bit(static_cast<uint64_t>(block)))
    fail("block_size must be a power of two from 16 to 2^30, got {}", block);
  return block;
}

int code_bits(int64_t bits) {
  if (bits != 2 && bits != 4 && bits != 8) fail("bits must be 2, 4 or 8, got {}", bits);
  return static_cast<int>(bits);
}

int64_t code_count(int bits) { return 1U << static_cast<unsigned>(bits); }
Tensor middle_code(Graph& graph, int bits) {
  return call_in(graph, "full", Shape{}, code_count(bits) / 2, DType::u8);
}

/// Older files have some tables as vectors.
Tensor as_table(Tensor x, const Shape& shape, std::string_view role) {
  if (x.rank() != 1 || x.dim(0) != element_count(shape)) return require_shape(x, shape, role);
  return as_shape(x, shape);
}

/// The first `count` codes of each row of packed bytes. Those of a constant are a constant.
Tensor unpacked_rows(Tensor packed, int bits, const Dim& count) {
  if (packed.dtype() != DType::u8) fail("packed codes must be u8, got {}", packed.type());
  if (bits == 8) return packed;
  const auto* constant = packed.producer_as<Constant>();
  const auto bytes = constant ? constant->value : decomposed_value(packed, standard_rules());
  if (!bytes || !count.constant()) return call("unpack_codes", packed, count, code_count(bits));
  Ints shape = bytes->shape();
  const int64_t row_bytes = std::exchange(shape.back(), *count.constant());
  const auto unpack = [source = *bytes, row_bytes, bits, length = shape.back()](std::span<std::byte> codes) {
    const Array rows = source.loaded();
    for (int64_t row = 0; row * length < std::ssize(codes); ++row) {
      unpack_bits(rows.bytes().subspan(row * row_bytes, row_bytes), bits, false,
                  codes.subspan(row * length, length));
    }
  };
  return prim::constant(packed.graph(), Array::deferred(DType::u8, shape, unpack));
}

/// The same elements, as a constant if x is one.
Tensor regrouped(Tensor x, const Shape& shape) {
  const auto* constant = x.producer_as<Constant>();
  return constant ? prim::constant(x.graph(), constant->value.reshaped(*constant_values(shape)))
                  : as_shape(x, shape);
}

/// For each of the scales, from bytes whose rows are packed on their own.
Tensor unpacked_zero_points(Tensor packed, int bits, Tensor scales) {
  Shape shape = scales.shape();
  shape.back() = ceil_div(shape.back() * bits, 8);
  return unpacked_rows(as_table(packed, shape, "the zero points"), bits, scales.dim(-1));
}

/// The order of the features that makes each group a block, or nothing if they are in it already.
std::optional<Tensor> block_order(Tensor groups, int64_t features, int64_t block) {
  const Ints group = known_integers(groups, "g_idx");
  if (std::ssize(group) < features) fail("g_idx needs {} elements, got {}", features, group.size());
  Ints order(features);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t feature) { return group[feature]; });
  Array indices(DType::i64, {features});
  for (int64_t i = 0; i < features; ++i) {
    if (group[order[i]] != i / block)
      fail("g_idx needs to number the groups from 0, and to put {} features into each but the last", block);
    indices.set(i, literal(order[i]));
  }
  return std::ranges::is_sorted(order) ? std::nullopt
                                       : std::optional(prim::constant(groups.graph(), indices));
}

/// Pads the last axis with zeros.
Tensor lengthened(Tensor x, int64_t length) {
  if (x.dim(-1) == length) return x;
  return call("crop_or_pad", x, concatenated(subshape(x.shape(), 0, x.rank() - 1), {length}));
}

Tensor mat_mul_n_bits(const OnnxNode& n) {
  if (n.flag("weight_prepacked", false))
    fail("has weights in a layout for CUDA; export it without prepacking");
  const int bits = code_bits(n.integer("bits", 4));
  const int64_t features = extent_attribute(n, "K"), columns = extent_attribute(n, "N");
  const int64_t block = checked_block_size(n.integer("block_size"));
  const int64_t blocks = (features + block - 1) / block, padded = blocks * block;

  Tensor a = as_wide(require_real(n.input(0)));
  n.graph().constraints().require_equal(a.dim(-1), features, "needs K = {} features, got {}", features,
                                        a.type());
  const Tensor packed = require_shape(n.input(1), {columns, blocks, block * bits / 8}, "the packed weights");
  Tensor codes = regrouped(unpacked_rows(packed, bits, block), {columns, padded});
  const Tensor scales = as_table(n.input(2), {columns, blocks}, "the scales");
  const auto given = n.optional_input(3);
  const Tensor zero = !given                    ? middle_code(n.graph(), bits)
                      : is_real(given->dtype()) ? as_table(*given, scales.shape(), "the zero points")
                                                : unpacked_zero_points(*given, bits, scales);
  const auto groups = n.optional_input(4);
  if (const auto order = groups ? block_order(*groups, features, block) : std::nullopt) {
    a = call("gather", a, *order, -1);
    codes = lengthened(call("gather", codes, *order, 1), padded);
  }

  a = lengthened(a, padded);
  if (n.integer("accuracy_level", 0) == 4)
    a = call("round_to_int8", a, std::min(block, longest_activation_block));
  Tensor y =
      call("matmul", a, call("dequantize_linear", codes, scales, zero, 1, block, a.dtype()), false, true);
  if (const auto bias = n.optional_input(5))
    y = call("add", y, as_wide(require_shape(*bias, {columns}, "the bias")));
  return as_dtype(y, n.input(0).dtype());
}

/// What the codes of bitsandbytes stand for, in units of a block's largest magnitude.
Tensor bnb_levels(Graph& graph, int64_t type) {
  constexpr double fp4_times_12[] = {0, 0.0625, 8, 12, 4, 6, 2, 3, 0, -0.0625, -8, -12, -4, -6, -2, -3};
  constexpr float nf4[] = {-1.0F,         -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F,
                           -0.091050036F, 0.0F,        0.0795803F,   0.1609302F,  0.2461123F,   0.33791524F,
                           0.44070983F,   0.562617F,   0.72295684F,  1.0F};
  if (type != 0 && type != 1) fail("quant_type must be 0 for FP4 or 1 for NF4, got {}", type);
  Array levels(DType::f32, {std::ssize(nf4)});
  for (int64_t code = 0; code < levels.size(); ++code)
    levels.set(code, literal(type == 0 ? fp4_times_12[code] / 12 : nf4[code]));
  return prim::constant(graph, levels);
}

/// The blocks run through the flat matrix, and the high half of a byte comes first.
Tensor mat_mul_bnb4(const OnnxNode& n) {
  n.ignore("training_mode");
  const Shape shape = {extent_attribute(n, "N"), extent_attribute(n, "K")};
  const Dim count = element_count(shape), bytes = ceil_div(count, 2);
  const int64_t block = checked_block_size(n.integer("block_size"));
  const Tensor packed = require_shape(n.input(1), {bytes}, "the packed weights");
  const Tensor pairs = call("flip", regrouped(unpacked_rows(packed, 4, 2 * bytes), {bytes, 2}), 1);
  const Tensor codes = call("crop_or_pad", as_shape(pairs, {2 * bytes}), Shape{count});
  const Tensor levels = call("gather", bnb_levels(n.graph(), n.integer("quant_type")), codes, 0);
  const Tensor scales = require_shape(n.input(2), {ceil_div(count, block)}, "absmax");
  const Tensor a = as_wide(require_real(n.input(0)));
  const Tensor weights = call("dequantize_linear", levels, scales, std::nullopt, 0, block, a.dtype());
  return as_dtype(call("matmul", a, as_shape(weights, shape), false, n.flag("transB", true)),
                  n.input(0).dtype());
}

/// The whole table of a GatherBlockQuantized. Plain bytes hold packed codes.
Tensor dequantized_table(const OnnxNode& n) {
  const OnnxValue data = n.value(0);
  const Tensor scales = n.value(2).numbers();
  const int axis = resolve_axis(n.integer("quantize_axis", 1), data.tensor.rank());
  require_rank(scales, data.tensor.rank(), "the scales");
  auto zero = n.optional_input(3);
  if (zero && (n.value(3).narrow != data.narrow || (data.narrow && data.narrow->format)))
    fail("needs zero points of the type of the data, and none for reals");

  Tensor codes = data.numbers();
  n.ignore("bits");
  if (!data.narrow) {
    const int bits = code_bits(n.integer("bits", 4));
    codes = unpacked_rows(codes, bits, codes.dim(-1) * (8 / bits));
    zero = zero ? unpacked_zero_points(*zero, bits, scales) : middle_code(n.graph(), bits);
  }
  const int64_t block = n.integer("block_size", 128);
  return call("dequantize_linear", codes, scales, zero, axis,
              block == 0 && is_real(codes.dtype()) ? max_extent : checked_block_size(block));
}

/// An index outside the table gives zeros.
Tensor gather_block_quantized(const OnnxNode& n) {
  if (n.value(1).narrow) fail("the indices cannot be {}", n.value(1).narrow->name);
  const Tensor table = dequantized_table(n);
  const int axis = resolve_axis(n.integer("gather_axis", 0), table.rank());
  const Tensor index = require_integer(n.input(1), "the indices");
  const Tensor limited = call("clip", index, -table.dim(axis), table.dim(axis) - 1);
  const Shape leading = concatenated(index.shape(), Shape(table.rank() - axis - 1, 1));
  const Tensor rows = call("gather", table, limited, axis);
  return call("where", as_shape(call("equal", index, limited), leading), rows, 0);
}

}  // namespace

Tensor dequantized_rows(Tensor packed, int64_t bits, Tensor scales,
                        const std::optional<Tensor>& zero_points) {
  const int width = code_bits(bits);
  const Tensor codes = unpacked_rows(packed, width, packed.dim(-1) * (8 / width));
  Tensor zero =
      zero_points ? unpacked_zero_points(*zero_points, width, scales) : middle_code(packed.graph(), width);
  if (scales.rank() < codes.rank()) {
    scales = call("unsqueeze", scales, -1);
    if (zero_points) zero = call("unsqueeze", zero, -1);
  }
  return call("dequantize_linear", codes, scales, zero, -1, ceil_div(codes.dim(-1), max(scales.dim(-1), 1)),
              DType::f32);
}

void add_block_weight_importers(Importers& ops) {
  ops.add("MatMulNBits", since(1), inputs(3, 6), mat_mul_n_bits);
  ops.add("MatMulBnb4", since(1), inputs(3), mat_mul_bnb4);
  ops.add("GatherBlockQuantized", since(1), inputs(3, 4), gather_block_quantized);
}

}  // namespace primfuse
