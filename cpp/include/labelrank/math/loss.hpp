// The gradients of the ranking losses, and Spearman's rho. T is float for one row, or a vector with
// one row per lane. Each *_backward function overwrites the group's gradients with the derivatives
// of `weight` times the loss with respect to the scores. The loss value itself is not computed.
#pragma once

#include "labelrank/math/activation.hpp"

namespace labelrank::math {

// A row with more labels is partitioned randomly into groups of at most this size, so that the cost
// of a pairwise loss is linear in the label count.
constexpr int kMaxGroupSize = 32;

// A view of some labels of one row. Each array has `n_labels` entries that are `stride` elements
// apart. Except in first_choice_loss_backward() and staircase_loss_backward(), `n_labels` must not
// exceed kMaxGroupSize.
template <class T>
struct LabelGroup {
  const T* scores;   // higher is better
  const T* targets;  // true positions: lower is better, and NaN is unknown
  T* gradients;      // output; may be null if no function writes to it
  int n_labels;
  int stride;

  LABELRANK_INLINE T score(int label) const { return scores[label * stride]; }
  LABELRANK_INLINE T target(int label) const { return targets[label * stride]; }
  LABELRANK_INLINE T& gradient(int label) const { return gradients[label * stride]; }

  // Returns `value` if the targets of labels i and j are both known, and otherwise 0.
  LABELRANK_INLINE T mask_unknown(int i, int j, T value) const {
    const T difference = target(j) - target(i);
    return difference == difference ? value : T{};
  }

  // Returns the number of known labels, but at least 2, so that the pair count is never 0.
  LABELRANK_INLINE T count_known() const {
    T count{};
    for (int i = 0; i < n_labels; ++i) count += mask_unknown(i, i, splat<T>(1.0f));
    return clamp(count, 2.0f, static_cast<float>(kMaxGroupSize));
  }

  // Returns 1 if the targets rank label i before label j, -1 if after, and 0 if tied or unknown.
  LABELRANK_INLINE T get_true_order(int i, int j) const { return compare(target(j), target(i)); }

  // Returns the sign of score(i) - score(j), or 0 if either target is unknown.
  LABELRANK_INLINE T get_predicted_order(int i, int j) const {
    return mask_unknown(i, j, compare(score(i), score(j)));
  }

  // Returns the sign of a - b, or 0 if either is NaN.
  static LABELRANK_INLINE T compare(T a, T b) {
    const T one = splat<T>(1.0f);
    return (a > b ? one : T{}) - (a < b ? one : T{});
  }

