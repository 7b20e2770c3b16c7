#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "ir/evaluate.h"
#include "ir/prim.h"
#include "passes/rewrites/graph_passes.h"
#include "passes/rewrites/uses.h"

namespace primfuse {
namespace {

/// A value for each column of a dot's result.
using Columns = std::vector<double>;

/// The node `end` is dot * scale + shift.
struct Chain {
  NodeId dot, end;
  Columns scale, shift;
  bool has_faint_weights = false;
};

/// The sizes of one column's weights.
struct Magnitudes {
  double least = std::numeric_limits<double>::infinity();  ///< Of those that are not zero.
  double sum = 0;
};

/// A weight below this is subnormal, or its products often are. Intel's CPUs multiply those 100 times slower.
constexpr double faint = 0x1p-100;

std::optional<Columns> columns_of(const Graph& graph, NodeId id, int64_t count) {
  if (const auto value = graph[id].facts.uniform) return Columns(count, value->as_real());
  const auto* constant = graph[graph[id].is<Expand>() ? graph[id].operands[0] : id].as<Constant>();
  if (!constant || constant->value.size() != count || constant->value.shape().back() != count)
    return std::nullopt;
  Columns columns;
  for (int64_t i = 0; i < count; ++i) columns.push_back(constant->value.at(i).as_real());
  return columns;
}

/// Takes in the one user of the chain's end, if that is a constant scale or shift.
bool extend(const Graph& graph, NodeId user, Chain& chain) {
  const Node& node = graph[user];
  const int64_t count = std::ssize(chain.scale);
  if (node.type.rank() == 0 || node.type.shape.back() != count) return false;
  if (node.is<Reshape>()) return true;
  const auto* scalar = node.as<Elementwise>();
  if (!scalar) return false;
  std::vector<Columns> constants;
  for (const NodeId operand : node.operands) {
    if (operand == chain.end) continue;
    const auto columns = columns_of(graph, operand, count);
    if (!columns) return false;
    constants.push_back(*columns);
  }
  const bool commutes = scalar->op == ScalarOp::add || scalar->op == ScalarOp::multiply;
  if (!commutes && node.operands[0] != chain.end) return false;
  Chain next = chain;
  for (int64_t i = 0; i < count; ++i) {
    double factor = 1;
    double term = 0;
    switch (scalar->op) {
      case ScalarOp::add: term = constants[0][i]; break;
      case ScalarOp::subtract: term = -constants[0][i]; break;
      case ScalarOp::multiply: factor = constants[0][i]; break;
      case ScalarOp::divide: factor = 1 / constants[0][i]; break;
      case ScalarOp::multiply_add:
        factor = constants[0][i];
        term = constants[1][i];
        break;
      default: return false;
    }
    next.scale[i] *= factor;
    next.shift[i] = next.shift[i] * factor + term;
    // Beyond these, weights could overflow or vanish where the dot did not.
    constexpr double limit = 0x1p40;
    const double size = std::abs(next.scale[i]);
    if (!(size < limit && (size > 1 / limit || size == 0) && std::abs(next.shift[i]) < limit)) return false;
  }
  chain = std::move(next);
  return true;
}

bool has_faint_values(const Array& weights) {
  if (weights.dtype() != DType::f32) return false;
  const Array loaded = weights.loaded();
  const std::span values(reinterpret_cast<const float*>(loaded.bytes().data()), loaded.size());
  return std::ranges::any_of(values, [](float value) { return value != 0 && std::abs(value) < faint; });
}

/// What each column of weights is multiplied by. That is its scale, unless a weight would then be faint. Such
/// a column gets a power of two, which keeps the sum of its magnitudes under 1/2, so no sum can newly
/// overflow.
Columns factors_for(const Array& weights, const Columns& scale) {
  std::vector<Magnitudes> columns(scale.size());
  const auto* values = reinterpret_cast<const float*>(weights.bytes().data());
  for (int64_t row = 0; row < weights.size(); row += std::ssize(scale)) {
    for (size_t i = 0; i < scale.size(); ++i) {
      const double size = std::abs(values[row + i]);
      if (size != 0) columns[i].least = std::min(columns[i].least, size);
      columns[i].sum += size;
    }
  }
  Columns factors = scale;
  for (size_t i = 0; i < scale.size(); ++i) {
    const double shrink = std::min(std::abs(scale[i]), 1.0);
    if (shrink == 0 || !(columns[i].least * shrink < faint)) continue;
    const int room = columns[i].sum < 0.25 ? -2 - std::ilogb(columns[i].sum) : 0;
    // The rest of the scale must be a normal number.
    factors[i] = std::ldexp(1, std::min(room, std::ilogb(shrink / faint)));
  }
  return factors;
}

std::vector<Chain> find_chains(const Graph& graph, bool lifts) {
  const Uses uses(graph);
  std::vector<Chain> chains;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto* dot = graph[id].as<Dot>();
    if (!dot || !is_real(graph[id].type.dtype) || !uses.is_own_constant(graph, graph[id].operands[1]))
      continue;
    const TensorType& weights = graph[graph[id].operands[1]].type;
    if (is_half(weights.dtype)) continue;
    if (weights.rank() == dot->batch_rank + dot->contracted_rank || !constant_values(weights.shape)) continue;
    const int64_t count = *weights.shape.back().constant();
    Chain chain{id, id, Columns(count, 1), Columns(count, 0)};
    for (auto user = uses.only_user(id); user && extend(graph, *user, chain); user = uses.only_user(*user))
      chain.end = *user;
    // One scale for all columns is as cheap in the epilogue, where it keeps the model's rounding.
    const bool scales_differ = count > 1 && std::ranges::count(chain.scale, chain.scale.front()) != count;
    chain.has_faint_weights =
        lifts && has_faint_values(graph[beneath_views(graph, graph[id].operands[1])].as<Constant>()->value);
    if (scales_differ || chain.has_faint_weights) chains.push_back(std::move(chain));
  }
  return chains;
}

template <typename Real>
Array scaled(const Array& weights, const Columns& scale) {
  Array result(weights.dtype(), weights.shape());
  const auto* from = reinterpret_cast<const Real*>(weights.bytes().data());
  auto* to = reinterpret_cast<Real*>(result.bytes().data());
  for (int64_t row = 0; row < result.size(); row += std::ssize(scale)) {
    for (size_t i = 0; i < scale.size(); ++i) to[row + i] = static_cast<Real>(from[row + i] * scale[i]);
  }
  return result;
}

Tensor folded(const Chain& chain, const Node& dot, const Tensors& operands, const Shape& shape) {
  Graph& graph = operands[0].graph();
  const Array weights = constant_value(operands[1])->loaded();
  const Columns factors = chain.has_faint_weights ? factors_for(weights, chain.scale) : chain.scale;
  const auto times = weights.dtype() == DType::f32 ? scaled<float> : scaled<double>;
  const Tensor product = prim::reshape(
      prim::append(dot.op, {operands[0], prim::constant(graph, times(weights, factors))}), shape);
  const auto for_each_row = [&](const Columns& columns) {
    Ints row(shape.size(), 1);
    row.back() = std::ssize(columns);
    Array values(weights.dtype(), row);
    for (int64_t i = 0; i < values.size(); ++i) values.set(i, Scalar::real(columns[i]));
    return prim::expand(prim::constant(graph, values), shape);
  };
  if (factors == chain.scale) return prim::elementwise(ScalarOp::add, {product, for_each_row(chain.shift)});
  Columns rest = chain.scale;
  for (size_t i = 0; i < rest.size(); ++i) rest[i] = factors[i] == rest[i] ? 1 : rest[i] / factors[i];
  return prim::elementwise(ScalarOp::multiply_add, {product, for_each_row(rest), for_each_row(chain.shift)});
}

}  // namespace

Graph fold_scales_into_weights(Graph simple, bool lifts) {
  const std::vector<Chain> chains = find_chains(simple, lifts);
  if (chains.empty()) return simple;
  std::map<NodeId, Tensors> dot_operands;
  return rebuild(simple, [&](Graph& into, NodeId id, const Tensors& operands) {
    if (simple[id].is<Dot>()) dot_operands[id] = operands;
    const auto chain = std::ranges::find(chains, id, &Chain::end);
    if (chain == chains.end()) return into.add(simple[id].op, operands);
    return folded(*chain, simple[chain->dot], dot_operands.at(chain->dot), simple[id].type.shape);
  });
}

}  // namespace primfuse
