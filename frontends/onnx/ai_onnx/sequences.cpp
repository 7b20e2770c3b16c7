// Sequences and optionals, which stay inside the graph.

#include "decomp/axes.h"
#include "decomp/operands.h"
#include "frontends/onnx/ai_onnx/families.h"
#include "frontends/onnx/known_values.h"
#include "ir/found_dims.h"

namespace primfuse {
namespace {

/// More pieces than this stay in one tensor.
constexpr int64_t most_listed_pieces = 16;

const Sequence& list_in(const OnnxNode& n) { return sequence_in(n.any_input(0)); }

Sequence sequence_empty_v11(const OnnxNode& n) {
  n.ignore("dtype");
  return {};
}

Sequence sequence_construct_v11(const OnnxNode& n) { return {n.inputs()}; }
Tensor sequence_at_v11(const OnnxNode& n) { return item_at(list_in(n), n.input(1)); }

Tensor sequence_length_v11(const OnnxNode& n) {
  return call_in(n.graph(), "full", Shape{}, length_of(list_in(n)), DType::i64);
}

Sequence sequence_insert_v11(const OnnxNode& n) {
  return n.has_input(2) ? inserted(list_in(n), n.input(1), n.input(2)) : appended(list_in(n), {{n.input(1)}});
}

Sequence sequence_erase_v11(const OnnxNode& n) {
  return erased(list_in(n),
                n.has_input(1) ? n.input(1) : call_in(n.graph(), "full", Shape{}, -1, DType::i64));
}

Tensor concat_from_sequence_v11(const OnnxNode& n) {
  return joined_items(list_in(n), n.integer("axis"), n.flag("new_axis", false));
}

Sequence listed_pieces(Tensor x, const Shape& extents, int axis) {
  return {extents.empty() ? Tensors{} : tensors_in(NodeOutputs(call_all("split", x, extents, axis)).values)};
}

Sequence pieces_of_one_extent(Tensor x, const Dim& extent, int axis) {
  x.graph().constraints().require_at_most(1, extent, "cannot split {} into pieces of {}", x.type(), extent);
  const Dim count = ceil_div(x.dim(axis), extent);
  if (extent * count == x.dim(axis))
    return Sequence::of_slices(call("moveaxis", call("split_axis", x, axis, count), axis, 0));
  if (count.constant().value_or(max_extent) <= most_listed_pieces) {
    Shape extents;
    for (int64_t i = 0; i < count.constant(); ++i) extents.push_back(min(extent, x.dim(axis) - i * extent));
    return listed_pieces(x, extents, axis);
  }
  const Tensor starts = call("multiply", call_in(x.graph(), "arange", 0, count), extent);
  return Sequence::of_runs(x, call("minimum", call("subtract", x.dim(axis), starts), extent), axis);
}

Sequence split_to_sequence_v11(const OnnxNode& n) {
  const Tensor x = n.input(0);
  const int axis = resolve_axis(n.integer("axis", 0), x.rank());
  const bool keeps_axis = n.flag("keepdims", true);
  if (!n.has_input(1))
    return Sequence::of_slices(call("moveaxis", keeps_axis ? call("unsqueeze", x, axis + 1) : x, axis, 0));
  const Tensor split = require_integer(n.input(1), "the split");
  if (split.rank() == 0) return pieces_of_one_extent(x, dim_in(split, "the split"), axis);
  const Tensor extents = as_dtype(require_rank(split, 1, "the split"), DType::i64);
  if (split.uniform() && split.uniform()->as_integer() > 0) {
    const Dim extent = split.uniform()->as_integer();
    n.graph().constraints().require_equal(extent * split.dim(0), x.dim(axis),
                                          "cannot split {} into {} pieces of {}", x.type(), split.dim(0),
                                          extent);
    return pieces_of_one_extent(x, extent, axis);
  }
  if (split.data() || split.dim(0).constant().value_or(max_extent) <= most_listed_pieces)
    return listed_pieces(x, dims_in(split, "the split"), axis);
  const Tensor adds_up = call("equal", call("sum", extents), x.dim(axis));
  require_truth(call("logical_and", adds_up, call("all", call("greater_equal", extents, 0))),
                fmt::format("needs extents that add up to {}", x.dim(axis)));
  return Sequence::of_runs(x, extents, axis);
}

/// Inputs that are tensors go to each call whole.
ModelValues sequence_map_v17(const OnnxNode& n) {
  const Dim length = length_of(list_in(n));
  const auto map_one = [&](Tensor index, ModelValues lists) {
    ModelValues arguments;
    for (int position = 0; position < n.input_count(); ++position) {
      const auto* list = std::get_if<Sequence>(&n.any_input(position));
      if (list)
        n.graph().constraints().require_equal(length_of(*list), length, "needs sequences of one length");
      arguments.push_back(list ? item_at(*list, index) : n.any_input(position));
    }
    const Tensors items = tensors_in(n.call_graph("body", arguments));
    if (items.size() != lists.size())
      fail("its body must give {} results, got {}", lists.size(), items.size());
    for (size_t i = 0; i < lists.size(); ++i) lists[i] = appended(sequence_in(lists[i]), {{items[i]}});
    return lists;
  };
  n.ignore("body");
  ModelValues lists(n.output_count(), Sequence{});
  if (!list_in(n).is_listed()) return repeat(n.graph(), {length}, lists, map_one);
  for (int64_t i = 0; i < length.constant(); ++i)
    lists = map_one(call_in(n.graph(), "full", Shape{}, i, DType::i64), lists);
  return lists;
}

bool holds_element(const OnnxNode& n) {
  return n.has_input(0) && !std::holds_alternative<NoValue>(n.any_input(0));
}

ModelValues optional_v15(const OnnxNode& n) {
  n.ignore("type");
  return {n.has_input(0) ? n.any_input(0) : NoValue{}};
}

Tensor optional_has_element_v15(const OnnxNode& n) {
  return call_in(n.graph(), "full", Shape{}, holds_element(n), DType::boolean);
}

ModelValues optional_get_element_v15(const OnnxNode& n) {
  if (!holds_element(n)) throw Error::conflict("needs an optional that is not empty");
  return {n.any_input(0)};
}

}  // namespace

void add_sequence_importers(Importers& ops) {
  ops.add("SequenceEmpty", since(11), inputs(0), sequence_empty_v11);
  ops.add("SequenceConstruct", since(11), inputs(1, any_number), sequence_construct_v11);
  ops.add("SequenceAt", since(11), inputs(2), sequence_at_v11);
  ops.add("SequenceLength", since(11), inputs(1), sequence_length_v11);
  ops.add("SequenceInsert", since(11), inputs(2, 3), sequence_insert_v11);
  ops.add("SequenceErase", since(11), inputs(1, 2), sequence_erase_v11);
  ops.add("ConcatFromSequence", since(11), inputs(1), concat_from_sequence_v11);
  ops.add("SplitToSequence", since(11), inputs(1, 2), split_to_sequence_v11);
  ops.add("SequenceMap", since(17), inputs(1, any_number), sequence_map_v17);
  ops.add("Optional", since(15), inputs(0, 1), optional_v15);
  ops.add("OptionalHasElement", since(15), inputs(0, 1), optional_has_element_v15);
  ops.add("OptionalGetElement", since(15), inputs(1), optional_get_element_v15);
}

}  // namespace primfuse
