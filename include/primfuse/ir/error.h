#pragma once

#include <fmt/core.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace primfuse {

/// The model or its data is at fault.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message) : std::runtime_error(message) {}
  /// `origin` is "file:line" or a node's name, and leads the message.
  Error(std::string_view origin, std::string_view message, bool is_conflict = false)
      : std::runtime_error(fmt::format("{}: {}", origin, message)),
        has_origin_(true),
        is_conflict_(is_conflict) {}
  /// For sizes that cannot fit together.
  static Error conflict(const std::string& message) {
    Error error(message);
    error.is_conflict_ = true;
    return error;
  }

  bool has_origin() const { return has_origin_; }
  bool is_conflict() const { return is_conflict_; }

  /// For an error in a text: the line at fault, and under it a caret. Both lines end in a newline.
  std::string_view excerpt() const { return excerpt_ ? std::string_view(*excerpt_) : ""; }
  /// The innermost place is the one to show, so an excerpt that is there already stays.
  Error&& showing(std::string excerpt) && {
    if (!excerpt_) excerpt_ = std::make_shared<const std::string>(std::move(excerpt));
    return std::move(*this);
  }

 private:
  bool has_origin_ = false, is_conflict_ = false;
  std::shared_ptr<const std::string> excerpt_;  ///< Shared, so that a copy cannot throw.
};

/// The options are at fault.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A bug in primfuse.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

[[noreturn]] inline void unreachable(std::string_view what) { throw InternalError(std::string(what)); }

inline void invariant(bool holds, std::string_view what) {
  if (!holds) unreachable(what);
}

}  // namespace primfuse
