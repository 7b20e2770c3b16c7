#include "passes/rewrites/simplify.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "ir/evaluate.h"
#include "ir/regions.h"
#include "passes/rewrites/rewrites.h"

namespace primfuse {
namespace {

/// Equal nodes are looked up by their operands. A leaf has none, so it is looked up by its value.
size_t leaf_hash(const Node& node) {
  if (const auto* constant = node.as<Constant>()) return constant->value.hash();
  const auto& value = node.facts.uniform;
  return value ? std::hash<double>()(value->as_real()) : 0;
}

/// For each node, whether a window reads it or something that is computed from it.
std::vector<bool> find_windowed(const Graph& graph) {
  std::vector<bool> windowed(graph.size());
  for (NodeId user = graph.size() - 1; user >= 0; --user) {
    if (!windowed[user] && !graph[user].is<Window>()) continue;
    for (const NodeId operand : graph[user].operands) windowed[operand] = true;
  }
  return windowed;
}

class Simplifier {
 public:
  explicit Simplifier(bool replaceable_weights) : replaceable_weights_(replaceable_weights) {}

  Tensor simplified(Graph& into, const Graph& from, NodeId id, const Tensors& operands) {
    budget_.allow_for(from[id]);
    if (const auto* gather = from[id].as<Gather>(); gather && is_windowed(from, id)) {
      if (const auto sunk = rewrites::sink_below_gather(*gather, operands, emitter(into))) return *sunk;
    }
    return emit(into, from[id].op, operands);
  }

 private:
  rewrites::Emit emitter(Graph& graph) {
    return [this, &graph](Op op, const Tensors& operands) { return emit(graph, std::move(op), operands); };
  }

  bool is_windowed(const Graph& graph, NodeId id) {
    std::vector<bool>& known = windowed_[&graph];
    if (known.empty()) known = find_windowed(graph);
    return known[id];
  }

  Tensor emit(Graph& graph, Op op, const Tensors& operands) {
    invariant(!std::holds_alternative<Composite>(op), "composites are decomposed before simplifying");
    const Tensor node = graph.add(std::move(op), operands);
    if (node.node().is<Find>()) equate_found_dim(node);
    if (node.node().is<Find>() || node.node().is<Draw>()) return node;
    const rewrites::Emit again = emitter(graph);
    if (const auto value = rewrites::fold(node, again, budget_)) return *value;
    for (const auto rewrite : {rewrites::simplify_view, rewrites::simplify_arithmetic,
                               rewrites::sink_transposes, rewrites::spell_out_dims}) {
      if (const auto simpler = rewrite(node, again)) return *simpler;
    }
    const auto* constant = node.producer_as<Constant>();
    return constant && replaceable_weights_ && may_match_by_chance(constant->value) ? node
                                                                                    : first_equal(node);
  }

  /// A dim whose value is known, or was found before, gives way to that.
  void equate_found_dim(const Tensor& find) {
    Graph& graph = find.graph();
    const Dim dim = Dim::of(find.producer_as<Find>()->dim);
    const auto equate = [&](const Dim& other) {
      graph.constraints().require_equal(dim, other, "{} is {}", dim, other);
    };
    if (const auto data = find.operand(0).data()) return equate(data->front());
    for (NodeId id = find.operand(0).id(); id < find.id(); ++id) {
      const auto* earlier = graph[id].as<Find>();
      if (earlier && graph[id].operands == find.node().operands) return equate(Dim::of(earlier->dim));
    }
  }

  Tensor first_equal(const Tensor& x) {
    const Node& node = x.node();
    std::vector<NodeId>& alike = seen_[{node.op.index(), node.operands, leaf_hash(node)}];
    // The nodes of a branch are gone once it is traced, and others take their places.
    const auto equal = std::ranges::find_if(alike, [&](NodeId id) {
      return id <= x.id() && x.graph()[id].operands == node.operands && x.graph()[id].op == node.op;
    });
    if (equal != alike.end()) return {x.graph(), *equal};
    alike.push_back(x.id());
    return x;
  }

  bool replaceable_weights_;
  rewrites::FoldBudget budget_;
  std::map<const Graph*, std::vector<bool>> windowed_;
  std::map<std::tuple<size_t, std::vector<NodeId>, size_t>, std::vector<NodeId>> seen_;
};

Graph with_large_constants_folded(Graph graph) {
  const std::vector<bool> ends = rewrites::ends_of_constant_chains(graph);
  if (std::ranges::count(ends, true) == 0) return graph;
  return live_part(rebuild(graph, [&](Graph& into, NodeId id, const Tensors& operands) {
    const Tensor x = into.add(graph[id].op, operands);
    const auto value = ends[id] ? constant_value(x) : std::nullopt;
    return value ? into.add(Constant{*value}) : x;
  }));
}

}  // namespace

Graph live_part(const Graph& graph) {
  return rebuild(graph, [&](Graph& into, NodeId id, const Tensors& operands) {
    return into.add(graph[id].op, operands);
  });
}

Graph with_weights_hidden(Graph graph) {
  graph.hide_weights();
  return rebuild_with_regions(graph, [](Graph& into, const Graph& from, NodeId id, Tensors operands) {
    const Node& node = from[id];
    // A power of an unknown exponent is many times slower, and nobody trains one.
    if (const auto* scalar = node.as<Elementwise>(); scalar && scalar->op == ScalarOp::elementwise_pow) {
      if (const auto exponent = from[node.operands[1]].facts.uniform)
        operands[1] = into.add(Full{operands[1].shape(), *exponent});
    }
    return into.add(node.op, operands);
  });
}

Graph simplify(const Graph& graph) {
  Simplifier simplifier(graph.hides_weights());
  const Graph simple =
      rebuild_with_regions(graph, [&](Graph& into, const Graph& from, NodeId id, const Tensors& operands) {
        return simplifier.simplified(into, from, id, operands);
      });
  return with_large_constants_folded(live_part(simple));
}

Graph tidy(const Graph& graph) {
  return live_part(rebuild(graph, [&](Graph& into, NodeId id, const Tensors& operands) {
    const rewrites::Emit emit = [&](Op op, const Tensors& inputs) {
      const Tensor x = into.add(std::move(op), inputs);
      return rewrites::simplify_view(x, emit).value_or(x);
    };
    return emit(graph[id].op, operands);
  }));
}

bool may_match_by_chance(const Array& weight) {
  return weight.dtype() != DType::i64 && weight.size() <= 4096;
}

}  // namespace primfuse
