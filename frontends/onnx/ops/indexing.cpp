
#include "decomp/axes.h"
#include "decomp/elementwise/elementwise.h"
#include "decomp/rules.h"
#include "decomp/shapes/shapes.h"
#include "frontends/onnx/importers.h"
#include "frontends/onnx/known_values.h"

namespace primfuse {
namespace {

Tensor gather_v1(const OnnxNode& n) { return call("gather", n.input(0), n.input(1), n.integer("axis", 0)); }
Tensor concat_v4(const OnnxNode& n) { return call("concat", n.inputs(), n.integer("axis")); }

Tensor slice_v1(const OnnxNode& n) {
  const Ints starts = n.integers("starts");
  const Ints axes = n.optional_integers("axes").value_or(axis_run(0, starts.size()));
  return call("slice", n.input(0), axes, starts, n.integers("ends"));
}

/// The composite that gives x, if it is this rule's.
std::optional<Tensor> call_behind(Tensor x, std::string_view rule) {
  if (!x.node().is<Result>()) return std::nullopt;
  const auto* call = x.operand(0).producer_as<Composite>();
  return call && call->rule == rule ? std::optional(x.operand(0)) : std::nullopt;
}

Tensor beneath_reshapes(Tensor x) {
  for (const std::string_view rule : {"reshape", "squeeze", "unsqueeze"}) {
    if (const auto call = call_behind(x, rule)) return beneath_reshapes(call->operand(0));
  }
  return x;
}

/// The n of `x[i : i + n]`, where the one start is data.
std::optional<Dim> fixed_length(Tensor start, Tensor end) {
  const auto sum = call_behind(beneath_reshapes(end), "add");
  if (start.sizes() || element_count(start.shape()) != 1 || !sum || sum->node().operands.size() != 2)
    return std::nullopt;
  for (const int side : {0, 1}) {
    const auto length = sum->operand(1 - side).data();
    if (length && length->size() == 1 &&
        beneath_reshapes(sum->operand(side)).same_as(beneath_reshapes(start)))
      return length->front();
  }
  return std::nullopt;
}

/// Where ONNX would give fewer elements, an index is out of range.
Tensor slice_from_data(Tensor x, Tensor start, const Dim& length, int64_t axis) {
  const Tensor first = cast(reshape(start, {}), DType::i64);
  const Tensor ends_before_it_starts = logical_and(less_than(first, 0), greater_equal(first + length, 0));
  return gather(x, where(ends_before_it_starts, max_extent, first) + arange(x.graph(), 0, length), axis);
}

Tensor slice_v10(const OnnxNode& n) {
  const Tensor x = n.input(0);
  if (const auto length = fixed_length(n.input(1), n.input(2))) {
    const Ints axes = known_integers(n.optional_input(3), "the axes").value_or(Ints{0});
    if (axes.size() == 1 && known_integers(n.optional_input(4), "the steps").value_or(Ints{1}) == Ints{1})
      return slice_from_data(x, n.input(1), *length, axes[0]);
  }
  std::vector<Dim> starts = known_dims(n.input(1), "the starts");
  const std::vector<Dim> ends = known_dims(n.input(2), "the ends");
  const Ints axes = known_integers(n.optional_input(3), "the axes").value_or(axis_run(0, starts.size()));
  const Ints steps = known_integers(n.optional_input(4), "the steps").value_or(Ints(starts.size(), 1));
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size()) {
    fail("needs as many ends, axes and steps as starts, got {}, {} and {} for {}", ends.size(), axes.size(),
         steps.size(), starts.size());
  }
  for (size_t i = 0; i < starts.size(); ++i) {
    // Going backwards from before the first element, Python takes nothing and ONNX starts at that element.
    if (steps[i] < 0 && !provably_at_most(-1, starts[i])) {
      starts[i] = max(starts[i], -x.dim(resolve_axis(axes[i], x.rank())));
    }
  }
  return call("slice", x, axes, starts, ends, steps);
}

Tensors present(const Graph::Results& results) {
  Tensors tensors;
  for (const std::optional<Tensor>& result : results) tensors.push_back(result.value());
  return tensors;
}

Tensors split_evenly(const OnnxNode& n) {
  return present(call_all("split_with_num", n.input(0), n.output_count(), n.integer("axis", 0)));
}

Tensors split_into(const OnnxNode& n, const std::vector<Dim>& extents) {
  if (std::ssize(extents) != n.output_count()) {
    fail("needs an extent for each of its {} outputs, got {}", n.output_count(), extents);
  }
  for (const Dim& extent : extents) {
    n.graph().constraints().require_at_most(0, extent, "cannot split {} into {}", n.input(0).type(), extents);
  }
  return present(call_all("split", n.input(0), extents, n.integer("axis", 0)));
}

Tensors split_v2(const OnnxNode& n) {
  return n.has("split") ? split_into(n, to_shape(n.integers("split"))) : split_evenly(n);
}

Tensors split_v13(const OnnxNode& n) {
  const auto extents = n.optional_input(1);
  return extents ? split_into(n, known_dims(*extents, "the split")) : split_evenly(n);
}

/// With `num_outputs`, the last piece may be shorter than the others.
Tensors split_v18(const OnnxNode& n) {
  if (n.optional_input(1) || !n.has("num_outputs")) return split_v13(n);
  const int count = n.output_count();
  if (n.integer("num_outputs") != count) {
    fail("num_outputs is {}, but the node has {} outputs", n.integer("num_outputs"), count);
  }
  const Tensor x = n.input(0);
  const Dim extent = x.dim(resolve_axis(n.integer("axis", 0), x.rank()));
  std::vector<Dim> extents(count, ceil_div(extent, count));
  extents.back() = extent - extents.front() * (count - 1);
  return split_into(n, extents);
}

}  // namespace

void add_indexing_importers(Importers& ops) {
  ops.add("Gather", since(1), inputs(2), gather_v1);
  ops.add("Concat", since(4), inputs(1, any_number), concat_v4);
  ops.add("Slice", since(1), inputs(1), slice_v1);
  ops.add("Slice", since(10), inputs(3, 5), slice_v10);
  ops.add("Split", since(2), inputs(1), split_v2);
  ops.add("Split", since(13), inputs(1, 2), split_v13);
  ops.add("Split", since(18), inputs(1, 2), split_v18);
}

}  // namespace primfuse
