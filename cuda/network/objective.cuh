// Objective, which computes the loss gradient and Spearman's rho of a micro-batch from its scores
// and target rankings. A row with more than math::kMaxGroupSize labels is split into random label
// groups, and the loss is computed per group.
//
// A micro-batch is the rows of one forward pass. A tile is kTileRows of those rows, which share one
// partition into label groups. A label is known if its target position is not NaN.
#pragma once

#include "network/device_job.hpp"
#include "thread_groups/thread_group.cuh"

namespace labelrank::cuda {

using network::kTileRows;

// The inputs and outputs of an Objective, with one row per row of the micro-batch.
struct LossBuffers {
  DeviceMatrixView targets;  // column n_labels holds the row's sample weight
  DeviceMatrixView scores, grad_scores;
  // These two are used only with label groups.
  int* slots;         // [row][slot]: the row's known labels, shuffled
  int* known_counts;  // [row]: the number of labels whose target is not NaN
};

// Fixed-point values have 32 fractional bits. Unlike float sums, their atomic sums do not depend on
// the order of the terms.
constexpr float kFixedPointScale = 4294967296.0f;

LABELRANK_DEVICE unsigned long long to_fixed_point(float value) {
  return static_cast<unsigned long long>(__float2ll_rn(value * kFixedPointScale));
}
LABELRANK_DEVICE float from_fixed_point(unsigned long long value) {
  return static_cast<float>(static_cast<long long>(value)) * (1 / kFixedPointScale);
}

class Objective {
 public:
  LABELRANK_DEVICE Objective(const DeviceJob& job, const MicroBatch& batch, LossBuffers buffers)
      : job_(job),
        batch_(batch),
        buffers_(buffers),
        n_labels_(job.net.n_labels),
        row_count_(batch.row_count) {}

  // Fills `slots` and `known_counts`, and zeroes `grad_scores`. With label groups, it must complete
  // before compute_grad_scores() or accumulate_rho() starts.
  LABELRANK_DEVICE void shuffle_labels(const ThreadGroup& group) const {
    group.for_each(row_count_, [&](int row) {
      const math::Random tile =
          batch_.streams.get_label_order_rng(batch_.first + row - row % kTileRows);
      buffers_.known_counts[row] = network::shuffle_known_labels(
          &buffers_.targets(row, 0), n_labels_, tile.fork(row % kTileRows),
          buffers_.slots + row * n_labels_);
    });
    // An unknown label is in no group, so its gradient must be zeroed here.
    group.for_each_float4(row_count_, n_labels_, [&](int row, int label) {
      buffers_.grad_scores.float4(row, label) = {};
    });
  }

  // Writes the gradient of the loss with respect to the scores to `grad_scores`.
  LABELRANK_DEVICE void compute_grad_scores(const ThreadGroup& group) const {
    const network::Settings& settings = job_.schedule.settings;
    const float discount = batch_.discount;  // the weight of the pairwise loss's bounded term
    if (settings.loss == network::Loss::pairwise && !job_.has_label_groups()) {
      // A thread per label evaluates each pair twice, but has a much shorter dependency chain.
      group.for_each(row_count_, n_labels_, [&](int row, int label) {
        buffers_.grad_scores(row, label) =
            math::compute_pairwise_gradient(get_row(row), label, get_weight(row), discount);
      });
      return;
    }
    for_each_label_group(group, 0, row_count_, [&](int row, LabelList labels, auto values) {
      network::compute_loss_gradient(settings, job_.output_staircase, values, get_weight(row),
                                     discount, n_labels_);
      for (int i = 0; i < labels.count; ++i)
        buffers_.grad_scores(row, labels[i]) = values.gradient(i);
    });
  }

