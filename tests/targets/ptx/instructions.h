// The table of instructions.
#pragma once

#include <unordered_map>

#include "tests/targets/ptx/machine.h"

namespace ptx {

struct Row {
  Handler handler = nullptr;  ///< Null if there is only the flow.
  unsigned variant = 0;
  Flow flow = Flow::next;
};

/// A key is a mnemonic and a shape, as in "ld.v4.f32 4a". The mnemonic lacks the state space, the rounding,
/// .ftz and the hints, and has .integral for .rni and its like. The shape has a character for each operand:
/// `a` for an address, and otherwise its number of registers.
using Table = std::unordered_map<std::string, Row>;

void add_integers(Table& table);
void add_reals(Table& table);
void add_memory(Table& table);
void add_collectives(Table& table);

/// Fills in what the mnemonic says. False if there is no such instruction.
bool decode(std::string_view mnemonic, std::string_view shape, Instruction& instruction);

}  // namespace ptx
