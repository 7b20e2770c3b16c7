#include "ir/prim.h"
#include "ir/regions.h"
#include "passes/narrow/narrow.h"

namespace primfuse {

std::optional<Tensor> halves_beneath(const Tensor& x) {
  if (x.dtype() != DType::f32) return std::nullopt;
  Op op = x.node().op;
  if (x.node().is<Cast>()) return is_half(x.operand(0).dtype()) ? std::optional(x.operand(0)) : std::nullopt;
  auto* pad = std::get_if<Pad>(&op);
  const auto source = pad || is_view(op) ? halves_beneath(x.operand(0)) : std::nullopt;
  if (!source) return std::nullopt;
  if (pad) {
    const Scalar value = pad->value.cast(source->dtype());
    if (value.cast(x.dtype()) != pad->value) return std::nullopt;
    pad->value = value;
  }
  return prim::append(op, {*source});
}

Graph use_half_dots(const Graph& graph) {
  return rebuild_with_regions(graph, [](Graph& into, const Graph& from, NodeId id, const Tensors& operands) {
    const Node& node = from[id];
    if (node.is<Dot>() && node.type.dtype == DType::f32) {
      const auto a = halves_beneath(operands[0]);
      const auto b = halves_beneath(operands[1]);
      Dot narrow = *node.as<Dot>();
      narrow.accumulator = DType::f32;
      if (a && b && a->dtype() == b->dtype()) return prim::append(narrow, {*a, *b});
    }
    return into.add(node.op, operands);
  });
}

}  // namespace primfuse
