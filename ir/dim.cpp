// Dims as polynomials. The atoms that are not symbols are made in dim_functions.cpp.

#include "ir/dim.h"

#include <algorithm>

#include "ir/error.h"
#include "ir/named_sizes.h"
#include "ir/saturating.h"

namespace primfuse {
namespace {

using Factors = std::vector<AtomPtr>;

/// Bounds the work of multiplying sums out; real models need a handful of terms.
constexpr size_t max_terms = 4096;

std::strong_ordering atom_order(const AtomPtr& a, const AtomPtr& b) {
  if (a == b) return std::strong_ordering::equal;
  if (a->kind != b->kind) return a->kind <=> b->kind;
  if (const auto order = a->name <=> b->name; order != 0 || is_named(*a)) return order;
  return std::lexicographical_compare_three_way(a->operands.begin(), a->operands.end(), b->operands.begin(),
                                                b->operands.end(), structural_order);
}

bool atom_before(const AtomPtr& a, const AtomPtr& b) { return atom_order(a, b) < 0; }

/// Graded and compatible with multiplication, as long division needs.
std::strong_ordering monomial_order(const Factors& a, const Factors& b) {
  if (a.size() != b.size()) return b.size() <=> a.size();
  return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end(), atom_order);
}

bool term_before(const Dim::Term& a, const Dim::Term& b) { return monomial_order(a.factors, b.factors) < 0; }

[[noreturn]] void overflow() { fail("a size does not fit in 64 bits"); }

std::string atom_text(const Atom& atom) {
  if (atom.kind == Atom::Kind::symbol) return quoted_if_needed(atom.name);
  return is_named(atom) ? atom.name : definition_of(atom);
}

}  // namespace

Dim::Dim(int64_t value) {
  if (value != 0) terms_.push_back({value, {}});
}

Dim Dim::symbol(std::string name, Range range) {
  return of(std::make_shared<const Atom>(Atom{Atom::Kind::symbol, std::move(name), {}, range}));
}

Dim Dim::of(AtomPtr atom) {
  if (atom->range.low == atom->range.high) return atom->range.low;
  Dim dim;
  dim.terms_.push_back({1, {std::move(atom)}});
  return dim;
}

Dim Dim::from_terms(std::vector<Term> terms) {
  if (!std::ranges::is_sorted(terms, term_before)) std::ranges::sort(terms, term_before);
  Dim dim;
  for (Term& term : terms) {
    if (dim.terms_.empty() || monomial_order(dim.terms_.back().factors, term.factors) != 0) {
      dim.terms_.push_back(std::move(term));
      continue;
    }
    int64_t& sum = dim.terms_.back().coefficient;
    if (__builtin_add_overflow(sum, term.coefficient, &sum)) overflow();
  }
  std::erase_if(dim.terms_, [](const Term& term) { return term.coefficient == 0; });
  return dim;
}

std::optional<int64_t> Dim::constant() const {
  if (terms_.empty()) return 0;
  if (terms_[0].factors.empty()) return terms_[0].coefficient;
  return std::nullopt;
}

const Atom* Dim::atom() const {
  const bool alone = terms_.size() == 1 && terms_[0].coefficient == 1 && terms_[0].factors.size() == 1;
  return alone ? terms_[0].factors[0].get() : nullptr;
}

Range Dim::range() const {
  Range sum{0, 0};
  for (const Term& term : terms_) {
    Range product{term.coefficient, term.coefficient};
    for (const AtomPtr& factor : term.factors) product = saturating::multiply(product, factor->range);
    sum = saturating::add(sum, product);
  }
  return sum;
}

Dim operator+(const Dim& a, const Dim& b) {
  std::vector<Dim::Term> terms;
  terms.reserve(a.terms_.size() + b.terms_.size());
  std::ranges::merge(a.terms_, b.terms_, std::back_inserter(terms), term_before);
  return Dim::from_terms(std::move(terms));
}

Dim operator*(const Dim& a, const Dim& b) {
  const bool multiplies_out = a.terms_.size() > 1 && b.terms_.size() > 1;
  if (multiplies_out && a.terms_.size() * b.terms_.size() > max_terms)
    fail("a size has more than {} terms", max_terms);
  std::vector<Dim::Term> terms;
  for (const Dim::Term& x : a.terms_) {
    for (const Dim::Term& y : b.terms_) {
      Dim::Term& product = terms.emplace_back();
      if (__builtin_mul_overflow(x.coefficient, y.coefficient, &product.coefficient)) overflow();
      if (x.factors.size() + y.factors.size() > max_terms) overflow();
      std::ranges::merge(x.factors, y.factors, std::back_inserter(product.factors), atom_before);
    }
  }
  return Dim::from_terms(std::move(terms));
}

bool operator==(const Dim& a, const Dim& b) { return structural_order(a, b) == 0; }

std::strong_ordering structural_order(const Dim& a, const Dim& b) {
  return std::lexicographical_compare_three_way(a.terms().begin(), a.terms().end(), b.terms().begin(),
                                                b.terms().end(), [](const Dim::Term& x, const Dim::Term& y) {
                                                  const auto order = monomial_order(x.factors, y.factors);
                                                  return order != 0 ? order : x.coefficient <=> y.coefficient;
                                                });
}

std::optional<Dim> exact_quotient(const Dim& dividend, const Dim& divisor) {
  if (divisor == 0) return std::nullopt;
  if (divisor == -1) return -dividend;
  const Dim::Term& lead = divisor.terms_[0];
  Dim quotient;
  for (Dim rest = dividend; rest != 0;) {
    const Dim::Term& top = rest.terms_[0];
    if (lead.coefficient == -1 && top.coefficient == saturating::lowest) overflow();
    if (top.coefficient % lead.coefficient != 0 ||
        !std::ranges::includes(top.factors, lead.factors, atom_before)) {
      return std::nullopt;
    }
    Dim::Term term{top.coefficient / lead.coefficient, {}};
    std::ranges::set_difference(top.factors, lead.factors, std::back_inserter(term.factors), atom_before);
    const Dim step = Dim::from_terms({std::move(term)});
    quotient += step;
    rest = rest - step * divisor;
  }
  return quotient;
}

std::string_view to_text(Atom::Kind kind) {
  constexpr std::string_view names[] = {"symbol", "floor_div", "min", "max", "broadcast", "dim"};
  return names[static_cast<int>(kind)];
}

std::string to_text(const Dim& dim) {
  std::string text;
  for (const Dim::Term& term : dim.terms()) {
    const bool negative = term.coefficient < 0;
    text += text.empty() ? (negative ? "-" : "") : (negative ? " - " : " + ");
    const uint64_t magnitude = negative ? -static_cast<uint64_t>(term.coefficient) : term.coefficient;
    std::vector<std::string> factors;
    if (magnitude != 1 || term.factors.empty()) factors.push_back(std::to_string(magnitude));
    for (const AtomPtr& factor : term.factors) factors.push_back(atom_text(*factor));
    text += joined(factors, " * ");
  }
  return text.empty() ? "0" : text;
}

}  // namespace primfuse
