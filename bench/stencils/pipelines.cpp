// Which stages are inlined, and the few schedules listed, were the fastest of those that we tried.

#include "bench/stencils/pipelines.h"

namespace stencils {
namespace {

using Halide::Expr, Halide::Func, Halide::ImageParam, Halide::Var;

const Var x("x"), y("y"), c("c"), strip("strip"), row("row");

/// Threads share out strips of rows, and each of the `stages` slides down a strip. The others are inlined.
void slide(Func output, const std::vector<Func>& stages, const Schedule& schedule) {
  const int lanes = schedule.vectors * Halide::get_host_target().natural_vector_size<float>();
  output.split(y, strip, y, schedule.strip_rows).parallel(strip).vectorize(x, lanes);
  if (schedule.unrolled_rows > 1) output.split(y, y, row, schedule.unrolled_rows).reorder(row, x).unroll(row);
  for (Func stage : stages) stage.store_at(output, strip).compute_at(output, y).vectorize(x, lanes);
}

Func blur(const ImageParam& input, const std::optional<Schedule>& schedule) {
  Func across("across"), output("blurred");
  across(x, y) = (input(x, y) + input(x + 1, y) + input(x + 2, y)) * (1.0F / 3);
  output(x, y) = (across(x, y) + across(x, y + 1) + across(x, y + 2)) * (1.0F / 3);
  if (schedule) slide(output, {}, *schedule);
  return output;
}

Expr smoothed(const std::function<Expr(int)>& at) {
  return 0.375F * at(2) + 0.25F * (at(1) + at(3)) + 0.0625F * (at(0) + at(4));
}

Func unsharp(const ImageParam& input, const std::optional<Schedule>& schedule) {
  Func gray("gray"), down("down"), gain("gain"), output("sharpened");
  gray(x, y) = 0.299F * input(x, y, 0) + 0.587F * input(x, y, 1) + 0.114F * input(x, y, 2);
  down(x, y) = smoothed([&](int i) { return gray(x, y + i); });
  gain(x, y) =
      (2 * gray(x + 2, y + 2) - smoothed([&](int i) { return down(x + i, y); })) / gray(x + 2, y + 2);
  output(x, y, c) = input(x + 2, y + 2, c) * gain(x, y);
  if (schedule) slide(output.bound(c, 0, 3).reorder(c, x, y).unroll(c), {gray, down}, *schedule);
  return output;
}

Func harris(const ImageParam& input, const std::optional<Schedule>& schedule) {
  Func du("du"), dv("dv"), u("u"), v("v"), across("across"), output("corners");
  du(x, y) = input(x + 2, y) - input(x, y);
  dv(x, y) = input(x, y + 2) - input(x, y);
  u(x, y) = du(x, y) + 2 * du(x, y + 1) + du(x, y + 2);
  v(x, y) = dv(x, y) + 2 * dv(x + 1, y) + dv(x + 2, y);
  const auto products = [&](const Func& a, const Func& b) {
    return a(x, y) * b(x, y) + a(x + 1, y) * b(x + 1, y) + a(x + 2, y) * b(x + 2, y);
  };
  across(x, y) = Halide::Tuple(products(u, u), products(v, v), products(u, v));
  const auto box = [&](int i) { return across(x, y)[i] + across(x, y + 1)[i] + across(x, y + 2)[i]; };
  const Expr trace = box(0) + box(1);
  output(x, y) = box(0) * box(1) - box(2) * box(2) - 0.04F * trace * trace;
  if (schedule) {
    slide(output, {u, v, across}, *schedule);
    v.compute_with(u, x);
  }
  return output;
}

}  // namespace

const std::vector<Pipeline>& pipelines() {
  static const std::vector<Pipeline> all = {{"blur", 0, 2, blur, {{32, 2, 2}, {32, 2, 1}, {16, 4, 1}}},
                                            {"unsharp", 3, 4, unsharp, {{16, 1, 1}, {32, 2, 1}, {16, 2, 1}}},
                                            {"harris", 0, 4, harris, {{32, 2, 1}, {16, 1, 1}, {62, 4, 1}}}};
  return all;
}

}  // namespace stencils
