#pragma once

#include <Halide.h>

#include <vector>

namespace primfuse {

/// The inner stages of the reduce and dot generators, for a schedule to place. Each is over the result's
/// Vars too. In order: partial, total, the tree, and the result.
struct ReductionStages {
  Halide::Var lane{"lane"};
  /// The block along the first reduced dimension, then the other reduced dimensions unless
  /// one block holds them too.
  std::vector<Halide::Var> block_vars;

  /// One block, for each of lanes * vectors. Its update runs over `steps`.
  Halide::Func partial;
  Halide::RDom steps;

  /// All blocks, for each lane. Undefined if there is one lane and one block. It has an update over
  /// `blocks`, then one over `tail`, each only where that is defined.
  Halide::Func total;
  Halide::RDom blocks, tail;

  /// Each has half the lanes of the one before, down to two.
  std::vector<Halide::Func> tree;
};

/// The reduce and dot generators are these too.
struct HasStages {
  virtual ~HasStages() = default;
  ReductionStages stages;  ///< Once the pipeline is built.
};

}  // namespace primfuse
