#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "tests/targets/ptx/counters.h"

/// A double of libcuda.so.1. It records what it is asked to do, checks it as the driver would, and runs the
/// PTX on the CPU. A kernel that breaks a rule fails its launch, and cuGetErrorString then says where and
/// why.
namespace fake_cuda {

struct Call {
  std::string function;
  void* stream = nullptr;
  void* context = nullptr;  ///< The current one.
  // Of a launch:
  std::string code;  ///< The entry's text.
  uint64_t blocks = 0, threads = 0, shared_bytes = 0;
  std::vector<uint64_t> arguments;
  ptx::Counters counters;
};

struct State {
  std::vector<Call> calls;
  std::set<const void*> blocks, modules;  ///< Those that are live.
  int primary_retains = 0;
  std::vector<void*> contexts;  ///< The stack.

  /// This function fails with `error`. The variable FAKE_CUDA_FAILS sets it in another process.
  std::string failing;
  int error = 100;

  /// If false, launches and copies are only recorded, and any address serves as device memory. Blocks then
  /// have no pages, so the host cannot touch them unnoticed.
  bool runs_kernels = true;

  int driver_version = 13000, major_capability = 8;
  int device = 0;  ///< Of the current context.
  bool has_memory_pools = true;
};

State& state();

}  // namespace fake_cuda
