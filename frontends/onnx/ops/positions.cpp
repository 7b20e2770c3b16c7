#include "decomp/indexing/positions.h"

#include <algorithm>

#include "decomp/axes.h"
#include "decomp/elementwise/elementwise.h"
#include "decomp/shapes/grids.h"
#include "decomp/shapes/rearrange.h"
#include "decomp/shapes/shapes.h"
#include "frontends/onnx/importers.h"
#include "frontends/onnx/known_values.h"

namespace primfuse {
namespace {

Tensor tile_v6(const OnnxNode& n) { return tile(n.input(0), known_dims(n.input(1), "the repeats")); }

template <Tensor (*Move)(Tensor, int64_t, DepthOrder)>
Tensor move_blocks(const OnnxNode& n) {
  const bool block_major = n.choice("mode", {"DCR", "CRD"}, "DCR") == "DCR";
  return Move(n.input(0), n.integer("blocksize"),
              block_major ? DepthOrder::block_major : DepthOrder::channel_major);
}

Tensor trilu_v14(const OnnxNode& n) {
  const auto k = n.optional_input(1);
  const TensorLike diagonal = k ? TensorLike(reshape(*k, {})) : TensorLike(0);
  return n.flag("upper", true) ? triu(n.input(0), diagonal) : tril(n.input(0), diagonal);
}

Tensor eye_like_v9(const OnnxNode& n) {
  const Tensor x = n.input(0);
  if (x.rank() != 2) fail("needs a matrix, got {}", x.type());
  return eye(n.graph(), x.dim(0), x.dim(1), n.dtype("dtype", x.dtype()), n.integer("k", 0));
}

/// A real depth is truncated.
Dim depth_of(const OnnxNode& n) {
  const Tensor depth = n.input(1);
  if (element_count(depth.shape()) != 1) fail("needs one value for the depth, got {}", depth.type());
  if (is_integer(depth.dtype())) return known_dims(depth, "the depth").front();
  return known_scalar(depth, "the depth").cast(DType::i64).as_integer();
}

Tensor one_hot_of(const OnnxNode& n, Tensor index) {
  const Tensor values = n.input(2);
  if (values.shape() != Shape{2}) fail("needs the two values [off, on], got {}", values.type());
  const Tensors off_and_on = split_with_num(values, 2);
  return where(one_hot(index, depth_of(n), n.integer("axis", -1)), off_and_on[1], off_and_on[0]);
}

Tensor one_hot_v9(const OnnxNode& n) { return one_hot_of(n, n.input(0)); }

/// From opset 11 on, a negative index counts from the end.
Tensor one_hot_v11(const OnnxNode& n) {
  const Tensor index = cast(n.input(0), DType::i64);
  const Tensor wrapped = index + depth_of(n);
  return one_hot_of(n, where(less_than(index, 0), wrapped, index));
}

/// Before opset 13, all axes from `axis` on form one row.
Tensor hardmax_v1(const OnnxNode& n) {
  const Tensor x = n.input(0);
  const int axis = resolve_axis(n.integer("axis", std::min(1, x.rank() - 1)), x.rank());
  return reshape(hardmax(flatten(x, axis, -1), -1), x.shape(), true);
}

Tensor hardmax_v13(const OnnxNode& n) { return hardmax(n.input(0), n.integer("axis", -1)); }

Tensor gather_elements_v11(const OnnxNode& n) {
  return gather_elements(n.input(0), n.input(1), n.integer("axis", 0));
}

Tensor gather_nd_v11(const OnnxNode& n) {
  return gather_nd(n.input(0), n.input(1), n.integer("batch_dims", 0));
}

Tensor reverse_sequence_v10(const OnnxNode& n) {
  const int64_t time = n.integer("time_axis", 0);
  const int64_t batch = n.integer("batch_axis", 1);
  if ((time != 0 && time != 1) || batch != 1 - time) {
    fail("needs the axes 0 and 1 for time and batch in either order, got {} and {}", time, batch);
  }
  return reverse_prefixes(n.input(0), n.input(1), static_cast<int>(time));
}

}  // namespace

void add_position_importers(Importers& ops) {
  ops.add("Tile", since(6), inputs(2), tile_v6);
  ops.add("DepthToSpace", since(1), inputs(1), move_blocks<depth_to_space>);
  ops.add("SpaceToDepth", since(1), inputs(1), move_blocks<space_to_depth>);
  ops.add("Trilu", since(14), inputs(1, 2), trilu_v14);
  ops.add("EyeLike", since(9), inputs(1), eye_like_v9);
  ops.add("OneHot", since(9), inputs(3), one_hot_v9);
  ops.add("OneHot", since(11), inputs(3), one_hot_v11);
  ops.add("Hardmax", since(1), inputs(1), hardmax_v1);
  ops.add("Hardmax", since(13), inputs(1), hardmax_v13);
  ops.add("GatherElements", since(11), inputs(2), gather_elements_v11);
  ops.add("GatherND", since(11), inputs(2), gather_nd_v11);
  ops.add("ReverseSequence", since(10), inputs(2), reverse_sequence_v10);
}

}  // namespace primfuse
