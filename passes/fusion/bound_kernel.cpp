#include "passes/fusion/bound_kernel.h"

#include <algorithm>

#include "passes/fusion/dot_axes.h"

namespace primfuse {

int BoundKernel::buffer_of(NodeId node) const {
  return static_cast<int>(std::ranges::find(buffers, node) - buffers.begin());
}

int BoundKernel::buffer_for(NodeId node, DType dtype) {
  if (buffer_of(node) == std::ssize(buffers)) {
    buffers.push_back(node);
    kernel.buffers.push_back(dtype);
  }
  return buffer_of(node);
}

Dim BoundKernel::flag_for(const Dim& value) {
  const auto index = static_cast<int>(std::ranges::find(sizes, value) - sizes.begin());
  if (index == std::ssize(sizes)) {
    kernel.broadcast_flags.push_back(placeholder(Placeholder::flag, index, {0, 1}));
    sizes.push_back(value);
  }
  return kernel.broadcast_flags[index];
}

bool BoundKernel::has_packed_operand(const Layouts& layouts) const {
  const auto found = layouts.find(buffers[second_operand(kernel).buffer]);
  return found != layouts.end() && !found->second.is_region_input;
}

Dim placeholder(Placeholder role, int index, Range range) {
  // Terms are ordered by name, and sizes are numbered in that order. The mark puts placeholders first.
  const std::string name = fmt::format("!{}{}", role == Placeholder::flag ? "flag" : "strip", index);
  return Dim::of(
      std::make_shared<const Atom>(Atom{Atom::Kind::symbol, name, {static_cast<int>(role), index}, range}));
}

std::optional<int> placeholder_index(Placeholder role, const Dim& dim) {
  const Atom* atom = dim.atom();
  const bool is_placeholder = atom && atom->kind == Atom::Kind::symbol && !atom->operands.empty();
  if (!is_placeholder || atom->operands[0] != static_cast<int>(role)) return std::nullopt;
  return static_cast<int>(*atom->operands[1].constant());
}

void number_sizes(BoundKernel& bound) {
  Kernel& kernel = bound.kernel;
  const std::vector<Dim> flag_values = std::exchange(bound.sizes, {});
  kernel.broadcast_flags.clear();
  std::vector<Dim> atoms;
  const auto size_for = [&](const Dim& atom) -> std::optional<Dim> {
    const auto known = std::ranges::find(atoms, atom);
    if (known != atoms.end()) return kernel.sizes[known - atoms.begin()];
    const Range range{std::max(atom.range().low, -max_extent), std::min(atom.range().high, max_extent)};
    kernel.sizes.push_back(Dim::symbol(fmt::format("s{}", atoms.size()), range));
    atoms.push_back(atom);
    const auto flag = placeholder_index(Placeholder::flag, atom);
    if (flag) kernel.broadcast_flags.push_back(kernel.sizes.back());
    bound.sizes.push_back(flag ? flag_values[*flag] : atom);
    return kernel.sizes.back();
  };
  for_each_dim(kernel, [&](Dim& dim) { dim = substitute(dim, size_for); });
}

}  // namespace primfuse
