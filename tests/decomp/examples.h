#pragma once

#include <ostream>
#include <span>
#include <string>
#include <string_view>

// Rules called by name from .pf. Each rule has a call here, or a RuleCase.

namespace primfuse {

struct Example {
  std::string_view call;
  /// The type and the elements of each result, to five digits, or a part of the error.
  std::string_view expected;

  std::string rule() const { return std::string(call.substr(0, call.find('('))); }
  /// A func of no inputs that gives these results of the call.
  std::string source(std::string_view results) const;
  /// The func f, which gives the first result from the operands v and m.
  std::string source_with_inputs() const;
  friend std::ostream& operator<<(std::ostream& out, const Example& example) { return out << example.call; }
};

/// Their values were worked out from the rules' definitions.
std::span<const Example> examples();
/// These expect nothing, since loops, found dims and random numbers need a compiled library. loops_test.py,
/// tests/onnx/reference_test.py and tests/schedules/found_dims_test.cpp check their values.
std::span<const Example> staged_examples();

}  // namespace primfuse
