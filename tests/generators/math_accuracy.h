#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace primfuse::test {

struct WorstError {
  std::string target;
  double ulp = 0;
  float x = 0, y = 0;
};

/// The f32 math functions, and the formulas over them that must be as accurate.
std::vector<std::string_view> measured_functions();

/// The worst error against libm in f64, on each runnable target, over the edge cases and every
/// `stride`-th f32. An error below the smallest normal number is not counted; a wrong NaN, infinity
/// or sign is infinite.
std::vector<WorstError> measure_worst_error(std::string_view function, uint32_t stride);

}  // namespace primfuse::test
