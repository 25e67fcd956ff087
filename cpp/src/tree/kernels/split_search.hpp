// The two split searches: a scan over the thresholds of one sorted feature, and the evaluation of
// one random threshold per feature.
//
// The rank of a feature value is a positive float that increases with the value, and NaN has the
// rank kMissingRank, which is infinity. A split's gain is its score under the criterion, where
// higher is better. A Vector holds kLanes floats.
#pragma once

#include "tree/kernels/criteria.hpp"

namespace labelrank::tree {
namespace {

// Gains within this relative tolerance count as equal, because they may differ only by rounding.
constexpr float kGainTolerance = 2e-6f;

// Replaces `best` if `candidate` has a higher gain, or an equal gain and a larger rank_distance:
// the width of the range of ranks that contains its threshold.
LABELRANK_INLINE void update_best_split(const Split& candidate, Split& best) {
  const float tolerance = kGainTolerance * __builtin_fabsf(candidate.gain);
  if (candidate.gain - tolerance > best.gain ||
      (candidate.gain + tolerance >= best.gain && candidate.rank_distance > best.rank_distance)) {
    best = candidate;
  }
}

// A view of a node's rows in the order of one feature. A cut is an index into this view: the rows
// before it go to the left child.
struct SortedRows {
  const FeatureEntry* entries;  // by ascending rank, so the rows with NaN are last
  Index size;
  // The number of rows with NaN that the view rotates to the front: 0 to send them right, or all of
  // them to send them left.
  Index n_missing_left;

  LABELRANK_INLINE const FeatureEntry& operator[](Index i) const {
    return entries[i < n_missing_left ? size - n_missing_left + i : i - n_missing_left];
  }

