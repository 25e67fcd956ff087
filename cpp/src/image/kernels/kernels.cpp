// The correlation and pooling of ranked windows, and the image scan's KernelTable, whose entries
// image/kernels.hpp documents. This file is compiled once per instruction set, with
// LABELRANK_KERNELS defined as the name of that instruction set's table.
//
// Below, a kernel is a filter with the shape of a window, and rho is their Spearman correlation. A
// panel is a block of kPanelWidth windows or kernels. A cell is a rectangle of windows whose
// correlations are pooled into one value per kernel.
#include "image/kernels/window_ranks.hpp"
#include "network/kernels/gemm.hpp"

namespace labelrank::image {
namespace {

using network::AccumulateEpilogue;
using network::gemm_panel;
using network::gemm_transposed;
using network::StoreEpilogue;

// Implements correlate() for at most kPanelWidth kernels and a window_stride of 1. Each SIMD lane
// holds one window, which matches the layout of `maps`.
void correlate_across_windows(const RankedWindows& windows, const float* kernels, int n_kernels,
                              float* maps, Index map_size) {
  const Index kernel_stride = round_up_to_panel(windows.n_pixels);
  alignas(Vector) float sums[kPanelWidth * kPanelWidth];  // (kernel, window)
  gemm_panel(
      n_kernels, static_cast<int>(windows.n_pixels),
      [=](Index kernel, Index pixel) { return kernels[kernel * kernel_stride + pixel]; },
      windows.ranks, StoreEpilogue{sums});
  for (Index kernel = 0; kernel < n_kernels; ++kernel) {
    float* out = maps + kernel * map_size + windows.first;
    // Vector stores of a partial panel would overrun `out`, so it is staged in row 0 of `sums`.
    float* destination = windows.count == kPanelWidth ? out : sums;
    for (int i = 0; i < kPanelWidth; i += kLanes) {
      const Vector rho = load(sums + kernel * kPanelWidth + i) * load(windows.inverse_norms + i);
      store(destination + i, math::clamp(rho, -1.0f, 1.0f));
    }
    if (destination != out) memcpy(out, destination, windows.count * sizeof(float));
  }
}

// Implements correlate() for at most kPanelWidth kernels and a pixel_stride of 1. Each SIMD lane
// holds one pixel, so all lanes are used even with a single kernel.
void correlate_across_pixels(const RankedWindows& windows, const float* kernels, int n_kernels,
                             float* maps, Index map_size) {
  const Index stride = windows.window_stride;
  double sums[kPanelWidth][kHistogramBatchSize] = {};
  for_each_summation_block(stride, [&](Index begin, Index end) {
    gemm_transposed({kernels + begin, n_kernels, stride, kPanelWidth},
                    {windows.ranks + begin, kHistogramBatchSize, stride, kPanelWidth},
                    (end - begin) / kPanelWidth, [&](Index kernel, Index, Vector4 block_sums) {
                      for (int i = 0; i < kHistogramBatchSize; ++i) {
                        sums[kernel][i] += block_sums[i];
                      }
                    });
  });
  for (Index kernel = 0; kernel < n_kernels; ++kernel) {
    for (int i = 0; i < windows.count; ++i) {
      const auto rho = static_cast<float>(sums[kernel][i] * windows.inverse_norms[i]);
      maps[kernel * map_size + windows.first + i] = math::clamp(rho, -1.0f, 1.0f);
    }
  }
}

void correlate(const RankedWindows& windows, const float* kernels, Index n_kernels, float* maps,
               Index map_size) {
  for (Index first = 0; first < n_kernels; first += kPanelWidth) {
    (windows.window_stride == 1 ? correlate_across_windows : correlate_across_pixels)(
        windows, kernels + first * round_up_to_panel(windows.n_pixels),
        static_cast<int>(n_kernels - first < kPanelWidth ? n_kernels - first : kPanelWidth),
        maps + first * map_size, map_size);
  }
}

// Calls visit(window, kernel, cell_offset, rho) for each window and each vector of the panel's
// kernels. Each SIMD lane of `rho` holds one kernel, so pooling is element-wise. `kernel` is the
// kernel of the first lane, and `cell_offset` is the index in scan.cells of its value for the
// window's cell.
template <class Visit>
LABELRANK_INLINE void for_each_correlation(RankedWindows windows, const PanelScan& scan,
                                           Visit visit) {
  const std::int32_t* window_to_cell = scan.window_to_cell + windows.first;
  gemm_panel(
      windows.count, static_cast<int>(windows.n_pixels),
      [=](Index window, Index pixel) { return windows.get_rank(window, pixel); }, scan.kernels,
      [=](Index window, int kernel, Vector dot_product) {
        visit(window, kernel, Index{window_to_cell[window]} * kPanelWidth + kernel,
              dot_product * windows.inverse_norms[window]);
      });
}

void forward_pooling(const RankedWindows& windows, const PanelScan& scan) {
  float* cells = scan.cells;
  const Vector threshold = math::splat<Vector>(scan.pooling.threshold);
  if (scan.pooling.maximum) {
    for_each_correlation(windows, scan, [=](Index, int, Index offset, Vector rho) {
      store(cells + offset, math::clamp_min(load(cells + offset), rho));
    });
  } else {
    for_each_correlation(windows, scan, [=](Index, int, Index offset, Vector rho) {
      store(cells + offset, load(cells + offset) + math::clamp_min(rho - threshold, Vector{}));
    });
  }
}

void backward_pooling(const RankedWindows& ranked_windows, const PanelScan& scan, float* grad_cells,
                      float* grad_kernels) {
  const RankedWindows windows = ranked_windows;
  // The gradient with respect to the dot product of each (window, kernel) pair.
  alignas(Vector) float buffer[kPanelWidth * kPanelWidth];
  float* grad_dot_products =
      buffer;  // the lambdas capture this pointer, and not a copy of `buffer`
  const float* cells = scan.cells;
  const Pooling pooling = scan.pooling;
  for_each_correlation(windows, scan, [=](Index window, int kernel, Index offset, Vector rho) {
    const Vector grad_cell = load(grad_cells + offset);
    const Vector grad_rho = pooling.maximum ? (rho >= load(cells + offset) ? grad_cell : Vector{})
                                            : (rho > pooling.threshold ? grad_cell : Vector{});
    if (pooling.maximum) store(grad_cells + offset, grad_cell - grad_rho);
    store(grad_dot_products + window * kPanelWidth + kernel,
          grad_rho * windows.inverse_norms[window]);
  });
  gemm_panel(
      static_cast<int>(windows.n_pixels), windows.count,
      [=](Index pixel, Index window) { return windows.get_rank(window, pixel); }, grad_dot_products,
      AccumulateEpilogue{grad_kernels});
}

}  // namespace

extern const KernelTable LABELRANK_KERNELS{
    .vector_bytes = sizeof(Vector),
    .rank_pairwise_uint8 = rank_pairwise,
    .rank_pairwise_uint16 = rank_pairwise,
    .rank_pairwise_float = rank_pairwise,
    .rank_pairwise_double = rank_pairwise,
    .rank_by_histogram = rank_by_histogram,
    .correlate = correlate,
    .forward_pooling = forward_pooling,
    .backward_pooling = backward_pooling,
};

}  // namespace labelrank::image
