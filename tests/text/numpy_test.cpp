// NumPy's operators and indexing, funcs without types, and dims as parameters. The values are NumPy's.

#include <cmath>

#include "decomp/ops.h"
#include "tests/text/text_fixture.h"

namespace primfuse {
namespace {

class LikeNumPy : public TextTest {
 protected:
  Program program(std::string_view body) const {
    return parse(
        fmt::format("func twice(v) -> (r) {{ r = v + v }}\n"
                    "func head(v, k: dim) -> (r) {{ r = v[:k] }}\n"
                    "func f(x: f32[n, d], i: i64[d]) -> (y) {{\n{}\n}}",
                    body));
  }

  /// With x = [[0, 1, 2], [3, 4, 5]] and i = [-3, 2, 1]. The printed program must give the same.
  void expect(std::string_view body, const Ints& shape, const Reals& values) const {
    const std::vector<Array> inputs = {array_of(DType::f32, {2, 3}, {0, 1, 2, 3, 4, 5}),
                                       array_of(DType::i64, {3}, {-3, 2, 1})};
    const Program written = program(body);
    const Array result = evaluate_graph(primitives(written), inputs)[0];
    EXPECT_EQ(result.shape(), shape) << body;
    EXPECT_EQ(elements(result), values) << body;
    const Program reread = parse(print_text(written.graph, {{}, &written.rules}));
    EXPECT_TRUE(evaluate_graph(primitives(reread), inputs)[0] == result) << body;
  }
};

TEST_F(LikeNumPy, Indexing) {
  expect("y = x[1]", {3}, {3, 4, 5});
  expect("y = x[-1, -2]", {}, {4});
  expect("y = x[:, 1:]", {2, 2}, {1, 2, 4, 5});
  expect("y = x[::-1, ::2]", {2, 2}, {3, 5, 0, 2});
  expect("y = x[0, -2::-1]", {2}, {1, 0});
  expect("y = x[..., none, d - 1]", {2, 1}, {2, 5});
  expect("y = x[5:, -9:9]", {0, 3}, {});
  expect("y = x[:, 2:-2]", {2, 0}, {});
  expect("y = x[:, :n - 3]", {2, 2}, {0, 1, 3, 4});
  expect("y = x[:, i]", {2, 3}, {0, 2, 1, 3, 5, 4});
  expect("y = x[[1, 0, 1], i]", {3}, {3, 2, 4});
  expect("y = x[1][i[1:]]", {2}, {5, 4});
}

TEST_F(LikeNumPy, AssigningAPartLeavesOtherNamesAlone) {
  expect("y = x\n y[:, 1:] = 7", {2, 3}, {0, 7, 7, 3, 7, 7});
  expect("y = x\n y[0] = x[1, ::-1]", {2, 3}, {5, 4, 3, 3, 4, 5});
  expect("y = x\n y[1, ::2] = [8, 9]", {2, 3}, {0, 1, 2, 8, 4, 9});
  expect("y = x\n y[:, i[1:]] = x[:, :2]", {2, 3}, {0, 1, 0, 3, 4, 3});
  expect("z = x\n z[0] = 9\n y = x[0]", {3}, {0, 1, 2});
}

TEST_F(LikeNumPy, UpdatesAndSeveralAssignments) {
  expect("y = x\n y[:, 1:] += x[:, :-1] * 2\n y **= 2", {2, 3}, {0, 1, 16, 9, 100, 169});
  expect("y = i\n y <<= 1 + 1\n y &= 0xF", {3}, {4, 8, 4});
  expect("y, z = x[0], x[1]\n y, z = z, y\n y -= z - 1", {3}, {4, 4, 4});
  expect("y = x\n y[::2, none, 1::2] = -1\n y[:] += y[1]\n y[5:] = 0", {2, 3}, {3, 3, 7, 6, 8, 10});
  expect("y = x\n y[::-1, ::-2] = x[:, :2]", {2, 3}, {4, 1, 3, 1, 4, 0});
}

TEST_F(LikeNumPy, ShortSpellingsOfOps) {
  expect("y = pad(x, 1)[1] + cast(arange(5), f32) + ones([5])", {5}, {1, 2, 4, 6, 5});
  expect("y = cumsum(x > 1, 1)", {2, 3}, {0, 0, 1, 1, 2, 3});
  expect("y = roll(x, [n, -4], [1, 1])", {2, 3}, {2, 0, 1, 5, 3, 4});
}

// By the principle of zeros and ones, a network that sorts all of those sorts anything.
TEST_F(LikeNumPy, ShortRowsSortEveryPatternOfBits) {
  for (int length = 1; length <= 9; ++length) {
    const std::string bits = fmt::format("b = (arange(512)[:, none] >> arange({})) & 1\n", length);
    expect(bits + fmt::format(
                      "y = all(sort(b, descending=true) == cast(arange({}) < sum(b, 1, keepdim=true), i64))",
                      length),
           {}, {1});
  }
  expect("y = sort(cast([nan, 2, nan, -inf, 1], f32))[:3]", {3}, {-HUGE_VAL, 1, 2});
}

TEST_F(LikeNumPy, OperatorsAndTheirPrecedence) {
  expect("y = -x[0] ** 2", {3}, {0, -1, -4});
  expect("y = 2 ** x[0] ** 2", {3}, {1, 2, 16});
  expect("y = i % 2 + i // 2", {3}, {-1, 1, 1});
  expect("y = (i > 1) | (i <= -3) & ~(i == 1)", {3}, {1, 1, 0});
  expect("y = 1 << i[1:] + 1 ^ 1", {2}, {9, 5});
  expect("y = x @ x[0] * 2 != 10", {2}, {0, 1});
}

TEST_F(LikeNumPy, FuncsTakeAnyTypeOrADim) {
  expect("y = twice(x)[1] + cast(twice(i), f32) + twice(0.25)", {3}, {0.5, 12.5, 12.5});
  expect("y = head(i, n) + head(i, 1)", {2}, {-6, -1});
  const Program counted = parse("func f(x: f32[4], steps: dim) -> (y) { y = x * steps }");
  EXPECT_EQ(counted.graph.inputs().size(), 1);
  EXPECT_EQ(joined(counted.graph.free_dims()), "steps");
  EXPECT_ERROR(parse("func f(x) -> (y) { y = x }"), "type");
}

TEST_F(LikeNumPy, MistakesAreRefused) {
  EXPECT_ERROR(program("y = x[0, 0, 0]"), "f32[n, d]");
  EXPECT_ERROR(program("y = x[..., 0, ...]"), "...");
  EXPECT_ERROR(program("y = x[::0]"), "the step cannot be 0");
  EXPECT_ERROR(program("y = x[0.5]"), "integer");
  EXPECT_ERROR(program("y = 0 < x < 1"), "&");
  EXPECT_ERROR(program("y = arcsin(x)"), "write asin");
  EXPECT_ERROR(program("y = x.sum()"), "as in sum(x)");
  EXPECT_ERROR(program("y = (x > 0) and (x < 1)"), "write &");
}

TEST_F(LikeNumPy, AnErrorShowsItsLineWithACaret) {
  try {
    program("  y = x + 2 * i");
    ADD_FAILURE() << "two dtypes were mixed";
  } catch (const Error& error) {
    EXPECT_EQ(error.excerpt(), "    y = x + 2 * i\n          ^\n");
  }
}

class Builder : public GraphTest {};

TEST_F(Builder, HasTheSameOperatorsAndIndexing) {
  const Tensor x = constant({2, 3}, {0, 1, 2, 3, 4, 5}), i = vector({-3, 2, 1}, DType::i64);
  EXPECT_EQ(elements(x[{Span{.step = -1}, Span{1}}]), (Reals{4, 5, 1, 2}));
  EXPECT_EQ((x[{ellipsis, new_axis, -1}].shape()), (Shape{2, 1}));
  EXPECT_EQ(elements(x[1][i]), (Reals{3, 5, 4}));
  EXPECT_EQ(elements(((i > 1) | (i <= -3)) & ~(i == 2)), (Reals{1, 0, 0}));
  EXPECT_EQ(elements((i % 2) << 1), (Reals{2, 0, 2}));
  EXPECT_EQ(elements(with_assigned(x, {0}, x[1])), (Reals{3, 4, 5, 3, 4, 5}));
}

}  // namespace
}  // namespace primfuse
