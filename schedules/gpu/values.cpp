#include "schedules/gpu/values.h"

#include "ir/error.h"
#include "schedules/kernel_traits.h"
#include "schedules/lowered/rewrites.h"

namespace primfuse::gpu {

using Halide::cast;

namespace {

std::string name_of(const Expr& coordinate) {
  const auto* variable = coordinate.as<ir::Variable>();
  return variable ? variable->name : std::to_string(*ir::as_const_int(coordinate));
}

std::vector<std::string> key_of(const Point& point, const Axes& axes) {
  std::vector<std::string> names;
  for (const int axis : axes) names.push_back(name_of(point[axis]));
  return names;
}

bool rounds_f32_to_half(const Kernel& kernel, const Step& step) {
  return is_half(step.dtype) && step.is<Cast>() && kernel.steps[step.operands[0]].dtype == DType::f32;
}

}  // namespace

Values::Values(Thread& thread, const Kernel& kernel, Chunks chunks)
    : thread_(thread),
      kernel_(kernel),
      chunks_(std::move(chunks)),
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
  if (chunks_.axis) {
    // Named once, so that chunks which differ along other axes share what does not.
    Exprs lanes = lanes_[name_of(first[*chunks_.axis])];
    if (lanes.empty()) lanes = {first[*chunks_.axis]};
    while (std::ssize(lanes) < chunks_.lanes)
      lanes.push_back(thread_.let(lanes[0] + static_cast<int>(lanes.size())));
    for (int lane = 0; lane < chunks_.lanes; ++lane) {
      chunk[lane][*chunks_.axis] = lanes[lane];
      lanes_[name_of(lanes[lane])] = lanes;
    }
  }
  for (StepId id = 0; id < std::ssize(kernel_.steps); ++id) {
    const bool has_address =
        std::ranges::all_of(varying_[id], [&](int axis) { return first[axis].defined(); });
    // What all rows share is in cache, and would only take registers until it is used.
    const bool is_shared = varying_[id] == kernel_.reduced_axes() && !kernel_.kept_axes().empty();
    if (!kernel_.steps[id].is<step::Load>() || !has_address || is_shared) continue;
    for (const Point& point : chunk) at(id, point);
  }
  return chunk;
}

std::vector<Point> Values::each_within(const Point& point) const {
  std::vector<Point> points(*kernel_.extent_of(chunks_.within).constant(), point);
  for (int number = 0; number < std::ssize(points); ++number) {
    int rest = number;
    for (const int axis : reversed(chunks_.within)) {
      const auto extent = static_cast<int>(*kernel_.axes[axis].extent.constant());
      points[number][axis] = rest % extent;
      rest /= extent;
    }
  }
  return points;
}

std::vector<Point> Values::run_at(const Affine& affine, const Point& point) const {
  std::vector<Point> run;
  Point lane = point;
  for (const Expr& coordinate : lanes_.at(name_of(point[*chunks_.axis]))) {
    lane[*chunks_.axis] = coordinate;
    run = concatenated(run, affine.strides[*chunks_.axis] == 1 ? Chunk{lane} : each_within(lane));
  }
  return run;
}

// Dividing each term, and not their sum, lets LLVM move constant terms into the instruction.
Expr Values::first_access(const Affine& affine, const Point& first, int at_once) const {
  Expr sum = size(affine.offset) / at_once;
  for (const int axis : axes_of(affine)) {
    sum += axis == chunks_.axis ? first[axis] / chunks_.lanes * (chunks_.run(affine) / at_once)
                                : size(affine.strides[axis]) / at_once * first[axis];
  }
  return sum;
}

Expr Values::load_run(StepId id, const Point& point) {
  const step::Load& load = *kernel_.steps[id].as<step::Load>();
  const std::vector<Point> run = run_at(load.address, point);
  const int at_once = chunks_.at_once(load.address, kernel_.steps[id].dtype);
  const Expr number = thread_.let(first_access(load.address, run[0], at_once));
  for (int first = 0; first < std::ssize(run); first += at_once) {
    const Exprs values = thread_.load_lanes(buffer(load.buffer).from(first), number, at_once);
    for (int i = 0; i < at_once; ++i) define(id, run[first + i], values[i]);
  }
  return known(id, point);
}

