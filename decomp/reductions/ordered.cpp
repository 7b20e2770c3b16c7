#include <algorithm>

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/indexing.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"
#include "ir/prim.h"
#include "ir/regions.h"

namespace primfuse {
namespace {

/// Moves the elements one place along `axis`, and puts `first` in front.
Tensor shifted(Tensor x, int axis, Scalar first) {
  const Shape nothing(x.rank());
  Shape before = nothing;
  before[axis] = 1;
  return prim::slice(prim::pad(x, before, nothing, first), nothing, Ints(x.rank(), 1), x.shape());
}

Tensor running(ScalarOp op, Tensor x, int64_t axis, bool exclusive, bool reverse) {
  if (x.dtype() == DType::boolean) x = cast(x, DType::i64);
  if (x.rank() == 0) return prim::reshape(running(op, prim::reshape(x, {1}), axis, exclusive, reverse), {});
  const int along = resolve_axis(axis, x.rank());
  if (reverse) return flip(running(op, flip(x, {along}), along, exclusive, false), {along});
  const Tensor wide = is_real(x.dtype()) ? cast(x, DType::f64) : x;
  const Tensor totals = cast(prim::scan(op, wide, along), x.dtype());
  return exclusive ? shifted(totals, along, identity_of(op, x.dtype())) : totals;
}

/// Unsigned integers that are ordered as the elements of x are.
Tensor order_keys(Tensor x) {
  const bool wide = byte_size(x.dtype()) == 8;
  const DType key = wide ? DType::u64 : DType::u32;
  const Scalar sign = Scalar::lowest(wide ? DType::i64 : DType::i32).cast(key);
  if (!is_real(x.dtype())) return is_signed(x.dtype()) ? bitwise_xor(cast(x, key), sign) : cast(x, key);
  const Tensor value = widened(x);
  const Tensor bits = bitcast(value, key);
  const Tensor ordered = where(less_than(value, 0), bitwise_not(bits), bitwise_or(bits, sign));
  return where(isnan(value), Scalar::highest(key), ordered);
}

/// So few elements, such as the taps of a median filter, are sorted by elementwise ops.
constexpr int64_t longest_network = 9;

/// NaN goes last.
void put_in_order(Tensor& a, Tensor& b) {
  const Tensor descends = b < a;
  const Tensor swaps = is_real(a.dtype()) ? descends | isnan(a) : descends;
  const Tensor first = where(swaps, b, a);
  b = where(swaps, a, b);
  a = first;
}

/// Batcher's merge of odd and even elements.
void sort_by_network(Tensors& x) {
  for (size_t run = 1; run < x.size(); run *= 2) {
    for (size_t gap = run; gap > 0; gap /= 2) {
      for (size_t i = gap % run; i + gap < x.size(); ++i) {
        const bool in_one_merge = i / (2 * run) == (i + gap) / (2 * run);
        if ((i - gap % run) / gap % 2 == 0 && in_one_merge) put_in_order(x[i], x[i + gap]);
      }
    }
  }
}

Tensor cumsum_rule(Tensor x, int64_t axis, bool flat, bool exclusive, bool reverse) {
  return cumsum(flat ? flatten(x, 0, -1) : x, flat ? 0 : axis, exclusive, reverse);
}

// The order is always sorted and stable, which is allowed whatever the last argument says.

std::tuple<Tensor, Tensor> topk_rule(Tensor x, const Dim& k, int64_t axis, bool largest, bool /*sorted*/) {
  return topk(x, k, axis, largest);
}

/// The k-th least element along the axis, counted from 1, and its index.
std::tuple<Tensor, Tensor> kthvalue(Tensor x, const Dim& k, int64_t axis, bool keepdim) {
  x.graph().constraints().require_at_most(1, k, "k counts from 1, but is {}", k);
  const auto last = [&](Tensor least) {
    const Tensor one = slice(least, {axis}, {k - 1}, {k});
    return keepdim ? one : squeeze(one, {axis});
  };
  const auto [values, indices] = topk(x, k, axis, /*largest=*/false);
  return {last(values), last(indices)};
}

Tensor argsort_rule(Tensor x, int axis, bool descending, bool /*stable*/) {
  return argsort(x, axis, descending);
}

}  // namespace

Tensor cumsum(Tensor x, int64_t axis, bool exclusive, bool reverse) {
  return running(ScalarOp::add, x, axis, exclusive, reverse);
}

Tensor cumprod(Tensor x, int64_t axis, bool exclusive, bool reverse) {
  return running(ScalarOp::multiply, x, axis, exclusive, reverse);
}

std::tuple<Tensor, Tensor> topk(Tensor x, const Dim& k, int64_t axis, bool largest) {
  const int along = resolve_axis(axis, x.rank());
  const Tensor rows = move_axis(x, along, -1), ascending = order_keys(rows);
  const Tensor keys = largest ? bitwise_not(ascending) : ascending;
  const Tensor values = move_axis(prim::append(Sort{k}, {keys, rows}), -1, along);
  return {values, move_axis(prim::sort(keys, k), -1, along)};
}

Tensor sort(Tensor x, int axis, bool descending) {
  if (x.dtype() == DType::boolean || !Range{1, longest_network}.contains(x.dim(axis).constant().value_or(0)))
    return std::get<0>(topk(x, x.dim(axis), axis, descending));
  Tensors elements = unbind(x, axis);
  sort_by_network(elements);
  if (descending) std::ranges::reverse(elements);
  return stack(elements, axis);
}
Tensor argsort(Tensor x, int axis, bool descending) {
  return std::get<1>(topk(x, x.dim(axis), axis, descending));
}

// No one shift suits every prefix, so this is a loop and not a scan of exponentials.
Tensor logcumsumexp(Tensor x, int64_t axis) {
  const Tensor terms = move_axis(cast(require_real(x), DType::f64), axis, 0);
  const Tensor nothing =
      full(x.graph(), subshape(terms.shape(), 1, terms.rank()), Scalar::lowest(DType::f64), DType::f64);
  const Tensors totals =
      loop(x.graph(), {.trips = terms.dim(0)}, {nothing}, {terms}, [](const Iteration& at) {
        const Tensor high = maximum(at.carried[0], at.slices[0]);
        const Tensor low = minimum(at.carried[0], at.slices[0]);
        const Tensor total = where(isinf(high), high, high + log1p(exp(low - high)));
        return Tensors{total, total};
      });
  return cast(move_axis(totals[1], 0, axis), x.dtype());
}

void add_ordered_rules(Rules& rules) {
  rules.add("cumsum", cumsum_rule, "x", arg("axis") = -1, arg("flatten") = false, arg("exclusive") = false,
            arg("reverse") = false);
  rules.add("cumprod", cumprod, "x", "dim", arg("exclusive") = false, arg("reverse") = false);
  rules.add("logcumsumexp", logcumsumexp, "x", arg("axis") = -1);
  rules.add("topk", topk_rule, "x", arg("k") = 1, arg("axis") = -1, arg("largest") = true,
            arg("sorted") = true);
  rules.add("kthvalue", kthvalue, "x", arg("k") = 1, arg("axis") = -1, arg("keepdim") = false);
  rules.add("sort", sort, "x", arg("axis") = -1, arg("descending") = false);
  rules.add("argsort", argsort_rule, "x", arg("axis") = -1, arg("descending") = false, arg("stable") = false);
}

}  // namespace primfuse
