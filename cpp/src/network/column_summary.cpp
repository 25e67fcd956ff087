// Computes per-column feature statistics: the range, an outlier-resistant mean and standard
// deviation, and quantiles.
#include "labelrank/network/column_summary.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace labelrank::network {
namespace {

using Values = std::vector<double>;

// Returns the element that would be at index `rank` if `values` were sorted by `less`. It is
// fastest if `rank` is less than about a tenth of values.size().
template <class Less>
double select_tail_value(const Values& values, std::size_t rank, Less less, Values& scratch) {
  // std::nth_element is slowed by branch mispredictions, so a branchless filter first discards the
  // values beyond a threshold that is estimated from a sample. If the filter discards the requested
  // element, the selection falls back to all values.
  constexpr std::size_t kSampleSize = 64, kThresholdRank = 8;
  double sample[kSampleSize];
  for (std::size_t i = 0; i < kSampleSize; ++i) sample[i] = values[i * values.size() / kSampleSize];
  std::nth_element(sample, sample + kThresholdRank, sample + kSampleSize, less);
  const double threshold = sample[kThresholdRank];
  scratch.resize(values.size());
  std::size_t count = 0;
  for (const double value : values) {
    scratch[count] = value;
    count += !less(threshold, value);
  }
  if (count <= rank) count = (scratch = values).size();
  std::nth_element(scratch.begin(), scratch.begin() + rank, scratch.begin() + count, less);
  return scratch[rank];
}

// Sets summary.mean and summary.stddev. Outliers are first clipped to the interval between the 5th
// and 95th percentiles, extended on each side by 4 times its width. If that width is 0, nothing is
// clipped. Requires summary.min < summary.max.
void compute_moments(const Values& values, ColumnSummary& summary, Values& scratch) {
  const std::size_t tail_rank = (values.size() + 10) / 20;
  const double low = select_tail_value(values, tail_rank, std::less<>(), scratch);
  const double high = select_tail_value(values, tail_rank, std::greater<>(), scratch);
  // The values are divided by `scale` so that their squares cannot overflow.
  const double scale = low < high ? std::max(-low, high) : std::max(-summary.min, summary.max);
  const double clip_margin = low < high ? 4 * (high / scale - low / scale) : INFINITY;
  std::transform(values.begin(), values.end(), scratch.begin(), [&](double value) {
    return std::min(std::max(value / scale, low / scale - clip_margin), high / scale + clip_margin);
  });
  const auto count = static_cast<double>(values.size());
  const double mean = std::reduce(scratch.begin(), scratch.end()) / count;
  const double sum_of_squares =
      std::transform_reduce(scratch.begin(), scratch.end(), 0.0, std::plus<>(),
                            [&](double value) { return (value - mean) * (value - mean); });
  summary.mean = mean * scale;
  summary.stddev = std::sqrt(sum_of_squares / count) * scale;
}

// Sorts `values`, and sets summary.knots to evenly spaced quantiles and summary.levels to their
// average ranks, scaled to [0, 1].
void compute_knots(Values& values, ColumnSummary& summary) {
  std::sort(values.begin(), values.end());
  const auto last_index = static_cast<double>(values.size() - 1);
  for (Index i = 0; i < kKnotCount; ++i) {
    const double knot = values[std::lrint(last_index * i / (kKnotCount - 1))];
    const auto [begin, end] = std::equal_range(values.begin(), values.end(), knot);
    summary.knots.push_back(knot);
    summary.levels.push_back(((begin - values.begin()) + (end - 1 - values.begin())) / 2.0 /
                             last_index);
  }
}

// Returns the summary of one column. Removes NaN from `values` and may reorder them.
ColumnSummary summarize_values(Values& values, bool with_knots, Values& scratch) {
  std::erase_if(values, [](double x) { return std::isnan(x); });
  ColumnSummary summary;
  if (values.empty()) return summary;
  double min = values[0], max = values[0];
  for (const double value : values) min = std::min(min, value), max = std::max(max, value);
  summary.count = std::ssize(values);
  summary.min = min, summary.max = max;
  if (min == max) return summary;
  summary.is_multivalued =
      std::any_of(values.begin(), values.end(), [&](double x) { return min < x && x < max; });
  compute_moments(values, summary, scratch);
  if (with_knots && summary.is_multivalued) compute_knots(values, summary);
  return summary;
}

}  // namespace

template <class T>
std::vector<ColumnSummary> summarize_columns(Table<T> features, std::span<const std::int64_t> rows,
                                             bool with_knots, const Execution& execution) {
  // Columns are gathered in groups that fill a cache line of a row-major table of doubles.
  constexpr Index kColumnsPerPass = 8;
  std::vector<ColumnSummary> summaries(features.cols);
  const double cycles_per_column = static_cast<double>(std::ssize(rows)) * (with_knots ? 150 : 30);
  parallel_for_rows(features.cols, cycles_per_column, execution, [&](Index begin, Index end) {
    Values columns[kColumnsPerPass], scratch;
    for (Index first_column = begin; first_column < end; first_column += kColumnsPerPass) {
      const Index count = std::min(kColumnsPerPass, end - first_column);
      for (Index i = 0; i < count; ++i) columns[i].resize(std::ssize(rows));
      for (Index row = 0; row < std::ssize(rows); ++row) {
        for (Index i = 0; i < count; ++i) columns[i][row] = features(rows[row], first_column + i);
      }
      for (Index i = 0; i < count; ++i) {
        summaries[first_column + i] = summarize_values(columns[i], with_knots, scratch);
      }
    }
  });
  return summaries;
}

template std::vector<ColumnSummary> summarize_columns(Table<float>, std::span<const std::int64_t>,
                                                      bool, const Execution&);
template std::vector<ColumnSummary> summarize_columns(Table<double>, std::span<const std::int64_t>,
                                                      bool, const Execution&);

}  // namespace labelrank::network
