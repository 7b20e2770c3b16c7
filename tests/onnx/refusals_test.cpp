// What is refused, and how selecting outputs gets around it.
#include "frontends/onnx/proto/select_outputs.h"
#include "tests/onnx/protos.h"

namespace primfuse {
namespace {

using onnx::TensorProto;
using testing::AllOf;
using testing::HasSubstr;

/// A model with the input x.
class Refusal : public testing::Test {
 protected:
  Refusal() { model_.input("x", {DType::f32, {3}}); }

  onnx::TypeProto& input_type() { return *model_.graph().mutable_input(0)->mutable_type(); }

  ModelBuilder model_;
};

TEST_F(Refusal, EachFamilyOfOpsHasItsRemedy) {
  const std::pair<std::string, std::string> cases[] = {
      {"ImageDecoder", "decode in the caller"},
      {"StringNormalizer", "handle the text in the caller"},
  };
  model_.node("Neg", {"x"}, {"y"}).output("y");
  for (const auto& [op, remedy] : cases) {
    model_.graph().mutable_node(0)->set_op_type(op);
    EXPECT_THAT(model_.error(), AllOf(HasSubstr(op + " (node \"y\"): "), HasSubstr(remedy)));
  }
}

TEST_F(Refusal, OtherDomainsAreNamed) {
  const std::pair<std::string, std::string> cases[] = {
      {"com.microsoft", "before ONNX Runtime converted it"},
      {"com.microsoft.nchwc", "ORT_ENABLE_EXTENDED"},
      {"ai.onnx.ml", "handle the text in the caller"},
      {"ai.onnx.preview.training", "for inference"},
      {"my.ops", "as a function of the model"},
  };
  model_.node("Relu", {"x"}, {"y"}).output("y");
  for (const auto& [domain, remedy] : cases) {
    model_.graph().mutable_node(0)->set_domain(domain);
    EXPECT_THAT(model_.error(), AllOf(HasSubstr(domain), HasSubstr(remedy)));
  }
}

TEST_F(Refusal, EveryElementTypeImportsOrHasARemedy) {
  model_.output("x");
  int imported = 0;
  for (int type = TensorProto::FLOAT; type <= TensorProto::DataType_MAX; ++type) {
    input_type().mutable_tensor_type()->set_elem_type(type);
    const std::string error = model_.error();
    if (error == "no error") {
      ++imported;
    } else {
      EXPECT_THAT(error,
                  AllOf(HasSubstr("input \"x\": "), HasSubstr(TensorProto::DataType_Name(type) + "; ")));
    }
  }
  EXPECT_EQ(imported, std::ssize(dtypes));
}

TEST_F(Refusal, InputsThatAreNoTensors) {
  model_.output("x");
  input_type().mutable_sequence_type();
  EXPECT_THAT(model_.error(), HasSubstr("got a sequence; stack"));
  input_type().mutable_optional_type();
  EXPECT_THAT(model_.error(), HasSubstr("got an optional; export"));
  input_type().mutable_map_type();
  EXPECT_THAT(model_.error(), HasSubstr("got a map; use"));
}

TEST_F(Refusal, ACastToStrings) {
  model_.node("Cast", {"x"}, {"y"}, {{"to", int64_t{TensorProto::STRING}}}).output("y");
  EXPECT_THAT(model_.error(), AllOf(HasSubstr("Cast (node \"y\"): "), HasSubstr("STRING; handle")));
}

TEST_F(Refusal, ComplexWeightsOnlyIfTheyAreUsed) {
  model_.initializer("w", ints({1}))
      .output("x")
      .graph()
      .mutable_initializer(0)
      ->set_data_type(TensorProto::COMPLEX64);
  EXPECT_EQ(model_.error(), "no error");
  model_.node("Mul", {"w", "x"}, {"y"});
  EXPECT_THAT(model_.error(), AllOf(HasSubstr("initializer \"w\": "), HasSubstr("COMPLEX64; keep")));
}

TEST(SelectOutputs, KeepsWhatTheNamedValuesNeed) {
  ModelBuilder model;
  model.input("x", {DType::f32, {3}}).input("unused", {DType::f32, {}}).input("list", {DType::f32, {}});
  model.graph().mutable_input(2)->mutable_type()->mutable_sequence_type();
  model.node("NonZero", {"b"}, {"y"}).node("Neg", {"a"}, {"b"}).node("Abs", {"x"}, {"a"});
  model.node("SequenceLength", {"list"}, {"z"}).output("y").output("z");

  select_outputs(model.graph(), {"b", "a"});
  EXPECT_EQ(listing(model.graph()), "b = Neg(a); a = Abs(x)");
  EXPECT_EQ(names_of(model.graph().output()), "b, a");
  EXPECT_EQ(names_of(model.graph().input()), "x, unused");
  EXPECT_EQ(model.error(), "no error");
  EXPECT_THROW(select_outputs(model.graph(), {"y"}), UsageError);
}

TEST(SelectOutputs, FollowsWhatSubgraphsCapture) {
  onnx::GraphProto graph;
  for (const char* name : {"read", "returned", "shadowed"}) add_node(graph, "Neg", {"x"}, {name});
  onnx::GraphProto& body = add_subgraph(add_node(graph, "Loop", {}, {"y"}), {"shadowed"}, {"t", "returned"});
  add_node(body, "Add", {"shadowed", "read"}, {"t"});

  select_outputs(graph, {"y"});
  EXPECT_THAT(listing(graph), testing::StartsWith("read = Neg(x); returned = Neg(x); y = Loop()"));
}

}  // namespace
}  // namespace primfuse
