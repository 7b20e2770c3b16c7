#pragma once

#include <optional>

#include "passes/fusion/kernel.h"

namespace primfuse {

/// address / stride % extent: one axis of a dense tensor, however a kernel's loops run over it.
struct Digit {
  Dim stride, extent;

  Dim period() const { return stride * extent; }
};

/// The accesses of a kernel to one buffer. None if a gather reads it.
std::vector<Affine*> accesses_to(Kernel& kernel, int buffer);

/// The kept axis whose coordinate is the digit in every access to the buffer. Splits an axis if that makes
/// one.
std::optional<int> isolate_digit(Kernel& kernel, int buffer, const Digit& digit);

/// The address in a tensor that has only `lengths` values of these digits, each of which must be isolated.
Affine with_shorter_digits(Affine address, const std::vector<Digit>& digits, const Shape& lengths);

}  // namespace primfuse
