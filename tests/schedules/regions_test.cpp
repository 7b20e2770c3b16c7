// Branches, loops and the ops that update in place, compiled and run beside the interpreter.

#include <gmock/gmock.h>

#include "decomp/ops.h"
#include "tests/passes/plan_of.h"
#include "tests/schedules/interpret.h"
#include "tests/schedules/kernel_check.h"
#include "tests/support/compiled.h"

namespace primfuse {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::vector<DimValues> sizes(int64_t least = 0) {
  return {{{"n", least}, {"m", 3}}, {{"n", 1}, {"m", 1}}, {{"n", 2}, {"m", 17}},
          {{"n", 5}, {"m", least}}, {{"n", 5}, {"m", 8}}, {{"n", 700}, {"m", 35}}};
}

void expect_right(std::string_view inputs, std::string_view body, std::string_view outputs = "y",
                  int64_t least = 0) {
  const Graph graph = primitives_of(inputs, body, outputs);
  expect_matches_interpreter(graph, sizes(least), 1e-5);
  const std::string text = print_text(graph);
  EXPECT_EQ(print_text(parse_text(text, "again.pf").graph), text);
}

Array vector(DType dtype, const std::vector<double>& values) {
  Array array(dtype, {std::ssize(values)});
  for (int64_t i = 0; i < array.size(); ++i) array.set(i, Scalar::real(values[i]));
  return array;
}

TEST(Loops, CarrySliceAndStack) {
  expect_right("x: f32[n, m], h0: f32[m]", R"(
    scale = tanh(h0)
    h, old, y = for i in n reversed with a = h0, b = h0 * 2, row in x {
      next = tanh(a * scale + row + cast(i, f32) / 64)
      yield next, a, next - b
    })",
               "h, old, y");
}

TEST(Loops, NestAndHoldBranches) {
  expect_right("x: f32[n, m]", R"(
    y, z = for i in n with total = 0.0, row in x {
      s = for j in m with s = total, e in row {
        next = if greater_than(e, 0) { yield s * 0.5 + e } else { yield s * 0.25 }
        yield next
      }
      yield s, row * s
    })",
               "y, z");
}

TEST(Loops, StopWhenTheirConditionFails) {
  const Compiled collatz(R"(func f(x: i64[1]) -> (steps) {
    go, last, steps = for i with go = greater_than(x, 1), v = x, count = 0 while go {
      next = where(equal(remainder(v, 2), 0), v / 2, 3 * v + 1)
      yield greater_than(next, 1), next, i + 1
    }
  })");
  EXPECT_EQ(collatz(vector(DType::i64, {27})).at(0).as_integer(), 111);
  EXPECT_EQ(collatz(vector(DType::i64, {1})).at(0).as_integer(), 0);
}

TEST(Loops, PackTheirWeightsAndLeaveInvariantsOutside) {
  const Plan plan = plan_of("x: f32[n, 8], g: f32[1, 32]", R"(
    w = reshape(cast(prim.iota(1024), f32), [32, 32])
    y = for i in n with h = g { yield tanh(matmul(h, w) + exp(g)) })");
  ASSERT_EQ(plan.body.statements.size(), 2U);
  EXPECT_EQ(std::get<statement::Loop>(plan.body.statements[1].action).body.statements.size(), 1U);
  EXPECT_THAT(to_text(plan), HasSubstr("in panels"));
}

TEST(Loops, ThatNeverRunCannotFail) {
  expect_right("x: f32[n, m]",
               "y = for i in n with h = sum(x, [0]), row in x { yield h + row - gather(x, 0) }");
  const Compiled model(R"(func f(c: bool[1], x: f32[2], j: i64[1]) -> (y) {
    go, y = for i with go = c, h = [5.0] while go { yield logical_not(go), h + gather(x, j) }
  })");
  const Array x = vector(DType::f32, {1, 2});
  EXPECT_EQ(model(vector(DType::boolean, {0}), x, vector(DType::i64, {9})).at(0).as_real(), 5);
  EXPECT_EQ(model(vector(DType::boolean, {1}), x, vector(DType::i64, {1})).at(0).as_real(), 7);
}

TEST(Loops, FindTheExtentsThatChangeOrDependOnData) {
  const Plan doubling = plan_of("x: f32[n]", "y = for i in 3 with h = x { yield concat([h, h]) }");
  EXPECT_GT(stage_of(doubling.outputs[0].type.shape), 0);
  const Plan stacking = plan_of("c: bool[]", "g, y = for i in 3 with go = c while go { yield go, i }");
  EXPECT_EQ(bound_at_entry(stacking.outputs[0].type.shape[0]), 3);
}

TEST(Scans, RunBackwardsOverAFixedLengthThatIsNoWholeVectors) {
  for (const char* inputs : {"x: f32[5]", "x: f64[13]", "x: i32[100]"})
    expect_right(inputs, "y = cumsum(x, axis=0, reverse=true)");
}

TEST(Branches, ThatTheDimsDecideMayDifferInExtent) {
  expect_right("x: f32[n, m]", R"(
    y = if equal(remainder(cast(n, i64), 2), 0) {
      yield exp(reshape(x, [floor_div(n, 2), 2 * m]))
    } else {
      yield concat([x, x])
    })");
}

TEST(Branches, ThatAreKnownFoldEvenAcrossRanks) {
  const std::string_view body = "y = if equal(cast(m, i64), 1) { yield reshape(x, [-1]) } else { yield x }";
  EXPECT_THAT([&] { plan_of("x: f32[n, m]", body); }, ThrowsMessage<Error>(HasSubstr("--dim")));
  EXPECT_EQ(plan_of("x: f32[n, 5]", fmt::format("m = 5 {}", body)).outputs[0].type.rank(), 2);
  EXPECT_EQ(plan_of("x: f32[n, 1]", fmt::format("m = 1 {}", body)).outputs[0].type.rank(), 1);
}

