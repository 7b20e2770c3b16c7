/* What compiled kernels import. `worker` is the calling thread's state within one run. */
#ifndef PRIMFUSE_KERNEL_ABI_H
#define PRIMFUSE_KERNEL_ABI_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int (*pf_v2_task)(void* worker, int index, uint8_t* closure);

/* Calls `task` once for each index in [first, first + count), with the worker of the thread that runs
   it, and returns 0 when all are done. A task may call this again; the inner loop is then serial. */
int pf_v2_parallel_for(void* worker, pf_v2_task task, int first, int count, uint8_t* closure);

/* How many threads would share such a loop. */
int pf_v2_threads(void* worker);

/* 64-byte aligned memory from the worker's scratch, or from the heap if that has no room. If there is
   none, marks the run as failed and returns NULL. Blocks are released in reverse order. */
void* pf_v2_allocate(void* worker, uint64_t bytes);
int pf_v2_release(void* worker, void* block);

/* Gives the positions of the `count` least of `length` keys, least first. Equal keys keep their order. Keys
   are unsigned, of 4 or 8 bytes. For a count above PF_V2_MOST_IN_HEAP it may allocate 16 bytes for each key.
 */
#define PF_V2_MOST_IN_HEAP 32
int pf_v2_sort_row(const void* keys, int key_bytes, int32_t length, int32_t* positions, int32_t count,
                   void* worker);

/* On x86-64: copy a positive multiple of 64 bytes to any address, past the caches. Other threads may see
   them only after this one's fence. */
int pf_v2_stream_avx2(char* to, const char* from, int bytes);
int pf_v2_stream_avx512(char* to, const char* from, int bytes);
int pf_v2_stream_fence(void);

#ifdef __cplusplus
}
#endif

#endif
