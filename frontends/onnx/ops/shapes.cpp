#include <algorithm>

#include "decomp/axes.h"
#include "decomp/rules.h"
#include "frontends/onnx/importers.h"
#include "frontends/onnx/known_values.h"
#include "frontends/onnx/ops/reshape_target.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

Tensor identity_v1(const OnnxNode& n) { return n.input(0); }
Tensor size_v1(const OnnxNode& n) { return prim::full(n.graph(), {}, element_count(n.input(0).shape())); }

Tensor shape_v15(const OnnxNode& n) {
  const Tensor x = n.input(0);
  const int64_t start = n.integer("start", 0);
  const int64_t end = n.integer("end", x.rank());
  const Tensor whole = call("shape", x);
  return start == 0 && end == x.rank() ? whole : call("slice", whole, Ints{0}, Ints{start}, Ints{end});
}

Tensor reshaped(const OnnxNode& n, bool allow_zero) {
  const Tensor x = n.input(0);
  return call("reshape", x, resolved_target(x, known_dims(n.input(1), "the shape"), allow_zero),
              arg("allow_zero") = true);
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
  return call("reshape", x, matrix, arg("allow_zero") = true);
}

/// Both ways: the given shape may have a 1 where the input has not.
Tensor expand_v8(const OnnxNode& n) {
  const Tensor x = n.input(0);
  return call("expand", x, broadcast_shapes(n.graph(), x.shape(), known_dims(n.input(1), "the shape")));
}

Tensor transpose_v1(const OnnxNode& n) {
  Ints reversed;
  for (int axis = n.input(0).rank() - 1; axis >= 0; --axis) reversed.push_back(axis);
  return call("transpose", n.input(0), n.optional_integers("perm").value_or(reversed));
}

/// The result's rank is fixed at compile time, so no dynamic extent may turn out to be 1.
Tensor squeeze_all(Tensor x) {
  for (const Dim& extent : x.shape()) {
    if (extent == 1 || provably_different(extent, 1)) continue;
    x.graph().constraints().require_at_most(
        1, max(extent - 1, 1 - extent),
        "without axes, the result's rank changes if {} is 1; pin it with --dim to compile for that", extent);
  }
  return call("squeeze", x);
}

/// Unlike the rule, ONNX does not let a listed axis stay, and an empty list drops nothing.
Tensor squeezed(Tensor x, const std::optional<Ints>& axes) {
  if (!axes) return squeeze_all(x);
  for (const int64_t axis : *axes) {
    x.graph().constraints().require_equal(x.dim(resolve_axis(axis, x.rank())), 1,
                                          "needs axis {} of {} to have the extent 1", axis, x.type());
  }
  return axes->empty() ? x : call("squeeze", x, *axes);
}

Tensor squeeze_v1(const OnnxNode& n) { return squeezed(n.input(0), n.optional_integers("axes")); }

Tensor squeeze_v13(const OnnxNode& n) {
  return squeezed(n.input(0), known_integers(n.optional_input(1), "the axes"));
}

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
  ops.add("Size", since(1), inputs(1), size_v1);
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
