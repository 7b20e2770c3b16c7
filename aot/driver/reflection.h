#pragma once

#include "aot/interface.h"

namespace primfuse {

/// The C that defines NAME_info and NAME_run_dlpack. It is apart from the driver, so that a program which
/// calls neither does not carry it.
std::string reflection_text(const Interface& interface);

}  // namespace primfuse
