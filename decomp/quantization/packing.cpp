#include <bit>
#include <limits>
#include <numeric>

#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/quantization.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

/// Numbers of `size` digits in base `radix`.
struct Digits {
  uint64_t radix;
  int64_t size;

  uint64_t place_value(int64_t place) const { return place == 0 ? 1 : radix * place_value(place - 1); }
  int bits() const { return static_cast<int>(std::bit_width(place_value(size) - 1)); }
  DType dtype() const { return bits() <= 8 ? DType::u8 : bits() <= 32 ? DType::u32 : DType::u64; }

  Tensor place_values(Graph& graph) const {
    Array values(dtype(), {size});
    for (int64_t place = 0; place < size; ++place) values.set(place, literal(place_value(place)));
    return prim::constant(graph, values);
  }
};

Digits checked_digits(int64_t radix, int64_t size) {
  if (radix < 2 || radix > 256) fail("the radix must be from 2 to 256, got {}", radix);
  int64_t most = 0;
  for (int64_t room = std::numeric_limits<int64_t>::max(); room >= radix; room /= radix) ++most;
  if (size < 1 || size > most) fail("a group of radix {} has 1 to {} codes, got {}", radix, most, size);
  return {static_cast<uint64_t>(radix), size};
}

int word_bits(DType word) {
  if (word != DType::u8 && word != DType::u32) fail("the words must be u8 or u32, got {}", word);
  return 8 * byte_size(word);
}

// These work along the last axis, which they cut or fill with zeros to give `count` elements.

Tensor fitted(Tensor x, const Dim& count) {
  return crop_or_pad(x, concatenated(subshape(x.shape(), 0, x.rank() - 1), {count}));
}

Tensor numbers_from(Tensor digits, const Digits& form, const Dim& count) {
  digits = cast(fitted(digits, count * form.size), form.dtype());
  if (form.size == 1) return digits;
  const Shape runs = concatenated(subshape(digits.shape(), 0, digits.rank() - 1), {count, form.size});
  return sum(prim::reshape(digits, runs) * form.place_values(digits.graph()), {-1});
}

Tensor digits_from(Tensor numbers, const Digits& form, const Dim& count) {
  if (form.size == 1) return fitted(numbers, count);
  const Tensor leading = unsqueeze(cast(numbers, form.dtype()), {-1}) / form.place_values(numbers.graph());
  const Tensor digits = cast(remainder(leading, form.radix), Digits{form.radix, 1}.dtype());
  return fitted(flatten(digits, -2, -1), count);
}

/// From numbers of `from` bits to numbers of `to` bits, through the widest pieces that divide both.
Tensor regrouped(Tensor x, int from, int to, const Dim& count) {
  const int piece = std::gcd(from, to);
  const uint64_t radix = uint64_t{1} << static_cast<unsigned>(piece);
  return numbers_from(digits_from(x, {radix, from / piece}, count * (to / piece)), {radix, to / piece},
                      count);
}

}  // namespace

Tensor pack_codes(Tensor codes, int64_t radix, int64_t group_size, int64_t axis, DType word) {
  if (codes.dtype() != DType::u8) fail("the codes must be u8, got {}", codes.type());
  const Digits form = checked_digits(radix, group_size);
  const Tensor rows = move_axis(codes, axis, -1);
  const Dim groups = ceil_div(rows.dim(-1), group_size);
  const Dim count = ceil_div(groups * form.bits(), word_bits(word));
  return move_axis(regrouped(numbers_from(rows, form, groups), form.bits(), word_bits(word), count), -1,
                   axis);
}

Tensor unpack_codes(Tensor words, const Dim& count, int64_t radix, int64_t group_size, int64_t axis) {
  const Digits form = checked_digits(radix, group_size);
  const Tensor rows = move_axis(words, axis, -1);
  const Dim groups = ceil_div(count, group_size);
  const Dim needed = ceil_div(groups * form.bits(), word_bits(words.dtype()));
  words.graph().constraints().require_equal(rows.dim(-1), needed,
                                            "{} codes take {} words along axis {}, got {}", count, needed,
                                            axis, words.type());
  const Tensor numbers = regrouped(rows, word_bits(words.dtype()), form.bits(), groups);
  return move_axis(digits_from(numbers, form, count), -1, axis);
}

void add_packing_rules(Rules& rules) {
  rules.add("pack_codes", pack_codes, "codes", "radix", arg("group_size") = 1, arg("axis") = -1,
            arg("word") = DType::u8);
  rules.add("unpack_codes", unpack_codes, "words", "count", "radix", arg("group_size") = 1, arg("axis") = -1);
}

}  // namespace primfuse
