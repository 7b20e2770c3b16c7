#include "passes/fusion/partition.h"

#include <algorithm>

#include "passes/fusion/siblings.h"
#include "passes/fusion/stencil.h"
#include "passes/rewrites/uses.h"

namespace primfuse {
namespace {

void cut(const Graph& graph, NodeId id, std::string reason, Cuts& cuts) {
  if (!is_given(graph[id])) cuts.store_alone(id, std::move(reason));
}

/// A dot reads views of stored tensors. Where a reshape merges axes that a transpose has parted, as when
/// attention joins its heads, the producer stores the merged form, so that the dot has one contracted axis.
NodeId stored_dot_operand(const Graph& graph, NodeId operand) {
  const NodeId base = beneath_views(graph, operand);
  if (is_given(graph[base])) return base;
  for (NodeId id = operand; id != base; id = graph[id].operands[0]) {
    const Node& below = graph[graph[id].operands[0]];
    if (graph[id].is<Reshape>() && below.is<Transpose>() && graph[id].type.rank() < below.type.rank())
      return id;
  }
  return base;
}

/// A dot runs along the channels of its windows, and so does Winograd's transform ahead of it. So an image
/// with many is stored with its channels last. An integer dot copies runs of them, and wants that for any
/// number.
void cut_transposed_images(const Graph& graph, const TargetMachine& machine, Cuts& cuts) {
  constexpr int64_t many_channels = 16;
  enum class Turn : uint8_t { never, if_many_channels, always };
  std::vector<Turn> turns(graph.size());  // What the dots that a node feeds want of a window there.
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph[id];
    const auto hand_on = [&](NodeId operand, Turn turn) { turns[operand] = std::max(turns[operand], turn); };
    if (const auto* dot = node.as<Dot>()) {
      const Turn for_reals = machine.is_gpu ? Turn::never : Turn::if_many_channels;
      hand_on(node.operands[0], dot->accumulator == DType::i32 ? Turn::always : for_reals);
    } else if (is_view(node.op)) {
      hand_on(node.operands[0], turns[id]);
    } else if (is_cheap(node.op) || node.is<Concat>()) {
      for (const NodeId operand : node.operands)
        hand_on(operand, std::min(turns[id], Turn::if_many_channels));
    }
    if (!node.is<Window>() || turns[id] == Turn::never) continue;
    const Node& image = graph[node.operands[0]];
    if (image.is<Transpose>() &&
        (turns[id] == Turn::always || provably_at_most(many_channels, image.type.shape.back())))
      cut(graph, node.operands[0], "a dot reads its channels side by side", cuts);
  }
}

/// Whether a dot's operand is a view of the part in use of a cache of halves.
bool widens_cache(const Graph& graph, NodeId operand) {
  const Node& base = graph[beneath_views(graph, operand)];
  if (!base.is<Cast>() || base.type.dtype != DType::f32 || !graph[base.operands[0]].is<Slice>()) return false;
  const Node& cache = graph[beneath_views(graph, base.operands[0])];
  return cache.type.dtype == DType::f16 && (is_in_place(cache) || cache.is<Input>());
}

void cut_operands(const Graph& graph, const TargetMachine& machine, Cuts& cuts) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.is<Dot>()) {
      for (const NodeId operand : node.operands) {
        // The dot's kernel widens these itself.
        if (graph[operand].facts.widens_weights ||
            (!machine.is_gpu && operand == node.operands[1] && widens_cache(graph, operand)))
          continue;
        cut(graph, stored_dot_operand(graph, operand), "a dot reads each element many times", cuts);
      }
    } else if (machine.has_ordered_loops &&
               (node.is<Pad>() || node.is<Scan>() || repeated_edge(graph, node))) {
      continue;  // Its user's kernel may compute it.
    } else if (node.is<Gather>()) {
      cut(graph, beneath_views(graph, node.operands[0]), "a gather reads it at any index", cuts);
    } else if (node.is<Window>()) {
      if (!machine.has_ordered_loops || !reads_narrow_windows(graph, id))
        cut(graph, beneath_views(graph, id), read_by_windows, cuts);
    } else if (node.is<Sort>() && !is_run_by_driver(node)) {
      cuts.reasons.try_emplace(id, "it is sorted in memory");
    } else if (node.is<Scan>() || node.is<Scatter>()) {
      cut(graph, id, "it is updated in place", cuts);
    } else if (is_run_by_driver(node)) {
      for (const NodeId operand : node.operands) {
        cut(graph, beneath_reshapes(graph, operand), fmt::format("{} reads it from memory", name_of(node.op)),
            cuts);
      }
    } else if (is_assembled(graph, node)) {
      cut(graph, id, "each of its pieces has a kernel of its own", cuts);
    }
  }
}

