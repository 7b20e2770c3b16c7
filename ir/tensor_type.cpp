#include "ir/tensor_type.h"

namespace primfuse {

Dim element_count(const Shape& shape) {
  Dim count = 1;
  for (const Dim& extent : shape) count *= extent;
  return count;
}

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

std::optional<Ints> constant_values(const std::vector<Dim>& dims) {
  Ints values;
  for (const Dim& dim : dims) {
    const auto value = dim.constant();
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  return values;
}

Shape to_shape(const Ints& values) { return {values.begin(), values.end()}; }

std::string to_text(const Shape& shape) { return fmt::format("[{}]", joined(shape)); }
std::string to_text(const TensorType& type) { return fmt::format("{}{}", type.dtype, to_text(type.shape)); }

}  // namespace primfuse
