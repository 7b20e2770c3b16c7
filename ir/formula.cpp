#include "ir/formula.h"

#include <algorithm>
#include <cmath>

#include "ir/named_sizes.h"
#include "ir/tensor_type.h"

namespace primfuse {
namespace {

constexpr size_t max_steps = 64;

bool is_wide_real(DType dtype) { return dtype == DType::f32 || dtype == DType::f64; }

bool is_correctly_rounded(ScalarOp op) {
  using enum ScalarOp;
  constexpr ScalarOp ops[] = {add, subtract, multiply, divide, maximum, minimum, floor, ceil, round};
  return std::ranges::count(ops, op) != 0;
}

/// A step that is no dim.
Scalar run(const Formula::Step& step, const std::vector<Scalar>& operands) {
  if (step.kind == Formula::Step::Kind::literal) return Scalar::real(step.literal, step.dtype);
  if (step.kind == Formula::Step::Kind::cast) return operands[0].cast(step.dtype);
  if (step.op == ScalarOp::elementwise_pow) return constant_power(operands[0], Scalar::real(0.5, step.dtype));
  return compute(step.op, operands);
}

int64_t to_extent(Scalar value) {
  return std::clamp(value.cast(DType::i64).as_integer(), -max_extent, max_extent);
}

/// The least and the greatest value, or nothing where those are not known to be finite.
using Bounds = std::vector<Scalar>;

/// Each op is monotonic in each operand, so its extremes lie at the corners.
Bounds bounds_of(const Formula::Step& step, const std::vector<Bounds>& operands) {
  if (std::ranges::any_of(operands, &Bounds::empty)) return {};
  if (step.op == ScalarOp::divide && operands[1][0].as_real() <= 0 && operands[1][1].as_real() >= 0)
    return {};
  Bounds corners;
  for (size_t corner = 0; corner < 4; ++corner) {
    std::vector<Scalar> values;
    for (const Bounds& operand : operands)
      values.push_back(operand[values.empty() ? corner % 2 : corner / 2]);
    corners.push_back(run(step, values));
    if (!std::isfinite(corners.back().as_real())) return {};
  }
  const auto [least, greatest] = std::ranges::minmax(corners, {}, &Scalar::as_real);
  return {least, greatest};
}

std::string op_text(ScalarOp op, const std::vector<std::string>& x) {
  switch (op) {
    case ScalarOp::add: return fmt::format("({} + {})", x[0], x[1]);
    case ScalarOp::subtract: return fmt::format("({} - {})", x[0], x[1]);
    case ScalarOp::multiply: return fmt::format("({} * {})", x[0], x[1]);
    case ScalarOp::divide: return fmt::format("({} / {})", x[0], x[1]);
    case ScalarOp::elementwise_pow: return fmt::format("elementwise_pow({}, 0.5)", x[0]);
    default: return fmt::format("{}({})", op, joined(x));
  }
}

}  // namespace

int Formula::Step::arity() const {
  if (kind == Formula::Step::Kind::op) return op == ScalarOp::elementwise_pow ? 1 : info(op).arity;
  return kind == Formula::Step::Kind::cast ? 1 : 0;
}

std::optional<Formula> Formula::of(const Dim& dim, DType dtype) {
  if (const auto value = dim.constant()) return of(Scalar::integer(*value, dtype));
  if (!is_wide_real(dtype)) return std::nullopt;
  Formula formula;
  formula.steps_ = {{Formula::Step::Kind::dim, dtype}};
  formula.dims_ = {dim};
  return formula;
}

std::optional<Formula> Formula::of(Scalar literal) {
  if (!is_wide_real(literal.dtype()) || !std::isfinite(literal.as_real())) return std::nullopt;
  Formula formula;
  formula.steps_ = {
      {.kind = Formula::Step::Kind::literal, .dtype = literal.dtype(), .literal = literal.as_real()}};
  return formula;
}

std::optional<Formula> Formula::apply(ScalarOp op, std::span<const Formula> operands) {
  const DType dtype = operands[0].steps_.back().dtype;
  if (op == ScalarOp::elementwise_pow && operands[1].constant() == Scalar::real(0.5, dtype)) {
    operands = operands.first(1);
  } else if (!is_correctly_rounded(op)) {
    return std::nullopt;
  }
  Formula formula;
  for (const Formula& operand : operands) {
    formula.steps_ = concatenated(formula.steps_, operand.steps_);
    formula.dims_ = concatenated(formula.dims_, operand.dims_);
  }
  formula.steps_.push_back({Formula::Step::Kind::op, dtype, op});
  if (const auto value = formula.constant()) return of(*value);
  return formula.steps_.size() <= max_steps ? std::optional(formula) : std::nullopt;
}

std::optional<Formula> Formula::cast(DType to) const {
  if (const auto value = constant()) return of(value->cast(to));
  if (!is_wide_real(to) || steps_.size() >= max_steps) return std::nullopt;
  Formula formula = *this;
  if (to != steps_.back().dtype) formula.steps_.push_back({Formula::Step::Kind::cast, to});
  return formula;
}

Formula Formula::with_dims(std::vector<Dim> dims) const {
  Formula formula = *this;
  formula.dims_ = std::move(dims);
  return formula;
}

std::optional<Scalar> Formula::constant() const {
  const auto values = constant_values(dims_);
  if (!values) return std::nullopt;
  auto next = values->begin();
  return fold<Scalar>([&](const Step& step, const std::vector<Scalar>& operands) {
    return step.kind == Formula::Step::Kind::dim ? Scalar::integer(*next++, step.dtype) : run(step, operands);
  });
}

Range Formula::truncated_range() const {
  auto next = dims_.begin();
  const auto bounds = fold<Bounds>([&](const Step& step, const std::vector<Bounds>& operands) {
    if (step.kind != Formula::Step::Kind::dim) return bounds_of(step, operands);
    const Range range = (next++)->range();
    return Bounds{Scalar::integer(range.low, step.dtype), Scalar::integer(range.high, step.dtype)};
  });
  return bounds.empty() ? Range{-max_extent, max_extent} : Range{to_extent(bounds[0]), to_extent(bounds[1])};
}

Dim Formula::truncated() const {
  if (const auto value = constant()) return to_extent(*value);
  // The name tells apart different formulas over the same dims.
  const std::string name = to_text(with_dims(Shape(dims_.size(), Dim::symbol("_"))));
  return function_of_dims(
      {Atom::Kind::formula, name, dims_, truncated_range(), std::make_shared<const Formula>(*this)});
}

std::string to_text(const Formula& formula) {
  auto next = formula.dims().begin();
  return formula.fold<std::string>([&](const Formula::Step& step, const std::vector<std::string>& operands) {
    if (step.kind == Formula::Step::Kind::op) return op_text(step.op, operands);
    if (step.kind == Formula::Step::Kind::literal) return to_text(Scalar::real(step.literal));
    return fmt::format("cast({}, {})", step.kind == Formula::Step::Kind::dim ? to_text(*next++) : operands[0],
                       step.dtype);
  });
}

}  // namespace primfuse
