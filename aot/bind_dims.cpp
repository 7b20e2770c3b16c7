#include "aot/bind_dims.h"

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

std::string mismatch(const Interface::Tensor& input, const Array& array) {
  return fmt::format("the input {} must be {}, but is {}", quoted_if_needed(input.name), input.type,
                     array.type());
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

void check_shape(const Interface::Tensor& input, const Array& array, const DimValues& values) {
  for (int axis = 0; axis < input.type.rank(); ++axis) {
    const Dim& extent = input.type.shape[axis];
    const int64_t expected = evaluate(extent, values);
    if (expected == array.shape()[axis]) continue;
    if (extent.constant()) fail("{}", mismatch(input, array));
    fail("{}, where {} is {}", mismatch(input, array), extent, expected);
  }
}

}  // namespace

Ints bind_dims(const Interface& interface, std::span<const Array> inputs) {
  if (inputs.size() != interface.inputs.size()) {
    fail("the model takes {} inputs, but got {}", interface.inputs.size(), inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorType& type = interface.inputs[i].type;
    if (inputs[i].dtype() != type.dtype || inputs[i].type().rank() != type.rank()) {
      fail("{}", mismatch(interface.inputs[i], inputs[i]));
    }
  }
  const DimValues values = solve_all(interface, inputs);
  Ints dims;
  for (const Interface::Size& dim : interface.dims) {
    if (!values.contains(dim.name)) {
      fail("the shapes of the inputs do not give the dim {0}; pin it with --dim {0}=SIZE", dim.name);
    }
    dims.push_back(values.at(dim.name));
  }
  for (size_t i = 0; i < inputs.size(); ++i) check_shape(interface.inputs[i], inputs[i], values);
  return dims;
}

}  // namespace primfuse
