// The split criteria, as accumulators that add rows to the left child and return the split's gain.
//
// A row's outcome for a label pair is a win if it ranks the pair's first label before the second,
// and otherwise a loss, a tie or unknown. A Vector holds kLanes floats.
//
// PairCriterion evaluates kLanes candidate splits at once, one per SIMD lane. Vectorizing over
// splits leaves a scalar loop over label pairs, which can skip a pair that has only wins or only
// losses in the node. RankingEntropyCriterion evaluates one split at a time.
#pragma once

#include "runtime/simd.hpp"
#include "tree/kernels.hpp"

namespace labelrank::tree {
namespace {

using VectorInts = std::int32_t __attribute__((vector_size(4 * kLanes)));

// Keeps denominators and the arguments of logarithms positive.
constexpr float kEpsilon = 1e-20f;

// Returns max(x, 0), for a difference of sums that rounding can make negative.
LABELRANK_INLINE Vector clamp_non_negative(Vector x) { return math::clamp_min(x, Vector{}); }

// Accumulates the left child's wins and losses of each pair in context.pairs, separately for each
// lane's candidate split. The right child's sums are the node's sums minus the left child's.
class PairCriterion {
 public:
  explicit PairCriterion(const SplitContext& context)
      : context_(context), left_sums_(reinterpret_cast<Vector*>(context.pair_sums)) {}

  // Empties the left child in all lanes.
  void reset_sums() {
    left_weight_ = left_known_pair_weight_ = Vector{};
    is_empty_ = true;
  }

  // Copies the last lane's sums to all lanes, to continue a scan with the next kLanes thresholds.
  void broadcast_last_lane() {
    const auto broadcast = [](Vector& sum) { sum = math::splat<Vector>(float{sum[kLanes - 1]}); };
    broadcast(left_weight_);
    broadcast(left_known_pair_weight_);
    for (int i = 0; i < 2 * context_.n_pairs; ++i) broadcast(left_sums_[i]);
  }

  // For each i in [begin, end), adds the row get_row(i) to the left child in the lanes where the
  // mask goes_left(i) is set. Rows are processed in tiles, so that the sums of four pairs stay in
  // registers for a whole tile.
  template <class GetRow, class GoesLeft>
  LABELRANK_INLINE void add_rows(Index begin, Index end, GetRow get_row, GoesLeft goes_left) {
    constexpr Index kTileRows = 64;
    // Each row's weight in the lanes where it goes left, and 0 in the other lanes.
    Vector weights[kTileRows];
    const Outcome* outcomes[kTileRows];
    for (; begin < end; begin += kTileRows, is_empty_ = false) {
      const Index n_rows = end - begin < kTileRows ? end - begin : kTileRows;
      for (Index i = 0; i < n_rows; ++i) {
        const Index row = get_row(begin + i);
        const RowHeader& header = context_.rows[row];
        outcomes[i] = context_.rows.get_outcomes(row);
        weights[i] = goes_left(begin + i) ? math::splat<Vector>(header.weight) : Vector{};
        left_weight_ += weights[i];
        left_known_pair_weight_ += weights[i] * header.n_known_pairs;
      }
      for (int pair = 0; pair < context_.n_pairs; pair += 4) {
        add_tile(pair, weights, outcomes, n_rows);
      }
    }
  }

  // Returns the gain of each lane's split. Higher is better.
  LABELRANK_INLINE Vector compute_gains() const {
    switch (context_.settings->criterion) {
      case Criterion::mallows:
        return compute_weighted_theta();
      case Criterion::pair_gini:
        return compute_gini_gain();
      default:
        return compute_negative_entropy();
    }
  }

 private:
  // The weighted wins and losses of one label pair in one child.
  struct ChildSums {
    Vector wins, losses;
  };

