#pragma once

// The compiler as a library, for a program that links primfuse::compiler: load_model or a Graph, then
// decompose, print_text, and compile with write_files. Errors are Error and UsageError.

#include "aot/compile.h"
#include "decomp/decompose.h"
#include "decomp/ops.h"
#include "frontends/load.h"
#include "frontends/text/text.h"
