/* Calls `block` first from a thread that is pinned, rounds upwards and flushes subnormal numbers. Neither the
   results nor the pool may show that. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */

#include <dirent.h>
#include <fenv.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "block.h"

enum { rows = 70, count = rows * 256, rounds = 200 };

static float x[count], alone[count], y[count];

static void check(int holds, const char* what) {
  if (holds) return;
  puts(what);
  exit(1);
}

static void run(float* into, int threads) {
  const pf_options options = {.threads = threads};
  check(block_run(&(block_dims){rows}, &(block_inputs){x}, &(block_outputs){into}, &options) == PF_OK,
        "a call failed");
}

static void expect_the_same_bits(int threads) {
  for (int round = 0; round < rounds; ++round) {
    run(y, threads);
    check(memcmp((char*)y, (char*)alone, sizeof y) == 0, "the results differ");
  }
}

static int threads_on(const cpu_set_t* wanted) {
  int found = 0;
  DIR* threads = opendir("/proc/self/task");
  check(threads != NULL, "/proc is missing");
  for (const struct dirent* entry; (entry = readdir(threads));) {
    cpu_set_t own;
    const pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
    found += id > 0 && sched_getaffinity(id, sizeof own, &own) == 0 && CPU_EQUAL(&own, wanted);
  }
  closedir(threads);
  return found;
}

int main(void) {
  for (int i = 0; i < count; ++i) x[i] = (float)(i % 13) / 13 * (i < count / 2 ? 1 : 1e-39F);
  run(alone, 1);

  cpu_set_t all, one;
  sched_getaffinity(0, sizeof all, &all);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  check(sched_setaffinity(0, sizeof one, &one) == 0, "cannot pin the thread");
  fesetround(FE_UPWARD);
#ifdef __x86_64__
  _mm_setcsr(_mm_getcsr() | 0x8040U);
#endif
  expect_the_same_bits(0);
  expect_the_same_bits(1);
  const volatile float tiny = 1e-20F;
  check(1 + tiny > 1, "the caller has lost its mode");

  sched_setaffinity(0, sizeof all, &all);
  fesetenv(FE_DFL_ENV);
  expect_the_same_bits(0);
  /* Long enough for each worker to have started. */
  usleep(200000);
  printf("%d", threads_on(&all));
  return 0;
}
