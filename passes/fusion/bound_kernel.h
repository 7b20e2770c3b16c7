#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "passes/fusion/kernel.h"
#include "passes/rewrites/layouts.h"

namespace primfuse {

/// A kernel with its ties to the graph. Until `number_sizes`, its dims are the graph's and placeholders.
struct BoundKernel {
  Kernel kernel;
  std::vector<NodeId> buffers;  ///< The node in each of the kernel's buffers. The root's is the last.
  std::vector<Dim> sizes;       ///< The value of each of the kernel's sizes.
  NodeId root;
  std::vector<std::pair<int, Packing>> packings;  ///< The buffers that hold a packed copy of their node.

  /// The number of buffers, if none holds the node.
  int buffer_of(NodeId node) const;
  /// The buffer that holds the node. It adds one if there is none.
  int buffer_for(NodeId node, DType dtype);
  /// The broadcast flag that has this value. It adds one if there is none.
  Dim flag_for(const Dim& value);
  /// Whether a dot's `b` is a constant with a layout.
  bool has_packed_operand(const Layouts& layouts) const;
};

/// A placeholder is a symbol that a pass makes up: a broadcast flag, or a variable of a chain's strip. It
/// carries its role and its index, which no dim of a model does, so the two never compare equal.
enum class Placeholder { flag, strip };
Dim placeholder(Placeholder role, int index, Range range);
/// Nothing for any dim but a placeholder of that role.
std::optional<int> placeholder_index(Placeholder role, const Dim& dim);

/// Replaces the graph's dims and the placeholders by s0, s1 and so on, so that equal kernels compare equal.
void number_sizes(BoundKernel& bound);

}  // namespace primfuse
