"""Learns which labels to predict as tied.

The objective is tau-x, a variant of Kendall's tau that rewards correct ties. Under it, tying a pair
scores P(tie), and ordering it scores P(win) - P(loss). The difference is the gain of tying. A ridge
regression on held-out rows predicts it from the predicted positions and scores of the two labels.
Each row then gets the ties with the largest total gain.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from labelrank import _core
from labelrank.utils._typing import FloatArray, IntArray

# Top-k lists end at an early position, so each early position has its own coefficient. Later
# positions are grouped into geometrically growing bins that share one.
_UNBINNED_POSITIONS, _POSITION_BIN_COUNT = 16, 16
_MAX_PAIRS = 100_000
_RIDGE_PENALTY = 3.0


@dataclass(frozen=True)
class TiePredictor:
    """Regression coefficients. Row 0 is for a pair's upper (better) label, row 1 for its lower."""

    position_terms: FloatArray  # (2, n_labels): an intercept per predicted position
    score_terms: FloatArray  # (2, 2): coefficients of the centered score and of its square

    @classmethod
    def fit(
        cls,
        scores: FloatArray,
        positions: FloatArray,
        weights: FloatArray,
        rng: np.random.RandomState,
    ) -> Self:
        """Fit to the out-of-fold `scores` and the true `positions` of some rows."""
        n_labels = scores.shape[1]
        order, sorted_scores = _sort_scores(scores)
        sorted_truth = np.take_along_axis(positions, order, axis=1)
        row, upper, lower, true_differences = _sample_known_pairs(sorted_truth, rng)
        if not (true_differences == 0).any():
            # No sampled pair is tied, so use a constant negative gain, which predicts no ties.
            return cls(np.full((2, n_labels), -1.0), np.zeros((2, 2)))
        bins, score_scale = _bin_positions(n_labels), float(sorted_scores.std()) or 1.0
        one_hot, scales = np.eye(bins[-1] + 1), np.array([score_scale, score_scale**2])
        design = np.hstack(
            [
                np.c_[
                    sorted_scores[row, position, None] ** [1, 2] / scales, one_hot[bins[position]]
                ]
                for position in (upper, lower)
            ]
        )
        gains = (true_differences == 0) - np.sign(true_differences)
        weighted_design = design.T * (weights[row] / weights[row].mean())
        gram = weighted_design @ design + _RIDGE_PENALTY * np.eye(len(weighted_design))
        coefficients = np.linalg.solve(gram, weighted_design @ gains).reshape(2, -1)
        return cls(coefficients[:, 2 + bins], coefficients[:, :2] / scales)

    def equalize_tied_scores(self, scores: FloatArray, n_threads: int) -> FloatArray:
        """Return `scores` with each group of tied labels set to the group's highest score."""
        order, sorted_scores = _sort_scores(scores)
        # Tying the labels at positions i < j gains upper_gains[:, i] + lower_gains[:, j].
        upper_gains, lower_gains = (
            intercepts + sorted_scores * (linear + quadratic * sorted_scores)
            for intercepts, (linear, quadratic) in zip(
                self.position_terms, self.score_terms, strict=True
            )
        )
        group_starts = _core.find_best_ties(upper_gains, lower_gains, n_threads)
        top_labels = np.take_along_axis(order, group_starts, axis=1)
        result = np.empty_like(scores)
        np.put_along_axis(result, order, np.take_along_axis(scores, top_labels, axis=1), axis=1)
        return result


def _sort_scores(scores: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return each row's labels from best to worst, and their row-centered scores in that order."""
    order = np.argsort(-scores, axis=1, kind="stable")
    return order, np.take_along_axis(scores, order, axis=1) - scores.mean(axis=1, keepdims=True)


def _bin_positions(n_labels: int) -> IntArray:
    """Return the coefficient index of each 0-based position."""
    positions = np.arange(n_labels)
    last_edge = max(n_labels, _UNBINNED_POSITIONS)
    edges = np.unique(np.geomspace(_UNBINNED_POSITIONS, last_edge, _POSITION_BIN_COUNT).round())
    return np.minimum(positions, _UNBINNED_POSITIONS - 1) + np.searchsorted(
        edges, positions, "right"
    )


def _sample_known_pairs(
    sorted_truth: FloatArray, rng: np.random.RandomState
) -> tuple[IntArray, IntArray, IntArray, FloatArray]:
    """Return the label pairs whose true positions are both known, or a sample if there are many.

    The arrays hold each pair's row, its two predicted positions (upper < lower), and the lower
    label's true position minus the upper label's.
    """
    n_rows, n_labels = sorted_truth.shape
    if n_rows * n_labels**2 <= 2 * _MAX_PAIRS:
        row, upper, lower = np.indices((n_rows, n_labels, n_labels)).reshape(3, -1)
    else:
        row = rng.randint(n_rows, size=2 * _MAX_PAIRS)
        known_first = np.argsort(np.isnan(sorted_truth), axis=1, kind="stable")
        known_counts = np.isfinite(sorted_truth).sum(axis=1)
        upper, lower = known_first[row, rng.randint(known_counts[row], size=(2, len(row)))]
    differences = sorted_truth[row, lower] - sorted_truth[row, upper]
    is_valid = (upper < lower) & ~np.isnan(differences)
    return row[is_valid], upper[is_valid], lower[is_valid], differences[is_valid]
