#pragma once

#include <functional>
#include <limits>
#include <map>
#include <string>

#include "frontends/onnx/node.h"

namespace primfuse {

struct Rule;
class Rules;

/// The opset from which an importer applies, until the op's next importer takes over.
struct Since {
  int opset;
};
constexpr Since since(int opset) { return {opset}; }

/// How many inputs a node may list, counting those that it leaves out with an empty name.
struct Arity {
  int least, most;
};
inline constexpr int any_number = std::numeric_limits<int>::max();
constexpr Arity inputs(int count) { return {count, count}; }
constexpr Arity inputs(int least, int most) { return {least, most}; }

/// A node's outputs, in order. Those after the last that the node asks for may be left out.
struct NodeOutputs {
  NodeOutputs(Tensor only) : tensors{only} {}
  NodeOutputs(Tensors all) : tensors(std::move(all)) {}

  Tensors tensors;
};

/// Translates one op's conventions. It must read or `ignore` every attribute that the op may have.
using Import = std::function<NodeOutputs(const OnnxNode&)>;

/// For an op without attributes whose inputs are a rule's arguments, in order.
Import same_as(const char* rule);

struct Importer {
  Arity arity;
  Import import;
};

/// For a rule of the user's own: inputs go to its parameters in order, and attributes by name.
Importer importer_for(const Rule& rule, const Rules& rules);

/// The importers of ONNX's default domain.
class Importers {
 public:
  using ByOpset = std::map<int, Importer>;
  using ByName = std::map<std::string, ByOpset, std::less<>>;

  static const Importers& standard();

  void add(const char* op, Since since, Arity arity, Import import);
  /// Null if the op has no importer at this opset.
  const Importer* find(std::string_view op, int opset) const;
  const ByName& all() const { return ops_; }

 private:
  ByName ops_;
};

// One for each file of ops/.
void add_activation_importers(Importers& ops);
void add_arithmetic_importers(Importers& ops);
void add_attention_importers(Importers& ops);
void add_channel_norm_importers(Importers& ops);
void add_control_flow_importers(Importers& ops);
void add_creation_importers(Importers& ops);
void add_indexing_importers(Importers& ops);
void add_linear_importers(Importers& ops);
void add_loss_importers(Importers& ops);
void add_nonlinearity_importers(Importers& ops);
void add_normalization_importers(Importers& ops);
void add_ordered_importers(Importers& ops);
void add_position_importers(Importers& ops);
void add_quantization_importers(Importers& ops);
void add_recurrent_importers(Importers& ops);
void add_reduction_importers(Importers& ops);
void add_resize_importers(Importers& ops);
void add_sampling_importers(Importers& ops);
void add_scatter_importers(Importers& ops);
void add_shape_importers(Importers& ops);
void add_signal_importers(Importers& ops);
void add_spatial_importers(Importers& ops);

}  // namespace primfuse
