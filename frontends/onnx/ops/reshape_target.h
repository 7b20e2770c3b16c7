#pragma once

#include "ir/graph.h"

namespace primfuse {

/// The target of a Reshape of x, in which each dynamic extent that may turn out to be 0 or -1 has become what
/// it then stands for. What ONNX calls invalid becomes a check at entry. A constant -1 stays.
Shape resolved_target(Tensor x, Shape target, bool allow_zero);

}  // namespace primfuse
