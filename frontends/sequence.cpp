#include "frontends/sequence.h"

#include "decomp/axes.h"
#include "decomp/operands.h"
#include "decomp/rules.h"
#include "ir/found_dims.h"

namespace primfuse {
namespace {

using Form = Sequence::Form;

void require_readable(const Sequence& list) {
  if (list.layout.hidden_front) throw ReadsHiddenItems{list.layout.hidden_front};
}

Tensor counting_to(Graph& graph, const Dim& end) { return call_in(graph, "arange", 0, end); }

/// As an i64 from 0 to `last`. Anything else is an error, now or at run time.
Tensor resolved(Tensor position, const Dim& length, const Dim& last) {
  if (element_count(require_integer(position, "the position").shape()) != 1)
    fail("needs one position, got {}", position.type());
  Graph& graph = position.graph();
  graph.constraints().require_at_most(0, last, "needs a sequence that is not empty");
  const Tensor given = call("cast", call("reshape", position, Shape{}), DType::i64);
  if (const auto data = given.data(); data && data->front().constant()) {
    const Dim at = data->front() + (data->front().constant() < 0 ? length : 0);
    graph.constraints().require_at_most(max(-at, at - last), 0, "a sequence of {} has no position {}", length,
                                        data->front());
    return call_in(graph, "full", Shape{}, at, DType::i64);
  }
  const Tensor at = call("where", call("less_than", given, 0), call("add", given, length), given);
  return call("gather", counting_to(graph, last + 1), call("where", call("less_than", at, 0), last + 1, at));
}

/// Where a listed sequence has the position, if that is known now.
std::optional<int64_t> listed_position(const Sequence& list, Tensor at) {
  return list.is_listed() && at.data() ? at.data()->front().constant() : std::nullopt;
}

Sequence in_one_tensor(const Sequence& list) {
  ItemPacking packing;
  packing.include(list);
  return packing.pack(list.parts.at(0).graph(), list);
}

/// The part of a packed sequence's tensor that holds one item.
struct Run {
  Tensor start;
  Dim length;
};

Tensor start_of(const Sequence& list, Tensor at) {
  if (list.layout.form == Form::slices) return at;
  const Tensor is_earlier = call("less_than", counting_to(at.graph(), list.parts[1].dim(0)), at);
  return call("sum", call("where", is_earlier, list.parts[1], 0));
}

Run run_at(const Sequence& list, Tensor at) {
  if (list.layout.form == Form::slices) return {at, 1};
  return {start_of(list, at),
          find_dim(call("gather", list.parts[1], at), 0, list.parts[0].dim(list.layout.axis))};
}

Tensor without(Tensor x, const Run& run, int axis) {
  const Tensor index = counting_to(x.graph(), x.dim(axis) - run.length);
  const Tensor source =
      call("where", call("less_than", index, run.start), index, call("add", index, run.length));
  return call("gather", x, source, axis);
}

/// Moves the last elements along the axis to the run's place.
Tensor with_end_moved(Tensor x, const Run& run, int axis) {
  const Tensor index = counting_to(x.graph(), x.dim(axis)), offset = call("subtract", index, run.start);
  const Tensor later =
      call("where", call("less_than", offset, run.length), call("add", offset, x.dim(axis) - run.length),
           call("subtract", index, run.length));
  return call("gather", x, call("where", call("less_than", offset, 0), index, later), axis);
}

Tensor slices_joined(Tensor stacked, int axis) {
  return call("flatten", call("moveaxis", stacked, 0, axis), axis, axis + 1);
}

/// Needs the runs to have one length.
Tensor runs_stacked(const Sequence& list) {
  const Tensor whole = list.parts[0], extents = list.parts[1];
  const int axis = list.layout.axis;
  const Dim width = floor_div(whole.dim(axis), max(extents.dim(0), 1));
  require_truth(call("all", call("equal", extents, width)), "needs the sequence's items to have one shape");
  Shape shape = whole.shape();
  shape[axis] = width;
  shape.insert(shape.begin() + axis, extents.dim(0));
  return call("moveaxis", call("reshape", whole, shape, true), axis, 0);
}

}  // namespace

std::vector<TensorType> types_of(const Tensors& tensors) {
  std::vector<TensorType> types;
  for (const Tensor& x : tensors) types.push_back(x.type());
  return types;
}

Dim length_of(const Sequence& list) {
  require_readable(list);
  return list.is_listed() ? Dim(std::ssize(list.parts)) : list.parts.back().dim(0);
}

Tensor item_at(const Sequence& list, Tensor position) {
  const Tensor at = resolved(position, length_of(list), length_of(list) - 1);
  if (const auto known = listed_position(list, at)) return list.parts[*known];
  const Sequence packed = in_one_tensor(list);
  if (packed.layout.form == Form::slices) return call("gather", packed.parts[0], at);
  const auto [start, length] = run_at(packed, at);
  return call("gather", packed.parts[0], call("add", counting_to(at.graph(), length), start),
              packed.layout.axis);
}

Sequence appended(const Sequence& list, const Sequence& more) {
  if (list.is_listed() && more.is_listed()) return {concatenated(list.parts, more.parts), list.layout};
  ItemPacking packing;
  packing.include(list);
  packing.include(more);
  Graph& graph = concatenated(list.parts, more.parts)[0].graph();
  Sequence all = packing.pack(graph, list);
  const Tensors last = packing.pack(graph, more).parts;
  for (size_t i = 0; i < last.size(); ++i)
    all.parts[i] = call("concat", Tensors{all.parts[i], last[i]}, i == 0 ? all.layout.axis : 0);
  return all;
}

Sequence inserted(const Sequence& list, Tensor item, Tensor position) {
  const Tensor at = resolved(position, length_of(list), length_of(list));
  if (const auto known = listed_position(list, at)) {
    Sequence longer = list;
    longer.parts.insert(longer.parts.begin() + *known, item);
    return longer;
  }
  Sequence longer = in_one_tensor(appended(list, {{item}}));
  const int axis = longer.layout.axis;
  const bool has_runs = longer.layout.form == Form::runs;
  longer.parts[0] =
      with_end_moved(longer.parts[0], {start_of(longer, at), has_runs ? item.dim(axis) : 1}, axis);
  if (has_runs) longer.parts[1] = with_end_moved(longer.parts[1], {at, 1}, 0);
  return longer;
}

Sequence erased(const Sequence& list, Tensor position) {
  const Tensor at = resolved(position, length_of(list), length_of(list) - 1);
  Sequence shorter = list;
  if (const auto known = listed_position(list, at)) {
    shorter.parts.erase(shorter.parts.begin() + *known);
    return shorter;
  }
  shorter = in_one_tensor(list);
  shorter.parts[0] = without(shorter.parts[0], run_at(shorter, at), shorter.layout.axis);
  if (shorter.layout.form == Form::runs) shorter.parts[1] = without(shorter.parts[1], {at, 1}, 0);
  return shorter;
}

Sequence written(const Sequence& list, Tensor item, Tensor position) {
  const Dim length = length_of(list);
  const Tensor at = resolved(position, length, length);
  if (const auto known = listed_position(list, at))
    return inserted(length == *known ? list : erased(list, at), item, at);
  const Sequence longer = in_one_tensor(appended(list, {{item}}));
  if (longer.layout.form == Form::runs) fail("needs items of one shape where the data decides the position");
  const Tensor index =
      counting_to(at.graph(), find_dim(call("maximum", call("add", at, 1), length), 1, length + 1));
  return Sequence::of_slices(
      call("gather", longer.parts[0], call("where", call("equal", index, at), length, index)));
}

Tensor joined_items(const Sequence& list, int64_t axis, bool on_new_axis) {
  if (length_of(list) == 0) throw Error::conflict("needs a sequence that is not empty");
  if (list.is_listed()) return call(on_new_axis ? "stack" : "concat", list.parts, axis);
  const bool has_runs = list.layout.form == Form::runs;
  if (has_runs && !on_new_axis && resolve_axis(axis, list.parts[0].rank()) == list.layout.axis)
    return list.parts[0];
  const Tensor stacked = has_runs ? runs_stacked(list) : list.parts[0];
  return on_new_axis ? call("moveaxis", stacked, 0, axis)
                     : slices_joined(stacked, resolve_axis(axis, stacked.rank() - 1));
}

void ItemPacking::include_item(const TensorType& type) {
  if (!item_) item_ = type;
  if (type.dtype != item_->dtype || type.rank() != item_->rank())
    fail("where the data decides a sequence's length or a position in it, its items need one dtype and rank");
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (type.shape[axis] != item_->shape[axis]) varying_.insert(axis);
  }
  for (const int axis : varying_) item_->shape[axis] = 0;
}

