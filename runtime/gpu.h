/* What the driver and the kernels of a CUDA library call. */
#ifndef PF_GPU_H
#define PF_GPU_H

#include "gpu_driver.h"
#include "instance.h"

typedef struct pf_v2_gpu_module {
  void* handle;
  void** entries;
} pf_v2_gpu_module;

PF_V2_HIDDEN pf_status pf_v2_gpu_create(const pf_v2_call* call, const pf_v2_model* model,
                                        pf_instance** instance);
PF_V2_HIDDEN void pf_v2_gpu_destroy(pf_instance* instance);
/* Sets call->options.instance, if the caller has not, and call->nothing. Acquires nothing. */
PF_V2_HIDDEN pf_status pf_v2_gpu_find_instance(pf_v2_call* call, pf_v2_model* model);
/* For a model's loaders. The entries are called entry0, entry1 and so on, and none takes more than
   `shared_bytes`. */
PF_V2_HIDDEN int pf_v2_gpu_load(void* loader, const char* code, int entries, int shared_bytes);

/* As pf_v2_reserve and pf_v2_close. Between them the instance's context is current. */
PF_V2_HIDDEN pf_status pf_v2_gpu_reserve(pf_v2_call* call, int64_t slot_bytes, int64_t scratch_bytes);
PF_V2_HIDDEN pf_status pf_v2_gpu_close(pf_v2_call* call, pf_status status);

/* The rest go to the call's stream. After one has failed they do nothing, and pf_v2_gpu_close reports it. */

/* Keeps the first failure. Returns whether there has been none. */
PF_V2_HIDDEN bool pf_v2_gpu_note(pf_v2_call* call, int result, const char* doing);

/* The worker for the kernel with this number. */
static inline pf_v2_worker* pf_v2_gpu_worker(pf_v2_worker* worker, int kernel) {
  worker->index = kernel;
  return worker;
}

/* `geometry` has the blocks along x, y and z, the threads likewise, and the bytes of shared memory. */
PF_V2_HIDDEN int pf_v2_gpu_launch(pf_v2_worker* worker, int entry, const int32_t* geometry, void** arguments);
PF_V2_HIDDEN void* pf_v2_gpu_scratch(pf_v2_worker* worker);
/* For Halide's autoschedulers, whose needs the workspace does not count. */
PF_V2_HIDDEN void* pf_v2_gpu_allocate(pf_v2_worker* worker, uint64_t bytes);
PF_V2_HIDDEN void pf_v2_gpu_release(void* worker, void* block);

/* Where the bool at `flag` is true, sets the caller's device_status to PF_ERROR_INDEX. If the caller has
   none, it waits for the stream and returns that bool. */
PF_V2_HIDDEN bool pf_v2_gpu_report(pf_v2_worker* worker, void* flag);
/* Waits for the stream. False after a failure. */
PF_V2_HIDDEN bool pf_v2_gpu_read_flag(pf_v2_call* call, const void* flag);
/* Likewise, an i64. 0 after a failure. */
PF_V2_HIDDEN int64_t pf_v2_gpu_read_size(pf_v2_call* call, const void* size);
extern PF_V2_HIDDEN const pf_v2_heap pf_v2_gpu_heap;
PF_V2_HIDDEN void pf_v2_gpu_set_index(pf_v2_call* call, void* index, int64_t value);
PF_V2_HIDDEN void pf_v2_gpu_copy(pf_v2_call* call, void* to, const void* from, int64_t bytes);
/* pf_v2_sort_row for each of `rows`, with positions in int64. Takes eight bytes of scratch for each key. */
PF_V2_HIDDEN void pf_v2_gpu_sort(pf_v2_worker* worker, const void* keys, int key_bytes, void* positions,
                                 int64_t rows, int64_t length, int64_t count);
/* For `primfuse bench`, on one thread. With -1 it gives 0; with 1 it waits, and gives the GPU's nanoseconds
 * since. */
PF_V2_HIDDEN int64_t pf_v2_gpu_clock(pf_v2_call* call, int sign);

#endif
