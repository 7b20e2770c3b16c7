#include "generators/primitives.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "tests/generators/elementwise_loop.h"
#include "tests/generators/scalar_reference.h"

namespace primfuse::test {
namespace {

using Halide::Buffer;
using Halide::Expr;
using Halide::Target;
using Exprs = ElementwiseLoop::Exprs;
using Numbers = std::vector<Number>;

/// Repeats the values until they fill a vector of any target.
Buffer<> to_buffer(const Numbers& values, DType dtype) {
  Buffer<> buffer(generators::halide_type(dtype), std::max<int>(std::ssize(values), 16));
  for (int i = 0; i < buffer.width(); ++i) {
    const uint64_t bits = encode(values[i % values.size()], dtype);
    std::memcpy(buffer.raw_buffer()->address_of(&i), &bits, byte_size(dtype));
  }
  return buffer;
}

Number element(const Buffer<>& buffer, int i, DType dtype) {
  uint64_t bits = 0;
  std::memcpy(&bits, buffer.raw_buffer()->address_of(&i), byte_size(dtype));
  return decode(bits, dtype);
}

Expr constant(Number value, DType dtype) {
  const Halide::Type type = generators::halide_type(dtype);
  if (type.is_float()) return generators::real_constant(type, static_cast<double>(value));
  if (type.is_int()) return Halide::Internal::make_const(type, static_cast<int64_t>(value));
  return Halide::Internal::make_const(type, encode(value, dtype));
}

bool identical(Number a, Number b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

bool within_four_ulp(Number got, Number wanted, DType dtype) {
  if (!std::isnormal(wanted)) return identical(got, wanted);
  const int digits = dtype == DType::f32 ? 24 : 53;
  const Number smallest =
      dtype == DType::f32 ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
  return std::abs(got - wanted) <= std::max(std::ldexp(Number{4}, std::ilogb(wanted) + 1 - digits), smallest);
}

bool is_allowed(ScalarOp op, DType dtype, const Numbers& x, Number got) {
  const Number wanted = reference_apply(op, dtype, x);
  if (identical(got, wanted)) return true;
  if (!is_real(dtype)) return false;
  switch (op) {
    case ScalarOp::maximum:
    case ScalarOp::minimum: return got == wanted;  // Either zero may win.
    case ScalarOp::multiply_add:
      return identical(got, reference_apply(ScalarOp::add, dtype,
                                            {reference_apply(ScalarOp::multiply, dtype, x), x[2], 0}));
    case ScalarOp::divide:
    case ScalarOp::truncated_mod: return false;
    default: return info(op).cost == Cost::costly && within_four_ulp(got, wanted, dtype);
  }
}

Expr build(ScalarOp op, DType dtype, Exprs x, const Target& target) {
  x.resize(info(op).arity);
  if (op == ScalarOp::where) x[0] = generators::convert(x[0], dtype, DType::boolean, target);
  return generators::apply(op, x, target);
}

std::vector<ScalarOp> ops_on(DType dtype) {
  std::vector<ScalarOp> ops;
  for (const ScalarOpInfo& row : scalar_ops) {
    if (accepts(row.domain, dtype)) ops.push_back(row.op);
  }
  return ops;
}

void expect_result(ScalarOp op, DType dtype, const Numbers& x, const Buffer<>& results, int i) {
  const Number got = element(results, i, is_comparison(op) ? DType::boolean : dtype);
  EXPECT_TRUE(is_allowed(op, dtype, x, got))
      << to_text(dtype) << " " << to_text(op) << testing::PrintToString(x) << " gave " << got;
}

TEST(Scalar, EveryOpMatchesTheReferenceOnEdgeValues) {
  for (const DTypeInfo& row : dtypes) {
    if (is_half(row.dtype)) continue;
    const Numbers edges = edge_values(row.dtype);
    Numbers a, b, c;
    for (size_t i = 0; i < edges.size() * edges.size(); ++i) {
      a.push_back(edges[i % edges.size()]);
      b.push_back(edges[i / edges.size()]);
      c.push_back(edges[i / 3 % edges.size()]);
    }
    const std::vector<ScalarOp> ops = ops_on(row.dtype);
    for (const Target& target : runnable_targets()) {
      SCOPED_TRACE(target.to_string());
      const auto body = [&](const Exprs& x) {
        Exprs results;
        for (const ScalarOp op : ops) results.push_back(build(op, row.dtype, x, target));
        return results;
      };
      const auto results = ElementwiseLoop(generators::halide_type(row.dtype), 3, body, target)(
          {to_buffer(a, row.dtype), to_buffer(b, row.dtype), to_buffer(c, row.dtype)});
      for (size_t k = 0; k < ops.size(); ++k) {
        for (size_t i = 0; i < a.size(); ++i)
          expect_result(ops[k], row.dtype, {a[i], b[i], c[i]}, results[k], i);
      }
    }
  }
}

/// Halide's simplifier has rules of its own for constants.
void expect_constants_change_nothing(DType dtype, const Numbers& values) {
  const Target target = runnable_targets().front();
  for (const ScalarOp op : ops_on(dtype)) {
    if (info(op).arity != 2) continue;
    const auto body = [&](const Exprs& x) {
      Exprs results;
      for (const Number b : values) {
        results.push_back(build(op, dtype, {x[0], constant(b, dtype)}, target));
        results.push_back(build(op, dtype, {constant(values[0], dtype), constant(b, dtype)}, target));
      }
      return results;
    };
    const auto results =
        ElementwiseLoop(generators::halide_type(dtype), 1, body, target)({to_buffer(values, dtype)});
    for (size_t k = 0; k < values.size(); ++k) {
      for (size_t i = 0; i < values.size(); ++i)
        expect_result(op, dtype, {values[i], values[k], 0}, results[2 * k], i);
      expect_result(op, dtype, {values[0], values[k], 0}, results[2 * k + 1], 0);
    }
  }
}

TEST(Scalar, ConstantOperandsChangeNothing) {
  expect_constants_change_nothing(DType::i32, {INT32_MIN, -1, 0, INT32_MAX});
  expect_constants_change_nothing(DType::i64, {INT64_MIN, -1, 0, INT64_MAX});
  expect_constants_change_nothing(DType::f32, {-0.0L, 0, 1, HUGE_VALL, NAN});
}

TEST(Scalar, AProductAndASumRoundTwice) {
  const Target target = runnable_targets().front();
  const auto body = [&](const Exprs& x) -> Exprs {
    const Expr square = generators::apply(ScalarOp::multiply, {x[0], x[0]}, target);
    return {generators::apply(ScalarOp::add, {square, -1.0f}, target)};
  };
  const auto results =
      ElementwiseLoop(Halide::Float(32), 1, body, target)({to_buffer({1 + 0x1p-13L}, DType::f32)});
  EXPECT_EQ(element(results[0], 0, DType::f32), 0x1p-12L);
}

Number reference_power(Number base, double exponent, DType dtype) {
  if (!is_real(dtype)) return reference_apply(ScalarOp::elementwise_pow, dtype, {base, exponent, 0});
  const Number exact = exponent == 0.5    ? std::sqrt(base)
                       : exponent == -0.5 ? 1 / std::sqrt(base)
                                          : std::pow(base, Number{exponent});
  return reference_convert(exact, dtype, dtype);
}

TEST(Scalar, PowersWithAKnownExponent) {
  const Target target = runnable_targets().front();
  for (const DType dtype : {DType::f32, DType::f64, DType::i8, DType::i64, DType::u32}) {
    std::vector<double> exponents = {0, 1, 2, 3, 4, 5, 39, 65};
    if (!is_unsigned(dtype)) exponents.insert(exponents.end(), {-1, -2, -3, -64});
    Numbers bases = edge_values(dtype);
    if (is_real(dtype)) {
      exponents.insert(exponents.end(), {0.5, -0.5, 1.5});
      for (int i = 1; i < 2000; ++i) bases.push_back(static_cast<float>(1 + i / 1999.0));
    }
    const auto body = [&](const Exprs& x) {
      Exprs results;
      for (const double exponent : exponents) results.push_back(generators::power(x[0], exponent, target));
      return results;
    };
    const auto results =
        ElementwiseLoop(generators::halide_type(dtype), 1, body, target)({to_buffer(bases, dtype)});
    for (size_t k = 0; k < exponents.size(); ++k) {
      for (size_t i = 0; i < bases.size(); ++i) {
        const Number got = element(results[k], i, dtype);
        const Number wanted = reference_power(bases[i], exponents[k], dtype);
        ASSERT_TRUE(is_real(dtype) ? within_four_ulp(got, wanted, dtype) : got == wanted)
            << to_text(dtype) << " " << bases[i] << " ^ " << exponents[k] << " gave " << got;
      }
    }
  }
}

TEST(Convert, EveryPairOfTypesMatchesTheReference) {
  for (const DTypeInfo& from : dtypes) {
    const Numbers values = conversion_values(from.dtype);
    const Buffer<> input = to_buffer(values, from.dtype);
    std::vector<Numbers> wanted;
    for (const DTypeInfo& to : dtypes) {
      Numbers& converted = wanted.emplace_back();
      for (const Number value : values) converted.push_back(reference_convert(value, from.dtype, to.dtype));
    }
    for (const Target& target : runnable_targets()) {
      const auto body = [&](const Exprs& x) {
        Exprs results;
        for (const DTypeInfo& to : dtypes)
          results.push_back(generators::convert(x[0], from.dtype, to.dtype, target));
        return results;
      };
      const auto results = ElementwiseLoop(input.type(), 1, body, target)({input});
      for (const DTypeInfo& to : dtypes) {
        const int k = static_cast<int>(to.dtype);
        for (size_t i = 0; i < values.size(); ++i) {
          const Number got = element(results[k], i, to.dtype);
          ASSERT_TRUE(identical(got, wanted[k][i]))
              << from.name << " " << std::hexfloat << values[i] << " as " << to.name << " gave " << got
              << " on " << target;
        }
      }
    }
  }
}

TEST(Convert, EachCastOfAChainRounds) {
  for (const DType from : {DType::f32, DType::f64, DType::i64}) {
    const Numbers values = conversion_values(from);
    const std::vector<std::pair<DType, DType>> chains = {{DType::f16, from},        {DType::bf16, from},
                                                         {DType::f32, from},        {DType::i32, from},
                                                         {DType::f32, DType::f16},  {DType::f64, DType::f32},
                                                         {DType::f64, DType::bf16}, {DType::i32, DType::i8}};
    for (const Target& target : runnable_targets()) {
      const auto body = [&](const Exprs& x) {
        Exprs results;
        for (const auto& [via, to] : chains) {
          results.push_back(
              generators::convert(generators::convert(x[0], from, via, target), via, to, target));
        }
        return results;
      };
      const auto results =
          ElementwiseLoop(generators::halide_type(from), 1, body, target)({to_buffer(values, from)});
      for (size_t k = 0; k < chains.size(); ++k) {
        const auto [via, to] = chains[k];
        for (size_t i = 0; i < values.size(); ++i) {
          const Number wanted = reference_convert(reference_convert(values[i], from, via), via, to);
          ASSERT_TRUE(identical(element(results[k], i, to), wanted))
              << to_text(from) << " " << std::hexfloat << values[i] << " as " << to_text(via) << ", then "
              << to_text(to) << " on " << target;
        }
      }
    }
  }
}

TEST(Convert, ANanWithTheLeastPayloadStaysNan) {
  Buffer<float> nans(16);
  nans.fill(std::bit_cast<float>(0x7f800001));
  for (const Target& target : runnable_targets()) {
    const auto body = [&](const Exprs& x) -> Exprs {
      return {generators::convert(x[0], DType::f32, DType::f16, target),
              generators::convert(x[0], DType::f32, DType::bf16, target)};
    };
    const auto results = ElementwiseLoop(nans.type(), 1, body, target)({nans});
    EXPECT_TRUE(std::isnan(element(results[0], 0, DType::f16)));
    EXPECT_TRUE(std::isnan(element(results[1], 0, DType::bf16)));
  }
}

}  // namespace
}  // namespace primfuse::test
