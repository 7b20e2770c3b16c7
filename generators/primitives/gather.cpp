#include "generators/primitives/generator.h"

namespace primfuse::generators {
namespace {

/// result(at) = operand(indices(at), at).
struct Gather : View<Gather> {
  Input<Func> indices{"indices"};
  Input<int32_t> extent{"extent"};

  int rank() const override { return indices.dimensions(); }
  Exprs source(const Exprs& at) const { return concatenated({resolved_index(indices(at), extent)}, at); }
};

}  // namespace

Expr resolved_index(const Expr& index, const Expr& extent) {
  const Expr limit = Halide::cast<int64_t>(extent);
  const Expr narrow = Halide::cast<int32_t>(clamp(Halide::cast<int64_t>(index), -limit, limit));
  return clamp(select(narrow < 0, narrow + extent, narrow), 0, extent - 1);
}

void register_gather() { register_generator<Gather>("gather"); }

}  // namespace primfuse::generators
