#include "passes/winograd/winograd.h"

#include <algorithm>
#include <map>

#include "ir/evaluate.h"
#include "ir/prim.h"
#include "ir/regions.h"
#include "passes/narrow/dequantized.h"
#include "passes/narrow/narrow.h"
#include "passes/rewrites/uses.h"
#include "passes/winograd/bytes.h"
#include "passes/winograd/reals.h"
#include "passes/winograd/transforms.h"

namespace primfuse {
namespace {

using winograd::Tiles;

/// With fewer channels than this, the transforms cost more than the products that they save.
constexpr int64_t least_channels = 32;
/// A result of reals may have as few as this.
constexpr int64_t least_real_outputs = 16;
/// With fewer positions, the time goes to reading the weights, which Winograd makes 16 / 9 as large.
constexpr int64_t least_positions = 25;

/// An axis of a view, which takes neighbouring elements along one axis of the image.
struct ViewAxis {
  int along;
  Dim extent;
  bool operator==(const ViewAxis&) const = default;
};
using ViewAxes = std::vector<ViewAxis>;

ViewAxes without_units(ViewAxes axes) {
  std::erase_if(axes, [](const ViewAxis& axis) { return axis.extent == 1; });
  return axes;
}

/// The operand of the lowest window beneath `id`. A window of one tap is a reshape of an image of this rank.
std::optional<NodeId> image_beneath(const Graph& graph, NodeId id, int rank) {
  std::optional<NodeId> image;
  for (; is_view(graph[id].op); id = graph[id].operands[0]) {
    if (graph[id].is<Window>()) image = graph[id].operands[0];
  }
  const bool has_unit_window = image && graph[*image].is<Reshape>() && graph[*image].type.rank() == rank + 1;
  return has_unit_window ? graph[*image].operands[0] : image;
}

/// How a view runs over the image, if it only takes dense windows, transposes, and adds or drops unit axes.
std::optional<ViewAxes> axes_over(const Graph& graph, NodeId image, NodeId view) {
  const Node& node = graph[view];
  ViewAxes axes;
  for (const Dim& extent : node.type.shape) axes.push_back({static_cast<int>(axes.size()), extent});
  if (view == image) return axes;
  auto below = axes_over(graph, image, node.operands[0]);
  if (!below) return std::nullopt;
  if (const auto* transpose = node.as<Transpose>()) {
    for (size_t i = 0; i < axes.size(); ++i) axes[i] = (*below)[transpose->order[i]];
    return axes;
  }
  if (const auto* window = node.as<Window>(); window && window->stride == 1 && window->dilation == 1) {
    const int along = (*below)[window->axis].along;
    (*below)[window->axis].extent = window->size;
    below->insert(below->begin() + window->axis, {along, window->count});
    return below;
  }
  const ViewAxes long_axes = without_units(*below);
  if (!node.is<Reshape>() ||
      !std::ranges::equal(without_units(axes), long_axes, {}, &ViewAxis::extent, &ViewAxis::extent))
    return std::nullopt;
  for (auto next = long_axes.begin(); ViewAxis& axis : axes) {
    if (axis.extent != 1) axis = *next++;
  }
  return axes;
}

struct Convolution {
  NodeId image;
  Dim height, width;                         ///< Of the result.
  Array weights;                             ///< Of bytes: [3, 3, inputs, outputs].
  int tile;                                  ///< For bytes: the side of a tile of results.
  std::optional<winograd::Filters> filters;  ///< Nothing for bytes.
  std::vector<NodeId> nodes;                 ///< The dot, and those that follow it into the branches.
  Shape extra_padding;                       ///< After the image, to make whole tiles.
};

/// The constant weights of a dot, as they are stored: of its own type, or halves that it widens.
std::optional<Tensor> stored_weights(Tensor x) {
  const Tensor stored = halves_beneath(x).value_or(x);
  return constant_beneath(stored) ? std::optional(stored) : std::nullopt;
}

struct FilterShape {
  int64_t rows, columns, inputs, outputs;

