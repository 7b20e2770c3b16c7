#pragma once

#include <map>
#include <set>
#include <string>

#include "aot/interface.h"

namespace primfuse {

/// The dims that a driver needs, as C. Each is computed in its stage, into the array `size`, by the
/// overflow-checked arithmetic of runtime/driver_checks.h.
class SizeTable {
 public:
  explicit SizeTable(const std::vector<Interface::Size>& dims);

  /// Gives the C for a symbol that is no dim of the caller's.
  void define(const Dim& symbol, const std::string& value) { members_.emplace(symbol.atom()->name, value); }

  /// A literal, or an element of `size`.
  std::string operator()(const Dim& dim);

  int count() const { return static_cast<int>(positions_.size()); }
  /// Fill `size` for all that has been asked for: at stage 0 from `dims`, and later from `found`.
  const std::string& statements(int stage = 0) { return statements_[stage]; }

 private:
  /// function(function(a, b), c)
  std::string fold(std::string_view function, const std::vector<std::string>& operands);
  std::string expression(const Dim& dim);
  std::string expression(const Atom& atom);
  std::string expression(const Dim::Term& term);

  std::map<std::string, std::string> members_;  ///< From a symbol's name to its value in C.
  std::map<Dim, int, DimOrder> positions_;
  std::map<int, std::string> statements_;
  int stage_ = 0;  ///< Of the dim that is being written.
  size_t operations_ = 0;
  std::set<std::pair<int, std::string>> pointers_;  ///< To functions, which a stage has declared.
  std::vector<Dim> long_sums_;                      ///< The latest few.
};

}  // namespace primfuse
