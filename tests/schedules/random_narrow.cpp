#include "tests/schedules/random_narrow.h"

#include <cmath>
#include <cstdlib>
#include <random>

#include "decomp/ops.h"
#include "ir/prim.h"
#include "ir/regions.h"
#include "tests/support/arrays.h"

namespace primfuse {
namespace {

/// The elements that share a scale.
struct Sharing {
  std::optional<int> axis;  ///< All of them, if there is none.
  int64_t block = 0;
};

// Braces and separate statements fix the order of the draws, so a seed means one graph to every compiler.
class Maker {
 public:
  explicit Maker(unsigned seed) : random_(seed) {}

  NarrowCase make(unsigned kind) && {
    constexpr std::array makers = {&Maker::product, &Maker::convolution, &Maker::product, &Maker::moves,
                                   &Maker::product, &Maker::convolution, &Maker::lookup};
    (this->*makers[kind % makers.size()])();
    return {std::move(graph_), sizes_, has_constant_weights_};
  }

 private:
  bool one_in(unsigned count) { return random_() % count == 0; }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  DType byte_type() { return pick({DType::u8, DType::i8}); }

  Tensor input(DType dtype, const Shape& shape) {
    const char* kind = byte_size(dtype) == 1 ? "codes" : "x";
    return graph_.input(fmt::format("{}{}", kind, graph_.inputs().size()), {dtype, shape});
  }
  void output(Tensor y) { graph_.output(fmt::format("y{}", graph_.outputs().size()), y); }
  Array draw(DType dtype, const Shape& shape, double low, double high) {
    return uniform(dtype, *constant_values(shape), low, high, Seed(random_()));
  }

  Tensor codes(DType dtype, int bits, const Shape& shape, bool is_input) {
    if (is_input || !constant_values(shape)) return input(dtype, shape);
    const double count = std::ldexp(1, bits);
    const double low = dtype == DType::i8 ? -count / 2 : 0;
    return prim::constant(graph_, draw(dtype, shape, low, low + count - 1));
  }

  /// Powers of two keep sums exact in any order, so that quantizing them again gives the same codes.
  Tensor scales(const Shape& shape, int exponent) {
    if (one_in(8) || !constant_values(shape)) {
      exact_ = false;
      return input(DType::f32, shape) * std::ldexp(1, exponent - 1);
    }
    const Array values = map_f64(draw(DType::i32, shape, exponent - 2, exponent),
                                 [](double power) { return std::exp2(power); });
    return widened(prim::constant(graph_, values.cast(one_in(4) ? DType::f16 : DType::f32)));
  }

  Tensor dequantized(Tensor q, int bits, const Sharing& sharing, int exponent) {
    if (is_integral_) {
      const Shape zeros = sharing.axis ? Shape{q.dim(*sharing.axis)} : Shape{};
      const Tensor zero = codes(q.dtype(), bits, zeros, one_in(3));
      return subtract_zero_point(q, sharing.axis ? along_axis(zero, *sharing.axis, q.rank()) : zero);
    }
    Shape shape = sharing.block ? q.shape() : sharing.axis ? Shape{q.dim(*sharing.axis)} : Shape{};
    if (sharing.block) shape[*sharing.axis] = ceil_div(shape[*sharing.axis], sharing.block);
    const Tensor scale = scales(shape, exponent - bits);
    std::optional<Tensor> zero;
    if (!one_in(3)) {
      const bool is_input = one_in(6);
      zero = codes(q.dtype(), one_in(8) ? 8 : bits, one_in(3) ? Shape{} : shape, is_input);
    }
    return dequantize_linear(q, scale, zero, sharing.axis.value_or(0), sharing.block);
  }

  Tensor weights(const Shape& shape, const Sharing& sharing) {
    const size_t inputs = graph_.inputs().size();
    const bool has_halves = constant_values(shape) && exact_quotient(shape[0], 2) && one_in(6);
    const Tensor whole = narrow_weights(shape, sharing);
    has_constant_weights_ = has_constant_weights_ && graph_.inputs().size() == inputs;
    if (!has_halves) return whole;
    const Tensors halves = split_with_num(whole, 2);
    return concat({halves[1], halves[0]});
  }

  Tensor narrow_weights(const Shape& shape, const Sharing& sharing) {
    if (!is_integral_ && constant_values(shape) && one_in(5)) {
      exact_ = false;
      if (!one_in(3))
        return widened(prim::constant(graph_, draw(pick({DType::f16, DType::bf16}), shape, -0.1, 0.1)));
      const Tensor bytes = prim::constant(graph_, draw(DType::u8, shape, 0, 0x40));
      const Tensor values = decode_small_reals(bytes, pick({"e4m3fn", "e5m2", "e5m2fnuz"}));
      return values * scales({}, -4);
    }
    const DType dtype = byte_type();
    const int bits = pick({8, 8, 7, 4, 4, 2});
    return dequantized(codes(dtype, bits, shape, one_in(8)), bits, sharing, -2);
  }

