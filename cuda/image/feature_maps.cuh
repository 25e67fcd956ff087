// The CUDA kernels that compute the features of the Preference Net image classifier from a batch of
// images, in launch order.
//
// A branch correlates filters of one size (scan kernels) with each window of an image. A cell is a
// rectangle of windows, and a pool is a square of cells that gives one feature per scan kernel. The
// variable `kernel` always indexes the scan kernels.
#pragma once

#include "image/pooling.cuh"
#include "image/ranks.cuh"
#include "thread_groups/multi_block_group.cuh"

namespace labelrank::cuda {

// Ranks the weights of each scan kernel and the pixels of each window of the first `rows` images.
// Writes kernel_ranks and ranks of each branch.
// Launch: blockIdx.y indexes `branches`, and the gridDim.x blocks of a grid row share its work.
// Requires kBlockThreads threads per block, but no shared memory or cooperative launch.
__global__ void __launch_bounds__(kBlockThreads)
    rank_batch(const BranchMaps* branches, const std::uint16_t* images, int rows) {
  const BranchMaps maps = branches[blockIdx.y];
  const MultiBlockGroup group = MultiBlockGroup::this_group();
  group.reverse_ranks().warp_for_each(maps.n_kernels, [&](int kernel) {
    warp_rank_kernel(group.lane(), maps.kernels, maps.n_pixels, kernel, maps.kernel_ranks);
  });
  rank_windows(group, images, {maps.image, maps.window, 0, rows * maps.n_windows}, maps.ranks);
}

// Spearman's rho between four windows and the four scan kernels from `kernel` on, as
// rhos[window][kernel]. `scales` holds the inverse norm of each window's ranks.
struct Correlations {
  Float4 rhos[4] = {}, scales{};

  LABELRANK_DEVICE Correlations(const BranchMaps& maps, const int (&windows)[4], int kernel) {
    Float4 squared_norms{};
#pragma unroll 2
    for (int pixel = 0; pixel < maps.n_pixels; ++pixel) {
      Float4 ranks;
#pragma unroll
      for (int i = 0; i < 4; ++i) ranks[i] = maps.ranks(pixel, windows[i]);
      squared_norms += ranks * ranks;
      const Float4 kernel_ranks = maps.kernel_ranks.float4(pixel, kernel);
#pragma unroll
      for (int i = 0; i < 4; ++i) rhos[i] += kernel_ranks * ranks[i];
    }
#pragma unroll
    for (int i = 0; i < 4; ++i)
      rhos[i] = rhos[i] * (scales[i] = compute_inverse_norm(squared_norms[i]));
  }
};

// Correlates the windows of `rows` images with the scan kernels, and reduces the rhos of each cell.
// A thread processes one cell and four scan kernels. Reads the results of rank_batch. Writes each
// branch's cells, and its active_scales for the first `kernel_rows` images.
// Launch: blockIdx.y indexes `branches`, and the gridDim.x blocks of a grid row share its work.
// Requires kBlockThreads threads per block, but no shared memory or cooperative launch.
__global__ void __launch_bounds__(kBlockThreads)
    compute_cells(const BranchMaps* branches, int rows, int kernel_rows) {
  const BranchMaps maps = branches[blockIdx.y];
  const image::Pooling& pooling = maps.pooling;
  MultiBlockGroup::this_group().for_each_float4(
      rows * maps.n_cells, maps.n_kernels, [&](int cell_row, int kernel) {
        const int image = cell_row / maps.n_cells, cell = cell_row % maps.n_cells,
                  end = maps.cell_starts[cell + 1];
        Float4 cell_values = Float4{{1, 1, 1, 1}} * pooling.get_initial_value(), argmax_scales{};
        int argmax_windows[4] = {};
        for (int first = maps.cell_starts[cell]; first < end; first += 4) {
          int windows[4];
#pragma unroll
          for (int i = 0; i < 4; ++i) {
            windows[i] =
                image * maps.n_windows + maps.sorted_windows[math::clamp_max(first + i, end - 1)];
          }
          const Correlations correlations(maps, windows, kernel);
#pragma unroll
          for (int i = 0; i < 4; ++i) {
            if (first + i >= end) break;
            Float4 active_scales{};
#pragma unroll
            for (int k = 0; k < 4; ++k) {
              const float rho = correlations.rhos[i][k];
              if (pooling.maximum && rho > cell_values[k]) {
                cell_values[k] = rho;
                argmax_windows[k] = windows[i];
                argmax_scales[k] = correlations.scales[i];
              } else if (!pooling.maximum && rho > pooling.threshold) {
                cell_values[k] += rho - pooling.threshold;
                active_scales[k] = correlations.scales[i];
              }
            }
            if (image < kernel_rows) maps.active_scales.float4(windows[i], kernel) = active_scales;
          }
        }
        maps.cells.float4(cell_row, kernel) = cell_values;
        if (!pooling.maximum || image >= kernel_rows) return;
#pragma unroll
        for (int k = 0; k < 4; ++k)
          maps.active_scales(argmax_windows[k], kernel + k) = argmax_scales[k];
      });
}

// Pools the cells of `rows` images and standardizes the results. Reads the results of
// compute_cells, and writes each branch's inputs.
// Launch: blockIdx.y indexes `branches`, and the gridDim.x blocks of a grid row share its work.
// Requires kBlockThreads threads per block, but no shared memory or cooperative launch.
__global__ void __launch_bounds__(kBlockThreads)
    compute_inputs(const BranchMaps* branches, int rows) {
  const BranchMaps maps = branches[blockIdx.y];
  MultiBlockGroup::this_group().for_each(
      rows, maps.n_pools * maps.n_kernels, [&](int image, int feature) {
        const int pool = feature / maps.n_kernels, kernel = feature % maps.n_kernels;
        const float pooled = reduce_pool(maps, image, pool, kernel).value * maps.pool_weights[pool];
        maps.inputs(image, 1 + feature) = (pooled - maps.centers[kernel]) * maps.scales[kernel];
        if (feature == 0) maps.inputs(image, 0) = 1;
      });
}

}  // namespace labelrank::cuda
