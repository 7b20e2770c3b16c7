/* A strict C99 user of the libraries `scale` and `lookup` of library_test.cpp. It prints what is wrong. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lookup.h"
#include "scale.h"

enum { rows = 300, cols = 131, guard = 0x5a };

static int failures;
static float x[rows * cols], y[rows * cols];

static void check(bool holds, const char* what) {
  if (holds) return;
  printf("failed: %s\n", what);
  ++failures;
}
#define CHECK(condition) check(condition, #condition)

/* y = x / (the sum of x's column) / (the sum of all x) */
static bool scaled_rightly(void) {
  double sums[cols] = {0}, total = 0;
  for (int i = 0; i < rows * cols; ++i) {
    sums[i % cols] += x[i];
    total += x[i];
  }
  for (int i = 0; i < rows * cols; ++i) {
    const double expected = x[i] / sums[i % cols] / total;
    if (!(fabs(y[i] - expected) <= 1e-5 * expected)) return false;
  }
  return true;
}

static void run_with_own_workspace(void) {
  const scale_dims dims = {rows, cols};
  const scale_inputs inputs = {x};
  const scale_outputs outputs = {y};
  pf_options options = {.struct_size = sizeof options, .threads = 2};
  const size_t bytes = scale_workspace_bytes(&dims, &options);
  char* memory = malloc(bytes + 2);
  memset(memory, guard, bytes + 2);

  options.workspace = memory + 1;
  options.workspace_bytes = bytes;
  CHECK(bytes > 0);
  CHECK(scale_run(&dims, &inputs, &outputs, &options) == PF_OK);
  CHECK(scaled_rightly());
  CHECK(memory[0] == guard && memory[bytes + 1] == guard);

  options.workspace_bytes = bytes - 1;
  CHECK(scale_run(&dims, &inputs, &outputs, &options) == PF_ERROR_WORKSPACE);
  free(memory);

  memset(y, 0, sizeof y);
  CHECK(scale_run(&dims, &inputs, &outputs, NULL) == PF_OK);
  CHECK(scaled_rightly());
}

static void ask_for_shapes(void) {
  const scale_dims dims = {rows, cols}, negative = {-1, cols};
  int64_t shape[2] = {0};
  CHECK(scale_output_shape(&dims, 0, shape) == 2 && shape[0] == rows && shape[1] == cols);
  CHECK(scale_output_shape(&dims, 0, NULL) == 2);
  CHECK(scale_output_shape(&dims, 1, shape) == -PF_ERROR_INDEX);
  CHECK(scale_output_shape(&negative, 0, shape) == -PF_ERROR_DIMS);
  CHECK(scale_workspace_bytes(&negative, NULL) == 0);
}

static void pass_bad_arguments(void) {
  const scale_dims dims = {rows, cols}, empty = {0, cols}, negative = {-1, cols};
  const scale_dims huge = {INT32_MAX, 2}, overflowing = {INT32_MAX, INT32_MAX};
  const scale_inputs inputs = {x}, no_inputs = {NULL};
  const scale_outputs outputs = {y}, no_outputs = {NULL};
  char message[16];
  pf_options options = {.error_message = message, .error_message_bytes = sizeof message};

  CHECK(scale_run(NULL, &inputs, &outputs, NULL) == PF_ERROR_NULL_POINTER);
  CHECK(scale_run(&dims, NULL, &outputs, NULL) == PF_ERROR_NULL_POINTER);
  CHECK(scale_run(&dims, &inputs, &no_outputs, NULL) == PF_ERROR_NULL_POINTER);
  CHECK(scale_run(&dims, &no_inputs, &outputs, &options) == PF_ERROR_NULL_POINTER);
  CHECK(strcmp(message, "the input x is ") == 0);
  CHECK(scale_run(&empty, &no_inputs, &no_outputs, NULL) == PF_OK);
  CHECK(scale_run(&negative, &inputs, &outputs, NULL) == PF_ERROR_DIMS);
  CHECK(scale_run(&huge, &inputs, &outputs, NULL) == PF_ERROR_TOO_LARGE);
  CHECK(scale_run(&overflowing, &inputs, &outputs, NULL) == PF_ERROR_TOO_LARGE);
  options.threads = -1;
  CHECK(scale_run(&dims, &inputs, &outputs, &options) == PF_ERROR_OPTIONS);
  CHECK(strcmp(pf_status_message(PF_ERROR_WORKSPACE), "the workspace is too small") == 0);
}

/* The table 10, 20, 30 is a weight. */
static void look_up(void) {
  int64_t at[2] = {2, -3};
  float found[2] = {0};
  const lookup_inputs inputs = {at};
  const lookup_outputs outputs = {found};
  CHECK(lookup_run(NULL, &inputs, &outputs, NULL) == PF_OK && found[0] == 30 && found[1] == 10);
  at[0] = 3;
  CHECK(lookup_run(NULL, &inputs, &outputs, NULL) == PF_ERROR_INDEX);
}

int main(void) {
  for (int i = 0; i < rows * cols; ++i) x[i] = (float)(1 + i % 17);
  run_with_own_workspace();
  ask_for_shapes();
  pass_bad_arguments();
  look_up();
  return failures != 0;
}
