#include "aot/hints.h"

#include <algorithm>

namespace primfuse {
namespace {

constexpr int64_t default_hint = 128, largest_tried_hint = 8192;

/// Those that mention the dim, and otherwise only dims that have values. Those values are put in.
std::vector<Constraint> checks_on(const Dim& dim, const std::vector<Constraint>& checks,
                                  const DimValues& values) {
  std::vector<Constraint> own;
  for (const Constraint& check : checks) {
    bool is_alone = true, is_mentioned = false;
    const auto value_of = [&](const Dim& atom) -> std::optional<Dim> {
      if (atom.atom()->kind != Atom::Kind::symbol) return std::nullopt;
      if (const auto known = values.find(atom.atom()->name); known != values.end()) return known->second;
      (atom == dim ? is_mentioned : is_alone) = atom == dim;
      return std::nullopt;
    };
    const Constraint known{check.kind, substitute(check.a, value_of), substitute(check.b, value_of)};
    if (is_alone && is_mentioned) own.push_back(known);
  }
  return own;
}

int64_t allowed_size(const Dim& dim, const std::vector<Constraint>& checks) {
  const Range range = dim.range();
  const auto is_allowed = [&](int64_t size) {
    const DimValues values = {{dim.atom()->name, size}};
    return range.contains(size) &&
           std::ranges::all_of(checks, [&](const Constraint& c) { return c.holds(values); });
  };
  const int64_t usual = std::clamp(default_hint, range.low, range.high);
  if (is_allowed(usual)) return usual;
  for (const Constraint& check : checks) {
    const auto named = (check.a == dim ? check.b : check.b == dim ? check.a : dim).constant();
    if (named && is_allowed(*named)) return *named;
  }
  for (int64_t size = usual; size <= largest_tried_hint; ++size) {
    if (is_allowed(size)) return size;
  }
  for (int64_t size = default_hint; size > 0; --size) {
    if (is_allowed(size)) return size;
  }
  return usual;
}

}  // namespace

DimValues hint_for_each_dim(const std::vector<Dim>& dims, const std::vector<Constraint>& checks,
                            DimValues hints) {
  for (const Dim& dim : dims) {
    if (!hints.contains(dim.atom()->name))
      hints.emplace(dim.atom()->name, allowed_size(dim, checks_on(dim, checks, hints)));
  }
  return hints;
}

DimValues hint_for_each_dim(const Plan& plan, DimValues hints) {
  hints.insert(plan.fixed_dims.begin(), plan.fixed_dims.end());
  for (const Carried& tensor : plan.carried) {
    if (tensor.room) hints.emplace(tensor.room->atom()->name, 0);
  }
  for (const AtomPtr& dim : plan.found_dims)
    hints.emplace(dim->name, std::clamp(default_hint, dim->range.low, dim->range.high));
  return hint_for_each_dim(plan.dims, plan.checks, std::move(hints));
}

}  // namespace primfuse
