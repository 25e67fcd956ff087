// Completion of a partial ranking: the insertion of its unknown labels so as to minimize the
// Kendall distance to a central ranking.
#pragma once

#include "rankings/sorted_labels.hpp"

namespace labelrank::neighbors {

// Completes rankings in O(n_labels * log(n_labels)) time each, and reuses its buffers across them.
//
// An unknown label is inserted into a slot: slot s precedes the known tie group s, and slot
// n_groups follows the last group. The optimal slots are non-decreasing in the center's order.
// Each unknown label can therefore be optimized separately, without reversing a pair of unknown
// labels, and the slot of the middle one bounds the slots of those before and after it.
class RankingCompleter {
 public:
  explicit RankingCompleter(Index n_labels) : center_indices_(n_labels), is_known_(n_labels) {}

  // Sets the central ranking. `center` lists all label indices, best first.
  void set_center(const std::vector<int>& center);

  // Calls visit(labels) for each tie group of the completion of `ranking`, best first. Each
  // inserted label is a group of its own.
  template <class Visit>
  void for_each_completed_group(const SortedLabels& ranking, Visit visit) {
    assign_slots(ranking);
    std::size_t i = 0;
    for (int slot = 0; slot <= ranking.n_groups(); ++slot) {
      for (; i < unknown_labels_.size() && unknown_labels_[i].slot == slot; ++i) {
        visit(std::span<const int>(&unknown_labels_[i].label, 1));
      }
      if (slot < ranking.n_groups()) visit(ranking.get_group(slot));
    }
  }

 private:
  struct UnknownLabel {
    int label;
    int n_known_before;  // the number of known labels that precede it in the center
    int slot;
  };

  // Fills unknown_labels_ with the labels that `ranking` lacks, and their optimal slots.
  void assign_slots(const SortedLabels& ranking);
  // Assigns slots in [min_slot, max_slot] to the elements [begin, end) of unknown_labels_.
  void assign_slots_in_range(const SortedLabels& ranking, int begin, int end, int min_slot,
                             int max_slot);

  std::vector<int> center_;
  std::vector<int> center_indices_;  // each label's index in center_
  std::vector<char> is_known_;
  std::vector<UnknownLabel> unknown_labels_;  // in the center's order
};

}  // namespace labelrank::neighbors
