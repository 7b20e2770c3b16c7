#pragma once

#include "decomp/windows.h"

// x is [batch, channels, spatial...].

namespace primfuse {

Tensor max_pool(Tensor x, const Windows& windows);
/// Where `max_pool` first finds each maximum or NaN, as an index into the flattened x. With `column_major`,
/// the spatial axes of that index count in reverse.
Tensor max_pool_indices(Tensor x, const Windows& windows, bool column_major);
Tensor average_pool(Tensor x, const Windows& windows, bool counts_padding);
/// The p-norm of each window.
Tensor lp_pool(Tensor x, const Windows& windows, double p);

}  // namespace primfuse
