#include "tests/decomp/examples.h"

#include <fmt/format.h>

namespace primfuse {
namespace {

constexpr std::string_view example_values = R"(
  v = cast([1, -2, 3], f32)
  m = reshape(cast([1, 2, 3, 4], f32), [2, 2])
)";

constexpr std::string_view example_operands = R"(
  i = cast([1, 0], i64)
  line = reshape(m, [1, 1, 4])
  image = reshape(m, [1, 1, 2, 2])
  volume = reshape(m, [1, 1, 1, 2, 2])
  deep = reshape(m, [1, 4, 1, 1])
  boxes = reshape(cast([0, 0, 2, 2, 0, 0, 2, 3, 5, 5, 6, 6], f32), [3, 4]) + sin(v[:, none] * reshape(m, [4])) / 9
  odd = cast([nan, inf, 1], f32)
  codes = cast([0, 3, 255], u8)
)";

// clang-format off
constexpr Example evaluated[] = {
    // Boxes and classifiers.
    {"box_coder(reshape(m, [1, 4]), none, reshape(m * 2, [1, 4]))", "f32[1, 1, 4] 1 1.5 0.69315 0.69315"},
    {"prior_box(image[..., :1, :1], image, [1.0])", "f32[1, 1, 1, 4] 0.25 0.25 0.75 0.75 | f32[1, 1, 1, 4] 0.1 0.1 0.2 0.2"},
    {"yolo_box(zeros([1, 6, 1, 1]), cast([64, 32], i32)[none], [8, 16])", "f32[1, 1, 4] 12 16 20 48 | f32[1, 1, 1] 0.25"},
    {"tree_ensemble(m, i[none, :1], [0, 1, 0, 0], [nan, 3, nan, nan], [0, 2, 1, 2], reshape(m, [4, 1]), 1)", "f32[2, 1, 1] 3 4"},
    {"cross_entropy_with_softmax(m, i[:, none])", "f32[2, 2] 0.26894 0.73106 0.26894 0.73106 | f32[2, 1] 0.31326 1.3133"},
    {"rotate_leading_pairs(v, [0.0], [1.0])", "f32[3] 2 1 3"},

    // Elementwise.
    {"isclose(odd, odd * 1.000001)", "bool[3] 0 1 1"},
    {"angle(v)", "f32[3] 0 3.1416 0"},
    {"tan(v)", "f32[3] 1.5574 2.185 -0.14255"},
    {"asin(v / 2)", "f32[3] 0.5236 -1.5708 nan"},
    {"acos(v / 2)", "f32[3] 1.0472 3.1416 nan"},
    {"atan(v)", "f32[3] 0.7854 -1.1071 1.249"},
    {"atan2(v, -1)", "f32[3] 2.3562 -2.0344 1.8925"},
    {"pow(m, m)", "f32[2, 2] 1 4 27 256"},
    {"hypot(v, 4)", "f32[3] 4.1231 4.4721 5"},
    {"sinh(v)", "f32[3] 1.1752 -3.6269 10.018"},
    {"cosh(v)", "f32[3] 1.5431 3.7622 10.068"},
    {"asinh(v)", "f32[3] 0.88137 -1.4436 1.8184"},
    {"acosh(v)", "f32[3] 0 nan 1.7627"},
    {"atanh(v / 2)", "f32[3] 0.54931 -inf nan"},
    {"log2(m)", "f32[2, 2] 0 1 1.585 2"},
    {"log10(m)", "f32[2, 2] 0 0.30103 0.47712 0.60206"},
    {"trunc(v * 1.4)", "f32[3] 1 -2 4"},
    {"round(v / 3, decimals=2)", "f32[3] 0.33 -0.67 1"},
    {"isfinite(odd)", "bool[3] 0 0 1"},
    {"fmax(odd, v)", "f32[3] 1 inf 3"},
    {"fmin(v, odd)", "f32[3] 1 -2 1"},
    {"scale(v, 2, 1)", "f32[3] 3 -3 7"},
    {"scale(i, 2, 1, bias_after_scale=false)", "i64[2] 4 2"},
    {"increment(i)", "i64[2] 2 1"},
    {"view_dtype(codes, i8)", "i8[3] 0 3 -1"},
    {"masked_fill(v, less_than(v, 0), 7.0)", "f32[3] 1 7 3"},
    {"assign(v)", "f32[3] 1 -2 3"},
    {"stop_gradient(v)", "f32[3] 1 -2 3"},

    // Activations.
    {"prelu(v, 0.25)", "f32[3] 1 -0.5 3"},
    {"prelu(-m, [1.0, 10.0], mode=\"channel\")", "f32[2, 2] -1 -20 -3 -40"},
    {"selu(v)", "f32[3] 1.0507 -1.5202 3.1521"},
    {"celu(v, 2)", "f32[3] 1 -1.2642 3"},
    {"mish(v)", "f32[3] 0.8651 -0.2525 2.9865"},
    {"mish(v, lambda=0.5)", "f32[3] 0.76159 -0.2525 2.9852"},
    {"swish(v, alpha=2)", "f32[3] 0.8808 -0.035972 2.9926"},
    {"thresholded_relu(v, value=9)", "f32[3] 9 9 3"},
    {"shrink(v, 1.5, 1)", "f32[3] 0 -1 2"},
    {"hardshrink(v, 1)", "f32[3] 0 -2 3"},
    {"softshrink(v)", "f32[3] 0.5 -1.5 2.5"},
    {"hardtanh(v, -1, 2)", "f32[3] 1 -1 2"},
    {"logsigmoid(v)", "f32[3] -0.31326 -2.1269 -0.048587"},
    {"tanh_shrink(v)", "f32[3] 0.23841 -1.036 2.0049"},
    {"stanh(v, 0.5, 2)", "f32[3] 0.92423 -1.5232 1.8103"},
    {"logit(v / 4, 0.2)", "f32[3] -1.0986 -1.3863 1.0986"},
    {"maxout(deep, 2)", "f32[1, 2, 1, 1] 2 4"},
    {"hardmax(v)", "f32[3] 0 0 1"},

    // Reductions, running totals and sorting.
    {"amax(m, 0)", "f32[2] 3 4"},
    {"amin(m, 1, true)", "f32[2, 1] 1 3"},
    {"all(m - 1, 1)", "bool[2] 0 1"},
    {"prod(m, 0, reduce_all=true)", "f32[] 24"},
    {"argmax(m, 0, flatten=true, dtype=i32)", "i32[] 3"},
    {"frobenius_norm(m)", "f32[] 5.4772"},
    {"cumsum(m, flatten=true)", "f32[4] 1 3 6 10"},
    {"cumprod(v, 0, exclusive=true, reverse=true)", "f32[3] -6 3 1"},
    {"topk(v, 2)", "f32[2] 3 1 | i64[2] 2 0"},
    {"kthvalue(v, 2)", "f32[] 1 | i64[] 0"},
    {"reduce_as(m, m[:, :1])", "f32[2, 1] 3 7"},
    {"argsort(v)", "i64[3] 1 0 2"},
    {"sort(v, descending=true)", "f32[3] 3 1 -2"},

    // Products.
    {"dot(m, m)", "f32[2] 5 25"},
    {"mv(m, cast(i, f32))", "f32[2] 1 3"},
    {"linear_v2(m, m, cast(i, f32), true)", "f32[2, 2] 6 11 12 25"},
    {"einsum([m, m], \"ij,jk->ki\")", "f32[2, 2] 7 15 10 22"},
    {"trace(m)", "f32[] 5"},
    {"kron(m, v)", "f32[2, 6] 1 -2 3 2 -4 6 3 -6 9 4 -8 12"},
    {"det(m)", "f32[] -2"},

    // Making tensors.
    {"shape64(line)", "i64[3] 1 1 4"},
    {"assign_value([1, 2], f32, [0.5, 2])", "f32[1, 2] 0.5 2"},
    {"full_int_array([4, -1], i64)", "i64[2] 4 -1"},
    {"full_with_tensor(max(v), [2], i32)", "i32[2] 3 3"},
    {"zeros([2])", "f32[2] 0 0"},
    {"zeros_like(i)", "i64[2] 0 0"},
    {"ones([2], u8)", "u8[2] 1 1"},
    {"ones_like(v)", "f32[3] 1 1 1"},
    {"empty([2])", "f32[2] 0 0"},
    {"empty_like(v, u8)", "u8[3] 0 0 0"},
    {"linspace(-1, 2, 3)", "f32[3] -1 0.5 2"},
    {"eye(2, 3, offset=1)", "f32[2, 3] 0 1 0 0 0 1"},
    {"sequence_mask(i + 1, 3)", "i64[2, 3] 1 1 0 1 0 0"},
    {"one_hot(i, 3, axis=0, dtype=bool)", "bool[3, 2] 0 1 1 0 0 0"},

    // Moving elements.
    {"expand_as(i, m)", "i64[2, 2] 1 0 1 0"},
    {"broadcast_tensors([i, unsqueeze(i, 1)])", "i64[2, 2] 1 0 1 0 | i64[2, 2] 1 1 0 0"},
    {"moveaxis(m, 0, -1)", "f32[2, 2] 1 3 2 4"},
    {"flip(m, 0)", "f32[2, 2] 3 4 1 2"},
    {"roll(m, 1)", "f32[2, 2] 4 1 2 3"},
    {"tile(i, [2, 2])", "i64[2, 4] 1 0 1 0 1 0 1 0"},
    {"repeat_interleave(i, 2, 0)", "i64[4] 1 1 0 0"},
    {"split_axis(line, 2, 2)", "f32[1, 1, 2, 2] 1 2 3 4"},
    {"pixel_shuffle(deep, 2)", "f32[1, 1, 2, 2] 1 2 3 4"},
    {"pixel_unshuffle(reshape(m, [1, 2, 2, 1]), 2, \"NHWC\")", "f32[1, 1, 1, 4] 1 2 3 4"},
    {"channel_shuffle(deep, 2)", "f32[1, 4, 1, 1] 1 3 2 4"},
    {"pad(v, [2, 1], mode=\"symmetric\")", "f32[6] -2 1 1 -2 3 3"},
    {"pad(v, [2, 1], mode=\"edge\")", "f32[6] 1 1 1 -2 3 3"},
    {"pad(v, [2, 1], mode=\"wrap\")", "f32[6] -2 3 1 -2 3 1"},
    {"pad(v, [1, -1], 9)", "f32[3] 9 1 -2"},
    {"pad(v, [2, 0], mode=\"reflect\")", "f32[5] 3 -2 1 -2 3"},
    {"pad(v, [1, 1], mode=\"mirror\")", "error: mode must be constant or reflect"},
    {"pad3d(volume, [1, 0, 0, 0, 0, 0], \"circular\")", "f32[1, 1, 1, 2, 3] 2 1 2 4 3 4"},
    {"crop_or_pad(m, [1, 5], true)", "f32[1, 5] 0 1 2 0 0"},
    {"crop_or_pad(m, [1])", "error: needs an extent for each axis"},
    {"diagonal(m, -1)", "f32[1] 3"},
    {"triu(m)", "f32[2, 2] 1 2 0 4"},
    {"tril(m, -1)", "f32[2, 2] 0 0 3 0"},

    // Indices.
    {"slice(m, [0, 1], [-1, 1], [0, 2], decrease_axis=[0])", "f32[1] 4"},
    {"slice(v, 0, argmin(v), 0, decrease_axis=0)", "f32[] -2"},
    {"take_along_axis(m, unsqueeze(i, 1), 1)", "f32[2, 1] 2 3"},
    {"gather_nd(m, i)", "f32[] 3"},
    {"reverse_prefixes(m, i + 1)", "f32[2, 2] 3 2 1 4"},
    {"reverse_prefixes(m, i, 2)", "error: the time axis must be 0 or 1"},
    {"scatter(v, i * 0, [5.0, 6.0], overwrite=false)", "f32[3] 11 -2 3"},
    {"index_add(v, i, [5.0, 6.0])", "f32[3] 7 3 3"},
    {"put_along_axis(m, unsqueeze(i, 1), m, 1, \"mul\")", "f32[2, 2] 1 2 9 4"},
    {"put_along_axis(v, i, v, 0, \"mean\", false)", "error: a mean needs include_self"},
    {"scatter_nd_add(m, i, 10.0)", "f32[2, 2] 1 2 13 4"},
    {"scatter_nd_reduce(m, i, 10.0, \"mean\")", "f32[2, 2] 1 2 6.5 4"},
    {"index_put(m, [i, i], 0.0)", "f32[2, 2] 0 2 3 0"},
    {"scatter_runs(m * 0, i, m, 1, circular=true)", "f32[2, 2] 2 1 3 4"},
    {"set_value(v, 0, 3, 2, 0, [], [], [1], [7])", "f32[3] 7 -2 7"},
    {"set_value_with_tensor(m, cast(i, f32), 1, 2, 1, 1, decrease_axes=1)", "f32[2, 2] 1 1 3 0"},

    // Layers.
    {"rms_norm(m, epsilon=0, normalized_shape=[2, 2])", "f32[2, 2] 0.36515 0.7303 1.0954 1.4606"},
    {"nll_loss(-m, i)", "f32[] 2.5"},
    {"nll_loss(-m, i, [1.0, 10.0], 0, \"none\")", "f32[2] 20 0"},
    {"scaled_dot_product_attention(reshape(m, [1, 2, 1, 2]) * 0, reshape(m, [1, 2, 1, 2]), reshape(m, [1, 2, 1, 2]), is_causal=true)",
     "f32[1, 2, 1, 2] 1 2 2 3"},
    {"scaled_dot_product_attention(image, image, image, scale=0.1, heads_first=true)",
     "f32[1, 1, 2, 2] 2.2913 3.2913 2.6044 3.6044 | f32[1, 1, 2, 2] 0.5 1.1 1.1 2.5"},
    {"rotate_pairs(line, 0.0, 1.0, true)", "f32[1, 1, 4] -2 1 -4 3"},

    // Quantization.
    {"quantize_linear(v, 0.5)", "u8[3] 2 0 6"},
    {"dequantize_linear(codes, [1.0, 2.0, 0.5], axis=0)", "f32[3] 0 6 127.5"},
    {"dynamic_quantize_linear(v * 51)", "u8[3] 153 0 255 | f32[] 1 | u8[] 102"},
    {"round_to_int8(v * [1.0, 1.0, 42.3333333], 3)", "f32[3] 1 -2 127"},
    {"quantize_linear(v, 2.0, 0.25)", "f32[3] 0.75 -0.75 1.75"},
    {"dequantize_linear(codes, 2.0, 0.5)", "f32[3] -1 5 509"},
    {"decode_small_reals(codes, \"e4m3fnuz\")", "f32[3] 0 0.0029297 -240"},
    {"encode_small_reals(v * 200, \"e4m3fn\")", "u8[3] 116 252 126"},
    {"quantize_steps(v * 100, cast(1, i8))", "i8[3] 101 -128 127"},
    {"subtract_zero_point(codes, cast(3, u8))", "i32[3] -3 0 252"},

    // Signals.
    {"dft(reshape(m, [4, 1]), onesided=true)", "f32[3, 2] 10 0 -2 2 -2 0"},
    {"stft(reshape(m, [1, 4, 1]), 2, 2)", "f32[1, 2, 2, 2] 3 0 -1 0 7 0 -1 0"},
    {"cosine_window(4, [0.5, -0.5])", "f32[4] 0 0.5 1 0.5"},
    {"mel_weights(1, 8, cast(9, f32), cast(0, f32), cast(6.5, f32))", "f64[5, 1] 0 0.5 1 0.5 0"},

    // Convolution and pooling.
    {"conv1d(line, reshape(v, [1, 1, 3]), bias=[10.0])", "f32[1, 1, 2] 16 18"},
    {"conv2d(image, image, paddings=[1, 0, 0, 0])", "f32[1, 1, 2, 1] 11 30"},
    {"conv2d(reshape(m, [1, 1, 1, 4]), deep, data_format=\"NHWC\")", "f32[1, 1, 1, 1] 30"},
    {"conv2d(image, image, padding_algorithm=\"SAME\")", "f32[1, 1, 2, 2] 30 14 11 4"},
    {"depthwise_conv2d(deep, reshape(m, [4, 1, 1, 1]), groups=4)", "f32[1, 4, 1, 1] 1 4 9 16"},
    {"conv3d(volume, volume)", "f32[1, 1, 1, 1, 1] 30"},
    {"conv1d_transpose(reshape(v, [1, 1, 3]), reshape(cast(i + 1, f32), [1, 1, 2]), 2, output_padding=1)", "f32[1, 1, 7] 2 1 -4 -2 6 3 0"},
    {"conv2d_transpose(image, image)", "f32[1, 1, 3, 3] 1 4 4 6 20 16 9 24 16"},
    {"depthwise_conv2d_transpose(deep, reshape(m, [4, 1, 1, 1]), groups=4)", "f32[1, 4, 1, 1] 1 4 9 16"},
    {"conv3d_transpose(volume, volume, paddings=[0, 1, 1])", "f32[1, 1, 1, 1, 1] 20"},
    {"deformable_conv(image, full([1, 2, 2, 2], 0.5), full([1, 1, 1, 1], 4))", "f32[1, 1, 2, 2] 10 6 7 4"},
    {"pool1d(line, 2)", "f32[1, 1, 2] 2 4"},
    {"pool1d(line, 2, 1, pooling_type=\"avg\", dilations=2)", "f32[1, 1, 2] 2 3"},
    {"pool1d(line, 1, 2, ceil_mode=true, pooling_type=\"avg\")", "f32[1, 1, 3] 1 3 nan"},
    {"pool1d(line, 1, 2, ceil_mode=true, drop_empty_windows=true)", "f32[1, 1, 2] 1 3"},
    {"pool2d(image, [2, 1], adaptive=true, pooling_type=\"avg\")", "f32[1, 1, 2, 1] 1.5 3.5"},
    {"pool3d(volume, [1, 2, 1])", "f32[1, 1, 1, 1, 2] 3 4"},
    {"max_pool1d_with_index(reshape(m, [1, 2, 2]), 2)", "f32[1, 2, 1] 2 4 | i32[1, 2, 1] 1 1"},
    {"max_pool2d_with_index(image, [2, 1], index_order=\"column_major\")", "f32[1, 1, 1, 2] 3 4 | i64[1, 1, 1, 2] 1 3"},
    {"max_pool3d_with_index(volume, [1, 1, 2])", "f32[1, 1, 1, 2, 1] 2 4 | i32[1, 1, 1, 2, 1] 1 3"},
    {"max_unpool(v, [4, 0, 1], [5])", "f32[5] -2 3 0 0 1"},
    {"lp_pool(line, 2, 2)", "f32[1, 1, 2] 2.2361 5"},
    {"global_lp_pool(-line, 1)", "f32[1, 1, 1] 10"},
    {"local_response_norm(m, 3, 3, 1, 0)", "f32[2, 2] 0.2 0.4 0.12 0.16"},
    {"unfold(image, [1, 2])", "f32[1, 2, 2] 1 3 2 4"},
    {"fold(reshape(m, [1, 2, 2]), [1, 3], [1, 2])", "f32[1, 1, 1, 3] 1 5 4"},

    // Resampling.
    {"nearest_interp(image, out_h=2, out_w=4, align_corners=false)", "f32[1, 1, 2, 4] 1 1 2 2 3 3 4 4"},
    {"linear_interp(line, out_w=7)", "f32[1, 1, 7] 1 1.5 2 2.5 3 3.5 4"},
    {"bilinear_interp(image, scale=[1, 2], align_corners=false, align_mode=0)", "f32[1, 1, 2, 4] 1 1.25 1.75 2 3 3.25 3.75 4"},
    {"trilinear_interp(volume, [1, 3, 2])", "f32[1, 1, 1, 3, 2] 1 2 2 3 3 4"},
    {"bicubic_interp(image, [2, 3])", "f32[1, 1, 2, 3] 1 1.5 2 3 3.5 4"},
    {"resize(v, 0, scale_factor=2)", "f32[6] 1 1 -2 -2 3 3"},
    {"resize(v, 0, 5, mode=\"linear\", coordinates=\"align_corners\")", "f32[5] 1 -0.5 -2 0.5 3"},
    {"resize(v, 0, size=[-2])", "error: a size cannot be -2"},
    {"resize(v, [0, -1], size=[4, 5])", "error: the axis -1 is listed twice"},
    {"bilinear_interp(image, out_size=[-2, 2])", "error: a size cannot be -2"},
    {"bilinear_interp(image, out_size=[2, 2], align_mode=7)", "error: align_mode must be 0 or 1"},
    {"argmax(v, dtype=f32)", "error: dtype must be an integer type"},
    {"slice(m, [1], [0], [2], decrease_axis=[1])", "error: cannot drop the axis 1 of f32[2, 2]"},
    {"pool2d(image, [1, 1], paddings=[-1, 0])", "error: paddings cannot be negative"},
    {R"(rnn_layer(line, line, line, "RNN", clip=-1))", "error: clip cannot be negative"},
    {"flip(m, [1, 1])", "error: the axis 1 is listed twice"},
    {"linspace(sum(v), sum(v), -7)", "error: cannot make -7 numbers"},
    {"conv2d_transpose(image, image, output_size=[20, 20])", "error: output_size may be 3 at most, got 20"},
    {"conv2d_transpose(image, image, strides=[2, 2], output_padding=[1, -1])", "error: needs an extent of 4 at least, got 3"},
    {"rms_norm(m, none, normalized_shape=[9])", "error: does not end in the normalized_shape [9]"},
    {"repeat_interleave(v, 2, 0, output_size=7)", "error: output_size must be 6"},
    {"reverse_prefixes(m, cast(i, f32), 0)", "error: lengths"},
    {"round(v, 39)", "error: decimals must be in -38..38"},
    {"round(v * 1e30, 20)", "f32[3] 1e+30 -2e+30 3e+30"},
    {"resize(v, 0)", "error: needs either scales or sizes"},
    {"grid_sample(image, full([1, 1, 1, 2], 0.5))", "f32[1, 1, 1, 1] 3.25"},
    {"affine_grid(unsqueeze(eye(2, 3), 0), [1, 1, 2, 2])", "f32[1, 2, 2, 2] -1 -1 1 -1 -1 1 1 1"},
    {"roi_align(concat([image, -image]), tile(cast([0, 0, 1, 1], f32), [3, 1]), i + 1, sampling_ratio=1)", "f32[3, 1, 1, 1] 2.5 2.5 -2.5"},
};

