#pragma once

#include <string>
#include <string_view>

#include "aot/size_table.h"
#include "passes/plan.h"

namespace primfuse {

/// The plan's body as C, for the driver's function `launch`.
std::string statements_text(const Plan& plan, std::string_view library, SizeTable& size);

/// A C expression of the type pf_status.
std::string check_call(const Constraint& check, SizeTable& size);

}  // namespace primfuse
