"""Metrics that compare predicted rankings with true rankings, and calibration metrics.

Each ranking metric takes `(truth, predicted)`, compares each row over the labels that are known in
both inputs, and returns the mean over rows, weighted by `sample_weight`. A row for which the metric
is undefined is excluded from the mean, and is NaN in the array that `per_row=True` returns. The
mean is NaN if no row remains. The columns of data frames are matched by name.
"""

# scikit-learn is slow to import, and only get_scorer uses it.
__lazy_modules__ = ["sklearn.metrics"]

from collections.abc import Callable
from functools import partial, update_wrapper
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import make_scorer

from labelrank import _core
from labelrank.rankings._validation import (
    MAX_LABELS,
    check_label_matrix,
    check_positions,
    check_weights,
    match_labels,
)
from labelrank.utils._constraints import Interval, StrOptions, validate_params
from labelrank.utils._frames import get_column_names, get_index, have_different_indexes
from labelrank.utils._threads import get_thread_count
from labelrank.utils._typing import FloatArray, TableLike

__all__ = [
    "calibration_curve",
    "calibration_error",
    "get_scorer",
    "kendall_distance",
    "kendall_tau",
    "ndcg",
    "ranking_loss",
    "reciprocal_rank",
    "regret",
    "spearman_rho",
    "tau_x",
    "top_k_accuracy",
]

_K_CONSTRAINT = Interval(Integral, 1, 10**9)


def kendall_tau(
    truth: TableLike,
    predicted: TableLike,
    *,
    sample_weight: TableLike = None,
    per_row: bool = False,
) -> Any:
    """Compute Kendall's tau-b rank correlation between true and predicted rankings.

    A prediction that ties all labels scores 0.

    Parameters
    ----------
    truth : array-like or DataFrame of shape (n_samples, n_labels) or (n_labels,)
        True positions: 1 is best, equal values are tied and NaN is unknown.
    predicted : array-like or DataFrame of the same shape as `truth`
        Predicted positions. Each row is compared over the labels that are known in both inputs.
        The columns of two data frames are matched by name.
    sample_weight : array-like of shape (n_samples,), default=None
        Non-negative row weights. If None, each row has weight 1.
    per_row : bool, default=False
        Whether to return the value of each row instead of the weighted mean.

    Returns
    -------
    tau : float or ndarray of shape (n_samples,)
        Correlation from -1 (reversed order) to 1 (same order).
        A row with fewer than two known labels, or whose true labels are all tied, is excluded from
        the mean and is NaN with `per_row=True`.

    Examples
    --------
    >>> from labelrank.metrics import kendall_tau
    >>> truth, predicted = [[1, 2, 3], [1, 2, 3]], [[1, 2, 3], [2, 1, 3]]
    >>> round(kendall_tau(truth, predicted), 3)
    0.667
    >>> kendall_tau(truth, predicted, per_row=True).round(3)
    array([1.   , 0.333])
    """
    return _compute_agreement("kendall_tau", truth, predicted, sample_weight, per_row)


def spearman_rho(
    truth: TableLike,
    predicted: TableLike,
    *,
    sample_weight: TableLike = None,
    per_row: bool = False,
) -> Any:
    """Compute Spearman's rank correlation between true and predicted rankings.

    The known labels of each row are re-ranked, and tied labels get their average rank. A prediction
    that ties all labels scores 0.

    Parameters
    ----------
    truth : array-like or DataFrame of shape (n_samples, n_labels) or (n_labels,)
        True positions: 1 is best, equal values are tied and NaN is unknown.
    predicted : array-like or DataFrame of the same shape as `truth`
        Predicted positions. Each row is compared over the labels that are known in both inputs.
        The columns of two data frames are matched by name.
    sample_weight : array-like of shape (n_samples,), default=None
        Non-negative row weights. If None, each row has weight 1.
    per_row : bool, default=False
        Whether to return the value of each row instead of the weighted mean.

    Returns
    -------
    rho : float or ndarray of shape (n_samples,)
        Correlation from -1 (reversed order) to 1 (same order).
        A row with fewer than two known labels, or whose true labels are all tied, is excluded from
        the mean and is NaN with `per_row=True`.

    Examples
    --------
    >>> from labelrank.metrics import spearman_rho
    >>> round(spearman_rho([[1, 2, 3, 4]], [[2, 1, 3, 4]]), 3)
    0.8
    """
    return _compute_agreement("spearman_rho", truth, predicted, sample_weight, per_row)


