/* What generated drivers call. One program may hold libraries of several releases, which share one copy of
   each versioned symbol. So a change to what one means, or to a struct that it takes, pf_options included,
   gives the next version to all that it touches. */
#ifndef PF_DRIVER_ABI_H
#define PF_DRIVER_ABI_H

#include "pf_runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/* PF_V2_DEFINE marks each definition. Every archive carries the runtime, and a program keeps the first copy.
 */
#ifdef _WIN32
/* Weak definitions clash in COFF. A linker still takes each member from one archive only. So a function
   that a later release adds needs a new file. */
#define PF_V2_HIDDEN
#define PF_V2_DEFINE
#define PF_V2_DEFINE_PUBLIC
#else
#define PF_V2_HIDDEN __attribute__((visibility("hidden")))
#define PF_V2_DEFINE __attribute__((weak, visibility("hidden")))
#define PF_V2_DEFINE_PUBLIC __attribute__((weak, visibility("default")))
#endif

#define PF_V2_TRY(expression)              \
  do {                                     \
    const pf_status failed = (expression); \
    if (failed != PF_OK) return failed;    \
  } while (0)

enum { PF_V2_ALIGNMENT = 64 };

/* Sizes are worked out in 64 bits, also where a pointer has 32. */
static inline bool pf_fits_memory(int64_t bytes) { return (uint64_t)bytes <= PTRDIFF_MAX; }

/* Memory for what found dims give a size. It starts in the workspace or in the caller's result, and moves to
   the heap if that is too small. */
typedef struct {
  char* data;
  size_t capacity;
  bool is_on_heap;

  /* For an output. */
  pf_result* result;
  const char* name;
  size_t bytes; /* Of its final shape. */
  int slot;     /* Where it goes before it goes to the heap. */
} pf_v2_block;

/* One call of a model. It lives on the caller's stack. */
typedef struct {
  pf_options options; /* Complete, whichever version the caller has. */
  int threads;
  char* slots;
  char* scratch; /* scratch_bytes for each thread. */
  size_t scratch_bytes;
  void* heap_block;
  void* nothing; /* pf_v2_nothing, or its like on the GPU. */
  const struct pf_v2_heap* heap;
  pf_v2_block* blocks; /* For the scratch, for each slot, and for each output. */
  int block_count;
  bool has_failed; /* Its blocks are then not kept for the next call. */
  uint64_t draws;
  pf_status gpu_status;
  bool holds_pool;
  bool out_of_memory; /* Atomic. */
} pf_v2_call;

/* The first argument of a kernel. A driver passes one that is zero but for `call`. */
typedef struct {
  pf_v2_call* call;
  size_t scratch_used;
  int index; /* Of the thread; for a GPU, of the kernel. */
  bool in_task;
} pf_v2_worker;

/* Reads the options, which may be NULL. Acquires nothing. */
PF_V2_HIDDEN pf_status pf_v2_open(pf_v2_call* call, const pf_options* options);
/* Writes the caller's error message, and returns `status`. The format may have %s, %d, %zu, %lld and %llu. */
PF_V2_HIDDEN __attribute__((cold, format(printf, 3, 4))) pf_status pf_v2_fail(const pf_v2_call* call,
                                                                              pf_status status,
                                                                              const char* format, ...);
/* Both sizes are multiples of the alignment, and the second is for one thread. SIZE_MAX on overflow. */
PF_V2_HIDDEN size_t pf_v2_workspace_bytes(const pf_v2_call* call, int64_t slot_bytes, int64_t scratch_bytes);
/* Finds the workspace. If it succeeds, pf_v2_close must follow. */
PF_V2_HIDDEN pf_status pf_v2_reserve(pf_v2_call* call, int64_t slot_bytes, int64_t scratch_bytes);
/* Gives back what the call holds. Returns `status`, unless a kernel ran out of memory. */
PF_V2_HIDDEN pf_status pf_v2_close(pf_v2_call* call, pf_status status);

/* The memory of a CPU or of a GPU. `block` is a block's position, or -1 for what the caller will free. */
typedef struct pf_v2_heap {
  void* (*allocate)(pf_v2_call* call, size_t bytes, int block);
  void (*release)(pf_v2_call* call, void* data, int block);
  void (*copy)(pf_v2_call* call, void* to, const void* from, int64_t bytes);
} pf_v2_heap;
extern PF_V2_HIDDEN const pf_v2_heap pf_v2_host_heap;

/* Once the workspace is there, gives the first blocks their parts of it. `slot` has the offset of each of
   `slots`, and their end. The outputs' blocks have only their results. pf_v2_close_blocks must follow. */
PF_V2_HIDDEN void pf_v2_open_blocks(pf_v2_call* call, const int64_t* slot, int slots);
/* Afterwards the block has room for `bytes`, and still starts with the `kept` ones. */
PF_V2_HIDDEN pf_status pf_v2_grow(pf_v2_call* call, int block, int64_t bytes, int64_t kept);
/* For each thread. */
PF_V2_HIDDEN pf_status pf_v2_grow_scratch(pf_v2_call* call, int64_t bytes);
/* Unless `status` is an error, first moves the outputs into their results. */
PF_V2_HIDDEN pf_status pf_v2_close_blocks(pf_v2_call* call, pf_status status);

