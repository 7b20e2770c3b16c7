#pragma once

#include "decomp/spatial/windows.h"
#include "frontends/paddle/ops.h"

namespace primfuse::paddle {

/// Runs `compute` on x as [batch, channels, spatial...], and gives its result the layout of x.
template <typename Compute>
Tensor with_channels_first(Tensor x, const std::string& data_format, Compute&& compute) {
  require_choice("data_format", data_format,
                 {"NCHW", "NHWC", "NCDHW", "NDHWC", "NCW", "NWC", "NCL", "NLC", "AnyLayout"});
  if (x.rank() < 3) fail("needs a tensor of batch, channels and spatial axes, got {}", x.type());
  return data_format.ends_with('C') ? channels_last(compute(channels_first(x))) : compute(x);
}

}  // namespace primfuse::paddle
