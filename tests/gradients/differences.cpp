#include "tests/gradients/differences.h"

#include <gtest/gtest.h>

#include <cmath>

#include "decomp/decompose.h"
#include "decomp/elementwise.h"
#include "decomp/gradients.h"
#include "decomp/reductions.h"
#include "frontends/text/text.h"
#include "ir/found_dims.h"
#include "ir/prim.h"
#include "ir/regions.h"
#include "tests/schedules/interpret.h"
#include "tests/support/compiled.h"

namespace primfuse {
namespace {

using Arrays = std::vector<Array>;

/// One number that depends on each finite element in its own way. The weights depend on `phase`, so that a
/// second derivative goes through the cotangents too.
Tensor weighted_total(const Graph::Results& results, Tensor phase) {
  Tensor total = sin(phase);
  for (const std::optional<Tensor>& y : results) {
    if (!y || !is_real(y->dtype())) continue;
    const Dim count = element_count(y->shape());
    const Tensor flat = cast(prim::reshape(*y, {count}), DType::f64);
    const Tensor angles = cast(prim::iota(phase.graph(), count), DType::f64) * 1.7 + (phase + y->id() % 7);
    const Tensor finite = where(abs(flat) < 1e30, flat, 0);
    total = total + sum(finite * cos(angles));
  }
  return total;
}

std::function<Arrays(const Arrays&)> runner(const Graph& graph) {
  bool needs_library = !found_dims_of(graph).empty();
  for (NodeId id = 0; id < graph.size(); ++id) needs_library |= draws(graph[id]);
  if (!needs_library) return [&graph](const Arrays& x) { return interpret(graph, x, {}); };
  return [compiled = std::make_shared<Compiled>(graph)](const Arrays& x) { return compiled->run(x); };
}

}  // namespace

void expect_derivatives_match_differences(const GraphFunction& function, std::vector<Array> point,
                                          const Rules& rules) {
  constexpr int orders = 2;
  constexpr double step = 1e-6;
  point.push_back(Array::of(DType::f64, {}, {{Scalar::real(0.3)}}));
  Graph graph("differences");
  Tensors x;
  for (const Array& array : point) x.push_back(graph.input(fmt::format("x{}", x.size()), array.type()));
  Graph::Results results = function(graph, {x.begin(), x.end() - 1});
  // The outputs of each order are a total and its gradients.
  for (int order = 0; order < orders; ++order) {
    const Tensor total = weighted_total(results, x.back());
    const Tensors gradients = grad(total, x, {}, rules);
    for (const Tensor& y : concatenated({total}, gradients))
      graph.output(fmt::format("y{}", graph.outputs().size()), y);
    results.assign(gradients.begin(), gradients.end());
  }
  const Graph primitives = decompose(graph, rules);
  const auto run = runner(primitives);
  const Arrays exact = run(point);
  for (size_t input = 0; input < point.size(); ++input) {
    for (int64_t i = 0; i < point[input].size(); ++i) {
      const double middle = point[input].at(i).as_real();
      if (!std::isfinite(middle)) continue;
      const auto moved = [&](double by) {
        point[input].set(i, Scalar::real(middle + by));
        return run(point);
      };
      const Arrays above = moved(step), below = moved(-step);
      point[input].set(i, Scalar::real(middle));
      for (int order = 0; order < orders; ++order) {
        const size_t total = order * (point.size() + 1);
        const double high = above[total].at(0).as_real(), low = below[total].at(0).as_real();
        const double slope = (high - low) / (2 * step);
        ASSERT_NEAR(exact[total + 1 + input].at(i).as_real(), slope,
                    1e-6 * (1 + std::abs(slope)) + 1e-8 * std::abs(high))
            << "derivative " << order + 1 << ", by element " << i << " of input " << input << ", which is "
            << middle;
      }
    }
  }
}

void expect_derivatives_match_differences(const std::string& source, std::vector<Array> point) {
  const Rules rules = parse_text(source + " func last() -> (y) { y = 0 }", "test.pf").rules;
  const auto function = [&](Graph& graph, const Tensors& x) {
    std::vector<Arg> arguments;
    for (const Tensor& each : x) arguments.push_back({"", each});
    return rules.call(graph, "f", arguments);
  };
  expect_derivatives_match_differences(function, std::move(point), rules);
}

}  // namespace primfuse
