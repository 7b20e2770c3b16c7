// Turns fused graphs into a plan's buffers, launches and statements, and finds the limits on its sizes.

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "ir/found_dims.h"
#include "passes/fusion/dot_axes.h"
#include "passes/plan/pipeline.h"
#include "passes/rewrites/simplify.h"
#include "passes/rewrites/uses.h"

namespace primfuse {
namespace {

struct ByContents {
  size_t operator()(const Array& value) const { return value.hash(); }
  size_t operator()(const Packing& packing) const { return packing.source.hash(); }
};

/// No tensor in memory has more than max_extent, whatever the bounds allow.
std::optional<Dim> most_elements(const Shape& shape) {
  Dim product = 1;
  for (const Dim& extent : shape) {
    const auto most = bound_at_entry(extent);
    if (!most) return std::nullopt;
    product = min(product * max(*most, 0), max_extent);
  }
  return product;
}

/// In the place of a region's output, it asks for a temporary of the region's own.
constexpr int no_buffer = -1;

/// A plan in the making, which a graph shares with its regions.
struct Draft {
  PlanOptions options;
  Plan plan;
  std::map<std::string, int> kernel_numbers;
  std::set<Dim, DimOrder> used_dims;
  std::unordered_map<Array, int, ByContents> constant_numbers;
  std::unordered_map<Packing, int, ByContents> packed_buffers;

  int add_buffer(const TensorType& type, Buffer::Home home, int index = 0) {
    Buffer& buffer = plan.buffers.emplace_back(Buffer{home, index, type.dtype, element_count(type.shape)});
    if (home == Buffer::Home::output || home == Buffer::Home::workspace) {
      buffer.is_late = stage_of(type.shape) > 0;
      if (buffer.is_late) buffer.most_elements = most_elements(type.shape);
    }
    return static_cast<int>(plan.buffers.size()) - 1;
  }

  int add_cursor(const TensorType& type) { return add_buffer(type, Buffer::Home::cursor, plan.cursors++); }

  /// Equal constants are stored once, but one that is kept `apart` is stored for itself alone.
  int add_constant(const Array& value, bool apart = false) {
    int index = static_cast<int>(plan.constants.size());
    if (!apart) index = constant_numbers.try_emplace(value, index).first->second;
    if (index == std::ssize(plan.constants)) plan.constants.push_back(value);
    return add_buffer(value.type(), Buffer::Home::constant, index);
  }

  /// A matrix is packed once, however many kernels and regions read it.
  int packed_buffer(const Packing& packing) {
    const auto [known, is_new] = packed_buffers.try_emplace(packing);
    if (is_new) known->second = add_constant(packing.packed_copy());
    return known->second;
  }
};

/// Plans a model, or one region of it.
class Planner {
 public:
  /// `runs` is 0 where the dims rule the graph out, and otherwise 1.
  Planner(Draft& draft, FusedGraph& fused, Dim runs = 1)
      : draft_(draft), fused_(fused), graph_(fused.graph), runs_(std::move(runs)) {}

  /// The buffers are those of the ports. `given` are the checks that hold already. The block starts by
  /// measuring the dims of `first`, if it has any.
  statement::Block run(const std::vector<int>& inputs, std::vector<int>& outputs,
                       const std::vector<Constraint>& given, const statement::Measure& first = {}) {
    add_measure(first, ", within the loop");
    for (size_t i = 0; i < inputs.size(); ++i) buffers_[graph_.inputs()[i].node] = inputs[i];
    for (size_t i = 0; i < outputs.size(); ++i) {
      const NodeId node = fused_.outputs[i];
      if (outputs[i] == no_buffer) outputs[i] = add_temporary(graph_[node].type, node);
      buffers_[node] = outputs[i];
      unreserved_.insert(outputs[i]);
    }
    for (const Port& port : concatenated(graph_.inputs(), graph_.outputs()))
      limit_stored(port.type, port.node);
    auto kernel = fused_.kernels.begin();
    for (NodeId id = 0; id < graph_.size(); ++id) {
      // Loops also run over tensors that are never stored, so their extents must fit too.
      sizes_.insert(graph_[id].type.shape.begin(), graph_[id].type.shape.end());
      if (is_run_by_driver(graph_[id])) add_driver_statements(id);
      for (; kernel != fused_.kernels.end() && kernel->root == id; ++kernel) add(add_launch(*kernel));
      for (auto [chain, end] = fused_.chains.equal_range(id); chain != end; ++chain)
        add(add_chain(chain->second));
    }
    place_checks(graph_.constraints().checks_beyond(given));
    draft_.used_dims.merge(sizes_);
    return std::move(block_);
  }

