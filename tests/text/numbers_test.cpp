// Numbers and dims, and the dtypes that they take.
#include <cmath>

#include "tests/text/text_fixture.h"

namespace primfuse {
namespace {

class Numbers : public TextTest {
 protected:
  Program program(std::string_view expression) const {
    return parse(
        fmt::format("func same(v: f64[]) -> (r) {{ r = v }}\nfunc narrow(v: f32[]) -> (r) {{ r = v }}\n"
                    "func f(x: f32[n], w: f64[], h: f16[], i: i32[]) -> (y) {{ y = {} }}",
                    expression));
  }

  /// With x = [1, 2, 3], w = h = 1 and i = -7. The printed program must give the same.
  void expect(std::string_view expression, DType dtype, const Reals& values) const {
    const std::vector<Array> inputs = {array_of(DType::f32, {3}, {1, 2, 3}), array_of(DType::f64, {}, {1}),
                                       array_of(DType::f16, {}, {1}), array_of(DType::i32, {}, {-7})};
    const Program written = program(expression);
    const Array result = evaluate_graph(primitives(written), inputs)[0];
    EXPECT_EQ(result.dtype(), dtype) << expression;
    EXPECT_EQ(elements(result), values) << expression;
    const Program reread = parse(print_text(written.graph, {{}, &written.rules}));
    EXPECT_TRUE(evaluate_graph(primitives(reread), inputs)[0] == result) << expression;
  }
};

TEST_F(Numbers, KeepAllTheirDigitsUntilTheyMeetATensor) {
  const std::pair<const char*, Reals> cases[] = {
      {"cast(0.1, f64)", {0.1}},
      {"prim.cast(0.1, f64)", {0.1}},
      {"cast([0.1, n], f64)", {0.1, 3}},
      {"full([2], [0.1, 0.2], f64)", {0.1, 0.2}},
      {"w * sqrt(2.0)", {std::sqrt(2.0)}},
      {"w * sqrt(2)", {std::sqrt(2.0)}},
      {"w / sqrt(n)", {1 / std::sqrt(3.0)}},
      {"w * exp(-1.0 / 3)", {std::exp(-1.0 / 3)}},
      {"w * (1.0 / n)", {1.0 / 3}},
      {"w * -[0.1, 1.0 / n]", {-0.1, -1.0 / 3}},
      {"w * sum([0.1, 0.2] * 2)", {0.2 + 0.4}},
      {"w * maximum(0.1, 0)", {0.1}},
      {"pow(w * 2, sqrt(0.1))", {std::pow(2, std::sqrt(0.1))}},
      {"stack([w, 0.1, 2])", {1, 0.1, 2}},
      {"where(less_than(w, 0), w, [0.1])", {0.1}},
      {"same(0.1)", {0.1}},
      {"same(1.0 / n)", {1.0 / 3}},
  };
  for (const auto& [expression, values] : cases) expect(expression, DType::f64, values);
}

TEST_F(Numbers, ThenTakeItsDtype) {
  expect("x * (1.0 / n)", DType::f32, {1.F / 3, 2 * (1.F / 3), 1});
  expect("x * [1, 0, n]", DType::f32, {1, 0, 9});
  expect("h * sqrt(n + 1)", DType::f16, {2});
  expect("i * [1, n]", DType::i32, {-7, -21});
  expect("narrow(sqrt(2.0))", DType::f32, {std::sqrt(2.F)});
  expect("cast(16777217.0, i64)", DType::i64, {16777217});
  expect("gather(x, [0, abs(-2)])", DType::f32, {1, 3});
  EXPECT_ERROR(program("i * sqrt(2.0)"), "is no value of i32");
}

TEST_F(Numbers, AreF32OrI64WhereTheyMeetNone) {
  expect("sqrt(2.0)", DType::f32, {std::sqrt(2.F)});
  expect("[1.0 / n]", DType::f32, {1.F / 3});
  expect("where(less_than(i, 0), 0.1, 2)", DType::f32, {0.1F});
  expect("prim.bitcast(1.0, u32)", DType::u32, {0x3f800000});
  expect("full([maximum(n, 4), dim(sqrt(1.0)), dim(n * 0.5)], 1, u8)", DType::u8, {1, 1, 1, 1});
}

TEST_F(Numbers, ATruncatedQuotientIsNoReal) {
  EXPECT_ERROR(program("x * (1 / 2)"), "write 1.0 / 2 for the fraction, or 1 // 2 to round down");
  EXPECT_ERROR(program("x * ((n + 1) / 2)"), "write (n + 1) / 2.0 for the fraction, or (n + 1) // 2 to");
  for (const char* expression :
       {"pow(w, 1 / 3)", "x * (1 / n)", "x + -(1 / 2 + 1)", "1 / 2 * 3.0", "x * [1 / 2]", "[1 / 2, 0.5]",
        "x * ([1, 2, 3] / 2)", "x * divide(1, 2)", "x * min(n / 2, 9)", "sqrt(n / 2)", "cast(1 / 2, f32)",
        "full([1], 1 / 2)", "prim.constant([1 / 2], [1], f32)", "leaky_relu(x, 1 / 100)", "clip(x, 0, 1 / 2)",
        "where(less_than(i, 0), 1 / 2, 0.5)", "same(1 / 2)", "x * pow(2, -1)", "x * mean([1, 2])"}) {
    SCOPED_TRACE(expression);
    EXPECT_ERROR(program(expression), "is used as a real");
  }
}

TEST_F(Numbers, AnyOtherQuotientIsAllowed) {
  expect("w * (4 / 2) * (2 * n / 2)", DType::f64, {6});
  expect("i * (n / 2)", DType::i32, {-7});
  expect("gather(x, n / 2)", DType::f32, {2});
  expect("slice(x, [0], [n / 2], [n])", DType::f32, {2, 3});
  expect("eye(n / 2)", DType::f32, {1});
}

TEST_F(Numbers, TwoSlashesRoundDown) {
  expect("[-7 // 2, 7 // -2, (n - 8) // 2, 2 * 7 // 4 * 3, n // 0]", DType::i64, {-4, -4, -3, 9, 0});
  expect("i // 2", DType::i32, {-4});
  expect("x // 2 + 1 // 2 + n // 2", DType::f32, {1, 2, 2});
  expect("w * (7.5 // 2)", DType::f64, {3});
}

}  // namespace
}  // namespace primfuse
