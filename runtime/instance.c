#include "instance.h"

#include <stdlib.h>
#include <string.h>

#include "system.h"

PF_V2_DEFINE uint64_t pf_v2_checksum(uint64_t sum, const uint64_t* words, size_t count) {
  /* Each step is one-to-one, so no change to a single word goes unseen. */
  for (size_t i = 0; i < count; ++i) {
    sum = ((sum ^ words[i]) + 1) * UINT64_C(0x9e3779b97f4a7c15);
    sum ^= sum >> 32U;
  }
  return sum;
}

/* What is wrong with a file of this size that starts so, or NULL. */
static const char* fault_of(const pf_v2_weights_header* header, size_t size, const pf_v2_model* model) {
  if (memcmp(header, "version https://git-lfs", 23) == 0)
    return "it is a Git LFS pointer; run `git lfs pull`";
  if (memcmp(header->magic, PF_V2_WEIGHTS_MAGIC, sizeof header->magic) != 0) return "it is no weights file";
  if (size < sizeof *header) return "it is cut off";
  if (header->version != PF_V2_WEIGHTS_VERSION) return "it is from a newer primfuse";
  if (memcmp(header->layout, model->layout, sizeof header->layout) != 0)
    return "it was compiled from another graph or with other options; rebuild the library with it";
  if (header->bytes != model->weight_bytes || size != sizeof *header + header->bytes)
    return "it is cut off or too long";
  return NULL;
}

static const char* map_checked(const char* path, const pf_v2_model* model, bool is_trusted, char** block) {
  pf_v2_mapping file;
  const char* fault = pf_v2_map_file(path, &file);
  if (fault) return fault;
  pf_v2_weights_header header = {0};
  if (file.start) memcpy(&header, file.start, file.bytes < sizeof header ? file.bytes : sizeof header);
  fault = fault_of(&header, file.bytes, model);
  if (!fault) {
    *block = file.start + sizeof header;
    if (!is_trusted &&
        pf_v2_checksum(0, (const uint64_t*)*block, header.bytes / sizeof(uint64_t)) != header.checksum)
      fault = "it is damaged: its checksum is wrong";
  }
  if (fault) pf_v2_unmap_file(file);
  return fault;
}

PF_V2_DEFINE pf_status pf_v2_map_weights(const pf_v2_call* call, const pf_v2_model* model, char** block) {
  const char* path = call->options.weights_path;
  if (!path) return pf_v2_fail(call, PF_ERROR_WEIGHTS, "the weights are external, so weights_path is needed");
  const char* fault = map_checked(path, model, call->options.trust_weights != 0, block);
  return fault ? pf_v2_fail(call, PF_ERROR_WEIGHTS, "%s: %s", path, fault) : PF_OK;
}

PF_V2_DEFINE void pf_v2_unmap_weights(const pf_v2_model* model, char* block) {
  const size_t header = sizeof(pf_v2_weights_header);
  pf_v2_unmap_file((pf_v2_mapping){block - header, header + model->weight_bytes});
}

PF_V2_DEFINE pf_status pf_v2_create(const pf_v2_call* call, const pf_v2_model* model,
                                    pf_instance** instance) {
  char* weights = NULL;
  PF_V2_TRY(pf_v2_map_weights(call, model, &weights));
  *instance = malloc(sizeof **instance);
  if (!*instance) {
    pf_v2_unmap_weights(model, weights);
    return pf_v2_fail(call, PF_ERROR_OUT_OF_MEMORY, "cannot allocate an instance");
  }
  **instance = (pf_instance){.model = model, .weights = weights};
  return PF_OK;
}

PF_V2_DEFINE void pf_v2_destroy(pf_instance* instance) {
  if (instance) pf_v2_unmap_weights(instance->model, instance->weights);
  free(instance);
}

PF_V2_DEFINE pf_status pf_v2_check_instance(const pf_v2_call* call, const pf_v2_model* model) {
  const pf_instance* instance = call->options.instance;
  if (!instance)
    return pf_v2_fail(call, PF_ERROR_OPTIONS, "the weights are external, so a call needs an instance");
  return instance->model == model ? PF_OK
                                  : pf_v2_fail(call, PF_ERROR_OPTIONS, "the instance is another model's");
}
