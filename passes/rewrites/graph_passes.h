#pragma once

#include "ir/graph.h"
#include "machine/target_machine.h"

// The small passes from graph to graph. passes/plan/plan.cpp gives their order.

namespace primfuse {

/// (dot(a, w) + b) * s + t -> dot(a, w * s) + (b * s + t), where all but `a` are constants and b, s and t
/// vary at most along the last axis. This is how a batch norm disappears into the convolution before it.
/// With `lifts`, a column of all but vanished weights is multiplied by a power of two, and its result is
/// divided by that.
Graph fold_scales_into_weights(Graph simple, bool lifts);

/// dot(a, w) -> dot(a[:, :k], w[:k]) + dot(a[:, k:], w[k:]) and so on, where a tile's constant weights would
/// crowd its rows out of a CPU's cache.
Graph split_deep_dots(const Graph& graph, const TargetMachine& machine);

/// Appends an output for each gather and scatter: one bool, which is true if an index is out of range. The
/// output's name is the error. It is computed before the indices are used, so kernels need only clamp.
Graph guard_indices(const Graph& graph);

/// A sort with values is a kernel, and the driver runs one without. This gives every sort the one form or the
/// other.
Graph place_sorts(const Graph& graph, bool in_kernels);

/// scatter(x, i, u) -> scatter(x, i[order], u[order]), where a stable sort brings equal indices together. It
/// leaves out a scatter with a constant count of up to `few`.
Graph sort_updates(const Graph& graph, int few);

/// dot(patches, filter) -> sum(patches * filter), where one small filter slides over an image of few
/// channels.
Graph filters_as_sums(const Graph& graph);

/// for i in n { a = f(a) } -> for i in n / 4 { a = f(f(f(f(a)))) } and the rest, where f is a small stencil.
/// Its steps then share one pass over memory.
Graph unroll_stencil_loops(Graph graph);

}  // namespace primfuse
