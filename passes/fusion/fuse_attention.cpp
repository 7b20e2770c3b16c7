#include "passes/fusion/fuse_attention.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "passes/fusion/dot_axes.h"
#include "passes/plan/digits.h"

namespace primfuse {
namespace {

/// With no more queries for each key, separate kernels have more threads at work.
constexpr int few_queries = 8;

/// The step whose softmax a row kernel stores, if that is all it stores.
std::optional<StepId> logits_of(const Kernel& kernel) {
  if (kernel.kind() != KernelKind::row || kernel.stores.size() != 1) return std::nullopt;
  // The operand of a step that has this action, and otherwise nothing.
  const auto below = [&](std::optional<StepId> id, const Step::Action& action, int operand = 0) {
    return id && kernel.steps[*id].action == action ? std::optional(kernel.steps[*id].operands[operand])
                                                    : std::nullopt;
  };
  const Step& stored = kernel.steps[kernel.stores[0].step];
  const StepId weights =
      stored.is<Cast>() && is_half(stored.dtype) ? stored.operands[0] : kernel.stores[0].step;
  // Either powers / total, or powers * (1 / total).
  const Elementwise multiply{ScalarOp::multiply};
  const Elementwise divide{ScalarOp::divide};
  const auto reciprocal = below(weights, multiply, 1);
  const auto one = below(reciprocal, divide);
  const bool multiplies =
      one && kernel.steps[*one].action == Step::Action(step::Literal{Scalar::real(1, DType::f32)});
  const auto powers = below(weights, multiplies ? multiply : divide);
  const auto total = below(multiplies ? reciprocal : weights, divide, 1);
  const auto shifted = below(powers, Elementwise{ScalarOp::exp});
  const auto logits = below(shifted, Elementwise{ScalarOp::subtract});
  const auto largest = below(shifted, Elementwise{ScalarOp::subtract}, 1);
  const bool matches = logits && below(total, step::Reduce{ScalarOp::add}) == powers &&
                       below(largest, step::Reduce{ScalarOp::maximum}) == logits &&
                       std::ranges::count_if(kernel.steps, is_reduction) == 2;
  return matches ? logits : std::nullopt;
}

/// One of the three kernels. `link` is the node of the scores or the weights, which lie in memory alike.
struct Member {
  BoundKernel bound;
  NodeId link;

  Kernel& kernel() { return bound.kernel; }
  int buffer_of(NodeId node) const {
    return static_cast<int>(std::ranges::find(bound.buffers, node) - bound.buffers.begin());
  }
  Affine address() { return *accesses_to(kernel(), buffer_of(link))[0]; }
  bool visits_once(NodeId node) { return accesses_to(kernel(), buffer_of(node)).size() == 1; }
};

/// Splits axes until each kernel has those of the others.
void share_axes(std::array<Member, 3>& members) {
  for (int round = 0; round < 2; ++round) {
    for (Member& from : members) {
      const Affine address = from.address();
      const std::vector<LoopAxis> axes = from.kernel().axes;
      for (const int axis : axes_of(address)) {
        for (Member& to : members)
          isolate_digit(to.kernel(), to.buffer_of(to.link), {address.strides[axis], axes[axis].extent});
      }
    }
  }
}

/// Builds the one kernel. Its axes are those of the last dot, and then the depth of the first.
class Merger {
 public:
  explicit Merger(Member& last) : link_address_(last.address()) {
    merged_.root = last.bound.root;
    merged_.kernel.axes = last.kernel().axes;
  }

  /// For each axis of the member, the same one of the last dot, or else the depth.
  std::optional<Axes> axes_for(Member& member) const {
    const Affine address = member.address();
    if (address.offset != 0 || link_address_.offset != 0 ||
        axes_of(address).size() != axes_of(link_address_).size())
      return std::nullopt;
    const auto depth = static_cast<int>(link_address_.strides.size());
    Axes axes;
    for (int axis = 0; axis < member.kernel().rank(); ++axis) {
      const LoopAxis& own = member.kernel().axes[axis];
      const auto same = static_cast<int>(std::ranges::find(link_address_.strides, address.strides[axis]) -
                                         link_address_.strides.begin());
      const bool is_depth = address.strides[axis] == 0 && own.reduced;
      if (!is_depth &&
          (address.strides[axis] == 0 || same == depth || merged_.kernel.axes[same].extent != own.extent ||
           std::ranges::count(axes, same) != 0)) {
        return std::nullopt;
      }
      axes.push_back(is_depth ? depth : same);
    }
    return axes;
  }

