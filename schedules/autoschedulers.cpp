// Halide's own autoschedulers, on the same composed pipelines as ours.

#include <dlfcn.h>

#include <filesystem>

#include "schedules/schedule.h"

namespace primfuse {
namespace {

/// Stands in for the extent of a flat input. Autoschedulers only need it to cover the accesses.
constexpr int input_estimate = 1U << 30U;
/// Terms that one f32 accumulator takes.
constexpr int sum_block = 512;

/// The plugins lie beside libHalide.
std::filesystem::path plugin_path(Scheduler scheduler) {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&Halide::load_plugin), &library);
  return std::filesystem::path(library.dli_fname)
      .replace_filename(fmt::format("libautoschedule_{}.so", scheduler));
}

void set_estimates(ComposedKernel& composed, const Kernel& kernel, const Ints& size_hints) {
  DimValues values;
  for (size_t i = 0; i < kernel.sizes.size(); ++i) {
    values[kernel.sizes[i].atom()->name] = size_hints.at(i);
    Halide::Param<int32_t>(composed.sizes.params()[i]).set_estimate(static_cast<int32_t>(size_hints[i]));
  }
  for (auto& [buffer, input] : composed.inputs) input.set_estimates({{0, input_estimate}});
  for (const int axis : composed.output.axes) {
    const int64_t extent = std::clamp<int64_t>(evaluate(kernel.axes[axis].extent, values), 1, max_extent);
    composed.output.func.set_estimate(composed.output.var(axis), 0, static_cast<int>(extent));
  }
}

}  // namespace

ComposedKernel schedule_with_halide(const Kernel& kernel, Scheduler scheduler, const Ints& size_hints,
                                    const Halide::Target& target) {
  ComposedKernel composed = compose(kernel, {{.block = sum_block}}, target);
  set_estimates(composed, kernel, size_hints);
  Halide::load_plugin(plugin_path(scheduler));
  std::string name(to_text(scheduler));
  name[0] = static_cast<char>(std::toupper(name[0]));
  Halide::AutoschedulerParams parameters(name);
  if (scheduler == Scheduler::mullapudi2016 && target.has_gpu_feature())
    parameters.extra["experimental_gpu_schedule"] = "1";
  Halide::Pipeline(composed.output.func).apply_autoscheduler(target, parameters);
  return composed;
}

}  // namespace primfuse
