#pragma once

#include <functional>

#include "ir/graph.h"

// Control flow. A branch or a body is a function that is traced, and may use any tensor from around it.
// What a branch makes is valid only within it.

namespace primfuse {

/// The value of a condition, if it is known now. Throws Error unless it is one bool.
std::optional<bool> known_truth(Tensor condition);

using Branch = std::function<Tensors()>;

/// `condition` is one bool. If it is known now, only its branch is traced. Otherwise the branches must give
/// the same dtypes and ranks. An extent that the dims do not decide becomes a found dim.
/// A pass that traces an op again gives it as `earlier`, and gets the same found dims.
Tensors if_else(Tensor condition, const Branch& then, const Branch& otherwise, const If* earlier = nullptr);

/// What one iteration sees.
struct Iteration {
  Tensor index;  ///< An i64 scalar.
  Tensors carried;
  Tensors slices;
};
/// Gives the next carried values, and then any values to be stacked.
using Body = std::function<Tensors(const Iteration&)>;

/// Gives the last carried values, and then each stacked value with a new first axis of `trips`. Iteration i
/// sees element i of the first axis of each of `sliced`. What does not change is computed before the loop,
/// unless it could fail where the body never runs. Found dims stand for a carried extent that changes, and
/// for the number of iterations if a condition may end them.
Tensors loop(Graph& graph, const LoopControl& control, const Tensors& initial, const Tensors& sliced,
             const Body& body, const Loop* earlier = nullptr);

/// The graphs within an If or a Loop, or none.
std::vector<const Graph*> regions_of(const Op& op);
/// Whether the node, or one in its regions, draws a random key.
bool draws(const Node& node);

/// Gives the new graph's version of a node of `from`, which may be a region.
using DeepRewrite =
    std::function<Tensor(Graph& into, const Graph& from, NodeId old, const Tensors& operands)>;
/// Like `rebuild`, but traces each If and Loop anew, rewriting the nodes within it and dropping the results
/// that nothing uses.
Graph rebuild_with_regions(const Graph& graph, const DeepRewrite& rewrite);

}  // namespace primfuse
