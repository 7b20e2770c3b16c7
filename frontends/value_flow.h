#pragma once

#include <array>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "frontends/sequence.h"
#include "ir/regions.h"

// The control flow of ir/regions.h, for a model's values that are not all tensors.

namespace primfuse {

/// An optional that is empty. One that is not empty is just its element.
struct NoValue {};

using ModelValue = std::variant<NoValue, Tensor, Sequence>;
using ModelValues = std::vector<ModelValue>;

/// These throw Error for a value of another kind.
Tensor tensor_in(const ModelValue& value);
Tensors tensors_in(const ModelValues& values);
const Sequence& sequence_in(const ModelValue& value);

/// Two branches give values that no one type describes.
struct BranchesDiffer : std::exception {
  explicit BranchesDiffer(std::string difference) : how(std::move(difference)) {}

  std::string how;
};

struct BranchOptions {
  /// A branch whose sizes cannot fit together becomes an error at run time. With this, so does one that
  /// throws any other Error.
  bool any_error_is_the_models = false;
  /// A result of lower rank gets axes of extent 1.
  bool lifts_ranks = false;
};

/// The first branch runs if the condition is true. Throws BranchesDiffer.
ModelValues branch_on(Tensor condition, const std::array<std::function<ModelValues()>, 2>& branches,
                      const BranchOptions& options = {});

/// Gives the next carried values, and then any tensors to be stacked.
using ValueBody = std::function<ModelValues(Tensor index, const ModelValues& carried)>;

/// As `loop`. A condition must be the first carried value. What the body only appends to is never copied.
ModelValues repeat(Graph& graph, const LoopControl& control, const ModelValues& initial,
                   const ValueBody& body);

}  // namespace primfuse
