#pragma once

#include <Halide.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace stencils {

/// The numbers of a schedule by hand.
struct Schedule {
  int strip_rows, vectors, unrolled_rows;
};

/// The same computation as the .pf file of its name, in plain Halide.
struct Pipeline {
  std::string name;
  int channels;  ///< 0 for an image of two dimensions.
  int halo;      ///< By which the result is narrower and shorter than the input.
  std::function<Halide::Func(const Halide::ImageParam& input, const std::optional<Schedule>&)> define;
  std::vector<Schedule> schedules;  ///< The fastest counts, for each size.
};

const std::vector<Pipeline>& pipelines();

}  // namespace stencils
