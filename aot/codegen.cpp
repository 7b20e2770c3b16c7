#include "aot/codegen.h"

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

std::string report_of(const KernelJob& job) {
  return job.reports_fallback ? fallback_symbol(job.symbol) : "";
}

void emit_for_cpu(const KernelJob& job, const Machine& machine, Emit what,
                  const std::filesystem::path& path) {
  const Halide::Target target(machine.halide_target(job.platform));
  KernelModule module(job.kernel, job.symbol, target, report_of(job));
  if (uses_halides_scheduler(job)) {
    // It goes first, and ours take the sizes that it declines.
    const ComposedKernel composed = schedule_with_halide(job.kernel, job.scheduler, job.size_hints, target);
    module.add(Author::halide, {composed, Version{extents_of(job.kernel), job.kernel}, machine});
  }
  for (const Version& version : plan_versions(job.kernel, machine))
    module.add(Author::us, {schedule_for_cpu(version, machine, target), version, machine});
  if (what == Emit::loops || what == Emit::statement)
    return write_text(path, module.text(what == Emit::statement));
  const auto format =
      what == Emit::object ? Halide::OutputFileType::object : Halide::OutputFileType::assembly;
  std::move(module).finish().compile({{format, path}});
}

void emit_for_gpu(const KernelJob& job, const Machine& machine, Emit what,
                  const std::filesystem::path& path) {
  const Halide::Target target(machine.halide_target(job.platform));
  gpu::Module module(job.kernel, job.symbol, target, report_of(job));
  if (job.kernel.steps.empty()) {
    module.add_runtime_entries();
  } else {
    if (uses_halides_scheduler(job))
      module.add(schedule_with_halide(job.kernel, job.scheduler, job.size_hints, target));
    module.add_our_versions(machine.knobs);
  }
  if (what != Emit::object)
    return write_text(path,
                      what == Emit::assembly ? module.device_code() : module.text(what == Emit::statement));
  std::move(module).host_code().compile({{Halide::OutputFileType::object, path}});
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

void emit_archive(const std::vector<std::string>& objects, const Platform& platform,
                  const std::filesystem::path& path) {
  try {
    Halide::create_static_library(objects, Halide::Target(std::string(platform.halide_name)), path);
  } catch (const Halide::Error& error) {
    throw InternalError(error.what());
  }
}

}  // namespace primfuse
