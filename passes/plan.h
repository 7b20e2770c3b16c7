#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"
#include "passes/kernel.h"

namespace primfuse {

/// A dense tensor in memory.
struct Buffer {
  enum class Home { input, output, constant, workspace };

  Home home;
  int index;  ///< Into the plan's inputs, outputs, constants or slots.
  DType dtype;
  Dim elements;
};

/// One call of a kernel. A kernel does nothing if its result is empty.
struct Launch {
  int kernel;
  std::vector<int> buffers;  ///< The plan's buffer for each of the kernel's.
  std::vector<Dim> sizes;    ///< The value of each of the kernel's sizes.
  /// If not empty, the last buffer is one bool: where it comes out true, the run ends with this error.
  std::string failure;
  std::string origin;
  std::vector<std::string> refusals;  ///< Why each computed operand is not fused into this kernel.
};

/// Everything that a driver does, in terms of the caller's dims.
struct Plan {
  std::string name;
  std::vector<Dim> dims;  ///< The symbols that the caller supplies, with their ranges.
  std::vector<Port> inputs, outputs;
  std::vector<Constraint> checks;
  /// Each must lie within +-max_extent. Once the checks and these hold, no kernel's address overflows.
  std::vector<Dim> limits;

  std::vector<Array> constants;
  std::vector<Buffer> buffers;
  /// The bytes of each part of the workspace. Buffers that are never live together share a slot.
  std::vector<Dim> slots;
  std::vector<Kernel> kernels;  ///< All different.
  std::vector<Launch> launches;
};

struct PlanOptions {
  bool fuse = true;  ///< Otherwise each primitive is a kernel of its own.
};

/// Simplifies, fuses and lays out a graph of primitives.
Plan make_plan(const Graph& graph, const PlanOptions& options = {});

/// The launches in order, with their kernels, buffers and refusals.
std::string to_text(const Plan& plan);

}  // namespace primfuse
