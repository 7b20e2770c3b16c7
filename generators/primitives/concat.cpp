#include "generators/primitives/generator.h"

namespace primfuse::generators {
namespace {

/// Every piece is read at every point, so each is clamped to itself, and none may be empty.
struct Concat : Generator<Concat> {
  GeneratorParam<int> dimension{"dimension", 0};
  Input<Func[]> pieces{"pieces"};
  Input<int32_t[]> lengths{"lengths"};
  Output<Func> result{"result"};

  void generate() {
    const Exprs at = coordinates(pieces[0].dimensions());
    const Expr& along = at.at(dimension);
    Expr start = 0;
    Expr value;
    for (size_t i = 0; i < pieces.size(); ++i) {
      Exprs source = at;
      source[dimension] = clamp(along - start, 0, lengths[i] - 1);
      value = i == 0 ? Expr(pieces[i](source)) : select(along < start, value, pieces[i](source));
      start += lengths[i];
    }
    result(at) = value;
  }
};

}  // namespace

void register_concat() { register_generator<Concat>("concat"); }

}  // namespace primfuse::generators
