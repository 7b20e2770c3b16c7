// An image of bytes is usually cast to i32 for its sums, which then need only 16 bits.

#include <algorithm>
#include <utility>

#include "passes/fusion/fuse.h"

namespace primfuse {
namespace {

using Values = std::optional<Range>;  ///< Nothing if they may need more than 16 bits.

Values values_of_type(DType dtype) {
  if (is_real(dtype) || byte_size(dtype) > 2) return std::nullopt;
  return Range{Scalar::lowest(dtype).as_integer(), Scalar::highest(dtype).as_integer()};
}

std::optional<DType> narrow_type_for(const Range& range) {
  for (const DType dtype : {DType::i16, DType::u16}) {
    if (values_of_type(dtype)->contains(range.low) && values_of_type(dtype)->contains(range.high))
      return dtype;
  }
  return std::nullopt;
}

Range hull(const Range& a, const Range& b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Range at_corners(const Range& a, const Range& b, int64_t (*op)(int64_t, int64_t)) {
  const auto [low, high] =
      std::minmax({op(a.low, b.low), op(a.low, b.high), op(a.high, b.low), op(a.high, b.high)});
  return {low, high};
}

// NOLINTBEGIN(bugprone-signed-bitwise): shifts of signed integers are what it bounds.
Values values_of_op(ScalarOp op, const std::vector<Range>& x) {
  const Range a = x[0], b = x.back();
  const bool shifts_within = b.low >= 0 && b.high < 16;
  const auto product = [&] { return at_corners(a, x[1], [](int64_t p, int64_t q) { return p * q; }); };
  switch (op) {
    case ScalarOp::add: return Range{a.low + b.low, a.high + b.high};
    case ScalarOp::subtract: return Range{a.low - b.high, a.high - b.low};
    case ScalarOp::multiply: return product();
    case ScalarOp::multiply_add: return Range{product().low + b.low, product().high + b.high};
    case ScalarOp::negate: return Range{-a.high, -a.low};
    case ScalarOp::abs: return Range{0, std::max(-a.low, a.high)};
    case ScalarOp::maximum: return Range{std::max(a.low, b.low), std::max(a.high, b.high)};
    case ScalarOp::minimum: return Range{std::min(a.low, b.low), std::min(a.high, b.high)};
    case ScalarOp::where: return hull(x[1], b);
    case ScalarOp::equal:
    case ScalarOp::less_than:
    case ScalarOp::less_equal: return Range{0, 1};
    case ScalarOp::truncated_mod: return hull(a, {0, 0});
    case ScalarOp::divide:
      return b.low > 0 ? Values(at_corners(a, b, [](int64_t p, int64_t q) { return p / q; })) : std::nullopt;
    case ScalarOp::shift_left:
      return shifts_within ? Values(at_corners(a, b, [](int64_t p, int64_t q) { return p << q; }))
                           : std::nullopt;
    case ScalarOp::shift_right:
      return shifts_within ? Values(at_corners(a, b, [](int64_t p, int64_t q) { return p >> q; }))
                           : std::nullopt;
    default: return std::nullopt;
  }
}
// NOLINTEND(bugprone-signed-bitwise)

class LaneNarrower {
 public:
  explicit LaneNarrower(Kernel& kernel) : kernel_(kernel), old_(std::exchange(kernel.steps, {})) {}

  void run() && {
    for (const Step& step : old_) renamed_.push_back(narrowed(step));
    for (Store& store : kernel_.stores) store.step = as(store.step, old_[store.step].dtype);
  }

 private:
  /// The new step for an old one, in that dtype.
  StepId as(StepId old, DType dtype) {
    const StepId id = renamed_[old];
    const auto* literal = old_[old].as<step::Literal>();
    if (!literal && kernel_.steps[id].dtype == dtype) return id;
    const Step step =
        literal ? Step{step::Literal{literal->value.cast(dtype)}, {}, dtype} : Step{Cast{dtype}, {id}, dtype};
    const auto found = std::ranges::find(kernel_.steps, step);
    return found != kernel_.steps.end() ? static_cast<StepId>(found - kernel_.steps.begin())
                                        : kernel_.add(step);
  }

  /// What the step gives if nothing wraps.
  Values exact_values(const Step& step) const {
    std::vector<Range> operands;
    for (const StepId id : step.operands) {
      if (!values_[id]) return std::nullopt;
      operands.push_back(*values_[id]);
    }
    if (const auto* literal = step.as<step::Literal>())
      return Range{literal->value.as_integer(), literal->value.as_integer()};
    if (const auto* op = step.as<Elementwise>()) return values_of_op(op->op, operands);
    return step.is<Cast>() || step.is<step::Shift>() || step.is<step::Edge>() ? Values(operands[0])
                                                                              : std::nullopt;
  }

  StepId narrowed(Step step) {
    const auto is_wide = [](DType dtype) { return is_integer(dtype) && byte_size(dtype) > 2; };
    const bool compares =
        step.is<Elementwise>() && step.dtype == DType::boolean && is_wide(old_[step.operands[0]].dtype);
    Values values = is_wide(step.dtype) || compares ? exact_values(step) : std::nullopt;
    if (values &&
        (!narrow_type_for(*values) || (values->low < 0 && Scalar::lowest(step.dtype).as_integer() == 0)))
      values.reset();
    std::optional<DType> narrow;
    if (values) {
      Range all = *values;
      for (const StepId id : step.operands) all = hull(all, *values_[id]);
      narrow = narrow_type_for(all);
    }
    values_.push_back(values ? values : values_of_type(step.dtype));
    if (step.is<step::Literal>()) return -1;  // Each use makes it in its own dtype.
    // A cast gives the same from any type that holds its operand.
    for (StepId& id : step.operands)
      id = step.is<Cast>() && renamed_[id] >= 0
               ? renamed_[id]
               : as(id, narrow && is_wide(old_[id].dtype) ? *narrow : old_[id].dtype);
    if (narrow && !compares) {
      step.dtype = *narrow;
      if (step.is<Cast>()) step.action = Cast{*narrow};
    }
    return step.is<Cast>() && kernel_.steps[step.operands[0]].dtype == step.dtype ? step.operands[0]
                                                                                  : kernel_.add(step);
  }

  Kernel& kernel_;
  const std::vector<Step> old_;
  std::vector<StepId> renamed_;
  std::vector<Values> values_;
};

}  // namespace

void narrow_lanes(Kernel& kernel) {
  if (kernel.kind() == KernelKind::stencil) LaneNarrower(kernel).run();
}

}  // namespace primfuse
