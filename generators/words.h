#pragma once

#include <Halide.h>

#include "machine/target_machine.h"

// An integer dot multiplies *words*: 32 bits that hold a run of neighbours along its depth, as two i16 or
// four bytes. A word takes one lane, so the dot's loops are those of a dot of f32. Each function here maps
// one dimension of a Func between elements and words.

namespace primfuse::words {

// Halide cannot say these in an algorithm. They stay calls until schedules/lowered/ picks their instructions.

/// Of (partial sum, word, word): adds the products of the words' elements.
inline constexpr const char* multiply_add = "pf_multiply_words";
/// Of a partial sum: its value as an i32. Until then it may be two halves.
inline constexpr const char* total = "pf_total_of_words";
/// Of (word of four bytes, 0 or 1): that half's two bytes, as two i16.
inline constexpr const char* widen_half = "pf_widen_half";

/// The elements of a packed constant, which have `type`.
Halide::Func elements(const Halide::Func& packed, int dimension, const WordLayout& layout, Halide::Type type);

/// The same constant as words of `run` elements. Codes narrower than a byte must be unsigned.
Halide::Func regrouped(const Halide::Func& packed, int dimension, const WordLayout& layout, int run);

/// Words of any `extent` elements, and zeros after them.
Halide::Func joined(const Halide::Func& elements, int dimension, const Halide::Expr& extent, int run);

/// Words of elements that lie side by side in memory, with the width that they have in a word. Given an
/// `extent`, the last words may hold anything beyond it, and the memory must be there.
Halide::Func adjacent(const Halide::Func& elements, int dimension, const Halide::Expr& extent = {});

}  // namespace primfuse::words
