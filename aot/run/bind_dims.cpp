#include "aot/run/bind_dims.h"

#include "ir/error.h"

namespace primfuse {
namespace {

Dim with_values(const Dim& dim, const DimValues& values) {
  return substitute(dim, [&](const Dim& factor) -> std::optional<Dim> {
    const auto found = values.find(factor.atom()->name);
    if (factor.atom()->kind != Atom::Kind::symbol || found == values.end()) return std::nullopt;
    return found->second;
  });
}

/// If `extent` is a * symbol + b, gives the symbol the value that comes nearest to making it `actual`.
bool solve(const Dim& extent, int64_t actual, DimValues& values) {
  const Dim excess = with_values(extent, values) - actual;
  if (excess.constant() || excess.terms()[0].factors.size() != 1) return false;
  const auto& [slope, factors] = excess.terms()[0];
  const auto offset = (excess - Dim::of(factors[0]) * slope).constant();
  if (factors[0]->kind != Atom::Kind::symbol || !offset) return false;
  return values.emplace(factors[0]->name, -*offset / slope).second;
}

/// Dims that stand alone are bound first, since they need no rounding.
DimValues solve_all(const Interface& interface, std::span<const Array> arrays) {
  DimValues values;
  const auto sweep = [&](bool alone_only) {
    bool progress = false;
    for (size_t i = 0; i < arrays.size(); ++i) {
      const Shape& shape = interface.inputs[i].type.shape;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (!alone_only || shape[axis].atom())
          progress |= solve(shape[axis], arrays[i].shape()[axis], values);
      }
    }
    return progress;
  };
  sweep(true);
  while (sweep(false)) continue;
  return values;
}

}  // namespace

Ints bind_dims(const Interface& interface, std::span<const Array> inputs,
               std::span<const std::string> origins, const DimValues& hints) {
  if (inputs.size() != interface.inputs.size()) {
    fail("the model takes {} inputs, but got {}", interface.inputs.size(), inputs.size());
  }
  const auto reject = [&](size_t i, std::string_view detail) {
    const Interface::Tensor& input = interface.inputs[i];
    const std::string message =
        fmt::format("the input {} must be {}, but is {}{}", quoted_if_needed(input.name), input.type,
                    inputs[i].type(), detail);
    throw origins.empty() ? Error(message) : Error(origins[i], message);
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorType& type = interface.inputs[i].type;
    if (inputs[i].dtype() != type.dtype || inputs[i].type().rank() != type.rank()) reject(i, "");
  }
  DimValues values = solve_all(interface, inputs);
  values.insert(hints.begin(), hints.end());
  Ints dims;
  for (const Interface::Size& dim : interface.dims) {
    if (!values.contains(dim.name)) {
      fail("the shapes of the inputs do not give the dim {0}; pin it with --dim {0}=SIZE", dim.name);
    }
    dims.push_back(values.at(dim.name));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& shape = interface.inputs[i].type.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t expected = evaluate(shape[axis], values);
      if (expected == inputs[i].shape()[axis]) continue;
      reject(i, shape[axis].constant() ? "" : fmt::format(", where {} is {}", shape[axis], expected));
    }
  }
  return dims;
}

}  // namespace primfuse
