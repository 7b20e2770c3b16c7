#pragma once

#include <tuple>

#include "ir/graph.h"

namespace primfuse {

/// When the kept elements are scaled, so that training and inference agree on average.
enum class DropoutScaling {
  in_training,   ///< By 1 / (1 - p).
  at_inference,  ///< By 1 - p.
};

struct Dropout {
  double p = 0.5;  ///< The chance that an element is dropped.
  DropoutScaling scaling = DropoutScaling::in_training;
};

/// The result and its u8 mask, which is 1 where random_bits(x.shape(), seed, stream) is at least p * 2^32.
/// A dropped element is 0, whatever it was.
std::tuple<Tensor, Tensor> dropout_in_training(Tensor x, const Dropout& dropout, Tensor seed,
                                               uint32_t stream);
/// The result, and a mask of ones.
std::tuple<Tensor, Tensor> dropout_at_inference(Tensor x, const Dropout& dropout);

}  // namespace primfuse
