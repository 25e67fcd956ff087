"""Cross-validated grid search for `PNNRanker`, with all networks trained as one batch.

A candidate is one combination of parameter values from the grid.
"""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.utils.parallel import Parallel, delayed

from labelrank.metrics import average_rows, get_metric_and_sign
from labelrank.model_selection._grid import SINGLE_NETWORK_PARAMS, GridTrainer, check_grid
from labelrank.model_selection._splits import resolve_splits
from labelrank.network._ranker import PNNRanker
from labelrank.preprocessing._schema import FeatureSchema
from labelrank.rankings._validation import check_positions, check_weights
from labelrank.utils._splits import Split
from labelrank.utils._typing import BoolArray, FloatArray, TableLike

ParamGrid = Mapping[str, Sequence[Any]]


@dataclass(frozen=True, repr=False)
class NetworkSearch:
    """Result of `search_networks`, with the attribute names of `GridSearchCV`.

    Each parameter is available as a read-only attribute.

    Parameters
    ----------
    cv_results_ : dict
        One column per key and one entry per candidate, as in `GridSearchCV` but without timings:
        `params`, `param_<name>`, `split<k>_test_score`, `mean_test_score`, `std_test_score` and
        `rank_test_score`. It can be passed to `pandas.DataFrame`.
    n_splits_ : int
        Number of cross-validation splits.
    best_index_ : int
        Index in `cv_results_` of the candidate with the highest mean test score.
    best_params_ : dict
        Parameters of the best candidate.
    best_score_ : float
        Mean test score of the best candidate. As a maximum over candidates, it is biased upward.
    best_estimator_ : PNNRanker or None
        One network with `best_params_`, fitted on all rows. None if `refit` was False.

    Examples
    --------
    >>> from labelrank import PNNRanker
    >>> from labelrank.datasets import load_example
    >>> from labelrank.model_selection import search_networks
    >>> X, y = load_example("iris")
    >>> model = PNNRanker(max_epochs=5, random_state=0)
    >>> search = search_networks(model, X, y, {"n_hidden": [8, 16]}, cv=3)
    >>> search.cv_results_["params"]
    [{'n_hidden': 8}, {'n_hidden': 16}]
    >>> search.best_estimator_.predict(X).shape
    (150, 3)
    """

    cv_results_: dict[str, Any]
    n_splits_: int
    best_index_: int
    best_params_: dict[str, Any]
    best_score_: float
    best_estimator_: PNNRanker | None

    def __repr__(self) -> str:
        return (
            f"NetworkSearch(best_score_={self.best_score_:.4f}, best_params_={self.best_params_})"
        )


def paper_grid(n_features: int) -> dict[str, list[float]]:
    """Return the grid of 60 candidates from the Preference Neural Network paper.

    Parameters
    ----------
    n_features : int
        Number of features. The hidden layer sizes exceed it by 5, 10, 50, 100 and 200.

    Returns
    -------
    param_grid : dict of str to list
        Values of `learning_rate`, `n_hidden` and `boundary`, intended for `PNNRanker.paper()`.

    Examples
    --------
    >>> from labelrank.model_selection import paper_grid
    >>> paper_grid(4)
    {'learning_rate': [0.005, 0.05, 0.1],
     'n_hidden': [9, 14, 54, 104, 204],
     'boundary': [1, 10, 50, 250]}
    """
    return {
        "learning_rate": [0.005, 0.05, 0.1],
        "n_hidden": [n_features + offset for offset in (5, 10, 50, 100, 200)],
        "boundary": [1, 10, 50, 250],
    }