  Tensor activations(const Shape& shape, const Sharing& sharing) {
    if (is_integral_ || !one_in(3)) return dequantized(input(byte_type(), shape), 8, sharing, 2);
    exact_ = false;
    const Tensor x = input(DType::f32, shape);
    if (one_in(2)) return x;
    const auto [q, scale, zero] = dynamic_quantize_linear(x);
    return dequantize_linear(q, scale, zero);
  }

  struct Step {
    Tensor scale, zero;
    Tensor up(Tensor q) const { return dequantize_linear(q, scale, zero); }
    Tensor down(Tensor x) const { return quantize_linear(x, scale, zero); }
  };
  Step step(DType dtype) {
    return {full(graph_, {}, pick({0x1p-4, 0x1p-5, 0x1p-6}), DType::f32), codes(dtype, 8, {}, one_in(8))};
  }

  void finish(Tensor y) {
    if (is_integral_) return output(y);
    if (exact_ && y.dim(-1).constant() && one_in(4)) {
      const Step between = step(byte_type());
      const Tensor x = between.up(between.down(y));
      y = matmul(x, weights({y.dim(-1), 20}, {1}));
    }
    if (y.dim(-1).constant() && one_in(2))
      y = y + prim::constant(graph_, draw(DType::i8, {y.dim(-1)}, -4, 4).cast(DType::f32));
    if (one_in(3)) y = relu(y);
    if (one_in(4)) y = y + dequantized(input(byte_type(), y.shape()), 8, {}, 2);
    if (one_in(6)) y = move_axis(y, 0, -1);
    if (one_in(8)) y = concat({y, -y}, pick({0, -1}));
    if (one_in(8)) output(y * 2);
    if (exact_ && one_in(8)) output(greater_than(y, 0.5));
    output(exact_ && one_in(2) ? step(byte_type()).down(y) : y);
  }

  /// Computes it at the top of the graph, in a branch, or in a loop.
  Tensor somewhere(const std::function<Tensor()>& layer) {
    if (!one_in(8)) return layer();
    if (one_in(2)) {
      const Tensor taken = greater_than(input(DType::f32, {}), -1.5);
      return if_else(taken, [&] { return Tensors{layer()}; }, [&] { return Tensors{-layer()}; })[0];
    }
    const Body body = [&](const Iteration& at) {
      return Tensors{layer() + cast(at.index, is_integral_ ? DType::i32 : DType::f32)};
    };
    return loop(graph_, {.trips = 2}, {}, {}, body)[0];
  }

  void product() {
    is_integral_ = one_in(8);
    const bool has_blocks = !is_integral_ && one_in(3);
    const int64_t block = has_blocks ? pick({16, 32, 32, 64, 128}) : 0;
    Dim depth = pick({1, 2, 3, 7, 16, 33, 64, 70, 129, 260, 600});
    if (has_blocks) depth = block * pick({2, 3, 5});
    if (has_blocks && one_in(4)) depth = depth - pick({1, 9});
    if (!has_blocks && one_in(10)) depth = graph_.dim("k");
    const int64_t columns = pick({1, 2, 5, 16, 24, 40, 64, 67, 96, 130});
    const Dim rows = one_in(2) ? graph_.dim("n") : Dim(pick({1, 2, 5, 13}));
    const Shape batch = one_in(4) ? Shape{one_in(2) ? graph_.dim("b") : Dim(3)} : Shape{};
    const int rank = static_cast<int>(batch.size()) + 2;

    Sharing of_rows = pick<Sharing>({{}, {}, {rank - 2}, {rank - 1, block}});
    const Shape shape = concatenated(batch, {rows, depth});
    const bool rounds = has_blocks && exact_quotient(depth, block) && one_in(2);
    exact_ = !rounds;
    const Tensor a = rounds
                         ? round_to_int8(input(DType::f32, shape), std::min<int64_t>(block, pick({32, 128})))
                         : activations(shape, of_rows);

    const bool transposed = one_in(2);
    const Shape own = batch == Shape{3} && one_in(2) ? batch : Shape{};
    const int depth_axis = static_cast<int>(own.size()) + (transposed ? 1 : 0);
    const int column_axis = static_cast<int>(own.size()) + (transposed ? 0 : 1);
    const Sharing of_columns = has_blocks ? Sharing{one_in(8) ? column_axis : depth_axis, block}
                                          : pick<Sharing>({{}, {column_axis}, {column_axis}, {depth_axis}});
    const Tensor b =
        weights(concatenated(own, transposed ? Shape{columns, depth} : Shape{depth, columns}), of_columns);
    const bool weights_first = one_in(4);
    finish(somewhere(
        [&] { return weights_first ? matmul(b, a, !transposed, true) : matmul(a, b, false, transposed); }));
    for (const auto& [n, k] : {std::pair{0, 4}, {1, 1}, {2, 37}, {5, 0}, {5, 6}, {37, 70}})
      sizes_.push_back({{"n", n}, {"k", k}, {"b", 1 + n % 2}});
  }

