#include "passes/plan/chains.h"

#include <algorithm>
#include <deque>

#include "passes/fusion/dot_axes.h"
#include "passes/fusion/finish_kernel.h"
#include "passes/fusion/pieces.h"
#include "passes/plan/digits.h"

namespace primfuse {
namespace {

/// Half of a small L2 cache is for a strip's tensors, and half for the weights that all strips read.
constexpr int64_t strip_bytes = 256U << 10U;
constexpr int64_t weight_bytes = 256U << 10U;
/// Less than this is too little work for a thread, and stays in cache without a chain.
constexpr int64_t least_bytes = 8U << 10U;
/// A dot packs an operand that is not constant anew for each strip, which takes about as long as eight rows.
constexpr int64_t rows_per_packing = 96;
/// Each link takes room in a strip, and the time to find a chain grows with the square of its length.
constexpr size_t max_members = 16;

const std::string variable_prefix("\0strip", 6);

Dim strip_variable(int index, Range range) {
  return Dim::symbol(variable_prefix + std::to_string(index), range);
}

/// For comparing sizes that are not known yet.
double typical(const Dim& dim) {
  constexpr double open_size = 128;
  double sum = 0;
  for (const Dim::Term& term : dim.terms()) {
    auto product = static_cast<double>(term.coefficient);
    for (const AtomPtr& factor : term.factors)
      product *= std::min(open_size, static_cast<double>(factor->range.high));
    sum += product;
  }
  return sum;
}

/// Open sizes count as small, but their products do not.
bool fits_a_strip(const Dim& bytes) {
  if (provably_at_most(bytes, strip_bytes)) return true;
  return !bytes.constant() && bytes.terms()[0].factors.size() == 1 &&
         bytes.terms()[0].coefficient <= strip_bytes / 8;
}

int buffer_of(const BoundKernel& bound, NodeId node) {
  return static_cast<int>(std::ranges::find(bound.buffers, node) - bound.buffers.begin());
}

/// A kernel of a chain, and its axis for each axis of the strips.
struct Member {
  BoundKernel bound;
  Axes axes;

  std::vector<Digit> digits_in(NodeId node) {
    const std::vector<Affine*> accesses = accesses_to(bound.kernel, buffer_of(bound, node));
    std::vector<Digit> digits;
    for (const int axis : axes) {
      digits.push_back({accesses.empty() ? 0 : accesses[0]->strides[axis], bound.kernel.axes[axis].extent});
    }
    return digits;
  }

  /// Whether each digit of the node has an axis, which are then `axes`.
  bool isolate(NodeId node, const std::vector<Digit>& digits) {
    // A split renumbers the axes that were found before it, so a second pass finds them again.
    for (int pass = 0; pass < 2; ++pass) {
      axes.clear();
      for (const Digit& digit : digits) {
        const auto axis =
            digit.stride == 0 ? std::nullopt : isolate_digit(bound.kernel, buffer_of(bound, node), digit);
        if (!axis) return false;
        axes.push_back(*axis);
      }
    }
    return true;
  }

  bool varies_with_strips(const Affine& address) const {
    return std::ranges::any_of(axes, [&](int axis) { return address.strides[axis] != 0; });
  }

  /// A dot needs columns within a strip, and its constant operand is packed from constant addresses.
  bool keeps_its_tiles(const Graph& graph) const {
    if (bound.kernel.kind() != KernelKind::dot) return true;
    const DotAxes roles = dot_axes(bound.kernel);
    const step::Load& b = *bound.kernel.steps[roles.b].as<step::Load>();
    return std::ranges::count(axes, *roles.column) == 0 &&
           !(graph[bound.buffers[b.buffer]].is<Constant>() && varies_with_strips(b.address));
  }

