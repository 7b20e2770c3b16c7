#include "schedules/gpu/values.h"

#include "generators/primitive.h"
#include "generators/scalar_value.h"
#include "schedules/kernel_module.h"

namespace primfuse::gpu {

namespace ir = Halide::Internal;
using Halide::cast;

Values::Values(Thread& thread, const Version& version)
    : thread_(thread),
      kernel_(version.kernel),
      chunks_(version.chunks),
      sizes_(kernel_),
      varying_(varying_axes(kernel_)) {}

Expr Values::count_of(const Axes& axes) const {
  const bool in_chunks = std::ranges::count(axes, chunks_.axis) != 0;
  return ir::simplify(as_index(size(kernel_.extent_of(axes)) / (in_chunks ? chunks_.lanes : 1)));
}

Point Values::located(Point point, const Axes& axes, Expr number) {
  point.resize(kernel_.rank());
  for (const int axis : reversed(axes)) {
    const Expr whole = thread_.let(as_index(number));
    Expr coordinate = whole;
    if (axis != axes.front()) {
      number = thread_.let(quotient(whole, count_of({axis})));
      coordinate = whole - number * count_of({axis});
    }
    point[axis] = thread_.let(cast<int32_t>(coordinate) * (axis == chunks_.axis ? chunks_.lanes : 1));
  }
  return point;
}

Chunk Values::chunk_at(const Point& first) {
  Chunk chunk(chunks_.lanes, first);
  for (int lane = 1; lane < chunks_.lanes; ++lane) {
    // Named once, so that chunks which differ along other axes share what does not.
    const Key key{-lane, {first[*chunks_.axis].as<ir::Variable>()->name}};
    if (!known_.contains(key) || !thread_.is_open(known_[key].scope))
      known_[key] = {thread_.scope(), thread_.let(first[*chunks_.axis] + lane)};
    chunk[lane][*chunks_.axis] = known_[key].value;
  }
  for (const StepId id : chunks_.wide_loads) {
    if (known(id, first).defined()) continue;
    const step::Load& load = *kernel_.steps[id].as<step::Load>();
    const Exprs lanes = thread_.load_lanes(buffer(load.buffer), address(load.address, first), chunks_.lanes);
    for (int lane = 0; lane < chunks_.lanes; ++lane) define(id, chunk[lane], lanes[lane]);
  }
  return chunk;
}

bool Values::varies_within_rows(StepId id) const {
  return std::ranges::any_of(varying_[id], [&](int axis) { return kernel_.axes[axis].reduced; });
}

Values::Key Values::key_of(StepId id, const Point& point) const {
  Key key{id, {}};
  for (const int axis : varying_[id]) {
    const auto* variable = point[axis].as<ir::Variable>();
    key.second.push_back(variable ? variable->name : std::to_string(*ir::as_const_int(point[axis])));
  }
  return key;
}

Expr Values::known(StepId id, const Point& point) const {
  const auto found = known_.find(key_of(id, point));
  return found != known_.end() && thread_.is_open(found->second.scope) ? found->second.value : Expr();
}

void Values::define(StepId id, const Point& point, const Expr& value) {
  known_[key_of(id, point)] = {thread_.scope(), thread_.let(value)};
}

Expr Values::at(StepId id, const Point& point) {
  if (!known(id, point).defined()) define(id, point, compute(id, point));
  return known(id, point);
}

Expr Values::apply(ScalarOp op, const Exprs& operands) {
  return thread_.let(scalar::apply(op, operands, thread_.target()));
}

Memory Values::buffer(int number) const {
  return {buffer_name(number), scalar::halide_type(kernel_.buffers[number])};
}

Expr Values::address(const Affine& affine, const Point& point) const {
  Expr sum = size(affine.offset);
  for (const int axis : axes_of(affine)) sum += size(affine.strides[axis]) * point[axis];
  return sum;
}

Expr Values::load(const step::Load& load, const Point& point) {
  Expr index = address(load.address, point);
  if (load.panels) {
    const Expr& column = point[load.panels->axis];
    index += cast<int32_t>(quotient(column, panel_width) * static_cast<int>(load.panels->stride) +
                           remainder(column, panel_width));
  }
  return thread_.load(buffer(load.buffer), index);
}

Expr Values::gather(const Step& step, const Point& point) {
  const step::Gather& gather = *step.as<step::Gather>();
  const Expr index = generators::resolved_index(at(step.operands[0], point), size(gather.extent));
  // A call does not wait for the check of its indices, and an empty table has only an element 0.
  return thread_.load(
      buffer(gather.buffer),
      select(size(gather.extent) > 0, address(gather.address, point) + index * size(gather.stride), 0));
}

Expr Values::concat(const Step& step, const Point& point) {
  const Expr& piece = point[step.as<step::Concat>()->axis];
  if (const auto constant = ir::as_const_int(piece)) return at(step.operands[*constant], point);
  Expr value = at(step.operands[0], point);
  for (int i = 1; i < std::ssize(step.operands); ++i)
    value = select(piece == i, at(step.operands[i], point), value);
  return value;
}

Expr Values::compute(StepId id, const Point& point) {
  const Step& step = kernel_.steps[id];
  if (step.is<step::Load>()) return load(*step.as<step::Load>(), point);
  if (step.is<step::Gather>()) return gather(step, point);
  if (step.is<step::Concat>()) return concat(step, point);
  if (step.is<step::Literal>()) return to_expr(step.as<step::Literal>()->value);
  if (const auto* index = step.as<step::Index>()) {
    return varying_[id].empty() ? sizes_(index->value.offset, Halide::Int(64))
                                : cast<int64_t>(address(index->value, point));
  }
  Exprs operands;
  for (const StepId operand : step.operands) operands.push_back(at(operand, point));
  if (step.is<Elementwise>()) return apply(step.as<Elementwise>()->op, operands);
  if (step.is<step::Power>())
    return scalar::power(operands[0], step.as<step::Power>()->exponent.as_real(), thread_.target());
  if (step.is<Cast>())
    return scalar::convert(operands[0], kernel_.steps[step.operands[0]].dtype, step.dtype, thread_.target());
  invariant(step.is<Bitcast>(), "a schedule defines each reduction before its use");
  return Halide::reinterpret(scalar::halide_type(step.dtype), operands[0]);
}

void Values::store(int number, const Chunk& chunk) {
  const Store& store = kernel_.stores[number];
  Exprs values;
  for (const Point& point : chunk) values.push_back(at(store.step, point));
  if (chunks_.wide_stores.contains(number)) {
    thread_.store_lanes(buffer(store.buffer), address(store.address, chunk[0]), values);
  } else {
    thread_.store(buffer(store.buffer), address(store.address, chunk[0]), values[0]);
  }
}

}  // namespace primfuse::gpu
