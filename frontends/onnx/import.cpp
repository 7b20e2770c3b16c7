#include <algorithm>
#include <unordered_set>

#include "frontends/onnx/onnx.h"
#include "frontends/onnx/proto/local_functions.h"
#include "frontends/onnx/proto/model_file.h"
#include "frontends/onnx/proto/select_outputs.h"
#include "frontends/onnx/scope.h"
#include "frontends/onnx/unsupported.h"

namespace primfuse {
namespace {

/// Exporters have several ways to write "unknown", which says nothing about two dims being equal.
bool is_named(const onnx::TensorShapeProto::Dimension& dim) {
  const std::string& name = dim.dim_param();
  return !name.empty() && name != "?" && name != "None" && name != "-1";
}

/// Gives our graph the ports of the model's, and what lies between them.
class MainGraphImporter {
 public:
  MainGraphImporter(ModelImport& import, const LoadOptions& options)
      : graph_(import.graph), options_(options), scope_(import) {}

  void import(const onnx::GraphProto& source) {
    scope_.list_initializers(source);
    if (source.output().empty()) fail("the graph has no outputs");
    for (const auto& [name, rank] : options_.ranks) check_given_rank(source, name, rank);
    for (const onnx::ValueInfoProto& input : source.input()) {
      for (const auto& dim : input.type().tensor_type().shape().dim()) dim_names_.insert(dim.dim_param());
    }
    for (const onnx::ValueInfoProto& input : source.input())
      graph_.with_origin("input " + quoted_text(input.name()), [&] { import_input(input); });
    scope_.import_graph(source, Sequel::Kind::end_of_model);
    for (const onnx::ValueInfoProto& output : source.output())
      graph_.with_origin("output " + quoted_text(output.name()), [&] { import_output(output); });
  }

 private:
  static void check_given_rank(const onnx::GraphProto& source, const std::string& name, int rank) {
    const auto input = std::ranges::find(source.input(), name, &onnx::ValueInfoProto::name);
    if (input == source.input().end())
      throw UsageError(fmt::format("--rank {}: the model has no such input", name));
    const onnx::TypeProto::Tensor& tensor = input->type().tensor_type();
    if (tensor.has_shape() && tensor.shape().dim_size() != rank)
      throw UsageError(
          fmt::format("--rank {}: the model declares the rank {}", name, tensor.shape().dim_size()));
  }

  void import_input(const onnx::ValueInfoProto& input) {
    // An initializer is the default of the input of its name, which only --const overrides.
    const std::string& name = input.name();
    if (scope_.has_initializer(name) && !graph_.bindings().constants.contains(name)) return;
    scope_.define_input(name, graph_.input(name, declared_type(input)));
  }

  TensorType declared_type(const onnx::ValueInfoProto& input) {
    if (!input.type().has_tensor_type()) fail("needs to be a dense tensor, not a sequence, map or optional");
    onnx::TypeProto::Tensor tensor = input.type().tensor_type();
    TensorType type{dtype_of_onnx(tensor.elem_type()), {}};
    if (!tensor.has_shape()) {
      const auto bound = graph_.bindings().constants.find(input.name());
      if (bound != graph_.bindings().constants.end()) return {type.dtype, bound->second.type().shape};
      for (int axis = given_rank(input.name()); axis > 0; --axis) tensor.mutable_shape()->add_dim();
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

  int given_rank(const std::string& input) const {
    if (options_.ranks.contains(input)) return options_.ranks.at(input);
    if (const auto rank = options_.rank_of_given_input ? options_.rank_of_given_input(input) : std::nullopt)
      return *rank;
    fail("needs a rank, but the model declares no shape; give one, as in --rank {}=2", input);
  }

  std::string new_dim_name(const std::string& input, int axis) {
    std::string name = fmt::format("{}_{}", input, axis);
    while (!dim_names_.insert(name).second) name += '_';
    return name;
  }

  /// The declared shape is only a hint, but callers size their buffers by the declared dtype.
  void import_output(const onnx::ValueInfoProto& output) {
    const Tensor result = tensor_in(scope_.result(output.name()));
    const int declared = output.type().tensor_type().elem_type();
    if (declared != onnx::TensorProto::UNDEFINED && dtype_of_onnx(declared) != result.dtype())
      fail("is declared as {}, but the graph computes {}", dtype_of_onnx(declared), result.type());
    graph_.output(output.name(), result);
  }

  Graph& graph_;
  const LoadOptions& options_;
  Scope scope_;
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
    ModelImport import{program.graph, program.rules, tensors, model};
    MainGraphImporter(import, options).import(model.graph());
    program.dependencies = tensors.external_files();
    program.ranks_vary = import.forks_at_outputs;
    return program;
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(path.string() + ": ")) throw;
    throw Error(path.string(), error.what());
  }
}

}  // namespace primfuse
