#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/indexing.h"
#include "decomp/indexing/positions.h"
#include "decomp/linalg.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"
#include "ir/regions.h"

// The helpers keep the two axes of a matrix, with extent 1.

namespace primfuse {
namespace {

/// Up to here the expansion has few enough terms for one kernel.
constexpr int64_t largest_expanded = 3;

/// Laplace's expansion of the minor that has these columns and the last rows.
Tensor by_cofactors(Tensor x, const Ints& columns) {
  const int64_t row = *x.dim(-1).constant() - std::ssize(columns);
  const auto element = [&](int64_t column) {
    return slice(x, {-2, -1}, {row, column}, {row + 1, column + 1});
  };
  if (columns.size() == 1) return element(columns[0]);
  const auto term = [&](size_t position) {
    Ints others = columns;
    std::erase(others, columns[position]);
    return element(columns[position]) * by_cofactors(x, others);
  };
  Tensor total = term(0);
  for (size_t i = 1; i < columns.size(); ++i) total = i % 2 == 0 ? total + term(i) : total - term(i);
  return total;
}

/// Gaussian elimination with partial pivoting. Step k needs only the rows from k on, so the others may hold
/// anything.
Tensor by_elimination(Tensor x) {
  const Shape batch = subshape(x.shape(), 0, x.rank() - 2);
  const Tensor row = coordinates(x, -2);
  const Body eliminate = [&](const Iteration& now) -> Tensors {
    const Tensor a = now.carried[0], product = now.carried[1];
    const Tensor k = unsqueeze(now.index, {0});
    const Tensor column = gather(a, k, -1);
    const Tensor best = argmax(where(less_than(row, k), -1, abs(column)), -2, keep_dims);
    const Tensor pivot = gather_elements(column, best, -2);
    const Tensor pivot_row = gather_elements(a, broadcast_to(best, concatenated(batch, {1, x.dim(-1)})), -2);
    const auto exchanged = [&](Tensor rows) { return where(equal(row, best), gather(rows, k, -2), rows); };
    const Tensor factor = where(equal(pivot, 0), 0, exchanged(column) / pivot);
    return {exchanged(a) - factor * pivot_row, product * where(equal(best, k), pivot, -pivot)};
  };
  const Tensor one = full(x.graph(), concatenated(batch, {1, 1}), 1, x.dtype());
  return x.dim(-1) == 0 ? one : loop(x.graph(), {.trips = x.dim(-1)}, {x, one}, {}, eliminate)[1];
}

}  // namespace

Tensor det(Tensor x) {
  if (x.rank() < 2) fail("needs square matrices, got {}", x.type());
  x.graph().constraints().require_equal(x.dim(-2), x.dim(-1), "needs square matrices, got {}", x.type());
  const Tensor wide = cast(require_real(x), DType::f64);
  const int64_t size = x.dim(-1).constant().value_or(0);
  const Tensor result =
      size >= 1 && size <= largest_expanded ? by_cofactors(wide, axis_run(0, size)) : by_elimination(wide);
  return cast(squeeze(result, {-2, -1}), x.dtype());
}

}  // namespace primfuse