  bool repacks(const Graph& graph) const {
    if (bound.kernel.kind() != KernelKind::dot) return false;
    const step::Load& b = *bound.kernel.steps[dot_axes(bound.kernel).b].as<step::Load>();
    return !graph[bound.buffers[b.buffer]].is<Constant>() && b.address.strides[axes.back()] == 0;
  }
};

using Members = std::deque<Member>;

class ChainFinder {
 public:
  ChainFinder(const Graph& graph, const std::set<NodeId>& wanted, const std::vector<BoundKernel>& kernels)
      : graph_(graph), kernels_(kernels) {
    std::map<NodeId, std::vector<size_t>> users;
    for (size_t k = 0; k < kernels.size(); ++k) {
      for (const NodeId node : kernels[k].buffers) users[node].push_back(k);
    }
    const auto can_join = [&](size_t k) {
      const Node& root = graph[kernels[k].root];
      // A chain runs after the other pieces of its result, which only the updates of a scatter would mind.
      return !root.is<Scan>() && !root.is<Scatter>();
    };
    for (const auto& [node, both] : users) {
      if (both.size() != 2 || wanted.contains(node) || !std::ranges::all_of(both, can_join)) continue;
      const BoundKernel& writer = kernels[both[0]];
      if (writer.root == node && writer.kernel.stores.size() == 1 && !is_assembled(graph, graph[node]))
        links_[node] = {both[0], both[1]};
    }
  }

  /// The largest tensors choose their strips first.
  std::multimap<NodeId, BoundChain> run() {
    std::vector<NodeId> seeds;
    for (const auto& [node, link] : links_) seeds.push_back(node);
    std::ranges::stable_sort(seeds, std::greater(), [&](NodeId node) { return typical(bytes_of(node)); });
    std::multimap<NodeId, BoundChain> chains;
    for (const NodeId seed : seeds) {
      if (taken_.contains(links_.at(seed).writer) || taken_.contains(links_.at(seed).reader)) continue;
      if (auto members = start_at(seed)) {
        grow(*members);
        const NodeId last = members->back().bound.root;
        chains.emplace(last, cut_into_strips(*members));
      }
    }
    return chains;
  }

  bool is_taken(size_t kernel) const { return taken_.contains(kernel); }

 private:
  struct Link {
    size_t writer, reader;
  };

  Dim bytes_of(NodeId node) const {
    return element_count(graph_[node].type.shape) * byte_size(graph_[node].type.dtype);
  }

  bool is_sound(const Members& members) const {
    int64_t weights = 0;
    for (const Member& member : members) {
      if (!member.keeps_its_tiles(graph_)) return false;
      if (member.bound.kernel.kind() != KernelKind::dot) continue;
      for (const NodeId node : member.bound.buffers)
        weights += graph_[node].is<Constant>() ? *bytes_of(node).constant() : 0;
    }
    // A bias is no reason to give up.
    return weights <= weight_bytes + weight_bytes / 16;
  }

  /// Takes the node's axes from the outside in, where both kernels allow, until what is left fits.
  std::optional<Members> start_at(NodeId node) {
    if (provably_at_most(bytes_of(node), least_bytes)) return std::nullopt;
    const auto [writer, reader] = links_.at(node);
    const Shape& shape = graph_[node].type.shape;
    const Shape strides = dense_strides(shape);
    std::optional<Members> best;
    std::vector<Digit> digits;
    Dim left = 2 * bytes_of(node);
    for (size_t axis = 0; axis + 1 < shape.size() && digits.size() < max_strip_rank; ++axis) {
      if (shape[axis] == 1) continue;
      const std::vector<Digit> more = concatenated(digits, {{strides[axis], shape[axis]}});
      Members pair = {{kernels_[writer]}, {kernels_[reader]}};
      if (!pair[0].isolate(node, more) || !pair[1].isolate(node, more) || !is_sound(pair)) continue;
      best = std::move(pair);
      digits = more;
      left = *exact_quotient(left, shape[axis]);
      if (fits_a_strip(left)) break;
    }
    if (best) taken_.insert({writer, reader});
    return best;
  }

  /// Adds the kernel at the other end of a link, if the strips carry over to it.
  bool extend(Members& members, NodeId node, bool forwards) {
    if (members.size() == max_members) return false;
    const size_t next = forwards ? links_.at(node).reader : links_.at(node).writer;
    Member known = forwards ? members.back() : members.front();
    const Axes axes = known.axes;
    const std::vector<Digit> digits = known.digits_in(node);
    Member added{kernels_[next]};
    if (taken_.contains(next) || !known.isolate(node, digits) || known.axes != axes ||
        !added.isolate(node, digits)) {
      return false;
    }
    Members longer = members;
    forwards ? longer.push_back(std::move(added)) : longer.push_front(std::move(added));
    if (!is_sound(longer)) return false;
    members = std::move(longer);
    taken_.insert(next);
    return true;
  }

