#pragma once

#include <Halide.h>

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "generators/reduction.h"
#include "generators/reduction_layout.h"
#include "generators/sizes.h"
#include "passes/fusion/kernel.h"

namespace primfuse {

/// Labels the dimension of a gather's data or a scatter's result that the index runs along.
inline constexpr int indexed_axis = -1;

/// A Func over some of a kernel's axes.
struct Value {
  Halide::Func func;
  Axes axes;  ///< Outermost first, so in the reverse order of the Func's dimensions.

  bool has(int axis) const { return std::ranges::count(axes, axis) != 0; }
  int dimension(int axis) const {
    return static_cast<int>(std::ranges::find(axes.rbegin(), axes.rend(), axis) - axes.rbegin());
  }
  Halide::Var var(int axis) const { return func.args().at(dimension(axis)); }
};

/// What fills the last word of a row of a dot's first operand. The second has zeros there.
enum class RowEnds {
  whole,     ///< The depth is whole words.
  repeated,  ///< The row's last element.
  unset,     ///< Anything: a schedule stores `dot_rows` as far as the depth goes, and leaves room after it.
};

/// The choices of a schedule that change the algorithm.
struct ComposeOptions {
  ReductionLayout layout;
  std::optional<int> first_reduced;  ///< The axis that the layout is along; by default the last reduced one.
  Axes overhanging;                  ///< Kept axes along which a dot's tiles may pass the end.
  /// A dot's axes of rows, which become one under the name of the last. Its tiles may pass the end. They then
  /// compute and store the last row again.
  Axes joined;
  int terms_per_word = 1;  ///< 2 or 4 for a dot that multiplies words (see words.h).
  RowEnds row_ends = RowEnds::whole;
  std::optional<int> across;  ///< The kept axis along which a scan keeps several totals at once.
  bool may_be_empty = true;   ///< Whether the extent of an Edge may be 0.
  bool quick_forms = true;    ///< Whether `generator_for` and `quantizing_at` have a say.
  /// Halide's bounds inference inlines every shared value that has no variable, which takes exponential time.
  /// With this, a load at a fixed address adds the buffer's min, a variable that `detached` makes 0.
  bool fixed_loads_vary = false;
};

/// A kernel as the primitives' generators bound to one another, with nothing scheduled.
struct ComposedKernel {
  struct Dimension {
    Dim extent, stride;
  };

  Sizes sizes;
  std::map<int, Halide::ImageParam> inputs;  ///< Flat, by the kernel's number for the buffer.
  /// A tuple with an element for each store, over the axes of them all. A store that has fewer axes has
  /// stride 0 along the rest, so it happens only if those are not empty.
  Value output;
  std::vector<std::vector<Dimension>> stores;  ///< How each element of the tuple lies in memory.
  std::map<StepId, Value> steps;               ///< Those that the stores need.
  std::map<StepId, ReductionStages> reductions;
  std::optional<Value> dot_columns;  ///< A dot's second operand, as the dot reads it.
  std::optional<std::pair<Halide::Func, Halide::Func>>
      sorting;                    ///< The keys of a row, and their positions in order.
  std::optional<Value> dot_rows;  ///< The elements of the first, if it multiplies words.
};

/// A call of (value, distance) in what a kernel with joined axes stores. The value belongs that many elements
/// further on, as no stride leads from row to row. A rewrite of the lowered code moves the store.
inline constexpr const char* displaced = "pf_displaced";

ComposedKernel compose(const Kernel& kernel, const ComposeOptions& options, const Halide::Target& target);

/// The name of the generator for an Elementwise step: that of its op, or of a quicker form whose difference
/// the kernel cannot show.
std::string_view generator_for(const Kernel& kernel, StepId id);

/// cast(round(value / scale) + zero), for which `quantize` is one quicker generator.
struct Quantizing {
  StepId value;
  double scale = 1, zero = 0;
};
std::optional<Quantizing> quantizing_at(const Kernel& kernel, StepId cast);

/// One step's generators, inlined into one expression. It serves a back end that writes its own loops.
class StepFormula {
 public:
  /// Gives the element that a load or a gather reads from its buffer. A bool's `type` is uint8.
  using Read = std::function<Halide::Expr(Halide::Type type, int buffer, const Halide::Expr& index)>;

  /// Not for a step that takes its operands at several points, as a reduction does.
  StepFormula(const Kernel& kernel, StepId id, const Halide::Target& target);

  /// `point` has a coordinate for each axis of the kernel, and `operands` are their values there.
  Halide::Expr operator()(const std::vector<Halide::Expr>& point, const std::vector<Halide::Expr>& operands,
                          const Read& read) const;

 private:
  std::vector<StepId> operands_;
  Halide::Expr
      value_;  ///< In the names that a kernel's text has: i0 for an axis, v0 for a step, b0 for a buffer.
};

}  // namespace primfuse
