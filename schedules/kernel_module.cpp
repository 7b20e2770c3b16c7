#include "schedules/kernel_module.h"

#include <ranges>
#include <sstream>

#include "ir/error.h"
#include "schedules/lowered/prefetch.h"
#include "schedules/lowered/shuffles.h"
#include "schedules/lowered/stream.h"

namespace primfuse {
namespace {

namespace ir = Halide::Internal;
using Halide::Expr;
using ir::Stmt;

/// Larger allocations, and those of dynamic size, come from the workspace.
constexpr int max_stack_bytes = 16 * 1024;
/// Once a function holds this much, so do further rows, which the driver counts as scratch anyway.
constexpr int max_frame_bytes = 24 * 1024;

Expr pointer_named(const std::string& name) { return ir::Variable::make(Halide::Handle(), name); }

/// What a halide_buffer_t would say.
struct BufferFacts {
  Expr host;
  Halide::Type type;
  std::vector<Expr> extents, strides;
};

/// One more than the greatest address that the kernel reads in the buffer.
Expr flat_extent(const Kernel& kernel, const Sizes& sizes, int buffer) {
  Expr extent = 0;
  const auto reach = [&](const Dim& stride, const Dim& count) { return max(sizes(stride * (count - 1)), 0); };
  for (const Step& step : kernel.steps) {
    const auto* load = step.as<step::Load>();
    const auto* gather = step.as<step::Gather>();
    if (!(load && load->buffer == buffer) && !(gather && gather->buffer == buffer)) continue;
    const Affine& address = *affine_of(step);
    Expr end = sizes(address.offset + 1);
    for (const int axis : axes_of(address)) end += reach(address.strides[axis], kernel.axes[axis].extent);
    if (gather) end += reach(gather->stride, gather->extent);
    if (load && load->panels) {
      end += reach(load->panels->stride, ceil_div(kernel.axes[load->panels->axis].extent, panel_width)) +
             panel_width - 1;
    }
    extent = max(extent, end);
  }
  return extent;
}

std::map<std::string, BufferFacts> buffer_facts(const ComposedKernel& composed, const Kernel& kernel) {
  std::map<std::string, BufferFacts> facts;
  for (const auto& [buffer, input] : composed.inputs) {
    facts[input.name() + ".buffer"] = {
        pointer_named(buffer_name(buffer)), input.type(), {flat_extent(kernel, composed.sizes, buffer)}, {1}};
  }
  const std::vector<Halide::OutputImageParam> outputs = composed.output.func.output_buffers();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Store& store = kernel.stores[i];
    const Expr offset =
        composed.sizes(store.address.offset * byte_size(kernel.buffers[store.buffer]), Halide::Int(64));
    const Expr start = Halide::reinterpret<uint64_t>(pointer_named(buffer_name(store.buffer))) +
                       Halide::cast<uint64_t>(offset);
    BufferFacts& output = facts[outputs[i].name() + ".buffer"] = {
        Halide::reinterpret(Halide::Handle(), start), outputs[i].type()};
    for (const auto& [extent, stride] : composed.stores[i]) {
      output.extents.push_back(composed.sizes(extent));
      output.strides.push_back(composed.sizes(stride));
    }
  }
  return facts;
}

class Detach : public ir::IRMutator {
 public:
  /// The driver has scratch for the allocations that are `counted`.
  Detach(std::map<std::string, BufferFacts> facts, std::set<std::string> counted)
      : facts_(std::move(facts)), counted_(std::move(counted)) {}

 protected:
  using IRMutator::visit;

  Expr visit(const ir::Call* call) override {
    if (call->name == "halide_do_par_for") {
      std::vector<Expr> arguments = call->args;
      arguments.insert(arguments.begin(), pointer_named(worker_name));
      return ir::Call::make(call->type, "pf_v2_parallel_for", arguments, ir::Call::Extern);
    }
    const auto* buffer = call->args.empty() ? nullptr : call->args[0].as<ir::Variable>();
    if (!buffer || !facts_.contains(buffer->name)) return IRMutator::visit(call);
    return field(facts_.at(buffer->name), *call);
  }

  /// All that is left to ask of a buffer is whether it is null.
  Expr visit(const ir::Variable* variable) override {
    return facts_.contains(variable->name) ? facts_.at(variable->name).host : variable;
  }

  Stmt visit(const ir::AssertStmt* check) override {
    return ir::AssertStmt::make(mutate(check->condition), 1);
  }

