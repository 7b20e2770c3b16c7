// Halide splits a stencil's lines at their borders. Whether a line as a whole lies in a pad is still tested
// for each vector, unless all the stages are split along the other axes too, which multiplies their code.

#include "schedules/cpu/tiling.h"
#include "schedules/lowered/rewrites.h"

namespace primfuse {
namespace {

/// Takes the inside of each pad whose test does not change within a loop.
class Insides : public ir::IRMutator {
 public:
  explicit Insides(const std::string& loop) { varying_.push(loop); }

  Expr assumed = ir::const_true();
  bool is_plain = true;  ///< The loop has none within it, and only loads whole vectors.

 private:
  using IRMutator::visit;

  template <typename Let>
  auto within(const Let* let) {
    const ir::ScopedBinding<> binding(varying_, let->name);
    return IRMutator::visit(let);
  }
  Expr visit(const ir::Let* let) override { return within(let); }
  ir::Stmt visit(const ir::LetStmt* let) override { return within(let); }

  ir::Stmt visit(const ir::For* loop) override {
    is_plain = false;
    return loop;
  }

  Expr visit(const ir::Load* load) override {
    is_plain = is_plain && (load->type.is_scalar() || load->index.as<ir::Ramp>());
    return load;
  }

  Expr visit(const ir::Select* choice) override {
    const auto* repeated = choice->condition.as<ir::Broadcast>();
    const Expr test = repeated ? repeated->value : choice->condition;
    const bool holds_inside = ir::is_const(choice->false_value);
    if (test.type().is_vector() || holds_inside == ir::is_const(choice->true_value) ||
        ir::expr_uses_vars(test, varying_))
      return IRMutator::visit(choice);
    assumed = assumed && (holds_inside ? test : !test);
    return mutate(holds_inside ? choice->true_value : choice->false_value);
  }

  ir::Scope<> varying_;
};

}  // namespace

ir::Stmt test_lines_once(const ir::Stmt& body, const Scheduled& scheduled) {
  const auto* tiling = std::get_if<StencilTiling>(&scheduled.version.tiling);
  if (!tiling || tiling->lanes == 1) return body;
  return rewrite_each<ir::For>(body, [](const ir::For& loop) {
    Insides insides(loop.name);
    const ir::Stmt inside = insides.mutate(loop.body);
    if (!insides.is_plain || inside.same_as(loop.body)) return ir::Stmt();
    return ir::IfThenElse::make(loop.extent > 0 && insides.assumed, with_body(loop, inside), &loop);
  });
}

}  // namespace primfuse
