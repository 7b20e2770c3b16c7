// Finds the kernels that are worth chaining, and the axes along which their work is cut into strips.

#include <algorithm>
#include <set>

#include "passes/fusion/dot_axes.h"
#include "passes/plan/strips.h"

namespace primfuse {
namespace {

/// Each link takes room in a strip, and the time to find a chain grows with the square of its length.
constexpr size_t max_members = 16;
/// Strips are chosen for one link, with room for a second: attention has scores and their softmax.
constexpr int expected_links = 2;

/// Only for ranking tensors whose sizes are not known yet.
double typical(const Dim& dim) {
  constexpr double typical_open_size = 128;
  double sum = 0;
  for (const Dim::Term& term : dim.terms()) {
    auto product = static_cast<double>(term.coefficient);
    for (const AtomPtr& factor : term.factors)
      product *= std::min(typical_open_size, static_cast<double>(factor->range.high));
    sum += product;
  }
  return sum;
}

/// A row of attention's scores, 4 * n bytes, is taken to fit. A whole head, 4 * n * n bytes, is not.
bool may_fit(const Dim& bytes, int64_t room) {
  constexpr int64_t small_open_size = 8;
  if (provably_at_most(bytes, room)) return true;
  const bool is_linear = !bytes.constant() && bytes.terms()[0].factors.size() == 1;
  return is_linear && bytes.terms()[0].coefficient <= room / small_open_size;
}

/// Whether the kernel has an axis for each of these digits of the node. They become its strip axes.
bool find_strip_axes(Member& member, NodeId node, const std::vector<Digit>& digits) {
  // A split renumbers the axes that were found before it, so a second pass finds them again.
  for (int pass = 0; pass < 2; ++pass) {
    member.strip_axes.clear();
    for (const Digit& digit : digits) {
      const auto axis =
          digit.stride == 0 ? std::nullopt : isolate_digit(member.kernel, member.buffer_of(node), digit);
      if (!axis) return false;
      member.strip_axes.push_back(*axis);
    }
  }
  return true;
}

/// Whether one dot feeds a kernel that keeps only a little of each row. Its matrix may dwarf all else, so it
/// is never stored, however large the weights are.
bool condenses(const Members& members) {
  const Kernel& last = members.back().kernel;
  const bool selects = last.kind() == KernelKind::sort ||
                       (last.kind() == KernelKind::row && stored_axes(last) == last.kept_axes());
  return selects && members.size() == 2;
}

class ChainFinder {
 public:
  ChainFinder(FusedGraph& fused, const TargetMachine& machine) : fused_(fused), machine_(machine) {
    std::erase_if(links_, [&](const auto& link) { return !can_chain(link.second); });
  }

  /// The largest tensors choose their strips first.
  void run() && {
    std::vector<NodeId> seeds;
    for (const auto& [node, link] : links_) seeds.push_back(node);
    std::ranges::stable_sort(seeds, std::greater(),
                             [&](NodeId node) { return typical(bytes_of(graph_[node])); });
    for (const NodeId seed : seeds) {
      if (taken_.contains(links_.at(seed).writer) || taken_.contains(links_.at(seed).reader)) continue;
      auto members = start_at(seed);
      if (!members) continue;
      grow(*members);
      const NodeId last = members->back().root;
      fused_.chains.emplace(last, cut_into_strips(std::move(*members), fused_, machine_));
    }
    for (const size_t k : taken_) kernels_[k] = {};
    std::erase_if(kernels_, [](const BoundKernel& bound) { return bound.kernel.stores.empty(); });
  }

 private:
  /// The reader may be one piece of a concat or a pad. The chain then runs after the other pieces, which is
  /// harmless. But the updates of a scatter must come last. A stencil counts from the start of each axis, and
  /// so do the ranks that a sort stores. A strip would move that start.
  bool can_chain(const Link& link) const {
    const BoundKernel& writer = kernels_[link.writer];
    const Node& result = graph_[kernels_[link.reader].root];
    return writer.kernel.stores.size() == 1 && !is_packed_result(fused_, writer.root) &&
           !is_assembled(graph_, graph_[writer.root]) && !result.is<Scatter>() &&
           writer.kernel.kind() != KernelKind::stencil && writer.kernel.kind() != KernelKind::sort &&
           kernels_[link.reader].kernel.kind() != KernelKind::stencil;
  }

