#pragma once

#include <string>
#include <vector>

#include "generators/primitives.h"

/// What the primitives' files share. Dimension 0 is the innermost, as everywhere in Halide. No generator
/// schedules anything.
namespace primfuse::generators {

using Halide::Func;
using Halide::Generator;
using Halide::Target;
using Halide::Type;

/// The Vars d0, d1, ...
Exprs coordinates(int rank);

/// Defines each element of `result` from the same element of `operand`.
inline void define_each(Func result, const Func& operand, const std::function<Expr(const Expr&)>& value) {
  const Exprs at = coordinates(operand.dimensions());
  result(at) = value(operand(at));
}

inline ScalarOp op_named(const std::string& name) {
  return std::ranges::find(scalar_ops, name, &ScalarOpInfo::name)->op;
}

/// Halide assumes that signed arithmetic never overflows; unsigned arithmetic wraps.
inline Expr as_unsigned(const Expr& x) { return cast(x.type().with_code(Type::UInt), x); }

inline Expr unsigned_magnitude(const Expr& x) {
  return x.type().is_uint() ? x : select(x < 0, 0 - as_unsigned(x), as_unsigned(x));
}

// The ops of `apply` that have a file of their own.
Expr elementwise_pow(const Expr& base, const Expr& exponent, const Target& target);
Expr maximum_or_minimum(ScalarOp op, const Expr& a, const Expr& b, const Target& target);

template <typename T>
void register_generator(const std::string& name) {
  Halide::Internal::GeneratorRegistry::register_factory(
      name, [name](const Halide::GeneratorContext& context) { return T::create(context, name, name); });
}

// One for each file. register_all calls them.
void register_cast(), register_concat(), register_elementwise(), register_elementwise_pow(), register_full(),
    register_gather(), register_reduction(), register_reshape(), register_updates(), register_views();

}  // namespace primfuse::generators
