// The host code of spearman_scan(). The correlation maps are far larger than the images, so their
// download limits the speed. Several host threads each scan a range of windows, which overlaps
// kernel launches, downloads and copies to the result.
//
// A scan correlates filters (`kernels`) with each window of the images. A correlation map holds
// Spearman's rho of one filter with each window of one image.
#include <algorithm>

#include "image/scan.cuh"
#include "runtime/allocator.hpp"

namespace labelrank::cuda {
namespace {

// Returns the maximum number of windows per chunk. Their rhos should fit in a page-locked buffer,
// and ranking them must take well under a second on a small GPU.
Index get_max_chunk_windows(Shape map_shape, Shape window, Index n_kernels) {
  constexpr Index kMaxComparisons = 20'000'000'000, kMinWindows = 64;
  const Index setup_comparisons = window.size() / std::min(map_shape.width, window.width);
  const Index comparisons_per_window = window.size() * (setup_comparisons + 2 * window.height);
  const Index pinned_windows = Stream::kPinnedBytes / Index{sizeof(float)} / n_kernels / 4 * 4;
  return std::min(std::max(pinned_windows, kMinWindows), kMaxComparisons / comparisons_per_window);
}

// Copies `chunk`, indexed as [kernel][window in `windows`], to `maps`, indexed as
// [image][kernel][window in the image].
void copy_maps(const WindowRange& windows, Matrix<const float> chunk, float* maps) {
  const Index windows_per_image = windows.get_map_shape().size();
  for (Index i = 0, length = 0; i < windows.count; i += length) {
    const Index image = (windows.first + i) / windows_per_image,
                offset = (windows.first + i) % windows_per_image;
    length = std::min(windows.count - i, windows_per_image - offset);
    for (Index kernel = 0; kernel < chunk.rows; ++kernel) {
      std::copy_n(chunk[kernel] + i, length,
                  maps + (image * chunk.rows + kernel) * windows_per_image + offset);
    }
  }
}

// Computes the part of `maps` for the windows in [begin, end). scan.kernel_ranks must be filled.
template <class T>
void scan_windows(DeviceContext& context, image::Images<T> images, Shape window, ScanBuffers scan,
                  Index begin, Index end, float* maps) {
  const Shape map_shape = images.shape.get_output_shape(window);
  T* pixels = nullptr;
  const auto assign_buffers = [&](Arena& arena, int count) {
    // A range covers the most pixels if it starts at an image's last window.
    const WindowRange worst_case{images.shape, window, map_shape.size() - 1, count};
    pixels = arena.allocate<T>(
        std::min(worst_case.get_pixel_count(), images.count * images.shape.size()));
    scan.ranks = DeviceMatrixView::allocate(arena, scan.n_pixels, count);
    scan.scales = DeviceMatrixView::allocate(arena, 1, count);
    scan.maps = DeviceMatrixView::allocate(arena, scan.n_kernels, count);
  };
  DeviceAllocator allocator(context);
  const int max_count = allocator.allocate_chunk_workspace(
      std::min(end - begin, get_max_chunk_windows(map_shape, window, scan.n_kernels)),
      assign_buffers);

  for (Index first = begin; first < end; first += max_count) {
    const WindowRange windows{images.shape, window, first,
                              static_cast<int>(std::min<Index>(max_count, end - first))};
    scan.maps.stride = round_up(windows.count, 4);
    const Index value_count = Index{scan.n_kernels} * scan.maps.stride;
    auto* pinned = reinterpret_cast<float*>(context.get_pinned_buffer(value_count * sizeof(float)));
    context.upload_async(images.data + windows.get_pixel_offset(first), windows.get_pixel_count(),
                         pixels);
    launch_grid_stride(context, rank_scan_windows<T>, 1, scan, pixels, windows);
    launch_grid_stride(context, compute_window_scales, 1, scan, windows.count);
    launch_grid_stride(context, correlate_windows, 1, scan, windows.count);
    context.download_async(scan.maps.data, value_count, pinned);
    context.synchronize();
    copy_maps(windows, {pinned, scan.n_kernels, scan.maps.stride}, maps);
  }
}

}  // namespace

template <class T>
void spearman_scan(image::Images<T> images, image::Images<double> kernels, float* maps,
                   const Gpu& gpu) {
  check_scan_limits(kernels.shape, kernels.count);
  const Index n_windows = images.count * images.shape.get_output_shape(kernels.shape).size();
  DeviceContext::run(gpu, [&](DeviceContext& context) {
    DeviceAllocator allocator(context);
    ScanBuffers scan{};
    scan.n_kernels = static_cast<int>(kernels.count);
    scan.n_pixels = static_cast<int>(kernels.shape.size());
    allocator.allocate_workspace([&](Arena& arena) {
      scan.kernel_ranks = DeviceMatrixView::allocate(arena, scan.n_pixels, scan.n_kernels);
    });
    launch_grid_stride(context, rank_scan_kernels, 1, scan,
                       allocator.copy_to_device(kernels.data, kernels.count * scan.n_pixels));

    context.run_workers(n_windows * kernels.count * sizeof(float), [&](DeviceContext& worker,
                                                                       int index, int count) {
      scan_windows(worker, images, kernels.shape, scan, n_windows * index / count,
                   n_windows * (index + 1) / count, maps);
    });
  });
}

#define LABELRANK_INSTANTIATE(T) \
  template void spearman_scan(image::Images<T>, image::Images<double>, float*, const Gpu&);
LABELRANK_FOR_PIXEL_TYPES(LABELRANK_INSTANTIATE)

}  // namespace labelrank::cuda
