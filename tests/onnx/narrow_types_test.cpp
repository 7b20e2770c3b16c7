// Integers of 2 and 4 bits, and reals of 4 to 8.
#include "decomp/decompose.h"
#include "frontends/files.h"
#include "tests/onnx/model_builder.h"

namespace primfuse {
namespace {

using onnx::TensorProto;
using testing::HasSubstr;

class NarrowTypes : public testing::Test {
 protected:
  TensorProto& stored(const std::string& name, int type, const Ints& shape,
                      const std::vector<uint8_t>& bytes) {
    TensorProto& tensor = *model_.graph().add_initializer();
    tensor.set_name(name);
    tensor.set_data_type(type);
    tensor.mutable_dims()->Add(shape.begin(), shape.end());
    tensor.set_raw_data(bytes.data(), bytes.size());
    return tensor;
  }

  /// Makes the value an output, in f32.
  void observe(const std::string& name) {
    model_.node("Cast", {name}, {name + "_wide"}, {{"to", TensorProto::FLOAT}}).output(name + "_wide");
  }

  std::string results() const {
    Names texts;
    for (const Array& value : model_.evaluate()) texts.push_back(rounded_text(value));
    return joined(texts, " | ");
  }

  ModelBuilder model_{25};
};

TEST_F(NarrowTypes, ElementsStartAtTheLowBits) {
  stored("a", TensorProto::INT4, {3}, {0x87, 0x0f});
  stored("b", TensorProto::UINT4, {3}, {0x87, 0x0f});
  stored("c", TensorProto::INT2, {5}, {0xe4, 0x02});
  stored("d", TensorProto::UINT2, {5}, {0xe4, 0x02});
  stored("e", TensorProto::FLOAT4E2M1, {2}, {0xf1});
  stored("f", TensorProto::FLOAT6E2M3, {2}, {0xc8, 0x0f});
  for (const char* name : {"a", "b", "c", "d", "e", "f"}) observe(name);
  EXPECT_EQ(results(),
            "f32[3] 7 -8 -1 | f32[3] 7 8 15 | f32[5] 0 1 -2 -1 -2 | f32[5] 0 1 2 3 2 | f32[2] 0.5 -6 | "
            "f32[2] 1 -7.5");
}

TEST_F(NarrowTypes, AreReadFromFieldsFilesAndConstantNodes) {
  TensorProto& field = stored("field", TensorProto::INT4, {3}, {});
  field.clear_raw_data();
  field.add_int32_data(0x87);
  field.add_int32_data(0x0f);

  TensorProto& file = stored("file", TensorProto::INT4, {2}, {});
  file.set_data_location(TensorProto::EXTERNAL);
  onnx::StringStringEntryProto& location = *file.add_external_data();
  location.set_key("location");
  location.set_value("weights");
  write_file(model_.path("weights"), "\x9a");

  model_.node("Constant", {}, {"node"}, {{"value", array_of(DType::u8, {1}, {0xc0})}});
  model_.graph().mutable_node(0)->mutable_attribute(0)->mutable_t()->set_data_type(TensorProto::FLOAT8E5M2);
  for (const char* name : {"field", "file", "node"}) observe(name);
  EXPECT_EQ(results(), "f32[3] 7 -8 -1 | f32[2] -6 -7 | f32[1] -2");
}

TEST_F(NarrowTypes, PackedDataNeedsItsLength) {
  stored("w", TensorProto::INT4, {3}, {1, 2, 3});
  observe("w");
  EXPECT_THAT(model_.error(), HasSubstr("INT4[3] is packed, and u8[2] needs 2 bytes of data, got 3"));
}

TEST_F(NarrowTypes, ViewsKeepTheType) {
  stored("w", TensorProto::FLOAT8E4M3FN, {2, 2}, {0x38, 0x40, 0x01, 0xfe});
  model_.initializer("row", ints({1})).initializer("scale", f32({}, {2}));
  model_.node("Transpose", {"w"}, {"t"}).node("Gather", {"t", "row"}, {"g"});
  model_.node("DequantizeLinear", {"g", "scale"}, {"y"}).output("y");
  EXPECT_EQ(results(), "f32[1, 2] 4 -896");
}

TEST_F(NarrowTypes, QuantizingSaturatesAndCastingWraps) {
  stored("zero", TensorProto::INT4, {}, {0x0f});
  model_.initializer("x", f32({4}, {-20, 2.5, 9, 500})).initializer("scale", f32({}, {1}));
  model_.node("QuantizeLinear", {"x", "scale", "zero"}, {"a"});
  model_.node("QuantizeLinear", {"x", "scale"}, {"b"}, {{"output_dtype", TensorProto::UINT2}});
  model_.node("QuantizeLinear", {"x", "scale"}, {"c"}, {{"output_dtype", TensorProto::FLOAT8E4M3FN}});
  model_.node("CastLike", {"x", "zero"}, {"d"});
  for (const char* name : {"a", "b", "c", "d"}) observe(name);
  EXPECT_EQ(results(), "f32[4] -8 1 7 7 | f32[4] 0 2 3 3 | f32[4] -20 2.5 9 448 | f32[4] -4 2 -7 4");
}

TEST_F(NarrowTypes, AScaleMayBeAPowerOfTwo) {
  stored("w", TensorProto::FLOAT4E2M1, {3}, {0x32, 0x07});
  stored("scales", TensorProto::FLOAT8E8M0, {2}, {126, 130});
  model_.node("DequantizeLinear", {"w", "scales"}, {"y"}, {{"axis", 0}, {"block_size", 2}}).output("y");
  EXPECT_EQ(results(), "f32[3] 0.5 0.75 48");
}

TEST_F(NarrowTypes, ATableOfSignedCodesHasNoDefaultOffset) {
  stored("table", TensorProto::INT4, {2, 2}, {0x21, 0x87});
  model_.initializer("row", ints({1})).initializer("scales", f32({2, 1}, {1, 2}));
  model_.node("com.microsoft.GatherBlockQuantized", {"table", "row", "scales"}, {"y"}).output("y");
  EXPECT_EQ(results(), "f32[1, 2] 14 -16");
}

TEST_F(NarrowTypes, NoOpComputesOnTheBytes) {
  stored("w", TensorProto::FLOAT8E4M3FN, {1}, {0x38});
  stored("other", TensorProto::FLOAT8E5M2, {1}, {0x38});
  model_.node("Add", {"w", "other"}, {"y"}).output("y");
  const std::pair<std::string, std::string> cases[] = {
      {"Add", "cannot take FLOAT8E4M3FN as input 1; convert it"},
      {"Concat", "cannot take FLOAT8E5M2 as input 2"},
      {"CastLike", "cannot take FLOAT8E5M2 as the output of a graph"},
  };
  for (const auto& [op, message] : cases) {
    model_.graph().mutable_node(0)->set_op_type(op);
    EXPECT_THAT(model_.error(), HasSubstr(message));
  }
}

TEST_F(NarrowTypes, AZeroPointHasTheTypeOfItsValues) {
  stored("w", TensorProto::FLOAT8E4M3FN, {1}, {0x38});
  stored("zero", TensorProto::UINT8, {}, {0});
  model_.initializer("scale", f32({}, {1}))
      .node("DequantizeLinear", {"w", "scale", "zero"}, {"y"})
      .output("y");
  EXPECT_THAT(model_.error(), HasSubstr("of one type, got FLOAT8E4M3FN and u8"));
}

TEST_F(NarrowTypes, WeightsStayCodesAndAShortLastBlockNeedsNoGather) {
  stored("w", TensorProto::INT4, {5, 2}, {1, 2, 3, 4, 5});
  model_.input("scales", {DType::f32, {3, 2}});
  model_.node("DequantizeLinear", {"w", "scales"}, {"y"}, {{"axis", 0}, {"block_size", 2}}).output("y");
  const Program program = model_.import();
  const Graph primitives = decompose(program.graph, program.rules);
  for (NodeId id = 0; id < primitives.size(); ++id) {
    EXPECT_FALSE(primitives[id].is<Gather>());
    EXPECT_TRUE(!primitives[id].is<Constant>() || primitives[id].type.dtype == DType::i8);
  }
}

}  // namespace
}  // namespace primfuse
