// Row-wise validation, conversion and comparison of rankings.
//
// Arrays have shape (n_rows, n_labels) unless stated otherwise, and the caller allocates `out`. A
// position is a multiple of 0.5 in [1, n_labels]: 1 is best, equal values are tied and NaN is
// unknown. Functions that sort positions throw std::invalid_argument on any other value.
#pragma once

#include <cstdint>
#include <optional>

#include "labelrank/runtime.hpp"

namespace labelrank {

// The location of a validation error.
struct InvalidPosition {
  Index row;
  Index label;  // -1 if each value is a valid position, but the row is not a valid ranking
};

// Returns the first value that is neither a position nor NaN, or std::nullopt if there is none. If
// `whole_rows` is true, a row without NaN must also consist of dense, competition or average ranks.
std::optional<InvalidPosition> find_invalid_position(Table<double> positions, bool whole_rows,
                                                     const Execution& execution);

// Converts each row of `scores` to a permutation of 1..n_labels, with 1 for the highest score.
// Equal scores are ordered by column index. Throws std::invalid_argument if a score is NaN.
void strict_positions(Matrix<const double> scores, Matrix<std::int64_t> out,
                      const Execution& execution);

// Converts each row of `scores` to dense ranks, with 1 for the highest score: equal scores get one
// position, and positions are consecutive. A NaN score gives a NaN position.
void dense_positions(Matrix<const double> scores, Matrix<double> out, const Execution& execution);

// Writes each known label's expected position in a complete ranking: its average rank among the m
// known labels, times (n_labels + 1) / (m + 1). The result depends only on the order of the row's
// positions, not on their numbering. NaN stays NaN.
void expected_positions(Table<double> positions, Matrix<float> out, const Execution& execution);

// Partitions the indices [0, n_labels) of each row into consecutive tie groups with the maximum
// total gain, where two indices p < q in one group gain upper[row][p] + lower[row][q]. Sets
// out[row][p] to the first index of the group that contains p. Takes O(n_labels^2) time per row.
void find_best_ties(Matrix<const double> upper, Matrix<const double> lower,
                    Matrix<std::int64_t> out, const Execution& execution);

// Metrics that compare two rankings over the labels that are known in both. tau_x is Emond and
// Mason's extension of Kendall's tau to rankings with ties.
enum class Agreement { kendall_tau, spearman_rho, tau_x, kendall_distance, ranking_loss };

// Writes `measure` for each row to `out`, which has n_rows values, or NaN where it is undefined.
// Takes O(n_labels * log(n_labels)) time per row.
void agreement(Agreement measure, Table<double> truth, Table<double> predicted,
               std::span<double> out, const Execution& execution);

// Metrics of the top of a predicted ranking, given a cost per label. A lower cost is better.
enum class TopKMetric {
  position_of_best,  // the predicted rank of the first label with the minimum cost; ignores k
  regret,            // the minimum cost among the top k labels, minus the overall minimum
  ndcg,              // normalized discounted cumulative gain at k; the costs must be positions
};

// Writes `measure` for each row to `out`, which has n_rows values, or NaN where it is undefined.
// Labels that are NaN in either array are ignored. Labels tied in `predicted` are ordered by
// descending cost, so a tie never improves the metric.
void compute_top_k_metric(TopKMetric measure, Table<double> costs, Table<double> predicted, Index k,
                          std::span<double> out, const Execution& execution);

}  // namespace labelrank
