// Validates label positions, and converts scores to strict or dense positions and positions to
// expected positions.
//
// A position is a multiple of 0.5 in [1, n_labels]: 1 is best, equal values are tied and NaN is
// unknown. Strict positions have no ties, and dense positions are consecutive integers with ties.
// The expected position of a label in a complete ranking is its average rank among the m known
// labels, times (n_labels + 1) / (m + 1).
#include <mutex>
#include <numeric>
#include <utility>

#include "labelrank/rankings.hpp"
#include "rankings/position_histogram.hpp"

namespace labelrank {
namespace {

// Up to this number of labels, a branchless comparison of all pairs is faster than sorting.
constexpr Index kMaxQuadraticLabels = 64;

// Returns whether the positions in `histogram` are dense ranks (1, 1, 2), competition ranks
// (1, 1, 3) or average ranks (1.5, 1.5, 3). A bin is twice its position.
bool has_standard_numbering(const PositionHistogram& histogram) {
  bool is_dense = true, is_competition = true, is_average = true;
  for (int bin = 0, n_groups = 0; bin < histogram.n_bins(); ++bin) {
    if (histogram.get_count(bin) == 0) continue;
    is_dense &= bin == 2 * ++n_groups;
    is_competition &= bin == 2 * (histogram.get_offset(bin) + 1);
    is_average &= bin == 2 * histogram.get_average_rank(bin);
  }
  return is_dense || is_competition || is_average;
}

// Returns the first invalid value of `row`. If `histogram` is not null, it is used as scratch space
// to also apply has_standard_numbering() to a row without NaN. A failure of that check has the
// label -1.
std::optional<InvalidPosition> find_invalid_position_in_row(Table<double> positions, Index row,
                                                            PositionHistogram* histogram) {
  for (Index label = 0; label < positions.cols; ++label) {
    const double value = positions(row, label);
    if (!is_valid_position(value, positions.cols) && !std::isnan(value)) {
      return InvalidPosition{row, label};
    }
  }
  if (histogram) {
    histogram->count_row(positions, row);
    if (histogram->n_known() == positions.cols && !has_standard_numbering(*histogram)) {
      return InvalidPosition{row, -1};
    }
  }
  return std::nullopt;
}

// Implements rank_scores() by counting the labels that precede each label, in O(n_labels^2) time
// per row. Processes two rows at a time, one per SIMD lane.
void rank_by_counting(Matrix<const double> scores, Matrix<std::int64_t> out) {
  using Double2 = double __attribute__((vector_size(16)));
  using Int2 = decltype(Double2{} < Double2{});  // a true comparison is -1
  Double2 values[kMaxQuadraticLabels];
  Int2 positions[kMaxQuadraticLabels];
  for (Index row = 0; row < scores.rows; row += 2) {
    const Index second_row = std::min(row + 1, scores.rows - 1);
    for (Index i = 0; i < scores.cols; ++i) {
      values[i] = Double2{scores[row][i], scores[second_row][i]};
      positions[i] = -(values[i] == values[i]);  // 1, or 0 for NaN
    }
    for (Index i = 0; i < scores.cols; ++i) {
      Int2 position = positions[i];
      for (Index j = i + 1; j < scores.cols; ++j) {
        position -= values[j] > values[i];
        positions[j] -= values[j] <= values[i];
      }
      out[row][i] = position[0];
      out[second_row][i] = position[1];
    }
  }
}

// Implements rank_scores() by bucket sort. The range of a row's scores is divided into n buckets of
// equal width, highest first, so that most buckets hold few scores. Bucket n holds the NaN scores.
void rank_by_bucket_sort(Matrix<const double> scores, Matrix<std::int64_t> out) {
  const Index n = scores.cols;
  std::vector<std::pair<double, Index>> sorted_labels(n);
  std::vector<Index> bucket_ends(n + 1);
  for (Index row = 0; row < scores.rows; ++row) {
    const std::span<const double> values(scores[row], n);
    double min_score = INFINITY, max_score = -INFINITY;
    for (const double value : values) {
      min_score = std::min(min_score, value);
      max_score = std::max(max_score, value);
    }
    const double scale = static_cast<double>(n - 1) / (max_score - min_score);
    const bool has_finite_range = std::isfinite(scale) && scale > 0;
    const auto get_bucket = [&](double value) {
      return std::isnan(value)  ? n
             : has_finite_range ? static_cast<Index>((max_score - value) * scale)
                                : 0;
    };
    std::fill(bucket_ends.begin(), bucket_ends.end(), 0);
    // out[row] temporarily holds each label's bucket. The scan turns the bucket sizes into start
    // offsets, and inserting the labels advances those to the end offsets.
    for (Index label = 0; label < n; ++label) {
      ++bucket_ends[out[row][label] = get_bucket(values[label])];
    }
    std::exclusive_scan(bucket_ends.begin(), bucket_ends.end(), bucket_ends.begin(), Index{0});
    for (Index label = 0; label < n; ++label) {
      sorted_labels[bucket_ends[std::exchange(out[row][label], 0)]++] = {-values[label], label};
    }
    for (Index i = 0, begin = 0; i < n; begin = bucket_ends[i++]) {
      if (bucket_ends[i] - begin > 1) {
        std::sort(sorted_labels.begin() + begin, sorted_labels.begin() + bucket_ends[i]);
      }
    }
    for (Index i = 0; i < bucket_ends[n - 1]; ++i) out[row][sorted_labels[i].second] = i + 1;
  }
}

// Writes strict positions to `out`, with 1 for the highest score and 0 for NaN. Equal scores are
// ordered by column index. `scores` is row-major, with the shape of `out`.
void rank_scores(const double* scores, Matrix<std::int64_t> out) {
  const auto rank_rows = out.cols <= kMaxQuadraticLabels ? rank_by_counting : rank_by_bucket_sort;
  rank_rows({scores, out.rows, out.cols}, out);
}

}  // namespace

std::optional<InvalidPosition> find_invalid_position(Table<double> positions, bool whole_rows,
                                                     const Execution& execution) {
  std::optional<InvalidPosition> first_invalid;
  std::mutex mutex;
  parallel_for_rows(positions.rows, 10.0 * positions.cols, execution, [&](Index begin, Index end) {
    PositionHistogram histogram(positions.cols);
    for (Index row = begin; row < end; ++row) {
      if (const auto invalid =
              find_invalid_position_in_row(positions, row, whole_rows ? &histogram : nullptr)) {
        const std::lock_guard lock(mutex);
        if (!first_invalid || row < first_invalid->row) first_invalid = invalid;
        return;
      }
    }
  });
  return first_invalid;
}

void strict_positions(Matrix<const double> scores, Matrix<std::int64_t> out,
                      const Execution& execution) {
  parallel_for_rows(scores.rows, 30.0 * scores.cols, execution, [&](Index begin, Index end) {
    rank_scores(scores[begin], {out[begin], end - begin, out.cols});
    if (std::find(out[begin], out[end], 0) != out[end]) {
      throw std::invalid_argument(
          "scores must not contain NaN, because NaN has no strict position.");
    }
  });
}

void dense_positions(Matrix<const double> scores, Matrix<double> out, const Execution& execution) {
  parallel_for_rows(scores.rows, 30.0 * scores.cols, execution, [&](Index begin, Index end) {
    std::vector<std::int64_t> strict_buffer((end - begin) * scores.cols);
    rank_scores(scores[begin], {strict_buffer.data(), end - begin, scores.cols});
    // The label at each strict position. Element 0 receives the labels with NaN, and is never read.
    std::vector<Index> sorted_labels(scores.cols + 1);
    const std::int64_t* position = strict_buffer.data();
    for (Index row = begin; row < end; ++row) {
      Index n_known = 0;
      for (Index label = 0; label < scores.cols; ++label, ++position) {
        sorted_labels[*position] = label;
        n_known += *position > 0;
        out[row][label] = NAN;
      }
      double dense_position = 0, previous_score = NAN;
      for (Index i = 1; i <= n_known; ++i) {
        const double score = scores[row][sorted_labels[i]];
        dense_position += score != previous_score;
        previous_score = score;
        out[row][sorted_labels[i]] = dense_position;
      }
    }
  });
}

void expected_positions(Table<double> positions, Matrix<float> out, const Execution& execution) {
  parallel_for_rows(positions.rows, 20.0 * positions.cols, execution, [&](Index begin, Index end) {
    PositionHistogram histogram(positions.cols);
    for (Index row = begin; row < end; ++row) {
      histogram.count_row(positions, row);
      const double scale = (positions.cols + 1.0) / (histogram.n_known() + 1.0);
      for (Index label = 0; label < positions.cols; ++label) {
        const double value = positions(row, label);
        out[row][label] = static_cast<float>(
            std::isnan(value) ? value
                              : scale * histogram.get_average_rank(histogram.get_bin(value)));
      }
    }
  });
}

}  // namespace labelrank
