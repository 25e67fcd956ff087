// Pixel ranks within sliding windows, and their Spearman correlation with kernels.
//
// Windows slide with stride 1 and no padding, and must fit inside the images. They are indexed in
// row-major order, and n_windows is images.shape.get_output_shape(window).size(). Equal pixels get
// their average rank. The caller allocates each output as a contiguous row-major array.
#pragma once

#include "labelrank/image/images.hpp"
#include "labelrank/runtime.hpp"

namespace labelrank::image {

// Writes the rank of each pixel within each window, with 1 for the smallest value, to `ranks`, of
// shape (images.count, n_windows, window.size()).
template <class T>
void rank_windows(Images<T> images, Shape window, float* ranks, const Execution& execution);

// Writes Spearman's rho between each kernel and each window of shape kernels.shape to `maps`, of
// shape (images.count, kernels.count, n_windows). A constant window or kernel gives 0.
template <class T>
void spearman_scan(Images<T> images, Images<double> kernels, float* maps,
                   const Execution& execution);

}  // namespace labelrank::image
