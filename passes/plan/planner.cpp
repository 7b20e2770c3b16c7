// Turns fused graphs into a plan's buffers, launches and statements, and finds the limits on its sizes.

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "passes/fusion/dot_axes.h"
#include "passes/plan/pipeline.h"
#include "passes/rewrites/simplify.h"

namespace primfuse {
namespace {

struct ByContents {
  size_t operator()(const Array& value) const { return value.hash(); }
  size_t operator()(const Packing& packing) const { return packing.source.hash(); }
};

/// A plan in the making, which a graph shares with its regions.
struct Draft {
  PlanOptions options;
  Plan plan;
  std::map<std::string, int> kernel_numbers;
  std::set<Dim, DimOrder> used_dims;
  std::unordered_map<Array, int, ByContents> constant_numbers;
  std::unordered_map<Packing, int, ByContents> packed_buffers;

  int add_buffer(const TensorType& type, Buffer::Home home, int index = 0) {
    plan.buffers.push_back({home, index, type.dtype, element_count(type.shape)});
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

  /// The buffers are those of the ports. `given` are the checks that hold already.
  statement::Block run(const std::vector<int>& inputs, const std::vector<int>& outputs,
                       const std::vector<Constraint>& given) {
    for (size_t i = 0; i < inputs.size(); ++i) buffers_[graph_.inputs()[i].node] = inputs[i];
    for (size_t i = 0; i < outputs.size(); ++i) buffers_[fused_.outputs[i]] = outputs[i];
    statement::Block block{graph_.constraints().checks_beyond(given)};
    for (const Port& port : concatenated(graph_.inputs(), graph_.outputs()))
      limit_stored(port.type, port.node);
    auto kernel = fused_.kernels.begin();
    for (NodeId id = 0; id < graph_.size(); ++id) {
      // Loops also run over tensors that are never stored, so their extents must fit too.
      sizes_.insert(graph_[id].type.shape.begin(), graph_[id].type.shape.end());
      if (is_run_by_driver(graph_[id])) block.statements.push_back(driver_statement(id));
      for (; kernel != fused_.kernels.end() && kernel->root == id; ++kernel)
        block.statements.push_back({add_launch(*kernel)});
      for (auto [chain, end] = fused_.chains.equal_range(id); chain != end; ++chain)
        block.statements.push_back({add_chain(chain->second)});
    }
    std::ranges::copy_if(sizes_, std::back_inserter(block.limits), [](const Dim& dim) {
      return dim.range().high > max_extent || dim.range().low < -max_extent;
    });
    draft_.used_dims.merge(sizes_);
    for (const Constraint& check : block.checks) draft_.used_dims.insert({check.a, check.b});
    return block;
  }

 private:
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

  int buffer_of(NodeId node) {
    if (const auto known = buffers_.find(node); known != buffers_.end()) return known->second;
    const auto* constant = graph_[node].as<Constant>();
    if (!constant) return buffers_[node] = add_temporary(graph_[node].type, node);
    const bool apart = draft_.options.replaceable_weights && may_match_by_chance(constant->value);
    return buffers_[node] = draft_.add_constant(constant->value, apart);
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

  statement::Any driver_statement(NodeId id) {
    const Node& node = graph_[id];
    std::vector<int> operands;
    for (const NodeId operand : node.operands)
      operands.push_back(buffer_of(beneath_reshapes(graph_, operand)));
    if (const auto* branches = node.as<If>()) return {plan_if(id, *branches, operands)};
    if (const auto* repeated = node.as<Loop>()) return {plan_loop(id, *repeated, operands)};
    const Shape& keys = graph_[node.operands[0]].type.shape;
    return {statement::Sort{operands[0], buffer_of(id), element_count(subshape(keys, 0, keys.size() - 1)),
                            keys.back(), node.type.shape.back()}};
  }

  /// Where a result of the op `id` goes. One that nothing uses has the type `unused`.
  int result_buffer(NodeId id, size_t index, const TensorType& unused) {
    for (NodeId user = id + 1; user < graph_.size() && graph_[user].is<Result>(); ++user) {
      if (graph_[user].as<Result>()->index == static_cast<int>(index)) return buffer_of(user);
    }
    return add_temporary(unused, id);
  }

  statement::Block plan_region(const Region& region, const std::vector<int>& inputs,
                               const std::vector<int>& outputs, const Dim& runs = 1) {
    std::map<int, Array> constant_inputs;
    for (int i = 0; i < std::ssize(inputs); ++i) {
      const Buffer& buffer = draft_.plan.buffers[inputs[i]];
      if (buffer.home == Buffer::Home::constant)
        constant_inputs.emplace(i, draft_.plan.constants[buffer.index]);
    }
    FusedGraph fused = fuse_region(*region.graph, constant_inputs, draft_.options);
    return Planner(draft_, fused, runs_ * runs).run(inputs, outputs, graph_.constraints().checks());
  }

  statement::If plan_if(NodeId id, const If& op, const std::vector<int>& operands) {
    const auto plan_branch = [&](const Region& branch, const std::vector<int>& inputs) {
      std::vector<int> outputs;
      for (const Port& port : branch.graph->outputs())
        outputs.push_back(result_buffer(id, outputs.size(), port.type));
      const auto decision = Tensor(graph_, graph_[id].operands[0]).data();
      const Dim runs = !decision ? 1 : branch == op.then ? decision->front() : 1 - decision->front();
      return plan_region(branch, inputs, outputs, runs);
    };
    const auto middle = operands.begin() + 1 + std::ssize(op.then.graph->inputs());
    return {operands[0], plan_branch(op.then, {operands.begin() + 1, middle}),
            plan_branch(op.otherwise, {middle, operands.end()})};
  }

  statement::Loop plan_loop(NodeId id, const Loop& op, const std::vector<int>& operands) {
    const Graph& body = *op.body.graph;
    statement::Loop loop{op.control, add_temporary(body.inputs()[0].type, id)};
    if (op.control.trips) sizes_.insert(*op.control.trips);
    std::vector<int> inputs = concatenated({loop.index}, operands);
    std::vector<int> outputs;
    for (int i = 0; i < op.carried + op.sliced; ++i) {
      const TensorType& type = body.inputs()[1 + i].type;
      inputs[1 + i] = draft_.add_cursor(type);
      if (i >= op.carried) {
        loop.sliced.push_back({operands[i], inputs[1 + i]});
        continue;
      }
      outputs.push_back(draft_.add_cursor(type));
      loop.carried.push_back(
          {operands[i], inputs[1 + i], outputs[i], result_buffer(id, i, type), add_temporary(type, id)});
    }
    for (size_t i = op.carried; i < body.outputs().size(); ++i) {
      const TensorType& type = body.outputs()[i].type;
      outputs.push_back(draft_.add_cursor(type));
      loop.stacked.push_back(
          {result_buffer(id, i, {type.dtype, concatenated({*op.control.trips}, type.shape)}), outputs[i]});
    }
    loop.body = plan_region(op.body, inputs, outputs);
    return loop;
  }

  Draft& draft_;
  FusedGraph& fused_;
  Graph& graph_;
  Dim runs_;
  std::set<Dim, DimOrder> sizes_;  ///< What kernels hold in 32 bits.
  std::map<NodeId, int> buffers_;
};

void check_dims_are_supplied(const Draft& draft) {
  const std::set<Dim, DimOrder> supplied(draft.plan.dims.begin(), draft.plan.dims.end());
  for (const Dim& dim : draft.used_dims) {
    substitute(dim, [&](const Dim& atom) -> std::optional<Dim> {
      if (atom.atom()->kind != Atom::Kind::symbol || supplied.contains(atom)) return std::nullopt;
      fail("the dim {0} is in no input's shape, so a caller cannot give it; pin it with --dim {0}=SIZE",
           atom);
    });
  }
}

}  // namespace

Plan plan_statements(FusedGraph model, const PlanOptions& options) {
  Draft draft{options};
  Plan& plan = draft.plan;
  plan.name = model.graph.name();
  plan.dims = model.graph.free_dims();
  plan.inputs = model.graph.inputs();
  plan.outputs = model.graph.outputs();
  plan.outputs.resize(model.outputs.size());

  const auto buffers_of = [&](const std::vector<Port>& ports, Buffer::Home home) {
    std::vector<int> buffers;
    for (const Port& port : ports)
      buffers.push_back(draft.add_buffer(port.type, home, static_cast<int>(buffers.size())));
    return buffers;
  };
  const std::vector<int> inputs = buffers_of(plan.inputs, Buffer::Home::input);
  plan.body = Planner(draft, model).run(inputs, buffers_of(plan.outputs, Buffer::Home::output), {});
  plan.checks = std::exchange(plan.body.checks, {});
  plan.limits = std::exchange(plan.body.limits, {});
  check_dims_are_supplied(draft);
  return std::move(plan);
}

}  // namespace primfuse
