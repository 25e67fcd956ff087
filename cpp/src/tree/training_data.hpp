// The training set in the memory layouts that the split search reads.
//
// A packed row is a RowHeader followed by the row's outcomes, which encode its ranking as one value
// per comparison of labels. The rank of a feature value is a positive float that increases with the
// value, and NaN has the rank kMissingRank, which is infinity.
#pragma once

#include "tree/kernels.hpp"

namespace labelrank::tree {

// Packs the rows and ranks the feature values of a TrainingSet, which must outlive this object. All
// trees of a forest share one instance.
class TrainingData {
 public:
  // If `random_thresholds` is true, only get_ranks() provides the ranks. Otherwise only
  // get_sorted_entries() does.
  TrainingData(const TrainingSet& training_set, bool random_thresholds, const Execution& execution);

  const TrainingSet& training_set;

  PackedRows get_packed_rows() const {
    return {packed_rows_.data(), row_stride_, training_set.outcomes.cols};
  }

  // Returns the number of distinct values of RowHeader::ranking_id.
  Index n_distinct_rankings() const { return n_distinct_rankings_; }

  // Returns all rows by ascending rank of `feature`, so rows with NaN come last.
  std::span<const FeatureEntry> get_sorted_entries(Index feature) const {
    const Index n_rows = training_set.features.rows;
    return std::span(&sorted_entries_[feature * n_rows], n_rows);
  }

  // Returns the rank of each feature value, with shape (n_rows, round_up_to_lanes(n_features)).
  Matrix<const float> get_ranks() const {
    return {ranks_.data(), training_set.features.rows,
            round_up_to_lanes(training_set.features.cols)};
  }

 private:
  void pack_rows();

  Index row_stride_;  // in units of sizeof(RowHeader)
  Index n_distinct_rankings_ = 0;
  std::vector<RowHeader> packed_rows_;
  std::vector<FeatureEntry> sorted_entries_;  // (n_features, n_rows)
  std::vector<float> ranks_;
};

}  // namespace labelrank::tree
