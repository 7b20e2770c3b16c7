#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace primfuse {

/// A tensor that stays in the caller's block between calls, as [rows][needed + room][position]. One whose
/// shape does not change is one row of one position.
struct Carried {
  std::string name;  ///< Of its input.
  DType dtype;
  Dim rows, position;       ///< The second counts elements.
  Dim past;                 ///< The positions of the input.
  Dim needed;               ///< Those that a call may touch.
  bool slides = false;      ///< A call may drop the first ones.
  bool forgets = false;     ///< It does not grow, and a call may overwrite it.
  Shape extents;            ///< All but that of the positions.
  std::optional<Dim> room;  ///< If it grows: a symbol, whose value follows from the size of the block.
};

/// What a call leaves of a carried tensor.
struct Keep {
  int tensor;
  Dim dropped, length;  ///< The positions that go, and those after them that stay.
  /// Unless kernels update the block, the output is made in the workspace and copied. This is its position
  /// among a graph's outputs, or its buffer in a plan.
  std::optional<int> source;
};

/// One way through a model. The graph's last inputs are the carried tensors, whole. After the caller's
/// outputs come the sources of `keeps`, and then the tensors that lie in the block already.
struct CarriedStep {
  Graph graph;
  std::vector<Keep> keeps;
  size_t in_place = 0;  ///< How many of the latter there are.
};

struct CarriedModel {
  std::vector<Dim> dims;  ///< The caller's.
  std::vector<Carried> carried;
  std::vector<CarriedStep> steps;

  /// For a model that is one branch on an input, such as between a first step and the later ones.
  struct Choice {
    int input;  ///< Where it is true, the first of two steps runs.
    std::vector<Constraint> checks;
    std::vector<Port> outputs;
  };
  std::optional<Choice> choice;
};

/// Moves the pairs of ports that `names` gives into the caller's block. An output that appends to its input,
/// or writes into it by index, is made in place. With `in_halves`, such a tensor of f32 is kept in f16, if it
/// grows and a dot reads it. Throws UsageError if a pair cannot be carried.
CarriedModel carry_tensors(Graph simple, const std::map<std::string, std::string>& names, bool in_halves);

}  // namespace primfuse
