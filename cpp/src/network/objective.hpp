// The loss gradient and Spearman's rho of a tile's scores against the true rankings of its rows.
//
// A tile is a block of at most kTileRows data rows.
#pragma once

#include <vector>

#include "labelrank/network/train.hpp"
#include "network/workspace.hpp"

namespace labelrank::network {

// Accumulates a weighted mean of Spearman's rho.
struct RhoAccumulator {
  double weighted_sum = 0, total_weight = 0;

  void operator+=(RhoAccumulator other) {
    weighted_sum += other.weighted_sum;
    total_weight += other.total_weight;
  }
  float get_mean() const { return static_cast<float>(weighted_sum / total_weight); }
};

// Evaluates the training objective on one tile at a time. Each thread needs a separate instance.
//
// With more than math::kMaxGroupSize labels, comparing all label pairs is too slow. The known
// labels of each row are then shuffled into consecutive slots, and the loss and rho are computed
// within groups of at most math::kMaxGroupSize slots. With fewer labels, slot i is label i, and
// there is one group.
class Objective {
 public:
  // `data` and `settings` must outlive this object.
  Objective(const TrainingData& data, const Settings& settings);

  // Selects `tile`, whose scores must be complete, for the next two methods. Gathers the targets
  // and sample weights of the tile.rows data rows in `row_indices`, and multiplies the weights by
  // `weight_scale`. `random` shuffles the labels.
  void load_tile(const Tile& tile, const std::int32_t* row_indices, float weight_scale,
                 math::Random random);

  // Writes the gradient of the loss to the selected tile's grad_scores. `discount` is the weight of
  // the pairwise loss's bounded, outlier-resistant term.
  void compute_score_gradient(float discount);

  // Accumulates rho over the rows and groups of the selected tile, except where it is NaN.
  RhoAccumulator compute_rho() const;

 private:
  bool has_multiple_groups() const { return n_labels_ > math::kMaxGroupSize; }

  // Copies the targets and scores of each row's known labels to its slots, in random order.
  void shuffle_into_slots(const std::int32_t* row_indices, math::Random random);

  // Returns the label in each occupied slot of `row`.
  std::span<const int> get_slot_labels(int row) const {
    return std::span(&slot_labels_[row * n_labels_], known_label_counts_[row]);
  }

  // Calls visit(LossTile) for each group of slots.
  template <class Visit>
  void for_each_group(Visit visit) const;

  const KernelTable& kernels_ = get_kernels();
  const TrainingData& data_;
  const Settings& settings_;
  const Index n_labels_;
  Tile tile_{};
  AlignedBuffer sample_weights_{kTileRows}, rhos_{kTileRows};
  AlignedBuffer slot_targets_;  // (n_labels, kTileRows), with NaN in empty slots

  // These four are used only if has_multiple_groups().
  AlignedBuffer slot_scores_, slot_gradients_;  // (n_labels, kTileRows)
  std::vector<int> slot_labels_;                // (kTileRows, n_labels)
  int known_label_counts_[kTileRows] = {};

  Index n_slots_;  // the largest number of occupied slots in a row of the tile, and at least 1
};

}  // namespace labelrank::network
