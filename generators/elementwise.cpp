// The generators that compute each element alone. Operands have one rank.

#include "generators/primitive.h"
#include "generators/scalar.h"
#include "generators/vector_math.h"

namespace primfuse::generators {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::Generator;

/// One class serves all ops of an arity: it does what it is registered as.
ScalarOp op_named(const std::string& name) {
  return std::ranges::find(scalar_ops, name, &ScalarOpInfo::name)->op;
}

void define(Func result, const std::string& name, const std::vector<Func>& operands,
            const Halide::Target& target) {
  const auto at = coordinates(operands[0].dimensions());
  std::vector<Expr> values;
  for (const Func& operand : operands) values.emplace_back(operand(at));
  result(at) = scalar::apply(op_named(name), values, target);
}

struct Unary : Generator<Unary> {
  Input<Func> a{"a"};
  Output<Func> result{"result"};

  void generate() { define(result, name(), {a}, get_target()); }
};

struct Binary : Generator<Binary> {
  Input<Func> a{"a"}, b{"b"};
  Output<Func> result{"result"};

  void generate() { define(result, name(), {a, b}, get_target()); }
};

struct Ternary : Generator<Ternary> {
  Input<Func> a{"a"}, b{"b"}, c{"c"};
  Output<Func> result{"result"};

  void generate() { define(result, name(), {a, b, c}, get_target()); }
};

/// elementwise_pow with an exponent that is known now.
struct ConstantPow : Generator<ConstantPow> {
  GeneratorParam<double> exponent{"exponent", 2};
  Input<Func> a{"a"};
  Output<Func> result{"result"};

  void generate() {
    const auto at = coordinates(a.dimensions());
    result(at) = scalar::power(a(at), exponent, get_target());
  }
};

/// A form of an f32 function that is right only for some operands, or some uses.
template <Expr (*function)(const Expr&, const Halide::Target&)>
struct Shortcut : Generator<Shortcut<function>> {
  Halide::GeneratorInput<Func> a{"a"};
  Halide::GeneratorOutput<Func> result{"result"};

  void generate() {
    const auto at = coordinates(a.dimensions());
    result(at) = function(a(at), this->get_target());
  }
};

std::map<std::string, DType> dtypes_by_name() {
  std::map<std::string, DType> names;
  for (const DTypeInfo& row : dtypes) names.emplace(row.name, row.dtype);
  return names;
}

/// The dtypes are named because f16 and bf16 travel as uint16.
struct Cast : Generator<Cast> {
  GeneratorParam<DType> from{"from", DType::f32, dtypes_by_name()};
  GeneratorParam<DType> to{"to", DType::f32, dtypes_by_name()};
  Input<Func> a{"a"};
  Output<Func> result{"result"};

  void generate() {
    const auto at = coordinates(a.dimensions());
    result(at) = scalar::convert(a(at), from, to, get_target());
  }
};

struct Bitcast : Generator<Bitcast> {
  GeneratorParam<DType> to{"to", DType::u32, dtypes_by_name()};
  Input<Func> a{"a"};
  Output<Func> result{"result"};

  void generate() {
    const auto at = coordinates(a.dimensions());
    result(at) = Halide::reinterpret(scalar::halide_type(to), a(at));
  }
};

struct Full : Generator<Full> {
  GeneratorParam<int> rank{"rank", 0};
  Input<Expr> value{"value"};
  Output<Func> result{"result"};

  void generate() { result(coordinates(rank)) = value; }
};

struct Iota : Generator<Iota> {
  Output<Func> result{"result"};

  void generate() {
    const auto at = coordinates(1);
    result(at) = cast<int64_t>(at[0]);
  }
};

}  // namespace

void register_elementwise_generators() {
  for (const ScalarOpInfo& row : scalar_ops) {
    const auto add = row.arity == 1   ? register_generator<Unary>
                     : row.arity == 2 ? register_generator<Binary>
                                      : register_generator<Ternary>;
    add(std::string(row.name));
  }
  register_generator<ConstantPow>("constant_pow");
  register_generator<Shortcut<vector_math::exp_of_negative>>("exp_of_negative");
  register_generator<Shortcut<vector_math::exp_beside_one>>("exp_beside_one");
  register_generator<Cast>("cast");
  register_generator<Bitcast>("bitcast");
  register_generator<Full>("full");
  register_generator<Iota>("iota");
}

}  // namespace primfuse::generators
