// The generators that only move elements.

#include "generators/primitive.h"

namespace primfuse::generators {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::Generator;

/// Element `at` of the result is the operand's element number sum(at * strides), counted in memory order.
/// A plain reshape passes the result's dense strides. An operand of one dimension needs no division.
struct Reshape : Generator<Reshape> {
  Input<Func> operand{"operand"};
  Input<int32_t[]> inner_extents{"inner_extents"};  ///< Of the operand, without its outermost dimension.
  Input<int32_t[]> strides{"strides"};
  Output<Func> result{"result"};

  void generate() {
    const auto at = coordinates(static_cast<int>(strides.size()));
    Expr number = 0;
    for (size_t d = at.size(); d-- > 0;) number += at[d] * strides[d];
    std::vector<Expr> source;
    for (const Expr& extent : inner_extents) {
      source.push_back(number % extent);
      number /= extent;
    }
    if (operand.dimensions() > 0) source.push_back(number);
    result(at) = operand(source);
  }
};

/// Dimension i of the result is dimension order[i] of the operand.
struct Transpose : Generator<Transpose> {
  GeneratorParam<std::string> order{"order", "1,0"};
  Input<Func> operand{"operand"};
  Output<Func> result{"result"};

  void generate() {
    const std::vector<int> from = parse_dimensions(order);
    const auto at = coordinates(operand.dimensions());
    std::vector<Expr> source(at.size());
    for (size_t d = 0; d < at.size(); ++d) source.at(from.at(d)) = at[d];
    result(at) = operand(source);
  }
};

/// Repeats the operand along `added`, which are dimensions of the result.
struct Expand : Generator<Expand> {
  GeneratorParam<std::string> added{"added", "0"};
  Input<Func> operand{"operand"};
  Output<Func> result{"result"};

  void generate() {
    const std::vector<int> repeated = parse_dimensions(added);
    const auto at = coordinates(operand.dimensions() + static_cast<int>(repeated.size()));
    std::vector<Expr> source;
    for (size_t d = 0; d < at.size(); ++d) {
      if (std::ranges::count(repeated, d) == 0) source.emplace_back(at[d]);
    }
    result(at) = operand(source);
  }
};

struct Slice : Generator<Slice> {
  Input<Func> operand{"operand"};
  Input<int32_t[]> starts{"starts"}, steps{"steps"};
  Output<Func> result{"result"};

  void generate() {
    const auto at = coordinates(operand.dimensions());
    std::vector<Expr> source;
    for (size_t d = 0; d < at.size(); ++d) source.push_back(starts[d] + at[d] * steps[d]);
    result(at) = operand(source);
  }
};

/// Every piece is read at every point, so each is clamped to itself, and none may be empty.
struct Concat : Generator<Concat> {
  GeneratorParam<int> dimension{"dimension", 0};
  Input<Func[]> pieces{"pieces"};
  Input<int32_t[]> lengths{"lengths"};
  Output<Func> result{"result"};

  void generate() {
    const auto at = coordinates(pieces[0].dimensions());
    const Expr along = at.at(dimension);
    Expr start = 0;
    Expr value;
    for (size_t i = 0; i < pieces.size(); ++i) {
      std::vector<Expr> source = as_exprs(at);
      source[dimension] = clamp(along - start, 0, lengths[i] - 1);
      value = i == 0 ? Expr(pieces[i](source)) : select(along < start, value, pieces[i](source));
      start += lengths[i];
    }
    result(at) = value;
  }
};

/// result(at) = operand(indices(at), at). A negative index counts from the end, and all are clamped.
struct Gather : Generator<Gather> {
  Input<Func> operand{"operand"}, indices{"indices"};
  Input<int32_t> extent{"extent"};
  Output<Func> result{"result"};

  void generate() {
    const auto at = coordinates(indices.dimensions());
    std::vector<Expr> source = as_exprs(at);
    source.insert(source.begin(), resolved_index(indices(at), extent));
    result(at) = operand(source);
  }
};

/// Joins dimensions 0 and 1, a column within a panel and the panel, into one.
struct JoinPanels : Generator<JoinPanels> {
  GeneratorParam<int> width{"width", 16};
  Input<Func> operand{"operand"};
  Output<Func> result{"result"};

  void generate() {
    const auto at = coordinates(operand.dimensions() - 1);
    std::vector<Expr> source = as_exprs(at);
    source[0] = at[0] / width;
    source.insert(source.begin(), at[0] % width);
    result(at) = operand(source);
  }
};

/// Repeats the last element of one dimension without end, so that a tile may overhang.
struct RepeatEdge : Generator<RepeatEdge> {
  GeneratorParam<int> dimension{"dimension", 0};
  Input<Func> operand{"operand"};
  Input<int32_t> extent{"extent"};
  Output<Func> result{"result"};

  void generate() {
    const auto at = coordinates(operand.dimensions());
    std::vector<Expr> source = as_exprs(at);
    source.at(dimension) = min(at.at(dimension), extent - 1);
    result(at) = operand(source);
  }
};

}  // namespace

void register_view_generators() {
  register_generator<Reshape>("reshape");
  register_generator<Transpose>("transpose");
  register_generator<Expand>("expand");
  register_generator<Slice>("slice");
  register_generator<Concat>("concat");
  register_generator<Gather>("gather");
  register_generator<JoinPanels>("join_panels");
  register_generator<RepeatEdge>("repeat_edge");
}

}  // namespace primfuse::generators
