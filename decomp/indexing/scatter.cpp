#include <algorithm>
#include <functional>

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/indexing.h"
#include "decomp/indexing/positions.h"
#include "decomp/layers.h"
#include "decomp/operands.h"
#include "decomp/shapes.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

/// Scatters at indices of its own.
using Put = std::function<Tensor(Tensor x, Tensor updates, std::optional<ScalarOp> combine)>;

/// No sum on the way overflows.
Tensor scatter_mean(Tensor x, Tensor updates, const Put& put) {
  if (x.dtype() == DType::boolean || updates.dtype() != x.dtype())
    fail("a mean needs numbers of one dtype, got {} and {}", x.type(), updates.type());
  const DType wide = is_real(x.dtype()) ? DType::f64 : x.dtype() == DType::u64 ? DType::u64 : DType::i64;
  const auto total = [&](auto term) {
    return put(term(cast(x, wide)), term(cast(updates, wide)), ScalarOp::add);
  };
  const Tensor count = total([](Tensor each) { return full_like(each, 1); });
  constexpr int64_t above_any_count = 2 * (max_extent + 1);

  if (byte_size(x.dtype()) < byte_size(wide)) {
    const Tensor sums = total([](Tensor each) { return each; });
    return cast(is_real(wide) ? sums / count : floor_divide(sums, count), x.dtype());
  }
  if (is_real(wide)) {
    const Tensor plain = total([](Tensor each) { return each; }) / count;
    const Tensor shrunk = total([](Tensor each) { return each / above_any_count; }) / count;
    return where(logical_or(isinf(plain), isnan(plain)), shrunk * above_any_count, plain);
  }
  // Long division, with two digits of 32 bits.
  const Tensor high = total([](Tensor each) { return floor_divide(each, above_any_count); });
  const Tensor low = total([](Tensor each) { return remainder(each, above_any_count); });
  const Tensor rest = cast(remainder(high, count) * above_any_count + low, DType::u64);
  return floor_divide(high, count) * above_any_count + cast(rest / cast(count, DType::u64), wide);
}

Tensor reduced_into(Tensor x, Tensor updates, const std::string& reduce, bool include_self, const Put& put) {
  require_choice("reduce", reduce, {"assign", "add", "mul", "multiply", "amax", "amin", "mean"});
  if (reduce == "assign") return put(x, updates, {});
  if (reduce == "mean" && !include_self) fail("a mean needs include_self");
  if (reduce == "mean") return scatter_mean(x, updates, put);
  const ScalarOp op = reduce == "add"    ? ScalarOp::add
                      : reduce == "amax" ? ScalarOp::maximum
                      : reduce == "amin" ? ScalarOp::minimum
                                         : ScalarOp::multiply;
  return put(include_self ? x : put(x, full_like(updates, identity_of(op, x.dtype())), {}), updates, op);
}

/// Without `overwrite`, a row becomes the sum of its updates alone.
Tensor scatter_rows(Tensor x, Tensor index, Tensor values, bool overwrite) {
  return reduced_into(x, values, overwrite ? "assign" : "add", false,
                      [&](Tensor into, Tensor updates, auto combine) {
                        return scatter(into, unless_column(index), updates, 0, combine);
                      });
}

Tensors without_masks(Tensor x, const Tensors& indices) {
  Tensors plain;
  for (const Tensor& index : indices) {
    const bool is_mask = index.dtype() == DType::boolean;
    plain = concatenated(
        plain, is_mask ? indices_of_mask(x, static_cast<int>(plain.size()), index) : Tensors{index});
  }
  return plain;
}

Tensor scatter_nd_add(Tensor x, Tensor index, Tensor updates) { return scatter_nd(x, index, updates, "add"); }

Tensor index_add(Tensor x, Tensor index, Tensor terms, int64_t axis) {
  return scatter(x, index, terms, axis, ScalarOp::add);
}

}  // namespace

Tensor scatter(Tensor x, Tensor index, Tensor updates, int64_t axis, std::optional<ScalarOp> combine) {
  const int along = resolve_axis(axis, x.rank());
  const Shape outer = subshape(x.shape(), 0, along);
  const Shape inner = subshape(x.shape(), along + 1, x.rank());
  const TensorType needed{x.dtype(), concatenated(concatenated(outer, index.shape()), inner)};
  const auto message = [&] { return fmt::format("the updates must be {}, got {}", needed, updates.type()); };
  if (updates.dtype() != needed.dtype || updates.rank() != needed.rank()) fail("{}", message());
  for (int each = 0; each < needed.rank(); ++each)
    x.graph().constraints().require(Constraint::Kind::equal, needed.shape[each], updates.dim(each), message);

  const Shape count = {element_count(index.shape())};
  const Tensor indices = prim::reshape(index, count);
  const Tensor slices = prim::reshape(updates, concatenated(concatenated(outer, count), inner));
  if (!combine) return prim::scatter(x, indices, slices, along, combine);
  if (x.dtype() == DType::boolean && combine == ScalarOp::add) combine = ScalarOp::maximum;
  if (x.dtype() == DType::boolean && combine == ScalarOp::multiply) combine = ScalarOp::minimum;
  return in_f32(x,
                [&](Tensor wide) { return prim::scatter(wide, indices, widened(slices), along, combine); });
}

