// Writes the addresses by which kernels read packed constants. rewrites/layouts.h has chosen the layouts.

#include <algorithm>
#include <bit>

#include "passes/fusion/dot_axes.h"
#include "passes/plan/pipeline.h"

namespace primfuse {
namespace {

/// The axes of a load, by their place in its packed copy.
struct PackedAxes {
  Axes outer;  ///< Those along which a dot goes from one matrix to another.
  Axes depth;
  int column;
};

PackedAxes packed_axes(const Kernel& kernel, const step::Load& load, int column) {
  PackedAxes axes{.column = column};
  for (const int axis : axes_of(load.address)) {
    if (axis != column) (kernel.axes[axis].reduced ? axes.depth : axes.outer).push_back(axis);
  }
  return axes;
}

/// What a dot reads of a constant. Nothing if that depends on the dims, or is too large once padded.
std::optional<Packing> packing_for(const Kernel& kernel, const step::Load& load, const PackedAxes& axes,
                                   const ConstantOperand& operand) {
  const Affine& address = load.address;
  const Axes rows = concatenated(axes.outer, axes.depth);
  if (!address.offset.constant()) return std::nullopt;
  Packing packing{operand.layout, *address.offset.constant(), axes.outer.size(), {}, {}, *operand.value};
  for (const int axis : concatenated(rows, {axes.column})) {
    if (!kernel.axes[axis].extent.constant() || !address.strides[axis].constant()) return std::nullopt;
    packing.shape.push_back(*kernel.axes[axis].extent.constant());
    packing.strides.push_back(*address.strides[axis].constant());
  }
  const int64_t most_rows = max_extent / (packing.shape.back() + operand.layout.padded_columns);
  return provably_at_most(kernel.extent_of(rows), most_rows) ? std::optional(packing) : std::nullopt;
}

/// An integer dot multiplies whole words. Any other takes words only where they save room.
std::optional<WordLayout> words_for(const Packing& packing, bool is_multiplied, bool hides_weights) {
  if (!is_integer(packing.source.dtype())) return std::nullopt;
  const int bits = bits_to_store(packing.source, hides_weights);
  if (bits >= 8 && !is_multiplied) return std::nullopt;
  return WordLayout{bits, bits == 8 && !hides_weights && packing.has_small_pairs()};
}

/// The buffer in which one reader of `buffer` finds the packed copy: a new one, if it has other readers.
int buffer_for_copy(BoundKernel& bound, int buffer, const Packing& packing) {
  Kernel& kernel = bound.kernel;
  const auto reads = [&](Step& step) { return buffer_read_by(step) && *buffer_read_by(step) == buffer; };
  if (std::ranges::count_if(kernel.steps, reads) > 1) {
    const int first_store = kernel.stores[0].buffer;
    kernel.buffers.insert(kernel.buffers.begin() + first_store, kernel.buffers[buffer]);
    bound.buffers.insert(bound.buffers.begin() + first_store, bound.buffers[buffer]);
    for (Store& store : kernel.stores) ++store.buffer;
    buffer = first_store;
  }
  if (packing.words) kernel.buffers[buffer] = DType::u32;
  bound.packings.emplace_back(buffer, packing);
  return buffer;
}

void load_from_copy(BoundKernel& bound, StepId id, const PackedAxes& axes, const Packing& packing) {
  invariant(packing.layout == cache_line_panels, "the back ends read this layout");
  Kernel& kernel = bound.kernel;
  const Packing::Spacing apart = packing.spacing();
  step::Load packed{buffer_for_copy(bound, *buffer_read_by(kernel.steps[id]), packing),
                    {0, Shape(kernel.rank())},
                    step::Load::Panels{axes.column, apart.panel, packing.words}};
  const auto lay_out = [&](const Axes& some, Dim stride) {
    for (const int axis : reversed(some)) {
      packed.address.strides[axis] = stride;
      const bool in_words = packing.words && axis == axes.depth.back();
      stride *= ceil_div(kernel.axes[axis].extent, in_words ? packing.words->per_word() : 1);
    }
  };
  lay_out(axes.depth, apart.row);
  lay_out(axes.outer, apart.matrix);
  kernel.steps[id].action = packed;
}

/// The weights are i16 that a kernel wrote in pairs and panels. Each matrix lies where its address says.
void load_packed_result(Kernel& kernel) {
  const DotAxes roles = dot_axes(kernel);
  auto& load = std::get<step::Load>(kernel.steps[roles.b].action);
  const int depth = kernel.depth_axes().back();
  const WordLayout words{16};
  for (Dim& stride : load.address.strides) stride = floor_div(stride, words.per_word());
  load.address.strides[depth] = panel_width;
  load.address.strides[*roles.column] = 0;
  load.panels = {*roles.column, *kernel.axes[depth].extent.constant() / words.per_word() * panel_width,
                 words};
  kernel.buffers[load.buffer] = DType::u32;
}

using Copies = std::map<NodeId, std::vector<Packing>>;

/// Packs each constant that the sums of a tile read along its columns: the weights, and their scales and zero
/// points. It packs all or none, since a tile that overhangs needs the padding of them all.
void pack_dot(BoundKernel& bound, const FusedGraph& fused, const TargetMachine& machine, Copies& copies) {
  const Kernel& kernel = bound.kernel;
  const DotAxes roles = dot_axes(kernel);
  const auto weights = fused.layouts.find(bound.buffers[second_operand(kernel).buffer]);
  if (weights == fused.layouts.end()) return;
  if (!weights->second.value) return load_packed_result(bound.kernel);
  std::vector<std::tuple<StepId, NodeId, PackedAxes, Packing>> loads;
  for (const StepId id : steps_beneath(kernel, roles.sum)) {
    const auto* load = kernel.steps[id].as<step::Load>();
    if (!load || load->address.strides[*roles.column] == 0) continue;
    const NodeId node = bound.buffers[load->buffer];
    ConstantOperand operand = weights->second;
    if (node != weights->first) {
      if (!fused.graph[node].is<Constant>()) return;
      operand.value = fused.graph[node].as<Constant>()->value;
    }
    const PackedAxes axes = packed_axes(kernel, *load, *roles.column);
    auto packing = packing_for(kernel, *load, axes, operand);
    if (!packing) return;
    if (!machine.has_tensor_cores && load->address.strides[kernel.depth_axes().back()] != 0)
      packing->words =
          words_for(*packing, id == roles.b && sums_narrow_integers(kernel), fused.graph.hides_weights());
    loads.emplace_back(id, node, axes, *packing);
  }
  for (const auto& [id, node, axes, packing] : loads)
    load_from_copy(bound, id, axes, copies[node].emplace_back(packing));
}

/// Whether the packing is of one matrix, and each index of the gather takes one whole column of it.
bool takes_columns(const Kernel& kernel, const step::Gather& gather, const Packing& matrix) {
  const Axes axes = axes_of(gather.address);
  return !matrix.words && matrix.shape.size() == 2 && gather.address.offset == matrix.offset &&
         gather.stride == matrix.strides[1] && gather.extent == matrix.shape[1] && axes.size() == 1 &&
         gather.address.strides[axes[0]] == matrix.strides[0] &&
         kernel.axes[axes[0]].extent == matrix.shape[0];
}

/// Puts steps before the gather `id` that turn a column c into its place, c / 16 * panel_stride + c % 16.
/// Returns the gather's new id.
StepId index_by_place(Kernel& kernel, StepId id, int64_t columns, int64_t panel_stride) {
  using enum ScalarOp;
  Kernel added;
  const auto put = [&](const Step& step) { return id + added.add(step); };
  const auto with = [&](ScalarOp op, StepId x, int64_t number, DType dtype = DType::i64) {
    const StepId literal = put({step::Literal{Scalar::integer(number, DType::i64)}, {}, DType::i64});
    return put({Elementwise{op}, {x, literal}, dtype});
  };
  const StepId index = put({Cast{DType::i64}, kernel.steps[id].operands, DType::i64});
  const StepId from_end = with(less_than, index, 0, DType::boolean);
  const StepId column = put({Elementwise{where}, {from_end, with(add, index, columns), index}, DType::i64});
  const StepId panel = with(shift_right, column, std::countr_zero<unsigned>(panel_width));
  const StepId start = with(multiply, panel, panel_stride);
  const StepId place =
      put({Elementwise{add}, {start, with(bitwise_and, column, panel_width - 1)}, DType::i64});

  const auto move = [&](StepId& step) { step += step >= id ? place + 1 - id : 0; };
  for (Step& step : kernel.steps) std::ranges::for_each(step.operands, move);
  for (Store& store : kernel.stores) move(store.step);
  kernel.steps[id].operands = {place};
  kernel.steps.insert(kernel.steps.begin() + id, added.steps.begin(), added.steps.end());
  return place + 1;
}

StepId gather_from_copy(BoundKernel& bound, StepId id, const Packing& matrix) {
  const Packing::Spacing apart = matrix.spacing();
  auto& gather = std::get<step::Gather>(bound.kernel.steps[id].action);
  gather.buffer = buffer_for_copy(bound, gather.buffer, matrix);
  gather.address.offset = 0;
  gather.address.strides[axes_of(gather.address)[0]] = apart.row;
  gather.stride = 1;
  const int64_t last = matrix.shape[1] - 1;
  gather.extent = last / panel_width * apart.panel + last % panel_width + 1;
  return index_by_place(bound.kernel, id, matrix.shape[1], apart.panel);
}

}  // namespace

void apply_layouts(FusedGraph& fused, const TargetMachine& machine) {
  std::vector<BoundKernel*> kernels;
  for (BoundKernel& bound : fused.kernels) kernels.push_back(&bound);
  for (auto& [root, chain] : fused.chains) {
    for (BoundKernel& bound : chain.kernels) kernels.push_back(&bound);
  }

  Copies copies;
  for (BoundKernel* bound : kernels) {
    if (bound->kernel.kind() == KernelKind::dot) pack_dot(*bound, fused, machine, copies);
  }
  for (BoundKernel* bound : kernels) {
    for (StepId id = 0; id < std::ssize(bound->kernel.steps); ++id) {
      const auto* gather = bound->kernel.steps[id].as<step::Gather>();
      if (!gather) continue;
      const std::vector<Packing>& matrices = copies[bound->buffers[gather->buffer]];
      const auto tied = std::ranges::find_if(
          matrices, [&](const Packing& matrix) { return takes_columns(bound->kernel, *gather, matrix); });
      if (tied != matrices.end()) id = gather_from_copy(*bound, id, *tied);
    }
  }
}

}  // namespace primfuse
