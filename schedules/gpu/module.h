#pragma once

#include <memory>

#include "schedules/gpu/ptx.h"
#include "schedules/gpu/thread.h"
#include "schedules/kernel_module.h"

namespace primfuse::gpu {

/// The device code of one kernel, and the host function that launches it through runtime/gpu.h. Beside
/// `symbol`, its object defines `int symbol_load(void *loader)`, which hands the device code to
/// pf_v2_gpu_load.
class Module {
 public:
  /// `report` is as for a KernelModule.
  Module(const Kernel& kernel, const std::string& symbol, const Halide::Target& target, std::string report);

  void add_our_versions(const Knobs& knobs);
  /// A pipeline that one of Halide's autoschedulers has scheduled. It declines the sizes that it cannot take.
  /// Throws Error if a stage is left on the CPU.
  void add(const ComposedKernel& composed);
  /// The entries that the runtime itself launches, for a module with nothing else.
  void add_runtime_entries();

  std::string text(bool as_halide_ir) const { return host_.text(as_halide_ir); }
  /// The PTX. Only one of these two may be called.
  std::string device_code();
  Halide::Module host_code() &&;

  /// Adds an entry that runs `loops`, and gives the statement that launches it with the host's values of
  /// these names. The geometry is as pf_v2_gpu_launch takes it.
  ir::Stmt launch(const ir::Stmt& loops, const std::vector<ir::DeviceArgument>& arguments,
                  const Exprs& geometry);

 private:
  const Kernel& kernel_;
  std::string symbol_;
  Halide::Target target_;
  KernelModule host_;
  std::unique_ptr<ir::CodeGen_GPU_Dev> device_;
  std::vector<ptx::Blocks> entries_;
};

/// Rewrites a pipeline that Halide has lowered for a GPU, so that its loops are entries of `module`, its
/// buffers are device pointers, and it calls runtime/gpu.h where it would call Halide's runtime. Throws Error
/// if the host would touch an element.
ir::Stmt offloaded(const ir::Stmt& pipeline, Module& module);

}  // namespace primfuse::gpu
