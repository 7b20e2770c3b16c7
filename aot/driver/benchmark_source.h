#pragma once

#include <string>

#include "aot/interface.h"

namespace primfuse {

/// A C++ program that times the library with Google Benchmark, at these values of its dims and on made-up
/// inputs: reals in (0, 1], and otherwise zeros and ones.
std::string benchmark_source(const Interface& interface, const DimValues& dims);

}  // namespace primfuse
