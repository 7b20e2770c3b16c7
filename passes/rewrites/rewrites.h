#pragma once

#include <functional>
#include <optional>

#include "ir/graph.h"

/// Each rewrite gives a simpler equal of a node whose operands are already simple, or declines.
namespace primfuse::rewrites {

/// A constant of this many elements is always worth storing.
inline constexpr int64_t small_constant = 4096;

/// Appends a node, and gives its simplified form.
using Emit = std::function<Tensor(Op, const Tensors&)>;

/// Bounds the bytes of all the constants that one pass makes. The library computes what is beyond it.
class FoldBudget {
 public:
  /// For each node that the pass is given.
  void allow_for(const Node& node);
  /// Takes the tensor's bytes, if so many are left.
  bool spend_on(const Tensor& x);

 private:
  int64_t bytes_ = 64U << 20U;
};

std::optional<Tensor> fold(const Tensor& x, const Emit& emit, FoldBudget& budget);
std::optional<Tensor> simplify_view(const Tensor& x, const Emit& emit);
std::optional<Tensor> simplify_arithmetic(const Tensor& x, const Emit& emit);
std::optional<Tensor> sink_transposes(const Tensor& x, const Emit& emit);
/// For a gather that is yet to be added. It pays where a convolution follows, as after a resize.
std::optional<Tensor> sink_below_gather(Gather op, const Tensors& operands, const Emit& emit);
std::optional<Tensor> spell_out_dims(const Tensor& x, const Emit& emit);

/// Take a large weight that is shifted and scaled. `fold` leaves it alone, or each step would stay in memory.
/// This marks the last step of each such chain, which is then evaluated in one go. No chain ends in a tensor
/// that is much larger than its sources, so a narrow weight stays narrow.
std::vector<bool> ends_of_constant_chains(Graph& graph);

/// Whether a kernel can evaluate the dim from its sizes, whatever they are.
bool fits_a_kernel(const Dim& dim);

inline Tensors operands_of(const Tensor& x) {
  Tensors operands;
  for (const NodeId id : x.node().operands) operands.emplace_back(x.graph(), id);
  return operands;
}

}  // namespace primfuse::rewrites
