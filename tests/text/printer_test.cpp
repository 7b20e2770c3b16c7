#include <random>

#include "decomp/ops.h"
#include "frontends/npy.h"
#include "tests/decomp/rule_case.h"
#include "tests/text/text_fixture.h"

namespace primfuse {
namespace {

using testing::HasSubstr;
using testing::Not;

class Print : public TextTest {
 protected:
  /// Expects that the text reads back as a graph that prints the same, and gives that graph's program.
  Program round_trip(const Graph& graph, const Rules& rules = standard_rules()) const {
    const std::string text = print_text(graph, {folder, &rules});
    Program reread = parse(text);
    EXPECT_EQ(print_text(reread.graph, {folder, &reread.rules}), text);
    return reread;
  }

  /// The array that a graph of this one constant has after a round trip.
  Array reread(const Array& array) const {
    Graph graph;
    graph.output("y", prim::constant(graph, array));
    return evaluate_graph(round_trip(graph).graph, {})[0];
  }
};

TEST_F(Print, NotesTypesAndKnownData) {
  const Program program = parse(R"(func f(x: f32[n, 6], w: f32[m, 1]) -> (y, v) {
    unused = exp(x)
    z, mu, v = layer_norm(x, none, w, epsilon=0.5)
    y = reshape(softmax(z, axis=-1), shape(x) * [2, 1] / [1, 2])
  })");
  const std::string message = quoted_text(program.graph.constraints().checks()[0].message);
  EXPECT_EQ(print_text(program.graph), R"(version 1

func f(x: f32[n, 6], w: f32[m, 1]) -> (y, v) {
  require m in [n, 1], )" + message + R"(
  v0, _, v = layer_norm(x, bias=w, epsilon=0.5)  # f32[n, 6], f32[n]
  v1 = softmax(v0)  # f32[n, 6]
  v2 = shape(x)  # i64[2] = [n, 6]
  v3 = multiply(v2, [2, 1])  # i64[2] = [2 * n, 6]
  v4 = divide(v3, [1, 2])  # i64[2] = [2 * n, 3]
  y = reshape(v1, v4)  # f32[2 * n, 3]
}
)");
}

TEST_F(Print, EveryRuleRoundTripsBeforeAndAfterDecomposition) {
  for (const RuleCase& rule : rule_cases()) {
    SCOPED_TRACE(rule.name);
    for (const DType dtype : {rule.dtypes.front(), rule.dtypes.back()}) {
      const Graph whole = rule.graph(dtype);
      const Graph lowered = decompose(whole, standard_rules());
      const std::vector<Array> inputs = rule.random_inputs(dtype, 2, 5);
      const std::vector<Array> expected = evaluate_graph(lowered, inputs);
      EXPECT_TRUE(evaluate_graph(primitives(round_trip(whole)), inputs) == expected);
      EXPECT_TRUE(evaluate_graph(round_trip(lowered).graph, inputs) == expected);
    }
  }
}

TEST_F(Print, FuncsThatAreStillCalledComeAlong) {
  write_npy(folder / "w.npy", array_of(DType::f32, {1}, {3}));
  const Program program = parse(R"(
    func idle(x: f32[n]) -> (x) {}
    func inner(x: f32[n]) -> (y) { y = x * load("w.npy") }
    func outer(x: f32[n]) -> (y) { y = inner(x) + 1 }
    func f(x: f32[n]) -> (y) { y = outer(x) })");
  const std::string text = print_text(program.graph, {{}, &program.rules});
  EXPECT_THAT(text, Not(HasSubstr("idle")));
  const Program elsewhere = parse_text(text, folder / "other" / "m.pf");
  EXPECT_EQ(elements(evaluate_graph(primitives(elsewhere), {array_of(DType::f32, {1}, {2})})[0]), Reals{7});

  const Graph kept = decompose(program.graph, program.rules, {"inner"});
  EXPECT_EQ(round_trip(kept, program.rules).rules.find("outer"), nullptr);
  EXPECT_THAT(print_text(primitives(program), {{}, &program.rules}), Not(HasSubstr("inner")));
}

TEST_F(Print, AwkwardNamesSurvive) {
  Graph graph("my model");
  const Dim past = graph.dim("past + 1");
  const Tensor x = graph.input("in/put:0 \"\\\n#", {DType::f32, {past, graph.dim("f32")}});
  const Tensor named_as_dim = graph.input("past + 1", {DType::f32, {}});
  const Tensor numbered = graph.input("v0", {DType::f32, {graph.dim("nan"), graph.dim("_")}});
  const Tensor y = call("add", call("multiply", x, named_as_dim), past);
  for (const char* name : {"require", "none", "", "v0", "require"}) graph.output(name, y);
  graph.output("as", numbered);
  graph.output("past + 1", named_as_dim);
  graph.output("variance", *call_all("layer_norm", x)[2]);

  for (const Graph& stage : {graph, decompose(graph, standard_rules())}) {
    const Graph again = round_trip(stage).graph;
    EXPECT_EQ(again.name(), "my model");
    EXPECT_EQ(again.free_dims(), graph.free_dims());
    EXPECT_TRUE(std::ranges::equal(again.inputs(), graph.inputs(), {}, &Port::name, &Port::name));
    EXPECT_TRUE(std::ranges::equal(again.outputs(), graph.outputs(), {}, &Port::name, &Port::name));
  }
}

TEST_F(Print, DimsConstraintsAndBoundsSurvive) {
  Graph graph("f", {{{"k", {2, 512}}}, {}});
  const auto vector = [&](const char* name, const Dim& extent) {
    return graph.input(name, {DType::f32, {extent}});
  };
  const Tensors x = {vector("a", graph.dim("n")), vector("b", graph.dim("m")), vector("c", graph.dim("p")),
                     vector("d", 2 * graph.dim("k") + 1)};
  graph.output("sum", x[0] + x[1] + x[2]);
  graph.output("cut", slice(x[0], {0}, {-5}, {x[3].dim(0)}, {2}));
  graph.output("least", full(graph, {}, std::numeric_limits<int64_t>::min(), DType::i64));
  const Graph again = round_trip(graph).graph;
  EXPECT_EQ(joined(again.constraints().checks()), joined(graph.constraints().checks()));
  EXPECT_TRUE(std::ranges::equal(again.outputs(), graph.outputs(), {}, &Port::type, &Port::type));
  EXPECT_EQ(again.free_dims().back().range(), (Range{2, 512}));
}

TEST_F(Print, ConstantsKeepTheirBits) {
  std::mt19937 random(0);
  for (const DTypeInfo& type : dtypes) {
    for (const int size : {0, 1, 8, 8, 8, 32, 100}) {
      Array array(type.dtype, {size, 2});
      for (std::byte& byte : array.bytes())
        byte = std::byte(random() % (type.dtype == DType::boolean ? 2 : 256));
      // .npy holds bf16 as f32, which keeps no NaN's payload.
      if (type.dtype == DType::bf16 && size == 100) array = array.cast(DType::f32).cast(DType::bf16);
      EXPECT_TRUE(reread(array) == array) << array.type();
    }
    const Array edges = Array::of(type.dtype, {4},
                                  {{Scalar::lowest(type.dtype), Scalar::highest(type.dtype),
                                    Scalar::real(-0.0), Scalar::real(std::nan(""))}});
    EXPECT_TRUE(reread(edges) == edges) << edges.type();
  }
  Array payload(DType::f32, {1});
  std::ranges::fill(payload.bytes(), std::byte{0xff});
  EXPECT_TRUE(reread(payload) == payload);
}

TEST_F(Print, LargeConstantsAreElidedWithoutAFolder) {
  Graph graph;
  graph.output("y", prim::constant(graph, Array(DType::f32, {30, 40})));
  EXPECT_THAT(print_text(graph), HasSubstr("y = elided(shape=[30, 40], dtype=f32)"));
  EXPECT_THAT(print_text(graph, {folder / "new"}), HasSubstr("y = load(\"f32_30x40_"));
}

}  // namespace
}  // namespace primfuse
