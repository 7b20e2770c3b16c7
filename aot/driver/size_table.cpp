#include "aot/driver/size_table.h"

#include <utility>

#include "aot/driver/c_text.h"
#include "ir/error.h"
#include "ir/formula.h"

namespace primfuse {
namespace {

/// A sum of more terms is computed from a like one, if there is one. The offsets of a concat's pieces would
/// otherwise take the square of their number.
constexpr size_t short_sum = 8;
constexpr size_t remembered_sums = 4;
/// Further operations are called through pointers. With thousands inlined, a C compiler takes minutes.
constexpr size_t inlined_operations = 128;

std::string literal(int64_t value) {
  // C has no literal for it.
  return value == std::numeric_limits<int64_t>::min() ? "INT64_MIN" : std::to_string(value);
}

std::string_view function_for(Atom::Kind kind) {
  switch (kind) {
    case Atom::Kind::floor_div: return "pf_floor_div";
    case Atom::Kind::min: return "pf_min";
    case Atom::Kind::max: return "pf_max";
    case Atom::Kind::broadcast: return "pf_broadcast";
    case Atom::Kind::symbol:
    case Atom::Kind::formula: break;
  }
  unreachable("the atom is no function of two dims");
}

std::string real_op(ScalarOp op, const std::vector<std::string>& x) {
  switch (op) {
    case ScalarOp::add: return fmt::format("{} + {}", x[0], x[1]);
    case ScalarOp::subtract: return fmt::format("{} - {}", x[0], x[1]);
    case ScalarOp::multiply: return fmt::format("{} * {}", x[0], x[1]);
    case ScalarOp::divide: return fmt::format("{} / {}", x[0], x[1]);
    case ScalarOp::maximum: return fmt::format("pf_real_max({})", joined(x));
    case ScalarOp::minimum: return fmt::format("pf_real_min({})", joined(x));
    case ScalarOp::elementwise_pow: return fmt::format("sqrt({})", x[0]);
    case ScalarOp::round: return fmt::format("nearbyint({})", x[0]);
    default: return fmt::format("{}({})", op, x[0]);
  }
}

/// `sizes` are the formula's dims. Each step is done in double and then rounded, which for these ops gives
/// the bits of f32 arithmetic.
std::string truncated(const Formula& formula, const std::vector<std::string>& sizes) {
  using Kind = Formula::Step::Kind;
  auto next = sizes.begin();
  const auto value =
      formula.fold<std::string>([&](const Formula::Step& step, const std::vector<std::string>& x) {
        if (step.kind == Kind::literal) return fmt::format("({:a})", step.literal);
        const std::string exact = step.kind == Kind::dim    ? *next++
                                  : step.kind == Kind::cast ? x[0]
                                                            : real_op(step.op, x);
        return fmt::format("pf_as_{}({})", step.dtype, exact);
      });
  return fmt::format("pf_truncate({})", value);
}

}  // namespace

SizeTable::SizeTable(const std::vector<Interface::Size>& dims) {
  for (const Interface::Size& dim : dims) members_[dim.name] = "dims->" + dim.identifier;
}

std::string SizeTable::operator()(const Dim& dim) {
  if (const auto value = dim.constant()) return literal(*value);
  if (!positions_.contains(dim)) {
    const int outer_stage = std::exchange(stage_, stage_of(dim));
    const std::string value = expression(dim);
    statements_[std::exchange(stage_, outer_stage)] +=
        fmt::format("  size[{}] = {}; {}\n", count(), value, c_comment(fmt::format("{:.200}", to_text(dim))));
    positions_.emplace(dim, count());
  }
  return fmt::format("size[{}]", positions_.at(dim));
}

std::string SizeTable::fold(std::string_view function, const std::vector<std::string>& operands) {
  std::string callee(function);
  operations_ += operands.size() - 1;
  if (operands.size() > 1 && operations_ > inlined_operations) {
    callee += "_pointer";
    if (pointers_.emplace(stage_, callee).second)
      statements_[stage_] +=
          fmt::format("  int64_t (*const volatile {})(int64_t, int64_t) = {};\n", callee, function);
  }
  std::string text;
  for (size_t i = 1; i < operands.size(); ++i) text += callee + '(';
  text += operands.at(0);
  for (size_t i = 1; i < operands.size(); ++i) text += ", " + operands[i] + ')';
  return text;
}

std::string SizeTable::expression(const Dim& dim) {
  if (const Atom* atom = dim.atom()) return expression(*atom);
  std::vector<std::string> terms;
  Dim rest = dim;
  if (dim.terms().size() > short_sum) {
    for (const Dim& known : long_sums_) {
      const Dim difference = dim - known;
      if (!positions_.contains(known) || stage_of(known) != stage_ ||
          difference.terms().size() >= rest.terms().size())
        continue;
      rest = difference;
      terms = {fmt::format("size[{}]", positions_.at(known))};
    }
    if (long_sums_.size() == remembered_sums) long_sums_.erase(long_sums_.begin());
    long_sums_.push_back(dim);
  }
  for (const Dim::Term& term : rest.terms()) terms.push_back(expression(term));
  return fold("pf_add", terms);
}

std::string SizeTable::expression(const Dim::Term& term) {
  std::vector<std::string> factors;
  for (const AtomPtr& factor : term.factors) factors.push_back((*this)(Dim::of(factor)));
  if (term.coefficient != 1 || factors.empty()) factors.push_back(literal(term.coefficient));
  return fold("pf_mul", factors);
}

std::string SizeTable::expression(const Atom& atom) {
  if (atom.finding) return "found";
  if (atom.kind == Atom::Kind::symbol) {
    const auto member = members_.find(atom.name);
    if (member == members_.end()) {
      fail("the dim {0} is in no input's shape, so no caller can supply it; pin it with --dim {0}=SIZE",
           quoted_if_needed(atom.name));
    }
    return member->second;
  }
  std::vector<std::string> operands;
  for (const Dim& operand : atom.operands) operands.push_back((*this)(operand));
  return atom.formula ? truncated(*atom.formula, operands) : fold(function_for(atom.kind), operands);
}

}  // namespace primfuse
