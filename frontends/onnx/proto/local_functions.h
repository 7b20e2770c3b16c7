#pragma once

#include <onnx.pb.h>

namespace primfuse {

/// The model with each call of one of its own functions replaced by that function's body. The nodes and
/// values of a body are named by their path of calls, as in "encoder/layer3/proj". Throws Error for a call
/// that does not fit its function, for recursion, and for calls that expand beyond any real model's size.
onnx::ModelProto inline_local_functions(onnx::ModelProto model);

}  // namespace primfuse
