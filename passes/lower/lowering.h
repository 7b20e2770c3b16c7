#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "passes/fusion/fuse.h"
#include "passes/lower/loop_space.h"

namespace primfuse {

/// Builds one kernel. It walks from the root towards the inputs, carrying the position of the element that is
/// wanted. Views only change that position, so they leave no step behind.
class Lowering {
 public:
  Lowering(const Graph& graph, const Partition& partition, NodeId root)
      : graph_(graph), partition_(partition), result_{{}, {}, {}, root} {}

  BoundKernel run(const Piece& piece) &&;
  /// The kernel that runs a scatter's updates.
  BoundKernel run_updates(const Scatter& op) &&;

 private:
  using Linear = LoopSpace::Linear;
  using Loop = LoopSpace::Loop;
  using Position = LoopSpace::Position;

  struct Visit {
    Linear element;
    StepId step;
  };

  /// Where a node's elements lie in memory.
  struct Location {
    int buffer;
    Linear address;
  };

  template <typename T>
  static std::vector<T> part(const std::vector<T>& items, size_t first, size_t last) {
    return {items.begin() + first, items.begin() + last};
  }

  // In lower.cpp: the walk, views, maps and stores.
  const Shape& shape_of(NodeId id) const { return graph_[id].type.shape; }
  std::vector<Step>& steps() { return result_.kernel.steps; }
  bool is_ours(NodeId id) const;
  bool in_memory(NodeId id) const;
  int buffer(NodeId id) { return result_.buffer_for(id, graph_[id].type.dtype); }
  /// `linear` becomes the step's Affine once the loops are final.
  StepId add(Step::Action action, std::vector<StepId> operands, DType dtype, Linear linear = {});
  StepId converted(StepId step, DType to);
  StepId wide_value(NodeId id, const Position& at);
  /// The step that gives the node's element `at`. For a half type it may give f32.
  StepId value(NodeId id, const Position& at);
  /// A view is never the cut: a stored window would be many times its operand.
  void count_nodes(NodeId id, int count);
  void check_budget(NodeId id);
  StepId literal(Scalar value);
  Position regrouped(NodeId id, const Position& at, const Shape& shape);
  /// The factor on the stride of a dynamic axis that may be broadcast: 0 if `extent` is 1, and otherwise 1.
  Dim broadcast_flag(const Dim& extent) { return result_.flag_for(min(extent - 1, 1)); }
  /// Where the view's element `at` lies in its operand.
  Position through_view(NodeId id, const Position& at);
  Location locate(NodeId id, Position at);
  template <typename Other>
  StepId compute(const Other& op, NodeId id, const Position& at);
  StepId compute(const Full& op, NodeId id, const Position& at);
  StepId compute(const Iota& op, NodeId id, const Position& at);
  StepId compute(const Elementwise& op, NodeId id, const Position& at);
  StepId compute(const Cast& op, NodeId id, const Position& at);
  StepId compute(const Bitcast& op, NodeId id, const Position& at);
  StepId compute(const Concat& op, NodeId id, const Position& at);
  StepId compute(const Gather& op, NodeId id, const Position& at);
  void store(NodeId id, StepId step, const Linear& address);
  /// As for layer norm's mean. All loops, or the kept ones, must visit the node's elements once and in order.
  void store_in_passing(NodeId id, const std::vector<Visit>& visits);
  BoundKernel finish();

  // In lower_stencils.cpp: shifts and borders.
  /// The loop, if the index is start + stride * loop with a small stride, and no other index has that loop.
  std::optional<Loop> own_loop(const Position& at, size_t axis) const;
  /// In a stencil, a node is computed at the loops' plain coordinates, and shifts lead there from each use.
  /// Nothing if `at` is that position already.
  std::optional<StepId> shifted_value(NodeId id, const Position& at);
  StepId add_once(const Step::Action& action, StepId operand);
  /// For a node with a border along the axis: puts its operand's own coordinate into `at`, and gives the
  /// loop. One kernel has only one kind of border, or a buffer could have to reach from an edge far into a
  /// pad.
  Loop enter_border(NodeId id, Position& at, size_t axis);
  StepId compute(const Pad& op, NodeId id, const Position& at);
  StepId shifted_back(StepId step, Loop loop, const Dim& distance);
  StepId with_repeated_edge(NodeId id, const Position& at, int axis, int64_t before);
  /// A stencil can buffer a node only if its uses stay close to one another.
  void refuse_scattered_uses() const;

  // In lower_reductions.cpp: what takes its operand at several points.
  StepId compute(const Scan& op, NodeId id, const Position& at);
  StepId compute(const Sort& op, NodeId id, const Position& at);
  /// A few terms, each at a fixed position. A sum of products rounds once for each term, as a dot does.
  StepId unrolled(const Reduce& op, NodeId id, Position element);
  bool reduces_within(NodeId id) const;
  /// The loops that the element does not depend on.
  std::vector<Loop> idle_loops(const Position& at) const;
  StepId compute(const Reduce& op, NodeId id, const Position& at);
  StepId sum_of_blocks(NodeId id, const Position& at);
  /// A plain operand has a load of its own, which a pass may give a layout.
  StepId dot_operand(NodeId id, const Position& at);
  StepId compute(const Dot& op, NodeId id, const Position& at);

  const Graph& graph_;
  const Partition& partition_;
  BoundKernel result_;
  LoopSpace space_;
  std::vector<Linear> linears_, store_addresses_;
  std::map<NodeId, std::vector<Visit>> visits_;
  std::vector<NodeId> broadcast_sources_;  ///< The operands of the expands being looked through.
  std::set<Loop> concat_loops_;
  int64_t combinations_ = 1;
  int nodes_ = 0;
  size_t extra_repeats_ = 0;  ///< For the terms of unrolled reductions.
  std::optional<Linear> sorted_;
  bool updates_ = false;
  bool shifts_ = false;  ///< The kernel is a stencil.
  std::optional<bool> border_is_pad_;
  std::optional<NodeId> enclosing_pad_;
};

}  // namespace primfuse
