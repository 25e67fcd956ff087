// Prepares a training set for the split search: sorts and ranks each feature, and packs each row's
// weight and outcomes into contiguous memory.
//
// A row's outcomes encode its ranking, with one value per comparison, such as "label i precedes
// label j". The first n_pairs comparisons are label pairs.
#include "tree/training_data.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string_view>
#include <unordered_map>

namespace labelrank::tree {
namespace {

// Writes all rows to `out` by ascending value of `feature`, with NaN last. Equal values at the
// sorted indices [begin, end) get the rank (begin + end) / 2. Unlike the values themselves, ranks
// keep their precision as floats regardless of the feature's offset, scale and outliers.
void sort_feature(Table<double> features, Index feature, FeatureEntry* out) {
  struct RowValue {
    double value;
    std::int32_t row;
  };
  std::vector<RowValue> values;
  values.reserve(features.rows);
  Index n_known = features.rows;
  for (std::int32_t row = 0; row < features.rows; ++row) {
    const double value = features(row, feature);
    if (std::isnan(value)) {
      out[--n_known] = {kMissingRank, row};
    } else {
      values.push_back({value, row});
    }
  }
  std::sort(values.begin(), values.end(), [](RowValue a, RowValue b) { return a.value < b.value; });
  for (Index begin = 0, end = 0; begin < n_known; begin = end) {
    while (end < n_known && values[end].value == values[begin].value) ++end;
    const float rank = static_cast<float>(begin + end) / 2;
    for (Index i = begin; i < end; ++i) out[i] = {rank, values[i].row};
  }
}

}  // namespace

TrainingData::TrainingData(const TrainingSet& training_set, bool random_thresholds,
                           const Execution& execution)
    : training_set(training_set),
      row_stride_(1 + (training_set.outcomes.cols * sizeof(Outcome) + sizeof(RowHeader) - 1) /
                          sizeof(RowHeader)) {
  const Index n_rows = training_set.features.rows, n_features = training_set.features.cols;
  sorted_entries_.resize(n_rows * n_features);
  run_tasks(1 + n_features, execution, [&](Index task_index, const std::atomic<bool>&) {
    if (task_index == 0) return pack_rows();
    const Index feature = task_index - 1;
    sort_feature(training_set.features, feature, &sorted_entries_[feature * n_rows]);
  });
  if (!random_thresholds) return;
  const Index rank_stride = round_up_to_lanes(n_features);
  ranks_.resize(n_rows * rank_stride);
  for (Index feature = 0; feature < n_features; ++feature) {
    for (const FeatureEntry& entry : get_sorted_entries(feature)) {
      ranks_[entry.row * rank_stride + feature] = entry.rank;
    }
  }
  sorted_entries_ = std::vector<FeatureEntry>();  // Unlike clear(), this frees the memory.
}

// Stores each row as a RowHeader followed by its outcomes, padded to row_stride_ headers.
void TrainingData::pack_rows() {
  const Matrix<const Outcome> outcomes = training_set.outcomes;
  const Index n_pairs = training_set.n_pairs;
  const std::size_t n_bytes = outcomes.cols * sizeof(Outcome);
  // The padding allows a vector load that extends past the last row's outcomes.
  packed_rows_.resize(outcomes.rows * row_stride_ + kMaxLanes);
  std::unordered_map<std::string_view, std::int32_t> ranking_ids;
  for (Index row = 0; row < outcomes.rows; ++row) {
    const std::string_view outcome_bytes(reinterpret_cast<const char*>(outcomes[row]), n_bytes);
    const auto next_id = static_cast<std::int32_t>(ranking_ids.size());
    const Index n_unknown = std::count(outcomes[row], outcomes[row] + n_pairs, kUnknown);
    packed_rows_[row * row_stride_] = {
        .weight = training_set.weights[row],
        .n_known_pairs = static_cast<float>(n_pairs - n_unknown),
        .ranking_id = ranking_ids.try_emplace(outcome_bytes, next_id).first->second,
        .is_complete = n_unknown == 0};
    std::memcpy(&packed_rows_[row * row_stride_ + 1], outcome_bytes.data(), n_bytes);
  }
  n_distinct_rankings_ = std::ssize(ranking_ids);
}

}  // namespace labelrank::tree
