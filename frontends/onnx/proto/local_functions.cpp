#include "frontends/onnx/proto/local_functions.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include "frontends/onnx/importers.h"
#include "frontends/onnx/proto/model_file.h"
#include "frontends/onnx/proto/node_order.h"
#include "frontends/onnx/proto/value_uses.h"

namespace primfuse {
namespace {

using onnx::AttributeProto;
using onnx::FunctionProto;
using onnx::GraphProto;
using onnx::NodeProto;
using Nodes = google::protobuf::RepeatedPtrField<NodeProto>;

// Functions that each call the next one twice grow exponentially, and each level takes stack.
constexpr int max_depth = 100;
constexpr int64_t max_inlined_nodes = 250'000;
constexpr int64_t max_added_mebibytes = 256;

/// Domain, name and overload.
using FunctionKey = std::tuple<std::string_view, std::string_view, std::string_view>;

FunctionKey key_of(const std::string& domain, std::string_view name, std::string_view overload) {
  return {is_default_domain(domain) ? std::string_view() : domain, name, overload};
}

const AttributeProto* find_attribute(const google::protobuf::RepeatedPtrField<AttributeProto>& attributes,
                                     const std::string& name) {
  const auto found = std::ranges::find(attributes, name, &AttributeProto::name);
  return found == attributes.end() ? nullptr : &*found;
}

/// A function may have an opset of its own, but the importer reads a whole model at one.
class OpsetChoice {
 public:
  explicit OpsetChoice(int model_opset) : model_opset_(model_opset) {}

  void note(const NodeProto& node, int opset) {
    if (!is_default_domain(node.domain())) return;
    const auto [use, is_new] = first_uses_.try_emplace({node.op_type(), opset});
    if (is_new) use->second = describe(node);
  }

  /// One at which every node means what it does at its own; the model's if that will do.
  int choose() const {
    const Uses::value_type* conflict = first_conflict(model_opset_);
    if (!conflict) return model_opset_;
    for (const auto& [use, node] : first_uses_) {
      if (!first_conflict(use.second)) return use.second;
    }
    throw Error(conflict->second,
                fmt::format("its function has opset {} and the model has {}, where the op differs; export "
                            "both with one opset, or use onnx.inliner with convert_version=True",
                            conflict->first.second, model_opset_));
  }

 private:
  /// From an op and an opset to the first such node.
  using Uses = std::map<std::pair<std::string, int>, std::string>;

  const Uses::value_type* first_conflict(int candidate) const {
    for (const Uses::value_type& use : first_uses_) {
      const auto& [op, opset] = use.first;
      const Importer* own = Importers::of("").find(op, opset);
      if (own && own != Importers::of("").find(op, candidate)) return &use;
    }
    return nullptr;
  }

  int model_opset_;
  Uses first_uses_;
};

/// One call, while its function's body is copied.
struct Call {
  const NodeProto& node;  ///< Already in the model's terms, and without calls in its subgraphs.
  const FunctionProto& function;
  int opset;
};

/// What the names of a function's body, or of a subgraph in it, become in the model.
struct Scope {
  const Call& call;
  const Scope* outer = nullptr;
  std::unordered_map<std::string_view, std::string> names;

  std::string resolve(const std::string& name) const {
    if (name.empty()) return name;
    if (const auto found = names.find(name); found != names.end()) return found->second;
    if (outer) return outer->resolve(name);
    throw Error(describe(call.node),
                fmt::format("the function needs the value {}, which none of its inputs or nodes gives",
                            quoted_text(name)));
  }
};

class Inliner {
 public:
  explicit Inliner(const onnx::ModelProto& model)
      : model_opset_(default_opset(model)),
        opsets_(model_opset_),
        bytes_left_(static_cast<int64_t>(model.ByteSizeLong()) + max_added_mebibytes * 1024 * 1024) {
    for (const FunctionProto& function : model.functions()) {
      const FunctionKey key = key_of(function.domain(), function.name(), function.overload());
      if (!functions_.emplace(key, &function).second) {
        fail("two functions are called {} in the domain {}", quoted_text(function.name()),
             quoted_text(function.domain()));
      }
    }
    reserve_names(model.graph());
  }