  int64_t pairs() const { return inputs * outputs; }
  /// A tile's transforms grow with the sum of its channels, and its products with their pairs.
  bool products_outweigh_transforms() const {
    constexpr int64_t least_pairs_per_channel = 24;
    return pairs() > 0 && pairs() >= least_pairs_per_channel * (inputs + outputs);
  }
};

/// For 3 x 3 taps. What each call spends on transforming the weights must pay for `positions` results.
std::optional<Tiles> square_tiles_for(const FilterShape& filter, DType dtype, const Dim& positions) {
  if (filter.inputs < least_channels ||
      filter.outputs < (is_real(dtype) ? least_real_outputs : least_channels) ||
      (is_half(dtype) && !winograd::repays_transforming(positions, 2)))
    return std::nullopt;
  // An image of open size may be small, so its weights must be quick to transform.
  constexpr int64_t most_pairs_if_open = int64_t{64} * 64;
  const bool takes_4 = (positions.constant() || filter.pairs() <= most_pairs_if_open) &&
                       filter.products_outweigh_transforms() &&
                       winograd::repays_tiles_of_4(filter.pairs(), positions);
  return winograd::square_tiles(takes_4 ? 4 : 2);
}

/// For other taps, as in a convolution of audio. That is often run on a few samples at a time, so only the
/// least size counts.
std::optional<Tiles> other_tiles_for(const FilterShape& filter, int64_t batch, const Shape& extents) {
  constexpr int64_t least_tiles = 64, most_results = 4;
  // With fewer, the added kernels take longer than the products that they save.
  constexpr int64_t least_saved_products = 8'000'000;
  // Rounding errors grow with the points, and multiply over the axes.
  const int64_t most_points = filter.rows == 1 || filter.columns == 1 ? 8 : 6;
  if (filter.rows * filter.columns == 1 || !filter.products_outweigh_transforms()) return std::nullopt;
  Tiles tiles{};
  Dim count = batch;
  int64_t plain_products = filter.pairs(), products = filter.pairs();
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t taps = axis == 0 ? filter.rows : filter.columns;
    if (taps % 2 == 0 || taps >= most_points) return std::nullopt;
    const int64_t results = taps == 1 ? 1 : std::min(most_results, most_points - taps + 1);
    tiles[axis] = {static_cast<int>(results), static_cast<int>(taps)};
    count = count * floor_div(extents[axis], results);
    plain_products *= results * taps;
    products *= tiles[axis].points();
  }
  const int64_t least_count = std::max(least_tiles, least_saved_products / (plain_products - products));
  return provably_at_most(least_count, count) ? std::optional(tiles) : std::nullopt;
}

/// A convolution along one axis is one over an image of width 1. So are its weights.
Shape with_width(Shape shape, int axis) {
  if (shape.size() == 3) shape.insert(shape.begin() + axis, 1);
  return shape;
}

std::optional<Convolution> convolution_at(Graph& graph, NodeId id, WinogradForm form) {
  const Node& node = graph[id];
  if (!node.is<Dot>()) return std::nullopt;
  const int rank = node.as<Dot>()->contracted_rank + 1, batch_rank = node.as<Dot>()->batch_rank;
  if (rank != 3 && rank != 4) return std::nullopt;
  const Graph::Trial trial(graph);
  const auto weights = stored_weights({graph, node.operands[1]});
  const bool of_bytes = form == WinogradForm::bytes;
  if (!weights || (weights->dtype() == DType::i8) != of_bytes) return std::nullopt;
  if (node.type.dtype != (of_bytes ? DType::i32 : DType::f32)) return std::nullopt;
  const auto image = image_beneath(graph, node.operands[0], rank);
  if (!image || graph[*image].type.rank() != rank || weights->rank() != batch_rank + rank ||
      subshape(weights->shape(), 0, batch_rank) != Shape(batch_rank, 1))
    return std::nullopt;
  const auto axes = axes_over(graph, *image, node.operands[0]);
  const auto extents =
      constant_values(with_width(subshape(weights->shape(), batch_rank, weights->rank()), 1));
  if (!axes || !extents) return std::nullopt;
  const Shape shape = with_width(graph[*image].type.shape, 2);
  const FilterShape filter{(*extents)[0], (*extents)[1], (*extents)[2], (*extents)[3]};
  const auto [rows, columns, inputs, outputs] = filter;
  const Dim height = shape[1] - rows + 1, width = shape[2] - columns + 1;
  const ViewAxes expected = {{0, shape[0]}, {1, height},  {2, width},
                             {1, rows},     {2, columns}, {rank - 1, inputs}};
  if (shape[3] != inputs || without_units(*axes) != without_units(expected) ||
      provably_at_most(shape[0] * height * width, least_positions - 1))
    return std::nullopt;

  const int64_t least_batch = std::max<int64_t>(shape[0].range().low, 1);
  const Dim positions = least_batch * height * width;
  auto tiles = rows == 3 && columns == 3 ? square_tiles_for(filter, weights->dtype(), positions)
               : of_bytes                ? std::nullopt
                                         : other_tiles_for(filter, least_batch, {height, width});
  const bool stores_transforms = tiles == winograd::square_tiles(2) && !is_half(weights->dtype());
  if (!tiles || (form == WinogradForm::stored_transforms && !stores_transforms)) return std::nullopt;
  const auto values = constant_value(*weights);
  if (!values) return std::nullopt;
  Convolution found{*image, height, width, values->reshaped(*extents), 0, std::nullopt, {id}, Shape(rank)};
  if (of_bytes) {
    found.tile = winograd::tile_for_bytes(found.weights, positions, graph.hides_weights()).value_or(0);
    tiles = winograd::square_tiles(found.tile);
  } else {
    found.filters = winograd::filters_of(std::exchange(found.weights, Array(DType::i8, {})), *tiles);
  }
  if (found.tile == 0 && !found.filters) return std::nullopt;

  // The transformed tiles are stored. That must not exceed a tensor's limit.
  Dim transformed = shape[0];
  for (int axis = 1; axis < rank - 1; ++axis) {
    const winograd::Tile tile = (*tiles)[axis - 1];
    const Dim& extent = axis == 1 ? height : width;
    found.extra_padding[axis] = tile.results * ceil_div(extent, tile.results) - extent;
    transformed = transformed * ceil_div(extent, tile.results) * tile.points();
  }
  if (transformed.range().low > max_extent / std::max(inputs, outputs)) return std::nullopt;
  return found;
}

class Rewriter {
 public:
  Rewriter(Graph simple, WinogradForm form) : graph_(std::move(simple)), uses_(graph_) {
    // Where two convolutions meet, the later takes what follows.
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      auto convolution = uses_.is_live(id) ? convolution_at(graph_, id, form) : std::nullopt;
      if (!convolution) continue;
      if (convolution->filters)
        convolution->nodes = uses_.take_epilogue(id, [&](NodeId node, bool) { return role_of(node); });
      widen_own_padding(*convolution);
      ending_at_.emplace(convolution->nodes.back(), std::move(*convolution));
    }
  }

