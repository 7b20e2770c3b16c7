#pragma once

#include <functional>
#include <optional>
#include <tuple>

#include "decomp/broadcast.h"

namespace primfuse {

// These normalize over the axes from `begin_norm_axis` on, which may be negative. A scale or bias has any
// real dtype, and is either a vector as long as those axes together or broadcasts to x.

/// The result, the mean and the variance. The last two lack the normalized axes, and are f32 for half types.
std::tuple<Tensor, Tensor, Tensor> layer_norm(Tensor x, std::optional<Tensor> scale = {},
                                              std::optional<Tensor> bias = {}, double epsilon = 1e-5,
                                              int64_t begin_norm_axis = 1);

/// x / sqrt(mean(x * x) + epsilon) * scale
Tensor rms_norm(Tensor x, std::optional<Tensor> scale = {}, double epsilon = 1e-5,
                int64_t begin_norm_axis = -1);

// Normalization of tensors with a batch axis, which is the first, and a channel axis. Parameters have any
// real dtype, and statistics are computed in f32 or wider.

enum class Channels {
  first,  ///< [batch, channels, ...]
  last,   ///< [batch, ..., channels]
};

struct Moments {
  Tensor mean, variance;
};

/// A factor and an addend for each channel.
struct ChannelAffine {
  std::optional<Tensor> scale, bias;
};

struct Normalized {
  Tensor y;
  Moments statistics;  ///< For each sample and group, with extent 1 along the other axes.
};

/// Of the population. The axes stay, with extent 1.
Moments moments(Tensor x, const Ints& axes);
/// The moments of each channel, as vectors.
Moments channel_moments(Tensor x, Channels channels = Channels::first);
/// momentum * running + (1 - momentum) * latest, in the dtypes of `running`.
Moments running_moments(const Moments& running, const Moments& latest, double momentum);

/// The parameters have the shape of the channel axis, or of that and some axes after it.
Tensor batch_norm(Tensor x, const Moments& statistics, const ChannelAffine& affine, double epsilon,
                  Channels channels = Channels::first);
/// Normalizes each of `groups` runs of channels, in each sample.
Normalized group_norm(Tensor x, const Dim& groups, const ChannelAffine& affine, double epsilon,
                      Channels channels = Channels::first);
/// Normalizes each channel of each sample, as a group of its own. The channels come first.
Normalized instance_norm(Tensor x, const ChannelAffine& affine, double epsilon);

/// When the kept elements are scaled, so that training and inference agree on average.
enum class DropoutScaling {
  in_training,   ///< By 1 / (1 - p).
  at_inference,  ///< By 1 - p.
};

struct Dropout {
  double p = 0.5;  ///< The chance that an element is dropped.
  DropoutScaling scaling = DropoutScaling::in_training;
};

/// The result and its u8 mask, which is 1 where the first of random_words is at least p * 2^32.
/// A dropped element is 0, whatever it was.
std::tuple<Tensor, Tensor> dropout_in_training(Tensor x, const Dropout& dropout, Tensor seed,
                                               uint32_t stream);
/// The result, and a mask of ones.
std::tuple<Tensor, Tensor> dropout_at_inference(Tensor x, const Dropout& dropout);

// Random numbers, which follow from the seed in pf_options. Each call of one of these gives others.

/// From `low` up to `high`.
Tensor uniform(Graph& graph, const Shape& shape, const TensorLike& low = 0, const TensorLike& high = 1,
               DType dtype = DType::f32);
Tensor gaussian(Graph& graph, const Shape& shape, double mean = 0, double deviation = 1,
                DType dtype = DType::f32);

struct AttentionOptions {
  /// Of the scores. The default is 1 / sqrt(head size).
  std::optional<double> scale;
  /// Broadcasts to [batch, heads, queries, keys]. A bool says which keys take part; a number is added.
  std::optional<Tensor> mask;
  /// The position of the first query among the keys: a dim, or an i64 tensor with one for each sample.
  TensorLike first_position = Dim(0);
  /// How many keys a query sees before and after its own position, if not all. Causal attention has 0 after.
  std::optional<int64_t> keys_before, keys_after;
  /// How many keys of each sample take part.
  std::optional<Tensor> key_counts;
  /// If positive, the scores become softcap * tanh(scores / softcap) before any mask.
  double softcap = 0;
};

/// The stages of attention, in f32 or wider. All but the output are [batch, heads, queries, keys].
struct AttentionStages {
  Tensor scores, capped, masked, weights, output;
};

/// Scaled dot-product attention on [batch, heads, length, head size]. Keys and values may have fewer heads,
/// each of which serves a run of query heads. A query that sees no key gives zeros.
AttentionStages attention(Tensor query, Tensor key, Tensor value, const AttentionOptions& options);

/// Turns pairs of elements of the last axis by angles whose cosines and sines broadcast to half of it.
/// The pairs are neighbours if `interleaved`, and otherwise half the axis apart.
Tensor rotate_pairs(Tensor x, Tensor cosines, Tensor sines, bool interleaved);

// One direction of one recurrent layer, as a loop over a time axis of any length.

struct RecurrentLayer {
  Tensor x;                                      ///< [time, batch, features]
  Tensor input_weights, state_weights;           ///< [gates * hidden, features] and [gates * hidden, hidden]
  std::optional<Tensor> input_bias, state_bias;  ///< [gates * hidden]
  std::optional<Tensor> first_state;             ///< [batch, hidden]; zeros by default.
  /// [batch]. Beyond its length, a sequence keeps its state and gives zeros.
  std::optional<Tensor> lengths;
  bool reversed = false;
  /// The input and each step's state are rounded by dynamic_quantize_linear before they meet the weights.
  bool quantizes = false;
};

using Activation = std::function<Tensor(Tensor)>;

// Each gives the outputs [time, batch, hidden], and then its last states.

Tensors simple_rnn(const RecurrentLayer& layer, const Activation& activation);

struct GruCell {
  Activation gate, candidate;
  bool linear_before_reset;  ///< The reset gate scales the state after its weights and bias.
};
/// The gates are in the order update, reset, candidate.
Tensors gru(const RecurrentLayer& layer, const GruCell& cell);

struct LstmCell {
  Activation gate, candidate, output;
  std::optional<Tensor> first_memory;  ///< [batch, hidden]; zeros by default.
  std::optional<Tensor> peepholes;     ///< [3 * hidden]
  bool forgets_as_it_admits = false;   ///< The forget gate is 1 minus the input gate.
};
/// The gates are in the order input, output, forget, candidate.
Tensors lstm(const RecurrentLayer& layer, const LstmCell& cell);

// Layers that mix a sequence through a state of fixed size. Each gives its result and then its last state,
// with which a later call continues the sequence. A state that is not given is zeros.

/// A depthwise convolution of x [batch, channels, length] by weights [channels, 1, taps] that sees no later
/// position. The state is the last (taps - 1) * dilation positions of the input.
std::tuple<Tensor, Tensor> causal_conv(Tensor x, Tensor weights, std::optional<Tensor> bias,
                                       std::optional<Tensor> state, int64_t dilation, bool with_silu);

/// Queries, keys and values are [batch, length, heads, head size], and the state S is [batch, value heads,
/// key size, value size]. Where there are fewer heads of one kind, each serves a run of the others. A token
/// does:
///
///     S = exp(decay) * S        if there is a decay [batch, length, value heads, key size or 1]
///     v = beta * (v - k @ S)    if there is a beta [batch, length, value heads or 1]
///     S = S + outer(k, v)
///     y = scale * q @ S         by default with the scale 1 / sqrt(key size)
///
/// With `all_states`, the third result is the state after each token, along axis 1.
std::tuple<Tensor, Tensor, std::optional<Tensor>> linear_attention(
    Tensor query, Tensor key, Tensor value, std::optional<Tensor> state, std::optional<Tensor> decay,
    std::optional<Tensor> beta, std::optional<double> scale, bool all_states);

/// The mean divides by the total weight of the targets that count.
enum class LossReduction { none, sum, mean };

struct LossOptions {
  std::optional<Tensor> class_weights;
  std::optional<int64_t> ignored_target;
  LossReduction reduction = LossReduction::mean;
};

/// The negative log likelihood of targets [n, ...] under log probabilities [n, classes, ...]. A target that
/// is neither a class nor ignored is an error at run time.
Tensor nll_loss(Tensor log_probabilities, Tensor target, const LossOptions& options);

// These give a loss for each element. A label has the shape of the input, and any real dtype.

/// The binary cross entropy of probabilities, with each logarithm at least -100.
Tensor bce_loss(Tensor input, Tensor label);
/// The binary cross entropy of probabilities, with `epsilon` added under each logarithm.
Tensor log_loss(Tensor input, Tensor label, double epsilon = 1e-4);
/// The loss, which is quadratic up to `delta` and then linear, and the residual label - input.
std::tuple<Tensor, Tensor> huber_loss(Tensor input, Tensor label, double delta = 1);
/// label * (log(label) - input), or 0 where the label is not positive. With `log_target`, the label is a
/// logarithm as the input is.
Tensor kl_divergence(Tensor input, Tensor label, bool log_target = false);
/// The binary cross entropy of sigmoid(x), or 0 where the label is `ignore_index`. As in Paddle's op,
/// `pos_weight` scales the term -log(sigmoid(x)) whatever the label. `normalize` divides by the number of
/// labels that count.
Tensor sigmoid_cross_entropy_with_logits(Tensor x, Tensor label, std::optional<Tensor> pos_weight = {},
                                         bool normalize = false, int64_t ignore_index = -100);

}  // namespace primfuse
