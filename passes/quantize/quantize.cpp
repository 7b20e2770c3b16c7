#include "passes/quantize/quantize.h"

#include <algorithm>
#include <map>
#include <set>

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/shapes.h"
#include "ir/evaluate.h"
#include "ir/prim.h"
#include "ir/regions.h"
#include "passes/narrow/narrow.h"
#include "passes/quantize/activations.h"
#include "passes/quantize/codes.h"
#include "passes/rewrites/name_patterns.h"
#include "passes/rewrites/rewrites.h"
#include "passes/rewrites/simplify.h"

namespace primfuse {
namespace {

/// In a shorter row, the scale takes much of what integers save.
constexpr int64_t least_integer_depth = 16;
/// Shorter rows get int8. Those of a table are often no embeddings, but such as the sines of positions.
constexpr int64_t least_depth_for_blocks = 128;
/// In a smaller dot, integers do not win back the time that rounding the activations takes.
constexpr int64_t least_fast_depth = 64, least_fast_columns = 32;
/// Fewer channels than an image has are a raw signal, such as sound, which needs more than 8 bits.
constexpr int64_t least_rounded_channels = 3;

/// A batched matmul repeats its weight, perhaps as often as a dim says.
Tensor unrepeated(const Tensor& x) { return x.node().is<Expand>() ? x.operand(0) : x; }

/// The constants that x is computed from, largest first. Nothing if it needs an input, a dim or a dot.
std::optional<Tensors> constants_behind(const Tensor& x) {
  Tensors constants;
  std::set<NodeId> seen;
  for (Tensors pending = {unrepeated(x)}; !pending.empty();) {
    const Tensor next = pending.back();
    pending.pop_back();
    const Node& node = next.node();
    if (node.is<Input>() || node.is<Result>() || node.is<Draw>() || node.is<Dot>() ||
        !constant_values(next.shape()))
      return std::nullopt;
    if (node.is<Constant>()) constants.push_back(next);
    for (const NodeId operand : node.operands) {
      if (seen.insert(operand).second) pending.emplace_back(x.graph(), operand);
    }
  }
  std::ranges::stable_sort(constants, std::greater(),
                           [](const Tensor& c) { return c.producer_as<Constant>()->value.size(); });
  return constants;
}

/// How an op reads its weight. The axes from `first` to `last` are the depth, along which elements share a
/// scale. The others count the rows of the matrix that is encoded. So a table that is gathered by its rows
/// and also multiplied by its transpose gives the same codes for both.
struct Reading {
  int operand, first, last;
  bool allows_blocks = true;

  Ints depth_last(int rank) const {
    return concatenated(concatenated(axis_run(0, first), axis_run(last, rank - last)),
                        axis_run(first, last - first));
  }
};

std::optional<Reading> reading_of(const Op& op, const Tensors& x) {
  const auto* dot = std::get_if<Dot>(&op);
  const auto* gather = std::get_if<Gather>(&op);
  if (!dot && !gather) return std::nullopt;
  const DType dtype = x[0].dtype();
  const bool left = constants_behind(x[0]).has_value();
  if (compute_type(dtype) != DType::f32 || left == constants_behind(x[1]).has_value()) return std::nullopt;
  const int rank = x[0].rank();
  if (gather) {
    if (!left) return std::nullopt;
    return gather->axis == rank - 1 ? Reading{0, 0, rank - 1} : Reading{0, rank - 1, rank};
  }
  const int first = left ? rank - dot->contracted_rank : dot->batch_rank;
  return Reading{left ? 0 : 1, first, first + dot->contracted_rank, !is_patches(x[left ? 1 : 0])};
}

/// Whether the node is a gather whose indices also pick as many codes, as in a table that is already
/// quantized.
bool gathers_scales(const Graph& graph, const Node& node) {
  for (NodeId id = 0; node.is<Gather>() && id < graph.size(); ++id) {
    const Node& other = graph[id];
    if (!other.is<Gather>() || other.operands[1] != node.operands[1]) continue;
    if (is_integer(other.type.dtype) && byte_size(other.type.dtype) == 1 &&
        provably_at_most(element_count(node.type.shape), element_count(other.type.shape)))
      return true;
  }
  return false;
}

/// The f32 values of x, rounded to a half type. It rounds beneath views and pads, which stay where they are.
Tensor in_halves(const Tensor& x, DType half) {
  if (const auto halves = halves_beneath(x); halves && halves->dtype() == half) return x;
  const Op op = x.node().op;
  if (x.dtype() == DType::f32 && (is_view(op) || x.node().is<Pad>()))
    return prim::append(op, {in_halves(x.operand(0), half)});
  return cast(cast(x, half), DType::f32);
}

const void* identity_of_constant(const Tensor& constant) {
  return constant.producer_as<Constant>()->value.identity();
}

/// The weights of each dot whose many results are an output, as a language model's logits are. No later layer
/// averages out their errors, and the choice among so many results turns on small differences.
std::set<const void*> find_sensitive_weights(const Graph& graph, std::span<const Port> outputs) {
  constexpr int64_t many_results = 4096;
  const auto beneath_views_and_casts = [&](NodeId id) {
    while (is_view(graph[id].op) || graph[id].is<Cast>()) id = graph[id].operands[0];
    return id;
  };
  std::set<const void*> weights;
  for (const Port& output : outputs) {
    NodeId id = beneath_views_and_casts(output.node);
    if (const auto* result = graph[id].as<Result>()) {
      for (const Graph* region : regions_of(graph[graph[id].operands[0]].op))
        weights.merge(
            find_sensitive_weights(*region, std::span(region->outputs()).subspan(result->index, 1)));
    }
    if (graph[id].op == Op(Elementwise{ScalarOp::add})) {  // A bias may stand on either side.
      NodeId bias = beneath_views_and_casts(graph[id].operands[0]);
      id = beneath_views_and_casts(graph[id].operands[1]);
      if (graph[bias].is<Dot>()) std::swap(id, bias);
      const Shape& shape = graph[bias].type.shape;
      if (!shape.empty() && element_count(shape) != shape.back()) continue;
    }
    if (!graph[id].is<Dot>() || graph[id].type.rank() == 0 ||
        !provably_at_most(many_results, graph[id].type.shape.back()))
      continue;
    const NodeId weight = beneath_views_and_casts(graph[id].operands[1]);
    if (const auto* constant = graph[weight].as<Constant>()) weights.insert(constant->value.identity());
  }
  return weights;
}

class Quantizer {
 public:
  Quantizer(const Quantization& options, const TargetMachine& machine, bool has_switches)
      : options_(options), machine_(machine), has_switches_(has_switches), unmatched_(options.keep_wide) {}

