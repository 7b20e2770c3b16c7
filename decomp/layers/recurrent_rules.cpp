// Whole recurrent layers, with their weights and states packed as Paddle and ONNX pack them.

#include <cctype>
#include <utility>

#include "decomp/activations.h"
#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/layers.h"
#include "decomp/operands.h"
#include "decomp/shapes.h"

namespace primfuse {
namespace {

/// From Paddle's order of the gates to that of decomp/layers.h.
Tensor reordered(Tensor weights, const std::string& mode) {
  const Ints order = mode == "LSTM" ? Ints{0, 3, 1, 2} : mode == "GRU" ? Ints{1, 0, 2} : Ints{0};
  const Tensors gates = split_with_num(weights, std::ssize(order));
  Tensors ordered;
  for (const int64_t gate : order) ordered.push_back(gates[gate]);
  return concat(ordered);
}

Tensors run_layer(const RecurrentLayer& layer, Tensor first_memory, const std::string& mode) {
  const Activation squash = [](Tensor x) { return tanh(x); };
  if (mode == "LSTM") return lstm(layer, {sigmoid, squash, squash, first_memory});
  if (mode == "GRU") return gru(layer, {sigmoid, squash, true});
  return simple_rnn(layer, mode == "RNN_RELU" ? relu : squash);
}

/// The list holds two matrices for each layer and direction, and after all of those two biases for each.
Graph::Results rnn(Tensor x, const Tensors& first_states, const Tensors& weights,
                   std::optional<Tensor> lengths, std::optional<Tensor> /*dropout_state*/, double dropout,
                   bool bidirectional, int64_t /*input_size*/, int64_t /*hidden_size*/, int64_t layers,
                   const std::string& mode, int64_t /*seed*/, bool is_test) {
  require_choice("mode", mode, {"LSTM", "GRU", "RNN_TANH", "RNN_RELU"});
  if (dropout > 0 && !is_test && layers > 1)
    fail("has dropout between its layers: save the model after eval()");
  const int64_t directions = bidirectional ? 2 : 1;
  const int64_t cells = std::ssize(weights) / 4;
  if (weights.empty() || weights.size() % (4 * directions) != 0 || cells / directions != layers ||
      first_states.size() != (mode == "LSTM" ? 2 : 1)) {
    fail("has {} weights and {} states, which do not suit {} layers of {}", weights.size(),
         first_states.size(), layers, mode);
  }
  std::vector<Tensors> last_states(first_states.size());
  Tensors outputs;
  for (int64_t cell = 0; cell < cells; ++cell) {
    const auto own = [&](int64_t offset) { return reordered(weights[2 * cell + offset], mode); };
    const auto first = [&](Tensor all) { return squeeze(slice(all, {0}, {cell}, {cell + 1}), {0}); };
    const RecurrentLayer layer{x,
                               own(0),
                               own(1),
                               own(2 * cells),
                               own(2 * cells + 1),
                               first(first_states[0]),
                               lengths,
                               cell % directions == 1};
    const Tensors results = run_layer(layer, first(first_states.back()), mode);
    for (size_t i = 0; i < last_states.size(); ++i) last_states[i].push_back(results[1 + i]);
    outputs.push_back(results[0]);
    if (std::ssize(outputs) == directions) x = concat(std::exchange(outputs, {}), -1);
  }
  Graph::Results results = {x, std::nullopt};
  for (const Tensors& states : last_states) results.emplace_back(stack(states));
  return results;
}

/// The next of `values`, which is used up.
double next_or(std::vector<double>& values, double fallback) {
  if (values.empty()) return fallback;
  const double value = values.front();
  values.erase(values.begin());
  return value;
}

/// It takes the next of the alphas and of the betas, if it has such a parameter.
Activation activation_named(std::string name, std::vector<double>& alphas, std::vector<double>& betas) {
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (name == "relu") return relu;
  if (name == "sigmoid") return sigmoid;
  if (name == "softsign") return softsign;
  if (name == "tanh") return [](Tensor x) { return tanh(x); };
  if (name == "softplus") return [](Tensor x) { return softplus(x); };
  if (name == "elu") return [a = next_or(alphas, 1)](Tensor x) { return elu(x, a); };
  if (name == "leakyrelu") return [a = next_or(alphas, 0.01)](Tensor x) { return leaky_relu(x, a); };
  if (name == "thresholdedrelu") return [a = next_or(alphas, 1)](Tensor x) { return thresholded_relu(x, a); };
  if (name == "affine")
    return [a = next_or(alphas, 1), b = next_or(betas, 0)](Tensor x) { return a * x + b; };
  if (name == "scaledtanh")
    return [a = next_or(alphas, 1), b = next_or(betas, 1)](Tensor x) { return a * tanh(b * x); };
  if (name == "hardsigmoid")
    return [a = next_or(alphas, 0.2), b = next_or(betas, 0.5)](Tensor x) { return hardsigmoid(x, a, b); };
  fail("no activation is called {}", quoted_text(name));
}

/// The activation of an argument that is first limited to [-limit, limit].
Activation clipped(const Activation& activation, std::optional<double> limit) {
  if (!limit) return activation;
  return [=](Tensor x) { return activation(minimum(maximum(x, -*limit), *limit)); };
}

/// One layer, in one or both directions. The weights, the bias and the peepholes have a first axis for the
/// directions, and the bias holds that of the input and then that of the state. As in ONNX Runtime, the
/// memory is not clipped on its way to the output.
Tensors rnn_layer(Tensor x, Tensor input_weights, Tensor state_weights, const std::string& mode,
                  std::optional<Tensor> bias, std::optional<Tensor> lengths,
                  std::optional<Tensor> first_state, std::optional<Tensor> first_memory,
                  std::optional<Tensor> peepholes, const std::string& direction, bool time_major,
                  std::vector<std::string> names, std::vector<double> alphas, std::vector<double> betas,
                  std::optional<double> limit, bool linear_before_reset, bool input_forget, bool quantize) {
  require_choice("mode", mode, {"RNN", "GRU", "LSTM"});
  require_choice("direction", direction, {"forward", "reverse", "bidirectional"});
  if (limit && *limit < 0) fail("clip cannot be negative, got {}", *limit);
  const int count = direction == "bidirectional" ? 2 : 1;
  const size_t each = mode == "LSTM" ? 3 : mode == "GRU" ? 2 : 1;
  if (names.empty()) {
    for (size_t i = 0; i < each * count; ++i)
      names.emplace_back(each > 1 && i % each == 0 ? "sigmoid" : "tanh");
  }
  if (names.size() < each * count) fail("needs {} activations, got {}", each * count, names.size());

  std::vector<Tensors> by_result(mode == "LSTM" ? 3 : 2);
  for (int index = 0; index < count; ++index) {
    const auto own = [&](std::optional<Tensor> both, int axis = 0) -> std::optional<Tensor> {
      if (!both) return std::nullopt;
      x.graph().constraints().require_equal(both->dim(axis), count, "axis {} of {} must count the directions",
                                            axis, both->type());
      return squeeze(slice(*both, {axis}, {index}, {index + 1}), {axis});
    };
    const int state_axis = time_major ? 0 : 1;
    RecurrentLayer layer{time_major ? x : move_axis(x, 0, 1), *own(input_weights), *own(state_weights)};
    if (bias) {
      const Tensors halves = split_with_num(*own(bias), 2);
      layer.input_bias = halves[0];
      layer.state_bias = halves[1];
    }
    layer.lengths = lengths;
    layer.quantizes = quantize;
    layer.first_state = own(first_state, state_axis);
    layer.reversed = index == 1 || direction == "reverse";

    std::vector<Activation> f;
    for (size_t i = 0; i < each; ++i)
      f.push_back(
          clipped(activation_named(names[index * each + i], alphas, betas), i < 2 ? limit : std::nullopt));
    const Tensors results =
        mode == "RNN" ? simple_rnn(layer, f[0])
        : mode == "GRU"
            ? gru(layer, {f[0], f[1], linear_before_reset})
            : lstm(layer, {f[0], f[1], f[2], own(first_memory, state_axis), own(peepholes), input_forget});
    for (size_t i = 0; i < results.size(); ++i) by_result[i].push_back(results[i]);
  }
  Tensors outputs;
  for (const Tensors& directions : by_result)
    outputs.push_back(time_major ? stack(directions, -3) : move_axis(stack(directions, -3), -2, 0));
  return outputs;
}

}  // namespace

void add_recurrent_rules(Rules& rules) {
  rules.add("rnn", rnn, "x", "pre_state", "weight_list", "sequence_length", "dropout_state_in",
            arg("dropout_prob") = 0.0, arg("is_bidirec") = false, arg("input_size") = 10,
            arg("hidden_size") = 100, arg("num_layers") = 1, arg("mode") = "RNN_TANH", arg("seed") = 0,
            arg("is_test") = false);
  rules.add("rnn_layer", rnn_layer, "x", "weight_ih", "weight_hh", "mode", "bias", "sequence_length",
            "pre_state", "pre_memory", "peepholes", arg("direction") = "forward", arg("time_major") = true,
            arg("activations") = Ints{}, arg("activation_alpha") = Ints{}, arg("activation_beta") = Ints{},
            "clip", arg("linear_before_reset") = false, arg("input_forget") = false,
            arg("dynamic_quantize") = false);
}

}  // namespace primfuse
