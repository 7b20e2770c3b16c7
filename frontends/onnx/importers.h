#pragma once

#include <functional>
#include <limits>
#include <map>
#include <string>

#include "decomp/rules.h"
#include "frontends/onnx/node.h"

namespace primfuse {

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
  NodeOutputs(const OnnxValue& only) : tensors{only.tensor}, narrow(only.narrow) {}
  NodeOutputs(Tensors all) : tensors(std::move(all)) {}
  /// A rule's results, up to its first empty slot.
  NodeOutputs(const Graph::Results& results);

  Tensors tensors;
  const NarrowType* narrow = nullptr;  ///< Of them all.
};

/// Translates one op's conventions, and calls rules. It must read or `ignore` every attribute that the op may
/// have.
using Import = std::function<NodeOutputs(const OnnxNode&)>;

/// For an op without attributes whose inputs are a rule's arguments, in order.
Import same_as(const char* rule);

struct Importer {
  Arity arity;
  Import import;
};

/// For a rule of the user's own: inputs go to its parameters in order, and attributes by name.
Importer importer_for(const Rule& rule, const Rules& rules);

/// The importers of one domain.
class Importers {
 public:
  using ByOpset = std::map<int, Importer>;
  using ByName = std::map<std::string, ByOpset, std::less<>>;

  /// Empty for a domain that primfuse does not read. The default domain is "" or "ai.onnx".
  static const Importers& of(const std::string& domain);

  void add(const char* op, Since since, Arity arity, Import import);
  /// Null if the op has no importer at this opset of the domain.
  const Importer* find(std::string_view op, int opset) const;
  const ByName& all() const { return ops_; }

 private:
  ByName ops_;
};

/// One for each domain, from the folder of its name.
Importers ai_onnx_importers();
Importers com_microsoft_importers();

// Short forms of the calls that most importers make.

/// `call` for a rule that may have no tensor among its arguments.
template <typename... Args>
Tensor call_in(Graph& graph, std::string_view rule, const Args&... arguments) {
  return standard_rules().call(graph, rule, {glue::as_argument(arguments)...}).at(0).value();
}
/// Imports the node as that op of the default domain, over other inputs.
NodeOutputs as_standard_op(const OnnxNode& n, std::string_view op, int opset,
                           const std::vector<std::optional<Tensor>>& inputs);
/// Calls `cast`, unless that would do nothing.
Tensor as_dtype(Tensor x, DType dtype);
/// In f32 if x has a half type.
inline Tensor as_wide(Tensor x) { return as_dtype(x, compute_type(x.dtype())); }
/// Calls `reshape`, with a 0 that means 0.
Tensor as_shape(Tensor x, const Shape& shape);

}  // namespace primfuse
