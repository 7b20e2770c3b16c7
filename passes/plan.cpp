#include "passes/plan.h"

#include <algorithm>
#include <set>

#include "passes/fuse.h"
#include "passes/guard_indices.h"
#include "passes/memory_plan.h"
#include "passes/pack.h"
#include "passes/simplify.h"

namespace primfuse {
namespace {

NodeId beneath_reshapes(const Graph& graph, NodeId id) {
  while (graph[id].is<Reshape>()) id = graph[id].operands[0];
  return id;
}

class Planner {
 public:
  Planner(const Graph& source, const PlanOptions& options)
      : graph_(simplify(guard_indices(simplify(source)))), options_(options) {
    plan_.name = graph_.name();
    plan_.dims = graph_.free_dims();
    plan_.inputs = graph_.inputs();
    plan_.outputs = graph_.outputs();
    plan_.outputs.resize(source.outputs().size());
  }

  Plan run() && {
    bind_ports();
    if (!options_.fuse) cut_everywhere();
    Fusion fusion = fuse(graph_, cuts_);
    for (BoundKernel& kernel : fusion.kernels) add_launch(kernel, fusion);
    plan_memory(plan_);
    plan_.checks = graph_.constraints().checks();
    add_limits();
    check_dims_are_supplied();
    return std::move(plan_);
  }

 private:
  void bind_ports() {
    for (int i = 0; i < std::ssize(plan_.inputs); ++i)
      add_buffer(plan_.inputs[i].node, Buffer::Home::input, i);
    for (int i = 0; i < std::ssize(graph_.outputs()); ++i) {
      const Port port = graph_.outputs()[i];
      NodeId node = beneath_reshapes(graph_, port.node);
      if (i >= std::ssize(plan_.outputs)) {
        add_guard(node, port.name);
        continue;
      }
      if (is_given(graph_[node]) || buffers_.contains(node)) node = copy_of(node);
      cuts_.reasons[node] = "it is an output";
      add_buffer(node, Buffer::Home::output, i);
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

  int add_buffer(NodeId node, Buffer::Home home, int index) {
    const TensorType& type = graph_[node].type;
    plan_.buffers.push_back({home, index, type.dtype, element_count(type.shape)});
    return buffers_[node] = static_cast<int>(plan_.buffers.size()) - 1;
  }

  int buffer_of(NodeId node) {
    if (const auto known = buffers_.find(node); known != buffers_.end()) return known->second;
    const auto* constant = graph_[node].as<Constant>();
    if (!constant) return add_buffer(node, Buffer::Home::workspace, 0);
    plan_.constants.push_back(constant->value);
    return add_buffer(node, Buffer::Home::constant, static_cast<int>(plan_.constants.size()) - 1);
  }

  void add_launch(BoundKernel& bound, const Fusion& fusion) {
    Kernel& kernel = bound.kernel;
    Launch launch{.sizes = bound.sizes, .origin = graph_[bound.root].origin};
    if (failures_.contains(bound.root)) launch.failure = failures_[bound.root];
    for (int i = 0; i < std::ssize(bound.buffers); ++i) {
      const NodeId node = bound.buffers[i];
      launch.buffers.push_back(buffer_of(node));
      if (i >= kernel.stores[0].buffer || is_given(graph_[node])) continue;
      launch.refusals.push_back(fmt::format("{} {} is stored: {}", name_of(graph_[node].op),
                                            graph_[node].type, fusion.reasons.at(node)));
    }
    pack_constant_operand(plan_, kernel, launch);

    const auto [known, is_new] = kernel_numbers_.try_emplace(to_text(kernel), plan_.kernels.size());
    if (is_new) plan_.kernels.push_back(std::move(kernel));
    launch.kernel = known->second;
    plan_.launches.push_back(std::move(launch));
  }

  void add_limits() {
    std::set<Dim, DimOrder> limits;
    const auto add_shape = [&](const Shape& shape) {
      limits.insert(shape.begin(), shape.end());
      limits.insert(element_count(shape));
    };
    for (const Port& port : concatenated(plan_.inputs, plan_.outputs)) add_shape(port.type.shape);
    // Also of the tensors that are never stored: loops run over them.
    for (NodeId id = 0; id < graph_.size(); ++id) add_shape(graph_[id].type.shape);
    for (const Launch& launch : plan_.launches) limits.insert(launch.sizes.begin(), launch.sizes.end());
    std::ranges::copy_if(limits, std::back_inserter(plan_.limits), [](const Dim& dim) {
      return dim.range().high > max_extent || dim.range().low < -max_extent;
    });
    used_dims_ = std::move(limits);
  }

  void check_dims_are_supplied() {
    for (const Constraint& check : plan_.checks) used_dims_.insert({check.a, check.b});
    for (const Dim& dim : used_dims_) {
      substitute(dim, [&](const Dim& atom) -> std::optional<Dim> {
        if (atom.atom()->kind != Atom::Kind::symbol) return std::nullopt;
        if (std::ranges::count(plan_.dims, atom) != 0) return atom;
        fail("the dim {0} is in no input's shape, so a caller cannot give it; pin it with --dim {0}=SIZE",
             atom);
      });
    }
  }

  Graph graph_;
  PlanOptions options_;
  Plan plan_;
  Cuts cuts_;
  std::map<NodeId, int> buffers_;
  std::map<NodeId, std::string> failures_;
  std::map<std::string, int> kernel_numbers_;
  std::set<Dim, DimOrder> used_dims_;
};

}  // namespace

Plan make_plan(const Graph& graph, const PlanOptions& options) { return Planner(graph, options).run(); }

}  // namespace primfuse
