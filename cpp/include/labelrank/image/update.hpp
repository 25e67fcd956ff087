// The gradient of a scan kernel's weights, and the running statistics of its pooled features.
//
// A scan kernel is a filter that is correlated with each window of an image by Spearman's rho. Its
// pooled features are those correlations after spatial pooling.
#pragma once

#include "labelrank/math/elementwise.hpp"
#include "labelrank/matrix.hpp"

namespace labelrank::image {

// The backward pass of centering and L2 normalization. On entry, `gradient` is with respect to the
// normalized `weights` and must have zero mean; on return, it is with respect to `weights`. Both
// have `n_pixels` values. Callers pass the gradient with respect to the normalized ranks, which is
// a straight-through estimator for the ranking.
LABELRANK_INLINE void normalize_backward(const float* weights, float* gradient, Index n_pixels) {
  float mean = 0, squared_norm = 1e-20f, dot_product = 0;
  for (Index i = 0; i < n_pixels; ++i) mean += weights[i];
  mean /= static_cast<float>(n_pixels);
  for (Index i = 0; i < n_pixels; ++i) {
    squared_norm += (weights[i] - mean) * (weights[i] - mean);
    dot_product += (weights[i] - mean) * gradient[i];
  }
  const float inverse_norm = 1 / math::sqrt(squared_norm);
  for (Index i = 0; i < n_pixels; ++i) {
    gradient[i] = (gradient[i] - (weights[i] - mean) * (dot_product / squared_norm)) * inverse_norm;
  }
}

// Updates a kernel's running mean, `center`, and inverse standard deviation, `scale`, with a batch
// of weight `momentum` in (0, 1]. `sum` and `sum_of_squares` are over `count` features that were
// standardized with the current `center` and `scale`.
LABELRANK_INLINE void update_running_stats(float sum, float sum_of_squares, Index count,
                                           float momentum, float& center, float& scale) {
  constexpr float kMinVariance = 1e-4f;  // limits the amplification of noise in a constant map
  const float inverse_count = 1 / static_cast<float>(count), stddev = 1 / scale;
  const float mean = momentum * sum * inverse_count;
  const float mean_square = 1 - momentum + momentum * sum_of_squares * inverse_count;
  const float variance = (mean_square - mean * mean) * stddev * stddev;
  center += mean * stddev;
  scale = 1 / math::sqrt(variance > kMinVariance ? variance : kMinVariance);
}

}  // namespace labelrank::image
