// Trains a network to tell two spirals apart. Each call is one step, and updates the weights where they are.

#include "spirals.h"

#include <math.h>
#include <stdio.h>

#include "start.h"

enum { point_count = 256, weight_count = 1185, step_count = 1000 };

int main(void) {
  static float points[point_count][2], labels[point_count];
  for (int i = 0; i < point_count; ++i) {
    const float angle = 1 + 9 * (float)i / point_count;
    labels[i] = i % 2 ? 1 : -1;
    points[i][0] = labels[i] * angle * cosf(angle) / 3;
    points[i][1] = labels[i] * angle * sinf(angle) / 3;
  }
  static float weights[weight_count], mean[weight_count], spread[weight_count];
  start_weights(weights, weight_count);

  float step = 0, loss = 0;
  int64_t right = 0;
  const spirals_inputs inputs = {points[0], labels, &step, weights, mean, spread};
  const spirals_outputs outputs = {&loss, &right, weights, mean, spread};
  for (int i = 1; i <= step_count; ++i) {
    step = (float)i;
    const pf_status status = spirals_run(&(spirals_dims){.n = point_count}, &inputs, &outputs, NULL);
    if (status != PF_OK) return fprintf(stderr, "%s\n", pf_status_message(status)), 1;
    if (i % 200 == 0) printf("step %4d: loss %.4f, %d of %d right\n", i, loss, (int)right, point_count);
  }
  return right == point_count ? 0 : 1;
}
