#include "tests/support/compiled.h"

#include <gtest/gtest.h>

#include "decomp/decompose.h"
#include "frontends/text/text.h"

namespace primfuse {

Target test_target() { return std::getenv("PRIMFUSE_TEST_ON_POCL") ? Target::cuda_test : Target::host; }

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
  pf_status on_device = PF_OK;
  if (!options.device_status) options.device_status = &on_device;
  std::vector<Array> outputs = executable_.run(inputs, options);
  if (on_device != PF_OK) throw Error(pf_status_message(on_device));
  return outputs;
}

}  // namespace primfuse
