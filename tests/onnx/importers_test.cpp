#include <cmath>
#include <set>

#include "ir/saturating.h"
#include "tests/onnx/model_builder.h"

namespace primfuse {
namespace {

using saturating::highest;
using saturating::lowest;

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr std::nullopt_t none = std::nullopt;

/// One node, whose inputs are bound as constants.
struct Case {
  std::string op;
  int opset;
  std::vector<std::optional<Array>> inputs;
  Attributes attributes;
  /// The outputs as `rounded_text` gives them, between " | "; or "error: " and a part of the message.
  std::string expected;
  int outputs = 1;
};

Array f16(const std::vector<double>& values) { return array_of(DType::f16, {std::ssize(values)}, values); }
Array reals(const std::vector<double>& values) { return f32({std::ssize(values)}, values); }
Array real(double value) { return f32({}, {value}); }
Array integer(int64_t value) { return i64({}, {value}); }

const Array signs = reals({-2, 0, 3});
const Array halves = reals({-1.5, 0.5, 2.5});
const Array matrix = f32({2, 2}, {1, -2, 3, 4});
const Array left_bits = bools({4}, {0, 0, 1, 1});
const Array right_bits = bools({4}, {0, 1, 0, 1});
const Array logits = f32({1, 2, 2}, {0, 0, 0, std::log(5)});

// clang-format off
const std::vector<Case> arithmetic = {
    {"Add", 7, {counting({2, 1}), reals({10, 20})}, {}, "f32[2, 2] 10 20 11 21"},
    {"Add", 6, {counting({2, 2}), reals({10, 20})}, {{"broadcast", 1}, {"axis", 0}}, "f32[2, 2] 10 11 22 23"},
    {"Add", 6, {counting({2, 2}), reals({10, 20})}, {{"broadcast", 1}}, "f32[2, 2] 10 21 12 23"},
    {"Add", 14, {signs, ints({1, 2, 3})}, {}, "error: i64[3]"},
    {"Sub", 14, {real(1), signs}, {}, "f32[3] 3 1 -2"},
    {"Mul", 14, {signs, real(2)}, {}, "f32[3] -4 0 6"},
    {"Div", 14, {ints({-9, 9, 5}), ints({4, -4, 0})}, {}, "i64[3] -2 -2 0"},
    {"Pow", 7, {signs, real(3)}, {}, "f32[3] -8 0 27"},
    {"Pow", 12, {signs, integer(2)}, {}, "f32[3] 4 0 9"},
    {"Pow", 12, {real(-1), integer(16777217)}, {}, "f32[] -1"},
    {"Pow", 12, {ints({4, 10}), real(0.5)}, {}, "i64[2] 2 3"},
    {"Pow", 15, {ints({3}), i32({}, {39})}, {}, "i64[1] 4052555153018976267"},
    {"Mod", 10, {ints({-9, 9}), ints({4, -4})}, {}, "i64[2] 3 -3"},
    {"Mod", 10, {reals({-9.5, 9}), reals({4, -4})}, {{"fmod", 1}}, "f32[2] -1.5 1"},
    {"Max", 8, {signs, real(-1), reals({-5, nan, 0})}, {}, "f32[3] -1 nan 3"},
    {"Min", 8, {signs, real(1)}, {}, "f32[3] -2 0 1"},
    {"Sum", 6, {signs, signs, signs}, {}, "f32[3] -6 0 9"},
    {"Sum", 8, {signs, real(1)}, {}, "f32[3] -1 1 4"},
    {"Mean", 8, {f16({60000}), f16({40000, 60000})}, {}, "f16[2] 49984 60000"},
    {"Neg", 6, {halves}, {}, "f32[3] 1.5 -0.5 -2.5"},
    {"Abs", 6, {signs}, {}, "f32[3] 2 0 3"},
    {"Sign", 9, {signs}, {}, "f32[3] -1 0 1"},
    {"Floor", 6, {halves}, {}, "f32[3] -2 0 2"},
    {"Ceil", 6, {halves}, {}, "f32[3] -1 1 3"},
    {"Round", 11, {halves}, {}, "f32[3] -2 0 2"},
    {"Reciprocal", 6, {signs}, {}, "f32[3] -0.5 inf 0.33333"},
    {"Sqrt", 6, {reals({2, 9})}, {}, "f32[2] 1.4142 3"},
    {"Exp", 6, {real(1)}, {}, "f32[] 2.7183"},
    {"Log", 6, {real(2)}, {}, "f32[] 0.69315"},
    {"Tanh", 6, {real(1)}, {}, "f32[] 0.76159"},
    {"Erf", 9, {real(1)}, {}, "f32[] 0.8427"},
    {"Sin", 7, {real(1)}, {}, "f32[] 0.84147"},
    {"Cos", 7, {real(1)}, {}, "f32[] 0.5403"},
    {"BitCast", 26, {reals({1, -0.0})}, {{"to", 6}}, "i32[2] 1065353216 -2147483648"},
    {"BitCast", 26, {real(1)}, {{"to", 7}}, "error: cannot read the bits"},
    {"Cast", 19, {halves}, {{"to", 6}, {"saturate", 1}}, "i32[3] -1 0 2"},
    {"Cast", 19, {halves}, {{"to", 17}}, "error: got FLOAT8E4M3FN"},
    {"CastLike", 15, {ints({7}), f16({})}, {}, "f16[1] 7"},
};

const std::vector<Case> logic = {
    {"Equal", 11, {signs, real(0)}, {}, "bool[3] false true false"},
    {"Less", 9, {signs, real(0)}, {}, "bool[3] true false false"},
    {"Greater", 9, {signs, real(0)}, {}, "bool[3] false false true"},
    {"LessOrEqual", 12, {reals({nan, 0, 1}), real(0)}, {}, "bool[3] false true false"},
    {"GreaterOrEqual", 12, {reals({nan, 0, -1}), real(0)}, {}, "bool[3] false true false"},
    {"IsNaN", 9, {reals({nan, inf})}, {}, "bool[2] true false"},
    {"IsInf", 10, {reals({-inf, nan, inf})}, {}, "bool[3] true false true"},
    {"IsInf", 10, {reals({-inf, nan, inf})}, {{"detect_positive", 0}}, "bool[3] true false false"},
    {"IsInf", 10, {real(inf)}, {{"detect_positive", 0}, {"detect_negative", 0}}, "bool[] false"},
    {"Where", 9, {bools({2, 1}, {1, 0}), reals({1, 2}), real(9)}, {}, "f32[2, 2] 1 2 9 9"},
    {"And", 7, {left_bits, right_bits}, {}, "bool[4] false false false true"},
    {"Or", 7, {left_bits, right_bits}, {}, "bool[4] false true true true"},
    {"Xor", 7, {left_bits, right_bits}, {}, "bool[4] false true true false"},
    {"Not", 1, {left_bits}, {}, "bool[4] true true false false"},
    {"BitwiseAnd", 18, {integer(12), integer(10)}, {}, "i64[] 8"},
    {"BitwiseOr", 18, {integer(12), integer(10)}, {}, "i64[] 14"},
    {"BitwiseXor", 18, {integer(12), integer(10)}, {}, "i64[] 6"},
    {"BitwiseNot", 18, {integer(12)}, {}, "i64[] -13"},
    {"BitShift", 11, {integer(12), integer(2)}, {{"direction", "LEFT"}}, "i64[] 48"},
    {"BitShift", 11, {integer(12), integer(2)}, {{"direction", "RIGHT"}}, "i64[] 3"},
};

const std::vector<Case> activations = {
    {"Relu", 14, {signs}, {}, "f32[3] 0 0 3"},
    {"LeakyRelu", 6, {signs}, {}, "f32[3] -0.02 0 3"},
    {"Elu", 6, {signs}, {{"alpha", 2.0F}}, "f32[3] -1.7293 0 3"},
    {"Sigmoid", 13, {signs}, {}, "f32[3] 0.1192 0.5 0.95257"},
    {"HardSigmoid", 6, {signs}, {}, "f32[3] 0.1 0.5 1"},
    {"HardSwish", 14, {signs}, {}, "f32[3] -0.33333 0 3"},
    {"Softsign", 1, {signs}, {}, "f32[3] -0.66667 0 0.75"},
    {"Softplus", 1, {reals({-30, 0, 500})}, {}, "f32[3] 9.3576e-14 0.69315 500"},
    {"Gelu", 20, {real(1)}, {}, "f32[] 0.84134"},
    {"Gelu", 20, {real(1)}, {{"approximate", "tanh"}}, "f32[] 0.84119"},
    {"Gelu", 20, {real(1)}, {{"approximate", "fast"}}, "error: needs to be none or tanh, got \"fast\""},
    {"Softmax", 11, {logits}, {}, "f32[1, 2, 2] 0.125 0.125 0.125 0.625"},
    {"Softmax", 13, {logits}, {}, "f32[1, 2, 2] 0.5 0.5 0.16667 0.83333"},
    {"LogSoftmax", 11, {logits}, {}, "f32[1, 2, 2] -2.0794 -2.0794 -2.0794 -0.47"},
    {"LogSoftmax", 13, {logits}, {{"axis", 1}}, "f32[1, 2, 2] -0.69315 -1.7918 -0.69315 -0.18232"},
    {"Clip", 6, {signs}, {{"max", 1.0F}}, "f32[3] -2 0 1"},
    {"Clip", 11, {signs, none, real(1)}, {}, "f32[3] -2 0 1"},
    {"Clip", 13, {ints({-2, 9}), integer(5), integer(3)}, {}, "i64[2] 3 3"},
    {"Dropout", 6, {signs}, {{"is_test", 1}}, "f32[3] -2 0 3"},
    {"Dropout", 7, {real(4)}, {{"ratio", 0.9F}}, "f32[] 4 | f32[] 1", 2},
    {"Dropout", 10, {real(4)}, {}, "f32[] 4 | bool[] true", 2},
    {"Dropout", 13, {signs, real(0), bools({}, {1})}, {}, "f32[3] -2 0 3"},
    {"Dropout", 13, {signs, none, bools({}, {1})}, {}, "error: needs inference mode"},
};

const std::vector<Case> reductions = {
    {"ReduceSum", 11, {matrix}, {{"axes", Ints{-1}}}, "f32[2, 1] -1 7"},
    {"ReduceSum", 13, {i32({2}, {1, 2})}, {{"keepdims", 0}}, "i32[] 3"},
    {"ReduceSum", 13, {matrix, ints({})}, {{"noop_with_empty_axes", 1}}, "f32[2, 2] 1 -2 3 4"},
    {"ReduceSum", 13, {matrix}, {{"axes", Ints{0}}}, "error: does not take the attribute axes"},
    {"ReduceProd", 18, {matrix, ints({0})}, {}, "f32[1, 2] 3 -8"},
    {"ReduceMean", 13, {matrix}, {{"axes", Ints{0}}, {"keepdims", 0}}, "f32[2] 2 1"},
    {"ReduceMax", 18, {counting({2, 0}), ints({1})}, {}, "f32[2, 1] -inf -inf"},
    {"ReduceMin", 20, {left_bits}, {}, "bool[1] false"},
    {"ReduceL1", 18, {matrix}, {{"noop_with_empty_axes", 1}}, "f32[2, 2] 1 2 3 4"},
    {"ReduceL2", 13, {f16({300, 400})}, {}, "f16[1] 500"},
    {"ReduceL2", 13, {ints({3, 4})}, {}, "i64[1] 5"},
    {"ReduceSumSquare", 13, {matrix}, {}, "f32[1, 1] 30"},
    {"ReduceLogSum", 13, {matrix}, {}, "f32[1, 1] 1.7918"},
    {"ReduceLogSumExp", 18, {f32({3, 2}, {500, 500, -inf, -inf, inf, 0}), ints({1})}, {{"keepdims", 0}},
     "f32[3] 500.69 -inf inf"},
    {"ArgMax", 11, {matrix}, {}, "i64[1, 2] 1 1"},
    {"ArgMax", 12, {reals({5, 1, 5, 0})}, {{"select_last_index", 1}}, "i64[1] 2"},
    {"ArgMin", 12, {matrix}, {{"axis", -1}, {"keepdims", 0}}, "i64[2] 1 0"},
};

const std::vector<Case> layers = {
    {"MatMul", 13, {matrix, reals({1, 10})}, {}, "f32[2] -19 43"},
    {"Gemm", 11, {matrix, matrix}, {{"transA", 1}}, "f32[2, 2] 10 10 10 20"},
    {"Gemm", 6, {matrix, matrix, reals({1, 2})},
     {{"transB", 1}, {"alpha", 2.0F}, {"beta", 0.5F}, {"broadcast", 1}}, "f32[2, 2] 10.5 -9 -9.5 51"},
    {"Gemm", 13, {signs, matrix}, {}, "error: needs two matrices, got f32[3] and f32[2, 2]"},
    {"LayerNormalization", 17, {f32({1, 2}, {1, 5}), reals({2, 3}), real(1)}, {{"epsilon", 12.0F}},
     "f32[1, 2] 0 2.5 | f32[1, 1] 3 | f32[1, 1] 0.25", 3},
    {"LayerNormalization", 17, {f16({-3000, 3000}), f16({1, 1})}, {}, "f16[2] -1 1 | f32[1] 0", 2},
    {"RMSNormalization", 23, {reals({1, 7}), f16({5, 10})}, {{"epsilon", 0.0F}}, "f16[2] 1 14"},
};

const std::vector<Case> shapes = {
    {"Constant", 9, {}, {{"value", matrix}}, "f32[2, 2] 1 -2 3 4"},
    {"Constant", 12, {}, {{"value_int", 7}}, "i64[] 7"},
    {"Constant", 12, {}, {{"value_ints", Ints{7, 8}}}, "i64[2] 7 8"},
    {"Constant", 12, {}, {{"value_float", 0.5F}}, "f32[] 0.5"},
    {"Constant", 12, {}, {{"value_floats", std::vector{0.5F}}}, "f32[1] 0.5"},
    {"Constant", 12, {}, {{"value_string", "a"}}, "error: got STRING"},
    {"ConstantOfShape", 9, {ints({})}, {}, "f32[] 0"},
    {"ConstantOfShape", 9, {ints({2, 1})}, {{"value", i32({1}, {7})}}, "i32[2, 1] 7 7"},
    {"Range", 11, {integer(10), integer(4), integer(-4)}, {}, "i64[2] 10 6"},
    {"Range", 11, {real(0.5), real(1.1), real(0.25)}, {}, "f32[3] 0.5 0.75 1"},
    {"Range", 11, {real(3), real(1), real(0.5)}, {}, "f32[0]"},
    {"Range", 11, {real(0), real(inf), real(1)}, {}, "error: elements, got inf"},
    {"Range", 11, {integer(0), integer(1), integer(0)}, {}, "error: the delta cannot be 0"},
    {"Identity", 1, {signs}, {}, "f32[3] -2 0 3"},
    {"Size", 1, {counting({2, 3})}, {}, "i64[] 6"},
    {"Shape", 1, {counting({2, 3})}, {}, "i64[2] 2 3"},
    {"Shape", 15, {counting({2, 3, 4})}, {{"start", -2}, {"end", 9}}, "i64[2] 3 4"},
    {"Reshape", 5, {counting({2, 1, 2}), ints({0, -1})}, {}, "f32[2, 2] 0 1 2 3"},
    {"Reshape", 14, {counting({0, 3}), ints({3, 0})}, {{"allowzero", 1}}, "f32[3, 0]"},
    {"Reshape", 14, {matrix, reals({4})}, {}, "error: needs a vector of integers for the shape, got f32[1]"},
    {"Flatten", 11, {counting({1, 2, 2})}, {{"axis", -1}}, "f32[2, 2] 0 1 2 3"},
    {"Flatten", 1, {signs}, {}, "f32[3, 1] -2 0 3"},
    {"Expand", 8, {counting({2, 1}), ints({1, 1, 2})}, {}, "f32[1, 2, 2] 0 0 1 1"},
    {"Transpose", 1, {counting({1, 2, 2})}, {}, "f32[2, 2, 1] 0 2 1 3"},
    {"Transpose", 1, {counting({1, 2, 2})}, {{"perm", Ints{1, 0, 2}}}, "f32[2, 1, 2] 0 1 2 3"},
    {"Squeeze", 11, {counting({1, 2, 1})}, {{"axes", Ints{-1}}}, "f32[1, 2] 0 1"},
    {"Squeeze", 13, {counting({1, 2, 1})}, {}, "f32[2] 0 1"},
    {"Squeeze", 13, {counting({1, 2}), ints({1})}, {}, "error: axis 1 of f32[1, 2] to have the extent 1"},
    {"Unsqueeze", 11, {counting({2})}, {{"axes", Ints{2, 0}}}, "f32[1, 2, 1] 0 1"},
    {"Unsqueeze", 13, {counting({2, 0}), ints({-1, 0, -3})}, {}, "f32[1, 2, 1, 0, 1]"},
    {"Unsqueeze", 13, {signs, ints({2, -1})}, {}, "error: needs each axis once"},
};

const std::vector<Case> indexing = {
    {"Gather", 11, {matrix, integer(-1)}, {{"axis", 1}}, "f32[2] -2 4"},
    {"Concat", 11, {signs, reals({}), reals({9})}, {{"axis", -1}}, "f32[4] -2 0 3 9"},
    {"Slice", 1, {matrix}, {{"starts", Ints{1}}, {"ends", Ints{highest}}}, "f32[1, 2] 3 4"},
    {"Slice", 10, {counting({7}), ints({-1}), ints({lowest}), none, ints({-3})}, {}, "f32[3] 6 3 0"},
    {"Slice", 13, {counting({7}), ints({-99}), ints({lowest}), none, ints({-1})}, {}, "f32[1] 0"},
    {"Slice", 13, {matrix, i32({1}, {0}), i32({1}, {-1}), i32({1}, {-1})}, {}, "f32[2, 1] 1 3"},
    {"Slice", 13, {matrix, ints({0, 0}), ints({1})}, {}, "error: as many ends"},
    {"Split", 2, {signs}, {{"split", Ints{1, 2}}}, "f32[1] -2 | f32[2] 0 3", 2},
    {"Split", 13, {matrix}, {{"axis", -1}}, "f32[2, 1] 1 3 | f32[2, 1] -2 4", 2},
    {"Split", 13, {signs, ints({3, 0})}, {}, "f32[3] -2 0 3 | f32[0]", 2},
    {"Split", 13, {signs, ints({3})}, {}, "error: an extent for each of its 2 outputs", 2},
    {"Split", 18, {signs}, {{"num_outputs", 2}}, "f32[2] -2 0 | f32[1] 3", 2},
};

const Array channels = f32({1, 2, 2}, {1, 5, 0, 8});
const Array ones = reals({1, 1});
const Array zeros = reals({0, 0});

const std::vector<Case> norms = {
    {"BatchNormalization", 15, {channels, reals({2, 3}), f16({1, 0}), reals({3, 0}), reals({3, 15})},
     {{"epsilon", 1.0F}}, "f32[1, 2, 2] -1 3 0 6"},
    {"BatchNormalization", 15, {channels, ones, zeros, ones, zeros},
     {{"training_mode", 1}, {"momentum", 0.75F}}, "f32[1, 2, 2] -1 1 -1 1 | f32[2] 1.5 1.75 | f32[2] 1 4", 3},
    {"BatchNormalization", 9, {signs, reals({2}), reals({1}), reals({0}), reals({1})}, {{"epsilon", 0.0F}},
     "f32[3] -3 1 7"},
    {"BatchNormalization", 7, {channels, matrix, matrix, matrix, counting({2, 2})},
     {{"spatial", 0}, {"epsilon", 1.0F}}, "f32[1, 2, 2] 1 -11.899 -2.1962 12"},
    {"BatchNormalization", 6, {channels, ones, zeros, zeros, ones}, {}, "error: needs inference mode"},
    {"BatchNormalization", 9, {channels, signs, zeros, zeros, ones}, {}, "error: the scale needs an element"},
    {"InstanceNormalization", 6, {channels, reals({2, 3}), ones}, {}, "f32[1, 2, 2] -1 3 -2 4"},
    {"GroupNormalization", 18, {f32({1, 2}, {1, 9}), reals({2}), reals({1})}, {{"num_groups", 1}},
     "f32[1, 2] -1 3"},
    {"GroupNormalization", 21, {f32({1, 2}, {1, 9}), reals({2, 3}), ones}, {{"num_groups", 1}}, "f32[1, 2] -1 4"},
    {"GroupNormalization", 21, {channels, ones, ones}, {{"num_groups", 3}}, "error: must be a multiple of 3"},
    {"LpNormalization", 1, {f16({3000, 4000})}, {}, "f16[2] 0.6001 0.7998"},
    {"LpNormalization", 22, {f32({2, 2}, {0, -1, 0, 3})}, {{"p", 1}, {"axis", 0}}, "f32[2, 2] 0 -0.25 0 0.75"},
    {"MeanVarianceNormalization", 13, {channels}, {{"axes", Ints{2}}}, "f32[1, 2, 2] -1 1 -1 1"},
};

const std::vector<Case> nonlinearities = {
    {"PRelu", 6, {f32({1, 2, 2}, {-1, -1, -1, 1}), reals({2, 3})}, {}, "f32[1, 2, 2] -2 -2 -3 1"},
    {"PRelu", 16, {f32({1, 2, 2}, {-1, -1, -1, 1}), reals({2, 3})}, {}, "f32[1, 2, 2] -2 -3 -2 1"},
    {"Selu", 6, {signs}, {}, "f32[3] -1.5202 0 3.1521"},
    {"Celu", 12, {signs}, {{"alpha", 2.0F}}, "f32[3] -1.2642 0 3"},
    {"Mish", 18, {reals({-2, 500})}, {}, "f32[2] -0.2525 500"},
    {"Swish", 24, {real(1)}, {{"alpha", 2.0F}}, "f32[] 0.8808"},
    {"ThresholdedRelu", 10, {reals({1, 2, nan})}, {}, "f32[3] 0 2 0"},
    {"Shrink", 9, {ints({-5, 1, 5})}, {{"lambd", 1.5F}, {"bias", 1.5F}}, "i64[3] -3 0 3"},
    {"Tan", 7, {real(1)}, {}, "f32[] 1.5574"},
    {"Asin", 7, {reals({-1, 1e-30, 0.5, 2})}, {}, "f32[4] -1.5708 1e-30 0.5236 nan"},
    {"Acos", 7, {reals({-1, 0.5, 1, -2})}, {}, "f32[4] 3.1416 1.0472 0 nan"},
    {"Atan", 7, {reals({-inf, 0.4, 2, 3})}, {}, "f32[4] -1.5708 0.38051 1.1071 1.249"},
    {"Sinh", 9, {reals({1e-30, -1, 89, -inf})}, {}, "f32[4] 1e-30 -1.1752 2.2448e+38 -inf"},
    {"Cosh", 9, {reals({0, 1, -89})}, {}, "f32[3] 1 1.5431 2.2448e+38"},
    {"Asinh", 9, {reals({1e-30, 1, -1e30})}, {}, "f32[3] 1e-30 0.88137 -69.771"},
    {"Acosh", 9, {reals({1, 2, 1e30, -1e10})}, {}, "f32[4] 0 1.317 69.771 nan"},
    {"Atanh", 9, {reals({1e-30, 0.5, -1})}, {}, "f32[3] 1e-30 0.54931 -inf"},
    {"HannWindow", 17, {integer(4)}, {}, "f32[4] 0 0.5 1 0.5"},
    {"HammingWindow", 17, {integer(3)}, {{"periodic", 0}}, "f32[3] 0.086957 1 0.086957"},
    {"BlackmanWindow", 17, {integer(4)}, {{"output_datatype", 10}}, "f16[4] -0 0.34009 1 0.34009"},
};

const std::vector<Case> positions = {
    {"Tile", 13, {counting({2, 1}), ints({2, 2})}, {}, "f32[4, 2] 0 0 1 1 0 0 1 1"},
    {"Tile", 13, {matrix, ints({2})}, {}, "error: a count for each axis"},
    {"DepthToSpace", 13, {counting({1, 8, 1, 1})}, {{"blocksize", 2}}, "f32[1, 2, 2, 2] 0 2 4 6 1 3 5 7"},
    {"DepthToSpace", 13, {counting({1, 4, 1, 2})}, {{"blocksize", 2}, {"mode", "CRD"}},
     "f32[1, 1, 2, 4] 0 2 1 3 4 6 5 7"},
    {"SpaceToDepth", 13, {counting({1, 2, 2, 2})}, {{"blocksize", 2}}, "f32[1, 8, 1, 1] 0 4 1 5 2 6 3 7"},
    {"Trilu", 14, {matrix}, {}, "f32[2, 2] 1 -2 0 4"},
    {"Trilu", 14, {matrix, integer(-1)}, {{"upper", 0}}, "f32[2, 2] 0 0 3 0"},
    {"EyeLike", 9, {counting({2, 3})}, {{"k", 1}, {"dtype", 6}}, "i32[2, 3] 0 1 0 0 0 1"},
    {"OneHot", 9, {ints({-1, 1}), integer(2), reals({5, 7})}, {}, "f32[2, 2] 5 5 5 7"},
    {"OneHot", 11, {reals({-1, 0.5, 2}), real(2), ints({5, 7})}, {{"axis", 0}}, "i64[2, 3] 5 7 5 7 5 5"},
    {"Hardmax", 11, {logits}, {}, "f32[1, 2, 2] 0 0 0 1"},
    {"Hardmax", 13, {logits}, {}, "f32[1, 2, 2] 1 0 0 1"},
    {"GatherElements", 13, {matrix, i32({3, 1}, {-1, 0, 1})}, {}, "f32[3, 1] 3 1 3"},
    {"GatherElements", 13, {matrix, i64({1, 1}, {2})}, {{"axis", 1}}, "error: out of range"},
    {"GatherND", 13, {matrix, i64({2, 2}, {0, -1, 1, 0})}, {}, "f32[2] -2 3"},
    {"GatherND", 13, {counting({2, 2, 2}), i64({2, 1}, {1, 0})}, {{"batch_dims", 1}}, "f32[2, 2] 2 3 4 5"},
    {"GatherND", 13, {matrix, ints({0, 2})}, {}, "error: out of range"},
    {"ReverseSequence", 10, {counting({3, 2}), ints({3, 2})}, {}, "f32[3, 2] 4 3 2 1 0 5"},
    {"ReverseSequence", 10, {counting({2, 3}), ints({0, 2})}, {{"time_axis", 1}, {"batch_axis", 0}}, "f32[2, 3] 0 1 2 4 3 5"},
    {"ReverseSequence", 10, {counting({3, 2}), ints({4, 2})}, {}, "error: out of range"},
};

Array u8(Ints shape, const std::vector<double>& values) { return array_of(DType::u8, std::move(shape), values); }
Array i8(Ints shape, const std::vector<double>& values) { return array_of(DType::i8, std::move(shape), values); }
const Array codes = u8({2, 2}, {1, 2, 3, 255});

const std::vector<Case> quantization = {
    {"QuantizeLinear", 10, {reals({-9, 1, 3, 999}), real(2), u8({}, {1})}, {}, "u8[4] 0 1 3 255"},
    {"QuantizeLinear", 21, {signs, reals({2, 0.5})}, {{"axis", 0}, {"block_size", 2}, {"output_dtype", 3}},
     "i8[3] -1 0 6"},
    {"DequantizeLinear", 19, {codes, f16({1, 2}), u8({2}, {2, 0})}, {{"axis", 0}}, "f16[2, 2] -1 0 6 510"},
    {"DynamicQuantizeLinear", 11, {reals({-10, 5, 500})}, {}, "u8[3] 0 7 255 | f32[] 2 | u8[] 5", 3},
    {"DynamicQuantizeLinear", 11, {zeros}, {}, "u8[2] 0 0"},
    {"MatMulInteger", 10, {codes, codes, u8({2}, {2, 0})}, {}, "i32[2, 2] -1 -2 768 65031"},
    {"QLinearMatMul", 10, {codes, real(1), u8({}, {0}), codes, reals({1, 0.5}), u8({}, {1}), real(2), u8({}, {9})}, {},
     "u8[2, 2] 11 136 255 255"},
    {"QLinearMatMul", 21, {i8({1, 1}, {100}), real(1), i8({}, {0}), i8({1, 2}, {-2, 2}), real(1), i8({}, {0}), real(1), i8({}, {0})},
     {}, "i8[1, 2] -128 127"},
    {"ConvInteger", 10, {u8({1, 1, 2}, {0, 255}), u8({2, 1, 2}, {1, 2, 1, 2}), u8({}, {5}), u8({2}, {0, 2})},
     {{"pads", Ints{1, 0}}}, "i32[1, 2, 2] -10 495 0 5"},
    {"QLinearConv", 10, {u8({1, 1, 2}, {2, 200}), real(1), u8({}, {1}), i8({2, 1, 1}, {1, -1}), reals({4, 1}), i8({}, {0}),
                         real(2), u8({}, {9}), i32({2}, {0, 6})}, {}, "u8[1, 2, 2] 11 255 11 0"},
};

const Array tokens = f32({1, 1, 2, 1}, {2, 4});
const Array blanks = f32({1, 1, 2, 1}, {0, 0});

const std::vector<Case> networks = {
    {"NegativeLogLikelihoodLoss", 13, {matrix, ints({1, 0}), reals({1, 3})}, {}, "f32[] 0.75"},
    {"NegativeLogLikelihoodLoss", 13, {matrix, ints({-7, 1})}, {{"ignore_index", -7}, {"reduction", "none"}},
     "f32[2] 0 -4"},
    {"NegativeLogLikelihoodLoss", 13, {matrix, ints({-1, 1})}, {}, "error: out of range"},
    {"SoftmaxCrossEntropyLoss", 13, {logits, i64({1, 2}, {0, 1})}, {{"reduction", "sum"}},
     "f32[] 0.87547 | f32[1, 2, 2] -0.69315 -1.7918 -0.69315 -0.18232", 2},
    {"Attention", 23, {blanks, blanks, tokens}, {{"is_causal", 1}}, "f32[1, 1, 2, 1] 2 3"},
    {"Attention", 23, {blanks, blanks, blanks, none, blanks, tokens}, {{"is_causal", 1}},
     "f32[1, 1, 2, 1] 2 1.5 | f32[1, 1, 4, 1] 0 0 0 0 | f32[1, 1, 4, 1] 2 4 0 0", 3},
    {"Attention", 23, {f32({1, 1, 2}, {0, 1}), counting({1, 2, 1}), counting({1, 2, 1})},
     {{"q_num_heads", 2}, {"kv_num_heads", 1}, {"scale", 2.0F}}, "f32[1, 1, 2] 0.5 0.8808"},
    {"Attention", 24, {blanks, blanks, tokens, bools({2, 1}, {1, 1})}, {}, "f32[1, 1, 2, 1] 2 2"},
    {"Attention", 24, {blanks, blanks, tokens, none, none, none, ints({1})}, {}, "f32[1, 1, 2, 1] 2 2"},
    {"RotaryEmbedding", 23, {counting({1, 1, 1, 4}), f32({1, 1, 2}, {1, 0}), f32({1, 1, 2}, {0, 1})}, {},
     "f32[1, 1, 1, 4] 0 -3 2 1"},
    {"RotaryEmbedding", 23, {counting({1, 1, 4}), f32({2, 1}, {1, 0}), counting({2, 1}), i64({1, 1}, {1})},
     {{"num_heads", 1}, {"interleaved", 1}, {"rotary_embedding_dim", 2}}, "f32[1, 1, 4] -1 0 2 3"},
    {"Einsum", 12, {matrix, matrix, reals({1, 10})}, {{"equation", "ij, kj, k -> i"}}, "f32[2] -45 245"},
    {"Einsum", 12, {matrix}, {{"equation", "ba"}}, "f32[2, 2] 1 3 -2 4"},
    {"Einsum", 12, {matrix}, {{"equation", "ii"}}, "f32[] 5"},
    {"Einsum", 12, {counting({2, 1, 2}), matrix}, {{"equation", "...i,...i"}}, "f32[2, 2] -2 4 -4 18"},
    {"Einsum", 12, {ints({1, 2}), ints({3, 4})}, {{"equation", "i,j->ji"}}, "i64[2, 2] 3 6 4 8"},
    {"Einsum", 12, {matrix}, {{"equation", "i->i"}}, "error: does not fit f32[2, 2]"},
    {"Einsum", 12, {matrix}, {{"equation", "ij->k"}}, "error: needs distinct letters"},
};
const Array line = counting({1, 1, 4});
const Ints two = {2};

const std::vector<Case> spatial = {
    {"Pad", 2, {signs}, {{"pads", Ints{1, -1}}, {"value", 7.0F}}, "f32[3] 7 -2 0"},
    {"Pad", 11, {signs, ints({2, 1})}, {{"mode", "reflect"}}, "f32[6] 3 0 -2 0 3 0"},
    {"Pad", 18, {matrix, ints({1, 0}), none, ints({-1})}, {{"mode", "edge"}}, "f32[2, 3] 1 1 -2 3 3 4"},
    {"Pad", 19, {signs, ints({1, 4})}, {{"mode", "wrap"}}, "f32[8] 3 -2 0 3 -2 0 3 -2"},
    {"Conv", 11, {line, f32({1, 1, 2}, {1, 10}), reals({100})}, {}, "f32[1, 1, 3] 110 121 132"},
    {"Conv", 11, {line, f32({2, 1, 2}, {1, 10, 1, 0})}, {{"auto_pad", "SAME_LOWER"}}, "f32[1, 2, 4] 0 10 21 32 0 0 1 2"},
    {"Conv", 11, {line, f32({1, 2, 1}, {1, 10})}, {}, "error: cannot convolve"},
    {"ConvTranspose", 11, {f32({1, 1, 2}, {1, 2}), f32({1, 1, 3}, {1, 10, 100})}, {{"strides", two}}, "f32[1, 1, 5] 1 10 102 20 200"},
    {"MaxPool", 12, {line}, {{"kernel_shape", Ints{3}}, {"strides", two}, {"ceil_mode", 1}}, "f32[1, 1, 2] 2 3 | i64[1, 1, 2] 2 3", 2},
    {"MaxPool", 12, {line}, {{"kernel_shape", two}, {"strides", Ints{0}}}, "error: positive"},
    {"AveragePool", 11, {line}, {{"kernel_shape", two}, {"pads", Ints{0, 1}}}, "f32[1, 1, 4] 0.5 1.5 2.5 3"},
    {"AveragePool", 11, {line}, {{"kernel_shape", two}, {"pads", Ints{0, 1}}, {"count_include_pad", 1}}, "f32[1, 1, 4] 0.5 1.5 2.5 1.5"},
    {"LpPool", 18, {f32({1, 1, 2}, {3, -4})}, {{"kernel_shape", two}}, "f32[1, 1, 1] 5"},
    {"GlobalAveragePool", 6, {line}, {}, "f32[1, 1, 1] 1.5"},
    {"Upsample", 7, {signs}, {{"scales", std::vector<float>{2}}}, "f32[6] -2 -2 0 0 3 3"},
    {"Resize", 10, {reals({0, 4}), reals({2})}, {{"mode", "linear"}}, "f32[4] 0 2 4 4"},
    {"Resize", 13, {reals({0, 4}), none, reals({2})}, {{"mode", "linear"}}, "f32[4] 0 1 3 4"},
    {"Resize", 13, {reals({0, 4}), none, none, ints({3})}, {{"mode", "linear"}, {"coordinate_transformation_mode", "align_corners"}}, "f32[3] 0 2 4"},
    {"Resize", 18, {reals({0, 8, 0, 0}), none, reals({0.5})}, {{"mode", "linear"}, {"antialias", 1}}, "f32[2] 3 1"},
    {"Resize", 13, {signs}, {}, "error: either scales or sizes"},
    {"GlobalMaxPool", 6, {line}, {}, "f32[1, 1, 1] 3"},
    {"GlobalLpPool", 6, {f32({1, 1, 2}, {3, -4})}, {{"p", 1}}, "f32[1, 1, 1] 7"},
    {"Upsample", 6, {counting({1, 1, 1, 2})}, {{"height_scale", 1.0F}, {"width_scale", 2.0F}}, "f32[1, 1, 1, 4] 0 0 1 1"},
    {"LRN", 13, {f32({1, 3}, {1, 2, 3})}, {{"size", 2}, {"alpha", 2.0F}, {"beta", 1.0F}}, "f32[1, 3] 0.16667 0.14286 0.3"},
    {"CenterCropPad", 18, {counting({4, 1}), ints({1, 4})}, {}, "f32[1, 4] 0 1 0 0"},
    {"CenterCropPad", 18, {signs, ints({-1})}, {}, "error: negative"},
    {"Col2Im", 18, {counting({1, 2, 3}), ints({4}), ints({2})}, {}, "f32[1, 1, 4] 0 4 6 5"},
    {"Col2Im", 18, {counting({1, 2, 3}), ints({5}), ints({2})}, {}, "error: has 4 windows"},
};

const Array pair = f32({1, 1, 1, 2}, {10, 20});
const Array grid = f32({1, 1, 3, 2}, {0, 0, 1, 0, -2.5, 0});

const std::vector<Case> sampling = {
    {"GridSample", 16, {pair, grid}, {{"mode", "bilinear"}}, "f32[1, 1, 1, 3] 15 10 0"},
    {"GridSample", 20, {pair, grid}, {{"padding_mode", "border"}}, "f32[1, 1, 1, 3] 15 20 10"},
    {"GridSample", 20, {pair, grid}, {{"padding_mode", "reflection"}, {"mode", "nearest"}}, "f32[1, 1, 1, 3] 10 20 20"},
    {"GridSample", 20, {pair, grid}, {{"padding_mode", "reflection"}, {"align_corners", 1}}, "f32[1, 1, 1, 3] 15 20 17.5"},
    {"GridSample", 20, {f32({1, 1, 2}, {inf, inf}), f32({1, 1, 1}, {9})}, {{"mode", "cubic"}}, "f32[1, 1, 1] 0"},
    {"GridSample", 20, {pair, counting({1, 1, 1, 3})}, {}, "error: needs 2 coordinates"},
    {"AffineGrid", 20, {f32({1, 2, 3}, {2, 0, 10, 0, 1, 5}), ints({1, 3, 1, 2})}, {}, "f32[1, 1, 2, 2] 9 5 11 5"},
    {"AffineGrid", 20, {f32({1, 2, 3}, {2, 0, 10, 0, 1, 5}), ints({1, 3, 1, 2})}, {{"align_corners", 1}}, "f32[1, 1, 2, 2] 8 5 12 5"},
    {"DeformConv", 19, {line, f32({1, 1, 2}, {1, 10}), f32({1, 2, 2}, {0.5, 0, 0, 0.5})}, {{"strides", two}}, "f32[1, 1, 2] 10.5 17"},
    {"DeformConv", 19, {line, f32({1, 1, 2}, {1, 10}), line}, {}, "error: needs offsets or a mask of [1, 2, 3]"},
};

const std::vector<Case> boxes = {
    {"RoiAlign", 10, {pair, f32({1, 4}, {0, 0, 2, 0}), ints({0})}, {{"sampling_ratio", 2}, {"spatial_scale", 0.5F}}, "f32[1, 1, 1, 1] 15"},
    {"RoiAlign", 16, {pair, f32({1, 4}, {0.5, 0, 1.5, 1}), ints({0})}, {{"sampling_ratio", 2}, {"mode", "max"}}, "f32[1, 1, 1, 1] 15"},
    {"RoiAlign", 16, {pair, f32({1, 4}, {0, 0, 1, 1}), ints({1})}, {{"sampling_ratio", 1}}, "error: out of range"},
    {"MaxRoiPool", 6, {pair, counting({1, 5})}, {{"pooled_shape", Ints{2, 0}}}, "error: bins along a side"},
};

const std::vector<Case> ordered = {
    {"CumSum", 11, {matrix, integer(-1)}, {}, "f32[2, 2] 1 -1 3 7"},
    {"CumSum", 14, {signs, integer(0)}, {{"exclusive", 1}, {"reverse", 1}}, "f32[3] 3 3 0"},
    {"CumProd", 26, {matrix, integer(0)}, {}, "f32[2, 2] 1 -2 3 -8"},
    {"TopK", 6, {signs}, {{"k", 2}}, "f32[2] 3 0 | i64[2] 2 1", 2},
    {"TopK", 11, {ints({5, 1, 1}), ints({2})}, {{"largest", 0}, {"sorted", 0}}, "i64[2] 1 1 | i64[2] 1 2", 2},
    {"Det", 11, {f32({3, 3}, {2, 0, 1, 1, 3, 2, 1, 1, 4})}, {}, "f32[] 18"},
    {"Det", 11, {counting({2, 3})}, {}, "error: needs square matrices"},
};

const std::vector<Case> scatters = {
    {"Scatter", 9, {signs, ints({-1, 0}), reals({7, 8})}, {}, "f32[3] 8 0 7"},
    {"ScatterElements", 18, {matrix, i64({1, 2}, {1, 1}), f32({1, 2}, {5, 2})}, {{"axis", 1}, {"reduction", "max"}}, "f32[2, 2] 1 5 3 4"},
    {"ScatterND", 16, {matrix, i64({2, 1}, {1, 1}), matrix}, {{"reduction", "mul"}}, "f32[2, 2] 1 -2 9 -32"},
    {"TensorScatter", 24, {counting({2, 3}), matrix}, {{"axis", 1}}, "f32[2, 3] 1 -2 2 3 4 5"},
    {"TensorScatter", 24, {counting({2, 3}), matrix, ints({2, 4})}, {{"axis", 1}, {"mode", "circular"}}, "f32[2, 3] -2 1 1 3 3 4"},
    {"TensorScatter", 24, {counting({2, 3}), matrix, ints({2, 0})}, {{"axis", 1}}, "error: out of range"},
    {"MaxUnpool", 9, {f32({1, 1, 2}, {5, 6}), i64({1, 1, 2}, {1, 2})}, {{"kernel_shape", two}, {"strides", two}}, "f32[1, 1, 4] 0 5 6 0"},
    {"MaxUnpool", 11, {f32({1, 1, 2}, {5, 6}), i64({1, 1, 2}, {1, 2}), ints({1, 1, 5})}, {{"kernel_shape", two}, {"strides", two}}, "error: ambiguous"},
};

const Array ramp = counting({1, 4, 1});

const std::vector<Case> spectra = {
    {"DFT", 17, {ramp}, {}, "f32[1, 4, 2] 6 0 -2 2 -2 0 -2 -2"},
    {"DFT", 20, {ramp, integer(2)}, {{"inverse", 1}}, "f32[1, 2, 2] 0.5 0 -0.5 0"},
    {"DFT", 20, {f32({3, 2}, {6, 0, -2, 2, -2, 0})}, {{"inverse", 1}, {"onesided", 1}}, "f32[4, 1] 0 1 2 3"},
    {"DFT", 20, {ramp, none, integer(-1)}, {}, "error: holds the parts"},
    {"STFT", 17, {ramp, integer(2), reals({1, 10})}, {}, "f32[1, 2, 2, 2] 10 0 -10 0 32 0 -28 0"},
    {"STFT", 17, {ramp, integer(1), none, integer(5)}, {}, "error: does not fit"},
    {"MelWeightMatrix", 17, {integer(1), integer(8), integer(2700), real(0), real(4900)}, {}, "f32[5, 1] 0 0.5 1 0.8 0.6"},
};
// clang-format on

std::vector<Case> all_cases() {
  std::vector<Case> all;
  for (const auto* family : {&arithmetic, &logic, &activations, &reductions, &layers, &shapes, &indexing,
                             &spatial, &norms, &nonlinearities, &positions, &quantization, &networks,
                             &sampling, &spectra, &boxes, &ordered, &scatters}) {
    all.insert(all.end(), family->begin(), family->end());
  }
  return all;
}

std::string outputs_of(const Case& test) {
  ModelBuilder model(test.opset);
  Bindings bindings;
  Names inputs, outputs;
  for (const std::optional<Array>& value : test.inputs) {
    inputs.push_back(value ? fmt::format("x{}", inputs.size()) : "");
    if (!value) continue;
    model.input(inputs.back(), value->type());
    bindings.constants.emplace(inputs.back(), *value);
  }
  for (int i = 0; i < test.outputs; ++i) model.output(outputs.emplace_back(fmt::format("y{}", i)));
  model.node(test.op, inputs, outputs, test.attributes);

  Names texts;
  for (const Array& value : model.evaluate(bindings)) texts.push_back(rounded_text(value));
  return joined(texts, " | ");
}

class Importer : public testing::TestWithParam<Case> {};

TEST_P(Importer, FollowsTheOperatorText) {
  const Case& test = GetParam();
  constexpr std::string_view marker = "error: ";
  if (test.expected.starts_with(marker)) {
    EXPECT_THAT(error_of([&] { outputs_of(test); }), testing::HasSubstr(test.expected.substr(marker.size())));
  } else {
    EXPECT_EQ(outputs_of(test), test.expected);
  }
}

INSTANTIATE_TEST_SUITE_P(Ops, Importer, testing::ValuesIn(all_cases()), [](const auto& row) {
  return fmt::format("{}_v{}_row{}", row.param.op, row.param.opset, row.index);
});

TEST(Importers, EachHasACase) {
  // These become regions, which need a compiled library: control_flow_test.py has them.
  std::set<std::string> tested = {"GRU", "If", "LSTM", "Loop", "RNN", "Scan"};
  std::set<std::string> listed;
  for (const Case& test : all_cases()) tested.insert(test.op);
  for (const ImportableOp& op : importable_onnx_ops()) listed.insert(op.name);
  EXPECT_THAT(tested, testing::ContainerEq(listed));
}

}  // namespace
}  // namespace primfuse
