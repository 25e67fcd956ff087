// The divide-and-conquer search of RankingCompleter, and its application to a table of rankings.
//
// Completing a partial ranking inserts its unknown labels so as to minimize the Kendall distance to
// a strict ranking of all labels, the center. Each unknown label gets a slot: slot s precedes tie
// group s of the known labels, and the last slot follows all groups.
#include "neighbors/completion.hpp"

#include <cstdio>

#include "labelrank/neighbors.hpp"

namespace labelrank::neighbors {
namespace {

[[noreturn, gnu::cold]] void throw_invalid_center(Index row, Index n_labels) {
  char message[128];
  std::snprintf(message, sizeof message,
                "centers[%td] must be a strict ranking, a permutation of 1..%td.", row, n_labels);
  throw std::invalid_argument(message);
}

}  // namespace

void RankingCompleter::set_center(const std::vector<int>& center) {
  center_ = center;
  for (std::size_t i = 0; i < center.size(); ++i) center_indices_[center[i]] = static_cast<int>(i);
}

void RankingCompleter::assign_slots(const SortedLabels& ranking) {
  unknown_labels_.clear();
  if (ranking.labels.size() == center_.size()) return;
  std::fill(is_known_.begin(), is_known_.end(), false);
  for (const int label : ranking.labels) is_known_[label] = true;
  int n_known = 0;
  for (const int label : center_) {
    if (!is_known_[label]) unknown_labels_.push_back({label, n_known, 0});
    n_known += is_known_[label];
  }
  assign_slots_in_range(ranking, 0, static_cast<int>(unknown_labels_.size()), 0,
                        ranking.n_groups());
}

// unknown_labels_ is in the center's order, in which the optimal slots are non-decreasing. The slot
// of the middle label therefore bounds the slots of both halves of [begin, end).
void RankingCompleter::assign_slots_in_range(const SortedLabels& ranking, int begin, int end,
                                             int min_slot, int max_slot) {
  if (begin == end) return;
  const int middle = (begin + end) / 2;
  UnknownLabel& unknown = unknown_labels_[middle];
  // Among slots of equal cost, the one whose number of preceding known labels is nearest to that in
  // the center is chosen, which avoids a bias toward either end of the ranking.
  const auto get_displacement = [&](int slot) {
    return std::abs(ranking.group_offsets[slot] - unknown.n_known_before);
  };
  // The cost of a slot is its number of reversed pairs, relative to that of min_slot.
  int cost = 0, min_cost = 0;
  unknown.slot = min_slot;
  for (int slot = min_slot + 1; slot <= max_slot; ++slot) {
    for (const int label : ranking.get_group(slot - 1)) {
      cost += center_indices_[label] > center_indices_[unknown.label] ? 1 : -1;
    }
    if (cost < min_cost ||
        (cost == min_cost && get_displacement(slot) < get_displacement(unknown.slot))) {
      min_cost = cost;
      unknown.slot = slot;
    }
  }
  assign_slots_in_range(ranking, begin, middle, min_slot, unknown.slot);
  assign_slots_in_range(ranking, middle + 1, end, unknown.slot, max_slot);
}

void complete_rankings(Table<double> positions, Matrix<const std::int64_t> centers,
                       Matrix<std::int64_t> out, const Execution& execution) {
  const Index n_labels = positions.cols;
  parallel_for_rows(positions.rows, 60.0 * n_labels, execution, [&](Index begin, Index end) {
    PositionHistogram histogram(n_labels);
    RankingCompleter completer(n_labels);
    SortedLabels ranking;
    std::vector<int> center;
    for (Index row = begin; row < end; ++row) {
      center.assign(n_labels, -1);
      for (int label = 0; label < n_labels; ++label) {
        const std::int64_t position = centers[row][label];
        if (position < 1 || position > n_labels || center[position - 1] >= 0) {
          throw_invalid_center(row, n_labels);
        }
        center[position - 1] = label;
      }
      completer.set_center(center);
      ranking.load_row(positions, row, histogram);
      std::int64_t position = 0;
      completer.for_each_completed_group(ranking, [&](std::span<const int> labels) {
        ++position;
        for (const int label : labels) out[row][label] = position;
      });
    }
  });
}

}  // namespace labelrank::neighbors
