/* What all libraries compiled by primfuse share. C99, usable from C++. */
#ifndef PF_RUNTIME_H
#define PF_RUNTIME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* It rises with each addition to this file. A later file serves the libraries of all earlier ones. */
#define PF_RUNTIME_VERSION 2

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
  PF_ERROR_GPU = 10,
  PF_ERROR_WEIGHTS = 11,
  PF_ERROR_TENSOR = 12,
  PF_ERROR_CAPACITY = 13,
  PF_ERROR_CARRY = 14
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
  /* sizeof(pf_options). Fields beyond it take their defaults. Default: all that the library knows. */
  size_t struct_size;

  /* At least NAME_workspace_bytes, at any alignment, for one call at a time. Default: from the heap. */
  void* workspace;
  size_t workspace_bytes;

  /* The most threads to use, the caller included. Default: the size of the shared pool. */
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
     otherwise leaves alone. Default: the call waits for each check of indices, and returns that status. */
  pf_status* device_status;

  /* For NAME_create, in a library with external weights: the path of NAME.weights. */
  const char* weights_path;

  /* For random ops. Calls with one seed draw the same numbers. */
  uint64_t seed;

  /* For a library with carried tensors: at least NAME_carry_bytes, at any alignment, for one call at a time.
     All zeros is the first state. */
  void* carry;
  size_t carry_bytes;

  /* For NAME_create: nonzero skips the checksum of the weights, so no page of them is read before a call
     needs it. For a file that something else has verified. */
  int64_t trust_weights;
} pf_options;

/* An output whose shape depends on data. A call fills in `shape`, also when it returns PF_ERROR_CAPACITY. */
typedef struct {
  /* If it is NULL, the call allocates it and sets `capacity`. Then free it with free, or cuMemFree on a GPU.
   */
  void* data;
  size_t capacity; /* In bytes. */
  int64_t shape[16];
} pf_result;

/* The codes are DLPack's. */
enum { PF_INT = 0, PF_UINT = 1, PF_FLOAT = 2, PF_BFLOAT = 4, PF_BOOL = 6 };

/* In pf_tensor_info.dims: the data decides this extent, so the output is a pf_result. */
enum { PF_FOUND = -2 };

typedef struct {
  const char* name;
  int64_t low, high;
  const void* reserved;
} pf_dim_info;

typedef struct {
  const char* name; /* As in the model. */
  const char* type; /* Such as "f32[batch, 768]". */
  int dtype_code, dtype_bits;
  int rank;
  const int64_t* shape; /* -1 where the extent depends on the dims or on data. */
  const int* dims;      /* For each axis, the position of the dim that is its extent, -1, or PF_FOUND. */
  int state;            /* The position of the output or input that may share its buffer, or -1. */
  const void* reserved;
} pf_tensor_info;

/* In the order of the members of NAME_dims, NAME_inputs and NAME_outputs. */
typedef struct {
  int version; /* The library's PF_RUNTIME_VERSION. New fields go at the end. */
  const char* name;
  int on_gpu;
  int dim_count, input_count, output_count;
  const pf_dim_info* dims;
  const pf_tensor_info* inputs;
  const pf_tensor_info* outputs;
  /* From a NAME_dims, writes the extents of each input and then of each output, with -1 for a found one. */
  void (*extents)(const void* dims, int64_t* extents);
} pf_model_info;

/* DLPack's DLTensor, if dlpack.h is included first, and otherwise a struct with its layout. */
#ifdef DLPACK_DLPACK_H_
typedef DLTensor pf_dl_tensor;
#else
typedef struct {
  void* data;
  struct {
    int32_t device_type, device_id;
  } device;
  int32_t ndim;
  struct {
    uint8_t code, bits;
    uint16_t lanes;
  } dtype;
  int64_t *shape, *strides;
  uint64_t byte_offset;
} pf_dl_tensor;
#endif

#ifdef __cplusplus
}
#endif

#endif