  Stmt visit(const ir::Allocate* allocation) override {
    const int64_t elements = ir::Allocate::constant_allocation_size(allocation->extents, allocation->name);
    const int64_t size = elements * allocation->type.bytes();
    const bool small = allocation->extents.empty() || (elements > 0 && size <= max_stack_bytes);
    if (small && allocation->memory_type != Halide::MemoryType::Heap &&
        (held_ + size <= max_frame_bytes || !counted_.contains(allocation->name))) {
      const ir::ScopedValue<int64_t> holding(held_, held_ + size);
      return IRMutator::visit(allocation);
    }

    Expr count = Halide::cast<int64_t>(1);
    for (const Expr& extent : allocation->extents) count *= max(extent, 0);
    const Expr bytes = Halide::cast<uint64_t>((count + allocation->padding) * allocation->type.bytes());
    const Expr worker = pointer_named(worker_name);
    const Expr block = pointer_named(allocation->name);
    moved_.insert(allocation->name);
    const Stmt release = ir::Evaluate::make(
        ir::Call::make(Halide::Int(32), "pf_v1_release", {worker, block}, ir::Call::Extern));
    const Stmt body = ir::IfThenElse::make(Halide::reinterpret<uint64_t>(block) != 0,
                                           ir::Block::make(mutate(allocation->body), release));
    moved_.erase(allocation->name);
    return ir::LetStmt::make(
        allocation->name,
        ir::Call::make(Halide::Handle(), "pf_v1_allocate", {worker, bytes}, ir::Call::Extern), body);
  }

  Stmt visit(const ir::Free* free) override {
    return moved_.contains(free->name) ? ir::Evaluate::make(0) : Stmt(free);
  }

 private:
  static Expr field(const BufferFacts& buffer, const ir::Call& call) {
    const auto dimension = [&] { return *ir::as_const_int(call.args[1]); };
    if (call.name == ir::Call::buffer_get_host) return buffer.host;
    if (call.name == ir::Call::buffer_get_min) return 0;
    if (call.name == ir::Call::buffer_get_extent) return buffer.extents.at(dimension());
    if (call.name == ir::Call::buffer_get_stride) return buffer.strides.at(dimension());
    if (call.name == ir::Call::buffer_get_dimensions) return static_cast<int>(buffer.extents.size());
    if (call.name == ir::Call::buffer_get_type)
      return ir::make_const(call.type, halide_type_t(buffer.type).as_u32());
    if (call.name == ir::Call::buffer_get_device_dirty || call.name == ir::Call::buffer_is_bounds_query) {
      return ir::const_false();
    }
    unreachable("a kernel asks a buffer for " + call.name);
  }

  std::map<std::string, BufferFacts> facts_;
  std::set<std::string> counted_, moved_;
  int64_t held_ = 0;
};

/// Mentions every size in each parallel loop. A task is handed only what its loop mentions, and Halide hoists
/// a product of sizes out of it.
class SizesInTasks : public ir::IRMutator {
 public:
  explicit SizesInTasks(const Sizes& sizes) : sizes_(sizes.params()) {}

 protected:
  using IRMutator::visit;

  Stmt visit(const ir::For* loop) override {
    if (loop->for_type != ir::ForType::Parallel) return IRMutator::visit(loop);
    Stmt body = mutate(loop->body);
    for (const auto& size : sizes_) body = ir::LetStmt::make(size.name() + ".captured", size, body);
    return ir::For::make(loop->name, loop->min, loop->extent, loop->for_type, loop->partition_policy,
                         loop->device_api, body);
  }

 private:
  std::vector<Halide::Param<int32_t>> sizes_;
};

/// Halide counts tiles as (extent + 15) / 16, which overflows for an extent near the limit.
class CountTilesInInt64 : public ir::IRMutator {
 protected:
  using IRMutator::visit;

