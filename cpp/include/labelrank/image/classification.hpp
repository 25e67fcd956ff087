// Classification expressed as label ranking.
#pragma once

#include "labelrank/math/elementwise.hpp"

namespace labelrank::image {

// A class is encoded as a ranking with two positions: 1 for the true class and 2 for all others.
constexpr int kClassPositionCount = 2;

// Returns the smallest i in [0, n_classes) that maximizes scores[i * stride].
LABELRANK_INLINE int find_best_class(const float* scores, int n_classes, int stride) {
  int best = 0;
  for (int i = 1; i < n_classes; ++i) best = scores[i * stride] > scores[best * stride] ? i : best;
  return best;
}

}  // namespace labelrank::image
