#pragma once

#include <string_view>

#include "decomp/rules.h"
#include "frontends/text/value.h"

// Applies ops to values, and gives the untyped ones among them their dtypes.

namespace primfuse::text {

struct NamedValue {
  std::string name;  ///< Empty for an argument that goes by its position.
  Value value;
};

/// The op of this name, of the language or of `rules`, or null.
const Rule* find_op(const Rules& rules, std::string_view name);
/// The position of the parameter that an argument is for, which may be past the last.
size_t parameter_position(const Rule& rule, const std::string& label, size_t position);
/// The type of that parameter as a signature spells it. Empty if there is no such rule or parameter.
std::string_view parameter_type(const Rule* rule, const std::string& label, size_t position);

/// The results of an op or of a function of dims, of which there is at least one. An operator on numbers
/// keeps its meaning where a func has taken its op's name.
std::vector<Value> call_op(Graph& graph, const Rules& rules, const std::string& name,
                           const std::vector<NamedValue>& arguments, bool is_operator);

}  // namespace primfuse::text
