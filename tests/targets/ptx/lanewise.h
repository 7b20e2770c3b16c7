// Makes rows of the table from functions of one lane's operands.
#pragma once

#include <utility>

#include "tests/targets/ptx/instructions.h"
#include "tests/targets/ptx/numbers.h"

namespace ptx {

/// With two `parts`, each half of a 32-bit register is a value.
template <typename Function, int parts, typename Result, typename... Operands>
void run_lanewise(const Instruction& instruction, Warp& warp, Mask active) {
  [&]<size_t... i>(std::index_sequence<i...>) {
    const bool flushes = instruction.flushes;
    const auto flush = [flushes](auto value) { return flushes ? flushed(value) : value; };
    Lanes& results = warp.operand(instruction, 0);
    const std::array sources = {warp.operand(instruction, i + 1).data()...};
    for_lanes(active, [&](int lane) {
      uint64_t bits = 0;
      for (unsigned shift = 0; shift < 16 * parts; shift += 16) {
        const Result result = Function{}(flush(from_bits<Operands>(sources[i][lane] >> shift))...);
        bits |= to_bits(flush(result)) << shift;
      }
      results[lane] = bits;
    });
  }(std::index_sequence_for<Operands...>{});
}

/// `function` captures nothing. Its signature gives the types of the operands.
template <int parts = 1, typename Function>
void define(Table& table, const std::string& mnemonic, Function function) {
  [&]<typename Result, typename... Operands>(Result (*)(Operands...)) {
    table[mnemonic + ' ' + std::string(1 + sizeof...(Operands), '1')] = {
        run_lanewise<Function, parts, Result, Operands...>};
  }(+function);
}

namespace relation {
enum : unsigned { less = 1, equal = 2, greater = 4, unordered = 8 };
}

/// The variant has the relations that give true.
template <typename T, int parts>
void compare(const Instruction& instruction, Warp& warp, Mask active) {
  const Lanes &left = warp.operand(instruction, parts), &right = warp.operand(instruction, parts + 1);
  for (unsigned part = 0; part < parts; ++part) {
    Lanes& results = warp.operand(instruction, part);
    for_lanes(active, [&](int lane) {
      T a = from_bits<T>(left[lane] >> 16 * part), b = from_bits<T>(right[lane] >> 16 * part);
      if (instruction.flushes) a = flushed(a), b = flushed(b);
      const unsigned found =
          (a < b) * relation::less + (a == b) * relation::equal + (a > b) * relation::greater;
      results[lane] = ((found != 0 ? found : relation::unordered) & instruction.variant) != 0;
    });
  }
}

template <typename T, int parts = 1>
void define_comparisons(Table& table, const std::string& type) {
  using namespace relation;
  const auto add = [&](const std::string& name, unsigned relations) {
    table["setp." + name + type + (parts == 1 ? " 111" : " 211")] = {compare<T, parts>, relations};
  };
  const std::pair<std::string, unsigned> ordered[] = {{"eq", equal},   {"ne", less | greater},
                                                      {"lt", less},    {"le", less | equal},
                                                      {"gt", greater}, {"ge", greater | equal}};
  for (const auto& [name, relations] : ordered) {
    add(name, relations);
    if (!std::is_integral_v<T>) add(name + 'u', relations | unordered);
  }
  if (std::is_integral_v<T>) return;
  add("num", less | equal | greater);
  add("nan", unordered);
}

}  // namespace ptx
