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

/// The operand of the lowest window beneath `id`.
std::optional<NodeId> image_beneath(const Graph& graph, NodeId id) {
  std::optional<NodeId> image;
  for (; is_view(graph[id].op); id = graph[id].operands[0]) {
    if (graph[id].is<Window>()) image = graph[id].operands[0];
  }
  return image;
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
  int tile;                                  ///< The side of a tile of results.
  std::optional<winograd::Filters> filters;  ///< Nothing for bytes.
  std::vector<NodeId> nodes;                 ///< The dot, and those that follow it into the branches.
  Shape extra_padding;                       ///< After the image, to make whole tiles.
};

/// The constant weights of a dot, as they are stored: of its own type, or halves that it widens.
std::optional<Tensor> stored_weights(Tensor x) {
  const Tensor stored = halves_beneath(x).value_or(x);
  return constant_beneath(stored) ? std::optional(stored) : std::nullopt;
}

int tile_for_reals(const Dim& inputs, const Dim& outputs, const Dim& positions) {
  // A tile's transforms grow with the sum of its channels, and its products with their pairs.
  constexpr int64_t least_pairs_per_channel = 24;
  const bool has_many_pairs =
      provably_at_most(least_pairs_per_channel * (inputs + outputs), inputs * outputs);
  // An image of open size may be small, so its weights must be quick to transform.
  constexpr int64_t most_pairs_if_open = int64_t{64} * 64;
  if (!positions.constant() && !provably_at_most(inputs * outputs, most_pairs_if_open)) return 2;
  return has_many_pairs && winograd::repays_tiles_of_4(inputs * outputs, positions) ? 4 : 2;
}

std::optional<Convolution> convolution_at(Graph& graph, NodeId id, WinogradForm form) {
  const Node& node = graph[id];
  if (!node.is<Dot>() || node.as<Dot>()->contracted_rank != 3) return std::nullopt;
  const Graph::Trial trial(graph);
  const auto stored = stored_weights({graph, node.operands[1]});
  const bool of_bytes = form == WinogradForm::bytes;
  if (!stored || (stored->dtype() == DType::i8) != of_bytes) return std::nullopt;
  if (node.type.dtype != (of_bytes ? DType::i32 : DType::f32)) return std::nullopt;
  const auto image = image_beneath(graph, node.operands[0]);
  const auto axes =
      image && graph[*image].type.rank() == 4 ? axes_over(graph, *image, node.operands[0]) : std::nullopt;
  if (!axes) return std::nullopt;
  const Shape& shape = graph[*image].type.shape;
  const Dim height = shape[1] - 2;
  const Dim width = shape[2] - 2;
  const Tensor weights = *stored;
  const Dim outputs = weights.dim(-1);
  // What each call spends on transforming the weights must pay even for the smallest batch.
  const Dim positions = std::max<int64_t>(shape[0].range().low, 1) * height * width;
  if (without_units(*axes) !=
          without_units({{0, shape[0]}, {1, height}, {2, width}, {1, 3}, {2, 3}, {3, shape[3]}}) ||
      !constant_values(weights.shape()) ||
      weights.shape() != concatenated(Shape(node.as<Dot>()->batch_rank, 1), {3, 3, shape[3], outputs}) ||
      !provably_at_most(least_channels, shape[3]) ||
      !provably_at_most(of_bytes ? least_channels : least_real_outputs, outputs) ||
      provably_at_most(shape[0] * height * width, least_positions - 1) ||
      (is_half(weights.dtype()) && !winograd::repays_transforming(positions, 2))) {
    return std::nullopt;
  }
  const int real_tile = tile_for_reals(shape[3], outputs, positions);
  if (form == WinogradForm::stored_transforms && (is_half(weights.dtype()) || real_tile == 4))
    return std::nullopt;
  // The transformed tiles are stored, with 16 values for each channel. That must not exceed a tensor's limit.
  const Dim tiles = shape[0] * ceil_div(height, 2) * ceil_div(width, 2);
  if (!provably_at_most(tiles.range().low, floor_div(max_extent / 16, max(shape[3], outputs))))
    return std::nullopt;
  const auto values = constant_value(weights);
  if (!values) return std::nullopt;
  const Array taps = values->reshaped(*constant_values({3, 3, shape[3], outputs}));
  const auto filters = of_bytes ? std::nullopt : winograd::filters_of(taps, real_tile);
  const auto tile = of_bytes  ? winograd::tile_for_bytes(taps, positions, graph.hides_weights())
                    : filters ? std::optional(real_tile)
                              : std::nullopt;
  if (!tile) return std::nullopt;
  const auto to_whole = [&](const Dim& extent) { return *tile * ceil_div(extent, *tile) - extent; };
  return Convolution{*image, height,  width, of_bytes ? taps : Array(DType::i8, {}),
                     *tile,  filters, {id},  {0, to_whole(height), to_whole(width), 0}};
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
    if (!graph_[id].is<Pad>() || !uses_.only_user(id) || !window || !uses_.only_user(*window)) return;
    const Pad& given = *graph_[id].as<Pad>();
    Pad& pad = widened_.try_emplace(id, given).first->second;
    for (int axis = 0; axis < 4; ++axis) {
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
      const Tensor image = prim::pad(rebuilt_.at(convolution.image), Shape(4), convolution.extra_padding,
                                     Scalar::integer(0, graph_[convolution.image].type.dtype));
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
      return if_else(winograd::is_moderate(image, *convolution.filters), branch(winograd::convolve_moderate),
                     branch(winograd::convolve_any))[0];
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