 private:
  template <typename Statement>
  void add(Statement action) {
    block_.statements.push_back({std::move(action)});
  }

  void add_measure(const statement::Measure& measure, const std::string& place) {
    for (const AtomPtr& dim : measure.dims) draft_.plan.finders[dim->finding->stage] = measure.origin + place;
    if (!measure.dims.empty()) add(measure);
  }

  /// Each check and each limit goes where its last dim is found, or else to the start.
  void place_checks(const std::vector<Constraint>& checks) {
    std::map<int, statement::Measure*> measures;
    for (statement::Any& next : block_.statements) {
      auto* measure = std::get_if<statement::Measure>(&next.action);
      for (size_t i = 0; measure && i < measure->dims.size(); ++i)
        measures[measure->dims[i]->finding->stage] = measure;
    }
    for (const Constraint& check : checks) {
      const int stage = check.stage();
      (measures.contains(stage) ? measures[stage]->checks : block_.checks).push_back(check);
      draft_.used_dims.insert({check.a, check.b});
    }
    for (const Dim& size : sizes_) {
      if (size.range().high <= max_extent && size.range().low >= -max_extent) continue;
      const int stage = stage_of(size);
      (measures.contains(stage) ? measures[stage]->limits : block_.limits).push_back(size);
    }
  }

  /// Requires that a count fits in 32 bits. What cannot be decided now is checked at entry.
  template <typename... Args>
  void limit(const Dim& count, NodeId node, fmt::format_string<const Args&...> error, const Args&... args) {
    if (count.range().low > max_extent)
      graph_.with_origin(graph_[node].origin, [&] { throw Error(fmt::format(error, args...)); });
    sizes_.insert(count);
  }

  void limit_stored(const TensorType& type, NodeId node) {
    sizes_.insert(type.shape.begin(), type.shape.end());
    const Dim elements = element_count(type.shape);
    limit(elements, node, "a tensor in memory may have {} elements, and {} has more", max_extent, type);
  }

  /// The value of a strip's variable in a first, longest strip. Nothing for any other dim.
  std::optional<Dim> in_longest_strip(const Dim& atom, std::optional<int> chain) const {
    const auto variable = placeholder_index(Placeholder::strip, atom);
    if (!variable) return std::nullopt;
    return *variable == max_strip_rank ? draft_.plan.chains[*chain].strips.longest : 0;
  }

  /// A kernel's addresses and its kept coordinates are bounded by its buffers. The terms of a reduction are
  /// not, nor is the panel that a dot may pack.
  void limit_loops(const Kernel& kernel, NodeId root, std::optional<int> chain) {
    const auto extent_of = [&](const Axes& axes) {
      return substitute(kernel.extent_of(axes),
                        [&](const Dim& atom) { return in_longest_strip(atom, chain); });
    };
    const Dim terms = extent_of(kernel.reduced_axes());
    limit(terms, root, "a reduction may have {} terms, and this one has {}", max_extent, terms);
    if (kernel.kind() != KernelKind::dot) return;
    const Dim panel = terms * min(extent_of({*dot_axes(kernel).column}), packed_columns);
    limit(panel, root, "{} columns of a dot may have {} elements, and these have {}", packed_columns,
          max_extent, panel);
  }

  int add_temporary(const TensorType& type, NodeId node) {
    limit_stored(type, node);
    return draft_.add_buffer({type.dtype, concatenated(type.shape, {runs_})}, Buffer::Home::workspace);
  }

