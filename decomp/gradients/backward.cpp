// Walks a graph from its results to its variables, and gives each node on the way its cotangent.

#include "decomp/gradients/backward.h"

#include <algorithm>
#include <map>
#include <set>

#include "decomp/decompose.h"
#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/reductions.h"
#include "ir/prim.h"
#include "ir/regions.h"

namespace primfuse {
namespace {

bool has_results(const Node& node) { return node.is<Composite>() || !regions_of(node.op).empty(); }

/// What the node's elements are computed from. Conditions, indices and the keys of a sort only choose.
std::vector<NodeId> sources_of(const Node& node) {
  const std::vector<NodeId>& operands = node.operands;
  if (node.derivative) return node.derivative_sources;
  if (has_results(node)) return operands;
  if (node.type.dtype == DType::boolean) return {};
  if (node.is<Gather>()) return {operands[0]};
  if (node.is<Scatter>()) return {operands[0], operands[2]};
  return node.is<Sort>() ? std::vector(operands.begin() + 1, operands.end()) : operands;
}

class BackwardPass {
 public:
  BackwardPass(const Tensors& variables, const Rules& rules)
      : graph_(variables.at(0).graph()), rules_(rules) {
    for (const Tensor& x : variables) active_.insert(x.id());
    find_active(*active_.begin());
  }

  /// An integer has no cotangent. It is still followed, to find the real that it was made from.
  void add(Tensor x, Tensor g) {
    if (!active_.contains(x.id())) return;
    std::optional<Tensor>& sum = pending_[x.id()].sum;
    if (is_real(x.dtype())) sum = sum ? *sum + g : g;
  }

  /// The last node goes first, so each has all its cotangent by its turn.
  std::map<NodeId, Tensor> run() && {
    while (!pending_.empty()) {
      auto next = pending_.extract(std::prev(pending_.end()));
      const Tensor y(graph_, next.key());
      const std::string& origin = y.node().origin;
      const std::string_view mark = origin.empty()                 ? "gradient"
                                    : origin.ends_with("gradient") ? ""
                                                                   : ", gradient";
      graph_.with_origin(origin + std::string(mark), [&] { pass_on(y, std::move(next.mapped())); });
    }
    return std::move(cotangents_);
  }

 private:
  struct Pending {
    std::optional<Tensor> sum;
    std::vector<SlicedCotangent> slices;
    Cotangents of_results;
  };

  void find_active(NodeId first) {
    for (NodeId id = first; id < graph_.size(); ++id) {
      if (std::ranges::any_of(sources_of(graph_[id]), [&](NodeId x) { return active_.contains(x); }))
        active_.insert(id);
    }
  }

  Tensors tensors(const std::vector<NodeId>& ids) const {
    Tensors all;
    for (const NodeId id : ids) all.emplace_back(graph_, id);
    return all;
  }

  void add_each(const Tensors& x, const Cotangents& g) {
    for (size_t i = 0; i < g.size(); ++i) {
      if (g[i]) add(x[i], *g[i]);
    }
  }

  void pass_on(Tensor y, Pending pending) {
    const Node& node = y.node();
    if (has_results(node)) return pass_through(node, pending.of_results);
    if (!pending.slices.empty()) {
      const Tensor parts = unsliced(y, std::move(pending.slices));
      pending.sum = pending.sum ? *pending.sum + parts : parts;
    }
    const Tensor g = pending.sum.value_or(y);
    cotangents_.emplace(y.id(), g);
    const Tensors sources = tensors(sources_of(node));
    if (std::ranges::none_of(sources, [&](const Tensor& x) { return active_.contains(x.id()); })) return;

    if (const auto* result = node.as<Result>(); result && !node.derivative) {
      Cotangents& slots = pending_[node.operands[0]].of_results;
      slots.resize(std::max<size_t>(slots.size(), result->index + 1));
      slots[result->index] = g;
    } else if (!is_real(y.dtype()) || node.is<Bitcast>()) {
      follow_bits(y, sources);
    } else if (node.derivative) {
      add_stated(sources, (*node.derivative)({sources, y, g}));
    } else if (const auto* slice = node.as<Slice>()) {
      pending_[node.operands[0]].slices.push_back({*slice, g});
    } else {
      const Tensors operands = tensors(node.operands);
      add_each(operands, primitive_cotangents(node.op, {operands, y, g}));
    }
  }