  // Adds a tile of n_rows rows to the sums of the four pairs from context_.pairs[first_pair] on.
  LABELRANK_INLINE void add_tile(int first_pair, const Vector* weights,
                                 const Outcome* const* outcomes, Index n_rows) {
    // The fraction of a row's weight that counts as a win (row 0) and as a loss (row 1). The column
    // is the outcome's top two bits: 0 for a tie, 1 for kWin, 2 for kUnknown and 3 for -kWin.
    static constexpr float kWeightFractions[2][4] = {{0.5f, 1, 0, 0}, {0.5f, 0, 0, 1}};
    const std::int32_t* pairs = context_.pairs + first_pair;
    const auto compute_term = [&](int is_loss, Index row, int pair) {
      return weights[row] *
             kWeightFractions[is_loss]
                             [static_cast<std::uint16_t>(outcomes[row][pairs[pair]]) >> 14];
    };
    // Both arrays have two elements per pair: its wins and its losses.
    Vector *totals = left_sums_ + 2 * first_pair, tile_sums[8] = {};
    if (context_.node_stats.is_complete) {
      // Without unknown outcomes, losses equal the total weight minus wins. Each pair's two
      // accumulators then sum the wins of the even rows and of the odd rows.
      for (Index i = 0; i + 1 < n_rows; i += 2) {
        for (int k = 0; k < 8; ++k) tile_sums[k] += compute_term(0, i + k % 2, k / 2);
      }
      for (int k = 0; k < 4; ++k) {
        Vector wins = tile_sums[2 * k] + tile_sums[2 * k + 1];
        if (n_rows % 2) wins += compute_term(0, n_rows - 1, k);
        totals[2 * k] = is_empty_ ? wins : totals[2 * k] + wins;
        totals[2 * k + 1] = clamp_non_negative(left_weight_ - totals[2 * k]);
      }
      return;
    }
    for (Index i = 0; i < n_rows; ++i) {
      for (int k = 0; k < 8; ++k) tile_sums[k] += compute_term(k % 2, i, k / 2);
    }
    for (int k = 0; k < 8; ++k) totals[k] = is_empty_ ? tile_sums[k] : totals[k] + tile_sums[k];
  }

  // Calls visit(left, right) with the two children's sums of each pair in context_.pairs.
  template <class Visit>
  LABELRANK_INLINE void for_each_pair(Visit visit) const {
    for (int i = 0; i < context_.n_pairs; ++i) {
      const ChildSums left{left_sums_[2 * i], left_sums_[2 * i + 1]};
      visit(left,
            ChildSums{
                clamp_non_negative(context_.node_stats.wins[context_.pairs[i]] - left.wins),
                clamp_non_negative(context_.node_stats.losses[context_.pairs[i]] - left.losses)});
    }
  }

  // Returns half the decrease in weighted Gini impurity, summed over pairs. For children with
  // weights a and b and win rates p and q, a pair contributes a * b / (a + b) * (p - q)^2.
  LABELRANK_INLINE Vector compute_gini_gain() const {
    Vector gain{};
    for_each_pair([&](ChildSums left, ChildSums right) {
      const Vector a = left.wins + left.losses, b = right.wins + right.losses;
      // This equals a * b * (p - q).
      const Vector determinant = left.wins * right.losses - left.losses * right.wins;
      // The 1e-6 term suppresses the gain of a child whose weight is only rounding error.
      gain +=
          determinant * determinant / ((a + b) * (a * b + (a + b) * (a + b) * 1e-6f) + kEpsilon);
    });
    return gain;
  }

  // Returns minus the weighted binary entropy of both children, summed over pairs. It differs from
  // the information gain by the node's entropy, which is the same for all splits.
  LABELRANK_INLINE Vector compute_negative_entropy() const {
    const auto compute_term = [](ChildSums child) {
      const Vector inverse_weight = 1.0f / (child.wins + child.losses + kEpsilon);
      return child.wins * math::log2(child.wins * inverse_weight + kEpsilon) +
             child.losses * math::log2(child.losses * inverse_weight + kEpsilon);
    };
    Vector sum{};
    for_each_pair(
        [&](ChildSums left, ChildSums right) { sum += compute_term(left) + compute_term(right); });
    return sum;
  }

  // Returns the sum over both children of weight * theta. Theta is the concentration of a Mallows
  // model, which is higher if the child's rankings are closer to their central ranking. That
  // ranking is assumed to agree with the majority on every pair, so the weight of the rows that
  // reverse a pair is the minimum of its wins and losses.
  LABELRANK_INLINE Vector compute_weighted_theta() const {
    Vector left_reversed{}, right_reversed{};
    for_each_pair([&](ChildSums left, ChildSums right) {
      left_reversed += math::clamp_max(left.losses, left.wins);
      right_reversed += math::clamp_max(right.losses, right.wins);
    });
    const NodeStats& node = context_.node_stats;
    return left_weight_ * estimate_theta(left_reversed, left_known_pair_weight_) +
           (node.weight - left_weight_) *
               estimate_theta(right_reversed,
                              clamp_non_negative(node.known_pair_weight - left_known_pair_weight_));
  }

