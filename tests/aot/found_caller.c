/* A user of an output whose shape the data decides. It is linked so that it sees each allocation. */
#include <stdio.h>
#include <stdlib.h>

#include "positives.h"

enum { count = 5000 };

static int failures, allocations;
static float x[count], kept[count], total;

/* NOLINTBEGIN(*-reserved-identifier, *-identifier-naming): the linker's names. */
void* __real_malloc(size_t bytes);
void* __wrap_malloc(size_t bytes) {
  ++allocations;
  return __real_malloc(bytes);
}
/* NOLINTEND(*-reserved-identifier, *-identifier-naming) */

static void check(bool holds, const char* what) {
  if (holds) return;
  printf("failed: %s\n", what);
  ++failures;
}
#define CHECK(condition) check(condition, #condition)

static pf_status run(pf_result* result, const pf_options* options) {
  const positives_dims dims = {count};
  const positives_inputs inputs = {x};
  const positives_outputs outputs = {result, &total};
  return positives_run(&dims, &inputs, &outputs, options);
}

int main(void) {
  for (int i = 0; i < count; ++i) x[i] = (float)(i % 5 - 2);
  const positives_dims dims = {count};
  int64_t extent = 0;
  CHECK(positives_output_shape(&dims, 0, &extent) == 1 && extent == -1);

  pf_result allocated = {0};
  CHECK(run(&allocated, NULL) == PF_OK && allocated.shape[0] == 2000 && total == 3000);
  CHECK(allocations > 0 && allocated.capacity >= 2000 * sizeof(float));
  CHECK(((float*)allocated.data)[999] == 1 && ((float*)allocated.data)[1000] == 2);
  free(allocated.data);

  pf_result small = {kept, 1999 * sizeof(float), {0}};
  CHECK(run(&small, NULL) == PF_ERROR_CAPACITY && small.shape[0] == 2000 && kept[1999] == 0);

  pf_options options = {.struct_size = sizeof options, .threads = 1};
  options.workspace_bytes = positives_workspace_bytes(&dims, &options);
  options.workspace = malloc(options.workspace_bytes);
  for (int i = 0; i < count; ++i) x[i] = 1;
  pf_result roomy = {kept, sizeof kept, {0}};
  allocations = 0;
  CHECK(run(&roomy, &options) == PF_OK && roomy.shape[0] == count && total == count && allocations == 0);
  CHECK(run(&small, &options) == PF_ERROR_CAPACITY && small.shape[0] == count && allocations == 0);
  CHECK(positives_run(&dims, &(positives_inputs){x}, &(positives_outputs){&roomy, (float*)roomy.shape},
                      &options) == PF_ERROR_TENSOR);
  free(options.workspace);
  return failures != 0;
}