  Quantized run(const Graph& primitives) {
    sensitive_ = find_sensitive_weights(primitives, primitives.outputs());
    const Graph graph = rebuild_with_regions(primitives, [&](Graph& into, const Graph& from, NodeId id,
                                                             const Tensors& operands) {
      const auto reading = reading_of(from[id].op, operands);
      const auto narrow =
          reading && !gathers_scales(from, from[id]) ? narrowed(from[id], operands, *reading) : std::nullopt;
      return narrow ? *narrow : into.add(from[id].op, operands);
    });
    if (!unmatched_.empty()) {
      throw UsageError(
          fmt::format("--keep-wide {} matches no weight of a dot or a gather, and no node that reads one; "
                      "`primfuse run --rank-weights` lists them",
                      quoted_text(unmatched_.front())));
    }
    return {live_part(graph), weights_};
  }

 private:
  std::optional<Tensor> narrowed(const Node& node, const Tensors& operands, const Reading& reading) {
    const Tensor& operand = operands[reading.operand];
    const Tensors constants = *constants_behind(operand);
    if (constants.empty()) return std::nullopt;
    const std::string name = name_of_weight(constants.front()), reader = name_within(node.origin);
    if (is_kept(name, reader)) return std::nullopt;

    const Tensor weight = unrepeated(operand);
    const auto codes = codes_for(weight, constants, reading);
    if (!codes) return std::nullopt;
    const int position = record(*codes, {name, reader, codes->format}, constants.front().dtype());

    const Ints order = reading.depth_last(weight.rank());
    Ints back(order.size());
    for (int axis = 0; axis < weight.rank(); ++axis) back[order[axis]] = axis;
    const Tensor matrix = decode(weight.graph(), *std::ranges::find(stored_, *codes));
    const Tensor values = transpose(prim::reshape(matrix, transpose(weight, order).shape()), back);
    Tensors narrow = operands;
    narrow[reading.operand] = operand.node().is<Expand>() ? prim::expand(values, operand.shape()) : values;
    const auto* dot = node.as<Dot>();
    Tensor& x = narrow[1 - reading.operand];
    if (dot && machine_.has_tensor_cores) {
      // bf16 has the range of f32. f16 serves where the weights are known to fit it, and it suits the other
      // operand.
      const DType given = halves_beneath(x).value_or(x).dtype();
      const bool in_f16 = codes->format == WeightFormat::f16
                              ? given != DType::bf16
                              : given == DType::f16 && constants.front().dtype() == DType::f16;
      for (Tensor& each : narrow) each = in_halves(each, in_f16 ? DType::f16 : DType::bf16);
    } else if (dot && codes->scales && integers_pay(*dot, weight, reading)) {
      const int end = reading.operand == 1 ? x.rank() : dot->batch_rank + dot->contracted_rank;
      x = in_8_bits(x, end - 1, *weight.dim(reading.last - 1).constant(), codes->has_blocks());
    }
    const Tensor result = cast(prim::append(node.op, narrow), node.type.dtype);
    if (!has_switches_) return result;
    const Tensor switches(result.graph(), result.graph().inputs().front().node);
    const Tensor is_on = prim::reshape(slice(switches, {0}, {position}, {position + 1}), {});
    return where(is_on, result, prim::append(node.op, operands));
  }

