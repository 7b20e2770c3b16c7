#include "frontends/onnx/known_values.h"

#include <algorithm>

#include "decomp/decompose.h"
#include "ir/evaluate.h"
#include "ir/found_dims.h"

namespace primfuse {
namespace {

/// The inputs, of the graph or of a loop's body, whose elements and not only whose shapes reach x.
std::vector<NodeId> inputs_behind(Tensor x) {
  const Graph& graph = x.graph();
  std::vector<bool> reaches(graph.size());
  reaches[x.id()] = true;
  std::vector<NodeId> inputs;
  for (NodeId id = x.id(); id >= 0; --id) {
    if (!reaches[id] || graph[id].facts.data || graph[id].facts.uniform || graph[id].facts.formulas) continue;
    if (graph[id].is<Input>()) inputs.push_back(id);
    for (const NodeId operand : graph[id].operands) reaches[operand] = true;
  }
  return {inputs.rbegin(), inputs.rend()};
}

Array known_array(Tensor x, std::string_view role) {
  if (auto value = known_value(x)) return *value;
  std::vector<std::string> flags;
  for (const NodeId id : inputs_behind(x)) {
    const auto port = std::ranges::find(x.graph().inputs(), id, &Port::node);
    if (port == x.graph().inputs().end()) {
      fail(
          "needs {} at compile time, but it changes from one iteration of a loop to the next; a loop whose "
          "trip count is fixed, as by --dim, can be unrolled",
          role);
    }
    flags.push_back(fmt::format("--const {}=file.npy", port->name));
  }
  if (flags.empty())
    fail("needs {} at compile time, but got {} from dynamic dims; pin them with --dim name=size", role,
         x.type());
  fail("needs {} at compile time, but got {} from the data of an input; fix that with {}", role, x.type(),
       joined(flags, " "));
}

Tensor single(Tensor x, std::string_view role) {
  if (element_count(x.shape()) != 1) fail("needs one value for {}, got {}", role, x.type());
  return x;
}

std::vector<Dim> as_dims(const Array& value) {
  std::vector<Dim> dims;
  for (int64_t i = 0; i < value.size(); ++i) dims.emplace_back(value.at(i).as_integer());
  return dims;
}

/// Declines if it takes data.
std::optional<std::vector<Dim>> dims_without_data(Tensor x, std::string_view role) {
  if (!is_integer(x.dtype()) || x.rank() > 1)
    fail("needs a vector of integers for {}, got {}", role, x.type());
  if (auto data = x.sizes()) return data;
  const std::optional<Array> value = known_value(x);
  return value ? std::optional(as_dims(*value)) : std::nullopt;
}

/// The composite that gives x, if it is this rule's.
std::optional<Tensor> call_behind(Tensor x, std::string_view rule) {
  if (!x.node().is<Result>()) return std::nullopt;
  const auto* call = x.operand(0).producer_as<Composite>();
  return call && call->rule == rule ? std::optional(x.operand(0)) : std::nullopt;
}

Tensor beneath_reshapes(Tensor x) {
  for (const std::string_view rule : {"reshape", "squeeze", "unsqueeze"}) {
    if (const auto call = call_behind(x, rule)) return beneath_reshapes(call->operand(0));
  }
  return x;
}

}  // namespace

std::optional<Array> known_value(Tensor x) {
  if (auto value = constant_value(x)) return value;
  return inputs_behind(x).empty() ? decomposed_value(x, standard_rules()) : std::nullopt;
}

std::vector<Dim> dims_in(Tensor x, std::string_view role, int64_t least) {
  const auto known = dims_without_data(x, role);
  return known ? *known : find_dims(x, least);
}

std::vector<Dim> bounds_in(Tensor x, std::string_view role) {
  if (const auto known = dims_without_data(x, role)) return *known;
  std::vector<Dim> bounds;
  for (const Tensor& bound : size_elements(x)) {
    const auto known = bound.sizes();
    bounds.push_back(known ? known->front()
                           : find_dim(call("clip", call("cast", bound, DType::i64), -max_extent, max_extent),
                                      -max_extent));
  }
  return bounds;
}

Ints known_integers(Tensor x, std::string_view role) {
  const auto known = dims_without_data(x, role);
  const std::vector<Dim> dims = known ? *known : as_dims(known_array(x, role));
  if (auto values = constant_values(dims)) return *values;
  fail("needs constants for {}, got {}; pin the dims with --dim name=size", role, dims);
}

std::optional<Ints> known_integers(const std::optional<Tensor>& x, std::string_view role) {
  return x ? std::optional(known_integers(*x, role)) : std::nullopt;
}

Dim dim_in(Tensor x, std::string_view role) { return dims_in(single(x, role), role).front(); }

int64_t known_integer(Tensor x, std::string_view role) {
  return known_integers(single(x, role), role).front();
}

std::optional<Dim> known_distance(Tensor start, Tensor end) {
  const auto sum = call_behind(beneath_reshapes(end), "add");
  if (start.sizes() || element_count(start.shape()) != 1 || !sum || sum->node().operands.size() != 2)
    return std::nullopt;
  for (const int side : {0, 1}) {
    const auto length = sum->operand(1 - side).data();
    if (length && length->size() == 1 &&
        beneath_reshapes(sum->operand(side)).same_as(beneath_reshapes(start)))
      return length->front();
  }
  return std::nullopt;
}

Scalar known_scalar(Tensor x, std::string_view role) { return known_array(single(x, role), role).at(0); }

}  // namespace primfuse
