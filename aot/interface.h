#pragma once

#include <string>
#include <vector>

#include "aot/driver/workspace.h"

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
    std::optional<int> state;  ///< The output or input that may share its buffer.
  };

  std::string name;  ///< Leads every symbol.
  std::vector<Size> dims;
  std::vector<Tensor> inputs, outputs;
  bool on_gpu = false, external_weights = false;
  std::optional<WorkspaceBound> workspace;
};

/// An empty `name` is derived from the model's. Throws UsageError for one that cannot lead C symbols.
Interface interface_of(const Plan& plan, const CompileOptions& options);
/// Only the names and types.
Interface interface_of(const Graph& graph, const std::string& name);

/// NAME.h, in C99.
std::string header_text(const Interface& interface);

}  // namespace primfuse
