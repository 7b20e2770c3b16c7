// Halide takes every buffer to lie apart from the others. A kernel that works in place breaks that.

#include <ranges>

#include "schedules/cpu/tiling.h"
#include "schedules/lowered/rewrites.h"

namespace primfuse {
namespace {

/// Straight code, as its values and then its stores.
class Straight {
 public:
  /// False if the statement has a loop or a branch.
  bool take(const ir::Stmt& statement) {
    if (const auto* block = statement.as<ir::Block>()) return take(block->first) && take(block->rest);
    if (const auto* let = statement.as<ir::LetStmt>())
      return take(ir::substitute(let->name, named(let->value), let->body));
    const auto* store = statement.as<ir::Store>();
    if (!store) return false;
    stores_.push_back(ir::Store::make(store->name, named(store->value), store->index, store->param,
                                      store->predicate, store->alignment));
    return true;
  }

  ir::Stmt reordered() const {
    ir::Stmt result = ir::Block::make(stores_);
    for (const auto& [name, value] : std::views::reverse(values_))
      result = ir::LetStmt::make(name, value, result);
    return result;
  }

 private:
  Expr named(const Expr& value) {
    return ir::Variable::make(value.type(), values_.emplace_back(ir::unique_name("read"), value).first);
  }

  std::vector<std::pair<std::string, Expr>> values_;
  std::vector<ir::Stmt> stores_;
};

}  // namespace

ir::Stmt read_before_storing(const ir::Stmt& body, const Scheduled& scheduled) {
  const Kernel& kernel = scheduled.version.kernel;
  if (kernel.in_place.empty()) return body;
  ir::Stmt result = rewrite_each<ir::Block>(body, [](const ir::Block& block) {
    Straight code;
    return code.take(&block) ? code.reordered() : ir::Stmt();
  });
  // LLVM keeps a load ahead of a store only if Halide gives their buffers one name.
  for (const auto& [read, stored] : kernel.in_place) {
    const std::string input = scheduled.composed.inputs.at(read).name();
    const auto position = std::ranges::find(kernel.stores, stored, &Store::buffer) - kernel.stores.begin();
    const std::string output = scheduled.composed.output.func.output_buffers()[position].name();
    result = rewrite_each<ir::Load>(result, [&](const ir::Load& load) {
      if (load.name != input) return Expr();
      const Expr renamed =
          ir::Load::make(load.type, output, load.index, load.image, load.param, load.predicate, {});
      return ir::Let::make(output, pointer_named(input), renamed);
    });
  }
  return result;
}

}  // namespace primfuse