  int place_of(NodeId node) {
    if (const auto known = buffers_.find(node); known != buffers_.end()) return known->second;
    if (is_in_place(graph_[node])) return place_of(beneath_reshapes(graph_, graph_[node].operands[0]));
    const auto* constant = graph_[node].as<Constant>();
    if (!constant) return buffers_[node] = *unreserved_.insert(add_temporary(graph_[node].type, node)).first;
    const bool apart = draft_.options.replaceable_weights && may_match_by_chance(constant->value);
    return buffers_[node] = draft_.add_constant(constant->value, apart);
  }

  void reserve(int buffer, const Shape& shape) {
    if (draft_.plan.buffers[buffer].is_late) add(statement::Reserve{buffer, element_count(shape)});
  }

  /// For the statement that is added next. A late buffer gets its room before the first that names it.
  int buffer_of(NodeId node) {
    const int buffer = place_of(node);
    if (unreserved_.erase(buffer) != 0) reserve(buffer, graph_[node].type.shape);
    return buffer;
  }

  statement::RunChain add_chain(BoundChain& bound) {
    const int cache_line = draft_.options.machine.cache_line_bytes;
    Plan& plan = draft_.plan;
    Chain chain{bound.strips, {}, {0}};
    limit(element_count(bound.strips.extents), bound.kernels.back().root,
          "a chain of kernels may have {} rows, and this one has {}", max_extent, bound.strips.extents);
    for (const auto& [node, elements] : bound.links) {
      const DType dtype = graph_[node].type.dtype;
      limit_stored({dtype, {elements}}, node);
      const auto index = static_cast<int>(chain.link_offsets.size()) - 1;
      buffers_[node] = draft_.add_buffer({dtype, {elements}}, Buffer::Home::link, index);
      const Dim lines = ceil_div(elements * byte_size(dtype), cache_line);
      chain.link_offsets.push_back(chain.link_offsets.back() + lines * cache_line);
    }
    const auto number = static_cast<int>(plan.chains.size());
    plan.chains.push_back(std::move(chain));
    for (BoundKernel& kernel : bound.kernels)
      plan.chains.back().launches.push_back(add_launch(kernel, number).launch);
    return {number};
  }

  statement::Call add_launch(BoundKernel& bound, std::optional<int> chain = {}) {
    Plan& plan = draft_.plan;
    Kernel& kernel = bound.kernel;
    limit_loops(kernel, bound.root, chain);
    Launch launch{.origin = graph_[bound.root].origin, .chain = chain};
    if (fused_.failures.contains(bound.root)) launch.failure = fused_.failures.at(bound.root);
    for (int i = 0; i < std::ssize(bound.buffers); ++i) {
      const NodeId node = bound.buffers[i];
      launch.buffers.push_back(buffer_of(node));
      if (i >= kernel.stores[0].buffer || is_given(graph_[node])) continue;
      launch.refusals.push_back(fmt::format("{} {} is stored: {}", name_of(graph_[node].op),
                                            graph_[node].type, fused_.stored.at(node).reason));
    }
    for (const auto& [buffer, packing] : bound.packings)
      launch.buffers[buffer] = draft_.packed_buffer(packing);
    launch.offsets = take_offsets(kernel, draft_.options.machine.alignment_bytes);
    draft_.used_dims.insert(launch.offsets.begin(), launch.offsets.end());

    number_sizes(bound);
    launch.sizes = bound.sizes;
    for (int i = 0; i < std::ssize(launch.sizes); ++i) {
      const auto variable = placeholder_index(Placeholder::strip, launch.sizes[i]);
      if (!variable) continue;
      launch.strip_variables[i] = *variable;
      launch.sizes[i] = *in_longest_strip(launch.sizes[i], chain);
    }

    const auto [known, is_new] = draft_.kernel_numbers.try_emplace(to_text(kernel), plan.kernels.size());
    if (is_new) plan.kernels.push_back(std::move(kernel));
    launch.kernel = known->second;
    sizes_.insert(launch.sizes.begin(), launch.sizes.end());
    plan.launches.push_back(std::move(launch));
    return {static_cast<int>(plan.launches.size()) - 1};
  }

