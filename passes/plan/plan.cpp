#include "passes/plan/plan.h"

#include <algorithm>
#include <set>
#include <utility>

#include "passes/fusion/dot_axes.h"
#include "passes/fusion/finish_kernel.h"
#include "passes/fusion/fuse.h"
#include "passes/fusion/fuse_attention.h"
#include "passes/plan/memory_plan.h"
#include "passes/plan/offsets.h"
#include "passes/plan/pack.h"
#include "passes/plan/states.h"
#include "passes/rewrites/fold_weights.h"
#include "passes/rewrites/guard_indices.h"
#include "passes/rewrites/narrow_dots.h"
#include "passes/rewrites/simplify.h"
#include "passes/rewrites/winograd.h"

namespace primfuse {
namespace {

/// The bytes of a GPU's widest access. A CPU's kernels assume no alignment.
constexpr int gpu_alignment = 16;

/// A plan in the making, which a graph shares with its regions.
struct Draft {
  PlanOptions options;
  Plan plan;
  std::map<std::string, int> kernel_numbers;
  std::set<Dim, DimOrder> used_dims;

  int add_buffer(const TensorType& type, Buffer::Home home, int index = 0) {
    plan.buffers.push_back({home, index, type.dtype, element_count(type.shape)});
    return static_cast<int>(plan.buffers.size()) - 1;
  }

  int add_cursor(const TensorType& type) { return add_buffer(type, Buffer::Home::cursor, plan.cursors++); }
};

Graph prepared(const Graph& simple, const PlanOptions& options) {
  const std::optional<Graph> folded = fold_scales_into_weights(simple);
  const Graph& scaled = folded ? *folded : simple;
  // A GPU would have to wait for the choice between Winograd's branches.
  return simplify(guard_indices(is_gpu(options.target) ? scaled : use_winograd(scaled)),
                  options.replaceable_weights);
}

/// Plans one simplified graph, or one region of it.
class Planner {
 public:
  /// `runs` is 0 where the dims rule the graph out, and otherwise 1.
  Planner(Draft& draft, const Graph& simple, Dim runs = 1)
      : draft_(draft), runs_(std::move(runs)), graph_(prepared(simple, draft.options)) {}

  const Graph& graph() const { return graph_; }

  /// The buffers are those of the ports. `given` are the checks that hold already.
  statement::Block run(const std::vector<int>& inputs, const std::vector<int>& outputs,
                       const std::vector<Constraint>& given) {
    for (size_t i = 0; i < inputs.size(); ++i) buffers_[graph_.inputs()[i].node] = inputs[i];
    bind_outputs(outputs);
    if (!draft_.options.fuse) cut_everywhere();
    Fusion fusion = fuse(graph_, cuts_);
    packer_.emplace(graph_, fusion.kernels);
    std::multimap<NodeId, BoundChain> chains;
    if (draft_.options.fuse && is_gpu(draft_.options.target)) {
      fuse_attention(wanted_whole(), fusion.kernels);
    } else if (draft_.options.fuse) {
      chains = take_chains(graph_, wanted_whole(), fusion.kernels);
    }

    statement::Block block{graph_.constraints().checks_beyond(given)};
    for (const Port& port : concatenated(graph_.inputs(), graph_.outputs()))
      limit_stored(port.type, port.node);
    auto kernel = fusion.kernels.begin();
    for (NodeId id = 0; id < graph_.size(); ++id) {
      // Also of the tensors that are never stored: loops run over them.
      sizes_.insert(graph_[id].type.shape.begin(), graph_[id].type.shape.end());
      if (is_run_by_driver(graph_[id])) block.statements.push_back(driver_statement(id));
      for (; kernel != fusion.kernels.end() && kernel->root == id; ++kernel)
        block.statements.push_back({add_launch(*kernel, fusion)});
      for (auto [chain, end] = chains.equal_range(id); chain != end; ++chain)
        block.statements.push_back({add_chain(chain->second, fusion)});
    }
    std::ranges::copy_if(sizes_, std::back_inserter(block.limits), [](const Dim& dim) {
      return dim.range().high > max_extent || dim.range().low < -max_extent;
    });
    draft_.used_dims.merge(sizes_);
    for (const Constraint& check : block.checks) draft_.used_dims.insert({check.a, check.b});
    return block;
  }

