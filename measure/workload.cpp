#include "measure/workload.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "aot/hints.h"

namespace primfuse {
namespace {

/// A large array repeats one random run, of a prime length so that its rows differ.
Array random_array(DType dtype, const Ints& shape, std::mt19937& random) {
  constexpr int64_t period = 65521;
  Array array(dtype, shape);
  for (int64_t i = 0; i < std::min(array.size(), period); ++i) {
    const double unit = (static_cast<double>(random()) + 1) / (static_cast<double>(std::mt19937::max()) + 1);
    array.set(i, Scalar::real(is_real(dtype) ? unit : std::round(unit)));
  }
  const std::span<std::byte> bytes = array.bytes();
  const size_t run = period * byte_size(dtype);
  for (size_t start = run; start < bytes.size(); start += run)
    std::copy_n(bytes.begin(), std::min(run, bytes.size() - start), bytes.begin() + start);
  return array;
}

bool reals_agree(const Array& actual, const Array& expected) {
  double largest = 0;
  double error = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    const double got = actual.at(i).as_real();
    const double want = expected.at(i).as_real();
    if (got == want || (std::isnan(got) && std::isnan(want))) {
      if (std::isfinite(want)) largest = std::max(largest, std::abs(want));
      continue;
    }
    if (!std::isfinite(got) || !std::isfinite(want)) return false;
    largest = std::max(largest, std::abs(want));
    error = std::max(error, std::abs(got - want));
  }
  const DType dtype = expected.dtype();
  const double tolerance = dtype == DType::f64   ? 1e-10
                           : dtype == DType::f32 ? 1e-4
                           : dtype == DType::f16 ? 4e-3
                                                 : 3e-2;
  return error <= tolerance * largest;
}

}  // namespace

Workload make_workload(Plan plan, const std::vector<std::optional<Array>>& given, const DimValues& hints) {
  DimValues known;
  for (size_t i = 0; i < given.size(); ++i) {
    const Shape& shape = plan.inputs[i].type.shape;
    for (size_t axis = 0; given[i] && axis < std::min(shape.size(), given[i]->shape().size()); ++axis) {
      if (const Atom* symbol = shape[axis].atom()) known.emplace(symbol->name, given[i]->shape()[axis]);
    }
  }
  known.insert(hints.begin(), hints.end());
  Workload workload{std::move(plan)};
  workload.dims = hint_for_each_dim(workload.plan, known);
  std::mt19937 random(1);
  for (size_t i = 0; i < given.size(); ++i) {
    const TensorType& type = workload.plan.inputs[i].type;
    Ints shape;
    for (const Dim& extent : type.shape) shape.push_back(evaluate(extent, workload.dims));
    workload.inputs.push_back(given[i] ? *given[i] : random_array(type.dtype, shape, random));
  }
  return workload;
}

bool results_agree(const std::vector<Array>& actual, const std::vector<Array>& expected) {
  return std::ranges::equal(actual, expected, [](const Array& got, const Array& want) {
    return got == want || (is_real(want.dtype()) && got.type() == want.type() && reals_agree(got, want));
  });
}

}  // namespace primfuse