  /// For the model's graph and the subgraphs of its own nodes, whose names stay.
  void expand(GraphProto& graph) {
    Nodes nodes;
    nodes.Swap(graph.mutable_node());
    for (int position = 0; position < nodes.size(); ++position) {
      NodeProto& node = nodes[position];
      for (AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_g()) expand(*attribute.mutable_g());
      }
      if (node.name().empty() && callee_of(node)) node.set_name(label_of(node, position));
      emit(std::move(node), model_opset_, *graph.mutable_node());
    }
  }

  int opset() const { return opsets_.choose(); }

 private:
  static std::string label_of(const NodeProto& node, int position) {
    return node.name().empty() ? fmt::format("{}_{}", node.op_type(), position) : node.name();
  }

  const FunctionProto* callee_of(const NodeProto& node) const {
    const auto found = functions_.find(key_of(node.domain(), node.op_type(), node.overload()));
    return found == functions_.end() ? nullptr : found->second;
  }

  void emit(NodeProto node, int opset, Nodes& into) {
    if (const FunctionProto* function = callee_of(node)) {
      const int own_opset = default_opset(function->opset_import());
      inline_call({node, *function, own_opset == 0 ? opset : own_opset}, into);
    } else {
      opsets_.note(node, opset);
      into.Add(std::move(node));
    }
  }

  void inline_call(const Call& call, Nodes& into) {
    check_call(call);
    calls_.push_back(&call);
    const FunctionProto& function = call.function;
    Scope scope{call};
    for (int i = 0; i < function.input_size(); ++i) {
      scope.names[function.input(i)] = i < call.node.input_size() ? call.node.input(i) : "";
    }
    ValueNames made;
    for (const NodeProto& node : function.node()) made.insert(node.output().begin(), node.output().end());
    for (int i = 0; i < call.node.output_size(); ++i) {
      if (call.node.output(i).empty() || !made.contains(function.output(i))) continue;
      scope.names.try_emplace(function.output(i), call.node.output(i));
    }
    define(made, scope);
    copy_nodes(function.node(), scope, into);

    // An output that is also an input, or is given twice, has another name by now.
    for (int i = 0; i < call.node.output_size(); ++i) {
      const std::string& wanted = call.node.output(i);
      if (wanted.empty() || scope.resolve(function.output(i)) == wanted) continue;
      NodeProto identity;
      identity.set_op_type("Identity");
      identity.set_name(call.node.name() + "/" + function.output(i));
      identity.add_input(scope.resolve(function.output(i)));
      identity.add_output(wanted);
      opsets_.note(identity, call.opset);
      into.Add(std::move(identity));
    }
    calls_.pop_back();
  }

  void check_call(const Call& call) const {
    const auto check_count = [&](std::string_view what, int given, int declared) {
      if (given <= declared) return;
      throw Error(describe(call.node),
                  fmt::format("lists {} {}, but the function has {}", given, what, declared));
    };
    check_count("inputs", call.node.input_size(), call.function.input_size());
    check_count("outputs", call.node.output_size(), call.function.output_size());

    std::string cycle;
    for (const Call* outer : calls_) {
      if (cycle.empty() && &outer->function != &call.function) continue;
      cycle += quoted_if_needed(outer->function.name()) + " -> ";
    }
    if (cycle.empty()) return;
    refuse(fmt::format("functions cannot be recursive, got {}{}", cycle,
                       quoted_if_needed(call.function.name())));
  }

  void copy_nodes(const Nodes& nodes, const Scope& scope, Nodes& into) {
    if (++depth_ > max_depth)
      refuse(fmt::format("functions and their subgraphs may nest {} deep", max_depth));
    for (int position = 0; position < nodes.size(); ++position) {
      const NodeProto& source = nodes[position];
      NodeProto node;
      node.set_op_type(source.op_type());
      node.set_domain(source.domain());
      node.set_overload(source.overload());
      node.set_name(scope.call.node.name() + "/" + label_of(source, position));
      for (const std::string& name : source.input()) node.add_input(scope.resolve(name));
      for (const std::string& name : source.output()) node.add_output(scope.resolve(name));
      spend(1, node.ByteSizeLong());
      for (const AttributeProto& attribute : source.attribute()) copy_attribute(attribute, scope, node);
      emit(std::move(node), scope.call.opset, into);
    }
    --depth_;
  }

