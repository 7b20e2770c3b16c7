// RNN, GRU and LSTM.

#include "decomp/layers/recurrent.h"

#include "decomp/elementwise/activations.h"
#include "decomp/elementwise/elementwise.h"
#include "decomp/elementwise/nonlinearities.h"
#include "decomp/elementwise/rectifiers.h"
#include "decomp/shapes/rearrange.h"
#include "decomp/shapes/shapes.h"
#include "frontends/onnx/importers.h"

namespace primfuse {
namespace {

/// Each activation takes the next of the node's alphas and betas, if it has such a parameter.
class ActivationReader {
 public:
  explicit ActivationReader(const OnnxNode& n)
      : alphas_(listed(n, "activation_alpha")), betas_(listed(n, "activation_beta")) {}

  Activation read(std::string name) {
    for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    if (name == "relu") return relu;
    if (name == "sigmoid") return sigmoid;
    if (name == "softsign") return softsign;
    if (name == "tanh") return [](Tensor x) { return tanh(x); };
    if (name == "softplus") return [](Tensor x) { return softplus(x); };
    if (name == "elu") return [a = next(alphas_, 1)](Tensor x) { return elu(x, a); };
    if (name == "leakyrelu") return [a = next(alphas_, 0.01)](Tensor x) { return leaky_relu(x, a); };
    if (name == "thresholdedrelu") return [a = next(alphas_, 1)](Tensor x) { return thresholded_relu(x, a); };
    if (name == "affine") return [a = next(alphas_, 1), b = next(betas_, 0)](Tensor x) { return a * x + b; };
    if (name == "scaledtanh")
      return [a = next(alphas_, 1), b = next(betas_, 1)](Tensor x) { return a * tanh(b * x); };
    if (name == "hardsigmoid")
      return [a = next(alphas_, 0.2), b = next(betas_, 0.5)](Tensor x) { return hardsigmoid(x, a, b); };
    fail("no activation is called {}", quoted_text(name));
  }

 private:
  static std::vector<double> listed(const OnnxNode& n, std::string_view name) {
    return n.has(name) ? n.reals(name) : std::vector<double>{};
  }

  static double next(std::vector<double>& values, double fallback) {
    if (values.empty()) return fallback;
    const double value = values.front();
    values.erase(values.begin());
    return value;
  }

  std::vector<double> alphas_, betas_;
};

/// What the node gives one of its directions.
struct Direction {
  const OnnxNode& n;
  int index, count;
  bool batch_first;
  std::vector<Activation> activations;

  std::optional<Tensor> part(int input, int axis = 0) const {
    const auto all = n.optional_input(input);
    if (!all) return std::nullopt;
    n.graph().constraints().require_equal(all->dim(axis), count, "axis {} of {} must count the directions",
                                          axis, all->type());
    return squeeze(slice(*all, {axis}, {index}, {index + 1}), {axis});
  }

  std::optional<Tensor> state(int input) const { return part(input, batch_first ? 1 : 0); }

  /// The activation, of an argument that is limited by the attribute `clip`.
  Activation clipped(size_t position) const {
    if (!n.has("clip")) return activations[position];
    return [activation = activations[position], limit = n.real("clip")](Tensor x) {
      return activation(minimum(maximum(x, -limit), limit));
    };
  }
};

using Cell = Tensors (*)(const Direction&, const RecurrentLayer&);

RecurrentLayer layer_of(const Direction& d, bool reversed) {
  const Tensor x = d.n.input(0);
  d.n.input(1);
  const Tensor state_weights = d.n.input(2);
  if (d.n.has("hidden_size")) {
    x.graph().constraints().require_equal(d.n.integer("hidden_size"), state_weights.dim(-1),
                                          "hidden_size does not match the weights {}", state_weights.type());
  }
  RecurrentLayer layer{d.batch_first ? move_axis(x, 0, 1) : x, *d.part(1), *d.part(2)};
  if (const auto biases = d.part(3)) {
    const Tensors halves = split_with_num(*biases, 2);
    layer.input_bias = halves[0];
    layer.state_bias = halves[1];
  }
  layer.lengths = d.n.optional_input(4);
  layer.first_state = d.state(5);
  layer.reversed = reversed;
  return layer;
}

Tensors recurrent(const OnnxNode& n, const std::vector<std::string>& default_activations, Cell cell) {
  n.ignore("output_sequence");
  const std::string direction = n.choice("direction", {"forward", "reverse", "bidirectional"}, "forward");
  const int count = direction == "bidirectional" ? 2 : 1;
  const size_t each = default_activations.size();
  const std::vector<std::string> names =
      n.has("activations") ? n.texts("activations") : concatenated(default_activations, default_activations);
  if (names.size() < each * count) fail("needs {} activations, got {}", each * count, names.size());

  const bool batch_first = n.flag("layout", false);
  ActivationReader reader(n);
  std::vector<Tensors> results;
  for (int index = 0; index < count; ++index) {
    Direction own{n, index, count, batch_first};
    for (size_t i = 0; i < each; ++i) own.activations.push_back(reader.read(names[index * each + i]));
    results.push_back(cell(own, layer_of(own, index == 1 || direction == "reverse")));
  }
  Tensors outputs;
  for (size_t i = 0; i < results[0].size(); ++i) {
    Tensors directions;
    for (const Tensors& result : results) directions.push_back(result[i]);
    const Tensor joined = stack(directions, -3);
    outputs.push_back(batch_first ? move_axis(joined, -2, 0) : joined);
  }
  return outputs;
}

Tensors rnn_v1(const OnnxNode& n) {
  return recurrent(n, {"Tanh"}, [](const Direction& d, const RecurrentLayer& layer) {
    return simple_rnn(layer, d.clipped(0));
  });
}

Tensors gru_v1(const OnnxNode& n) {
  return recurrent(n, {"Sigmoid", "Tanh"}, [](const Direction& d, const RecurrentLayer& layer) {
    return gru(layer, {d.clipped(0), d.clipped(1), d.n.flag("linear_before_reset", false)});
  });
}

/// As in ONNX Runtime, the memory is not clipped on its way to the output.
Tensors lstm_v1(const OnnxNode& n) {
  return recurrent(n, {"Sigmoid", "Tanh", "Tanh"}, [](const Direction& d, const RecurrentLayer& layer) {
    return lstm(layer, {d.clipped(0), d.clipped(1), d.activations[2], d.state(6), d.part(7),
                        d.n.flag("input_forget", false)});
  });
}

}  // namespace

void add_recurrent_importers(Importers& ops) {
  ops.add("RNN", since(1), inputs(3, 6), rnn_v1);
  ops.add("GRU", since(1), inputs(3, 6), gru_v1);
  ops.add("LSTM", since(1), inputs(3, 8), lstm_v1);
}

}  // namespace primfuse