  void add_depth(const Dim& extent) { merged_.kernel.axes.push_back({extent, true}); }

  /// Moves the member's addresses and broadcast flags to those of the one kernel.
  void adopt(Member& member, const Axes& axes) {
    Kernel& kernel = member.kernel();
    const auto merged_flag = [&](const Dim& atom) -> std::optional<Dim> {
      const auto flag = std::ranges::find(kernel.broadcast_flags, atom);
      if (flag == kernel.broadcast_flags.end()) return std::nullopt;
      return merged_.flag_for(member.bound.sizes[flag - kernel.broadcast_flags.begin()]);
    };
    for_each_dim(kernel, [&](Dim& dim) { dim = substitute(dim, merged_flag); });
    for_each_affine(kernel, [&](Affine& address) {
      Shape strides(merged_.kernel.rank());
      for (size_t axis = 0; axis < axes.size(); ++axis) strides[axes[axis]] = address.strides[axis];
      address.strides = std::move(strides);
    });
    for (Step& step : kernel.steps) {
      if (auto* concat = std::get_if<step::Concat>(&step.action)) concat->axis = axes[concat->axis];
    }
  }

  /// Copies a step of an adopted member, with those that it needs and that are not `copied` yet.
  StepId copy(Member& member, StepId id, std::map<StepId, StepId>& copied) {
    if (copied.contains(id)) return copied[id];
    Step step = member.kernel().steps[id];
    for (StepId& operand : step.operands) operand = copy(member, operand, copied);
    if (auto* load = std::get_if<step::Load>(&step.action)) load->buffer = buffer(member, load->buffer);
    if (auto* gather = std::get_if<step::Gather>(&step.action))
      gather->buffer = buffer(member, gather->buffer);
    return copied[id] = add(step);
  }

  StepId add(const Step& step) {
    merged_.kernel.steps.push_back(step);
    return static_cast<StepId>(merged_.kernel.steps.size()) - 1;
  }

  BoundKernel finish(Member& last, std::map<StepId, StepId> copied) && {
    merged_.kernel.stores = last.kernel().stores;
    for (Store& store : merged_.kernel.stores) store.step = copy(last, store.step, copied);
    for (Store& store : merged_.kernel.stores) store.buffer = buffer(last, store.buffer);
    return std::move(merged_);
  }

 private:
  int buffer(const Member& member, int own) {
    const auto number = static_cast<int>(std::ranges::find(merged_.buffers, member.bound.buffers[own]) -
                                         merged_.buffers.begin());
    if (number == std::ssize(merged_.buffers)) {
      merged_.buffers.push_back(member.bound.buffers[own]);
      merged_.kernel.buffers.push_back(member.bound.kernel.buffers[own]);
    }
    return number;
  }

