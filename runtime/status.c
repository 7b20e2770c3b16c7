/* It has a member of its own, since a program on Windows may also get it from a DLL that has a model. */
#include "driver_abi.h"

PF_V2_DEFINE_PUBLIC const char* pf_status_message(pf_status status) {
  switch (status) {
    case PF_OK: return "success";
    case PF_ERROR_NULL_POINTER: return "a pointer that is needed is NULL";
    case PF_ERROR_DIMS: return "the dims break a constraint of the model";
    case PF_ERROR_TOO_LARGE: return "the dims make a tensor too large";
    case PF_ERROR_WORKSPACE: return "the workspace is too small";
    case PF_ERROR_INDEX: return "an index is out of range";
    case PF_ERROR_OUT_OF_MEMORY: return "out of memory";
    case PF_ERROR_CPU: return "the library has no code for this CPU";
    case PF_ERROR_OPTIONS: return "the options are invalid";
    case PF_ERROR_NO_GPU: return "there is no usable GPU or driver";
    case PF_ERROR_GPU: return "the GPU or its driver failed";
    case PF_ERROR_WEIGHTS: return "the weights file is missing, damaged or for another model";
    case PF_ERROR_TENSOR:
      return "a tensor has the wrong dtype, shape, strides or device, or overlaps another";
    case PF_ERROR_CAPACITY: return "a result or the carry block needs more room than it has";
    case PF_ERROR_CARRY: return "the carry block does not hold the past that the call needs";
    default: return "unknown status";
  }
}
