#include "ir/facts.h"

#include <algorithm>
#include <cmath>

#include "ir/evaluate.h"

namespace primfuse {
namespace {

using Data = std::vector<Dim>;

using Formulas = std::vector<Formula>;

/// With its provisos, which the result inherits.
std::optional<Data> data_of(const Tensor& x) {
  const auto& data = x.node().facts.data;
  return data ? std::optional(x.graph().constraints().canonical(*data)) : std::nullopt;
}

/// Whether `dtype` holds every value of the dim exactly.
bool fits(const Dim& dim, DType dtype) {
  if (const auto value = dim.constant()) return Scalar::integer(*value, dtype).whole() == value;
  // Products of sizes stay far below 2^63, as tensors do. With a huge coefficient they may wrap.
  if (dtype == DType::i64) {
    return std::ranges::all_of(dim.terms(), [](const Dim::Term& term) {
      return term.factors.empty() || (term.coefficient >= -max_extent && term.coefficient <= max_extent);
    });
  }
  if (dtype == DType::boolean) return provably_at_most(0, dim) && provably_at_most(dim, 1);
  const Range range = dim.range();
  if (!is_real(dtype)) return fits(range.low, dtype) && fits(range.high, dtype);
  const int digits = dtype == DType::f64 ? 53 : dtype == DType::f32 ? 24 : dtype == DType::f16 ? 11 : 8;
  const auto limit = static_cast<int64_t>(std::ldexp(1.0, digits));
  return range.low >= -limit && range.high <= limit;
}

/// Whether a kernel gives the very bits that `compute` does. Math functions are only near.
bool is_exact(ScalarOp op, std::span<const Tensor> operands) {
  if (!is_real(operands.back().dtype())) return true;
  if (op == ScalarOp::elementwise_pow) {
    const auto exponent = operands[1].uniform();
    return exponent && (std::abs(exponent->as_real()) == 0.5 || exponent->as_real() == 2);
  }
  return op == ScalarOp::divide || op == ScalarOp::truncated_mod ||
         (info(op).cost == Cost::cheap && op != ScalarOp::multiply_add);
}

Scalar apply_exact(ScalarOp op, std::span<const Scalar> values) {
  return op == ScalarOp::elementwise_pow ? constant_power(values[0], values[1]) : compute(op, values);
}

/// 1 if a < b, and otherwise 0.
Dim is_less(const Dim& a, const Dim& b) {
  if (provably_at_most(b, a)) return 0;
  return provably_at_most(a + 1, b) ? 1 : min(max(b - a, 0), 1);
}

Dim differs(const Dim& a, const Dim& b) {
  return provably_different(a, b) ? 1 : max(is_less(a, b), is_less(b, a));
}

std::optional<Dim> apply_logic(ScalarOp op, std::span<const Dim> x) {
  switch (op) {
    case ScalarOp::bitwise_and: return min(x[0], x[1]);
    case ScalarOp::bitwise_or: return max(x[0], x[1]);
    case ScalarOp::bitwise_xor: return differs(x[0], x[1]);
    case ScalarOp::bitwise_not: return 1 - x[0];
    default: return std::nullopt;
  }
}

/// `op` on exact integers. Reals take part only where no -0 can arise.
std::optional<Dim> apply_symbolic(ScalarOp op, DType dtype, std::span<const Dim> x) {
  const bool nonnegative = std::ranges::all_of(x, [](const Dim& d) { return provably_at_most(0, d); });

  switch (op) {
    case ScalarOp::add: return x[0] + x[1];
    case ScalarOp::subtract: return x[0] - x[1];
    case ScalarOp::multiply:
      return nonnegative || !is_real(dtype) ? std::optional(x[0] * x[1]) : std::nullopt;
    case ScalarOp::divide: return is_real(dtype) ? std::nullopt : std::optional(truncating_div(x[0], x[1]));
    case ScalarOp::truncated_mod:
      if (is_real(dtype)) return std::nullopt;
      return (x[0] - truncating_div(x[0], x[1]) * x[1]) * differs(x[1], 0);
    case ScalarOp::maximum: return max(x[0], x[1]);
    case ScalarOp::minimum: return min(x[0], x[1]);
    case ScalarOp::negate: return is_real(dtype) ? std::nullopt : std::optional(-x[0]);
    case ScalarOp::abs: return max(x[0], -x[0]);
    case ScalarOp::floor:
    case ScalarOp::ceil:
    case ScalarOp::round: return x[0];
    case ScalarOp::equal: return 1 - differs(x[0], x[1]);
    case ScalarOp::less_than: return is_less(x[0], x[1]);
    case ScalarOp::less_equal: return 1 - is_less(x[1], x[0]);
    case ScalarOp::where: return x[0] * x[1] + (1 - x[0]) * x[2];
    default: return dtype == DType::boolean ? apply_logic(op, x) : std::nullopt;
  }
}

std::optional<Data> elementwise_data(ScalarOp op, std::span<const Tensor> operands, int64_t size) {
  if (!is_exact(op, operands)) return std::nullopt;
  std::vector<std::optional<Data>> known;
  for (const Tensor& operand : operands) known.push_back(data_of(operand));
  Data result;
  for (int64_t i = 0; i < size; ++i) {
    std::vector<Scalar> scalars;
    Data dims;
    for (size_t k = 0; k < operands.size(); ++k) {
      if (known[k]) dims.push_back((*known[k])[i]);
      if (known[k] && dims.back().constant()) {
        scalars.push_back(Scalar::integer(*dims.back().constant(), operands[k].dtype()));
      } else if (operands[k].uniform()) {
        scalars.push_back(*operands[k].uniform());
      }
    }
    std::optional<Dim> value;
    if (scalars.size() == operands.size()) {
      value = apply_exact(op, scalars).whole();
    } else if (dims.size() == operands.size()) {
      value = apply_symbolic(op, operands.back().dtype(), dims);
    }
    if (!value) return std::nullopt;
    result.push_back(*value);
  }
  return result;
}

bool only_moves(const Op& op) {
  const auto* scatter = std::get_if<Scatter>(&op);
  return is_view(op) || std::holds_alternative<Concat>(op) || std::holds_alternative<Gather>(op) ||
         (scatter && !scatter->combine);
}

bool takes_indices(const Op& op) {
  return std::holds_alternative<Gather>(op) || std::holds_alternative<Scatter>(op);
}

/// Runs an op that only moves elements on the elements' numbers, to see where each goes.
template <typename Known>
auto moved(const Op& op, std::span<const Tensor> operands, const TensorType& type, Known known)
    -> decltype(known(operands[0])) {
  typename decltype(known(operands[0]))::value_type pool, result;
  std::vector<Array> numbered;
  for (const Tensor& operand : operands) {
    if (takes_indices(op) && numbered.size() == 1) {
      const auto data = data_of(operand);
      if (!data || !constant_values(*data)) return std::nullopt;
      Array& indices = numbered.emplace_back(DType::i64, *constant_values(operand.shape()));
      for (int64_t i = 0; i < indices.size(); ++i) indices.set(i, Scalar::integer(*(*data)[i].constant()));
      continue;
    }
    const auto elements = known(operand);
    if (!elements) return std::nullopt;
    Array& array = numbered.emplace_back(DType::i64, *constant_values(operand.shape()));
    for (int64_t i = 0; i < array.size(); ++i) {
      array.set(i, Scalar::integer(std::ssize(pool)));
      pool.push_back((*elements)[i]);
    }
  }
  const auto sources = evaluate(op, numbered, {DType::i64, type.shape});
  if (!sources) return std::nullopt;
  for (int64_t i = 0; i < sources->size(); ++i) result.push_back(pool[sources->at(i).as_integer()]);
  return result;
}

std::optional<Data> reduced_data(const Reduce& reduce, const Tensor& x, int64_t size) {
  const auto data = data_of(x);
  if (size != 1 || !data || data->empty() || is_real(x.dtype())) return std::nullopt;
  Dim total = data->front();
  for (size_t i = 1; i < data->size(); ++i)
    total = *apply_symbolic(reduce.op, x.dtype(), {{total, (*data)[i]}});
  return Data{total};
}

/// What `element(i)` gives for each i below `size`, if it gives something for all.
template <typename T, typename Element>
std::optional<std::vector<T>> all_or_nothing(int64_t size, Element element) {
  std::vector<T> elements;
  for (int64_t i = 0; i < size; ++i) {
    const auto next = element(i);
    if (!next) return std::nullopt;
    elements.emplace_back(*next);
  }
  return elements;
}

template <typename Value>
std::optional<Data> whole_values(int64_t size, Value value) {
  return all_or_nothing<Dim>(size, [&](int64_t i) { return value(i).whole(); });
}

std::optional<Data> cast_data(const Tensor& x, DType to) {
  auto data = data_of(x);
  if (const auto values = data ? constant_values(*data) : std::nullopt) {
    return whole_values(std::ssize(*values),
                        [&](int64_t i) { return Scalar::integer((*values)[i], x.dtype()).cast(to); });
  }
  if (data && to == DType::boolean) {
    for (Dim& dim : *data) dim = differs(dim, 0);
  }
  return data;
}

std::optional<Formulas> formulas_of(const Tensor& x) {
  if (const auto data = data_of(x))
    return all_or_nothing<Formula>(std::ssize(*data),
                                   [&](int64_t i) { return Formula::of((*data)[i], x.dtype()); });
  return x.node().facts.formulas;
}

std::optional<Formulas> infer_formulas(const Op& op, std::span<const Tensor> operands, const TensorType& type,
                                       const Facts& facts, int64_t size) {
  const auto each = [&](auto element) { return all_or_nothing<Formula>(size, element); };
  if (facts.uniform) return each([&](int64_t) { return Formula::of(*facts.uniform); });
  if (const auto* constant = std::get_if<Constant>(&op))
    return each([&](int64_t i) { return Formula::of(constant->value.at(i)); });
  if (only_moves(op)) return moved(op, operands, type, formulas_of);
  if (std::holds_alternative<Cast>(op) && !is_real(operands[0].dtype())) {
    const auto data = data_of(operands[0]);
    return data ? each([&](int64_t i) { return Formula::of((*data)[i], type.dtype); }) : std::nullopt;
  }
  const auto* scalar = std::get_if<Elementwise>(&op);
  if (!scalar && !std::holds_alternative<Cast>(op)) return std::nullopt;
  const auto known =
      all_or_nothing<Formulas>(std::ssize(operands), [&](int64_t k) { return formulas_of(operands[k]); });
  if (!known) return std::nullopt;
  return each([&](int64_t i) {
    Formulas elements;
    for (const Formulas& operand : *known) elements.push_back(operand[i]);
    return scalar ? Formula::apply(scalar->op, elements) : elements[0].cast(type.dtype);
  });
}

void add_proviso(Facts& facts, const Facts::Proviso& proviso) {
  const Range range = proviso.value.range();
  const bool proved = proviso.range.contains(range.low) && proviso.range.contains(range.high);
  if (!proved && std::ranges::count(facts.provisos, proviso) == 0) facts.provisos.push_back(proviso);
}

/// The data of reals that are cast to an integer type, provided that no formula is clamped.
void add_truncated(Facts& facts, const Formulas& formulas, DType to) {
  Data data;
  for (const Formula& formula : formulas) {
    const auto value = formula.constant();
    if (value && !value->cast(to).whole()) return;
    data.push_back(value ? *value->cast(to).whole() : formula.truncated());
    if (!value) add_proviso(facts, {data.back(), {1 - max_extent, max_extent - 1}});
  }
  facts.data = std::move(data);
}

/// Where the dtype may not hold the data, an integer's gets a proviso and any other is dropped.
void fit_data(Facts& facts, DType dtype) {
  for (const Dim& dim : *facts.data) {
    if (fits(dim, dtype)) continue;
    if (dim.constant() || !is_integer(dtype) || byte_size(dtype) == 8) return facts.data.reset();
    add_proviso(facts, {dim, {Scalar::lowest(dtype).as_integer(), Scalar::highest(dtype).as_integer()}});
  }
}

std::optional<Data> infer_data(const Op& op, std::span<const Tensor> operands, const TensorType& type,
                               int64_t size) {
  if (const auto* constant = std::get_if<Constant>(&op)) {
    return whole_values(size, [&](int64_t i) { return constant->value.at(i); });
  }
  if (const auto* full = std::get_if<Full>(&op); full && std::holds_alternative<Dim>(full->value)) {
    return Data(size, std::get<Dim>(full->value));
  }
  if (std::holds_alternative<Iota>(op))
    return whole_values(size, [](int64_t i) { return Scalar::integer(i); });
  if (const auto* scalar = std::get_if<Elementwise>(&op)) return elementwise_data(scalar->op, operands, size);
  if (const auto* reduce = std::get_if<Reduce>(&op)) return reduced_data(*reduce, operands[0], size);
  if (std::holds_alternative<Cast>(op)) return cast_data(operands[0], type.dtype);
  return only_moves(op) ? moved(op, operands, type, data_of) : std::nullopt;
}

using SomeData = std::vector<std::optional<Dim>>;

std::optional<SomeData> some_data_of(const Tensor& x) {
  if (const auto data = x.data()) return SomeData(data->begin(), data->end());
  if (x.node().facts.some_data) return x.node().facts.some_data;
  const int64_t size = element_count(x.shape()).constant().value_or(max_extent);
  return size <= max_data_size ? std::optional(SomeData(size)) : std::nullopt;
}

/// A shape that joins a size from data with known ones keeps those.
std::optional<SomeData> infer_some_data(const Op& op, std::span<const Tensor> operands,
                                        const TensorType& type) {
  const auto has_some = [](const Tensor& x) { return x.node().facts.some_data.has_value(); };
  if (!std::holds_alternative<Concat>(op) && std::ranges::none_of(operands, has_some)) return std::nullopt;
  if (only_moves(op)) return moved(op, operands, type, some_data_of);
  const auto* scalar = std::get_if<Elementwise>(&op);
  if (!scalar && !std::holds_alternative<Cast>(op)) return std::nullopt;
  std::vector<SomeData> known;
  for (const Tensor& operand : operands) known.push_back(*some_data_of(operand));
  SomeData result(known[0].size());
  for (size_t i = 0; i < result.size(); ++i) {
    const auto dims = all_or_nothing<Dim>(std::ssize(known), [&](int64_t k) { return known[k][i]; });
    if (dims) result[i] = scalar ? apply_symbolic(scalar->op, operands.back().dtype(), *dims) : dims->front();
  }
  return result;
}

void add_some_data(Facts& facts, std::optional<SomeData> data, DType dtype) {
  if (!data) return;
  for (std::optional<Dim>& element : *data) {
    if (element && !fits(*element, dtype)) element.reset();
  }
  if (std::ranges::all_of(*data, &std::optional<Dim>::has_value)) {
    facts.data = all_or_nothing<Dim>(std::ssize(*data), [&](int64_t i) { return (*data)[i]; });
  } else if (std::ranges::any_of(*data, &std::optional<Dim>::has_value)) {
    facts.some_data = std::move(data);
  }
}

std::optional<Scalar> infer_uniform(const Op& op, std::span<const Tensor> operands) {
  if (const auto* constant = std::get_if<Constant>(&op)) return constant->value.uniform();
  if (const auto* full = std::get_if<Full>(&op)) {
    if (const auto* scalar = std::get_if<Scalar>(&full->value)) return *scalar;
    const auto value = std::get<Dim>(full->value).constant();
    return value ? std::optional(Scalar::integer(*value)) : std::nullopt;
  }
  std::vector<Scalar> values;
  for (const Tensor& operand : operands) {
    if (!operand.uniform()) return std::nullopt;
    values.push_back(*operand.uniform());
  }
  if (is_view(op)) return values[0];
  if (const auto* cast = std::get_if<Cast>(&op)) return values[0].cast(cast->to);
  const auto* scalar = std::get_if<Elementwise>(&op);
  return scalar && is_exact(scalar->op, operands) ? std::optional(apply_exact(scalar->op, values))
                                                  : std::nullopt;
}

/// Takes one from `steps_left` for x and for each way that leads to a widened step beneath it.
bool is_widened_within(const Tensor& x, int& steps_left) {
  if (!x.node().facts.widens_weights) return true;
  --steps_left;
  return steps_left >= 0 && std::ranges::all_of(x.node().operands, [&](NodeId operand) {
           return is_widened_within({x.graph(), operand}, steps_left);
         });
}

}  // namespace

bool widens_weights(const Node& node, std::span<const Tensor> operands) {
  const auto is_widened = [](const Tensor& x) { return x.node().facts.widens_weights; };
  if (is_view(node.op)) return is_widened(operands[0]);
  if (!is_cheap(node.op)) return false;
  const auto is_fixed = [&](Tensor x) {
    while (is_view(x.node().op)) x = x.operand(0);
    return x.node().is<Constant>() || x.uniform() || is_widened(x);
  };
  const bool widens = node.is<Cast>() && byte_size(node.type.dtype) > byte_size(operands[0].dtype());
  // Passes and kernels repeat the steps of a weight for each view of them, so a long formula is folded.
  int steps_left = 128;
  const auto is_short = [&](const Tensor& x) { return is_widened_within(x, steps_left); };
  return std::ranges::all_of(operands, is_fixed) && std::ranges::all_of(operands, is_short) &&
         (widens || std::ranges::any_of(operands, is_widened));
}

Facts infer_facts(const Op& op, std::span<const Tensor> operands, const TensorType& type) {
  Facts facts{std::nullopt, infer_uniform(op, operands)};
  if (!constant_values(type.shape) || std::holds_alternative<Find>(op)) return facts;
  const int64_t size = *element_count(type.shape).constant();
  if (size > max_data_size) return facts;
  try {
    facts.data = facts.uniform ? whole_values(size, [&](int64_t) { return *facts.uniform; })
                               : infer_data(op, operands, type, size);
    if (!facts.data && std::holds_alternative<Cast>(op) && is_integer(type.dtype)) {
      if (const auto& formulas = operands[0].node().facts.formulas)
        add_truncated(facts, *formulas, type.dtype);
    }
    if (facts.data) fit_data(facts, type.dtype);
    if (!facts.data && is_real(type.dtype)) facts.formulas = infer_formulas(op, operands, type, facts, size);
    if (!facts.data && !facts.formulas) add_some_data(facts, infer_some_data(op, operands, type), type.dtype);
  } catch (const Error&) {
    // A constant index out of range is an error. Arithmetic that overflows wraps, and only has no data.
    if (takes_indices(op)) throw;
    return {std::nullopt, facts.uniform};
  }
  if (facts.uniform || (!facts.data && !facts.formulas))
    return {facts.data, facts.uniform, facts.formulas, facts.some_data};
  for (const Tensor& operand : operands) {
    for (const Facts::Proviso& proviso : operand.node().facts.provisos) add_proviso(facts, proviso);
  }
  return facts;
}

}  // namespace primfuse
