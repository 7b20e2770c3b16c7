#pragma once

#include <string_view>
#include <vector>

#include "aot/run/executable.h"

namespace primfuse {

/// This CPU alone, unless PRIMFUSE_TEST_ON_GPU is set.
Target test_target();
/// For that target, and under one name so that tests share the cache. A warning fails the test.
CompileOptions test_options();

/// A model that is compiled once and then runs at any size.
class Compiled {
 public:
  /// The graph may call the standard rules.
  explicit Compiled(const Graph& graph, const CompileOptions& options = test_options());
  explicit Compiled(const Program& program, const CompileOptions& options = test_options());
  /// From .pf source.
  explicit Compiled(std::string_view text, const CompileOptions& options = test_options());

  /// All outputs. Throws Error if the library returns one.
  std::vector<Array> run(const std::vector<Array>& inputs, pf_options options = {}) const;
  /// The first output.
  template <typename... Arrays>
  Array operator()(const Arrays&... inputs) const {
    return run({inputs...}).at(0);
  }

  const Executable& executable() const { return executable_; }

 private:
  Executable executable_;
};

}  // namespace primfuse
