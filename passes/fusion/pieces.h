#pragma once

#include <variant>
#include <vector>

#include "ir/graph.h"

namespace primfuse {

/// A box within a stored tensor, and what fills it: all of a node, or one value.
struct Piece {
  std::variant<NodeId, Scalar> source;
  Shape shape;
  Dim offset;  ///< Of its first element.
};

/// Whether the node is put together by a kernel for each piece: a pad, or a concat whose pieces are too many
/// or too unequal for one loop to count through them. A scan and a scatter count too: after their pieces,
/// a kernel updates them in place.
bool is_assembled(const Graph& graph, const Node& node);

/// They cover the node once, but a scan has none. One that is not assembled is its own only piece.
std::vector<Piece> pieces_of(const Graph& graph, NodeId id);

}  // namespace primfuse