def tau_x(
    truth: TableLike,
    predicted: TableLike,
    *,
    sample_weight: TableLike = None,
    per_row: bool = False,
) -> Any:
    """Compute Emond and Mason's tau-x rank correlation, which rewards correctly predicted ties.

    A label pair scores 1 if both rankings order it the same way or both tie it, -1 if they order it
    oppositely, and 0 if only one ranking ties it. Tau-x is the mean over pairs.

    Parameters
    ----------
    truth : array-like or DataFrame of shape (n_samples, n_labels) or (n_labels,)
        True positions: 1 is best, equal values are tied and NaN is unknown.
    predicted : array-like or DataFrame of the same shape as `truth`
        Predicted positions. Each row is compared over the labels that are known in both inputs.
        The columns of two data frames are matched by name.
    sample_weight : array-like of shape (n_samples,), default=None
        Non-negative row weights. If None, each row has weight 1.
    per_row : bool, default=False
        Whether to return the value of each row instead of the weighted mean.

    Returns
    -------
    tau : float or ndarray of shape (n_samples,)
        Correlation from -1 (reversed order) to 1 (same order and ties).
        A row with fewer than two known labels is excluded from the mean and is NaN with
        `per_row=True`.

    Examples
    --------
    >>> from labelrank.metrics import tau_x
    >>> tau_x([[1, 1, 2], [1, 1, 2]], [[1, 1, 2], [1, 2, 3]], per_row=True).round(3)
    array([1.   , 0.667])
    """
    return _compute_agreement("tau_x", truth, predicted, sample_weight, per_row)


def kendall_distance(
    truth: TableLike,
    predicted: TableLike,
    *,
    sample_weight: TableLike = None,
    per_row: bool = False,
) -> Any:
    """Compute the number of label pairs that true and predicted rankings order oppositely.

    A pair that is tied in only one of the two rankings counts as 0.5.

    Parameters
    ----------
    truth : array-like or DataFrame of shape (n_samples, n_labels) or (n_labels,)
        True positions: 1 is best, equal values are tied and NaN is unknown.
    predicted : array-like or DataFrame of the same shape as `truth`
        Predicted positions. Each row is compared over the labels that are known in both inputs.
        The columns of two data frames are matched by name.
    sample_weight : array-like of shape (n_samples,), default=None
        Non-negative row weights. If None, each row has weight 1.
    per_row : bool, default=False
        Whether to return the value of each row instead of the weighted mean.

    Returns
    -------
    distance : float or ndarray of shape (n_samples,)
        Number of discordant pairs, from 0 (best) to `n_labels * (n_labels - 1) / 2`.
        A row with fewer than two known labels is excluded from the mean and is NaN with
        `per_row=True`.

    Examples
    --------
    >>> from labelrank.metrics import kendall_distance
    >>> kendall_distance([[1, 2, 3], [1, 2, 3]], [[3, 2, 1], [1, 1, 2]], per_row=True)
    array([3. , 0.5])
    """
    return _compute_agreement("kendall_distance", truth, predicted, sample_weight, per_row)


def ranking_loss(
    truth: TableLike,
    predicted: TableLike,
    *,
    sample_weight: TableLike = None,
    per_row: bool = False,
) -> Any:
    """Compute the fraction of strictly ordered label pairs that the prediction reverses.

    Pairs that are tied in `truth` are ignored. A pair that only `predicted` ties counts as 0.5.

    Parameters
    ----------
    truth : array-like or DataFrame of shape (n_samples, n_labels) or (n_labels,)
        True positions: 1 is best, equal values are tied and NaN is unknown.
    predicted : array-like or DataFrame of the same shape as `truth`
        Predicted positions. Each row is compared over the labels that are known in both inputs.
        The columns of two data frames are matched by name.
    sample_weight : array-like of shape (n_samples,), default=None
        Non-negative row weights. If None, each row has weight 1.
    per_row : bool, default=False
        Whether to return the value of each row instead of the weighted mean.

    Returns
    -------
    loss : float or ndarray of shape (n_samples,)
        Fraction of reversed pairs, from 0 (best) to 1.
        A row with fewer than two known labels, or whose true labels are all tied, is excluded from
        the mean and is NaN with `per_row=True`.

    Examples
    --------
    >>> from labelrank.metrics import ranking_loss
    >>> ranking_loss([[1, 1, 2]], [[1, 3, 2]])
    0.5
    """
    return _compute_agreement("ranking_loss", truth, predicted, sample_weight, per_row)


