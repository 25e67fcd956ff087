// Finds the partition of a ranking into tie groups with the maximum gain, by dynamic programming.
//
// Index p is the p-th label of a row's ranking, and a group is a range of indices. Tying two
// indices p < q gains upper[row][p] + lower[row][q]. out[row][p] receives the first index of the
// group that contains p.
#include <vector>

#include "labelrank/rankings.hpp"

namespace labelrank {

void find_best_ties(Matrix<const double> upper, Matrix<const double> lower,
                    Matrix<std::int64_t> out, const Execution& execution) {
  const Index n_labels = out.cols;
  parallel_for_rows(out.rows, 3.0 * n_labels * n_labels, execution, [&](Index begin, Index end) {
    // best_gain[m] is the maximum gain of a partition of the first m indices, and group_begin[m] is
    // the first index of that partition's last group.
    std::vector<double> best_gain(n_labels + 1);
    std::vector<Index> group_begin(n_labels + 1);
    for (Index row = begin; row < end; ++row) {
      for (Index group_end = 1; group_end <= n_labels; ++group_end) {
        best_gain[group_end] = best_gain[group_end - 1];
        group_begin[group_end] = group_end - 1;
        // Extending the last group to `first` pairs that index with each later one in the group.
        double group_gain = 0, lower_sum = 0;
        for (Index first = group_end - 2; first >= 0; --first) {
          lower_sum += lower[row][first + 1];
          group_gain += static_cast<double>(group_end - 1 - first) * upper[row][first] + lower_sum;
          if (best_gain[first] + group_gain > best_gain[group_end]) {
            best_gain[group_end] = best_gain[first] + group_gain;
            group_begin[group_end] = first;
          }
        }
      }
      // Backtrack from the last group to the first.
      for (Index group_end = n_labels; group_end > 0; group_end = group_begin[group_end]) {
        for (Index index = group_begin[group_end]; index < group_end; ++index) {
          out[row][index] = group_begin[group_end];
        }
      }
    }
  });
}

}  // namespace labelrank