/// x * expand(exp(b)) would compute exp for each element of x, so exp(b) is stored. A row's statistic, such
/// as rsqrt(variance), is exempt: its kernel computes it once a row. So is a broadcast to a few
/// channels, which a schedule unrolls.
void cut_costly_broadcasts(const Graph& graph, const TargetMachine& machine, Cuts& cuts) {
  std::vector<bool> costly(graph.size());
  std::vector<bool> statistic(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.is<Expand>()) {
      const NodeId source = node.operands[0];
      const Dim elements = element_count(graph[source].type.shape);
      const auto repeats = exact_quotient(element_count(node.type.shape), elements);
      const bool unrolls = machine.has_ordered_loops && repeats &&
                           repeats->constant().value_or(max_extent) <= most_shared_copies;
      if (costly[source] && !statistic[source] && !unrolls && elements != 1) {
        cut(graph, beneath_views(graph, source), "a broadcast would repeat costly math", cuts);
      }
      continue;
    }
    statistic[id] = node.is<Reduce>();
    if (cuts.alone.contains(id) || !(is_pointwise(node.op) || is_view(node.op))) continue;
    costly[id] = is_pointwise(node.op) && !is_cheap(node.op);
    for (const NodeId operand : node.operands) {
      costly[id] = costly[id] || costly[operand];
      statistic[id] = statistic[id] || statistic[operand];
    }
    if (cuts.reasons.contains(id)) costly[id] = false;
  }
}

/// For each node, whether it is only a few steps from bytes, as a dequantized activation is. Those steps
/// cost less than storing and loading four times the bytes.
std::vector<bool> widened_bytes(const Graph& graph) {
  constexpr int most_steps = 4;  // A cast, the zero point, a cast and the scale.
  std::vector<int> steps(graph.size());
  std::vector<bool> widened(graph.size());
  const auto is_fixed = [&](NodeId id) {
    return graph[id].facts.uniform || graph[beneath_views(graph, id)].is<Constant>();
  };
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (!is_cheap(node.op) || byte_size(node.type.dtype) == 1) continue;
    const NodeId source = node.operands[0];
    const DType from = graph[source].type.dtype;
    if (!widened[source] && !(is_integer(from) && byte_size(from) == 1)) continue;
    steps[id] = steps[source] + 1;
    widened[id] =
        steps[id] <= most_steps && std::all_of(node.operands.begin() + 1, node.operands.end(), is_fixed);
  }
  return widened;
}

/// Whether the node sums over the first axis of an integer dot with constant weights, which counts its
/// blocks.
bool sums_blocks(const Graph& graph, const Node& dot, const Node& node) {
  const Dot& op = *dot.as<Dot>();
  NodeId weights = dot.operands[1];
  while (graph[weights].is<Reshape>() || graph[weights].is<Transpose>()) weights = graph[weights].operands[0];
  const Shape& shape = graph[dot.operands[1]].type.shape;
  return node.op == Op(Reduce{ScalarOp::add, {0}}) && graph[node.operands[0]].type.shape == dot.type.shape &&
         op == Dot{1, 1, DType::i32} && graph[weights].is<Constant>() && shape[1] != 1 &&
         element_count(subshape(shape, 2, shape.size())) != 1;
}

/// A tile would compute what is broadcast into the sum of a dot's blocks again for each of its columns.
void cut_block_scales(const Graph& graph, const std::vector<NodeId>& epilogue, Cuts& cuts) {
  for (const NodeId id : epilogue) {
    if (graph[id].is<Reduce>()) return;
    for (const NodeId operand : graph[id].operands) {
      const NodeId base = beneath_views(graph, operand);
      if (graph[operand].is<Expand>() && !is_given(graph[base]) && !graph[base].facts.widens_weights)
        cuts.reasons.try_emplace(base, "each tile of a dot reads it");
    }
  }
}

/// For each node, whether a kernel that computes it would unroll the pieces of a concat.
std::vector<bool> unrolls_pieces(const Graph& graph, const Cuts& cuts) {
  std::vector<bool> unrolls(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto is_inlined = [&](NodeId operand) {
      return unrolls[operand] && !cuts.reasons.contains(operand);
    };
    const Node& node = graph[id];
    unrolls[id] = node.is<Concat>() || ((is_pointwise(node.op) || is_view(node.op)) &&
                                        std::ranges::any_of(node.operands, is_inlined));
  }
  return unrolls;
}

