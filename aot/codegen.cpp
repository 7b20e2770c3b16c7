#include "aot/codegen.h"

#include <Halide.h>

#include <fstream>
#include <sstream>

#include "ir/error.h"
#include "schedules/kernel_module.h"
#include "schedules/schedule.h"

namespace primfuse {
namespace {

Halide::Target target_for(const Machine& machine) {
  Halide::Target target{std::string(machine.halide_target)};
  target.set_features({Halide::Target::StrictFloat, Halide::Target::NoRuntime, Halide::Target::NoBoundsQuery,
                       Halide::Target::LargeBuffers});
  return target;
}

void write_text(const std::filesystem::path& path, std::string_view text) {
  std::ofstream file(path, std::ios::binary);
  file << text << std::flush;
  if (!file) fail("cannot write {}", path.string());
}

/// An update in place leaves a scheduler nothing to choose, and cannot run again if it declines halfway.
bool uses_halides_scheduler(const KernelJob& job) {
  return job.scheduler != Scheduler::automatic && !job.kernel.updates();
}

void emit_for_cpu(const KernelJob& job, const Machine& machine, Emit what,
                  const std::filesystem::path& path) {
  const Halide::Target target = target_for(machine);
  KernelModule module(job.kernel, job.symbol, target);
  if (uses_halides_scheduler(job)) {
    // It goes first, and ours take the sizes that it declines.
    std::vector<Dim> not_empty;
    for (const LoopAxis& axis : job.kernel.axes) not_empty.push_back(axis.extent);
    module.add(schedule_with_halide(job.kernel, job.scheduler, job.size_hints, target),
               {not_empty, job.kernel}, true);
  }
  for (const Version& version : plan_versions(job.kernel, machine)) {
    module.add(schedule_for_cpu(version, machine, target), version, false);
  }
  if (what == Emit::statement) return write_text(path, module.text());
  const auto format =
      what == Emit::object ? Halide::OutputFileType::object : Halide::OutputFileType::assembly;
  std::move(module).finish().compile({{format, path}});
}

void emit_for_gpu(const KernelJob& job, const Machine& machine, Emit what,
                  const std::filesystem::path& path) {
  invariant(what != Emit::object, "CUDA kernels are emitted as PTX");
  const Halide::Target target = target_for(machine).with_feature(Halide::Target::NoAsserts);
  const ComposedKernel composed =
      uses_halides_scheduler(job) ? schedule_with_halide(job.kernel, job.scheduler, job.size_hints, target)
                                  : schedule_for_gpu(job.kernel, target);
  const Halide::Module module = lower_pipeline(composed, job.symbol, target);
  if (what == Emit::statement) {
    std::ostringstream text;
    text << module.get_conceptual_stmt();
    return write_text(path, text.str());
  }
  for (const Halide::Buffer<>& buffer : module.buffers()) {
    if (buffer.name().ends_with("_gpu_source_kernels"))
      return write_text(path, static_cast<const char*>(buffer.data()));
  }
  unreachable("the schedule has no loop on the GPU");
}

}  // namespace

void emit_kernel(const KernelJob& job, Emit what, const std::filesystem::path& path) {
  const Machine machine = machine_for(job.isa).tuned(job.knobs);
  try {
    (job.isa == Isa::cuda ? emit_for_gpu : emit_for_cpu)(job, machine, what, path);
  } catch (const Halide::Error& error) {
    throw InternalError(error.what());
  }
}

}  // namespace primfuse
