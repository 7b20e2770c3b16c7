#include "schedules/kernel_module.h"

#include <ranges>
#include <sstream>

#include "schedules/cpu/tiling.h"
#include "schedules/loop_text.h"
#include "schedules/lowered/llvm_features.h"

namespace primfuse {
namespace {

using ir::Stmt;

Stmt with_derived_counts(const Sizes& sizes, Stmt body) {
  for (const auto& [count, value] : std::views::reverse(sizes.derived()))
    body = ir::LetStmt::make(count.name(), value, body);
  return body;
}

ir::LoweredArgument scalar_argument(const std::string& name, Halide::Type type) {
  return {name, Halide::Argument::InputScalar, type, 0, {}};
}

}  // namespace

Expr guards_hold(const std::vector<Dim>& guards, const Sizes& sizes) {
  Expr holds = ir::const_true();
  for (const Dim& guard : guards) holds = holds && sizes(guard, Halide::Int(64)) > 0;
  return holds;
}

KernelModule::KernelModule(const Kernel& kernel, const std::string& symbol, const Halide::Target& target,
                           std::string report)
    : symbol_(symbol),
      report_(std::move(report)),
      module_(symbol, target),
      arguments_{scalar_argument(worker_name, Halide::Handle())} {
  module_.set_any_strict_float(true);
  for (int i = 0; i < std::ssize(kernel.buffers); ++i)
    arguments_.push_back(scalar_argument(buffer_name(i), Halide::Handle()));
  for (const Dim& size : kernel.sizes)
    arguments_.push_back(scalar_argument(size.atom()->name, Halide::Int(32)));
}

void KernelModule::add(Author author, const Scheduled& scheduled) {
  const Sizes& sizes = scheduled.composed.sizes;
  const std::string name = version_name(guards_.size());
  Halide::Target target = module_.target();
  target.set_feature(Halide::Target::NoAsserts, author == Author::us);
  const Halide::Module lowered = lower_pipeline(scheduled.composed, name, target);
  for (ir::LoweredFunc task : lowered.functions()) {
    if (task.name == name) continue;
    task.body = rewritten(task.body, scheduled);
    module_.append(task);
  }
  add(author, guards_hold(scheduled.version.guards, sizes),
      rewritten(with_derived_counts(sizes, lowered.get_function_by_name(name).body), scheduled),
      with_derived_counts(sizes, lowered.get_conceptual_stmt()));
  listings_.back() = {listings_.back().loops, scheduled.composed, scheduled.version.streams};
}

void KernelModule::add(Author author, const Expr& guard, const Stmt& body, const Stmt& loops) {
  const bool reports = author == Author::us && !report_.empty();
  module_.append(ir::LoweredFunc(version_name(guards_.size()), arguments_,
                                 reports ? ir::Block::make(run_extern(report_, {}), body) : body,
                                 Halide::LinkageType::Internal));
  guards_.push_back(ir::simplify(guard));
  listings_.push_back({loops});
}

std::string KernelModule::text(bool as_halide_ir) const {
  std::ostringstream text;
  for (size_t i = 0; i < listings_.size(); ++i) {
    const auto& [loops, composed, streams] = listings_[i];
    if (i > 0) text << "otherwise, ";
    text << (ir::is_const_one(guards_[i]) ? "at any size" : "where " + guard_text(guards_[i]))
         << (streams ? ", with stores past the caches:\n" : ":\n");
    as_halide_ir ? text << loops << '\n' : text << loop_text(loops, composed ? &*composed : nullptr);
  }
  return text.str();
}

std::string KernelModule::version_name(size_t number) const {
  return fmt::format("{}_version{}", symbol_, number);
}

Halide::Module KernelModule::finish() && {
  std::vector<Expr> arguments;
  for (const ir::LoweredArgument& argument : arguments_)
    arguments.push_back(ir::Variable::make(argument.type, argument.name));
  // Each version sets this to whether the next is still to be tried.
  Expr pending = ir::const_true();
  std::vector<std::pair<std::string, Expr>> attempts;
  for (size_t i = 0; i < guards_.size(); ++i) {
    const Expr declined = call_extern(Halide::Int(32), version_name(i), arguments) != 0;
    attempts.emplace_back(
        version_name(i) + "_pending",
        ir::Call::make(Halide::Bool(), ir::Call::if_then_else, {pending && guards_[i], declined, pending},
                       ir::Call::PureIntrinsic));
    pending = ir::Variable::make(Halide::Bool(), attempts.back().first);
  }
  Stmt body = ir::Evaluate::make(0);
  for (const auto& [name, attempt] : std::views::reverse(attempts))
    body = ir::LetStmt::make(name, attempt, body);
  // Android keeps its shadow call stack in that register, and Halide does not tell LLVM so.
  if (module_.target().os == Halide::Target::Android)
    body = with_llvm_features("+reserve-x18", std::nullopt, body);
  module_.append(ir::LoweredFunc(symbol_, arguments_, body, Halide::LinkageType::External));
  return module_;
}

}  // namespace primfuse
