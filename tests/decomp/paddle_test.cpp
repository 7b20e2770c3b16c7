// What Paddle's conventions ask of the rules, and the mistakes that Paddle's own rules have made.

#include <cmath>
#include <limits>

#include "decomp/decompose.h"
#include "decomp/ops.h"
#include "tests/ir/helpers.h"

namespace primfuse {
namespace {

using enum DType;
using std::nullopt;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::IsNan;

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr double largest_f32 = std::numeric_limits<float>::max();

std::string type_of(Tensor x) { return to_text(x.type()); }

std::string types_of(const Graph::Results& results) {
  std::vector<std::string> types;
  for (const auto& slot : results) types.push_back(slot ? type_of(*slot) : "none");
  return joined(types, " ");
}

class PaddleRule : public GraphTest {
 protected:
  /// The elements of a composite's result.
  Reals run(Tensor y, const std::vector<Array>& inputs = {}) const {
    Graph copy = graph;
    copy.output("y", {copy, y.id()});
    return elements(evaluate_graph(decompose(copy, standard_rules()), inputs)[0]);
  }
};

TEST_F(PaddleRule, InPlaceFormsAreTheirPlainRules) {
  for (const Rule* rule : standard_rules().list()) {
    if (!rule->name.ends_with('_')) continue;
    Rule plain = *standard_rules().find(rule->name.substr(0, rule->name.size() - 1));
    plain.name = rule->name;
    EXPECT_EQ(plain.signature(), rule->signature());
  }
  EXPECT_NE(standard_rules().find("batch_norm_"), nullptr);
  EXPECT_EQ(run(call("sqrt_", vector({4, 2.25}))), (Reals{2, 1.5}));
  EXPECT_EQ(call("sqrt_", vector({4, 9})).data(), (Shape{2, 3}));
}

TEST_F(PaddleRule, SelectedRowsKeepTheirRows) {
  for (const char* rule : {"sqrt_sr", "sqrt_sr_"}) {
    const Graph::Results results = call_all(rule, vector({7, 4}, i64), constant({2, 1}, {4, 9}));
    EXPECT_EQ(run(*results[0]), (Reals{7, 4}));
    EXPECT_EQ(run(*results[1]), (Reals{2, 3}));
  }
  EXPECT_ERROR(call("sqrt_sr", vector({7}, i64), input({2, n})), "needs values for each of the rows i64[1]");
}

TEST_F(PaddleRule, ExtraResultsHavePaddlesTypes) {
  const Tensor x = input({n, 6, m, 6}, f16);
  const Tensor c = input({6});
  EXPECT_EQ(types_of(call_all("batch_norm", x, c, c)), "f16[n, 6, m, 6] f32[6] f32[6] none none none");
  EXPECT_EQ(types_of(call_all("batch_norm", x, c, c, arg("is_test") = false)),
            "f16[n, 6, m, 6] f32[6] f32[6] f32[6] f32[6] none");
  EXPECT_EQ(types_of(call_all("instance_norm", x)), "f16[n, 6, m, 6] f32[6 * n] f32[6 * n]");
  EXPECT_EQ(types_of(call_all("group_norm", x, arg("groups") = 3, arg("data_format") = "NHWC")),
            "f16[n, 6, m, 6] f32[n, 3] f32[n, 3]");
  EXPECT_EQ(types_of(call_all("dropout", x)), "f16[n, 6, m, 6] u8[n, 6, m, 6]");
  EXPECT_EQ(types_of(call_all("flatten", x, 1, 2)), "f16[n, 6 * m, 6] none");
  EXPECT_EQ(types_of(call_all("huber_loss", c, c)), "f32[6] f32[6]");
  EXPECT_EQ(type_of(call("numel", x)), "i64[]");
  EXPECT_EQ(type_of(call("squared_l2_norm", x)), "f16[1]");
  EXPECT_EQ(checks(), "");
}

TEST_F(PaddleRule, BatchNormChoosesItsStatisticsByThreeFlags) {
  const auto first = [&](bool is_test, bool use_global_stats, bool trainable_statistics) {
    return run(call("batch_norm", constant({2, 1}, {3, 5}), vector({0}), vector({1}), nullopt, nullopt,
                    is_test, 0.9, 0, "NCHW", use_global_stats, trainable_statistics))[0];
  };
  EXPECT_EQ(first(true, false, false), 3);
  EXPECT_EQ(first(false, true, true), 3);
  EXPECT_EQ(first(true, false, true), -1);
  EXPECT_EQ(first(false, false, false), -1);
}

TEST_F(PaddleRule, NumbersMayArriveAsVectorsOfOneElement) {
  const Tensor low = vector({-largest_f32});
  const Tensor high = vector({largest_f32});
  EXPECT_EQ(run(call("clip", vector({-65504, 9}, f16), low, vector({2}))), (Reals{-65504, 2}));
  EXPECT_EQ(run(call("clip", vector({-9, 2147483647}, i32), vector({-1.5}), high)), (Reals{-1, 2147483647}));
  EXPECT_EQ(run(call("clip", vector({-128, 127}, i8), -largest_f32, largest_f32)), (Reals{-128, 127}));
  EXPECT_EQ(type_of(call("full_like", constant({}, {0}, i64), vector({2.5}, f64), nullopt)), "i64[]");
  EXPECT_EQ(type_of(call("one_hot", vector({0, 1}, i64), vector({3}, i32))), "f32[2, 3]");
  EXPECT_EQ(type_of(call("eye", vector({2}), vector({3}), nullopt)), "f32[2, 3]");
  EXPECT_EQ(type_of(call("eye", vector({2}, f16), arg("dtype") = f16)), "f16[2, 2]");
  EXPECT_EQ(run(call("dropout", vector({4}), nullopt, vector({0.25}), true)), Reals{3});
}

TEST_F(PaddleRule, BoundsAndFillValuesMayBeRunTimeData) {
  const Tensor number = input({1}, f64);
  const Tensor x = vector({1, 5}, f16);
  EXPECT_EQ(run(call("clip", x, number), {array_of(f64, {1}, {2})}), (Reals{2, 5}));
  EXPECT_EQ(run(call("full_like", x, number), {array_of(f64, {1}, {2})}), (Reals{2, 2}));
}

TEST_F(PaddleRule, ZeroDimensionalTensorsStaySo) {
  const Tensor x = constant({}, {0.5});
  for (const auto& [y, value] : {std::pair(call("p_norm", -x), 0.5),
                                 {call("mean_all", x), 0.5},
                                 {call("any", x), 1.0},
                                 {call("numel", x), 1.0},
                                 {call("heaviside", x, x), 1.0},
                                 {call("lerp", x, x * 3, x), 1.0},
                                 {call("huber_loss", x, x * 2), 0.125},
                                 {call("bce_loss", x, x), std::log(2.0)},
                                 {call("kldiv_loss", x, x * 2, "batchmean"), -0.5},
                                 {call("relu6", x), 0.5}}) {
    EXPECT_EQ(y.rank(), 0);
    EXPECT_THAT(run(y), ElementsAre(DoubleNear(value, 1e-7)));
  }
  EXPECT_EQ(run(call("diag", x, 1, 7)), (Reals{7, 0.5, 7, 7}));
  EXPECT_EQ(type_of(call("meshgrid", Tensors{x, vector({1, 2})})), "f32[1, 2]");
  EXPECT_EQ(run(call("one_hot", constant({}, {1}, i64), 3)), (Reals{0, 1, 0}));
}

TEST_F(PaddleRule, EdgesHold) {
  EXPECT_THAT(elements(heaviside(vector({not_a_number, -0.0, -inf}), 7)), ElementsAre(IsNan(), 7, 0));
  EXPECT_EQ(elements(lerp(vector({1e20, 1}), vector({1, 1e20}), vector({1, 0}))), (Reals{1, 1}));
  EXPECT_EQ(elements(bce_loss(vector({0, 1, 1}), vector({1, 0, 1}))), (Reals{100, 100, 0}));
  const Tensor two = constant({1, 1}, {2});
  EXPECT_EQ(elements(addmm(vector({not_a_number}), two, two, 0)), Reals{4});
  EXPECT_EQ(run(call("sigmoid_cross_entropy_with_logits", vector({1}), vector({-100}), nullopt, true)),
            Reals{0});
  EXPECT_EQ(run(call("instance_norm", constant({1, 2}, {3, 4}), nullopt, vector({5, 6}))), (Reals{5, 6}));
}

TEST_F(PaddleRule, BadOperandsSayWhatWasNeeded) {
  const Tensor x = input({n, 6, 4});
  EXPECT_ERROR(call("group_norm", x), "groups must be given");
  EXPECT_ERROR(call("group_norm", x, arg("groups") = 4), "must be a multiple of 4");
  EXPECT_ERROR(call("batch_norm", x, input({4}), input({4})), "the mean needs an element for each channel");
  EXPECT_ERROR(call("batch_norm", x, input({6}), input({6}), arg("data_format") = "HW"), "got \"HW\"");
  EXPECT_ERROR(call("bce_loss", x, input({4})), "the label must have the shape of f32[n, 6, 4]");
  EXPECT_ERROR(call("kldiv_loss", x, x, "max"), "got \"max\"");
  EXPECT_ERROR(call("bmm", input({1, 2, 2}), input({3, 2, 2})), "two batches of as many matrices");
  EXPECT_ERROR(call("embedding", x, input({3, 2})), "the index must hold integers");
  EXPECT_ERROR(call("unbind", x), "pin it with --dim");
  EXPECT_ERROR(call("unstack", x, 1, 5), "num must be the extent of axis 1");
  EXPECT_EQ(types_of(call_all("unstack", x, 0, 2)), "f32[6, 4] f32[6, 4]");
  EXPECT_EQ(checks(), "n == 2");
}

using PaddleDefect = PaddleRule;

TEST_F(PaddleDefect, InfiniteNormsTakeMagnitudes) {
  EXPECT_EQ(run(call("p_norm", vector({-3, 1}), inf)), Reals{3});
  EXPECT_EQ(run(call("p_norm", vector({-3, 1}), -inf)), Reals{1});
}

TEST_F(PaddleDefect, ClipKeepsNaN) {
  EXPECT_THAT(run(call("clip", vector({not_a_number}), vector({0}), vector({1}))), ElementsAre(IsNan()));
}

TEST_F(PaddleDefect, GroupNormSurvivesALargeMean) {
  EXPECT_EQ(run(*call_all("group_norm", constant({1, 1, 2}, {10000, 10001}), arg("groups") = 1)[2]),
            Reals{0.25});
}

TEST_F(PaddleDefect, AnyDoesNotCancel) { EXPECT_EQ(run(call("any", vector({1, -1}, i32))), Reals{1}); }

TEST_F(PaddleDefect, ADiagonalOutsideTheMatrixIsEmpty) {
  for (const int offset : {2, 5, -3, std::numeric_limits<int>::min()}) {
    EXPECT_EQ(type_of(call("diag", input({3, 2}), offset)), "f32[0]");
  }
}

// The numbers are those of pull requests to PaddlePaddle/Paddle.
using PaddleBug = PaddleRule;

TEST_F(PaddleBug, MeanOfNothing71961) {
  const Tensor x = constant({2, 0, 4}, {});
  EXPECT_THAT(run(call("mean", x, 1)), testing::AllOf(testing::SizeIs(8), testing::Each(IsNan())));
  EXPECT_EQ(type_of(call("mean", x, -1)), "f32[2, 0]");
}

TEST_F(PaddleBug, OddNormOfANegativeElement71218) {
  EXPECT_THAT(run(call("p_norm", vector({-1, 2}), 3)), ElementsAre(DoubleNear(std::cbrt(9), 1e-6)));
}

TEST_F(PaddleBug, ShapeOfLayerNormsMean60303) {
  EXPECT_EQ(type_of(*call_all("layer_norm", input({2, 3, 4}), arg("begin_norm_axis") = 2)[1]), "f32[2, 3]");
}

TEST_F(PaddleBug, ClipOfAScalar65115) {
  const Tensor y = call("clip", constant({}, {5}), vector({0}), vector({1}));
  EXPECT_EQ(type_of(y), "f32[]");
  EXPECT_EQ(run(y), Reals{1});
}

TEST_F(PaddleBug, DtypesOfGroupNorm54580) {
  EXPECT_EQ(types_of(call_all("group_norm", input({2, 4, 3}, bf16), arg("groups") = 2)),
            "bf16[2, 4, 3] f32[2, 2] f32[2, 2]");
}

TEST_F(PaddleBug, DataThroughAUnaryOp66880) {
  const Tensor y = call("exp", vector({2, 3}));
  EXPECT_EQ(y.shape(), Shape{2});
  EXPECT_FALSE(y.data());
}

TEST_F(PaddleBug, ReshapeWithAZero65185) {
  EXPECT_EQ(type_of(call("reshape", input({n, 4, 6}), Ints{0, -1})), "f32[n, 24]");
}

TEST_F(PaddleBug, SliceWithANegativeEnd66745) {
  const Dim extent = Dim::symbol("s", {1, 100});
  EXPECT_EQ(call("slice", input({extent}), 0, 0, -1).dim(0), extent - 1);
  EXPECT_EQ(evaluate(call("slice", input({n}), 0, 0, -1).dim(0), {{"n", 0}}), 0);
}

TEST_F(PaddleBug, SqueezeOfAWideAxis69647) {
  EXPECT_EQ(type_of(call("squeeze", input({n, 3}), 1)), "f32[n, 3]");
}

TEST_F(PaddleBug, HalvingDoesNotCancelDoubling70376) {
  const Tensor size = call("multiply", call("divide", call("shape", input({n})), 2), 2);
  EXPECT_EQ(evaluate(size.data().value()[0], {{"n", 5}}), 4);
}

}  // namespace
}  // namespace primfuse
