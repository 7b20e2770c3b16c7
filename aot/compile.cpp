#include "aot/compile.h"

#include <algorithm>
#include <utility>

#include "aot/driver/header.h"
#include "aot/embedded.h"
#include "aot/objects/archive.h"
#include "aot/objects/c_objects.h"
#include "aot/objects/kernel_files.h"
#include "aot/objects/weights.h"
#include "aot/objects/weights_file.h"
#include "aot/stages.h"
#include "decomp/decompose.h"
#include "ir/found_dims.h"
#include "passes/quantize/quantize.h"

namespace primfuse {
namespace {

std::vector<NamedFile> library_files(const Plan& plan, const Interface& interface,
                                     const CompileOptions& options) {
  const Variants variants = variants_of(options.target);
  const Platform& platform = describe(options.target).platform;
  // These come first, so that too many weights or a wrong compiler are reported before the slow part.
  std::vector<NamedFile> objects = c_objects(plan, interface, options);
  std::optional<NamedFile> weights;
  if (options.external_weights) {
    if (platform.format == ObjectFormat::wasm && weight_offsets(plan.constants).back() > max_ordinary_weights)
      fail("a library for wasm32 can address at most {} MiB of weights; try --quantize",
           max_ordinary_weights / 1024 / 1024);
    weights = weights_file(interface.name, plan);
  } else if (!plan.constants.empty()) {
    weights = platform.format == ObjectFormat::elf
                  ? weights_object(interface.name, plan.constants, options.target)
                  : assembled_weights(interface.name, plan.constants, options);
  }
  for (KernelFile& file : kernel_files(plan, interface.name, variants, Emit::object, options)) {
    // A member's name has at most 15 characters, and need not be unique.
    objects.push_back({fmt::format("{:.13}.o", fmt::format("k{}_{}", file.kernel, *file.variant)),
                       std::move(file.contents)});
  }
  if (is_gpu(options.target)) objects.push_back({"device.o", gpu_runtime_object(interface.name, options)});
  if (weights && !options.external_weights) objects.push_back(*std::exchange(weights, std::nullopt));
  const std::vector<NamedFile> runtime = runtime_sources();
  std::vector<NamedFile> files;
  files.push_back(make_archive(fmt::format("lib{}.a", interface.name), objects, platform));
  files.push_back({interface.name + ".h", header_text(interface)});
  files.push_back(*std::ranges::find(runtime, "pf_runtime.h", &NamedFile::name));
  if (weights) files.push_back(std::move(*weights));
  return files;
}

}  // namespace

void check_hints(const Graph& graph, const DimValues& hints) {
  std::map<std::string, Range> ranges = graph.bindings().dims;
  for (const Dim& dim : graph.free_dims()) ranges[dim.atom()->name] = dim.range();
  for (const AtomPtr& dim : found_dims_of(graph)) ranges[dim->name] = dim->range;
  for (const auto& [name, value] : hints) {
    const auto found = ranges.find(name);
    if (found == ranges.end()) {
      std::vector<std::string> known;
      for (const auto& [dim, range] : ranges) known.push_back(dim);
      throw UsageError(fmt::format("--hint {}: the model has no such dim; it has {}", name,
                                   known.empty() ? "none" : joined(known)));
    }
    if (const Range range = found->second; !range.contains(value)) {
      throw UsageError(
          fmt::format("--hint {} must be in {}..{}, but is {}", name, range.low, range.high, value));
    }
  }
}

Graph with_narrow_weights(Graph primitives, const CompileOptions& options) {
  if (options.quantize.format) return quantize(primitives, options.quantize, describe(options.target)).graph;
  if (!options.quantize.keep_wide.empty()) throw UsageError("--keep-wide needs --quantize");
  return primitives;
}

PlanOptions plan_options(const CompileOptions& options) {
  return {options.fuse,    options.target,
          options.states,  options.replaceable_weights || options.external_weights,
          options.carries, options.quantize.format.has_value()};
}

Plan plan_for(const Graph& primitives, const CompileOptions& options) {
  return make_plan(with_narrow_weights(primitives, options), plan_options(options));
}

Library compile(const Graph& primitives, const CompileOptions& options) {
  check_hints(primitives, options.hints);
  return compile(plan_for(primitives, options), options);
}

Library compile(const Plan& plan, const CompileOptions& options) {
  const Interface interface = interface_of(plan, options);
  return {interface, library_files(plan, interface, options)};
}

Library compile(const Program& program, const CompileOptions& options) {
  return compile(decompose(program.graph, program.rules), options);
}

}  // namespace primfuse