  // Returns the concentration at which the expected fraction of reversed pairs equals the observed
  // one, smoothed toward 1/2 by the prior. Interpolates linearly in context_.thetas, whose entries
  // are evenly spaced in sqrt(2 * fraction).
  LABELRANK_INLINE Vector estimate_theta(Vector reversed_weight, Vector known_pair_weight) const {
    const float* thetas = context_.thetas;
    const float last_index = static_cast<float>(context_.n_thetas - 1);
    const Vector twice_fraction = (2.0f * reversed_weight + context_.prior_weight) /
                                  (known_pair_weight + context_.prior_weight);
    const Vector unclamped = math::sqrt(twice_fraction) * last_index;
    // The bound keeps lower_index + 1 inside the table, and also replaces NaN.
    const Vector index =
        unclamped < last_index - 0.001f ? unclamped : math::splat<Vector>(last_index - 0.001f);
    const VectorInts lower_index = __builtin_convertvector(index, VectorInts);
    Vector lower{}, upper{};
    for (int lane = 0; lane < kLanes; ++lane) {
      lower[lane] = thetas[lower_index[lane]];
      upper[lane] = thetas[lower_index[lane] + 1];
    }
    return lower + (index - __builtin_convertvector(lower_index, Vector)) * (upper - lower);
  }

  const SplitContext& context_;
  Vector* left_sums_;  // the wins of context_.pairs[i] at index 2 * i, and its losses at 2 * i + 1
  Vector left_weight_{}, left_known_pair_weight_{};
  bool is_empty_ = true;  // left_sums_ is stale, so the next tile overwrites it instead of adding
};

// Tracks the entropy of both children, with each distinct complete ranking as a class, in O(1) time
// per moved row. Incomplete rankings are ignored. All rows start in the right child.
class RankingEntropyCriterion {
 public:
  RankingEntropyCriterion(const SplitContext& context, const FeatureEntry* entries)
      : context_(context), entries_(entries) {
    for (Index i = 0; i < context.n_rows; ++i) update_class_weight(entries[i].row, kRight, 1);
  }

  // Restores the zeros in context.class_weights, visiting only the classes of this node.
  ~RankingEntropyCriterion() {
    for (Index i = 0; i < context_.n_rows; ++i) {
      double* weights = context_.class_weights + 2 * context_.rows[entries_[i].row].ranking_id;
      weights[kLeft] = weights[kRight] = 0;
    }
  }

  void move_row_left(Index row) {
    update_class_weight(row, kRight, -1);
    update_class_weight(row, kLeft, 1);
  }

  // Returns minus the weighted entropy of both children. For a child with class weights w and total
  // weight W, that is sum(w * log2(w)) - W * log2(W).
  float compute_gain() const {
    return static_cast<float>(class_term_sum_ - xlog2x(child_weights_[kLeft]) -
                              xlog2x(child_weights_[kRight]));
  }

 private:
  static constexpr int kLeft = 0, kRight = 1;
  static double xlog2x(double x) { return x > 0 ? x * __builtin_log2(x) : 0; }

  // Adds `row` to `child` if `sign` is 1, and removes it if `sign` is -1.
  void update_class_weight(Index row, int child, double sign) {
    const RowHeader& header = context_.rows[row];
    if (!header.is_complete) return;
    double& class_weight = context_.class_weights[2 * header.ranking_id + child];
    class_term_sum_ += xlog2x(class_weight + sign * header.weight) - xlog2x(class_weight);
    class_weight += sign * header.weight;
    child_weights_[child] += sign * header.weight;
  }

  const SplitContext& context_;
  const FeatureEntry* entries_;
  double child_weights_[2] = {};
  double class_term_sum_ = 0;  // the sum of w * log2(w) over the class weights of both children
};

}  // namespace
}  // namespace labelrank::tree