constexpr Example staged[] = {
    {"linear_attention(image / 4, image / 4, image, tile(image, [1, 2, 1, 1]), -image[..., :1] / 4, image[..., 0] / 4)"},
    {"logcumsumexp(v)"},
    {"rnn(m[:, none], [m[none, :1]], [m / 8, m / 8, v[:2], v[1:]], input_size=2, hidden_size=2)"},
    {R"(rnn_layer(m[:, none], tile(m, [4, 1])[none] / 8, tile(m, [4, 1])[none] / 8, "LSTM"))"},
    {"roi_pool(image, boxes[:1] / 2 + 0.2, [1])"},
    {"bernoulli(m / 5)"},
    {"compress(m, i == 1, 0)"},
    {"couple_pairwise((abs(v[:, none]) / (abs(v[:, none]) + abs(v)))[none])"},
    {"distribute_fpn_proposals(boxes * 100, cast([3], i32), 3, 4, 4, 224, false)"},
    {"gaussian([2])"},
    {"generate_proposals(v[none, :, none, none], reshape(boxes / 50, [1, 12, 1, 1]), full([1, 2], 9), boxes[none, none], boxes[none, none], 3, 3, 0.5, 1)"},
    {"masked_select(v, v > 0)"},
    {"matrix_nms(boxes[none], abs(v)[none, none], 0.1, -1, -1, background_label=-1)"},
    {"multiclass_nms3(boxes[none], abs(v)[none, none], none, 0.1, -1, -1, background_label=-1)"},
    {"multinomial(m)"},
    {"nms(boxes, 0.5)"},
    {"non_max_suppression(boxes[none], v[none, none], i[0], 0.5)"},
    {"nonzero(v)"},
    {"randint([2], 0, 3)"},
    {"repeat_interleave_with_tensor_index(m, i + 1, 0)"},
    {"uniform([2])"},
    {"unique(v)"},
};
// clang-format on

}  // namespace

std::string Example::source(std::string_view results) const {
  return fmt::format("func example() -> ({0}) {{ {1} {2} {0} = {3} }}", results, example_values,
                     example_operands, call);
}

std::string Example::source_with_inputs() const {
  return fmt::format("func f(v: f32[3], m: f32[2, 2]) -> (y) {{ {} y = {} }}", example_operands, call);
}

std::span<const Example> examples() { return evaluated; }
std::span<const Example> staged_examples() { return staged; }

}  // namespace primfuse
