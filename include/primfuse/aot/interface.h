#pragma once

#include <string>
#include <vector>

#include "ir/tensor_type.h"

namespace primfuse {

/// Bytes that suffice for all dims in their ranges.
struct WorkspaceBound {
  int64_t shared, per_thread;
};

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

}  // namespace primfuse
