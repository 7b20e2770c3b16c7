#include "ir/facts.h"

#include <algorithm>
#include <cmath>

#include "ir/evaluate.h"

namespace primfuse {
namespace {

using Data = std::vector<Dim>;

/// Whether `dtype` holds every value of the dim exactly.
bool fits(const Dim& dim, DType dtype) {
  if (const auto value = dim.constant()) return Scalar::integer(*value, dtype).whole() == value;
  // Products of sizes stay far below 2^63, as tensors do. With a huge coefficient they may wrap.
  if (dtype == DType::i64) {
    return std::ranges::all_of(dim.terms(), [](const Dim::Term& term) {
      return term.factors.empty() || (term.coefficient >= -max_extent && term.coefficient <= max_extent);
    });
  }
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

std::optional<Dim> decided(bool proved, bool refuted) {
  return proved || refuted ? std::optional<Dim>(proved ? 1 : 0) : std::nullopt;
}

/// `op` on exact integers. Reals take part only where no -0 can arise.
std::optional<Dim> apply_symbolic(ScalarOp op, DType dtype, std::span<const Dim> x) {
  const bool nonnegative = std::ranges::all_of(x, [](const Dim& d) { return provably_at_most(0, d); });
  const bool truncation_floors = nonnegative && !is_real(dtype);
  switch (op) {
    case ScalarOp::add: return x[0] + x[1];
    case ScalarOp::subtract: return x[0] - x[1];
    case ScalarOp::multiply:
      return nonnegative || !is_real(dtype) ? std::optional(x[0] * x[1]) : std::nullopt;
    case ScalarOp::divide: return truncation_floors ? std::optional(floor_div(x[0], x[1])) : std::nullopt;
    case ScalarOp::truncated_mod:
      if (!truncation_floors) return std::nullopt;
      return (x[0] - floor_div(x[0], x[1]) * x[1]) * min(x[1], 1);
    case ScalarOp::maximum: return max(x[0], x[1]);
    case ScalarOp::minimum: return min(x[0], x[1]);
    case ScalarOp::negate: return is_real(dtype) ? std::nullopt : std::optional(-x[0]);
    case ScalarOp::abs: return max(x[0], -x[0]);
    case ScalarOp::floor:
    case ScalarOp::ceil:
    case ScalarOp::round: return x[0];
    case ScalarOp::equal: return decided(x[0] == x[1], provably_different(x[0], x[1]));
    case ScalarOp::less_than: return decided(provably_at_most(x[0] + 1, x[1]), provably_at_most(x[1], x[0]));
    case ScalarOp::less_equal: return decided(provably_at_most(x[0], x[1]), provably_at_most(x[1] + 1, x[0]));
    case ScalarOp::where: return x[0].constant() ? std::optional(x[x[0] == 1 ? 1 : 2]) : std::nullopt;
    default: return std::nullopt;
  }
}

std::optional<Data> elementwise_data(ScalarOp op, std::span<const Tensor> operands, int64_t size) {
  if (!is_exact(op, operands)) return std::nullopt;
  std::vector<std::optional<Data>> known;
  for (const Tensor& operand : operands) known.push_back(operand.data());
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

/// For ops that only move elements: runs the op on the elements' numbers to see where each goes.
std::optional<Data> moved_data(const Op& op, std::span<const Tensor> operands, const TensorType& type) {
  Data pool;
  std::vector<Array> numbered;
  for (const Tensor& operand : operands) {
    const auto data = operand.data();
    const bool are_indices = std::holds_alternative<Gather>(op) && !numbered.empty();
    if (!data || (are_indices && !constant_values(*data))) return std::nullopt;
    Array& array = numbered.emplace_back(DType::i64, *constant_values(operand.shape()));
    for (int64_t i = 0; i < array.size(); ++i) {
      array.set(i, Scalar::integer(are_indices ? *(*data)[i].constant() : std::ssize(pool)));
      pool.push_back((*data)[i]);
    }
  }
  const auto moved = evaluate(op, numbered, {DType::i64, type.shape});
  if (!moved) return std::nullopt;
  Data result;
  for (int64_t i = 0; i < moved->size(); ++i) result.push_back(pool[moved->at(i).as_integer()]);
  return result;
}

std::optional<Data> reduced_data(const Reduce& reduce, const Tensor& x, int64_t size) {
  const auto data = x.data();
  if (size != 1 || !data || data->empty() || is_real(x.dtype())) return std::nullopt;
  Dim total = data->front();
  for (size_t i = 1; i < data->size(); ++i)
    total = *apply_symbolic(reduce.op, x.dtype(), {{total, (*data)[i]}});
  return Data{total};
}

/// The integers that `value(i)` gives for each i below `size`, if all are whole.
template <typename Value>
std::optional<Data> whole_values(int64_t size, Value value) {
  Data data;
  for (int64_t i = 0; i < size; ++i) {
    const std::optional<int64_t> whole = value(i).whole();
    if (!whole) return std::nullopt;
    data.emplace_back(*whole);
  }
  return data;
}

std::optional<Data> cast_data(const Tensor& x, DType to) {
  auto data = x.data();
  const auto values = data ? constant_values(*data) : std::nullopt;
  if (!values) return data;
  return whole_values(std::ssize(*values),
                      [&](int64_t i) { return Scalar::integer((*values)[i], x.dtype()).cast(to); });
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
  if (is_view(op) || std::holds_alternative<Concat>(op) || std::holds_alternative<Gather>(op)) {
    return moved_data(op, operands, type);
  }
  return std::nullopt;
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

}  // namespace

Facts infer_facts(const Op& op, std::span<const Tensor> operands, const TensorType& type) {
  Facts facts{std::nullopt, infer_uniform(op, operands)};
  if (!constant_values(type.shape)) return facts;
  const int64_t size = *element_count(type.shape).constant();
  if (size > max_data_size) return facts;
  try {
    facts.data = facts.uniform ? whole_values(size, [&](int64_t) { return *facts.uniform; })
                               : infer_data(op, operands, type, size);
  } catch (const Error&) {
    // A constant index out of range is an error. Arithmetic that overflows wraps, and only has no data.
    if (std::holds_alternative<Gather>(op)) throw;
    return facts;
  }
  if (facts.data && !std::ranges::all_of(*facts.data, [&](const Dim& d) { return fits(d, type.dtype); })) {
    facts.data.reset();
  }
  return facts;
}

}  // namespace primfuse
