#pragma once

#include <string>

namespace primfuse {

/// Comments on each entry of a PTX module: its threads, shared memory and registers, and how many of its
/// blocks share a multiprocessor. The registers are those that `ptxas` on the PATH gives it.
std::string occupancy_text(const std::string& ptx);

}  // namespace primfuse
