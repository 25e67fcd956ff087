// The interface between the tree builder and its SIMD kernels: the memory layout of the training
// rows, the state of a split search, and the table of kernels that is compiled per instruction set.
//
// A ranking is encoded as one outcome per comparison, such as "label i precedes label j": kWin, 0
// for a tie, -kWin for a loss, or kUnknown. A node's margin for a comparison is the weighted mean
// of its rows' known outcomes.
#pragma once

#include "labelrank/math/random.hpp"
#include "labelrank/tree.hpp"
#include "runtime/dispatch.hpp"

namespace labelrank::tree {

// The lane count of the widest SIMD vector. Arrays that the kernels access by whole vectors are
// padded to a multiple of it.
constexpr Index kMaxLanes = 16;
constexpr Index round_up_to_lanes(Index size) {
  return (size + kMaxLanes - 1) / kMaxLanes * kMaxLanes;
}

// Splits are searched on ranks instead of feature values. A value's rank is a positive float that
// increases with the value, and NaN has the rank kMissingRank.
constexpr float kMissingRank = __builtin_inff();

// The fixed-size prefix of a packed training row.
struct RowHeader {
  float weight;
  float n_known_pairs;       // the number of label pairs whose outcome is not kUnknown
  std::int32_t ranking_id;   // equal for rows with equal outcomes
  std::int32_t is_complete;  // nonzero if the outcomes of all label pairs are known
};

// A view of the packed training rows. Each row is a RowHeader followed by n_comparisons outcomes,
// so that reading the header also brings the first outcomes into the cache.
struct PackedRows {
  const RowHeader* data;
  Index stride;  // the distance between consecutive rows, in units of sizeof(RowHeader)
  Index n_comparisons;

  LABELRANK_INLINE const RowHeader& operator[](Index row) const { return data[row * stride]; }
  LABELRANK_INLINE const Outcome* get_outcomes(Index row) const {
    return reinterpret_cast<const Outcome*>(data + row * stride + 1);
  }
};

// A row index with the rank of that row's value of one feature.
struct FeatureEntry {
  float rank;
  std::int32_t row;
};

// Weighted sums over the rows of a node.
struct NodeStats {
  // For each comparison, the total weight of the rows that win and lose it. A tie adds half of the
  // row's weight to each. Both arrays have round_up_to_lanes(n_comparisons) values.
  float* wins;
  float* losses;
  float weight;             // the sum of the row weights
  float known_pair_weight;  // the sum of weight * n_known_pairs
  bool is_pure;             // all rows have the same ranking
  bool is_complete;         // the outcomes of all label pairs are known in all rows
};

// The inputs and scratch buffers of the search for one node's split.
struct SplitContext {
  const Settings* settings;
  // settings->thetas, the lookup table of Mallows concentrations. It is a raw pointer because code
  // that is compiled per instruction set must not call std::span's methods.
  const float* thetas;
  Index n_thetas;
  PackedRows rows;  // all training rows, including those of other nodes
  NodeStats node_stats;
  Index n_rows;         // the number of rows in the node
  Index min_leaf_rows;  // the minimum number of rows in each child
  // The indices of the n_pairs label pairs on which splits are scored. The kernels process four
  // pairs at a time, so the array must hold valid indices up to the next multiple of 4.
  const std::int32_t* pairs;
  int n_pairs;
  // The smoothing weight of Criterion::mallows. It is settings->prior_weight times the total number
  // of label pairs, so that it has the same scale as known_pair_weight.
  float prior_weight;
  // Vector-aligned scratch space of 2 * kMaxLanes floats per element of `pairs`, including padding.
  float* pair_sums;
  // Scratch space of shape (n_distinct_rankings, 2), which is all zeros between searches. Only
  // Criterion::ranking_entropy uses it.
  double* class_weights;
};

// A candidate split of a node. The default value means that no split was found.
struct Split {
  // The criterion's score, where higher is better. It may include an offset and a scale that are
  // constant within a node, so gains of different nodes are not comparable.
  float gain = -__builtin_inff();
  // Breaks ties in `gain`, where higher is better: the rank difference between the rows adjacent to
  // the threshold or, for a random threshold, the width of the range that it was drawn from.
  float rank_distance = 0;
  float threshold_rank = 0;  // rows with a rank <= threshold_rank go to the left child
  std::int32_t feature = -1;
  bool missing_left = false;  // rows with NaN go to the left child
};

// The entry points of the code that is compiled per instruction set.
struct Kernels {
  // Computes the statistics of the n_rows rows in `row_indices`. The caller allocates stats.wins
  // and stats.losses.
  void (*compute_node_stats)(const PackedRows& rows, const std::int32_t* row_indices, Index n_rows,
                             NodeStats& stats);
  // Writes the margins of the comparisons in [first_margin, first_margin + n_margins) to `out`. A
  // comparison that is unknown in all rows gets its value from `parent_margins`.
  void (*compute_margins)(const NodeStats& stats, Index first_margin, Index n_margins,
                          const Outcome* parent_margins, Outcome* out);
  // Evaluates the thresholds of `feature`, and replaces `best` if one is better. `sorted_entries`
  // holds the node's context.n_rows rows by ascending rank.
  void (*find_best_threshold)(const SplitContext& context, const FeatureEntry* sorted_entries,
                              int feature, Split& best);
  // Draws one random threshold per feature, and returns the best split among them. `ranks` has
  // shape (n_training_rows, round_up_to_lanes(n_features)).
  Split (*find_random_split)(const SplitContext& context, const std::int32_t* row_indices,
                             const float* ranks, Index n_features, math::Random random);
  // Sets out[i] = parent_margins[i] + child_fraction * (child_margins[i] - parent_margins[i]).
  void (*interpolate_margins)(const Outcome* child_margins, const Outcome* parent_margins,
                              float child_fraction, Index n_margins, Outcome* out);
};

LABELRANK_DISPATCH(Kernels)

}  // namespace labelrank::tree