  // Sets the gradients to those of `scale` times a sum of terms over the known pairs i < j.
  // get_derivative(i, j, p) returns one term's derivative with respect to score(i) - score(j),
  // where p is the sigmoid of that difference.
  template <class GetDerivative>
  LABELRANK_INLINE void sum_pair_gradients(T scale, GetDerivative get_derivative) const {
    for (int i = 0; i < n_labels; ++i) gradient(i) = T{};
    for (int i = 0; i < n_labels; ++i) {
      T sum = gradient(i);
      for (int j = i + 1; j < n_labels; ++j) {
        const T derivative = mask_unknown(i, j, get_derivative(i, j, sigmoid(score(i) - score(j))));
        sum += derivative;
        gradient(j) -= derivative;
      }
      gradient(i) = sum * scale;
    }
  }
};

// Returns the derivative of one pair's term in the pairwise loss, defined below, with respect to
// score(i) - score(j). `order` is get_true_order(i, j), and `p` is the sigmoid of that difference.
template <class T>
LABELRANK_INLINE T compute_pair_derivative(T order, T p, float discount) {
  return (1 - discount) * (p - 0.5f - 0.5f * order) - 2 * discount * order * (p - p * p);
}

// The pairwise loss is the sum over known pairs of
//   (1 - discount) * -log(p) + discount * 2 * (1 - p)
// divided by the number of known labels, where p is the predicted probability of the true order.
// The second term is bounded, so `discount` in [0, 1] reduces the influence of outliers. A tied
// pair counts half for each order.
template <class T>
LABELRANK_INLINE void pairwise_loss_backward(const LabelGroup<T>& group, T weight, float discount) {
  group.sum_pair_gradients(weight / group.count_known(), [&](int i, int j, T p) {
    return compute_pair_derivative(group.get_true_order(i, j), p, discount);
  });
}

// Returns the gradient that pairwise_loss_backward() writes for label i, for GPU kernels that have
// one thread per label.
template <class T>
LABELRANK_INLINE T compute_pairwise_gradient(const LabelGroup<T>& group, int i, T weight,
                                             float discount) {
  T sum{}, known_count{};
  for (int j = 0; j < group.n_labels; ++j) {
    const T p = sigmoid(group.score(i) - group.score(j));
    sum +=
        group.mask_unknown(i, j, compute_pair_derivative(group.get_true_order(i, j), p, discount));
    known_count += group.mask_unknown(i, j, splat<T>(1.0f));
  }
  return sum * weight / clamp_min(known_count, splat<T>(2.0f));
}

// The soft Spearman loss is 1 - rho between the true ranks and the soft ranks
// 1 + sum(sigmoid(score(j) - score(i)) for j != i), both over the known labels.
template <class T>
LABELRANK_INLINE void soft_spearman_loss_backward(const LabelGroup<T>& group, T weight) {
  // The first pass leaves each label's rank error in its gradient.
  group.sum_pair_gradients(splat<T>(1.0f), [&](int i, int j, T p) {
    return 0.5f + 0.5f * group.get_true_order(i, j) - p;
  });
  T rank_error[kMaxGroupSize];
  for (int i = 0; i < group.n_labels; ++i) rank_error[i] = group.gradient(i);
  const T n_known = group.count_known();
  group.sum_pair_gradients(
      weight * 12.0f / (n_known * (n_known * n_known - 1.0f)),
      [&](int i, int j, T p) { return (rank_error[j] - rank_error[i]) * (p - p * p); });
}

// The staircase loss, from the Preference Neural Network paper, is 1 - rho between the targets and
// the predicted positions staircase(-score). It is normalized by `total_labels`, the label count of
// the whole row. If `straight_through` is true, the staircase's mean derivative replaces its exact
// one.
template <class T>
LABELRANK_INLINE void staircase_loss_backward(const LabelGroup<T>& group, T weight,
                                              const Staircase<float>& staircase,
                                              bool straight_through, float total_labels) {
  const T scale = weight * (12 / (total_labels * (total_labels * total_labels - 1)));
  for (int i = 0; i < group.n_labels; ++i) {
    const ActivationResult<T> position = staircase(-group.score(i));
    const T derivative =
        straight_through ? splat<T>(staircase.get_mean_derivative()) : position.derivative;
    group.gradient(i) =
        group.mask_unknown(i, i, (group.target(i) - position.value) * derivative * scale);
  }
}

// The first-choice loss is the softmax cross-entropy of the label whose target is 1. Exactly one
// label must have that target.
template <class T>
LABELRANK_INLINE void first_choice_loss_backward(const LabelGroup<T>& group, T weight) {
  T max_score = group.score(0), total{};
  for (int i = 1; i < group.n_labels; ++i) max_score = clamp_min(group.score(i), max_score);
  for (int i = 0; i < group.n_labels; ++i) {
    group.gradient(i) = exp2((group.score(i) - max_score) * static_cast<float>(kLog2E));
    total += group.gradient(i);
  }
  const T inverse_total = 1.0f / total;
  for (int i = 0; i < group.n_labels; ++i) {
    const T one_hot = group.target(i) == 1.0f ? splat<T>(1.0f) : T{};
    group.gradient(i) = (group.gradient(i) * inverse_total - one_hot) * weight;
  }
}

// Accumulates the dot product and the squared norms of one row's centered true and predicted ranks.
template <class T>
struct RankMoments {
  T product{}, truth_norm{}, predicted_norm{};

  LABELRANK_INLINE void add_label(T truth, T predicted) {
    product += truth * predicted;
    truth_norm += truth * truth;
    predicted_norm += predicted * predicted;
  }

  // Returns Spearman's rho: NaN if all targets are tied, and otherwise 0 if all scores are tied.
  LABELRANK_INLINE T get_rho() const {
    return product / sqrt(truth_norm * (predicted_norm > 0.0f ? predicted_norm : splat<T>(1.0f)));
  }
};

// Returns Spearman's rho between the targets and the scores of the known labels.
template <class T>
LABELRANK_INLINE T compute_spearman_rho(const LabelGroup<T>& group) {
  // The sum of a label's comparisons with all other labels is proportional to its centered rank.
  T true_ranks[kMaxGroupSize], predicted_ranks[kMaxGroupSize];
  for (int i = 0; i < group.n_labels; ++i) true_ranks[i] = predicted_ranks[i] = T{};
  RankMoments<T> moments;
  for (int i = 0; i < group.n_labels; ++i) {
    T true_rank = true_ranks[i], predicted_rank = predicted_ranks[i];
    for (int j = i + 1; j < group.n_labels; ++j) {
      const T true_order = group.get_true_order(i, j);
      const T predicted_order = group.get_predicted_order(i, j);
      true_rank += true_order;
      predicted_rank += predicted_order;
      true_ranks[j] -= true_order;
      predicted_ranks[j] -= predicted_order;
    }
    moments.add_label(true_rank, predicted_rank);
  }
  return moments.get_rho();
}

}  // namespace labelrank::math
