// An unrolled loop computes one vector after another. Where each is a long chain of dependent instructions,
// a CPU does not look far enough ahead to overlap them. So a few chains take their steps by turns.

#include <algorithm>
#include <list>
#include <ranges>
#include <set>

#include "schedules/cpu/tiling.h"
#include "schedules/lowered/rewrites.h"

namespace primfuse {
namespace {

/// Registers that go side by side. Four hide the latency of a multiply-add on two ports, with the CPU's help.
constexpr int registers_side_by_side = 4;
/// The CPU overlaps shorter chains by itself.
constexpr size_t least_steps_to_interleave = 12;

/// A store, and named steps that compute its value.
class Strand : ir::IRMutator {
 public:
  explicit Strand(const ir::Stmt& statement) : store(mutate(statement)) {}

  std::vector<std::pair<std::string, Expr>> steps;
  std::set<std::string> loaded;

 private:
  using IRMutator::visit, IRMutator::mutate;

  Expr named(const Expr& value) {
    if (value.as<ir::Variable>()) return value;
    return ir::Variable::make(value.type(), steps.emplace_back(ir::unique_name("strand"), value).first);
  }

  Expr mutate(const Expr& value) override {
    const auto* call = value.as<ir::Call>();
    if (const auto* load = value.as<ir::Load>()) loaded.insert(load->name);
    // Its arms must stay under its condition.
    if (call && call->is_intrinsic(ir::Call::if_then_else)) is_guarded_ = true;
    const Expr result = IRMutator::mutate(value);
    return value.type().is_float() && value.type().is_vector() && !value.as<ir::Broadcast>() ? named(result)
                                                                                             : result;
  }

  template <typename Let>
  auto lifted(const Let* let) {
    const ir::ScopedBinding<Expr> binding(renamed_, let->name, named(mutate(let->value)));
    return mutate(let->body);
  }
  Expr visit(const ir::Let* let) override { return lifted(let); }
  ir::Stmt visit(const ir::LetStmt* let) override { return lifted(let); }
  Expr visit(const ir::Variable* name) override {
    return renamed_.contains(name->name) ? renamed_.get(name->name) : name;
  }

  ir::Scope<Expr> renamed_;
  bool is_guarded_ = false;

 public:
  ir::Stmt store;

  bool is_worth_interleaving() const { return !is_guarded_ && steps.size() >= least_steps_to_interleave; }
};

const ir::Store* lone_store(ir::Stmt statement) {
  while (const auto* let = statement.as<ir::LetStmt>()) statement = let->body;
  return statement.as<ir::Store>();
}

/// The strands end together.
ir::Stmt braided(const std::list<Strand>& strands) {
  std::vector<ir::Stmt> stores;
  size_t longest = 0;
  for (const Strand& strand : strands) {
    stores.push_back(strand.store);
    longest = std::max(longest, strand.steps.size());
  }
  ir::Stmt result = ir::Block::make(stores);
  for (size_t from_end = 1; from_end <= longest; ++from_end) {
    for (const Strand& strand : std::views::reverse(strands)) {
      if (from_end > strand.steps.size()) continue;
      const auto& [name, value] = strand.steps[strand.steps.size() - from_end];
      result = ir::LetStmt::make(name, value, result);
    }
  }
  return result;
}

}  // namespace

ir::Stmt interleave_chains(const ir::Stmt& body, const Scheduled& scheduled) {
  // The positions of a sweep share their loads, so they all go together.
  const auto* map = std::get_if<MapTiling>(&scheduled.version.tiling);
  const int least_strands = map ? map->swept_together : 1;
  return rewrite_each<ir::Block>(body, [&](const ir::Block& block) {
    std::vector<ir::Stmt> done;
    std::list<Strand> group;
    const auto finish_group = [&] {
      if (!group.empty()) done.push_back(braided(std::exchange(group, {})));
    };
    for (ir::Stmt rest = &block; rest.defined();) {
      const auto* pair = rest.as<ir::Block>();
      const ir::Stmt next = pair ? pair->first : rest;
      rest = pair ? pair->rest : ir::Stmt();
      const ir::Store* store = lone_store(next);
      std::list<Strand> strand;
      if (!store || !strand.emplace_back(next).is_worth_interleaving()) {
        finish_group();
        done.push_back(interleave_chains(next, scheduled));
        continue;
      }
      const int registers = std::max(store->value.type().lanes() * 4 / scheduled.variant.vector_bytes, 1);
      const auto is_read = [&](const Strand& earlier) {
        return strand.front().loaded.contains(lone_store(earlier.store)->name);
      };
      const bool is_full =
          std::ssize(group) >= least_strands && std::ssize(group) * registers >= registers_side_by_side;
      if (is_full || std::ranges::any_of(group, is_read)) finish_group();
      group.splice(group.end(), strand);
    }
    finish_group();
    return ir::Block::make(done);
  });
}

}  // namespace primfuse
