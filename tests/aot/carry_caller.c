/* Two sequences in two blocks, on two threads. It is linked so that it sees each allocation. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "running_mean.h"

enum { steps = 2000, width = 16 };

static int allocations;

/* NOLINTBEGIN(*-reserved-identifier, *-identifier-naming): the linker's names. */
void* __real_malloc(size_t bytes);
void* __wrap_malloc(size_t bytes) {
  __atomic_fetch_add(&allocations, 1, __ATOMIC_RELAXED);
  return __real_malloc(bytes);
}
int __real_posix_memalign(void** block, size_t alignment, size_t bytes);
int __wrap_posix_memalign(void** block, size_t alignment, size_t bytes) {
  __atomic_fetch_add(&allocations, 1, __ATOMIC_RELAXED);
  return __real_posix_memalign(block, alignment, bytes);
}
/* NOLINTEND(*-reserved-identifier, *-identifier-naming) */

typedef struct {
  float first;
  pf_options options;
  int wrong_steps;
} sequence;

static sequence new_sequence(float first) {
  const running_mean_dims longest = {.n = 1, .p = steps - 1};
  sequence made = {first, {.threads = 1, .carry_bytes = running_mean_carry_bytes(&longest)}, 0};
  made.options.carry = calloc(1, made.options.carry_bytes);
  made.options.workspace_bytes = running_mean_workspace_bytes(&longest, &made.options);
  made.options.workspace = calloc(1, made.options.workspace_bytes + 1);
  return made;
}

/* Appends first, first + 2, first + 4 and so on. */
static void* run(void* argument) {
  sequence* self = argument;
  for (int step = 0; step < steps; ++step) {
    float x[width], y[width];
    for (int i = 0; i < width; ++i) x[i] = self->first + 2 * (float)step;
    const running_mean_dims dims = {.n = 1, .p = step};
    const pf_status status =
        running_mean_run(&dims, &(running_mean_inputs){x}, &(running_mean_outputs){y}, &self->options);
    const float error = y[step % width] - (self->first + (float)step);
    self->wrong_steps += status != PF_OK || error > 0.01F || error < -0.01F;
  }
  return NULL;
}

int main(void) {
  sequence one = new_sequence(1), other = new_sequence(-500);
  allocations = 0;
  pthread_t thread; /* NOLINT(cppcoreguidelines-init-variables) */
  if (pthread_create(&thread, NULL, run, &other) != 0) return 1;
  run(&one);
  pthread_join(thread, NULL);
  printf("%d and %d wrong steps, %d allocations\n", one.wrong_steps, other.wrong_steps, allocations);
  for (sequence* done = &one; done; done = done == &one ? &other : NULL) {
    free(done->options.carry);
    free(done->options.workspace);
  }
  return one.wrong_steps + other.wrong_steps + allocations != 0;
}
