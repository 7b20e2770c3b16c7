#include "tests/schedules/random_graph.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "decomp/ops.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

class Maker {
 public:
  Maker(Graph& graph, unsigned seed) : graph_(graph), random_(seed), n_(graph.dim("n")), d_(graph.dim("d")) {}

  void make() {
    const std::vector<Shape> shapes = {{n_, d_},
                                       {n_, 24},
                                       {n_, 4, 6},
                                       {3, n_, d_},
                                       {n_, d_, 2},
                                       {20, 35},
                                       {n_, 2, d_},
                                       {n_, max(d_, 1) - 1},
                                       {floor_div(n_, 2), 2 * d_}};
    pool_.push_back(input({n_, d_}));
    pool_.push_back(input(pick(shapes)));
    for (int count = 4 + below(8); count > 0; --count) {
      const Tensor x = below(4) == 0 ? pick(pool_) : pool_.back();
      const Tensor next = x.rank() == 0 ? pointwise(x) : (this->*pick(moves_))(x);
      if (next.rank() <= 5 && evaluate(element_count(next.shape()), {{"n", 20}, {"d", 20}}) <= 20000)
        pool_.push_back(next);
    }
    add_outputs();
  }

  void make_stencil() {
    pool_.push_back(
        input(pick<Shape>({{n_, d_}, {n_, d_}, {d_}, {n_, d_, 3}, {2, n_, d_}, {n_, 37}, {9, 40}})));
    const std::vector<Tensor (Maker::*)(Tensor)> moves = {
        &Maker::mix_neighbours, &Maker::mix_neighbours, &Maker::mix_neighbours, &Maker::surround,
        &Maker::surround,       &Maker::pointwise,      &Maker::combine,        &Maker::cut,
        &Maker::add_positions};
    for (int count = 3 + below(6); count > 0; --count) pool_.push_back((this->*pick(moves))(pool_.back()));
    pool_.push_back(mix_neighbours(pool_.back()));
    add_outputs();
  }

 private:
  int below(int limit) { return static_cast<int>(random_() % limit); }
  template <typename T>
  T pick(const std::vector<T>& items) {
    return items[below(static_cast<int>(items.size()))];
  }

  void add_outputs() {
    graph_.output("y", pool_.back());
    for (int i = below(3); i > 0; --i) graph_.output(fmt::format("extra{}", i), pick(pool_));
  }

  Tensor input(const Shape& shape) {
    return graph_.input(fmt::format("x{}", graph_.inputs().size()), {DType::f32, shape});
  }

  Tensor input_or_weights(const Shape& shape) {
    const auto fixed = constant_values(shape);
    if (!fixed || below(3) == 0) return input(shape);
    Array weights(DType::f32, *fixed);
    for (int64_t i = 0; i < weights.size(); ++i) weights.set(i, Scalar::real((below(2001) - 1000) / 1000.0));
    return prim::constant(graph_, weights);
  }

  Tensor pointwise(Tensor x) {
    switch (below(5)) {
      case 0: return tanh(x);
      case 1: return relu(x);
      case 2: return silu(x);
      case 3: return rsqrt(x * x + 1);
      default: return 0.5 - x;
    }
  }

  Tensor combine(Tensor x) {
    Tensors alike = pool_;
    std::erase_if(alike, [&](const Tensor& other) { return other.shape() != x.shape(); });
    Shape narrower = x.shape();
    for (Dim& extent : narrower) extent = below(2) == 0 ? 1 : extent;
    const Tensor y = below(2) == 0 ? pick(alike) : input_or_weights(narrower);
    switch (below(3)) {
      case 0: return x + y;
      case 1: return x * tanh(y);
      default: return maximum(x, y);
    }
  }

  Tensor add_positions(Tensor x) { return x + sin(arange(graph_, 0, x.dim(-1), 1, DType::f32)); }

  Tensor permute(Tensor x) {
    Axes order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    for (int i = 1; i < x.rank(); ++i) std::swap(order[i], order[below(i + 1)]);
    return prim::transpose(x, order);
  }

  Tensor regroup(Tensor x) {
    Shape shape = x.shape();
    const int axis = below(x.rank());
    const Dim factor = 2 + below(3);
    if (const auto rest = exact_quotient(shape[axis], factor); rest && below(2) == 0) {
      shape[axis] = *rest;
      shape.insert(shape.begin() + axis + below(2), factor);
    } else if (axis > 0 && below(3) != 0) {
      shape[axis - 1] *= shape[axis];
      shape.erase(shape.begin() + axis);
    } else {
      std::ranges::reverse(shape);
    }
    return prim::reshape(x, shape);
  }

