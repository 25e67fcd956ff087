// Computes the pixel ranks of sliding windows, and their Spearman correlation with scan kernels.
//
// A scan kernel is a filter with the shape of a window.
#include "labelrank/image/scan.hpp"

#include "image/window_ranker.hpp"

namespace labelrank::image {
namespace {

// Calls visit(image_index, RankedWindows) in parallel for all windows of all images. The unit of
// work is a chunk of one image's windows, so a single large image also uses several threads.
// `n_kernels` expresses the cost of `visit` as a number of correlations per window.
template <class T, class Visit>
void for_each_window_batch(Images<T> images, Shape window, Index n_kernels,
                           const Execution& execution, Visit visit) {
  const ScanPlan plan(images.shape, window, sizeof(T));
  const Index n_chunks = plan.get_chunk_count();
  const double cycles_per_chunk = plan.estimate_cycles(n_kernels) / n_chunks;
  parallel_for_rows(
      images.count * n_chunks, cycles_per_chunk, execution, [&](Index begin, Index end) {
        WindowRanker<T> ranker(plan);
        for (Index i = begin; i < end; ++i) {
          const Index image_index = i / n_chunks;
          ranker.rank_chunk(images[image_index], i % n_chunks,
                            [&](const RankedWindows& windows) { visit(image_index, windows); });
        }
      });
}

}  // namespace

template <class T>
void rank_windows(Images<T> images, Shape window, float* ranks, const Execution& execution) {
  const Index n_windows = images.shape.get_output_shape(window).size(), n_pixels = window.size();
  const float mean_rank = 0.5f * static_cast<float>(n_pixels + 1);
  // Writing a window's ranks costs about as much as correlating it with this many kernels.
  constexpr Index kEquivalentKernelCount = 16;
  for_each_window_batch(images, window, kEquivalentKernelCount, execution,
                        [=](Index image_index, RankedWindows windows) {
                          float* out = ranks + (image_index * n_windows + windows.first) * n_pixels;
                          for (int i = 0; i < windows.count; ++i) {
                            for (Index pixel = 0; pixel < n_pixels; ++pixel) {
                              // get_rank() returns 2 * (rank - mean_rank).
                              *out++ = mean_rank + 0.5f * windows.get_rank(i, pixel);
                            }
                          }
                        });
}

template <class T>
void spearman_scan(Images<T> images, Images<double> kernels, float* maps,
                   const Execution& execution) {
  const Index n_windows = images.shape.get_output_shape(kernels.shape).size();
  const Index kernel_stride = round_up_to_panel(kernels.shape.size());
  const AlignedBuffer kernel_ranks(kernels.count * kernel_stride);
  rank_kernels(kernels, [&](Index kernel, Index pixel, float rank) {
    kernel_ranks[kernel * kernel_stride + pixel] = rank;
  });
  const KernelTable& kernel_table = get_kernels();
  for_each_window_batch(images, kernels.shape, kernels.count, execution,
                        [&](Index image_index, const RankedWindows& windows) {
                          kernel_table.correlate(windows, kernel_ranks.data(), kernels.count,
                                                 maps + image_index * kernels.count * n_windows,
                                                 n_windows);
                        });
}

#define LABELRANK_INSTANTIATE(T)                                          \
  template void rank_windows(Images<T>, Shape, float*, const Execution&); \
  template void spearman_scan(Images<T>, Images<double>, float*, const Execution&);
LABELRANK_FOR_PIXEL_TYPES(LABELRANK_INSTANTIATE)

}  // namespace labelrank::image
