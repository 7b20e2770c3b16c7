#pragma once

#include "aot/interface.h"
#include "aot/named_file.h"
#include "aot/options.h"
#include "passes/plan/plan.h"

namespace primfuse {

/// What the C compiler makes of a library: the driver and the runtime.
/// Throws UsageError if the compiler does not work, or is for another architecture than the target.
std::vector<NamedFile> c_objects(const Plan& plan, const Interface& interface, const CompileOptions& options);

/// aot/run/harness_main.c, for the library of this name.
NamedFile harness_object(const std::string& library, const CompileOptions& options);

/// The object of the weights, for the other formats than ELF.
NamedFile assembled_weights(const std::string& library, const std::vector<Array>& constants,
                            const CompileOptions& options);

}  // namespace primfuse
