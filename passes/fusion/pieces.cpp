#include <algorithm>

#include "passes/fusion/partition.h"
#include "passes/rewrites/uses.h"

namespace primfuse {
namespace {

/// A map unrolls the loop over a concat's pieces.
constexpr size_t max_even_pieces = 8;

std::vector<Piece> concat_pieces(const Graph& graph, const Node& node, int axis) {
  const Dim stride = dense_strides(node.type.shape)[axis];
  std::vector<Piece> pieces;
  Dim start;
  for (const NodeId operand : node.operands) {
    pieces.push_back({operand, graph[operand].type.shape, start * stride});
    start += pieces.back().shape[axis];
  }
  return pieces;
}

/// Peels two slabs off each axis in turn, and leaves the operand.
std::vector<Piece> pad_pieces(const Graph& graph, const Node& node, const Pad& pad) {
  const Shape strides = dense_strides(node.type.shape);
  std::vector<Piece> pieces;
  Piece inner{node.operands[0], node.type.shape, 0};
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    const auto add_slab = [&](const Dim& extent, const Dim& start) {
      pieces.push_back({pad.value, inner.shape, inner.offset + start * strides[axis]});
      pieces.back().shape[axis] = extent;
    };
    const Dim& extent = graph[node.operands[0]].type.shape[axis];
    add_slab(pad.before[axis], 0);
    add_slab(pad.after[axis], pad.before[axis] + extent);
    inner.shape[axis] = extent;
    inner.offset += pad.before[axis] * strides[axis];
  }
  pieces.push_back(inner);
  std::erase_if(pieces, [](const Piece& piece) { return element_count(piece.shape) == 0; });
  return pieces;
}

}  // namespace

bool is_assembled(const Graph& graph, const Node& node) {
  const auto* concat = node.as<Concat>();
  if (!concat) return node.is<Pad>() || node.is<Scatter>();
  const auto length = [&](NodeId piece) { return graph[piece].type.shape[concat->axis]; };
  return node.operands.size() > max_even_pieces || std::ranges::any_of(node.operands, [&](NodeId piece) {
           return length(piece) != length(node.operands[0]);
         });
}

std::vector<Piece> pieces_of(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (!is_assembled(graph, node)) return {{id, node.type.shape, 0}};
  if (is_in_place(node)) return {};
  if (node.is<Scatter>()) return {{node.operands[0], node.type.shape, 0}};
  if (const auto* pad = node.as<Pad>()) return pad_pieces(graph, node, *pad);
  return concat_pieces(graph, node, node.as<Concat>()->axis);
}

}  // namespace primfuse