  void add_driver_statements(NodeId id) {
    const Node& node = graph_[id];
    std::vector<int> operands;
    for (const NodeId operand : node.operands)
      operands.push_back(buffer_of(beneath_reshapes(graph_, operand)));
    if (const auto* branches = node.as<If>()) {
      add_if(id, *branches, operands);
    } else if (const auto* repeated = node.as<Loop>()) {
      add_loop(id, *repeated, operands);
    } else if (const auto* find = node.as<Find>()) {
      add(statement::Find{find->dim, operands[0]});
    } else if (node.is<Draw>()) {
      add(statement::Draw{buffer_of(id)});
    } else {
      const Shape& keys = graph_[node.operands[0]].type.shape;
      add(statement::Sort{operands[0], buffer_of(id), element_count(subshape(keys, 0, keys.size() - 1)),
                          keys.back(), node.type.shape.back()});
    }
    add_measure({dims_found_by(node.op), node.origin}, "");
  }

  /// Where a result of the op `id` goes, or no_buffer if nothing uses it. The caller sees to its room.
  int result_buffer(NodeId id, size_t index) {
    for (NodeId user = id + 1; user < graph_.size() && graph_[user].is<Result>(); ++user) {
      if (graph_[user].as<Result>()->index != static_cast<int>(index)) continue;
      const int buffer = place_of(user);
      unreserved_.erase(buffer);
      Buffer& result = draft_.plan.buffers[buffer];
      if (has_found_extent(graph_[id].op, index) && !result.is_late) {
        result.is_late = true;
        result.most_elements = most_elements(graph_[user].type.shape);
      }
      return buffer;
    }
    return no_buffer;
  }

  /// The same with room, for a result whose type is known before the op runs.
  int sized_buffer(int buffer, const TensorType& type, NodeId id) {
    if (buffer == no_buffer) buffer = add_temporary(type, id);
    reserve(buffer, type.shape);
    return buffer;
  }

  statement::Block plan_region(const Region& region, const std::vector<int>& inputs,
                               std::vector<int>& outputs, const Dim& runs = 1,
                               const statement::Measure& first = {}) {
    std::map<int, Array> constant_inputs;
    for (int i = 0; i < std::ssize(inputs); ++i) {
      const Buffer& buffer = draft_.plan.buffers[inputs[i]];
      if (buffer.home == Buffer::Home::constant)
        constant_inputs.emplace(i, draft_.plan.constants[buffer.index]);
    }
    FusedGraph fused = fuse_region(*region.graph, constant_inputs, draft_.options);
    return Planner(draft_, fused, runs_ * runs).run(inputs, outputs, graph_.constraints().checks(), first);
  }

  void add_if(NodeId id, const If& op, const std::vector<int>& operands) {
    const auto decision = Tensor(graph_, graph_[id].operands[0]).data();
    const auto plan_branch = [&](const Region& branch, const std::vector<int>& inputs) {
      const std::vector<Port>& ports = branch.graph->outputs();
      std::vector<int> outputs;
      while (outputs.size() < ports.size()) outputs.push_back(result_buffer(id, outputs.size()));
      const Dim runs = !decision ? 1 : branch == op.then ? decision->front() : 1 - decision->front();
      statement::Block block = plan_region(branch, inputs, outputs, runs);
      for (const auto& [result, axis, dim] : op.found)
        block.statements.push_back({statement::Find{dim, ports[result].type.shape[axis]}});
      return block;
    };
    const auto middle = operands.begin() + 1 + std::ssize(op.then.graph->inputs());
    add(statement::If{operands[0], decision ? std::optional(decision->front()) : std::nullopt,
                      plan_branch(op.then, {operands.begin() + 1, middle}),
                      plan_branch(op.otherwise, {middle, operands.end()})});
  }

