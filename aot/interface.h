#pragma once

#include <string>
#include <vector>

#include "passes/plan.h"

namespace primfuse {

/// What a library's caller sees: the contents of its header.
struct Interface {
  struct Size {
    std::string identifier;
    std::string name;
    Range range;
  };
  struct Tensor {
    std::string identifier;
    std::string name;
    TensorType type;
  };

  std::string name;  ///< Leads every symbol.
  std::vector<Size> dims;
  std::vector<Tensor> inputs, outputs;
};

/// An empty `name` is derived from the model's. Throws UsageError for one that cannot lead C symbols.
Interface interface_of(const Plan& plan, const std::string& name);
Interface interface_of(const Graph& graph, const std::string& name);

/// NAME.h, in C99.
std::string header_text(const Interface& interface, bool for_gpu = false);

}  // namespace primfuse
