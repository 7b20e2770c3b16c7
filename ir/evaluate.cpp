#include "ir/evaluate.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace primfuse {
namespace {

int64_t product(const Ints& shape, size_t first, size_t last) {
  return std::accumulate(shape.begin() + first, shape.begin() + last, int64_t{1}, std::multiplies());
}

Array transposed(const Array& x, const Axes& order) {
  const Ints dense = dense_strides(x.shape());
  Ints shape;
  Ints strides;
  for (const int axis : order) {
    shape.push_back(x.shape()[axis]);
    strides.push_back(dense[axis]);
  }
  return x.strided(shape, 0, strides);
}

/// Counted from the start of `axis`.
Ints resolved_indices(const Array& given, int axis, int64_t extent, bool clamps = false) {
  Ints indices;
  for (int64_t i = 0; i < given.size(); ++i) {
    int64_t index = given.at(i).as_integer();
    if (clamps) index = std::max<int64_t>(std::min(index, extent - 1), 0);
    if (index < -extent || index >= extent) {
      fail("the index {} is out of range for axis {}, of extent {}", index, axis, extent);
    }
    indices.push_back(index < 0 ? index + extent : index);
  }
  return indices;
}

Array copy_as(DType dtype, const Array& x) {
  Array copy(dtype, x.shape());
  std::ranges::copy(x.bytes(), copy.bytes().begin());
  return copy;
}

/// Visits an op whose result has a constant shape.
struct Evaluator {
  std::span<const Array> in;
  DType dtype;
  Ints shape;

  template <typename Value>
  Array tabulate(Value value) const {
    Array result(dtype, shape);
    for (int64_t i = 0; i < result.size(); ++i) result.set(i, value(i));
    return result;
  }

  /// Long sums of reals would drift in f32.
  DType accumulator() const { return is_real(dtype) ? DType::f64 : dtype; }

  std::optional<Array> operator()(const Input&) const { return std::nullopt; }
  std::optional<Array> operator()(const Composite&) const { return std::nullopt; }
  std::optional<Array> operator()(const Result&) const { return std::nullopt; }
  std::optional<Array> operator()(const Find&) const { return std::nullopt; }
  std::optional<Array> operator()(const Draw&) const { return std::nullopt; }
  std::optional<Array> operator()(const If&) const { return std::nullopt; }
  std::optional<Array> operator()(const Loop&) const { return std::nullopt; }
  std::optional<Array> operator()(const Bitcast& op) const { return copy_as(op.to, in[0]); }
  std::optional<Array> operator()(const Constant& op) const { return op.value; }
  std::optional<Array> operator()(const Cast& op) const { return in[0].cast(op.to); }
  std::optional<Array> operator()(const Reshape&) const { return in[0].reshaped(shape); }
  std::optional<Array> operator()(const Transpose& op) const { return transposed(in[0], op.order); }

  std::optional<Array> operator()(const Full& op) const {
    const auto* dim = std::get_if<Dim>(&op.value);
    if (dim && !dim->constant()) return std::nullopt;
    const Scalar value = dim ? Scalar::integer(*dim->constant()) : std::get<Scalar>(op.value);
    return tabulate([&](int64_t) { return value; });
  }

  std::optional<Array> operator()(const Iota&) const {
    return tabulate([](int64_t i) { return Scalar::integer(i); });
  }

  std::optional<Array> operator()(const Elementwise& op) const {
    const auto exponent = op.op == ScalarOp::elementwise_pow ? in[1].uniform() : std::nullopt;
    if (exponent) return tabulate([&](int64_t i) { return constant_power(in[0].at(i), *exponent); });
    std::vector<Scalar> values(in.size());
    return tabulate([&](int64_t i) {
      for (size_t k = 0; k < in.size(); ++k) values[k] = in[k].at(i);
      return compute(op.op, values);
    });
  }

  std::optional<Array> operator()(const Expand&) const {
    Ints strides = dense_strides(in[0].shape());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (in[0].shape()[axis] == 1) strides[axis] = 0;
    }
    return in[0].strided(shape, 0, strides);
  }

  std::optional<Array> operator()(const Slice& op) const {
    const auto starts = constant_values(op.starts);
    if (!starts) return std::nullopt;
    if (std::ranges::count(shape, 0) != 0) return Array(dtype, shape);
    Ints strides = dense_strides(in[0].shape());
    const int64_t offset = std::inner_product(starts->begin(), starts->end(), strides.begin(), int64_t{0});
    for (size_t axis = 0; axis < shape.size(); ++axis) strides[axis] *= shape[axis] > 1 ? op.steps[axis] : 0;
    return in[0].strided(shape, offset, strides);
  }

