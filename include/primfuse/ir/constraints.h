#pragma once

#include <fmt/core.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ir/dim.h"

namespace primfuse {

/// A relation between dims that could not be proved, and is checked as soon as a run has them.
struct Constraint {
  enum class Kind {
    equal,         ///< a == b
    at_most,       ///< a <= b
    equal_or_one,  ///< a == b || a == 1
  };

  Kind kind;
  Dim a, b;
  std::string message;  ///< Where the need arose, and why.

  bool holds(const DimValues& values) const;
  /// When a run can check it.
  int stage() const { return stage_of({a, b}); }
  bool same_relation(const Constraint& other) const {
    return kind == other.kind && a == other.a && b == other.b;
  }
};

/// `a == b`, `a <= b` or `a in [b, 1]`
std::string to_text(const Constraint& constraint);

/// What a graph needs of its dims. Each `require` returns at once if the relation is proved, throws Error
/// if it cannot hold, and otherwise records it. The message is formatted only if it is needed.
class Constraints {
 public:
  using Message = std::function<std::string()>;

  void require(Constraint::Kind kind, const Dim& a, const Dim& b, const Message& message);

  template <typename... Args>
  void require_equal(const Dim& a, const Dim& b, fmt::format_string<const Args&...> format,
                     const Args&... args) {
    require(Constraint::Kind::equal, a, b, [&] { return fmt::format(format, args...); });
  }

  template <typename... Args>
  void require_at_most(const Dim& a, const Dim& b, fmt::format_string<const Args&...> format,
                       const Args&... args) {
    require(Constraint::Kind::at_most, a, b, [&] { return fmt::format(format, args...); });
  }

  /// The extent that `a` and `b` broadcast to. Requires that they are equal, or that one is 1.
  Dim broadcast(const Dim& a, const Dim& b, const Message& message);

  /// Requires that a symbol has this value, and takes it out of all checks, as no caller will supply it.
  void pin(const Dim& symbol, int64_t value, const Message& message);

  /// One form for dims that the recorded equalities make equal.
  Dim canonical(const Dim& dim) const;
  std::vector<Dim> canonical(std::vector<Dim> dims) const;

  /// In the order of their recording. Each may rely on those before it.
  const std::vector<Constraint>& checks() const { return checks_; }

  /// Those that are not among `given`.
  std::vector<Constraint> checks_beyond(const std::vector<Constraint>& given) const;

  /// Leads the message of each constraint recorded from now on.
  const std::string& origin() const { return origin_; }
  void set_origin(std::string origin) { origin_ = std::move(origin); }

 private:
  void unify(const Dim& a, const Dim& b);

  std::vector<Constraint> checks_;
  std::map<Dim, Dim, DimOrder> replacements_;  ///< From an atom to its canonical value.
  std::string origin_;
};

}  // namespace primfuse
