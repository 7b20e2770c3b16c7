#include "frontends/onnx/scope.h"

#include <algorithm>

#include "frontends/onnx/importers.h"
#include "frontends/onnx/proto/model_file.h"
#include "frontends/onnx/proto/node_order.h"
#include "frontends/program.h"
#include "ir/found_dims.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

/// Each level may be traced several times, to find the form that a loop can take.
constexpr int deepest_subgraph = 8;

void check_input_count(int count, Arity arity) {
  if (arity.least <= count && count <= arity.most) return;
  const std::string needed = arity.most == arity.least  ? std::to_string(arity.least)
                             : arity.most == any_number ? fmt::format("{} or more", arity.least)
                                                        : fmt::format("{} to {}", arity.least, arity.most);
  fail("takes {} input{}, got {}", needed, needed == "1" ? "" : "s", count);
}

/// These only move the elements of their first input, and of others like it.
constexpr std::string_view moving_ops[] = {
    "Concat",  "Expand", "Flatten", "Gather",  "GatherElements", "GatherND", "Identity",  "Pad",
    "Reshape", "Slice",  "Split",   "Squeeze", "TensorScatter",  "Tile",     "Transpose", "Unsqueeze"};

/// How many of the first inputs may have narrow types, for the ops whose importers heed them.
constexpr std::pair<std::string_view, int> narrow_input_counts[] = {{"Cast", 1},
                                                                    {"CastLike", 2},
                                                                    {"DequantizeLinear", 3},
                                                                    {"GatherBlockQuantized", 4},
                                                                    {"QuantizeLinear", 3},
                                                                    {"Shape", 1},
                                                                    {"Size", 1}};

[[noreturn]] void refuse_narrow(const NarrowType& type, std::string_view role) {
  fail("cannot take {} as {}; convert it with Cast or DequantizeLinear first", type.name, role);
}

/// The narrow type that an op passes from its inputs to its outputs. Throws Error for an input whose bytes
/// the op would take for something else. `op` is empty for a rule of the user's own.
const NarrowType* passed_narrow_type(std::string_view op, const OnnxNode& n) {
  const NarrowType* passed = std::ranges::count(moving_ops, op) != 0 ? n.narrow_input(0) : nullptr;
  const auto* heeded = std::ranges::find(narrow_input_counts, op, &std::pair<std::string_view, int>::first);
  for (int i = heeded == std::end(narrow_input_counts) ? 0 : heeded->second; i < n.input_count(); ++i) {
    if (!n.has_input(i)) continue;
    const NarrowType* narrow = n.narrow_input(i);
    if (narrow != (passed && n.input(i).dtype() == passed->dtype ? passed : nullptr))
      refuse_narrow(narrow ? *narrow : *passed, fmt::format("input {}", narrow ? i + 1 : 1));
  }
  return passed;
}

}  // namespace

void Scope::list_initializers(const onnx::GraphProto& source) {
  if (source.sparse_initializer_size() > 0)
    fail("needs dense initializers, but {} is sparse",
         quoted_text(source.sparse_initializer(0).values().name()));
  for (const onnx::TensorProto& tensor : source.initializer()) {
    if (!initializers_.emplace(tensor.name(), Initializer{&tensor}).second)
      fail("two initializers are called {}", quoted_text(tensor.name()));
  }
}

void Scope::define(const std::string& name, const Typed& value) {
  if (initializers_.contains(name) || !values_.emplace(name, value).second)
    fail("the value {} is already an input or an initializer", quoted_text(name));
}

