"""Rank aggregation: functions that compute one consensus ranking from many rankings.

Every function accepts complete, tied and incomplete rankings. A tied pair adds half of its row's
weight to each order, and a pair with an unknown label is ignored. If `Y` is a data frame, results
with one value per label are Series indexed by label name.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq, minimize
from scipy.special import softmax

from labelrank import _core
from labelrank.rankings._validation import (
    check_positions,
    check_weights,
    count_known_labels,
    find_training_rows,
)
from labelrank.utils._frames import get_column_names
from labelrank.utils._threads import get_thread_count
from labelrank.utils._typing import FloatArray, IntArray, TableLike

__all__ = [
    "MAX_EXACT_KEMENY_LABELS",
    "Mallows",
    "PlackettLuce",
    "borda",
    "copeland",
    "fit_mallows",
    "fit_plackett_luce",
    "kemeny",
    "pair_wins",
]

#: Size of the largest strongly connected component of the pairwise majority graph that `kemeny`
#: orders exactly.
MAX_EXACT_KEMENY_LABELS = _core.MAX_EXACT_KEMENY_LABELS

# Bounds of `Mallows.theta`. The formulas are 0 / 0 at theta = 0, and the estimate for identical
# rankings is infinite.
_MIN_THETA = 1e-7
_MAX_THETA = 20.0
# L2 penalty on the Plackett-Luce log-worths, which would diverge for a label that always wins.
_LOG_WORTH_PENALTY = 1e-3
# Keeps every worth, and every ratio of two worths, within the range of float64.
_MAX_LOG_WORTH = 300


@dataclass(frozen=True)
class Mallows:
    """A fitted Mallows model, as returned by `fit_mallows`.

    The probability of a ranking `y` is proportional to `exp(-theta * kendall_distance(y, center))`.

    Parameters
    ----------
    center : ndarray or Series of shape (n_labels,)
        Positions of the most probable ranking, where 1 is best.
    theta : float
        Concentration around `center`, from 1e-7 (nearly uniform) to 20.
    log_likelihood : float
        Weighted sum of the log-likelihoods of the fitted rows.

    Examples
    --------
    >>> from labelrank.aggregate import fit_mallows
    >>> model = fit_mallows([[1, 2], [1, 2], [1, 2], [2, 1]])
    >>> model.center, round(model.theta, 3), round(model.log_likelihood, 3)
    (array([1, 2]), 1.099, -2.249)
    """

    center: Any
    theta: float
    log_likelihood: float


@dataclass(frozen=True)
class PlackettLuce:
    """A fitted Plackett-Luce model, as returned by `fit_plackett_luce`.

    The model samples labels without replacement, best first, with probabilities proportional to
    `worths`.

    Parameters
    ----------
    center : ndarray or Series of shape (n_labels,)
        Positions of the labels by decreasing worth, where 1 is best.
    worths : ndarray or Series of shape (n_labels,)
        Probability that each label is ranked first. The values sum to 1.
    log_likelihood : float
        Weighted sum of the log-likelihoods of the fitted rows, excluding the penalty.

    Examples
    --------
    >>> from labelrank.aggregate import fit_plackett_luce
    >>> model = fit_plackett_luce([[1, 2], [1, 2], [1, 2], [2, 1]])
    >>> model.center, model.worths.round(2), round(model.log_likelihood, 3)
    (array([1, 2]), array([0.75, 0.25]), -2.249)
    """

    center: Any
    worths: Any
    log_likelihood: float


def pair_wins(Y: TableLike, sample_weight: TableLike = None) -> FloatArray:
    """Compute the weighted number of rankings in which each label precedes each other label.

    Parameters
    ----------
    Y : array-like or DataFrame of shape (n_samples, n_labels)
        Label positions: 1 is best, equal values are tied and NaN is unknown.
    sample_weight : array-like of shape (n_samples,), default=None
        Non-negative row weights. If None, each row has weight 1.

    Returns
    -------
    wins : ndarray of shape (n_labels, n_labels)
        `wins[i, j]` is the total weight of the rows that rank label `i` before label `j`. A tie
        adds half to each order.

    Examples
    --------
    >>> from labelrank.aggregate import pair_wins
    >>> pair_wins([[1, 2], [1, 1]])
    array([[0. , 1.5],
           [0.5, 0. ]])
    """
    return _count_wins(*_check_inputs(Y, sample_weight))


def borda(Y: TableLike, sample_weight: TableLike = None) -> Any:
    """Aggregate rankings by the mean rank of each label (Borda count).

    In a row with `m` known labels, their ranks are scaled by `(n_labels + 1) / (m + 1)`, and the
    unknown labels get the middle rank `(n_labels + 1) / 2`.

    Parameters
    ----------
    Y : array-like or DataFrame of shape (n_samples, n_labels)
        Label positions: 1 is best, equal values are tied and NaN is unknown.
    sample_weight : array-like of shape (n_samples,), default=None
        Non-negative row weights. If None, each row has weight 1.

    Returns
    -------
    positions : ndarray or Series of shape (n_labels,)
        Consensus positions, where 1 is best. Labels with equal mean ranks are tied.

    Examples
    --------
    >>> from labelrank.aggregate import borda
    >>> borda([[1, 2, 3], [3, 1, 2]], sample_weight=[3, 2])
    array([2, 1, 3])
    """
    positions, weights = _check_inputs(Y, sample_weight)
    # With these row weights, a label's wins minus its losses decrease linearly with its mean rank.
    wins = _count_wins(positions, weights / (count_known_labels(positions) + 1))
    return _attach_label_names(Y, _rank_scores((wins - wins.T).sum(axis=1) / wins.sum()))


def copeland(Y: TableLike, sample_weight: TableLike = None) -> Any:
    """Aggregate rankings by pairwise majority wins minus losses (Copeland's method).

    Parameters
    ----------
    Y : array-like or DataFrame of shape (n_samples, n_labels)
        Label positions: 1 is best, equal values are tied and NaN is unknown.
    sample_weight : array-like of shape (n_samples,), default=None
        Non-negative row weights. If None, each row has weight 1.

    Returns
    -------
    positions : ndarray or Series of shape (n_labels,)
        Consensus positions, where 1 is best. Labels with equal Copeland scores are tied.

    Examples
    --------
    >>> from labelrank.aggregate import copeland
    >>> copeland([[1, 2, 3], [3, 1, 2]], sample_weight=[3, 2])
    array([1, 2, 3])
    """
    wins = pair_wins(Y, sample_weight)
    is_tied = np.isclose(wins, wins.T, rtol=1e-12, atol=0)
    majority_outcomes = np.where(is_tied, 0, np.sign(wins - wins.T))
    return _attach_label_names(Y, _rank_scores(majority_outcomes.sum(axis=1)))


def kemeny(Y: TableLike, sample_weight: TableLike = None) -> Any:
    """Find the strict ranking with the minimum total Kendall distance to the rows of `Y`.

    The result is exact unless a strongly connected component of the pairwise majority graph has
    more than `MAX_EXACT_KEMENY_LABELS` labels. Such a component is ordered by a local search, which
    moves one label at a time until no move reduces the distance.

    Parameters
    ----------
    Y : array-like or DataFrame of shape (n_samples, n_labels)
        Label positions: 1 is best, equal values are tied and NaN is unknown.
    sample_weight : array-like of shape (n_samples,), default=None
        Non-negative row weights. If None, each row has weight 1.

    Returns
    -------
    positions : ndarray or Series of shape (n_labels,)
        Consensus positions: a permutation of 1 (best) to `n_labels`.

    Examples
    --------
    >>> from labelrank.aggregate import kemeny
    >>> kemeny([[1, 2, 3], [2, 1, 3], [3, 1, 2]])
    array([2, 1, 3])
    """
    return _attach_label_names(Y, _solve_kemeny(pair_wins(Y, sample_weight)))


def fit_mallows(Y: TableLike, sample_weight: TableLike = None) -> Mallows:
    """Fit a Mallows model whose center is the Kemeny ranking.

    `theta` is chosen so that the expected number of reversed pairs equals the observed number, and
    is at most 20. For complete rankings this is the maximum likelihood estimate. For incomplete
    rankings `log_likelihood` is approximate: each row is treated as a complete ranking of its known
    labels.

    Parameters
    ----------
    Y : array-like or DataFrame of shape (n_samples, n_labels)
        Label positions: 1 is best, equal values are tied and NaN is unknown.
    sample_weight : array-like of shape (n_samples,), default=None
        Non-negative row weights. If None, each row has weight 1.

    Returns
    -------
    model : Mallows
        The fitted `center`, `theta` and `log_likelihood`.

    Examples
    --------
    >>> from labelrank.aggregate import fit_mallows
    >>> model = fit_mallows([[1, 2, 3], [1, 2, 3], [2, 1, 3], [1, 3, 2]])
    >>> model.center
    array([1, 2, 3])
    >>> round(model.theta, 2)
    1.36
    """
    positions, weights = _check_inputs(Y, sample_weight)
    n_labels = positions.shape[1]
    wins = _count_wins(positions, weights)
    center = _solve_kemeny(wins)
    order = np.argsort(center)
    sorted_wins = wins[np.ix_(order, order)]
    total_distance = float(np.tril(sorted_wins).sum())
    # Total weight of the observed pairs whose labels are 1, 2, ... positions apart in the center.
    pair_weights = np.array(
        [sorted_wins.trace(offset) + sorted_wins.trace(-offset) for offset in range(1, n_labels)]
    )
    theta = _solve_theta(pair_weights, total_distance)

    # The normalizing constant for m labels is the product of the first m factors.
    factors = np.expm1(-theta * np.arange(1, n_labels + 1)) / np.expm1(-theta)
    log_normalizers = np.concatenate([[0], np.cumsum(np.log(factors))])
    row_log_normalizers = log_normalizers[count_known_labels(positions)]
    log_likelihood = -theta * total_distance - weights @ row_log_normalizers
    return Mallows(_attach_label_names(Y, center), theta, float(log_likelihood))


def fit_plackett_luce(Y: TableLike, sample_weight: TableLike = None) -> PlackettLuce:
    """Fit a Plackett-Luce model by penalized maximum likelihood.

    A weak L2 penalty on the log-worths keeps every worth positive. Labels that are tied last are
    treated as not selected, as in a top-k list. Other ties use Breslow's approximation.

    Parameters
    ----------
    Y : array-like or DataFrame of shape (n_samples, n_labels)
        Label positions: 1 is best, equal values are tied and NaN is unknown.
    sample_weight : array-like of shape (n_samples,), default=None
        Non-negative row weights. If None, each row has weight 1.

    Returns
    -------
    model : PlackettLuce
        The fitted `center`, `worths` and `log_likelihood`.

    Examples
    --------
    >>> from labelrank.aggregate import fit_plackett_luce
    >>> first_choices = [[1, 2, 2], [2, 1, 2], [2, 2, 1]]
    >>> model = fit_plackett_luce(first_choices, sample_weight=[2, 5, 3])
    >>> model.center
    array([3, 1, 2])
    >>> model.worths.round(2)
    array([0.2, 0.5, 0.3])
    """
    positions, weights = _check_inputs(Y, sample_weight)
    total_weight = weights.sum()
    alpha = _LOG_WORTH_PENALTY / np.count_nonzero(weights)

    def compute_log_likelihood(log_worths: FloatArray) -> tuple[float, FloatArray]:
        """Return the weighted log-likelihood and its gradient."""
        return _core.compute_plackett_luce_likelihood(
            positions, weights, log_worths, get_thread_count()
        )

    def compute_loss(log_worths: FloatArray) -> tuple[float, FloatArray]:
        """Return the penalized mean negative log-likelihood and its gradient."""
        log_likelihood, gradient = compute_log_likelihood(log_worths)
        penalty = 0.5 * alpha * float(log_worths @ log_worths)
        return penalty - log_likelihood / total_weight, alpha * log_worths - gradient / total_weight

    n_labels = positions.shape[1]
    log_worths = minimize(
        compute_loss,
        np.zeros(n_labels),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-_MAX_LOG_WORTH, _MAX_LOG_WORTH)] * n_labels,
        options={"ftol": 1e-12, "gtol": 1e-7},
    ).x
    center = _core.strict_positions(log_worths[None], 1)[0]
    return PlackettLuce(
        center=_attach_label_names(Y, center),
        worths=_attach_label_names(Y, softmax(log_worths)),
        log_likelihood=compute_log_likelihood(log_worths)[0],
    )


def compute_reversal_probabilities(theta: float | FloatArray, n_labels: int) -> FloatArray:
    """Return the probability that a Mallows model reverses a pair of labels.

    Element `d - 1` of the last axis is for labels that are `d` positions apart in the center. The
    result has shape `(*np.shape(theta), n_labels - 1)`.
    """
    sizes = np.arange(1, n_labels + 1)
    exponents = -np.multiply.outer(theta, sizes)
    return np.asarray(-np.diff(sizes * np.exp(exponents) / -np.expm1(exponents)))


def _solve_theta(pair_weights: FloatArray, total_distance: float) -> float:
    """Return the theta, clipped to its bounds, whose expected distance is `total_distance`.

    `pair_weights[d - 1]` is the weight of the pairs that are `d` positions apart in the center.
    """

    def compute_residual(theta: float) -> float:
        probabilities = compute_reversal_probabilities(theta, len(pair_weights) + 1)
        return float(probabilities @ pair_weights - total_distance)

    # The residual decreases with theta.
    if compute_residual(_MIN_THETA) <= 0:
        return _MIN_THETA
    if compute_residual(_MAX_THETA) >= 0:
        return _MAX_THETA
    return float(brentq(compute_residual, _MIN_THETA, _MAX_THETA))


def _check_inputs(Y: TableLike, sample_weight: TableLike) -> tuple[FloatArray, FloatArray]:
    """Return validated positions and weights. Rows with under two known labels get weight 0."""
    positions = check_positions(Y)
    weights = check_weights(sample_weight, len(positions))
    return positions, weights * find_training_rows(positions, weights)


def _count_wins(positions: FloatArray, weights: FloatArray) -> FloatArray:
    return _core.count_wins(positions, weights, get_thread_count())


def _solve_kemeny(wins: FloatArray) -> IntArray:
    """Return the 1-based positions of the Kemeny ranking for a matrix of pairwise wins."""
    positions: IntArray = np.argsort(_core.solve_kemeny(wins)) + 1
    return positions


def _rank_scores(scores: FloatArray) -> IntArray:
    """Return the dense positions of 1-D `scores`, with 1 for the highest score."""
    # Rounding ties the sums that differ only by floating-point summation order.
    return _core.dense_positions(scores.round(12)[None], 1).ravel().astype(np.int64)


def _attach_label_names(Y: TableLike, values: FloatArray | IntArray) -> Any:
    """Return `values` as a Series indexed by the columns of `Y`, if `Y` is a data frame."""
    names = get_column_names(Y)
    return values if names is None else pd.Series(values, index=names)
