#pragma once

#include "aot/options.h"
#include "frontends/program.h"

namespace primfuse {

/// A table of the weights that the options narrow, by the error that each alone adds to the outputs for these
/// inputs. It compiles once, and runs once for each weight.
std::string rank_weights(const Program& program, const std::vector<Array>& inputs,
                         const CompileOptions& options);

}  // namespace primfuse
