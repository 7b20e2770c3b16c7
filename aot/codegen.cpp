#include "aot/codegen.h"

#include <Halide.h>

#include <fstream>

#include "ir/error.h"
#include "schedules/gpu/module.h"
#include "schedules/kernel_module.h"
#include "schedules/schedule.h"

namespace primfuse {
namespace {

void write_text(const std::filesystem::path& path, std::string_view text) {
  std::ofstream file(path, std::ios::binary);
  file << text << std::flush;
  if (!file) fail("cannot write {}", path.string());
}

bool uses_halides_scheduler(const KernelJob& job) {
  return job.scheduler != Scheduler::automatic && can_be_autoscheduled(job.kernel);
}

Halide::Module with_reports(Halide::Module module, const KernelJob& job) {
  if (!job.reports_fallback) return module;
  namespace ir = Halide::Internal;
  const ir::Stmt report =
      ir::Evaluate::make(ir::Call::make(Halide::Int(32), fallback_symbol(job.symbol), {}, ir::Call::Extern));
  for (int version = uses_halides_scheduler(job) ? 1 : 0;; ++version) {
    const auto ours = std::ranges::find(module.functions(), fmt::format("{}_version{}", job.symbol, version),
                                        &ir::LoweredFunc::name);
    if (ours == module.functions().end()) return module;
    ours->body = ir::Block::make(report, ours->body);
  }
}

void emit_for_cpu(const KernelJob& job, const Machine& machine, Emit what,
                  const std::filesystem::path& path) {
  const Halide::Target target(machine.halide_target());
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
  with_reports(std::move(module).finish(), job).compile({{format, path}});
}

void emit_for_gpu(const KernelJob& job, const Machine& machine, Emit what,
                  const std::filesystem::path& path) {
  const Halide::Target target(machine.halide_target());
  gpu::Module module(job.kernel, job.symbol, target);
  if (job.kernel.steps.empty()) {
    module.add_runtime_entries();
  } else {
    if (uses_halides_scheduler(job))
      module.add(schedule_with_halide(job.kernel, job.scheduler, job.size_hints, target));
    module.add_our_versions(machine.knobs);
  }
  if (what != Emit::object)
    return write_text(path, what == Emit::statement ? module.text() : module.device_code());
  with_reports(std::move(module).host_code(), job).compile({{Halide::OutputFileType::object, path}});
}

}  // namespace

void emit_kernel(const KernelJob& job, Emit what, const std::filesystem::path& path) {
  const Machine machine(*job.variant, job.knobs);
  try {
    (machine.is_gpu() ? emit_for_gpu : emit_for_cpu)(job, machine, what, path);
  } catch (const Halide::Error& error) {
    throw InternalError(error.what());
  }
}

}  // namespace primfuse
