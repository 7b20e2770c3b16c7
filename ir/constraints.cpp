#include "ir/constraints.h"

#include <algorithm>

#include "ir/error.h"

namespace primfuse {
namespace {

/// Whether `part` is min(whole, c) with c > 1, as when a table of positions is cut to the input's
/// length. Then either is 1 only if both are.
bool is_capped(const Dim& part, const Dim& whole) {
  const Atom* atom = part.atom();
  if (!atom || atom->kind != Atom::Kind::min) return false;
  const auto& sides = atom->operands;
  return (sides[0] == whole && sides[1].range().low > 1) || (sides[1] == whole && sides[0].range().low > 1);
}

/// The atoms of this kind that stand alone in a term.
std::vector<Dim> lone_atoms(const Dim& dim, Atom::Kind kind) {
  std::vector<Dim> atoms;
  for (const Dim::Term& term : dim.terms()) {
    if (term.factors.size() == 1 && term.factors[0]->kind == kind) atoms.push_back(Dim::of(term.factors[0]));
  }
  return atoms;
}

/// Whether one of the checks implies a <= b, as 3 <= n does 2 <= n.
bool follows(const std::vector<Constraint>& checks, const Dim& a, const Dim& b) {
  const Dim room = b - a;
  return std::ranges::any_of(checks, [&](const Constraint& check) {
    return check.kind == Constraint::Kind::at_most && (room + check.a - check.b).constant() >= 0;
  });
}

/// Simpler values for the clamps in a dim: the operand that the checks decide on, or for a max, what a min
/// over the same comparison leaves, since max(x + c, y + c) = x + y + c - min(x, y).
std::map<Dim, Dim, DimOrder> resolved_clamps(const Dim& dim, const std::vector<Constraint>& checks) {
  std::map<Dim, Dim, DimOrder> values;
  const std::vector<Dim> minima = lone_atoms(dim, Atom::Kind::min);
  const std::vector<Dim> maxima = lone_atoms(dim, Atom::Kind::max);
  for (const int side : {0, 1}) {
    const auto one = [&](const Dim& clamp) { return clamp.atom()->operands[side]; };
    const auto other = [&](const Dim& clamp) { return clamp.atom()->operands[1 - side]; };
    for (const Dim& least : minima) {
      if (follows(checks, one(least), other(least))) values.emplace(least, one(least));
    }
    for (const Dim& most : maxima) {
      if (follows(checks, other(most), one(most))) values.emplace(most, one(most));
      for (const Dim& least : minima) {
        const std::vector<Dim>& sides = least.atom()->operands;
        if (one(most) - other(most) == sides[0] - sides[1])
          values.emplace(most, one(most) + sides[1] - least);
      }
    }
  }
  return values;
}

/// Values of clamps that make `a` and `b` one dim, if the checks give such. A slice beside a
/// convolution has the same length in another form, and so has a shifted sequence.
std::map<Dim, Dim, DimOrder> values_that_equate(const Dim& a, const Dim& b,
                                                const std::vector<Constraint>& checks) {
  try {
    const std::map<Dim, Dim, DimOrder> values = resolved_clamps(a - b, checks);
    const auto resolved = [&](const Dim& atom) {
      return values.contains(atom) ? std::optional(values.at(atom)) : std::nullopt;
    };
    if (substitute(substitute(a - b, resolved), resolved) == 0) return values;
  } catch (const Error&) {
    return {};  // The proof overflowed, and neither dim did.
  }
  return {};
}

}  // namespace

bool Constraint::holds(const DimValues& values) const {
  const int64_t x = evaluate(a, values);
  const int64_t y = evaluate(b, values);
  return x == y || (kind == Constraint::Kind::at_most && x < y) ||
         (kind == Constraint::Kind::equal_or_one && x == 1);
}

std::string to_text(const Constraint& constraint) {
  if (constraint.kind == Constraint::Kind::equal_or_one)
    return fmt::format("{} in [{}, 1]", constraint.a, constraint.b);
  return fmt::format("{} {} {}", constraint.a,
                     constraint.kind == Constraint::Kind::equal ? "==" : "<=", constraint.b);
}

void Constraints::require(Constraint::Kind kind, const Dim& first, const Dim& second,
                          const Message& message) {
  if (first == second) return;
  const Dim a = canonical(first);
  const Dim b = canonical(second);
  if (a == b || (kind == Constraint::Kind::equal_or_one && a == 1)) return;
  if (kind != Constraint::Kind::at_most) {
    const auto values = values_that_equate(a, b, checks_);
    for (const auto& [clamp, value] : values) unify(canonical(clamp), canonical(value));
    if (!values.empty()) return;
  }
  if (kind == Constraint::Kind::equal_or_one && (b == 1 || provably_different(a, 1)))
    kind = Constraint::Kind::equal;

  if (kind == Constraint::Kind::at_most) {
    if (provably_at_most(a, b)) return;
    if (provably_at_most(b, a) && provably_different(a, b))
      throw Error::conflict(fmt::format("{}: {} > {}", message(), a, b));
  } else if (provably_different(a, b)) {
    if (kind == Constraint::Kind::equal) throw Error::conflict(fmt::format("{}: {} != {}", message(), a, b));
    return require(Constraint::Kind::equal, a, 1, message);
  }

  const auto same = [&](const Constraint& c) { return c.same_relation({kind, a, b}); };
  if (std::ranges::any_of(checks_, same)) return;
  checks_.push_back({kind, a, b, origin_.empty() ? message() : fmt::format("{}: {}", origin_, message())});
  if (kind == Constraint::Kind::equal) unify(a, b);
}

Dim Constraints::broadcast(const Dim& first, const Dim& second, const Message& message) {
  const Dim a = canonical(first);
  const Dim b = canonical(second);
  if (is_capped(a, b) || is_capped(b, a) || !values_that_equate(a, b, checks_).empty()) {
    require(Constraint::Kind::equal, a, b, message);
    return canonical(a);
  }
  const Dim extent = primfuse::broadcast(a, b);
  require(Constraint::Kind::equal_or_one, a, extent, message);
  require(Constraint::Kind::equal_or_one, b, extent, message);
  return canonical(extent);
}

void Constraints::pin(const Dim& symbol, int64_t value, const Message& message) {
  require(Constraint::Kind::equal, symbol, value, message);
  const auto pinned = [&](const Dim& atom) {
    return atom == symbol ? std::optional<Dim>(value) : std::nullopt;
  };
  for (Constraint& check : checks_) {
    check.a = substitute(check.a, pinned);
    check.b = substitute(check.b, pinned);
  }
  std::erase_if(checks_, [](const Constraint& c) { return c.a.constant() && c.b.constant() && c.holds({}); });
}

std::vector<Constraint> Constraints::checks_beyond(const std::vector<Constraint>& given) const {
  std::vector<Constraint> others = checks_;
  std::erase_if(others, [&](const Constraint& check) {
    return std::ranges::any_of(given, [&](const Constraint& held) { return held.same_relation(check); });
  });
  return others;
}

void Constraints::unify(const Dim& a, const Dim& b) {
  const auto replaceable = [](const Dim& atom, const Dim& value) {
    return atom.atom() && !mentions(value, atom) && stage_of(value) <= stage_of(atom);
  };
  // Of two atoms the later in the order goes, so that a symbol outlasts a function of symbols.
  const bool a_goes = replaceable(a, b) && (!replaceable(b, a) || structural_order(a, b) > 0);
  if (!a_goes && !replaceable(b, a)) return;
  replacements_[a_goes ? a : b] = a_goes ? b : a;
  for (auto& [atom, value] : replacements_) value = canonical(value);
}

Dim Constraints::canonical(const Dim& dim) const {
  if (replacements_.empty()) return dim;
  const auto replacement = [&](const Dim& atom) -> std::optional<Dim> {
    const auto found = replacements_.find(atom);
    return found == replacements_.end() ? std::nullopt : std::optional(found->second);
  };
  // Replacing inside a function can form an atom that has a replacement of its own.
  return substitute(substitute(dim, replacement), replacement);
}

std::vector<Dim> Constraints::canonical(std::vector<Dim> dims) const {
  for (Dim& dim : dims) dim = canonical(dim);
  return dims;
}

}  // namespace primfuse
