/* What compiled kernels import. `worker` is the calling thread's state within one run. */
#ifndef PRIMFUSE_KERNEL_ABI_H
#define PRIMFUSE_KERNEL_ABI_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int (*pf_v1_task)(void* worker, int index, uint8_t* closure);

/* Calls `task` once for each index in [first, first + count), with the worker of the thread that runs
   it, and returns 0 when all are done. A task may call this again; the inner loop is then serial. */
int pf_v1_parallel_for(void* worker, pf_v1_task task, int first, int count, uint8_t* closure);

/* 64-byte aligned memory from the worker's scratch, or from the heap if that has no room. If there is
   none, marks the run as failed and returns NULL. Blocks are released in reverse order. */
void* pf_v1_allocate(void* worker, uint64_t bytes);
int pf_v1_release(void* worker, void* block);

#ifdef __cplusplus
}
#endif

#endif
