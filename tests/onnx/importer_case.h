#pragma once

#include <cmath>
#include <limits>
#include <optional>

#include "tests/onnx/model_builder.h"

/// The table of importers_test.cpp: a new op adds a row.
namespace primfuse::importer_table {

inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();
inline constexpr std::nullopt_t none = std::nullopt;

/// One node, whose inputs are bound as constants.
struct Case {
  std::string op;
  int opset;
  std::vector<std::optional<Array>> inputs;
  Attributes attributes;
  /// The outputs as `rounded_text` gives them, between " | "; or "error: " and a part of the message.
  std::string expected;
  int outputs = 1;
};

inline Array f16(const std::vector<double>& values) {
  return array_of(DType::f16, {std::ssize(values)}, values);
}
inline Array reals(const std::vector<double>& values) { return f32({std::ssize(values)}, values); }
inline Array real(double value) { return f32({}, {value}); }
inline Array integer(int64_t value) { return i64({}, {value}); }

inline const Array signs = reals({-2, 0, 3});
inline const Array matrix = f32({2, 2}, {1, -2, 3, 4});
inline const Array logits = f32({1, 2, 2}, {0, 0, 0, std::log(5)});

/// Attention, losses, and the ops on images, signals and ordered data.
std::vector<Case> network_cases();
/// The ops of com.microsoft.
std::vector<Case> microsoft_cases();

}  // namespace primfuse::importer_table
