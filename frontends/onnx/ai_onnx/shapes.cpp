#include <algorithm>

#include "decomp/axes.h"
#include "frontends/onnx/ai_onnx/families.h"
#include "frontends/onnx/known_values.h"

namespace primfuse {
namespace {

ModelValues identity_v1(const OnnxNode& n) { return {n.any_input(0)}; }

Tensor shape_v15(const OnnxNode& n) {
  const Tensor x = n.input(0);
  const int64_t start = n.integer("start", 0);
  const int64_t end = n.integer("end", x.rank());
  const Tensor whole = call("shape", x);
  return start == 0 && end == x.rank() ? whole : call("slice", whole, Ints{0}, Ints{start}, Ints{end});
}

/// From its range, or from a check such as the one that each tensor's extents have.
bool known_at_least(const Constraints& shapes, const Dim& extent, int64_t least) {
  return provably_at_most(least, extent) ||
         std::ranges::any_of(shapes.checks(), [&](const Constraint& check) {
           return check.kind == Constraint::Kind::at_most && check.a.constant() >= least && check.b == extent;
         });
}

/// 1 where the value, which is not negative, is 0, and otherwise 0.
Dim is_zero(const Dim& value) { return 1 - min(value, 1); }

/// An extent that divides the count of x is special only if x is empty. It stays as it is, and such a call is
/// checked, since a choice in every shape of a transformer would hide which of them are equal.
bool divides_count(const Dim& extent, Tensor x) {
  return !extent.constant() && exact_quotient(element_count(x.shape()), extent);
}

Dim with_zero_copied(Tensor x, const Dim& extent, int axis, const Shape& asked) {
  Constraints& shapes = x.graph().constraints();
  if (provably_different(extent, 0) || known_at_least(shapes, extent, 1)) return extent;
  if (axis >= x.rank()) {
    shapes.require_at_most(1, max(extent, -extent), "a 0 at axis {} of {} copies an axis that {} lacks", axis,
                           asked, x.type());
    return extent;
  }
  Dim copied = x.dim(axis);
  if (extent == 0 || extent == copied) return copied;
  if (divides_count(extent, x)) {
    shapes.require_at_most(min(copied, 1), extent,
                           "cannot reshape an empty {} to {}, where a 0 copies axis {}", x.type(), asked,
                           axis);
    return extent;
  }
  if (known_at_least(shapes, extent, 0)) return max(extent, is_zero(extent) * copied);
  return extent + is_zero(max(extent, -extent)) * copied;
}

/// The target of a Reshape of x, in which each dynamic extent that may turn out to be 0 or -1 has become what
/// it then stands for. What ONNX calls invalid becomes a check at entry. A constant -1 stays.
Shape resolved_target(Tensor x, Shape target, bool allow_zero) {
  Constraints& shapes = x.graph().constraints();
  const Shape asked = shapes.canonical(target);
  const bool infers = std::ranges::count(asked, -1) != 0;
  const int rank = static_cast<int>(asked.size());

  Shape is_inferred(rank, 0);
  Dim inferred_count = 0;
  Dim given_count = 1;
  for (int axis = 0; axis < rank; ++axis) {
    const Dim& extent = asked[axis];
    target[axis] = allow_zero ? extent : with_zero_copied(x, extent, axis, asked);
    if (extent == -1) continue;
    if (!infers && !divides_count(extent, x) && !known_at_least(shapes, extent, 0)) {
      shapes.require_at_most(-1, extent, "the shape {} has an extent below -1", asked);
      is_inferred[axis] = max(-extent, 0);
      inferred_count += is_inferred[axis];
    }
    given_count *= is_inferred[axis] == 0 ? target[axis] : max(target[axis], is_inferred[axis]);
  }

  shapes.require_at_most(inferred_count, 1, "only one extent of {} may be -1", asked);
  if (infers || inferred_count != 0) {
    shapes.require_at_most(infers ? 1 : inferred_count, given_count,
                           "cannot reshape {} to {}: beside an extent of 0, -1 could be anything", x.type(),
                           asked);
  }
  for (int axis = 0; axis < rank; ++axis) {
    if (is_inferred[axis] == 0) continue;
    target[axis] = max(target[axis], is_inferred[axis] * floor_div(element_count(x.shape()), given_count));
  }
  return target;
}

Tensor reshaped(const OnnxNode& n, bool allow_zero) {
  const Tensor x = n.input(0);
  return as_shape(x, resolved_target(x, dims_in(n.input(1), "the shape", -1), allow_zero));
}

Tensor reshape_v5(const OnnxNode& n) { return reshaped(n, false); }
Tensor reshape_v14(const OnnxNode& n) { return reshaped(n, n.flag("allowzero", false)); }

/// Always a matrix: `axis` is where the columns start, and may be the rank.
Tensor flatten_v1(const OnnxNode& n) {
  const Tensor x = n.input(0);
  const int64_t axis = n.integer("axis", 1);
  const int cut = axis == x.rank() ? x.rank() : resolve_axis(axis, x.rank());
  const Shape matrix = {element_count(subshape(x.shape(), 0, cut)),
                        element_count(subshape(x.shape(), cut, x.rank()))};
  return as_shape(x, matrix);
}

/// Both ways: the given shape may have a 1 where the input has not.
Tensor expand_v8(const OnnxNode& n) {
  const Tensor x = n.input(0);
  return call("expand", x, broadcast_shapes(n.graph(), x.shape(), dims_in(n.input(1), "the shape")));
}

Tensor transpose_v1(const OnnxNode& n) {
  Ints reversed;
  for (int axis = n.input(0).rank() - 1; axis >= 0; --axis) reversed.push_back(axis);
  return call("transpose", n.input(0), n.optional_integers("perm").value_or(reversed));
}

/// Each dynamic extent may turn out to be 1.
Ints axes_of_extent_one(const OnnxNode& n) {
  const Shape shape = n.input(0).shape();
  Ints axes;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const Dim& extent = shape[axis];
    const auto is_one = [&] {
      return n.decide(
          {axis, call("equal", call_in(n.graph(), "full", Shape{}, extent, DType::i64), 1),
           fmt::format(
               "without axes, the result's rank changes if {} is 1; pin it with --dim to compile for that",
               extent),
           /*may_assume_no=*/true});
    };
    if (extent != 1 && (provably_different(extent, 1) || !is_one())) continue;
    axes.push_back(axis);
    // The later forks lie within this answer's branch, which is to know of it too.
    n.graph().constraints().require_equal(extent, 1, "squeezes axis {}", axis);
  }
  return axes;
}

/// Unlike the rule, ONNX does not let a listed axis stay, and an empty list drops nothing.
Tensor squeezed(const OnnxNode& n, std::optional<Ints> axes) {
  const Tensor x = n.input(0);
  if (!axes) axes = axes_of_extent_one(n);
  for (const int64_t axis : *axes) {
    x.graph().constraints().require_equal(x.dim(resolve_axis(axis, x.rank())), 1,
                                          "needs axis {} of {} to have the extent 1", axis, x.type());
  }
  return axes->empty() ? x : call("squeeze", x, *axes);
}

Tensor squeeze_v1(const OnnxNode& n) { return squeezed(n, n.optional_integers("axes")); }

Tensor squeeze_v13(const OnnxNode& n) { return squeezed(n, known_integers(n.optional_input(1), "the axes")); }

/// ONNX counts all axes in the result, in any order. The rule agrees once they ascend.
Tensor unsqueezed(Tensor x, const Ints& axes) {
  Ints ascending;
  for (const int64_t axis : axes) ascending.push_back(resolve_axis(axis, x.rank() + std::ssize(axes)));
  std::ranges::sort(ascending);
  if (std::ranges::adjacent_find(ascending) != ascending.end()) {
    fail("needs each axis once, got [{}]", joined(axes));
  }
  return call("unsqueeze", x, ascending);
}

Tensor unsqueeze_v1(const OnnxNode& n) { return unsqueezed(n.input(0), n.integers("axes")); }
Tensor unsqueeze_v13(const OnnxNode& n) {
  return unsqueezed(n.input(0), known_integers(n.input(1), "the axes"));
}

}  // namespace

void add_shape_importers(Importers& ops) {
  ops.add("Identity", since(1), inputs(1), identity_v1);
  ops.add("Size", since(1), inputs(1), same_as("numel"));
  ops.add("Shape", since(1), inputs(1), same_as("shape"));
  ops.add("Shape", since(15), inputs(1), shape_v15);
  ops.add("Reshape", since(5), inputs(2), reshape_v5);
  ops.add("Reshape", since(14), inputs(2), reshape_v14);
  ops.add("Flatten", since(1), inputs(1), flatten_v1);
  ops.add("Expand", since(8), inputs(2), expand_v8);
  ops.add("Transpose", since(1), inputs(1), transpose_v1);
  ops.add("Squeeze", since(1), inputs(1), squeeze_v1);
  ops.add("Squeeze", since(13), inputs(1, 2), squeeze_v13);
  ops.add("Unsqueeze", since(1), inputs(1), unsqueeze_v1);
  ops.add("Unsqueeze", since(13), inputs(1, 2), unsqueeze_v13);
}

}  // namespace primfuse
