#include "frontends/onnx/known_values.h"

#include <algorithm>

#include "decomp/decompose.h"
#include "ir/evaluate.h"

namespace primfuse {
namespace {

/// The inputs whose elements, and not only whose shapes, reach x.
std::vector<std::string> inputs_behind(Tensor x, std::string_view role) {
  const Graph& graph = x.graph();
  std::vector<bool> reaches(graph.size());
  reaches[x.id()] = true;
  for (NodeId id = x.id(); id >= 0; --id) {
    if (!reaches[id] || graph[id].facts.data || graph[id].facts.uniform || graph[id].facts.formulas) continue;
    for (const NodeId operand : graph[id].operands) reaches[operand] = true;
  }
  for (NodeId id = 0; id <= x.id(); ++id) {
    if (reaches[id] && graph[id].is<Input>() && std::ranges::count(graph.inputs(), id, &Port::node) == 0) {
      fail(
          "needs {} at compile time, but it changes from one iteration of a loop to the next; a loop whose "
          "trip count is fixed, as by --dim, can be unrolled",
          role);
    }
  }
  std::vector<std::string> names;
  for (const Port& input : graph.inputs()) {
    if (reaches[input.node]) names.push_back(input.name);
  }
  return names;
}

Array known_array(Tensor x, std::string_view role) {
  if (auto value = constant_value(x)) return *value;
  const std::vector<std::string> inputs = inputs_behind(x, role);
  if (!inputs.empty()) {
    std::vector<std::string> flags;
    for (const std::string& name : inputs) flags.push_back(fmt::format("--const {}=file.npy", name));
    fail("needs {} at compile time, but got {} from the data of an input; fix that with {}", role, x.type(),
         joined(flags, " "));
  }
  if (auto value = decomposed_value(x, standard_rules())) return *value;
  fail("needs {} at compile time, but got {} from dynamic dims; pin them with --dim name=size", role,
       x.type());
}

Tensor single(Tensor x, std::string_view role) {
  if (element_count(x.shape()) != 1) fail("needs one value for {}, got {}", role, x.type());
  return x;
}

}  // namespace

std::vector<Dim> known_dims(Tensor x, std::string_view role) {
  if (!is_integer(x.dtype()) || x.rank() > 1)
    fail("needs a vector of integers for {}, got {}", role, x.type());
  if (auto data = x.sizes()) return *data;
  const Array value = known_array(x, role);
  std::vector<Dim> dims;
  for (int64_t i = 0; i < value.size(); ++i) dims.emplace_back(value.at(i).as_integer());
  return dims;
}

Ints known_integers(Tensor x, std::string_view role) {
  const std::vector<Dim> dims = known_dims(x, role);
  if (auto values = constant_values(dims)) return *values;
  fail("needs constants for {}, got {}; pin the dims with --dim name=size", role, dims);
}

std::optional<Ints> known_integers(const std::optional<Tensor>& x, std::string_view role) {
  return x ? std::optional(known_integers(*x, role)) : std::nullopt;
}

Dim known_dim(Tensor x, std::string_view role) { return known_dims(single(x, role), role).front(); }

int64_t known_integer(Tensor x, std::string_view role) {
  return known_integers(single(x, role), role).front();
}

std::vector<double> known_reals(Tensor x, std::string_view role) {
  const auto count = x.rank() == 1 ? x.dim(0).constant() : std::nullopt;
  if (!count || *count > 2 * int64_t{max_rank}) fail("needs {} as a short vector, got {}", role, x.type());
  const Array array = known_array(x, role);
  std::vector<double> values;
  for (int64_t i = 0; i < *count; ++i) values.push_back(array.at(i).as_real());
  return values;
}

Scalar known_scalar(Tensor x, std::string_view role) { return known_array(single(x, role), role).at(0); }

}  // namespace primfuse