/* Stands in for an empty tensor, whose element 0 a kernel may load and ignore. */
PF_V2_HIDDEN void* pf_v2_nothing(void);

enum { PF_V2_STRIP_RANK = 4 };

/* Kernels that one thread runs in turn on a strip: one coordinate of each axis but the last, and a run of
 * that. */
typedef struct pf_v2_chain {
  /* `strip` has the first coordinate along each axis, and at PF_V2_STRIP_RANK the length of the run. */
  void (*run)(pf_v2_worker* worker, const struct pf_v2_chain* chain, const int64_t* strip, char* links);
  int rank;
  int64_t extents[PF_V2_STRIP_RANK];
  int64_t shortest, longest; /* Of a run. Only the second is a limit. */
  int64_t tile_rows;         /* Of a dot's register tile. Long runs are multiples of it. */
  int64_t link_bytes;        /* Of the tensors between the kernels. */

  /* For `run`. */
  int variant;
  const int64_t* size;
  void* const* buffers;
} pf_v2_chain;

PF_V2_HIDDEN void pf_v2_run_chain(pf_v2_worker* worker, const pf_v2_chain* chain);

/* Where a carried tensor lies in its block, as [rows][capacity][position_bytes]. Each row has `length`
   positions in use, from `start` on. */
typedef struct {
  int64_t offset, capacity, start, length, rows, position_bytes;
  uint64_t extents; /* A hash of the other axes'. */
  int64_t has_slid; /* It has dropped positions. */
} pf_v2_place;

/* A tensor of --carry in one call. One that does not grow is one row of one position. */
typedef struct {
  const char* name;
  bool grows, slides;
  bool forgets; /* It does not grow, and a call overwrites it. */
  int64_t rows, position_bytes;
  uint64_t extents;
  int64_t first_length;    /* What a block of zeros holds. */
  int64_t past;            /* The positions of the input. */
  int64_t needed;          /* Those that the call may touch. */
  int64_t dropped, length; /* Those that the output leaves out, and its own after them. */
  const char* source;      /* The dense output, unless the kernels write it in place. */
  pf_v2_place place, earlier;
} pf_v2_carried;

typedef struct {
  uint64_t library; /* A hash that tells it from others. */
  int count;
  pf_v2_carried* tensors;
  char* block;
  bool must_move;  /* The tensors still lie at their earlier places. */
  bool is_written; /* A kernel has stored into the block. */
} pf_v2_carry;

PF_V2_HIDDEN int64_t pf_v2_carry_bytes(const pf_v2_carry* carry);
/* Checks the caller's block, and gives each tensor a place with enough room. It changes nothing in the block.
 */
PF_V2_HIDDEN pf_status pf_v2_open_carry(const pf_v2_call* call, pf_v2_carry* carry);
/* Takes the tensors to those places. */
PF_V2_HIDDEN void pf_v2_move_carried(pf_v2_carry* carry);
/* Records the outputs. After an error, the block keeps at least the call's past. Returns `status`. */
PF_V2_HIDDEN pf_status pf_v2_close_carry(const pf_v2_call* call, pf_v2_carry* carry, pf_status status);

/* One call of NAME_run_dlpack. Positions count through the inputs and then the outputs. */
typedef struct {
  pf_v2_call call;
  const pf_model_info* model;
  const pf_dl_tensor *inputs, *outputs;
} pf_v2_dl_call;

/* Checks all but the extents, and finds each tensor's first element. */
PF_V2_HIDDEN pf_status pf_v2_dl_open(pf_v2_dl_call* self, const pf_options* options, void** pointers);
/* Fails if a tensor is in the memory of another GPU. */
PF_V2_HIDDEN pf_status pf_v2_dl_check_device(const pf_v2_dl_call* self, int device);
/* Takes each dim from the axes that have it as their extent. */
PF_V2_HIDDEN pf_status pf_v2_dl_find_dims(const pf_v2_dl_call* self, int64_t* dims);
/* `extents` has those of all the tensors, one after another. */
PF_V2_HIDDEN pf_status pf_v2_dl_check_shapes(const pf_v2_dl_call* self, const int64_t* extents);
/* Makes a result of the memory of each output whose shape depends on data, and points at it in `pointers`.
   `results` has one for each tensor. */
PF_V2_HIDDEN void pf_v2_dl_wrap_results(const pf_v2_dl_call* self, void** pointers, pf_result* results);
/* Gives those outputs the shapes that the call found. */
PF_V2_HIDDEN void pf_v2_dl_unwrap_results(const pf_v2_dl_call* self, const pf_result* results);

#ifdef __cplusplus
}
#endif

#endif