  std::string name_of_weight(const Tensor& constant) {
    std::string name = name_of_constant(constant.graph(), constant.id());
    if (!name.empty()) return name;
    return fmt::format("weight_{}",
                       unnamed_.emplace(identity_of_constant(constant), unnamed_.size()).first->second);
  }

  bool is_kept(const std::string& name, const std::string& reader) {
    const auto matches = [&](const std::string& pattern) {
      return match_pattern(name, pattern) || match_pattern(reader, pattern);
    };
    std::erase_if(unmatched_, matches);
    return std::ranges::any_of(options_.keep_wide, matches);
  }

  std::optional<Codes> codes_for(const Tensor& weight, const Tensors& constants,
                                 const Reading& reading) const {
    const auto size = element_count(weight.shape()).constant();
    // Folding would widen a small weight again.
    if (!size || *size <= rewrites::small_constant) return std::nullopt;
    // A weight that is computed from far fewer numbers is smaller as it is.
    int64_t given = 0;
    for (const Tensor& constant : constants) given += constant.producer_as<Constant>()->value.size();
    const DType stored = constants.front().dtype();
    if (!is_real(stored) || given < *size / 2) return std::nullopt;

    const int64_t depth = *element_count(subshape(weight.shape(), reading.first, reading.last)).constant();
    WeightFormat format = *options_.format;
    const bool to_halves = format == WeightFormat::f16 || format == WeightFormat::bf16;
    if (to_halves ? is_half(stored) : depth < least_integer_depth) return std::nullopt;
    const bool allows_blocks = reading.allows_blocks && depth >= least_depth_for_blocks &&
                               *weight.dim(reading.last - 1).constant() % short_block == 0;
    if (format == WeightFormat::int4 &&
        (!allows_blocks || sensitive_.contains(identity_of_constant(constants.front()))))
      format = WeightFormat::int8;
    const auto values =
        constant_value(transpose(halves_beneath(weight).value_or(weight), reading.depth_last(weight.rank())));
    // Short blocks cut a language model's error to a third, and cost its single tokens little.
    // In blocks, the weights take the dtype that the activations otherwise would.
    const bool in_blocks = options_.format == WeightFormat::int8 && !sensitive_.empty() && allows_blocks;
    return values ? encode(values->loaded().reshaped({*size / depth, depth}), format,
                           in_blocks ? std::optional(machine_.byte_activations) : std::nullopt)
                  : std::nullopt;
  }

  static bool integers_pay(const Dot& dot, const Tensor& weight, const Reading& reading) {
    const auto count = [&](int first, int last) {
      return *element_count(subshape(weight.shape(), first, last)).constant();
    };
    const int64_t depth = count(reading.first, reading.last);
    return depth >= least_fast_depth && count(dot.batch_rank, weight.rank()) >= depth * least_fast_columns &&
           count(reading.last - 1, reading.last) >= least_rounded_channels;
  }

  /// Gives the weight's position. Equal codes are stored once, and counted once.
  int record(const Codes& codes, const NarrowedWeight& weight, DType stored) {
    auto entry = std::ranges::find(weights_, weight.name, &NarrowedWeight::name);
    if (entry == weights_.end()) entry = weights_.insert(entry, weight);
    if (std::ranges::count(stored_, codes) == 0) {
      stored_.push_back(codes);
      entry->saved_bytes += codes.values.size() * byte_size(stored) - codes.stored_bytes();
    }
    return static_cast<int>(entry - weights_.begin());
  }

  const Quantization& options_;
  const TargetMachine& machine_;
  bool has_switches_;
  std::vector<std::string> unmatched_;
  std::map<const void*, size_t> unnamed_;
  std::set<const void*> sensitive_;
  std::vector<Codes> stored_;
  std::vector<NarrowedWeight> weights_;
};

/// A copy with one more input, whose node comes before all others.
Graph with_first_input(const Graph& graph, const std::string& name, const TensorType& type) {
  Graph copy = Graph::empty_like(graph);
  copy.input(name, type);
  for (NodeId id = 0; id < graph.size(); ++id) {
    Node node = graph[id];
    for (NodeId& operand : node.operands) ++operand;
    const auto* input = node.as<Input>();
    input ? copy.input(input->label, input->type) : copy.adopt(std::move(node));
  }
  for (const Port& port : graph.outputs()) copy.output(port.name, {copy, port.node + 1});
  return copy;
}

}  // namespace

Quantized quantize(const Graph& primitives, const Quantization& options, const TargetMachine& machine) {
  return Quantizer(options, machine, false).run(primitives);
}

Quantized quantize_with_switches(const Graph& primitives, const Quantization& options,
                                 const TargetMachine& machine) {
  const Dim count = std::ssize(quantize(primitives, options, machine).weights);
  return Quantizer(options, machine, true)
      .run(with_first_input(primitives, "narrow weights", {DType::boolean, {count}}));
}

}  // namespace primfuse
