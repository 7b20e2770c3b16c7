#pragma once

#include <gmock/gmock.h>

#include <cmath>

#include "decomp/ops.h"
#include "ir/prim.h"
#include "tests/schedules/kernel_check.h"

namespace primfuse {

inline Windows square(int64_t size, int64_t stride, int64_t padding, int64_t dilation = 1) {
  return {{size, size}, {stride, stride}, {dilation, dilation}, {{padding, padding}, {padding, padding}}};
}

/// A graph with an image whose height and width are open.
class Spatial : public testing::Test {
 protected:
  Tensor image(int64_t channels) {
    return graph.input("x", {DType::f32, {graph.dim("n"), channels, graph.dim("h"), graph.dim("w")}});
  }

  Tensor weights(const Ints& shape) {
    Array values(DType::f32, shape);
    for (int64_t i = 0; i < values.size(); ++i)
      values.set(i, Scalar::real(std::sin(7.0 * static_cast<double>(i)) / 4));
    return prim::constant(graph, values);
  }

  void expect_right(Tensor y) {
    graph.output("y", y);
    expect_matches_interpreter(
        graph,
        {{{"n", 1}, {"h", 5}, {"w", 5}}, {{"n", 2}, {"h", 6}, {"w", 19}}, {{"n", 0}, {"h", 7}, {"w", 8}}},
        1e-5);
  }

  Graph graph;
};

}  // namespace primfuse