def top_k_accuracy(
    truth: TableLike,
    predicted: TableLike,
    k: int = 1,
    *,
    sample_weight: TableLike = None,
    per_row: bool = False,
) -> Any:
    """Compute the fraction of rows in which a true best label is among the top `k` predicted.

    Predicted ties are broken pessimistically: the label with the worst true position comes first.

    Parameters
    ----------
    truth : array-like or DataFrame of shape (n_samples, n_labels) or (n_labels,)
        True positions: 1 is best, equal values are tied and NaN is unknown.
    predicted : array-like or DataFrame of the same shape as `truth`
        Predicted positions. Each row is compared over the labels that are known in both inputs.
        The columns of two data frames are matched by name.
    k : int, default=1
        Number of top predicted labels to consider.
    sample_weight : array-like of shape (n_samples,), default=None
        Non-negative row weights. If None, each row has weight 1.
    per_row : bool, default=False
        Whether to return the value of each row instead of the weighted mean.

    Returns
    -------
    accuracy : float or ndarray of shape (n_samples,)
        Accuracy from 0 to 1 (best).
        A row with fewer than two known labels, or whose true labels are all tied, is excluded from
        the mean and is NaN with `per_row=True`.

    Examples
    --------
    >>> from labelrank.metrics import top_k_accuracy
    >>> truth, predicted = [[1, 2, 3], [2, 1, 3]], [[1, 2, 3], [1, 2, 3]]
    >>> top_k_accuracy(truth, predicted)
    0.5
    >>> top_k_accuracy(truth, predicted, k=2)
    1.0
    """
    validate_params({"k": k}, {"k": _K_CONSTRAINT})
    ranks = _compute_best_label_ranks(truth, predicted)
    return _reduce_rows(np.where(np.isnan(ranks), np.nan, ranks <= k), sample_weight, per_row)


def reciprocal_rank(
    truth: TableLike,
    predicted: TableLike,
    *,
    sample_weight: TableLike = None,
    per_row: bool = False,
) -> Any:
    """Compute the reciprocal of the predicted rank of the label that is best in `truth`.

    If several labels are tied best in `truth`, the one that is predicted first counts. Predicted
    ties are broken pessimistically: the label with the worst true position comes first.

    Parameters
    ----------
    truth : array-like or DataFrame of shape (n_samples, n_labels) or (n_labels,)
        True positions: 1 is best, equal values are tied and NaN is unknown.
    predicted : array-like or DataFrame of the same shape as `truth`
        Predicted positions. Each row is compared over the labels that are known in both inputs.
        The columns of two data frames are matched by name.
    sample_weight : array-like of shape (n_samples,), default=None
        Non-negative row weights. If None, each row has weight 1.
    per_row : bool, default=False
        Whether to return the value of each row instead of the weighted mean.

    Returns
    -------
    score : float or ndarray of shape (n_samples,)
        Reciprocal rank, from `1 / n_labels` to 1 (best).
        A row with fewer than two known labels, or whose true labels are all tied, is excluded from
        the mean and is NaN with `per_row=True`.

    Examples
    --------
    >>> from labelrank.metrics import reciprocal_rank
    >>> reciprocal_rank([[1, 2, 3]], [[2, 1, 3]])
    0.5
    """
    return _reduce_rows(1 / _compute_best_label_ranks(truth, predicted), sample_weight, per_row)