  Windows windows(int rank) {
    Windows result;
    for (int axis = 0; axis < rank; ++axis) {
      result.size.push_back(pick({1, 2, 3, 3, 3}));
      result.stride.push_back(pick({1, 1, 2}));
      result.dilation.push_back(pick({1, 1, 1, 2}));
      result.padding.before.emplace_back(result.size.back() > 1 ? pick({0, 1, 1}) : 0);
      result.padding.after.emplace_back(result.size.back() > 1 ? pick({0, 1, 1}) : 0);
    }
    return result;
  }

  Shape image(int rank, int64_t channels) {
    Shape shape = {one_in(3) ? graph_.dim("n") : Dim(1), channels};
    for (int axis = 0; axis < rank; ++axis)
      shape.push_back(axis < 2 && one_in(3) ? graph_.dim(axis == 0 ? "h" : "w")
                                            : Dim(rank == 3 ? 5 : pick({5, 8})));
    sizes_ = {{{"n", 1}, {"h", 5}, {"w", 5}}, {{"n", 2}, {"h", 6}, {"w", 9}}, {{"n", 0}, {"h", 7}, {"w", 8}}};
    return shape;
  }

  void convolution() {
    is_integral_ = one_in(8);
    const int rank = pick({1, 2, 2, 2, 3});
    const int64_t groups = pick({1, 1, 1, 2, 19});
    const int64_t inputs = groups > 2 ? 1 : pick({1, 3, 8, 17, 32});
    const int64_t outputs = groups > 2 ? pick({1, 1, 2}) : pick({1, 5, 16, 35});
    const Windows taps = windows(rank);
    const Shape shape = image(rank, groups * inputs);
    const Tensor x = activations(shape, pick<Sharing>({{}, {}, {}, {0}, {1}}));
    const bool transposed = rank < 3 && one_in(5);
    const Shape channels = transposed ? Shape{groups * inputs, outputs} : Shape{groups * outputs, inputs};
    const Sharing sharing =
        pick<Sharing>({{}, {transposed ? 1 : 0}, {transposed ? 1 : 0}, {transposed ? 0 : 1}});
    const Tensor w = weights(concatenated(channels, to_shape(taps.size)), sharing);
    finish(somewhere([&] { return (transposed ? conv_transpose : conv)(x, w, {}, taps, groups); }));
  }

  Tensor moved(Tensor x, const Step& first) {
    switch (random_() % 7) {
      case 0:
      case 1: return max_pool(x, windows(2));
      case 2: {
        exact_ = false;
        const Windows taps = windows(2);
        return average_pool(x, taps, one_in(2));
      }
      case 3: {
        const Step other = one_in(2) ? first : step(byte_type());
        return concat({x, other.up(input(other.zero.dtype(), x.shape()))}, pick({1, 3}));
      }
      case 4:
        return resize(x, {2, 3}, {}, {{2, 1.5}}, "nearest", "asymmetric", "floor", 0, false, false, "stretch",
                      {}, 0);
      case 5: return pad(x, {{0, 0, 1, 0}, {0, 1, 0, 2}}, pick({0.0, 0.5, -100.0}));
      default: return transpose(x, {0, 1, 3, 2});
    }
  }

  void moves() {
    const Step first = step(byte_type());
    Tensor x = first.up(input(first.zero.dtype(), image(2, pick({1, 3, 19, 40}))));
    if (one_in(2)) x = pad(x, {{0, 0, 0, 0}, {0, 0, 9, 9}}, 0);
    const bool is_large = provably_at_most(14, x.dim(2));
    x = moved(x, first);
    if (is_large) x = moved(x, first);
    output(!exact_ ? x : (one_in(2) ? first : step(byte_type())).down(x));
  }

  void lookup() {
    const Shape shape = {pick({70, 128, 200}), pick({33, 64, 96, 130})};
    const int axis = pick({0, 0, 1});
    const Tensor table = weights(shape, pick<Sharing>({{}, {0}, {1}, {0, 16}, {1, 16}, {1, 32}, {1, 32}}));
    const Shape count = one_in(2) ? Shape{graph_.dim("n")} : Shape{2, graph_.dim("n")};
    // The remainder takes the sign of the divisor.
    const Tensor ids =
        remainder(cast(input(DType::i8, count), DType::i32) * 7, 2 * shape[axis]) - shape[axis];
    output(somewhere([&] { return gather(table, ids, axis); }));
    if (one_in(2)) {
      const Tensor x = activations({graph_.dim("n"), shape[1 - axis]}, {});
      output(matmul(x, table, false, axis == 0));
    }
    sizes_ = {{{"n", 0}}, {{"n", 1}}, {{"n", 23}}};
  }

  std::mt19937 random_;
  Graph graph_;
  std::vector<DimValues> sizes_;
  bool is_integral_ = false;  ///< There are no scales, and the result is i32.
  bool has_constant_weights_ = true;
  bool exact_ = true;  ///< Whether the order of sums makes no difference so far.
};

}  // namespace

NarrowCase random_narrow_case(unsigned seed) { return Maker(seed).make(seed); }

unsigned seed_count(unsigned usual) {
  const char* count = std::getenv("PRIMFUSE_RANDOM_GRAPHS");
  return count ? std::stoi(count) : usual;
}

}  // namespace primfuse
