#include "ir/error.h"
#include "schedules/gpu/module.h"

namespace primfuse::gpu {
namespace {

using ir::Stmt;

/// The blocks along x, y and z, the threads likewise, and the bytes of shared memory.
struct Geometry : ir::IRVisitor {
  Exprs values = {1, 1, 1, 1, 1, 1, 0};

  using IRVisitor::visit;
  void visit(const ir::For* loop) override {
    for (int i = 0; i < 3; ++i) {
      if (loop->name.ends_with(ir::gpu_block_name(i))) values[i] = loop->extent;
      if (loop->name.ends_with(ir::gpu_thread_name(i))) values[3 + i] = loop->extent;
    }
    loop->body.accept(this);
  }
  void visit(const ir::Allocate* allocation) override {
    if (allocation->memory_type == Halide::MemoryType::GPUShared)
      values[6] += allocation->extents[0] * allocation->type.bytes();
    allocation->body.accept(this);
  }
  void visit(const ir::LetStmt* let) override {
    let->body.accept(this);
    for (Expr& value : values) value = ir::substitute(let->name, let->value, value);
  }

  /// CUDA's limits.
  Expr fits() const {
    return values[1] <= 65535 && values[2] <= 65535 && values[5] <= 64 &&
           Halide::cast<int64_t>(values[3]) * values[4] * values[5] <= 1024 && values[6] <= 48 * 1024;
  }
};

class Offloader : public ir::IRMutator {
 public:
  explicit Offloader(Module& module) : module_(module) {}

 protected:
  using IRMutator::visit;

  Stmt visit(const ir::For* loop) override {
    if (!ir::is_gpu(loop->for_type)) {
      if (loop->for_type != ir::ForType::Serial) fail("left a parallel loop on the CPU");
      return IRMutator::visit(loop);
    }
    Geometry geometry;
    loop->accept(&geometry);
    ir::HostClosure closure;
    closure.include(loop->body, loop->name);
    const std::vector<ir::DeviceArgument> arguments = closure.arguments();
    Stmt launch = module_.launch(loop, arguments, geometry.values);
    for (const ir::DeviceArgument& argument : arguments) {
      if (!argument.is_buffer || allocated_.contains(argument.name)) continue;
      const Expr buffer = ir::Variable::make(Halide::type_of<halide_buffer_t*>(), argument.name + ".buffer");
      launch = ir::LetStmt::make(argument.name,
                                 call_extern(Halide::Handle(), ir::Call::buffer_get_host, {buffer}), launch);
    }
    return ir::Block::make(ir::AssertStmt::make(geometry.fits(), 1), launch);
  }

  Expr visit(const ir::Load* /*load*/) override { fail("left a stage on the CPU"); }
  Stmt visit(const ir::Store* /*store*/) override { fail("left a stage on the CPU"); }

  /// All memory is the device's, so there is nothing to copy and nothing to keep track of.
  Expr visit(const ir::Call* call) override {
    const bool manages_a_buffer =
        call->name.starts_with("halide_device_") || call->name.starts_with("halide_copy_to_") ||
        call->name.starts_with("_halide_buffer_set_") || call->name == ir::Call::buffer_init ||
        call->name.ends_with("_device_interface") || call->is_intrinsic(ir::Call::register_destructor);
    return manages_a_buffer ? ir::make_zero(call->type) : IRMutator::visit(call);
  }

  /// The runtime frees these when the kernel returns, since it may decline halfway.
  Stmt visit(const ir::Allocate* allocation) override {
    Expr bytes = Halide::cast<uint64_t>(allocation->type.bytes());
    for (const Expr& extent : allocation->extents) bytes *= Halide::cast<uint64_t>(max(extent, 1));
    bytes += allocation->padding * allocation->type.bytes();
    allocated_.insert(allocation->name);
    const Expr destructor =
        ir::Call::make(Halide::Handle(), ir::Call::register_destructor,
                       {Expr("pf_v2_gpu_release"), pointer_named(allocation->name)}, ir::Call::Intrinsic);
    const Expr block =
        call_extern(Halide::Handle(), "pf_v2_gpu_allocate", {pointer_named(worker_name), bytes});
    return ir::LetStmt::make(allocation->name, block,
                             ir::Block::make(ir::Evaluate::make(destructor), mutate(allocation->body)));
  }

  Stmt visit(const ir::Free* /*free*/) override { return ir::Evaluate::make(0); }

 private:
  Module& module_;
  std::set<std::string> allocated_;
};

}  // namespace

Stmt offloaded(const Stmt& pipeline, Module& module) { return Offloader(module).mutate(pipeline); }

}  // namespace primfuse::gpu
