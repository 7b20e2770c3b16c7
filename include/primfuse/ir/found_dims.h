#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"

// A found dim is a size that only the data decides, such as the number of elements that a mask selects:
//
//   const Dim count = find_dim(sum(cast(mask, DType::i64)), 0, mask.dim(0));
//
// It is a symbol like any other, which the library sets on its way.

namespace primfuse {

/// The one element of x, rounded towards zero. It is a found dim unless it is known now. A value outside
/// least..most is an error at run time. With `most`, the workspace has room for what depends on the dim.
Dim find_dim(Tensor x, int64_t least = 0, const std::optional<Dim>& most = {});
/// The same for each element of a tensor of fixed shape.
std::vector<Dim> find_dims(Tensor x, int64_t least = 0);

/// Those elements, each as a vector of one.
Tensors size_elements(Tensor x);
/// Makes it an error, now or at run time, if the one bool in `condition` is false.
void require_truth(Tensor condition, const std::string& message);

/// Names the dims that are found during its life.
class FoundDimName {
 public:
  FoundDimName(Graph& graph, std::string name)
      : graph_(graph), outer_(graph.name_found_dims(std::move(name))) {}
  FoundDimName(const FoundDimName&) = delete;
  FoundDimName& operator=(const FoundDimName&) = delete;
  ~FoundDimName() { graph_.name_found_dims(std::move(outer_)); }

 private:
  Graph& graph_;
  std::string outer_;
};

/// Of the results of an If or a Loop.
std::span<const FoundExtent> found_extents_of(const Op& op);
/// The dims that the op gives to the nodes after it, in order.
std::vector<AtomPtr> dims_found_by(const Op& op);
/// Whether one of those is an extent of this result of an If or a Loop.
bool has_found_extent(const Op& op, size_t result);
/// Whether the node is an op that gives dims, or a result of one. No pass may drop or move it.
bool defines_dims(const Graph& graph, NodeId id);
/// Those of the nodes from `first` on, and of their regions.
std::vector<AtomPtr> found_dims_of(const Graph& graph, NodeId first = 0);

}  // namespace primfuse
