"""Slow reference implementations of the ranking metrics, written from their definitions.

Each metric takes one row of `truth` and one of `predicted`, as 1-D arrays of label positions
without NaN (1 is best), and returns NaN where it is undefined.
"""

from functools import partial
from itertools import combinations

import numpy as np
from scipy import stats


def is_all_tied(positions):
    return np.ptp(positions) == 0


def compute_pair_signs(positions):
    """Return the sign of `positions[i] - positions[j]` for each pair i < j."""
    return np.array([np.sign(first - second) for first, second in combinations(positions, 2)])


def sort_by_prediction(truth, predicted):
    """Sort `truth` by predicted position. Within a predicted tie, the largest value comes first."""
    pairs = sorted(zip(predicted, truth, strict=True), key=lambda pair: (pair[0], -pair[1]))
    return [true_value for _, true_value in pairs]


def compute_correlation(scipy_function, truth, predicted):
    if is_all_tied(truth):
        return np.nan
    return 0 if is_all_tied(predicted) else scipy_function(truth, predicted).statistic


def compute_tau_x(truth, predicted):
    true_matrix, predicted_matrix = (
        np.where(row[:, None] <= row, 1, -1) for row in (truth, predicted)
    )
    n_labels = len(truth)
    # Subtracting n_labels removes the diagonal.
    return ((true_matrix * predicted_matrix).sum() - n_labels) / (n_labels * (n_labels - 1))


def compute_pair_distances(truth, predicted):
    """Return 1 for each reversed pair, 0.5 for a pair tied in only one ranking, and otherwise 0."""
    return abs(compute_pair_signs(truth) - compute_pair_signs(predicted)) / 2


def compute_kendall_distance(truth, predicted):
    return compute_pair_distances(truth, predicted).sum()


def compute_ranking_loss(truth, predicted):
    if is_all_tied(truth):
        return np.nan
    return compute_pair_distances(truth, predicted)[compute_pair_signs(truth) != 0].mean()


def compute_reciprocal_rank(truth, predicted):
    if is_all_tied(truth):
        return np.nan
    return 1 / (sort_by_prediction(truth, predicted).index(truth.min()) + 1)


def compute_top_k_accuracy(truth, predicted, k):
    if is_all_tied(truth):
        return np.nan
    return truth.min() in sort_by_prediction(truth, predicted)[:k]


def compute_ndcg(truth, predicted, k):
    def compute_dcg(sorted_truth):
        return sum(
            (truth > position).sum() / np.log2(rank + 1)
            for rank, position in enumerate(sorted_truth[:k], start=1)
        )

    if is_all_tied(truth):
        return np.nan
    return compute_dcg(sort_by_prediction(truth, predicted)) / compute_dcg(sorted(truth))


def compute_regret(scores, predicted, k):
    """Return the regret for true `scores` in which higher is better."""
    costs = -scores
    return min(sort_by_prediction(costs, predicted)[:k]) - costs.min()


REFERENCE_METRICS = {
    "kendall_tau": partial(compute_correlation, stats.kendalltau),
    "spearman_rho": partial(compute_correlation, stats.spearmanr),
    "tau_x": compute_tau_x,
    "kendall_distance": compute_kendall_distance,
    "ranking_loss": compute_ranking_loss,
    "reciprocal_rank": compute_reciprocal_rank,
    "top_k_accuracy": compute_top_k_accuracy,
    "ndcg": compute_ndcg,
    "regret": compute_regret,
}
