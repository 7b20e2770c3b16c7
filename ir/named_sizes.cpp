#include "ir/named_sizes.h"

#include <algorithm>

#include "ir/error.h"
#include "ir/formula.h"

namespace primfuse {
namespace {

constexpr std::string_view name_prefix = "size_";
/// Up to here, a size is easier to read in full.
constexpr int most_unnamed_parts = 64;
/// Walking a dim recurses.
constexpr int max_depth = 2048;

struct NamedAtom : Atom {
  int depth;
};

struct Bulk {
  int parts = 1;  ///< A named atom is one.
  int depth = 1;
};

Bulk bulk_of(const Atom& atom) {
  if (is_named(atom)) return {1, static_cast<const NamedAtom&>(atom).depth};
  Bulk bulk;
  for (const Dim& operand : atom.operands) {
    for (const Dim::Term& term : operand.terms()) {
      for (const AtomPtr& factor : term.factors) {
        const Bulk inner = bulk_of(*factor);
        bulk = {bulk.parts + inner.parts, std::max(bulk.depth, inner.depth + 1)};
      }
    }
  }
  return bulk;
}

/// FNV-1a. Unlike std::hash it is the same everywhere, and names decide the order of terms.
uint64_t hash_of(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return hash;
}

}  // namespace

Dim function_of_dims(Atom atom) {
  const Bulk bulk = bulk_of(atom);
  if (bulk.depth > max_depth)
    fail("a size may be computed in {} steps, and this one takes more: pin its dims with --dim", max_depth);
  if (bulk.parts <= most_unnamed_parts) return Dim::of(std::make_shared<const Atom>(std::move(atom)));
  atom.name = fmt::format("{}{:016x}", name_prefix, hash_of(definition_of(atom)));
  return Dim::of(std::make_shared<const NamedAtom>(NamedAtom{std::move(atom), bulk.depth}));
}

bool is_named(const Atom& atom) {
  return atom.kind != Atom::Kind::symbol && atom.name.starts_with(name_prefix);
}

std::string definition_of(const Atom& atom) {
  return fmt::format("{}({})", atom.kind, atom.formula ? to_text(*atom.formula) : joined(atom.operands));
}

void SizeDefinitions::add(const Dim& dim) {
  for (const Dim::Term& term : dim.terms()) {
    for (const AtomPtr& atom : term.factors) {
      if (is_named(*atom) && !names_.insert(atom->name).second) continue;
      add(atom->operands);
      if (is_named(*atom)) named_.push_back(atom);
    }
  }
}

void SizeDefinitions::add(const std::vector<Dim>& dims) {
  for (const Dim& dim : dims) add(dim);
}

std::string SizeDefinitions::text(std::string_view indent, std::optional<int> stage) const {
  std::string text;
  for (const AtomPtr& atom : named_) {
    if (!stage || stage_of(Dim::of(atom)) == stage)
      text += fmt::format("{}{} = {}\n", indent, atom->name, definition_of(*atom));
  }
  return text;
}

}  // namespace primfuse
