#include "generators/words.h"

#include "generators/halide_ir.h"
#include "generators/primitives/generator.h"

namespace primfuse::words {
namespace {

using Halide::cast, Halide::Func;
/// The source's element at another coordinate of the one dimension.
using Read = std::function<Expr(const Expr&)>;

Func remapped(const char* name, const Func& source, int dimension,
              const std::function<Expr(const Expr&, const Read&)>& value) {
  const generators::Exprs at = generators::coordinates(source.dimensions());
  Func result(name);
  result(at) = value(at[dimension], [&](const Expr& coordinate) -> Expr {
    generators::Exprs from = at;
    from[dimension] = coordinate;
    return source(from);
  });
  return result;
}

}  // namespace

Func elements(const Func& packed, int dimension, const WordLayout& layout, Halide::Type type) {
  return remapped("elements", packed, dimension, [&](const Expr& k, const Read& read) {
    const Expr word = read(k / layout.per_word());
    const Expr shift = cast<uint32_t>(layout.shift_of(k % layout.per_word()));
    const Expr unused_bits = cast<uint32_t>(32 - layout.bits);
    if (type.is_int())
      return cast(type, Halide::reinterpret<int32_t>(word << (unused_bits - shift)) >> unused_bits);
    return cast(type, (word >> shift) & (Expr(~0U) >> unused_bits));
  });
}

Func regrouped(const Func& packed, int dimension, const WordLayout& layout, int run) {
  if (layout.per_word() == run)
    return remapped("words", packed, dimension, [](const Expr& i, const Read& read) { return read(i); });
  return remapped("words", packed, dimension, [&](const Expr& i, const Read& read) {
    const int planes = 8 / layout.bits;
    const Expr four = i / (4 / run);
    const Expr mask(((1U << static_cast<unsigned>(layout.bits)) - 1) * 0x01010101U);
    const Expr bytes = (read(four / planes) >> cast<uint32_t>(four % planes * layout.bits)) & mask;
    const auto half = [&](int which) {
      return ir::Call::make(Halide::UInt(32), widen_half, {bytes, which}, ir::Call::PureExtern);
    };
    return run == 4 ? bytes : select(i % 2 == 0, half(0), half(1));
  });
}

Func joined(const Func& elements, int dimension, const Expr& extent, int run) {
  const bool is_whole = ir::can_prove(extent % run == 0);
  const Halide::Type part = Halide::UInt(32 / run);
  return remapped("words", elements, dimension, [&](const Expr& i, const Read& read) {
    Expr word = Expr(0U);
    for (int j = 0; j < run; ++j) {
      const Expr k = i * run + j;
      const Expr element = is_whole ? read(k) : select(k < extent, read(min(k, extent - 1)), 0);
      word = word | cast<uint32_t>(cast(part, element)) << (j * part.bits());
    }
    return word;
  });
}

Func adjacent(const Func& elements, int dimension, const Expr& extent) {
  const int run = 32 / elements.type().bits();
  return remapped("words", elements, dimension, [&](const Expr& i, const Read& read) {
    // The promise keeps Halide from computing elements beyond the extent.
    const Expr first = extent.defined() ? unsafe_promise_clamped(i * run, 0, extent - run) : i * run;
    std::vector<Expr> parts;
    for (int j = 0; j < run; ++j) parts.push_back(read(first + j));
    return Halide::reinterpret<uint32_t>(Halide::concat_bits(parts));
  });
}

}  // namespace primfuse::words
