// Ranks the pixels within each window of an image, and streams the ranks to a callback in small
// batches. Storing the ranks of all windows would take one float per window and window pixel.
//
// A scan correlates the ranks of each window with those of kernels, which are filters of the same
// shape. A gray level is a small integer that replaces a pixel value and preserves the order of the
// pixels.
#pragma once

#include <tuple>

#include "image/gray_levels.hpp"
#include "image/kernels.hpp"
#include "runtime/aligned_buffer.hpp"

namespace labelrank::image {

// Selects the faster ranking method for a scan, pairwise comparison or a sliding histogram, and
// partitions the windows of an image into chunks that can be ranked in parallel.
struct ScanPlan {
  // A chunk is kPairwiseChunkSize consecutive windows with the pairwise method, and a square of
  // kHistogramChunkSide windows per side with the histogram method.
  static constexpr Index kPairwiseChunkSize = 16 * kPairwiseBatchSize;
  static constexpr Index kHistogramChunkSide = 16;

  ScanPlan(Shape image_shape, Shape window, Index pixel_bytes)
      : image_shape(image_shape), window(window), map_shape(image_shape.get_output_shape(window)) {
    // Both estimates are in CPU cycles per window. The cost of the histogram method grows with the
    // number of gray levels, which is larger for pixels of more than one byte.
    const auto n_pixels = static_cast<double>(window.size());
    const double pairwise_cycles =
        2.4 * n_pixels * n_pixels * pixel_bytes / get_kernels().vector_bytes + n_pixels / 2;
    const double histogram_cycles = pixel_bytes == 1 ? 1.6 * n_pixels + 450 : 3 * n_pixels + 800;
    is_pairwise = window.size() <= kMaxPairwisePixels && pairwise_cycles < histogram_cycles;
    cycles_per_window = is_pairwise ? pairwise_cycles : histogram_cycles;
  }

  // Returns the width of the histogram method's grid of chunks.
  Index get_chunks_per_row() const {
    return (map_shape.width + kHistogramChunkSide - 1) / kHistogramChunkSide;
  }

  Index get_chunk_count() const {
    if (is_pairwise) return (map_shape.size() + kPairwiseChunkSize - 1) / kPairwiseChunkSize;
    return (map_shape.height + kHistogramChunkSide - 1) / kHistogramChunkSide *
           get_chunks_per_row();
  }

  // Returns the CPU cycles to rank one image's windows and correlate them with `n_kernels` kernels.
  double estimate_cycles(Index n_kernels) const {
    return map_shape.size() * (cycles_per_window + n_kernels * (window.size() / 16.0 + 1));
  }

  Shape image_shape, window;
  Shape map_shape;  // the number of windows along each axis
  bool is_pairwise;
  double cycles_per_window;  // the estimated cost of ranking
};

// Ranks the windows of images with pixel type T. Each thread needs a separate instance.
template <class T>
class WindowRanker {
 public:
  explicit WindowRanker(const ScanPlan& plan)
      : plan_(plan),
        n_pixels_(plan.window.size()),
        ranks_(plan.is_pairwise ? kPairwiseBatchSize * n_pixels_
                                : kHistogramBatchSize * round_up_to_panel(n_pixels_)) {}

  // Calls visit(RankedWindows) for each batch of windows in one chunk of `image`. The ranks are
  // valid only during that call.
  template <class Visit>
  void rank_chunk(const T* image, Index chunk, Visit visit) {
    plan_.is_pairwise ? rank_chunk_pairwise(image, chunk, visit)
                      : rank_chunk_by_histogram(image, chunk, visit);
  }

  // Calls rank_chunk() for each chunk of `image`, in order.
  template <class Visit>
  void rank_image(const T* image, Visit visit) {
    for (Index chunk = 0; chunk < plan_.get_chunk_count(); ++chunk) rank_chunk(image, chunk, visit);
  }

 private:
  template <class Visit>
  void rank_chunk_pairwise(const T* image, Index chunk, Visit visit) {
    const auto rank_pairwise = std::get<PairwiseRankFunction<T>>(
        std::tuple(kernel_table_.rank_pairwise_uint8, kernel_table_.rank_pairwise_uint16,
                   kernel_table_.rank_pairwise_float, kernel_table_.rank_pairwise_double));
    const Index end = std::min(plan_.map_shape.size(), (chunk + 1) * ScanPlan::kPairwiseChunkSize);
    for (Index first = chunk * ScanPlan::kPairwiseChunkSize; first < end;
         first += kPairwiseBatchSize) {
      const auto count = static_cast<int>(std::min<Index>(kPairwiseBatchSize, end - first));
      rank_pairwise(image, plan_.image_shape, plan_.window, first, count, ranks_.data(),
                    inverse_norms_);
      for (int lane = 0; lane < count; lane += kPanelWidth) {
        visit(RankedWindows{.first = first + lane,
                            .count = std::min(kPanelWidth, count - lane),
                            .n_pixels = n_pixels_,
                            .ranks = &ranks_[lane * n_pixels_],
                            .window_stride = 1,
                            .pixel_stride = kPanelWidth,
                            .inverse_norms = inverse_norms_ + lane});
      }
    }
  }

