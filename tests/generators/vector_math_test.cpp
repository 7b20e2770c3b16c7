#include "generators/vector_math.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "generators/primitives.h"
#include "tests/generators/elementwise_loop.h"
#include "tests/generators/math_accuracy.h"

namespace primfuse::test {
namespace {

using Halide::Expr;
using Halide::Float;
using Halide::Target;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using Exprs = ElementwiseLoop::Exprs;

TEST(VectorMath, StaysWithinFourUlpAndKeepsSpecialValues) {
  for (const std::string_view function : measured_functions()) {
    for (const WorstError& worst : measure_worst_error(function, 2003)) {
      EXPECT_LE(worst.ulp, 4) << function << " at " << worst.x << ", " << worst.y << " on " << worst.target;
    }
  }
}

TEST(VectorMath, IsExactAtZeroAndAtPowersOfTwo) {
  Halide::Buffer<float> x(129);
  std::iota(x.begin(), x.end(), 0.0f);
  for (const Target& target : runnable_targets()) {
    const auto body = [&](const Exprs& v) -> Exprs {
      return {vector_math::exp(v[0], target), vector_math::cos(v[0], target),
              vector_math::pow(2.0f, v[0], target)};
    };
    const Halide::Realization results = ElementwiseLoop(Float(32), 1, body, target)({x});
    EXPECT_EQ(results[0].as<float>()(0), 1);
    EXPECT_EQ(results[1].as<float>()(0), 1);
    for (int n = 0; n < x.width(); ++n) EXPECT_EQ(results[2].as<float>()(n), std::ldexp(1.0f, n));
  }
}

TEST(VectorMath, ErfAndTanhReachOneAndNeverPassIt) {
  // Every f32 from 3 to 10.
  const int first = std::bit_cast<int>(3.0f);
  Halide::Buffer<int> bits(std::bit_cast<int>(10.0f) - first);
  std::iota(bits.begin(), bits.end(), first);
  for (const Target& target : runnable_targets()) {
    for (const auto function : {vector_math::erf, vector_math::tanh}) {
      const auto body = [&](const Exprs& v) -> Exprs {
        return {function(Halide::reinterpret<float>(v[0]), target)};
      };
      const Halide::Buffer<float> y = ElementwiseLoop(bits.type(), 1, body, target)({bits})[0];
      EXPECT_EQ(*std::max_element(y.begin(), y.end()), 1) << target;
      EXPECT_EQ(y(y.width() - 1), 1) << target;
    }
  }
}

constexpr const char* avx2 = "x86-64-linux-sse41-avx-avx2-fma-f16c";
constexpr const char* avx512 = "x86-64-linux-sse41-avx-avx2-fma-f16c-avx512-avx512_skylake";
constexpr const char* neon = "arm-64-linux";
constexpr const char* cuda = "x86-64-linux-cuda-cuda_capability_86";

/// The assembly of the longest innermost loop.
std::string hot_loop(const std::string& assembly) {
  std::string longest;
  for (size_t at = 0; (at = assembly.find("Inner Loop Header", at)) != std::string::npos; ++at) {
    const size_t end = std::min(assembly.find("\n\tj", at), assembly.find("\n\tb.", at));
    if (end - at > longest.size()) longest = assembly.substr(at, end - at);
  }
  return longest;
}

TEST(VectorMath, ComposedAndUnrolledStaysPacked) {
  struct Case {
    const char *target, *packed, *unpacked;
  };
  const char* x86_unpacked = "vfn?m(add|sub)[^\n]*xmm|vinsertps|vextractps|vmovshdup|call";
  for (const Case& c : {Case{avx2, "vfmadd[0-9]+ps[^\n]*ymm", x86_unpacked},
                        Case{avx512, "vfmadd[0-9]+ps[^\n]*zmm", x86_unpacked},
                        Case{neon, "fmla\tv[0-9]+\\.4s", "\tfn?m(add|sub)\t|\tmov\tv[0-9]+\\.s\\[|\tbl\t"}}) {
    const Target target(c.target);
    const auto body = [&](const Exprs& x) -> Exprs {
      Expr value = vector_math::pow(x[0], x[1], target);
      for (const auto function : {vector_math::exp, vector_math::log1p, vector_math::tanh, vector_math::sin,
                                  vector_math::expm1, vector_math::log, vector_math::erf, vector_math::cos}) {
        value = function(value, target);
      }
      return {value};
    };
    const std::string loop = hot_loop(ElementwiseLoop(Float(32), 2, body, target, 4).assembly());
    EXPECT_THAT(loop, ContainsRegex(c.packed)) << c.target;
    EXPECT_THAT(loop, Not(ContainsRegex(c.unpacked))) << c.target;
  }
}

TEST(Scalar, ReluIsOneInstruction) {
  const Target target(avx2);
  const auto relu = [&](const Exprs& x) -> Exprs {
    return {generators::apply(ScalarOp::maximum, {x[0], generators::real_constant(Float(32), 0)}, target)};
  };
  const std::string loop = hot_loop(ElementwiseLoop(Float(32), 1, relu, target).assembly());
  EXPECT_THAT(loop, HasSubstr("vmaxps"));
  EXPECT_THAT(loop, Not(ContainsRegex("vcmp|vblend")));
}

TEST(Scalar, CudaKeepsNanAndSubnormals) {
  const Target target(cuda);
  const auto body = [&](const Exprs& x) -> Exprs {
    return {generators::apply(ScalarOp::maximum, x, target),
            generators::apply(ScalarOp::divide, x, target),
            generators::apply(ScalarOp::floor, {x[0]}, target),
            generators::apply(ScalarOp::round, {x[0]}, target),
            generators::power(x[0], 0.5, target),
            generators::convert(x[0], DType::f32, DType::bf16, target)};
  };
  const std::string ptx = ElementwiseLoop(Float(32), 2, body, target).assembly();
  for (const char* wanted : {"max.NaN.f32", "div.rn.f32", "sqrt.rn.f32"}) EXPECT_THAT(ptx, HasSubstr(wanted));
  for (const char* unwanted : {"fma.rn", ".ftz"}) EXPECT_THAT(ptx, Not(HasSubstr(unwanted)));
}

}  // namespace
}  // namespace primfuse::test
