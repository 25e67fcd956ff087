// Implements Objective, which arranges a tile's targets and scores for the loss and rho kernels.
//
// A tile is a block of at most kTileRows data rows. With more than math::kMaxGroupSize labels, each
// row's known labels are shuffled into consecutive slots, and the loss and Spearman's rho are
// computed within groups of slots. Otherwise, slot i is label i, and there is one group.
#include "network/objective.hpp"

#include <cmath>

namespace labelrank::network {

Objective::Objective(const TrainingData& data, const Settings& settings)
    : data_(data),
      settings_(settings),
      n_labels_(data.targets.cols),
      slot_targets_(kTileRows * n_labels_),
      slot_scores_(has_multiple_groups() ? kTileRows * n_labels_ : 0),
      slot_gradients_(has_multiple_groups() ? kTileRows * n_labels_ : 0),
      slot_labels_(has_multiple_groups() ? kTileRows * n_labels_ : 0),
      n_slots_(n_labels_) {}

void Objective::load_tile(const Tile& tile, const std::int32_t* row_indices, float weight_scale,
                          math::Random random) {
  tile_ = tile;
  for (int row = 0; row < tile.rows; ++row) {
    sample_weights_[row] = weight_scale * data_.weights[row_indices[row]];
  }
  std::fill(sample_weights_.data() + tile.rows, sample_weights_.data() + kTileRows, 0.0f);
  if (has_multiple_groups()) return shuffle_into_slots(row_indices, random);
  for (int row = 0; row < tile.rows; ++row) {
    const float* targets = data_.targets[row_indices[row]];
    for (Index label = 0; label < n_labels_; ++label) {
      slot_targets_[label * kTileRows + row] = targets[label];
    }
  }
}

void Objective::shuffle_into_slots(const std::int32_t* row_indices, math::Random random) {
  // Only the slots that the previous tile occupied need to be cleared.
  std::fill_n(slot_targets_.data(), kTileRows * n_slots_, NAN);
  n_slots_ = 1;
  for (int row = 0; row < tile_.rows; ++row) {
    const float* targets = data_.targets[row_indices[row]];
    int* labels = &slot_labels_[row * n_labels_];
    known_label_counts_[row] =
        shuffle_known_labels(targets, static_cast<int>(n_labels_), random.fork(row), labels);
    Index offset = row;
    for (const int label : get_slot_labels(row)) {
      slot_targets_[offset] = targets[label];
      slot_scores_[offset] = tile_.scores[Index{label} * kTileRows + row];
      offset += kTileRows;
    }
    n_slots_ = std::max(n_slots_, Index{known_label_counts_[row]});
  }
}

template <class Visit>
void Objective::for_each_group(Visit visit) const {
  const float* scores = has_multiple_groups() ? slot_scores_.data() : tile_.scores;
  float* grad_scores = has_multiple_groups() ? slot_gradients_.data() : tile_.grad_scores;
  const SlotPartition partition{static_cast<int>(n_slots_)};
  for (int group = 0; group < partition.get_group_count(); ++group) {
    const int first_slot = partition.get_start(group);
    const int slot_count = partition.get_start(group + 1) - first_slot;
    const Index offset = Index{first_slot} * kTileRows;
    visit(LossTile{.rows = tile_.rows,
                   .n_labels = slot_count,
                   .scores = scores + offset,
                   .targets = slot_targets_.data() + offset,
                   .weights = sample_weights_.data(),
                   .grad_scores = grad_scores + offset});
  }
}

void Objective::compute_score_gradient(float discount) {
  for_each_group([&](const LossTile& group) {
    kernels_.backward_loss(settings_, discount, static_cast<int>(n_labels_), group);
  });
  if (!has_multiple_groups()) return;
  // Scatters the gradients from slots to labels. An unknown label has no slot and gets 0.
  std::fill_n(tile_.grad_scores, kTileRows * n_labels_, 0.0f);
  for (int row = 0; row < tile_.rows; ++row) {
    Index offset = row;
    for (const int label : get_slot_labels(row)) {
      tile_.grad_scores[Index{label} * kTileRows + row] = slot_gradients_[offset];
      offset += kTileRows;
    }
  }
}

RhoAccumulator Objective::compute_rho() const {
  RhoAccumulator total;
  for_each_group([&](const LossTile& group) {
    kernels_.compute_rhos(group, rhos_.data());
    float weighted_sum = 0, total_weight = 0;
    for (int row = 0; row < tile_.rows; ++row) {
      if (std::isnan(rhos_[row])) continue;
      weighted_sum += sample_weights_[row] * rhos_[row];
      total_weight += sample_weights_[row];
    }
    total += {weighted_sum, total_weight};
  });
  return total;
}

}  // namespace labelrank::network