/// A reduction cannot unroll the pieces of a concat, so it would compute all of them for each element. That
/// is no way to compute a tensor that other kernels need too.
void cut_reduced_pieces(const Graph& graph, Cuts& cuts) {
  const Uses uses(graph);
  const std::vector<bool> unrolls = unrolls_pieces(graph, cuts);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!graph[id].is<Reduce>()) continue;
    const NodeId terms = beneath_views(graph, graph[id].operands[0]);
    bool is_shared = false;
    for (NodeId view = id; view != terms; view = graph[view].operands[0])
      is_shared = is_shared || !uses.only_user(graph[view].operands[0]);
    if (unrolls[terms] && is_pointwise(graph[terms].op) && is_shared)
      cut(graph, terms, "a reduction would not unroll the pieces of its concat", cuts);
  }
}

bool is_narrow_dot(const Graph& graph, const Node& dot) {
  return dot.as<Dot>()->accumulator == DType::i32 || std::ranges::any_of(dot.operands, [&](NodeId id) {
           return graph[id].facts.widens_weights || widens_cache(graph, id);
         });
}

/// Whether the dot has many rows, and so few columns that most lanes of its epilogue would be idle.
bool leaves_lanes_idle(const Graph& graph, const Node& dot) {
  constexpr int64_t few_columns = 4, few_results = 4096;
  const Dot& op = *dot.as<Dot>();
  const Shape& weights = graph[dot.operands[1]].type.shape;
  const Dim columns = element_count(subshape(weights, op.batch_rank + op.contracted_rank, weights.size()));
  return columns != 1 && provably_at_most(columns, few_columns) && !is_narrow_dot(graph, dot) &&
         !provably_at_most(element_count(dot.type.shape), few_results);
}

/// Stores the end of each dot's epilogue, and of each scan's. Where two dots meet, the later takes what
/// follows.
void cut_epilogues(const Graph& graph, const TargetMachine& machine, Cuts& cuts) {
  Uses uses(graph);
  const std::vector<bool> widened = widened_bytes(graph);
  const std::vector<bool> unrolls = unrolls_pieces(graph, cuts);
  for (NodeId dot = graph.size() - 1; dot >= 0; --dot) {
    if (graph[dot].is<Scan>()) {
      const auto role_of = [&](NodeId id, bool /*alone*/) {
        return Uses::Role{is_pointwise(graph[id].op), true, cuts.reasons.contains(id)};
      };
      cuts.store_alone(uses.take_epilogue(dot, role_of).back(), "only pointwise ops follow a scan");
    }
    if (!graph[dot].is<Dot>()) continue;
    const bool only_cheap = !machine.is_gpu && leaves_lanes_idle(graph, graph[dot]);
    bool transposed = false;
    bool pointwise = true;
    std::optional<NodeId> block_sum;
    const auto role_of = [&](NodeId id, bool alone) -> Uses::Role {
      const Node& node = graph[id];
      const bool stored = cuts.reasons.contains(id);
      if (alone && pointwise && sums_blocks(graph, graph[dot], node)) block_sum = id;
      pointwise = pointwise && (id == dot || is_pointwise(node.op));
      // Such a dot joins all its axes of rows into one, which leaves none to count pieces.
      if (id != dot && unrolls[id] && is_narrow_dot(graph, graph[dot])) return {};
      if (only_cheap && is_pointwise(node.op) && !is_cheap(node.op)) return {};
      // The next kernel reads through a transpose for free. So an epilogue goes past one only to save a copy.
      transposed = transposed || node.is<Transpose>();
      return {.joins = is_pointwise(node.op) || node.is<Reshape>() || id == block_sum ||
                       (alone && (node.is<Transpose>() || node.is<Pad>())),
              .may_be_last = stored || (!transposed && !node.is<Reshape>() && !widened[id]),
              .must_be_last = stored || node.is<Pad>()};
    };
    const std::vector<NodeId> epilogue = uses.take_epilogue(dot, role_of);
    // The kernel of a concat's piece can be the dot's own.
    const auto user = uses.only_user(epilogue.back());
    const bool is_piece = user && graph[*user].is<Concat>() && is_assembled(graph, graph[*user]);
    if (!is_piece)
      cuts.store_alone(epilogue.back(), only_cheap
                                            ? "a dot of so few columns would waste the lanes of costly math"
                                            : "only pointwise ops on all of its result follow a dot");
    if (std::ranges::count(epilogue, block_sum) == 0) continue;
    cuts.block_sums.insert(*block_sum);
    cut_block_scales(graph, epilogue, cuts);
  }
}

