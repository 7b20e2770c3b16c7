#include "decomp/decompose.h"

#include <algorithm>
#include <map>

#include "ir/evaluate.h"
#include "ir/regions.h"

namespace primfuse {
namespace {

struct Filter {
  RuleNames blacklist, whitelist;

  bool keeps(const std::string& rule) const {
    return blacklist.contains(rule) || (!whitelist.empty() && !whitelist.contains(rule));
  }
};

RuleNames checked(const RuleNames& names, const Rules& rules, std::string_view flag) {
  constexpr std::string_view prefix = "pd_op.";
  RuleNames plain;
  for (const std::string& name : names) {
    const std::string rule = name.substr(name.starts_with(prefix) ? prefix.size() : 0);
    if (!rules.find(rule))
      throw UsageError(fmt::format("{} {}: no rule has that name; `primfuse ops` lists them", flag, name));
    plain.insert(rule);
  }
  return plain;
}

/// A rule may stand for an imported op, whose recorded results the rest of the graph was built on.
void check_results(const Composite& call, const Graph::Results& results) {
  if (results.size() != call.results.size()) {
    fail("the rule {} must give {} results, and gave {}", call.rule, call.results.size(), results.size());
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const std::optional<TensorType>& needed = call.results[i];
    const std::optional<Tensor>& got = results[i];
    if (!needed) continue;
    const auto message = [&] {
      return fmt::format("result {} of the rule {} must be {}, and is {}", i + 1, call.rule, *needed,
                         got ? to_text(got->type()) : "empty");
    };
    if (!got || got->dtype() != needed->dtype || got->rank() != needed->rank()) fail("{}", message());
    for (int axis = 0; axis < got->rank(); ++axis) {
      got->graph().constraints().require(Constraint::Kind::equal, needed->shape[axis], got->dim(axis),
                                         message);
    }
  }
}

/// These have gained parameters since the first release. A rule of the user's replaces them without those.
constexpr std::string_view grown_rules[] = {"argmax", "argmin",   "eye",   "logsumexp", "one_hot", "prod",
                                            "round",  "rms_norm", "slice", "swiglu",    "swish"};

bool is_standard_default(const std::string& rule, const Arg& argument) {
  const Rule* standard = standard_rules().find(rule);
  const Rule::Parameter* declared = standard ? standard->parameter(argument.name) : nullptr;
  return declared && declared->fallback && to_text(*declared->fallback) == to_text(argument.value);
}

Graph::Results run_rule(Graph& graph, const Composite& call, const Tensors& operands, const Rules& rules,
                        bool whole) {
  const Rules& owner = is_shadowed(call, rules) ? standard_rules() : rules;
  const Rule* rule = owner.find(call.rule);
  if (!rule) fail("no rule is called {}", quoted_if_needed(call.rule));
  // A rule of the user's may take a gradient.
  std::optional<Differentiable> tracing;
  if (rule != standard_rules().find(call.rule)) tracing.emplace(graph);
  std::vector<Arg> arguments = arguments_of(call, operands);
  std::erase_if(arguments, [&](const Arg& each) {
    return !rule->parameter(each.name) && is_standard_default(call.rule, each);
  });
  Graph::Results results =
      whole ? owner.call(graph, call.rule, arguments) : rule->body(graph, rules, rule->bind(arguments));
  check_results(call, results);
  return results;
}

Graph decompose_one_level(const Graph& graph, const Rules& rules, const Filter& filter) {
  std::map<const Node*, Graph::Results> results;
  return rebuild_with_regions(graph, [&](Graph& into, const Graph& from, NodeId id, const Tensors& operands) {
    const Node& node = from[id];
    if (const auto* result = node.as<Result>()) return *results.at(&from[node.operands[0]])[result->index];
    const auto* call = node.as<Composite>();
    if (!call) return into.add(node.op, operands);
    const Graph::Results& slots = results[&node] =
        run_rule(into, *call, operands, rules, filter.keeps(call->rule));
    // Only Result nodes use a composite, and they look it up above, so any of its tensors can stand for it.
    return **std::ranges::find_if(slots, [](const auto& slot) { return slot.has_value(); });
  });
}

bool is_decomposed(const Graph& graph, const Filter& filter) {
  const std::vector<bool> live = live_nodes(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!live[id]) continue;
    for (const Graph* region : regions_of(graph[id].op)) {
      if (!is_decomposed(*region, filter)) return false;
    }
    const auto* call = graph[id].as<Composite>();
    if (call && !filter.keeps(call->rule)) return false;
  }
  return true;
}

}  // namespace

bool is_shadowed(const Composite& call, const Rules& rules) {
  const Rule* own = rules.find(call.rule);
  const Rule* standard = standard_rules().find(call.rule);
  if (!own || !standard || own == standard || std::ranges::count(grown_rules, call.rule) != 0) return false;
  std::set<std::string> given;
  for (const auto& [name, value] : call.arguments) given.insert(name);
  for (const Rule::Parameter& parameter : own->parameters) {
    if (given.erase(parameter.name) == 0 && !parameter.fallback) return true;
  }
  return !given.empty();
}

Graph::Results expand_composite(Graph& graph, const Composite& call, const Tensors& operands,
                                const Rules& rules) {
  return run_rule(graph, call, operands, rules, /*whole=*/false);
}

Graph decompose(const Graph& graph, const Rules& rules, const RuleNames& blacklist,
                const RuleNames& whitelist) {
  const Filter filter{checked(blacklist, rules, "--keep"), checked(whitelist, rules, "--only")};
  Graph result = decompose_one_level(graph, rules, filter);
  while (!is_decomposed(result, filter)) result = decompose_one_level(result, rules, filter);
  return result;
}

std::optional<Array> decomposed_value(Tensor x, const Rules& rules) {
  const Graph& graph = x.graph();
  std::map<NodeId, std::optional<Array>> sources;
  for (std::set<NodeId> pending = {x.id()}; !pending.empty();) {
    const NodeId id = pending.extract(std::prev(pending.end())).value();
    const Node& node = graph[id];
    const bool has_facts = node.facts.data || node.facts.uniform || node.facts.formulas;
    sources[id] = has_facts ? constant_value({x.graph(), id}) : std::nullopt;
    if (node.is<Input>()) return std::nullopt;
    if (!sources[id]) pending.insert(node.operands.begin(), node.operands.end());
  }
  Graph copy = Graph::region_within(graph);
  std::map<NodeId, NodeId> copies;
  for (const auto& [id, value] : sources) {
    Node node = graph[id];
    for (NodeId& operand : node.operands) operand = copies[operand];
    copies[id] = (value ? copy.add(Constant{*value}) : copy.adopt(std::move(node))).id();
  }
  copy.output("value", {copy, copies[x.id()]});
  Graph primitives = decompose(copy, rules);
  return constant_value({primitives, primitives.outputs().back().node});
}

}  // namespace primfuse
