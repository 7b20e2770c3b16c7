#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/format.h"

namespace primfuse {

/// The most elements that an axis, or a tensor in memory, may have.
inline constexpr int64_t max_extent = std::numeric_limits<int32_t>::max();

/// Inclusive bounds. The limits of int64 stand for "unbounded".
struct Range {
  int64_t low = 0;
  int64_t high = max_extent;

  bool contains(int64_t value) const { return low <= value && value <= high; }
  bool operator==(const Range&) const = default;
};

struct Atom;
class Formula;
using AtomPtr = std::shared_ptr<const Atom>;

/// An integer that may depend on sizes known only at run time: a polynomial over atoms, kept in one
/// canonical form so that `==` is equality of polynomials. Arithmetic that overflows int64 throws Error.
class Dim {
 public:
  /// coefficient * factors[0] * factors[1] * ...
  struct Term {
    int64_t coefficient;
    std::vector<AtomPtr> factors;
  };

  Dim(int64_t value = 0);
  /// Symbols of one name are one symbol. A graph's own come from Graph::dim.
  static Dim symbol(std::string name, Range range = {});
  static Dim of(AtomPtr atom);

  std::optional<int64_t> constant() const;
  /// The atom, if the dim is nothing else.
  const Atom* atom() const;
  /// Highest degree first; empty for zero.
  const std::vector<Term>& terms() const { return terms_; }
  /// Holds every value that the dim can take, and maybe more.
  Range range() const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }
  friend Dim operator-(const Dim& a) { return a * -1; }
  Dim& operator+=(const Dim& other) { return *this = *this + other; }
  Dim& operator*=(const Dim& other) { return *this = *this * other; }

  friend bool operator==(const Dim& a, const Dim& b);
  /// The polynomial q with q * divisor == dividend, if there is one.
  friend std::optional<Dim> exact_quotient(const Dim& dividend, const Dim& divisor);

 private:
  static Dim from_terms(std::vector<Term> terms);

  std::vector<Term> terms_;
};

/// What a found dim has beyond a symbol's name and range. See ir/found_dims.h.
struct Finding {
  int stage;                ///< From 1 on, in the order that a run finds them.
  std::optional<Dim> most;  ///< What its op or the user allows.
};

/// A symbol, or a function of dims that no polynomial expresses.
struct Atom {
  enum class Kind {
    symbol,
    floor_div,  ///< Two operands. Division by zero gives 0.
    min,
    max,
    broadcast,  ///< The first of its operands that is not 1, or else 1.
    formula,    ///< Formula::truncated, whose dims are the operands.
  };

  Kind kind;
  std::string name;  ///< Of a symbol, a formula, or an atom of many parts (ir/named_sizes.h).
  std::vector<Dim> operands;
  Range range;
  std::shared_ptr<const Formula> formula;
  std::shared_ptr<const Finding> finding;  ///< Of a symbol that the data decides, and not the caller.
};

/// An arbitrary but fixed order of expressions, for sorting and as map keys. Not an order of values.
std::strong_ordering structural_order(const Dim& a, const Dim& b);
struct DimOrder {
  bool operator()(const Dim& a, const Dim& b) const { return structural_order(a, b) < 0; }
};

std::optional<Dim> exact_quotient(const Dim& dividend, const Dim& divisor);
Dim floor_div(const Dim& a, const Dim& b);
Dim ceil_div(const Dim& a, const Dim& b);
/// Rounds towards zero. Division by zero gives 0.
Dim truncating_div(const Dim& a, const Dim& b);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
/// The extent that a and b broadcast to, given that they do. Constraints::broadcast also checks it.
Dim broadcast(const Dim& a, const Dim& b);

/// A simpler form that equals the dim wherever that is above 0: max(n - 2, 0) gives n - 2.
Dim if_positive(const Dim& dim);

/// False means "not proved".
bool provably_at_most(const Dim& a, const Dim& b);
bool provably_different(const Dim& a, const Dim& b);

/// Replaces each atom, at any depth, for which `replacement` gives a value.
Dim substitute(const Dim& dim, const std::function<std::optional<Dim>(const Dim& atom)>& replacement);
/// Whether `atom` occurs in `dim`, at any depth.
bool mentions(const Dim& dim, const Dim& atom);
/// The stage of the last found dim that it mentions, or 0 if it is known at a call's entry.
int stage_of(const Dim& dim);
int stage_of(const std::vector<Dim>& dims);
/// A dim of stage 0 that is at least as large, if the found dims have the bounds for one.
std::optional<Dim> bound_at_entry(const Dim& dim);

using DimValues = std::map<std::string, int64_t, std::less<>>;
/// Throws Error if a symbol has no value.
int64_t evaluate(const Dim& dim, const DimValues& values);

/// As .pf writes it, such as `2 * n + floor_div(h, 2) - 1`.
std::string to_text(const Dim& dim);
std::string_view to_text(Atom::Kind kind);

}  // namespace primfuse
