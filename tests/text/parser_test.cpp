#include <random>

#include "frontends/npy.h"
#include "tests/text/text_fixture.h"

namespace primfuse {
namespace {

class Parse : public TextTest {
 protected:
  /// A func whose body starts on line 2.
  Program body(std::string_view statements) const {
    return parse(fmt::format("func f(x: f32[n, 4], i: i32[n]) -> (y) {{\n{}\n}}", statements));
  }

  std::string type(std::string_view statements) const {
    return to_text(body(statements).graph.outputs()[0].type);
  }

  /// With x = [[1, 2, 3, 4]] and i = [-7].
  Reals value(std::string_view statements) const {
    const std::vector<Array> inputs = {array_of(DType::f32, {1, 4}, {1, 2, 3, 4}),
                                       array_of(DType::i32, {1}, {-7})};
    return elements(evaluate_graph(primitives(body(statements)), inputs)[0]);
  }
};

std::string repeated(std::string_view text, int count) { return joined(std::vector(count, text), ""); }

TEST_F(Parse, TheLastFuncIsTheGraphAndEarlierOnesAreRules) {
  const Program program = parse(block_source);
  EXPECT_EQ(program.graph.name(), "block");
  EXPECT_EQ(op_names(program.graph), "layer_norm cast rms cast stack relu");
  EXPECT_EQ(to_text(program.graph.outputs()[0].type), "f16[n, 4, 2]");
  EXPECT_EQ(to_text(program.graph.outputs()[1].type), "f32[n]");
  EXPECT_EQ(program.rules.find("rms")->signature(), "rms(x: Tensor) -> Tensor");
  EXPECT_EQ(program.rules.find("block"), nullptr);
}

TEST_F(Parse, OperatorsHaveTheUsualPrecedence) {
  EXPECT_EQ(value("y = 10 - x - 2 * -x / (1 + 1)"), (Reals{10, 10, 10, 10}));
  EXPECT_EQ(value("half = 1. / 2  y = x * half + .5e1"), (Reals{5.5, 6, 6.5, 7}));
  EXPECT_EQ(value("y = i / 2"), Reals{-3});
  EXPECT_EQ(value("y = [-7 / 2, (n - 8) / 2, 7 / (n - 3), n / 0]"), (Reals{-3, -3, -3, 0}));
  EXPECT_EQ(value("y = minimum(x, inf)  y = maximum(y, -inf)"), (Reals{1, 2, 3, 4}));
}

TEST_F(Parse, DimsAreValues) {
  EXPECT_EQ(type("y = reshape(x, [2 * n, -1])"), "f32[2 * n, 2]");
  EXPECT_EQ(type("y = full([min(n, 3), n / 2, max(1, 2)], 0, u8)"), "u8[min(n, 3), floor_div(n, 2), 2]");
  EXPECT_EQ(type("y = reshape(x, concat([[2], shape(i), [-1]]))"), "f32[2, n, 2]");
  EXPECT_EQ(type("y = max(x, 1) / sqrt(cast(n, f32))"), "f32[n]");
  const Program roots = parse(R"(func f(x: f32[4, 9]) -> (y) {
    y = reshape(x, concat([cast(sqrt(cast(shape(x), f32)), i64), full([1], -1, i64)], axis=0)) })");
  EXPECT_EQ(roots.graph.outputs()[0].type.shape, (Shape{2, 3, 6}));
}

TEST_F(Parse, QuotedTextIsANameOrAStringAsTheParameterNeeds) {
  EXPECT_EQ(value(R"("downgrade_in_infer" = x + 1
    y = dropout("downgrade_in_infer", is_test=true, mode="downgrade_in_infer"))"),
            (Reals{1, 1.5, 2, 2.5}));
  EXPECT_EQ(type("f16 = x  require = f16  y = cast(require, f16)"), "f16[n, 4]");
}

TEST_F(Parse, AcceptsAnyLineEndingsAndBlanks) {
  EXPECT_EQ(parse("\xef\xbb\xbf"
                  "func\tf(x: f32[],) -> (y) {\r\n\ty = exp(\r\n x)  # é\r\n}\r\n")
                .graph.size(),
            3);
  EXPECT_ERROR(parse("func f(x: f32[]) -> (y) {\r\n\r\n y = z\r\n}"), "m.pf:3: ");
}

TEST_F(Parse, BindingsAndBoundsApplyToDims) {
  constexpr std::string_view source = "func f(x: f32[n, d], w: f32[d]) -> (y) where n in 1..64 { y = x * w }";
  const Program program = parse(source, {{{"n", {8, 100}}}, {{"w", Array(DType::f32, {3})}}});
  ASSERT_EQ(program.graph.inputs().size(), 1);
  EXPECT_EQ(to_text(program.graph.inputs()[0].type), "f32[n, 3]");
  EXPECT_EQ(program.graph.free_dims()[0].range(), (Range{8, 64}));
  EXPECT_ERROR(parse(source, {{{"n", {65, 65}}}, {}}), "m.pf:1: the dim n must be in 1..64");
}

TEST_F(Parse, RequireRecordsAConstraint) {
  const Program program = body("require n <= 8\nrequire n in [4, 1], \"four or one\"\ny = x");
  const std::vector<Constraint>& checks = program.graph.constraints().checks();
  ASSERT_EQ(joined(checks), "n <= 8, n in [4, 1]");
  EXPECT_THAT(checks[0].message, testing::EndsWith("m.pf:2: require: needs n <= 8"));
  EXPECT_EQ(checks[1].message, "four or one");
  EXPECT_ERROR(body("require n + 1 == n, \"never\""), "m.pf:2: require: never");
}

TEST_F(Parse, LoadReadsBesideTheFile) {
  write_npy(folder / "w.npy", array_of(DType::f32, {4}, {1, 0, 0, 2}));
  EXPECT_EQ(value("y = x * load(\"w.npy\")"), (Reals{1, 0, 0, 8}));
  const Program program = body("y = load(\"w.npy\", dtype=bf16) + load(\"w.npy\", bf16)");
  EXPECT_EQ(program.graph.outputs()[0].type.dtype, DType::bf16);
  EXPECT_EQ(program.dependencies, std::vector{folder / "w.npy"});
  EXPECT_ERROR(body("y = load(\"missing.npy\")"), "m.pf:2: load: ");
}

TEST_F(Parse, ErrorsGiveTheLineTheOpAndWhatCame) {
  const std::pair<const char*, const char*> cases[] = {
      {"y = unsqueeze(x, axis=[4])", "unsqueeze: the axis must be from -3 to 2, got 4"},
      {"y = x + [1., 2.]", "add: cannot broadcast [n, 4] with [2]"},
      {"y = i * 0.5", "multiply: the number 0.5 is no value of i32"},
      {"y = i * (n / 2.5)", "multiply: needs operands of one dtype"},
      {"y = softmax(x, axis=\"last\")", "softmax: axis must be int, got \"last\""},
      {"y = prim.add(x, i)", "prim.add: operand 1 of add must be i32"},
      {"y = prim.reduce(x, \"sum\", [0])", "prim.reduce: no elementwise primitive is called \"sum\""},
      {"y = prim.constant([1], [2], f32)", "prim.constant: f32[2] needs 2 values, got 1"},
      {"y = elided([9], f32)", "elided: the values of this f32[9] were left out"},
      {"y = floor_div(x, 2)", "floor_div: needs two or more integers or dims"},
      {"y, z = relu(x)", "relu: 2 names need as many results, got 1"},
      {"value = x  y = valeu + valu", "no value or dim is called valeu"},
      {"value = x  y = valu", "no value or dim is called valu; did you mean value?"},
      {"n = x", "n names a dim"},
      {"y = relu(x", "expected ',' or ')', got '}'"},
      {"y x", "expected '=', got 'x'"},
      {"y = x $ 2", "unexpected character '$'"},
      {"y = 1e", "1e is not a number"},
      {"y = 99999999999999999999", "the integer 99999999999999999999 does not fit"},
      {"y = \"open", "a string needs its closing"},
      {"y = \"\\q\"", "the escapes in a string are"},
      {"none = x", "expected a statement or '}', got 'none'"},
  };
  for (const auto& each : cases) {
    const int line = std::string_view(each.second).ends_with("got '}'") ? 3 : 2;
    EXPECT_ERROR(body(each.first), fmt::format("m.pf:{}: {}", line, each.second));
  }
}

TEST_F(Parse, HeadersAreChecked) {
  EXPECT_ERROR(parse(""), "m.pf:1: expected 'func', got the end of the file");
  EXPECT_ERROR(parse("version 2"), "expected version 1");
  EXPECT_ERROR(parse("func f(x: float[n]) -> (x) {}"), "expected a dtype");
  EXPECT_ERROR(parse("func f(x: f32[-1]) -> (x) {}"), "m.pf:1: the shape [-1] has a negative extent");
  EXPECT_ERROR(parse("func f(x: f32[1.5]) -> (x) {}"), "needs an integer or a dim, got 1.5");
  EXPECT_ERROR(parse("func f(x: f32[n - n]) -> (x) {}"), "no input's extent depends on the dim n");
  EXPECT_ERROR(parse("func f(x: f32[], x: f32[]) -> (x) {}"), "two inputs are called x");
  EXPECT_ERROR(parse("func f(x: f32[]) -> (x) where n in 1..2 {}"), "no input has a dim n");
  EXPECT_ERROR(body(""), "m.pf:1: the output y is never assigned");
  EXPECT_ERROR(body("z, y = squeeze(x)"), "y must be Tensor, got none");
}

TEST_F(Parse, AllUnknownOpsAreListedAtOnce) {
  const auto parse_typos = [&] { body("y = rsqr(x)\ny = frobnicate(rsqr(y))\ny = prim.dott(y, y)"); };
  EXPECT_THAT(parse_typos, testing::ThrowsMessage<Error>(testing::MatchesRegex(
                               ".*m.pf:2: unknown op rsqr; did you mean rsqrt\\?\n"
                               ".*m.pf:3: unknown op frobnicate\n"
                               ".*m.pf:4: unknown op prim.dott; did you mean prim.dot\\?")));
}

TEST_F(Parse, CallsOfFuncsAreChecked) {
  const auto call_with = [&](std::string_view types) {
    return parse(
        fmt::format("func g(a: f32[k, 2 * k], b: f32[k]) -> (c) where k in 0..8 {{\n c = squeeze(b, 3)\n}}\n"
                    "func f({}) -> (y) {{ y = g(b=v, a=u) }}",
                    types));
  };
  EXPECT_ERROR(call_with("u: f16[2, 4], v: f32[2]"), "m.pf:4: g: a must be f32 of rank 2, got f16[2, 4]");
  EXPECT_ERROR(call_with("u: f32[2, 5], v: f32[2]"), "m.pf:4: g: a must be f32[2, 4], got f32[2, 5]");
  EXPECT_ERROR(call_with("u: f32[9, 18], v: f32[9]"), "m.pf:4: g: the dim k must be in 0..8");
  EXPECT_ERROR(call_with("u: f32[2, 4], v: f32[2]"), "m.pf:4: g: " + (folder / "m.pf:2: squeeze: ").string());
}

TEST_F(Parse, ANameMeansOneOpThroughout) {
  const auto func = [](std::string_view name, std::string_view callee) {
    return fmt::format("func {}(x: f32[]) -> (y) {{ y = {}(x) }}\n", name, callee);
  };
  EXPECT_EQ(op_names(primitives(parse(func("relu", "abs") + func("f", "relu")))), "abs");
  EXPECT_EQ(op_names(parse(func("relu", "relu")).graph), "relu");
  EXPECT_ERROR(parse(func("relu", "relu") + func("f", "exp")), "would replace the op relu");
  EXPECT_ERROR(parse(func("g", "relu") + func("relu", "g") + func("f", "g")), "m.pf:2: the func relu would");
  EXPECT_ERROR(parse(func("g", "g") + func("f", "g")), "unknown op g; a func can call only those before it");
  EXPECT_ERROR(parse(func("g", "abs") + func("g", "exp") + func("f", "g")), "two funcs are called g");
}

TEST_F(Parse, DepthAndGrowthAreBounded) {
  for (const char* opening : {"(", "[", "-", "relu("}) {
    EXPECT_ERROR(body("y = " + repeated(opening, 100000)), "m.pf:2: expressions may nest");
  }
  EXPECT_EQ(value("y = 0" + repeated(" + 1", 100000)), Reals{100000});
  const auto tower = [&](std::string_view statement) {
    std::string source = "func f0(x: f32[]) -> (y) { y = -x }\n";
    for (int i = 1; i < 60; ++i) {
      source +=
          fmt::format("func f{}(x: f32[]) -> (y) {{ {} }}\n", i, fmt::format(fmt::runtime(statement), i - 1));
    }
    return parse(source);
  };
  EXPECT_ERROR(tower("y = f{0}(x)"), "calls of funcs may nest");
  EXPECT_ERROR(tower("y = f{0}(f{0}(x))"), "expand to more than");
}

TEST_F(Parse, CutOffAndDamagedFilesGiveErrorsWithALine) {
  const auto is_handled = [&](std::string_view source) {
    try {
      primitives(parse(source));
      return true;
    } catch (const Error& error) {
      return std::string_view(error.what()).starts_with((folder / "m.pf:").string());
    }
  };
  std::mt19937 random(1);
  for (size_t i = 0; i < block_source.size(); ++i) {
    EXPECT_TRUE(is_handled(block_source.substr(0, i))) << i;
    for (const char replacement :
         {'0', '-', ' ', block_source[random() % block_source.size()], static_cast<char>(random())}) {
      std::string damaged(block_source);
      damaged[i] = replacement;
      EXPECT_TRUE(is_handled(damaged)) << damaged;
    }
  }
}

}  // namespace
}  // namespace primfuse
