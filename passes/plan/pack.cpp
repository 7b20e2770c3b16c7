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

/// An integer dot wants words, since it multiplies them whole. Otherwise they are only to save room.
std::optional<WordLayout> words_for(const Packing& packing, bool are_wanted, bool hides_weights) {
  if (!is_integer(packing.source.dtype())) return std::nullopt;
  const int bits = bits_to_store(packing.source, hides_weights);
  if (bits >= 8 && !are_wanted) return std::nullopt;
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

/// The weights are f32 or pairs of i16 that a kernel wrote in panels. Each matrix lies where its address
/// says.
void load_packed_result(Kernel& kernel) {
  const DotAxes roles = dot_axes(kernel);
  auto& load = std::get<step::Load>(kernel.steps[roles.b].action);
  const int depth = kernel.depth_axes().back();
  const auto words = sums_narrow_integers(kernel) ? std::optional(WordLayout{16}) : std::nullopt;
  const int run = words ? words->per_word() : 1;
  for (Dim& stride : load.address.strides) stride = floor_div(stride, run);
  load.address.strides[depth] = panel_width;
  load.address.strides[*roles.column] = 0;
  load.panels = {*roles.column, *kernel.axes[depth].extent.constant() / run * panel_width, words};
  if (words) kernel.buffers[load.buffer] = DType::u32;
}

using Copies = std::map<NodeId, std::vector<Packing>>;

/// Tensor cores take bytes along the depth. So each column gets a run of its own, unless it has one.
void pack_columns(BoundKernel& bound, const ConstantOperand& weights) {
  const DotAxes roles = dot_axes(bound.kernel);
  const step::Load load = second_operand(bound.kernel);
  const PackedAxes axes = packed_axes(bound.kernel, load, *roles.column);
  auto packing = packing_for(bound.kernel, load, axes, weights);
  if (!packing || load.address.strides[bound.kernel.depth_axes().back()] == 1) return;
  packing->layout = {.panel_columns = 1, .padded_columns = 1};
  step::Load packed{buffer_for_copy(bound, load.buffer, *packing), {0, Shape(bound.kernel.rank())}};
  Dim stride = 1;
  for (const int axis : reversed(concatenated(concatenated(axes.outer, {axes.column}), axes.depth))) {
    packed.address.strides[axis] = stride;
    stride *= bound.kernel.axes[axis].extent;
  }
  bound.kernel.steps[roles.b].action = packed;
}

/// Packs each constant that the sums of a tile read along its columns: the weights, and their scales and zero
/// points. It packs all or none, since a tile that overhangs needs the padding of them all.
void pack_dot(BoundKernel& bound, const FusedGraph& fused, const TargetMachine& machine, Copies& copies) {
  const Kernel& kernel = bound.kernel;
  const DotAxes roles = dot_axes(kernel);
  const auto weights = fused.layouts.find(bound.buffers[second_operand(kernel).buffer]);
  if (weights == fused.layouts.end()) return;
  if (!weights->second.value) return load_packed_result(bound.kernel);
  if (machine.has_tensor_cores && sums_narrow_integers(kernel) && kernel.steps[roles.b].is<step::Load>() &&
      bits_to_store(*weights->second.value, fused.graph.hides_weights()) == 8)
    return pack_columns(bound, weights->second);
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
    // A GPU's thread reads no less than a word.
    const bool wants_words = machine.is_gpu ? byte_size(kernel.steps[id].dtype) == 1
                                            : id == roles.b && sums_narrow_integers(kernel);
    if (load->address.strides[kernel.depth_axes().back()] != 0)
      packing->words = words_for(*packing, wants_words, fused.graph.hides_weights());
    loads.emplace_back(id, node, axes, *packing);
  }
  for (const auto& [id, node, axes, packing] : loads)
    load_from_copy(bound, id, axes, copies[node].emplace_back(packing));
}

/// The row of the packed matrix that the gather reads at each point, if each index takes one whole column.
std::optional<Affine> rows_taken(const Kernel& kernel, const step::Gather& gather, const Packing& matrix) {
  const Axes axes = axes_of(gather.address);
  const size_t depth_rank = matrix.shape.size() - 1;
  if (matrix.outer_rank != 0 || gather.address.offset != matrix.offset ||
      gather.stride != matrix.strides.back() || gather.extent != matrix.shape.back())
    return std::nullopt;
  // The zeros that fill a word must come after the last row.
  if (matrix.words ? depth_rank > 1 && matrix.shape.end()[-2] % matrix.words->per_word() != 0
                   : axes.size() != depth_rank)
    return std::nullopt;
  const int64_t unit = depth_rank > 0 ? matrix.strides.end()[-2] : 1;
  int64_t count = 1;
  for (size_t axis = depth_rank; axis-- > 0; count *= matrix.shape[axis]) {
    if (matrix.strides[axis] != unit * count) return std::nullopt;
  }
  Affine row{0, Shape(kernel.rank())};
  Dim last;
  for (const int axis : axes) {
    const auto stride = exact_quotient(gather.address.strides[axis], unit);
    if (!stride || !provably_at_most(0, *stride)) return std::nullopt;
    row.strides[axis] = *stride;
    last += *stride * (kernel.axes[axis].extent - 1);
  }
  return last == count - 1 ? std::optional(row) : std::nullopt;
}

