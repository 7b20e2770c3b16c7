// floor_div, min, max and broadcast of dims, and the proofs that simplify them.

#include <algorithm>
#include <numeric>
#include <span>

#include "ir/dim.h"
#include "ir/error.h"
#include "ir/formula.h"
#include "ir/named_sizes.h"
#include "ir/saturating.h"

namespace primfuse {
namespace {

Dim make_atom(Atom::Kind kind, std::vector<Dim> operands, Range range) {
  return function_of_dims({kind, {}, std::move(operands), range});
}

Dim monomial(const Dim::Term& term) {
  Dim product = 1;
  for (const AtomPtr& factor : term.factors) product *= Dim::of(factor);
  return product;
}

int64_t floor_of(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

int64_t coefficient_gcd(const Dim& dim, bool with_constant) {
  int64_t divisor = 0;
  for (const Dim::Term& term : dim.terms()) {
    if (with_constant || !term.factors.empty()) divisor = std::gcd(divisor, term.coefficient);
  }
  return divisor;
}

int64_t constant_term(const Dim& dim) {
  return !dim.terms().empty() && dim.terms().back().factors.empty() ? dim.terms().back().coefficient : 0;
}

Dim floor_div_by_positive(const Dim& a, int64_t b) {
  Dim whole = floor_of(constant_term(a), b);
  for (const Dim::Term& term : a.terms()) {
    if (!term.factors.empty() && term.coefficient % b == 0) whole += monomial(term) * (term.coefficient / b);
  }
  const Dim rest = a - whole * b;
  if (rest.constant()) return whole;

  // (g x + c) / (g d) = (x + c / g) / d
  const int64_t offset = constant_term(rest);
  if (const int64_t g = std::gcd(coefficient_gcd(rest, false), b); g > 1) {
    return whole + floor_div(*exact_quotient(rest - offset, g) + offset / g, b / g);
  }
  // (x / d + c) / b = (x + c d) / (d b)
  const Dim variable = rest - offset;
  if (const Atom* inner = variable.atom(); inner && inner->kind == Atom::Kind::floor_div) {
    const Dim& d = inner->operands[1];
    if (d.constant() > 0) return whole + floor_div(inner->operands[0] + d * offset, d * b);
  }
  const auto bound = [&](int64_t x) {
    return x == saturating::lowest || x == saturating::highest ? x : floor_of(x, b);
  };
  return whole +
         make_atom(Atom::Kind::floor_div, {rest, b}, {bound(rest.range().low), bound(rest.range().high)});
}

/// Tries the ranges, then cases over a min, max or quotient that stands alone in a term.
bool provably_nonnegative(const Dim& dim, int depth) {
  if (dim.range().low >= 0) return true;
  if (depth == 0 || dim.range().high < 0) return false;
  for (const Dim::Term& term : dim.terms()) {
    if (term.factors.size() != 1) continue;
    const Atom& atom = *term.factors[0];
    const Dim others = dim - Dim::of(term.factors[0]) * term.coefficient;
    const auto holds_with = [&](const Dim& operand) {
      return provably_nonnegative(others + operand * term.coefficient, depth - 1);
    };
    if (atom.kind == Atom::Kind::min || atom.kind == Atom::Kind::max) {
      const bool one_suffices = (atom.kind == Atom::Kind::max) == (term.coefficient > 0);
      return one_suffices ? std::ranges::any_of(atom.operands, holds_with)
                          : std::ranges::all_of(atom.operands, holds_with);
    }
    if (atom.kind == Atom::Kind::floor_div && atom.operands[1].constant() > 0) {
      // x - (b - 1) <= b * (x / b) <= x
      const Dim& b = atom.operands[1];
      const Dim bound = term.coefficient > 0 ? atom.operands[0] - b + 1 : atom.operands[0];
      return provably_nonnegative(others * b + bound * term.coefficient + b - 1, depth - 1);
    }
  }
  return false;
}

/// max(max(x, y) + c, b) = max(x + c, b) where y + c <= b, and the like for min and for a negated atom. This
/// gives x + c for `a`. It keeps the clamps of one slice after another from nesting.
std::optional<Dim> without_idle_clamp(Atom::Kind kind, const Dim& a, const Dim& b) {
  for (const Dim::Term& term : a.terms()) {
    if (term.factors.size() != 1) continue;
    const Atom& atom = *term.factors[0];
    if ((atom.kind != Atom::Kind::min && atom.kind != Atom::Kind::max) ||
        (atom.kind == kind) != (term.coefficient > 0))
      continue;
    try {
      const Dim others = a - Dim::of(term.factors[0]) * term.coefficient;
      const auto with = [&](int side) { return others + atom.operands[side] * term.coefficient; };
      for (const int side : {0, 1}) {
        if (kind == Atom::Kind::max ? provably_at_most(with(side), b) : provably_at_most(b, with(side)))
          return with(1 - side);
      }
    } catch (const Error&) {
      return std::nullopt;  // The other form overflows.
    }
  }
  return std::nullopt;
}

Dim extremum(Atom::Kind kind, const Dim& a, const Dim& b) {
  const bool least = kind == Atom::Kind::min;
  if (provably_at_most(a, b)) return least ? a : b;
  if (provably_at_most(b, a)) return least ? b : a;
  if (const auto simpler = b.constant() ? without_idle_clamp(kind, a, b) : std::nullopt)
    return extremum(kind, *simpler, b);
  const auto pick = [&](int64_t x, int64_t y) { return least ? std::min(x, y) : std::max(x, y); };
  const auto [first, second] = std::minmax(a, b, DimOrder());
  return make_atom(kind, {first, second},
                   {pick(a.range().low, b.range().low), pick(a.range().high, b.range().high)});
}

Dim apply(Atom::Kind kind, const Dim& a, const Dim& b) {
  switch (kind) {
    case Atom::Kind::floor_div: return floor_div(a, b);
    case Atom::Kind::min: return min(a, b);
    case Atom::Kind::max: return max(a, b);
    case Atom::Kind::broadcast: return broadcast(a, b);
    case Atom::Kind::symbol:
    case Atom::Kind::formula: break;
  }
  unreachable("the atom is no function of two dims");
}

/// In halves, since each addition copies all terms so far.
Dim sum_of(std::span<const Dim> dims) {
  if (dims.size() == 1) return dims[0];
  return sum_of(dims.first(dims.size() / 2)) + sum_of(dims.subspan(dims.size() / 2));
}

/// Gives nothing for what stays as it is.
class Substitution {
 public:
  using Replacement = std::function<std::optional<Dim>(const Dim&)>;

  explicit Substitution(const Replacement& replacement) : replacement_(replacement) {}

  std::optional<Dim> in_dim(const Dim& dim) {
    std::vector<std::optional<Dim>> values;
    for (const Dim::Term& term : dim.terms()) {
      for (const AtomPtr& factor : term.factors) values.push_back(in_atom(factor));
    }
    if (std::ranges::none_of(values, &std::optional<Dim>::has_value)) return std::nullopt;
    std::vector<Dim> products;
    auto value = values.begin();
    for (const Dim::Term& term : dim.terms()) {
      Dim& product = products.emplace_back(term.coefficient);
      for (const AtomPtr& factor : term.factors) product *= (value++)->value_or(Dim::of(factor));
    }
    return sum_of(products);
  }

 private:
  std::optional<Dim> in_atom(const AtomPtr& atom) {
    if (const auto known = is_named(*atom) ? named_.find(atom->name) : named_.end(); known != named_.end())
      return known->second;
    std::optional<Dim> value = replacement_(Dim::of(atom));
    if (!value) value = in_operands(*atom);
    if (is_named(*atom)) named_.emplace(atom->name, value);
    return value;
  }

  std::optional<Dim> in_operands(const Atom& atom) {
    std::vector<Dim> operands;
    for (size_t i = 0; i < atom.operands.size(); ++i) {
      auto value = in_dim(atom.operands[i]);
      if (!value || value == atom.operands[i]) continue;
      if (operands.empty()) operands = atom.operands;
      operands[i] = std::move(*value);
    }
    if (operands.empty()) return std::nullopt;
    if (atom.formula) return atom.formula->with_dims(std::move(operands)).truncated();
    Dim value = operands[0];
    for (size_t i = 1; i < operands.size(); ++i) value = apply(atom.kind, value, operands[i]);
    return value;
  }

  const Replacement& replacement_;
  std::map<std::string_view, std::optional<Dim>> named_;
};

}  // namespace

bool provably_at_most(const Dim& a, const Dim& b) {
  if (a.constant() && b.constant()) return *a.constant() <= *b.constant();
  // Exporters write "to the end" as the limits of int64, where subtracting would overflow.
  if (b == saturating::highest || a == saturating::lowest) return true;
  if (a.range().high != saturating::highest && a.range().high <= b.range().low) return true;
  if (b.range().high < a.range().low) return false;
  constexpr int depth = 4;
  try {
    return provably_nonnegative(b - a, depth);
  } catch (const Error&) {
    return false;  // The proof overflowed, and neither dim did.
  }
}

bool provably_different(const Dim& a, const Dim& b) {
  if (a.constant() && b.constant()) return a != b;
  if (a.range().high < b.range().low || b.range().high < a.range().low) return true;
  const Dim difference = a - b;
  const int64_t step = coefficient_gcd(difference, false);
  return !difference.range().contains(0) || (step > 1 && constant_term(difference) % step != 0);
}

Dim floor_div(const Dim& a, const Dim& b) {
  if (b == 0 || a == 0) return 0;
  if (const auto divisor = b.constant()) {
    if (*divisor < 0) return floor_div(-a, -b);
    return a.constant() ? Dim(floor_of(*a.constant(), *divisor)) : floor_div_by_positive(a, *divisor);
  }
  if (provably_different(b, 0)) {
    if (const auto quotient = exact_quotient(a, b)) return *quotient;
  }
  const Range x = a.range();
  if (x.low >= 0 && b.range().low >= 0) return make_atom(Atom::Kind::floor_div, {a, b}, {0, x.high});
  return make_atom(Atom::Kind::floor_div, {a, b}, {saturating::lowest, saturating::highest});
}

Dim ceil_div(const Dim& a, const Dim& b) {
  return b.range().low > 0 ? floor_div(a + b - 1, b) : -floor_div(-a, b);
}

// Of the four cases of signs, those that cannot occur simplify to 0, as does a division by 0.
Dim truncating_div(const Dim& a, const Dim& b) {
  const auto by_positive = [&](const Dim& d) { return floor_div(max(a, 0), d) - floor_div(max(-a, 0), d); };
  return by_positive(max(b, 0)) - by_positive(max(-b, 0));
}

Dim min(const Dim& a, const Dim& b) { return extremum(Atom::Kind::min, a, b); }
Dim max(const Dim& a, const Dim& b) { return extremum(Atom::Kind::max, a, b); }

Dim if_positive(const Dim& dim) {
  const Atom* atom = dim.atom();
  if (!atom || atom->kind != Atom::Kind::max || std::ranges::count(atom->operands, 0) == 0) return dim;
  return atom->operands[0] + atom->operands[1];
}

Dim broadcast(const Dim& a, const Dim& b) {
  if (a == b || b == 1 || provably_different(a, 1)) return a;
  if (a == 1 || provably_different(b, 1)) return b;
  std::vector<Dim> operands;
  for (const Dim* side : {&a, &b}) {
    const Atom* atom = side->atom();
    if (atom && atom->kind == Atom::Kind::broadcast) {
      operands.insert(operands.end(), atom->operands.begin(), atom->operands.end());
    } else {
      operands.push_back(*side);
    }
  }
  std::ranges::sort(operands, DimOrder());
  operands.erase(std::unique(operands.begin(), operands.end()), operands.end());
  return make_atom(Atom::Kind::broadcast, std::move(operands),
                   {std::min(a.range().low, b.range().low), std::max(a.range().high, b.range().high)});
}

Dim substitute(const Dim& dim, const std::function<std::optional<Dim>(const Dim&)>& replacement) {
  return Substitution(replacement).in_dim(dim).value_or(dim);
}

bool mentions(const Dim& dim, const Dim& atom) {
  bool found = false;
  substitute(dim, [&](const Dim& part) {
    found = found || part == atom;
    return std::nullopt;
  });
  return found;
}

int64_t evaluate(const Dim& dim, const DimValues& values) {
  const Dim value = substitute(dim, [&](const Dim& atom) -> std::optional<Dim> {
    if (atom.atom()->kind != Atom::Kind::symbol) return std::nullopt;
    const auto found = values.find(atom.atom()->name);
    if (found == values.end()) fail("the dim {} has no value", atom);
    return found->second;
  });
  return *value.constant();
}

}  // namespace primfuse
