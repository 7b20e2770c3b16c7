// Rewrites that replace a node by its value.

#include <algorithm>

#include "ir/evaluate.h"
#include "passes/rewrites.h"

namespace primfuse::rewrites {
namespace {

/// A constant of this many elements is always worth storing.
constexpr int64_t small_constant = 4096;
/// A transpose of this many is worth storing too, as a map would read it with strides. A dot packs its own.
constexpr int64_t small_transpose = 1U << 16U;
/// Folding is interpreted, so a dot of more multiply-adds is left to run time.
constexpr int64_t max_folded_work = 1U << 24U;

bool is_empty(const Tensor& x) { return element_count(x.shape()) == 0; }

/// How many elements of constants `x` is a view of, if it is nothing more.
std::optional<int64_t> stored_elements(Tensor x) {
  while (constant_values(x.shape())) {
    if (const auto* constant = x.producer_as<Constant>()) return constant->value.size();
    if (x.uniform() || x.node().is<Iota>()) return 0;
    if (!is_view(x.node().op)) break;
    x = x.operand(0);
  }
  return std::nullopt;
}

/// Folding never makes the weights larger, and large views stay views, which cost nothing.
bool worth_evaluating(const Tensor& x) {
  if (x.node().operands.empty() || x.node().is<Expand>() || !constant_values(x.shape())) return false;
  int64_t stored = 0;
  int64_t largest_operand = 0;
  for (const Tensor& operand : operands_of(x)) {
    const auto elements = stored_elements(operand);
    if (!elements) return false;
    stored += *elements;
    largest_operand = std::max(largest_operand, *element_count(operand.shape()).constant());
  }
  const int64_t size = *element_count(x.shape()).constant();
  if (const auto* dot = x.producer_as<Dot>()) {
    const Shape b = x.operand(1).shape();
    const Dim depth = element_count(subshape(b, dot->batch_rank, dot->batch_rank + dot->contracted_rank));
    if (size * *depth.constant() > max_folded_work) return false;
  }
  if (largest_operand > std::max(stored, max_folded_work)) return false;
  if (x.node().is<Transpose>()) return size <= std::clamp(stored, small_constant, small_transpose);
  return size <= (is_view(x.node().op) ? small_constant : std::max(stored, small_constant));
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

std::optional<Tensor> fold(const Tensor& x, const Emit& emit) {
  if (x.node().is<Full>()) return std::nullopt;
  if (const auto value = single_value(x)) return emit(Full{x.shape(), *value}, {});
  if (x.node().is<Constant>() || x.node().is<Iota>()) return std::nullopt;
  const auto data = x.data();
  if (!(data && constant_values(*data)) && !worth_evaluating(x)) return std::nullopt;
  const auto value = constant_value(x);
  return value ? std::optional(emit(Constant{*value}, {})) : std::nullopt;
}

}  // namespace primfuse::rewrites
