#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontends/onnx/narrow_types.h"
#include "frontends/value_flow.h"

namespace onnx {
class AttributeProto;
class GraphProto;
class NodeProto;
}  // namespace onnx

namespace primfuse {

struct ArgValue;
class TensorReader;

/// What a name in a model stands for.
struct Typed {
  ModelValue value;
  const NarrowType* narrow = nullptr;
};

/// A question that only a run can answer, and on which the rank of a node's result depends.
struct Fork {
  int question;  ///< Which of the node's.
  Tensor condition;
  std::string problem;  ///< For the user, if the graph cannot be compiled for both answers.
  bool may_assume_no;   ///< That is then an error only for a run whose answer is "yes".
};

struct UnansweredFork : std::exception {
  explicit UnansweredFork(Fork asked) : fork(std::move(asked)) {}

  Fork fork;
};
using Answers = std::map<int, bool>;

/// One node, as its importer sees it.
class OnnxNode {
 public:
  /// Appends a graph that sees the values around the node, and gives its outputs.
  using CallGraph = std::function<ModelValues(const onnx::GraphProto&, const ModelValues& arguments)>;

  /// With an empty slot for each input that the node leaves out.
  using Inputs = std::vector<std::optional<Typed>>;

  OnnxNode(const onnx::NodeProto& proto, Inputs inputs, Graph& graph, TensorReader& tensors,
           CallGraph call_graph, Answers answers);
  /// The same node over other inputs. An attribute that is read from either counts as read from both.
  OnnxNode with_inputs(const std::vector<std::optional<Tensor>>& inputs) const;

  Graph& graph() const { return graph_; }

  Tensor input(int position) const;
  std::optional<Tensor> optional_input(int position) const;
  Tensors inputs() const;
  /// An input with its narrow type, if it has one.
  OnnxValue value(int position) const { return {input(position), narrow_input(position)}; }
  const NarrowType* narrow_input(int position) const {
    return has_input(position) ? inputs_[position]->narrow : nullptr;
  }
  /// An input that may be a sequence or an optional.
  const ModelValue& any_input(int position) const;
  bool has_input(int position) const { return position < input_count() && inputs_[position]; }

  int input_count() const { return static_cast<int>(inputs_.size()); }

  int output_count() const;
  bool wants_output(int position) const;

  // Attributes. These throw Error for one of another type, or one that is missing and has no fallback.
  bool has(std::string_view name) const { return find(name) != nullptr; }
  bool flag(std::string_view name, bool fallback) const { return integer(name, fallback) != 0; }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  double real(std::string_view name, std::optional<double> fallback = {}) const;
  DType dtype(std::string_view name, std::optional<DType> fallback = {}) const;
  /// The one that an integer names, or that a tensor has. Null for any other type, or if it is missing.
  const NarrowType* narrow_type(std::string_view name) const;
  Ints integers(std::string_view name) const;
  std::optional<Ints> optional_integers(std::string_view name) const;
  std::optional<double> optional_real(std::string_view name) const {
    return has(name) ? std::optional(real(name)) : std::nullopt;
  }
  std::vector<double> reals(std::string_view name) const;
  Array array(std::string_view name) const;
  std::string text(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  /// Of any type but a graph, as a rule takes it.
  ArgValue argument(std::string_view name) const;
  /// Appends the graph of that name, with these as its inputs.
  ModelValues call_graph(std::string_view name, const ModelValues& arguments) const;
  /// A string that must be one of `choices`.
  std::string choice(std::string_view name, std::initializer_list<std::string_view> choices,
                     std::optional<std::string_view> fallback = {}) const;

  /// If the question has no answer yet, this throws the fork, and the node is then
  /// imported again for each answer.
  bool decide(const Fork& fork) const;
  bool has_answers() const { return !answers_.empty(); }

  /// Accepts an attribute that has no bearing on the result.
  void ignore(std::string_view name) const { find(name); }
  /// Throws Error for an attribute that nothing asked for: dropping it could change the model's meaning.
  void check_attributes_read(int opset) const;

 private:
  const onnx::AttributeProto* find(std::string_view name) const;
  const onnx::AttributeProto& require(std::string_view name, int type) const;

  const onnx::NodeProto& proto_;
  Inputs inputs_;
  Graph& graph_;
  TensorReader& tensors_;
  CallGraph call_graph_;
  Answers answers_;
  std::shared_ptr<std::vector<bool>> attribute_read_;
};

}  // namespace primfuse
