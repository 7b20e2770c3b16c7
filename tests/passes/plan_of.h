#pragma once

#include <string_view>

#include "decomp/decompose.h"
#include "frontends/text/text.h"
#include "passes/plan/plan.h"

namespace primfuse {

/// The primitives of `func f(inputs) -> (outputs) { body }`.
inline Graph primitives_of(std::string_view inputs, std::string_view body, std::string_view outputs = "y") {
  const Program program =
      parse_text(fmt::format("func f({}) -> ({}) {{\n{}\n}}", inputs, outputs, body), "test.pf");
  return decompose(program.graph, program.rules);
}

inline Plan plan_of(std::string_view inputs, std::string_view body, std::string_view outputs = "y") {
  return make_plan(primitives_of(inputs, body, outputs));
}

}  // namespace primfuse
