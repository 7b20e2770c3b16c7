#include <algorithm>

#include "frontends/files.h"
#include "ir/saturating.h"
#include "tests/onnx/model_builder.h"

namespace primfuse {
namespace {

namespace fs = std::filesystem;
using onnx::TensorProto;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

const Dim batch = Dim::symbol("batch");
const Dim seq = Dim::symbol("seq");

std::string result_type(const ModelBuilder& model, const Bindings& bindings = {}) {
  return to_text(model.import(bindings).graph.outputs().at(0).type);
}

bool accepts(const Graph& graph, const DimValues& dims) {
  return std::ranges::all_of(graph.constraints().checks(),
                             [&](const Constraint& c) { return c.holds(dims); });
}

/// A model with the input x, f32[batch, seq, 6], and the output y.
class Model : public testing::Test {
 protected:
  Model() { model_.input("x", {DType::f32, {batch, seq, 6}}).output("y"); }

  ModelBuilder model_;
};

TEST_F(Model, NamesDimsAndKeepsUnusedInputs) {
  model_.input("unused", {DType::i64, {Dim::symbol("past + 1"), Dim::symbol(""), -1, batch}});
  model_.input("w", {DType::f32, {}}).initializer("w", f32({}, {2})).node("Mul", {"x", "w"}, {"y"});
  const Program program = model_.import({.dims = {{"seq", {4, 4}}}});
  EXPECT_EQ(program.graph.inputs().size(), 2);
  EXPECT_EQ(to_text(program.graph.free_dims()), "[batch, \"past + 1\", unused_1, unused_2]");
}

TEST_F(Model, EachDimThatIsOnlyCalledUnknownIsItsOwn) {
  const Dim unknown = Dim::symbol("?"), none = Dim::symbol("None");
  model_.input("z", {DType::f32, {unknown, unknown, none, none, Dim::symbol("z_0")}})
      .node("Relu", {"x"}, {"y"});
  EXPECT_EQ(to_text(model_.import().graph.free_dims()), "[batch, seq, z_0_, z_1, z_2, z_3, z_0]");
}

TEST_F(Model, DeclaredOutputShapeIsAHintButItsDTypeIsNot) {
  model_.node("Relu", {"x"}, {"y"});
  auto& declared = *model_.graph().mutable_output(0)->mutable_type()->mutable_tensor_type();
  declared.mutable_shape()->add_dim()->set_dim_value(5);
  EXPECT_EQ(result_type(model_), "f32[batch, seq, 6]");
  declared.set_elem_type(TensorProto::FLOAT16);
  EXPECT_THAT(model_.error(), HasSubstr("output \"y\": is declared as f16"));
}

TEST_F(Model, CompositesStayWhole) {
  const Program program = model_.node("Softmax", {"x"}, {"y"}).import();
  const Node& result = program.graph[program.graph.outputs()[0].node];
  EXPECT_EQ(name_of(program.graph[result.operands.at(0)].op), "softmax");
}

TEST_F(Model, NodesMayComeInAnyOrder) {
  model_.node("Add", {"a", "b"}, {"y"}).node("Neg", {"a"}, {"b"}).node("Relu", {"x"}, {"a"});
  EXPECT_EQ(result_type(model_), "f32[batch, seq, 6]");
}

TEST_F(Model, SplittingHeadsKeepsExactDims) {
  model_.initializer("first", i64({}, {0})).initializer("zero", ints({0})).initializer("one", ints({1}));
  model_.initializer("two", ints({2})).initializer("heads", ints({2, -1})).node("Shape", {"x"}, {"s"});
  model_.node("Gather", {"s", "first"}, {"b"}).node("Unsqueeze", {"b", "zero"}, {"bs"});
  model_.node("Slice", {"s", "one", "two"}, {"n"})
      .node("Concat", {"bs", "n", "heads"}, {"to"}, {{"axis", 0}});
  model_.node("Reshape", {"x", "to"}, {"y"});
  EXPECT_EQ(result_type(model_), "f32[batch, seq, 2, 3]");
}

TEST_F(Model, SlicingToTheLargestEndKeepsExactDims) {
  model_.initializer("one", ints({1})).initializer("end", ints({saturating::highest}));
  model_.node("Shape", {"x"}, {"s"}).node("Slice", {"s", "one", "end"}, {"tail"});
  model_.node("ConstantOfShape", {"tail"}, {"y"});
  EXPECT_EQ(result_type(model_), "f32[seq, 6]");
}

TEST_F(Model, ExpandAsPyTorchExportsIt) {
  model_.initializer("keep", ints({-1})).initializer("one", ints({1})).initializer("row", counting({1, 4}));
  model_.node("Shape", {"x"}, {"b"}, {{"end", 1}}).node("Concat", {"b", "keep"}, {"s"}, {{"axis", 0}});
  model_.node("Equal", {"s", "keep"}, {"kept"}).node("Where", {"kept", "one", "s"}, {"to"});
  model_.node("Expand", {"row", "to"}, {"y"});
  EXPECT_EQ(result_type(model_), "f32[batch, 4]");
}

TEST_F(Model, RangeOverADim) {
  model_.initializer("zero", i64({}, {0})).initializer("one", i64({}, {1}));
  model_.node("Size", {"x"}, {"n"}).node("Range", {"zero", "n", "one"}, {"y"});
  EXPECT_EQ(result_type(model_), "i64[6 * batch * seq]");
}

TEST_F(Model, SqueezingAllAxesTakesADynamicOne) {
  const Program program = model_.node("Squeeze", {"x"}, {"y"}).import();
  EXPECT_TRUE(accepts(program.graph, {{"batch", 0}, {"seq", 2}}));
  EXPECT_TRUE(accepts(program.graph, {{"batch", 1}, {"seq", 2}}));
  EXPECT_EQ(to_text(program.graph.outputs()[0].type), "f32[batch, seq, 6]");
}

TEST_F(Model, ShapeFromAnInputIsFoundUnlessItIsAConstant) {
  model_.input("to", {DType::i64, {1}}).node("Shape", {"x"}, {"b"}, {{"end", 1}});
  model_.node("Concat", {"b", "to"}, {"s"}, {{"axis", 0}}).node("Reshape", {"x", "s"}, {"y"});
  EXPECT_THAT(result_type(model_), HasSubstr("y_size"));
  EXPECT_EQ(result_type(model_, {.constants = {{"to", ints({-1})}}}), "f32[batch, 6 * seq]");
}

TEST_F(Model, ShapeThroughFractionsStaysDynamic) {
  model_.initializer("scales", f32({3}, {0.5, 1.5, 0.25})).node("Shape", {"x"}, {"s"});
  model_.node("Cast", {"s"}, {"f"}, {{"to", 1}}).node("Mul", {"f", "scales"}, {"scaled"});
  model_.node("Cast", {"scaled"}, {"to"}, {{"to", 7}}).node("ConstantOfShape", {"to"}, {"y"});
  EXPECT_EQ(result_type(model_), "f32[dim((cast(batch, f32) * 0.5)), dim((cast(seq, f32) * 1.5)), 1]");
  EXPECT_EQ(result_type(model_, {.dims = {{"batch", {5, 5}}, {"seq", {3, 3}}}}), "f32[2, 4, 1]");
}

TEST_F(Model, ShapeThroughALogarithmIsFoundUnlessTheDimsArePinned) {
  model_.node("Shape", {"x"}, {"s"}).node("Cast", {"s"}, {"f"}, {{"to", 1}}).node("Log", {"f"}, {"logs"});
  model_.node("Cast", {"logs"}, {"to"}, {{"to", 7}}).node("ConstantOfShape", {"to"}, {"y"});
  EXPECT_THAT(result_type(model_), StartsWith("f32[y_size, y_size_2, "));
  EXPECT_EQ(result_type(model_, {.dims = {{"batch", {9, 9}}, {"seq", {3, 3}}}}), "f32[2, 1, 1]");
}

using BadModel = Model;

TEST_F(BadModel, AllUnsupportedOpsAreListedAtOnce) {
  model_.node("StringSplit", {"x"}, {"a"}).node("StringSplit", {"x"}, {"b"}).node("Gelu", {"x"}, {"c"});
  model_.node("Relu", {"x"}, {"d"}).node("Branch", {"x"}, {"y"});
  model_.graph().mutable_node(3)->set_domain("com.example");
  model_.graph().mutable_node(4)->add_attribute()->mutable_g()->add_node()->set_op_type("Inner");
  EXPECT_THAT(model_.error(),
              AllOf(HasSubstr("5 unsupported ops"), HasSubstr("StringSplit (node \"a\") and 1 more"),
                    HasSubstr("Gelu (node \"c\"): needs opset 20 or newer, got 18"), HasSubstr("com.example"),
                    HasSubstr("Branch"), HasSubstr("Inner")));
}

TEST_F(BadModel, EveryCutIsAQuietError) {
  const std::string whole = model_.initializer("w", counting({6})).node("Add", {"x", "w"}, {"y"}).bytes();
  testing::internal::CaptureStderr();
  for (size_t size = 0; size < whole.size(); ++size) {
    write_file(model_.path(), whole.substr(0, size));
    EXPECT_THAT(error_of([&] { import_onnx(model_.path()); }), StartsWith(model_.path().string())) << size;
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST_F(BadModel, OtherFilesAreRecognized) {
  const auto error_for = [&](std::string_view contents) {
    write_file(model_.path(), contents);
    return error_of([&] { import_onnx(model_.path()); });
  };
  EXPECT_THAT(error_for("version https://git-lfs.github.com/spec/v1\n"), HasSubstr("git lfs pull"));
  EXPECT_THAT(error_for("<!DOCTYPE html>"), HasSubstr("another format"));
  EXPECT_THAT(ModelBuilder(99).output("y").error(), HasSubstr("or older, got 99"));
}

TEST_F(BadModel, MissingValue) {
  EXPECT_THAT(model_.error(), HasSubstr("output \"y\": needs the value \"y\""));
  EXPECT_THAT(model_.node("Add", {"x", "z"}, {"y"}).error(),
              HasSubstr("Add (node \"y\"): needs the value \"z\""));
}

TEST_F(BadModel, Cycle) {
  EXPECT_THAT(model_.node("Neg", {"y"}, {"a"}).node("Add", {"x", "a"}, {"y"}).error(), HasSubstr("cycle"));
}

TEST_F(BadModel, ValueMadeTwice) {
  EXPECT_THAT(model_.node("Neg", {"x"}, {"y"}).node("Abs", {"x"}, {"y"}).error(), HasSubstr("made by Neg"));
}

TEST_F(BadModel, WrongAttributeType) {
  EXPECT_THAT(model_.node("Softmax", {"x"}, {"y"}, {{"axis", 1.0F}}).error(),
              HasSubstr("the attribute axis needs the type INT, got FLOAT"));
}

TEST_F(BadModel, MissingAttribute) {
  EXPECT_THAT(model_.node("Concat", {"x"}, {"y"}).error(), HasSubstr("needs the attribute axis"));
}

TEST_F(BadModel, WrongOperandCounts) {
  EXPECT_THAT(model_.node("Add", {"x"}, {"y", "z"}).error(), HasSubstr("takes 2 inputs, got 1"));
  model_.graph().mutable_node(0)->add_input("");
  EXPECT_THAT(model_.error(), HasSubstr("needs input 2"));
  model_.graph().mutable_node(0)->set_input(1, "x");
  EXPECT_THAT(model_.error(), HasSubstr("lists 2 outputs, but the op gives 1"));
}

TEST_F(BadModel, ShapesThatCannotAgree) {
  model_.initializer("w", counting({5, 2})).node("MatMul", {"x", "w"}, {"y"});
  EXPECT_THAT(model_.error(), AllOf(HasSubstr("MatMul (node \"y\")"), HasSubstr("f32[5, 2]")));
}

TEST_F(BadModel, InputWithoutARankOrOfStrings) {
  auto& declared = *model_.graph().mutable_input(0)->mutable_type()->mutable_tensor_type();
  declared.clear_shape();
  EXPECT_THAT(model_.error(), HasSubstr("input \"x\": needs a rank"));
  declared.set_elem_type(TensorProto::STRING);
  EXPECT_THAT(model_.error(), HasSubstr("got STRING"));
}

/// A model whose output is the initializer w, with two elements.
class StoredTensor : public testing::Test {
 protected:
  StoredTensor() { model_.output("w"); }

  TensorProto& fresh(TensorProto::DataType type) {
    model_.graph().clear_initializer();
    TensorProto& tensor = *model_.graph().add_initializer();
    tensor.set_name("w");
    tensor.set_data_type(type);
    tensor.add_dims(2);
    return tensor;
  }

  void store_outside(const std::string& location, const std::string& offset = "1") {
    TensorProto& tensor = fresh(TensorProto::UINT8);
    tensor.set_data_location(TensorProto::EXTERNAL);
    for (const auto& [key, value] : {std::pair{"location", location}, {"offset", offset}}) {
      onnx::StringStringEntryProto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
  }

  template <typename Field, typename Value>
  std::string read(Field* field, Value first, Value second) {
    field->Add(first);
    field->Add(second);
    return read();
  }
  std::string read() { return rounded_text(model_.evaluate().at(0)); }

  ModelBuilder model_;
};

TEST_F(StoredTensor, RawBytesOfEveryDType) {
  for (const DTypeInfo& row : dtypes) {
    const Array value = counting({2, 3}).cast(row.dtype);
    EXPECT_EQ(ModelBuilder().initializer("w", value).output("w").evaluate().at(0), value) << row.name;
  }
}

TEST_F(StoredTensor, TypedFields) {
  EXPECT_EQ(read(fresh(TensorProto::FLOAT).mutable_float_data(), 1.5F, -2.0F), "f32[2] 1.5 -2");
  EXPECT_EQ(read(fresh(TensorProto::DOUBLE).mutable_double_data(), 1.5, 1e300), "f64[2] 1.5 1e+300");
  EXPECT_EQ(read(fresh(TensorProto::FLOAT16).mutable_int32_data(), 0x3e00, 0xc000), "f16[2] 1.5 -2");
  EXPECT_EQ(read(fresh(TensorProto::BFLOAT16).mutable_int32_data(), 0x3fc0, 0xc000), "bf16[2] 1.5 -2");
  EXPECT_EQ(read(fresh(TensorProto::BOOL).mutable_int32_data(), 1, 0), "bool[2] true false");
  EXPECT_EQ(read(fresh(TensorProto::INT8).mutable_int32_data(), -128, 5), "i8[2] -128 5");
  EXPECT_EQ(read(fresh(TensorProto::UINT16).mutable_int32_data(), 65535, 5), "u16[2] 65535 5");
  EXPECT_EQ(read(fresh(TensorProto::INT64).mutable_int64_data(), -1, 5), "i64[2] -1 5");
  EXPECT_EQ(read(fresh(TensorProto::UINT32).mutable_uint64_data(), ~0U, 5U), "u32[2] 4294967295 5");
}

TEST_F(StoredTensor, DataMustMatchTheShape) {
  fresh(TensorProto::FLOAT).set_raw_data("1234");
  EXPECT_THAT(model_.error(), HasSubstr("initializer \"w\": f32[2] needs 8 bytes of data, got 4"));
  fresh(TensorProto::DOUBLE).set_dims(0, 2000000000);
  EXPECT_THAT(model_.error(), HasSubstr("needs 2000000000 values, got 0"));
  fresh(TensorProto::FLOAT).add_dims(-1);
  EXPECT_THAT(model_.error(), HasSubstr("impossible extent"));
}

TEST_F(StoredTensor, ConstantOverridesAnInitializerListedAsAnInput) {
  model_.initializer("w", ints({1})).input("w", {DType::i64, {1}});
  EXPECT_EQ(model_.evaluate({.constants = {{"w", ints({2})}}}).at(0), ints({2}));
}

TEST_F(StoredTensor, ExternalDataIsADependency) {
  write_file(model_.path("weights"), "\1\2\3");
  store_outside("weights");
  EXPECT_EQ(read(), "u8[2] 2 3");
  EXPECT_THAT(model_.import().dependencies, ElementsAre(model_.path("weights")));
}

TEST_F(StoredTensor, ExternalDataMustBeThereAndWhole) {
  store_outside("weights");
  EXPECT_THAT(model_.error(), HasSubstr("weights: No such file"));
  write_file(model_.path("weights"), "\1\2");
  EXPECT_THAT(model_.error(), HasSubstr("cut off"));
  store_outside("weights", "-1");
  EXPECT_THAT(model_.error(), HasSubstr("a count of bytes"));
}

TEST_F(StoredTensor, ExternalDataStaysInTheModelsFolder) {
  const ScratchFolder elsewhere;
  const fs::path outside = elsewhere / "weights";
  write_file(outside, "\1\2\3");
  fs::create_symlink(outside, model_.path("link"));
  for (const fs::path& location : {outside, fs::relative(outside, model_.path(".")), fs::path("link")}) {
    store_outside(location);
    EXPECT_THAT(model_.error(), HasSubstr("inside the model's folder")) << location;
  }
}

TEST_F(StoredTensor, ModelAndDataMayBothLinkIntoOneStore) {
  const ScratchFolder store;
  store_outside("weights");
  write_file(store / "1", model_.bytes());
  write_file(store / "2", "\1\2\3");
  fs::create_symlink(store / "1", model_.path());
  fs::create_symlink(store / "2", model_.path("weights"));
  EXPECT_EQ(import_onnx(model_.path()).dependencies.size(), 1);
}

}  // namespace
}  // namespace primfuse
