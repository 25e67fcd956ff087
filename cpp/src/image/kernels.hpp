// The SIMD functions of the image scan, as a table of function pointers with one instance per
// instruction set, and the views of the buffers on which they operate.
//
// A scan computes Spearman's rho between each window of an image and each scan kernel, which is a
// filter with the shape of a window. Rho is the dot product of their centered, normalized ranks.
// Windows are indexed in row-major order, and are ranked by one of two methods:
//   pairwise   compares all pairs of pixels, with one window per SIMD lane; for small windows
//   histogram  looks up each pixel's rank in the window's cumulative histogram; for large windows
#pragma once

#include "labelrank/image/preference_net.hpp"
#include "runtime/dispatch.hpp"

namespace labelrank::image {

// A panel is a block of kPanelWidth windows or scan kernels, with one per SIMD lane.
using network::kPanelWidth;
using network::round_up_to_panel;

// The maximum number of windows that the pairwise method ranks in one call.
constexpr int kPairwiseBatchSize = 2 * kPanelWidth;
// The maximum window size of the pairwise method, for which a rank still fits in std::int8_t.
constexpr Index kMaxPairwisePixels = 127;
// The number of windows that the histogram method buffers in one RankedWindows.
constexpr int kHistogramBatchSize = 4;

// A view of the pixel ranks of at most kPanelWidth consecutive windows. A rank is stored as the
// number of smaller pixels in the window minus the number of larger ones. This integer equals twice
// the centered average rank.
struct RankedWindows {
  Index first;  // the index of the first window in the image
  int count;    // the number of windows
  Index n_pixels;
  const float* ranks;
  // With the pairwise method, window_stride is 1 and pixel_stride is kPanelWidth. With the
  // histogram method, pixel_stride is 1, window_stride is round_up_to_panel(n_pixels), and the
  // padding is 0.
  Index window_stride;
  Index pixel_stride;
  const float* inverse_norms;  // (count): 1 / the L2 norm of the ranks, or 0 for a constant window

  // Returns the rank of `pixel` in the window with index first + window.
  LABELRANK_INLINE float get_rank(Index window, Index pixel) const {
    return ranks[window * window_stride + pixel * pixel_stride];
  }
};

// Ranks the windows [first, first + count) of `image` with the pairwise method. For n_panels =
// ceil(count / kPanelWidth), it writes `ranks`, of shape (n_panels, window.size(), kPanelWidth),
// and `inverse_norms`, of shape (n_panels, kPanelWidth). The last axis indexes a panel's windows.
template <class T>
using PairwiseRankFunction = void (*)(const T* image, Shape image_shape, Shape window, Index first,
                                      int count, float* ranks, float* inverse_norms);

// One window and its histogram, the input of the histogram method. A gray level is a small
// non-negative integer that replaces a pixel value and preserves the order of the pixels.
struct WindowHistogram {
  const std::int32_t* levels;  // the window's top-left pixel, in an array of gray levels
  Index row_stride;            // the distance between rows of `levels`
  Shape shape;
  const std::int32_t* counts;  // (n_levels): the number of the window's pixels at each level
  Index n_levels;              // a multiple of kPanelWidth
  float* scratch;              // (n_levels)
};

// The arguments for pooling the correlations of one image with a panel of kPanelWidth scan kernels.
// A cell is a rectangle of windows whose correlations are reduced to one value per kernel.
struct PanelScan {
  Pooling pooling;
  const float* kernels;                // (n_pixels, kPanelWidth): centered ranks of norm 1
  const std::int32_t* window_to_cell;  // (n_windows): the cell that contains each window
  // (n_cells, kPanelWidth): the maximum rho if pooling.maximum is true, and otherwise the sum of
  // max(rho - pooling.threshold, 0).
  float* cells;
};

// The SIMD functions of one instruction set. get_kernels() returns the table of the active one.
struct KernelTable {
  int vector_bytes;  // the size of a SIMD vector

  PairwiseRankFunction<std::uint8_t> rank_pairwise_uint8;
  PairwiseRankFunction<std::uint16_t> rank_pairwise_uint16;
  PairwiseRankFunction<float> rank_pairwise_float;
  PairwiseRankFunction<double> rank_pairwise_double;

  // Writes the window's ranks in row-major order, and returns their inverse norm. `ranks` must be
  // padded with zeros to a multiple of kPanelWidth floats.
  float (*rank_by_histogram)(const WindowHistogram& window, float* ranks);

  // Writes rho for each kernel and each of `windows` to `maps`, of shape (n_kernels, map_size),
  // where map_size is the image's window count. Each row of `kernels` holds centered ranks of norm
  // 1, padded with zeros to round_up_to_panel(n_pixels) floats.
  void (*correlate)(const RankedWindows& windows, const float* kernels, Index n_kernels,
                    float* maps, Index map_size);

  // Correlates `windows` with the panel's kernels, and reduces each rho into its window's cell.
  void (*forward_pooling)(const RankedWindows& windows, const PanelScan& scan);

  // The backward pass of forward_pooling(), which recomputes each rho. Each window that contributed
  // to its cell adds its normalized ranks, times the cell's gradient, to `grad_kernels`. With max
  // pooling, only the first window that attains the maximum contributes, and it zeroes that entry
  // of `grad_cells`. The two gradients have the shapes of scan.cells and scan.kernels.
  void (*backward_pooling)(const RankedWindows& windows, const PanelScan& scan, float* grad_cells,
                           float* grad_kernels);
};

LABELRANK_DISPATCH(KernelTable)

}  // namespace labelrank::image