  Graph run() && {
    if (ending_at_.empty()) return std::move(graph_);
    return rebuild(graph_, [&](Graph& into, NodeId id, const Tensors& operands) {
      for (size_t i = 0; i < operands.size(); ++i) rebuilt_.emplace(graph_[id].operands[i], operands[i]);
      return ending_at_.contains(id) ? branches_of(ending_at_.at(id)) : into.add(op_of(id), operands);
    });
  }

 private:
  /// A view at the end of a branch would be a copy. So the epilogue ends with one only at an output.
  Uses::Role role_of(NodeId id) const {
    const Node& node = graph_[id];
    const bool moves = node.is<Reshape>() || node.is<Transpose>();
    return {.joins = moves || node.is<Elementwise>() || node.is<Cast>() || node.is<Pad>(),
            .may_be_last = !moves || uses_.is_output(id),
            .must_be_last = node.is<Pad>() || uses_.is_output(id)};
  }

  /// A pad that only convolutions read also makes the tiles whole. A second pad would copy the image.
  void widen_own_padding(Convolution& convolution) {
    const auto* transpose = graph_[convolution.image].as<Transpose>();
    const NodeId id = transpose ? graph_[convolution.image].operands[0] : convolution.image;
    const auto window = uses_.only_user(convolution.image);
    if (!graph_[id].is<Pad>() || !uses_.only_user(id) || !window || !graph_[*window].is<Window>() ||
        !uses_.only_user(*window))
      return;
    const Pad& given = *graph_[id].as<Pad>();
    Pad& pad = widened_.try_emplace(id, given).first->second;
    for (int axis = 0; axis < std::ssize(pad.after); ++axis) {
      const int own = transpose ? transpose->order[axis] : axis;
      pad.after[own] =
          max(pad.after[own], given.after[own] + std::exchange(convolution.extra_padding[axis], 0));
    }
  }

  Op op_of(NodeId id) const { return widened_.contains(id) ? widened_.at(id) : graph_[id].op; }

  Tensor branches_of(const Convolution& convolution) {
    const NodeId dot = convolution.nodes[0];
    Graph& into = rebuilt_.at(convolution.image).graph();
    return into.with_origin(graph_[dot].origin, [&] {
      const Tensor given = rebuilt_.at(convolution.image);
      const Tensor padded =
          prim::pad(given, Shape(given.rank()), convolution.extra_padding, Scalar::integer(0, given.dtype()));
      const Tensor image = prim::reshape(padded, with_width(padded.shape(), 2));
      if (!convolution.filters) {
        const Tensor sums = winograd::convolve_bytes(image, convolution.weights, convolution.tile,
                                                     convolution.height, convolution.width);
        return prim::reshape(sums, graph_[dot].type.shape);
      }
      const Tensor transformed = winograd::transformed_filters(into, *convolution.filters);
      const auto branch = [&](auto convolve) {
        return [&, convolve] {
          const Tensor result =
              convolve(image, *convolution.filters, transformed, convolution.height, convolution.width);
          return Tensors{followed(prim::reshape(result, graph_[dot].type.shape), convolution.nodes)};
        };
      };
      return if_else(
          winograd::is_moderate(image, *convolution.filters, convolution.height, convolution.width),
          branch(winograd::convolve_moderate), branch(winograd::convolve_any))[0];
    });
  }

  /// Builds the epilogue `nodes` anew, with `result` in the place of the dot. Gives its last node.
  Tensor followed(Tensor result, const std::vector<NodeId>& nodes) {
    std::map<NodeId, Tensor> own = {{nodes[0], result}};
    for (const NodeId id : std::span(nodes).subspan(1)) {
      Tensors operands;
      for (const NodeId operand : graph_[id].operands)
        operands.push_back((own.contains(operand) ? own : rebuilt_).at(operand));
      own.emplace(id, result.graph().add(op_of(id), operands));
    }
    return own.at(nodes.back());
  }

  Graph graph_;
  Uses uses_;
  std::map<NodeId, Convolution> ending_at_;
  std::map<NodeId, Pad> widened_;
  std::map<NodeId, Tensor> rebuilt_;
};

}  // namespace

Graph use_winograd(Graph simple, WinogradForm form) { return Rewriter(std::move(simple), form).run(); }

}  // namespace primfuse
