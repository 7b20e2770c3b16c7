#include "passes/carry/updates.h"

#include <algorithm>
#include <cmath>

namespace primfuse {
namespace {

class UpdateFinder {
 public:
  UpdateFinder(Graph& graph, const Uses& uses) : graph_(graph), uses_(uses) {}

  CarryUpdate find(const PortPair& ports, bool is_branch) const {
    using enum CarryUpdate::Kind;
    const Port &input = graph_.inputs()[ports.input], &output = graph_.outputs()[ports.output];
    // An exporter gives an empty output for what a step does not change.
    if (is_branch && element_count(shape_of(output.node)) == 0 && element_count(shape_of(input.node)) != 0)
      return {in_place, input.node, input.node, std::nullopt, {input.node}};
    CarryUpdate update{in_place, input.node, output.node, growing_axis(input, output)};
    NodeId last = output.node;
    if (const auto* slice = graph_[last].as<Slice>(); slice && update.axis && is_window(last, *update.axis)) {
      update.dropped = slice->starts[*update.axis];
      last = graph_[last].operands[0];
    }
    update.versions = versions_until(last, update);
    if (!update.versions.empty()) return update;
    return {update.axis && !uses_.is_live(input.node) ? replaced : copied,
            input.node,
            output.node,
            update.axis,
            {input.node}};
  }

 private:
  Shape shape_of(NodeId id) const { return Tensor(graph_, id).shape(); }

  std::optional<int> growing_axis(const Port& input, const Port& output) const {
    const Shape before = shape_of(input.node), after = shape_of(output.node);
    const auto refuse = [&](std::string_view why) {
      return UsageError(fmt::format("--carry {}={} {}, got {} and {}", input.name, output.name, why,
                                    Tensor(graph_, input.node).type(), Tensor(graph_, output.node).type()));
    };
    if (stage_of(after) > 0) throw refuse("needs an output whose shape does not depend on the data");
    std::optional<int> axis;
    for (size_t i = 0; i < std::max(before.size(), after.size()); ++i) {
      if (before.size() != after.size() || (axis && before[i] != after[i]))
        throw refuse("needs shapes that differ along one axis at most");
      if (before[i] != after[i]) axis = i;
    }
    return axis;
  }

  /// Whether two shapes are equal, but for the axis.
  bool differ_only_along(NodeId a, NodeId b, int axis) const {
    Shape shape = shape_of(a);
    shape[axis] = shape_of(b)[axis];
    return shape == shape_of(b);
  }

  bool is_window(NodeId slice, int axis) const {
    const Ints& steps = graph_[slice].as<Slice>()->steps;
    return differ_only_along(slice, graph_[slice].operands[0], axis) &&
           std::ranges::count(steps, 1) == std::ssize(steps);
  }

  /// Whether the node is its first operand with more positions at the end.
  bool appends(NodeId id, int axis) const {
    const Node& node = graph_[id];
    if (const auto* concat = node.as<Concat>()) return concat->axis == axis;
    const auto* pad = node.as<Pad>();
    return pad && pad->before == Shape(node.type.rank()) && differ_only_along(id, node.operands[0], axis);
  }

  /// Empty unless each step from the input to `last` can be made in place.
  std::vector<NodeId> versions_until(NodeId last, const CarryUpdate& update) const {
    std::vector<NodeId> versions = {last};
    bool is_overwritten = false;
    for (NodeId id = last; id != update.input; id = versions.emplace_back(graph_[id].operands[0])) {
      const Node& node = graph_[id];
      const auto* scatter = node.as<Scatter>();
      const bool overwrites = scatter && update.axis.value_or(scatter->axis) == scatter->axis;
      if (!overwrites && !(update.axis ? appends(id, *update.axis) : node.is<Reshape>())) return {};
      // What is overwritten must have no other reader, who might come later.
      is_overwritten = is_overwritten || overwrites;
      if (is_overwritten && !uses_.only_user(node.operands[0])) return {};
    }
    std::ranges::reverse(versions);
    return versions;
  }

  Graph& graph_;
  const Uses& uses_;
};

/// Such a factor makes nothing overflow, on either side of a dot, and hardly anything vanish.
bool scales_down(const Graph& graph, const Node& node) {
  constexpr double least = 0x1p-10;
  if (node.op != Op(Elementwise{ScalarOp::multiply}) || node.type.dtype != DType::f32) return false;
  const auto factor = graph[node.operands[1]].facts.uniform;
  return factor && std::abs(factor->as_real()) <= 1 && std::abs(factor->as_real()) >= least;
}

DotReading dot_reading(const Graph& graph, const Uses& uses, NodeId dot) {
  bool is_own = true;
  for (DotReading reading{dot, graph[dot].operands[1]};; reading.source = graph[reading.source].operands[0]) {
    const Node& node = graph[reading.source];
    is_own = is_own && uses.only_user(reading.source);
    const auto* transpose = node.as<Transpose>();
    if (transpose && transpose->order.back() != node.type.rank() - 1) reading.moves_last_axis = true;
    if (is_view(node.op)) continue;
    if (reading.scaling || !is_own || !scales_down(graph, node)) return reading;
    reading.scaling = reading.source;
  }
}

}  // namespace

CarryUpdate find_update(Graph& graph, const Uses& uses, const PortPair& ports, bool is_branch) {
  return UpdateFinder(graph, uses).find(ports, is_branch);
}

std::vector<DotReading> find_readings(const Graph& graph, const Uses& uses) {
  std::vector<DotReading> readings;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].is<Dot>()) readings.push_back(dot_reading(graph, uses, id));
  }
  return readings;
}

}  // namespace primfuse
