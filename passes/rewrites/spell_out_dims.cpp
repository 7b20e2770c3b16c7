// A kernel takes its sizes as int32, and evaluates polynomials over them in int64. A dim that is used as a
// value and may not fit becomes ordinary arithmetic on tensors, which wraps.

#include <algorithm>
#include <map>

#include "passes/rewrites/rewrites.h"

namespace primfuse::rewrites {
namespace {

class Speller {
 public:
  explicit Speller(const Emit& emit) : emit_(emit) {}

  Tensor value(const Dim& dim) {
    if (fits_a_kernel(dim)) return emit_(Full{{}, dim}, {});
    Tensor sum = value(0);
    for (const Dim::Term& term : dim.terms()) {
      Tensor product = value(term.coefficient);
      for (const AtomPtr& factor : term.factors)
        product = op(ScalarOp::multiply, {product, atom_value(factor)});
      sum = op(ScalarOp::add, {sum, product});
    }
    return sum;
  }

 private:
  Tensor op(ScalarOp scalar, const Tensors& operands) const { return emit_(Elementwise{scalar}, operands); }

  Tensor atom_value(const AtomPtr& atom) {
    const Dim whole = Dim::of(atom);
    if (fits_a_kernel(whole)) return value(whole);
    if (spelled_.contains(whole)) return spelled_.at(whole);
    Tensor result = value(atom->operands[0]);
    for (size_t i = 1; i < atom->operands.size(); ++i)
      result = combine(atom->kind, result, value(atom->operands[i]));
    spelled_.emplace(whole, result);
    return result;
  }

  Tensor combine(Atom::Kind kind, const Tensor& a, const Tensor& b) {
    switch (kind) {
      case Atom::Kind::min: return op(ScalarOp::minimum, {a, b});
      case Atom::Kind::max: return op(ScalarOp::maximum, {a, b});
      case Atom::Kind::broadcast: return op(ScalarOp::where, {op(ScalarOp::equal, {a, value(1)}), b, a});
      case Atom::Kind::floor_div: return floor_divide(a, b);
      case Atom::Kind::symbol:
      case Atom::Kind::formula: break;
    }
    unreachable("symbols and formulas fit a kernel");
  }

  /// Truncation went upwards if a remainder is left whose sign is not the divisor's.
  Tensor floor_divide(const Tensor& a, const Tensor& b) {
    const Tensor rest = op(ScalarOp::truncated_mod, {a, b});
    const Tensor signs_differ = op(ScalarOp::less_than, {op(ScalarOp::bitwise_xor, {rest, b}), value(0)});
    const Tensor excess = op(ScalarOp::where, {op(ScalarOp::equal, {rest, value(0)}), value(0),
                                               emit_(Cast{DType::i64}, {signs_differ})});
    return op(ScalarOp::subtract, {op(ScalarOp::divide, {a, b}), excess});
  }

  const Emit& emit_;
  std::map<Dim, Tensor, DimOrder> spelled_;
};

}  // namespace

bool fits_a_kernel(const Dim& dim) {
  if (dim.constant()) return true;
  const auto within = [](const Range& range, int64_t limit) {
    return range.low >= -limit && range.high <= limit;
  };
  const auto factors_fit = [&](const Dim::Term& term) {
    return std::ranges::all_of(term.factors,
                               [&](const AtomPtr& atom) { return within(atom->range, max_extent); });
  };
  return within(dim.range(), max_extent * max_extent) && std::ranges::all_of(dim.terms(), factors_fit);
}

std::optional<Tensor> spell_out_dims(const Tensor& x, const Emit& emit) {
  const auto* full = x.producer_as<Full>();
  const Dim* dim = full ? std::get_if<Dim>(&full->value) : nullptr;
  if (!dim || fits_a_kernel(*dim)) return std::nullopt;
  return emit(Expand{x.shape()}, {emit(Reshape{Shape(x.rank(), 1)}, {Speller(emit).value(*dim)})});
}

}  // namespace primfuse::rewrites
