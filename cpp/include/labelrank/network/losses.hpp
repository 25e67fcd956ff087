// Selects the loss function, and partitions a row with many labels into random groups for it.
//
// A slot is an index into a row's shuffled list of known labels. A tile is a block of data rows
// that are processed together.
#pragma once

#include "labelrank/math/loss.hpp"
#include "labelrank/math/random.hpp"
#include "labelrank/network/settings.hpp"

namespace labelrank::network {

// Writes the gradient of `weight` times settings.loss to group.gradients. `staircase` must be built
// from settings.output_staircase, `discount` is the weight of the pairwise loss's bounded term, and
// `total_labels` is the label count of the whole row.
template <class T>
LABELRANK_INLINE void compute_loss_gradient(const Settings& settings,
                                            const math::Staircase<float>& staircase,
                                            const math::LabelGroup<T>& group, T weight,
                                            float discount, int total_labels) {
  switch (settings.loss) {
    case Loss::pairwise:
      return math::pairwise_loss_backward(group, weight, discount);
    case Loss::spearman:
      return math::soft_spearman_loss_backward(group, weight);
    case Loss::first_choice:
      return math::first_choice_loss_backward(group, weight);
    case Loss::staircase:
      return math::staircase_loss_backward(group, weight, staircase,
                                           settings.straight_through_output,
                                           static_cast<float>(total_labels));
  }
}

// Writes the indices of the labels whose target is not NaN to `slots`, in random order (an
// inside-out Fisher-Yates shuffle), and returns their count. Both arrays have `n_labels` entries.
LABELRANK_INLINE int shuffle_known_labels(const float* targets, int n_labels, math::Random random,
                                          int* slots) {
  int count = 0;
  for (int label = 0; label < n_labels; ++label) {
    if (targets[label] != targets[label]) continue;
    const std::uint32_t slot = random.uniform_int(count + 1, label);
    slots[count++] = slots[slot];
    slots[slot] = label;
  }
  return count;
}

// Partitions [0, n_slots) into groups of at most math::kMaxGroupSize whose sizes differ by at most
// 1. All rows of a tile use one partition, so `n_slots` is the largest known-label count among
// them.
struct SlotPartition {
  int n_slots;  // must be positive

  LABELRANK_INLINE int get_group_count() const {
    return (n_slots + math::kMaxGroupSize - 1) / math::kMaxGroupSize;
  }

  // Returns the first slot of `group`, or n_slots if `group` equals get_group_count().
  LABELRANK_INLINE int get_start(int group) const {
    return static_cast<int>(std::int64_t{group} * n_slots / get_group_count());
  }
};

}  // namespace labelrank::network