 private:
  /// For a count that is held in 32 bits. What cannot be decided now is checked at entry.
  void limit(const Dim& count, NodeId node, const Constraints::Message& excess) {
    if (count.range().low > max_extent)
      graph_.with_origin(graph_[node].origin, [&] { throw Error(excess()); });
    sizes_.insert(count);
  }

  void limit_stored(const TensorType& type, NodeId node) {
    sizes_.insert(type.shape.begin(), type.shape.end());
    limit(element_count(type.shape), node, [&] {
      return fmt::format("a tensor in memory may have {} elements, and {} has more", max_extent, type);
    });
  }

  /// The value of a strip's variable in a first, longest strip. Nothing for any other dim.
  std::optional<Dim> in_longest_strip(const Dim& atom, std::optional<int> chain) const {
    const auto variable = strip_variable_of(atom);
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
    limit(terms, root, [&] {
      return fmt::format("a reduction may have {} terms, and this one has {}", max_extent, terms);
    });
    if (kernel.kind() != KernelKind::dot) return;
    const Dim panel = terms * min(extent_of({*dot_axes(kernel).column}), packed_columns);
    limit(panel, root, [&] {
      return fmt::format("{} columns of a dot may have {} elements, and these have {}", packed_columns,
                         max_extent, panel);
    });
  }

  int add_temporary(const TensorType& type, NodeId node) {
    limit_stored(type, node);
    return draft_.add_buffer({type.dtype, concatenated(type.shape, {runs_})}, Buffer::Home::workspace);
  }

  void bind_outputs(const std::vector<int>& outputs) {
    for (size_t i = 0; i < graph_.outputs().size(); ++i) {
      const Port port = graph_.outputs()[i];
      NodeId node = beneath_reshapes(graph_, port.node);
      if (i >= outputs.size()) {
        add_guard(node, port.name);
        continue;
      }
      if (graph_[node].is<Constant>() || buffers_.contains(node)) node = copy_of(node);
      cuts_.reasons[node] = "it is an output";
      buffers_[node] = outputs[i];
    }
  }

  NodeId copy_of(NodeId node) {
    return graph_.with_origin(graph_[node].origin, [&] {
      return graph_.add(Reshape{graph_[node].type.shape}, {{Tensor(graph_, node)}}).id();
    });
  }

  void add_guard(NodeId node, const std::string& failure) {
    if (const auto known = graph_[node].facts.uniform) {
      if (known->as_integer()) throw Error(failure);
      return;
    }
    cuts_.store_alone(node, "the driver checks it");
    failures_.try_emplace(node, failure);
  }

  void cut_everywhere() {
    const std::vector<bool> live = live_nodes(graph_);
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_[id];
      const bool computes = !node.operands.empty() && !node.is<Reshape>();
      if ((live[id] && computes) || cuts_.reasons.contains(id)) cuts_.store_alone(id, "fusion is off");
    }
  }

  int buffer_of(NodeId node) {
    if (const auto known = buffers_.find(node); known != buffers_.end()) return known->second;
    const auto* constant = graph_[node].as<Constant>();
    return buffers_[node] = constant ? add_weight(constant->value) : add_temporary(graph_[node].type, node);
  }

  int add_weight(const Array& value) {
    const bool apart = draft_.options.replaceable_weights && may_match_by_chance(value);
    return draft_.plan.add_constant(value, apart);
  }

  /// The nodes that the caller or the driver reads.
  std::set<NodeId> wanted_whole() const {
    std::set<NodeId> nodes;
    for (const auto& [node, reason] : cuts_.reasons) nodes.insert(node);
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (!is_run_by_driver(graph_[id])) continue;
      for (const NodeId operand : graph_[id].operands) nodes.insert(beneath_reshapes(graph_, operand));
    }
    return nodes;
  }

  statement::RunChain add_chain(BoundChain& bound, const Fusion& fusion) {
    constexpr int cache_line = 64;
    Plan& plan = draft_.plan;
    Chain chain{bound.strips, {}, {0}};
    limit(element_count(bound.strips.extents), bound.kernels.back().root, [&] {
      return fmt::format("a chain of kernels may have {} rows, and this one has {}", max_extent,
                         bound.strips.extents);
    });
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
      plan.chains.back().launches.push_back(add_launch(kernel, fusion, number).launch);
    return {number};
  }

