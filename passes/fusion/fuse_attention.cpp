#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "passes/fusion/digits.h"
#include "passes/fusion/dot_axes.h"
#include "passes/fusion/fuse.h"

namespace primfuse {
namespace {

/// With so few queries, as in decoding, three separate kernels keep more threads at work.
constexpr int few_queries = 8;

/// If the kernel stores softmax(x) and nothing else, the step x.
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
struct Stage : BoundKernel {
  NodeId link;
  std::map<StepId, StepId> copies;  ///< From its steps to those of the one kernel.

  Affine address() { return *accesses_to(kernel, buffer_of(link))[0]; }
  bool visits_once(NodeId node) { return accesses_to(kernel, buffer_of(node)).size() == 1; }
  /// The step that loads the node, or -1.
  StepId load_of(NodeId node) const {
    const auto found = std::ranges::find_if(kernel.steps, [&](const Step& step) {
      return step.is<step::Load>() && step.as<step::Load>()->buffer == buffer_of(node);
    });
    return found != kernel.steps.end() ? static_cast<StepId>(found - kernel.steps.begin()) : -1;
  }

  /// Copies a step to the one kernel, with those that it needs and that are not there yet.
  StepId copy(StepId id, BoundKernel& into) {
    if (copies.contains(id)) return copies[id];
    Step step = kernel.steps[id];
    for (StepId& operand : step.operands) operand = copy(operand, into);
    if (int* read = buffer_read_by(step)) *read = into.buffer_for(buffers[*read], kernel.buffers[*read]);
    return copies[id] = into.kernel.add(step);
  }
};

/// Splits axes until each kernel has those of the others.
void share_axes(std::array<Stage, 3>& stages) {
  for (int round = 0; round < 2; ++round) {
    for (Stage& from : stages) {
      const Affine address = from.address();
      const std::vector<LoopAxis> axes = from.kernel.axes;
      for (const int axis : axes_of(address)) {
        for (Stage& to : stages)
          isolate_digit(to.kernel, to.buffer_of(to.link), {address.strides[axis], axes[axis].extent});
      }
    }
  }
}

/// The one kernel has the axes of the last dot, and then the depth of the first. Each axis of a stage becomes
/// the one that has the same stride in the link, or else the depth.
std::optional<Axes> merged_axes(Stage& stage, Stage& last) {
  const Affine own = stage.address();
  const Affine link = last.address();
  if (own.offset != 0 || link.offset != 0 || axes_of(own).size() != axes_of(link).size()) return std::nullopt;
  const int depth = last.kernel.rank();
  Axes axes;
  for (int axis = 0; axis < stage.kernel.rank(); ++axis) {
    const auto& [extent, reduced, counts_blocks] = stage.kernel.axes[axis];
    const auto same =
        static_cast<int>(std::ranges::find(link.strides, own.strides[axis]) - link.strides.begin());
    const bool is_depth = own.strides[axis] == 0 && reduced;
    const bool is_shared = own.strides[axis] != 0 && same != depth && last.kernel.axes[same].extent == extent;
    if (!is_depth && (!is_shared || std::ranges::count(axes, same) != 0)) return std::nullopt;
    axes.push_back(is_depth ? depth : same);
  }
  return axes;
}

/// Gives the stage the axes and the broadcast flags of the one kernel.
void renumber(Stage& stage, const Axes& axes, BoundKernel& one) {
  const auto merged_flag = [&](const Dim& atom) {
    const auto flag = placeholder_index(Placeholder::flag, atom);
    return flag ? std::optional(one.flag_for(stage.sizes[*flag])) : std::nullopt;
  };
  for_each_dim(stage.kernel, [&](Dim& dim) { dim = substitute(dim, merged_flag); });
  for_each_affine(stage.kernel, [&](Affine& address) {
    Shape strides(one.kernel.rank());
    for (size_t axis = 0; axis < axes.size(); ++axis) strides[axes[axis]] = address.strides[axis];
    address.strides = std::move(strides);
  });
  for_each_named_axis(stage.kernel, [&](int& axis) { axis = axes[axis]; });
}

/// Of one dtype, and so not weights that the dot widens.
bool reads_plain_loads(const Kernel& dot) {
  const Step &a = dot.steps[dot_axes(dot).a], &b = dot.steps[dot_axes(dot).b];
  return a.is<step::Load>() && b.is<step::Load>() && a.dtype == b.dtype;
}

/// Whether the dots have the form that the schedule takes.
bool suits_the_schedule(const Kernel& kernel, int longest_head) {
  const auto is_short = [&](const Dim& extent) {
    return extent.constant() > 0 && extent.constant() <= longest_head;
  };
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
                                  const BoundKernel& sums, int longest_head) {
  std::array stages = {Stage{scores, scores.root}, Stage{softmax, softmax.root}, Stage{sums, softmax.root}};
  auto& [first, row, last] = stages;
  const auto has_one_sum = [](Stage& stage) {
    return stage.kernel.reduced_axes().size() == 1 && stage.visits_once(stage.link);
  };
  if (!std::ranges::all_of(stages, has_one_sum) || !row.visits_once(first.link) ||
      first.kernel.stores.size() != 1 ||
      *affine_of(row.kernel.steps[row.load_of(first.link)]) != row.address()) {
    return std::nullopt;
  }
  share_axes(stages);
  const auto first_axes = merged_axes(first, last);
  const auto row_axes = merged_axes(row, last);
  const int key = last.kernel.reduced_axes()[0];
  DotAxes of_scores = dot_axes(first.kernel);
  DotAxes of_sums = dot_axes(last.kernel);
  if (of_sums.b == last.load_of(last.link)) std::swap(of_sums.a, of_sums.b);
  if (!reads_plain_loads(first.kernel) || !reads_plain_loads(last.kernel) || !first_axes || !row_axes ||
      (*row_axes)[row.kernel.reduced_axes()[0]] != key || of_sums.a != last.load_of(last.link))
    return std::nullopt;

  BoundKernel one{.kernel = {last.kernel.axes}, .root = last.root};
  one.kernel.axes.push_back({first.kernel.extent_of(first.kernel.reduced_axes()), true});
  Axes own(last.kernel.rank());
  std::iota(own.begin(), own.end(), 0);
  renumber(first, *first_axes, one);
  renumber(row, *row_axes, one);
  renumber(last, own, one);
  if (affine_of(first.kernel.steps[of_scores.a])->strides[key] != 0) std::swap(of_scores.a, of_scores.b);

  // The two dots become Scores and Attend, and the steps around them are copied.
  const std::vector<StepId> query_and_key = {first.copy(of_scores.a, one), first.copy(of_scores.b, one)};
  const DType dtype = first.kernel.steps[of_scores.dot].dtype;
  first.copies[of_scores.dot] = one.kernel.add({step::Scores{}, query_and_key, dtype});
  row.copies[row.load_of(first.link)] = first.copy(first.kernel.stores[0].step, one);
  const StepId logits = row.copy(*logits_of(row.kernel), one);
  last.copies[of_sums.dot] =
      one.kernel.add({step::Attend{}, {logits, last.copy(of_sums.b, one)}, DType::f32});
  one.kernel.stores = last.kernel.stores;
  for (Store& store : one.kernel.stores) store.step = last.copy(store.step, one);
  for (Store& store : one.kernel.stores)
    store.buffer = one.buffer_for(last.buffers[store.buffer], last.kernel.buffers[store.buffer]);
  return suits_the_schedule(one.kernel, longest_head) ? std::optional(std::move(one)) : std::nullopt;
}

}  // namespace

void fuse_attention(Fusion& fusion, int longest_head) {
  std::vector<BoundKernel>& kernels = fusion.kernels;
  const std::map<NodeId, Link> links = links_of(fusion);
  const auto dot_at = [&](NodeId node, size_t Link::* end) {
    const bool is_dot = links.contains(node) && kernels[links.at(node).*end].kernel.kind() == KernelKind::dot;
    return is_dot ? std::optional(links.at(node).*end) : std::nullopt;
  };
  for (BoundKernel& softmax : kernels) {
    const auto sums = logits_of(softmax.kernel) ? dot_at(softmax.root, &Link::reader) : std::nullopt;
    for (const NodeId node : sums ? softmax.buffers : std::vector<NodeId>{}) {
      const auto scores = dot_at(node, &Link::writer);
      auto one = scores ? merged(kernels[*scores], softmax, kernels[*sums], longest_head) : std::nullopt;
      if (!one) continue;
      kernels[*sums] = std::move(*one);
      kernels[*scores].kernel = softmax.kernel = {};
      break;
    }
  }
  std::erase_if(kernels, [](const BoundKernel& bound) { return bound.kernel.stores.empty(); });
}

}  // namespace primfuse
