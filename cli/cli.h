#pragma once

#include "ir/graph.h"

namespace primfuse {

using Builder = void (*)(Graph&);

/// The `primfuse` command; returns its exit status. A builder takes the place of the MODEL argument.
int run_cli(int argc, const char* const* argv, Builder builder = nullptr);

}  // namespace primfuse
