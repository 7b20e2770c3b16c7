#pragma once

#include <map>

#include "ir/graph.h"
#include "machine/target_machine.h"

namespace primfuse {

/// A constant that a dot reads, and the layout that was chosen for it.
struct ConstantOperand {
  std::optional<Array>
      value;  ///< Nothing for weights that a kernel writes in that layout: see Dot::is_packed.
  OperandLayout layout;
  bool is_region_input;  ///< It is packed if a dot's kernel reads it, but fusion treats it as any input.
};
using Layouts = std::map<NodeId, ConstantOperand>;

/// Chooses before fusion, which arranges each dot to suit. `constant_inputs` holds the value of each input of
/// a region that the graph around it has folded, by position.
Layouts choose_layouts(const Graph& graph, const std::map<int, Array>& constant_inputs,
                       const TargetMachine& machine);

/// The fewest bits that hold each element of an integer constant: 2 or 4 for small codes, or else its
/// dtype's.
int bits_to_store(const Array& weight, bool hides_weights);

/// The matrices that one kernel reads of a constant operand: a view of `source`. The first `outer_rank` axes
/// count the matrices, the last is their columns, and those between are their depth.
struct Packing {
  OperandLayout layout;
  int64_t offset;
  size_t outer_rank;
  Ints shape, strides;
  Array source;
  std::optional<WordLayout> words;  ///< Along the last axis of the depth.

  /// The distances within the packed copy, and its size. With `words` they count words.
  struct Spacing {
    int64_t row, panel, matrix, elements;
  };
  /// A matrix so narrow that padding would blow it up stays in plain rows, whose panels lie side by side.
  Spacing spacing() const;
  Array packed_copy() const;
  /// Whether WordLayout::has_small_pairs would hold.
  bool has_small_pairs() const;

  bool operator==(const Packing&) const = default;
};

}  // namespace primfuse
