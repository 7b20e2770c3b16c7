#include <csignal>
#include <cstdio>

#include "aot/tuning.h"
#include "cli/commands/commands.h"
#include "cli/inputs.h"
#include "cli/progress_bar.h"
#include "cli/sources.h"
#include "frontends/files.h"
#include "measure/tuner.h"

namespace primfuse {
namespace {

volatile std::sig_atomic_t interrupted = 0;

/// The first Ctrl-C ends the search, and a second the program.
void catch_first_interrupt() {
  struct sigaction action{};
  action.sa_handler = [](int) { interrupted = 1; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | static_cast<unsigned>(SA_RESTART));
  sigaction(SIGINT, &action, nullptr);
}

}  // namespace

void tune_model(const Program& program, const Request& request) {
  require_runnable_target(request);
  check_destinations({request.output}, sources_of(program, request));
  const Workload workload = workload_for(program, request);
  const bool exists = std::filesystem::exists(request.output);
  const Tuning earlier =
      exists ? parse_tuning(read_text_file(request.output), request.output.string()) : Tuning{};
  // The entries of other machines and other models stay.
  const auto save = [&](const TuningProgress& progress) {
    Tuning all = earlier;
    for (const Kernel& kernel : workload.plan.kernels) {
      if (!progress.variant) break;
      for (const TuningKey& key : tuning_keys(kernel, *progress.variant)) all.entries.erase(key);
    }
    all.entries.insert(progress.best.entries.begin(), progress.best.entries.end());
    write_file(request.output, to_text(all));
  };
  // So that a path which cannot be written is reported before the search.
  if (!exists) save({});

  catch_first_interrupt();
  ProgressBar bar;
  fmt::print(stderr, "tuning {} for up to {} s{}\n", workload.plan.name, request.budget, dims_text(workload));
  const auto report = [&](const TuningProgress& progress) {
    save(progress);
    bar.draw(progress.fraction_done,
             fmt::format("{} candidates, {:.2f}x", progress.candidates, progress.speedup));
  };
  const TuningProgress result =
      tune(workload, request.options,
           {Seconds(request.budget), request.threads, report, [] { return interrupted != 0; }});
  bar.clear();
  fmt::print("{}{} candidates made {} of {} kernels faster, and all of them together {:.2f} times as fast\n",
             interrupted ? "interrupted: " : "", result.candidates, result.best.entries.size(),
             workload.plan.kernels.size(), result.speedup);
}

}  // namespace primfuse