  Affine link_address_;
  BoundKernel merged_;
};

/// The step that loads the node, or -1.
StepId load_of(Member& member, NodeId node) {
  const std::vector<Step>& steps = member.kernel().steps;
  const auto found = std::ranges::find_if(steps, [&](const Step& step) {
    return step.is<step::Load>() && step.as<step::Load>()->buffer == member.buffer_of(node);
  });
  return found != steps.end() ? static_cast<StepId>(found - steps.begin()) : -1;
}

bool is_short(const Dim& extent) {
  return extent.constant() && *extent.constant() > 0 && *extent.constant() <= longest_head;
}

/// Whether the dots have the form that the schedule takes.
bool suits_the_schedule(const Kernel& kernel) {
  const AttentionAxes roles = attention_axes(kernel);
  const auto varies = [&](StepId load, int axis) {
    return affine_of(kernel.steps[load])->strides[axis] != 0;
  };
  const DType dtype = kernel.steps[roles.values].dtype;
  return !varies(roles.queries, roles.key) && kernel.steps[roles.keys].dtype == dtype &&
         compute_type(dtype) == DType::f32 && roles.columns.size() == 1 &&
         is_short(kernel.extent_of(roles.columns)) && is_short(kernel.axes[roles.depth].extent) &&
         !provably_at_most(kernel.extent_of(roles.rows), few_queries);
}

std::optional<BoundKernel> merged(const BoundKernel& scores, const BoundKernel& softmax,
                                  const BoundKernel& sums) {
  std::array members = {Member{scores, scores.root}, Member{softmax, softmax.root},
                        Member{sums, softmax.root}};
  auto& [first, row, last] = members;
  const auto has_one_sum = [](Member& member) {
    return member.kernel().reduced_axes().size() == 1 && member.visits_once(member.link);
  };
  if (!std::ranges::all_of(members, has_one_sum) || !row.visits_once(first.link) ||
      first.kernel().stores.size() != 1 ||
      *affine_of(row.kernel().steps[load_of(row, first.link)]) != row.address()) {
    return std::nullopt;
  }
  share_axes(members);
  Merger merger(last);
  const auto first_axes = merger.axes_for(first);
  const auto row_axes = merger.axes_for(row);
  const int key = last.kernel().reduced_axes()[0];
  DotAxes of_scores = dot_axes(first.kernel());
  DotAxes of_sums = dot_axes(last.kernel());
  if (of_sums.b == load_of(last, last.link)) std::swap(of_sums.a, of_sums.b);
  if (!first_axes || !row_axes || (*row_axes)[row.kernel().reduced_axes()[0]] != key ||
      of_sums.a != load_of(last, last.link))
    return std::nullopt;

  merger.add_depth(first.kernel().extent_of(first.kernel().reduced_axes()));
  Axes own(last.kernel().rank());
  std::iota(own.begin(), own.end(), 0);
  merger.adopt(first, *first_axes);
  merger.adopt(row, *row_axes);
  merger.adopt(last, own);
  if (affine_of(first.kernel().steps[of_scores.a])->strides[key] != 0) std::swap(of_scores.a, of_scores.b);

  std::map<StepId, StepId> of_first;
  of_first[of_scores.dot] =
      merger.add({step::Scores{},
                  {merger.copy(first, of_scores.a, of_first), merger.copy(first, of_scores.b, of_first)},
                  first.kernel().steps[of_scores.dot].dtype});
  std::map<StepId, StepId> of_row = {
      {load_of(row, first.link), merger.copy(first, first.kernel().stores[0].step, of_first)}};
  const StepId logits = merger.copy(row, *logits_of(row.kernel()), of_row);
  std::map<StepId, StepId> of_last;
  of_last[of_sums.dot] =
      merger.add({step::Attend{}, {logits, merger.copy(last, of_sums.b, of_last)}, DType::f32});
  BoundKernel result = std::move(merger).finish(last, of_last);
  return suits_the_schedule(result.kernel) ? std::optional(std::move(result)) : std::nullopt;
}

}  // namespace

void fuse_attention(const std::set<NodeId>& wanted, std::vector<BoundKernel>& kernels) {
  std::map<NodeId, std::vector<size_t>> users;
  for (size_t k = 0; k < kernels.size(); ++k) {
    for (const NodeId node : kernels[k].buffers) users[node].push_back(k);
  }
  // The dot that shares the node with just one other kernel, as its writer (side 0) or its reader.
  const auto dot_at = [&](NodeId node, int side) {
    const std::vector<size_t>& both = users[node];
    const bool is_link = both.size() == 2 && !wanted.contains(node) && kernels[both[0]].root == node;
    return is_link && kernels[both[side]].kernel.kind() == KernelKind::dot ? std::optional(both[side])
                                                                           : std::nullopt;
  };
  for (BoundKernel& softmax : kernels) {
    const auto sums = logits_of(softmax.kernel) ? dot_at(softmax.root, 1) : std::nullopt;
    for (const NodeId node : sums ? softmax.buffers : std::vector<NodeId>{}) {
      const auto scores = dot_at(node, 0);
      auto one = scores ? merged(kernels[*scores], softmax, kernels[*sums]) : std::nullopt;
      if (!one) continue;
      kernels[*sums] = std::move(*one);
      kernels[*scores].kernel = softmax.kernel = {};
      break;
    }
  }
  std::erase_if(kernels, [](const BoundKernel& bound) { return bound.kernel.stores.empty(); });
}

}  // namespace primfuse
