#define _POSIX_C_SOURCE 200112L /* NOLINT(bugprone-reserved-identifier) */

#include "gpu_driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

PF_V2_DEFINE pf_v2_cuda_functions pf_v2_cuda;

static bool has_driver;
static const char* missing_function;
static int start_result;

static void find(void* driver, const char* symbol, void* function) {
  void* address = dlsym(driver, symbol);
  if (!address) missing_function = symbol;
  memcpy(function, (const void*)&address, sizeof address);
}

static void start_driver(void) {
  /* Drivers ship no libcuda.so without the number. */
  void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!driver) return;
  has_driver = true;
#define PF_V2_FIND(member, symbol, parameters) find(driver, symbol, (void*)&pf_v2_cuda.member);
  PF_V2_CUDA_FUNCTIONS(PF_V2_FIND)
  if (missing_function) return;
  enum { cuda_12_3 = 12030 };
  int version = 0;
  if (pf_v2_cuda.version(&version) == 0 && version >= cuda_12_3)
    find(driver, "cuLaunchKernelEx", (void*)&pf_v2_cuda.launch_early);
  start_result = pf_v2_cuda.init(0);
}

static const char* text_of(int result) {
  const char* text = NULL;
  return pf_v2_cuda.error_text(result, &text) == 0 && text ? text : "unknown error";
}

PF_V2_DEFINE pf_status pf_v2_open_cuda(const pf_v2_call* call) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_driver);
  if (!has_driver)
    return pf_v2_fail(call, PF_ERROR_NO_GPU, "NVIDIA's driver is needed, but libcuda.so.1 does not load");
  if (missing_function) {
    return pf_v2_fail(call, PF_ERROR_NO_GPU, "NVIDIA's driver must be for CUDA 11.2 or later, but lacks %s",
                      missing_function);
  }
  if (start_result == 0) return PF_OK;
  return pf_v2_fail(call, PF_ERROR_NO_GPU, "NVIDIA's driver does not start: %s (%d)", text_of(start_result),
                    start_result);
}

PF_V2_DEFINE pf_status pf_v2_cuda_status(const pf_v2_call* call, int result, const char* doing) {
  if (result == 0) return PF_OK;
  return pf_v2_fail(call, result == PF_V2_CUDA_OUT_OF_MEMORY ? PF_ERROR_OUT_OF_MEMORY : PF_ERROR_GPU,
                    "CUDA failed %s: %s (%d)", doing, text_of(result), result);
}
