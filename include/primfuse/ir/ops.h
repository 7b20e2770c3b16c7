#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/array.h"
#include "ir/constraints.h"
#include "ir/scalar_op.h"
#include "ir/tensor_type.h"

namespace primfuse {

// Each op is data and a type rule. `infer` checks the operands and gives the result's type: it throws Error
// for what cannot hold, and leaves in `shapes` what cannot be decided yet. Primitives never broadcast.

using OperandTypes = std::span<const TensorType>;

struct Input {
  static constexpr std::string_view name = "input";
  std::string label;
  TensorType type;

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const Input&) const = default;
};

struct Constant {
  static constexpr std::string_view name = "constant";
  Array value;

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const Constant&) const = default;
};

/// Every element is `value`. A dim gives an i64 tensor.
struct Full {
  static constexpr std::string_view name = "full";
  Shape shape;
  std::variant<Scalar, Dim> value;

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const Full&) const = default;
};

/// The i64 vector 0, 1, ..., extent - 1.
struct Iota {
  static constexpr std::string_view name = "iota";
  Dim extent;

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const Iota&) const = default;
};

struct Elementwise {
  static constexpr std::string_view name = "elementwise";
  ScalarOp op;

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const Elementwise&) const = default;
};

struct Cast {
  static constexpr std::string_view name = "cast";
  DType to;

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const Cast&) const = default;
};

/// The same bits as another dtype of their size. Neither is bool.
struct Bitcast {
  static constexpr std::string_view name = "bitcast";
  DType to;

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const Bitcast&) const = default;
};

struct Reshape {
  static constexpr std::string_view name = "reshape";
  Shape shape;

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const Reshape&) const = default;
};

/// Axis i of the result is axis order[i] of the operand.
struct Transpose {
  static constexpr std::string_view name = "transpose";
  Axes order;

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const Transpose&) const = default;
};

/// Repeats the axes of extent 1, keeping the rank. A dynamic extent may turn out to be 1 or the target's.
struct Expand {
  static constexpr std::string_view name = "expand";
  Shape shape;

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const Expand&) const = default;
};

/// Along each axis, element i of the result is element starts[axis] + i * steps[axis] of the operand.
struct Slice {
  static constexpr std::string_view name = "slice";
  std::vector<Dim> starts;
  Ints steps;
  Shape shape;

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const Slice&) const = default;
};

/// Replaces `axis` by two: element (i, j) is the operand's element i * stride + j * dilation, for i below
/// `count` and j below `size`. Convolution and pooling are a dot or a reduction over such windows.
struct Window {
  static constexpr std::string_view name = "window";
  int axis;
  Dim count, size;
  int64_t stride, dilation;

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const Window&) const = default;
};

/// Puts `value` before and after each axis. No amount is negative.
struct Pad {
  static constexpr std::string_view name = "pad";
  Shape before, after;
  Scalar value;

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const Pad&) const = default;
};

struct Concat {
  static constexpr std::string_view name = "concat";
  int axis;

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const Concat&) const = default;
};

/// Of (data, indices): the axes of the indices take the place of data's `axis`. A negative index counts
/// from the end, and one out of range is an error at run time.
struct Gather {
  static constexpr std::string_view name = "gather";
  int axis;
  bool clamps = false;  ///< An index out of range, or a negative one, takes the nearest end.

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const Gather&) const = default;
};

/// Of (data, indices, updates), where the indices are a vector as for Gather and the updates have its extent
/// along `axis`. In order, each update replaces the slice of data at its index, or is combined with it.
struct Scatter {
  static constexpr std::string_view name = "scatter";
  int axis;
  std::optional<ScalarOp> combine;  ///< As for Reduce.
  /// Set by the compiler, for a carried tensor. The result takes the data's memory, and the indices are in
  /// range.
  bool in_place = false;

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const Scatter&) const = default;
};

/// Element i along `axis` combines the operand's elements 0 to i, in order.
struct Scan {
  static constexpr std::string_view name = "scan";
  ScalarOp op;  ///< As for Reduce.
  int axis;

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const Scan&) const = default;
};

/// The i64 positions of the `count` least keys along the last axis, least first. Equal keys keep their order.
/// Keys are u32 or u64. With a second operand of their shape, the result is its elements at those positions.
struct Sort {
  static constexpr std::string_view name = "sort";
  Dim count;

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const Sort&) const = default;
};

/// Combines along `axes`, which ascend and stay with extent 1. Half types are widened first.
struct Reduce {
  static constexpr std::string_view name = "reduce";
  ScalarOp op;  ///< add, multiply, maximum or minimum.
  Axes axes;

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const Reduce&) const = default;
};

