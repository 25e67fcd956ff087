"""Estimates the win probability of each label pair from counts, by empirical Bayes.

A label wins a pair if a row ranks it before the other label. A margin is a mean outcome, from -1
(always loses) to 1 (always wins).
"""

import numpy as np

from labelrank import _core
from labelrank.utils._typing import FloatArray

# The estimated variance of the true margins is regularized toward _PRIOR_VARIANCE, with the weight
# of up to _PRIOR_ITEM_COUNT items (labels or pairs).
_PRIOR_ITEM_COUNT, _PRIOR_VARIANCE = 5, 0.6
_MIN_VARIANCE, _MAX_VARIANCE = 0.01, 0.9
# Only items with two or more observations enter the variance estimate. Counts are weighted, so the
# threshold is below 2.
_MIN_REPEATED_COUNT = 1.5
_MAX_SAMPLE_CELLS = 1_000_000


def estimate_win_probabilities(
    wins: FloatArray, positions: FloatArray, weights: FloatArray
) -> FloatArray:
    """Return each pair's win rate, shrunk toward the prediction of a Bradley-Terry model.

    `wins[i, j]` is the weight of the rows of `positions` that rank label i before label j, and
    `weights` average 1. The better that model explains the counts, the stronger the shrinkage.
    """
    strengths = _estimate_strengths(positions, weights)
    expected_margins = np.tanh(np.subtract.outer(strengths, strengths))
    counts = wins + wins.T
    residuals = wins - wins.T - counts * expected_margins
    is_repeated = np.triu(counts > _MIN_REPEATED_COUNT)
    repeated_counts = counts[is_repeated]
    standardized = residuals[is_repeated] / np.sqrt(1 - expected_margins[is_repeated] ** 2)
    counts += _estimate_prior_count(standardized, repeated_counts, repeated_counts)
    return np.asarray((1 + expected_margins + residuals / counts) / 2).clip(1e-6, 1 - 1e-6)


def _estimate_strengths(positions: FloatArray, weights: FloatArray) -> FloatArray:
    """Estimate each label's strength from its mean margin against the other labels.

    In the Bradley-Terry model, the margin of label i against j is `tanh(strength_i - strength_j)`.
    """
    rows = np.flatnonzero(weights)
    rows = rows[:: len(rows) * positions.shape[1] // _MAX_SAMPLE_CELLS + 1]
    label_count, weights = positions.shape[1], weights[rows]
    # expected_positions rescales a partial ranking to all labels; a margin is over the known ones.
    expected_positions = _core.expected_positions(positions[rows], 1).astype(np.float64)
    is_known = np.isfinite(expected_positions)
    known_counts = is_known.sum(axis=1, keepdims=True)
    margins = np.nan_to_num(1 - 2 * expected_positions / (label_count + 1))
    margins *= (known_counts + 1) / np.maximum(known_counts - 1, 1)
    counts, sums, square_sums = (
        np.einsum("i,ij->j", weights, values) for values in (is_known, margins, margins**2)
    )
    is_repeated = counts > _MIN_REPEATED_COUNT
    prior_count = _estimate_prior_count(*(x[is_repeated] for x in (sums, square_sums, counts)))
    means = np.clip(sums / (counts + prior_count), -0.999, 0.999)
    return np.asarray(np.arctanh(means) * (label_count - 1) / label_count)


def _estimate_prior_count(sums: FloatArray, square_sums: FloatArray, counts: FloatArray) -> float:
    """Return the pseudo-count of a prior at 0, from the outcomes of each label or pair."""
    # For n outcomes with true mean m, E[sum**2] = square_sum + n * (n - 1) * m**2.
    squared_means = (sums**2 - square_sums) / (counts * (counts - 1))
    prior_items = _PRIOR_ITEM_COUNT / (1 + len(counts) / 20)  # decays with the number of items
    variance = (squared_means.sum() + prior_items * _PRIOR_VARIANCE) / (len(counts) + prior_items)
    return float(1 / np.clip(variance, _MIN_VARIANCE, _MAX_VARIANCE) - 1)
