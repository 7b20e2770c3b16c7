#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace primfuse {

enum class WeightFormat { f16, bf16, int8, int4 };

inline constexpr std::string_view weight_format_names[] = {"f16", "bf16", "int8", "int4"};

constexpr std::string_view to_text(WeightFormat format) {
  return weight_format_names[static_cast<int>(format)];
}

/// How the compiler narrows the weights of dots and gathers. docs/quantization.md has the details.
struct Quantization {
  std::optional<WeightFormat> format;  ///< If empty, each weight keeps its width.
  /// Names of weights, or of the nodes that read them, which stay as they are. `*` stands for any text.
  std::vector<std::string> keep_wide;
};

}  // namespace primfuse
