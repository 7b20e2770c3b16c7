#include "frontends/onnx/proto/local_functions.h"

#include "frontends/onnx/proto/model_file.h"
#include "tests/onnx/protos.h"

namespace primfuse {
namespace {

using onnx::AttributeProto;
using onnx::FunctionProto;
using onnx::NodeProto;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

/// Functions have names in lower case, and the domain "my".
class LocalFunctions : public testing::Test {
 protected:
  LocalFunctions() { model_.add_opset_import()->set_version(18); }

  template <typename Body>
  static NodeProto& call(Body& body, const std::string& function, const Names& inputs, const Names& outputs) {
    NodeProto& node = add_node(body, function, inputs, outputs);
    node.set_domain("my");
    return node;
  }

  FunctionProto& define(const std::string& name, const Names& inputs = {"x"}, const Names& outputs = {"y"},
                        int opset = 18) {
    FunctionProto& function = *model_.add_functions();
    function.set_name(name);
    function.set_domain("my");
    function.add_opset_import()->set_version(opset);
    for (const std::string& input : inputs) function.add_input(input);
    for (const std::string& output : outputs) function.add_output(output);
    return function;
  }

  /// f0 calls f1 `calls` times, which calls f2, and so on. Returns the last function, whose body is empty.
  FunctionProto& define_chain(int length, int calls) {
    call(graph_, "f0", {"a"}, {"b"});
    for (int level = 0; level < length; ++level) {
      FunctionProto& function = define(fmt::format("f{}", level));
      for (int i = 0; i < calls; ++i)
        call(function, fmt::format("f{}", level + 1), {"x"}, {i == 0 ? "y" : ""});
    }
    return define(fmt::format("f{}", length));
  }

  std::string inlined() const { return listing(inline_local_functions(model_).graph()); }
  std::string error() const {
    return error_of([&] { inlined(); });
  }

