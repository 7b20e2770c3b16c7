/* The start and end of a call on a GPU, and what it puts on the stream between them. */
#include <string.h>

#include "gpu.h"

/* The entries of the runtime's module. */
enum { report_entry, merge_32_bit_keys, merge_64_bit_keys };
enum { block_threads = 256 };

PF_V2_DEFINE bool pf_v2_gpu_note(pf_v2_call* call, int result, const char* doing) {
  if (call->gpu_status == PF_OK) call->gpu_status = pf_v2_cuda_status(call, result, doing);
  return call->gpu_status == PF_OK;
}

static int allocate(pf_v2_call* call, void** block, size_t bytes) {
  return call->options.instance->has_memory_pool
             ? pf_v2_cuda.allocate_in_stream(block, bytes, call->options.stream)
             : pf_v2_cuda.allocate(block, bytes);
}

static int release(pf_v2_call* call, void* block) {
  if (call->options.instance->has_memory_pool)
    return pf_v2_cuda.release_in_stream(block, call->options.stream);
  const int waited = pf_v2_cuda.synchronize(call->options.stream);
  const int released = pf_v2_cuda.release(block);
  return waited != 0 ? waited : released;
}

PF_V2_DEFINE pf_status pf_v2_gpu_reserve(pf_v2_call* call, int64_t slot_bytes, int64_t scratch_bytes) {
  PF_V2_TRY(pf_v2_cuda_status(call, pf_v2_cuda.push_context(call->options.instance->context),
                              "to enter the context"));
  const size_t bytes = pf_v2_workspace_bytes(call, slot_bytes, scratch_bytes);
  if (!call->options.workspace && bytes != 0 && bytes != SIZE_MAX) {
    const int result = allocate(call, &call->heap_block, bytes);
    if (!pf_v2_gpu_note(call, result, "to allocate the workspace")) {
      call->heap_block = NULL;
      return pf_v2_gpu_close(call, PF_OK);
    }
    call->options.workspace = call->heap_block;
    call->options.workspace_bytes = bytes;
  }
  const pf_status status = pf_v2_reserve(call, slot_bytes, scratch_bytes);
  return status == PF_OK ? PF_OK : pf_v2_gpu_close(call, status);
}

PF_V2_DEFINE pf_status pf_v2_gpu_close(pf_v2_call* call, pf_status status) {
  if (call->heap_block) pf_v2_gpu_note(call, release(call, call->heap_block), "to free the workspace");
  void* popped = NULL;
  pf_v2_cuda.pop_context(&popped);
  return call->gpu_status != PF_OK ? call->gpu_status : status;
}

PF_V2_DEFINE int pf_v2_gpu_launch(pf_v2_worker* worker, int entry, const int32_t* geometry,
                                  void** arguments) {
  pf_v2_call* call = worker->call;
  bool has_threads = true;
  for (int i = 0; i < 6; ++i) has_threads = has_threads && geometry[i] > 0;
  if (call->gpu_status != PF_OK || !has_threads) return 0;
  void* function = call->options.instance->modules[worker->index].entries[entry];
  int result = 0;
  if (call->options.instance->starts_early) {
    static const pf_v2_cuda_launch_attribute early = {.id = PF_V2_CUDA_MAY_START_EARLY, .value = 1};
    pf_v2_cuda_launch launch = {.stream = call->options.stream, .attributes = &early, .attribute_count = 1};
    memcpy(launch.geometry, geometry, sizeof launch.geometry);
    result = pf_v2_cuda.launch_early(&launch, function, arguments, NULL);
  } else {
    result = pf_v2_cuda.launch(function, geometry[0], geometry[1], geometry[2], geometry[3], geometry[4],
                               geometry[5], geometry[6], call->options.stream, arguments, NULL);
  }
  pf_v2_gpu_note(call, result, "to launch a kernel");
  return 0;
}

PF_V2_DEFINE void* pf_v2_gpu_scratch(pf_v2_worker* worker) { return worker->call->scratch; }

PF_V2_DEFINE void* pf_v2_gpu_allocate(pf_v2_worker* worker, uint64_t bytes) {
  pf_v2_call* call = worker->call;
  void* block = NULL;
  if (call->gpu_status != PF_OK) return NULL;
  const int result = allocate(call, &block, bytes);
  return pf_v2_gpu_note(call, result, "to allocate during a call") ? block : NULL;
}

PF_V2_DEFINE void pf_v2_gpu_release(void* worker, void* block) {
  pf_v2_call* call = ((pf_v2_worker*)worker)->call;
  pf_v2_gpu_note(call, release(call, block), "to free during a call");
}

static void launch_own(pf_v2_worker* worker, int entry, int64_t threads, void** arguments) {
  const int32_t geometry[] = {(int32_t)((threads - 1) / block_threads + 1), 1, 1, block_threads, 1, 1, 0};
  const int module = worker->call->options.instance->model->module_count - 1;
  pf_v2_gpu_launch(pf_v2_gpu_worker(worker, module), entry, geometry, arguments);
}

