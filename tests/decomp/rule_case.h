#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

// Standard rules, each with a float64 reference that shares no code with it. A case is one graph over the
// dims `rows` and `cols`, so that whatever runs graphs can compile it once and check it at many sizes.

namespace primfuse {

struct RuleCase {
  /// A tensor as the reference sees it, in row-major order.
  struct Values {
    Ints shape;
    std::vector<double> data;
  };

  /// Elements are drawn evenly from [low, high], less what the dtype cannot hold.
  struct Input {
    double low, high;
    bool is_vector = false;  ///< Of the shape [cols], not [rows, cols].
  };

  /// An error of `ulps` units in the last place of max(|reference|, floor), in the type that is computed in.
  /// A half result may also be one of its own units off. Integers must be exact.
  struct Tolerance {
    double ulps = 0;
    double floor = 0;
  };

  using Build = std::function<Tensor(const Tensors&)>;
  using Reference = std::function<Values(const std::vector<Values>&)>;

  std::string name;
  std::vector<DType> dtypes;  ///< All inputs have one of these.
  std::vector<Input> inputs;
  Build build;  ///< Appends composites.
  Reference reference;
  Tolerance tolerance;
  int64_t least_extent = 0;            ///< Of rows and cols.
  std::optional<DType> only_compiled;  ///< If set, the other dtypes are evaluated but not compiled.

  /// The graph of composites, with one output.
  Graph graph(DType dtype, const Dim& rows = Dim::symbol("rows"),
              const Dim& cols = Dim::symbol("cols")) const;
  /// Adds the case to a graph, with inputs of its own.
  void add_output(Graph& graph, DType dtype, const Dim& rows, const Dim& cols) const;
  /// The same for the same arguments.
  std::vector<Array> random_inputs(DType dtype, int64_t rows, int64_t cols) const;
  testing::AssertionResult accepts(const std::vector<Array>& arrays, const Array& result) const;
};

const std::vector<RuleCase>& rule_cases();

/// For INSTANTIATE_TEST_SUITE_P.
inline std::string rule_case_name(const testing::TestParamInfo<RuleCase>& info) { return info.param.name; }
inline std::ostream& operator<<(std::ostream& out, const RuleCase& rule) { return out << rule.name; }

}  // namespace primfuse
