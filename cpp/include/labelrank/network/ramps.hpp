// Lookup and optimizer update of ramp tables. A ramp table is a piecewise linear function of one
// feature's quantile for each hidden unit, stored as n_bins + 1 rows of kPanelWidth floats. It is
// equivalent to a dense layer over n_bins ramps, where ramp k rises from 0 to 1 across bin k.
// Each panel, a block of kPanelWidth hidden units, has one table per such feature.
#pragma once

#include "labelrank/math/optimizer.hpp"
#include "labelrank/network/architecture.hpp"

namespace labelrank::network {

// A point between table rows `bin` and `bin + 1`. `fraction`, in [0, 1], is the weight of the
// latter.
struct BinPosition {
  int bin;
  float fraction;
};

// Returns the position of `quantile` among n_bins >= 1 equal bins. The quantile is clamped to
// [0, 1], and NaN counts as 0, so the result is always inside the table.
LABELRANK_INLINE BinPosition locate_bin(float quantile, int n_bins) {
  const float non_negative = quantile > 0 ? quantile : 0;
  const float position = (non_negative < 1 ? non_negative : 1) * static_cast<float>(n_bins);
  const int bin = math::clamp_max(static_cast<int>(position), n_bins - 1);
  return {bin, position - static_cast<float>(bin)};
}

// A BinPosition as an address in a panel's tables.
struct TableLookup {
  std::int32_t offset;  // of the lower row, in floats from the start of the panel's first table
  float fraction;       // the interpolation weight of the upper row
};

// Returns the lookup of `quantile` in the table at `table_index`.
LABELRANK_INLINE TableLookup make_table_lookup(float quantile, int table_index, int n_bins) {
  const BinPosition position = locate_bin(quantile, n_bins);
  return {(table_index * (n_bins + 1) + position.bin) * kPanelWidth, position.fraction};
}

// Returns the mean, over uniform quantiles, of the ramp that reaches 1 at table row `row`.
LABELRANK_INLINE float get_ramp_mean(int row, float bin_width) {
  return 1 - (static_cast<float>(row) - 0.5f) * bin_width;
}

// Applies `step` to N adjacent columns of one table, and zeroes their `gradient`. T is float or a
// vector of float. `total_gradient` holds each column's gradient summed over the table rows, and
// the other four arrays have the layout of the table.
//
// The optimizer acts on the coefficients of the mean-centered ramps, which are the differences
// between adjacent table rows. One sample therefore updates all rows, which keeps the table
// smooth.
template <int N, class T>
LABELRANK_INLINE void update_ramp_table(int n_bins, math::OptimizerStep step,
                                        const T* total_gradient, T* __restrict weights,
                                        T* __restrict gradient, T* __restrict first_moments,
                                        T* __restrict second_moments) {
  constexpr Index kStride = kPanelWidth * sizeof(float) / sizeof(T);
  T suffix_sum[N] = {}, row_update[N] = {};
  const float bin_width = 1 / static_cast<float>(n_bins);
  // Replaces each row's gradient with the update of its ramp's coefficient.
  for (int row = n_bins; row > 0; --row) {
    const float ramp_mean = get_ramp_mean(row, bin_width);
    for (int i = 0; i < N; ++i) {
      const Index index = row * kStride + i;
      suffix_sum[i] += gradient[index];
      gradient[index] = step.compute_update(suffix_sum[i] - ramp_mean * total_gradient[i],
                                            first_moments[index], second_moments[index]);
      row_update[i] -= ramp_mean * gradient[index];
    }
  }
  // A prefix sum converts the coefficients' updates to the rows' updates.
  for (int row = 0; row <= n_bins; ++row) {
    for (int i = 0; i < N; ++i) {
      const Index index = row * kStride + i;
      if (row > 0) row_update[i] += gradient[index];
      weights[index] = step.decay_factor * weights[index] - row_update[i];
      gradient[index] = T{};
    }
  }
}

}  // namespace labelrank::network
