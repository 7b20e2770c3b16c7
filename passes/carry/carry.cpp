#include "passes/carry/carry.h"

#include <algorithm>
#include <numeric>

#include "ir/prim.h"
#include "passes/carry/updates.h"
#include "passes/rewrites/simplify.h"

namespace primfuse {
namespace {

/// One way through a model, as the model has it.
struct PlainStep {
  PlainStep(Graph own, const std::vector<PortPair>& pairs, bool is_branch) : graph(std::move(own)) {
    const Uses uses(graph);
    for (const PortPair& pair : pairs) {
      const CarryUpdate& update = updates.emplace_back(find_update(graph, uses, pair, is_branch));
      for (const NodeId id : update.versions) owners[id] = updates.size() - 1;
    }
    readings = find_readings(graph, uses);
    std::erase_if(readings, [&](const DotReading& reading) { return !owners.contains(reading.source); });
  }

  Graph graph;
  std::vector<CarryUpdate> updates;
  std::map<NodeId, size_t> owners;  ///< From each version to its tensor.
  std::vector<DotReading> readings;
};

/// How the block holds a tensor, in all steps.
struct Storage {
  std::optional<int> axis;  ///< That of the positions, in the model's order.
  Axes order;               ///< The model's axes, as the block has them.
  TensorType whole;
  Carried carried;
};

int stored_axis_of(const Storage& storage) {
  return static_cast<int>(std::ranges::find(storage.order, *storage.axis) - storage.order.begin());
}

/// A dot should read a cache along its columns. So keys are stored with their positions last.
Storage storage_for(const Tensor& input, size_t tensor, std::vector<PlainStep>& steps, bool in_halves) {
  const std::string& name = input.producer_as<Input>()->label;
  Storage storage{std::nullopt,
                  Axes(input.rank()),
                  input.type(),
                  {name, input.dtype(), 1, element_count(input.shape()), 1, 1}};
  std::iota(storage.order.begin(), storage.order.end(), 0);
  bool is_copied = false, is_read = false, is_read_turned = false, changes = false;
  for (const PlainStep& step : steps) {
    const CarryUpdate& update = step.updates[tensor];
    if (update.axis && storage.axis.value_or(*update.axis) != update.axis)
      throw UsageError(
          fmt::format("--carry: {} grows along another axis in each branch", quoted_if_needed(name)));
    if (update.axis) storage.axis = update.axis;
    is_copied = is_copied || update.kind == CarryUpdate::Kind::copied;
    changes = changes || update.output != update.input;
    for (const DotReading& reading : step.readings) {
      if (step.owners.at(reading.source) != tensor) continue;
      is_read = true;
      is_read_turned = is_read_turned || reading.moves_last_axis;
    }
  }
  Carried& carried = storage.carried;
  carried.extents = input.shape();
  carried.forgets = changes && !storage.axis;
  if (!storage.axis) return storage;

  carried.extents.erase(carried.extents.begin() + *storage.axis);
  carried.needed = carried.past = input.dim(*storage.axis);
  for (PlainStep& step : steps) {
    CarryUpdate& update = step.updates[tensor];
    // Its steps may reshape a tensor that has no room, or index another axis.
    if (!update.axis && update.versions.size() > 1)
      throw UsageError(fmt::format("--carry: {} grows in one branch, and is overwritten in the other",
                                   quoted_if_needed(name)));
    carried.needed =
        max(carried.needed, update.dropped + Tensor(step.graph, update.output).dim(*storage.axis));
    carried.needed = max(carried.needed, Tensor(step.graph, update.versions.back()).dim(*storage.axis));
    carried.slides = carried.slides || update.dropped != 0;
  }
  if (in_halves && is_read && input.dtype() == DType::f32 && !is_copied)
    carried.dtype = storage.whole.dtype = DType::f16;
  const auto positions = storage.order.begin() + *storage.axis;
  if (is_read_turned && !is_copied) std::rotate(positions, positions + 1, storage.order.end());
  const int stored_axis = stored_axis_of(storage);
  Shape& shape = storage.whole.shape;
  for (int axis = 0; axis < input.rank(); ++axis) shape[axis] = input.dim(storage.order[axis]);
  carried.rows = element_count(subshape(shape, 0, stored_axis));
  carried.position = element_count(subshape(shape, stored_axis + 1, shape.size()));
  return storage;
}

/// Tensors that need the same positions get the same room, so their kernels stay equal. `taken` are the
/// symbols so far.
void add_room(Storage& storage, const std::vector<Storage>& earlier, std::vector<Dim>& taken) {
  Carried& own = storage.carried;
  for (const Storage& other : earlier) {
    if (other.axis && other.carried.needed == own.needed && other.carried.slides == own.slides)
      own.room = other.carried.room;
  }
  std::string name = "room";
  while (std::ranges::any_of(taken, [&](const Dim& dim) { return dim.atom()->name == name; })) name += '_';
  if (!own.room) own.room = taken.emplace_back(Dim::symbol(name));
  storage.whole.shape[stored_axis_of(storage)] = own.needed + *own.room;
}

/// Gives a step the tensors of the block as inputs, and turns its updates into scatters in place.
class StepRewriter {
 public:
  StepRewriter(PlainStep& step, const std::vector<Storage>& storages) : step_(step), storages_(storages) {}

