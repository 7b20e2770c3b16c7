#include "cli/commands/dot.h"

#include <algorithm>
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
  void frame(const std::string& id, const std::string& title, const std::vector<std::string>& nodes) {
    body_ += fmt::format("  subgraph {} {{ label={}; {}; }}\n", id, label({title}), joined(nodes, "; "));
  }
  std::string finish(const std::string& name) const {
    return fmt::format("digraph {} {{\n{}}}\n", label({name}), body_);
  }

 private:
  std::string body_;
};

std::string id(std::string_view kind, size_t index) { return fmt::format("{}{}", kind, index); }

/// Draws a plan's statements, with an arrow from each that writes a buffer to each that reads it.
class Flow {
 public:
  Flow(const Plan& plan, Drawing& drawing) : plan_(plan), drawing_(drawing) {}

  void draw(const statement::Block& block) {
    for (const statement::Any& next : block.statements)
      std::visit([&](const auto& typed) { draw(typed); }, next.action);
  }

 private:
  std::string box(const std::vector<std::string>& lines) {
    const std::string self = id("step", boxes_++);
    drawing_.node(self, op_style, lines);
    return self;
  }

  void read(const std::string& self, int index) {
    const Buffer& buffer = plan_.buffers[index];
    if (buffer.home == Buffer::Home::input) drawing_.edge(id("in", buffer.index), self);
    for (const std::string& source : writers_[index])
      drawing_.edge(source, self, fmt::format("{}[{}]", buffer.dtype, buffer.elements));
  }

  void write(const std::string& self, int index) {
    const Buffer& buffer = plan_.buffers[index];
    writers_[index].push_back(self);
    if (buffer.home == Buffer::Home::output) drawing_.edge(self, id("out", buffer.index));
  }

  void draw(const statement::Call& call) {
    const Launch& launch = plan_.launches[call.launch];
    const Kernel& kernel = plan_.kernels[launch.kernel];
    const std::string self = box({fmt::format("kernel {}: {}", launch.kernel, kernel.kind()), launch.origin});
    for (int position = 0; position < std::ssize(launch.buffers); ++position) {
      const int buffer = launch.buffers[position];
      std::ranges::count(kernel.stores, position, &Store::buffer) ? write(self, buffer) : read(self, buffer);
    }
  }

  void draw(const statement::RunChain& run) {
    std::vector<std::string> members;
    for (const int launch : plan_.chains[run.chain].launches) {
      members.push_back(id("step", boxes_));
      draw(statement::Call{launch});
    }
    drawing_.frame(id("cluster", run.chain), "a strip at a time", members);
  }

  void draw(const statement::Sort& sort) {
    const std::string self = box({"sort"});
    read(self, sort.keys);
    write(self, sort.positions);
  }

  void draw(const statement::Copy& copy) {
    const std::string self = box({"copy"});
    read(self, copy.from);
    write(self, copy.to);
  }

  void draw(const statement::Draw& draw) { write(box({"draw"}), draw.key); }

  void draw(const statement::Find& find) {
    const std::string self = box({"find", find.dim->name});
    if (const auto* buffer = std::get_if<int>(&find.value)) read(self, *buffer);
  }

  void draw(const statement::Measure& /*measure*/) {}
  void draw(const statement::Reserve& /*reserve*/) {}

  void draw(const statement::Append& append) {
    const std::string self = box({"append"});
    read(self, append.part);
    write(self, append.whole);
  }

  void draw(const Keep& keep) {
    if (keep.source) read(box({"carry", plan_.carried[keep.tensor].name}), *keep.source);
  }

  void draw(const statement::If& branches) {
    const std::string self = box({"if"});
    read(self, branches.condition);
    for (const statement::Block* branch : {&branches.then, &branches.otherwise}) {
      const size_t first = boxes_;
      draw(*branch);
      if (boxes_ > first) drawing_.edge(self, id("step", first), branch == &branches.then ? "true" : "false");
    }
  }

  void draw(const statement::Loop& loop) {
    const std::string self = box({"loop", loop.control.trips ? to_text(*loop.control.trips) + " times" : ""});
    const auto pass = [&](int from, int to) {
      read(self, from);
      write(self, to);
    };
    write(self, loop.index);
    for (const auto& value : loop.carried) pass(value.initial, value.current);
    for (const auto& [whole, part] : loop.sliced) pass(whole, part);
    draw(loop.body);
    for (const auto& value : loop.carried) pass(value.next, value.result);
    for (const auto& [whole, part] : loop.stacked) pass(part, whole);
  }

  const Plan& plan_;
  Drawing& drawing_;
  std::map<int, std::vector<std::string>> writers_;
  size_t boxes_ = 0;
};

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

  Flow(plan, drawing).draw(plan.body);
  return drawing.finish(plan.name);
}

}  // namespace primfuse
