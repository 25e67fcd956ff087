"""Slow reference implementations of ranking completion and of local ranking models.

A ranking holds each label's position, where 1 is best and NaN is unknown. A center is a complete
ranking without ties, and a worth is a label's parameter in the Plackett-Luce model.
"""

from itertools import permutations

import numpy as np
from scipy.optimize import minimize

from labelrank import _core


def compute_precedence(positions):
    """Return a mask whose entry `[..., i, j]` is whether label i is ranked before label j."""
    return positions[..., :, None] < positions[..., None, :]


def enumerate_rankings(n_labels):
    """Return all strict rankings as positions, in shape (n_labels!, n_labels)."""
    return np.array(list(permutations(range(1, n_labels + 1))))


def find_nearest_completions(partial_ranking, center):
    """Return the strict extensions of `partial_ranking` at minimum Kendall distance to `center`."""
    rankings = enumerate_rankings(len(center))
    precedence = compute_precedence(rankings)
    is_extension = ~(compute_precedence(partial_ranking) & ~precedence).any(axis=(1, 2))
    distances = (precedence[is_extension] & ~compute_precedence(center)).sum(axis=(1, 2))
    return rankings[is_extension][distances == distances.min()]


def compute_agreement(rankings, wins):
    """Return the total of `wins[i, j]` over the pairs that each ranking orders i before j."""
    return (compute_precedence(rankings) * wins).sum(axis=(-2, -1))


def is_within_one_move(rankings, center):
    """Return whether each ranking is `center` with at most one label moved."""
    is_reversed = compute_precedence(rankings) != compute_precedence(center)
    # One label is part of all reversed pairs. The mask is symmetric, so it holds each pair twice.
    return (2 * is_reversed.sum(axis=2) == is_reversed.sum(axis=(1, 2))[:, None]).any(axis=1)


def fit_plackett_luce_log_worths(Y, weights, prior):
    """Maximize the native likelihood times a gamma prior on each worth, by BFGS."""

    def compute_loss_and_gradient(log_worths):
        log_likelihood, gradient = _core.compute_plackett_luce_likelihood(Y, weights, log_worths, 1)
        penalty = prior * (np.exp(log_worths) - log_worths).sum()
        return penalty - log_likelihood, prior * np.expm1(log_worths) - gradient

    return minimize(compute_loss_and_gradient, np.zeros(Y.shape[1]), jac=True).x
