// Moves the tensors of --carry into the caller's block, and turns their updates into scatters in place.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/prim.h"
#include "passes/plan/pipeline.h"
#include "passes/rewrites/simplify.h"
#include "passes/rewrites/uses.h"

namespace primfuse {
namespace {

/// How an output follows from its input.
struct Update {
  std::string name;
  NodeId input, output;
  std::optional<int> axis;  ///< Along which the two differ in length.
  /// The input and the nodes that follow from it in place. Just the input, if the output must be copied.
  std::vector<NodeId> versions;
  bool is_copied = false;
  Dim dropped;             ///< The first positions of the last version, which the output leaves out.
  Dim needed;              ///< Positions.
  bool is_turned = false;  ///< The block has it with the positions as its last axis.
};

class UpdateFinder {
 public:
  explicit UpdateFinder(Graph& graph) : graph_(graph), uses_(graph) {}

  Update find(const PortPair& ports) const {
    const Port &input = graph_.inputs()[ports.input], &output = graph_.outputs()[ports.output];
    Update update{input.name, input.node, output.node, growing_axis(input, output)};
    NodeId last = output.node;
    if (const auto* slice = graph_[last].as<Slice>(); slice && update.axis && is_window(last, *update.axis)) {
      update.dropped = slice->starts[*update.axis];
      last = graph_[last].operands[0];
    }
    update.versions = versions_until(last, update);
    if (update.versions.empty())
      update = {input.name, input.node, output.node, update.axis, {input.node}, true};
    if (update.axis) {
      const Dim final_length = shape_of(update.is_copied ? output.node : last)[*update.axis];
      update.needed = max(shape_of(input.node)[*update.axis], final_length);
    }
    return update;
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
  std::vector<NodeId> versions_until(NodeId last, const Update& update) const {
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
  Uses uses_;
};

/// How a dot's second operand follows from a tensor, by views and at most one constant factor.
struct Reading {
  NodeId source;
  std::optional<NodeId> scaling;
  bool moves_last_axis = false;
};

Reading reading_of(const Graph& graph, const Node& dot) {
  for (Reading reading{dot.operands[1]};; reading.source = graph[reading.source].operands[0]) {
    const Node& node = graph[reading.source];
    if (const auto* transpose = node.as<Transpose>();
        transpose && transpose->order.back() != node.type.rank() - 1)
      reading.moves_last_axis = true;
    if (is_view(node.op)) continue;
    const auto factor =
        node.op == Op(Elementwise{ScalarOp::multiply}) ? graph[node.operands[1]].facts.uniform : std::nullopt;
    // Such a factor makes nothing overflow, on either side.
    if (reading.scaling || !factor || node.type.dtype != DType::f32 || !(std::abs(factor->as_real()) <= 1) ||
        std::abs(factor->as_real()) < 0x1p-10)
      return reading;
    reading.scaling = reading.source;
  }
}

class CarryBuilder {
 public:
  CarryBuilder(Graph& from, const PlanOptions& options) : from_(from), options_(options) {}

  CarriedGraph build(const std::vector<PortPair>& pairs) && {
    const UpdateFinder finder(from_);
    for (const PortPair& pair : pairs) updates_.push_back(finder.find(pair));
    for (size_t i = 0; i < updates_.size(); ++i) {
      for (const NodeId id : updates_[i].versions) owners_[id] = i;
    }
    find_readers();
    // The caller's ports come first.
    for (const Port& port : from_.inputs()) {
      if (!owners_.contains(port.node)) values_[port.node] = into_.input(port.name, port.type).id();
    }
    for (const Update& update : updates_) add_whole(update);
    for (NodeId id = 0; id < from_.size(); ++id) {
      if (!from_[id].is<Input>())
        values_[id] = into_.with_origin(from_[id].origin, [&] { return add_node(id).id(); });
    }
    for (int i = 0; i < std::ssize(from_.outputs()); ++i) {
      const Port& port = from_.outputs()[i];
      if (std::ranges::count(pairs, i, &PortPair::output) == 0) into_.output(port.name, value_of(port.node));
    }
    for (size_t i = 0; i < updates_.size(); ++i) {
      if (!updates_[i].is_copied) continue;
      carried_[i].output = into_.outputs().size();
      into_.output(from_.outputs()[pairs[i].output].name, value_of(updates_[i].output));
    }
    const size_t stored = into_.outputs().size();
    for (size_t i = 0; i < updates_.size(); ++i) {
      if (!updates_[i].is_copied)
        into_.output(from_.outputs()[pairs[i].output].name, whole_of(updates_[i].versions.back()));
    }
    return {simplify(into_), std::move(carried_), into_.outputs().size() - stored};
  }

 private:
  Tensor value_of(NodeId id) { return {into_, values_[id]}; }
  Tensor whole_of(NodeId id) { return {into_, wholes_.at(id)}; }

  /// A dot should read a cache where it lies, along its columns. So keys are stored transposed, and their
  /// scale goes to the queries.
  void find_readers() {
    const Uses uses(from_);
    for (NodeId id = 0; id < from_.size(); ++id) {
      if (!from_[id].is<Dot>()) continue;
      const Reading reading = reading_of(from_, from_[id]);
      if (!owners_.contains(reading.source)) continue;
      Update& update = updates_[owners_.at(reading.source)];
      if (reading.moves_last_axis && update.axis && !update.is_copied) update.is_turned = true;
      NodeId view = from_[id].operands[1];
      while (reading.scaling && view != *reading.scaling && uses.only_user(view))
        view = from_[view].operands[0];
      if (view != reading.scaling || !uses.only_user(view)) continue;
      moved_scalings_.insert(view);
      scales_.emplace(id, *from_[from_[view].operands[1]].facts.uniform);
    }
  }

  /// The axes of a version, in the order that the block has them.
  Axes stored_order(const Update& update) const {
    Axes order(from_[update.input].type.rank());
    std::iota(order.begin(), order.end(), 0);
    if (update.is_turned)
      std::rotate(order.begin() + *update.axis, order.begin() + *update.axis + 1, order.end());
    return order;
  }

  /// Tensors that need the same positions get the same room, so their kernels stay equal.
  Dim room_for(const Update& update) {
    const bool slides = update.dropped != 0;
    for (const Carried& other : carried_) {
      if (other.room && other.needed == update.needed && (other.dropped != 0) == slides) return *other.room;
    }
    std::string name = "room";
    const auto is_taken = [&](const Dim& dim) { return dim.atom()->name == name; };
    while (std::ranges::any_of(names_, is_taken)) name += '_';
    return names_.emplace_back(Dim::symbol(name));
  }

  void add_whole(const Update& update) {
    const Tensor input(from_, update.input);
    TensorType type = input.type();
    if (options_.half_caches && type.dtype == DType::f32 && update.axis && !update.is_copied)
      type.dtype = DType::f16;
    Carried carried{update.name, type.dtype, 1, element_count(type.shape), 1, 1, 1};
    if (update.axis) {
      const int axis = update.is_turned ? type.rank() - 1 : *update.axis;
      type.shape.clear();
      for (const int each : stored_order(update)) type.shape.push_back(input.dim(each));
      carried = {update.name,
                 type.dtype,
                 element_count(subshape(type.shape, 0, axis)),
                 element_count(subshape(type.shape, axis + 1, type.rank())),
                 input.dim(*update.axis),
                 Tensor(from_, update.output).dim(*update.axis),
                 update.needed,
                 update.dropped,
                 room_for(update)};
      type.shape[axis] = update.needed + *carried.room;
    }
    carried_.push_back(carried);
    values_[update.input] = shown(update.input, into_.input(update.name, type)).id();
  }

  /// Notes the tensor in the block that holds this version, and gives the version's own elements.
  Tensor shown(NodeId id, Tensor whole) {
    wholes_[id] = whole.id();
    const TensorType type = Tensor(from_, id).type();
    if (const Update& update = updates_[owners_.at(id)]; update.is_turned) {
      const Axes order = stored_order(update);
      Axes back(order.size());
      for (int axis = 0; axis < type.rank(); ++axis) back[order[axis]] = axis;
      whole = prim::transpose(whole, back);
    }
    const Tensor part = prim::slice(whole, Shape(type.rank()), Ints(type.rank(), 1), type.shape);
    return part.dtype() == type.dtype ? part : prim::cast(part, type.dtype);
  }

  Tensor written(const Update& update, Tensor whole, Scatter op, Tensor indices, Tensor values) const {
    op.in_place = true;
    if (update.is_turned) {
      op.axis = whole.rank() - 1;
      values = prim::transpose(values, stored_order(update));
    }
    return prim::append(
        op, {whole, indices, values.dtype() == whole.dtype() ? values : prim::cast(values, whole.dtype())});
  }

  Tensor appended(const Update& update, Tensor whole, const Dim& start, Tensor values) {
    const int axis = *update.axis;
    const Tensor steps = prim::iota(into_, values.dim(axis));
    const Tensor indices = prim::elementwise(ScalarOp::add, {steps, prim::full(into_, steps.shape(), start)});
    return written(update, whole, {axis}, indices, values);
  }

  Tensor add_node(NodeId id) {
    const Node& node = from_[id];
    Tensors operands;
    for (const NodeId operand : node.operands) operands.push_back(value_of(operand));
    if (moved_scalings_.contains(id)) return operands[0];
    if (scales_.contains(id))
      operands[0] = prim::elementwise(ScalarOp::multiply,
                                      {operands[0], prim::full(into_, operands[0].shape(), scales_.at(id))});
    if (!owners_.contains(id)) return into_.add(node.op, operands);
    const Update& update = updates_[owners_.at(id)];
    Tensor whole = whole_of(node.operands[0]);
    if (node.is<Reshape>()) return shown(id, into_.add(node.op, {{whole}}));
    if (const auto* scatter = node.as<Scatter>()) {
      // The gather checks the indices against the positions in use, and counts the negative ones from there.
      const Tensor positions = prim::iota(into_, operands[0].dim(scatter->axis));
      return shown(id,
                   written(update, whole, *scatter, prim::gather(positions, operands[1], 0), operands[2]));
    }
    const int axis = *update.axis;
    if (const auto* pad = node.as<Pad>()) {
      Shape border = operands[0].shape();
      border[axis] = pad->after[axis];
      operands.push_back(prim::full(into_, border, pad->value));
    }
    Dim start = operands[0].dim(axis);
    for (const Tensor& piece : std::span(operands).subspan(1)) {
      whole = appended(update, whole, start, piece);
      start += piece.dim(axis);
    }
    return shown(id, whole);
  }

  Graph& from_;
  const PlanOptions& options_;
  Graph into_ = Graph::empty_like(from_);
  std::vector<Dim> names_ = from_.free_dims();
  std::vector<NodeId> values_ = std::vector<NodeId>(from_.size());
  std::vector<Update> updates_;
  std::vector<Carried> carried_;
  std::map<NodeId, size_t> owners_;  ///< From each version to its update.
  std::map<NodeId, NodeId> wholes_;  ///< From each version to the new graph's tensor in the block.
  std::set<NodeId> moved_scalings_;
  std::map<NodeId, Scalar> scales_;  ///< By the dot whose first operand takes it.
};

}  // namespace

CarriedGraph carry_tensors(Graph simple, const PlanOptions& options) {
  if (options.carries.empty()) return {std::move(simple)};
  if (options.machine.is_gpu)
    throw UsageError("--carry needs a CPU; on a GPU, --state keeps a tensor in place");
  const std::vector<PortPair> pairs =
      paired_ports(simple.inputs(), simple.outputs(), options.carries, "--carry");
  return CarryBuilder(simple, options).build(pairs);
}

}  // namespace primfuse
