#include "passes/pack.h"

#include <algorithm>

#include "passes/dot_axes.h"

namespace primfuse {
namespace {

/// Matrices within a constant. The first `outer_rank` axes count them, the last is their columns, and those
/// between are their depth.
struct Matrices {
  Array source;
  int64_t offset;
  Ints shape, strides;
  size_t outer_rank;

  /// Columns `first` to `first + count` of one matrix, as a dense array.
  Array columns(int64_t matrix, int64_t first, int64_t count) const {
    int64_t start = offset + first * strides.back();
    for (size_t axis = outer_rank; axis-- > 0; matrix /= shape[axis]) {
      start += matrix % shape[axis] * strides[axis];
    }
    Ints part(shape.begin() + outer_rank, shape.end());
    part.back() = count;
    return source.strided(part, start, {strides.begin() + outer_rank, strides.end()});
  }
};

/// Gives [outer, panels, depth, panel_width]. It goes a panel at a time, as the source may be gigabytes.
Array to_panels(const Matrices& matrices, int64_t outer, int64_t panels, int64_t depth) {
  const int64_t columns = matrices.shape.back();
  const int bytes = byte_size(matrices.source.dtype());
  Array packed(matrices.source.dtype(), {outer, panels, depth, panel_width});
  for (int64_t matrix = 0; matrix < outer; ++matrix) {
    for (int64_t first = 0; first < columns; first += panel_width) {
      const int64_t count = std::min<int64_t>(panel_width, columns - first);
      const Array panel = matrices.columns(matrix, first, count);
      const int64_t first_row = (matrix * panels + first / panel_width) * depth;
      for (int64_t row = 0; row < depth; ++row) {
        std::ranges::copy(panel.bytes().subspan(row * count * bytes, count * bytes),
                          packed.bytes().begin() + (first_row + row) * panel_width * bytes);
      }
    }
  }
  return packed;
}

/// Makes `step` alone read `buffer`, and returns the number that the kernel knows it by.
int rebind(Kernel& kernel, Launch& launch, StepId step, int buffer) {
  const int old = kernel.steps[step].as<step::Load>()->buffer;
  const auto readers = std::ranges::count_if(kernel.steps, [&](const Step& other) {
    return (other.is<step::Load>() && other.as<step::Load>()->buffer == old) ||
           (other.is<step::Gather>() && other.as<step::Gather>()->buffer == old);
  });
  if (readers == 1) {
    launch.buffers[old] = buffer;
    return old;
  }
  const int first_store = kernel.stores[0].buffer;
  kernel.buffers.insert(kernel.buffers.begin() + first_store, kernel.buffers[old]);
  launch.buffers.insert(launch.buffers.begin() + first_store, buffer);
  for (Store& store : kernel.stores) ++store.buffer;
  return first_store;
}

}  // namespace

void pack_constant_operand(Plan& plan, Kernel& kernel, Launch& launch) {
  if (kernel.kind() != KernelKind::dot) return;
  const DotAxes roles = dot_axes(kernel);
  const step::Load load = *kernel.steps[roles.b].as<step::Load>();
  const Buffer source = plan.buffers[launch.buffers[load.buffer]];
  if (source.home != Buffer::Home::constant) return;

  Axes outer = axes_of(load.address);
  std::erase_if(outer, [&](int axis) { return axis == *roles.column || kernel.axes[axis].reduced; });
  const Axes depth = kernel.reduced_axes();
  Shape shape;
  Shape strides;
  for (const int axis : concatenated(concatenated(outer, depth), {*roles.column})) {
    shape.push_back(kernel.axes[axis].extent);
    strides.push_back(load.address.strides[axis]);
  }
  if (!constant_values(shape) || !constant_values(strides) || !load.address.offset.constant()) return;
  const Ints matrices = *constant_values({kernel.extent_of(outer), kernel.extent_of(depth), shape.back()});
  const int64_t padded = (matrices[2] + packed_columns - 1) / packed_columns * packed_columns;
  if (matrices[0] * matrices[1] > max_extent / padded) return;

  const Matrices view = {plan.constants[source.index], *load.address.offset.constant(),
                         *constant_values(shape), *constant_values(strides), outer.size()};
  const int buffer = plan.add_constant(to_panels(view, matrices[0], padded / panel_width, matrices[1]));

  step::Load packed{rebind(kernel, launch, roles.b, buffer),
                    {0, Shape(kernel.rank())},
                    step::Load::Panels{*roles.column, matrices[1] * panel_width}};
  const auto lay_out = [&](const Axes& axes, Dim stride) {
    for (const int axis : reversed(axes)) {
      packed.address.strides[axis] = stride;
      stride *= kernel.axes[axis].extent;
    }
  };
  lay_out(depth, panel_width);
  lay_out(outer, matrices[1] * padded);
  kernel.steps[roles.b].action = packed;
}

}  // namespace primfuse
