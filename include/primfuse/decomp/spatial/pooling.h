#pragma once

#include "decomp/spatial/windows.h"

// x is [batch, channels, spatial...].

namespace primfuse {

Tensor max_pool(Tensor x, const Windows& windows);
/// Where `max_pool` first finds each maximum or NaN, as an index into the flattened x. With `column_major`,
/// the spatial axes of that index count in reverse.
Tensor max_pool_indices(Tensor x, const Windows& windows, bool column_major);
/// Zeros of the shape that the windows cover, with each element of x at its index into them, flattened.
Tensor max_unpool(Tensor x, Tensor indices, const Windows& windows);
Tensor average_pool(Tensor x, const Windows& windows, bool counts_padding);
/// These give each spatial axis the extent asked for. Window i of n over h elements spans floor(i h / n) to
/// ceil((i + 1) h / n).
Tensor adaptive_average_pool(Tensor x, const Shape& extents);
Tensor adaptive_max_pool(Tensor x, const Shape& extents);
/// The p-norm of each window.
Tensor lp_pool(Tensor x, const Windows& windows, double p);
/// The p-norm over all spatial axes, which stay with extent 1.
Tensor global_lp_pool(Tensor x, double p);

struct LocalResponse {
  int64_t size;
  double alpha, beta, bias;
};
/// x / (bias + alpha * m)^beta, where m is the mean square in a window of `size` channels padded with zeros.
Tensor local_response_norm(Tensor x, const LocalResponse& response);

}  // namespace primfuse
