#include "decomp/elementwise.h"
#include "decomp/layers.h"
#include "decomp/linalg.h"
#include "decomp/operands.h"
#include "decomp/quantization.h"
#include "decomp/shapes.h"
#include "decomp/spatial.h"
#include "ir/regions.h"

namespace primfuse {
namespace {

/// x * transpose(weights) + bias, in f32 or wider.
Tensor affine(const RecurrentLayer& layer, Tensor x, Tensor weights, const std::optional<Tensor>& bias) {
  if (layer.quantizes) {
    const auto [codes, scale, zero_point] = dynamic_quantize_linear(x);
    x = dequantize_linear(codes, scale, zero_point, 0, 0, compute_type(x.dtype()));
  }
  const Tensor y = matmul(widened(x), widened(weights), false, true);
  return bias ? y + widened(*bias) : y;
}

/// From the input's share of the gates and the states to the next states. The first state is the output.
using Step = std::function<Tensors(Tensor from_input, const Tensors& states)>;

/// The input's share of all steps is one large product, ahead of the loop.
Tensors unfold(const RecurrentLayer& layer, int64_t gates, const std::vector<std::optional<Tensor>>& firsts,
               const Step& step) {
  Graph& graph = layer.x.graph();
  const Tensor& weights = layer.state_weights;
  if (layer.x.rank() != 3 || layer.input_weights.rank() != 2 || weights.rank() != 2) {
    fail("needs an input of rank 3 and matrices of weights, got {}, {} and {}", layer.x.type(),
         layer.input_weights.type(), weights.type());
  }
  for (const Tensor& matrix : {layer.input_weights, weights}) {
    graph.constraints().require_equal(matrix.dim(0), weights.dim(1) * gates,
                                      "{} needs {} rows for each of {} gates", matrix.type(), weights.dim(1),
                                      gates);
  }
  const DType dtype = require_real(layer.x).dtype();
  const Shape shape = {layer.x.dim(1), weights.dim(1)};
  Tensors initial;
  for (const std::optional<Tensor>& first : firsts)
    initial.push_back(first ? broadcast_to(widened(*first), shape)
                            : full(graph, shape, 0, compute_type(dtype)));

  const Tensor from_inputs = affine(layer, layer.x, layer.input_weights, layer.input_bias);
  const LoopControl control{.trips = layer.x.dim(0), .reversed = layer.reversed};
  Tensors results = loop(graph, control, initial, {from_inputs}, [&](const Iteration& at) {
    Tensors states = step(at.slices[0], at.carried);
    if (!layer.lengths) return concatenated(states, {states[0]});
    const Tensor within = less_than(
        at.index,
        reshape(cast(require_rank(require_integer(*layer.lengths, "sequence_length"), 1, "sequence_length"),
                     DType::i64),
                {shape[0], 1}, true));
    const Tensor output = where(within, states[0], 0);
    for (size_t i = 0; i < states.size(); ++i) states[i] = where(within, states[i], at.carried[i]);
    return concatenated(states, {output});
  });
  std::rotate(results.begin(), results.end() - 1, results.end());
  for (Tensor& result : results) result = cast(result, dtype);
  return results;
}

}  // namespace

Tensors simple_rnn(const RecurrentLayer& layer, const Activation& activation) {
  return unfold(layer, 1, {layer.first_state}, [&](Tensor from_input, const Tensors& h) {
    return Tensors{activation(from_input + affine(layer, h[0], layer.state_weights, layer.state_bias))};
  });
}

Tensors gru(const RecurrentLayer& layer, const GruCell& cell) {
  return unfold(layer, 3, {layer.first_state}, [&](Tensor from_input, const Tensors& states) {
    const Tensor& h = states[0];
    const auto from_state = [&](Tensor state, int64_t first_gate, int64_t end_gate) {
      const auto rows = [&](Tensor x) {
        return slice(x, {0}, {h.dim(1) * first_gate}, {h.dim(1) * end_gate});
      };
      const auto& bias = layer.state_bias;
      return split_with_num(affine(layer, state, rows(layer.state_weights), bias ? rows(*bias) : bias),
                            end_gate - first_gate, 1);
    };
    const Tensors a = split_with_num(from_input, 3, 1);
    const Tensors b = from_state(h, 0, cell.linear_before_reset ? 3 : 2);
    const Tensor update = cell.gate(a[0] + b[0]);
    const Tensor reset = cell.gate(a[1] + b[1]);
    const Tensor kept = cell.linear_before_reset ? reset * b[2] : from_state(reset * h, 2, 3)[0];
    return Tensors{(1 - update) * cell.candidate(a[2] + kept) + update * h};
  });
}

Tensors lstm(const RecurrentLayer& layer, const LstmCell& cell) {
  return unfold(
      layer, 4, {layer.first_state, cell.first_memory}, [&](Tensor from_input, const Tensors& states) {
        const Tensors sums = split_with_num(
            from_input + affine(layer, states[0], layer.state_weights, layer.state_bias), 4, 1);
        const auto gate = [&](int index, Tensor memory) {
          if (!cell.peepholes) return cell.gate(sums[index]);
          return cell.gate(sums[index] + split_with_num(widened(*cell.peepholes), 3)[index] * memory);
        };
        const Tensor admit = gate(0, states[1]);
        const Tensor retain = cell.forgets_as_it_admits ? 1 - admit : gate(2, states[1]);
        const Tensor memory = retain * states[1] + admit * cell.candidate(sums[3]);
        return Tensors{gate(1, memory) * cell.output(memory), memory};
      });
}

}  // namespace primfuse
