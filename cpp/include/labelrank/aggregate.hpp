// Rank aggregation: pairwise win counts, the Kemeny ranking and the Plackett-Luce likelihood.
//
// `positions` has shape (n_rows, n_labels). Position 1 is best, equal values are tied and NaN is
// unknown. The caller allocates all output arrays.
#pragma once

#include <vector>

#include "labelrank/runtime.hpp"

namespace labelrank {

// Sets wins[i][j] to the total weight of the rows that rank label i before label j. A tie adds half
// of the row's weight to each order. `weights` has n_rows values, and `wins` has shape
// (n_labels, n_labels).
void count_wins(Matrix<const float> positions, std::span<const double> weights, Matrix<double> wins,
                const Execution& execution);

// The exact solver takes O(n * 2^n) time for n labels, which limits n.
constexpr int kMaxExactKemenyLabels = 20;

// Returns the label indices, best first, in the order that minimizes the total weight of reversed
// wins. `wins` is a square matrix as written by count_wins(). Each strongly connected component of
// the majority graph is solved separately: exactly if it has at most kMaxExactKemenyLabels labels,
// and otherwise by the local search of improve_order().
std::vector<int> solve_kemeny(Matrix<const double> wins, const Execution& execution);

// Improves `order`, a list of distinct indices into the square matrix `wins`, in place. Each step
// moves one label to the position that minimizes the weight of reversed wins. Returns at a local
// optimum, or early if `cancelled` is set.
void improve_order(Matrix<const double> wins, std::vector<int>& order,
                   const std::atomic<bool>& cancelled);

// Returns the weighted Plackett-Luce log-likelihood of the known labels, and writes its gradient
// with respect to `log_worths` to `gradient`. Both have n_labels values, and `weights` has n_rows.
// Ties use Breslow's approximation: each label of a tie group is drawn from that group and all
// later ones. The last group of a row contributes no draw.
double compute_plackett_luce_likelihood(Table<double> positions, std::span<const double> weights,
                                        std::span<const double> log_worths,
                                        std::span<double> gradient, const Execution& execution);

}  // namespace labelrank
