#pragma once

#include "ir/graph.h"
#include "machine/target_machine.h"

// The passes that keep narrow numbers narrow. passes/plan/plan.cpp gives their order.

namespace primfuse {

/// The same values of f32 in the half type that they were widened from, if there is one.
std::optional<Tensor> halves_beneath(const Tensor& x);

/// dot(view(cast(a, f32)), view(cast(b, f32))) -> dot(view(a), view(b)), where a and b have one half type.
Graph use_half_dots(const Graph& graph);

/// Moves scales and zero points past the dots, windows and pools that read dequantized bytes. Those then work
/// on the bytes themselves, and sum in integers. First, concats go beneath the widening of weights, and the
/// weights of dots get whole blocks.
Graph compute_on_bytes(const Graph& graph, const TargetMachine& machine);

/// gather(widen(table), i) -> widen(gather(table, i)). A table of small codes is packed several to a byte.
/// Pads go beneath the widening too.
Graph gather_narrow(const Graph& simple);

}  // namespace primfuse