  onnx::ModelProto model_;
  onnx::GraphProto& graph_ = *model_.mutable_graph();
};

TEST_F(LocalFunctions, NestedNodesAndValuesAreNamedByTheirPath) {
  FunctionProto& outer = define("outer");
  call(outer, "inner", {"x"}, {"t"}).set_name("first");
  call(outer, "inner", {"t"}, {"y"});
  FunctionProto& inner = define("inner");
  add_node(inner, "Neg", {"x"}, {"t"}).set_name("flip");
  add_node(inner, "Exp", {"t"}, {"y"});
  call(graph_, "outer", {"a"}, {"b"}).set_name("block");

  EXPECT_EQ(inlined(),
            "block/first/t = Neg(a); block/t = Exp(block/first/t); "
            "block/inner_1/t = Neg(block/t); b = Exp(block/inner_1/t)");
  const onnx::ModelProto result = inline_local_functions(model_);
  EXPECT_EQ(result.graph().node(0).name(), "block/first/flip");
  EXPECT_EQ(result.graph().node(3).name(), "block/inner_1/Exp_1");
  EXPECT_TRUE(result.functions().empty());
}

TEST_F(LocalFunctions, NewNamesAvoidTheModelsAndEachOther) {
  FunctionProto& f = define("f");
  add_node(f, "Neg", {"x"}, {"t"});
  add_node(f, "Exp", {"t"}, {"y"});
  call(graph_, "f", {"a"}, {"n/t"}).set_name("n");
  call(graph_, "f", {"n/t"}, {"b"}).set_name("n");
  EXPECT_EQ(inlined(), "n/t_2 = Neg(a); n/t = Exp(n/t_2); n/t_3 = Neg(n/t); b = Exp(n/t_3)");
}

TEST_F(LocalFunctions, AReferenceTakesTheCallsValueOrTheDefaultOrNothing) {
  FunctionProto& f = define("f");
  NodeProto& node = add_node(f, "Op", {"x"}, {"y"});
  for (const std::string name : {"given", "default", "absent"})
    add_attribute(node, name).set_ref_attr_name("my_" + name);
  for (const char* name : {"my_given", "my_default"}) {
    AttributeProto& fallback = *f.add_attribute_proto();
    fallback.set_name(name);
    fallback.set_i(7);
  }
  add_attribute(call(define("g"), "f", {"x"}, {"y"}), "my_given").set_ref_attr_name("passed");
  add_attribute(call(graph_, "g", {"a"}, {"b"}), "passed").set_i(3);
  call(graph_, "g", {"b"}, {"c"});
  EXPECT_EQ(inlined(), "b = Op(a) given=3 default=7; c = Op(b) given=7 default=7");
}

TEST_F(LocalFunctions, TheOverloadChoosesTheBody) {
  add_node(define("f"), "Neg", {"x"}, {"y"});
  add_node(define("f"), "Abs", {"x"}, {"y"});
  call(graph_, "f", {"a"}, {"b"}).set_overload("second");
  call(graph_, "f", {"b"}, {"c"});
  EXPECT_THAT(error(), HasSubstr("two functions are called \"f\""));
  model_.mutable_functions(1)->set_overload("second");
  EXPECT_EQ(inlined(), "b = Abs(a); c = Neg(b)");
}

TEST_F(LocalFunctions, InputsAndOutputsMayBeLeftOut) {
  FunctionProto& f = define("f", {"x", "low", "high"}, {"t", "y"});
  add_node(f, "Clip", {"x", "low", "high"}, {"t"});
  add_node(f, "Neg", {"t"}, {"y"});
  call(graph_, "f", {"a", "", "h"}, {"", "b"});
  call(graph_, "f", {"a"}, {"c"});
  EXPECT_EQ(inlined(), "f_0/t = Clip(a, , h); b = Neg(f_0/t); c = Clip(a, , ); f_1/y = Neg(c)");
}

TEST_F(LocalFunctions, AnOutputMayBeAnInputOrComeTwice) {
  add_node(define("f", {"x"}, {"x", "y", "y"}), "Neg", {"x"}, {"y"});
  call(graph_, "f", {"a"}, {"b", "c", "d"});
  EXPECT_EQ(inlined(), "c = Neg(a); b = Identity(a); d = Identity(c)");
}

TEST_F(LocalFunctions, SubgraphsCaptureShadowAndCall) {
  add_node(define("inner", {"p", "q"}), "Add", {"p", "q"}, {"y"});
  NodeProto& loop = add_node(define("f", {"x", "w"}), "Loop", {"x"}, {"y"});
  call(add_subgraph(loop, {"x"}, {"z"}), "inner", {"x", "w"}, {"z"});
  NodeProto& branch = add_node(graph_, "If", {"c"}, {"d"});
  call(add_subgraph(branch, {}, {"e"}), "f", {"a", "b"}, {"e"});
  EXPECT_EQ(inlined(), "d = If(c) body={ -> e: e = Loop(a) body={f_0/x -> f_0/z: f_0/z = Add(f_0/x, b)}}");
}

TEST_F(LocalFunctions, AGraphFromTheCallerKeepsItsNamesAndMayCallTheFunction) {
  add_attribute(add_node(define("f"), "If", {"x"}, {"y"}), "body").set_ref_attr_name("body");
  call(add_subgraph(call(graph_, "f", {"a"}, {"b"}), {}, {"y"}), "f", {"x"}, {"y"});
  EXPECT_EQ(inlined(), "b = If(a) body={ -> y: y = If(x)}");
}

TEST_F(LocalFunctions, OneOpsetIsFoundThatKeepsEveryMeaning) {
  add_node(define("f", {"x"}, {"y"}, 11), "Softmax", {"x"}, {"y"});
  call(graph_, "f", {"a"}, {"b"});
  add_node(graph_, "Relu", {"b"}, {"c"});
  EXPECT_EQ(default_opset(inline_local_functions(model_)), 11);

  add_node(graph_, "Softmax", {"c"}, {"d"});
  EXPECT_THAT(error(),
              StartsWith("Softmax (node \"f_0/Softmax_0\"): its function has opset 11 and the model has 18"));
}

TEST_F(LocalFunctions, TheModelNeedsNoStandardOpsetOfItsOwn) {
  model_.mutable_opset_import(0)->set_domain("my");
  add_node(define("f"), "Relu", {"x"}, {"y"});
  call(graph_, "f", {"a"}, {"b"});
  EXPECT_EQ(default_opset(inline_local_functions(model_)), 18);
}

TEST_F(LocalFunctions, ACallMustFitAndABodyMustBeClosed) {
  add_node(define("f"), "Add", {"x", "a"}, {"y"});
  NodeProto& node = call(graph_, "f", {"a"}, {"b"});
  EXPECT_THAT(error(), StartsWith("f (node \"f_0\"): the function needs the value \"a\""));
  node.add_output("c");
  EXPECT_THAT(error(), HasSubstr("lists 2 outputs, but the function has 1"));
  node.add_input("a");
  EXPECT_THAT(error(), HasSubstr("lists 2 inputs, but the function has 1"));
}

TEST_F(LocalFunctions, RecursionIsRefusedWithItsCycle) {
  call(define_chain(2, 1), "f1", {"x"}, {"y"});
  EXPECT_EQ(error(), "f0 (node \"f0_0\"): functions cannot be recursive, got f1 -> f2 -> f1");
}

TEST_F(LocalFunctions, DepthIsLimited) {
  add_node(define_chain(5000, 1), "Neg", {"x"}, {"y"});
  EXPECT_THAT(error(), HasSubstr("may nest 100 deep"));
}

TEST_F(LocalFunctions, ExponentialGrowthIsRefused) {
  add_node(define_chain(60, 2), "Neg", {"x"}, {"y"});
  EXPECT_THAT(error(), AllOf(StartsWith("f0 (node \"f0_0\")"), HasSubstr("here they add more")));
}

TEST_F(LocalFunctions, CopiesOfALargeConstantAreRefused) {
  NodeProto& constant = add_node(define_chain(12, 2), "Constant", {}, {"y"});
  add_attribute(constant, "value").mutable_t()->set_raw_data(std::string(1'000'000, 'w'));
  EXPECT_THAT(error(), HasSubstr("here they add more"));
}

TEST_F(LocalFunctions, BringTheOpsetsOfOtherDomains) {
  call(graph_, "f", {"a"}, {"b"});
  FunctionProto& function = define("f");
  add_node(function, "QGemm", {"x"}, {"y"}).set_domain("com.microsoft");
  onnx::OperatorSetIdProto& used = *function.add_opset_import();
  used.set_domain("com.microsoft");
  used.set_version(1);
  EXPECT_EQ(opset_of(inline_local_functions(model_), "com.microsoft"), 1);
}

}  // namespace
}  // namespace primfuse
