// Solves a differential equation by training a network on it, and compares that with the known solution.

#include "oscillator.h"

#include <math.h>
#include <stdio.h>

#include "start.h"

enum { time_count = 64, weight_count = 1153, step_count = 5000 };

static float solution(float t) {
  const float frequency = sqrtf(8.75F);
  return expf(-t / 2) * (cosf(frequency * t) + sinf(frequency * t) / (2 * frequency));
}

int main(void) {
  static float t[time_count], u[time_count], weights[weight_count], mean[weight_count], spread[weight_count];
  for (int i = 0; i < time_count; ++i) t[i] = 3 * (float)i / time_count;
  start_weights(weights, weight_count);

  float step = 0, rate = 0, loss = 0, error = 0;
  const oscillator_inputs inputs = {t, &step, &rate, weights, mean, spread};
  const oscillator_outputs outputs = {&loss, u, weights, mean, spread};
  for (int i = 1; i <= step_count; ++i) {
    step = (float)i;
    rate = 0.01F * (1 - step / step_count);
    const pf_status status = oscillator_run(&(oscillator_dims){.n = time_count}, &inputs, &outputs, NULL);
    if (status != PF_OK) return fprintf(stderr, "%s\n", pf_status_message(status)), 1;
    if (i % 1000 != 0) continue;
    error = 0;
    for (int j = 0; j < time_count; ++j) error += fabsf(u[j] - solution(t[j])) / time_count;
    printf("step %4d: loss %.6f, mean error %.5f\n", i, loss, error);
  }
  return error < 0.005F ? 0 : 1;
}
