// ThreadGroup, which distributes loop iterations over the threads of a warp, a block or several
// blocks, and warp-level reductions. Floats are summed in a fixed order and never with atomics, so
// results are deterministic.
#pragma once

#include "runtime/device_context.hpp"
#include "thread_groups/matrix_view.hpp"

#define LABELRANK_DEVICE __device__ __forceinline__

namespace labelrank::cuda {

extern __shared__ Float4 shared_memory[];

// Returns the start of the block's dynamic shared memory as a T.
template <class T>
LABELRANK_DEVICE T& get_shared_storage() {
  return *reinterpret_cast<T*>(shared_memory);
}

constexpr unsigned kFullWarpMask = ~0u;

// Returns the sum of `value` over each aligned group of `lane_count` lanes, a power of two. All
// lanes of the warp must call it.
template <class T>
LABELRANK_DEVICE T warp_sum(T value, int lane_count = kWarpSize) {
  for (int offset = lane_count / 2; offset > 0; offset /= 2) {
    value += __shfl_xor_sync(kFullWarpMask, value, offset);
  }
  return value;
}

// Returns the maximum of `value` over the warp. All lanes must call it.
LABELRANK_DEVICE float warp_max(float value) {
  for (int offset = kWarpSize / 2; offset > 0; offset /= 2) {
    value = fmaxf(value, __shfl_xor_sync(kFullWarpMask, value, offset));
  }
  return value;
}

// Returns the sum of `column` over the first `row_count` rows. All lanes must call it.
LABELRANK_DEVICE float warp_sum_column(DeviceMatrixView matrix, int row_count, int column) {
  float sum = 0;
  for (int row = threadIdx.x % kWarpSize; row < row_count; row += kWarpSize) {
    sum += matrix(row, column);
  }
  return warp_sum(sum);
}

// A set of `count` cooperating threads, in which the calling thread has rank `index`. The loops do
// not synchronize.
struct ThreadGroup {
  int index, count;

  static LABELRANK_DEVICE ThreadGroup this_block() {
    return {static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x)};
  }

  LABELRANK_DEVICE int lane() const { return static_cast<unsigned>(index) % kWarpSize; }

  // Returns the same threads with the warps in reverse order. Two short loops, one over each order,
  // then run concurrently on different warps.
  LABELRANK_DEVICE ThreadGroup reverse_warps() const {
    return {count - kWarpSize - index + 2 * lane(), count};
  }

  // Calls visit(i) on one thread for each i in [0, size).
  template <class Visit>
  LABELRANK_DEVICE void for_each(int size, Visit visit) const {
#pragma unroll 1
    for (int i = index; i < size; i += count) visit(i);
  }

  // Calls visit(row, column) for each matrix element. Adjacent threads get adjacent columns.
  template <class Visit>
  LABELRANK_DEVICE void for_each(int rows, int columns, Visit visit) const {
    for_each(rows * columns, [&](int i) {
      const int row = static_cast<unsigned>(i) / static_cast<unsigned>(columns);
      visit(row, i - row * columns);
    });
  }

  // Calls visit(row, column) for each row and each column that is a multiple of four.
  template <class Visit>
  LABELRANK_DEVICE void for_each_float4(int rows, int columns, Visit visit) const {
    for_each(rows, ceil_div(columns, 4),
             [&](int row, int vector_index) { visit(row, 4 * vector_index); });
  }

  // Calls visit(i) on all lanes of one warp for each i in [0, size).
  template <class Visit>
  LABELRANK_DEVICE void warp_for_each(int size, Visit visit) const {
    ThreadGroup{index / kWarpSize, count / kWarpSize}.for_each(size, visit);
  }
};

}  // namespace labelrank::cuda
