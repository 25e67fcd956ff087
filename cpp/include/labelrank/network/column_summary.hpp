// Per-column feature statistics, from which a network's input encoding is built.
#pragma once

#include <cstdint>

#include "labelrank/runtime.hpp"

namespace labelrank::network {

// The number of quantiles that approximate a column's cumulative distribution function.
constexpr Index kKnotCount = 129;

// The statistics of a column's non-NaN values. If there are none, all fields have their defaults.
struct ColumnSummary {
  Index count = 0;
  double min = 0, max = 0;
  bool is_multivalued = false;  // the column has more than two distinct values
  // The mean and standard deviation after clipping extreme outliers. Both are 0 if min == max.
  double mean = 0, stddev = 0;
  // kKnotCount evenly spaced quantiles, and the average rank of each, scaled to [0, 1]. Both are
  // empty unless is_multivalued and `with_knots` are true.
  std::vector<double> knots, levels;
};

// Returns one summary per column of `features`, over the row indices in `rows`. The values must be
// finite or NaN. T is float or double.
template <class T>
std::vector<ColumnSummary> summarize_columns(Table<T> features, std::span<const std::int64_t> rows,
                                             bool with_knots, const Execution& execution);

}  // namespace labelrank::network