  Expr visit(const ir::Div* quotient) override {
    const auto* sum = quotient->a.as<ir::Add>();
    if (quotient->type != Halide::Int(32) || !sum || ir::is_negative_const(sum->b))
      return IRMutator::visit(quotient);
    const auto wide = [&](const Expr& term) { return Halide::cast<int64_t>(mutate(term)); };
    return Halide::cast<int32_t>(ir::Div::make(wide(sum->a) + wide(sum->b), wide(quotient->b)));
  }
};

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

Stmt detached(const Stmt& body, const ComposedKernel& composed, const Kernel& kernel) {
  std::set<std::string> rows;
  const std::vector<Axes> varying = varying_axes(kernel);
  for (const auto& [id, value] : composed.steps) {
    if (kernel.kind() == KernelKind::row &&
        std::ranges::any_of(varying[id], [&](int axis) { return kernel.axes[axis].reduced; }))
      rows.insert(value.func.name());
  }
  return Detach(buffer_facts(composed, kernel), rows).mutate(body);
}

Halide::Module lower_pipeline(const ComposedKernel& composed, const std::string& name,
                              const Halide::Target& target) {
  std::vector<Halide::Argument> arguments;
  for (const auto& [buffer, input] : composed.inputs) arguments.push_back(input);
  for (const auto& size : composed.sizes.params()) arguments.push_back(size);
  for (const auto& [count, value] : composed.sizes.derived()) arguments.push_back(count);
  SizesInTasks capture(composed.sizes);
  Halide::Pipeline pipeline(composed.output.func);
  pipeline.add_custom_lowering_pass(&capture, nullptr);
  return pipeline.compile_to_module(arguments, name, target, Halide::LinkageType::Internal);
}

KernelModule::KernelModule(const Kernel& kernel, const std::string& symbol, const Halide::Target& target)
    : symbol_(symbol), module_(symbol, target), arguments_{scalar_argument(worker_name, Halide::Handle())} {
  module_.set_any_strict_float(true);
  for (int i = 0; i < std::ssize(kernel.buffers); ++i)
    arguments_.push_back(scalar_argument(buffer_name(i), Halide::Handle()));
  for (const Dim& size : kernel.sizes)
    arguments_.push_back(scalar_argument(size.atom()->name, Halide::Int(32)));
}

void KernelModule::add(const ComposedKernel& composed, const Version& version, bool checked) {
  const std::string name = next_name();
  const Halide::Target& target = module_.target();
  const Halide::Module lowered =
      lower_pipeline(composed, name, checked ? target : target.with_feature(Halide::Target::NoAsserts));
  for (ir::LoweredFunc function : lowered.functions()) {
    function.body = prefetch_outputs_too(function.body, composed, version.kernel);
    if (target.has_feature(Halide::Target::AVX512)) function.body = transpose_in_rounds(function.body);
    function.body = prefetch_down_columns(function.body, composed, version);
    function.body = prefetch_results(function.body, composed, version);
    if (version.streams)
      function.body = stream_outputs(prefetch_ahead(function.body, composed, version), composed, target);
    function.body =
        detached(prefetch_next_panels(function.body, composed, version), composed, version.kernel);
    if (function.name == name) {
      function.args = arguments_;
      function.body = with_derived_counts(composed.sizes, function.body);
    }
    function.body = CountTilesInInt64().mutate(function.body);
    module_.append(function);
  }
  if (version.streams) text_ += "// The next version stores past the caches.\n";
  add_choice(guards_hold(version.guards, composed.sizes),
             with_derived_counts(composed.sizes, lowered.get_conceptual_stmt()));
}

void KernelModule::add(const Expr& guard, const Stmt& body, const Stmt& loops) {
  module_.append(ir::LoweredFunc(next_name(), arguments_, body, Halide::LinkageType::Internal));
  add_choice(guard, loops);
}

std::string KernelModule::next_name() const { return fmt::format("{}_version{}", symbol_, choices_.size()); }

void KernelModule::add_choice(const Expr& guard, const Stmt& loops) {
  choices_.push_back({ir::simplify(guard), next_name()});
  std::ostringstream text;
  text << (choices_.size() > 1 ? "otherwise, where " : "where ") << choices_.back().guard << ":\n"
       << loops << '\n';
  text_ += text.str();
}

Halide::Module KernelModule::finish() && {
  std::vector<Expr> arguments;
  for (const ir::LoweredArgument& argument : arguments_)
    arguments.push_back(ir::Variable::make(argument.type, argument.name));
  // Each choice sets this to whether the next is still to be tried.
  Expr pending = ir::const_true();
  std::vector<std::pair<std::string, Expr>> attempts;
  for (const Choice& choice : choices_) {
    const Expr declined = ir::Call::make(Halide::Int(32), choice.function, arguments, ir::Call::Extern) != 0;
    attempts.emplace_back(
        choice.function + "_pending",
        ir::Call::make(Halide::Bool(), ir::Call::if_then_else, {pending && choice.guard, declined, pending},
                       ir::Call::PureIntrinsic));
    pending = ir::Variable::make(Halide::Bool(), attempts.back().first);
  }
  Stmt body = ir::Evaluate::make(0);
  for (const auto& [name, attempt] : std::views::reverse(attempts))
    body = ir::LetStmt::make(name, attempt, body);
  module_.append(ir::LoweredFunc(symbol_, arguments_, body, Halide::LinkageType::External));
  return module_;
}

}  // namespace primfuse
