#pragma once

#include "schedules/gpu/thread.h"

namespace primfuse::gpu {

/// Device code that runtime/gpu_statements.c launches, which also knows their order and their arguments.
struct RuntimeEntry {
  std::vector<ir::DeviceArgument> arguments;
  Grid grid;
};

std::vector<RuntimeEntry> runtime_entries(const Halide::Target& target);

inline ir::DeviceArgument buffer_argument(const std::string& name, Halide::Type type) {
  return {name, true, Halide::MemoryType::Auto, type, 1};
}

inline ir::DeviceArgument size_argument(const std::string& name) {
  return {name, false, Halide::MemoryType::Auto, Halide::Int(32), 0};
}

}  // namespace primfuse::gpu
