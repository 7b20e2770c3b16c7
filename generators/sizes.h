#pragma once

#include <Halide.h>

#include <string>
#include <utility>
#include <vector>

#include "passes/fusion/kernel.h"

namespace primfuse {

/// The sizes of a kernel, as arguments of its pipelines.
class Sizes {
 public:
  explicit Sizes(const Kernel& kernel);

  const std::vector<Halide::Param<int32_t>>& params() const { return params_; }
  Halide::Expr operator()(const Dim& dim, Halide::Type type = Halide::Int(32)) const;

  /// Names a count of at least 1 that a schedule works out from the sizes. It is one more argument of the
  /// pipeline, so Halide does not copy the formula into every bound.
  Halide::Expr derive(const std::string& name, const Halide::Expr& count);
  const std::vector<std::pair<Halide::Param<int32_t>, Halide::Expr>>& derived() const { return derived_; }

 private:
  std::vector<std::pair<Halide::Param<int32_t>, Halide::Expr>> derived_;
  std::vector<Halide::Param<int32_t>> params_;
};

}  // namespace primfuse
