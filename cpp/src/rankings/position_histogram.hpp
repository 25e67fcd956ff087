// Counting sort of the label positions of one ranking. A position is a multiple of 0.5 in
// [1, n_labels], so a histogram with one bin per possible position sorts a row in linear time.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <vector>

#include "labelrank/matrix.hpp"

namespace labelrank {

inline bool is_valid_position(double value, Index n_labels) {
  return value >= 1 && value <= static_cast<double>(n_labels) &&
         static_cast<int>(2 * value) == 2 * value;
}

[[noreturn, gnu::cold]] inline void throw_invalid_position(double value, Index n_labels) {
  char message[128];
  std::snprintf(message, sizeof message,
                "A position must be a multiple of 0.5 in [1, %td], got %g.", n_labels, value);
  throw std::invalid_argument(message);
}

// The number of labels at each position of one row. The bin of a position is 2 * position.
//
// To fill the histogram, call count_row(), or call clear(), add_label() for each label, and
// compute_offsets().
class PositionHistogram {
 public:
  explicit PositionHistogram(Index n_labels)
      : n_labels_(n_labels), counts_(2 * n_labels + 1), offsets_(2 * n_labels + 1) {}

  // Throws std::invalid_argument if `position` is not valid.
  int get_bin(double position) const {
    if (!is_valid_position(position, n_labels_)) throw_invalid_position(position, n_labels_);
    return static_cast<int>(2 * position);
  }

  void clear() { std::fill(counts_.begin(), counts_.end(), 0); }
  void add_label(int bin) { ++counts_[bin]; }

  // Computes the exclusive prefix sums of the counts, and their total.
  void compute_offsets() {
    int total = 0;
    for (std::size_t bin = 0; bin < counts_.size(); ++bin) {
      offsets_[bin] = total;
      total += counts_[bin];
    }
    n_known_ = total;
  }

  // Replaces the contents with the positions in `row` that are not NaN.
  void count_row(Table<double> positions, Index row) {
    clear();
    for (Index label = 0; label < positions.cols; ++label) {
      if (!std::isnan(positions(row, label))) add_label(get_bin(positions(row, label)));
    }
    compute_offsets();
  }

  int n_bins() const { return static_cast<int>(counts_.size()); }
  // Returns the number of labels in all bins.
  int n_known() const { return n_known_; }
  int get_count(int bin) const { return counts_[bin]; }
  // Returns the number of labels in lower bins, which is the first sorted index of `bin`.
  int get_offset(int bin) const { return offsets_[bin]; }
  // Returns the mean of the 1-based ranks of the labels in `bin`.
  double get_average_rank(int bin) const { return offsets_[bin] + 0.5 * (counts_[bin] + 1); }

  // Returns the sorted index of the next label of `bin`. This increments the bin's offset, so
  // get_offset() and get_average_rank() are invalid until the histogram is filled again.
  int next_sorted_index(int bin) { return offsets_[bin]++; }

 private:
  Index n_labels_;
  std::vector<int> counts_, offsets_;
  int n_known_ = 0;
};

}  // namespace labelrank
