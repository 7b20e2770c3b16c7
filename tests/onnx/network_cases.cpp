#include "ir/saturating.h"
#include "tests/onnx/importer_case.h"

namespace primfuse::importer_table {
namespace {

using saturating::highest;
using saturating::lowest;

// clang-format off
const Array token = f32({1, 1, 1, 1}, {1});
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
    {"Attention", 23, {blanks, blanks, tokens}, {{"is_causal", 1}, {"softcap", 2.0F}}, "f32[1, 1, 2, 1] 2 3"},
    {"Attention", 24, {f32({1, 1, 1, 1}, {0}), blanks, tokens, none, none, none, ints({2})}, {{"is_causal", 1}}, "f32[1, 1, 1, 1] 3"},
    {"Attention", 24, {blanks, blanks, tokens, none, none, none, ints({1})}, {{"is_causal", 1}}, "f32[1, 1, 2, 1] 0 2"},
    {"Attention", 23, {blanks, blanks, tokens, f32({2, 2}, {-inf, -inf, 0, 0})}, {}, "f32[1, 1, 2, 1] 0 3"},
    {"Attention", 23, {blanks, blanks, tokens, f32({2, 2}, {nan, -inf, 0, 0})}, {}, "f32[1, 1, 2, 1] nan 3"},
    {"Attention", 23, {blanks, blanks, tokens, bools({2}, {0, 1})}, {{"is_causal", 1}, {"qk_matmul_output_mode", 3}},
     "f32[1, 1, 2, 1] 0 4 | f32[1, 1, 2, 1] 0 0 | f32[1, 1, 2, 1] 2 4 | f32[1, 1, 2, 2] 0 0 0 1", 4},
    {"Attention", 23, {token, token, token, f32({1}, {10})}, {{"softcap", 1.0F}, {"qk_matmul_output_mode", 1}},
     "f32[1, 1, 1, 1] 1 | f32[1, 1, 1, 1] 1 | f32[1, 1, 1, 1] 1 | f32[1, 1, 1, 1] 0.76159", 4},
    {"Attention", 23, {token, token, token, f32({1}, {10})}, {{"softcap", 1.0F}, {"qk_matmul_output_mode", 2}},
     "f32[1, 1, 1, 1] 1 | f32[1, 1, 1, 1] 1 | f32[1, 1, 1, 1] 1 | f32[1, 1, 1, 1] 10.762", 4},
    {"Attention", 25, {blanks, blanks, tokens}, {{"left_window_size", 0}}, "f32[1, 1, 2, 1] 3 4"},
    {"Attention", 25, {blanks, blanks, tokens, bools({2}, {1, 0})}, {{"left_window_size", 0}}, "f32[1, 1, 2, 1] 2 0"},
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
    {"Pad", 11, {signs, ints({-4, 3}), real(7)}, {}, "f32[2] 7 7"},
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
    {"Resize", 13, {counting({7}), none, reals({0.5})}, {{"mode", "linear"}, {"coordinate_transformation_mode", "align_corners"}}, "f32[3] 0 3 6"},
    {"Resize", 13, {counting({5}), reals({0.25, 0.75}), reals({0.5})}, {{"mode", "linear"}, {"coordinate_transformation_mode", "tf_crop_and_resize"}}, "f32[2] 1 3"},
    {"Resize", 13, {counting({0, 640}), none, reals({1, 0.35})}, {}, "f32[0, 224]"},
    {"Resize", 13, {counting({14}), none, none, ints({18})}, {{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}},
     "f32[18] 0 0 1 2 3 3 4 5 6 7 7 8 9 10 10 11 12 13"},
    {"Resize", 13, {counting({10}), none, reals({0.4})}, {{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}}, "f32[4] 0 2 5 7"},
    {"Resize", 13, {counting({4}), none, reals({1.2})}, {{"mode", "linear"}}, "f32[4] 0 1 2 3"},
    {"Resize", 10, {counting({9}), reals({0.6})}, {}, "f32[5] 0 2 4 5 7"},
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
    {"MaxUnpool", 11, {f32({1, 1, 2}, {5, 6}), i64({1, 1, 2}, {1, 2}), ints({1, 1, 5})}, {{"kernel_shape", two}, {"strides", two}}, "f32[1, 1, 5] 0 5 6 0 0"},
    {"ScatterElements", 29, {reals({3e38, 5}), ints({0, 0}), reals({3e38, 0})}, {{"reduction", "mean"}}, "f32[2] 2e+38 5"},
    {"ScatterElements", 29, {array_of(DType::f64, {1}, {1e308}), ints({0}), array_of(DType::f64, {1}, {1e308})}, {{"reduction", "mean"}}, "f64[1] 1e+308"},
    {"ScatterElements", 29, {i32({1}, {-1}), ints({0}), i32({1}, {-2})}, {{"reduction", "mean"}}, "i32[1] -2"},
    {"ScatterND", 29, {ints({highest, lowest}), i32({3, 1}, {0, 0, 1}), ints({highest, highest - 1, lowest + 1})}, {{"reduction", "mean"}},
     "i64[2] 9223372036854775806 -9223372036854775808"},
    {"ScatterND", 29, {reals({1, 1}), i64({2, 0}, {}), matrix}, {{"reduction", "add"}}, "f32[2] 5 3"},
};

const Array ramp = counting({1, 4, 1});

const std::vector<Case> spectra = {
    {"DFT", 17, {ramp}, {}, "f32[1, 4, 2] 6 0 -2 2 -2 0 -2 -2"},
    {"DFT", 20, {ramp, integer(2)}, {{"inverse", 1}}, "f32[1, 2, 2] 0.5 0 -0.5 0"},
    {"DFT", 20, {f32({3, 2}, {6, 0, -2, 2, -2, 0})}, {{"inverse", 1}, {"onesided", 1}}, "f32[4, 1] 0 1 2 3"},
    {"DFT", 20, {ramp, none, integer(-1)}, {}, "error: holds the parts"},
    {"STFT", 17, {ramp, integer(2), reals({1, 10})}, {}, "f32[1, 2, 2, 2] 10 0 -10 0 32 0 -28 0"},
    {"STFT", 17, {ramp, integer(1), none, integer(5)}, {}, "error: does not fit"},
    {"HammingWindow", 29, {integer(2)}, {}, "f32[2] 0.08 1"},
    {"HammingWindow", 29, {integer(2)}, {{"alpha", 3.0F}, {"beta", 1.0F}}, "f32[2] 2 4"},
    {"MelWeightMatrix", 17, {integer(1), integer(8), integer(2700), real(0), real(4900)}, {}, "f32[5, 1] 0 0.5 1 0.8 0.6"},
};
// clang-format on

}  // namespace

std::vector<Case> network_cases() {
  std::vector<Case> all;
  for (const auto* family : {&networks, &spatial, &sampling, &spectra, &boxes, &ordered, &scatters})
    all.insert(all.end(), family->begin(), family->end());
  return all;
}

}  // namespace primfuse::importer_table
