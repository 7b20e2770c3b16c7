// The op behind paddle.nn.SimpleRNN, GRU and LSTM.

#include "decomp/layers/recurrent.h"

#include <utility>

#include "decomp/ops.h"
#include "frontends/paddle/ops.h"

namespace primfuse::paddle {
namespace {

/// From Paddle's order of the gates to that of decomp/layers/recurrent.h.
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
                   bool bidirectional, int64_t layers, const std::string& mode, bool is_test) {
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

}  // namespace

void add_recurrent_op(Rules& ops) {
  ops.add("rnn", rnn, "x", "pre_state", "weight_list", "sequence_length", "dropout_state_in", "dropout_prob",
          "is_bidirec", "num_layers", "mode", "is_test");
}

}  // namespace primfuse::paddle