  /// Makes `to` the carried value at this position, as it lies in `from`.
  static void hand_on(const Loop& op, int position, int from, int to, const Shape& shape,
                      statement::Block& block) {
    block.statements.push_back({statement::Reserve{to, element_count(shape)}});
    block.statements.push_back({statement::Copy{from, to, element_count(shape)}});
    for (const auto& [value, axis, dim] : concatenated(op.changing, op.found)) {
      if (value == position) block.statements.push_back({statement::Find{dim, shape[axis]}});
    }
  }

  static statement::Append appending(const Loop& op, int position, int part, int whole) {
    statement::Append append{part, whole};
    for (const auto& [value, axis, dim] : op.found) {
      if (value == position && axis == 0) append.count = dim;
      if (value == position && axis > 0)
        append.extents.push_back({dim, op.body.graph->outputs()[value].type.shape[axis - 1]});
    }
    return append;
  }

  /// Results of known size are written where they belong. For each of the others, the body makes a temporary
  /// and then copies it.
  void add_loop(NodeId id, const Loop& op, const std::vector<int>& operands) {
    const Node& node = graph_[id];
    const Graph& body = *op.body.graph;
    statement::Loop loop{op.control, add_temporary(body.inputs()[0].type, id)};
    if (op.control.trips) sizes_.insert(*op.control.trips);
    std::vector<int> inputs = concatenated({loop.index}, operands);
    std::vector<int> outputs(body.outputs().size(), no_buffer), results;
    for (int i = 0; i < std::ssize(outputs); ++i) {
      const int result = results.emplace_back(result_buffer(id, i));
      const TensorType& type = i < op.carried ? graph_[node.operands[i]].type : body.outputs()[i].type;
      if (i == op.control.condition) loop.control.condition = loop.carried.size();
      if (has_found_extent(node.op, i) && i < op.carried) {
        hand_on(op, i, operands[i], inputs[1 + i] = result, type.shape, block_);
      } else if (has_found_extent(node.op, i)) {
        add(statement::Reserve{result, 0});
        for (const FoundExtent& extent : op.found) {
          if (extent.value == i) add(statement::Find{extent.dim, Dim(0)});
        }
      } else if (i < op.carried) {
        loop.carried.push_back({operands[i], inputs[1 + i] = draft_.add_cursor(type),
                                outputs[i] = draft_.add_cursor(type), sized_buffer(result, type, id),
                                sized_buffer(no_buffer, type, id)});
      } else {
        const TensorType whole{type.dtype, concatenated({*op.control.trips}, type.shape)};
        loop.stacked.push_back({sized_buffer(result, whole, id), outputs[i] = draft_.add_cursor(type)});
      }
    }
    for (int i = op.carried; i < op.carried + op.sliced; ++i)
      loop.sliced.push_back({operands[i], inputs[1 + i] = draft_.add_cursor(body.inputs()[1 + i].type)});
    statement::Measure first{.origin = node.origin};
    for (const FoundExtent& extent : op.changing) first.dims.push_back(extent.dim);
    loop.body = plan_region(op.body, inputs, outputs, 1, first);
    for (int i = 0; i < std::ssize(outputs); ++i) {
      if (!has_found_extent(node.op, i)) continue;
      if (i < op.carried) hand_on(op, i, outputs[i], results[i], body.outputs()[i].type.shape, loop.body);
      if (i >= op.carried) loop.body.statements.push_back({appending(op, i, outputs[i], results[i])});
    }
    add(std::move(loop));
  }

