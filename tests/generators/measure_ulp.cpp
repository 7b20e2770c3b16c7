#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>
#include <exception>

#include "tests/generators/math_accuracy.h"

/// Prints the worst error of the named math functions, or of all, over every STRIDE-th f32.
int main(int argc, char** argv) try {
  using namespace primfuse::test;
  const long stride = argc < 2 ? 0 : std::strtol(argv[1], nullptr, 10);
  if (stride < 1 || stride > UINT32_MAX) {
    std::fputs("usage: measure_ulp STRIDE [FUNCTION...]\n", stderr);
    return 2;
  }
  const std::vector<std::string_view> named(argv + 2, argv + argc);
  for (const std::string_view function : named.empty() ? measured_functions() : named) {
    for (const WorstError& worst : measure_worst_error(function, stride)) {
      fmt::print("{:9}{:5.2f} ULP at x = {}, y = {} on {}\n", function, worst.ulp, worst.x, worst.y,
                 worst.target);
      std::fflush(stdout);
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
