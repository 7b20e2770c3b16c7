#include <algorithm>

#include "decomp/axes.h"
#include "decomp/operands.h"
#include "frontends/onnx/ai_onnx/families.h"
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

/// Where ONNX would give fewer elements, an index is out of range.
Tensor slice_from_data(Tensor x, Tensor start, const Dim& length, int64_t axis) {
  const Tensor first = as_dtype(as_shape(start, {}), DType::i64);
  const Tensor reaches_the_end = call("greater_equal", call("add", first, length), 0);
  const Tensor ends_before_it_starts = call("logical_and", call("less_than", first, 0), reaches_the_end);
  const Tensor steps = call_in(x.graph(), "arange", 0, length);
  return call("gather", x, call("add", call("where", ends_before_it_starts, max_extent, first), steps), axis);
}

Tensor slice_v10(const OnnxNode& n) {
  const Tensor x = n.input(0);
  if (const auto length = known_distance(n.input(1), n.input(2))) {
    const Ints axes = known_integers(n.optional_input(3), "the axes").value_or(Ints{0});
    if (axes.size() == 1 && known_integers(n.optional_input(4), "the steps").value_or(Ints{1}) == Ints{1})
      return slice_from_data(x, n.input(1), *length, axes[0]);
  }
  std::vector<Dim> starts = bounds_in(n.input(1), "the starts");
  const std::vector<Dim> ends = bounds_in(n.input(2), "the ends");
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

Graph::Results split_evenly(const OnnxNode& n) {
  return call_all("split_with_num", n.input(0), n.output_count(), n.integer("axis", 0));
}

Graph::Results split_into(const OnnxNode& n, const std::vector<Dim>& extents) {
  if (std::ssize(extents) != n.output_count()) {
    fail("needs an extent for each of its {} outputs, got {}", n.output_count(), extents);
  }
  for (const Dim& extent : extents) {
    n.graph().constraints().require_at_most(0, extent, "cannot split {} into {}", n.input(0).type(), extents);
  }
  return call_all("split", n.input(0), extents, n.integer("axis", 0));
}

Graph::Results split_v2(const OnnxNode& n) {
  return n.has("split") ? split_into(n, to_shape(n.integers("split"))) : split_evenly(n);
}

Graph::Results split_v13(const OnnxNode& n) {
  const auto extents = n.optional_input(1);
  return extents ? split_into(n, dims_in(*extents, "the split")) : split_evenly(n);
}

/// With `num_outputs`, the last piece may be shorter than the others.
Graph::Results split_v18(const OnnxNode& n) {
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

Tensor tile_v6(const OnnxNode& n) {
  const Shape repeats = dims_in(n.input(1), "the repeats");
  if (std::ssize(repeats) != n.input(0).rank())
    fail("needs a count for each axis of {}, got {}", n.input(0).type(), repeats);
  return call("tile", n.input(0), repeats);
}

Import move_blocks(const char* rule) {
  return [rule](const OnnxNode& n) {
    return call(rule, n.input(0), n.integer("blocksize"),
                arg("block_major") = n.choice("mode", {"DCR", "CRD"}, "DCR") == "DCR");
  };
}

Tensor trilu_v14(const OnnxNode& n) {
  const auto k = n.optional_input(1);
  return call(n.flag("upper", true) ? "triu" : "tril", n.input(0), k ? ArgValue(as_shape(*k, {})) : 0);
}

/// A real depth is truncated.
Dim depth_of(const OnnxNode& n) {
  const Tensor depth = n.input(1);
  if (element_count(depth.shape()) != 1) fail("needs one value for the depth, got {}", depth.type());
  return dims_in(as_dtype(as_shape(depth, {}), DType::i64), "the depth").front();
}

Tensor one_hot_of(const OnnxNode& n, Tensor index, const Dim& depth) {
  const Tensor values = n.input(2);
  if (values.shape() != Shape{2}) fail("needs the two values [off, on], got {}", values.type());
  const Graph::Results off_and_on = call_all("split_with_num", values, 2);
  const Tensor is_on = call("one_hot", index, depth, n.integer("axis", -1), DType::boolean);
  return call("where", is_on, off_and_on[1], off_and_on[0]);
}

Tensor one_hot_v9(const OnnxNode& n) { return one_hot_of(n, as_dtype(n.input(0), DType::i64), depth_of(n)); }

/// From opset 11 on, a negative index counts from the end.
Tensor one_hot_v11(const OnnxNode& n) {
  const Tensor index = as_dtype(n.input(0), DType::i64);
  const Dim depth = depth_of(n);
  const Tensor wrapped = call("add", index, depth);
  return one_hot_of(n, call("where", call("less_than", index, 0), wrapped, index), depth);
}

Tensor gather_elements_v11(const OnnxNode& n) {
  return call("take_along_axis", n.input(0), n.input(1), n.integer("axis", 0));
}

Tensor gather_nd_v11(const OnnxNode& n) {
  return call("gather_nd", n.input(0), n.input(1), n.integer("batch_dims", 0));
}

Tensor reverse_sequence_v10(const OnnxNode& n) {
  const int64_t time = n.integer("time_axis", 0);
  const int64_t batch = n.integer("batch_axis", 1);
  if ((time != 0 && time != 1) || batch != 1 - time) {
    fail("needs the axes 0 and 1 for time and batch in either order, got {} and {}", time, batch);
  }
  return call("reverse_prefixes", n.input(0), n.input(1), time);
}

/// The node's reduction, as Paddle calls it.
std::string scatter_reduction(const OnnxNode& n) {
  const std::string name = n.choice("reduction", {"none", "add", "mul", "max", "min", "mean"}, "none");
  return name == "none" ? "assign" : name == "max" || name == "min" ? "a" + name : name;
}

/// Unlike the rule, ONNX has no spare updates.
Tensor scattered(const OnnxNode& n, const std::string& reduce) {
  const Tensor updates = require_shape_of(n.input(2), n.input(1), "the updates");
  return call("put_along_axis", n.input(0), n.input(1), updates, n.integer("axis", 0), reduce);
}

Tensor scatter_v9(const OnnxNode& n) { return scattered(n, "assign"); }
Tensor scatter_elements_v11(const OnnxNode& n) { return scattered(n, scatter_reduction(n)); }

Tensor scatter_nd_v11(const OnnxNode& n) {
  return call("scatter_nd_reduce", n.input(0), n.input(1), n.input(2), scatter_reduction(n));
}

Tensor tensor_scatter_v24(const OnnxNode& n) {
  const Tensor cache = n.input(0);
  const auto given = n.optional_input(2);
  const Tensor starts = given ? *given : call_in(n.graph(), "full", Shape{cache.dim(0)}, 0, DType::i64);
  const bool wraps = n.choice("mode", {"linear", "circular"}, "linear") == "circular";
  return call("scatter_runs", cache, starts, n.input(1), n.integer("axis", -2), wraps);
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
  ops.add("Tile", since(6), inputs(2), tile_v6);
  ops.add("DepthToSpace", since(1), inputs(1), move_blocks("pixel_shuffle"));
  ops.add("SpaceToDepth", since(1), inputs(1), move_blocks("pixel_unshuffle"));
  ops.add("Trilu", since(14), inputs(1, 2), trilu_v14);
  ops.add("OneHot", since(9), inputs(3), one_hot_v9);
  ops.add("OneHot", since(11), inputs(3), one_hot_v11);
  ops.add("GatherElements", since(11), inputs(2), gather_elements_v11);
  ops.add("GatherND", since(11), inputs(2), gather_nd_v11);
  ops.add("ReverseSequence", since(10), inputs(2), reverse_sequence_v10);
  ops.add("Scatter", since(9), inputs(3), scatter_v9);
  ops.add("ScatterElements", since(11), inputs(3), scatter_elements_v11);
  ops.add("ScatterND", since(11), inputs(3), scatter_nd_v11);
  ops.add("TensorScatter", since(24), inputs(2, 3), tensor_scatter_v24);
}

}  // namespace primfuse