def ndcg(
    truth: TableLike,
    predicted: TableLike,
    k: int | None = None,
    *,
    sample_weight: TableLike = None,
    per_row: bool = False,
) -> Any:
    """Compute the normalized discounted cumulative gain (NDCG) of the top `k` predicted labels.

    The gain of a label is the number of labels that it strictly precedes in `truth`, and the
    discount at predicted rank `r` is `1 / log2(r + 1)`. Predicted ties are broken pessimistically:
    the label with the worst true position comes first.

    Parameters
    ----------
    truth : array-like or DataFrame of shape (n_samples, n_labels) or (n_labels,)
        True positions: 1 is best, equal values are tied and NaN is unknown.
    predicted : array-like or DataFrame of the same shape as `truth`
        Predicted positions. Each row is compared over the labels that are known in both inputs.
        The columns of two data frames are matched by name.
    k : int, default=None
        Number of top predicted labels to consider. If None, all labels are considered.
    sample_weight : array-like of shape (n_samples,), default=None
        Non-negative row weights. If None, each row has weight 1.
    per_row : bool, default=False
        Whether to return the value of each row instead of the weighted mean.

    Returns
    -------
    score : float or ndarray of shape (n_samples,)
        NDCG from 0 to 1 (best).
        A row with fewer than two known labels, or whose true labels are all tied, is excluded from
        the mean and is NaN with `per_row=True`.

    Examples
    --------
    >>> from labelrank.metrics import ndcg
    >>> round(ndcg([[1, 2, 3]], [[2, 1, 3]]), 3)
    0.86
    >>> ndcg([[1, 2, 3]], [[2, 1, 3]], k=1)
    0.5
    """
    validate_params({"k": k}, {"k": _K_CONSTRAINT | StrOptions(None)})
    values = _compute_top_k_metric("ndcg", *check_metric_inputs(truth, predicted), k or MAX_LABELS)
    return _reduce_rows(values, sample_weight, per_row)


def regret(
    truth: TableLike,
    predicted: TableLike,
    k: int = 1,
    *,
    higher_is_better: bool = True,
    sample_weight: TableLike = None,
    per_row: bool = False,
) -> Any:
    """Compute the difference between the best true score and the best of the top `k` predicted.

    Predicted ties are broken pessimistically: the label with the worst true score comes first.

    Parameters
    ----------
    truth : array-like or DataFrame of shape (n_samples, n_labels) or (n_labels,)
        True scores, such as yields or run times, not positions. NaN is unknown.
    predicted : array-like or DataFrame of the same shape as `truth`
        Predicted positions. Each row is compared over the labels that are known in both inputs.
        The columns of two data frames are matched by name.
    k : int, default=1
        Number of top predicted labels to consider.
    higher_is_better : bool, default=True
        Whether the highest score in a row of `truth` is the best.
    sample_weight : array-like of shape (n_samples,), default=None
        Non-negative row weights. If None, each row has weight 1.
    per_row : bool, default=False
        Whether to return the value of each row instead of the weighted mean.

    Returns
    -------
    loss : float or ndarray of shape (n_samples,)
        Non-negative regret in the units of `truth`, where 0 is best.
        A row with fewer than two known labels is excluded from the mean and is NaN with
        `per_row=True`.

    Examples
    --------
    >>> from labelrank.metrics import regret
    >>> yields, predicted = [[80, 95, 10]], [[1, 2, 3]]
    >>> regret(yields, predicted)
    15.0
    >>> regret(yields, predicted, k=2)
    0.0
    """
    validate_params({"k": k}, {"k": _K_CONSTRAINT})
    scores, positions = check_metric_inputs(truth, predicted, check_truth=check_label_matrix)
    costs = -scores if higher_is_better else scores
    values = _compute_top_k_metric("regret", costs, positions, k)
    return _reduce_rows(values, sample_weight, per_row)


