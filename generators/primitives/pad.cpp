// The parts of a pad within a stencil. `likely` lets Halide split a loop, so that its middle has no test.

#include "generators/primitives/generator.h"

namespace primfuse::generators {
namespace {

/// Whether the coordinate lies in [0, extent).
struct Inside : Generator<Inside> {
  Input<int32_t> extent{"extent"};
  Output<Func> result{"result"};

  void generate() {
    const Expr at = coordinates(1)[0];
    result(at) = Halide::likely(0 <= at) && Halide::likely(at < extent);
  }
};

/// Repeats the first and the last element of one dimension without end. If it is empty, all elements are 0.
struct Edge : Generator<Edge> {
  GeneratorParam<int> dimension{"dimension", 0};
  GeneratorParam<bool> may_be_empty{"may_be_empty", true};
  Input<Func> operand{"operand"};
  Input<int32_t> extent{"extent"};
  Output<Func> result{"result"};

  void generate() {
    using Halide::Internal::Call;
    const Exprs at = coordinates(operand.dimensions());
    Exprs source = at;
    source.at(dimension) = max(min(Halide::likely(at.at(dimension)), extent - 1), 0);
    const Expr value = operand(source);
    result(at) = may_be_empty ? Call::make(value.type(), Call::if_then_else,
                                           {extent > 0, value, Halide::Internal::make_zero(value.type())},
                                           Call::PureIntrinsic)
                              : value;
  }
};

}  // namespace

void register_pad() {
  register_generator<Inside>("inside");
  register_generator<Edge>("edge");
}

}  // namespace primfuse::generators
