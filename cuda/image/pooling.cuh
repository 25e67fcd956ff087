// The forward and backward pass of pooling. A correlation map holds Spearman's rho between one
// filter (`kernel`) and each window of an image. The map is partitioned into rectangular cells, and
// each pool is the maximum or the mean over a square of cells.
#pragma once

#include "image/feature_maps.hpp"
#include "thread_groups/thread_group.cuh"

namespace labelrank::cuda {

struct PoolResult {
  float value;
  int argmax_cell;  // the first cell with the maximum rho; only for max pooling
};

// Returns the maximum or the sum of maps.cells over the cells of `pool`.
LABELRANK_DEVICE PoolResult reduce_pool(const BranchMaps& maps, int image, int pool, int kernel) {
  PoolResult pooled{maps.pooling.get_initial_value(), 0};
  maps.pooling.for_each_cell(maps.pool_origins[pool], [&](int cell) {
    const float value = maps.cells(image * maps.n_cells + cell, kernel);
    if (!maps.pooling.maximum) {
      pooled.value += value;
    } else if (value > pooled.value) {
      pooled = {value, cell};
    }
  });
  return pooled;
}

// Returns the gradient of the loss with respect to one value of maps.cells. `grad_inputs` is the
// gradient with respect to the network inputs of `image`.
LABELRANK_DEVICE float compute_cell_gradient(const BranchMaps& maps, const float* grad_inputs,
                                             int image, int cell, int kernel) {
  const int width = maps.pooling.grid.width, height = maps.pooling.grid.height;
  const int span = maps.pooling.span, stride = maps.pooling.stride;
  // The indices, along one axis, of the first and the last pool that contain a cell.
  const auto get_first_pool = [&](int cell_coordinate) {
    return ceil_div(math::clamp_min(cell_coordinate - span + 1, 0), stride);
  };
  const auto get_last_pool = [&](int cell_coordinate, int size) {
    return math::clamp_max(cell_coordinate, size - span) / stride;
  };
  const int y = cell / width, x = cell % width, pools_per_row = get_last_pool(width, width) + 1;
  float sum = 0;
  for (int row = get_first_pool(y); row <= get_last_pool(y, height); ++row) {
    for (int column = get_first_pool(x); column <= get_last_pool(x, width); ++column) {
      const int pool = row * pools_per_row + column;
      if (maps.pooling.maximum && reduce_pool(maps, image, pool, kernel).argmax_cell != cell)
        continue;
      sum += grad_inputs[1 + pool * maps.n_kernels + kernel] * maps.scales[kernel] *
             maps.pool_weights[pool];
    }
  }
  return sum;
}

}  // namespace labelrank::cuda