TEST(Branches, CheckOnlyWhatTheTakenOneNeeds) {
  const Compiled model(R"(func f(c: bool[1], x: f32[n], i: i64[1]) -> (y) {
    y = if c { require 3 <= n, "too short"  yield gather(x, i) } else { yield sum(x, keepdim=true) }
  })");
  const Array far = vector(DType::i64, {9});
  const Array pair = vector(DType::f32, {1, 2});
  EXPECT_EQ(model(vector(DType::boolean, {0}), pair, far).at(0).as_real(), 3);
  EXPECT_THAT([&] { model(vector(DType::boolean, {1}), pair, far); },
              ThrowsMessage<Error>(HasSubstr("too short")));
  EXPECT_THAT([&] { model(vector(DType::boolean, {1}), vector(DType::f32, {1, 2, 3}), far); },
              ThrowsMessage<Error>(HasSubstr("out of range")));
}

TEST(Branches, ThatTheDimsRuleOutNeedNoMemory) {
  const Compiled model(R"(func f(x: f32[n]) -> (y) {
    y = if less_than(cast(n, i64), 100) { yield matmul(exp(unsqueeze(x, [1]) * x), x) } else { yield x + 1 }
  })");
  EXPECT_EQ(model(Array(DType::f32, {3})).at(0).as_real(), 0);
  EXPECT_EQ(model(Array(DType::f32, {1'000'000})).at(0).as_real(), 1);
}

TEST(Updates, ScansRunAlongEitherAxis) {
  expect_right("x: f32[n, m], k: i8[m, n]", R"(
    a = prim.scan(x - mean(x, axis=[1], keepdim=true), "maximum", 0)
    b = prim.scan(cast(x, f64), "add", 1)
    c = prim.scan(transpose(k, [1, 0]), "add", 0))",
               "a, b, c");
}

TEST(Updates, ScattersKeepTheOrderOfRepeatedIndices) {
  expect_right("x: f32[5, m], i: i32[n], u: f32[n, m], h: f16[3], v: f16[n]", R"(
    a = prim.scatter(exp(x), i, u, 0)
    b = prim.scatter(transpose(x, [1, 0]), i, transpose(u, [1, 0]), 1, "add")
    c = prim.scatter(h, i, v, 0))",
               "a, b, c");
}

TEST(Updates, AScatterChecksItsIndices) {
  const Compiled model("func f(x: f32[n], i: i64[1]) -> (y) { y = prim.scatter(x, i, [7.0], 0) }");
  EXPECT_EQ(model(vector(DType::f32, {1, 2}), vector(DType::i64, {-2})), vector(DType::f32, {7, 2}));
  EXPECT_THAT([&] { model(vector(DType::f32, {1, 2}), vector(DType::i64, {2})); },
              ThrowsMessage<Error>(HasSubstr("out of range")));
}

TEST(Sorting, IsStableForBothWidthsOfKey) {
  expect_right("a: i32[n, m], b: f64[m, n]", R"(
    y = prim.sort(cast(a, u32), min(m, 9))
    z = prim.sort(prim.bitcast(b, u64), n))",
               "y, z");
}

TEST(Sorting, PutsNanLastAndTiesZeros) {
  constexpr double inf = std::numeric_limits<double>::infinity();
  Graph graph;
  const Tensor x = graph.input("x", {DType::f32, {7}});
  graph.output("up", std::get<1>(topk(x, 7, 0, false)));
  graph.output("down", std::get<1>(topk(x, 5)));
  const auto orders = Compiled(graph).run({vector(DType::f32, {0, -std::nan(""), -0.0, inf, -inf, -1, 0})});
  EXPECT_EQ(orders[0], vector(DType::i64, {4, 5, 0, 2, 6, 3, 1}));
  EXPECT_EQ(orders[1], vector(DType::i64, {1, 3, 0, 2, 6}));
}

TEST(Sizes, ThroughRealsRoundAsAKernelWould) {
  const std::string_view source = R"(func f(x: u8[n]) -> (a, b) {
    a = full([dim(cast(n, f32) * 0.7)], 1, u8)
    b = full(reshape(cast(ceil(sqrt(cast(shape(x), f64) / 3)), i32), [1]), 1, u8)
  })";
  const Program program = parse_text(source, "test.pf");
  const Compiled model(parse_text(print_text(decompose(program.graph, program.rules)), "again.pf"));
  // 0.7f is below 0.7, and yet its product with 10 rounds to 7.
  for (const int n : {0, 1, 10, 27, 30, 90, 1001}) {
    const std::vector<Array> results = model.run({Array(DType::u8, {n})});
    EXPECT_EQ(results[0].size(), static_cast<int64_t>(static_cast<float>(n) * 0.7F)) << n;
    EXPECT_EQ(results[1].size(), std::ceil(std::sqrt(n / 3.0))) << n;
  }
}

TEST(Sizes, ThroughNarrowIntegersAreCheckedWhileValuesWrap) {
  const Compiled value("func f(x: u8[n]) -> (y) { y = cast(cast(shape(x), i8) * 2, i64) }");
  EXPECT_EQ(value(Array(DType::u8, {100})).at(0).as_integer(), -56);
  const Compiled size("func f(x: u8[n]) -> (y) { y = full(cast(shape(x), i8) * 2, 1, u8) }");
  EXPECT_EQ(size(Array(DType::u8, {63})).size(), 126);
  EXPECT_THAT([&] { size(Array(DType::u8, {64})); }, ThrowsMessage<Error>(HasSubstr("overflows")));
}

}  // namespace
}  // namespace primfuse
