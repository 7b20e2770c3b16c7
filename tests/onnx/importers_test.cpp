#include <cmath>
#include <set>

#include "frontends/files.h"
#include "ir/saturating.h"
#include "tests/onnx/importer_case.h"

namespace primfuse::importer_table {
namespace {

using saturating::highest;
using saturating::lowest;

const Array halves = reals({-1.5, 0.5, 2.5});
const Array left_bits = bools({4}, {0, 0, 1, 1});
const Array right_bits = bools({4}, {0, 1, 0, 1});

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
    {"Expm1", 29, {real(1e-8)}, {}, "f32[] 1e-08"},
    {"Log1p", 29, {reals({1e-8, -1})}, {}, "f32[2] 1e-08 -inf"},
    {"Mod", 28, {reals({-9.5, 0, -8, 3}), reals({4, -4, 4, -inf})}, {}, "f32[4] 2.5 -0 0 -inf"},
    {"BitShift", 28, {i32({3}, {-8, -8, 8}), i32({3}, {1, 32, -1})}, {{"direction", "RIGHT"}}, "i32[3] -4 -1 0"},
    {"Tanh", 6, {real(1)}, {}, "f32[] 0.76159"},
    {"Erf", 9, {real(1)}, {}, "f32[] 0.8427"},
    {"Sin", 7, {real(1)}, {}, "f32[] 0.84147"},
    {"Cos", 7, {real(1)}, {}, "f32[] 0.5403"},
    {"BitCast", 26, {reals({1, -0.0})}, {{"to", 6}}, "i32[2] 1065353216 -2147483648"},
    {"BitCast", 26, {real(1)}, {{"to", 7}}, "error: cannot read the bits"},
    {"Cast", 19, {halves}, {{"to", 6}, {"saturate", 1}}, "i32[3] -1 0 2"},
    {"Cast", 19, {halves}, {{"to", 17}}, "error: cannot take FLOAT8E4M3FN as the output"},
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
    {"SwiGLU", 28, {reals({1}), reals({10})}, {{"alpha", 2.0F}}, "f32[1] 8.808"},
    {"GeGLU", 29, {reals({1}), reals({10})}, {}, "f32[1] 8.4134"},
    {"GeGLU", 29, {signs, reals({10})}, {}, "error: B must have the shape"},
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
    {"Gemm", 29, {reals({1, 10}), matrix, real(1)}, {{"transA", 1}, {"transB", 1}, {"beta", 2.0F}}, "f32[2] -17 45"},
    {"Gemm", 29, {counting({1, 2, 1}), matrix}, {{"transA", 1}, {"alpha", 2.0F}}, "f32[1, 1, 2] 6 8"},
    {"GroupedMatMul", 29, {f32({1, 2}, {1, 10}), counting({2, 2, 1}), i64({1, 2}, {1, 0}), counting({2, 1})}, {}, "f32[1, 2, 1] 33 10"},
    {"CausalConvWithState", 29, {f32({1, 1, 1}, {3}), f32({1, 1, 2}, {10, 1}), none, f32({1, 1, 2}, {1, 2})}, {{"dilation", 2}},
     "f32[1, 1, 1] 13 | f32[1, 1, 2] 2 3", 2},
    {"MatMul", 13, {matrix, reals({1, 10})}, {}, "f32[2] -19 43"},
    {"Gemm", 11, {matrix, matrix}, {{"transA", 1}}, "f32[2, 2] 10 10 10 20"},
    {"Gemm", 6, {matrix, matrix, reals({1, 2})},
     {{"transB", 1}, {"alpha", 2.0F}, {"beta", 0.5F}, {"broadcast", 1}}, "f32[2, 2] 10.5 -9 -9.5 51"},
    {"Gemm", 13, {signs, matrix}, {}, "error: needs two matrices, got f32[3] and f32[2, 2]"},
    {"LayerNormalization", 17, {f32({1, 2}, {1, 5}), reals({2, 3}), real(1)}, {{"epsilon", 12.0F}},
     "f32[1, 2] 0 2.5 | f32[1, 1] 3 | f32[1, 1] 0.25", 3},
    {"LayerNormalization", 17, {f16({-3000, 3000}), f16({1, 1})}, {}, "f16[2] -1 1 | f32[1] 0", 2},
    {"SimplifiedLayerNormalization", 14, {reals({1, 7}), reals({5, 10})}, {{"epsilon", 0.0F}, {"stash_type", 1}}, "f32[2] 1 14"},
    {"RMSNormalization", 23, {reals({1, 7}), f16({5, 10})}, {{"epsilon", 0.0F}}, "f16[2] 1 14"},
};

const std::vector<Case> shapes = {
    {"Range", 27, {f16({2048}), f16({2052}), f16({1})}, {{"stash_type", 1}}, "f16[4] 2048 2048 2050 2052"},
    {"Reshape", 14, {counting({0, 3}), ints({0, -1})}, {}, "error: -1 could be anything"},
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
    {"MeanVarianceNormalization", 29, {reals({0, 2})}, {{"axes", Ints{}}, {"epsilon", 3.0F}}, "f32[2] -0.25 0.25"},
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
    {"SpaceToDepth", 28, {counting({1, 2, 2, 2})}, {{"blocksize", 2}, {"mode", "CRD"}}, "f32[1, 8, 1, 1] 0 1 2 3 4 5 6 7"},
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
    {"QuantizeLinear", 21, {signs, real(0), u8({}, {7})}, {}, "u8[3] 0 0 255"},
    {"QuantizeLinear", 21, {signs, real(1), real(0)}, {}, "error: f32 is no type for quantized values"},
    {"QuantizeLinear", 21, {signs, real(1), u8({}, {0})}, {{"output_dtype", 22}}, "error: is INT4, but the zero point is u8"},
    {"DequantizeLinear", 21, {codes, real(0)}, {}, "f32[2, 2] 0 0 0 0"},
    {"DequantizeLinear", 21, {u8({5}, {1, 2, 3, 4, 5}), reals({1, 10, 100}), u8({3}, {0, 1, 2})}, {{"axis", 0}, {"block_size", 2}},
     "f32[5] 1 2 20 30 300"},
    {"DequantizeLinear", 21, {codes, f32({2, 1}, {1, 2})}, {{"block_size", highest}}, "f32[2, 2] 1 2 6 510"},
    {"DequantizeLinear", 21, {codes, matrix}, {{"block_size", 2}}, "error: needs an element for each block of 2"},
    {"DequantizeLinear", 21, {codes, matrix}, {{"block_size", -1}}, "error: cannot be negative"},
    {"DequantizeLinear", 21, {codes, matrix}, {}, "error: one for each along axis 1 of u8[2, 2], got f32[2, 2]"},
    {"DequantizeLinear", 21, {codes, signs}, {}, "error: [3]: 3 != 2"},
    {"DequantizeLinear", 21, {codes, real(1), u8({3}, {0, 0, 0})}, {}, "error: [3]: 3 != 2"},
    {"DequantizeLinear", 21, {codes, real(1), i8({}, {0})}, {}, "error: of one type, got u8 and i8"},
    {"DynamicQuantizeLinear", 11, {reals({-10, 5, 500})}, {}, "u8[3] 0 7 255 | f32[] 2 | u8[] 5", 3},
    {"DynamicQuantizeLinear", 11, {zeros}, {}, "u8[2] 0 0 | f32[] 1 | u8[] 0", 3},
    {"Pack", 29, {u8({3}, {1, 2, 3})}, {{"bits", 5}}, "u8[2] 65 12"},
    {"Pack", 29, {u8({7}, {0, 1, 2, 0, 1, 1, 2})}, {{"radix", 3}, {"group_size", 5}}, "u8[2] 102 7"},
    {"Pack", 29, {codes}, {{"radix", 3}, {"group_size", 40}}, "error: has 1 to 39 codes"},
    {"Pack", 29, {codes}, {}, "error: needs either bits"},
    {"Unpack", 29, {u8({1}, {255}), integer(2)}, {{"bits", 3}}, "u8[2] 7 7"},
    {"Unpack", 29, {u8({1}, {255}), integer(3)}, {{"bits", 3}}, "error: 3 codes take 2 words"},
    {"DequantizePacked", 29, {u8({0}, {})}, {{"format", "gguf:q4_k"}, {"shape", Ints{0, 256}}, {"output_dtype", 10}}, "f16[0, 256]"},
    {"DequantizePacked", 29, {u8({0}, {})}, {{"format", "gguf:q4_0"}, {"shape", Ints{32}}}, "error: must have the shape [18]"},
    {"DequantizePacked", 29, {u8({0}, {})}, {{"format", "gguf:iq2_s"}, {"shape", Ints{0}}}, "error: the format needs to be one of"},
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
// clang-format on

std::vector<Case> all_cases() {
  std::vector<Case> all = concatenated(network_cases(), microsoft_cases());
  for (const auto* family : {&arithmetic, &logic, &activations, &reductions, &layers, &shapes, &indexing,
                             &norms, &nonlinearities, &positions, &quantization}) {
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
  return fmt::format("{}_v{}_row{}", row.param.op.substr(row.param.op.rfind('.') + 1), row.param.opset,
                     row.index);
});

TEST(Importers, EachHasACase) {
  // Some need a compiled library, or ONNX Runtime to compare with. A Python test here must name those.
  std::string scripts;
  for (const auto& file : std::filesystem::directory_iterator(SOURCE_FOLDER)) {
    if (file.path().extension() == ".py") scripts += read_file(file.path());
  }
  std::set<std::string> tested;
  for (const ImportableOp& op : importable_onnx_ops()) {
    const std::string name = op.name.substr(op.name.rfind('.') + 1);
    for (const char* form : {"\"{}\"", ".{}\"", " {}(", " {}<", " {} <", ".{}<"}) {
      if (scripts.find(fmt::format(fmt::runtime(form), name)) != std::string::npos) tested.insert(op.name);
    }
  }
  std::set<std::string> listed;
  for (const Case& test : all_cases()) tested.insert(test.op);
  for (const ImportableOp& op : importable_onnx_ops()) listed.insert(op.name);
  EXPECT_THAT(tested, testing::ContainerEq(listed));
}

}  // namespace
}  // namespace primfuse::importer_table
