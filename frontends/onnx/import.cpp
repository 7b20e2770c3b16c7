#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "frontends/onnx/importers.h"
#include "frontends/onnx/local_functions.h"
#include "frontends/onnx/model_file.h"
#include "frontends/onnx/node_order.h"
#include "frontends/onnx/onnx.h"
#include "frontends/onnx/select_outputs.h"
#include "frontends/onnx/tensors.h"
#include "frontends/onnx/unsupported.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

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
  const bool moves = std::ranges::count(moving_ops, op) != 0;
  const NarrowType* passed = moves ? n.value(0).narrow : nullptr;
  const auto* heeded = std::ranges::find(narrow_input_counts, op, &std::pair<std::string_view, int>::first);
  for (int i = heeded == std::end(narrow_input_counts) ? 0 : heeded->second; i < n.input_count(); ++i) {
    if (!n.optional_input(i)) continue;
    const NarrowType* narrow = n.value(i).narrow;
    if (narrow != (passed && n.input(i).dtype() == passed->dtype ? passed : nullptr))
      refuse_narrow(narrow ? *narrow : *passed, fmt::format("input {}", narrow ? i + 1 : 1));
  }
  return passed;
}

/// Exporters have several ways to write "unknown", which says nothing about two dims being equal.
bool is_named(const onnx::TensorShapeProto::Dimension& dim) {
  const std::string& name = dim.dim_param();
  return !name.empty() && name != "?" && name != "None" && name != "-1";
}

/// Appends one ONNX graph, whose ops all have importers, to one of ours.
class GraphImporter {
 public:
  GraphImporter(Graph& graph, const Rules& rules, TensorReader& tensors, const onnx::ModelProto& model)
      : graph_(graph), rules_(rules), tensors_(tensors), model_(model) {}

  void import(const onnx::GraphProto& source) {
    list_initializers(source);
    if (source.output().empty()) fail("the graph has no outputs");
    for (const onnx::ValueInfoProto& input : source.input()) {
      for (const auto& dim : input.type().tensor_type().shape().dim()) dim_names_.insert(dim.dim_param());
    }
    for (const onnx::ValueInfoProto& input : source.input()) {
      graph_.with_origin("input " + quoted_text(input.name()), [&] { import_input(input); });
    }
    import_nodes(source);
    for (const onnx::ValueInfoProto& output : source.output()) {
      graph_.with_origin("output " + quoted_text(output.name()), [&] { import_output(output); });
    }
  }

 private:
  /// Each level may be traced three times, to find the form that a loop can take.
  static constexpr int max_depth = 8;

  void list_initializers(const onnx::GraphProto& source) {
    if (source.sparse_initializer_size() > 0) {
      fail("needs dense initializers, but {} is sparse",
           quoted_text(source.sparse_initializer(0).values().name()));
    }
    for (const onnx::TensorProto& tensor : source.initializer()) {
      if (!initializers_.emplace(tensor.name(), Initializer{&tensor}).second) {
        fail("two initializers are called {}", quoted_text(tensor.name()));
      }
    }
  }

  void import_nodes(const onnx::GraphProto& source) {
    for (const onnx::NodeProto* node : nodes_in_order(source)) {
      graph_.with_origin(describe(*node), [&] { import_node(*node); });
    }
  }

  Tensors call_graph(const onnx::GraphProto& source, const Tensors& arguments) {
    if (depth_ == max_depth) fail("graphs may nest {} deep", max_depth);
    GraphImporter inner(graph_, rules_, tensors_, model_);
    inner.outer_ = this;
    inner.depth_ = depth_ + 1;
    inner.list_initializers(source);
    const auto count = std::ranges::count_if(
        source.input(), [&](const auto& input) { return !inner.initializers_.contains(input.name()); });
    if (std::ssize(arguments) < count || std::ssize(arguments) > source.input_size())
      fail("its graph must take {} inputs, but takes {}", arguments.size(), count);
    for (int i = 0; i < std::ssize(arguments); ++i)
      inner.values_.emplace(source.input(i).name(), OnnxValue{arguments[i]});
    inner.import_nodes(source);
    Tensors results;
    for (const onnx::ValueInfoProto& output : source.output())
      results.push_back(inner.output_value(output.name()));
    return results;
  }

  void import_input(const onnx::ValueInfoProto& input) {
    // An initializer is the default of the input of its name, which only --const overrides.
    const std::string& name = input.name();
    if (initializers_.contains(name) && !graph_.bindings().constants.contains(name)) return;
    values_.emplace(name, OnnxValue{graph_.input(name, declared_type(input))});
  }

  TensorType declared_type(const onnx::ValueInfoProto& input) {
    if (!input.type().has_tensor_type()) fail("needs to be a dense tensor, not a sequence, map or optional");
    const onnx::TypeProto::Tensor& tensor = input.type().tensor_type();
    TensorType type{dtype_of_onnx(tensor.elem_type()), {}};
    if (!tensor.has_shape()) {
      const auto bound = graph_.bindings().constants.find(input.name());
      if (bound != graph_.bindings().constants.end()) return {type.dtype, bound->second.type().shape};
      fail("needs a rank, but the model declares no shape; declare one, or use --const {}=file.npy",
           input.name());
    }
    for (const onnx::TensorShapeProto::Dimension& dim : tensor.shape().dim()) {
      if (dim.has_dim_value() && dim.dim_value() >= 0) {
        type.shape.emplace_back(dim.dim_value());
      } else {
        type.shape.push_back(
            graph_.dim(is_named(dim) ? dim.dim_param() : new_dim_name(input.name(), type.rank())));
      }
    }
    return type;
  }