def search_networks(
    estimator: PNNRanker,
    X: TableLike,
    y: TableLike,
    param_grid: ParamGrid | Sequence[ParamGrid] | None = None,
    *,
    cv: Any = 10,
    groups: TableLike = None,
    time: TableLike = None,
    scoring: str = "kendall_tau",
    sample_weight: TableLike = None,
    refit: bool = True,
) -> NetworkSearch:
    """Search a parameter grid of `PNNRanker` by cross-validation, training networks in parallel.

    One network is trained per candidate and fold, all in one native call unless they need more
    than 2 GiB. In a `joblib.parallel_config` context, the candidates and folds are divided among
    the workers.

    The scores equal those of `GridSearchCV` on `estimator` with `n_networks=1` and
    `early_stopping=False`. A candidate that diverges in any fold has a mean score of NaN and ranks
    last, with a warning. A fold in which no test row can be scored is excluded from the means.

    Parameters
    ----------
    estimator : PNNRanker
        Supplies the parameters that are not in `param_grid`, including `device`, `n_jobs` and
        `verbose`. Its `n_networks` must be `"auto"` or 1, and its `allow_ties` must be False.
    X : array-like or DataFrame of shape (n_samples, n_features)
        Features.
    y : array-like or DataFrame of shape (n_samples, n_labels)
        Label positions: 1 is best, equal values are tied and NaN is unknown.
    param_grid : dict or list of dict, default=None
        Lists of values by parameter name, as in `GridSearchCV`. It cannot contain `n_networks`,
        `early_stopping`, `allow_ties`, `device`, `n_jobs` or `verbose`. If None,
        `paper_grid(n_features)` is used.
    cv : int, splitter, iterable or array-like of shape (n_samples,), default=10
        A number of folds, a scikit-learn splitter, an iterable of `(train, test)` index arrays, or
        a fold id for each row. A number gives the folds of `evaluate` with `random_state=0`.
    groups : array-like of shape (n_samples,), default=None
        Group id of each row. The rows of a group are held out together. See `evaluate`.
    time : str, array-like of shape (n_samples,) or False, default=None
        Column name or values that order the rows for forward chaining. See `evaluate`.
    scoring : str, default="kendall_tau"
        A metric name that `labelrank.metrics.get_scorer` accepts. Losses are negated, so that a
        higher score is always better.
    sample_weight : array-like of shape (n_samples,), default=None
        Non-negative row weights for both training and scoring. If None, each row has weight 1.
    refit : bool, default=True
        Whether to fit `best_estimator_` on all rows.

    Returns
    -------
    search : NetworkSearch
        The scores of all candidates, and the best candidate.

    Raises
    ------
    TypeError
        If `estimator` is not a `PNNRanker`.
    ValueError
        If a parameter is invalid, all candidates diverge, or no fold can be scored.

    Examples
    --------
    >>> from labelrank import PNNRanker
    >>> from labelrank.datasets import load_example
    >>> from labelrank.model_selection import search_networks
    >>> X, y = load_example("iris")
    >>> model = PNNRanker(n_hidden=16, max_epochs=20, random_state=0)
    >>> search = search_networks(model, X, y, {"learning_rate": [1e-6, 0.03]}, cv=3)
    >>> search.best_params_
    {'learning_rate': 0.03}
    """
    get_metric_and_sign(scoring)  # Reject an unknown name before any training.
    if param_grid is None:
        schema = FeatureSchema.from_table(X)[0]
        param_grid = paper_grid(schema.column_count)
    candidates = list(ParameterGrid(param_grid))
    check_grid(estimator, candidates)
    positions = check_positions(y, "y", reject_ratings=True)
    weights = check_weights(sample_weight, len(positions))
    splits = resolve_splits(X, y, cv, groups=groups, time=time).splits

    make_job = partial(delayed(_score_candidates), estimator, X, y, weights, scoring)
    partitions = _partition_grid(len(candidates), len(splits), effective_n_jobs(None))
    job_results = Parallel()(
        make_job([candidates[i] for i in candidate_indices], [splits[i] for i in fold_indices])
        for candidate_indices, fold_indices in partitions
    )
    scores = np.empty((len(candidates), len(splits)))
    diverged = np.zeros(len(candidates), bool)
    for (candidate_indices, fold_indices), (job_scores, job_diverged) in zip(
        partitions, job_results, strict=True
    ):
        scores[np.ix_(candidate_indices, fold_indices)] = job_scores
        diverged[candidate_indices] |= job_diverged

    cv_results = _build_cv_results(candidates, scores, diverged)
    best_index = int(cv_results["rank_test_score"].argmin())
    best_params = candidates[best_index]
    best_score = float(cv_results["mean_test_score"][best_index])
    best_estimator = None
    if refit:
        best_estimator = clone(estimator).set_params(**best_params | SINGLE_NETWORK_PARAMS)
        best_estimator.fit(X, y, sample_weight)
    return NetworkSearch(
        cv_results, len(splits), best_index, best_params, best_score, best_estimator
    )


