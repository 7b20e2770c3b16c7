#include "frontends/onnx/proto/node_order.h"

#include <algorithm>
#include <unordered_map>

#include "frontends/onnx/proto/value_uses.h"
#include "ir/error.h"
#include "ir/format.h"

namespace primfuse {
namespace {

/// From each value that a node makes to that node's position.
std::unordered_map<std::string_view, int> producers_of(const onnx::GraphProto& graph) {
  std::unordered_map<std::string_view, int> producers;
  for (int position = 0; position < graph.node_size(); ++position) {
    for (const std::string& name : graph.node(position).output()) {
      if (name.empty() || producers.emplace(name, position).second) continue;
      throw Error(describe(graph.node(position)),
                  fmt::format("the value {} is already made by {}", quoted_text(name),
                              describe(graph.node(producers[name]))));
    }
  }
  return producers;
}

/// Includes what the node's graphs read from around them.
std::vector<std::string_view> reads_in_reverse(const onnx::NodeProto& node) {
  if (subgraphs_of(node).empty()) return {node.input().rbegin(), node.input().rend()};
  const ValueNames used = values_used_by(node);
  std::vector<std::string_view> names(used.begin(), used.end());
  std::ranges::sort(names);
  return names;
}

}  // namespace

std::vector<const onnx::NodeProto*> nodes_in_order(const onnx::GraphProto& graph) {
  enum class State { unseen, waiting, placed };
  struct Visit {
    int position;
    std::vector<std::string_view> pending;  ///< What the node reads, last first.
  };

  const auto producers = producers_of(graph);
  std::vector<State> states(graph.node_size(), State::unseen);
  std::vector<const onnx::NodeProto*> order;
  // A stack of our own, as a chain of nodes may be deeper than the call stack.
  std::vector<Visit> stack;
  const auto visit = [&](int position) {
    if (states[position] != State::unseen) return;
    states[position] = State::waiting;
    stack.push_back({position, reads_in_reverse(graph.node(position))});
  };

  for (int root = 0; root < graph.node_size(); ++root) {
    visit(root);
    while (!stack.empty()) {
      Visit& top = stack.back();
      const onnx::NodeProto& node = graph.node(top.position);
      if (top.pending.empty()) {
        states[top.position] = State::placed;
        order.push_back(&node);
        stack.pop_back();
        continue;
      }
      const std::string_view input = top.pending.back();
      top.pending.pop_back();
      const auto producer = producers.find(input);
      if (producer == producers.end()) continue;
      if (states[producer->second] == State::waiting) {
        throw Error(describe(node), fmt::format("the graph has a cycle: the input {} depends on this node",
                                                quoted_text(input)));
      }
      visit(producer->second);
    }
  }
  return order;
}

std::string describe(const onnx::NodeProto& node) {
  const bool by_output = node.name().empty() && node.output_size() > 0;
  return fmt::format("{} ({} {})", quoted_if_needed(node.op_type()), by_output ? "output" : "node",
                     quoted_text(by_output ? node.output(0) : node.name()));
}

}  // namespace primfuse
