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
  NodeOutputs(Tensor only) : values{only} {}
  NodeOutputs(const Sequence& only) : values{only} {}
  NodeOutputs(const OnnxValue& only) : values{only.tensor}, narrow(only.narrow) {}
  NodeOutputs(const Tensors& all) : values(all.begin(), all.end()) {}
  NodeOutputs(ModelValues all) : values(std::move(all)) {}
  /// A rule's results, up to its first empty slot.
  NodeOutputs(const Graph::Results& results);

  Tensor first() const { return tensor_in(values.at(0)); }

  ModelValues values;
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
Importers ai_onnx_ml_importers();
Importers com_microsoft_importers();

// Short forms of the calls that most importers make.

/// Imports the node as that op of the default domain, over other inputs.
NodeOutputs as_standard_op(const OnnxNode& n, std::string_view op, int opset,
                           const std::vector<std::optional<Tensor>>& inputs);
/// An importer that does the same with the node's own inputs.
Import like_standard_op(const char* op, int opset);
/// A vector of these numbers.
template <typename Number>
Array vector_array(DType dtype, const std::vector<Number>& numbers) {
  Array array(dtype, {std::ssize(numbers)});
  for (int64_t i = 0; i < array.size(); ++i) array.set(i, literal(numbers[i]));
  return array;
}
/// Calls `cast`, unless that would do nothing.
Tensor as_dtype(Tensor x, DType dtype);
/// In f32 if x has a half type.
inline Tensor as_wide(Tensor x) { return as_dtype(x, compute_type(x.dtype())); }
/// Calls `reshape`, with a 0 that means 0.
Tensor as_shape(Tensor x, const Shape& shape);

}  // namespace primfuse
