#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

namespace primfuse::reference {

using Words = std::array<uint32_t, 2>;

/// Threefry-2x32-20 on plain integers.
inline Words threefry(Words key, Words x) {
  constexpr int rotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
  const uint32_t schedule[] = {key[0], key[1], key[0] ^ key[1] ^ 0x1BD11BDAU};
  for (uint32_t block = 0;; ++block) {
    x = {x[0] + schedule[block % 3], x[1] + schedule[(block + 1) % 3] + block};
    if (block == 5) return x;
    for (const int count : rotations[block % 2]) x = {x[0] + x[1], std::rotl(x[1], count) ^ (x[0] + x[1])};
  }
}

/// As docs/paddle-rules.md defines it.
inline std::vector<double> dropout_mask(int64_t count, double p, uint64_t seed, uint32_t stream) {
  const Words key = {static_cast<uint32_t>(seed) ^ stream, static_cast<uint32_t>(seed >> 32U) ^ stream};
  std::vector<double> mask;
  for (uint32_t i = 0; i < count; ++i) mask.push_back(threefry(key, {i, stream})[0] >= p * 0x1p32);
  return mask;
}

}  // namespace primfuse::reference
