#pragma once

#include "tests/targets/ptx/program.h"

namespace ptx {

/// A cursor in PTX. A token is a word, which may have dots within, a directive, a string or one character.
/// Copy it to come back to a place.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : text_(text), next_(text.substr(0, 0)) { take(); }

  /// Empty at the end.
  std::string_view peek() const { return next_; }
  std::string_view take();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  void skip_line();
  /// Skips from an opening bracket past the one that closes it.
  void skip_brackets(std::string_view open, std::string_view close);

  bool at_number() const;
  /// The bits of a literal. A real becomes an f32 unless it is `wide`.
  uint64_t number(bool wide = false);

  /// The text from this token to the last one taken.
  std::string_view since(std::string_view token) const { return {token.begin(), taken_end_}; }
  /// Throws a Fault that quotes the line.
  [[noreturn]] void fail(const std::string& why) const;

 private:
  std::string_view text_, next_;
  std::string_view::iterator taken_end_{};
};

}  // namespace ptx
