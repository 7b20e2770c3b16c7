#pragma once

#include <functional>
#include <optional>

#include "ir/graph.h"

// Ops that give x with some elements updated, in the row-major order of the updates. Without `combine` (add,
// multiply, maximum or minimum) an update replaces its element. A negative index counts from the end, and one
// outside its own axis is an error at run time.

namespace primfuse {

/// The inverse of gather: the axes of `index` take the place of `axis` in the updates.
Tensor scatter(Tensor x, Tensor index, Tensor updates, int64_t axis, std::optional<ScalarOp> combine = {});
/// The inverse of gather_elements.
Tensor scatter_elements(Tensor x, Tensor index, Tensor updates, int64_t axis,
                        std::optional<ScalarOp> combine = {});
/// The inverse of gather_nd without batch axes.
Tensor scatter_nd(Tensor x, Tensor index, Tensor updates, std::optional<ScalarOp> combine = {});

/// Each element becomes the mean of itself and its updates, which for integers is rounded down. No sum on the
/// way overflows. `accumulate(x, updates)` is one of the above that adds.
Tensor scatter_mean(Tensor x, Tensor updates, const std::function<Tensor(Tensor, Tensor)>& accumulate);

/// Sample b of the batch, which is axis 0, takes its updates along `axis` from position starts[b] on. With
/// `wraps` they continue at the start of the axis.
Tensor scatter_runs(Tensor x, Tensor starts, Tensor updates, int64_t axis, bool wraps);

}  // namespace primfuse