/// For each node, whether it is a few cheap steps from one tensor that is in memory anyway, and from
/// broadcasts. A stored copy would be no less to read.
std::vector<bool> near_memory(const Graph& graph, const Cuts& cuts) {
  constexpr int most_steps = 3;
  std::vector<int> steps(graph.size(), most_steps + 1);
  std::vector<bool> near(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    std::set<NodeId> whole;
    for (const NodeId x : node.operands) {
      if (!graph[x].facts.uniform && !graph[x].is<Expand>()) whole.insert(x);
    }
    if (is_given(node) || cuts.reasons.contains(id)) {
      steps[id] = 0;
    } else if (node.is<Elementwise>() && is_cheap(node.op) && whole.size() == 1 &&
               graph[*whole.begin()].type.dtype == node.type.dtype) {
      steps[id] = steps[*whole.begin()] + 1;
      near[id] = steps[id] <= most_steps;
    }
  }
  return near;
}

/// For each node, whether computing it again is cheaper than storing it: views, widened weights, halves and
/// bytes, cheap functions of the coordinates, and what is near memory.
std::vector<bool> free_to_repeat(const Graph& graph, const Cuts& cuts) {
  const std::vector<bool> near = near_memory(graph, cuts);
  std::vector<bool> generated(graph.size());
  std::vector<bool> free = widened_bytes(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const bool cheap = is_view(node.op) || is_cheap(node.op);
    generated[id] = node.is<Full>() || node.is<Iota>() ||
                    (cheap && std::ranges::all_of(node.operands, [&](NodeId x) { return generated[x]; }));
    free[id] = free[id] || near[id] || generated[id] || is_view(node.op) || node.facts.widens_weights ||
               (node.is<Cast>() && is_half(graph[node.operands[0]].type.dtype));
  }
  return free;
}

/// Why a node has several kernels that need it: the first of them stores something.
std::string several_kernels(const Graph& graph, const Cuts& cuts, NodeId first) {
  const auto found = cuts.reasons.find(first);
  const std::string why = found == cuts.reasons.end()     ? "several kernels use that too"
                          : found->second == is_an_output ? "that is an output with loops of its own"
                                                          : found->second;
  return fmt::format("several kernels use it, as one ends at {} {}: {}", name_of(graph[first].op),
                     graph[first].type, why);
}

}  // namespace

NodeId beneath_reshapes(const Graph& graph, NodeId id) {
  while (graph[id].is<Reshape>()) id = graph[id].operands[0];
  return id;
}

void add_structural_cuts(const Graph& graph, const TargetMachine& machine, Cuts& cuts) {
  cut_transposed_images(graph, machine, cuts);
  cut_operands(graph, machine, cuts);
  cut_costly_broadcasts(graph, machine, cuts);
  cut_epilogues(graph, machine, cuts);
  cut_reduced_pieces(graph, cuts);
}

Partition partition(const Graph& graph, const Cuts& cuts, const TargetMachine& machine) {
  const std::vector<bool> free = free_to_repeat(graph, cuts);
  Partition result{.block_sums = cuts.block_sums, .has_stencils = machine.has_ordered_loops};
  Siblings siblings(graph, cuts);
  std::vector<std::set<NodeId>> kernels(graph.size());  // The roots whose kernels need each node.
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph[id];
    std::set<NodeId> needing = std::move(kernels[id]);
    const auto forced = cuts.reasons.find(id);
    if (is_given(node) || (needing.empty() && forced == cuts.reasons.end())) continue;

    if (forced != cuts.reasons.end() || (needing.size() > 1 && !free[id])) {
      // The first kernel that needs the node stores it in passing, for those that run later.
      const bool is_alone = cuts.alone.contains(id);
      const bool in_passing = !needing.empty() && !is_alone && !is_view(node.op) && !node.is<Sort>();
      const NodeId first_user = needing.empty() ? graph.size() : *needing.begin();
      const NodeId root = in_passing ? first_user : siblings.root_for(id, first_user);
      result.stored[id] = {
          root, forced != cuts.reasons.end() ? forced->second : several_kernels(graph, cuts, first_user)};
      if (root != id) result.in_passing.emplace_hint(result.in_passing.lower_bound(root), root, id);
      if (root != id && !in_passing) result.siblings.emplace(root, id);
      needing = {root};
    }
    if (node.is<Dot>()) result.roots_with_dots.insert(needing.begin(), needing.end());
    if (node.is<Scan>() || node.is<Sort>()) result.roots_with_scans.insert(needing.begin(), needing.end());
    for (const NodeId operand : node.operands) kernels[operand].insert(needing.begin(), needing.end());
  }
  return result;
}

}  // namespace primfuse
