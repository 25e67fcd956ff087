// Device functions that rank the pixels of image windows and the weights of scan kernels. A value's
// rank is stored as the sum of sign(value - other) over its window, which equals twice its
// mean-centered average rank.
//
// A scan kernel is a filter with the shape of a window.
#pragma once

#include "image/window_range.hpp"
#include "thread_groups/thread_group.cuh"

namespace labelrank::cuda {

// Returns the sum of sign(value - others[i * stride]) over i in [0, count).
template <class T>
LABELRANK_DEVICE int sum_signs(T value, const T* others, int count, int stride) {
  int sum = 0;
#pragma unroll 4
  for (int i = 0; i < count; ++i) {
    const T other = others[i * stride];
    sum += (value > other) - (value < other);
  }
  return sum;
}

// Returns the factor that scales a rank vector to unit norm, or 0 for a constant window or kernel.
LABELRANK_DEVICE float compute_inverse_norm(float squared_norm) {
  return squared_norm > 0 ? rsqrtf(squared_norm) : 0;
}

// Writes ranks(pixel, i) for each pixel of window windows.first + i. `pixels` points to the
// top-left pixel of the first window. A thread processes one image pixel in one strip, which is a
// row of windows. From one window to the next, it adds the signs of the entering column and
// subtracts those of the leaving column.
template <class T>
LABELRANK_DEVICE void rank_windows(const ThreadGroup& threads, const T* pixels,
                                   const WindowRange& windows, DeviceMatrixView ranks) {
  const int stride = windows.image.width, height = windows.window.height;
  const int width = windows.window.width;
  const int map_width = windows.get_map_shape().width, map_height = windows.get_map_shape().height;
  const int first_x = windows.first % map_width, first_y = windows.first / map_width % map_height;
  const int n_strips = ceil_div(first_x + windows.count, map_width);
  threads.for_each(n_strips * height, stride, [&](int strip_row, int column) {
    const int strip = strip_row / height, dy = strip_row % height;
    // The index of the strip's first window relative to windows.first, which may be negative.
    const int strip_start = strip * map_width - first_x;
    const int begin = math::clamp_min(column - width + 1, math::clamp_min(-strip_start, 0));
    const int end =
        math::clamp_max(column + 1, math::clamp_max(windows.count - strip_start, map_width));
    if (begin >= end) return;

    // The last height - 1 pixel rows of an image start no strip, so they are skipped.
    const int top = strip + (first_y + strip) / map_height * (height - 1);
    const T* window_pixels = pixels + (top * stride + begin - first_x);
    const T value = window_pixels[dy * stride + column - begin];
    int rank = 0;
    for (int y = 0; y < height; ++y) rank += sum_signs(value, window_pixels + y * stride, width, 1);
    for (int x = begin;; ++window_pixels) {
      ranks(dy * width + column - x, strip_start + x) = static_cast<float>(rank);
      if (++x == end) return;
      rank += sum_signs(value, window_pixels + width, height, stride) -
              sum_signs(value, window_pixels, height, stride);
    }
  });
}

// Writes the ranks of the weights of scan kernel `kernel`, scaled to unit norm, to ranks(pixel,
// kernel). `kernels` has shape (n_kernels, n_pixels). All lanes of the warp must call it.
template <class T>
LABELRANK_DEVICE void warp_rank_kernel(int lane, const T* kernels, int n_pixels, int kernel,
                                       DeviceMatrixView ranks) {
  const T* weights = kernels + kernel * n_pixels;
  float squared_norm = 0;
  for (int pixel = lane; pixel < n_pixels; pixel += kWarpSize) {
    const auto rank = static_cast<float>(sum_signs(weights[pixel], weights, n_pixels, 1));
    ranks(pixel, kernel) = rank;
    squared_norm += rank * rank;
  }
  const float scale = compute_inverse_norm(warp_sum(squared_norm));
  for (int pixel = lane; pixel < n_pixels; pixel += kWarpSize) ranks(pixel, kernel) *= scale;
}

}  // namespace labelrank::cuda
