// The generators that update their result in place, one element after another.

#include "generators/primitive.h"
#include "generators/scalar.h"

namespace primfuse::generators {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::Generator;
using Halide::RDom;

Expr combined(const std::string& op, const Expr& a, const Expr& b, const Halide::Target& target) {
  return scalar::apply(std::ranges::find(scalar_ops, op, &ScalarOpInfo::name)->op, {a, b}, target);
}

/// Element i of dimension 0 combines the operand's elements 0 to i.
struct Scan : Generator<Scan> {
  GeneratorParam<std::string> op{"op", "add"};
  Input<Func> operand{"operand"};
  Input<int32_t> extent{"extent"};
  Output<Func> result{"result"};

  void generate() {
    const auto vars = coordinates(operand.dimensions());
    result(vars) = Halide::undef(operand.type());
    const RDom along(0, extent);
    std::vector<Expr> at = as_exprs(vars);
    std::vector<Expr> before = at;
    at[0] = along;
    before[0] = max(along - 1, 0);
    result(at) = select(along == 0, operand(at), combined(op, result(before), operand(at), get_target()));
  }
};

/// For each r below `extents`, result(indices(r), at) takes updates(r, at), or is combined with it. The
/// result's other elements stay as the caller has them. Indices are read as gather reads them.
struct Scatter : Generator<Scatter> {
  GeneratorParam<std::string> op{"op", "replace"};
  Input<Func> updates{"updates"}, indices{"indices"};
  Input<int32_t[]> extents{"extents"};
  Input<int32_t> extent{"extent"};
  Output<Func> result{"result"};

  void generate() {
    const auto vars = coordinates(1 + updates.dimensions() - indices.dimensions());
    result(vars) = Halide::undef(updates.type());
    Halide::Region domain;
    for (const Expr& count : extents) domain.emplace_back(0, count);
    std::vector<Expr> from;
    if (!domain.empty()) {
      const RDom order(domain);
      for (int d = 0; d < order.dimensions(); ++d) from.emplace_back(order[d]);
    }
    std::vector<Expr> to = as_exprs(vars);
    to[0] = resolved_index(indices(from), extent);
    from.insert(from.end(), vars.begin() + 1, vars.end());
    const Expr update = updates(from);
    result(to) = op.value() == "replace" ? update : combined(op, result(to), update, get_target());
  }
};

}  // namespace

void register_update_generators() {
  register_generator<Scan>("scan");
  register_generator<Scatter>("scatter");
}

}  // namespace primfuse::generators
