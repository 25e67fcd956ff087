// BestSplitter and RandomSplitter, and the branchless partitioning of a node's rows that both use.
//
// A FeatureEntry is a row index with the rank of the row's value of one feature. The rank of a
// feature value is a positive float that increases with the value, and NaN has the rank
// kMissingRank, which is infinity.
#include "tree/splitters.hpp"

#include <algorithm>
#include <bit>

namespace labelrank::tree {
namespace {

// Moves the items for which goes_left(item) is true to the front, and returns their number. Keeps
// the order within both parts. `buffer` must have room for `count` items. Each item is written to
// both destinations, because a branch on goes_left() would often be mispredicted.
template <class T, class GoesLeft>
Index partition_stably(T* items, Index count, T* buffer, GoesLeft goes_left) {
  Index n_left = 0, n_right = 0;
  for (Index i = 0; i < count; ++i) {
    const T item = items[i];
    const bool is_left = goes_left(item);
    // Both stores copy from `item`. In a chained assignment, the second would reload the fields
    // that the first has just stored as one wide value, which causes a store-forwarding stall.
    items[n_left] = item;
    buffer[n_right] = item;
    n_left += is_left;
    n_right += !is_left;
  }
  std::copy_n(buffer, n_right, items + n_left);
  return n_left;
}

// Assigns entries to the children of a split, and records the entry that is nearest to the
// threshold on each side.
class RowRouter {
 public:
  explicit RowRouter(const Split& split) : split_(split) {}

  // Records `entry`, and returns whether it goes to the left child.
  bool route_entry(FeatureEntry entry) {
    // The key holds the rank in its upper half and the row in its lower half. Ranks are positive
    // floats, so their bit patterns have the same order as their values.
    const std::uint64_t key =
        std::uint64_t{std::bit_cast<std::uint32_t>(entry.rank)} << 32 | entry.row;
    const bool is_below = entry.rank <= split_.threshold_rank;
    const bool is_missing = entry.rank == kMissingRank;
    const std::uint64_t below_mask = -std::uint64_t{is_below};
    max_key_below_ = std::max(max_key_below_, key & below_mask);
    min_key_above_ = std::min(min_key_above_, key | below_mask);
    has_missing_ |= is_missing;
    return is_below | (is_missing & split_.missing_left);
  }

  PartitionResult make_result(Index right_begin) const {
    return {right_begin, unpack_key(max_key_below_), unpack_key(min_key_above_), has_missing_};
  }

 private:
  static FeatureEntry unpack_key(std::uint64_t key) {
    return {std::bit_cast<float>(static_cast<std::uint32_t>(key >> 32)),
            static_cast<std::int32_t>(key)};
  }

  const Split split_;
  std::uint64_t max_key_below_ = 0, min_key_above_ = UINT64_MAX;
  bool has_missing_ = false;
};

}  // namespace

BestSplitter::BestSplitter(const TrainingData& data, std::vector<std::int32_t> row_indices)
    : row_indices_(std::move(row_indices)),
      partition_buffer_(row_indices_.size()),
      goes_left_(data.training_set.features.rows) {
  const Index n_features = data.training_set.features.cols;
  // Until the first partition, goes_left_ marks the rows that belong to this tree.
  for (const std::int32_t row : row_indices_) goes_left_[row] = true;
  entry_storage_.reserve(n_features * row_indices_.size());
  for (Index feature = 0; feature < n_features; ++feature) {
    const std::span<const FeatureEntry> entries = data.get_sorted_entries(feature);
    std::copy_if(entries.begin(), entries.end(), std::back_inserter(entry_storage_),
                 [&](FeatureEntry entry) { return goes_left_[entry.row]; });
  }
  sorted_entries_ = {entry_storage_.data(), n_features, std::ssize(row_indices_)};
}

Split BestSplitter::find_split(const SplitContext& context, Index begin, math::Random,
                               const std::atomic<bool>& cancelled) const {
  Split best;
  for (int feature = 0; feature < sorted_entries_.rows && !cancelled; ++feature) {
    get_kernels().find_best_threshold(context, sorted_entries_[feature] + begin, feature, best);
  }
  return best;
}

PartitionResult BestSplitter::partition_rows(const Split& split, Index begin, Index end) {
  RowRouter router(split);
  for (Index i = begin; i < end; ++i) {
    const FeatureEntry entry = sorted_entries_[split.feature][i];
    goes_left_[entry.row] = router.route_entry(entry);
  }
  Index n_left = 0;
  const std::uint8_t* goes_left = goes_left_.data();
  for (Index feature = 0; feature < sorted_entries_.rows; ++feature) {
    n_left =
        partition_stably(sorted_entries_[feature] + begin, end - begin, partition_buffer_.data(),
                         [=](FeatureEntry entry) { return goes_left[entry.row]; });
  }
  for (Index i = begin; i < end; ++i) row_indices_[i] = sorted_entries_[0][i].row;
  return router.make_result(begin + n_left);
}

RandomSplitter::RandomSplitter(const TrainingData& data, std::vector<std::int32_t> row_indices)
    : data_(data), row_indices_(std::move(row_indices)), partition_buffer_(row_indices_.size()) {}

Split RandomSplitter::find_split(const SplitContext& context, Index begin, math::Random random,
                                 const std::atomic<bool>&) const {
  return get_kernels().find_random_split(context, get_row_indices(begin), data_.get_ranks().data,
                                         data_.training_set.features.cols, random);
}

PartitionResult RandomSplitter::partition_rows(const Split& split, Index begin, Index end) {
  RowRouter router(split);
  const Matrix<const float> ranks = data_.get_ranks();
  const Index n_left = partition_stably(
      &row_indices_[begin], end - begin, partition_buffer_.data(),
      [&](std::int32_t row) { return router.route_entry({ranks[row][split.feature], row}); });
  return router.make_result(begin + n_left);
}

}  // namespace labelrank::tree
