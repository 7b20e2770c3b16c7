#include "decomp/spatial/sampling.h"

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/indexing/positions.h"
#include "decomp/operands.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"
#include "decomp/spatial.h"
#include "decomp/spatial/windows.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

/// Saturates well inside i64, so that no arithmetic on the index wraps.
Tensor to_index(Tensor whole) { return cast(cast(whole, DType::i32), DType::i64); }

/// From [batch, groups * taps... * parts, positions...] to [batch, (position, tap)..., groups, parts].
Tensor by_position(Tensor x, const Shape& positions, const Ints& taps, const Dim& groups, int parts) {
  const int rank = static_cast<int>(taps.size());
  const Shape needed = concatenated({x.dim(0), groups * element_count(to_shape(taps)) * parts}, positions);
  if (x.rank() != rank + 2) fail("needs offsets or a mask of {}, got {}", needed, x.type());
  for (int axis = 1; axis < x.rank(); ++axis) {
    x.graph().constraints().require_equal(x.dim(axis), needed[axis], "needs offsets or a mask of {}, got {}",
                                          needed, x.type());
  }
  Ints order = {0};
  for (int axis = 0; axis < rank; ++axis) order = concatenated(order, {rank + 3 + axis, 2 + axis});
  const Shape parted =
      concatenated(concatenated({x.dim(0), groups}, to_shape(taps)), concatenated({parts}, positions));
  return transpose(prim::reshape(widened(x), parted), concatenated(order, {1, rank + 2}));
}

}  // namespace

Tensor pixels_at(Tensor x, const Points& points) {
  Tensor row = points.image;
  Tensor inside = full(x.graph(), {}, true, DType::boolean);
  for (int axis = 2; axis < x.rank(); ++axis) {
    const Tensor position = points.positions[axis - 2];
    inside = logical_and(inside, logical_and(greater_equal(position, 0), less_than(position, x.dim(axis))));
    row = row * x.dim(axis) + position;
  }
  // With the channels last, one index fetches a whole run of them.
  return gather_or_zero(flatten(channels_last(x), 0, -2), row, inside, 0);
}

Tensor weighted_taps(Tensor x, const Points& points, const Sampling& sampling) {
  const int spatial = x.rank() - 2;
  const bool picks = sampling.mode == Sampling::Mode::nearest;
  const Filter filter{.cubic = sampling.mode == Sampling::Mode::cubic};
  const Tensor steps = filter.cubic ? arange(x.graph(), -1, 3) : arange(x.graph(), 0, picks ? 1 : 2);
  Points taps{points.image, {}};
  Tensor weight = full(x.graph(), {}, 1, x.dtype());
  for (int axis = 0; axis < spatial; ++axis) {
    const Tensor position = points.positions[axis];
    const Tensor step = along_axis(steps, axis, spatial + position.rank());
    const Tensor base = picks ? round(position) : floor(position);
    const Tensor tap = to_index(base) + step;
    taps.positions.push_back(sampling.border ? source_of(tap, x.dim(2 + axis), *sampling.border) : tap);
    if (!picks) weight = weight * response(abs(position - base - cast(step, x.dtype())), filter);
  }
  const Tensor pixels = pixels_at(x, taps);
  return picks ? pixels : pixels * unsqueeze(weight, {-1});
}

Tensor grid_sample(Tensor x, Tensor grid, const std::string& mode, const std::string& padding,
                   bool align_corners) {
  require_choice("mode", mode, {"bilinear", "nearest", "bicubic"});
  require_choice("padding_mode", padding, {"zeros", "border", "reflection"});
  Sampling sampling;
  if (mode != "bilinear") sampling.mode = mode == "nearest" ? Sampling::Mode::nearest : Sampling::Mode::cubic;
  if (padding == "border") sampling.border = Border::edge;
  if (padding == "reflection") sampling.border = align_corners ? Border::reflect : Border::symmetric;

  const int spatial = x.rank() - 2;
  if (spatial < 1 || grid.rank() != x.rank()) fail("cannot sample {} on the grid {}", x.type(), grid.type());
  Constraints& shapes = x.graph().constraints();
  shapes.require_equal(grid.dim(0), x.dim(0), "{} and the grid {} differ in batch", x.type(), grid.type());
  shapes.require_equal(grid.dim(-1), spatial, "{} needs {} coordinates, got {}", x.type(), spatial,
                       grid.type());

  const bool picks = sampling.mode == Sampling::Mode::nearest;
  const Tensor pixels = picks ? x : is_real(x.dtype()) ? widened(x) : cast(x, DType::f64);
  const Tensors listed =
      unbind(picks ? widened(require_real(grid)) : cast(require_real(grid), pixels.dtype()), spatial + 1);
  Points points{coordinates(listed[0], 0), {}};
  for (int axis = 0; axis < spatial; ++axis) {
    const Dim extent = x.dim(2 + axis);
    const Tensor coordinate = listed[spatial - 1 - axis];
    points.positions.push_back(align_corners ? (coordinate + 1) * 0.5 * (extent - 1)
                                             : ((coordinate + 1) * extent - 1) * 0.5);
  }
  const Tensor taps = weighted_taps(pixels, points, sampling);
  const Ints axes = axis_run(0, spatial);
  return channels_first(cast(picks ? squeeze(taps, axes) : sum(taps, axes), x.dtype()));
}

