#pragma once

#include <Halide.h>

#include <string>

#include "generators/compose.h"
#include "schedules/cpu/tiling.h"

namespace primfuse {

/// The runtime's worker goes where Halide passes its user context, so tasks get their own.
inline constexpr const char* worker_name = "__user_context";
/// Of the argument that points to one of a kernel's buffers.
inline std::string buffer_name(int buffer) { return "pointer" + std::to_string(buffer); }

/// Gathers scheduled pipelines of one kernel into one function that takes plain pointers and sizes, and
/// needs nothing of Halide's runtime. It runs the first pipeline whose guards hold and that does not decline.
class KernelModule {
 public:
  KernelModule(const Kernel& kernel, const std::string& symbol, const Halide::Target& target);

  /// `version` is what was composed. A pipeline that is `checked` keeps Halide's assertions, and
  /// declines where one fails.
  void add(const ComposedKernel& composed, const Version& version, bool checked);
  /// A body that is written in terms of the function's arguments. `loops` is for text().
  void add(const Halide::Expr& guard, const Halide::Internal::Stmt& body,
           const Halide::Internal::Stmt& loops);

  Halide::Module finish() &&;
  /// The loop nests added so far, under their guards.
  const std::string& text() const { return text_; }

 private:
  struct Choice {
    Halide::Expr guard;
    std::string function;
  };

  std::string next_name() const;
  void add_choice(const Halide::Expr& guard, const Halide::Internal::Stmt& loops);

  std::string symbol_;
  Halide::Module module_;
  std::vector<Halide::Internal::LoweredArgument> arguments_;
  std::vector<Choice> choices_;
  std::string text_;
};

/// Whether each is above 0.
Halide::Expr guards_hold(const std::vector<Dim>& guards, const Sizes& sizes);

/// Rewrites a lowered pipeline so that it takes plain pointers, and calls runtime/kernel_abi.h where it would
/// call Halide's runtime.
Halide::Internal::Stmt detached(const Halide::Internal::Stmt& body, const ComposedKernel& composed,
                                const Kernel& kernel);

/// Lowers a composed kernel with Halide's own calling convention. Code that is added to a parallel task
/// afterwards may use the kernel's sizes.
Halide::Module lower_pipeline(const ComposedKernel& composed, const std::string& name,
                              const Halide::Target& target);

}  // namespace primfuse
