// Builds the index tables that assign a correlation map's windows to cells, and cells to pools.
//
// A correlation map has one value per window of an image. It is partitioned into a grid of
// rectangular cells, and a pool is a square of cells that is reduced to one value.
#include "labelrank/image/pooling.hpp"

namespace labelrank::image {

PoolingMap::PoolingMap(const Pooling& pooling, Shape map_shape) {
  const Shape grid = pooling.grid, pool_grid = pooling.get_pool_grid();
  std::vector<Index> windows_per_cell(grid.size());
  for (Index y = 0; y < map_shape.height; ++y) {
    for (Index x = 0; x < map_shape.width; ++x) {
      const Index cell_y = y * grid.height / map_shape.height,
                  cell_x = x * grid.width / map_shape.width;
      ++windows_per_cell[window_to_cell.emplace_back(cell_y * grid.width + cell_x)];
    }
  }
  for (Index pool = 0; pool < pool_grid.size(); ++pool) {
    pool_origins.emplace_back((pool / pool_grid.width * grid.width + pool % pool_grid.width) *
                              pooling.stride);
    Index window_count = 0;
    pooling.for_each_cell(pool_origins.back(),
                          [&](Index cell) { window_count += windows_per_cell[cell]; });
    pool_weights.push_back(pooling.maximum ? 1 : 1 / static_cast<float>(window_count));
  }
}

}  // namespace labelrank::image
