// RNN, GRU and LSTM.

#include "frontends/onnx/ai_onnx/recurrent.h"

#include "frontends/onnx/ai_onnx/families.h"

namespace primfuse {
namespace {

Import recurrent(const char* mode) {
  return [mode](const OnnxNode& n) { return recurrent_layer(n, mode, /*dynamic_quantize=*/false); };
}

}  // namespace

Graph::Results recurrent_layer(const OnnxNode& n, const std::string& mode, bool dynamic_quantize) {
  n.ignore("output_sequence");
  const Tensor state_weights = n.input(2);
  if (n.has("hidden_size")) {
    n.graph().constraints().require_equal(n.integer("hidden_size"), state_weights.dim(-1),
                                          "hidden_size does not match the weights {}", state_weights.type());
  }
  const auto listed = [&](std::string_view name) {
    return n.has(name) ? n.argument(name) : ArgValue::List();
  };
  return call_all("rnn_layer", n.input(0), n.input(1), state_weights, mode, n.optional_input(3),
                  n.optional_input(4), n.optional_input(5), n.optional_input(6), n.optional_input(7),
                  n.choice("direction", {"forward", "reverse", "bidirectional"}, "forward"),
                  !n.flag("layout", false), listed("activations"), listed("activation_alpha"),
                  listed("activation_beta"), n.optional_real("clip"),
                  mode == "GRU" && n.flag("linear_before_reset", false),
                  mode == "LSTM" && n.flag("input_forget", false), dynamic_quantize);
}

void add_recurrent_importers(Importers& ops) {
  ops.add("RNN", since(1), inputs(3, 6), recurrent("RNN"));
  ops.add("GRU", since(1), inputs(3, 6), recurrent("GRU"));
  ops.add("LSTM", since(1), inputs(3, 8), recurrent("LSTM"));
}

}  // namespace primfuse