  void grow(Members& members) {
    while (links_.contains(members.back().bound.root) && extend(members, members.back().bound.root, true)) {
    }
    const auto joins = [&](NodeId node) {
      return node != members.front().bound.root && links_.contains(node) && extend(members, node, false);
    };
    while (std::ranges::any_of(std::vector(members.front().bound.buffers), joins)) {
    }
  }

  BoundChain cut_into_strips(Members& members) const {
    BoundChain chain;
    Strips& strips = chain.strips;
    for (const int axis : members[0].axes)
      strips.extents.push_back(members[0].bound.kernel.axes[axis].extent);
    Dim bytes_per_step;
    for (size_t i = 0; i + 1 < members.size(); ++i)
      bytes_per_step += *exact_quotient(bytes_of(members[i].bound.root), element_count(strips.extents));
    const bool repacks = std::ranges::any_of(members, [&](const Member& m) { return m.repacks(graph_); });
    strips.shortest = max(floor_div(least_bytes, bytes_per_step), repacks ? rows_per_packing / 4 : 1);
    strips.longest = min(max(floor_div(strip_bytes, bytes_per_step), repacks ? rows_per_packing : 1),
                         strips.extents.back());

    for (size_t i = 0; i + 1 < members.size(); ++i) {
      const NodeId node = members[i].bound.root;
      chain.links[node] =
          *exact_quotient(element_count(graph_[node].type.shape), element_count(strips.extents)) *
          strips.longest;
    }
    for (Member& member : members) chain.kernels.push_back(for_one_strip(std::move(member), chain));
    return chain;
  }

  static BoundKernel for_one_strip(Member member, const BoundChain& chain) {
    Kernel& kernel = member.bound.kernel;
    const Strips& strips = chain.strips;
    std::set<const Affine*> within_strip;
    for (const auto& [node, elements] : chain.links) {
      const std::vector<Affine*> accesses = accesses_to(kernel, buffer_of(member.bound, node));
      within_strip.insert(accesses.begin(), accesses.end());
      const std::vector<Digit> digits = member.digits_in(node);
      const Shape lengths = concatenated(Shape(digits.size() - 1, 1), {strips.longest});
      for (Affine* address : accesses) *address = with_shorter_digits(*address, digits, lengths);
    }
    for_each_affine(kernel, [&](Affine& address) {
      for (int i = 0; i < std::ssize(member.axes) && !within_strip.contains(&address); ++i) {
        const int64_t last = std::clamp<int64_t>(strips.extents[i].range().high, 1, max_extent) - 1;
        address.offset += address.strides[member.axes[i]] * strip_variable(i, {0, last});
      }
    });
    Axes single = member.axes;
    if (const int64_t longest = std::min(strips.longest.range().high, max_extent); longest > 1) {
      kernel.axes[single.back()].extent = strip_variable(max_strip_rank, {1, longest});
      single.pop_back();
    }
    std::ranges::sort(single, std::greater());
    for (const int axis : single) erase_axis(kernel, axis);
    merge_contiguous_axes(kernel);
    return std::move(member.bound);
  }

  const Graph& graph_;
  const std::vector<BoundKernel>& kernels_;
  std::map<NodeId, Link> links_;  ///< The tensors that one kernel stores, and only one other reads.
  std::set<size_t> taken_;
};

}  // namespace

std::optional<int> strip_variable_of(const Dim& atom) {
  if (!atom.atom() || !atom.atom()->name.starts_with(variable_prefix)) return std::nullopt;
  return atom.atom()->name.back() - '0';
}

std::multimap<NodeId, BoundChain> take_chains(const Graph& graph, const std::set<NodeId>& wanted,
                                              std::vector<BoundKernel>& kernels) {
  ChainFinder finder(graph, wanted, kernels);
  std::multimap<NodeId, BoundChain> chains = finder.run();
  std::vector<BoundKernel> rest;
  for (size_t k = 0; k < kernels.size(); ++k) {
    if (!finder.is_taken(k)) rest.push_back(std::move(kernels[k]));
  }
  kernels = std::move(rest);
  return chains;
}

}  // namespace primfuse