def calibration_curve(truth: TableLike, pairwise: FloatArray, n_bins: int = 10) -> pd.DataFrame:
    """Compute the predicted and observed win rates of label pairs, binned by probability.

    Each pair of known labels `i < j` contributes once, with the probability `pairwise[row, i, j]`.
    Its outcome is 1 if label `i` precedes label `j`, 0.5 if they are tied and 0 otherwise.

    Parameters
    ----------
    truth : array-like or DataFrame of shape (n_samples, n_labels)
        True positions: 1 is best, equal values are tied and NaN is unknown. The columns must be in
        the order of the model's `labels_`.
    pairwise : array-like of shape (n_samples, n_labels, n_labels)
        Output of `predict_pairwise`: `pairwise[row, i, j]` is the probability that label `i`
        precedes label `j`.
    n_bins : int, default=10
        Number of equal-width probability bins, from 1 to 1,000,000.

    Returns
    -------
    curve : pandas.DataFrame
        One row per non-empty bin, indexed by bin number. The columns are `predicted` (mean
        probability), `observed` (mean outcome) and `pairs` (number of pairs).

    Examples
    --------
    >>> from labelrank.metrics import calibration_curve
    >>> truth = [[1, 2], [1, 2], [1, 2], [2, 1]]
    >>> pairwise = [[[0.5, 0.85], [0.15, 0.5]]] * 4
    >>> calibration_curve(truth, pairwise)
       predicted  observed  pairs
    8       0.85      0.75      4
    """
    validate_params({"n_bins": n_bins}, {"n_bins": Interval(Integral, 1, 10**6)})
    positions, probabilities = check_positions(truth, "truth"), np.asarray(pairwise)
    n_rows, n_labels = positions.shape
    expected_shape = n_rows, n_labels, n_labels
    if probabilities.shape != expected_shape:
        raise ValueError(
            f"pairwise must hold probabilities of shape {expected_shape}, as returned by "
            f"predict_pairwise, got shape {probabilities.shape}."
        )
    if not 0 <= probabilities.min() <= probabilities.max() <= 1:
        raise ValueError(
            "pairwise must hold probabilities from 0 to 1, as returned by predict_pairwise, got "
            f"values from {probabilities.min():g} to {probabilities.max():g}."
        )
    first, second = np.triu_indices(n_labels, 1)
    outcomes = (1 + np.sign(positions[:, second] - positions[:, first])) / 2
    is_known = ~np.isnan(outcomes)
    outcomes, probabilities = outcomes[is_known], probabilities[:, first, second][is_known]
    bins = np.minimum(probabilities * n_bins, n_bins - 1).astype(np.int64)
    counts = np.bincount(bins)
    sums = pd.DataFrame(
        {"predicted": np.bincount(bins, probabilities), "observed": np.bincount(bins, outcomes)}
    )
    return sums.div(counts, axis=0).assign(pairs=counts)[counts > 0]


def calibration_error(truth: TableLike, pairwise: FloatArray, n_bins: int = 10) -> float:
    """Compute the expected calibration error of pairwise probabilities.

    This is the mean absolute difference between the `predicted` and `observed` columns of
    `calibration_curve`, weighted by the number of pairs in each bin.

    Parameters
    ----------
    truth : array-like or DataFrame of shape (n_samples, n_labels)
        True positions: 1 is best, equal values are tied and NaN is unknown. The columns must be in
        the order of the model's `labels_`.
    pairwise : array-like of shape (n_samples, n_labels, n_labels)
        Output of `predict_pairwise`: `pairwise[row, i, j]` is the probability that label `i`
        precedes label `j`.
    n_bins : int, default=10
        Number of equal-width probability bins, from 1 to 1,000,000.

    Returns
    -------
    error : float
        Calibration error from 0 (best) to 1, or NaN if no row has two known labels.

    Examples
    --------
    >>> from labelrank.metrics import calibration_error
    >>> truth = [[1, 2], [1, 2], [1, 2], [2, 1]]
    >>> pairwise = [[[0.5, 0.85], [0.15, 0.5]]] * 4
    >>> round(calibration_error(truth, pairwise), 3)
    0.1
    """
    curve = calibration_curve(truth, pairwise, n_bins)
    errors = (curve["predicted"] - curve["observed"]).abs()
    return float(np.average(errors, weights=curve["pairs"])) if len(curve) else np.nan


def get_scorer(name: str) -> Any:
    """Return a ranking metric as a scikit-learn scorer.

    Parameters
    ----------
    name : str
        One of "kendall_tau", "spearman_rho", "tau_x", "top_k_accuracy", "reciprocal_rank", "ndcg",
        "kendall_distance", "ranking_loss" and "regret". The last three are losses and are negated,
        so that a higher score is always better. A scorer receives true positions instead of
        scores, so "regret" is measured in positions.

    Returns
    -------
    scorer : callable
        A function `scorer(estimator, X, y)`, for the `scoring` parameter of scikit-learn's model
        selection tools.

    Examples
    --------
    >>> from labelrank import ConsensusRanker
    >>> from labelrank.metrics import get_scorer
    >>> X = [[0], [1]]
    >>> model = ConsensusRanker().fit(X, [[1, 2, 3], [1, 2, 3]])
    >>> get_scorer("kendall_distance")(model, X, [[1, 2, 3], [2, 1, 3]])
    -0.5
    """
    metric, sign = get_metric_and_sign(name)
    return make_scorer(metric, greater_is_better=sign > 0)


