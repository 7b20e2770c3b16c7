#pragma once

#include <Halide.h>

#include <string>

#include "generators/compose.h"
#include "schedules/tiling.h"

namespace primfuse {

/// Gathers scheduled pipelines of one kernel into one function that takes plain pointers and sizes, and
/// needs nothing of Halide's runtime. It runs the first pipeline whose guards hold and that does not decline.
class KernelModule {
 public:
  KernelModule(const Kernel& kernel, const std::string& symbol, const Halide::Target& target);

  /// `version` is what was composed. A pipeline that is `checked` keeps Halide's assertions, and
  /// declines where one fails.
  void add(const ComposedKernel& composed, const Version& version, bool checked);

  Halide::Module finish() &&;
  /// The loop nests added so far, under their guards.
  const std::string& text() const { return text_; }

 private:
  struct Choice {
    Halide::Expr guard;
    std::string function;
  };

  std::string symbol_;
  Halide::Module module_;
  std::vector<Halide::Internal::LoweredArgument> arguments_;
  std::vector<Choice> choices_;
  std::string text_;
};

/// Lowers a composed kernel with Halide's own calling convention.
Halide::Module lower_pipeline(const ComposedKernel& composed, const std::string& name,
                              const Halide::Target& target);

}  // namespace primfuse
