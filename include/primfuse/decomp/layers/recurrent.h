#pragma once

#include <functional>
#include <optional>

#include "ir/graph.h"

// One direction of one recurrent layer, as a loop over a time axis of any length.

namespace primfuse {

struct RecurrentLayer {
  Tensor x;                                      ///< [time, batch, features]
  Tensor input_weights, state_weights;           ///< [gates * hidden, features] and [gates * hidden, hidden]
  std::optional<Tensor> input_bias, state_bias;  ///< [gates * hidden]
  std::optional<Tensor> first_state;             ///< [batch, hidden]; zeros by default.
  /// [batch]. Beyond its length, a sequence keeps its state and gives zeros.
  std::optional<Tensor> lengths;
  bool reversed = false;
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

}  // namespace primfuse