Tensor put_along_axis(Tensor x, Tensor index, Tensor values, int64_t axis, const std::string& reduce,
                      bool include_self) {
  const Tensor offsets = element_offsets(x, index, axis);
  if (values.shape() != index.shape())
    values = slice(values, axis_run(0, values.rank()), Shape(values.rank()), index.shape());
  return reduced_into(x, values, reduce, include_self, [&](Tensor into, Tensor updates, auto combine) {
    return prim::reshape(scatter(flatten(into, 0, -1), offsets, updates, 0, combine), x.shape());
  });
}

Tensor scatter_nd(Tensor x, Tensor index, Tensor values, const std::string& reduce) {
  return reduced_into(x, values, reduce, true, [&](Tensor into, Tensor updates, auto combine) {
    if (index.rank() > 0 && index.dim(-1) == 0) {
      // A tuple without coordinates addresses all of x.
      const Tensor zeros = full(x.graph(), subshape(index.shape(), 0, index.rank() - 1), 0, DType::i64);
      return squeeze(scatter(unsqueeze(into, {0}), zeros, updates, 0, combine), {0});
    }
    const auto [slices, offsets] = slice_offsets(into, index, 0);
    return prim::reshape(scatter(slices, offsets, updates, 0, combine), x.shape());
  });
}

Tensor index_put(Tensor x, const Tensors& indices, Tensor value, bool accumulate) {
  if (indices.size() == 1 && indices[0].dtype() == DType::boolean && element_count(value.shape()) == 1) {
    const Tensor mask = unsqueeze(indices[0], Ints(std::max(x.rank() - indices[0].rank(), 0), -1));
    return where(mask, accumulate ? x + reshape(value, {}) : reshape(value, {}), x);
  }
  const Tensors plain = without_masks(x, indices);
  if (plain.empty() || std::ssize(plain) > x.rank())
    fail("needs indices for 1 to {} axes, got them for {}", x.rank(), plain.size());
  const Tensors together = broadcast_together({plain.begin(), plain.end()});
  const Shape shape = concatenated(together[0].shape(), subshape(x.shape(), plain.size(), x.rank()));
  return scatter_nd(x, stack(together, -1), broadcast_to(value, shape), accumulate ? "add" : "assign");
}

Tensor scatter_runs(Tensor x, Tensor starts, Tensor updates, int64_t axis, bool wraps) {
  Graph& graph = x.graph();
  const int along = resolve_axis(axis, x.rank());
  if (along == 0) fail("cannot write along the batch axis of {}", x.type());
  const Dim extent = x.dim(along), length = updates.dim(along);
  graph.constraints().require_at_most(length, extent, "the updates {} do not fit in {}", updates.type(),
                                      x.type());
  graph.constraints().require_equal(starts.dim(0), x.dim(0), "needs a start for each sample of {}, got {}",
                                    x.type(), starts.type());

  const Tensor wanted = along_axis(cast(require_integer(starts, "starts"), DType::i64), 0, along + 1) +
                        prim::iota(graph, length);
  // One sample's run is whole slices, which a carried cache takes in place.
  if (x.dim(0) == 1)
    return scatter(x, prim::reshape(wraps ? remainder(wanted, extent) : wanted, {length}), updates, along);
  // Gathering checks each position against its own axis.
  const Tensor position = wraps ? remainder(wanted, extent) : gather(prim::iota(graph, extent), wanted);
  const Shape outer = concatenated(subshape(x.shape(), 0, along), {1});
  const Tensor run = prim::reshape(prim::iota(graph, element_count(outer)), outer);
  return prim::reshape(scatter(flatten(x, 0, along), run * extent + position, updates, 0), x.shape());
}

void add_scatter_rules(Rules& rules) {
  rules.add("scatter", scatter_rows, "x", "index", "updates", arg("overwrite") = true);
  rules.add("index_add", index_add, "x", "index", "add_value", arg("axis") = 0);
  rules.add("put_along_axis", put_along_axis, "arr", "indices", "values", "axis", arg("reduce") = "assign",
            arg("include_self") = true);
  rules.add("scatter_nd_add", scatter_nd_add, "x", "index", "updates");
  rules.add("scatter_nd_reduce", scatter_nd, "x", "index", "updates", arg("reduce") = "assign");
  rules.add("index_put", index_put, "x", "indices", "value", arg("accumulate") = false);
  rules.add("scatter_runs", scatter_runs, "x", "starts", "updates", "axis", arg("circular") = false);
}

}  // namespace primfuse
