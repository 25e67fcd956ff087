// Spatial pooling of a correlation map, which holds a filter's Spearman rho with each image window.
#pragma once

#include <vector>

#include "labelrank/image/images.hpp"

namespace labelrank::image {

// The pooling geometry and reduction. The map is partitioned into a grid of cells of nearly equal
// size, and each pool covers a square of cells. Cells and pools are indexed in row-major order.
struct Pooling {
  Shape grid;           // the number of cells along each axis; must fit inside the map
  Index span = 1;       // the side of a pool, in cells; must fit inside `grid`
  Index stride = 1;     // the distance between adjacent pools, in cells
  bool maximum = true;  // if true, the maximum rho; otherwise the mean of max(rho - threshold, 0)
  float threshold = 0;

  // Returns the number of pools along each axis.
  LABELRANK_INLINE Shape get_pool_grid() const {
    return {(grid.height - span) / stride + 1, (grid.width - span) / stride + 1};
  }

  // Returns the identity of the reduction: a value below any rho for a maximum, and 0 for a sum.
  LABELRANK_INLINE float get_initial_value() const { return maximum ? -2 : 0; }

  // Calls visit(cell_index) for each cell of the pool whose top-left cell has index `origin`.
  template <class Visit>
  LABELRANK_INLINE void for_each_cell(Index origin, Visit visit) const {
    for (Index y = 0; y < span; ++y) {
      for (Index x = 0; x < span; ++x) visit(origin + y * grid.width + x);
    }
  }
};

// The index tables that apply a Pooling to correlation maps of shape `map_shape`.
struct PoolingMap {
  PoolingMap(const Pooling& pooling, Shape map_shape);

  std::vector<std::int32_t> window_to_cell;  // (n_windows): the cell that contains each window
  std::vector<std::int32_t> pool_origins;    // (n_pools): each pool's top-left cell
  std::vector<float> pool_weights;  // (n_pools): 1 for a maximum, or 1 / the pool's window count
};

}  // namespace labelrank::image