  std::optional<Array> operator()(const Window& op) const {
    Ints strides = dense_strides(in[0].shape());
    const int64_t pitch = strides[op.axis];
    strides[op.axis] = shape[op.axis + 1] > 1 ? pitch * op.dilation : 0;
    strides.insert(strides.begin() + op.axis, shape[op.axis] > 1 ? pitch * op.stride : 0);
    return in[0].strided(shape, 0, strides);
  }

  std::optional<Array> operator()(const Pad& op) const {
    const auto before = constant_values(op.before);
    if (!before) return std::nullopt;
    const Ints strides = dense_strides(in[0].shape());
    return tabulate([&](int64_t rest) {
      int64_t source = 0;
      for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
        const int64_t index = rest % shape[axis] - (*before)[axis];
        if (index < 0 || index >= in[0].shape()[axis]) return op.value;
        source += index * strides[axis];
      }
      return in[0].at(source);
    });
  }

  std::optional<Array> operator()(const Concat& op) const {
    Array result(dtype, shape);
    if (result.size() == 0) return result;
    const int64_t runs = product(shape, 0, op.axis);
    auto to = result.bytes().begin();
    for (int64_t run = 0; run < runs; ++run) {
      for (const Array& piece : in) {
        const size_t length = piece.bytes().size() / runs;
        to = std::ranges::copy(piece.bytes().subspan(run * length, length), to).out;
      }
    }
    return result;
  }

  std::optional<Array> operator()(const Gather& op) const {
    const Array& data = in[0];
    const int64_t extent = data.shape()[op.axis];
    const Ints indices = resolved_indices(in[1], op.axis, extent, op.clamps);
    const int64_t inner = product(data.shape(), op.axis + 1, data.shape().size());
    return tabulate([&](int64_t i) {
      const int64_t row = i / inner;
      return data.at((row / in[1].size() * extent + indices[row % in[1].size()]) * inner + i % inner);
    });
  }

  std::optional<Array> operator()(const Scatter& op) const {
    const Ints indices = resolved_indices(in[1], op.axis, shape[op.axis]);
    const int64_t inner = product(shape, op.axis + 1, shape.size());
    Array result = copy_as(dtype, in[0]);
    for (int64_t i = 0; i < in[2].size(); ++i) {
      const int64_t row = i / inner;
      const int64_t to =
          (row / in[1].size() * shape[op.axis] + indices[row % in[1].size()]) * inner + i % inner;
      result.set(to, op.combine ? compute(*op.combine, {{result.at(to), in[2].at(i)}}) : in[2].at(i));
    }
    return result;
  }

  std::optional<Array> operator()(const Scan& op) const {
    const int64_t inner = product(shape, op.axis + 1, shape.size());
    Array result = copy_as(dtype, in[0]);
    for (int64_t i = 0; i < result.size(); ++i) {
      if (i / inner % shape[op.axis] > 0)
        result.set(i, compute(op.op, {{result.at(i - inner), result.at(i)}}));
    }
    return result;
  }

  std::optional<Array> operator()(const Sort&) const {
    const int64_t length = in[0].shape().back();
    Ints order(length);
    return tabulate([&](int64_t i) {
      if (i % shape.back() == 0) {
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, {}, [&](int64_t position) {
          return static_cast<uint64_t>(in[0].at(i / shape.back() * length + position).as_integer());
        });
      }
      const int64_t position = order[i % shape.back()];
      return in.size() == 2 ? in[1].at(i / shape.back() * length + position) : Scalar::integer(position);
    });
  }

  std::optional<Array> operator()(const Reduce& op) const {
    Axes order;
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (std::ranges::count(op.axes, axis) == 0) order.push_back(axis);
    }
    const Array rows = transposed(in[0], concatenated(order, op.axes));
    const int64_t length = product(rows.shape(), order.size(), shape.size());
    return tabulate([&](int64_t row) {
      Scalar total = identity_of(op.op, accumulator());
      for (int64_t i = 0; i < length; ++i) {
        total = compute(op.op, {{total, rows.at(row * length + i).cast(accumulator())}});
      }
      return total;
    });
  }

  std::optional<Array> operator()(const Dot& op) const {
    if (op.is_packed) return std::nullopt;
    const Ints& a = in[0].shape();
    const Ints& b = in[1].shape();
    const int64_t m = product(a, op.batch_rank, a.size() - op.contracted_rank);
    const int64_t k = product(a, a.size() - op.contracted_rank, a.size());
    const int64_t n = product(b, op.batch_rank + op.contracted_rank, b.size());
    return tabulate([&](int64_t i) {
      const int64_t row = i / n;
      Scalar total = Scalar::integer(0, accumulator());
      for (int64_t j = 0; j < k; ++j) {
        const Scalar x = in[0].at(row * k + j).cast(accumulator());
        const Scalar y = in[1].at((row / m * k + j) * n + i % n).cast(accumulator());
        total = compute(ScalarOp::multiply_add, {{x, y, total}});
      }
      return total;
    });
  }
};

