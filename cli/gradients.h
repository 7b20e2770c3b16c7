#pragma once

#include "cli/request.h"
#include "frontends/program.h"

namespace primfuse {

/// For --grad: gives the model an output NAME.grad for each input and weight that the request names.
void add_gradients(Program& program, const Request& request);

}  // namespace primfuse
