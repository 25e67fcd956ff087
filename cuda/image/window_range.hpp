// WindowRange, a range of sliding windows over a stack of images, and the size limits of a scan.
//
// A scan correlates filters (kernels) with each window of the images.
#pragma once

#include <stdexcept>

#include "labelrank/cuda.hpp"

namespace labelrank::cuda {

using image::Shape;

// The windows with indices in [first, first + count). Windows are numbered by image, then by row
// and then by column, so a range may cover several images.
struct WindowRange {
  Shape image, window;
  Index first;
  int count;

  // Returns the number of windows along each axis of one image.
  LABELRANK_INLINE Shape get_map_shape() const { return image.get_output_shape(window); }

  // Returns the offset, in the contiguous array of all images, of the top-left pixel of window
  // `index`.
  Index get_pixel_offset(Index index) const {
    const Index window_index = index % get_map_shape().size();
    return index / get_map_shape().size() * image.size() +
           window_index / get_map_shape().width * image.width +
           window_index % get_map_shape().width;
  }

  // Returns the length of the contiguous range of pixels that contains all windows of the range.
  Index get_pixel_count() const {
    return get_pixel_offset(first + count - 1) - get_pixel_offset(first) +
           (window.height - 1) * image.width + window.width;
  }
};

// Throws std::invalid_argument if a scan exceeds kMaxWindowPixels or kMaxKernels.
inline void check_scan_limits(Shape window, Index n_kernels) {
  if (window.size() > kMaxWindowPixels || n_kernels > kMaxKernels) {
    throw std::invalid_argument("On a GPU a scan may have up to " + std::to_string(kMaxKernels) +
                                " kernels of up to " + std::to_string(kMaxWindowPixels) +
                                " pixels, got " + std::to_string(n_kernels) + " kernels of " +
                                std::to_string(window.size()) +
                                " pixels. Use smaller or fewer kernels, or device='cpu'.");
  }
}

}  // namespace labelrank::cuda