  std::string new_dim_name(const std::string& input, int axis) {
    std::string name = fmt::format("{}_{}", input, axis);
    while (!dim_names_.insert(name).second) name += '_';
    return name;
  }

  void import_node(const onnx::NodeProto& proto) {
    const Rule* own = users_rule(rules_, proto.op_type());
    const int opset = opset_of(model_, proto.domain());
    const Importer importer =
        own ? importer_for(*own, rules_) : *Importers::of(proto.domain()).find(proto.op_type(), opset);
    check_input_count(proto.input_size(), importer.arity);
    if (proto.output().empty()) fail("has no outputs");
    OnnxNode::Inputs inputs;
    for (const std::string& name : proto.input()) {
      inputs.push_back(name.empty() ? std::nullopt : std::optional(value(name)));
    }

    const OnnxNode node(proto, std::move(inputs), graph_, tensors_,
                        std::bind_front(&GraphImporter::call_graph, this));
    const NarrowType* passed = passed_narrow_type(own ? std::string_view() : proto.op_type(), node);
    const NodeOutputs outputs = importer.import(node);
    const Tensors& results = outputs.tensors;
    node.check_attributes_read(opset);

    for (int position = 0; position < proto.output_size(); ++position) {
      if (!node.wants_output(position)) continue;
      if (position >= std::ssize(results)) {
        fail("lists {} outputs, but the op gives {}", proto.output_size(), results.size());
      }
      const std::string& name = proto.output(position);
      const OnnxValue result{results[position], passed ? passed : outputs.narrow};
      if (initializers_.contains(name) || !values_.emplace(name, result).second) {
        fail("the value {} is already an input or an initializer", quoted_text(name));
      }
    }
  }

  /// The declared shape is only a hint, but callers size their buffers by the declared dtype.
  void import_output(const onnx::ValueInfoProto& output) {
    const Tensor result = output_value(output.name());
    const int declared = output.type().tensor_type().elem_type();
    if (declared != onnx::TensorProto::UNDEFINED && dtype_of_onnx(declared) != result.dtype()) {
      fail("is declared as {}, but the graph computes {}", dtype_of_onnx(declared), result.type());
    }
    graph_.output(output.name(), result);
  }

  Tensor output_value(const std::string& name) {
    const OnnxValue result = value(name);
    if (result.narrow) refuse_narrow(*result.narrow, "the output of a graph");
    return result.tensor;
  }

  /// An initializer is read at its first use, so that an unused one costs nothing. Its node is remembered by
  /// the graph that asks, as what a branch makes is gone after it.
  OnnxValue value(const std::string& name) {
    for (GraphImporter* scope = this; scope; scope = scope->outer_) {
      if (const auto known = scope->values_.find(name); known != scope->values_.end()) return known->second;
      const auto found = scope->initializers_.find(name);
      if (found == scope->initializers_.end()) continue;
      Initializer& initializer = found->second;
      const Tensor constant = graph_.with_origin("initializer " + quoted_text(name), [&] {
        if (!initializer.array) initializer.array = tensors_.read(*initializer.proto);
        return prim::constant(graph_, *initializer.array);
      });
      return values_.emplace(name, OnnxValue{constant, narrow_type_of(initializer.proto->data_type())})
          .first->second;
    }
    fail("needs the value {}, which no input, initializer or node gives", quoted_text(name));
  }

  struct Initializer {
    const onnx::TensorProto* proto;
    std::optional<Array> array;
  };

  Graph& graph_;
  const Rules& rules_;
  TensorReader& tensors_;
  const onnx::ModelProto& model_;
  GraphImporter* outer_ = nullptr;
  int depth_ = 0;
  std::unordered_map<std::string_view, Initializer> initializers_;
  std::unordered_map<std::string, OnnxValue> values_;
  std::unordered_set<std::string> dim_names_;
};

}  // namespace

Program import_onnx(const std::filesystem::path& path, const LoadOptions& options) {
  // The path joins the message here. Origins end up in the library, whose bytes must not depend on it.
  try {
    onnx::ModelProto model = inline_local_functions(read_model(path));
    if (!options.outputs.empty()) select_outputs(*model.mutable_graph(), options.outputs);
    default_opset(model);  // Refuses one that is too new.
    refuse_unsupported_ops(model, options.rules);
    refuse_unsupported_types(model.graph());

    Program program{Graph(path.stem().string(), options.bindings), options.rules};
    TensorReader tensors(path);
    GraphImporter(program.graph, program.rules, tensors, model).import(model.graph());
    program.dependencies = tensors.external_files();
    return program;
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(path.string() + ": ")) throw;
    throw Error(path.string(), error.what());
  }
}

}  // namespace primfuse
