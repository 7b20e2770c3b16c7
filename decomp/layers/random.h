#pragma once

#include <array>

#include "decomp/broadcast.h"

// Random bits as a pure function of a seed and a position, so that no schedule, thread count or target can
// change them.

namespace primfuse {

/// Two u32 tensors.
using WordPair = std::array<Tensor, 2>;

/// Threefry-2x32 with 20 rounds, from Salmon, Moraes, Dror and Shaw's Random123. The four words broadcast.
WordPair threefry(const WordPair& key, const WordPair& counter);

/// Uniform u32 values. Element i in row-major order of the two is Threefry at the counter (i, stream),
/// with the low and the high half of the 64-bit seed, each xor the stream, as its key. The seed is one
/// integer.
WordPair random_words(const Shape& shape, Tensor seed, uint32_t stream);

}  // namespace primfuse
