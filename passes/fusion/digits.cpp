#include "passes/fusion/digits.h"

#include <algorithm>

namespace primfuse {
namespace {

/// How many whole periods an offset holds. Of 3 * n + 5 with the period n, that is 3.
Dim periods_in(const Dim& offset, const Dim& period) {
  if (offset.constant() && period.constant()) return floor_div(offset, period);
  if (const auto all = exact_quotient(offset, period)) return *all;
  Dim periods;
  for (const Dim::Term& term : offset.terms()) {
    Dim product = term.coefficient;
    for (const AtomPtr& factor : term.factors) product *= Dim::of(factor);
    periods += exact_quotient(product, period).value_or(0);
  }
  return periods;
}

/// Whether `axis` alone decides the digit. Each other part of the address must add whole periods, or be a
/// lower digit. The lower ones together must stay below the digit's stride, or they would carry into it.
bool alone_decides(const Kernel& kernel, const Affine& address, int axis, const Digit& digit) {
  const Dim period = digit.period();
  const Dim lowest = address.offset - periods_in(address.offset, period) * period;
  Dim highest = lowest;
  for (const int other : axes_of(address)) {
    const Dim& stride = address.strides[other];
    if (other == axis || exact_quotient(stride, period)) continue;
    if (!provably_at_most(0, stride)) return false;
    highest += stride * (kernel.axes[other].extent - 1);
  }
  return address.strides[axis] == digit.stride && provably_at_most(0, lowest) &&
         provably_at_most(highest + 1, digit.stride);
}

/// The outer part keeps the axis's number.
void split_axis(Kernel& kernel, int axis, const Dim& outer, const Dim& inner) {
  kernel.axes[axis].extent = outer;
  kernel.axes.insert(kernel.axes.begin() + axis + 1, LoopAxis{inner});
  for_each_affine(kernel, [&](Affine& address) {
    address.strides.insert(address.strides.begin() + axis, address.strides[axis] * inner);
  });
  for_each_named_axis(kernel, [&](int& other) { other += other > axis ? 1 : 0; });
}

}  // namespace

std::vector<Affine*> accesses_to(Kernel& kernel, int buffer) {
  std::vector<Affine*> accesses;
  for (Step& step : kernel.steps) {
    const int* read = buffer_read_by(step);
    if (!read || *read != buffer) continue;
    if (step.is<step::Gather>()) return {};
    accesses.push_back(affine_of(step));
  }
  for (Store& store : kernel.stores) {
    if (store.buffer == buffer) accesses.push_back(&store.address);
  }
  return accesses;
}

std::optional<int> isolate_digit(Kernel& kernel, int buffer, const Digit& digit) {
  if (accesses_to(kernel, buffer).empty()) return std::nullopt;
  const Affine first = *accesses_to(kernel, buffer).front();
  for (int axis : axes_of(first)) {
    if (kernel.axes[axis].reduced || counts_pieces(kernel, axis)) continue;
    // The axis may span more digits than this one. Its extent is then above * digit.extent * below.
    const auto below = exact_quotient(digit.stride, first.strides[axis]);
    const auto above = below ? exact_quotient(kernel.axes[axis].extent, *below * digit.extent) : std::nullopt;
    if (!above || !provably_at_most(0, *below) || !provably_at_most(0, *above)) continue;

    Kernel split = kernel;
    if (*above != 1) split_axis(split, axis++, *above, digit.extent * *below);
    if (*below != 1) split_axis(split, axis, digit.extent, *below);
    const auto decides = [&](const Affine* address) { return alone_decides(split, *address, axis, digit); };
    if (!std::ranges::all_of(accesses_to(split, buffer), decides)) continue;
    kernel = std::move(split);
    return axis;
  }
  return std::nullopt;
}

Affine with_shorter_digits(Affine address, const std::vector<Digit>& digits, const Shape& lengths) {
  const Affine whole = address;
  for (size_t i = 0; i < digits.size(); ++i) {
    // The digit's stride, once the digits below it are shorter.
    Dim shrunk_stride = digits[i].stride;
    for (size_t lower = 0; lower < digits.size(); ++lower) {
      if (exact_quotient(digits[i].stride, digits[lower].period()))
        shrunk_stride = exact_quotient(shrunk_stride, digits[lower].extent).value() * lengths[lower];
    }
    // Whatever steps over whole periods of this digit now takes shorter steps.
    const Dim change_per_period = shrunk_stride * (lengths[i] - digits[i].extent);
    address.offset += periods_in(whole.offset, digits[i].period()) * change_per_period;
    for (const int axis : axes_of(whole))
      address.strides[axis] +=
          exact_quotient(whole.strides[axis], digits[i].period()).value_or(0) * change_per_period;
  }
  return address;
}

}  // namespace primfuse