/// Steps that take the place of one of a kernel's.
class Replacement {
 public:
  explicit Replacement(StepId id) : id_(id) {}

  StepId put(const Step& step) { return id_ + added_.add(step); }
  StepId combine(ScalarOp op, StepId x, StepId y) {
    const DType dtype = op == ScalarOp::less_than ? DType::boolean : added_.steps[x - id_].dtype;
    return put({Elementwise{op}, {x, y}, dtype});
  }
  StepId with(ScalarOp op, StepId x, int64_t number) {
    const DType dtype = added_.steps[x - id_].dtype;
    return combine(op, x, put({step::Literal{Scalar::integer(number, dtype)}, {}, dtype}));
  }
  StepId cast(StepId x, DType dtype) { return put({Cast{dtype}, {x}, dtype}); }

  /// Returns the id of the last step, which the users of the old one now use.
  StepId apply(Kernel& kernel) const {
    const int more = static_cast<int>(added_.steps.size()) - 1;
    const auto move = [&](StepId& step) { step += step >= id_ ? more : 0; };
    for (Step& step : kernel.steps) std::ranges::for_each(step.operands, move);
    for (Store& store : kernel.stores) move(store.step);
    kernel.steps.insert(kernel.steps.erase(kernel.steps.begin() + id_), added_.steps.begin(),
                        added_.steps.end());
    return id_ + more;
  }

 private:
  StepId id_;
  Kernel added_;
};

/// Turns a column c into its place, c / 16 * panel_stride + c % 16.
StepId place_of_column(Replacement& steps, StepId given, int64_t columns, int64_t panel_stride) {
  using enum ScalarOp;
  const StepId index = steps.cast(given, DType::i64);
  const StepId from_end = steps.with(less_than, index, 0);
  const StepId column =
      steps.put({Elementwise{where}, {from_end, steps.with(add, index, columns), index}, DType::i64});
  const StepId panel = steps.with(shift_right, column, std::countr_zero<unsigned>(panel_width));
  const StepId start = steps.with(multiply, panel, panel_stride);
  return steps.combine(add, start, steps.with(bitwise_and, column, panel_width - 1));
}

/// The code of the row, from its word. See WordLayout::shift_of.
StepId code_in_word(Replacement& steps, StepId word, StepId row, const WordLayout& layout, DType dtype) {
  using enum ScalarOp;
  const DType wide = is_signed(dtype) ? DType::i32 : DType::u32;
  const StepId index = steps.with(bitwise_and, steps.cast(row, wide), layout.per_word() - 1);
  const StepId in_plane = steps.with(multiply, steps.with(bitwise_and, index, 3), -std::max(layout.bits, 8));
  const StepId planes = steps.with(multiply, steps.with(shift_right, index, 2), layout.bits);
  const StepId to_top = steps.with(add, steps.combine(subtract, in_plane, planes), 32 - layout.bits);
  const StepId top = steps.combine(shift_left, steps.cast(word, wide), to_top);
  return steps.cast(steps.with(shift_right, top, 32 - layout.bits), dtype);
}

/// Returns the id of the last step that takes the gather's place.
StepId gather_from_copy(BoundKernel& bound, StepId id, const Packing& matrix, const Affine& row) {
  const Packing::Spacing apart = matrix.spacing();
  const Step old = bound.kernel.steps[id];
  const int64_t last = matrix.shape.back() - 1;
  step::Gather gather{buffer_for_copy(bound, old.as<step::Gather>()->buffer, matrix), row, 1,
                      last / panel_width * apart.panel + last % panel_width + 1};
  for (Dim& stride : gather.address.strides) stride *= matrix.words ? 0 : apart.row;
  Replacement steps(id);
  const StepId place = place_of_column(steps, old.operands[0], matrix.shape.back(), apart.panel);
  if (!matrix.words) {
    steps.put({gather, {place}, old.dtype});
    return steps.apply(bound.kernel);
  }
  gather.extent = apart.elements;
  const StepId k = steps.put({step::Index{row}, {}, DType::i64});
  const StepId row_of_words =
      steps.with(ScalarOp::shift_right, k, std::countr_zero<unsigned>(matrix.words->per_word()));
  const StepId index =
      steps.combine(ScalarOp::add, place, steps.with(ScalarOp::multiply, row_of_words, apart.row));
  code_in_word(steps, steps.put({gather, {index}, DType::u32}), k, *matrix.words, old.dtype);
  return steps.apply(bound.kernel);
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
      for (const Packing& matrix : copies[bound->buffers[gather->buffer]]) {
        const auto row = rows_taken(bound->kernel, *gather, matrix);
        if (!row) continue;
        id = gather_from_copy(*bound, id, matrix, *row);
        break;
      }
    }
  }
}

}  // namespace primfuse
