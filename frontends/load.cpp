#include "frontends/load.h"

#include <algorithm>
#include <cctype>

#include "frontends/files.h"
#include "frontends/onnx/onnx.h"
#include "frontends/paddle/paddle.h"
#include "frontends/text/text.h"

namespace primfuse {
namespace {

Program read_program(const std::filesystem::path& path, const LoadOptions& options) {
  std::string extension = path.extension().string();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  if (extension != ".onnx" && !options.ranks.empty())
    throw UsageError("--rank is for ONNX: other models declare each rank");
  if (extension == ".pf") {
    Program program = parse_text(read_text_file(path), path, options.bindings, options.rules);
    program.graph = with_outputs(std::move(program.graph), options.outputs);
    return program;
  }
  if (extension == ".onnx") return import_onnx(path, options);
  if (extension == ".json") return import_paddle(path, options);
  if (extension == ".pdmodel") {
    throw Error(
        path.string(),
        "is in the format of Paddle 2. Export the model again with Paddle 3, without FLAGS_enable_pir_api=0: "
        "paddle.jit.save(layer, prefix, input_spec) then writes the prefix.json that primfuse reads");
  }
  if (extension == ".pdiparams")
    throw Error(path.string(), "holds only parameters: give the .json beside it");
  throw Error(path.string(), fmt::format("a model's name needs to end in .pf, .onnx or .json, got {}",
                                         extension.empty() ? "no extension" : path.extension().string()));
}

}  // namespace

Graph with_outputs(Graph graph, const OutputNames& outputs) {
  if (outputs.empty()) return graph;
  // Each node keeps its id. Those that are dead now go with the first pass.
  Graph result = Graph::empty_like(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const auto port = std::ranges::find(graph.inputs(), id, &Port::node);
    if (port == graph.inputs().end()) {
      result.adopt(node);
    } else {
      result.with_origin(node.origin, [&] { return result.input(port->name, port->type); });
    }
  }
  std::vector<std::string> names;
  for (const Port& port : graph.outputs()) names.push_back(port.name);
  for (const std::string& name : outputs)
    result.output(name, {result, graph.outputs()[output_position(names, name)].node});
  return result;
}

Program load_model(const std::filesystem::path& path, const LoadOptions& options) {
  Program program = read_program(path, options);
  program.graph.check_bindings_used();
  return program;
}

}  // namespace primfuse
