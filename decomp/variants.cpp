// Paddle's other spellings of an op. They add no mathematics.

#include "decomp/elementwise/arithmetic.h"
#include "decomp/families.h"
#include "decomp/operands.h"

namespace primfuse {
namespace {

/// The rules whose op Paddle also has with a trailing underscore, and the same arguments.
constexpr const char* has_in_place_form[] = {"abs",
                                             "add",
                                             "addmm",
                                             "baddbmm",
                                             "batch_norm",
                                             "bce_loss",
                                             "bitwise_and",
                                             "bitwise_left_shift",
                                             "bitwise_not",
                                             "bitwise_or",
                                             "bitwise_right_shift",
                                             "bitwise_xor",
                                             "cast",
                                             "ceil",
                                             "clip",
                                             "cos",
                                             "divide",
                                             "dropout",
                                             "elu",
                                             "equal",
                                             "erf",
                                             "exp",
                                             "expm1",
                                             "flatten",
                                             "floor",
                                             "floor_divide",
                                             "greater_equal",
                                             "greater_than",
                                             "leaky_relu",
                                             "lerp",
                                             "less_equal",
                                             "less_than",
                                             "log",
                                             "log1p",
                                             "logical_and",
                                             "logical_not",
                                             "logical_or",
                                             "logical_xor",
                                             "multiply",
                                             "not_equal",
                                             "pow",
                                             "reciprocal",
                                             "relu",
                                             "remainder",
                                             "reshape",
                                             "round",
                                             "rsqrt",
                                             "sigmoid",
                                             "sigmoid_cross_entropy_with_logits",
                                             "silu",
                                             "sin",
                                             "softmax",
                                             "sqrt",
                                             "sqrt_sr",
                                             "square",
                                             "squeeze",
                                             "subtract",
                                             "tanh",
                                             "transpose",
                                             "unsqueeze",
                                             "where"};

/// Of a sparse tensor whose row rows[i] is values[i].
std::tuple<Tensor, Tensor> sqrt_of_selected_rows(Tensor rows, Tensor values) {
  require_rank(require_integer(rows, "rows"), 1, "rows");
  values.graph().constraints().require_equal(
      rows.dim(0), values.dim(0), "needs values for each of the rows {}, got {}", rows.type(), values.type());
  return {rows, sqrt(values)};
}

}  // namespace

void add_variant_rules(Rules& rules) {
  rules.add("sqrt_sr", sqrt_of_selected_rows, "rows", "values");
  for (const char* name : has_in_place_form) {
    const Rule* plain = rules.find(name);
    invariant(plain != nullptr, "an in-place form has a plain one");
    Rule in_place = *plain;
    in_place.name += '_';
    rules.add(std::move(in_place));
  }
}

}  // namespace primfuse
