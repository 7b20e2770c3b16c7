/* A model's state: weights that are mapped from a file, or its code and weights on a GPU. */
#ifndef PF_INSTANCE_H
#define PF_INSTANCE_H

#include "driver_abi.h"

#ifdef __cplusplus
extern "C" {
#endif

/* How a weights file starts. The block of weights follows. */
typedef struct {
  char magic[8];
  uint64_t version, bytes, checksum;
  char layout[32]; /* A hash of all that gives the bytes their meaning. */
} pf_v2_weights_header;

#define PF_V2_WEIGHTS_MAGIC "pfweight"
enum { PF_V2_WEIGHTS_VERSION = 1 };

/* Continues a checksum that starts at 0. */
PF_V2_HIDDEN uint64_t pf_v2_checksum(uint64_t sum, const uint64_t* words, size_t count);

typedef struct {
  char* const* weights; /* NULL if there are none, or if they are external. */
  size_t weight_bytes;
  const char* layout; /* Of external weights, and otherwise NULL. */

  /* For a GPU. */
  int module_count; /* One for each kernel, and then the runtime's. */
  int (*const* loaders)(void* loader);
  pf_instance* shared; /* For the calls that give none. The first of them makes it. */
} pf_v2_model;

struct pf_instance {
  const pf_v2_model* model;
  char* weights; /* On a GPU it is never empty, so it also stands in for empty tensors. */

  /* For a GPU. */
  void* context;
  int retained_device; /* Whose primary context that is, or -1 for a context of the caller's. */
  int16_t device;
  bool has_memory_pool;
  bool starts_early; /* A kernel takes its place on the GPU while the one before still runs, and waits there.
                      */
  struct pf_v2_gpu_module* modules;
};

/* Maps the file at options.weights_path, checks it, and gives its block. */
PF_V2_HIDDEN pf_status pf_v2_map_weights(const pf_v2_call* call, const pf_v2_model* model, char** block);
PF_V2_HIDDEN void pf_v2_unmap_weights(const pf_v2_model* model, char* block);

/* For a CPU's library with external weights. */
PF_V2_HIDDEN pf_status pf_v2_create(const pf_v2_call* call, const pf_v2_model* model, pf_instance** instance);
PF_V2_HIDDEN void pf_v2_destroy(pf_instance* instance);
/* Fails unless the options have an instance of this model. */
PF_V2_HIDDEN pf_status pf_v2_check_instance(const pf_v2_call* call, const pf_v2_model* model);

#ifdef __cplusplus
}
#endif

#endif
