#include "cli/dot.h"

#include <map>

namespace primfuse {
namespace {

constexpr std::string_view port_style = "shape=ellipse";
constexpr std::string_view op_style = "shape=box";

/// A string that Graphviz draws as these lines, whatever they hold.
std::string label(const std::vector<std::string>& lines) {
  std::vector<std::string> escaped;
  for (const std::string& line : lines) {
    std::string& text = escaped.emplace_back();
    for (const char c : line) {
      if (c == '"' || c == '\\') text += '\\';
      text += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
      if (c == '&') text += "amp;";
    }
  }
  return fmt::format("\"{}\"", joined(escaped, "\\n"));
}

class Drawing {
 public:
  void node(const std::string& id, std::string_view style, const std::vector<std::string>& lines) {
    body_ += fmt::format("  {} [{}, label={}];\n", id, style, label(lines));
  }
  void port(const std::string& id, const Port& port) {
    node(id, port_style, {port.name, to_text(port.type)});
  }
  void edge(const std::string& from, const std::string& to, const std::string& text = "") {
    body_ += fmt::format("  {} -> {}{};\n", from, to, text.empty() ? "" : " [label=" + label({text}) + "]");
  }
  std::string finish(const std::string& name) const {
    return fmt::format("digraph {} {{\n{}}}\n", label({name}), body_);
  }

 private:
  std::string body_;
};

std::string id(std::string_view kind, size_t index) { return fmt::format("{}{}", kind, index); }

}  // namespace

std::string to_dot(const Graph& graph) {
  // A composite's results are arrows, not boxes.
  const auto box_of = [&](NodeId n) { return id("n", graph[n].is<Result>() ? graph[n].operands[0] : n); };
  Drawing drawing;
  for (const Port& input : graph.inputs()) drawing.port(box_of(input.node), input);
  const std::vector<bool> live = live_nodes(graph);
  for (NodeId n = 0; n < graph.size(); ++n) {
    const Node& node = graph[n];
    if (!live[n] || node.is<Input>() || node.is<Result>()) continue;
    drawing.node(box_of(n), op_style, {std::string(name_of(node.op))});
    for (const NodeId operand : node.operands) {
      drawing.edge(box_of(operand), box_of(n), to_text(graph[operand].type));
    }
  }
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    drawing.port(id("out", i), graph.outputs()[i]);
    drawing.edge(box_of(graph.outputs()[i].node), id("out", i));
  }
  return drawing.finish(graph.name());
}

std::string to_dot(const Plan& plan) {
  Drawing drawing;
  for (size_t i = 0; i < plan.inputs.size(); ++i) drawing.port(id("in", i), plan.inputs[i]);
  for (size_t i = 0; i < plan.outputs.size(); ++i) drawing.port(id("out", i), plan.outputs[i]);

  std::map<int, std::vector<std::string>> writers;
  for (size_t i = 0; i < plan.launches.size(); ++i) {
    const Launch& launch = plan.launches[i];
    const Kernel& kernel = plan.kernels[launch.kernel];
    const std::string self = id("launch", i);
    drawing.node(self, op_style, {fmt::format("kernel {}: {}", launch.kernel, kernel.kind()), launch.origin});

    std::vector<bool> stored(kernel.buffers.size());
    for (const Store& store : kernel.stores) stored[store.buffer] = true;
    for (size_t position = 0; position < launch.buffers.size(); ++position) {
      const Buffer& buffer = plan.buffers[launch.buffers[position]];
      std::vector<std::string>& sources = writers[launch.buffers[position]];
      if (stored[position]) {
        sources.push_back(self);
        if (buffer.home == Buffer::Home::output) drawing.edge(self, id("out", buffer.index));
      } else if (buffer.home == Buffer::Home::input) {
        drawing.edge(id("in", buffer.index), self);
      } else {
        const std::string size = fmt::format("{}[{}]", buffer.dtype, buffer.elements);
        for (const std::string& source : sources) drawing.edge(source, self, size);
      }
    }
  }
  return drawing.finish(plan.name);
}

}  // namespace primfuse