def get_metric_and_sign(name: str) -> tuple[Callable[..., Any], int]:
    """Return the named metric as a function of positions, and its sign: -1 for a loss, else 1."""
    scores = [kendall_tau, spearman_rho, tau_x, top_k_accuracy, reciprocal_rank, ndcg]
    losses = [kendall_distance, ranking_loss, regret]
    metrics: dict[str, Any] = {metric.__name__: metric for metric in scores + losses}
    if name not in metrics:
        raise ValueError(f"There is no metric {name!r}; expected one of {', '.join(metrics)}.")
    sign = 1 if metrics[name] in scores else -1
    # When truth contains positions instead of scores, the lowest value is the best.
    metrics["regret"] = update_wrapper(partial(regret, higher_is_better=False), regret)
    return metrics[name], sign


def average_rows(values: FloatArray, weights: FloatArray | None) -> FloatArray:
    """Return the weighted mean along the last axis, ignoring NaN, or NaN if no weight remains."""
    is_included = ~np.isnan(values)
    if weights is None:
        totals, weight_sums = values.sum(axis=-1, where=is_included), is_included.sum(axis=-1)
    else:
        is_included &= weights > 0
        totals = (np.where(is_included, values, 0) * weights).sum(axis=-1)
        weight_sums = (is_included * weights).sum(axis=-1)
    return np.asarray(totals / np.where(weight_sums > 0, weight_sums, np.nan))


def check_metric_inputs(
    truth: TableLike, predicted: TableLike, check_truth: Callable[..., FloatArray] = check_positions
) -> tuple[FloatArray, FloatArray]:
    """Validate both inputs and return them as 2-D arrays with the same shape and column order.

    `check_truth` validates and converts `truth`. A Series is treated as one row.
    """
    truth, predicted = (
        table.to_frame().T.reset_index(drop=True) if isinstance(table, pd.Series) else table
        for table in (truth, predicted)
    )
    if (labels := get_column_names(truth)) is not None:
        predicted = match_labels(predicted, labels, "predicted")
    # A default index is not compared, because a prediction has one whenever the estimator received
    # an array, as the last step of a Pipeline does.
    index = get_index(predicted)
    has_custom_index = index is not None and not index.equals(pd.RangeIndex(len(index)))
    if has_custom_index and have_different_indexes(truth, predicted):
        raise ValueError(
            "truth and predicted have different indexes. Align them, for example with "
            "predicted.loc[truth.index]."
        )
    true_values = check_truth(truth, "truth", allow_1d=True)
    predicted_positions = check_positions(predicted, "predicted", allow_1d=True)
    if true_values.shape != predicted_positions.shape:
        raise ValueError(
            f"truth and predicted must have the same shape, got {true_values.shape} and "
            f"{predicted_positions.shape}."
        )
    return true_values, predicted_positions


def _compute_agreement(
    name: str, truth: TableLike, predicted: TableLike, sample_weight: TableLike, per_row: bool
) -> Any:
    """Compute the rank correlation or pairwise distance called `name` in the native core."""
    values = _core.agreement(name, *check_metric_inputs(truth, predicted), get_thread_count())
    return _reduce_rows(values, sample_weight, per_row)


def _compute_best_label_ranks(truth: TableLike, predicted: TableLike) -> FloatArray:
    """Return each row's lowest 1-based predicted rank among the best labels in `truth`."""
    return _compute_top_k_metric("position_of_best", *check_metric_inputs(truth, predicted))


def _compute_top_k_metric(
    name: str, costs: FloatArray, predicted: FloatArray, k: int = 1
) -> FloatArray:
    """Return the metric `name` for each row. `costs` are the true values, where lower is better."""
    return _core.compute_top_k_metric(name, costs, predicted, k, get_thread_count())


def _reduce_rows(values: FloatArray, sample_weight: TableLike, per_row: bool) -> Any:
    """Validate `sample_weight`, and return `values` if `per_row`, else their weighted mean."""
    weights = None if sample_weight is None else check_weights(sample_weight, len(values))
    return values if per_row else float(average_rows(values, weights))