  Tensor cut(Tensor x) {
    const int axis = below(x.rank());
    switch (below(4)) {
      case 0: return slice(x, {axis}, {1}, {x.dim(axis)});
      case 1: return slice(x, {axis}, {0}, {x.dim(axis)}, {2});
      case 2: return slice(x, {axis}, {-1}, {std::numeric_limits<int64_t>::min()}, {-1});
      default: return slice(x, {axis}, {0}, {floor_div(x.dim(axis) + 1, 2)});
    }
  }

  Tensor mix_neighbours(Tensor x) {
    Ints halos;
    for (const Dim& extent : x.shape()) halos.push_back(provably_at_most(extent, 3) ? 0 : below(3));
    const int stride = below(6) == 0 ? 2 : 1;
    const auto neighbour = [&] {
      std::vector<Subscript> spans;
      for (const int64_t halo : halos) {
        const int start = below(static_cast<int>(halo) + 1);
        spans.emplace_back(
            Span{start, start == halo ? std::nullopt : std::optional<Dim>(start - halo), stride});
      }
      return subscript(x, spans);
    };
    Tensor total = neighbour();
    for (int count = 1 + below(3); count > 0; --count) total = total * 0.5 - neighbour() * 0.25;
    return total;
  }

  Tensor surround(Tensor x) {
    Padding padding;
    for (int axis = 0; axis < x.rank(); ++axis) {
      padding.before.emplace_back(below(3));
      padding.after.emplace_back(below(3));
    }
    const Tensor filled = pad(x, padding, 0.5 * below(2));
    const auto has_edges = [](const Dim& extent) { return provably_at_most(1, extent); };
    return std::ranges::all_of(x.shape(), has_edges) && below(2) == 0 ? pad(x, padding, Border::edge)
                                                                      : filled;
  }

  Tensor join(Tensor x) {
    const int axis = below(x.rank());
    const Tensor other = pointwise(x);
    switch (below(3)) {
      case 0: return stack({x, other}, axis + below(2));
      case 1: return concat({other, x, -x}, axis);
      default: return concat({x, slice(other, {axis}, {0}, {3})}, axis);
    }
  }

  Tensor slide(Tensor x) {
    const int axis = below(x.rank());
    Shape before(x.rank());
    before[axis] = 2;
    const Tensor padded = prim::pad(x, before, Shape(x.rank(), below(2)), Scalar::real(0.5, DType::f32));
    const int stride = 1 + below(2);
    return prim::window(padded, axis, floor_div(x.dim(axis), stride), 3, stride, 1);
  }

  Tensor look_up(Tensor x) {
    const int axis = below(x.rank());
    const int extent = static_cast<int>(x.dim(axis).constant().value_or(0));
    if (extent == 0) return x;
    Array indices(DType::i32, {1 + below(9)});
    for (int64_t i = 0; i < indices.size(); ++i) indices.set(i, Scalar::integer(below(2 * extent) - extent));
    return gather(x, prim::constant(graph_, indices), axis);
  }

  Tensor reduce(Tensor x) {
    Ints axes = {below(x.rank())};
    if (const int other = below(x.rank()); other > axes[0]) axes.push_back(other);
    switch (below(4)) {
      case 0: return sum(tanh(x), axes) * 0.125;
      case 1: return tanh(max(x, axes, keep_dims));
      case 2: return x - mean(x, axes, keep_dims);
      default: return softmax(x, axes[0]);
    }
  }

  Tensor normalize(Tensor x) { return std::get<0>(layer_norm(x, {}, {}, 0.1, below(x.rank()))); }

  Tensor multiply_matrices(Tensor x) {
    if (x.rank() > 1 && below(3) == 0) return tanh(matmul(x, pointwise(x), false, true) * 0.125);
    const Dim columns = pick<Dim>({1, 5, 16, 40, 70, d_});
    const bool transposed = below(3) == 0;
    const Shape shape = transposed ? Shape{columns, x.dim(-1)} : Shape{x.dim(-1), columns};
    return matmul(x, input_or_weights(shape), false, transposed) * 0.25;
  }

  Graph& graph_;
  std::mt19937 random_;
  Dim n_, d_;
  Tensors pool_;
  const std::vector<Tensor (Maker::*)(Tensor)> moves_ = {
      &Maker::pointwise, &Maker::combine,           &Maker::combine, &Maker::add_positions,
      &Maker::permute,   &Maker::regroup,           &Maker::regroup, &Maker::cut,
      &Maker::join,      &Maker::look_up,           &Maker::reduce,  &Maker::reduce,
      &Maker::normalize, &Maker::multiply_matrices, &Maker::slide};
};

}  // namespace

Graph random_graph(unsigned seed) {
  Graph graph;
  Maker(graph, seed).make();
  return graph;
}

Graph random_stencil(unsigned seed) {
  Graph graph;
  Maker(graph, seed).make_stencil();
  return graph;
}

}  // namespace primfuse
