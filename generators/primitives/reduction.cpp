// reduce and dot, which combine many elements. The reduced dimensions come first in their operands.

#include "generators/reduction.h"

#include "generators/primitives/generator.h"
#include "generators/reduction_layout.h"
#include "generators/words.h"
#include "ir/ops.h"

namespace primfuse::generators {
namespace {

using Halide::Internal::Call;
using Halide::Internal::can_prove;
using Halide::Internal::promise_clamped;
using Accumulate = std::function<Expr(Expr, const Exprs&, int)>;

struct Reduction {
  ScalarOp op;
  Type type;
  Exprs extents;
  int kept_rank;
  ReductionLayout layout;
  /// Adds a run of this many terms, from these coordinates on, to a partial result.
  Accumulate accumulate;
};

class StageBuilder {
 public:
  StageBuilder(const Reduction& reduction, const Target& target)
      : r_(reduction),
        target_(target),
        kept_(coordinates(r_.kept_rank)),
        extent_(r_.extents[0]),
        width_(r_.layout.lanes * r_.layout.vectors * r_.layout.run),
        blocked_(r_.layout.block > 0 && r_.layout.block != ReductionLayout::one_block &&
                 !can_prove(extent_ <= r_.layout.block)),
        many_blocks_(blocked_ || (r_.extents.size() > 1 && !fits_one_block())),
        total_type_(r_.layout.run > 1  ? r_.type.with_bits(64)
                    : has_few_blocks() ? r_.type
                                       : total_type(r_.op, r_.type)) {}

  ReductionStages define(Func result) {
    define_partial();
    if (!many_blocks_ && width_ == 1) {
      result(kept_) = stages_.partial(concatenated({0, 0}, kept_));
      return stages_;
    }
    define_total();
    if (!can_prove(extent_ % width_ == 0)) add_tail();
    result(kept_) = cast(r_.layout.run > 1 ? total_type_ : r_.type, define_tree());
    return stages_;
  }

 private:
  /// A convolution of few channels sums all its taps in registers.
  bool fits_one_block() const {
    Expr terms = cast(Halide::Int(64), 1);
    for (const Expr& extent : r_.extents) terms *= extent;
    return width_ == 1 &&
           (r_.layout.block == ReductionLayout::one_block || can_prove(terms <= r_.layout.block));
  }

  bool has_few_blocks() const {
    constexpr int few = 16;
    Expr blocks = cast(Halide::Int(64), blocked_ ? (extent_ - 1) / r_.layout.block + 1 : 1);
    for (size_t d = 1; d < r_.extents.size(); ++d) blocks *= r_.extents[d];
    return can_prove(blocks <= few);
  }

  Expr combine(const Expr& a, const Expr& b) const { return accumulated(r_.op, a, {b}, target_); }
  Exprs at_lane(const Expr& lane) const { return concatenated({lane}, kept_); }

  /// Over `first`, then the reduced dimensions after the first.
  RDom with_other_dimensions(const Expr& first) const {
    Halide::Region region = {{0, first}};
    for (size_t d = 1; d < r_.extents.size(); ++d) region.emplace_back(0, r_.extents[d]);
    return RDom(region);
  }

  static Exprs variables(const RDom& domain) {
    Exprs all;
    for (int d = 0; d < domain.dimensions(); ++d) all.emplace_back(domain[d]);
    return all;
  }

  void define_partial() {
    for (size_t d = 0; d < (many_blocks_ ? r_.extents.size() : 1); ++d)
      stages_.block_vars.emplace_back("block" + std::to_string(d));
    const Exprs blocks(stages_.block_vars.begin(), stages_.block_vars.end());
    const Exprs at = concatenated(concatenated({stages_.lane}, blocks), kept_);
    const int block = r_.layout.block;
    const Expr steps = (blocked_ ? min(extent_, block) : extent_) / width_;
    stages_.steps = many_blocks_ ? RDom(0, steps, "step") : with_other_dimensions(steps);
    Expr start = stages_.steps.x * width_;
    if (blocked_) {
      start += stages_.block_vars[0] * block;
      if (!can_prove(extent_ % block == 0)) stages_.steps.where(start <= extent_ - width_);
    }
    Exprs source = concatenated(many_blocks_ ? blocks : variables(stages_.steps), kept_);
    source[0] = promise_clamped(start, 0, extent_ - width_) + stages_.lane * r_.layout.run;
    stages_.partial = Func("partial");
    stages_.partial(at) = identity(r_.op, r_.type);
    stages_.partial(at) = r_.accumulate(stages_.partial(at), source, r_.layout.run);
  }

  /// One block's vectors from `first` on, combined pairwise.
  Expr fold_vectors(const Exprs& block, int first, int count) const {
    if (count > 1)
      return combine(fold_vectors(block, first, count / 2),
                     fold_vectors(block, first + count / 2, count - count / 2));
    return stages_.partial(
        concatenated(concatenated({stages_.lane + first * r_.layout.lanes}, block), kept_));
  }

  void define_total() {
    Func& total = stages_.total = Func("total");
    const Exprs at = at_lane(stages_.lane);
    if (!many_blocks_) {
      total(at) = cast(total_type_, fold_vectors({0}, 0, r_.layout.vectors));
      return;
    }
    stages_.blocks = with_other_dimensions(blocked_ ? (extent_ - 1) / r_.layout.block + 1 : 1);
    total(at) = identity(r_.op, total_type_);
    total(at) =
        combine(total(at), cast(total_type_, fold_vectors(variables(stages_.blocks), 0, r_.layout.vectors)));
  }

