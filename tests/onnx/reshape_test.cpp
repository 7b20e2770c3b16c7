// Targets of Reshape that are 0 or -1 only at run time.

#include <algorithm>

#include "tests/onnx/model_builder.h"

namespace primfuse {
namespace {

const Dim n = Dim::symbol("n");
const Dim m = Dim::symbol("m");
const Dim k = Dim::symbol("k");

/// The shape of the first output, or nothing if the library would refuse the call.
std::optional<Ints> shape_at(const Graph& graph, const DimValues& dims) {
  if (!std::ranges::all_of(graph.constraints().checks(), [&](const Constraint& c) { return c.holds(dims); }))
    return std::nullopt;
  Ints shape;
  for (const Dim& extent : graph.outputs()[0].type.shape) shape.push_back(evaluate(extent, dims));
  return shape;
}

/// The operator's text, on numbers.
std::optional<Ints> expected_shape(const Ints& from, Ints to, bool allow_zero) {
  int64_t count = 1, given = 1;
  for (const int64_t extent : from) count *= extent;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const bool copies = to[axis] == 0 && !allow_zero;
    if (to[axis] < -1 || (copies && axis >= from.size())) return std::nullopt;
    if (copies) to[axis] = from[axis];
    if (to[axis] != -1) given *= to[axis];
  }
  const auto inferred = std::ranges::count(to, -1);
  if (inferred == 0) return given == count ? std::optional(to) : std::nullopt;
  if (inferred > 1 || given == 0 || count % given != 0) return std::nullopt;
  std::ranges::replace(to, -1, count / given);
  return to;
}

/// Reshapes x [n, 6] to [m - 2, k - 2, last].
void check_all_targets(int64_t last, bool allow_zero) {
  ModelBuilder model;
  model.input("x", {DType::f32, {n, 6}}).input("z", {DType::f32, {m, k, last + 2}}).output("y");
  model.initializer("two", ints({2})).node("Shape", {"z"}, {"s"}).node("Sub", {"s", "two"}, {"to"});
  const Program program =
      model.node("Reshape", {"x", "to"}, {"y"}, {{"allowzero", int64_t{allow_zero}}}).import();
  for (int64_t rows = 0; rows <= 4; ++rows) {
    for (int64_t first = -2; first <= 6; ++first) {
      for (int64_t second = -2; second <= 6; ++second) {
        EXPECT_EQ(shape_at(program.graph, {{"n", rows}, {"m", first + 2}, {"k", second + 2}}),
                  expected_shape({rows, 6}, {first, second, last}, allow_zero))
            << fmt::format("[{}, 6] to [{}, {}, {}]", rows, first, second, last);
      }
    }
  }
}

TEST(RunTimeTarget, ZeroCopiesAndMinusOneInfers) { check_all_targets(2, false); }
TEST(RunTimeTarget, ZeroCopiesBesideAConstantMinusOne) { check_all_targets(-1, false); }
TEST(RunTimeTarget, AllowZeroLeavesOnlyMinusOne) { check_all_targets(2, true); }
TEST(RunTimeTarget, AllowZeroRefusesAZeroBesideAMinusOne) { check_all_targets(-1, true); }

TEST(RunTimeTarget, ZeroCannotCopyAnAxisThatIsNotThere) {
  ModelBuilder model;
  model.input("x", {DType::f32, {n}}).input("z", {DType::f32, {1, m}}).output("y");
  const Program program = model.node("Shape", {"z"}, {"to"}).node("Reshape", {"x", "to"}, {"y"}).import();
  EXPECT_EQ(shape_at(program.graph, {{"n", 3}, {"m", 3}}), (Ints{1, 3}));
  EXPECT_EQ(shape_at(program.graph, {{"n", 0}, {"m", 0}}), std::nullopt);
}

// A decoder adds the row of its position to one token, and then splits the heads.
TEST(RunTimeTarget, ASliceThatIsClampedToNothingFailsInTheNextReshape) {
  ModelBuilder model;
  model.input("token", {DType::f32, {1, 1, 4}}).input("past", {DType::f32, {n}}).output("y");
  model.initializer("table", counting({8, 4})).initializer("one", ints({1})).initializer("two", ints({2}));
  model.node("Shape", {"past"}, {"at"}).node("Add", {"at", "one"}, {"end"});
  model.node("Slice", {"table", "at", "end"}, {"row"}).node("Add", {"token", "row"}, {"h"});
  model.node("Shape", {"h"}, {"length"}, {{"start", 1}, {"end", 2}});
  model.node("Concat", {"two", "length", "two"}, {"heads"}, {{"axis", 0}})
      .node("Reshape", {"h", "heads"}, {"a"});
  model.node("Concat", {"one", "two", "length", "two"}, {"to"}, {{"axis", 0}})
      .node("Reshape", {"a", "to"}, {"y"});
  const Program program = model.import();
  EXPECT_EQ(shape_at(program.graph, {{"n", 7}}), (Ints{1, 2, 1, 2}));
  EXPECT_EQ(shape_at(program.graph, {{"n", 8}}), std::nullopt);
}

TEST(RunTimeTarget, ExtentsOfTheInputStayPlain) {
  ModelBuilder model;
  model.input("x", {DType::f32, {n, m, 6}}).initializer("order", ints({1, 0, 2})).output("y");
  model.node("Shape", {"x"}, {"s"})
      .node("Gather", {"s", "order"}, {"to"})
      .node("Reshape", {"x", "to"}, {"y"});
  const Program program = model.import();
  EXPECT_EQ(to_text(program.graph.outputs()[0].type), "f32[m, n, 6]");
  EXPECT_EQ(shape_at(program.graph, {{"n", 0}, {"m", 0}}), (Ints{0, 0, 6}));
  EXPECT_EQ(shape_at(program.graph, {{"n", 2}, {"m", 0}}), std::nullopt);
}

}  // namespace
}  // namespace primfuse
