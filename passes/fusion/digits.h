#pragma once

#include <optional>

#include "passes/fusion/kernel.h"

// Take the scores f32[12, n, 64], where element (head, row, key) has the address (head * n + row) * 64 + key.
// That is a number with three digits, and the row is the digit address / 64 % n. One kernel may loop over
// heads and rows apart, and the next over all 12 * n at once. Digits let them agree on a row all the same.

namespace primfuse {

/// One axis of a dense tensor: address / stride % extent.
struct Digit {
  Dim stride, extent;

  /// Adding this to an address leaves the digit as it is.
  Dim period() const { return stride * extent; }
};

/// The addresses of a kernel's loads and stores in one buffer. None if a gather reads it.
std::vector<Affine*> accesses_to(Kernel& kernel, int buffer);

/// The kept axis whose coordinate is the digit in every access to the buffer. It splits an axis where that
/// helps: for the row above, a loop over 12 * n becomes loops over 12 and n.
std::optional<int> isolate_digit(Kernel& kernel, int buffer, const Digit& digit);

/// The address in a tensor whose digits, which must be isolated, have only these lengths. With 8 rows above,
/// a head's stride goes from 64 * n to 64 * 8.
Affine with_shorter_digits(Affine address, const std::vector<Digit>& digits, const Shape& lengths);

}  // namespace primfuse
