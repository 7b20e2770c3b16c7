/* A model's code and weights in one CUDA context. */
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier) */

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu.h"

typedef struct {
  pf_v2_gpu_module* module;
  bool starts_early;
  int result;
} module_loader;

static void overwrite_all(char* text, const char* from, const char* to) {
  for (char* at = strstr(text, from); at; at = strstr(at, from)) {
    for (const char* next = to; *next; ++next) *at++ = *next;
  }
}

/* Makes each entry wait for the kernel before it, and then let the next one start. */
static int load_to_start_early(void** handle, const char* code) {
  char* copy = strdup(code);
  if (!copy) return PF_V2_CUDA_OUT_OF_MEMORY;
  overwrite_all(copy, ".version 7.0", ".version 7.8");
  overwrite_all(copy, ".target sm_80", ".target sm_90");
  overwrite_all(copy, "//griddepcontrol", "  griddepcontrol");
  /* Such a load promises that nothing writes the memory after the kernel has started. */
  overwrite_all(copy, "ld.global.nc", "   ld.global");
  const int result = pf_v2_cuda.load_module(handle, copy);
  free(copy);
  return result;
}

PF_V2_DEFINE int pf_v2_gpu_load(void* loader, const char* code, int entries, int shared_bytes) {
  enum { granted_unasked = 48 * 1024 };
  module_loader* self = loader;
  pf_v2_gpu_module* module = self->module;
  module->entries = (void**)calloc((size_t)entries + 1, sizeof(void*));
  self->result = !module->entries     ? PF_V2_CUDA_OUT_OF_MEMORY
                 : self->starts_early ? load_to_start_early(&module->handle, code)
                                      : pf_v2_cuda.load_module(&module->handle, code);
  for (int i = 0; i < entries && self->result == 0; ++i) {
    char name[32];
    snprintf(name, sizeof name, "entry%d", i);
    self->result = pf_v2_cuda.get_function(&module->entries[i], module->handle, name);
    if (self->result == 0 && shared_bytes > granted_unasked)
      self->result = pf_v2_cuda.set_function(module->entries[i], PF_V2_CUDA_MOST_SHARED_BYTES, shared_bytes);
  }
  return 0;
}

/* The caller's, or else the primary context of the first GPU, which CUDA's runtime API uses too. */
static int take_context(pf_instance* instance) {
  int result = pf_v2_cuda.current_context(&instance->context);
  if (result != 0 || instance->context) return result;
  int device = 0;
  result = pf_v2_cuda.get_device(&device, 0);
  if (result == 0) result = pf_v2_cuda.retain_primary(&instance->context, device);
  if (result == 0) instance->retained_device = device;
  return result;
}

static pf_status upload(const pf_v2_call* call, pf_instance* instance, const char* weights) {
  const size_t bytes = instance->model->weight_bytes;
  int result = pf_v2_cuda.allocate((void**)&instance->weights, bytes + PF_V2_ALIGNMENT);
  if (result == 0 && bytes > 0)
    result = pf_v2_cuda.upload(instance->weights, weights, bytes, call->options.stream);
  /* Later calls may be on any stream. */
  if (result == 0) result = pf_v2_cuda.synchronize(call->options.stream);
  return pf_v2_cuda_status(call, result, "to upload the weights");
}

static int ask_about_device(pf_instance* instance) {
  int device = 0, has_memory_pool = 0, capability = 0;
  int result = pf_v2_cuda.current_device(&device);
  if (result == 0) result = pf_v2_cuda.ask_device(&has_memory_pool, PF_V2_CUDA_HAS_MEMORY_POOLS, device);
  if (result == 0) result = pf_v2_cuda.ask_device(&capability, PF_V2_CUDA_MAJOR_CAPABILITY, device);
  instance->device = (int16_t)device;
  instance->has_memory_pool = has_memory_pool != 0;
  instance->starts_early = capability >= 9 && pf_v2_cuda.launch_early;
  return result;
}

