#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>

namespace fake_cuda {

struct Argument {
  uint64_t value;
  bool is_pointer;
};

/// Builds OpenCL C for the first device. Aborts with the compiler's log if that fails.
void* build_program(const std::string& source);
/// Runs one of Halide's kernels to its end.
void run_entry(void* program, const std::string& name, std::span<const Argument> arguments,
               const std::array<size_t, 3>& blocks, const std::array<size_t, 3>& threads,
               size_t shared_bytes);

}  // namespace fake_cuda
