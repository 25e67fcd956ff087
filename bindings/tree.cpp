// Python bindings for growing decision trees, shrinking their margins and predicting with them.
// Python stores a forest as three arrays: the concatenated nodes, their margins, and the index of
// each tree's root.
//
// A ranking is encoded as one outcome (win, tie, loss or unknown) per comparison, such as "label i
// precedes label j". A node's margins are the weighted means of its rows' known outcomes.
#include "labelrank/tree.hpp"

#include <algorithm>

#include "converters.hpp"
#include "execution.hpp"

namespace labelrank::bindings {
namespace {

using namespace tree;

// Prediction sums one 16-bit margin per tree in a 32-bit integer, which must not overflow.
constexpr Index kMaxTrees = INT32_MAX / -INT16_MIN;
// The maximum length of Settings::thetas, the lookup table of Mallows concentrations.
constexpr Index kMaxThetas = 4096;

// Returns the training subset of each tree: tree t trains on a row if in_bag_mask[t][groups[row]].
Bags as_bags(const Array<std::uint8_t>& groups, const Array<std::uint8_t>& in_bag_mask,
             Index n_rows) {
  const Bags bags{as_span(groups), as_matrix("in_bag_mask", in_bag_mask)};
  check_length("groups", std::ssize(bags.groups), n_rows, "row");
  check_indices("groups", bags.groups, bags.in_bag_mask.cols);
  return bags;
}

// The indices inside the nodes are not checked here, but during traversal.
Forest as_forest(const Array<Node>& nodes, const Array<Outcome>& margins,
                 const Array<std::int64_t>& roots) {
  const Forest forest{as_span(nodes), as_matrix("margins", margins), as_span(roots)};
  const Index n_nodes = std::ssize(forest.nodes);
  check_range("len(nodes)", n_nodes, 1, INT32_MAX);
  check_length("margins", forest.margins.rows, n_nodes, "node");
  check_range("len(roots)", std::ssize(forest.roots), 1, kMaxTrees);
  require(forest.roots[0] == 0, "roots[0] must be 0, got ", forest.roots[0], ".");
  for (Index i = 1; i < std::ssize(forest.roots); ++i) {
    require(forest.roots[i] > forest.roots[i - 1], "roots must be strictly increasing, got ",
            forest.roots[i], " after ", forest.roots[i - 1], ".");
  }
  check_indices("roots", forest.roots, n_nodes);
  return forest;
}

// Reads the attributes of the Python object `record`. The result views `thetas`, which must outlive
// it.
Settings read_tree_settings(py::handle record, const Array<float>& thetas) {
  static const std::map<std::string, Criterion> kCriteria{{"mallows", Criterion::mallows},
                                                          {"pairs", Criterion::pair_entropy},
                                                          {"rankings", Criterion::ranking_entropy},
                                                          {"gini", Criterion::pair_gini}};
  Settings settings;
  settings.criterion =
      parse_enum("criterion", record.attr("criterion").cast<std::string>(), kCriteria);
  settings.thetas = as_span(thetas);
  read_attribute(record, "random_thresholds", settings.random_thresholds);
  read_attribute(record, "max_depth", settings.max_depth);
  read_positive_attribute(record, "min_leaf_rows", settings.min_leaf_rows);
  read_attribute(record, "min_split_rows", settings.min_split_rows);
  read_positive_attribute(record, "max_pairs", settings.max_pairs);
  read_positive_attribute(record, "prior_weight", settings.prior_weight);
  read_attribute(record, "seed", settings.seed);
  if (settings.criterion == Criterion::mallows) {
    check_range("len(thetas)", thetas.size(), 2, kMaxThetas);
  }
  require(
      settings.criterion != Criterion::ranking_entropy || !settings.random_thresholds,
      "random_thresholds=True requires criterion 'mallows', 'pairs' or 'gini', got 'rankings'.");
  return settings;
}

// Returns the arrays (nodes, margins, roots), with child indices offset by their tree's root. Frees
// each element of `trees` once it is copied, to limit peak memory.
py::tuple concatenate_trees(std::vector<Tree>& trees, Index n_margins, int n_threads) {
  const auto n_trees = std::ssize(trees);
  Array<std::int64_t> root_array(n_trees);
  std::int64_t* roots = root_array.mutable_data();
  Index n_nodes = 0;
  for (Index i = 0; i < n_trees; ++i) {
    roots[i] = n_nodes;
    n_nodes += std::ssize(trees[i].nodes);
  }
  require(n_nodes <= INT32_MAX, "The trees must have at most ", INT32_MAX, " nodes in total, got ",
          n_nodes, ". Increase min_samples_leaf.");
  Array<Node> node_array(n_nodes);
  Array<Outcome> margin_array({n_nodes, n_margins});
  Node* nodes = node_array.mutable_data();
  const Matrix<Outcome> margins = as_mutable_matrix(margin_array);
  const auto copy_trees = [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      const Tree tree = std::move(trees[i]);
      std::copy(tree.margins.begin(), tree.margins.end(), margins[roots[i]]);
      std::transform(tree.nodes.begin(), tree.nodes.end(), nodes + roots[i], [&](Node node) {
        // A leaf keeps left == 0.
        node.left += node.left ? static_cast<std::int32_t>(roots[i]) : 0;
        return node;
      });
    }
  };
  const double cycles_per_tree = (20.0 + n_margins) * n_nodes / std::max<Index>(n_trees, 1);
  run_without_gil(n_threads, [&](const Execution& execution) {
    parallel_for_rows(n_trees, cycles_per_tree, execution, copy_trees);
  });
  return py::make_tuple(node_array, margin_array, root_array);
}

// Splits are scored on the first `n_pairs` columns of `outcomes`, and nodes store the margins of
// the columns from `first_margin` on.
py::tuple py_grow_trees(const StridedArray<double>& features, const Array<Outcome>& outcomes,
                        const Array<float>& weights, Index n_pairs, Index first_margin,
                        const py::object& settings_record, const Array<std::uint8_t>& groups,
                        const Array<std::uint8_t>& in_bag_mask, int n_threads) {
  const TrainingSet training_set{as_table("features", features), as_matrix("outcomes", outcomes),
                                 as_span(weights), n_pairs, first_margin};
  const Index n_rows = training_set.features.rows, n_comparisons = training_set.outcomes.cols;
  require(training_set.outcomes.rows == n_rows,
          "features and outcomes must have the same number of rows, got ", n_rows, " and ",
          training_set.outcomes.rows, ".");
  check_length("weights", std::ssize(training_set.weights), n_rows, "row");
  check_range("features.shape[0]", n_rows, 1, INT32_MAX / 2);
  check_positive("features.shape[1]", training_set.features.cols);
  check_range("n_pairs", n_pairs, 1, n_comparisons);
  check_range("first_margin", first_margin, 0, n_comparisons - 1);
  check_weights(training_set.weights, /*limit=*/1e9f);
  const Array<float> thetas(settings_record.attr("thetas"));
  const Settings settings = read_tree_settings(settings_record, thetas);
  const Bags bags = as_bags(groups, in_bag_mask, n_rows);
  std::vector<Tree> trees = run_without_gil(n_threads, [&](const Execution& execution) {
    return grow_trees(training_set, settings, bags, execution);
  });
  return concatenate_trees(trees, n_comparisons - first_margin, n_threads);
}

void py_shrink_trees(const Array<Node>& nodes, const Array<Outcome>& margins,
                     const Array<std::int64_t>& roots, float strength, const py::object& out_object,
                     int n_threads) {
  const Forest forest = as_forest(nodes, margins, roots);
  Array<Outcome> out_array = as_output_array<Outcome>("out", out_object);
  check_same_shape("out", as_matrix("out", out_array), "margins", forest.margins);
  const Matrix<Outcome> out = as_mutable_matrix(out_array);
  run_without_gil(n_threads, [&](const Execution& execution) {
    shrink_trees(forest, strength, out, execution);
  });
}

// The arrays (groups, in_bag_mask) of a Bags.
using BagArrays = std::pair<Array<std::uint8_t>, Array<std::uint8_t>>;

// If `bag_arrays` is not None, the prediction is out-of-bag.
Array<float> py_predict_margins(const Array<Node>& nodes, const Array<Outcome>& margins,
                                const Array<std::int64_t>& roots, const py::array& feature_array,
                                const std::optional<BagArrays>& bag_arrays, int n_threads) {
  const Forest forest = as_forest(nodes, margins, roots);
  return dispatch_feature_type(feature_array, [&](auto features) {
    Bags bags;
    if (bag_arrays) {
      bags = as_bags(bag_arrays->first, bag_arrays->second, features.rows);
      check_length("in_bag_mask", bags.in_bag_mask.rows, std::ssize(forest.roots), "tree");
    }
    return compute_matrix<float>(
        features.rows, forest.margins.cols, n_threads, [&](auto out, auto& execution) {
          predict_margins(forest, features, bag_arrays ? &bags : nullptr, out, execution);
        });
  });
}

}  // namespace

void bind_tree(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Node, threshold, feature, left, weight, missing_left);
  module.attr("WIN") = kWin;
  module.attr("UNKNOWN") = kUnknown;
  module.def("grow_trees", &py_grow_trees, "features"_a, "outcomes"_a, "weights"_a, "n_pairs"_a,
             "first_margin"_a, "settings"_a, "groups"_a, "in_bag_mask"_a, "n_threads"_a);
  module.def("shrink_trees", &py_shrink_trees, "nodes"_a, "margins"_a, "roots"_a, "strength"_a,
             "out"_a, "n_threads"_a);
  module.def("predict_margins", &py_predict_margins, "nodes"_a, "margins"_a, "roots"_a,
             "features"_a, "bags"_a, "n_threads"_a);
}

}  // namespace labelrank::bindings
