/* What generated drivers call. One program may hold libraries of several releases, which share one copy of
   each versioned symbol. So a change to what one means, or to a struct that it takes, pf_options included,
   gives the next version to all that it touches. */
#ifndef PF_DRIVER_ABI_H
#define PF_DRIVER_ABI_H

#include "pf_runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PF_V1_HIDDEN __attribute__((visibility("hidden")))
/* Marks each definition. Every archive carries the runtime, and a program keeps the first copy. */
#define PF_V1_DEFINE __attribute__((weak, visibility("hidden")))

#define PF_V1_TRY(expression)              \
  do {                                     \
    const pf_status failed = (expression); \
    if (failed != PF_OK) return failed;    \
  } while (0)

enum { PF_V1_ALIGNMENT = 64 };

/* One call of a model. It lives on the caller's stack. */
typedef struct {
  pf_options options; /* Complete, whichever version the caller has. */
  int threads;
  char* slots;
  char* scratch; /* scratch_bytes for each thread. */
  size_t scratch_bytes;
  void* heap_block;
  void* nothing; /* pf_v1_nothing, or its like on the GPU. */
  pf_status gpu_status;
  bool holds_pool;
  bool out_of_memory; /* Atomic. */
} pf_v1_call;

/* The first argument of a kernel. A driver passes one that is zero but for `call`. */
typedef struct {
  pf_v1_call* call;
  size_t scratch_used;
  int index; /* Of the thread; for a GPU, of the kernel. */
  bool in_task;
} pf_v1_worker;

/* Reads the options, which may be NULL. Acquires nothing. */
PF_V1_HIDDEN pf_status pf_v2_open(pf_v1_call* call, const pf_options* options);
/* Writes the caller's error message, and returns `status`. */
PF_V1_HIDDEN __attribute__((cold, format(printf, 3, 4))) pf_status pf_v1_fail(const pf_v1_call* call,
                                                                              pf_status status,
                                                                              const char* format, ...);
/* Both sizes are multiples of the alignment, and the second is for one thread. SIZE_MAX on overflow. */
PF_V1_HIDDEN size_t pf_v1_workspace_bytes(const pf_v1_call* call, int64_t slot_bytes, int64_t scratch_bytes);
/* Finds the workspace. If it succeeds, pf_v2_close must follow. */
PF_V1_HIDDEN pf_status pf_v2_reserve(pf_v1_call* call, int64_t slot_bytes, int64_t scratch_bytes);
/* Gives back what the call holds. Returns `status`, unless a kernel ran out of memory. */
PF_V1_HIDDEN pf_status pf_v2_close(pf_v1_call* call, pf_status status);

/* Stands in for an empty tensor, whose element 0 a kernel may load and ignore. */
PF_V1_HIDDEN void* pf_v1_nothing(void);

enum { PF_V1_STRIP_RANK = 4 };

/* Kernels that one thread runs in turn on a strip: one coordinate of each axis but the last, and a run of
 * that. */
typedef struct pf_v2_chain {
  /* `strip` has the first coordinate along each axis, and at PF_V1_STRIP_RANK the length of the run. */
  void (*run)(pf_v1_worker* worker, const struct pf_v2_chain* chain, const int64_t* strip, char* links);
  int rank;
  int64_t extents[PF_V1_STRIP_RANK];
  int64_t shortest, longest; /* Of a run. Only the second is a limit. */
  int64_t tile_rows;         /* Of a dot's register tile. Long runs are multiples of it. */
  int64_t link_bytes;        /* Of the tensors between the kernels. */

  /* For `run`. */
  int variant;
  const int64_t* size;
  void* const* buffers;
} pf_v2_chain;

PF_V1_HIDDEN void pf_v2_run_chain(pf_v1_worker* worker, const pf_v2_chain* chain);

#ifdef __cplusplus
}
#endif

#endif
