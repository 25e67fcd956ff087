// Python bindings for the validation, conversion, comparison and aggregation of rankings.
//
// Arrays have shape (n_rows, n_labels). In an array of positions, 1 is best, equal values are tied
// and NaN is unknown.
#include "labelrank/rankings.hpp"

#include "execution.hpp"
#include "labelrank/aggregate.hpp"

namespace labelrank::bindings {
namespace {

// Returns a new array with the shape of `input`, written by function(input, out, execution).
template <class Out, class Input, class Function>
Array<Out> transform_rows(Input input, int n_threads, Function function) {
  return compute_matrix<Out>(input.rows, input.cols, n_threads,
                             [&](auto out, auto& execution) { function(input, out, execution); });
}

// Returns (row, label) of the first invalid position, or None. If `whole_rows` is true, a row
// without NaN must also consist of dense, competition or average ranks, or else the label is -1.
std::optional<std::pair<Index, Index>> py_find_invalid_position(
    const StridedArray<double>& position_array, bool whole_rows, int n_threads) {
  const Table<double> positions = as_table("positions", position_array);
  const auto invalid = run_without_gil(n_threads, [&](const Execution& execution) {
    return find_invalid_position(positions, whole_rows, execution);
  });
  if (!invalid) return std::nullopt;
  return std::pair{invalid->row, invalid->label};
}

Array<std::int64_t> py_strict_positions(const Array<double>& scores, int n_threads) {
  return transform_rows<std::int64_t>(as_matrix("scores", scores), n_threads, strict_positions);
}

Array<double> py_dense_positions(const Array<double>& scores, int n_threads) {
  return transform_rows<double>(as_matrix("scores", scores), n_threads, dense_positions);
}

Array<float> py_expected_positions(const StridedArray<double>& positions, int n_threads) {
  return transform_rows<float>(as_table("positions", positions), n_threads, expected_positions);
}

Array<double> py_agreement(const std::string& measure_name, const StridedArray<double>& truth_array,
                           const StridedArray<double>& predicted_array, int n_threads) {
  static const std::map<std::string, Agreement> kMeasures{
      {"kendall_tau", Agreement::kendall_tau},
      {"spearman_rho", Agreement::spearman_rho},
      {"tau_x", Agreement::tau_x},
      {"kendall_distance", Agreement::kendall_distance},
      {"ranking_loss", Agreement::ranking_loss}};
  const Agreement measure = parse_enum("measure", measure_name, kMeasures);
  const Table<double> truth = as_table("truth", truth_array);
  const Table<double> predicted = as_table("predicted", predicted_array);
  check_same_shape("truth", truth, "predicted", predicted);
  return compute_array<double>({truth.rows}, n_threads, [&](double* out, auto& execution) {
    agreement(measure, truth, predicted, std::span(out, truth.rows), execution);
  });
}

Array<double> py_compute_top_k_metric(const std::string& measure_name,
                                      const StridedArray<double>& cost_array,
                                      const StridedArray<double>& predicted_array, Index k,
                                      int n_threads) {
  static const std::map<std::string, TopKMetric> kMeasures{
      {"position_of_best", TopKMetric::position_of_best},
      {"regret", TopKMetric::regret},
      {"ndcg", TopKMetric::ndcg}};
  const TopKMetric measure = parse_enum("measure", measure_name, kMeasures);
  const Table<double> costs = as_table("costs", cost_array);
  const Table<double> predicted = as_table("predicted", predicted_array);
  check_same_shape("costs", costs, "predicted", predicted);
  return compute_array<double>({costs.rows}, n_threads, [&](double* out, auto& execution) {
    compute_top_k_metric(measure, costs, predicted, k, std::span(out, costs.rows), execution);
  });
}

// Partitions each row's indices into the tie groups with the maximum gain, where tying p < q gains
// upper[row][p] + lower[row][q]. Returns the first index of each index's group.
Array<std::int64_t> py_find_best_ties(const Array<double>& upper_array,
                                      const Array<double>& lower_array, int n_threads) {
  const Matrix<const double> upper = as_matrix("upper", upper_array);
  const Matrix<const double> lower = as_matrix("lower", lower_array);
  check_same_shape("upper", upper, "lower", lower);
  return compute_matrix<std::int64_t>(
      upper.rows, upper.cols, n_threads,
      [&](auto out, auto& execution) { find_best_ties(upper, lower, out, execution); });
}

Array<double> py_count_wins(const Array<float>& position_array, const Array<double>& weight_array,
                            int n_threads) {
  const Matrix<const float> positions = as_matrix("positions", position_array);
  const std::span<const double> weights = as_span(weight_array);
  check_length("weights", std::ssize(weights), positions.rows, "row");
  return compute_matrix<double>(
      positions.cols, positions.cols, n_threads,
      [&](auto wins, auto& execution) { count_wins(positions, weights, wins, execution); });
}

std::vector<int> py_solve_kemeny(const Array<double>& win_array) {
  const Matrix<const double> wins = as_matrix("wins", win_array);
  require(wins.rows == wins.cols, "wins must be a square matrix, got shape ", get_shape(wins), ".");
  return run_without_gil(/*n_threads=*/1,
                         [&](const Execution& execution) { return solve_kemeny(wins, execution); });
}

// Returns the log-likelihood and its gradient with respect to the log-worths.
std::pair<double, Array<double>> py_compute_plackett_luce_likelihood(
    const StridedArray<double>& position_array, const Array<double>& weight_array,
    const Array<double>& log_worth_array, int n_threads) {
  const Table<double> positions = as_table("positions", position_array);
  const std::span<const double> weights = as_span(weight_array);
  const std::span<const double> log_worths = as_span(log_worth_array);
  check_length("weights", std::ssize(weights), positions.rows, "row");
  check_length("log_worths", std::ssize(log_worths), positions.cols, "label");
  Array<double> gradient_array(positions.cols);
  const std::span<double> gradient(gradient_array.mutable_data(), positions.cols);
  const double log_likelihood = run_without_gil(n_threads, [&](const Execution& execution) {
    return compute_plackett_luce_likelihood(positions, weights, log_worths, gradient, execution);
  });
  return {log_likelihood, gradient_array};
}

}  // namespace

void bind_rankings(py::module_& module) {
  module.attr("MAX_EXACT_KEMENY_LABELS") = kMaxExactKemenyLabels;
  module.def("find_invalid_position", &py_find_invalid_position, "positions"_a, "whole_rows"_a,
             "n_threads"_a);
  module.def("strict_positions", &py_strict_positions, "scores"_a, "n_threads"_a);
  module.def("dense_positions", &py_dense_positions, "scores"_a, "n_threads"_a);
  module.def("expected_positions", &py_expected_positions, "positions"_a, "n_threads"_a);
  module.def("agreement", &py_agreement, "measure"_a, "truth"_a, "predicted"_a, "n_threads"_a);
  module.def("compute_top_k_metric", &py_compute_top_k_metric, "measure"_a, "costs"_a,
             "predicted"_a, "k"_a, "n_threads"_a);
  module.def("find_best_ties", &py_find_best_ties, "upper"_a, "lower"_a, "n_threads"_a);
  module.def("count_wins", &py_count_wins, "positions"_a, "weights"_a, "n_threads"_a);
  module.def("solve_kemeny", &py_solve_kemeny, "wins"_a);
  module.def("compute_plackett_luce_likelihood", &py_compute_plackett_luce_likelihood,
             "positions"_a, "weights"_a, "log_worths"_a, "n_threads"_a);
}

}  // namespace labelrank::bindings
