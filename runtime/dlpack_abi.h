/* What a generated NAME_run_dlpack calls. Positions count through the inputs and then the outputs. */
#ifndef PF_DLPACK_ABI_H
#define PF_DLPACK_ABI_H

#include "driver_abi.h"

typedef struct {
  pf_v1_call call;
  const pf_model_info* model;
  const pf_dl_tensor *inputs, *outputs;
} pf_v1_dl_call;

/* Checks all but the extents, and finds each tensor's first element. */
PF_V1_HIDDEN pf_status pf_v2_dl_open(pf_v1_dl_call* self, const pf_options* options, void** pointers);
/* Fails if a tensor is in the memory of another GPU. */
PF_V1_HIDDEN pf_status pf_v1_dl_check_device(const pf_v1_dl_call* self, int device);
/* Takes each dim from the axes that have it as their extent. */
PF_V1_HIDDEN pf_status pf_v1_dl_find_dims(const pf_v1_dl_call* self, int64_t* dims);
/* `extents` has those of all the tensors, one after another. */
PF_V1_HIDDEN pf_status pf_v1_dl_check_shapes(const pf_v1_dl_call* self, const int64_t* extents);

#endif
