// Times each .pf file here beside the same pipeline in plain Halide, with a schedule by hand and with
// Adams2019's.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <random>
#include <thread>

#include "aot/run/executable.h"
#include "bench/stencils/pipelines.h"
#include "frontends/load.h"

namespace stencils {
namespace {

using Image = Halide::Buffer<float>;
using Call = std::function<void()>;
using Clock = std::chrono::steady_clock;

constexpr int width = 1536;
/// One that stays in cache, and one that does not.
constexpr int heights[] = {128, 2560};
constexpr int rounds = 15;
constexpr std::chrono::milliseconds round_duration{40};

Image image_for(const Pipeline& pipeline, int columns, int rows) {
  return pipeline.channels > 0 ? Image(columns, rows, pipeline.channels) : Image(columns, rows);
}

Halide::Region estimates_of(const Image& image) {
  Halide::Region region;
  for (int d = 0; d < image.dimensions(); ++d) region.emplace_back(0, image.dim(d).extent());
  return region;
}

/// As in the .pf files, the sizes are known only at run time. Adams2019 is told them as estimates.
Call halide_call(const Pipeline& pipeline, const std::optional<Schedule>& by_hand, const Image& input,
                 const Image& output) {
  const Halide::Target target = Halide::get_host_target().with_feature(Halide::Target::NoAsserts);
  Halide::ImageParam parameter(Halide::Float(32), input.dimensions());
  Halide::Func result = pipeline.define(parameter, by_hand);
  Halide::Pipeline whole(result);
  if (!by_hand) {
    parameter.set_estimates(estimates_of(input));
    result.set_estimates(estimates_of(output));
    whole.apply_autoscheduler(
        target, {"Adams2019", {{"parallelism", std::to_string(std::thread::hardware_concurrency())}}});
  }
  return [call = whole.compile_to_callable({parameter}, target), input, output] { call(input, output); };
}

Call primfuse_call(const Pipeline& pipeline, const Image& input, const Image& output) {
  using primfuse::Executable;
  const auto program = primfuse::load_model(fmt::format("{}/{}.pf", STENCILS_FOLDER, pipeline.name));
  const Executable library(compile(program, {.target = primfuse::Target::host}));
  return [library, run = library.function<Executable::Run>("run"), input, output] {
    const int64_t dims[] = {input.height(), input.width()};
    const void* const from = input.data();
    void* const to = output.data();
    run(dims, &from, &to, nullptr);
  };
}

double median_microseconds(const Call& call) {
  std::vector<double> times;
  for (const auto end = Clock::now() + round_duration; times.size() < 3 || Clock::now() < end;) {
    const auto start = Clock::now();
    call();
    times.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

/// The results must agree as a ratio of norms.
bool agree(const std::vector<Call>& calls, Image& output) {
  calls[0]();
  const std::vector<float> expected(output.begin(), output.end());
  return std::ranges::all_of(calls, [&](const Call& call) {
    output.fill(0);
    call();
    double errors = 0, squares = 0;
    for (size_t i = 0; i < expected.size(); ++i) {
      errors += std::pow(output.data()[i] - expected[i], 2);
      squares += std::pow(expected[i], 2);
    }
    return errors < 1e-10 * squares;
  });
}

bool compare(const Pipeline& pipeline, int height) {
  Image input = image_for(pipeline, width, height);
  Image output = image_for(pipeline, width - pipeline.halo, height - pipeline.halo);
  std::minstd_rand random;
  std::uniform_real_distribution<float> brightness(0.1F, 1);
  input.for_each_value([&](float& value) { value = brightness(random); });
  std::vector<Call> calls = {primfuse_call(pipeline, input, output),
                             halide_call(pipeline, {}, input, output)};
  for (const Schedule& schedule : pipeline.schedules)
    calls.push_back(halide_call(pipeline, schedule, input, output));
  if (!agree(calls, output)) return false;
  std::vector<double> best(calls.size(), HUGE_VAL);
  for (int round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < calls.size(); ++i) {
      // The threads of the one before spin for a moment.
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      best[i] = std::min(best[i], median_microseconds(calls[i]));
    }
  }
  const double by_hand = *std::min_element(best.begin() + 2, best.end());
  fmt::print("| {} {} x {} | {:.0f} | {:.0f} | {:.0f} | {:.2f} |\n", pipeline.name, height, width, best[0],
             by_hand, best[1], std::min(by_hand, best[1]) / best[0]);
  return true;
}

}  // namespace
}  // namespace stencils

int main() try {
  Halide::load_plugin(ADAMS2019_PLUGIN);
  fmt::print("| Microseconds | primfuse | Halide, by hand | Adams2019 | Ratio |\n|---|--:|--:|--:|--:|\n");
  for (const stencils::Pipeline& pipeline : stencils::pipelines()) {
    for (const int height : stencils::heights) {
      if (!stencils::compare(pipeline, height))
        throw std::runtime_error("the results of " + pipeline.name + " differ");
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
