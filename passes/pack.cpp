#include "passes/pack.h"

#include <algorithm>

#include "passes/dot_axes.h"

namespace primfuse {
namespace {

/// From [outer, depth, columns] to [outer, panels, depth, panel_width].
Array to_panels(const Array& matrices, int64_t panels) {
  const int64_t outer = matrices.shape()[0];
  const int64_t depth = matrices.shape()[1];
  const int64_t columns = matrices.shape()[2];
  const int bytes = byte_size(matrices.dtype());
  Array packed(matrices.dtype(), {outer, panels, depth, panel_width});
  for (int64_t row = 0; row < outer * depth; ++row) {
    for (int64_t first = 0; first < columns; first += panel_width) {
      const int64_t to = ((row / depth * panels + first / panel_width) * depth + row % depth) * panel_width;
      const int64_t count = std::min<int64_t>(panel_width, columns - first);
      std::ranges::copy(matrices.bytes().subspan((row * columns + first) * bytes, count * bytes),
                        packed.bytes().begin() + to * bytes);
    }
  }
  return packed;
}

/// A buffer of the plan that holds `value`. Weights that several dots share are packed alike, and kept once.
int constant_buffer(Plan& plan, const Array& value) {
  const auto index = static_cast<int>(std::ranges::find(plan.constants, value) - plan.constants.begin());
  if (index == std::ssize(plan.constants)) plan.constants.push_back(value);
  plan.buffers.push_back({Buffer::Home::constant, index, value.dtype(), value.size()});
  return static_cast<int>(plan.buffers.size()) - 1;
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

  const Array dense = plan.constants[source.index].strided(
      *constant_values(shape), *load.address.offset.constant(), *constant_values(strides));
  const int buffer = constant_buffer(plan, to_panels(dense.reshaped(matrices), padded / panel_width));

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
