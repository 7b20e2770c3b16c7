/* The threads that all models of a program share. */
#ifndef PF_POOL_H
#define PF_POOL_H

#include "driver_abi.h"
#include "kernel_abi.h"

/* A kernel's parallel loop. */
typedef struct {
  pf_v2_task task;
  uint8_t* closure;
  pf_v2_call* call;
  size_t outer_scratch; /* What the kernel holds around the loop, in worker 0's scratch. */
  int first, count;
} pf_v2_loop;

/* Runs the loop's tasks [begin, end), counted from 0, as the given worker. */
static inline void pf_v2_run_tasks(const pf_v2_loop* loop, int index, int begin, int end) {
  pf_v2_worker worker = {loop->call, index == 0 ? loop->outer_scratch : 0, index, true};
  for (int i = begin; i < end; ++i) loop->task(&worker, loop->first + i, loop->closure);
}

/* The number of threads, with the caller. Starts none. */
PF_V2_HIDDEN int pf_v2_pool_size(void);

/* Takes the pool, and starts it if need be. Never waits: false means that it is busy or cannot start. */
PF_V2_HIDDEN bool pf_v2_pool_acquire(void);
PF_V2_HIDDEN void pf_v2_pool_release(void);

/* Runs the loop on at most `threads` workers, of which the caller, who holds the pool, is worker 0. */
PF_V2_HIDDEN void pf_v2_pool_run(const pf_v2_loop* loop, int threads);

#endif
