#pragma once

#include <string>
#include <vector>

#include "aot/interface.h"
#include "aot/options.h"
#include "machine/variants.h"
#include "passes/plan/plan.h"

namespace primfuse {

/// The C function of one variant of a kernel. It does not depend on the kernel's place in a plan, so an
/// edited model finds its other kernels in the cache.
std::string kernel_symbol(std::string_view library, const Kernel& kernel, const Variant& variant);

/// Likewise, of the device code that a GPU's runtime launches by itself.
inline std::string gpu_runtime_symbol(std::string_view library) { return std::string(library) + "_device"; }

/// The C that defines `variants`, from which pf_v2_choose_variant chooses.
std::string variants_text(Target target);

/// The C that defines the functions of the interface. It includes only the headers of runtime/.
std::string driver_text(const Plan& plan, const Interface& interface, const CompileOptions& options);

}  // namespace primfuse
