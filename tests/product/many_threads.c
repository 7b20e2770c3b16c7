/* Threads call `block` at once: on the shared pool, and on a parallel-for of their own. All must get the same
 * bits. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "block.h"

enum { rows = 70, callers = 4, workers = 3, calls = 20 };

static float x[rows * 256], expected[rows * 256];
static int own_loops;

typedef struct {
  pf_task task;
  void* closure;
  int count, worker;
} share;

static void* run_share(void* argument) {
  const share* own = argument;
  for (int i = own->worker; i < own->count; i += workers) own->task(own->closure, i, own->worker);
  return NULL;
}

static void parallel_for(void* counter, pf_task task, void* closure, int count) {
  __atomic_fetch_add((int*)counter, 1, __ATOMIC_RELAXED);
  pthread_t threads[workers];
  share shares[workers];
  for (int i = 0; i < workers; ++i) {
    shares[i] = (share){task, closure, count, i};
    pthread_create(&threads[i], NULL, run_share, &shares[i]);
  }
  for (int i = 0; i < workers; ++i) pthread_join(threads[i], NULL);
}

static void run(float* y, const pf_options* options) {
  if (block_run(&(block_dims){rows}, &(block_inputs){x}, &(block_outputs){y}, options) != PF_OK) exit(1);
}

static void* call_often(void* result) {
  char* workspace = malloc(block_MAX_WORKSPACE_BYTES(workers));
  const pf_options own = {.workspace = workspace,
                          .workspace_bytes = block_MAX_WORKSPACE_BYTES(workers),
                          .threads = workers,
                          .parallel_for = parallel_for,
                          .parallel_for_context = &own_loops};
  for (int i = 0; i < calls; ++i) {
    run(result, i % 4 == 3 ? &own : NULL);
    if (memcmp(result, (const void*)expected, sizeof expected) != 0) exit(2);
  }
  free(workspace);
  return NULL;
}

int main(void) {
  static float results[callers][rows * 256];
  for (int i = 0; i < rows * 256; ++i) x[i] = (float)(i % 13) / 13;
  run(expected, &(pf_options){.threads = 1});
  pthread_t threads[callers];
  for (int i = 0; i < callers; ++i) pthread_create(&threads[i], NULL, call_often, results[i]);
  for (int i = 0; i < callers; ++i) pthread_join(threads[i], NULL);
  return own_loops > 0 ? 0 : 3;
}