static pf_status fill(const pf_v2_call* call, pf_instance* instance) {
  const pf_v2_model* model = instance->model;
  PF_V2_TRY(pf_v2_cuda_status(call, ask_about_device(instance), "to ask about the GPU"));
  for (int i = 0; i < model->module_count; ++i) {
    module_loader loader = {&instance->modules[i], instance->starts_early, 0};
    model->loaders[i](&loader);
    PF_V2_TRY(pf_v2_cuda_status(call, loader.result, "to load kernels that need compute capability 8.0"));
  }
  if (!model->layout) return upload(call, instance, model->weights ? *model->weights : NULL);
  char* mapped = NULL;
  PF_V2_TRY(pf_v2_map_weights(call, model, &mapped));
  const pf_status status = upload(call, instance, mapped);
  pf_v2_unmap_weights(model, mapped);
  return status;
}

PF_V2_DEFINE pf_status pf_v2_gpu_create(const pf_v2_call* call, const pf_v2_model* model,
                                        pf_instance** instance) {
  PF_V2_TRY(pf_v2_open_cuda(call));
  pf_instance* made = calloc(1, sizeof *made + (size_t)model->module_count * sizeof(pf_v2_gpu_module));
  if (!made) return pf_v2_fail(call, PF_ERROR_OUT_OF_MEMORY, "cannot allocate an instance");
  made->model = model;
  made->modules = (pf_v2_gpu_module*)(made + 1);
  made->retained_device = -1;
  int result = take_context(made);
  if (result == 0) result = pf_v2_cuda.push_context(made->context);
  pf_status status = pf_v2_cuda_status(call, result, "to find a context");
  if (status == PF_OK) {
    void* popped = NULL;
    status = fill(call, made);
    pf_v2_cuda.pop_context(&popped);
  }
  if (status == PF_OK) {
    __atomic_store_n(instance, made, __ATOMIC_RELEASE);
  } else {
    pf_v2_gpu_destroy(made);
  }
  return status;
}

PF_V2_DEFINE void pf_v2_gpu_destroy(pf_instance* instance) {
  if (!instance) return;
  const bool in_context = instance->context && pf_v2_cuda.push_context(instance->context) == 0;
  if (in_context && instance->weights) pf_v2_cuda.release(instance->weights);
  for (int i = 0; i < instance->model->module_count; ++i) {
    if (in_context && instance->modules[i].handle) pf_v2_cuda.unload_module(instance->modules[i].handle);
    free((void*)instance->modules[i].entries);
  }
  void* popped = NULL;
  if (in_context) pf_v2_cuda.pop_context(&popped);
  if (instance->retained_device >= 0) pf_v2_cuda.release_primary(instance->retained_device);
  free(instance);
}

static pf_status find_shared(pf_v2_call* call, pf_v2_model* model) {
  static pthread_mutex_t making = PTHREAD_MUTEX_INITIALIZER;
  if (!__atomic_load_n(&model->shared, __ATOMIC_ACQUIRE)) {
    pthread_mutex_lock(&making);
    const pf_status status = model->shared ? PF_OK : pf_v2_gpu_create(call, model, &model->shared);
    pthread_mutex_unlock(&making);
    PF_V2_TRY(status);
  }
  void* current = NULL;
  PF_V2_TRY(pf_v2_cuda_status(call, pf_v2_cuda.current_context(&current), "to find a context"));
  if (current && current != model->shared->context) {
    return pf_v2_fail(call, PF_ERROR_OPTIONS,
                      "the model was first called in another CUDA context; create an instance for this one");
  }
  call->options.instance = model->shared;
  return PF_OK;
}

PF_V2_DEFINE pf_status pf_v2_gpu_find_instance(pf_v2_call* call, pf_v2_model* model) {
  if (!call->options.instance && !model->layout) PF_V2_TRY(find_shared(call, model));
  PF_V2_TRY(pf_v2_check_instance(call, model));
  call->nothing = call->options.instance->weights;
  return PF_OK;
}
