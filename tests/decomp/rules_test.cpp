#include "decomp/decompose.h"
#include "decomp/ops.h"
#include "tests/ir/helpers.h"

namespace primfuse {
namespace {

std::tuple<Tensor, std::optional<Tensor>> blend(const Tensors& parts, std::optional<Tensor> bias,
                                                double weight, const Ints& axes, bool with_total) {
  const Tensor mixed = bias ? add_n(parts) * weight + *bias : add_n(parts) * weight;
  return {mixed, with_total ? std::optional(sum(mixed, axes)) : std::nullopt};
}

Tensor attend(Tensor x) { return call("relu", call("softmax", x)); }

class Glue : public GraphTest {
 protected:
  Glue() {
    rules.add("blend", blend, "parts", "bias", arg("weight") = 0.5, arg("axis") = Ints{},
              arg("with_total") = false);
    rules.add("attend", attend, "x");
  }

  template <typename... Args>
  Graph::Results run(const char* rule, const Args&... arguments) {
    return rules.call(graph, rule, {glue::as_argument(arguments)...});
  }

  Rules rules = standard_rules();
  Tensor x = input({n, 4});
};

TEST_F(Glue, TheDeclarationGivesTheSignature) {
  EXPECT_EQ(
      rules.find("blend")->signature(),
      "blend(parts: [Tensor], bias: Tensor?, weight: real = 0.5, axis: [int] = [], with_total: bool = false)"
      " -> Tensor, Tensor?");
  EXPECT_EQ(rules.find("full")->signature(),
            "full(shape: [dim], value: Tensor|number, dtype: dtype = f32) -> Tensor");
  EXPECT_EQ(standard_rules().find("blend"), nullptr);
}

TEST_F(Glue, ACallIsOneNodeWithTypedResults) {
  const Graph::Results results = run("blend", Tensors{x, x}, arg("axis") = 1, arg("with_total") = true);
  EXPECT_EQ(graph.size(), 4);
  EXPECT_EQ(results[0]->shape(), (Shape{n, 4}));
  EXPECT_EQ(results[1]->shape(), Shape{n});
  EXPECT_EQ(run("blend", x)[1], std::nullopt);
}

TEST_F(Glue, OperandsAndAttributesReachTheFunction) {
  const Tensor v = vector({1, 2});
  graph.output("y", *run("blend", Tensors{v, v, v}, vector({10, 20}), 2)[0]);
  EXPECT_EQ(elements(evaluate_graph(decompose(graph, rules), {Array(DType::f32, {0, 4})})[0]),
            (Reals{16, 32}));
}

TEST_F(Glue, AttributesMayArriveAsKnownTensors) {
  const Graph::Results results =
      run("blend", x, std::nullopt, constant({}, {0.25}), vector({0}, DType::i32), true);
  EXPECT_EQ(results[1]->shape(), Shape{4});
  graph.output("y", *results[1]);
  EXPECT_EQ(op_names(decompose(graph, rules)), "full multiply reduce reshape");
  EXPECT_ERROR(run("blend", x, arg("axis") = input({1}, DType::i64)),
               "blend: axis must be [int], got i64[1], whose elements are not known at compile time");
}

TEST_F(Glue, BadCallsSayWhatWasNeededAndWhatCame) {
  EXPECT_ERROR(run("softmax"),
               "softmax: lacks the argument x of softmax(x: Tensor, axis: int = -1) -> Tensor");
  EXPECT_ERROR(run("softmax", x, 1, 2), "got 3 arguments, too many");
  EXPECT_ERROR(run("softmax", x, arg("dim") = 1), "there is no argument dim in softmax(");
  EXPECT_ERROR(run("softmax", x, 1, arg("axis") = 1), "got the argument axis twice");
  EXPECT_ERROR(run("softmax", arg("axis") = 1, x), "argument 2 needs a name");
  EXPECT_ERROR(run("softmax", x, 0.5), "axis must be int, got 0.5");
  EXPECT_ERROR(run("softmax", x, n), "axis must be int, got n");
  EXPECT_ERROR(run("softmax", std::nullopt), "x must be Tensor, got none");
  EXPECT_ERROR(run("blend", ArgValue::List{x, "y"}), "parts must be [Tensor], got [f32[n, 4], \"y\"]");
  EXPECT_ERROR(run("blend", x, arg("with_total") = 2), "with_total must be bool, got 2");
  EXPECT_ERROR(run("nothing", x), "no rule is called nothing");
}

TEST_F(Glue, DecomposingReachesRulesInsideRules) {
  graph.output("y", *run("attend", x)[0]);
  EXPECT_EQ(op_names(decompose(graph, rules, {"attend"})), "attend");
  EXPECT_EQ(op_names(decompose(graph, rules, {"softmax"})), "softmax full maximum");
  EXPECT_THAT(op_names(decompose(graph, rules)), testing::StartsWith("reduce"));
  EXPECT_THROW(decompose(graph, rules, {"softmux"}), UsageError);
  EXPECT_ERROR(decompose(graph, standard_rules()), "no rule is called attend");
}

TEST_F(Glue, AReplacementNeedNotTakeTheParametersThatARuleHasGained) {
  rules.add("round", floor, "x");
  graph.output("y", call("round", x));
  EXPECT_EQ(op_names(decompose(graph, rules)), "floor");
  graph.output("z", call("round", x, 2));
  EXPECT_ERROR(decompose(graph, rules), "there is no argument decimals");
}

TEST_F(Glue, ARuleWithOtherParametersOnlySharesTheName) {
  rules.add("celu", floor, "x");
  graph.output("standard", call("celu", x));
  const std::string standard = op_names(decompose(graph, standard_rules()));
  EXPECT_EQ(op_names(decompose(graph, rules)), standard);
  graph.output("own", *rules.call(graph, "celu", {{"", x}})[0]);
  EXPECT_EQ(op_names(decompose(graph, rules)), standard + " floor");
}

TEST_F(Glue, DecomposingChecksEachRulesResults) {
  graph.output("y", graph.with_origin("node 7", [&] { return call("relu", x); }));
  rules.add("relu", +[](Tensor v) { return std::tuple(v, v); }, "x");
  EXPECT_ERROR(decompose(graph, rules), "node 7: the rule relu must give 1 results, and gave 2");
  rules.add("relu", +[](Tensor v) { return cast(v, DType::f64); }, "x");
  EXPECT_ERROR(decompose(graph, rules), "must be f32[n, 4], and is f64[n, 4]");
  rules.add("relu", +[](Tensor v) { return concat({v, v}, 1); }, "x");
  EXPECT_ERROR(decompose(graph, rules), "must be f32[n, 4], and is f32[n, 8]");
  rules.add("relu", +[](Tensor) { return std::optional<Tensor>(); }, "x");
  EXPECT_ERROR(decompose(graph, rules), "and is empty");
}

}  // namespace
}  // namespace primfuse