  LABELRANK_INLINE Split make_split(Index cut, float gain, int feature) const {
    const float rank_below = (*this)[cut - 1].rank, rank_above = (*this)[cut].rank;
    return {gain, rank_above == kMissingRank ? 0 : rank_above - rank_below, rank_below, feature,
            n_missing_left > 0};
  }
};

// Calls visit(cut) for each candidate cut, in ascending order. A candidate lies between two runs of
// equal feature values, and leaves at least context.min_leaf_rows rows in each child. A cut is
// skipped if all rows of its two adjacent runs have the same ranking.
template <class Visit>
LABELRANK_INLINE void for_each_cut(const SplitContext& context, SortedRows sorted, Visit visit) {
  constexpr Index kPrefetchDistance = 24;
  const Index min_cut = context.min_leaf_rows > sorted.n_missing_left ? context.min_leaf_rows
                                                                      : sorted.n_missing_left + 1;
  const Index max_cut = sorted.size - context.min_leaf_rows;
  Index previous_run_begin = 0, run_begin = 0;
  Index last_ranking_change = 0;  // the last index so far whose ranking differs from the one before
  float run_rank = sorted[0].rank;
  std::int32_t previous_ranking_id = context.rows[sorted[0].row].ranking_id;
  // The cut at the start of a run is decided at the end of that run, when its rankings are known.
  const auto finish_run = [&] {
    if (last_ranking_change > previous_run_begin && run_begin >= min_cut && run_begin <= max_cut) {
      visit(run_begin);
    }
  };
  for (Index i = 1; i < sorted.size; ++i) {
    if (i + kPrefetchDistance < sorted.size) {
      __builtin_prefetch(&context.rows[sorted[i + kPrefetchDistance].row]);
    }
    if (sorted[i].rank != run_rank) {
      finish_run();
      previous_run_begin = run_begin;
      run_begin = i;
      run_rank = sorted[i].rank;
    }
    const std::int32_t ranking_id = context.rows[sorted[i].row].ranking_id;
    last_ranking_change = ranking_id != previous_ranking_id ? i : last_ranking_change;
    previous_ranking_id = ranking_id;
  }
  finish_run();
}

// Updates `best` with the cuts of `sorted` under a criterion on label pairs. Cuts are evaluated in
// batches of kLanes, one per lane, and each batch continues from the sums of the previous one.
void scan_pair_criterion(const SplitContext& context, SortedRows sorted, int feature, Split& best) {
  PairCriterion criterion(context);
  std::int32_t cuts[kLanes];
  int n_cuts = 0;
  Index n_added_rows = 0;
  const auto evaluate_batch = [&] {
    const std::int32_t last_cut = cuts[n_cuts - 1];
    for (int lane = n_cuts; lane < kLanes; ++lane) cuts[lane] = last_cut;
    const VectorInts lane_cuts = load<VectorInts>(reinterpret_cast<const float*>(cuts));
    if (n_added_rows > 0) criterion.broadcast_last_lane();
    criterion.add_rows(
        n_added_rows, last_cut, [&](Index i) { return sorted[i].row; },
        [&](Index i) { return static_cast<std::int32_t>(i) < lane_cuts; });
    const Vector gains = criterion.compute_gains();
    // A gain below min_gain can neither exceed nor tie with best.gain.
    const float min_gain = best.gain - 2 * kGainTolerance * __builtin_fabsf(best.gain);
    for (int lane = 0; lane < n_cuts; ++lane) {
      if (gains[lane] >= min_gain) {
        update_best_split(sorted.make_split(cuts[lane], gains[lane], feature), best);
      }
    }
    n_added_rows = last_cut;
    n_cuts = 0;
  };
  for_each_cut(context, sorted, [&](Index cut) {
    cuts[n_cuts++] = static_cast<std::int32_t>(cut);
    if (n_cuts == kLanes) evaluate_batch();
  });
  if (n_cuts > 0) evaluate_batch();
}

// Updates `best` with the cuts of `sorted` under Criterion::ranking_entropy.
void scan_ranking_entropy(const SplitContext& context, SortedRows sorted, int feature,
                          Split& best) {
  RankingEntropyCriterion criterion(context, sorted.entries);
  Index n_left = 0;
  for_each_cut(context, sorted, [&](Index cut) {
    while (n_left < cut) criterion.move_row_left(sorted[n_left++].row);
    update_best_split(sorted.make_split(cut, criterion.compute_gain(), feature), best);
  });
}

// Scans one feature with its missing values in the right child and, if there are any, again with
// them in the left child.
void find_best_threshold(const SplitContext& context, const FeatureEntry* sorted_entries,
                         int feature, Split& best) {
  const Index n_rows = context.n_rows;
  if (sorted_entries[0].rank == sorted_entries[n_rows - 1].rank) return;
  Index n_missing = 0;
  while (sorted_entries[n_rows - 1 - n_missing].rank == kMissingRank) ++n_missing;
  const bool uses_rankings = context.settings->criterion == Criterion::ranking_entropy;
  const auto scan_cuts = uses_rankings ? scan_ranking_entropy : scan_pair_criterion;
  scan_cuts(context, {sorted_entries, n_rows, 0}, feature, best);
  if (n_missing > 0) scan_cuts(context, {sorted_entries, n_rows, n_missing}, feature, best);
}

// Draws each feature's threshold uniformly from the range of its ranks in the node, and returns the
// best of these splits. Each SIMD lane evaluates one feature. A padding lane has the rank 0 in all
// rows, so it fails the check of min_leaf_rows.
Split find_random_split(const SplitContext& context, const std::int32_t* row_indices,
                        const float* ranks, Index n_features, math::Random random) {
  constexpr float kInfinity = __builtin_inff();
  const Index rank_stride = round_up_to_lanes(n_features);
  PairCriterion criterion(context);
  Split best;
  for (Index first_feature = 0; first_feature < n_features; first_feature += kLanes) {
    const auto load_ranks = [&](Index i) {
      return load(ranks + row_indices[i] * rank_stride + first_feature);
    };
    Vector min_rank = math::splat<Vector>(kMissingRank), max_known_rank{}, max_rank{};
    for (Index i = 0; i < context.n_rows; ++i) {
      const Vector rank = load_ranks(i);
      min_rank = math::clamp_max(min_rank, rank);
      max_rank = math::clamp_min(max_rank, rank);
      max_known_rank = math::clamp_min(max_known_rank, rank == kMissingRank ? Vector{} : rank);
    }
    // Feature f uses the random counters 2 * f and 2 * f + 1, for any number of lanes.
    const VectorBits counters =
        (make_lane_indices() + static_cast<std::uint32_t>(first_feature)) * 2;
    Vector threshold = min_rank + random.uniform<Vector>(counters) * (max_known_rank - min_rank);
    threshold = threshold < max_known_rank ? threshold : min_rank;
    // Missing values go left with probability 0.4 and right with probability 0.4. With probability
    // 0.2, the split separates them from all known values.
    const Vector missing_draw =
        max_rank == kMissingRank ? random.uniform<Vector>(counters + 1) : Vector{} + 0.5f;
    const VectorInts missing_left = (missing_draw < 0.4f) & (min_rank < max_known_rank);
    threshold = missing_draw > 0.8f ? max_known_rank : threshold;

    VectorInts n_left{};
    criterion.reset_sums();
    criterion.add_rows(
        0, context.n_rows, [&](Index i) { return row_indices[i]; },
        [&](Index i) {
          const Vector rank = load_ranks(i);
          const VectorInts goes_left =
              (rank <= threshold) | ((rank == kMissingRank) & missing_left);
          n_left -= goes_left;  // A true vector comparison is -1.
          return goes_left;
        });
    const std::int32_t min_left = static_cast<std::int32_t>(context.min_leaf_rows);
    const std::int32_t max_left = static_cast<std::int32_t>(context.n_rows) - min_left;
    const VectorInts is_valid = (n_left >= min_left) & (n_left <= max_left);
    const Vector gains = is_valid ? criterion.compute_gains() : Vector{} - kInfinity;
    // Only the lanes within rounding error of the highest gain so far can become the best split.
    float min_gain = best.gain;
    for (int lane = 0; lane < kLanes; ++lane) {
      min_gain = gains[lane] > min_gain ? gains[lane] : min_gain;
    }
    min_gain -= 2 * kGainTolerance * __builtin_fabsf(min_gain);
    for (int lane = 0; lane < kLanes; ++lane) {
      if (!(gains[lane] >= min_gain && gains[lane] > -kInfinity)) continue;
      const std::int32_t feature = static_cast<std::int32_t>(first_feature) + lane;
      update_best_split({gains[lane], max_known_rank[lane] - min_rank[lane], threshold[lane],
                         feature, missing_left[lane] != 0},
                        best);
    }
  }
  return best;
}

}  // namespace
}  // namespace labelrank::tree
