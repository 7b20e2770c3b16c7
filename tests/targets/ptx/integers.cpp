// Instructions on integers, bits and predicates.

#include "tests/targets/ptx/lanewise.h"

namespace ptx {
namespace {

using Bits = uint64_t;
using Word = uint32_t;
__extension__ using Wide = unsigned __int128;

constexpr Bits low_bits(Word count) { return count >= 64 ? ~Bits{0} : (Bits{1} << count) - 1; }

template <typename T>
constexpr Word width = 8 * sizeof(T);

/// The variant is the width of a piece.
void pack(const Instruction& instruction, Warp& warp, Mask active) {
  for_lanes(active, [&](int lane) {
    Bits whole = 0;
    for (int i = instruction.operand_count - 1; i > 0; --i)
      whole =
          whole << instruction.variant | (warp.operand(instruction, i)[lane] & low_bits(instruction.variant));
    warp.operand(instruction, 0)[lane] = whole;
  });
}

void unpack(const Instruction& instruction, Warp& warp, Mask active) {
  const int pieces = instruction.operand_count - 1;
  for_lanes(active, [&](int lane) {
    const Bits whole = warp.operand(instruction, pieces)[lane];
    for (unsigned i = 0; i < pieces; ++i)
      warp.operand(instruction, i)[lane] = whole >> i * instruction.variant;
  });
}

enum Carrying : unsigned {
  takes_carry = 1,
  gives_carry = 2,
  subtracts = 4,
  low_product = 8,
  high_product = 16
};

template <typename T>
void add_with_carry(const Instruction& instruction, Warp& warp, Mask active) {
  using Unsigned = std::make_unsigned_t<T>;
  const unsigned how = instruction.variant;
  for_lanes(active, [&](int lane) {
    const auto operand = [&](int i) { return from_bits<T>(warp.operand(instruction, i)[lane]); };
    Bits& carry = warp.registers[special::carry][lane];
    Wide left = operand(1);
    if (how & (low_product | high_product)) left = left * operand(2) >> (how & high_product ? width<T> : 0);
    left = static_cast<Unsigned>(left);
    const Wide right = Wide{static_cast<Unsigned>(operand(instruction.operand_count - 1))} +
                       (how & takes_carry ? carry & 1U : 0);
    const Wide result = how & subtracts ? left - right : left + right;
    warp.operand(instruction, 0)[lane] = result;
    if (how & gives_carry) carry = result >> width<T>;
  });
}

template <typename T>
void add_carrying(Table& table, const std::string& type) {
  const auto add = [&](const std::string& name, const std::string& half, const char* shape, unsigned how) {
    table[name + half + ".cc" + type + shape] = {add_with_carry<T>, how | gives_carry};
    table[name + 'c' + half + type + shape] = {add_with_carry<T>, how | takes_carry};
    table[name + 'c' + half + ".cc" + type + shape] = {add_with_carry<T>, how | takes_carry | gives_carry};
  };
  add("add", "", " 111", 0);
  add("sub", "", " 111", subtracts);
  add("mad", ".lo", " 1111", low_product);
  add("mad", ".hi", " 1111", high_product);
}

template <typename T>
Bits extract_field(T a, Word start, Word length) {
  if (length == 0) return 0;
  const Word inside = std::min(length, width<T> - std::min(start, width<T>));
  const Bits field = inside == 0 ? 0 : to_bits(a) >> start & low_bits(inside);
  const bool is_negative =
      std::is_signed_v<T> && (to_bits(a) >> std::min(start + length - 1, width<T> - 1) & 1U);
  return is_negative ? field | ~low_bits(inside) : field;
}

Bits permute_bytes(Word a, Word b, Word selectors) {
  Bits result = 0;
  for (unsigned i = 0; i < 4; ++i, selectors >>= 4U) {
    const Bits byte = (Bits{b} << 32U | a) >> 8 * (selectors & 7U) & 0xffU;
    result |= (selectors & 8U ? (byte >> 7U) * 0xff : byte) << 8 * i;
  }
  return result;
}

Bits look_up_bits(Word a, Word b, Word c, Word truths) {
  Word result = 0;
  for (unsigned row = 0; row < 8; ++row)
    if (truths >> row & 1U) result |= (row & 4U ? a : ~a) & (row & 2U ? b : ~b) & (row & 1U ? c : ~c);
  return result;
}

template <typename A, typename B>
Bits add_products(Bits a, Bits b, Bits sum) {
  for (size_t i = 0; i < 4 / sizeof(A); ++i)
    sum += to_bits(from_bits<A>(a >> width<A> * i)) * from_bits<B>(b >> 8 * i);
  return sum;
}

template <typename Byte, typename Short, typename B>
void add_dot_products(Table& table, const std::string& types) {
  define(table, "dp4a" + types, [](Bits a, Bits b, Bits c) { return add_products<Byte, B>(a, b, c); });
  define(table, "dp2a.lo" + types, [](Bits a, Bits b, Bits c) { return add_products<Short, B>(a, b, c); });
  define(table, "dp2a.hi" + types,
         [](Bits a, Bits b, Bits c) { return add_products<Short, B>(a, b >> 16U, c); });
}

/// The low bits of these results depend on no higher ones, so one function serves each width and sign.
void add_wrapping(Table& table) {
  for (const std::string type : {".s16", ".s32", ".s64", ".u16", ".u32", ".u64"}) {
    define(table, "add" + type, [](Bits a, Bits b) { return a + b; });
    define(table, "sub" + type, [](Bits a, Bits b) { return a - b; });
    define(table, "neg" + type, [](Bits a) { return -a; });
    define(table, "mul.lo" + type, [](Bits a, Bits b) { return a * b; });
    define(table, "mad.lo" + type, [](Bits a, Bits b, Bits c) { return a * b + c; });
  }
  for (const std::string type : {".pred", ".b16", ".b32", ".b64"}) {
    define(table, "and" + type, [](Bits a, Bits b) { return a & b; });
    define(table, "or" + type, [](Bits a, Bits b) { return a | b; });
    define(table, "xor" + type, [](Bits a, Bits b) { return a ^ b; });
    define(table, "not" + type, [](Bits a) { return ~a; });
    define(table, "shl" + type, [](Bits a, Word count) { return count < 64 ? a << count : 0; });
  }
  for (const std::string type :
       {".pred", ".b16", ".b32", ".b64", ".s16", ".s32", ".s64", ".u16", ".u32", ".u64", ".f32", ".f64"}) {
    define(table, "mov" + type, [](Bits a) { return a; });
    define(table, "selp" + type, [](Bits a, Bits b, Bits first) { return first & 1U ? a : b; });
  }
  for (const auto& [bits, pieces] : {std::pair<Word, Word>{16, 2}, {32, 2}, {32, 4}, {64, 2}, {64, 4}}) {
    table[joined("mov.b", bits, " 1", pieces)] = {pack, bits / pieces};
    table[joined("mov.b", bits, ' ', pieces, '1')] = {unpack, bits / pieces};
  }
}

template <typename T>
void add_typed(Table& table, const std::string& type) {
  define_comparisons<T>(table, type);
  define(table, "min" + type, [](T a, T b) { return std::min(a, b); });
  define(table, "max" + type, [](T a, T b) { return std::max(a, b); });
  define(table, "mul.hi" + type, [](T a, T b) -> Bits { return static_cast<Wide>(a) * b >> width<T>; });
  define(table, "mad.hi" + type,
         [](T a, T b, Bits c) -> Bits { return (static_cast<Wide>(a) * b >> width<T>)+c; });
  // PTX leaves a division by zero open. Hardware gives all ones.
  define(table, "div" + type, [](T a, T b) -> Bits {
    if (std::cmp_equal(b, -1)) return -to_bits(a);
    return b == 0 ? ~Bits{0} : a / b;
  });
  define(table, "rem" + type, [](T a, T b) -> Bits {
    if (std::cmp_equal(b, -1)) return 0;
    return b == 0 ? ~Bits{0} : a % b;
  });
  if constexpr (std::is_signed_v<T>) {
    define(table, "abs" + type, [](T a) { return a < 0 ? -to_bits(a) : to_bits(a); });
    define(table, "shr" + type, [](T a, Word count) {
      const Bits sign = a < 0 ? ~Bits{0} : 0;
      return ((to_bits(a) ^ sign) >> std::min(count, 63U)) ^ sign;
    });
  } else {
    for (const std::string& name : {type, ".b" + type.substr(2)}) {
      define_comparisons<T>(table, name);
      define(table, "shr" + name, [](T a, Word count) { return count < 64 ? Bits{a} >> count : 0; });
    }
  }
  if constexpr (width<T> < 64) {
    define(table, "mul.wide" + type, [](T a, T b) { return to_bits(a) * to_bits(b); });
    define(table, "mad.wide" + type, [](T a, T b, Bits c) { return to_bits(a) * to_bits(b) + c; });
  }
  if constexpr (width<T> > 16) {
    add_carrying<T>(table, type);
    define(table, "bfe" + type,
           [](T a, uint8_t start, uint8_t length) { return extract_field(a, start, length); });
  }
}

template <typename T>
void add_bit_counts(Table& table, const std::string& type) {
  define(table, "popc" + type, [](T a) { return std::popcount(a); });
  define(table, "clz" + type, [](T a) { return std::countl_zero(a); });
  define(table, "brev" + type, [](T a) {
    T reversed = 0;
    for (Word i = 0; i < width<T>; ++i) reversed = reversed << 1U | (a >> i & 1U);
    return reversed;
  });
  define(table, "bfi" + type, [](Bits field, Bits into, uint8_t start, uint8_t length) {
    return start >= 64 ? into : (into & ~(low_bits(length) << start)) | (field & low_bits(length)) << start;
  });
}

}  // namespace

void add_integers(Table& table) {
  add_wrapping(table);
  add_typed<int16_t>(table, ".s16");
  add_typed<int32_t>(table, ".s32");
  add_typed<int64_t>(table, ".s64");
  add_typed<uint16_t>(table, ".u16");
  add_typed<uint32_t>(table, ".u32");
  add_typed<uint64_t>(table, ".u64");
  add_bit_counts<uint32_t>(table, ".b32");
  add_bit_counts<uint64_t>(table, ".b64");
  add_dot_products<int8_t, int16_t, int8_t>(table, ".s32.s32");
  add_dot_products<int8_t, int16_t, uint8_t>(table, ".s32.u32");
  add_dot_products<uint8_t, uint16_t, int8_t>(table, ".u32.s32");
  add_dot_products<uint8_t, uint16_t, uint8_t>(table, ".u32.u32");
  define(table, "prmt.b32", [](Word a, Word b, Word c) { return permute_bytes(a, b, c); });
  define(table, "lop3.b32", [](Word a, Word b, Word c, Word d) { return look_up_bits(a, b, c, d); });
  define(table, "shf.l.wrap.b32", [](Word a, Bits b, Word n) { return (b << 32U | a) << n % 32 >> 32U; });
  define(table, "shf.r.wrap.b32", [](Word a, Bits b, Word n) { return (b << 32U | a) >> n % 32; });
  define(table, "shf.l.clamp.b32",
         [](Word a, Bits b, Word n) { return (b << 32U | a) << std::min(n, 32U) >> 32U; });
  define(table, "shf.r.clamp.b32", [](Word a, Bits b, Word n) { return (b << 32U | a) >> std::min(n, 32U); });
}

}  // namespace ptx
