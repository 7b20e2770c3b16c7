#pragma once

#include <filesystem>
#include <string>

#include "passes/fusion/kernel.h"
#include "schedules/machine.h"

namespace primfuse {

/// One kernel for one machine. The fields decide every byte of the output.
struct KernelJob {
  Kernel kernel;  ///< Without steps, it stands for the device code of a GPU's runtime.
  const Variant* variant;
  Scheduler scheduler = Scheduler::automatic;
  Ints size_hints;  ///< A typical value of each of the kernel's sizes, for Halide's autoschedulers.
  std::string symbol;
  Knobs knobs;
  /// Each time that one of our schedules runs, it calls `int fallback_symbol(void)`.
  bool reports_fallback = false;
  Platform platform = describe(variant->target).platform;
};

inline std::string fallback_symbol(const std::string& symbol) { return symbol + "_fell_back"; }

enum class Emit {
  object,     ///< Position-independent, in the platform's format.
  assembly,   ///< For CUDA, the PTX.
  loops,      ///< The scheduled loop nest, for a reader.
  statement,  ///< The same, as Halide prints it.
};

/// Writes the job's function to `path`. Its C type is
///
///     int symbol(void *worker, void *buffer0, ..., int32_t size0, ...);
///
/// It always returns 0, and imports only libm, memcpy, memset and the functions of runtime/kernel_abi.h.
/// For a GPU it imports those of runtime/gpu.h, and comes with `int symbol_load(void *loader)`.
/// Call this in a worker process: Halide's output is repeatable only from a fresh one, and LLVM may abort.
/// Throws InternalError if Halide fails.
void emit_kernel(const KernelJob& job, Emit what, const std::filesystem::path& path);

/// Writes a static library of these files, which lie in one folder, with LLVM's code. Call it in a worker
/// process.
void emit_archive(const std::vector<std::string>& objects, const Platform& platform,
                  const std::filesystem::path& path);

}  // namespace primfuse
