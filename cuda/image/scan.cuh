// The CUDA kernels of spearman_scan(), in launch order. A scan kernel is a filter that is
// correlated with every window of an image.
#pragma once

#include "image/ranks.cuh"
#include "thread_groups/multi_block_group.cuh"

namespace labelrank::cuda {

// The device arrays for one chunk of windows. n_pixels is the pixel count of a window.
struct ScanBuffers {
  int n_kernels, n_pixels;
  DeviceMatrixView kernel_ranks;  // [pixel][kernel], scaled to unit norm
  DeviceMatrixView ranks;         // [pixel][window], centered but not scaled
  DeviceMatrixView scales;        // [0][window]: the inverse norm of the window's ranks
  DeviceMatrixView maps;          // [kernel][window]: Spearman's rho
};

// Ranks the weights of `kernels`, of shape (n_kernels, n_pixels), with one warp per scan kernel.
// Writes scan.kernel_ranks.
// Launch: gridDim.y is 1, and the gridDim.x blocks share the work. Requires kBlockThreads threads
// per block, but no shared memory or cooperative launch.
__global__ void __launch_bounds__(kBlockThreads)
    rank_scan_kernels(ScanBuffers scan, const double* kernels) {
  const MultiBlockGroup group = MultiBlockGroup::this_group();
  group.warp_for_each(scan.n_kernels, [&](int kernel) {
    warp_rank_kernel(group.lane(), kernels, scan.n_pixels, kernel, scan.kernel_ranks);
  });
}

// Ranks the pixels of each window in `windows`, and writes scan.ranks. `pixels` holds
// windows.get_pixel_count() values, starting at the top-left pixel of the first window.
// Launch: gridDim.y is 1, and the gridDim.x blocks share the work. Requires kBlockThreads threads
// per block, but no shared memory or cooperative launch. Without the minimum block count in
// __launch_bounds__, ptxas spills registers on some architectures.
template <class T>
__global__ void __launch_bounds__(kBlockThreads, 3)
    rank_scan_windows(ScanBuffers scan, const T* pixels, WindowRange windows) {
  rank_windows(MultiBlockGroup::this_group(), pixels, windows, scan.ranks);
}

// Writes the inverse norms of the first `n_windows` columns of scan.ranks to scan.scales. Reads the
// results of rank_scan_windows.
// Launch: gridDim.y is 1, and the gridDim.x blocks share the work. Requires kBlockThreads threads
// per block, but no shared memory or cooperative launch.
__global__ void __launch_bounds__(kBlockThreads)
    compute_window_scales(ScanBuffers scan, int n_windows) {
  MultiBlockGroup::this_group().for_each(n_windows, [&](int window) {
    std::int64_t squared_norm = 0;  // a float sum would be inexact for a large window
    for (int pixel = 0; pixel < scan.n_pixels; ++pixel) {
      const auto rank = static_cast<int>(scan.ranks(pixel, window));
      squared_norm += rank * rank;
    }
    scan.scales(0, window) = compute_inverse_norm(static_cast<float>(squared_norm));
  });
}

// Writes Spearman's rho between each scan kernel and the first `n_windows` windows to scan.maps.
// Reads the results of the three kernels above. The stride of scan.maps must be a multiple of four
// and at least `n_windows`.
// Launch: gridDim.y is 1, and the gridDim.x blocks share the work. Requires kBlockThreads threads
// per block and sizeof(TileStorage) bytes of dynamic shared memory, but no cooperative launch.
__global__ void __launch_bounds__(kBlockThreads)
    correlate_windows(ScanBuffers scan, int n_windows) {
  MultiBlockGroup::this_group().gemm(view_columns(scan.kernel_ranks), view_columns(scan.ranks),
                                     scan.n_kernels, n_windows, scan.n_pixels,
                                     [&](int kernel, int window, Float4 sums) {
                                       Float4 rhos = sums * scan.scales.float4(0, window);
#pragma unroll
                                       for (int i = 0; i < 4; ++i)
                                         rhos[i] = math::clamp(rhos[i], -1.0f, 1.0f);
                                       scan.maps.float4(kernel, window) = rhos;
                                     });
}

}  // namespace labelrank::cuda
