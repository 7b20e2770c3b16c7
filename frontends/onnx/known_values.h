#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ir/graph.h"

// ONNX passes shapes, axes and the like as tensors. A size that the data decides becomes a found dim. All
// else the compiler must know: where it cannot, these throw an Error that names the operand by `role` ("the
// axes") and gives the flag that helps.

namespace primfuse {

/// The elements of an integer scalar or vector. One that is found may not be below `least`.
std::vector<Dim> dims_in(Tensor x, std::string_view role, int64_t least = 0);
/// The same for the starts or ends of a slice, which may lie any distance beyond an axis.
std::vector<Dim> bounds_in(Tensor x, std::string_view role);
/// The elements of an integer scalar or vector, which must be constants.
Ints known_integers(Tensor x, std::string_view role);
/// Empty for an input that is left out.
std::optional<Ints> known_integers(const std::optional<Tensor>& x, std::string_view role);
/// The only element of an integer scalar or vector, as the functions above give it.
Dim dim_in(Tensor x, std::string_view role);
int64_t known_integer(Tensor x, std::string_view role);
/// n, if `start` is one integer that is data, and `end` is computed as start + n.
std::optional<Dim> known_distance(Tensor start, Tensor end);
/// The elements of x, if they follow from constants.
std::optional<Array> known_value(Tensor x);
/// The only element of x.
Scalar known_scalar(Tensor x, std::string_view role);

}  // namespace primfuse
