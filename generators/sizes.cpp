#include "generators/sizes.h"

#include "generators/halide_ir.h"
#include "ir/error.h"

namespace primfuse {

Sizes::Sizes(const Kernel& kernel) {
  for (const Dim& size : kernel.sizes) params_.emplace_back(size.atom()->name);
}

Expr Sizes::operator()(const Dim& dim, Halide::Type type) const {
  Expr sum = ir::make_zero(type);
  for (const Dim::Term& term : dim.terms()) {
    Expr product = ir::make_const(type, term.coefficient);
    for (const AtomPtr& factor : term.factors) {
      const auto param = std::ranges::find(params_, factor->name, &Halide::Param<int32_t>::name);
      invariant(param != params_.end(), "a kernel's dims are polynomials over its sizes");
      product *= Halide::cast(type, *param);
    }
    sum += product;
  }
  return ir::simplify(sum);
}

Expr Sizes::derive(const std::string& name, const Expr& count) {
  Expr value = ir::simplify(count);
  if (ir::is_const(value)) return value;
  Halide::Param<int32_t> param(fmt::format("{}{}", name, derived_.size()));
  param.set_min_value(1);
  derived_.emplace_back(param, value);
  return param;
}

}  // namespace primfuse
