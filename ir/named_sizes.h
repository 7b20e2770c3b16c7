#pragma once

#include <set>
#include <string>
#include <vector>

#include "ir/dim.h"

// A layer may use the size of its operand several times, so written out in full, sizes grow exponentially
// with a model's depth. An atom of many parts therefore gets a name, which is a hash of its definition. It is
// compared and printed by that name, and whatever walks into it must remember the names that it has seen.

namespace primfuse {

/// For any atom but a symbol. Throws Error if its functions nest too deeply.
Dim function_of_dims(Atom atom);

bool is_named(const Atom& atom);
/// As .pf writes it, such as `floor_div(h, 2)`, even if the atom has a name. Not for a symbol.
std::string definition_of(const Atom& atom);

/// What a text needs ahead of its dims.
class SizeDefinitions {
 public:
  void add(const Dim& dim);
  void add(const std::vector<Dim>& dims);
  /// A line `name = definition` for each name in those dims, after the lines that it needs. With a stage,
  /// only the names of that stage.
  std::string text(std::string_view indent = "", std::optional<int> stage = {}) const;

 private:
  std::set<std::string> names_;
  std::vector<AtomPtr> named_;
};

}  // namespace primfuse
