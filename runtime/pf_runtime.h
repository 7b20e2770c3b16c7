/* What all libraries compiled by primfuse share. C99, usable from C++. */
#ifndef PF_RUNTIME_H
#define PF_RUNTIME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The bits of an IEEE binary16 and of a bfloat16. */
typedef uint16_t pf_f16;
typedef uint16_t pf_bf16;

typedef int pf_status;
enum {
  PF_OK = 0,
  PF_ERROR_NULL_POINTER = 1,
  PF_ERROR_DIMS = 2,
  PF_ERROR_TOO_LARGE = 3,
  PF_ERROR_WORKSPACE = 4,
  PF_ERROR_INDEX = 5,
  PF_ERROR_OUT_OF_MEMORY = 6,
  PF_ERROR_CPU = 7,
  PF_ERROR_OPTIONS = 8,
  PF_ERROR_NO_GPU = 9,
  PF_ERROR_GPU = 10
};

/* A static sentence for any value. */
const char* pf_status_message(pf_status status);

typedef void (*pf_task)(void* closure, int index, int worker);

/* Calls task(closure, index, worker) once for each index in [0, count), and returns when all are done.
   `worker` is in [0, pf_options.threads), and calls that overlap in time have different ones. */
typedef void (*pf_parallel_for)(void* context, pf_task task, void* closure, int count);

/* What NAME_create makes. */
typedef struct pf_instance pf_instance;

/* Zero means the default in every field. New fields go at the end. */
typedef struct {
  /* sizeof(pf_options). Fields beyond it take their defaults. */
  size_t struct_size;

  /* At least NAME_workspace_bytes, at any alignment, for one call at a time. Default: from the heap. */
  void* workspace;
  size_t workspace_bytes;

  /* The most threads to use, the caller included. Default: PRIMFUSE_NUM_THREADS, or the CPU affinity. */
  int threads;

  /* Takes the place of the shared pool. */
  pf_parallel_for parallel_for;
  void* parallel_for_context;

  /* Receives the details of an error, cut to fit and terminated. A call that succeeds leaves it alone. */
  char* error_message;
  size_t error_message_bytes;

  /* From NAME_create. Default: one that the model's first call makes, and that lasts as long as the program.
   */
  pf_instance* instance;

  /* For a GPU: a CUstream or cudaStream_t. Default: the default stream. */
  void* stream;
  /* For a GPU: device memory that the stream sets to PF_ERROR_INDEX if an index is out of range, and
     otherwise leaves alone. Default: nothing reports such an index. It is clamped either way. */
  pf_status* device_status;
} pf_options;

#ifdef __cplusplus
}
#endif

#endif
