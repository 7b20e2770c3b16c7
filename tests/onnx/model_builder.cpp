#include "tests/onnx/model_builder.h"

#include "decomp/decompose.h"
#include "frontends/files.h"
#include "ir/evaluate.h"

namespace primfuse {
namespace {

using onnx::AttributeProto;
using onnx::TensorProto;

int data_type(DType dtype) {
  // In the order of DType.
  constexpr int data_types[] = {TensorProto::BOOL,    TensorProto::INT8,     TensorProto::INT16,
                                TensorProto::INT32,   TensorProto::INT64,    TensorProto::UINT8,
                                TensorProto::UINT16,  TensorProto::UINT32,   TensorProto::UINT64,
                                TensorProto::FLOAT16, TensorProto::BFLOAT16, TensorProto::FLOAT,
                                TensorProto::DOUBLE};
  return data_types[static_cast<int>(dtype)];
}

void store(const Array& value, TensorProto& tensor) {
  tensor.set_data_type(data_type(value.dtype()));
  for (const int64_t extent : value.shape()) tensor.add_dims(extent);
  tensor.set_raw_data(value.bytes().data(), value.bytes().size());
}

void store(const Attribute& attribute, AttributeProto& proto) {
  proto.set_name(attribute.name);
  proto.set_type(std::visit(Overloaded{[&](int64_t value) {
                                         proto.set_i(value);
                                         return AttributeProto::INT;
                                       },
                                       [&](float value) {
                                         proto.set_f(value);
                                         return AttributeProto::FLOAT;
                                       },
                                       [&](const std::string& value) {
                                         proto.set_s(value);
                                         return AttributeProto::STRING;
                                       },
                                       [&](const Ints& values) {
                                         proto.mutable_ints()->Add(values.begin(), values.end());
                                         return AttributeProto::INTS;
                                       },
                                       [&](const std::vector<float>& values) {
                                         proto.mutable_floats()->Add(values.begin(), values.end());
                                         return AttributeProto::FLOATS;
                                       },
                                       [&](const Array& value) {
                                         store(value, *proto.mutable_t());
                                         return AttributeProto::TENSOR;
                                       }},
                            attribute.value));
}

}  // namespace

ModelBuilder::ModelBuilder(int opset) {
  model_.set_ir_version(onnx::IR_VERSION);
  model_.add_opset_import()->set_version(opset);
}

ModelBuilder& ModelBuilder::input(const std::string& name, const TensorType& type) {
  onnx::ValueInfoProto& input = *graph().add_input();
  input.set_name(name);
  onnx::TypeProto::Tensor& tensor = *input.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(data_type(type.dtype));
  onnx::TensorShapeProto& shape = *tensor.mutable_shape();
  for (const Dim& extent : type.shape) {
    onnx::TensorShapeProto::Dimension& dim = *shape.add_dim();
    if (extent.constant()) {
      dim.set_dim_value(*extent.constant());
    } else if (!extent.atom()->name.empty()) {
      dim.set_dim_param(extent.atom()->name);
    }
  }
  return *this;
}

ModelBuilder& ModelBuilder::initializer(const std::string& name, const Array& value) {
  TensorProto& tensor = *graph().add_initializer();
  tensor.set_name(name);
  store(value, tensor);
  return *this;
}

ModelBuilder& ModelBuilder::node(const std::string& op, const Names& inputs, const Names& outputs,
                                 const Attributes& attributes) {
  onnx::NodeProto& node = *graph().add_node();
  const size_t dot = op.rfind('.');
  node.set_op_type(op.substr(dot + 1));
  if (dot != std::string::npos) {
    node.set_domain(op.substr(0, dot));
    onnx::OperatorSetIdProto& used = *model_.add_opset_import();
    used.set_domain(node.domain());
    used.set_version(1);
  }
  if (!outputs.empty()) node.set_name(outputs[0]);
  for (const std::string& name : inputs) node.add_input(name);
  for (const std::string& name : outputs) node.add_output(name);
  for (const Attribute& attribute : attributes) store(attribute, *node.add_attribute());
  return *this;
}

ModelBuilder& ModelBuilder::output(const std::string& name) {
  graph().add_output()->set_name(name);
  return *this;
}

Program ModelBuilder::import(const Bindings& bindings) const {
  write_file(path(), bytes());
  return import_onnx(path(), {bindings});
}

std::vector<Array> ModelBuilder::evaluate(const Bindings& bindings) const {
  const Program program = import(bindings);
  Graph primitives = decompose(program.graph, program.rules);
  std::vector<Array> values;
  for (const Port& port : primitives.outputs())
    values.push_back(constant_value({primitives, port.node}).value());
  return values;
}

std::string ModelBuilder::error() const {
  return error_of([&] { import(); });
}

}  // namespace primfuse
