// The derivatives of If and Loop. Each makes another such op, whose region computes the first one's values
// again and then their cotangents.

#include <algorithm>

#include "decomp/elementwise.h"
#include "decomp/gradients/backward.h"
#include "decomp/shapes.h"
#include "ir/found_dims.h"
#include "ir/prim.h"
#include "ir/regions.h"

namespace primfuse {
namespace {

void require_repeatable(const Graph& region) {
  if (!found_dims_of(region).empty())
    fail("no gradient passes through a branch or loop in which the data decides a shape");
  for (NodeId id = 0; id < region.size(); ++id) {
    if (draws(region[id]))
      fail("no gradient passes through a branch or loop that draws random numbers; draw them before it");
  }
}

/// Appends the region's nodes to the graph, and gives its results.
Tensors inlined(Graph& graph, const Region& region, const Tensors& arguments) {
  const Graph& from = *region.graph;
  graph.with_origin("", [&] {
    for (const Constraint& check : from.constraints().checks_beyond(graph.constraints().checks()))
      graph.constraints().require(check.kind, check.a, check.b, [&] { return check.message; });
  });
  std::vector<NodeId> copies(from.size());
  for (size_t i = 0; i < arguments.size(); ++i) copies[from.inputs()[i].node] = arguments[i].id();
  for (NodeId id = 0; id < from.size(); ++id) {
    if (!from[id].is<Input>())
      copies[id] = graph.adopt(renumbered(from[id], [&](NodeId x) { return copies[x]; })).id();
  }
  Tensors results;
  for (const Port& port : from.outputs()) results.emplace_back(graph, copies[port.node]);
  return results;
}

/// The cotangent of each wanted argument of the region, and nothing for the others.
Cotangents pull_back_region(Graph& graph, const Region& region, Tensors arguments,
                            const std::vector<bool>& wanted, Cotangents g, const Rules& rules) {
  Tensors variables;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (wanted[i]) variables.push_back(arguments[i] = alias_of(arguments[i]));
  }
  const Tensors results = inlined(graph, region, arguments);
  // The op may have a found dim where its region knows the extent.
  for (size_t i = 0; i < g.size(); ++i) {
    if (g[i]) g[i] = prim::reshape(*g[i], results[i].shape());
  }
  const Cotangents found = pull_back(results, g, variables, rules);
  Cotangents all;
  for (auto next = found.begin(); const bool is_wanted : wanted)
    all.push_back(is_wanted ? *next++ : std::nullopt);
  return all;
}

Cotangents if_cotangents(const If& op, const Tensors& operands, const std::vector<bool>& wanted,
                         const Cotangents& g, const Rules& rules) {
  // Both branches may capture one tensor. Its first position stands for it.
  std::map<NodeId, size_t> positions;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (wanted[i]) positions.try_emplace(operands[i].id(), i);
  }
  const auto branch = [&](const Region& region, int64_t first) {
    return [&, first] {
      const int64_t end = first + std::ssize(region.graph->inputs());
      const Tensors arguments(operands.begin() + first, operands.begin() + end);
      const Cotangents found = pull_back_region(operands[0].graph(), region, arguments,
                                                {wanted.begin() + first, wanted.begin() + end}, g, rules);
      Tensors results;
      for (const auto& [id, position] : positions) {
        std::optional<Tensor> total;
        for (size_t i = 0; i < found.size(); ++i) {
          if (found[i] && arguments[i].id() == id) total = total ? *total + *found[i] : *found[i];
        }
        results.push_back(total ? *total : full_like(operands[position], 0));
      }
      return results;
    };
  };
  const Tensors results =
      if_else(operands[0], branch(op.then, 1), branch(op.otherwise, 1 + std::ssize(op.then.graph->inputs())));
  Cotangents all(operands.size());
  for (auto next = results.begin(); const auto& [id, position] : positions) all[position] = *next++;
  return all;
}

/// A loop in the other direction. It carries the cotangents of the carried values, and sums those of the
/// captured ones. Operands are known by their positions: first the carried, then the sliced, then the
/// captured.
class LoopDerivative {
 public:
  LoopDerivative(const Loop& op, const Tensors& operands, std::vector<bool> wanted, Cotangents g,
                 const Rules& rules)
      : op_(op), operands_(operands), wanted_(std::move(wanted)), g_(std::move(g)), rules_(rules) {
    if (!op.changing.empty())
      fail("no gradient passes through a loop whose carried values change their shapes");
    g_.resize(op.body.graph->outputs().size());
    for (int i = 0; i < op.carried; ++i) wanted_[i] = is_real(operands[i].dtype());
    for (int i = 0; i < std::ssize(operands); ++i) {
      if (wanted_[i]) (i >= op.carried && i < first_captured() ? stacked_ : carried_).push_back(i);
    }
  }

