#include "tests/decomp/rule_case.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace primfuse {
namespace {

double last_place_of_one(DType dtype) {
  return dtype == DType::f64   ? 0x1p-52
         : dtype == DType::f32 ? 0x1p-23
         : dtype == DType::f16 ? 0x1p-10
                               : 0x1p-7;
}

bool is_close(double got, double want, DType dtype, RuleCase::Tolerance tolerance) {
  if (!is_real(dtype)) return got == std::trunc(want);
  if (std::isnan(want)) return std::isnan(got);
  if (got == Scalar::real(want, dtype).as_real()) return true;
  const double relative = tolerance.ulps * last_place_of_one(compute_type(dtype)) +
                          (is_half(dtype) ? last_place_of_one(dtype) : 0);
  const double subnormal_step = dtype == DType::f16 ? 0x1p-24 : 0;
  return std::isfinite(want) &&
         std::abs(got - want) <= relative * std::max(std::abs(want), tolerance.floor) + subnormal_step;
}

}  // namespace

Graph RuleCase::graph(DType dtype, const Dim& rows, const Dim& cols) const {
  Graph result(name);
  add_output(result, dtype, rows, cols);
  return result;
}

void RuleCase::add_output(Graph& graph, DType dtype, const Dim& rows, const Dim& cols) const {
  Tensors operands;
  for (const Input& input : inputs) {
    const Shape shape = input.is_vector ? Shape{cols} : Shape{rows, cols};
    operands.push_back(graph.input(fmt::format("x{}", graph.inputs().size()), {dtype, shape}));
  }
  graph.output(fmt::format("y{}", graph.outputs().size()), build(operands));
}

std::vector<Array> RuleCase::random_inputs(DType dtype, int64_t rows, int64_t cols) const {
  std::mt19937 random(rows * 1009 + cols);
  std::vector<Array> arrays;
  for (const Input& input : inputs) {
    Array& array = arrays.emplace_back(dtype, input.is_vector ? Ints{cols} : Ints{rows, cols});
    std::uniform_real_distribution<double> draw(std::max(input.low, Scalar::lowest(dtype).as_real()),
                                                std::min(input.high, Scalar::highest(dtype).as_real()));
    for (int64_t i = 0; i < array.size(); ++i) {
      const double value = draw(random);
      array.set(i, Scalar::real(is_real(dtype) ? value : std::round(value)));
    }
  }
  return arrays;
}

testing::AssertionResult RuleCase::accepts(const std::vector<Array>& arrays, const Array& result) const {
  std::vector<Values> operands;
  for (const Array& array : arrays) {
    Values& values = operands.emplace_back(Values{array.shape(), {}});
    for (int64_t i = 0; i < array.size(); ++i) values.data.push_back(array.at(i).as_real());
  }
  const Values expected = reference(operands);
  const auto failure = [&] {
    return testing::AssertionFailure() << name << " of " << to_text(arrays[0].type());
  };
  if (result.shape() != expected.shape) {
    return failure() << fmt::format(" is {}, not [{}]", result.type(), joined(expected.shape));
  }
  for (int64_t i = 0; i < result.size(); ++i) {
    if (is_close(result.at(i).as_real(), expected.data[i], result.dtype(), tolerance)) continue;
    return failure() << fmt::format(" has {} at {}, not {}", result.at(i), i, expected.data[i]);
  }
  return testing::AssertionSuccess();
}

}  // namespace primfuse
