/* What a generated NAME_run_dlpack calls. Positions count through the inputs and then the outputs. */
#ifndef PF_DLPACK_ABI_H
#define PF_DLPACK_ABI_H

#include "driver_abi.h"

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

#endif