  void follow_bits(Tensor y, const Tensors& sources) {
    for (const Tensor& x : sources) {
      if (is_real(x.dtype()) && active_.contains(x.id())) {
        fail("no gradient passes through this {} of {} to {}; stop_gradient before it takes it as a constant",
             name_of(y.node().op), x.dtype(), y.dtype());
      }
      add(x, x);
    }
  }

  void add_stated(const Tensors& sources, const Cotangents& g) {
    if (g.size() != sources.size())
      fail("its derivative must give {} cotangents, got {}", sources.size(), g.size());
    for (size_t i = 0; i < g.size(); ++i) {
      if (!g[i]) continue;
      const Tensor fitted = reduce_as(*g[i], sources[i]);
      add(sources[i], fitted.dtype() == sources[i].dtype() ? fitted : cast(fitted, sources[i].dtype()));
    }
  }

  /// A composite's rule runs again, and its new nodes take the cotangents. Simplifying later merges them with
  /// those of the forward pass.
  void pass_through(const Node& node, const Cotangents& g) {
    const Tensors operands = tensors(node.operands);
    if (const auto* call = node.as<Composite>()) {
      const NodeId first = graph_.size();
      const Graph::Results results = expand_composite(graph_, *call, operands, rules_);
      find_active(first);
      for (size_t i = 0; i < g.size(); ++i) {
        if (g[i]) add(*results[i], *g[i]);
      }
      return;
    }
    std::vector<bool> wanted;
    for (const Tensor& x : operands) wanted.push_back(active_.contains(x.id()) && is_real(x.dtype()));
    Cotangents reals = g;
    for (std::optional<Tensor>& each : reals) {
      if (each && !is_real(each->dtype())) each.reset();
    }
    if (std::ranges::any_of(reals, &std::optional<Tensor>::has_value) && std::ranges::count(wanted, true) > 0)
      add_each(operands, region_cotangents(node.op, operands, wanted, reals, rules_));
  }

  Graph& graph_;
  const Rules& rules_;
  std::set<NodeId> active_;  ///< The variables, and what is computed from them.
  std::map<NodeId, Pending> pending_;
  std::map<NodeId, Tensor> cotangents_;
};

Rule grad_rule() {
  const auto body = [](Graph& graph, const Rules& rules, std::span<const Arg> arguments) {
    const auto y = glue::unpack<Tensor>(graph, arguments[0]);
    const auto x = glue::unpack<Tensors>(graph, arguments[1]);
    const Tensors gradients = grad(y, x, glue::unpack<std::optional<TensorLike>>(graph, arguments[2]), rules);
    return Graph::Results(gradients.begin(), gradients.end());
  };
  Rule rule = glue::declare("grad", {"y", "x", "cotangent"}, {"Tensor", "[Tensor]", "Tensor|number?"},
                            "Tensor...", body);
  rule.reads_graph = true;
  return rule;
}

}  // namespace

Tensor alias_of(Tensor x) { return prim::reshape(x, x.shape()); }

Cotangents pull_back(const Tensors& y, const Cotangents& g, const Tensors& x, const Rules& rules) {
  if (x.empty()) return {};
  const Differentiable tracing(x[0].graph());
  BackwardPass pass(x, rules);
  for (size_t i = 0; i < g.size(); ++i) {
    if (g[i]) pass.add(y[i], *g[i]);
  }
  const std::map<NodeId, Tensor> found = std::move(pass).run();
  Cotangents cotangents;
  for (const Tensor& variable : x)
    cotangents.push_back(found.contains(variable.id()) ? std::optional(found.at(variable.id()))
                                                       : std::nullopt);
  return cotangents;
}

Tensors grad(Tensor y, const Tensors& x, const std::optional<TensorLike>& cotangent, const Rules& rules) {
  if (!is_real(y.dtype())) fail("only reals have a gradient, but y is {}", y.type());
  for (const Tensor& variable : x) {
    if (&variable.graph() != &y.graph()) fail("grad got a tensor of another graph");
    if (!is_real(variable.dtype())) fail("only reals have a gradient, but an x is {}", variable.type());
  }
  const Cotangents found = pull_back({y}, {full_like(y, cotangent.value_or(1))}, x, rules);
  Tensors gradients;
  for (size_t i = 0; i < x.size(); ++i)
    gradients.push_back(found[i] ? alias_of(*found[i]) : full_like(x[i], 0));
  return gradients;
}

void add_gradient_rules(Rules& rules) {
  rules.add(grad_rule());
  rules.add("stop_gradient", stop_gradient, "x");
}

}  // namespace primfuse
