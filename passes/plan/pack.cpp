#include "passes/plan/pack.h"

#include <algorithm>
#include <bit>

#include "passes/fusion/dot_axes.h"

namespace primfuse {

/// Matrices within a constant. The first `outer_rank` axes count them, the last is their columns, and those
/// between are their depth.
struct Packer::Matrices {
  Array source;
  int64_t offset;
  Ints shape, strides;
  size_t outer_rank;
  int64_t count, depth, columns;

  /// Columns `first` to `first + width` of one matrix, as a dense array.
  Array part(int64_t matrix, int64_t first, int64_t width) const {
    int64_t start = offset + first * strides.back();
    for (size_t axis = outer_rank; axis-- > 0; matrix /= shape[axis]) {
      start += matrix % shape[axis] * strides[axis];
    }
    Ints extents(shape.begin() + outer_rank, shape.end());
    extents.back() = width;
    return source.strided(extents, start, {strides.begin() + outer_rank, strides.end()});
  }
};

namespace {

using Matrices = Packer::Matrices;

/// The strides of a packed copy, and its size.
struct Layout {
  int64_t row, panel, matrix, elements;
};

Layout layout_of(const Matrices& matrices) {
  constexpr int64_t negligible_elements = 1U << 14U;
  const int64_t padded = (matrices.columns + packed_columns - 1) / packed_columns * packed_columns;
  const int64_t rows = matrices.count * matrices.depth;
  const int64_t used = rows * matrices.columns;
  if (rows * padded - used <= std::max(used / 4, negligible_elements))
    return {panel_width, matrices.depth * panel_width, matrices.depth * padded, rows * padded};
  // A tile that overhangs a row reads the following ones, and drops those results.
  return {matrices.columns, panel_width, matrices.depth * matrices.columns, used + packed_columns};
}

/// It goes a panel at a time, as the source may be gigabytes.
Array packed_copy(const Matrices& matrices) {
  const Layout layout = layout_of(matrices);
  const int bytes = byte_size(matrices.source.dtype());
  Array packed(matrices.source.dtype(), {layout.elements});
  for (int64_t matrix = 0; matrix < matrices.count; ++matrix) {
    for (int64_t first = 0; first < matrices.columns; first += panel_width) {
      const int64_t width = std::min<int64_t>(panel_width, matrices.columns - first);
      const Array panel = matrices.part(matrix, first, width);
      const int64_t start = matrix * layout.matrix + first / panel_width * layout.panel;
      for (int64_t row = 0; row < matrices.depth; ++row) {
        std::ranges::copy(panel.bytes().subspan(row * width * bytes, width * bytes),
                          packed.bytes().begin() + (start + row * layout.row) * bytes);
      }
    }
  }
  return packed;
}

const step::Load& second_operand(const Kernel& kernel) {
  return *kernel.steps[dot_axes(kernel).b].as<step::Load>();
}

/// Those along which a dot goes from one matrix of its second operand to another.
Axes outer_axes(const Kernel& kernel) {
  const std::optional<int> column = dot_axes(kernel).column;
  Axes outer = axes_of(second_operand(kernel).address);
  std::erase_if(outer, [&](int axis) { return axis == column || kernel.axes[axis].reduced; });
  return outer;
}

/// What a dot reads of `source`, its second operand, if that is known now and can be packed.
std::optional<Matrices> matrices_in(const Array& source, const Kernel& kernel) {
  const Affine& address = second_operand(kernel).address;
  const Axes outer = outer_axes(kernel);
  const Axes depth = kernel.reduced_axes();
  Shape shape;
  Shape strides;
  for (const int axis : concatenated(concatenated(outer, depth), {*dot_axes(kernel).column})) {
    shape.push_back(kernel.axes[axis].extent);
    strides.push_back(address.strides[axis]);
  }
  if (!constant_values(shape) || !constant_values(strides) || !address.offset.constant()) return std::nullopt;
  const Ints sizes = *constant_values({kernel.extent_of(outer), kernel.extent_of(depth), shape.back()});
  if (sizes[0] * sizes[1] > max_extent / (sizes[2] + packed_columns)) return std::nullopt;
  return Matrices{source,
                  *address.offset.constant(),
                  *constant_values(shape),
                  *constant_values(strides),
                  outer.size(),
                  sizes[0],
                  sizes[1],
                  sizes[2]};
}

const Array* constant_in(const Plan& plan, const Launch& launch, int buffer) {
  const Buffer& source = plan.buffers[launch.buffers[buffer]];
  return source.home == Buffer::Home::constant ? &plan.constants[source.index] : nullptr;
}

/// For one reader of the kernel's buffer `old`: the number by which it reads the plan's `buffer` instead.
int rebind(Kernel& kernel, Launch& launch, int old, int buffer) {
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

void pack_dot(Plan& plan, Kernel& kernel, Launch& launch) {
  const int old = second_operand(kernel).buffer;
  const Array* source = constant_in(plan, launch, old);
  const auto matrices = source ? matrices_in(*source, kernel) : std::nullopt;
  if (!matrices) return;
  const Layout layout = layout_of(*matrices);
  const DotAxes roles = dot_axes(kernel);
  step::Load packed{rebind(kernel, launch, old, plan.add_constant(packed_copy(*matrices))),
                    {0, Shape(kernel.rank())},
                    step::Load::Panels{*roles.column, layout.panel}};
  const auto lay_out = [&](const Axes& axes, Dim stride) {
    for (const int axis : reversed(axes)) {
      packed.address.strides[axis] = stride;
      stride *= kernel.axes[axis].extent;
    }
  };
  lay_out(kernel.reduced_axes(), layout.row);
  lay_out(outer_axes(kernel), layout.matrix);
  kernel.steps[roles.b].action = packed;
}

/// Whether each index takes one whole column.
bool takes_columns(const Kernel& kernel, const step::Gather& gather, const Matrices& matrix) {
  const Axes axes = axes_of(gather.address);
  return gather.address.offset == matrix.offset && gather.stride == matrix.strides[1] &&
         gather.extent == matrix.columns && axes.size() == 1 &&
         gather.address.strides[axes[0]] == matrix.strides[0] && kernel.axes[axes[0]].extent == matrix.depth;
}

/// Puts steps before the gather `id` that turn its index into the place of that column. Returns its new id.
StepId index_by_place(Kernel& kernel, StepId id, int64_t columns, int64_t panel_stride) {
  using enum ScalarOp;
  std::vector<Step> added;
  const auto put = [&](const Step::Action& action, const std::vector<StepId>& operands,
                       DType dtype = DType::i64) {
    added.push_back({action, operands, dtype});
    return id + static_cast<StepId>(added.size()) - 1;
  };
  const auto with = [&](ScalarOp op, StepId x, int64_t number, DType dtype = DType::i64) {
    return put(Elementwise{op}, {x, put(step::Literal{Scalar::integer(number, DType::i64)}, {})}, dtype);
  };
  const StepId index = put(Cast{DType::i64}, kernel.steps[id].operands);
  const StepId column =
      put(Elementwise{where}, {with(less_than, index, 0, DType::boolean), with(add, index, columns), index});
  const StepId panel = with(shift_right, column, std::countr_zero<unsigned>(panel_width));
  const StepId place = put(Elementwise{add},
                           {with(multiply, panel, panel_stride), with(bitwise_and, column, panel_width - 1)});

  const auto move = [&](StepId& step) { step += step >= id ? static_cast<StepId>(added.size()) : 0; };
  for (Step& step : kernel.steps) std::ranges::for_each(step.operands, move);
  for (Store& store : kernel.stores) move(store.step);
  kernel.steps[id].operands = {place};
  kernel.steps.insert(kernel.steps.begin() + id, added.begin(), added.end());
  return place + 1;
}

StepId gather_from_copy(Plan& plan, Kernel& kernel, Launch& launch, StepId id, const Matrices& matrix) {
  const Layout layout = layout_of(matrix);
  step::Gather gather = *kernel.steps[id].as<step::Gather>();
  gather.buffer = rebind(kernel, launch, gather.buffer, plan.add_constant(packed_copy(matrix)));
  gather.address.offset = 0;
  gather.address.strides[axes_of(gather.address)[0]] = layout.row;
  gather.stride = 1;
  gather.extent = (matrix.columns - 1) / panel_width * layout.panel + (matrix.columns - 1) % panel_width + 1;
  kernel.steps[id].action = gather;
  return index_by_place(kernel, id, matrix.columns, layout.panel);
}

}  // namespace

Packer::Packer(const Graph& graph, const std::vector<BoundKernel>& kernels) {
  for (const BoundKernel& bound : kernels) {
    if (bound.kernel.kind() != KernelKind::dot) continue;
    const auto* constant = graph[bound.buffers[second_operand(bound.kernel).buffer]].as<Constant>();
    const auto matrices = constant ? matrices_in(constant->value, bound.kernel) : std::nullopt;
    if (matrices && matrices->shape.size() == 2)
      single_matrices_.push_back(std::make_shared<Matrices>(*matrices));
  }
}

void Packer::pack(Plan& plan, Kernel& kernel, Launch& launch) const {
  if (kernel.kind() == KernelKind::dot) pack_dot(plan, kernel, launch);
  for (StepId id = 0; id < std::ssize(kernel.steps); ++id) {
    const auto* gather = kernel.steps[id].as<step::Gather>();
    const Array* table = gather ? constant_in(plan, launch, gather->buffer) : nullptr;
    if (!table) continue;
    const auto tied = std::ranges::find_if(single_matrices_, [&](const auto& matrix) {
      return takes_columns(kernel, *gather, *matrix) && matrix->source == *table;
    });
    if (tied != single_matrices_.end()) id = gather_from_copy(plan, kernel, launch, id, **tied);
  }
}

}  // namespace primfuse
