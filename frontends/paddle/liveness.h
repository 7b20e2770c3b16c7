#pragma once

#include <set>
#include <vector>

#include "frontends/paddle/program_file.h"

namespace primfuse::paddle {

/// An op that overwrites one of its operands with one of its results.
struct Overwrite {
  size_t operand, result;
};

/// Empty unless the op's name ends in `_`.
std::vector<Overwrite> overwrites_of(const Op& op);

/// What some values need. A trainable program and its branches hold many values that no output uses.
struct Liveness {
  std::set<const Op*> ops;
  std::set<ValueId> values;
};

Liveness liveness_of(const Block& program, const std::vector<ValueId>& wanted);

/// The values from outside that the live ops in the op's regions overwrite.
std::vector<ValueId> changed_within(const Op& op, const Liveness& live);

}  // namespace primfuse::paddle
