#include "schedules/gpu/module.h"

#include "generators/primitives.h"
#include "ir/error.h"
#include "schedules/gpu/grids.h"
#include "schedules/gpu/ptx.h"
#include "schedules/gpu/runtime_entries.h"
#include "schedules/kernel_traits.h"

namespace primfuse::gpu {
namespace {

Halide::Target host_target(const Halide::Target& target) {
  Halide::Target host(target.os, target.arch, target.bits);
  host.set_features({Halide::Target::StrictFloat, Halide::Target::NoRuntime});
  return host;
}

std::unique_ptr<ir::CodeGen_GPU_Dev> device_generator(Halide::Target target) {
  target.os = Halide::Target::OSUnknown;
  target.arch = Halide::Target::ArchUnknown;
  auto generator = ir::new_CodeGen_PTX_Dev(target);
  generator->init_module();
  return generator;
}

Expr is_aligned(int buffer, int bytes) {
  return Halide::reinterpret<uint64_t>(pointer_named(buffer_name(buffer))) % bytes == 0;
}

Expr is_valid(const Version& version) {
  const Sizes sizes(version.kernel);
  Expr holds = guards_hold(version.guards, sizes);
  for (const Chunks& chunks : all_chunks(version)) {
    for (const auto& [size, of] : chunks.multiples) holds = holds && sizes(size, Halide::Int(64)) % of == 0;
    const auto require_aligned = [&](const auto& access) {
      const DType dtype = version.kernel.buffers[access.buffer];
      holds = holds && is_aligned(access.buffer, chunks.at_once(access.address, dtype) * byte_size(dtype));
    };
    for (const StepId id : chunks.wide_loads) require_aligned(*version.kernel.steps[id].as<step::Load>());
    for (const int store : chunks.wide_stores) require_aligned(version.kernel.stores[store]);
  }
  return holds;
}

std::vector<ir::DeviceArgument> arguments_of(const Kernel& kernel) {
  std::vector<ir::DeviceArgument> arguments;
  for (int i = 0; i < std::ssize(kernel.buffers); ++i) {
    const DType stored = kernel.buffers[i] == DType::boolean ? DType::u8 : kernel.buffers[i];
    arguments.push_back(buffer_argument(buffer_name(i), generators::halide_type(stored)));
  }
  for (const Dim& size : kernel.sizes) arguments.push_back(size_argument(size.atom()->name));
  return arguments;
}

Exprs geometry_of(const Grid& grid) { return {grid.blocks, 1, 1, grid.threads, 1, 1, grid.shared_bytes}; }

/// LLVM and ptxas fuse a plain product into a sum that follows it, even in strict mode.
template <typename Tree>
Tree round_each_product(const Tree& tree) {
  return rewrite_each<ir::Call>(tree, [](const ir::Call& call) {
    // A product with 1 is exact, and LLVM removes it.
    if (!call.is_intrinsic(ir::Call::strict_mul) || ir::is_const_one(call.args[1])) return Expr();
    return call_extern(call.type, call.type.bits() == 32 ? "llvm.nvvm.mul.rn.f" : "llvm.nvvm.mul.rn.d",
                       {round_each_product(call.args[0]), round_each_product(call.args[1])});
  });
}

}  // namespace

Module::Module(const Kernel& kernel, const std::string& symbol, const Halide::Target& target,
               std::string report)
    : kernel_(kernel),
      symbol_(symbol),
      target_(target),
      host_(kernel, symbol, host_target(target), std::move(report)),
      device_(device_generator(target)) {}

ir::Stmt Module::launch(const ir::Stmt& loops, const std::vector<ir::DeviceArgument>& arguments,
                        const Exprs& geometry) {
  const auto entry = static_cast<int>(entries_.size());
  const auto threads = ir::as_const_int(ir::simplify(geometry[3] * geometry[4] * geometry[5]));
  entries_.push_back({static_cast<int>(std::clamp<int64_t>(threads.value_or(1024), 1, 1024)),
                      static_cast<int>(ir::as_const_int(geometry[6]).value_or(0))});
  device_->add_kernel(round_each_product(loops), fmt::format("entry{}", entry), arguments);
  const auto address_of = [](const Exprs& values) {
    return ir::Call::make(Halide::Handle(), ir::Call::make_struct, values, ir::Call::Intrinsic);
  };
  Exprs addresses;
  for (const ir::DeviceArgument& argument : arguments) {
    addresses.push_back(address_of({argument.is_buffer ? pointer_named(argument.name)
                                                       : ir::Variable::make(argument.type, argument.name)}));
  }
  const Exprs call = {pointer_named(worker_name), entry, address_of(geometry), address_of(addresses)};
  return run_extern("pf_v2_gpu_launch", call);
}

void Module::add_our_versions(const Knobs& knobs) {
  for (const Version& version : plan_versions(kernel_, knobs)) {
    const bool has_scratch = scratch_bytes(version) != 0;
    std::vector<ir::DeviceArgument> arguments = arguments_of(kernel_);
    if (has_scratch) arguments.push_back(buffer_argument(scratch_name, Halide::UInt(8)));
    std::vector<ir::Stmt> launches;
    std::vector<ir::Stmt> loops;
    const auto grids = [&](const auto& tiling) { return grids_of(version, tiling, target_); };
    for (const Grid& grid : std::visit(grids, version.tiling)) {
      launches.push_back(launch(grid.body, arguments, geometry_of(grid)));
      loops.push_back(grid.body);
    }
    ir::Stmt body = ir::Block::make(launches);
    if (has_scratch) {
      const Expr scratch = call_extern(Halide::Handle(), "pf_v2_gpu_scratch", {pointer_named(worker_name)});
      body = ir::LetStmt::make(scratch_name, scratch, body);
    }
    host_.add(Author::us, is_valid(version), body, ir::Block::make(loops));
  }
}

void Module::add(const ComposedKernel& composed) {
  const ir::Stmt loops = lower_pipeline(composed, symbol_, target_).get_conceptual_stmt();
  // Halide takes every buffer to be aligned for the widest access.
  Expr holds = guards_hold(extents_of(kernel_), composed.sizes);
  for (int i = 0; i < std::ssize(kernel_.buffers); ++i) holds = holds && is_aligned(i, widest_access);
  for (const Store& store : kernel_.stores)
    holds = holds && composed.sizes(store.address.offset) % widest_access == 0;
  host_.add(Author::halide, holds, detached(offloaded(loops, *this), composed, kernel_), loops);
}

void Module::add_runtime_entries() {
  for (const RuntimeEntry& entry : runtime_entries(target_))
    launch(entry.grid.body, entry.arguments, geometry_of(entry.grid));
}

std::string Module::device_code() { return ptx::finished(device_->compile_to_src().data(), entries_); }

Halide::Module Module::host_code() && {
  int most_shared_bytes = 0;
  for (const ptx::Blocks& blocks : entries_)
    most_shared_bytes = std::max(most_shared_bytes, blocks.shared_bytes);
  const Exprs call = {pointer_named("loader"), device_code(), static_cast<int>(entries_.size()),
                      most_shared_bytes};
  Halide::Module module = std::move(host_).finish();
  const ir::LoweredArgument loader("loader", Halide::Argument::InputScalar, Halide::Handle(), 0, {});
  module.append(ir::LoweredFunc(symbol_ + "_load", std::vector{loader}, run_extern("pf_v2_gpu_load", call),
                                Halide::LinkageType::External));
  return module;
}

}  // namespace primfuse::gpu
