#pragma once

#include <Halide.h>

#include <functional>
#include <string>
#include <vector>

namespace primfuse::test {

/// This machine, and on x86 also the baseline, which has neither FMA nor F16C.
std::vector<Halide::Target> runnable_targets();

/// A vectorized loop that applies some expressions to arrays of one type.
class ElementwiseLoop {
 public:
  using Exprs = std::vector<Halide::Expr>;
  using Body = std::function<Exprs(const Exprs& operands)>;

  ElementwiseLoop(Halide::Type type, int arity, const Body& body, const Halide::Target& target,
                  int unroll = 1);

  /// One array for each expression. The operands hold `unroll` vectors at least.
  Halide::Realization operator()(const std::vector<Halide::Buffer<>>& operands);

  std::string assembly();

 private:
  std::vector<Halide::ImageParam> inputs_;
  Halide::Func output_;
  Halide::Target target_;
};

}  // namespace primfuse::test
