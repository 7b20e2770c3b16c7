#include "passes/rewrites/layouts.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "passes/rewrites/simplify.h"
#include "passes/rewrites/uses.h"

namespace primfuse {
namespace {

int64_t product_of(std::span<const int64_t> extents) {
  return std::accumulate(extents.begin(), extents.end(), int64_t{1}, std::multiplies());
}

/// Calls `visit(matrix, first column, panel)`, where the panel is [depth..., columns]. It goes a panel at a
/// time, as the source may be gigabytes.
void for_each_panel(const Packing& packing,
                    const std::function<void(int64_t, int64_t, const Array&)>& visit) {
  const auto& [layout, offset, outer_rank, shape, strides, source, words] = packing;
  const Array loaded = source.loaded();
  Ints extents(shape.begin() + outer_rank, shape.end());
  const Ints steps(strides.begin() + outer_rank, strides.end());
  for (int64_t matrix = 0; matrix < product_of(std::span(shape).first(outer_rank)); ++matrix) {
    int64_t from = offset;
    for (int64_t axis = outer_rank, rest = matrix; axis-- > 0; rest /= shape[axis])
      from += rest % shape[axis] * strides[axis];
    for (int64_t first = 0; first < shape.back(); first += layout.panel_columns) {
      extents.back() = std::min<int64_t>(layout.panel_columns, shape.back() - first);
      visit(matrix, first, loaded.strided(extents, from + first * steps.back(), steps));
    }
  }
}

template <typename Element>
Array words_of(const Array& panel, const WordLayout& layout) {
  const int64_t width = panel.shape().back();
  const int64_t run = panel.shape().end()[-2];
  const int64_t words_in_run = (run - 1) / layout.per_word() + 1;
  Array words(DType::u32, {panel.size() / width / run * words_in_run, width});
  const uint32_t mask = (1U << static_cast<unsigned>(layout.bits)) - 1;
  const auto* from = reinterpret_cast<const Element*>(panel.bytes().data());
  for (int64_t row = 0; row < panel.size() / width; ++row, from += width) {
    const int64_t k = row % run;
    const auto shift = static_cast<uint32_t>(layout.shift_of(k % layout.per_word()));
    auto* to = reinterpret_cast<uint32_t*>(words.bytes().data()) +
               (row / run * words_in_run + k / layout.per_word()) * width;
    for (int64_t column = 0; column < width; ++column) to[column] |= (from[column] & mask) << shift;
  }
  return words;
}

}  // namespace

Layouts choose_layouts(const Graph& graph, const std::map<int, Array>& constant_inputs,
                       const TargetMachine& machine) {
  std::map<NodeId, Array> given;
  for (const auto& [position, value] : constant_inputs) given.emplace(graph.inputs()[position].node, value);
  Layouts layouts;
  std::vector<bool> read(graph.size());  // By a dot's kernel, as part of an operand.
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph[id];
    if (node.is<Dot>() || (read[id] && (is_view(node.op) || node.facts.widens_weights))) {
      for (const NodeId operand : node.operands) read[operand] = true;
    }
    if (node.is<Dot>() && node.as<Dot>()->is_packed)
      layouts.insert({beneath_views(graph, node.operands[1]), {std::nullopt, machine.dot_layout, false}});
    const auto* own = node.as<Constant>();
    if (read[id] && (own || given.contains(id)))
      layouts.insert({id, {own ? own->value : given.at(id), machine.dot_layout, !own}});
  }
  return layouts;
}

int bits_to_store(const Array& weight, bool hides_weights) {
  const int whole = 8 * byte_size(weight.dtype());
  if (whole > 8 || (hides_weights && may_match_by_chance(weight))) return whole;
  // A negative code fits where its complement does, and either needs a bit for the sign.
  const bool has_sign = is_signed(weight.dtype());
  const auto magnitude = [&](std::byte code) {
    return has_sign ? (code < std::byte{0x80} ? code : ~code) << 1U : code;
  };
  const Array loaded = weight.loaded();
  const std::span bytes = loaded.bytes();
  const std::byte used =
      std::transform_reduce(bytes.begin(), bytes.end(), std::byte{}, std::bit_or(), magnitude);
  return used < std::byte{4} ? 2 : used < std::byte{16} ? 4 : whole;
}

Packing::Spacing Packing::spacing() const {
  constexpr int64_t negligible_elements = 1U << 14U;
  Ints extents(shape.begin(), shape.end() - 1);
  if (words) extents.back() = (extents.back() - 1) / words->per_word() + 1;
  const int64_t rows = product_of(extents);
  const int64_t depth = product_of(std::span(extents).subspan(outer_rank));
  const int64_t columns = shape.back();
  const auto [width, multiple] = layout;
  const int64_t padded = (columns + multiple - 1) / multiple * multiple;
  const int64_t tolerated_padding = std::max(rows * columns / 4, negligible_elements);
  if (rows * (padded - columns) <= tolerated_padding)
    return {width, depth * width, depth * padded, rows * padded};
  // A tile that overhangs a row reads the following ones, and drops those results.
  return {columns, width, depth * columns, rows * columns + multiple};
}

Array Packing::packed_copy() const {
  const Spacing apart = spacing();
  Array packed(words ? DType::u32 : source.dtype(), {apart.elements});
  const int bytes = byte_size(packed.dtype());
  for_each_panel(*this, [&](int64_t matrix, int64_t first, Array panel) {
    if (words) panel = (words->bits == 16 ? words_of<uint16_t> : words_of<uint8_t>)(panel, *words);
    const int64_t width = panel.shape().back();
    const int64_t to = matrix * apart.matrix + first / layout.panel_columns * apart.panel;
    for (int64_t row = 0; row < panel.size() / width; ++row) {
      std::ranges::copy(panel.bytes().subspan(row * width * bytes, width * bytes),
                        packed.bytes().begin() + (to + row * apart.row) * bytes);
    }
  });
  return packed;
}

bool Packing::has_small_pairs() const {
  constexpr int most = 128;  // 255 times this fits in i16.
  bool small = source.dtype() == DType::i8;
  for_each_panel(*this, [&](int64_t /*matrix*/, int64_t /*first*/, const Array& panel) {
    if (!small) return;
    const Array words = words_of<uint8_t>(panel, {8});
    const auto* codes = reinterpret_cast<const int8_t*>(words.bytes().data());
    for (size_t i = 0; i < words.bytes().size(); i += 2)
      small = small && std::abs(codes[i] + codes[i + 1]) <= most;
  });
  return small;
}

}  // namespace primfuse
