#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ir/graph.h"

// ONNX passes shapes, axes and the like as tensors, whose elements the compiler must know. Where it cannot,
// these throw an Error that names the operand by `role` ("the shape") and gives the flag that helps.

namespace primfuse {

/// The elements of an integer scalar or vector, which may depend on dims.
std::vector<Dim> known_dims(Tensor x, std::string_view role);
/// The same, where they may not.
Ints known_integers(Tensor x, std::string_view role);
/// Empty for an input that is left out.
std::optional<Ints> known_integers(const std::optional<Tensor>& x, std::string_view role);
/// The only element of an integer scalar or vector, as the functions above give it.
Dim known_dim(Tensor x, std::string_view role);
int64_t known_integer(Tensor x, std::string_view role);
/// The elements of a short vector.
std::vector<double> known_reals(Tensor x, std::string_view role);
/// The only element of x.
Scalar known_scalar(Tensor x, std::string_view role);

}  // namespace primfuse
