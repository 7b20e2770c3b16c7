#include "decomp/families.h"
#include "decomp/indexing/positions.h"
#include "decomp/operands.h"
#include "decomp/ops.h"
#include "ir/regions.h"

namespace primfuse {
namespace {

/// The chance of each class [rows, classes], from the chance wins[row, i, j] that class i beats class j.
/// It is the second method of Wu, Lin and Weng, and stops where LIBSVM does.
Tensor couple_pairwise(Tensor wins) {
  Graph& graph = wins.graph();
  const Dim classes = require_rank(require_real(wins), 3, "the chances").dim(2);
  const Tensor is_diagonal = diagonal_offsets(wins) == 0,
               losses = where(is_diagonal, 0, move_axis(wins, 1, 2));
  const Tensor own = sum(losses * losses, {2});
  const Tensor form = where(is_diagonal, unsqueeze(own, {2}), -losses * wins);
  // The gradient of p' form p, less what is common to all classes.
  const auto slopes = [&](Tensor p) {
    const Tensor gradient = sum(form * unsqueeze(p, {1}), {2});
    return gradient - sum(p * gradient, {1}, keep_dims);
  };
  const auto is_unsettled = [&](Tensor p) { return max(abs(slopes(p)), {1}, keep_dims) * classes >= 0.005; };
  const auto improve_one_class = [&](const Iteration& at) {
    const Tensor p = at.carried[0];
    const Tensor step = where(coordinates(p, 1) == at.index, -slopes(p) / own, 0);
    return Tensors{(p + step) / (1 + sum(step, {1}, keep_dims))};
  };
  const Tensor even = full_like(own, 1) / classes;
  constexpr int most_sweeps = 100;
  return loop(graph, {.trips = most_sweeps, .condition = 0}, {any(is_unsettled(even)), even}, {},
              [&](const Iteration& at) {
                const Tensor swept = loop(graph, {classes}, {at.carried[1]}, {}, improve_one_class)[0];
                const Tensor p = where(is_unsettled(at.carried[1]), swept, at.carried[1]);
                return Tensors{any(is_unsettled(p)), p};
              })[1];
}

}  // namespace

void add_coupling_rules(Rules& rules) { rules.add("couple_pairwise", couple_pairwise, "wins"); }

}  // namespace primfuse