bool is_known(const Tensor& tensor) {
  if (tensor.node().is<Constant>() || tensor.uniform()) return true;
  const auto data = tensor.data();
  return data && constant_values(*data);
}

/// For a tensor that is known.
Array from_facts(const Tensor& tensor) {
  if (const auto* constant = tensor.producer_as<Constant>()) return constant->value;
  if (tensor.uniform()) return *evaluate(Full{{}, *tensor.uniform()}, {}, tensor.type());
  const Ints values = *constant_values(*tensor.data());
  return Evaluator{{}, tensor.dtype(), *constant_values(tensor.shape())}.tabulate(
      [&](int64_t i) { return Scalar::integer(values[i]); });
}

struct Task {
  Tensor tensor;
  bool known;
  std::vector<NodeId> last_uses;
};

/// In the order of the graph. Nothing if the tensor depends on an input or on a dynamic dim.
std::optional<std::vector<Task>> tasks_for(const Tensor& tensor) {
  std::vector<Task> tasks;
  for (std::set<NodeId> pending = {tensor.id()}; !pending.empty();) {
    const Tensor next(tensor.graph(), pending.extract(std::prev(pending.end())).value());
    if (next.node().is<Input>() || next.node().is<Draw>() || !constant_values(next.shape()))
      return std::nullopt;
    tasks.push_back({next, is_known(next)});
    if (tasks.back().known) continue;
    for (const NodeId operand : next.node().operands) {
      if (pending.insert(operand).second) tasks.back().last_uses.push_back(operand);
    }
  }
  std::ranges::reverse(tasks);
  return tasks;
}

/// Whether the values that are alive at once stay in proportion to the constants that they are made from.
bool fits_in_memory(const std::vector<Task>& tasks) {
  constexpr int64_t always_allowed = 128U << 20U;
  // Dequantizing a byte has several wide values alive.
  constexpr int64_t bytes_for_each_given = 32;
  const auto elements_of = [](const Tensor& x) { return *element_count(x.shape()).constant(); };
  const auto bytes_of = [&](const Tensor& x) { return elements_of(x) * byte_size(x.dtype()); };
  int64_t allowed = always_allowed;
  int64_t alive = 0;
  int64_t peak = 0;
  for (const Task& task : tasks) {
    if (elements_of(task.tensor) > max_extent) return false;
    if (task.tensor.node().is<Constant>()) allowed += bytes_for_each_given * bytes_of(task.tensor);
    alive += bytes_of(task.tensor);
    peak = std::max(peak, alive);
    for (const NodeId id : task.last_uses) alive -= bytes_of({task.tensor.graph(), id});
  }
  return peak <= allowed;
}

}  // namespace

std::optional<Array> evaluate(const Op& op, std::span<const Array> operands, const TensorType& type) {
  const auto shape = constant_values(type.shape);
  if (!shape) return std::nullopt;
  std::vector<Array> loaded;
  // A reshape reads nothing, so its result may stay deferred.
  for (const Array& operand : operands)
    loaded.push_back(std::holds_alternative<Reshape>(op) ? operand : operand.loaded());
  return std::visit(Evaluator{loaded, type.dtype, *shape}, op);
}

std::optional<Array> constant_value(const Tensor& tensor) {
  const auto tasks = tasks_for(tensor);
  if (!tasks || !fits_in_memory(*tasks)) return std::nullopt;
  std::map<NodeId, Array> values;
  for (const auto& [next, known, last_uses] : *tasks) {
    std::vector<Array> operands;
    for (const NodeId operand : known ? std::vector<NodeId>{} : next.node().operands)
      operands.push_back(values.at(operand));
    auto value = known ? from_facts(next) : evaluate(next.node().op, operands, next.type());
    if (!value) return std::nullopt;
    for (const NodeId operand : last_uses) values.erase(operand);
    values.emplace(next.id(), std::move(*value));
  }
  return values.at(tensor.id());
}

}  // namespace primfuse