static bool wait_for(pf_v2_call* call, void* value, const void* from, size_t bytes, const char* doing) {
  /* Waiting comes first, because it fails cleanly while the stream is captured. */
  return call->gpu_status == PF_OK &&
         pf_v2_gpu_note(call, pf_v2_cuda.synchronize(call->options.stream), doing) &&
         pf_v2_gpu_note(call, pf_v2_cuda.download(value, from, bytes, call->options.stream), doing) &&
         pf_v2_gpu_note(call, pf_v2_cuda.synchronize(call->options.stream), doing);
}

static bool wait_for_flag(pf_v2_call* call, const void* flag, const char* doing) {
  uint8_t value = 0;
  return wait_for(call, &value, flag, 1, doing) && value != 0;
}

PF_V2_DEFINE int64_t pf_v2_gpu_read_size(pf_v2_call* call, const void* size) {
  int64_t value = 0;
  return wait_for(call, &value, size, sizeof value, "to read a size that depends on data") ? value : 0;
}

PF_V2_DEFINE bool pf_v2_gpu_report(pf_v2_worker* worker, void* flag) {
  pf_status* status = worker->call->options.device_status;
  if (!status)
    return wait_for_flag(worker->call, flag,
                         "to wait for a check of indices, which options.device_status avoids");
  int32_t failure = PF_ERROR_INDEX;
  launch_own(worker, report_entry, 1, (void*[]){(void*)&flag, (void*)&status, &failure});
  return false;
}

PF_V2_DEFINE bool pf_v2_gpu_read_flag(pf_v2_call* call, const void* flag) {
  return wait_for_flag(call, flag, "to read a condition");
}

/* A copy from the host could not be captured in a graph. */
PF_V2_DEFINE void pf_v2_gpu_set_index(pf_v2_call* call, void* index, int64_t value) {
  for (unsigned word = 0; word < 2 && call->gpu_status == PF_OK; ++word) {
    const unsigned bits = (unsigned)((uint64_t)value >> (32 * word));
    pf_v2_gpu_note(call, pf_v2_cuda.fill_words((uint32_t*)index + word, bits, 1, call->options.stream),
                   "to count a loop or to draw a key");
  }
}

PF_V2_DEFINE void pf_v2_gpu_copy(pf_v2_call* call, void* to, const void* from, int64_t bytes) {
  if (call->gpu_status != PF_OK || bytes == 0) return;
  pf_v2_gpu_note(call, pf_v2_cuda.copy(to, from, (size_t)bytes, call->options.stream), "to copy a result");
}

static void* allocate_block(pf_v2_call* call, size_t bytes, int block) {
  (void)block;
  return pf_v2_gpu_allocate(&(pf_v2_worker){.call = call}, bytes);
}

static void release_block(pf_v2_call* call, void* data, int block) {
  (void)block;
  pf_v2_gpu_release(&(pf_v2_worker){.call = call}, data);
}

PF_V2_DEFINE const pf_v2_heap pf_v2_gpu_heap = {allocate_block, release_block, pf_v2_gpu_copy};

PF_V2_DEFINE void pf_v2_gpu_sort(pf_v2_worker* worker, const void* keys, int key_bytes, void* positions,
                                 int64_t rows, int64_t length, int64_t count) {
  if (rows == 0 || count == 0) return;
  int32_t total = (int32_t)(rows * length), row_length = (int32_t)length, wanted = (int32_t)count;
  uint32_t* const halves[] = {pf_v2_gpu_scratch(worker), (uint32_t*)pf_v2_gpu_scratch(worker) + total};
  for (int32_t pass = 0, width = 1;
       pass == 0 || width<length; ++pass, width = width> length / 2 ? row_length : 2 * width) {
    uint32_t *from = halves[pass % 2], *to = halves[1 - pass % 2];
    launch_own(worker, key_bytes == 8 ? merge_64_bit_keys : merge_32_bit_keys, total,
               (void*[]){(void*)&keys, (void*)&from, (void*)&to, (void*)&positions, &total, &row_length,
                         &wanted, &pass});
  }
}

PF_V2_DEFINE int64_t pf_v2_gpu_clock(pf_v2_call* call, int sign) {
  const char* const doing = "to time a kernel";
  static void* events[2];
  void** event = &events[sign > 0];
  if (!*event) pf_v2_gpu_note(call, pf_v2_cuda.create_event(event, 0), doing);
  if (!pf_v2_gpu_note(call, pf_v2_cuda.record_event(*event, call->options.stream), doing) || sign < 0)
    return 0;
  float milliseconds = 0;
  pf_v2_gpu_note(call, pf_v2_cuda.synchronize(call->options.stream), doing);
  pf_v2_gpu_note(call, pf_v2_cuda.time_between(&milliseconds, events[0], events[1]), doing);
  return (int64_t)(milliseconds * 1e6);
}
