#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/indexing.h"
#include "decomp/indexing/positions.h"
#include "decomp/operands.h"
#include "decomp/shapes.h"

namespace primfuse {
namespace {

/// `sparse` only chooses the form of the gradient.
Tensor embedding_rule(Tensor x, Tensor weight, int64_t padding_idx, bool /*sparse*/) {
  return embedding(x, weight, padding_idx == -1 ? std::nullopt : std::optional(padding_idx));
}

Tensor one_hot_rule(Tensor x, const Dim& num_classes, int64_t axis, std::optional<DType> dtype) {
  return cast(one_hot(require_integer(x, "x"), num_classes, axis), dtype.value_or(DType::f32));
}

}  // namespace

Tensor without_wrapping(Tensor index, const Dim& extent) {
  const Tensor wide = cast(require_integer(index, "the index"), DType::i64);
  return where(less_than(wide, 0), extent, wide);
}

Tensor embedding(Tensor index, Tensor weight, std::optional<int64_t> padding_index) {
  const Tensor row = without_wrapping(index, require_rank(weight, 2, "the weight").dim(0));
  if (!padding_index) return gather(weight, row);
  const Tensor is_padding = equal(cast(index, DType::i64), *padding_index);
  const Tensor rows = gather(weight, where(is_padding, 0, row));
  return where(unsqueeze(is_padding, {-1}), 0, rows);
}

Tensor index_select(Tensor x, Tensor index, int64_t axis) {
  return gather(x, require_rank(unless_column(index), 1, "the index"), axis);
}

Tensor index_sample(Tensor x, Tensor index) {
  require_rank(x, 2, "x");
  require_rank(index, 2, "the index");
  x.graph().constraints().require_equal(x.dim(0), index.dim(0), "needs indices for each row of {}, got {}",
                                        x.type(), index.type());
  return gather_elements(x, without_wrapping(index, x.dim(1)), 1);
}

void add_lookup_rules(Rules& rules) {
  rules.add("embedding", embedding_rule, "x", "weight", arg("padding_idx") = -1, arg("sparse") = false);
  rules.add("index_select", index_select, "x", "index", arg("axis") = 0);
  rules.add("index_sample", index_sample, "x", "index");
  rules.add("one_hot", one_hot_rule, "x", "num_classes", arg("axis") = -1, "dtype");
  rules.add("hardmax", hardmax, "x", arg("axis") = -1);
  rules.add("take_along_axis", gather_elements, "arr", "indices", "axis");
  rules.add("gather_nd", gather_nd, "x", "index", arg("batch_dims") = 0);
  rules.add("reverse_prefixes", reverse_prefixes, "x", "lengths", arg("time_axis") = 0);
}

}  // namespace primfuse