  Draft& draft_;
  FusedGraph& fused_;
  Graph& graph_;
  Dim runs_;
  statement::Block block_;
  std::set<Dim, DimOrder> sizes_;  ///< What kernels hold in 32 bits.
  std::map<NodeId, int> buffers_;
  std::set<int> unreserved_;
};

void check_dims_are_supplied(const Draft& draft) {
  std::set<Dim, DimOrder> supplied(draft.plan.dims.begin(), draft.plan.dims.end());
  for (const Carried& tensor : draft.plan.carried) supplied.insert(tensor.room.value_or(0));
  for (const Dim& dim : draft.used_dims) {
    substitute(dim, [&](const Dim& atom) -> std::optional<Dim> {
      if (atom.atom()->kind != Atom::Kind::symbol || atom.atom()->finding || supplied.contains(atom))
        return std::nullopt;
      fail("the dim {0} is in no input's shape, so a caller cannot give it; pin it with --dim {0}=SIZE",
           atom);
    });
  }
}

/// The caller's inputs and outputs, and then the carried tensors.
void add_ports(Draft& draft, const FusedGraph& first, const CarriedModel& model) {
  Plan& plan = draft.plan;
  const Graph& graph = first.graph;
  const auto wholes = graph.inputs().end() - std::ssize(model.carried);
  const auto copies =
      std::ranges::count_if(model.steps[0].keeps, [](const Keep& keep) { return keep.source.has_value(); });
  plan.name = graph.name();
  plan.inputs = {graph.inputs().begin(), wholes};
  plan.outputs = model.choice ? model.choice->outputs
                              : std::vector(graph.outputs().begin(),
                                            graph.outputs().begin() + std::ssize(first.outputs) - copies);
  const auto add_buffers = [&](const std::vector<Port>& ports, Buffer::Home home) {
    for (int i = 0; i < std::ssize(ports); ++i) draft.add_buffer(ports[i].type, home, i);
  };
  add_buffers(plan.inputs, Buffer::Home::input);
  add_buffers(plan.outputs, Buffer::Home::output);
  add_buffers({wholes, graph.inputs().end()}, Buffer::Home::carry);
  plan.found_dims = found_dims_of(graph);  // Both branches of a choice define those of its If.
  if (model.choice) return;
  for (const Dim& dim : plan.dims) {
    if (const auto value = graph.constraints().canonical(dim).constant())
      plan.fixed_dims[dim.atom()->name] = *value;
  }
}

/// The driver works out these sizes before a branch has checked its own.
std::vector<Dim> limits_of_ports(const Plan& plan) {
  std::set<Dim, DimOrder> sizes;
  for (size_t i = 0; i < plan.inputs.size() + plan.outputs.size() + plan.carried.size(); ++i)
    sizes.insert(plan.buffers[i].elements);
  return {sizes.begin(), sizes.end()};
}

statement::Block plan_step(Draft& draft, FusedGraph& fused, const std::vector<Keep>& keeps,
                           const std::vector<Constraint>& given) {
  const Plan& plan = draft.plan;
  std::vector<int> inputs, outputs;
  for (int i = 0; i < std::ssize(plan.inputs) + std::ssize(plan.outputs) + std::ssize(plan.carried); ++i)
    (plan.buffers[i].home == Buffer::Home::output ? outputs : inputs).push_back(i);
  outputs.resize(fused.outputs.size(), no_buffer);
  statement::Block block = Planner(draft, fused).run(inputs, outputs, given);
  for (Keep keep : keeps) {
    if (keep.source) keep.source = outputs[*keep.source];
    block.statements.push_back({keep});
  }
  return block;
}

}  // namespace

Plan plan_statements(CarriedModel model, const PlanOptions& options) {
  Draft draft{options};
  Plan& plan = draft.plan;
  plan.dims = model.dims;
  plan.carried = model.carried;
  const std::vector<Constraint> common = model.choice ? model.choice->checks : std::vector<Constraint>{};
  std::vector<statement::Block> blocks;
  for (CarriedStep& step : model.steps) {
    FusedGraph fused = fuse_region(std::move(step.graph), {}, options, step.in_place);
    if (blocks.empty()) add_ports(draft, fused, model);
    blocks.push_back(plan_step(draft, fused, step.keeps, common));
  }
  plan.body = model.choice
                  ? statement::Block{common,
                                     limits_of_ports(plan),
                                     {{statement::If{model.choice->input, {}, blocks[0], blocks[1]}}}}
                  : std::move(blocks[0]);
  plan.checks = std::exchange(plan.body.checks, {});
  plan.limits = std::exchange(plan.body.limits, {});
  check_dims_are_supplied(draft);
  return std::move(plan);
}

}  // namespace primfuse
