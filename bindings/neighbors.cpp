// Python bindings for ranking completion and the local models of nearest neighbors.
//
// Completion inserts a ranking's unknown labels so as to minimize the Kendall distance to its row
// of `centers`. A local model is a Mallows or Plackett-Luce model of one query's neighbors.
#include "labelrank/neighbors.hpp"

#include "execution.hpp"

namespace labelrank::bindings {
namespace {

using namespace neighbors;

// `positions` holds the training rankings. `rows` and `weights` have shape (n_queries,
// n_neighbors), and hold each neighbor's row index in `positions` and its weight.
Neighborhoods as_neighborhoods(const StridedArray<double>& positions,
                               const Array<std::int64_t>& rows, const Array<double>& weights) {
  const Neighborhoods neighborhoods{as_table("positions", positions), as_matrix("rows", rows),
                                    as_matrix("weights", weights)};
  check_same_shape("weights", neighborhoods.weights, "rows", neighborhoods.rows);
  check_indices("rows", as_span(rows), neighborhoods.positions.rows);
  check_weights(as_span(weights), /*limit=*/1e100);
  return neighborhoods;
}

Array<std::int64_t> py_complete_rankings(const StridedArray<double>& position_array,
                                         const Array<std::int64_t>& center_array, int n_threads) {
  const Table<double> positions = as_table("positions", position_array);
  const Matrix<const std::int64_t> centers = as_matrix("centers", center_array);
  check_same_shape("positions", positions, "centers", centers);
  return compute_matrix<std::int64_t>(
      positions.rows, positions.cols, n_threads,
      [&](auto out, auto& execution) { complete_rankings(positions, centers, out, execution); });
}

Array<std::int64_t> py_fit_mallows_centers(const StridedArray<double>& positions,
                                           const Array<std::int64_t>& rows,
                                           const Array<double>& weights, int n_threads) {
  const Neighborhoods neighborhoods = as_neighborhoods(positions, rows, weights);
  return compute_matrix<std::int64_t>(
      neighborhoods.rows.rows, neighborhoods.positions.cols, n_threads,
      [&](auto out, auto& execution) { fit_mallows_centers(neighborhoods, out, execution); });
}

Array<double> py_fit_plackett_luce_worths(const StridedArray<double>& positions,
                                          const Array<std::int64_t>& rows,
                                          const Array<double>& weights, double prior,
                                          int n_threads) {
  const Neighborhoods neighborhoods = as_neighborhoods(positions, rows, weights);
  return compute_matrix<double>(neighborhoods.rows.rows, neighborhoods.positions.cols, n_threads,
                                [&](auto out, auto& execution) {
                                  fit_plackett_luce_worths(neighborhoods, prior, out, execution);
                                });
}

}  // namespace

void bind_neighbors(py::module_& module) {
  module.def("complete_rankings", &py_complete_rankings, "positions"_a, "centers"_a, "n_threads"_a);
  module.def("fit_mallows_centers", &py_fit_mallows_centers, "positions"_a, "rows"_a, "weights"_a,
             "n_threads"_a);
  module.def("fit_plackett_luce_worths", &py_fit_plackett_luce_worths, "positions"_a, "rows"_a,
             "weights"_a, "prior"_a, "n_threads"_a);
}

}  // namespace labelrank::bindings
