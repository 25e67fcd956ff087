// Image preprocessing: grayscale conversion, downsampling and histogram equalization. The caller
// allocates each output as a contiguous row-major array.
#pragma once

#include "labelrank/image/images.hpp"
#include "labelrank/runtime.hpp"

namespace labelrank::image {

// Writes the ITU-R BT.601 luma of each row of `colors`, of shape (n_pixels, 3) for RGB or
// (n_pixels, 4) for RGBA, to the n_pixels values of `gray`. Rounds if T is an integer type.
template <class T>
void convert_to_gray(Matrix<const T> colors, T* gray, const Execution& execution);

// The floating-point type of a mean of pixels of type T.
template <class T>
using MeanPixel = std::conditional_t<std::is_same_v<T, double>, double, float>;

// Downsamples by averaging blocks of side x side pixels, and discards incomplete blocks. `means`
// has shape (images.count, height / side, width / side).
template <class T>
void average_pixels(Images<T> images, Index side, MeanPixel<T>* means, const Execution& execution);

// Writes each pixel's quantile within its image, scaled to [0, 65536), to `quantiles`, which has
// the shape of `images`. Equal pixels get the quantile of their average rank.
template <class T>
void equalize_histograms(Images<T> images, std::uint16_t* quantiles, const Execution& execution);

}  // namespace labelrank::image