def _partition_grid(n_candidates: int, n_folds: int, n_workers: int) -> list[tuple[range, range]]:
    """Partition the candidate-by-fold grid into one `(candidate_indices, fold_indices)` per job.

    The candidates are divided only if there are more workers than folds, because the candidates
    of a job share the encoded data of each fold.
    """
    n_fold_groups = min(n_workers, n_folds)
    n_candidate_groups = min(math.ceil(n_workers / max(n_fold_groups, 1)), n_candidates)
    return [
        (range(i, n_candidates, n_candidate_groups), range(j, n_folds, n_fold_groups))
        for i, j in product(range(n_candidate_groups), range(n_fold_groups))
    ]


def _score_candidates(
    estimator: PNNRanker,
    X: TableLike,
    y: TableLike,
    weights: FloatArray,
    scoring: str,
    candidates: list[dict[str, Any]],
    splits: list[Split],
) -> tuple[FloatArray, BoolArray]:
    """Return test scores of shape (n_candidates, n_splits), and a mask of diverged candidates."""
    metric, sign = get_metric_and_sign(scoring)
    positions = check_positions(y)
    scores = np.full((len(candidates), len(splits)), np.nan)
    diverged = np.zeros(len(candidates), dtype=bool)
    for result in GridTrainer(estimator, candidates).fit_predict(X, y, weights, splits):
        diverged[result.candidate_indices] |= result.diverged
        test = splits[result.fold_index].test
        if not weights[test].any():
            continue
        # Stack the candidates' predictions to score them in one call.
        y_true = np.tile(positions[test], (len(result.candidate_indices), 1))
        row_scores = metric(y_true, result.positions.reshape(y_true.shape), per_row=True)
        mean_scores = sign * average_rows(row_scores.reshape(-1, len(test)), weights[test])
        scores[result.candidate_indices, result.fold_index] = np.where(
            result.diverged, np.nan, mean_scores
        )
    return scores, diverged


def _build_cv_results(
    candidates: list[dict[str, Any]], scores: FloatArray, diverged: BoolArray
) -> dict[str, Any]:
    """Build `cv_results_` from `scores` of shape (n_candidates, n_splits).

    A fold in which every candidate scores NaN is excluded from the means and standard deviations.
    """
    if diverged.all():
        raise ValueError(
            "Training diverged for every candidate in param_grid. Use lower learning_rate values."
        )
    valid_scores = scores[:, ~np.isnan(scores).all(axis=0)]
    if valid_scores.size == 0:
        raise ValueError(
            "No fold can be scored: no test row has two labels with different known positions. "
            "Check cv and y."
        )
    if diverged.any():
        warnings.warn(
            f"Training diverged for {diverged.sum()} of the {len(candidates)} candidates in "
            "param_grid. Their mean_test_score is NaN.",
            stacklevel=3,
        )
    mean_scores = np.where(diverged, np.nan, valid_scores.mean(axis=1))
    ranks = rankdata(np.where(diverged, np.inf, -mean_scores), "min").astype(np.int32)

    cv_results: dict[str, Any] = {}
    for name in sorted({name for candidate in candidates for name in candidate}):
        values = np.array([candidate.get(name) for candidate in candidates], dtype=object)
        is_absent = [name not in candidate for candidate in candidates]
        cv_results[f"param_{name}"] = np.ma.array(values, mask=is_absent)
    cv_results["params"] = candidates
    for fold_index, fold_scores in enumerate(scores.T):
        cv_results[f"split{fold_index}_test_score"] = fold_scores
    return cv_results | {
        "mean_test_score": mean_scores,
        "std_test_score": np.where(diverged, np.nan, valid_scores.std(axis=1)),
        "rank_test_score": ranks,
    }
