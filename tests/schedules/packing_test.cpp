// How many copies of a weight a library holds, and in what size.

#include <gmock/gmock.h>

#include "decomp/decompose.h"
#include "decomp/ops.h"
#include "ir/prim.h"
#include "tests/schedules/kernel_check.h"
#include "tests/support/arrays.h"

namespace primfuse {
namespace {

int64_t stored_elements(const Graph& primitives) {
  int64_t elements = 0;
  for (const Array& constant : make_plan(primitives).constants) elements += constant.size();
  return elements;
}

TEST(Packing, ANarrowMatrixKeepsItsSize) {
  for (const int columns : {2, 17, 72}) {
    Graph graph;
    const Array weights = uniform({1000, columns}, -0.1, 0.1);
    graph.output(
        "y", matmul(graph.input("x", {DType::f32, {graph.dim("n"), 1000}}), prim::constant(graph, weights)));
    const Graph primitives = decompose(graph, standard_rules());
    EXPECT_LE(stored_elements(primitives), weights.size() + packed_columns);
    expect_matches_interpreter(primitives, grid({1, 9}), 1e-5);
  }
}

TEST(Packing, ATiedEmbeddingIsStoredOnce) {
  for (const Ints& shape : {Ints{1010, 70}, Ints{70, 1010}}) {
    Graph graph;
    const Tensor table = prim::constant(graph, uniform(shape, -0.1, 0.1));
    const Tensor ids = graph.input("ids", {DType::i32, {graph.dim("n")}});
    const Tensor rows = gather(table, ids);
    graph.output("rows", rows);
    graph.output("y", matmul(rows, transpose(table, {1, 0})));
    EXPECT_LT(stored_elements(decompose(graph, standard_rules())), 1024 * 71);

    const auto last = static_cast<double>(shape[0] - 1);
    const Array all = table.producer_as<Constant>()->value;
    const Compiled compiled(graph);
    const Array got = compiled(array_of(DType::i32, {4}, {last, -1, 35, -last - 1}));
    for (int row = 0; const int64_t id : {shape[0] - 1, shape[0] - 1, int64_t{35}, int64_t{0}})
      EXPECT_EQ(got.strided({shape[1]}, row++ * shape[1], {1}), all.strided({shape[1]}, id * shape[1], {1}));
    EXPECT_THROW(compiled(array_of(DType::i32, {1}, {last + 1})), Error);
  }
}

}  // namespace
}  // namespace primfuse
