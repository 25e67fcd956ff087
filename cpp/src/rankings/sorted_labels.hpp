// A ranking represented as a sorted list of label indices instead of a position per label.
#pragma once

#include "rankings/position_histogram.hpp"

namespace labelrank {

// The known labels of one row, best first, in groups of tied labels. Group i consists of the
// elements [group_offsets[i], group_offsets[i + 1]) of `labels`, by ascending label index.
struct SortedLabels {
  std::vector<int> labels;
  std::vector<int> group_offsets;  // (n_groups() + 1)

  int n_groups() const { return static_cast<int>(group_offsets.size()) - 1; }
  std::span<const int> get_group(int i) const {
    return std::span(&labels[group_offsets[i]], group_offsets[i + 1] - group_offsets[i]);
  }

  // Replaces the contents with `row` of `positions`. `histogram` is used as scratch space.
  void load_row(Table<double> positions, Index row, PositionHistogram& histogram) {
    histogram.count_row(positions, row);
    labels.resize(histogram.n_known());
    group_offsets.clear();
    for (int bin = 0; bin < histogram.n_bins(); ++bin) {
      if (histogram.get_count(bin) > 0) group_offsets.push_back(histogram.get_offset(bin));
    }
    group_offsets.push_back(histogram.n_known());
    for (int label = 0; label < positions.cols; ++label) {
      const double position = positions(row, label);
      if (!std::isnan(position)) {
        labels[histogram.next_sorted_index(histogram.get_bin(position))] = label;
      }
    }
  }
};

}  // namespace labelrank
