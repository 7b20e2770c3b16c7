#include "generators/primitives/generator.h"

namespace primfuse::generators {
namespace {

/// Element `at` of the result is the operand's element number sum(at * strides), counted in memory order.
/// A plain reshape passes the result's dense strides. An operand of one dimension needs no division.
struct Reshape : View<Reshape> {
  Input<int32_t[]> inner_extents{"inner_extents"};  ///< Of the operand, without its outermost dimension.
  Input<int32_t[]> strides{"strides"};

  int rank() const override { return static_cast<int>(strides.size()); }
  Exprs source(const Exprs& at) const {
    const Exprs steps(strides.begin(), strides.end());
    Expr number = element_number(0, {at.rbegin(), at.rend()}, {steps.rbegin(), steps.rend()});
    Exprs from;
    for (const Expr& extent : inner_extents) {
      from.push_back(number % extent);
      number /= extent;
    }
    if (operand.dimensions() > 0) from.push_back(number);
    return from;
  }
};

}  // namespace

Expr element_number(Expr first, const Exprs& at, const Exprs& strides) {
  for (size_t d = 0; d < at.size(); ++d) first += at[d] * strides[d];
  return first;
}

void register_reshape() { register_generator<Reshape>("reshape"); }

}  // namespace primfuse::generators
