#include "passes/winograd/interpolation.h"

#include <cmath>

#include "decomp/elementwise.h"

namespace primfuse::winograd {
namespace {

using Reals = std::vector<double>;

/// One of each pair. For two pairs, these round less than 1 and 2 would.
Reals positive_points(Tile tile) { return tile.points() == 6 ? Reals{0.625, 1.5} : Reals{0.5, 1, 2}; }

/// The product of x^2 - p^2 over all points p but `spared`, as the coefficients of 1, x^2, x^4 and so on.
/// Sparing 0 leaves out none of them.
Reals vanishing_except_at(const Reals& points, double spared) {
  Reals product = {1};
  for (const double point : points) {
    if (point == spared) continue;
    product.insert(product.begin(), 0);
    for (size_t i = 0; i + 1 < product.size(); ++i) product[i] -= point * point * product[i + 1];
  }
  return product;
}

/// The value of that product at the spared point.
double value_at(const Reals& points, double spared) {
  double value = 1;
  for (const double point : points) value *= point == spared ? 1 : spared * spared - point * point;
  return value;
}

Tensor plus_multiple(Tensor total, Tensor x, double factor) {
  return factor == 1 ? total + x : factor == -1 ? total - x : multiply_add(x, factor, total);
}

Tensor weighted_sum(const Tensors& terms, const Reals& factors) {
  Tensor total = factors.back() == 1 ? terms.back() : terms.back() * factors.back();
  for (size_t i = terms.size() - 1; i-- > 0;) total = plus_multiple(total, terms[i], factors[i]);
  return total;
}

/// Over the terms `first`, `first` + 2 and so on.
Tensor sum_of_alternate(const Tensors& terms, size_t first, const Reals& factors) {
  Tensors taken;
  for (size_t i = 0; i < factors.size(); ++i) taken.push_back(terms[first + 2 * i]);
  return weighted_sum(taken, factors);
}

// A transformed line is in the order of its points: 0, then p and -p for each pair, then infinity.

Tensors evaluated_taps(const Reals& points, const Tensors& g) {
  Tensors line = {g[0] * (1 / value_at(points, 0))};
  for (const double point : points) {
    std::array<Reals, 2> factors;
    for (size_t i = 0; i < g.size(); ++i)
      factors[i % 2].push_back(std::pow(point, i) / (2 * point * point * value_at(points, point)));
    const Tensor even = sum_of_alternate(g, 0, factors[0]), odd = sum_of_alternate(g, 1, factors[1]);
    line.insert(line.end(), {even + odd, even - odd});
  }
  return concatenated(line, {g.back()});
}

Tensors combined_inputs(const Reals& points, const Tensors& d) {
  const Reals ends = vanishing_except_at(points, 0);
  Tensors line = {sum_of_alternate(d, 0, ends)};
  for (const double point : points) {
    const Reals factors = vanishing_except_at(points, point);
    const Tensor even = sum_of_alternate(d, 2, factors), odd = sum_of_alternate(d, 1, factors);
    for (const double side : {point, -point}) line.push_back(plus_multiple(even, odd, side));
  }
  return concatenated(line, {sum_of_alternate(d, 1, ends)});
}

Tensors combined_products(const Reals& points, int results, const Tensors& m) {
  Tensors line;
  for (int power = 0; power < results; ++power) {
    Tensors terms;
    Reals factors;
    for (size_t i = 0; i < points.size(); ++i) {
      terms.push_back(power % 2 == 0 ? m[2 * i + 1] + m[2 * i + 2] : m[2 * i + 1] - m[2 * i + 2]);
      factors.push_back(std::pow(points[i], power));
    }
    if (power == 0 || power == results - 1) {
      terms.push_back(power == 0 ? m.front() : m.back());
      factors.push_back(1);
    }
    line.push_back(weighted_sum(terms, factors));
  }
  return line;
}

}  // namespace

AxisTransforms interpolating(Tile tile) {
  const Reals points = positive_points(tile);
  return {tile, [=](const Tensors& g) { return evaluated_taps(points, g); },
          [=](const Tensors& d) { return combined_inputs(points, d); },
          [=](const Tensors& m) { return combined_products(points, tile.results, m); }};
}

}  // namespace primfuse::winograd
