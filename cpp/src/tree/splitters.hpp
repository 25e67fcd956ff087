// The two strategies for splitting a tree node: exhaustive search and random thresholds.
//
// A splitter owns the row indices of one tree, ordered so that each node's rows are a contiguous
// range [begin, end). Both classes have the same interface:
//   get_row_indices()          returns the row indices of the node that starts at `begin`
//   find_split()               returns that node's best split, with feature -1 if there is none
//   partition_rows()           reorders a node's range so that the left child's rows come first
//   get_threshold_fraction()   returns the location of the threshold between the adjacent feature
//                              values, from 0 at `last_below` to 1 at `first_above`
//
// A FeatureEntry is a row index with the rank of the row's value of one feature. The rank of a
// feature value is a positive float that increases with the value, and NaN has the rank
// kMissingRank, which is infinity.
#pragma once

#include "tree/training_data.hpp"

namespace labelrank::tree {

// The result of applying a split to a node's rows.
struct PartitionResult {
  Index right_begin = 0;  // the start of the right child's range, and the end of the left child's
  // The entries with the largest rank <= Split::threshold_rank and the smallest rank above it. The
  // latter's rank is kMissingRank if the split separates the rows with NaN from all others.
  FeatureEntry last_below{-1, -1}, first_above{kMissingRank, -1};
  bool has_missing = false;  // the split's feature is NaN in at least one row of the node
};

// Searches all thresholds of all features. It keeps one list of the rows per feature, sorted within
// each node's range, and partitions the lists stably so that no node needs to sort.
class BestSplitter {
 public:
  BestSplitter(const TrainingData& data, std::vector<std::int32_t> row_indices);

  const std::int32_t* get_row_indices(Index begin) const { return &row_indices_[begin]; }
  Split find_split(const SplitContext& context, Index begin, math::Random,
                   const std::atomic<bool>& cancelled) const;
  PartitionResult partition_rows(const Split& split, Index begin, Index end);
  static double get_threshold_fraction(const Split&, const PartitionResult&) { return 0.5; }

 private:
  Matrix<FeatureEntry> sorted_entries_;  // (n_features, n_tree_rows): a view of entry_storage_
  std::vector<std::int32_t> row_indices_;
  std::vector<FeatureEntry> entry_storage_, partition_buffer_;
  std::vector<std::uint8_t> goes_left_;  // one flag per row of the training set
};

// Evaluates one random threshold per feature, as in extremely randomized trees.
class RandomSplitter {
 public:
  RandomSplitter(const TrainingData& data, std::vector<std::int32_t> row_indices);

  const std::int32_t* get_row_indices(Index begin) const { return &row_indices_[begin]; }
  Split find_split(const SplitContext& context, Index begin, math::Random random,
                   const std::atomic<bool>& cancelled) const;
  PartitionResult partition_rows(const Split& split, Index begin, Index end);
  static double get_threshold_fraction(const Split& split, const PartitionResult& partition) {
    return (split.threshold_rank - partition.last_below.rank) /
           (partition.first_above.rank - partition.last_below.rank);
  }

 private:
  const TrainingData& data_;
  std::vector<std::int32_t> row_indices_, partition_buffer_;
};

}  // namespace labelrank::tree
