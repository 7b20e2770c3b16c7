#pragma once

#include "passes/plan/plan.h"

namespace primfuse {

/// Gives each dot whose second operand is a constant a packed copy of it. The layout,
/// [other axes][panel][contracted axes][panel_width], is the same for every CPU, so that a library with
/// several variants holds its weights once. A narrow matrix that padding would blow up stays in plain rows.
class Packer {
 public:
  /// Finds what these kernels will pack.
  Packer(const Graph& graph, const std::vector<BoundKernel>& kernels);

  /// Makes a dot read its packed copy. So does a gather from the same matrix, as of a tied embedding.
  void pack(Plan& plan, Kernel& kernel, Launch& launch) const;

  struct Matrices;

 private:
  std::vector<std::shared_ptr<const Matrices>> single_matrices_;
};

}  // namespace primfuse