void ItemPacking::include(const Sequence::Layout& layout, const std::vector<TensorType>& parts) {
  if (layout.form == Form::slices)
    return include_item({parts[0].dtype, subshape(parts[0].shape, 1, parts[0].rank())});
  if (layout.form == Form::runs) {
    varying_.insert(layout.axis);
    return include_item(parts[0]);
  }
  for (const TensorType& type : parts) include_item(type);
}

void ItemPacking::include(const Sequence& list) { include(list.layout, types_of(list.parts)); }

void ItemPacking::forget_dims_after(int stage) {
  if (!item_) return;
  TensorType type = *item_;
  for (Dim& extent : type.shape) extent = stage_of(extent) > stage ? 0 : extent;
  include_item(type);
}

Sequence ItemPacking::pack(Graph& graph, const Sequence& list) const {
  if (!item_ || list.layout.form == Form::runs) return list;
  if (varying_.size() > 1) {
    fail(
        "where the data decides a sequence's length or a position in it, its items may differ along one "
        "axis, but they do along the axes {}",
        joined(varying_, " and "));
  }
  const int axis = varying_.empty() ? 0 : *varying_.begin();
  Sequence packed = {{}, {varying_.empty() ? Form::slices : Form::runs, axis, list.layout.hidden_front}};
  const auto nothing = [&](const Shape& shape, DType dtype) {
    return call_in(graph, "full", shape, 0, dtype);
  };
  if (list.parts.empty()) {
    packed.parts = varying_.empty() ? Tensors{nothing(concatenated({0}, item_->shape), item_->dtype)}
                                    : Tensors{nothing(item_->shape, item_->dtype), nothing({0}, DType::i64)};
  } else if (varying_.empty()) {
    packed.parts = {list.is_listed() ? call("stack", list.parts) : list.parts[0]};
  } else if (list.is_listed()) {
    Tensors extents;
    for (const Tensor& item : list.parts)
      extents.push_back(call_in(graph, "full", Shape{}, item.dim(axis), DType::i64));
    packed.parts = {call("concat", list.parts, axis), call("stack", extents)};
  } else {
    const Tensor stacked = list.parts[0];
    packed.parts = {slices_joined(stacked, axis),
                    call_in(graph, "full", Shape{stacked.dim(0)}, stacked.dim(axis + 1), DType::i64)};
  }
  return packed;
}

}  // namespace primfuse
