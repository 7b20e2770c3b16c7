#include "tests/support/compiled.h"

#include <gtest/gtest.h>

#include "decomp/decompose.h"
#include "frontends/text/text.h"

namespace primfuse {

CompileOptions test_options() {
  return {.name = "model", .target = Target::host, .warn = [](const std::string& text) {
            ADD_FAILURE() << "warning: " << text;
          }};
}

Compiled::Compiled(const Graph& graph, const CompileOptions& options)
    : executable_(compile(decompose(graph, standard_rules()), options), options.cc) {}

Compiled::Compiled(const Program& program, const CompileOptions& options)
    : executable_(compile(program, options), options.cc) {}

Compiled::Compiled(std::string_view text, const CompileOptions& options)
    : Compiled(parse_text(text, "test.pf"), options) {}

}  // namespace primfuse
