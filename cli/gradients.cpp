#include "cli/gradients.h"

#include <algorithm>

#include "decomp/elementwise.h"
#include "decomp/gradients/backward.h"
#include "ir/regions.h"
#include "passes/rewrites/name_patterns.h"

namespace primfuse {
namespace {

struct Variable {
  std::string name;
  Tensor tensor;
};

std::vector<Variable> inputs_and_weights(Graph& graph) {
  std::vector<Variable> all;
  for (const Port& port : graph.inputs()) all.push_back({port.name, {graph, port.node}});
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].is<Constant>()) all.push_back({name_of_constant(graph, id), {graph, id}});
  }
  std::erase_if(all, [](const Variable& each) { return !is_real(each.tensor.dtype()); });
  return all;
}

/// A region's own constants are out of reach, and their part of a gradient would be missing.
void refuse_weights_in_regions(const Graph& graph, const std::string& pattern) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const Graph* region : regions_of(graph[id].op)) {
      refuse_weights_in_regions(*region, pattern);
      for (NodeId inner = 0; inner < region->size(); ++inner) {
        const Node& node = (*region)[inner];
        if (node.is<Constant>() && is_real(node.type.dtype) &&
            match_pattern(name_of_constant(*region, inner), pattern))
          throw Error(node.origin, "--grad cannot reach a weight that is first used within a branch");
      }
    }
  }
}

}  // namespace

void add_gradients(Program& program, const Request& request) {
  if (request.gradients.empty()) return;
  Graph& graph = program.graph;
  std::vector<Variable> variables = inputs_and_weights(graph);
  std::erase_if(variables, [&](const Variable& each) {
    return std::ranges::none_of(
        request.gradients, [&](const std::string& p) { return match_pattern(each.name, p).has_value(); });
  });
  Tensors x;
  for (const Variable& each : variables) x.push_back(each.tensor);

  const Port of = graph.outputs().at(0);
  const Tensor y(graph, of.node);
  if (!is_real(y.dtype()) || (request.takes_cotangent && stage_of(y.shape()) > 0)) {
    throw UsageError(fmt::format("--grad takes the first output, but {} is {}; choose another with --output",
                                 quoted_if_needed(of.name), y.type()));
  }
  const Tensor g = request.takes_cotangent ? graph.input(of.name + ".grad", y.type()) : full_like(y, 1);
  const Cotangents found = pull_back({y}, {g}, x, program.rules);

  // A weight that was read twice has two nodes.
  std::vector<Variable> gradients;
  for (size_t i = 0; i < found.size(); ++i) {
    if (!found[i]) continue;
    const auto same = std::ranges::find(gradients, variables[i].name, &Variable::name);
    if (same == gradients.end()) {
      gradients.push_back({variables[i].name, *found[i]});
    } else {
      if (same->tensor.type() != found[i]->type())
        fail("several weights are called {}", quoted_text(same->name));
      same->tensor = same->tensor + *found[i];
    }
  }
  for (const std::string& pattern : request.gradients) {
    refuse_weights_in_regions(graph, pattern);
    const auto matches = [&](const Variable& each) { return match_pattern(each.name, pattern).has_value(); };
    if (std::ranges::any_of(gradients, matches)) continue;
    throw UsageError(fmt::format("--grad {} matches no real input or weight that {} depends on",
                                 quoted_text(pattern), quoted_if_needed(of.name)));
  }
  for (const auto& [name, gradient] : gradients) graph.output(name + ".grad", gradient);
}

}  // namespace primfuse
