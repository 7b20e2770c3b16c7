#include "passes/lower/loop_space.h"

#include <algorithm>

namespace primfuse {
namespace {

Axes wide_axes(const Shape& shape) {
  Axes axes;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

/// Runs of axes of two shapes that hold equally many elements. A reshape acts within each.
struct Group {
  Axes from, to;
};

std::vector<Group> matching_groups(const Shape& from, const Shape& to) {
  const Axes a = wide_axes(from);
  const Axes b = wide_axes(to);
  std::vector<Group> groups;
  Dim in_a = 1;
  Dim in_b = 1;
  for (size_t i = 0, j = 0; i < a.size() || j < b.size();) {
    if (groups.empty() || (in_a == in_b && i < a.size() && j < b.size())) {
      groups.emplace_back();
      in_a = in_b = 1;
    }
    const bool b_is_behind = in_a != in_b && exact_quotient(in_a, in_b);
    if (i == a.size() || (j < b.size() && b_is_behind)) {
      in_b *= to[b[j]];
      groups.back().to.push_back(b[j++]);
    } else {
      in_a *= from[a[i]];
      groups.back().from.push_back(a[i++]);
    }
  }
  return groups;
}

}  // namespace

LoopSpace::Linear& LoopSpace::Linear::add(const Linear& other, const Dim& factor) {
  offset += other.offset * factor;
  for (const auto& [loop, stride] : other.strides) strides[loop] += stride * factor;
  std::erase_if(strides, [](const auto& term) { return term.second == 0; });
  return *this;
}

LoopSpace::Position LoopSpace::add_loops(const Shape& shape, bool reduced) {
  Position position{shape, std::vector<Linear>(shape.size())};
  for (const int axis : wide_axes(shape)) {
    order_.push_back(static_cast<Loop>(all_.size()));
    all_.push_back({shape[axis], reduced});
    position.index[axis].strides[order_.back()] = 1;
  }
  return position;
}

LoopSpace::Loop LoopSpace::add_unordered_loop(const Dim& extent) {
  all_.push_back({.extent = extent, .pinned = true});
  return static_cast<Loop>(all_.size()) - 1;
}

LoopSpace::Loop LoopSpace::with_extent(Loop loop, const Dim& extent) {
  const Loop own = all_[loop].stands_for.value_or(loop);
  pin(own);
  if (all_[own].extent == extent) return own;
  const auto found = std::ranges::find_if(
      all_, [&](const Info& each) { return each.stands_for == own && each.extent == extent; });
  if (found != all_.end()) return static_cast<Loop>(found - all_.begin());
  all_.push_back({.extent = extent, .pinned = true, .stands_for = own});
  return static_cast<Loop>(all_.size()) - 1;
}

LoopSpace::Position LoopSpace::position_of(const std::vector<Loop>& some) const {
  Position position;
  for (const Loop loop : some) {
    position.shape.push_back(extent(loop));
    position.index.push_back({0, {{loop, 1}}});
  }
  return position;
}

std::optional<LoopSpace::Position> LoopSpace::regroup(const Position& position, const Shape& shape) {
  if (position.shape == shape) return position;
  Position result{shape, std::vector<Linear>(shape.size())};
  for (const Group& group : matching_groups(position.shape, shape)) {
    Linear rest;
    for (const int axis : group.from) rest = Linear(position.index[axis]).add(rest, position.shape[axis]);
    for (size_t i = group.to.size(); i > 1; --i) {
      const auto remainder = divide(rest, shape[group.to[i - 1]]);
      if (!remainder) return std::nullopt;
      result.index[group.to[i - 1]] = *remainder;
    }
    if (!group.to.empty()) result.index[group.to[0]] = rest;
  }
  return result;
}

std::optional<LoopSpace::Linear> LoopSpace::divide(Linear& linear, const Dim& divisor) {
  for (const auto& [loop, stride] : resolve(linear).strides) {
    const auto inner = exact_quotient(divisor, stride);
    if (!inner || *inner == 1 || all_[loop].pinned) continue;
    // The divisor is a product of extents, so it is not negative. Either factor shows the sign of both.
    if (!provably_at_most(0, stride) && !provably_at_most(0, *inner)) continue;
    const auto outer = exact_quotient(extent(loop), *inner);
    if (outer && *outer != 1) split(loop, *outer, *inner);
  }

  const Linear whole = resolve(linear);
  Linear quotient;
  Linear remainder;
  quotient.offset = exact_quotient(whole.offset, divisor)
                        .value_or(divisor.constant() ? floor_div(whole.offset, divisor) : 0);
  remainder.offset = whole.offset - quotient.offset * divisor;
  for (const auto& [loop, stride] : whole.strides) {
    const auto multiple = exact_quotient(stride, divisor);
    (multiple ? quotient : remainder).strides[loop] = multiple.value_or(stride);
  }
  if (!stays_below(remainder, divisor)) return std::nullopt;
  linear = std::move(quotient);
  return remainder;
}

bool LoopSpace::stays_below(const Linear& linear, const Dim& limit) const {
  Dim low = linear.offset;
  Dim high = linear.offset;
  for (const auto& [loop, stride] : linear.strides) {
    const bool ascends = provably_at_most(0, stride);
    if (!ascends && !provably_at_most(stride, 0)) return false;
    (ascends ? high : low) += stride * (extent(loop) - 1);
  }
  return provably_at_most(0, low) && provably_at_most(high + 1, limit);
}

void LoopSpace::split(Loop loop, const Dim& outer_extent, const Dim& inner_extent) {
  const auto outer = static_cast<Loop>(all_.size());
  const Loop inner = outer + 1;
  for (const Dim& extent : {outer_extent, inner_extent})
    all_.push_back({extent, all_[loop].reduced, all_[loop].counts_blocks});
  all_[loop].parts = Linear{0, {{outer, inner_extent}, {inner, 1}}};
  const auto place = std::ranges::find(order_, loop);
  *place = inner;
  order_.insert(place, outer);
}

LoopSpace::Linear LoopSpace::flatten(const Position& position) const {
  Linear flat;
  for (size_t axis = 0; axis < position.shape.size(); ++axis) {
    flat = Linear(position.index[axis]).add(flat, position.shape[axis]);
  }
  return resolve(flat);
}

LoopSpace::Linear LoopSpace::resolve(const Linear& linear) const {
  Linear result{linear.offset, {}};
  for (const auto& [loop, stride] : linear.strides) {
    const auto& parts = all_[loop].parts;
    result.add(parts ? resolve(*parts) : Linear{0, {{loop, 1}}}, stride);
  }
  return result;
}

std::vector<LoopSpace::Loop> LoopSpace::loops(bool reduced) const {
  std::vector<Loop> some = order_;
  std::erase_if(some, [&](Loop loop) { return all_[loop].reduced != reduced; });
  return some;
}

void LoopSpace::mark_blocks() {
  for (const Loop loop : loops(true)) all_[loop].counts_blocks = true;
}

std::vector<LoopAxis> LoopSpace::axes() const {
  std::vector<LoopAxis> axes;
  for (const Loop loop : order_) axes.push_back({extent(loop), all_[loop].reduced, counts_blocks(loop)});
  return axes;
}

int LoopSpace::axis_of(Loop loop) const {
  return static_cast<int>(std::ranges::find(order_, all_[loop].stands_for.value_or(loop)) - order_.begin());
}

Affine LoopSpace::affine(const Linear& linear) const {
  const Linear resolved = resolve(linear);
  Affine affine{resolved.offset, std::vector<Dim>(order_.size())};
  for (const auto& [loop, stride] : resolved.strides) affine.strides[axis_of(loop)] = stride;
  return affine;
}

Shape LoopSpace::extents_in(const Linear& linear) const {
  Shape extents(order_.size());
  for (const auto& [loop, stride] : resolve(linear).strides) extents[axis_of(loop)] = extent(loop);
  return extents;
}

}  // namespace primfuse
