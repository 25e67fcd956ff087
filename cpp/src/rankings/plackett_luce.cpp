// The Plackett-Luce log-likelihood of a table of rankings, and its gradient.
//
// The model draws labels best first, each with a probability proportional to its worth among the
// remaining labels. A label's exposure is the sum of 1 / remaining worth over the draws in which it
// is a candidate. The gradient is with respect to the logarithms of the worths.
#include "rankings/plackett_luce.hpp"

#include "labelrank/aggregate.hpp"

namespace labelrank {
namespace {

// Adds the gradient of the rows in [begin, end) to the first n_labels elements of `sums`, and their
// log-likelihood to the last element.
void accumulate_rows(Table<double> positions, std::span<const double> weights,
                     std::span<const double> log_worths, const std::vector<double>& worths,
                     Index begin, Index end, std::vector<double>& sums) {
  PositionHistogram histogram(positions.cols);
  SortedLabels ranking;
  std::vector<double> remaining_worths(positions.cols);
  for (Index row = begin; row < end; ++row) {
    ranking.load_row(positions, row, histogram);
    const auto add_term = [&](int label, int group, bool is_drawn, double exposure) {
      if (is_drawn) {
        sums.back() += weights[row] * (log_worths[label] - std::log(remaining_worths[group]));
      }
      sums[label] += weights[row] * (is_drawn - worths[label] * exposure);
    };
    for_each_plackett_luce_term(ranking, worths.data(), remaining_worths.data(), add_term);
  }
}

}  // namespace

double compute_plackett_luce_likelihood(Table<double> positions, std::span<const double> weights,
                                        std::span<const double> log_worths,
                                        std::span<double> gradient, const Execution& execution) {
  std::vector<double> worths;
  for (const double log_worth : log_worths) worths.push_back(std::exp(log_worth));

  // The blocks depend only on the shape of `positions`, and their sums are added in order, so the
  // result does not depend on the thread count.
  const Index block_rows = 100000 / (positions.cols + 1) + 64;
  std::vector<std::vector<double>> block_sums((positions.rows + block_rows - 1) / block_rows);
  run_tasks(std::ssize(block_sums), execution, [&](Index block, const std::atomic<bool>&) {
    block_sums[block].resize(positions.cols + 1);
    accumulate_rows(positions, weights, log_worths, worths, block * block_rows,
                    std::min(positions.rows, (block + 1) * block_rows), block_sums[block]);
  });

  double log_likelihood = 0;
  std::fill(gradient.begin(), gradient.end(), 0.0);
  for (const std::vector<double>& sums : block_sums) {
    for (Index label = 0; label < std::ssize(gradient); ++label) gradient[label] += sums[label];
    log_likelihood += sums.back();
  }
  return log_likelihood;
}

}  // namespace labelrank
