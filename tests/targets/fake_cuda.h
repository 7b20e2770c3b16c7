#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

/// A double of libcuda.so.1. It records what it is asked to do with PTX, and checks it as the driver would.
/// OpenCL C from the target cuda-test it also runs, on PoCL; for that any address serves as device memory.
namespace fake_cuda {

struct Call {
  std::string function;
  void* stream = nullptr;
  void* context = nullptr;  ///< The current one.
  // Of a launch:
  std::string code;  ///< The entry's text.
  uint64_t blocks = 0, threads = 0;
  std::vector<uint64_t> arguments;
};

struct State {
  std::vector<Call> calls;
  std::set<const void*> blocks, modules;  ///< Those that are live.
  int primary_retains = 0;
  std::vector<void*> contexts;  ///< The stack.

  /// This function fails with `error`. The variable FAKE_CUDA_FAILS sets it in another process.
  std::string failing;
  int error = 100;
};

State& state();
/// Whether an OpenCL platform is installed.
bool can_run();

}  // namespace fake_cuda
