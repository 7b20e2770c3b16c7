// scan and scatter, which update their result in place, one element after another.

#include "generators/primitives/generator.h"

namespace primfuse::generators {
namespace {

/// Element i of dimension 0 combines the operand's elements 0 to i.
struct Scan : Generator<Scan> {
  GeneratorParam<std::string> op{"op", "add"};
  GeneratorParam<bool> leaves_call{"leaves_call", false};  ///< Of `running_total`.
  GeneratorParam<int> across{"across", 0};  ///< The dimension whose coordinates have slots, if not 0.
  Input<Func> operand{"operand"};
  Input<int32_t> extent{"extent"};
  Output<Func> result{"result"};

  void generate() {
    const Exprs vars = coordinates(operand.dimensions());
    if (leaves_call) {
      const Expr slot = across == 0 ? Expr(0) : vars.at(across) % running_slots;
      result(vars) = Halide::Internal::Call::make(
          operand.type(), running_total, {operand(vars), vars[0], slot}, Halide::Internal::Call::PureExtern);
      return;
    }
    result(vars) = Halide::undef(operand.type());
    const RDom along(0, extent);
    Exprs at = vars;
    Exprs before = at;
    at[0] = along;
    before[0] = max(along - 1, 0);
    result(at) = scanned(op_named(op), along == 0, result(before), operand(at), get_target());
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
    const Exprs vars = coordinates(1 + updates.dimensions() - indices.dimensions());
    result(vars) = Halide::undef(updates.type());
    Halide::Region domain;
    for (const Expr& count : extents) domain.emplace_back(0, count);
    Exprs from;
    if (!domain.empty()) {
      const RDom order(domain);
      for (int d = 0; d < order.dimensions(); ++d) from.emplace_back(order[d]);
    }
    Exprs to = vars;
    to[0] = resolved_index(indices(from), extent);
    from.insert(from.end(), vars.begin() + 1, vars.end());
    const auto combine = op.value() == "replace" ? std::nullopt : std::optional(op_named(op));
    result(to) = scattered(combine, result(to), updates(from), get_target());
  }
};

}  // namespace

Expr scanned(ScalarOp op, const Expr& is_first, const Expr& before, const Expr& term, const Target& target) {
  return select(is_first, term, apply(op, {before, term}, target));
}

Expr scattered(std::optional<ScalarOp> op, const Expr& old, const Expr& update, const Target& target) {
  return op ? apply(*op, {old, update}, target) : update;
}

void register_updates() {
  register_generator<Scan>("scan");
  register_generator<Scatter>("scatter");
}

}  // namespace primfuse::generators
