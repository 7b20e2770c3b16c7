#pragma once

#include "aot/codegen.h"
#include "aot/options.h"

namespace primfuse {

struct KernelFile {
  int kernel;  ///< Into the plan's kernels.
  Isa isa;
  std::string contents;
};

/// Each kernel in each of `variants`, from the cache or from a worker process. Where an autoscheduler fails
/// or runs out of time, warns and uses our schedule. Throws InternalError if that fails.
std::vector<KernelFile> kernel_files(const Plan& plan, const std::string& library,
                                     const std::vector<Isa>& variants, Emit what,
                                     const CompileOptions& options);

}  // namespace primfuse
