// Halide keeps a recurrence in memory, and takes one element at a time. So the `scan` generator may leave a
// call instead, and this gives it its running totals in registers.

#include "generators/primitives.h"
#include "schedules/cpu/tiling.h"
#include "schedules/lowered/rewrites.h"

namespace primfuse {
namespace {

constexpr const char* totals_name = "totals";

class Carry : public ir::IRMutator {
 public:
  Carry(ScalarOp op, Expr identity, const Halide::Target& target)
      : op_(op), identity_(std::move(identity)), target_(target) {}

 private:
  using IRMutator::visit;

  ir::Stmt visit(const ir::Store* store) override {
    return ahead_of(store->value, store, [&](const Expr& value) {
      return ir::Store::make(store->name, value, store->index, store->param, store->predicate,
                             store->alignment);
    });
  }

  ir::Stmt visit(const ir::LetStmt* let) override {
    const auto with = [&](const Expr& value) { return ir::LetStmt::make(let->name, value, let->body); };
    return call_in(let->value) ? ahead_of(let->value, let, with) : IRMutator::visit(let);
  }

  static const ir::Call* call_in(const Expr& value) {
    const ir::Call* found = nullptr;
    rewrite_each<ir::Call>(value, [&](const ir::Call& call) {
      if (call.name == generators::running_total) found = &call;
      return Expr();
    });
    return found;
  }

  /// Puts the update of the totals ahead of the statement, which `with` makes anew from another value.
  ir::Stmt ahead_of(const Expr& value, const ir::Stmt& statement, const std::function<ir::Stmt(Expr)>& with) {
    const ir::Call* call = call_in(value);
    if (!call) return statement;
    if (const auto* let = value.as<ir::Let>())
      return mutate(ir::LetStmt::make(let->name, let->value, with(let->body)));
    const Expr position = call->args[1], slot = call->args[2];
    const int lanes = call->type.lanes();
    const bool runs_along = lanes > 1 && !position.as<ir::Broadcast>();
    const auto lane = [&](const Expr& x, int i) {
      return lanes > 1 ? ir::Shuffle::make_extract_element(x, i) : x;
    };
    const Expr first_slot = ir::simplify(lane(slot, 0));
    const Expr index = runs_along || lanes == 1 ? first_slot : ir::Ramp::make(first_slot, 1, lanes);
    const Halide::Type kept = call->type.with_lanes(index.type().lanes());
    const Expr always = ir::const_true(kept.lanes());
    const Expr start = kept.is_vector() ? ir::Broadcast::make(identity_, lanes) : identity_;
    const Expr before = select(ir::simplify(lane(position, 0)) == 0, start,
                               ir::Load::make(kept, totals_name, index, {}, {}, always, {}));

    const Expr terms = ir::Variable::make(call->type, "terms"), carried = ir::Variable::make(kept, "carried");
    const Expr totals = combined(runs_along ? ir::Broadcast::make(carried, lanes) : carried, terms);
    const ir::Stmt rest = with(rewrite_each<ir::Call>(value, [&](const ir::Call& each) {
      return each.name == generators::running_total ? totals : Expr();
    }));
    // The next vector waits only for this one step, and not for a lane of `totals`.
    const Expr next = runs_along ? combined(carried, lane(terms, lanes - 1)) : totals;
    const ir::Stmt both = ir::Block::make(ir::Store::make(totals_name, next, index, {}, always, {}), rest);
    return ir::LetStmt::make("terms", runs_along ? prefixes(call->args[0]) : call->args[0],
                             ir::LetStmt::make("carried", before, both));
  }

  Expr combined(const Expr& a, const Expr& b) const {
    const Expr x = ir::Variable::make(a.type(), "earlier"), y = ir::Variable::make(b.type(), "later");
    return ir::Let::make("later", b, ir::Let::make("earlier", a, generators::apply(op_, {x, y}, target_)));
  }

  /// Each round combines the last of a group's first half with all of its second half. In this order, totals
  /// of terms that are not negative never decrease.
  Expr prefixes(Expr terms) const {
    const int lanes = terms.type().lanes();
    const Expr so_far = ir::Variable::make(terms.type(), "so_far");
    for (int half = 1; half < lanes; half *= 2) {
      std::vector<int> sources(lanes);
      for (int i = 0; i < lanes; ++i) sources[i] = i / half % 2 == 1 ? i / half * half - 1 : lanes + i;
      const Expr earlier = ir::Shuffle::make({so_far, ir::Broadcast::make(identity_, lanes)}, sources);
      terms = ir::Let::make("so_far", terms, combined(earlier, so_far));
    }
    return terms;
  }

  ScalarOp op_;
  Expr identity_;
  Halide::Target target_;
};

}  // namespace

ir::Stmt carry_totals(const ir::Stmt& body, const Scheduled& scheduled) {
  const std::vector<Step>& steps = scheduled.version.kernel.steps;
  const auto scan = std::ranges::find_if(steps, &Step::is<step::Scan>);
  if (scan == steps.end()) return body;
  const ScalarOp op = scan->as<step::Scan>()->op;
  // Unlike 0, -0 leaves every sum as it is.
  const Scalar identity = op == ScalarOp::add && is_real(scan->dtype) ? Scalar::real(-0.0, scan->dtype)
                                                                      : identity_of(op, scan->dtype);
  const Halide::Target target(scheduled.variant.halide_target());
  const ir::Stmt carried = Carry(op, generators::literal(identity), target).mutate(body);
  if (carried.same_as(body)) return body;
  const int slots = std::get<ScanTiling>(scheduled.version.tiling).across ? generators::running_slots : 1;
  return ir::Allocate::make(totals_name, generators::halide_type(scan->dtype), Halide::MemoryType::Stack,
                            {slots}, ir::const_true(), ir::Block::make(carried, ir::Free::make(totals_name)));
}

}  // namespace primfuse
