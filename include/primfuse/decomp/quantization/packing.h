#pragma once

#include "ir/graph.h"

// Small u8 codes, packed along one axis into words of u8 or u32. Each run of `group_size` codes is one number
// in base `radix`, which takes as few bits as the largest such number. Digits and bits start from the least
// significant, and the last run and the last word are filled with zeros.

namespace primfuse {

Tensor pack_codes(Tensor codes, int64_t radix, int64_t group_size = 1, int64_t axis = -1,
                  DType word = DType::u8);
/// The inverse, which gives `count` codes along the axis.
Tensor unpack_codes(Tensor words, const Dim& count, int64_t radix, int64_t group_size = 1, int64_t axis = -1);

}  // namespace primfuse
