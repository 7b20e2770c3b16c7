#pragma once

#include <onnx.pb.h>

#include <deque>
#include <unordered_map>

#include "frontends/onnx/node.h"
#include "frontends/onnx/proto/value_uses.h"
#include "frontends/onnx/tensors.h"

namespace primfuse {

class Rules;

/// What all graphs of a model share while it is imported.
struct ModelImport {
  Graph& graph;
  const Rules& rules;
  TensorReader& tensors;
  const onnx::ModelProto& model;
  int nodes_tried_in_forks = 0;
  bool forks_at_outputs = false;
};

using NodeQueue = std::deque<const onnx::NodeProto*>;

/// What follows a run of nodes.
struct Sequel {
  enum class Kind { more_nodes, end_of_subgraph, end_of_model };

  Kind kind;
  ValueNames needed;
};

/// The values of one ONNX graph or of one side of a fork, whose ops all have importers.
class Scope {
 public:
  explicit Scope(ModelImport& import, Scope* outer = nullptr)
      : import_(import), outer_(outer), depth_(outer ? outer->depth_ : 0) {}

  void list_initializers(const onnx::GraphProto& source);
  bool has_initializer(const std::string& name) const { return initializers_.contains(name); }
  /// An input may hide an initializer.
  void define_input(const std::string& name, const ModelValue& value) { values_.emplace(name, Typed{value}); }
  void define(const std::string& name, const Typed& value);
  Typed value(const std::string& name);
  /// Throws Error for a narrow type.
  ModelValue result(const std::string& name);

  /// Imports the nodes of a graph whose inputs are defined.
  void import_graph(const onnx::GraphProto& source, Sequel::Kind end);
  /// `answers` are for the first node. Throws BranchesDiffer if only more nodes could close a fork.
  void import_nodes(NodeQueue nodes, const Sequel& sequel, Answers answers = {});
  /// Throws UnansweredFork if the node asks a question beyond the answers.
  void import_node(const onnx::NodeProto& proto, const Answers& answers = {});

  ModelImport& import() const { return import_; }

 private:
  struct Initializer {
    const onnx::TensorProto* proto;
    std::optional<Array> array;
  };

  ModelValues call_graph(const onnx::GraphProto& source, const ModelValues& arguments);

  ModelImport& import_;
  Scope* outer_;
  int depth_;
  std::unordered_map<std::string_view, Initializer> initializers_;
  std::unordered_map<std::string, Typed> values_;
};

/// Imports the first of the nodes, which threw `fork`, once for each answer. Those that depend on it join it
/// in the two branches, until their results have the same ranks again. They all leave the queue.
/// False if that never happens: the first node then stays, and its answer must be "no".
bool import_fork(Scope& scope, const Fork& fork, NodeQueue& nodes, const Sequel& sequel,
                 const Answers& answers);

}  // namespace primfuse