  CarriedStep rewrite(const std::vector<PortPair>& pairs) && {
    for (const Port& port : from_.inputs()) {
      if (!step_.owners.contains(port.node)) values_[port.node] = into_.input(port.name, port.type).id();
    }
    for (size_t i = 0; i < pairs.size(); ++i) {
      const NodeId input = step_.updates[i].input;
      values_[input] = shown(input, into_.input(storages_[i].carried.name, storages_[i].whole)).id();
    }
    for (NodeId id = 0; id < from_.size(); ++id) {
      if (!from_[id].is<Input>())
        values_[id] = into_.with_origin(from_[id].origin, [&] { return add_node(id).id(); });
    }
    for (int i = 0; i < std::ssize(from_.outputs()); ++i) {
      const Port& port = from_.outputs()[i];
      if (std::ranges::count(pairs, i, &PortPair::output) == 0) into_.output(port.name, value_of(port.node));
    }
    std::vector<Keep> keeps;
    std::vector<std::pair<std::string, Tensor>> in_place;
    for (int i = 0; i < std::ssize(pairs); ++i) {
      const auto& [kind, input, output, axis, versions, dropped] = step_.updates[i];
      const std::string& name = from_.outputs()[pairs[i].output].name;
      const Storage& storage = storages_[i];
      Keep& keep =
          keeps.emplace_back(Keep{i, dropped, storage.axis ? Tensor(from_, output).dim(*storage.axis) : 1});
      if (kind == CarryUpdate::Kind::copied) {
        keep.source = into_.outputs().size();
        into_.output(name, value_of(output));
      } else if (kind == CarryUpdate::Kind::replaced) {
        in_place.emplace_back(name, into_.with_origin(from_[output].origin, [&] {
          return appended(storage, whole_of(input), 0, value_of(output));
        }));
      } else {
        in_place.emplace_back(name, whole_of(versions.back()));
      }
    }
    for (const auto& [name, whole] : in_place) into_.output(name, whole);
    return {simplify(into_), keeps, in_place.size()};
  }

 private:
  Tensor value_of(NodeId id) { return {into_, values_[id]}; }
  Tensor whole_of(NodeId id) { return {into_, wholes_.at(id)}; }

  /// Notes the tensor in the block that holds this version, and gives the version's own elements.
  Tensor shown(NodeId id, Tensor whole) {
    wholes_[id] = whole.id();
    const Storage& storage = storages_[step_.owners.at(id)];
    if (!storage.axis) return whole;
    const TensorType type = Tensor(from_, id).type();
    Axes back(type.rank());
    for (int axis = 0; axis < type.rank(); ++axis) back[storage.order[axis]] = axis;
    const Tensor part =
        prim::slice(prim::transpose(whole, back), Shape(type.rank()), Ints(type.rank(), 1), type.shape);
    return part.dtype() == type.dtype ? part : prim::cast(part, type.dtype);
  }

  static Tensor written(const Storage& storage, Tensor whole, Scatter op, Tensor indices, Tensor values) {
    op.in_place = true;
    if (storage.axis) {
      op.axis = stored_axis_of(storage);
      values = prim::transpose(values, storage.order);
    }
    return prim::append(
        op, {whole, indices, values.dtype() == whole.dtype() ? values : prim::cast(values, whole.dtype())});
  }

  Tensor appended(const Storage& storage, Tensor whole, const Dim& start, Tensor values) {
    const Tensor steps = prim::iota(into_, values.dim(*storage.axis));
    const Tensor indices = prim::elementwise(ScalarOp::add, {steps, prim::full(into_, steps.shape(), start)});
    return written(storage, whole, {}, indices, values);
  }

  Tensor add_node(NodeId id) {
    const Node& node = from_[id];
    Tensors operands;
    for (const NodeId operand : node.operands) operands.push_back(value_of(operand));
    // A factor on the keys would have them all copied, so the queries take it.
    for (const DotReading& reading : step_.readings) {
      if (reading.scaling == id) return operands[0];
      if (!reading.scaling || reading.dot != id) continue;
      const Scalar factor = *from_[from_[*reading.scaling].operands[1]].facts.uniform;
      operands[0] = prim::elementwise(ScalarOp::multiply,
                                      {operands[0], prim::full(into_, operands[0].shape(), factor)});
    }
    return step_.owners.contains(id) ? shown(id, add_version(node, storages_[step_.owners.at(id)], operands))
                                     : into_.add(node.op, operands);
  }