// An initializer is read at its first use, so that an unused one costs nothing. Its node is remembered by the
// scope that asks, as what a branch makes is gone after it.
Typed Scope::value(const std::string& name) {
  for (Scope* scope = this; scope; scope = scope->outer_) {
    if (const auto known = scope->values_.find(name); known != scope->values_.end()) return known->second;
    const auto found = scope->initializers_.find(name);
    if (found == scope->initializers_.end()) continue;
    Initializer& initializer = found->second;
    const Tensor constant = import_.graph.with_origin("initializer " + quoted_text(name), [&] {
      if (!initializer.array) initializer.array = import_.tensors.read(*initializer.proto);
      return prim::constant(import_.graph, *initializer.array);
    });
    return values_.emplace(name, Typed{constant, narrow_type_of(initializer.proto->data_type())})
        .first->second;
  }
  fail("needs the value {}, which no input, initializer or node gives", quoted_text(name));
}

ModelValue Scope::result(const std::string& name) {
  const Typed result = value(name);
  if (result.narrow) refuse_narrow(*result.narrow, "the output of a graph");
  return result.value;
}

void Scope::import_graph(const onnx::GraphProto& source, Sequel::Kind end) {
  Sequel sequel{end};
  for (const onnx::ValueInfoProto& output : source.output()) sequel.needed.insert(output.name());
  const std::vector<const onnx::NodeProto*> nodes = nodes_in_order(source);
  import_nodes({nodes.begin(), nodes.end()}, sequel);
}

void Scope::import_nodes(NodeQueue nodes, const Sequel& sequel, Answers answers) {
  while (!nodes.empty()) {
    try {
      import_node(*nodes.front(), answers);
      nodes.pop_front();
      answers.clear();
    } catch (const UnansweredFork& unanswered) {
      const Fork& fork = unanswered.fork;
      answers[fork.question] = false;
      if (import_fork(*this, fork, nodes, sequel, answers)) answers.clear();
    }
  }
}

void Scope::import_node(const onnx::NodeProto& proto, const Answers& answers) {
  import_.graph.with_origin(describe(proto), [&] {
    const Rule* own = users_rule(import_.rules, proto.op_type());
    const int opset = opset_of(import_.model, proto.domain());
    const Importer importer =
        own ? importer_for(*own, import_.rules) : *Importers::of(proto.domain()).find(proto.op_type(), opset);
    check_input_count(proto.input_size(), importer.arity);
    if (proto.output().empty()) fail("has no outputs");
    OnnxNode::Inputs inputs;
    for (const std::string& name : proto.input())
      inputs.push_back(name.empty() ? std::nullopt : std::optional(value(name)));

    const OnnxNode node(proto, std::move(inputs), import_.graph, import_.tensors,
                        std::bind_front(&Scope::call_graph, this), answers);
    const NarrowType* passed = passed_narrow_type(own ? std::string_view() : proto.op_type(), node);
    const FoundDimName naming(import_.graph, proto.output(0) + "_size");
    const auto [results, narrow] = importer.import(node);
    node.check_attributes_read(opset);

    for (int position = 0; position < proto.output_size(); ++position) {
      if (!node.wants_output(position)) continue;
      if (position >= std::ssize(results))
        fail("lists {} outputs, but the op gives {}", proto.output_size(), results.size());
      define(proto.output(position), {results[position], passed ? passed : narrow});
    }
  });
}

ModelValues Scope::call_graph(const onnx::GraphProto& source, const ModelValues& arguments) {
  Scope inner(import_, this);
  if (++inner.depth_ > deepest_subgraph) fail("graphs may nest {} deep", deepest_subgraph);
  inner.list_initializers(source);
  const auto count = std::ranges::count_if(
      source.input(), [&](const auto& input) { return !inner.has_initializer(input.name()); });
  if (std::ssize(arguments) < count || std::ssize(arguments) > source.input_size())
    fail("its graph must take {} inputs, but takes {}", arguments.size(), count);
  for (int i = 0; i < std::ssize(arguments); ++i) inner.define_input(source.input(i).name(), arguments[i]);
  inner.import_graph(source, Sequel::Kind::end_of_subgraph);
  ModelValues results;
  for (const onnx::ValueInfoProto& output : source.output()) results.push_back(inner.result(output.name()));
  return results;
}

}  // namespace primfuse
