// The feature extractor of a Preference Net branch. The forward pass correlates an image with the
// branch's scan kernels and pools the results into network inputs. The backward pass computes the
// kernels' gradient. Kernels are processed in panels of kPanelWidth, with one kernel per SIMD lane.
//
// A branch is the part of the image classifier that has scan kernels (filters) of one size. The
// correlations of the image's windows are reduced into disjoint rectangular cells, and the cells
// into pools. Each pool gives one feature per kernel.
#pragma once

#include "image/window_ranker.hpp"
#include "labelrank/image/preference_net.hpp"

namespace labelrank::image {

// One value per pixel of each of a branch's kernels, stored with shape (n_panels, n_pixels,
// kPanelWidth). It holds either the kernels' normalized ranks or the gradient with respect to them.
class KernelPanels {
 public:
  explicit KernelPanels(const Branch& branch)
      : n_pixels_(branch.window.size()),
        size_(round_up_to_panel(branch.n_kernels) * n_pixels_),
        values_(size_) {}

  // Sets the values to the ranks of branch.kernels, centered and scaled to an L2 norm of 1.
  void assign_ranks(const Branch& branch) {
    rank_kernels(Images<float>{branch.kernels, branch.n_kernels, branch.window},
                 [&](Index kernel, Index pixel, float rank) { at(kernel, pixel) = rank; });
  }

  std::span<float> get_values() const { return std::span(values_.data(), size_); }

  // Returns the panel that starts at `first_kernel`, which must be a multiple of kPanelWidth.
  float* get_panel(Index first_kernel) const { return &values_[first_kernel * n_pixels_]; }

  float& at(Index kernel, Index pixel) const {
    return get_panel(kernel - kernel % kPanelWidth)[pixel * kPanelWidth + kernel % kPanelWidth];
  }

 private:
  Index n_pixels_, size_;
  AlignedBuffer values_;
};

// Returns the float count of one image's pooling cells, of shape (n_panels, n_cells, kPanelWidth).
inline Index get_cell_buffer_size(const Branch& branch) {
  return round_up_to_panel(branch.n_kernels) * branch.pooling.grid.size();
}

// Computes the pooled features of one branch, one image at a time. Each correlation is reduced into
// its pooling cell immediately, so no correlation map is stored. Each thread needs a separate
// instance.
class FeatureExtractor {
 public:
  // `branch` must outlive this object.
  FeatureExtractor(const Branch& branch, Shape image_shape);

  // Writes the constant 1, followed by the standardized features of `image` in (pool, kernel)
  // order, to `inputs`. Also writes `cells`, of get_cell_buffer_size() floats, which backward()
  // requires.
  void forward(const std::uint16_t* image, const KernelPanels& kernel_ranks, float* cells,
               float* inputs);

  // Writes the gradient of the loss with respect to `kernel_ranks` to `grad_ranks`. The first three
  // arguments must be those of a forward() call, and `grad_inputs` has the layout of its `inputs`.
  void backward(const std::uint16_t* image, const KernelPanels& kernel_ranks, float* cells,
                const float* grad_inputs, const KernelPanels& grad_ranks);

 private:
  PanelScan make_panel_scan(const KernelPanels& kernel_ranks, float* cells,
                            Index first_kernel) const;

  // Calls visit(offset) for each cell of `pool`, with the cell's offset in floats within a panel.
  template <class Visit>
  void for_each_cell(Index pool, Visit visit) const;

  // Writes the maximum or the sum over the cells of `pool` to `pooled`, for one panel's kernels.
  void reduce_cells(const float* panel_cells, Index pool, float* pooled) const;

  const KernelTable& kernel_table_ = get_kernels();
  const Branch& branch_;
  const Pooling pooling_ = branch_.pooling;
  const Index n_cells_ = pooling_.grid.size(), n_pools_ = pooling_.get_pool_grid().size();
  const PoolingMap pooling_map_;
  WindowRanker<std::uint16_t> ranker_;
  AlignedBuffer grad_cells_{get_cell_buffer_size(branch_)};
};

// Returns the padded length of a row of network inputs, or of their gradient. It holds the constant
// 1, the features, and the 3 additional floats that the network's backward pass may write.
inline Index get_input_stride(const Branch& branch) {
  return round_up_to_panel(branch.n_features() + 4);
}

// Returns the estimated CPU cycles of the forward pass of all branches over one image.
inline double estimate_forward_cycles(const std::vector<Branch>& branches, Shape image_shape) {
  double cycles = 0;
  for (const Branch& branch : branches) {
    cycles += ScanPlan(image_shape, branch.window, sizeof(std::uint16_t))
                  .estimate_cycles(round_up_to_panel(branch.n_kernels)) +
              branch.architecture.size() / 16.0;
  }
  return cycles;
}

}  // namespace labelrank::image
