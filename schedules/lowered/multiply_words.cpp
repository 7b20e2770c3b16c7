// Picks the instructions for the calls of generators/words.h.

#include "generators/words.h"
#include "passes/fusion/dot_axes.h"
#include "schedules/cpu/tiling.h"
#include "schedules/lowered/llvm_features.h"
#include "schedules/lowered/rewrites.h"

namespace primfuse {
namespace {

using Halide::Int, Halide::Type, Halide::UInt;

Expr as_lanes_of(Type element, const Expr& vector) {
  const int bits = vector.type().bits() * vector.type().lanes();
  return ir::Reinterpret::make(element.with_lanes(bits / element.bits()), vector);
}

/// Signed sums may not wrap in Halide.
Expr wrapping_sum(int bits, const Expr& sums, const Expr& terms) {
  return as_lanes_of(Int(32), as_lanes_of(UInt(bits), sums) + as_lanes_of(UInt(bits), terms));
}

/// Halide's back ends know these instructions by name.
Expr instruction(Type result, const std::string& name, const std::vector<Expr>& operands) {
  return ir::Call::make(result, name, operands, ir::Call::PureExtern);
}

/// vpdpbusd or vpdpwssd. LLVM gives all their operands lanes of i32, and picks the encoding by the features.
LlvmIntrinsic vnni_intrinsic(const Variant& variant, Multiplier multiplier) {
  const Type words = Int(32, variant.vector_bytes / 4);
  return {fmt::format("llvm.x86.avx512.{}.{}", multiplier == Multiplier::bytes ? "vpdpbusd" : "vpdpwssd",
                      8 * variant.vector_bytes),
          words,
          {words, words, words}};
}

struct WordInstructions {
  const Variant& variant;
  Multiplier multiplier;
  DType a_dtype, b_dtype;

  /// pmaddwd, or WebAssembly's i32x4.dot_i16x8_s
  Expr sums_of_pairs(const Expr& a, const Expr& b) const {
    return instruction(as_lanes_of(Int(32), a).type(), "dot_product",
                       {as_lanes_of(Int(16), a), as_lanes_of(Int(16), b)});
  }

  /// smlal, for the low halves and then the high. It needs no register for a product.
  static Expr added_by_halves(Expr sums, const Expr& a, const Expr& b) {
    for (const int shift : {0, 16}) {
      const auto half = [&](const Expr& words) {
        return cast(Int(16, words.type().lanes()), words >> shift);
      };
      sums = wrapping_sum(32, sums, Halide::widening_mul(half(a), half(b)));
    }
    return sums;
  }

  Expr sums_of_halves(const Expr& halves) const {
    return sums_of_pairs(halves,
                         ir::make_const(UInt(16, 2 * as_lanes_of(Int(32), halves).type().lanes()), 1));
  }

  /// x86 takes its unsigned operand first. Where both have one dtype, `b` holds small codes, which are
  /// either.
  std::vector<Expr> unsigned_first(const Expr& a, const Expr& b) const {
    const bool swaps = is_signed(a_dtype);
    return {as_lanes_of(UInt(8), swaps ? b : a), as_lanes_of(Int(8), swaps ? a : b)};
  }

  /// pmaddubsw
  Expr sums_of_byte_pairs(const Expr& a, const Expr& b) const {
    return instruction(Int(16, 2 * a.type().lanes()), "saturating_dot_product", unsigned_first(a, b));
  }

  Expr vnni(const Expr& sums, const Expr& a, const Expr& b) const {
    const std::vector<Expr> factors =
        multiplier == Multiplier::bytes ? unsigned_first(a, b) : std::vector{a, b};
    return instruction(sums.type(), vnni_intrinsic(variant, multiplier).name,
                       {sums, as_lanes_of(Int(32), factors[0]), as_lanes_of(Int(32), factors[1])});
  }

  Expr multiply_add(const Expr& sums, const Expr& a, const Expr& b) const {
    if (variant.has_vnni()) return vnni(sums, a, b);
    switch (multiplier) {
      case Multiplier::pairs:
        return variant.is_arm() ? added_by_halves(sums, a, b) : wrapping_sum(32, sums, sums_of_pairs(a, b));
      case Multiplier::bytes_by_pairs:
        return wrapping_sum(32, sums, sums_of_halves(sums_of_byte_pairs(a, b)));
      case Multiplier::bytes_in_halves: return wrapping_sum(16, sums, sums_of_byte_pairs(a, b));
      case Multiplier::bytes:
      case Multiplier::elements: break;
    }
    // sdot or udot
    const Type byte = is_signed(a_dtype) ? Int(8) : UInt(8);
    const Expr start = as_lanes_of(byte.with_bits(32), sums);
    return as_lanes_of(Int(32), instruction(start.type(), "dot_product",
                                            {start, as_lanes_of(byte, a), as_lanes_of(byte, b)}));
  }

  /// A shuffle puts each byte at the top of an i16, from where a shift extends it. The bytes below stay as
  /// they are: if they were copies, Halide would make two shuffles of it.
  Expr widened_half(const Expr& words, int half) const {
    std::vector<int> picks;
    for (int i = 0; i < 4 * words.type().lanes(); ++i)
      picks.push_back(i % 2 == 0 ? i : i / 4 * 4 + 2 * half + i % 4 / 2);
    const Expr spread = ir::Shuffle::make({as_lanes_of(UInt(8), words)}, picks);
    return as_lanes_of(UInt(32), as_lanes_of(is_signed(b_dtype) ? Int(16) : UInt(16), spread) >> 8);
  }

  template <typename Tree>
  Tree chosen(const Tree& tree) const {
    return rewrite_each<ir::Call>(tree, [&](const ir::Call& call) -> Expr {
      const auto operand = [&](int i) { return chosen(call.args[i]); };
      if (call.name == words::multiply_add) return multiply_add(operand(0), operand(1), operand(2));
      if (call.name == words::widen_half)
        return widened_half(operand(0), ir::is_const_zero(call.args[1]) ? 0 : 1);
      if (call.name != words::total) return {};
      return multiplier == Multiplier::bytes_in_halves ? sums_of_halves(operand(0)) : operand(0);
    });
  }
};

}  // namespace

ir::Stmt multiply_words(const ir::Stmt& body, const Scheduled& scheduled) {
  const Kernel& kernel = scheduled.version.kernel;
  const auto* tiling = std::get_if<DotTiling>(&scheduled.version.tiling);
  if (!tiling || tiling->multiplier == Multiplier::elements) return body;
  const DotAxes roles = dot_axes(kernel);
  const Variant& variant = scheduled.variant;
  const ir::Stmt chosen =
      WordInstructions{variant, tiling->multiplier, kernel.steps[roles.a].dtype, kernel.steps[roles.b].dtype}
          .chosen(body);
  return variant.has_vnni()
             ? with_llvm_features(variant.llvm_features, vnni_intrinsic(variant, tiling->multiplier), chosen)
             : chosen;
}

}  // namespace primfuse
