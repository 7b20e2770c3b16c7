#pragma once

#include "decomp/rules.h"
#include "frontends/text/syntax.h"

// The two things that a func can become.

namespace primfuse::text {

/// Of a parameter that declares no type. It takes a tensor, a number, a list, a dtype, a string or none.
inline constexpr const char* any_type = "any";

/// A graph whose inputs are the func's parameters, and whose dims are the names in their types.
Graph func_as_graph(const Func& func, const Bindings& bindings, const Rules& rules);

/// A rule whose dims take their values from the tensors that it is called with.
Rule func_as_rule(Func func);
/// The func that a rule was made of, or null.
const Func* func_of(const Rule& rule);

}  // namespace primfuse::text
