#pragma once

#include <string>

#include "aot/driver/size_table.h"
#include "aot/options.h"
#include "passes/plan/plan.h"

namespace primfuse {

/// What a driver says about the tensors of --carry. The defaults serve a library that has none.
struct CarriedText {
  std::string function;                 ///< Describes the tensors to the runtime.
  std::string open;                     ///< Statements of NAME_run, which define `carry`.
  std::string bytes = "  return 0;\n";  ///< The body of NAME_carry_bytes.
};

CarriedText carried_text(const Plan& plan, const std::string& name, const CompileOptions& options,
                         SizeTable& size);

}  // namespace primfuse
