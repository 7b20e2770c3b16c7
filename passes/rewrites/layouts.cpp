#include "passes/rewrites/layouts.h"

#include <algorithm>
#include <numeric>

#include "passes/rewrites/uses.h"

namespace primfuse {

Layouts choose_layouts(const Graph& graph, const std::map<int, Array>& constant_inputs,
                       const TargetMachine& machine) {
  std::map<NodeId, Array> given;
  for (const auto& [position, value] : constant_inputs) given.emplace(graph.inputs()[position].node, value);
  Layouts layouts;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!graph[id].is<Dot>()) continue;
    for (const NodeId operand : graph[id].operands) {
      const NodeId base = beneath_views(graph, operand);
      const auto* own = graph[base].as<Constant>();
      if (own || given.contains(base))
        layouts.insert({base, {own ? own->value : given.at(base), machine.dot_layout, !own}});
    }
  }
  return layouts;
}

Packing::Spacing Packing::spacing() const {
  constexpr int64_t negligible_elements = 1U << 14U;
  const int64_t rows = std::accumulate(shape.begin(), shape.end() - 1, int64_t{1}, std::multiplies());
  const int64_t depth =
      std::accumulate(shape.begin() + outer_rank, shape.end() - 1, int64_t{1}, std::multiplies());
  const int64_t columns = shape.back();
  const auto [width, multiple] = layout;
  const int64_t padded = (columns + multiple - 1) / multiple * multiple;
  const int64_t tolerated_padding = std::max(rows * columns / 4, negligible_elements);
  if (rows * (padded - columns) <= tolerated_padding)
    return {width, depth * width, depth * padded, rows * padded};
  // A tile that overhangs a row reads the following ones, and drops those results.
  return {columns, width, depth * columns, rows * columns + multiple};
}

// It goes a panel at a time, as the source may be gigabytes.
Array Packing::packed_copy() const {
  const Spacing apart = spacing();
  const int bytes = byte_size(source.dtype());
  Array packed(source.dtype(), {apart.elements});
  const int64_t count =
      std::accumulate(shape.begin(), shape.begin() + outer_rank, int64_t{1}, std::multiplies());
  Ints extents(shape.begin() + outer_rank, shape.end());
  const Ints steps(strides.begin() + outer_rank, strides.end());
  for (int64_t matrix = 0; matrix < count; ++matrix) {
    int64_t from = offset;
    for (int64_t axis = outer_rank, rest = matrix; axis-- > 0; rest /= shape[axis])
      from += rest % shape[axis] * strides[axis];
    for (int64_t first = 0; first < shape.back(); first += layout.panel_columns) {
      const int64_t width = extents.back() = std::min<int64_t>(layout.panel_columns, shape.back() - first);
      const Array panel = source.strided(extents, from + first * steps.back(), steps);
      const int64_t to = matrix * apart.matrix + first / layout.panel_columns * apart.panel;
      for (int64_t row = 0; row < panel.size() / width; ++row) {
        std::ranges::copy(panel.bytes().subspan(row * width * bytes, width * bytes),
                          packed.bytes().begin() + (to + row * apart.row) * bytes);
      }
    }
  }
  return packed;
}

}  // namespace primfuse