  Cotangents run() const {
    Tensors sliced = history();
    // A condition may have ended the loop early.
    const Dim trips = op_.control.condition ? sliced[0].dim(0) : *op_.control.trips;
    const auto for_each_trip = [&](Tensor x) {
      return concatenated({trips}, subshape(x.shape(), 1, x.rank()));
    };
    for (int i = op_.carried; i < first_captured(); ++i) {
      const Tensor x = operands_[i];
      sliced.push_back(prim::slice(x, Shape(x.rank()), Ints(x.rank(), 1), for_each_trip(x)));
    }
    for (const std::optional<Tensor>& g : std::span(g_).subspan(op_.carried)) {
      if (g) sliced.push_back(prim::reshape(*g, for_each_trip(*g)));
    }
    Tensors initial;
    for (const int i : carried_)
      initial.push_back(i < op_.carried && g_[i] ? *g_[i] : full_like(operands_[i], 0));

    const Tensors results = loop(graph(), {.trips = trips, .reversed = !op_.control.reversed}, initial,
                                 sliced, [&](const Iteration& at) { return step_back(at); });
    Cotangents all(operands_.size());
    auto next = results.begin();
    for (const int i : carried_) all[i] = *next++;
    for (const int i : stacked_) all[i] = crop_or_pad(*next++, operands_[i].shape());
    return all;
  }

 private:
  Graph& graph() const { return operands_[0].graph(); }
  int first_captured() const { return op_.carried + op_.sliced; }

  Tensors arguments(Tensor index, const Tensors& varying) const {
    return concatenated(concatenated({index}, varying),
                        {operands_.begin() + first_captured(), operands_.end()});
  }

  /// Each carried value, as each iteration finds it.
  Tensors history() const {
    const auto sliced = operands_.begin() + op_.carried;
    const Tensors results =
        loop(graph(), op_.control, {operands_.begin(), sliced}, {sliced, sliced + op_.sliced},
             [&](const Iteration& at) {
               const Tensors next =
                   inlined(graph(), op_.body, arguments(at.index, concatenated(at.carried, at.slices)));
               return concatenated(Tensors(next.begin(), next.begin() + op_.carried), at.carried);
             });
    return {results.begin() + op_.carried, results.end()};
  }

  Tensors step_back(const Iteration& at) const {
    Cotangents g(g_.size());
    for (size_t k = 0; k < carried_.size() && carried_[k] < op_.carried; ++k) g[carried_[k]] = at.carried[k];
    auto next = at.slices.begin() + first_captured();
    const Tensors given = arguments(at.index, {at.slices.begin(), next});
    for (size_t i = op_.carried; i < g.size(); ++i) {
      if (g_[i]) g[i] = *next++;
    }
    const Cotangents found =
        pull_back_region(graph(), op_.body, given, concatenated({false}, wanted_), g, rules_);
    const auto of_operand = [&](int i) { return found[1 + i] ? *found[1 + i] : full_like(given[1 + i], 0); };
    Tensors results;
    for (size_t k = 0; k < carried_.size(); ++k) {
      const int i = carried_[k];
      results.push_back(i < op_.carried ? of_operand(i) : at.carried[k] + of_operand(i));
    }
    for (const int i : stacked_) results.push_back(of_operand(i));
    return results;
  }

  const Loop& op_;
  const Tensors& operands_;
  std::vector<bool> wanted_;
  Cotangents g_;
  const Rules& rules_;
  std::vector<int> carried_, stacked_;  ///< The operands whose cotangents the new loop carries, and stacks.
};

}  // namespace

Cotangents region_cotangents(const Op& op, const Tensors& operands, const std::vector<bool>& wanted,
                             const Cotangents& g, const Rules& rules) {
  for (const Graph* region : regions_of(op)) require_repeatable(*region);
  if (const auto* branches = std::get_if<If>(&op))
    return if_cotangents(*branches, operands, wanted, g, rules);
  return LoopDerivative(std::get<Loop>(op), operands, wanted, g, rules).run();
}

}  // namespace primfuse
