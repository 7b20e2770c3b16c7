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
    std::optional<int64_t> fixed;  ///< The one value that the model's ops accept.
  };
  struct Tensor {
    std::string identifier;
    std::string name;
    TensorType type;
    std::optional<int> state;  ///< The output or input that may share its buffer.

    /// Whether data decides its shape, so that it is a pf_result.
    bool is_found() const { return stage_of(type.shape) > 0; }
  };

  std::string name;  ///< Leads every symbol.
  std::vector<Size> dims;
  std::vector<Tensor> inputs, outputs;
  bool on_gpu = false, external_weights = false;
  std::optional<WorkspaceBound> workspace;
  std::vector<AtomPtr> found_dims;
  std::vector<std::string> notes_on_found_dims;  ///< A line for each one that a caller needs to know of.
  bool carries = false;                          ///< A call needs pf_options.carry.
};

}  // namespace primfuse
