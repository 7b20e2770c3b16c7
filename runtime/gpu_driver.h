/* The part of CUDA's driver API that libraries use. It is found at run time, so a program starts without it.
 */
#ifndef PF_GPU_DRIVER_H
#define PF_GPU_DRIVER_H

#include "driver_abi.h"

/* A CUlaunchAttribute whose value is an int, and a CUlaunchConfig. */
typedef struct {
  int id, padding, value, more[15];
} __attribute__((aligned(8))) pf_v2_cuda_launch_attribute;
typedef struct {
  unsigned geometry[7];
  void* stream;
  const pf_v2_cuda_launch_attribute* attributes;
  unsigned attribute_count;
} pf_v2_cuda_launch;

/* Each returns a CUresult, which is 0 for success. Handles and device addresses are pointers here. */
/* clang-format off */
#define PF_V2_CUDA_FUNCTIONS(F) \
  F(init,               "cuInit",                       (unsigned flags)) \
  F(version,            "cuDriverGetVersion",           (int* version)) \
  F(error_text,         "cuGetErrorString",             (int error, const char** text)) \
  F(get_device,         "cuDeviceGet",                  (int* device, int ordinal)) \
  F(current_device,     "cuCtxGetDevice",               (int* device)) \
  F(ask_device,         "cuDeviceGetAttribute",         (int* value, int attribute, int device)) \
  F(retain_primary,     "cuDevicePrimaryCtxRetain",     (void** context, int device)) \
  F(release_primary,    "cuDevicePrimaryCtxRelease_v2", (int device)) \
  F(current_context,    "cuCtxGetCurrent",              (void** context)) \
  F(push_context,       "cuCtxPushCurrent_v2",          (void* context)) \
  F(pop_context,        "cuCtxPopCurrent_v2",           (void** context)) \
  F(load_module,        "cuModuleLoadData",             (void** module, const void* code)) \
  F(unload_module,      "cuModuleUnload",               (void* module)) \
  F(get_function,       "cuModuleGetFunction",          (void** function, void* module, const char* name)) \
  F(set_function,       "cuFuncSetAttribute",           (void* function, int attribute, int value)) \
  F(allocate,           "cuMemAlloc_v2",                (void** block, size_t bytes)) \
  F(release,            "cuMemFree_v2",                 (void* block)) \
  F(allocate_in_stream, "cuMemAllocAsync",              (void** block, size_t bytes, void* stream)) \
  F(release_in_stream,  "cuMemFreeAsync",               (void* block, void* stream)) \
  F(upload,             "cuMemcpyHtoDAsync_v2",         (void* to, const void* from, size_t bytes, void* stream)) \
  F(download,           "cuMemcpyDtoHAsync_v2",         (void* to, const void* from, size_t bytes, void* stream)) \
  F(copy,               "cuMemcpyDtoDAsync_v2",         (void* to, const void* from, size_t bytes, void* stream)) \
  F(fill_words,         "cuMemsetD32Async",             (void* to, unsigned value, size_t count, void* stream)) \
  F(synchronize,        "cuStreamSynchronize",          (void* stream)) \
  F(create_event,       "cuEventCreate",                (void** event, unsigned flags)) \
  F(record_event,       "cuEventRecord",                (void* event, void* stream)) \
  F(time_between,       "cuEventElapsedTime",           (float* milliseconds, void* start, void* end)) \
  F(launch,             "cuLaunchKernel",               (void* function, unsigned blocks_x, unsigned blocks_y, \
      unsigned blocks_z, unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned shared_bytes, \
      void* stream, void** arguments, void** extra))
/* clang-format on */

typedef struct {
#define PF_V2_MEMBER(member, symbol, parameters) \
  int(*member) parameters; /* NOLINT(bugprone-macro-parentheses) */
  PF_V2_CUDA_FUNCTIONS(PF_V2_MEMBER)
#undef PF_V2_MEMBER
  /* NULL unless the driver can let a kernel start early, also in a graph. */
  int (*launch_early)(const pf_v2_cuda_launch* launch, void* function, void** arguments, void** extra);
} pf_v2_cuda_functions;

enum { PF_V2_CUDA_OUT_OF_MEMORY = 2 };
/* Attributes of a function, of a launch and of a device. */
enum { PF_V2_CUDA_MOST_SHARED_BYTES = 8 };
enum { PF_V2_CUDA_MAY_START_EARLY = 6 };
enum { PF_V2_CUDA_MAJOR_CAPABILITY = 75, PF_V2_CUDA_HAS_MEMORY_POOLS = 115 };

/* Valid once pf_v2_open_cuda has succeeded. */
extern PF_V2_HIDDEN pf_v2_cuda_functions pf_v2_cuda;

/* Loads and starts the driver, once. Fails with PF_ERROR_NO_GPU. */
PF_V2_HIDDEN pf_status pf_v2_open_cuda(const pf_v2_call* call);
/* The status for a CUresult, with the driver's words for it. */
PF_V2_HIDDEN pf_status pf_v2_cuda_status(const pf_v2_call* call, int result, const char* doing);

#endif
