// FeatureMaps, which computes the pooled Spearman correlations of a batch of images on the device.
// They are the inputs of the networks in Preference Net's branches.
//
// Preference Net is an image classifier that sums the scores of its branches. A branch correlates
// filters of one size (scan kernels) with each window of an image, pools the correlations, and
// scores the classes with a one-hidden-layer network. A cell is a rectangle of windows, and a pool
// is a square of cells that gives one feature per scan kernel.
#pragma once

#include "image/window_range.hpp"
#include "runtime/allocator.hpp"
#include "thread_groups/matrix_view.hpp"

namespace labelrank::cuda {

// The dimensions and device arrays of one branch's scan. Correlation maps are pooled as they are
// computed and are never stored. n_pixels is per window, and n_windows, n_cells and n_pools are per
// image and scan kernel.
struct BranchMaps {
  Shape image, window;
  image::Pooling pooling;
  int n_kernels, n_pixels, n_windows, n_cells, n_pools;

  // (n_windows): the cell of each window, and (n_pools): the top-left cell of each pool.
  const std::int32_t *window_to_cell, *pool_origins;
  const float* pool_weights;           // (n_pools): 1 for a maximum, or 1 / the pool's window count
  const std::int32_t* sorted_windows;  // (n_windows): the window indices, sorted by cell
  const std::int32_t* cell_starts;     // (n_cells + 1): each cell's offset in sorted_windows

  // `kernels` has shape (n_kernels, n_pixels). A feature is (pooled rho - centers[kernel]) *
  // scales[kernel].
  float *kernels, *centers, *scales;
  DeviceMatrixView kernel_ranks;  // [pixel][kernel], scaled to unit norm
  DeviceMatrixView ranks;         // [pixel][image, window], centered but not scaled
  // [image, cell][kernel]: the maximum rho, or the sum of max(rho - pooling.threshold, 0).
  DeviceMatrixView cells;
  // [image, window][kernel]: the inverse norm of the window's ranks if the window contributed to
  // its cell, and otherwise 0. The backward pass reads it.
  DeviceMatrixView active_scales;
  DeviceMatrixView inputs;  // [image][input]: the constant 1, then the features as [pool][kernel]
};

class FeatureMaps {
 public:
  // Uploads the kernels and pooling tables of `branches`, for images of shape `image`.
  FeatureMaps(DeviceContext& context, const std::vector<image::Branch>& branches, Shape image);

  // Allocates the buffers for batches of up to `max_rows` images. Only the first `kernel_rows`
  // images of a batch store what the gradient of the scan kernels needs.
  void assign_buffers(Arena& arena, int max_rows, int kernel_rows);
  // Copies each BranchMaps to the device. Call it after the last assign_buffers().
  void upload_descriptors();

  // Returns the device buffer into which the caller writes the images of a batch.
  std::uint16_t* images() const { return images_; }
  const BranchMaps& operator[](Index branch) const { return branches_[branch]; }

  // Queues the launches that compute BranchMaps::inputs for the first `rows` images.
  void compute_features(int rows, int kernel_rows);

 private:
  DeviceContext& context_;
  DeviceAllocator allocator_{context_};
  std::vector<BranchMaps> branches_;
  BranchMaps* device_branches_;
  std::uint16_t* images_ = nullptr;
};

}  // namespace labelrank::cuda
