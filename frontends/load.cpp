#include "frontends/load.h"

#include <algorithm>
#include <cctype>

#include "frontends/files.h"
#include "frontends/onnx/onnx.h"
#include "frontends/text/text.h"

namespace primfuse {
namespace {

Program read_program(const std::filesystem::path& path, const Bindings& bindings,
                     const OutputNames& outputs) {
  std::string extension = path.extension().string();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  if (extension == ".pf") {
    Program program = parse_text(read_file(path), path, bindings);
    program.graph = with_outputs(std::move(program.graph), outputs);
    return program;
  }
  if (extension == ".onnx") return import_onnx(path, bindings, outputs);
  throw Error(path.string(), fmt::format("a model's name needs to end in .pf or .onnx, got {}",
                                         extension.empty() ? "no extension" : path.extension().string()));
}

const Port& output_named(const Graph& graph, const std::string& name) {
  const auto found = std::ranges::find(graph.outputs(), name, &Port::name);
  if (found != graph.outputs().end()) return *found;
  std::vector<std::string> names;
  for (const Port& port : graph.outputs()) names.push_back(port.name);
  throw UsageError(fmt::format("--output {}: the model has no such output; it has {}", name, joined(names)));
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
  for (const std::string& name : outputs) result.output(name, {result, output_named(graph, name).node});
  return result;
}

Program load_model(const std::filesystem::path& path, const Bindings& bindings, const OutputNames& outputs) {
  Program program = read_program(path, bindings, outputs);
  program.graph.check_bindings_used();
  return program;
}

}  // namespace primfuse
