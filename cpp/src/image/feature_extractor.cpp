// Implements FeatureExtractor. Pooling has two levels: the correlations of windows are reduced into
// disjoint cells, and the cells are reduced into pools, which may overlap.
//
// A kernel is a filter that is correlated with each window of an image, and a panel is a block of
// kPanelWidth kernels. kernel_table_ holds the SIMD functions.
#include "image/feature_extractor.hpp"

#include <utility>

namespace labelrank::image {

template <class Visit>
void FeatureExtractor::for_each_cell(Index pool, Visit visit) const {
  pooling_.for_each_cell(pooling_map_.pool_origins[pool],
                         [&](Index cell) { visit(cell * kPanelWidth); });
}

FeatureExtractor::FeatureExtractor(const Branch& branch, Shape image_shape)
    : branch_(branch),
      pooling_map_(branch.pooling, image_shape.get_output_shape(branch.window)),
      ranker_(ScanPlan(image_shape, branch.window, sizeof(std::uint16_t))) {}

PanelScan FeatureExtractor::make_panel_scan(const KernelPanels& kernel_ranks, float* cells,
                                            Index first_kernel) const {
  return {.pooling = pooling_,
          .kernels = kernel_ranks.get_panel(first_kernel),
          .window_to_cell = pooling_map_.window_to_cell.data(),
          .cells = cells + first_kernel * n_cells_};
}

void FeatureExtractor::reduce_cells(const float* panel_cells, Index pool,
                                    float* __restrict pooled) const {
  std::fill_n(pooled, kPanelWidth, pooling_.get_initial_value());
  for_each_cell(pool, [&](Index offset) {
    if (pooling_.maximum) {
      for (int k = 0; k < kPanelWidth; ++k) {
        pooled[k] = std::max(pooled[k], panel_cells[offset + k]);
      }
    } else {
      for (int k = 0; k < kPanelWidth; ++k) pooled[k] += panel_cells[offset + k];
    }
  });
}

void FeatureExtractor::forward(const std::uint16_t* image, const KernelPanels& kernel_ranks,
                               float* cells, float* inputs) {
  const Index n_kernels = branch_.n_kernels;
  std::fill_n(cells, get_cell_buffer_size(branch_), pooling_.get_initial_value());
  ranker_.rank_image(image, [&](const RankedWindows& windows) {
    for (Index first_kernel = 0; first_kernel < n_kernels; first_kernel += kPanelWidth) {
      kernel_table_.forward_pooling(windows, make_panel_scan(kernel_ranks, cells, first_kernel));
    }
  });

  inputs[0] = 1;
  for (Index pool = 0; pool < n_pools_; ++pool) {
    for (Index first_kernel = 0; first_kernel < n_kernels; first_kernel += kPanelWidth) {
      const Index kernel_count = std::min<Index>(kPanelWidth, n_kernels - first_kernel);
      const float* centers = branch_.centers + first_kernel;
      const float* scales = branch_.scales + first_kernel;
      float pooled[kPanelWidth];
      reduce_cells(cells + first_kernel * n_cells_, pool, pooled);
      float* __restrict features = inputs + 1 + pool * n_kernels + first_kernel;
      const float pool_weight = pooling_map_.pool_weights[pool];
      for (Index k = 0; k < kernel_count; ++k) {
        features[k] = (pooled[k] * pool_weight - centers[k]) * scales[k];
      }
    }
  }
}

void FeatureExtractor::backward(const std::uint16_t* image, const KernelPanels& kernel_ranks,
                                float* cells, const float* grad_inputs,
                                const KernelPanels& grad_ranks) {
  // Backpropagates from the pools to the cells.
  const Index n_kernels = branch_.n_kernels;
  std::fill_n(grad_cells_.data(), get_cell_buffer_size(branch_), 0.0f);
  for (Index first_kernel = 0; first_kernel < n_kernels; first_kernel += kPanelWidth) {
    const Index kernel_count = std::min<Index>(kPanelWidth, n_kernels - first_kernel);
    const float* panel_cells = cells + first_kernel * n_cells_;
    for (Index pool = 0; pool < n_pools_; ++pool) {
      float grad_pooled[kPanelWidth], maxima[kPanelWidth];
      const float* grad_features = grad_inputs + 1 + pool * n_kernels + first_kernel;
      for (Index k = 0; k < kernel_count; ++k) {
        grad_pooled[k] =
            grad_features[k] * branch_.scales[first_kernel + k] * pooling_map_.pool_weights[pool];
      }
      if (pooling_.maximum) reduce_cells(panel_cells, pool, maxima);
      for_each_cell(pool, [&](Index offset) {
        float* grad_cell = &grad_cells_[first_kernel * n_cells_ + offset];
        for (Index k = 0; k < kernel_count; ++k) {
          if (!pooling_.maximum) {
            grad_cell[k] += grad_pooled[k];
          } else if (panel_cells[offset + k] == maxima[k]) {
            // If several cells attain the maximum, only the first receives the gradient.
            grad_cell[k] += std::exchange(grad_pooled[k], 0);
          }
        }
      });
    }
  }

  // Backpropagates from the cells to the kernels, which requires ranking the windows again.
  std::fill(grad_ranks.get_values().begin(), grad_ranks.get_values().end(), 0.0f);
  ranker_.rank_image(image, [&](const RankedWindows& windows) {
    for (Index first_kernel = 0; first_kernel < n_kernels; first_kernel += kPanelWidth) {
      kernel_table_.backward_pooling(windows, make_panel_scan(kernel_ranks, cells, first_kernel),
                                     &grad_cells_[first_kernel * n_cells_],
                                     grad_ranks.get_panel(first_kernel));
    }
  });
}

}  // namespace labelrank::image