  Tensor add_version(const Node& node, const Storage& storage, Tensors operands) {
    Tensor whole = whole_of(node.operands[0]);
    if (node.is<Reshape>()) return into_.add(node.op, {{whole}});
    if (const auto* scatter = node.as<Scatter>()) {
      // The gather checks the indices against the positions in use, and counts the negative ones from there.
      const Tensor positions = prim::iota(into_, operands[0].dim(scatter->axis));
      return written(storage, whole, *scatter, prim::gather(positions, operands[1], 0), operands[2]);
    }
    const int axis = *storage.axis;
    if (const auto* pad = node.as<Pad>()) {
      Shape border = operands[0].shape();
      border[axis] = pad->after[axis];
      operands.push_back(prim::full(into_, border, pad->value));
    }
    Dim start = operands[0].dim(axis);
    for (const Tensor& piece : std::span(operands).subspan(1)) {
      whole = appended(storage, whole, start, piece);
      start += piece.dim(axis);
    }
    return whole;
  }

  PlainStep& step_;
  const std::vector<Storage>& storages_;
  Graph& from_ = step_.graph;
  Graph into_ = Graph::empty_like(from_);
  std::vector<NodeId> values_ = std::vector<NodeId>(from_.size());
  std::map<NodeId, NodeId> wholes_;  ///< From each version to the new graph's tensor in the block.
};

/// The If that gives all carried outputs, if an input is its condition and no other op finds a dim.
std::optional<NodeId> choosing_if(const Graph& graph, const std::vector<PortPair>& pairs) {
  const Node& first = graph[graph.outputs()[pairs[0].output].node];
  if (!first.is<Result>() || !graph[first.operands[0]].is<If>()) return std::nullopt;
  const NodeId branches = first.operands[0];
  for (const PortPair& pair : pairs) {
    const Node& output = graph[graph.outputs()[pair.output].node];
    if (!output.is<Result>() || output.operands[0] != branches) return std::nullopt;
  }
  const NodeId condition = beneath_views(graph, graph[branches].operands[0]);
  const bool is_given = graph[condition].is<Input>() && element_count(graph[condition].type.shape) == 1;
  const auto is_carried = [&](const PortPair& pair) { return graph.inputs()[pair.input].node == condition; };
  const bool finds_more = found_dims_of(graph).size() > dims_found_by(graph[branches].op).size();
  return is_given && !finds_more && std::ranges::none_of(pairs, is_carried) ? std::optional(branches)
                                                                            : std::nullopt;
}

/// The model as it is where the If takes one branch.
Graph taking_branch(const Graph& graph, NodeId branches, bool truth) {
  return simplify(rebuild(graph, [&](Graph& into, NodeId id, Tensors operands) {
    if (id == branches)
      operands[0] = prim::full(into, operands[0].shape(), Scalar::integer(truth, DType::boolean));
    return into.add(graph[id].op, operands);
  }));
}

CarriedModel::Choice choice_of(const Graph& graph, NodeId branches, const std::vector<PortPair>& pairs) {
  CarriedModel::Choice choice{0, graph.constraints().checks()};
  std::erase_if(choice.checks, [](const Constraint& check) { return check.stage() > 0; });
  const NodeId condition = beneath_views(graph, graph[branches].operands[0]);
  for (int i = 0; graph.inputs()[i].node != condition; ++i)
    choice.input += std::ranges::count(pairs, i, &PortPair::input) == 0;
  for (int i = 0; i < std::ssize(graph.outputs()); ++i) {
    if (std::ranges::count(pairs, i, &PortPair::output) == 0) choice.outputs.push_back(graph.outputs()[i]);
  }
  return choice;
}

}  // namespace

CarriedModel carry_tensors(Graph simple, const std::map<std::string, std::string>& names, bool in_halves) {
  CarriedModel model{simple.free_dims()};
  const std::vector<PortPair> pairs = paired_ports(simple.inputs(), simple.outputs(), names, "--carry");
  if (pairs.empty()) {
    model.steps.push_back({std::move(simple)});
    return model;
  }
  std::vector<PlainStep> steps;
  if (const auto branches = choosing_if(simple, pairs)) {
    model.choice = choice_of(simple, *branches, pairs);
    for (const bool truth : {true, false})
      steps.emplace_back(taking_branch(simple, *branches, truth), pairs, /*is_branch=*/true);
  } else {
    steps.emplace_back(simple, pairs, /*is_branch=*/false);
  }
  std::vector<Storage> storages;
  std::vector<Dim> symbols = model.dims;
  for (size_t i = 0; i < pairs.size(); ++i) {
    Storage storage = storage_for({simple, simple.inputs()[pairs[i].input].node}, i, steps, in_halves);
    if (storage.axis) add_room(storage, storages, symbols);
    model.carried.push_back(storages.emplace_back(storage).carried);
  }
  for (PlainStep& step : steps) model.steps.push_back(StepRewriter(step, storages).rewrite(pairs));
  return model;
}

}  // namespace primfuse
