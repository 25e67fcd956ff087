// The host code of FeatureMaps: pooling tables, buffer allocation and kernel launches.
//
// FeatureMaps computes the features of each branch of the Preference Net image classifier. A branch
// correlates filters of one size (scan kernels) with each window of an image. A cell is a rectangle
// of windows, and a pool is a square of cells that gives one feature per scan kernel.
#include <algorithm>
#include <numeric>

#include "image/feature_maps.cuh"

namespace labelrank::cuda {

FeatureMaps::FeatureMaps(DeviceContext& context, const std::vector<image::Branch>& branches,
                         Shape image)
    : context_(context), device_branches_(allocator_.allocate<BranchMaps>(branches.size())) {
  for (const image::Branch& branch : branches) {
    check_scan_limits(branch.window, branch.n_kernels);
    const image::PoolingMap map(branch.pooling, image.get_output_shape(branch.window));
    std::vector<std::int32_t> sorted_windows(map.window_to_cell.size()),
        cell_starts(branch.pooling.grid.size() + 1);
    std::iota(sorted_windows.begin(), sorted_windows.end(), 0);
    std::stable_sort(sorted_windows.begin(), sorted_windows.end(),
                     [&](int a, int b) { return map.window_to_cell[a] < map.window_to_cell[b]; });
    for (const std::int32_t cell : map.window_to_cell) ++cell_starts[cell + 1];
    std::partial_sum(cell_starts.begin(), cell_starts.end(), cell_starts.begin());

    BranchMaps& maps = branches_.emplace_back();
    maps.image = image;
    maps.window = branch.window;
    maps.pooling = branch.pooling;
    maps.n_kernels = static_cast<int>(branch.n_kernels);
    maps.n_pixels = static_cast<int>(branch.window.size());
    maps.n_windows = static_cast<int>(sorted_windows.size());
    maps.n_cells = static_cast<int>(branch.pooling.grid.size());
    maps.n_pools = static_cast<int>(map.pool_weights.size());
    maps.window_to_cell = allocator_.copy_to_device(map.window_to_cell);
    maps.pool_origins = allocator_.copy_to_device(map.pool_origins);
    maps.pool_weights = allocator_.copy_to_device(map.pool_weights);
    maps.sorted_windows = allocator_.copy_to_device(sorted_windows);
    maps.cell_starts = allocator_.copy_to_device(cell_starts);
    maps.kernels = allocator_.copy_to_device(branch.kernels, branch.n_kernels * maps.n_pixels);
    maps.centers = allocator_.copy_to_device(branch.centers, branch.n_kernels);
    maps.scales = allocator_.copy_to_device(branch.scales, branch.n_kernels);
  }
}

void FeatureMaps::assign_buffers(Arena& arena, int max_rows, int kernel_rows) {
  const Index rows = max_rows;
  images_ = arena.allocate<std::uint16_t>(rows * branches_[0].image.size());
  for (BranchMaps& maps : branches_) {
    maps.kernel_ranks = DeviceMatrixView::allocate(arena, maps.n_pixels, maps.n_kernels);
    maps.ranks = DeviceMatrixView::allocate(arena, maps.n_pixels, rows * maps.n_windows);
    maps.cells = DeviceMatrixView::allocate(arena, rows * maps.n_cells, maps.n_kernels);
    maps.active_scales =
        DeviceMatrixView::allocate(arena, Index{kernel_rows} * maps.n_windows, maps.n_kernels);
    maps.inputs = DeviceMatrixView::allocate(arena, rows, 1 + maps.n_pools * maps.n_kernels);
  }
}

void FeatureMaps::upload_descriptors() {
  context_.upload(branches_.data(), branches_.size(), device_branches_);
}

void FeatureMaps::compute_features(int rows, int kernel_rows) {
  launch_grid_stride(context_, rank_batch, branches_.size(), device_branches_, images_, rows);
  launch_grid_stride(context_, compute_cells, branches_.size(), device_branches_, rows,
                     kernel_rows);
  launch_grid_stride(context_, compute_inputs, branches_.size(), device_branches_, rows);
}

}  // namespace labelrank::cuda
