"""Slow reference implementations of rank aggregation, written from the definitions.

`Y[i, j]` is the position of label `j` in row `i`: 1 is best, equal values are tied and NaN is
unknown. `wins` is the result of `count_pair_wins`.
"""

from itertools import permutations

import numpy as np
from scipy.stats import rankdata


def count_pair_wins(Y, weights=None):
    """Return the weight of the rows that rank label i before label j. A tie counts as 0.5."""
    first, second = Y[:, :, None], Y[:, None, :]
    wins = ((first < second) + 0.5 * (first == second)) * (1 - np.eye(Y.shape[1]))
    return np.tensordot(np.ones(len(Y)) if weights is None else weights, wins, 1)


def compute_borda_positions(Y):
    """Rank the labels by mean rank, after scaling the ranks of incomplete rows to all labels."""
    n_labels = Y.shape[1]
    known_counts = np.isfinite(Y).sum(axis=1, keepdims=True)
    scaled_ranks = rankdata(Y, axis=1, nan_policy="omit") * (n_labels + 1) / (known_counts + 1)
    mean_ranks = np.nan_to_num(scaled_ranks, nan=(n_labels + 1) / 2).mean(axis=0)
    return rankdata(mean_ranks.round(9), "dense")


def compute_kemeny_cost(wins, order):
    """Return the total weight of the wins that contradict `order` (label indices, best first)."""
    return np.tril(wins[np.ix_(order, order)]).sum()


def find_kemeny_order(wins, labels):
    """Return the permutation of `labels` with the minimum cost, by exhaustive search."""
    return min(permutations(labels), key=lambda order: compute_kemeny_cost(wins, order))
