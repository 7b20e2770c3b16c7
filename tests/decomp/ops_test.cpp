#include "decomp/ops.h"

#include <cmath>
#include <limits>

#include "decomp/decompose.h"
#include "tests/decomp/rule_case.h"
#include "tests/ir/helpers.h"

namespace primfuse {
namespace {

using testing::ElementsAre;
using testing::IsNan;

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

std::string type_of(Tensor x) { return to_text(x.type()); }

using EachRule = testing::TestWithParam<RuleCase>;

TEST_P(EachRule, MatchesItsReferenceWithFixedAndDynamicDims) {
  const RuleCase& rule = GetParam();
  for (const DType dtype : rule.dtypes) {
    const Graph dynamic = decompose(rule.graph(dtype), standard_rules());
    for (const auto& [rows, cols] : {std::pair(3, 37), {2, 5}, {1, 1}, {0, 4}, {2, 0}}) {
      if (std::min(rows, cols) < rule.least_extent) continue;
      const Graph fixed = decompose(rule.graph(dtype, rows, cols), standard_rules());
      const std::vector<Array> inputs = rule.random_inputs(dtype, rows, cols);
      EXPECT_TRUE(rule.accepts(inputs, evaluate_graph(fixed, inputs)[0]));
      EXPECT_TRUE(rule.accepts(inputs, evaluate_graph(dynamic, inputs)[0]));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Rules, EachRule, testing::ValuesIn(rule_cases()), rule_case_name);

class Structure : public GraphTest {
 protected:
  /// The primitives that `y` takes, in order.
  std::string primitives(Tensor y) {
    Graph copy = graph;
    copy.output("y", {copy, y.id()});
    return op_names(decompose(copy, standard_rules()));
  }
};

TEST_F(Structure, RootsAndPowersAreElementwisePowInF32) {
  const Tensor half = input({n}, DType::f16);
  for (const Tensor& y : {call("rsqrt", half), call("sqrt", half), call("pow", half, 3)}) {
    EXPECT_EQ(primitives(y), "cast full elementwise_pow cast");
    EXPECT_EQ(type_of(y), "f16[n]");
  }
  EXPECT_EQ(primitives(call("rsqrt", input({n}))), "full elementwise_pow");
  EXPECT_EQ(rsqrt(input({n})).operand(1).uniform(), Scalar::real(-0.5, DType::f32));
}

TEST_F(Structure, ReluIsMaximumWithZero) {
  EXPECT_EQ(primitives(call("relu", input({n}, DType::f16))), "full maximum");
}

TEST_F(Structure, StackReshapesEachInputAndJoinsThem) {
  EXPECT_EQ(primitives(call("stack", Tensors{input({n, 3}), input({n, 3})}, -1)), "reshape reshape concat");
}

TEST_F(Structure, SqueezeAndUnsqueezeAreReshapesWithAnEmptySecondResult) {
  for (const char* rule : {"squeeze", "unsqueeze"}) {
    const Graph::Results results = call_all(rule, input({1, n}), 0);
    ASSERT_EQ(results.size(), 2);
    EXPECT_EQ(primitives(*results[0]), "reshape");
    EXPECT_FALSE(results[1]);
  }
}

TEST_F(Structure, RowOpsTakeTwoReductionsAndSiluOneDivision) {
  const Tensor x = input({n, 8});
  EXPECT_EQ(primitives(call("softmax", x)), "reduce expand subtract exp reduce full divide expand multiply");
  EXPECT_EQ(primitives(call("mean", x, 1, true)), "reduce full divide");
  EXPECT_EQ(primitives(call("silu", x)), "negate exp full add divide");
  EXPECT_EQ(
      primitives(call("layer_norm", x)),
      "reduce full divide expand subtract multiply reduce full divide full add full elementwise_pow expand "
      "multiply");
}

using Shapes = GraphTest;

TEST_F(Shapes, LayerNormHasThreeResults) {
  const auto [y, average, variance] =
      layer_norm(input({n, 3, 4}, DType::bf16), {}, input({4}, DType::bf16), 1e-5, 2);
  EXPECT_EQ(type_of(y), "bf16[n, 3, 4]");
  EXPECT_EQ(type_of(average), "f32[n, 3]");
  EXPECT_EQ(type_of(variance), "f32[n, 3]");
  EXPECT_EQ(type_of(std::get<0>(layer_norm(input({n, 3, 4}), input({12}), input({3, 4})))), "f32[n, 3, 4]");
  EXPECT_ERROR(layer_norm(input({n, 3, 4}), input({5})), "the scale must have an element for each of [3, 4]");
}

TEST_F(Shapes, UnsqueezeTakesItsAxesInOrder) {
  const Tensor x = input({2, 3});
  EXPECT_EQ(unsqueeze(x, {0, 2}).shape(), (Shape{1, 2, 1, 3}));
  EXPECT_EQ(unsqueeze(x, {2, 0}).shape(), (Shape{1, 2, 3, 1}));
  EXPECT_EQ(unsqueeze(x, {-1, -1}).shape(), (Shape{2, 3, 1, 1}));
  EXPECT_ERROR(unsqueeze(x, {3}), "from -3 to 2, got 3");
}

TEST_F(Shapes, SqueezeKeepsWideAxesAndChecksDynamicOnes) {
  const Tensor x = input({n, 1, 3});
  EXPECT_EQ(squeeze(x).shape(), (Shape{n, 3}));
  EXPECT_EQ(squeeze(x, {1, 2, -2}).shape(), (Shape{n, 3}));
  EXPECT_EQ(checks(), "");
  EXPECT_EQ(squeeze(x, {0}).shape(), (Shape{1, 3}));
  EXPECT_EQ(checks(), "n == 1");
}

TEST_F(Shapes, StackUsesAnExtentThatAnyInputKnows) {
  EXPECT_EQ(stack({input({n, 3}), input({5, m})}, 1).shape(), (Shape{5, 2, 3}));
  EXPECT_ERROR(stack({input({5, 3}), input({6})}), "got f32[5, 3] and f32[6]");
  EXPECT_ERROR(stack({}), "at least one tensor");
}

TEST_F(Shapes, ReshapeCopiesAndInfersExtents) {
  const Tensor x = input({n, 4, 6});
  EXPECT_EQ(reshape(x, {0, -1}).shape(), (Shape{n, 24}));
  EXPECT_EQ(reshape(x, {-1, 8}).shape(), (Shape{3 * n, 8}));
  EXPECT_EQ(reshape(input({2, 0}), {0, 5}, true).shape(), (Shape{0, 5}));
  EXPECT_EQ(checks(), "");
  EXPECT_EQ(reshape(input({m}), {-1, 2}).shape(), (Shape{floor_div(m, 2), 2}));
  EXPECT_THAT(graph.constraints().checks(), testing::SizeIs(1));
  EXPECT_ERROR(reshape(x, {-1, -1}), "only one extent may be -1");
  EXPECT_ERROR(reshape(input({7}), {-1, 2}), "cannot reshape f32[7] to [-1, 2]");
}

TEST_F(Shapes, MatmulFollowsNumPy) {
  EXPECT_EQ(matmul(input({4}), input({4})).shape(), Shape{});
  EXPECT_EQ(matmul(input({4}), input({n, 4, 5})).shape(), (Shape{n, 5}));
  EXPECT_EQ(matmul(input({n, 1, 3, 4}), input({m, 4, 5})).shape(), (Shape{n, m, 3, 5}));
  EXPECT_EQ(elements(matmul(constant({1, 2}, {1, 2}), constant({2, 2, 1}, {3, 4, 5, 6}))), (Reals{11, 17}));
  EXPECT_ERROR(matmul(input({n, 768}), input({512, 64})), "cannot contract f32[n, 768] with f32[512, 64]");
}

TEST_F(Shapes, BroadcastingChecksWhatItCannotProve) {
  EXPECT_EQ((input({n, 1}) + input({4})).shape(), (Shape{n, 4}));
  EXPECT_EQ(checks(), "");
  EXPECT_EQ((input({m}) + input({3})).shape(), Shape{3});
  EXPECT_EQ(checks(), "m in [3, 1]");
  EXPECT_ERROR(input({2}) + input({3}), "cannot broadcast [2] with [3]");
}

/// Python's range(extent)[start:end:step].
Reals python_slice(int extent, int start, int end, int step) {
  const int low = step > 0 ? 0 : -1;
  const auto bound = [&](int i) { return std::clamp(i < 0 ? i + extent : i, low, extent + low); };
  Reals taken;
  for (int i = bound(start); step > 0 ? i < bound(end) : i > bound(end); i += step) taken.push_back(i);
  return taken;
}

TEST(Slice, ClampsAsPythonDoesWhateverIsDynamic) {
  for (const int step : {1, 2, -1, -3}) {
    // One graph serves every case: the bounds are the lengths of two inputs, less an offset.
    constexpr int reach = 5;
    Graph graph;
    const auto vector = [&](const char* name) { return graph.input(name, {DType::i64, {graph.dim(name)}}); };
    const Tensors inputs = {vector("x"), vector("start"), vector("end")};
    graph.output("y", slice(inputs[0], {0}, {inputs[1].dim(0) - reach}, {inputs[2].dim(0) - reach}, {step}));
    for (const int extent : {0, 1, 4}) {
      const Array x = array_of(DType::i64, {extent}, python_slice(extent, 0, extent, 1));
      for (int i = 0; i < (2 * reach + 1) * (2 * reach + 1); ++i) {
        const int start = i / (2 * reach + 1) - reach;
        const int end = i % (2 * reach + 1) - reach;
        SCOPED_TRACE(fmt::format("range({})[{}:{}:{}]", extent, start, end, step));
        const Reals expected = python_slice(extent, start, end, step);
        const Array start_marker(DType::i64, {start + reach});
        ASSERT_EQ(elements(evaluate_graph(graph, {x, start_marker, Array(DType::i64, {end + reach})})[0]),
                  expected);
        Graph fixed_bounds;
        fixed_bounds.output("y",
                            slice(fixed_bounds.input("x", inputs[0].type()), {0}, {start}, {end}, {step}));
        ASSERT_EQ(elements(evaluate_graph(fixed_bounds, {x})[0]), expected);
      }
    }
  }
}

using ShapeData = GraphTest;

TEST_F(ShapeData, SqrtKeepsOnlyExactRoots) {
  const auto roots = [&](const Shape& shape) {
    return call("sqrt", call("cast", call("shape", input(shape)), DType::f32));
  };
  EXPECT_EQ(roots({4, 9}).data(), (Shape{2, 3}));
  for (const auto& [root, length] :
       {std::pair(roots({4, 5}), 2), {call("sqrt", vector({-4})), 1}, {roots({n}), 1}}) {
    EXPECT_EQ(root.shape(), Shape{length});
    EXPECT_FALSE(root.data());
  }
  const Tensor bounded = cast(vector_of(graph, {Dim::symbol("s", {0, 100})}), DType::f32);
  ASSERT_TRUE(bounded.data());
  EXPECT_FALSE(call("sqrt", bounded).data());
}

TEST_F(ShapeData, SurvivesWhatExportersDoToShapes) {
  const Tensor x = input({n, m, 384});
  const Tensor shape = call("shape", x);
  const Tensor batch = call("unsqueeze", call("gather", shape, 0), 0);
  const Tensor heads = call("divide", call("slice", shape, 0, -1, std::numeric_limits<int64_t>::max()), 32);
  const Tensor target = call("concat", ArgValue::List{batch, Ints{-1}, heads, Ints{32}});
  EXPECT_EQ(call("reshape", x, target).shape(), (Shape{n, m, 12, 32}));
  EXPECT_EQ(where(equal(target, -1), 1, target).data(), (Shape{n, 1, 12, 32}));
  EXPECT_EQ(prod(shape).data(), Shape{384 * n * m});
  EXPECT_EQ(floor_divide(batch, 2).data(), Shape{floor_div(n, 2)});
  EXPECT_EQ(remainder(batch, 2).data(), Shape{n - 2 * floor_div(n, 2)});
  EXPECT_EQ(checks(), "");
}

using Numerics = GraphTest;

TEST_F(Numerics, SpecialValuesHold) {
  EXPECT_THAT(elements(rsqrt(vector({0, -0.0, inf, -inf}))), ElementsAre(inf, -inf, 0, IsNan()));
  EXPECT_THAT(elements(relu(vector({not_a_number, -6}))), ElementsAre(IsNan(), 0));
  EXPECT_THAT(elements(clip(vector({not_a_number, 5}), 0, 1)), ElementsAre(IsNan(), 1));
  EXPECT_THAT(elements(sign(vector({not_a_number, -inf}))), ElementsAre(IsNan(), -1));
  EXPECT_THAT(elements(sigmoid(vector({-inf, inf, 200}))), ElementsAre(0, 1, 1));
  EXPECT_THAT(elements(softplus(vector({-inf, 500, inf}))), ElementsAre(0, 500, inf));
  EXPECT_THAT(elements(gelu(vector({-30, 12, 30}), true)), ElementsAre(0, 12, 30));
  EXPECT_THAT(elements(softmax(constant({2, 2}, {-inf, 7, 1e30, 1e30}))), ElementsAre(0, 1, 0.5, 0.5));
  EXPECT_THAT(elements(argmax(vector({1, not_a_number, 7, not_a_number}))), ElementsAre(1));
  EXPECT_THAT(elements(floor_divide(vector({1, 1}, DType::f64), vector({0.1, 0}, DType::f64))),
              ElementsAre(9, inf));
}

TEST_F(Numerics, VarianceSurvivesALargeMean) {
  EXPECT_EQ(elements(std::get<2>(layer_norm(constant({1, 2}, {10000, 10001})))), Reals{0.25});
}

TEST_F(Numerics, ZeroDimensionalTensorsWork) {
  const Tensor x = constant({}, {6.25});
  for (const auto& [y, value] : {std::pair(softmax(x, 0), 1.0),
                                 {mean(x, {-1}), 6.25},
                                 {squeeze(x, {0}), 6.25},
                                 {clip(x, 0, 1), 1.0},
                                 {sqrt(x), 2.5},
                                 {argmax(x, 0), 0.0}}) {
    EXPECT_EQ(y.rank(), 0);
    EXPECT_EQ(elements(y), Reals{value});
  }
  EXPECT_EQ(flatten(x, 0, -1).shape(), Shape{1});
  EXPECT_EQ(stack({x, x}).shape(), Shape{2});
}

TEST_F(Numerics, NothingIsPromoted) {
  const Tensor bytes = input({n}, DType::u8);
  EXPECT_EQ((bytes * 2.0).dtype(), DType::u8);
  EXPECT_EQ((input({n}, DType::f16) / n).dtype(), DType::f16);
  EXPECT_ERROR(bytes * 0.5, "0.5 is no value of u8");
  EXPECT_ERROR(bytes + 256, "256 is no value of u8");
  EXPECT_ERROR(bytes + input({n}), "one dtype, got u8[n] and f32[n]");
  EXPECT_ERROR(softmax(bytes), "needs a floating-point tensor, got u8[n]");
}

TEST_F(Numerics, WhatHasNoAnswerIsRefused) {
  EXPECT_ERROR(call("dropout", input({n}), arg("p") = 1.5), "p must be between 0 and 1");
  EXPECT_ERROR(call("dropout", input({n}), arg("is_test") = true, arg("mode") = "up"), "got \"up\"");
  EXPECT_ERROR(argmax(input({2, 0}), 1), "must not be empty");
}

}  // namespace
}  // namespace primfuse
