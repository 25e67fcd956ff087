// Matrix multiplication (GEMM) by one block, for operands in shared memory.
#pragma once

#include "thread_groups/warp_gemm.cuh"

namespace labelrank::cuda {

// The dimensions of the product of an m x k matrix and a k x n matrix.
struct GemmShape {
  int m, n, k;
  int split_count = 1;  // the split-K factor, which occupies more warps if m * n is small
};

// Computes C(i, j), the sum of a(i, k) * b(j, k) over k, as shape.split_count partial sums. Calls
// epilogue(split, i, j, sums) with the partial sums of C(i, j) to C(i, j + 3), for each i < shape.m
// and each multiple of four j < shape.n. The result does not depend on the block size.
template <class A, class B, class Epilogue>
LABELRANK_DEVICE void block_gemm(const ThreadGroup& block, A a, B b, GemmShape shape,
                                 Precision precision, Epilogue epilogue) {
  // A tile is the output of one tensor-core instruction, and a split is a range of k.
  const int row_tiles = ceil_div(shape.m, kMmaRows), column_tiles = ceil_div(shape.n, kMmaColumns);
  // A strip is one row of tiles in one split, and a task is 1, 2 or 4 adjacent tiles of a strip.
  const int strip_count = row_tiles * shape.split_count;
  const int tile_count = strip_count * column_tiles, warp_count = block.count / kWarpSize;
  // A warp with several tiles loads its rows of `a` once, but too few tasks leave warps idle.
  const int log2_tiles_per_task = tile_count >= 3 * warp_count ? 2
                                  : tile_count > warp_count    ? 1
                                                               : 0;
  const int tasks_per_strip = ((column_tiles - 1) >> log2_tiles_per_task) + 1;
  const int k_per_split = ceil_div(ceil_div(shape.k, kMmaK), shape.split_count) * kMmaK;

  const ThreadGroup warps{block.index / kWarpSize, warp_count};
  warps.for_each(tasks_per_strip, strip_count, [&](int task, int strip) {
    const int split = static_cast<unsigned>(strip) % static_cast<unsigned>(shape.split_count);
    const int top =
        static_cast<unsigned>(strip) / static_cast<unsigned>(shape.split_count) * kMmaRows;
    const int first_tile = task << log2_tiles_per_task;
    const int task_tile_count =
        math::clamp_max(column_tiles - first_tile, 1 << log2_tiles_per_task);
    const int k_begin = split * k_per_split,
              k_end = math::clamp_max(k_begin + k_per_split, shape.k);
    WarpGemm gemm(shape.m, shape.n, top, first_tile * kMmaColumns);
    if (task_tile_count == 1) {
      gemm.accumulate<1>(a, b, k_begin, k_end, precision);
    } else if (task_tile_count == 2) {
      gemm.accumulate<2>(a, b, k_begin, k_end, precision);
    } else {
      gemm.accumulate<4>(a, b, k_begin, k_end, precision);
    }
    gemm.apply_epilogue(task_tile_count, [&](int row, int column, Float4 sums) {
      epilogue(split, row, column, sums);
    });
  });
}

}  // namespace labelrank::cuda
