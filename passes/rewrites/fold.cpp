// Rewrites that replace a node by its value.

#include <algorithm>
#include <set>

#include "ir/evaluate.h"
#include "ir/regions.h"
#include "ir/saturating.h"
#include "passes/rewrites/rewrites.h"
#include "passes/rewrites/uses.h"

namespace primfuse::rewrites {
namespace {

/// A transpose of this many elements is worth storing, as a map would read it with strides. Larger ones
/// mostly go to a dot.
constexpr int64_t small_transpose = 1U << 16U;
/// Folding is interpreted, so a dot of more multiply-adds is left to run time.
constexpr int64_t max_folded_work = 1U << 24U;
/// Folding may multiply the bytes of constants by this much, as when u8 becomes f64.
constexpr int64_t max_growth = 8;
/// A constant this small takes less memory than its node, so it is not counted against the budget.
constexpr int64_t negligible_bytes = 512;

int64_t bytes_of(const TensorType& type) {
  return saturating::multiply(*element_count(type.shape).constant(), byte_size(type.dtype));
}

/// The bytes of the constants that a node is made from. Each counts once, however many ways lead to it.
int64_t source_bytes(const Graph& graph, NodeId id) {
  int64_t bytes = 0;
  for (std::set<NodeId> pending = {id}; !pending.empty();) {
    const Node& node = graph[pending.extract(std::prev(pending.end())).value()];
    if (node.is<Constant>()) bytes += bytes_of(node.type);
    pending.insert(node.operands.begin(), node.operands.end());
  }
  return bytes;
}

/// Whether storing x would take too much more room than its sources. A weight that kernels widen as they read
/// it has nothing to gain, so it may hardly grow. Any other would be computed and stored by each call.
bool would_grow(const Tensor& x) {
  if (provably_at_most(element_count(x.shape()), small_constant)) return false;
  const int64_t given = source_bytes(x.graph(), x.id());
  return bytes_of(x.type()) > (x.node().facts.widens_weights ? given + given / 4 : given * max_growth);
}

bool is_large(const Tensor& x) { return !provably_at_most(element_count(x.shape()), small_transpose); }

bool is_empty(const Tensor& x) { return element_count(x.shape()) == 0; }

/// How many elements of constants an operand is made from, if it is nothing more.
using StoredElements = std::function<std::optional<int64_t>(const Tensor&)>;

/// For a constant, or a view of one.
std::optional<int64_t> viewed_elements(const Tensor& x) {
  if (!constant_values(x.shape())) return std::nullopt;
  if (const auto* constant = x.producer_as<Constant>()) return constant->value.size();
  if (x.uniform() || x.node().is<Iota>()) return 0;
  return is_view(x.node().op) ? viewed_elements(x.operand(0)) : std::nullopt;
}

/// Folding may not make more elements than the operands hold. A large view stays a view, which is free.
bool worth_evaluating(const Tensor& x, const StoredElements& stored_elements) {
  if (x.node().operands.empty() || x.node().is<Expand>() || !constant_values(x.shape())) return false;
  int64_t stored = 0;
  int64_t largest_operand = 0;
  for (const Tensor& operand : operands_of(x)) {
    const auto elements = stored_elements(operand);
    if (!elements) return false;
    stored = saturating::add(stored, *elements);
    largest_operand = std::max(largest_operand, *element_count(operand.shape()).constant());
  }
  const int64_t size = *element_count(x.shape()).constant();
  if (const auto* dot = x.producer_as<Dot>()) {
    const Shape b = x.operand(1).shape();
    const Dim depth = element_count(subshape(b, dot->batch_rank, dot->batch_rank + dot->contracted_rank));
    if (saturating::multiply(size, *depth.constant()) > max_folded_work) return false;
  }
  if (largest_operand > std::max(stored, max_folded_work)) return false;
  if (x.node().is<Transpose>()) return size <= std::clamp(stored, small_constant, small_transpose);
  return size <= (is_view(x.node().op) ? small_constant : std::max(stored, small_constant));
}

/// For each node, whether it comes from a step of a widened weight that has other users too. Stored, it would
/// be a second copy of that weight, as the mask of a float8's NaNs would.
std::vector<bool> branches_of_weights(const Graph& graph) {
  const Uses uses(graph);
  std::vector<bool> branches(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    branches[id] = std::ranges::any_of(graph[id].operands, [&](NodeId operand) {
      return graph[operand].facts.widens_weights && (branches[operand] || !uses.only_user(operand));
    });
  }
  return branches;
}

/// The one value of all elements, where the node's facts or an empty operand give it.
std::optional<std::variant<Scalar, Dim>> single_value(const Tensor& x) {
  if (x.uniform()) return *x.uniform();
  if (is_empty(x)) return Scalar::integer(0, x.dtype());
  const auto* reduce = x.producer_as<Reduce>();
  if ((reduce || x.node().is<Dot>()) && is_empty(x.operand(0))) {
    return identity_of(reduce ? reduce->op : ScalarOp::add, x.dtype());
  }
  const auto data = x.data();
  if (!data || std::ranges::count(*data, data->front()) != std::ssize(*data)) return std::nullopt;
  if (const auto value = data->front().constant()) return Scalar::integer(*value, x.dtype());
  return x.dtype() == DType::i64 && fits_a_kernel(data->front()) ? std::optional(data->front())
                                                                 : std::nullopt;
}

}  // namespace

void FoldBudget::allow_for(const Node& node) {
  if (const auto* constant = node.as<Constant>()) bytes_ += max_growth * constant->value.size();
}

bool FoldBudget::spend_on(const Tensor& x) {
  const int64_t bytes = bytes_of(x.type());
  if (bytes <= negligible_bytes) return true;
  if (bytes > bytes_) return false;
  bytes_ -= bytes;
  return true;
}

std::optional<Tensor> fold(const Tensor& x, const Emit& emit, FoldBudget& budget) {
  if (x.node().is<Full>()) return std::nullopt;
  if (const auto value = single_value(x)) return emit(Full{x.shape(), *value}, {});
  if (x.node().is<Constant>() || x.node().is<Iota>()) return std::nullopt;
  const auto data = x.data();
  if (!(data && constant_values(*data)) &&
      (is_large(x) || !worth_evaluating(x, viewed_elements) || would_grow(x)))
    return std::nullopt;
  const auto value = budget.spend_on(x) ? constant_value(x) : std::nullopt;
  return value ? std::optional(emit(Constant{*value}, {})) : std::nullopt;
}

std::vector<bool> ends_of_constant_chains(Graph& graph) {
  std::vector<std::optional<int64_t>> stored(graph.size());
  std::vector<bool> computed(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Tensor x(graph, id);
    if (!constant_values(x.shape()) || x.node().is<Result>() || x.node().is<Find>() ||
        !regions_of(x.node().op).empty())
      continue;
    if (x.node().operands.empty() || is_view(x.node().op)) {
      stored[id] = x.node().operands.empty() ? viewed_elements(x) : stored[x.node().operands[0]];
    } else if (worth_evaluating(x, [&](const Tensor& operand) { return stored[operand.id()]; })) {
      stored[id] = element_count(x.shape()).constant();
      computed[id] = true;
    }
  }
  FoldBudget budget;
  for (NodeId id = 0; id < graph.size(); ++id) budget.allow_for(graph[id]);
  // From the outputs up. The codes and the scales of a widened weight may be ends of their own.
  std::vector<bool> needed(graph.size());
  std::vector<bool> ends(graph.size());
  std::vector<bool> within_weight(graph.size());
  const std::vector<bool> branches = branches_of_weights(graph);
  for (const Port& port : graph.outputs()) needed[port.node] = true;
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    if (!needed[id]) continue;
    const Tensor x(graph, id);
    const bool is_widened = x.node().facts.widens_weights;
    ends[id] = computed[id] && !(is_widened && within_weight[id] && branches[id]) && !would_grow(x) &&
               budget.spend_on(x);
    if (ends[id] || (computed[id] && !is_widened)) continue;
    for (const NodeId operand : x.node().operands) {
      needed[operand] = true;
      within_weight[operand] = within_weight[operand] || (is_widened && computed[id]);
    }
  }
  return ends;
}

}  // namespace primfuse::rewrites
