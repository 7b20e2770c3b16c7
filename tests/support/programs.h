#pragma once

#include <gmock/gmock.h>

#include "aot/workers/process.h"

namespace primfuse {

/// Whether PATH has a program of this name. A test that needs a missing one is skipped.
bool has_program(const std::string& name);

/// Of an Outcome.
MATCHER(Succeeded, "") { return arg.ok(); }  // NOLINT(*-identifier-naming)

inline void PrintTo(const Outcome& outcome, std::ostream* out) {  // NOLINT(*-identifier-naming)
  *out << to_text(outcome);
}

}  // namespace primfuse
