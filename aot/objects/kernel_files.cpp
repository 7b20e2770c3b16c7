#include "aot/objects/kernel_files.h"

#include <algorithm>
#include <set>

#include "aot/driver/driver.h"
#include "aot/embedded.h"
#include "aot/hints.h"
#include "aot/tuning.h"
#include "aot/workers/recipe.h"
#include "schedules/kernel_traits.h"

namespace primfuse {
namespace {

/// Halide's errors may go on to print a whole pipeline.
constexpr int max_reason_length = 300;

/// Without the warnings that may come before an error.
Outcome from_error_on(Outcome outcome) {
  if (const size_t error = outcome.output.find("Error:"); error != std::string::npos)
    outcome.output.erase(0, error);
  return outcome;
}

void warn_of_unused_entries(const Plan& plan, const Variants& variants, const CompileOptions& options) {
  std::set<std::string> ids;
  for (const Kernel& kernel : plan.kernels) {
    for (const TuningKey& key : tuning_keys(kernel, *variants.front())) ids.insert(key.second);
  }
  std::map<std::string, int> skipped;
  for (const auto& [key, entry] : options.tuning.entries) {
    const auto is_meant = [&](const Variant* variant) {
      return variant->name == key.first || variant->extends == key.first;
    };
    if (std::ranges::none_of(variants, is_meant)) {
      ++skipped[fmt::format("the variant {}, which the target lacks", quoted_if_needed(key.first))];
    } else if (!ids.contains(key.second)) {
      ++skipped
          ["kernels that this model lacks with these options; tune it again with the same --dim and --const"];
    }
  }
  for (const auto& [subject, count] : skipped)
    options.warn(
        fmt::format("skipping {} tuning {} for {}", count, count == 1 ? "entry" : "entries", subject));
}

KernelJob job_for(const Kernel& kernel, const Variant& variant, const Ints& sizes, const std::string& library,
                  const CompileOptions& options) {
  ScheduleChoice choice{options.scheduler};
  if (const ScheduleChoice* tuned = tuned_choice(options.tuning, kernel, variant)) choice = *tuned;
  if (choice.size_hints.size() != sizes.size()) choice.size_hints = sizes;
  if (choice.scheduler == Scheduler::automatic) choice.size_hints.clear();
  return {kernel,
          &variant,
          choice.scheduler,
          choice.size_hints,
          kernel_symbol(library, kernel, variant),
          choice.knobs,
          options.clocks && choice.scheduler != Scheduler::automatic,
          describe(options.target).platform};
}

std::vector<Product> run_jobs(const std::vector<KernelJob>& jobs, Emit what, const CompileOptions& options) {
  std::vector<Recipe> recipes;
  for (const KernelJob& job : jobs) {
    const std::string key =
        fmt::format("{} {} {} {} {} {} {}\n{}", codegen_build_id(), static_cast<int>(what), job.symbol,
                    job.reports_fallback, job.variant->name, job.platform.halide_name,
                    ScheduleChoice{job.scheduler, job.knobs, job.size_hints},
                    job.kernel.steps.empty() ? "" : to_text(job.kernel));
    recipes.push_back({key, [&job, what](const auto& file) { emit_kernel(job, what, file); }});
    if (job.scheduler != Scheduler::automatic) recipes.back().time_limit = options.autoscheduler_time_limit;
  }
  return make_all(recipes, Cache::from_environment(), options.progress);
}

}  // namespace

std::vector<const Launch*> first_launches(const Plan& plan) {
  std::vector<const Launch*> first(plan.kernels.size());
  for (const Launch& launch : plan.launches) {
    if (!first[launch.kernel]) first[launch.kernel] = &launch;
  }
  invariant(std::ranges::count(first, nullptr) == 0, "a plan has a kernel that it never launches");
  return first;
}

Ints size_hints(const Launch& launch, const DimValues& hints) {
  Ints values;
  for (const Dim& size : launch.sizes) {
    values.push_back(std::clamp(evaluate(size, hints), -max_extent, max_extent));
  }
  return values;
}

std::string gpu_runtime_object(const std::string& library, const CompileOptions& options) {
  const KernelJob job{.variant = variants_of(options.target).front(), .symbol = gpu_runtime_symbol(library)};
  Product product = run_jobs({job}, Emit::object, options).front();
  require_success(product.outcome, "the worker that compiled the GPU's runtime");
  return std::move(product.contents);
}

std::vector<KernelFile> kernel_files(const Plan& plan, const std::string& library, const Variants& variants,
                                     Emit what, const CompileOptions& options) {
  if (options.scheduler == Scheduler::anderson2021 && !is_gpu(options.target))
    throw UsageError("--schedule anderson2021 is for GPUs: it needs --target cuda");
  if (options.scheduler == Scheduler::adams2019 && is_gpu(options.target))
    throw UsageError("--schedule adams2019 is for CPUs; its counterpart for --target cuda is anderson2021");
  warn_of_unused_entries(plan, variants_of(options.target), options);
  const DimValues hints = hint_for_each_dim(plan, options.hints);
  const std::vector<const Launch*> launches = first_launches(plan);
  std::vector<KernelFile> files;
  std::vector<KernelJob> jobs;
  for (const Launch* launch : launches) {
    const Kernel& kernel = plan.kernels[launch->kernel];
    Variants needed;
    for (const Variant* variant : variants) {
      const Variant& code = code_for(kernel, *variant);
      if (std::ranges::count(needed, &code) != 0) continue;
      needed.push_back(&code);
      files.push_back({launch->kernel, &code});
      jobs.push_back(job_for(kernel, code, size_hints(*launch, hints), library, options));
    }
  }
  const auto describe = [&](const KernelFile& file) {
    return fmt::format("kernel {} ({}) for {}", file.kernel, launches[file.kernel]->origin,
                       file.variant->name);
  };

  std::vector<Product> products = run_jobs(jobs, what, options);
  std::vector<size_t> retried;
  std::vector<KernelJob> fallbacks;
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (products[i].outcome.ok() || jobs[i].scheduler == Scheduler::automatic) continue;
    options.warn(fmt::format("{} gets the auto schedule, because {} {:.{}}", describe(files[i]),
                             jobs[i].scheduler, from_error_on(products[i].outcome), max_reason_length));
    retried.push_back(i);
    fallbacks.push_back(jobs[i]);
    fallbacks.back().scheduler = Scheduler::automatic;
  }
  std::vector<Product> replacements = run_jobs(fallbacks, what, options);
  for (size_t n = 0; n < retried.size(); ++n) products[retried[n]] = std::move(replacements[n]);

  for (size_t i = 0; i < jobs.size(); ++i) {
    if (!products[i].outcome.ok()) {
      const std::string worker = "the worker that compiled " + describe(files[i]);
      require_undisturbed(products[i].outcome, worker);
      throw InternalError(fmt::format("{} {}\n{}", worker, products[i].outcome, to_text(jobs[i].kernel)));
    }
    files[i].contents = std::move(products[i].contents);
  }
  return files;
}

}  // namespace primfuse
