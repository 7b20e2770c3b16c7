// One block multiplies a matrix of 64 x DEPTH by one of DEPTH x 64. CUTLASS decides every layout: of the copies to
// shared memory, of ldmatrix, and of the fragments of mma.

#include <cutlass/gemm/threadblock/default_mma.h>

using cutlass::gemm::GemmShape;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;

template <typename A, typename OrderOfA, typename B, typename OrderOfB, typename Sum>
__device__ void multiply(A* a, B* b, Sum* result, int depth) {
  constexpr int size = 64, unit = 16 / sizeof(A), stages = 3;
  using Operator =
      std::conditional_t<sizeof(A) == 1, cutlass::arch::OpMultiplyAddSaturate, cutlass::arch::OpMultiplyAdd>;
  using Default = cutlass::gemm::threadblock::DefaultMma<
      A, OrderOfA, unit, B, OrderOfB, unit, Sum, RowMajor, cutlass::arch::OpClassTensorOp, cutlass::arch::Sm80,
      GemmShape<size, size, 4 * unit>, GemmShape<size / 2, size / 2, 4 * unit>, GemmShape<16, 8, 2 * unit>, stages,
      Operator>;
  using Mma = typename Default::ThreadblockMma;
  __shared__ typename Mma::SharedStorage shared;

  const int thread = threadIdx.x, warp = thread / 32, lane = thread % 32;
  typename Mma::IteratorA rows(OrderOfA::packed({size, depth}), a, {size, depth}, thread, {0, 0});
  typename Mma::IteratorB columns(OrderOfB::packed({depth, size}), b, {depth, size}, thread, {0, 0});
  typename Mma::FragmentC sums;
  sums.clear();
  Mma(shared, thread, warp, lane)(depth / (4 * unit), sums, rows, columns, sums);

  typename Mma::Operator::IteratorC tile({result, RowMajor(size)}, lane);
  tile.add_tile_offset({warp % 2, warp / 2});
  tile.store(sums);
}

extern "C" __global__ void f16(cutlass::half_t* a, cutlass::half_t* b, float* result, int depth) {
  multiply<cutlass::half_t, RowMajor, cutlass::half_t, ColumnMajor>(a, b, result, depth);
}

extern "C" __global__ void bf16_transposed(cutlass::bfloat16_t* a, cutlass::bfloat16_t* b, float* result, int depth) {
  multiply<cutlass::bfloat16_t, ColumnMajor, cutlass::bfloat16_t, RowMajor>(a, b, result, depth);
}

extern "C" __global__ void bytes(uint8_t* a, int8_t* b, int* result, int depth) {
  multiply<uint8_t, RowMajor, int8_t, ColumnMajor>(a, b, result, depth);
}
