#include "measure/tuner.h"

#include <algorithm>
#include <deque>
#include <numeric>

#include "aot/objects/kernel_files.h"
#include "aot/tuning.h"
#include "schedules/machine.h"

namespace primfuse {
namespace {

using Clock = std::chrono::steady_clock;

/// A candidate must be this much faster than the best so far, in two races, so that noise does not win.
constexpr double least_gain = 1.04;
/// A kernel with less of the time than this is not worth a compile.
constexpr double least_share = 0.005;
constexpr int rounds = 3;
constexpr Seconds round_duration{0.02};

/// From the best choice so far to the next to try.
using Move = std::function<ScheduleChoice(ScheduleChoice)>;

/// The first value of each knob comes before the second of any, for the sake of a short budget.
std::deque<Move> moves_for(const Kernel& kernel, const Ints& size_hints, const Variant& variant) {
  std::deque<Move> moves;
  for (size_t rank = 0; rank < knob_table[0].values.size(); ++rank) {
    for (const KnobInfo& knob : knob_table) {
      if (!knob.applies_to(kernel.kind()) || rank >= knob.permitted().size()) continue;
      if (variant.is_gpu() && !knob.for_gpus) continue;
      moves.emplace_back([&knob, rank](ScheduleChoice choice) {
        choice.knobs.*knob.member = knob.values[rank];
        return choice;
      });
    }
  }
  for (const Scheduler scheduler : halides_schedulers(variant.target)) {
    if (can_be_autoscheduled(kernel))
      moves.emplace_back([=](const ScheduleChoice&) { return ScheduleChoice{scheduler, {}, size_hints}; });
  }
  return moves;
}

class Tuner {
 public:
  Tuner(const Workload& workload, const CompileOptions& options, const TunerSettings& settings)
      : workload_(workload),
        options_(options),
        settings_(settings),
        default_(workload, options, settings.threads),
        default_times_(race({&default_}, rounds, round_duration)[0].kernels),
        total_(std::reduce(default_times_.begin(), default_times_.end())) {
    // The fallback of an autoscheduler that fails is the default, which loses the race like any other.
    options_.warn = [](const std::string&) {};
    const std::vector<const Launch*> launches = first_launches(workload.plan);
    for (int k = 0; k < std::ssize(launches); ++k) {
      if (default_times_[k] <= total_ * least_share) continue;
      searches_.push_back(
          {k, launches[k]->origin,
           moves_for(workload.plan.kernels[k], size_hints(*launches[k], workload.dims), default_.variant())});
      trials_ = std::max(trials_, searches_.back().moves.size());
    }
  }

  TuningProgress run(Clock::time_point start, const std::function<void(const std::string&)>& warn) {
    const auto time_left = [&] { return settings_.budget - Seconds(Clock::now() - start); };
    for (size_t trial = 0; trial < trials_ && time_left().count() > 0 && !settings_.is_interrupted();
         ++trial) {
      // The kernels of a trial share what time is left.
      options_.autoscheduler_time_limit =
          std::chrono::ceil<std::chrono::milliseconds>(time_left() / searches_.size());
      try {
        if (!try_next_moves()) warn("a trial gave other results than the default schedule, and is left out");
      } catch (const std::exception&) {
        if (!settings_.is_interrupted()) throw;
      }
      const double done =
          std::max(1 - time_left() / settings_.budget, static_cast<double>(trial + 1) / trials_);
      settings_.report(progress(std::min(done, 1.0)));
    }
    return progress(1);
  }

 private:
  struct Search {
    int kernel;
    std::string origin;
    std::deque<Move> moves;
    ScheduleChoice best;
    double speedup = 1;
  };

  TuningKey key_of(const Search& search) const {
    return tuning_keys(workload_.plan.kernels[search.kernel], default_.variant())[0];
  }

  /// Returns whether the results were right.
  bool try_next_moves() {
    std::vector<ScheduleChoice> tried;
    for (Search& search : searches_) {
      tried.push_back(search.moves.empty() ? search.best : search.moves.front()(search.best));
      options_.tuning.entries[key_of(search)] = {tried.back()};
      candidates_ += !search.moves.empty();
      if (!search.moves.empty()) search.moves.pop_front();
    }
    Stopwatch candidate(workload_, options_, settings_.threads);
    if (!results_agree(candidate.outputs(), default_.outputs())) return false;

    std::vector<double> speedups(searches_.size(), std::numeric_limits<double>::infinity());
    const auto wins = [&](size_t i) {
      return tried[i] != searches_[i].best && speedups[i] > searches_[i].speedup * least_gain;
    };
    for (const int race_rounds : {rounds, 2 * rounds}) {
      const std::vector<Timing> timings = race({&default_, &candidate}, race_rounds, round_duration);
      bool any_wins = false;
      for (size_t i = 0; i < searches_.size(); ++i) {
        const int k = searches_[i].kernel;
        speedups[i] = std::min(speedups[i], timings[0].kernels[k] / timings[1].kernels[k]);
        any_wins = any_wins || wins(i);
      }
      if (!any_wins) return true;
    }
    for (size_t i = 0; i < searches_.size(); ++i) {
      if (!wins(i)) continue;
      searches_[i].best = tried[i];
      searches_[i].speedup = speedups[i];
    }
    return true;
  }

  TuningProgress progress(double fraction_done) const {
    Tuning best;
    Seconds saved{};
    for (const Search& search : searches_) {
      if (search.speedup == 1) continue;
      saved += default_times_[search.kernel] * (1 - 1 / search.speedup);
      const KernelKind kind = workload_.plan.kernels[search.kernel].kind();
      best.entries[key_of(search)] = {search.best,
                                      fmt::format("{:.2f}x, {}, {}", search.speedup, kind, search.origin)};
    }
    return {best, fraction_done, candidates_, saved.count() > 0 ? total_ / (total_ - saved) : 1,
            &default_.variant()};
  }

  const Workload& workload_;
  CompileOptions options_;
  const TunerSettings& settings_;
  Stopwatch default_;
  std::vector<Seconds> default_times_;
  Seconds total_;
  std::vector<Search> searches_;
  size_t trials_ = 0;
  int candidates_ = 0;
};

}  // namespace

TuningProgress tune(const Workload& workload, const CompileOptions& options, const TunerSettings& settings) {
  const auto start = Clock::now();
  try {
    return Tuner(workload, options, settings).run(start, options.warn);
  } catch (const std::exception&) {
    if (!settings.is_interrupted()) throw;
    return {{}, 0, 0, 1};
  }
}

}  // namespace primfuse