  // Adds the weighted rhos of the rows in [begin, end) to epoch.training or epoch.validation.
  LABELRANK_DEVICE void accumulate_rho(const ThreadGroup& group, int begin, int end,
                                       EpochSums& epoch) const {
    RhoSum& sum = batch_.training ? epoch.training : epoch.validation;
    if (job_.has_label_groups()) {
      for_each_label_group(group, begin, end, [&](int row, LabelList, auto values) {
        add_rho(sum, row, math::compute_spearman_rho(values));
      });
      return;
    }
    // One thread per label. Each row has a group of adjacent lanes whose size is a power of two.
    const int log2_lanes_per_row = 32 - __clz(n_labels_ - 1),
              lanes_per_row = 1 << log2_lanes_per_row;
    group.warp_for_each(ceil_div((end - begin) << log2_lanes_per_row, kWarpSize), [&](int warp) {
      const int index = warp * kWarpSize + group.lane();
      const int row = begin + (index >> log2_lanes_per_row), label = index & (lanes_per_row - 1);
      math::RankMoments<float> moments;
      if (row < end && label < n_labels_) {
        const math::LabelGroup<float> values = get_row(row);
        float true_rank = 0, predicted_rank = 0;
        for (int other = 0; other < n_labels_; ++other) {
          true_rank += values.get_true_order(label, other);
          predicted_rank += values.get_predicted_order(label, other);
        }
        moments.add_label(true_rank, predicted_rank);
      }
      moments = {warp_sum(moments.product, lanes_per_row),
                 warp_sum(moments.truth_norm, lanes_per_row),
                 warp_sum(moments.predicted_norm, lanes_per_row)};
      if (row < end && label == 0) add_rho(sum, row, moments.get_rho());
    });
  }

 private:
  // The label indices slots[0] to slots[count - 1], or 0 to count - 1 if `slots` is null.
  struct LabelList {
    const int* slots;
    int count;

    LABELRANK_DEVICE int operator[](int i) const { return slots ? slots[i] : i; }
  };

  LABELRANK_DEVICE float get_weight(int row) const {
    return batch_.weight_scale * buffers_.targets(row, n_labels_);
  }

  LABELRANK_DEVICE math::LabelGroup<float> get_row(int row) const {
    return {&buffers_.scores(row, 0), &buffers_.targets(row, 0), nullptr, n_labels_, 1};
  }

  // Adds `rho` with the weight of `row` to `sum`, unless `rho` is NaN.
  LABELRANK_DEVICE void add_rho(RhoSum& sum, int row, float rho) const {
    if (rho != rho) return;
    // Settings::stop_at_rho may be exactly 1, which an approximate division can miss. Only a
    // perfect ranking of a group has a rho this close to 1.
    if (rho > 1 - 1e-5f) rho = 1;
    const float weight = get_weight(row);
    atomicAdd(&sum.rho, to_fixed_point(weight * rho));
    atomicAdd(&sum.weight, to_fixed_point(weight));
  }

  // Returns the labels of `row` in `label_group`. A count <= 0 means that the group is empty.
  LABELRANK_DEVICE LabelList get_labels(int row, int label_group) const {
    if (!job_.has_label_groups()) return {nullptr, n_labels_};
    const int tile = row - row % kTileRows;
    network::SlotPartition groups{1};
    for (int i = tile; i < math::clamp_max(tile + kTileRows, row_count_); ++i) {
      groups.n_slots = math::clamp_min(buffers_.known_counts[i], groups.n_slots);
    }
    if (label_group >= groups.get_group_count()) return {nullptr, 0};
    const int first = groups.get_start(label_group);
    const int end = math::clamp_max(groups.get_start(label_group + 1), buffers_.known_counts[row]);
    return {buffers_.slots + row * n_labels_ + first, end - first};
  }

  // Calls visit(row, labels, values) on one thread for each non-empty label group of the rows in
  // [begin, end). `values` is a math::LabelGroup over local copies of the labels' scores and
  // targets.
  template <class Visit>
  LABELRANK_DEVICE void for_each_label_group(const ThreadGroup& group, int begin, int end,
                                             Visit visit) const {
    const int group_count = network::SlotPartition{n_labels_}.get_group_count();
    group.for_each(group_count, end - begin, [&](int label_group, int offset) {
      const int row = begin + offset;
      const LabelList labels = get_labels(row, label_group);
      if (labels.count <= 0) return;
      float scores[math::kMaxGroupSize], targets[math::kMaxGroupSize],
          grad_scores[math::kMaxGroupSize];
      for (int i = 0; i < labels.count; ++i) {
        scores[i] = buffers_.scores(row, labels[i]);
        targets[i] = buffers_.targets(row, labels[i]);
      }
      visit(row, labels, math::LabelGroup<float>{scores, targets, grad_scores, labels.count, 1});
    });
  }

  const DeviceJob& job_;
  const MicroBatch& batch_;
  const LossBuffers buffers_;
  const int n_labels_, row_count_;
};

}  // namespace labelrank::cuda
