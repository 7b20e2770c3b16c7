#pragma once

#include <string>
#include <vector>

#include "generators/primitives.h"
#include "ir/tensor_type.h"

/// What the primitives' files share. Dimension 0 is the innermost, as everywhere in Halide. No generator
/// schedules anything.
namespace primfuse::generators {

using Halide::Func, Halide::Generator, Halide::RDom, Halide::Target, Halide::Type;

/// The Vars d0, d1, ...
Exprs coordinates(int rank);

/// Each element of the result is `Derived::value` of the same element of the operand.
template <typename Derived>
struct Pointwise : Generator<Derived> {
  Halide::GeneratorInput<Func> a{"a"};
  Halide::GeneratorOutput<Func> result{"result"};

  void generate() {
    const Exprs at = coordinates(a.dimensions());
    result(at) = static_cast<Derived*>(this)->value(a(at));
  }

 private:
  Pointwise() = default;
  friend Derived;
};

/// The element `at` of the result is the element `Derived::source(at)` of the operand.
template <typename Derived>
struct View : Generator<Derived> {
  Halide::GeneratorInput<Func> operand{"operand"};
  Halide::GeneratorOutput<Func> result{"result"};

  /// Derived's own inputs come after `result`.
  bool allow_out_of_order_inputs_and_outputs() const override { return true; }
  virtual int rank() const { return operand.dimensions(); }  ///< Of the result.
  void generate() {
    const Exprs at = coordinates(rank());
    result(at) = operand(static_cast<Derived*>(this)->source(at));
  }

 private:
  View() = default;
  friend Derived;
};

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
    register_gather(), register_pad(), register_reduction(), register_reshape(), register_sort(),
    register_updates(), register_views();

}  // namespace primfuse::generators
