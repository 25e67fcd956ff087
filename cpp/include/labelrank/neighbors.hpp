// Local ranking models, each fitted to the nearest neighbors of one query.
//
// In an array of positions, 1 is best, equal values are tied and NaN is unknown. An invalid
// position throws std::invalid_argument. The caller allocates all output arrays.
//
// A center is the most probable ranking of a Mallows model. A worth is a label's positive parameter
// in a Plackett-Luce model, proportional to its probability of ranking first.
#pragma once

#include <cstdint>

#include "labelrank/runtime.hpp"

namespace labelrank::neighbors {

// The neighbors of a set of queries, as views of the caller's arrays.
struct Neighborhoods {
  Table<double> positions;          // (n_rows, n_labels): the training rankings
  Matrix<const std::int64_t> rows;  // (n_queries, n_neighbors): row indices into `positions`
  Matrix<const double> weights;     // (n_queries, n_neighbors): non-negative
};

// Inserts each row's unknown labels so as to minimize the Kendall distance to centers[row], which
// must be a permutation of 1..n_labels. The known labels keep their order and their ties. Writes
// dense positions to `out`. All three arrays have shape (n_rows, n_labels).
void complete_rankings(Table<double> positions, Matrix<const std::int64_t> centers,
                       Matrix<std::int64_t> out, const Execution& execution);

// The largest n_labels for which fit_mallows_centers() runs its final local search.
constexpr int kMaxRefinedLabels = 32;

// Writes each neighborhood's Mallows center to `out`, as strict positions of shape
// (n_queries, n_labels). Starting from the Borda ranking, it alternates between completing the
// neighbors' rankings toward the center and recomputing their Borda ranking, until convergence.
// With at most kMaxRefinedLabels labels, a local search then reduces the reversed observed pairs.
void fit_mallows_centers(const Neighborhoods& neighborhoods, Matrix<std::int64_t> out,
                         const Execution& execution);

// Writes each neighborhood's Plackett-Luce log-worths to `out`, of shape (n_queries, n_labels).
// `prior` is the strength of a Gamma prior on the worths, in units of row weight.
void fit_plackett_luce_worths(const Neighborhoods& neighborhoods, double prior, Matrix<double> out,
                              const Execution& execution);

}  // namespace labelrank::neighbors