  /// Whether each dot keeps its register tiles, and its weights are worth reading for each strip.
  bool suits_its_dots(const Members& members) const {
    for (const Member& member : members) {
      if (member.kernel.kind() != KernelKind::dot) continue;
      for (const int axis : member.strip_axes) {
        // A strip needs all the columns. A packed operand must be the same for every strip.
        const bool moves_operand = second_operand(member.kernel).address.strides[axis] != 0;
        if (axis == dot_axes(member.kernel).column ||
            (moves_operand && member.has_packed_operand(fused_.layouts)))
          return false;
      }
    }
    return weights_stay_in_cache(members, fused_, machine_) || condenses(members);
  }

  /// The two kernels of a link. Their strips take its axes from the outside in, until what is left fits.
  /// For scores of [heads, n, n], those are the heads and then the rows. The last axis stays whole.
  std::optional<Members> start_at(NodeId node) {
    if (provably_at_most(bytes_of(graph_[node]), least_strip_bytes)) return std::nullopt;
    const auto [writer, reader] = links_.at(node);
    const Shape& shape = graph_[node].type.shape;
    const Shape strides = dense_strides(shape);
    std::optional<Members> best;
    std::vector<Digit> digits;
    Dim left = expected_links * bytes_of(graph_[node]);
    for (size_t axis = 0; axis + 1 < shape.size() && digits.size() < max_strip_rank; ++axis) {
      if (shape[axis] == 1) continue;
      const std::vector<Digit> more = concatenated(digits, {{strides[axis], shape[axis]}});
      Members pair = {{kernels_[writer]}, {kernels_[reader]}};
      if (!find_strip_axes(pair[0], node, more) || !find_strip_axes(pair[1], node, more) ||
          !suits_its_dots(pair))
        continue;
      best = std::move(pair);
      digits = more;
      left = *exact_quotient(left, shape[axis]);
      if (may_fit(left, strip_bytes(machine_))) break;
    }
    if (best) taken_.insert({writer, reader});
    return best;
  }

  /// Adds the kernel at the other end of a link, if the node is one and the strips carry over to that kernel.
  bool extend(Members& members, NodeId node, bool forwards) {
    if (members.size() == max_members || !links_.contains(node)) return false;
    const size_t next = forwards ? links_.at(node).reader : links_.at(node).writer;
    if (taken_.contains(next)) return false;
    Member known = forwards ? members.back() : members.front();
    const Axes axes = known.strip_axes;
    const std::vector<Digit> digits = known.digits_in(node);
    Member added{kernels_[next]};
    if (!find_strip_axes(known, node, digits) || known.strip_axes != axes ||
        !find_strip_axes(added, node, digits))
      return false;
    Members longer = members;
    forwards ? longer.push_back(std::move(added)) : longer.push_front(std::move(added));
    if (!suits_its_dots(longer)) return false;
    members = std::move(longer);
    taken_.insert(next);
    return true;
  }

  /// Forwards as far as it goes, and then backwards through any operand of the first kernel.
  void grow(Members& members) {
    while (extend(members, members.back().root, true)) {
    }
    const auto joins = [&](NodeId node) { return extend(members, node, false); };
    while (std::ranges::any_of(std::vector(members.front().buffers), joins)) {
    }
  }

  FusedGraph& fused_;
  const TargetMachine& machine_;
  const Graph& graph_ = fused_.graph;
  std::vector<BoundKernel>& kernels_ = fused_.kernels;
  std::map<NodeId, Link> links_ = links_of(fused_);
  std::set<size_t> taken_;
};

}  // namespace

void take_chains(FusedGraph& fused, const TargetMachine& machine) { ChainFinder(fused, machine).run(); }

}  // namespace primfuse