  /// A reference that neither the call nor a default fills leaves the attribute out.
  void copy_attribute(const AttributeProto& source, const Scope& scope, NodeProto& into) {
    const auto append = [&](const AttributeProto& value) -> AttributeProto& {
      spend(0, value.ByteSizeLong());
      AttributeProto& copy = *into.add_attribute() = value;
      copy.set_name(source.name());
      return copy;
    };
    const AttributeProto* own = &source;
    if (const std::string& reference = source.ref_attr_name(); !reference.empty()) {
      if (const AttributeProto* given = find_attribute(scope.call.node.attribute(), reference)) {
        // A graph from the caller is in the model's terms already.
        spend(count_nodes(append(*given).g()), 0);
        return;
      }
      own = find_attribute(scope.call.function.attribute_proto(), reference);
    }
    if (!own) return;
    AttributeProto& copy = append(*own);
    if (own->has_g()) adapt_subgraph(own->g(), scope, *copy.mutable_g());
  }

  /// `copy` starts out equal to `source`.
  void adapt_subgraph(const GraphProto& source, const Scope& outer, GraphProto& copy) {
    Scope scope{outer.call, &outer};
    define(values_defined_in(source), scope);
    const auto rename = [&](auto& item) { item.set_name(scope.resolve(item.name())); };
    std::ranges::for_each(*copy.mutable_input(), rename);
    std::ranges::for_each(*copy.mutable_output(), rename);
    std::ranges::for_each(*copy.mutable_initializer(), rename);
    copy.clear_value_info();
    copy.clear_node();
    copy_nodes(source.node(), scope, *copy.mutable_node());
  }

  /// Gives each name that the scope lacks one that is new to the model.
  void define(const ValueNames& names, Scope& scope) {
    std::vector<std::string_view> sorted(names.begin(), names.end());
    std::ranges::sort(sorted);
    for (const std::string_view name : sorted) {
      if (scope.names.contains(name)) continue;
      const std::string stem = fmt::format("{}/{}", scope.call.node.name(), name);
      std::string fresh = stem;
      while (!repeats_.try_emplace(fresh, 1).second) fresh = fmt::format("{}_{}", stem, ++repeats_[stem]);
      spend(0, fresh.size());
      scope.names.emplace(name, std::move(fresh));
    }
  }

  void reserve_names(const GraphProto& graph) {
    for (const std::string_view name : values_defined_in(graph)) repeats_.emplace(name, 1);
    for (const NodeProto& node : graph.node()) {
      for (const GraphProto* subgraph : subgraphs_of(node)) reserve_names(*subgraph);
    }
  }

  static int64_t count_nodes(const GraphProto& graph) {
    int64_t count = graph.node_size();
    for (const NodeProto& node : graph.node()) {
      for (const GraphProto* subgraph : subgraphs_of(node)) count += count_nodes(*subgraph);
    }
    return count;
  }

  void spend(int64_t nodes, size_t bytes) {
    nodes_left_ -= nodes;
    bytes_left_ -= static_cast<int64_t>(bytes);
    if (nodes_left_ >= 0 && bytes_left_ >= 0) return;
    refuse(fmt::format("calls of functions may add {} nodes and {} MiB to a model, and here they add more",
                       max_inlined_nodes, max_added_mebibytes));
  }

  /// Names the outermost call, which is a node that the user can find.
  [[noreturn]] void refuse(const std::string& message) const {
    throw Error(describe(calls_.front()->node), message);
  }

  int model_opset_;
  OpsetChoice opsets_;
  std::map<FunctionKey, const FunctionProto*> functions_;
  std::unordered_map<std::string, int> repeats_;  ///< Each value's name, and how often it was asked for.
  std::vector<const Call*> calls_;                ///< Those in progress, outermost first.
  int depth_ = 0;
  int64_t nodes_left_ = max_inlined_nodes;
  int64_t bytes_left_;
};

}  // namespace

onnx::ModelProto inline_local_functions(onnx::ModelProto model) {
  if (model.functions().empty()) return model;
  Inliner inliner(model);
  inliner.expand(*model.mutable_graph());
  const int opset = inliner.opset();

  // The model need not list a domain that only its functions use.
  for (const FunctionProto& function : model.functions()) {
    for (const onnx::OperatorSetIdProto& used : function.opset_import()) {
      if (!is_default_domain(used.domain()) && opset_of(model, used.domain()) == 0)
        *model.add_opset_import() = used;
    }
  }
  model.clear_functions();
  for (onnx::OperatorSetIdProto& used : *model.mutable_opset_import()) {
    if (is_default_domain(used.domain())) used.set_version(opset);
  }
  if (default_opset(model.opset_import()) != opset) model.add_opset_import()->set_version(opset);
  return model;
}

}  // namespace primfuse