  // Maps the pixels that the chunk covers to gray levels, and updates a histogram of those levels
  // incrementally. A step to the right removes one column of pixels and adds another. The histogram
  // of the first window of each row moves down in the same way.
  template <class Visit>
  void rank_chunk_by_histogram(const T* image, Index chunk, Visit visit) {
    const Shape window = plan_.window;
    const Index top = chunk / plan_.get_chunks_per_row() * ScanPlan::kHistogramChunkSide;
    const Index left = chunk % plan_.get_chunks_per_row() * ScanPlan::kHistogramChunkSide;
    const Index chunk_height =
        std::min(ScanPlan::kHistogramChunkSide, plan_.map_shape.height - top);
    const Index chunk_width = std::min(ScanPlan::kHistogramChunkSide, plan_.map_shape.width - left);
    const Shape region{chunk_height + window.height - 1, chunk_width + window.width - 1};
    levels_.assign(image + top * plan_.image_shape.width + left, plan_.image_shape.width, region);
    const Index n_levels = round_up_to_panel(levels_.get_level_count());
    row_start_histogram_.assign(n_levels, 0);
    scratch_.resize(n_levels);

    const Index window_stride = round_up_to_panel(n_pixels_);
    // Adds `increment` to the bin of each pixel of `rectangle`, whose top-left corner is (y, x).
    const auto update_histogram = [&](std::vector<std::int32_t>& histogram, Index y, Index x,
                                      Shape rectangle, int increment) {
      const std::int32_t* row = levels_.data() + y * region.width + x;
      for (Index dy = 0; dy < rectangle.height; ++dy, row += region.width) {
        for (Index dx = 0; dx < rectangle.width; ++dx) histogram[row[dx]] += increment;
      }
    };
    update_histogram(row_start_histogram_, 0, 0, {window.height - 1, window.width}, 1);
    for (Index y = 0; y < chunk_height; ++y) {
      update_histogram(row_start_histogram_, y + window.height - 1, 0, {1, window.width}, 1);
      histogram_ = row_start_histogram_;
      update_histogram(row_start_histogram_, y, 0, {1, window.width}, -1);
      for (Index x = 0; x < chunk_width; ++x) {
        if (x > 0) {
          update_histogram(histogram_, y, x - 1, {window.height, 1}, -1);
          update_histogram(histogram_, y, x + window.width - 1, {window.height, 1}, 1);
        }
        const int slot = x % kHistogramBatchSize;
        inverse_norms_[slot] =
            kernel_table_.rank_by_histogram({.levels = levels_.data() + y * region.width + x,
                                             .row_stride = region.width,
                                             .shape = window,
                                             .counts = histogram_.data(),
                                             .n_levels = n_levels,
                                             .scratch = scratch_.data()},
                                            &ranks_[slot * window_stride]);
        // A batch ends when it is full or at the end of the chunk's row.
        if (slot + 1 < kHistogramBatchSize && x + 1 < chunk_width) continue;
        visit(RankedWindows{.first = (top + y) * plan_.map_shape.width + left + x - slot,
                            .count = slot + 1,
                            .n_pixels = n_pixels_,
                            .ranks = ranks_.data(),
                            .window_stride = window_stride,
                            .pixel_stride = 1,
                            .inverse_norms = inverse_norms_});
      }
    }
  }

  const KernelTable& kernel_table_ = get_kernels();
  const ScanPlan plan_;
  const Index n_pixels_;  // per window
  AlignedBuffer ranks_;
  float inverse_norms_[kPairwiseBatchSize] = {};

  // Only the histogram method uses these.
  GrayLevels<T> levels_;
  std::vector<std::int32_t> row_start_histogram_, histogram_;
  std::vector<float> scratch_;
};

// Calls store_rank(kernel, pixel, rank) for each pixel of each scan kernel. The ranks of a kernel
// are centered and scaled to an L2 norm of 1, or are all 0 if the kernel is constant.
template <class T, class StoreRank>
void rank_kernels(Images<T> kernels, StoreRank store_rank) {
  // The kernels are viewed as one image with a kernel in each row, and a window that spans a row.
  const Index n_pixels = kernels.shape.size();
  WindowRanker<T> ranker(ScanPlan({kernels.count, n_pixels}, {1, n_pixels}, sizeof(T)));
  ranker.rank_image(kernels.data, [&](const RankedWindows& windows) {
    for (int i = 0; i < windows.count; ++i) {
      for (Index pixel = 0; pixel < n_pixels; ++pixel) {
        store_rank(windows.first + i, pixel, windows.get_rank(i, pixel) * windows.inverse_norms[i]);
      }
    }
  });
}

}  // namespace labelrank::image
