#pragma once

#include <nanobind/nanobind.h>

// The parts of primfuse._native. python/primfuse/_native.pyi describes what they define.

namespace primfuse::python {

namespace nb = nanobind;

void bind_library(nb::module_& module);
void bind_trace(nb::module_& module);

}  // namespace primfuse::python
