#include <set>

#include "ir/error.h"
#include "schedules/kernel_traits.h"
#include "schedules/lowered/rewrites.h"

namespace primfuse {
namespace {

using ir::Stmt;

/// Larger allocations, and those of dynamic size, come from the workspace.
constexpr int max_stack_bytes = 16 * 1024;
/// Beyond this much stack, cached rows come from the workspace too. The driver counts them as scratch anyway.
constexpr int max_frame_bytes = 24 * 1024;

/// What a halide_buffer_t would say.
struct BufferFacts {
  Expr host;
  Halide::Type type;
  std::vector<Expr> extents, strides;
};

/// One more than the greatest address that the kernel reads in the buffer.
Expr flat_extent(const Kernel& kernel, const Sizes& sizes, int buffer) {
  // Beneath a shift, the coordinates have other bounds than the loops.
  if (kernel.kind() == KernelKind::stencil) return static_cast<int>(max_extent);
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
    BufferFacts& output = facts[outputs[i].name() + ".buffer"] = {byte_of(buffer_name(store.buffer), offset),
                                                                  outputs[i].type()};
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
    if (call->name == "halide_do_par_for")
      return call_extern(call->type, "pf_v2_parallel_for",
                         concatenated({pointer_named(worker_name)}, call->args));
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
    const Stmt release = run_extern("pf_v2_release", {worker, block});
    const Stmt body = ir::IfThenElse::make(Halide::reinterpret<uint64_t>(block) != 0,
                                           ir::Block::make(mutate(allocation->body), release));
    moved_.erase(allocation->name);
    return ir::LetStmt::make(allocation->name,
                             call_extern(Halide::Handle(), "pf_v2_allocate", {worker, bytes}), body);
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
    if (call.name == ir::Call::buffer_get_device_dirty || call.name == ir::Call::buffer_is_bounds_query)
      return ir::const_false();
    unreachable("a kernel asks a buffer for " + call.name);
  }

  std::map<std::string, BufferFacts> facts_;
  std::set<std::string> counted_, moved_;
  int64_t held_ = 0;
};

}  // namespace

Stmt detached(const Stmt& body, const ComposedKernel& composed, const Kernel& kernel) {
  std::set<std::string> rows;
  const std::vector<Axes> varying = varying_axes(kernel);
  for (const auto& [id, value] : composed.steps) {
    if (kernel.kind() == KernelKind::row && any_reduced(kernel, varying[id])) rows.insert(value.func.name());
  }
  return Detach(buffer_facts(composed, kernel), rows).mutate(body);
}

}  // namespace primfuse
