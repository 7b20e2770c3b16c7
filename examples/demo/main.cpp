// Runs the core rules, each compiled into a library of its own, checks them against plain loops in double
// precision, and prints their speed.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <functional>
#include <numeric>
#include <random>
#include <vector>

#include "demo_add_n.h"
#include "demo_gelu.h"
#include "demo_layer_norm.h"
#include "demo_mean.h"
#include "demo_relu.h"
#include "demo_rms_norm.h"
#include "demo_rsqrt.h"
#include "demo_silu.h"
#include "demo_softmax.h"
#include "demo_stack.h"

namespace {

constexpr int rows = 512;  // Chosen at run time.
constexpr int cols = 768;  // Pinned by DIMS in CMakeLists.txt.
constexpr double epsilon = 1e-5;
constexpr double tolerance = 1e-5;

using Floats = std::vector<float>;
using Row = std::vector<double>;

Floats random_floats(int count, float low, float high) {
  static std::mt19937 engine;
  Floats values(count);
  for (float& value : values) value = std::uniform_real_distribution(low, high)(engine);
  return values;
}

Row row_of(const Floats& matrix, ptrdiff_t row) {
  return {matrix.begin() + row * cols, matrix.begin() + (row + 1) * cols};
}

Row map(Row row, const std::function<double(double)>& function) {
  std::ranges::transform(row, row.begin(), function);
  return row;
}

template <typename Operator>
Row combine(Row a, const Row& b, Operator op) {
  std::ranges::transform(a, b, a.begin(), op);
  return a;
}

double sum(const Row& x) { return std::accumulate(x.begin(), x.end(), 0.0); }

Row softmax(const Row& x) {
  const Row e = map(x, [](double v) { return std::exp(v); });
  return map(e, [total = sum(e)](double v) { return v / total; });
}

Row rms_norm(const Row& x, const Row& scale) {
  const double root = std::sqrt(sum(combine(x, x, std::multiplies())) / cols + epsilon);
  return combine(x, scale, [root](double v, double s) { return v / root * s; });
}

Row layer_norm(const Row& x, const Row& scale, const Row& bias) {
  const Row centered = map(x, [mean = sum(x) / cols](double v) { return v - mean; });
  return combine(rms_norm(centered, scale), bias, std::plus());
}

/// Calls a generated NAME_run, with the default workspace and threads.
template <typename Dims, typename Inputs, typename Outputs, typename... Arrays>
auto call(pf_status (*run)(const Dims*, const Inputs*, const Outputs*, const pf_options*),
          const Arrays&... arrays) {
  return [run, inputs = Inputs{arrays.data()...}](float* y) {
    const Dims dims{rows};
    const Outputs outputs{y};
    return run(&dims, &inputs, &outputs, nullptr);
  };
}

struct Kernel {
  const char* name;
  int matrices_read;
  std::function<pf_status(float* y)> run;
  std::function<Row(int row)> reference;
};

double median_microseconds(const std::function<void()>& work) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times(201);
  for (double& time : times) {
    const auto start = Clock::now();
    work();
    time = std::chrono::duration<double, std::micro>(Clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

/// Prints the kernel's line, and returns whether it is right.
bool report(const Kernel& kernel) {
  Row expected;
  for (int row = 0; row < rows; ++row) std::ranges::copy(kernel.reference(row), std::back_inserter(expected));
  Floats y(expected.size(), NAN);
  if (const pf_status status = kernel.run(y.data()); status != PF_OK) {
    std::printf("%-12s failed: %s\n", kernel.name, pf_status_message(status));
    return false;
  }

  double worst = 0;
  for (size_t i = 0; i < y.size(); ++i) {
    const double error = std::abs(y[i] - expected[i]) / std::max(1.0, std::abs(expected[i]));
    worst = std::isnan(error) ? INFINITY : std::max(worst, error);
  }
  const double time = median_microseconds([&] { kernel.run(y.data()); });
  const double bytes = (1.0 * kernel.matrices_read * rows * cols + y.size()) * sizeof(float);
  std::printf("%-12s %9.1f %8.1f %11.1e  %s\n", kernel.name, time, bytes / time / 1e3, worst,
              worst <= tolerance ? "ok" : "WRONG");
  return worst <= tolerance;
}

}  // namespace

int main() {
  const Floats x = random_floats(rows * cols, -4, 4);
  const Floats other = random_floats(rows * cols, -4, 4);
  const Floats positive = random_floats(rows * cols, 0.01, 100);
  const Floats scale = random_floats(cols, 0.5, 2);
  const Floats bias = random_floats(cols, -1, 1);
  const auto each = [](const Floats& input, double (*function)(double)) {
    return [&input, function](int r) { return map(row_of(input, r), function); };
  };

  const Kernel kernels[] = {
      {"rsqrt", 1, call(demo_rsqrt_run, positive), each(positive, [](double v) { return 1 / std::sqrt(v); })},
      {"relu", 1, call(demo_relu_run, x), each(x, [](double v) { return std::max(v, 0.0); })},
      {"silu", 1, call(demo_silu_run, x), each(x, [](double v) { return v / (1 + std::exp(-v)); })},
      {"gelu", 1, call(demo_gelu_run, x),
       each(x, [](double v) { return v / 2 * (1 + std::erf(v / std::sqrt(2.0))); })},
      {"softmax", 1, call(demo_softmax_run, x), [&](int r) { return softmax(row_of(x, r)); }},
      {"layer_norm", 1, call(demo_layer_norm_run, x, scale, bias),
       [&](int r) { return layer_norm(row_of(x, r), row_of(scale, 0), row_of(bias, 0)); }},
      {"rms_norm", 1, call(demo_rms_norm_run, x, scale),
       [&](int r) { return rms_norm(row_of(x, r), row_of(scale, 0)); }},
      {"mean", 1, call(demo_mean_run, x), [&](int r) { return Row{sum(row_of(x, r)) / cols}; }},
      {"add_n", 3, call(demo_add_n_run, x, other, positive),
       [&](int r) {
         return combine(combine(row_of(x, r), row_of(other, r), std::plus()), row_of(positive, r),
                        std::plus());
       }},
      {"stack", 2, call(demo_stack_run, x, other),
       [&](int r) {
         Row both = row_of(x, r);
         std::ranges::copy(row_of(other, r), std::back_inserter(both));
         return both;
       }},
  };

  std::printf("The core rules on f32[%d, %d]\n\n", rows, cols);
  std::printf("%-12s %9s %8s %11s\n", "kernel", "time, us", "GB/s", "worst error");
  return std::ranges::count_if(kernels, std::not_fn(report)) == 0 ? 0 : 1;
}
