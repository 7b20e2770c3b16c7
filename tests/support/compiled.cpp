#include "tests/support/compiled.h"

#include <gtest/gtest.h>

#include "aot/run/bind_dims.h"
#include "decomp/decompose.h"
#include "frontends/text/text.h"
#include "tests/support/gpu.h"

namespace primfuse {

Target test_target() { return std::getenv("PRIMFUSE_TEST_ON_GPU") ? Target::cuda : Target::host; }

CompileOptions test_options() {
  return {.name = "model", .target = test_target(), .warn = [](const std::string& text) {
            ADD_FAILURE() << "warning: " << text;
          }};
}

Compiled::Compiled(const Graph& graph, const CompileOptions& options)
    : executable_(compile(decompose(graph, standard_rules()), options), options.cc) {}

Compiled::Compiled(const Program& program, const CompileOptions& options)
    : executable_(compile(program, options), options.cc) {}

Compiled::Compiled(std::string_view text, const CompileOptions& options)
    : Compiled(parse_text(text, "test.pf"), options) {}

std::vector<Array> Compiled::run(const std::vector<Array>& inputs, pf_options options) const {
  const Interface& interface = executable_.interface();
  return interface.on_gpu ? run_on_gpu(executable_, bind_dims(interface, inputs), inputs, options)
                          : executable_.run(inputs, options);
}

}  // namespace primfuse