Exprs Values::stored_values(StepId id, const Chunk& neighbours) {
  const Step& step = kernel_.steps[id];
  const bool in_pairs = rounds_f32_to_half(kernel_, step) && neighbours.size() > 1;
  Exprs values;
  for (size_t i = 0; i < neighbours.size(); i += in_pairs ? 2 : 1) {
    values.push_back(
        in_pairs
            ? Thread::computed(step.dtype == DType::f16 ? ptx::pair_of_f16 : ptx::pair_of_bf16,
                               {at(step.operands[0], neighbours[i]), at(step.operands[0], neighbours[i + 1])})
            : at(id, neighbours[i]));
  }
  return values;
}

void Values::store_run(const Store& store, const Point& point) {
  const std::vector<Point> run = run_at(store.address, point);
  if (key_of(run[0], axes_of(store.address)) != key_of(point, axes_of(store.address))) return;
  const int at_once = chunks_.at_once(store.address, kernel_.steps[store.step].dtype);
  Exprs values;
  for (auto first = run.begin(); first != run.end(); first += at_once)
    values = concatenated(values, stored_values(store.step, {first, first + at_once}));
  const Memory memory{buffer_name(store.buffer), values[0].type()};
  const Expr number = thread_.let(first_access(store.address, run[0], at_once));
  const int count = static_cast<int>(at_once * values.size() / run.size());
  for (int first = 0; first < std::ssize(values); first += count)
    thread_.store_lanes(memory.from(first), number, {values.begin() + first, values.begin() + first + count});
}

bool Values::varies_within_rows(StepId id) const { return any_reduced(kernel_, varying_[id]); }

Expr Values::known(StepId id, const Point& point) const {
  const auto found = known_.find({id, key_of(point, varying_[id])});
  return found != known_.end() && thread_.is_open(found->second.scope) ? found->second.value : Expr();
}

void Values::define(StepId id, const Point& point, const Expr& value) {
  known_[{id, key_of(point, varying_[id])}] = {thread_.scope(), thread_.let(value)};
}

Expr Values::at(StepId id, const Point& point) {
  if (!known(id, point).defined()) define(id, point, compute(id, point));
  return known(id, point);
}

Exprs Values::operands_at(StepId id, const Point& point) {
  Exprs operands;
  for (const StepId operand : kernel_.steps[id].operands) operands.push_back(at(operand, point));
  return operands;
}

Expr Values::apply(ScalarOp op, const Exprs& operands) {
  return thread_.let(generators::apply(op, operands, thread_.target()));
}

Memory Values::buffer(int number) const {
  return {buffer_name(number), generators::halide_type(kernel_.buffers[number])};
}

Expr Values::address(const Affine& affine, const Point& point) const {
  Exprs at;
  Exprs strides;
  for (const int axis : axes_of(affine)) {
    at.push_back(point[axis]);
    strides.push_back(size(affine.strides[axis]));
  }
  return generators::element_number(size(affine.offset), at, strides);
}

Expr Values::address(StepId load, const Point& point) {
  return formula(load)(point, {},
                       [](Halide::Type /*type*/, int /*buffer*/, const Expr& index) { return index; });
}

const StepFormula& Values::formula(StepId id) {
  return formulas_.try_emplace(id, kernel_, id, thread_.target()).first->second;
}

Expr Values::compute(StepId id, const Point& point) {
  if (chunks_.wide_loads.contains(id)) return load_run(id, point);
  const Step& step = kernel_.steps[id];
  invariant(!is_reduction(step), "a schedule defines each reduction before its use");
  // The generator would take seven instructions.
  if (step.dtype == DType::bf16 && rounds_f32_to_half(kernel_, step)) {
    const Expr wide = at(step.operands[0], point);
    return cast<uint16_t>(Thread::computed(ptx::pair_of_bf16, {wide, wide}));
  }
  return formula(id)(point, operands_at(id, point), [&](Halide::Type type, int number, Expr index) {
    // A call does not wait for the check of its indices, and an empty table has only an element 0.
    if (const auto* gather = step.as<step::Gather>()) index = select(size(gather->extent) > 0, index, 0);
    const Expr loaded = ir::Load::make(type, buffer_name(number), index, {}, {}, ir::const_true(), {});
    return step.is<step::Load>() && !is_copied(step) ? Thread::computed(ptx::whole_word, {loaded}) : loaded;
  });
}

void Values::store(int number, const Chunk& chunk) {
  const Store& store = kernel_.stores[number];
  if (chunks_.wide_stores.contains(number)) return store_run(store, chunk[0]);
  thread_.store(buffer(store.buffer), address(store.address, chunk[0]), at(store.step, chunk[0]));
}

}  // namespace primfuse::gpu