/// [batch..., m..., k...] with [batch..., k..., n...] gives [batch..., m..., n...].
struct Dot {
  static constexpr std::string_view name = "dot";
  int batch_rank;
  int contracted_rank;
  /// The type of the products and their sum, if the operands are narrower: f32 for halves, and i32 for any
  /// two of u8, i8 and i16. Only passes make such dots.
  std::optional<DType> accumulator;
  /// The second operand is computed in each call, and its elements already lie as a packed constant's do.
  bool is_packed = false;

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const Dot&) const = default;
};

/// Gives a found dim the value of an i64 scalar. One outside the dim's range is an error at run time.
/// It is no tensor, and has no users: later nodes mention the dim.
struct Find {
  static constexpr std::string_view name = "find";
  AtomPtr dim;

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const Find&) const = default;
};

/// A u64 scalar that follows from the call's seed, and is another each time that it is computed.
struct Draw {
  static constexpr std::string_view name = "draw";

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const Draw&) const = default;
};

/// An If or a Loop gives `dim` the extent that one of its values turns out to have along `axis`.
struct FoundExtent {
  int value, axis;
  AtomPtr dim;

  bool operator==(const FoundExtent&) const = default;
};
using FoundExtents = std::vector<FoundExtent>;

class Graph;

/// A graph within an op. Its checks include those of the graph around it. ir/regions.h makes these ops,
/// which are no tensors themselves: Result nodes give what they compute.
struct Region {
  std::shared_ptr<const Graph> graph;

  bool operator==(const Region&) const = default;
};

/// Of one bool, the inputs of `then`, and those of `otherwise`. Runs one of the two, with its own checks.
struct If {
  static constexpr std::string_view name = "if";
  Region then, otherwise;
  FoundExtents found;  ///< Of its results.

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const If&) const = default;
};

struct LoopControl {
  std::optional<Dim> trips;
  /// The position of a carried bool. The loop ends before an iteration that would find it false.
  std::optional<int> condition;
  bool reversed = false;  ///< The index counts down to 0.

  bool operator==(const LoopControl&) const = default;
};

/// Of the first carried values, the sliced tensors, and the captured ones. The body takes the index and then
/// these, and gives the next carried values and then those to be stacked.
struct Loop {
  static constexpr std::string_view name = "loop";
  Region body;
  LoopControl control;
  int carried, sliced;
  FoundExtents found;     ///< Of its results. The stacked ones share the dim that counts the iterations.
  FoundExtents changing;  ///< Of the carried values, as each iteration starts.

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const Loop&) const = default;
};

/// An argument of a composite's call.
struct Argument {
  struct None {
    bool operator==(const None&) const = default;
  };
  /// The node's operand at this position.
  struct Operand {
    int position;
    bool operator==(const Operand&) const = default;
  };
  using List = std::vector<Argument>;

  /// A number written in the program is a Scalar of i64, u64, f64 or bool.
  std::variant<None, Operand, Scalar, Dim, DType, std::string, List> value;

  bool operator==(const Argument&) const = default;
};

/// A call of a rule, by name. It is no tensor itself: Result nodes give what the rule returned.
struct Composite {
  static constexpr std::string_view name = "composite";
  std::string rule;
  std::vector<std::pair<std::string, Argument>> arguments;  ///< By name, in the rule's order.
  std::vector<std::optional<TensorType>> results;           ///< Empty for an empty slot.

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const Composite&) const = default;
};

/// One result of its operand: a Composite, an If or a Loop.
struct Result {
  static constexpr std::string_view name = "result";
  int index;
  TensorType type;

  TensorType infer(OperandTypes operands, Constraints& shapes) const;
  bool operator==(const Result&) const = default;
};

using Op = std::variant<Input, Constant, Full, Iota, Elementwise, Cast, Bitcast, Reshape, Transpose, Expand,
                        Slice, Window, Pad, Concat, Gather, Scatter, Scan, Sort, Reduce, Dot, Find, Draw, If,
                        Loop, Composite, Result>;

/// The primitive's name (`exp`, `reshape`), or the rule's.
std::string_view name_of(const Op& op);
/// The names of all primitives.
std::vector<std::string_view> primitive_names();

/// Whether the op only rearranges or repeats the elements of its one operand.
bool is_view(const Op& op);
/// Whether each element of the result comes from the same element of each operand.
bool is_pointwise(const Op& op);
/// Whether the op is pointwise, and no costly math.
bool is_cheap(const Op& op);
/// The result of reducing nothing.
Scalar identity_of(ScalarOp reduction, DType dtype);

}  // namespace primfuse
