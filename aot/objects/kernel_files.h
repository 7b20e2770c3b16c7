#pragma once

#include "aot/codegen.h"
#include "aot/options.h"
#include "passes/plan/plan.h"

namespace primfuse {

struct KernelFile {
  int kernel;  ///< Into the plan's kernels.
  const Variant* variant;
  std::string contents;
};

/// For each kernel, its first launch.
std::vector<const Launch*> first_launches(const Plan& plan);
/// The values of the launch's sizes.
Ints size_hints(const Launch& launch, const DimValues& hints);

/// The object with the device code that a GPU's runtime launches by itself.
std::string gpu_runtime_object(const std::string& library, const CompileOptions& options);

/// The code of each kernel for each of `variants`, once, from the cache or from a worker process. Where an
/// autoscheduler fails or runs out of time, warns and uses our schedule. Throws InternalError if that fails.
std::vector<KernelFile> kernel_files(const Plan& plan, const std::string& library, const Variants& variants,
                                     Emit what, const CompileOptions& options);

}  // namespace primfuse
