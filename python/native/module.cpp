#include "python/native/module.h"

#include "ir/error.h"

NB_MODULE(_native, module) {
  using namespace primfuse::python;
  // A daemon thread or a cycle may hold a model when Python exits.
  nb::set_leak_warnings(false);
  const nb::exception<primfuse::Error> error(module, "Error");
  error.attr("__module__") = "primfuse";
  error.attr("__doc__") = "A mistake in a model, in its options, or in the arguments of a call.";
  bind_library(module);
  bind_trace(module);
}
