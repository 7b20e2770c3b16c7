#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/operands.h"
#include "decomp/shapes.h"
#include "decomp/spatial/windows.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

void check_blocks(Tensor x, int64_t block) {
  if (x.rank() != 4) fail("needs the axes [batch, channels, height, width], got {}", x.type());
  if (block < 1 || block > max_extent) fail("the block size must be from 1 to {}, got {}", max_extent, block);
}

Dim divided_extent(Tensor x, int axis, const Dim& divisor) {
  const Dim quotient = floor_div(x.dim(axis), divisor);
  x.graph().constraints().require_equal(x.dim(axis), quotient * divisor,
                                        "axis {} of {} must be a multiple of {}", axis, x.type(), divisor);
  return quotient;
}

/// `output_size` only spares Paddle the counting.
Tensor repeat_interleave(Tensor x, const Dim& repeats, int64_t axis, int64_t output_size) {
  const Tensor y = repeat_each(x, repeats, axis);
  const Dim length = y.dim(resolve_axis(axis, y.rank()));
  if (output_size > 0)
    x.graph().constraints().require_equal(length, output_size, "output_size must be {}, got {}", length,
                                          output_size);
  return y;
}

}  // namespace

Tensor move_axis(Tensor x, int64_t from, int64_t to) {
  Ints order = axis_run(0, x.rank());
  const int moved = resolve_axis(from, x.rank());
  order.erase(order.begin() + moved);
  order.insert(order.begin() + resolve_axis(to, x.rank()), moved);
  return transpose(x, order);
}

Tensor flip(Tensor x, const Ints& axes) {
  require_distinct(axes, x.rank());
  Shape starts(x.rank());
  Ints steps(x.rank(), 1);
  for (const int64_t axis : axes) {
    const int along = resolve_axis(axis, x.rank());
    starts[along] = x.dim(along) - 1;
    steps[along] = -1;
  }
  return prim::slice(x, starts, steps, x.shape());
}

Tensor tile(Tensor x, std::vector<Dim> repeats) {
  if (std::ssize(repeats) > x.rank()) x = unsqueeze(x, Ints(repeats.size() - x.rank(), 0));
  repeats.insert(repeats.begin(), x.rank() - repeats.size(), 1);
  Shape single, repeated, merged;
  for (int axis = 0; axis < x.rank(); ++axis) {
    x.graph().constraints().require_at_most(0, repeats[axis], "no count may be negative, got {}", repeats);
    if (repeats[axis] != 1) {
      single.emplace_back(1);
      repeated.push_back(repeats[axis]);
    }
    single.push_back(x.dim(axis));
    repeated.push_back(x.dim(axis));
    merged.push_back(repeats[axis] * x.dim(axis));
  }
  return prim::reshape(broadcast_to(prim::reshape(x, single), repeated), merged);
}

Tensor repeat_each(Tensor x, const Dim& times, int64_t axis) {
  if (times == 1) return x;
  const int along = resolve_axis(axis, x.rank());
  const Tensor single = unsqueeze(x, {along + 1});
  Shape repeated = single.shape();
  repeated[along + 1] = times;
  return flatten(broadcast_to(single, repeated), along, along + 1);
}

Tensor split_axis(Tensor x, int64_t axis, const Dim& count) {
  const int along = resolve_axis(axis, x.rank());
  x.graph().constraints().require_at_most(1, count, "cannot split axis {} of {} into {} parts", along,
                                          x.type(), count);
  Shape shape = x.shape();
  shape[along] = divided_extent(x, along, count);
  shape.insert(shape.begin() + along, count);
  return prim::reshape(x, shape);
}

Tensor along_axis(Tensor vector, int64_t axis, int rank) {
  if (vector.rank() != 1) fail("needs a vector for axis {}, got {}", axis, vector.type());
  Shape shape(rank, 1);
  shape[resolve_axis(axis, rank)] = vector.dim(0);
  return prim::reshape(vector, shape);
}

Tensor pixel_shuffle(Tensor input, int64_t block, const std::string& data_format, bool block_major) {
  check_blocks(input, block);
  return with_channels_first(input, data_format, [&](Tensor x) {
    const Dim n = x.dim(0), c = divided_extent(x, 1, block * block), h = x.dim(2), w = x.dim(3);
    const Tensor blocks = block_major
                              ? transpose(prim::reshape(x, {n, block, block, c, h, w}), {0, 3, 4, 1, 5, 2})
                              : transpose(prim::reshape(x, {n, c, block, block, h, w}), {0, 1, 4, 2, 5, 3});
    return prim::reshape(blocks, {n, c, h * block, w * block});
  });
}

Tensor pixel_unshuffle(Tensor input, int64_t block, const std::string& data_format, bool block_major) {
  check_blocks(input, block);
  return with_channels_first(input, data_format, [&](Tensor x) {
    const Dim n = x.dim(0), c = x.dim(1), h = divided_extent(x, 2, block), w = divided_extent(x, 3, block);
    const Ints axes = block_major ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4};
    const Tensor blocks = transpose(prim::reshape(x, {n, c, h, block, w, block}), axes);
    return prim::reshape(blocks, {n, c * block * block, h, w});
  });
}

Tensor channel_shuffle(Tensor input, const Dim& groups, const std::string& data_format) {
  return with_channels_first(
      input, data_format, [&](Tensor x) { return flatten(move_axis(split_axis(x, 1, groups), 1, 2), 1, 2); });
}

Tensor roll(Tensor x, const std::vector<Dim>& shifts, const Ints& axes) {
  if (axes.empty()) return reshape(roll(flatten(x, 0, -1), shifts, {0}), x.shape(), true);
  if (shifts.size() != axes.size()) fail("needs a shift for each of {} axes, got {}", axes.size(), shifts);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim extent = x.dim(resolve_axis(axes[i], x.rank()));
    const Dim period = max(extent, 1), moved = shifts[i] - floor_div(shifts[i], period) * period;
    const Tensors parts = split(x, {extent - moved, moved}, axes[i]);
    x = concat({parts[1], parts[0]}, axes[i]);
  }
  return x;
}

void add_rearrange_rules(Rules& rules) {
  rules.add("moveaxis", move_axis, "x", "source", "destination");
  rules.add("flip", flip, "x", "axis");
  rules.add("roll", roll, "x", "shifts", arg("axis") = Ints{});
  rules.add("tile", tile, "x", arg("repeat_times") = Ints{});
  rules.add("repeat_interleave", repeat_interleave, "x", "repeats", "axis", arg("output_size") = -1);
  rules.add("split_axis", split_axis, "x", "axis", "num");
  rules.add("pixel_shuffle", pixel_shuffle, "x", arg("upscale_factor") = 1, arg("data_format") = "NCHW",
            arg("block_major") = false);
  rules.add("pixel_unshuffle", pixel_unshuffle, "x", arg("downscale_factor") = 1, arg("data_format") = "NCHW",
            arg("block_major") = false);
  rules.add("channel_shuffle", channel_shuffle, "x", "groups", arg("data_format") = "NCHW");
}

}  // namespace primfuse
