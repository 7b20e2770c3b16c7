#include "decomp/layers/random.h"

#include "decomp/elementwise.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

Tensor rotate_left(Tensor word, int count) {
  const Tensor high = bitwise_left_shift(word, count);
  return bitwise_or(high, bitwise_right_shift(word, 32 - count));
}

}  // namespace

WordPair threefry(const WordPair& key, const WordPair& counter) {
  constexpr int rounds = 20;
  constexpr std::array rotations = {13, 15, 26, 6, 17, 29, 16, 24};
  constexpr uint32_t parity = 0x1BD11BDA;
  const std::array keys = {key[0], key[1], bitwise_xor(bitwise_xor(key[0], key[1]), parity)};
  Tensor a = counter[0] + keys[0];
  Tensor b = counter[1] + keys[1];
  for (int done = 1; done <= rounds; ++done) {
    a = a + b;
    b = bitwise_xor(rotate_left(b, rotations[(done - 1) % rotations.size()]), a);
    if (done % 4 != 0) continue;
    const int injection = done / 4;
    a = a + keys[injection % 3];
    b = b + (keys[(injection + 1) % 3] + injection);
  }
  return {a, b};
}

WordPair random_words(const Shape& shape, Tensor seed, uint32_t stream) {
  if (!is_integer(seed.dtype()) || element_count(seed.shape()) != 1) {
    fail("the seed must be one integer, got {}", seed.type());
  }
  Graph& graph = seed.graph();
  // The counter alone would keep streams apart. With keys of their own they also share no first steps, which
  // fusion would store for each element.
  const Tensor wide = bitwise_xor(cast(prim::reshape(seed, {1}), DType::u64), uint64_t{stream} * 0x100000001);
  const WordPair key = {cast(wide, DType::u32), cast(bitwise_right_shift(wide, 32), DType::u32)};
  const WordPair counter = {cast(prim::iota(graph, element_count(shape)), DType::u32),
                            full(graph, {1}, stream, DType::u32)};
  const WordPair words = threefry(key, counter);
  return {prim::reshape(words[0], shape), prim::reshape(words[1], shape)};
}

}  // namespace primfuse
