#include "tests/ir/helpers.h"

namespace primfuse {
namespace {

using TypeRule = GraphTest;
using KnownData = GraphTest;
using Evaluate = GraphTest;
using Graphs = GraphTest;

std::string type_of(Tensor x) { return to_text(x.type()); }

TEST_F(TypeRule, Sources) {
  EXPECT_EQ(type_of(prim::full(graph, {n, 2}, Scalar::real(1, DType::f16))), "f16[n, 2]");
  EXPECT_EQ(type_of(prim::full(graph, {}, n)), "i64[]");
  EXPECT_EQ(type_of(prim::iota(graph, n - 1)), "i64[n - 1]");
  EXPECT_EQ(checks(), "0 <= n - 1");
  EXPECT_ERROR(prim::iota(graph, -1), "negative extent");
  EXPECT_ERROR(input({65536, 65536}), "elements");
  EXPECT_ERROR(input(Shape(max_rank + 1, 1)), "axes");
}

TEST_F(TypeRule, ElementwiseAndCast) {
  const Tensor x = input({n});
  EXPECT_EQ(type_of(prim::elementwise(ScalarOp::less_than, {x, x})), "bool[n]");
  EXPECT_EQ(type_of(prim::cast(x, DType::u8)), "u8[n]");
  EXPECT_ERROR(prim::elementwise(ScalarOp::add, {x}), "takes 2 operands");
  EXPECT_ERROR(prim::elementwise(ScalarOp::add, {x, input({n, 1})}), "one shape");
  EXPECT_ERROR(prim::elementwise(ScalarOp::exp, {input({n}, DType::i32)}), "exp does not take i32[n]");
  EXPECT_ERROR(prim::elementwise(ScalarOp::where, {x, x, x}), "must be bool");
  EXPECT_EQ(type_of(prim::elementwise(ScalarOp::add, {x, input({5})})), "f32[5]");
  EXPECT_EQ(checks(), "n == 5");
}

TEST_F(TypeRule, Views) {
  const Tensor x = input({n, 1, 6});
  EXPECT_EQ(type_of(prim::reshape(x, {2 * n, 3})), "f32[2 * n, 3]");
  EXPECT_EQ(type_of(prim::transpose(x, {2, 0, 1})), "f32[6, n, 1]");
  EXPECT_EQ(type_of(prim::expand(x, {n, m, 6})), "f32[n, m, 6]");
  EXPECT_EQ(type_of(prim::slice(x, {0, 0, 5}, {1, 1, -2}, {n, 1, 3})), "f32[n, 1, 3]");
  EXPECT_EQ(checks(), "");
  EXPECT_ERROR(prim::reshape(x, {7}), "cannot reshape f32[n, 1, 6] to [7]");
  EXPECT_ERROR(prim::transpose(x, {0, 0, 1}), "no order");
  EXPECT_ERROR(prim::expand(x, {n, 1, 7}), "cannot expand");
  EXPECT_ERROR(prim::slice(x, {0, 0, 4}, {1, 1, 1}, {n, 1, 3}), "ends beyond axis 2");
  EXPECT_ERROR(prim::slice(x, {0, 0, 1}, {1, 1, -1}, {n, 1, 3}), "starts before axis 2");
}

TEST_F(TypeRule, ConcatAndGather) {
  const Tensor x = input({n, 4});
  EXPECT_EQ(type_of(prim::concat({x, input({m, 4})}, 0)), "f32[m + n, 4]");
  EXPECT_EQ(type_of(prim::gather(x, input({m, 2}, DType::i32), 0)), "f32[m, 2, 4]");
  EXPECT_ERROR(prim::concat({x, input({n, 5})}, 0), "cannot join");
  EXPECT_ERROR(prim::concat({x, x}, 2), "no axis 2");
  EXPECT_ERROR(prim::gather(x, x, 0), "indices must be integers");
}

TEST_F(TypeRule, ReduceAndDot) {
  const Tensor x = input({n, 3, 4});
  EXPECT_EQ(type_of(prim::reduce(ScalarOp::maximum, x, {0, 2})), "f32[1, 3, 1]");
  EXPECT_EQ(type_of(prim::dot(x, input({n, 4, m}), 1, 1)), "f32[n, 3, m]");
  EXPECT_EQ(type_of(prim::dot(x, input({3, 4}), 0, 2)), "f32[n]");
  EXPECT_ERROR(prim::reduce(ScalarOp::add, x, {2, 0}), "must ascend");
  EXPECT_ERROR(prim::reduce(ScalarOp::subtract, x, {0}), "cannot reduce");
  EXPECT_ERROR(prim::reduce(ScalarOp::add, input({n}, DType::f16), {0}), "cast it to f32");
  EXPECT_ERROR(prim::dot(x, input({5, 2}), 0, 1), "cannot contract f32[n, 3, 4] with f32[5, 2]: 4 != 5");
}

TEST_F(KnownData, FollowsElementsAndIntegerArithmetic) {
  const Tensor pair = prim::concat({prim::full(graph, {1}, n), vector({6}, DType::i64)}, 0);
  EXPECT_EQ(prim::slice(pair, {1}, {-1}, {2}).data(), (Shape{6, n}));
  EXPECT_EQ(prim::gather(pair, vector({-2}, DType::i64), 0).data(), Shape{n});
  EXPECT_EQ(prim::elementwise(ScalarOp::multiply, {pair, pair}).data(), (Shape{n * n, 36}));
  EXPECT_EQ(prim::reduce(ScalarOp::multiply, pair, {0}).data(), Shape{6 * n});
  EXPECT_EQ(prim::cast(pair, DType::i32).data(), (Shape{n, 6}));
}

TEST_F(KnownData, StopsWhereItWouldNotBeExact) {
  const Tensor size = prim::full(graph, {1}, n);
  EXPECT_FALSE(prim::cast(size, DType::f32).data());
  EXPECT_EQ(prim::cast(size, DType::boolean).data(), Shape{min(size.data()->front(), 1)});
  EXPECT_FALSE(prim::elementwise(ScalarOp::exp, {vector({2, 3})}).data());
  EXPECT_FALSE(prim::elementwise(ScalarOp::divide, {vector({3, 4}), vector({2, 4})}).data());
  EXPECT_FALSE(prim::elementwise(ScalarOp::negate, {vector({0, 1})}).data());
  EXPECT_EQ(prim::cast(vector({300, 1}, DType::i64), DType::u8).data(), (Shape{44, 1}));
}

TEST_F(KnownData, UniformValuesNeedNoConstantShape) {
  const Tensor half = prim::full(graph, {n, 1}, Scalar::real(0.5));
  const Tensor sum = prim::elementwise(ScalarOp::add, {half, half});
  EXPECT_EQ(prim::expand(sum, {n, m}).uniform(), Scalar::real(1));
  EXPECT_FALSE(prim::elementwise(ScalarOp::exp, {half}).uniform());
}

TEST_F(Evaluate, MovesElements) {
  const Tensor x = constant({2, 3}, {.5, 1, 2, 3, 4, 5});
  EXPECT_EQ(elements(prim::transpose(x, {1, 0})), (Reals{.5, 3, 1, 4, 2, 5}));
  EXPECT_EQ(elements(prim::slice(x, {1, 2}, {-1, -2}, {2, 2})), (Reals{5, 3, 2, .5}));
  EXPECT_EQ(elements(prim::expand(constant({2, 1}, {.5, 1}), {2, 2})), (Reals{.5, .5, 1, 1}));
  EXPECT_EQ(elements(prim::concat({constant({2, 1}, {8, 9}), constant({2, 0}, {}), x}, 1)),
            (Reals{8, .5, 1, 2, 9, 3, 4, 5}));
  EXPECT_EQ(elements(prim::gather(x, vector({-1, 0}, DType::i8), 1)), (Reals{2, .5, 5, 3}));
  EXPECT_ERROR(elements(prim::gather(x, vector({3}, DType::i64), 1)), "index 3 is out of range");
}

TEST_F(Evaluate, ReducesAndContracts) {
  const Tensor x = constant({2, 3}, {.5, 1, 2, 3, 4, 5});
  EXPECT_EQ(elements(prim::reduce(ScalarOp::add, x, {0})), (Reals{3.5, 5, 7}));
  EXPECT_EQ(elements(prim::reduce(ScalarOp::minimum, constant({0}, {}, DType::i8), {0})), Reals{127});
  EXPECT_EQ(elements(prim::dot(x, x, 1, 1)), (Reals{5.25, 50}));
  EXPECT_EQ(elements(prim::dot(x, prim::transpose(x, {1, 0}), 0, 1)), (Reals{5.25, 15.5, 15.5, 50}));
}

TEST_F(Evaluate, DeclinesWhatIsKnownOnlyAtRunTime) {
  EXPECT_FALSE(constant_value(prim::cast(input({2}), DType::f64)));
  EXPECT_FALSE(constant_value(prim::iota(graph, n)));
  EXPECT_FALSE(constant_value(prim::full(graph, {1}, n)));
}

TEST_F(Graphs, OriginsLeadErrorsAndChecks) {
  const Tensor x = input({n});
  EXPECT_ERROR(graph.with_origin("a.pf:3", [&] { prim::transpose(x, {1}); }), "a.pf:3: [1] is no order");
  const Tensor y = graph.with_origin("a.pf:4", [&] { return prim::reshape(x, {2, 2}); });
  EXPECT_EQ(y.node().origin, "a.pf:4");
  EXPECT_THAT(graph.constraints().checks()[0].message, testing::StartsWith("a.pf:4: cannot reshape"));
}

TEST_F(Graphs, RebuildingKeepsPortsAndDropsDeadNodes) {
  const Tensor x = input({n});
  input({m});
  prim::cast(x, DType::i8);
  graph.output("y", prim::reshape(x, {4}));
  const Graph copy = rebuild(graph, [&](Graph& into, NodeId id, const Tensors& operands) {
    return into.add(graph[id].op, operands);
  });
  EXPECT_EQ(copy.size(), 3);
  EXPECT_EQ(copy.free_dims(), (Shape{n, m}));
  EXPECT_EQ(joined(copy.constraints().checks()), "n == 4");
}

TEST_F(Graphs, AConstantInputPinsItsDims) {
  graph = Graph("bound", {{}, {{"w", Array(DType::f32, {3, 5})}}});
  graph.input("before", {DType::f32, {n}});
  EXPECT_TRUE(graph.input("w", {DType::f32, {n, m}}).node().is<Constant>());
  graph.input("after", {DType::f32, {2 * m}});
  EXPECT_EQ(graph.inputs()[0].type.shape, Shape{3});
  EXPECT_EQ(graph.inputs()[1].type.shape, Shape{10});
  EXPECT_EQ(checks(), "");
  EXPECT_NO_THROW(graph.check_bindings_used());
}

TEST_F(Graphs, BindingsMustFitTheModel) {
  graph = Graph("bound", {{{"batch", {2, 2}}}, {{"w", Array(DType::f32, {3, 5})}}});
  EXPECT_ERROR(graph.input("w", {DType::f32, {n, n}}), "its constant is f32[3, 5]");
  EXPECT_THROW(graph.check_bindings_used(), UsageError);
  EXPECT_EQ(graph.dim("batch"), 2);
}

}  // namespace
}  // namespace primfuse
