#include "driver_abi.h"

/* Of DLDeviceType. */
enum { cpu = 1, cuda = 2, pinned_host = 3, managed = 13 };

typedef struct {
  const char* role;
  const pf_tensor_info* info;
  const pf_dl_tensor* given;
} argument;

static int count_of(const pf_v2_dl_call* self) {
  return self->model->input_count + self->model->output_count;
}

static argument argument_at(const pf_v2_dl_call* self, int position) {
  const int output = position - self->model->input_count;
  if (output < 0) return (argument){"input", &self->model->inputs[position], &self->inputs[position]};
  return (argument){"output", &self->model->outputs[output], &self->outputs[output]};
}

#define FAIL(format, ...)                                                                      \
  pf_v2_fail(&self->call, PF_ERROR_TENSOR, "the %s %s is %s, " format, it.role, it.info->name, \
             it.info->type, __VA_ARGS__)

static bool is_empty(const pf_dl_tensor* tensor) {
  for (int axis = 0; axis < tensor->ndim; ++axis) {
    if (tensor->shape[axis] <= 0) return true;
  }
  return false;
}

/* The stride of an axis of one element means nothing, and frameworks leave anything there. */
static pf_status check_strides(const pf_v2_dl_call* self, argument it) {
  uint64_t dense = 1;
  for (int axis = it.given->ndim - 1; axis >= 0 && it.given->strides;
       dense *= (uint64_t)it.given->shape[axis--]) {
    if (it.given->shape[axis] == 1 || (uint64_t)it.given->strides[axis] == dense) continue;
    return FAIL("dense and row-major, but the stride of axis %d is %lld and not %llu", axis,
                (long long)it.given->strides[axis], (unsigned long long)dense);
  }
  return PF_OK;
}

static pf_status check(const pf_v2_dl_call* self, argument it, void** pointer) {
  const pf_dl_tensor* given = it.given;
  if (given->dtype.code != it.info->dtype_code || given->dtype.bits != it.info->dtype_bits ||
      given->dtype.lanes != 1)
    return FAIL("but the dtype has code %d, %d bits and %d lanes", given->dtype.code, given->dtype.bits,
                given->dtype.lanes);
  if (given->ndim != it.info->rank) return FAIL("but the rank is %d", (int)given->ndim);
  if (given->ndim > 0 && !given->shape) return FAIL("but its shape is %s", "NULL");
  const int device = given->device.device_type;
  if (device != (self->model->on_gpu ? cuda : cpu) && device != pinned_host && device != managed)
    return FAIL("for %s, but the device type is %d", self->model->on_gpu ? "CUDA" : "the CPU", device);
  *pointer = given->data ? (char*)given->data + given->byte_offset : NULL;
  if (is_empty(given)) return PF_OK;
  if ((uintptr_t)*pointer % (given->dtype.bits / 8) != 0)
    return FAIL("but it does not start on a multiple of %d bytes", given->dtype.bits / 8);
  return check_strides(self, it);
}

PF_V2_DEFINE pf_status pf_v2_dl_open(pf_v2_dl_call* self, const pf_options* options, void** pointers) {
  PF_V2_TRY(pf_v2_open(&self->call, options));
  if ((self->model->input_count > 0 && !self->inputs) || (self->model->output_count > 0 && !self->outputs))
    return pf_v2_fail(&self->call, PF_ERROR_NULL_POINTER, "%s is NULL", self->outputs ? "inputs" : "outputs");
  for (int i = 0; i < count_of(self); ++i) PF_V2_TRY(check(self, argument_at(self, i), &pointers[i]));
  return PF_OK;
}

PF_V2_DEFINE pf_status pf_v2_dl_check_device(const pf_v2_dl_call* self, int device) {
  for (int i = 0; i < count_of(self); ++i) {
    const argument it = argument_at(self, i);
    if (it.given->device.device_type != cuda || it.given->device.device_id == device) continue;
    return FAIL("for an instance on GPU %d, but it is on GPU %d", device, (int)it.given->device.device_id);
  }
  return PF_OK;
}

static const int64_t* first_extent_of(const pf_v2_dl_call* self, int dim) {
  for (int i = 0; i < count_of(self); ++i) {
    const argument it = argument_at(self, i);
    for (int axis = 0; axis < it.info->rank; ++axis) {
      if (it.info->dims[axis] == dim) return &it.given->shape[axis];
    }
  }
  return NULL;
}

PF_V2_DEFINE pf_status pf_v2_dl_find_dims(const pf_v2_dl_call* self, int64_t* dims) {
  for (int dim = 0; dim < self->model->dim_count; ++dim) {
    const int64_t* extent = first_extent_of(self, dim);
    if (!extent) {
      return pf_v2_fail(&self->call, PF_ERROR_NULL_POINTER, "dims is needed, since no extent is just %s",
                        self->model->dims[dim].name);
    }
    dims[dim] = *extent;
  }
  return PF_OK;
}

PF_V2_DEFINE pf_status pf_v2_dl_check_shapes(const pf_v2_dl_call* self, const int64_t* extents) {
  for (int i = 0; i < count_of(self); ++i) {
    const argument it = argument_at(self, i);
    for (int axis = 0; axis < it.info->rank; ++axis, ++extents) {
      if (it.given->shape[axis] == *extents || it.info->dims[axis] == PF_FOUND) continue;
      return FAIL("so axis %d must be %lld, but is %lld", axis, (long long)*extents,
                  (long long)it.given->shape[axis]);
    }
  }
  return PF_OK;
}

static bool is_found(const pf_tensor_info* info) {
  for (int axis = 0; axis < info->rank; ++axis) {
    if (info->dims[axis] == PF_FOUND) return true;
  }
  return false;
}

PF_V2_DEFINE void pf_v2_dl_wrap_results(const pf_v2_dl_call* self, void** pointers, pf_result* results) {
  for (int i = 0; i < count_of(self); ++i) {
    const argument it = argument_at(self, i);
    if (!is_found(it.info)) continue;
    size_t bytes = pointers[i] && !is_empty(it.given) ? it.given->dtype.bits / 8U : 0;
    for (int axis = 0; axis < it.info->rank; ++axis) bytes *= (size_t)it.given->shape[axis];
    /* With NULL, the call would allocate. */
    results[i] = (pf_result){.data = pointers[i] ? pointers[i] : pf_v2_nothing(), .capacity = bytes};
    pointers[i] = &results[i];
  }
}

PF_V2_DEFINE void pf_v2_dl_unwrap_results(const pf_v2_dl_call* self, const pf_result* results) {
  for (int i = 0; i < count_of(self); ++i) {
    const argument it = argument_at(self, i);
    int64_t stride = 1;
    for (int axis = is_found(it.info) ? it.info->rank - 1 : -1; axis >= 0;
         stride *= it.given->shape[axis--]) {
      it.given->shape[axis] = results[i].shape[axis];
      if (it.given->strides) it.given->strides[axis] = stride;
    }
  }
}
