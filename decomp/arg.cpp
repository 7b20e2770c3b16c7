#include "decomp/arg.h"

namespace primfuse {

ArgValue::ArgValue(const Dim& dim) : value(dim) {
  if (dim.constant()) value = Scalar::integer(*dim.constant());
}

std::string to_text(const ArgValue& value) {
  return std::visit(Overloaded{[](ArgValue::None) { return std::string("none"); },
                               [](const Tensor& tensor) { return to_text(tensor.type()); },
                               [](const std::string& text) { return quoted_text(text); },
                               [](const ArgValue::List& items) { return fmt::format("[{}]", joined(items)); },
                               [](const auto& other) { return std::string(to_text(other)); }},
                    value.value);
}

}  // namespace primfuse
