#include "decomp/operands.h"

#include <algorithm>
#include <set>

#include "decomp/axes.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

Tensor with_shape(Tensor x, const Shape& shape, const Constraints::Message& message) {
  if (x.rank() != std::ssize(shape)) fail("{}", message());
  for (int axis = 0; axis < x.rank(); ++axis)
    x.graph().constraints().require(Constraint::Kind::equal, shape[axis], x.dim(axis), message);
  return x;
}

}  // namespace

Tensor require_rank(Tensor x, int rank, std::string_view role) {
  if (x.rank() != rank) fail("{} must be {}-D, got {}", role, rank, x.type());
  return x;
}

Tensor require_integer(Tensor x, std::string_view role) {
  if (!is_integer(x.dtype())) fail("{} must hold integers, got {}", role, x.type());
  return x;
}

Tensor require_shape(Tensor x, const Shape& shape, std::string_view role) {
  return with_shape(x, shape,
                    [&] { return fmt::format("{} must have the shape {}, got {}", role, shape, x.type()); });
}

Tensor require_shape_of(Tensor x, Tensor other, std::string_view role) {
  return with_shape(x, other.shape(), [&] {
    return fmt::format("{} must have the shape of {}, got {}", role, other.type(), x.type());
  });
}

TensorLike as_lone_value(const TensorLike& value) {
  const Tensor* x = value.tensor();
  return x && x->shape() == Shape{1} ? prim::reshape(*x, {}) : value;
}

void require_distinct(const Ints& axes, int rank) {
  std::set<int> seen;
  for (const int64_t axis : axes) {
    if (!seen.insert(resolve_axis(axis, rank)).second) fail("the axis {} is listed twice", axis);
  }
}

void require_choice(std::string_view role, std::string_view value,
                    std::initializer_list<std::string_view> choices) {
  if (std::ranges::count(choices, value) == 0)
    fail("{} must be {}, got {}", role, joined(choices, " or "), quoted_text(value));
}

bool has_channels_last(std::string_view data_format) {
  require_choice("data_format", data_format,
                 {"NCHW", "NHWC", "NCDHW", "NDHWC", "NCW", "NWC", "NCL", "NLC", "NC", "AnyLayout"});
  return data_format.ends_with('C') && data_format != "NC";
}

}  // namespace primfuse
