#include "passes/plan/strips.h"

#include <algorithm>
#include <set>

#include "passes/fusion/dot_axes.h"

namespace primfuse {
namespace {

/// Attention's dots pack their keys and values anew for each strip, which takes about as long as eight rows.
/// To repay that, a run may have this many register tiles even if it outgrows the cache.
constexpr int tiles_to_repay_packing = 16;
/// Such a run is not cut below this many tiles to feed more threads.
constexpr int least_tiles_per_packing = 4;

bool packs_for_each_strip(const Member& member, const Layouts& layouts) {
  return member.kernel.kind() == KernelKind::dot && !member.has_packed_operand(layouts) &&
         second_operand(member.kernel).address.strides[member.strip_axes.back()] == 0;
}

BoundKernel for_one_strip(Member member, const BoundChain& chain) {
  Kernel& kernel = member.kernel;
  const Strips& strips = chain.strips;
  // A link holds just this strip.
  std::set<const Affine*> within_strip;
  for (const auto& [node, elements] : chain.links) {
    const std::vector<Affine*> accesses = accesses_to(kernel, member.buffer_of(node));
    within_strip.insert(accesses.begin(), accesses.end());
    const std::vector<Digit> digits = member.digits_in(node);
    const Shape lengths = concatenated(Shape(digits.size() - 1, 1), {strips.longest});
    for (Affine* address : accesses) *address = with_shorter_digits(*address, digits, lengths);
  }
  // Any other tensor is whole, so its addresses begin at the strip's start.
  for_each_affine(kernel, [&](Affine& address) {
    for (int i = 0; i < std::ssize(member.strip_axes) && !within_strip.contains(&address); ++i) {
      const int64_t last = std::clamp<int64_t>(strips.extents[i].range().high, 1, max_extent) - 1;
      address.offset += address.strides[member.strip_axes[i]] * placeholder(Placeholder::strip, i, {0, last});
    }
  });
  // Of the loops along the strips, only that over the run is left.
  Axes single = member.strip_axes;
  if (const int64_t longest = std::min(strips.longest.range().high, max_extent); longest > 1) {
    kernel.axes[single.back()].extent = placeholder(Placeholder::strip, max_strip_rank, {1, longest});
    single.pop_back();
  }
  std::ranges::sort(single, std::greater());
  for (const int axis : single) erase_axis(kernel, axis);
  merge_contiguous_axes(kernel);
  return member;
}

}  // namespace

std::vector<Digit> Member::digits_in(NodeId node) {
  const std::vector<Affine*> accesses = accesses_to(kernel, buffer_of(node));
  std::vector<Digit> digits;
  for (const int axis : strip_axes)
    digits.push_back({accesses.empty() ? 0 : accesses[0]->strides[axis], kernel.axes[axis].extent});
  return digits;
}

bool weights_stay_in_cache(const Members& members, const Fusion& fusion, const TargetMachine& machine) {
  int64_t weights = 0;
  for (const Member& member : members) {
    for (const NodeId node : member.buffers) {
      const bool is_fixed = fusion.graph[node].is<Constant>() || is_packed_result(fusion, node);
      if (is_fixed && member.kernel.kind() == KernelKind::dot)
        weights += *bytes_of(fusion.graph[node]).constant();
    }
  }
  const int64_t room = machine.cache_bytes - strip_bytes(machine);
  // So that a layer whose matrix just fits is not refused for its bias.
  const int64_t slack_for_biases = room / 16;
  return weights <= room + slack_for_biases;
}

BoundChain cut_into_strips(Members members, const Fusion& fusion, const TargetMachine& machine) {
  BoundChain chain;
  Strips& strips = chain.strips;
  for (const int axis : members[0].strip_axes) strips.extents.push_back(members[0].kernel.axes[axis].extent);
  // A row is a run of length 1.
  Dim bytes_per_row;
  for (size_t i = 0; i + 1 < members.size(); ++i) {
    const TensorType& type = fusion.graph[members[i].root].type;
    const Dim elements_per_row = *exact_quotient(element_count(type.shape), element_count(strips.extents));
    chain.links[members[i].root] = elements_per_row;
    bytes_per_row += elements_per_row * byte_size(type.dtype);
  }
  // Fetching the weights anew costs about as much as packing.
  const bool packs =
      !weights_stay_in_cache(members, fusion, machine) ||
      std::ranges::any_of(members, [&](const Member& m) { return packs_for_each_strip(m, fusion.layouts); });
  const auto rows_for = [&](int64_t bytes, int tiles_if_packing) {
    return max(floor_div(bytes, bytes_per_row), packs ? tiles_if_packing * machine.tile_rows : 1);
  };
  strips.shortest = rows_for(least_strip_bytes, least_tiles_per_packing);
  strips.longest = min(rows_for(strip_bytes(machine), tiles_to_repay_packing), strips.extents.back());
  for (auto& [node, elements] : chain.links) elements *= strips.longest;
  for (Member& member : members) chain.kernels.push_back(for_one_strip(std::move(member), chain));
  return chain;
}

}  // namespace primfuse