  statement::Call add_launch(BoundKernel& bound, const Fusion& fusion, std::optional<int> chain = {}) {
    Plan& plan = draft_.plan;
    Kernel& kernel = bound.kernel;
    limit_loops(kernel, bound.root, chain);
    Launch launch{.origin = graph_[bound.root].origin, .chain = chain};
    if (failures_.contains(bound.root)) launch.failure = failures_[bound.root];
    for (int i = 0; i < std::ssize(bound.buffers); ++i) {
      const NodeId node = bound.buffers[i];
      launch.buffers.push_back(buffer_of(node));
      if (i >= kernel.stores[0].buffer || is_given(graph_[node])) continue;
      launch.refusals.push_back(fmt::format("{} {} is stored: {}", name_of(graph_[node].op),
                                            graph_[node].type, fusion.reasons.at(node)));
    }
    packer_->pack(plan, kernel, launch);
    launch.offsets = take_offsets(kernel, is_gpu(draft_.options.target) ? gpu_alignment : 1);
    draft_.used_dims.insert(launch.offsets.begin(), launch.offsets.end());

    number_sizes(bound);
    launch.sizes = bound.sizes;
    for (int i = 0; i < std::ssize(launch.sizes); ++i) {
      const auto variable = strip_variable_of(launch.sizes[i]);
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
    return Planner(draft_, *region.graph, runs_ * runs).run(inputs, outputs, graph_.constraints().checks());
  }

  statement::If plan_if(NodeId id, const If& op, const std::vector<int>& operands) {
    const auto plan_branch = [&](const Region& branch, const std::vector<int>& inputs) {
      std::vector<int> outputs;
      for (const Port& port : branch.graph->outputs())
        outputs.push_back(result_buffer(id, outputs.size(), port.type));
      const auto decision = Tensor(graph_, graph_[id].operands[0]).data();
      if (!decision) return plan_region(branch, inputs, outputs);
      return plan_region(branch, inputs, outputs,
                         branch == op.then ? decision->front() : 1 - decision->front());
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
  Dim runs_;
  Graph graph_;
  std::set<Dim, DimOrder> sizes_;  ///< What kernels hold in 32 bits.
  Cuts cuts_;
  std::optional<Packer> packer_;
  std::map<NodeId, int> buffers_;
  std::map<NodeId, std::string> failures_;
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

int Plan::add_constant(const Array& value, bool apart) {
  int index = static_cast<int>(constants.size());
  if (!apart) {
    std::vector<int>& alike = constants_by_hash[value.hash()];
    const auto known = std::ranges::find_if(alike, [&](int other) { return constants[other] == value; });
    index = known != alike.end() ? *known : alike.emplace_back(index);
  }
  if (index == std::ssize(constants)) constants.push_back(value);
  buffers.push_back({Buffer::Home::constant, index, value.dtype(), value.size()});
  return static_cast<int>(buffers.size()) - 1;
}

Plan make_plan(const Graph& graph, const PlanOptions& options) {
  Draft draft{options};
  Plan& plan = draft.plan;
  Planner planner(draft, is_gpu(options.target) ? simplify(narrow_dots(graph), options.replaceable_weights)
                                                : simplify(graph, options.replaceable_weights));
  plan.name = graph.name();
  plan.dims = planner.graph().free_dims();
  plan.inputs = planner.graph().inputs();
  plan.outputs = planner.graph().outputs();
  plan.outputs.resize(graph.outputs().size());

  const auto buffers_of = [&](const std::vector<Port>& ports, Buffer::Home home) {
    std::vector<int> buffers;
    for (const Port& port : ports) {
      buffers.push_back(draft.add_buffer(port.type, home, static_cast<int>(buffers.size())));
    }
    return buffers;
  };
  const std::vector<int> inputs = buffers_of(plan.inputs, Buffer::Home::input);
  plan.body = planner.run(inputs, buffers_of(plan.outputs, Buffer::Home::output), {});
  plan.checks = std::exchange(plan.body.checks, {});
  plan.limits = std::exchange(plan.body.limits, {});
  share_states(plan, options.states);
  plan_memory(plan);
  check_dims_are_supplied(draft);
  return std::move(plan);
}

}  // namespace primfuse
