// Counts the weighted pairwise wins of a table of rankings.
//
// wins[i][j] is the total weight of the rows in which label i has a lower position than label j. A
// tie adds half of the row's weight, and a NaN position adds nothing.
#include <algorithm>
#include <cmath>

#include "labelrank/aggregate.hpp"

namespace labelrank {

void count_wins(Matrix<const float> positions, std::span<const double> weights, Matrix<double> wins,
                const Execution& execution) {
  // Each task computes a few rows of `wins` from all rankings, so the order of summation does not
  // depend on the thread count.
  const Index n_labels = positions.cols;
  const Index labels_per_task = std::clamp<Index>(n_labels / 4, 1, 16);
  const Index n_tasks = (n_labels + labels_per_task - 1) / labels_per_task;
  run_tasks(n_tasks, execution, [&](Index task_index, const std::atomic<bool>& cancelled) {
    const Index first_label = task_index * labels_per_task;
    const Index label_count = std::min(labels_per_task, n_labels - first_label);
    std::vector<double> sums(label_count * n_labels);
    for (Index row = 0; row < positions.rows && !cancelled; ++row) {
      const float* row_positions = positions[row];
      const double half_weight = 0.5 * weights[row];
      for (Index i = 0; i < label_count; ++i) {
        const float position = row_positions[first_label + i];
        if (std::isnan(position)) continue;
        double* label_sums = &sums[i * n_labels];
        // The two comparisons add up to 2 for a win, 1 for a tie, and 0 for a loss or NaN.
        for (Index j = 0; j < n_labels; ++j) {
          label_sums[j] +=
              half_weight * ((position < row_positions[j]) + (position <= row_positions[j]));
        }
      }
    }
    std::copy(sums.begin(), sums.end(), wins[first_label]);
    for (Index i = first_label; i < first_label + label_count; ++i) wins[i][i] = 0;
  });
}

}  // namespace labelrank
