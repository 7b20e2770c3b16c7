#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/dim.h"
#include "ir/dtype.h"

namespace primfuse {

using Ints = std::vector<int64_t>;
/// Positions of axes, counted from 0 at the outermost.
using Axes = std::vector<int>;
using Shape = std::vector<Dim>;

inline constexpr int max_rank = 16;

struct TensorType {
  DType dtype = DType::f32;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  bool operator==(const TensorType&) const = default;
};

Dim element_count(const Shape& shape);
/// The distance between neighbours along each axis of a dense row-major tensor.
Shape dense_strides(const Shape& shape);
/// The values, if all are constants.
std::optional<Ints> constant_values(const std::vector<Dim>& dims);
Shape to_shape(const Ints& values);

/// The axes [first, last) of a shape.
inline Shape subshape(const Shape& shape, size_t first, size_t last) {
  return {shape.begin() + first, shape.begin() + last};
}

template <typename T>
std::vector<T> concatenated(std::vector<T> front, const std::vector<T>& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

/// `[n, 768]`
std::string to_text(const Shape& shape);
/// `f32[n, 768]`
std::string to_text(const TensorType& type);

}  // namespace primfuse
