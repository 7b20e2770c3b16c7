#include "generators/primitives/generator.h"

namespace primfuse::generators {
namespace {

/// Element j of dimension 0 is the position of the j-th least key along that dimension. Halide has no sort,
/// so this leaves a call of `sorted_position`.
struct Sort : Generator<Sort> {
  Input<Func> keys{"keys"};
  Input<int32_t> extent{"extent"};
  Output<Func> result{"result"};

  void generate() {
    using Halide::Internal::Call;
    const Exprs at = coordinates(keys.dimensions());
    Exprs first = at, last = at;
    first[0] = 0;
    last[0] = extent - 1;
    result(at) =
        Call::make(Halide::Int(32), sorted_position, {keys(first), keys(last), at[0]}, Call::PureExtern);
  }
};

}  // namespace

void register_sort() { register_generator<Sort>("sort"); }

}  // namespace primfuse::generators