  /// The terms that fill no whole step.
  void add_tail() {
    const int lanes = r_.layout.lanes;
    stages_.tail = with_other_dimensions((extent_ % width_ + lanes - 1) / lanes);
    const Expr first = extent_ / width_ * width_ + stages_.tail[0] * lanes;
    Exprs source = concatenated(variables(stages_.tail), kept_);
    // Counted from the tail's start, since sums with the extent itself could overflow.
    const Expr left = extent_ % width_ - stages_.tail[0] * lanes;
    Expr counts;
    if (r_.layout.shift_tail) {
      source[0] = promise_clamped(min(first, extent_ - lanes), 0, extent_ - lanes) + stages_.lane;
      counts = stages_.lane >= lanes - left;
    } else {
      source[0] = min(first + stages_.lane, extent_ - 1);
      counts = stages_.lane < left;
    }
    const Expr nothing = identity(r_.op, r_.type);
    const Expr term = select(counts, r_.accumulate(nothing, source, 1), nothing);
    const Exprs at = at_lane(stages_.lane);
    stages_.total(at) = combine(stages_.total(at), cast(total_type_, term));
  }

  Expr define_tree() {
    Func level = stages_.total;
    if (r_.layout.lanes == 1) return level(at_lane(0));
    for (int half = r_.layout.lanes / 2; half > 1; half /= 2) {
      Func next("tree");
      next(at_lane(stages_.lane)) =
          combine(level(at_lane(stages_.lane)), level(at_lane(stages_.lane + half)));
      stages_.tree.push_back(level = next);
    }
    return combine(level(at_lane(0)), level(at_lane(1)));
  }

  const Reduction& r_;
  Target target_;
  Exprs kept_;
  Expr extent_;
  int width_;
  bool blocked_, many_blocks_;
  Type total_type_;
  ReductionStages stages_;
};

template <typename Derived>
struct ReductionGenerator : Halide::Generator<Derived>, HasStages {
  Halide::GeneratorParam<int> lanes{"lanes", 1}, vectors{"vectors", 1}, block{"block", 1024}, run{"run", 1};
  Halide::GeneratorParam<bool> shift_tail{"shift_tail", true};

  void define(const Func& result, ScalarOp op, const Func& operand, const Exprs& extents, Type type,
              Accumulate accumulate) {
    const Reduction reduction{op,
                              type,
                              extents,
                              operand.dimensions() - static_cast<int>(extents.size()),
                              {lanes, vectors, block, shift_tail, run},
                              std::move(accumulate)};
    stages = StageBuilder(reduction, this->get_target()).define(result);
  }

 private:
  ReductionGenerator() = default;
  friend Derived;
};

std::map<std::string, ScalarOp> reduction_ops() {
  std::map<std::string, ScalarOp> names;
  for (const ScalarOp op : {ScalarOp::add, ScalarOp::multiply, ScalarOp::maximum, ScalarOp::minimum}) {
    names.emplace(to_text(op), op);
  }
  return names;
}

struct Reduce : ReductionGenerator<Reduce> {
  GeneratorParam<ScalarOp> op{"op", ScalarOp::add, reduction_ops()};
  Input<Func> a{"a"};
  Input<int32_t[]> extents{"extents"};
  Output<Func> result{"result"};

  void generate() {
    define(result, op, a, {extents.begin(), extents.end()}, a.type(),
           [&](const Expr& so_far, const Exprs& at, int) {
             return accumulated(op, so_far, {a(at)}, get_target());
           });
  }
};

/// The operands have one rank: `expand` gives each the dimensions that only the other varies along.
/// With a run above 1 they are bytes, and the sum has 64 bits.
struct Dot : ReductionGenerator<Dot> {
  GeneratorParam<bool> of_words{"of_words", false};  ///< As in generators/words.h.
  Input<Func> a{"a"}, b{"b"};
  Input<int32_t[]> extents{"extents"};
  Output<Func> result{"result"};

  void generate() {
    const Type type = of_words ? Halide::Int(32) : run > 1 ? a.type().with_bits(32) : a.type();
    define(result, ScalarOp::add, a, {extents.begin(), extents.end()}, type,
           [&](const Expr& so_far, const Exprs& at, int count) {
             if (of_words)
               return Call::make(type, words::multiply_add, {so_far, a(at), b(at)}, Call::PureExtern);
             if (run > 1) return so_far + byte_products(at, count);
             return accumulated(ScalarOp::add, so_far, {a(at), b(at)}, get_target());
           });
  }

  /// In the shape that Halide turns into sdot or udot. No block is long enough to overflow.
  Expr byte_products(Exprs at, int count) {
    if (count == 1) return cast(a.type().with_bits(32), a(at)) * cast(b.type().with_bits(32), b(at));
    const Expr first_half = byte_products(at, count / 2);
    at[0] += count / 2;
    return first_half + byte_products(at, count / 2);
  }
};

}  // namespace

Expr identity(ScalarOp op, Type type) { return literal(identity_of(op, dtype_of(type))); }

Expr accumulated(ScalarOp op, const Expr& so_far, const Exprs& term, const Target& target) {
  if (term.size() == 2) return apply(ScalarOp::multiply_add, {term[0], term[1], so_far}, target);
  return apply(op, {so_far, term[0]}, target);
}

Type total_type(ScalarOp op, Type type) {
  return op == ScalarOp::add && type.is_float() ? type.with_bits(64) : type;
}

void register_reduction() {
  register_generator<Reduce>("reduce");
  register_generator<Dot>("dot");
}

}  // namespace primfuse::generators
