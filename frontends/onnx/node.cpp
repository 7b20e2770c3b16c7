#include "frontends/onnx/node.h"

#include <onnx.pb.h>

#include <algorithm>

#include "decomp/arg.h"
#include "frontends/onnx/tensors.h"

namespace primfuse {

using onnx::AttributeProto;

OnnxNode::OnnxNode(const onnx::NodeProto& proto, Inputs inputs, Graph& graph, TensorReader& tensors,
                   CallGraph call_graph, Answers answers)
    : proto_(proto),
      inputs_(std::move(inputs)),
      graph_(graph),
      tensors_(tensors),
      call_graph_(std::move(call_graph)),
      answers_(std::move(answers)),
      attribute_read_(std::make_shared<std::vector<bool>>(proto.attribute_size())) {}

OnnxNode OnnxNode::with_inputs(const std::vector<std::optional<Tensor>>& inputs) const {
  OnnxNode other = *this;
  other.inputs_.clear();
  for (const std::optional<Tensor>& x : inputs) {
    other.inputs_.emplace_back();
    if (x) other.inputs_.back().emplace(*x);
  }
  return other;
}

const ModelValue& OnnxNode::any_input(int position) const {
  if (!has_input(position)) fail("needs input {}, which is left out", position + 1);
  return inputs_[position]->value;
}

Tensor OnnxNode::input(int position) const { return tensor_in(any_input(position)); }

std::optional<Tensor> OnnxNode::optional_input(int position) const {
  return has_input(position) ? std::optional(input(position)) : std::nullopt;
}

Tensors OnnxNode::inputs() const {
  Tensors all;
  for (int position = 0; position < std::ssize(inputs_); ++position) all.push_back(input(position));
  return all;
}

int OnnxNode::output_count() const { return proto_.output_size(); }

bool OnnxNode::wants_output(int position) const {
  return position < output_count() && !proto_.output(position).empty();
}

int64_t OnnxNode::integer(std::string_view name, std::optional<int64_t> fallback) const {
  return fallback && !has(name) ? *fallback : require(name, AttributeProto::INT).i();
}

double OnnxNode::real(std::string_view name, std::optional<double> fallback) const {
  return fallback && !has(name) ? *fallback : require(name, AttributeProto::FLOAT).f();
}

DType OnnxNode::dtype(std::string_view name, std::optional<DType> fallback) const {
  return fallback && !has(name) ? *fallback : dtype_of_onnx(integer(name));
}

const NarrowType* OnnxNode::narrow_type(std::string_view name) const {
  const AttributeProto* attribute = find(name);
  if (!attribute) return nullptr;
  return narrow_type_of(attribute->has_t() ? attribute->t().data_type() : attribute->i());
}

Ints OnnxNode::integers(std::string_view name) const {
  const auto& values = require(name, AttributeProto::INTS).ints();
  return {values.begin(), values.end()};
}

std::optional<Ints> OnnxNode::optional_integers(std::string_view name) const {
  return has(name) ? std::optional(integers(name)) : std::nullopt;
}

std::vector<double> OnnxNode::reals(std::string_view name) const {
  const auto& values = require(name, AttributeProto::FLOATS).floats();
  return {values.begin(), values.end()};
}

Array OnnxNode::array(std::string_view name) const {
  return tensors_.read(require(name, AttributeProto::TENSOR).t());
}

std::string OnnxNode::text(std::string_view name) const { return require(name, AttributeProto::STRING).s(); }

std::vector<std::string> OnnxNode::texts(std::string_view name) const {
  const auto& values = require(name, AttributeProto::STRINGS).strings();
  return {values.begin(), values.end()};
}

ArgValue OnnxNode::argument(std::string_view name) const {
  switch (find(name)->type()) {
    case AttributeProto::INT: return integer(name);
    case AttributeProto::FLOAT: return real(name);
    case AttributeProto::STRING: return text(name);
    case AttributeProto::INTS: return integers(name);
    case AttributeProto::FLOATS: return reals(name);
    case AttributeProto::STRINGS: return texts(name);
    default: return OnnxValue{graph_.add(Constant{array(name)}), narrow_type(name)}.numbers();
  }
}

ModelValues OnnxNode::call_graph(std::string_view name, const ModelValues& arguments) const {
  return call_graph_(require(name, AttributeProto::GRAPH).g(), arguments);
}

std::string OnnxNode::choice(std::string_view name, std::initializer_list<std::string_view> choices,
                             std::optional<std::string_view> fallback) const {
  if (fallback && !has(name)) return std::string(*fallback);
  const std::string& value = require(name, AttributeProto::STRING).s();
  if (std::ranges::count(choices, value) == 0) {
    fail("the attribute {} needs to be {}, got {}", name, joined(choices, " or "), quoted_text(value));
  }
  return value;
}

bool OnnxNode::decide(const Fork& fork) const {
  if (!answers_.contains(fork.question)) throw UnansweredFork(fork);
  return answers_.at(fork.question);
}

void OnnxNode::check_attributes_read(int opset) const {
  for (int position = 0; position < proto_.attribute_size(); ++position) {
    const std::string& name = proto_.attribute(position).name();
    // The standard reserves names with two underscores for tools. The first opsets had a hint about memory.
    if ((*attribute_read_)[position] || name.starts_with("__") || name == "consumed_inputs") continue;
    fail("does not take the attribute {} here, at opset {}", quoted_if_needed(name), opset);
  }
}

const AttributeProto* OnnxNode::find(std::string_view name) const {
  const AttributeProto* found = nullptr;
  for (int position = 0; position < proto_.attribute_size(); ++position) {
    if (proto_.attribute(position).name() != name) continue;
    if (found) fail("has the attribute {} twice", name);
    found = &proto_.attribute(position);
    (*attribute_read_)[position] = true;
  }
  return found;
}

const AttributeProto& OnnxNode::require(std::string_view name, int type) const {
  const AttributeProto* attribute = find(name);
  if (!attribute) fail("needs the attribute {}", name);
  if (attribute->type() != type) {
    fail("the attribute {} needs the type {}, got {}", name, AttributeProto::AttributeType_Name(type),
         AttributeProto::AttributeType_Name(attribute->type()));
  }
  return *attribute;
}

}  // namespace primfuse