Tensor affine_grid(Tensor matrices, const Shape& shape, bool align_corners) {
  if (shape.size() < 3) fail("needs a size of batch, channels and spatial extents, got {}", shape);
  const Shape extents = subshape(shape, 2, shape.size());
  const int spatial = static_cast<int>(extents.size());
  Graph& graph = matrices.graph();
  const auto message = [&] {
    return fmt::format("needs matrices [batch, {}, {}], got {}", spatial, spatial + 1, matrices.type());
  };
  if (matrices.rank() != 3) fail("{}", message());
  graph.constraints().require(Constraint::Kind::equal, matrices.dim(1), spatial, message);
  graph.constraints().require(Constraint::Kind::equal, matrices.dim(2), spatial + 1, message);
  return in_f32(require_real(matrices), [&](Tensor wide) {
    const Tensors columns = unbind(unsqueeze(wide, axis_run(1, spatial)), spatial + 2);
    Tensor grid = columns.back();
    for (int axis = 0; axis < spatial; ++axis) {
      const Dim& extent = extents[axis];
      graph.constraints().require_at_most(0, extent, "no extent may be negative, got {}", extents);
      const Tensor doubled = cast(2 * prim::iota(graph, extent) - (extent - 1), wide.dtype());
      const Tensor coordinate = doubled / (align_corners ? max(extent - 1, 1) : extent);
      grid = grid + columns[spatial - 1 - axis] * along_axis(coordinate, 1 + axis, spatial + 2);
    }
    return grid;
  });
}

// Lays the sampled windows side by side in a larger image, for an ordinary convolution that strides over
// them.
Tensor deformable_conv(Tensor x, Tensor offset, Tensor weights, std::optional<Tensor> mask,
                       const Ints& strides, const Shape& paddings, const Ints& dilations,
                       int64_t deformable_groups, int64_t groups, int64_t /*im2col_step*/,
                       std::optional<Tensor> bias) {
  const Windows windows = windows_of(x, window_size(weights), strides, dilations, paddings);
  Graph& graph = x.graph();
  const int rank = windows.rank();
  const Scalar zero = Scalar::integer(0, x.dtype());
  const Shape counts = subshape(patches(channels_last(x), windows, zero, zero).shape(), 1, 1 + rank);
  const auto arranged = [&](Tensor values, int parts) {
    graph.constraints().require_equal(values.dim(0), x.dim(0), "{} and {} differ in batch", x.type(),
                                      values.type());
    return by_position(values, counts, windows.size, deformable_groups, parts);
  };
  return in_f32(require_real(x), [&](Tensor wide) {
    const Tensor images = flatten(split_axis(wide, 1, deformable_groups), 0, 1);
    const Tensors offsets = unbind(arranged(offset, rank), 2 * rank + 2);
    const auto index = [&](int axis) { return coordinates(offsets[0], axis); };
    Points points{index(0) * deformable_groups + index(-1), {}};
    Shape tiled = {x.dim(0)};
    for (int axis = 0; axis < rank; ++axis) {
      const Tensor regular =
          index(1 + 2 * axis) * windows.stride[axis] + index(2 + 2 * axis) * windows.dilation[axis];
      points.positions.push_back(cast(regular - windows.padding.before[axis], wide.dtype()) + offsets[axis]);
      tiled.push_back(counts[axis] * windows.size[axis]);
    }
    Tensor samples = sum(weighted_taps(images, points, {}), axis_run(0, rank));
    if (mask) samples = samples * arranged(*mask, 1);
    const Windows abutting{windows.size, windows.size, Ints(rank, 1), {Shape(rank), Shape(rank)}};
    return conv(channels_first(prim::reshape(samples, concatenated(tiled, {x.dim(1)}))), widened(weights),
                bias, abutting, groups);
  });
}

void add_sampling_rules(Rules& rules) {
  rules.add("grid_sample", grid_sample, "x", "grid", arg("mode") = "bilinear", arg("padding_mode") = "zeros",
            arg("align_corners") = true);
  rules.add("affine_grid", affine_grid, "input", "output_shape", arg("align_corners") = true);
  rules.add("deformable_conv", deformable_conv, "x", "offset", "filter", "mask", arg("strides") = Ints{1, 1},
            arg("paddings") = Ints{0, 0}, arg("dilations") = Ints{1, 1}, arg("deformable_groups") = 1,
            arg("groups") = 1, arg("im2col_step") = 1, "bias");
}

}  // namespace primfuse
