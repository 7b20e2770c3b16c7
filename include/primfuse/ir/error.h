#pragma once

#include <fmt/core.h>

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
  Error(std::string_view origin, std::string_view message)
      : std::runtime_error(fmt::format("{}: {}", origin, message)), has_origin_(true) {}

  bool has_origin() const { return has_origin_; }

 private:
  bool has_origin_ = false;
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
