#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/dim.h"
#include "ir/scalar.h"

namespace primfuse {

/// An f32 or f64 that follows from dims, such as `floor(cast(h, f32) * 0.75)`. It holds only ops that IEEE
/// rounds correctly, so the compiler, a driver and a kernel all get the same bits from it.
class Formula {
 public:
  struct Step {
    enum class Kind { dim, literal, cast, op };

    Kind kind;
    DType dtype;
    ScalarOp op = ScalarOp::add;  ///< elementwise_pow stands for the square root.
    double literal = 0;

    int arity() const;
  };

  // These decline other dtypes and ops, literals that are not finite, and very long formulas.
  static std::optional<Formula> of(const Dim& dim, DType dtype);
  static std::optional<Formula> of(Scalar literal);
  static std::optional<Formula> apply(ScalarOp op, std::span<const Formula> operands);
  std::optional<Formula> cast(DType to) const;

  const std::vector<Dim>& dims() const { return dims_; }
  Formula with_dims(std::vector<Dim> dims) const;
  /// The value, if no dim is dynamic.
  std::optional<Scalar> constant() const;
  /// Rounded towards zero and clamped to +-max_extent. NaN gives 0.
  Dim truncated() const;

  /// Gives `visit(step, operands)` of the last step. Steps of the kind `dim` come in the order of dims().
  template <typename T, typename Visit>
  T fold(Visit visit) const {
    std::vector<T> stack;
    for (const Step& step : steps_) {
      const std::vector<T> operands(stack.end() - step.arity(), stack.end());
      stack.erase(stack.end() - step.arity(), stack.end());
      stack.push_back(visit(step, operands));
    }
    return stack.back();
  }

 private:
  Range truncated_range() const;

  std::vector<Step> steps_;  ///< In postfix order.
  std::vector<Dim> dims_;
};

/// As .pf writes it.
std::string to_text(const Formula& formula);

}  // namespace primfuse
