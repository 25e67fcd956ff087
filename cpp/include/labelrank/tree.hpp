// Decision trees and forests for label ranking.
//
// A ranking is encoded as one outcome per comparison, such as "label i precedes label j". A node
// stores margins: the weighted mean of its rows' known outcomes for each comparison.
#pragma once

#include <cstdint>
#include <vector>

#include "labelrank/runtime.hpp"

namespace labelrank::tree {

// An outcome or margin in fixed point: kWin is a win, 0 a tie and -kWin a loss. An outcome may also
// be kUnknown.
using Outcome = std::int16_t;
constexpr Outcome kWin = 1 << 14, kUnknown = INT16_MIN;

// One node of a tree. Children are stored after their parent.
struct Node {
  double threshold;           // rows with a feature value <= threshold go to the left child
  std::int32_t feature;       // the column that the split tests
  std::int32_t left;          // the index of the left child, or 0 in a leaf; the right is left + 1
  float weight;               // the total weight of the node's training rows
  std::int32_t missing_left;  // nonzero if rows with NaN go to the left child
};

// The score that a split maximizes.
enum class Criterion {
  mallows,          // the weighted mean of the children's Mallows concentration, theta
  pair_entropy,     // the information gain, summed over label pairs
  ranking_entropy,  // the information gain, with each distinct complete ranking as a class
  pair_gini,        // the decrease in Gini impurity, summed over label pairs
};

// The hyperparameters of grow_trees().
struct Settings {
  Criterion criterion = Criterion::pair_entropy;
  // Evaluate one random threshold per feature instead of all. Not for Criterion::ranking_entropy.
  bool random_thresholds = false;
  int max_depth = INT32_MAX;
  int min_leaf_rows = 1;   // must be positive
  int min_split_rows = 2;  // a node with fewer rows becomes a leaf
  // If a node's rows disagree on more pairs than this, its splits are scored on a random subset.
  int max_pairs = INT32_MAX;
  // For Criterion::mallows, a lookup table with at least 2 entries: thetas[i] is the concentration
  // at which the expected fraction of reversed pairs is (i / (thetas.size() - 1))^2 / 2.
  std::span<const float> thetas;
  // For Criterion::mallows, the weight of a uniformly random ranking that is added to each child to
  // keep theta finite. Must be positive.
  float prior_weight = 1;
  std::uint32_t seed = 0;
};

// The training rows, as views of the caller's arrays.
struct TrainingSet {
  Table<double> features;          // (n_rows, n_features); NaN is a missing value
  Matrix<const Outcome> outcomes;  // (n_rows, n_comparisons)
  std::span<const float> weights;  // (n_rows), non-negative
  // Splits are scored on the first n_pairs comparisons, whose outcomes must be kWin, -kWin, 0 or
  // kUnknown.
  Index n_pairs = 0;
  // Nodes store the margins of the comparisons in [first_margin, n_comparisons).
  Index first_margin = 0;
};

// The training subset of each tree: tree t trains on a row if in_bag_mask[t][groups[row]] != 0.
struct Bags {
  std::span<const std::uint8_t> groups;    // (n_rows), values in [0, n_groups)
  Matrix<const std::uint8_t> in_bag_mask;  // (n_trees, n_groups)
};

// A fitted tree that owns its arrays. Node 0 is the root.
struct Tree {
  std::vector<Node> nodes;
  // Row-major, of shape (n_nodes, n_margins). A margin that is unknown in all rows of a node is
  // inherited from the parent.
  std::vector<Outcome> margins;
};

// Returns one tree per row of bags.in_bag_mask. Each is grown on a single thread, in
// O(n_rows * log(n_rows) * n_features * n_pairs) time.
std::vector<Tree> grow_trees(const TrainingSet& training_set, const Settings& settings,
                             const Bags& bags, const Execution& execution);

// A view of concatenated trees, in which Node::left indexes the concatenated `nodes`. Functions
// that take a Forest throw std::invalid_argument if they read an index of a Node that is out of
// bounds.
struct Forest {
  std::span<const Node> nodes;          // (n_nodes)
  Matrix<const Outcome> margins;        // (n_nodes, n_margins)
  std::span<const std::int64_t> roots;  // (n_trees): increasing node indices, starting at 0
};

// Applies hierarchical shrinkage from the roots down: a node's margins become the weighted mean of
// its margins, with weight Node::weight, and its parent's new margins, with weight `strength`.
// `out` has the shape of forest.margins and may alias it.
void shrink_trees(const Forest& forest, float strength, Matrix<Outcome> out,
                  const Execution& execution);

// Writes the mean over trees of each row's leaf margins, scaled to [-1, 1], to `out`, of shape
// (n_rows, n_margins). If `bags` is not null, the prediction is out-of-bag: a row uses only the
// trees that did not train on it, and gets NaN if there are none. T is float or double.
template <class T>
void predict_margins(const Forest& forest, Table<T> features, const Bags* bags, Matrix<float> out,
                     const Execution& execution);

}  // namespace labelrank::tree
