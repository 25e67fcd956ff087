"""Cross-validated scores and predictions of one estimator."""

from collections.abc import Iterator
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from labelrank import metrics
from labelrank.model_selection._splits import ResolvedSplits, resolve_splits
from labelrank.utils._constraints import StrOptions, validate_params
from labelrank.utils._estimators import clone_and_fit, get_split_params
from labelrank.utils._frames import take_rows
from labelrank.utils._splits import Split, Splitter, get_test_rows
from labelrank.utils._typing import FloatArray, IntArray, RandomStateLike, TableLike
from labelrank.utils._warnings import suppress_warnings


@dataclass(frozen=True)
class FoldResult:
    """The predictions for one fold's test rows, by an estimator fitted on its training rows."""

    test_rows: IntArray
    estimator: Any  # None without `return_estimator`, to avoid sending it between processes.
    predictions: TableLike
    seconds: float  # Time taken to fit and predict.

    def compute_metrics(
        self, y: TableLike, scores: TableLike, higher_is_better: bool
    ) -> dict[str, float]:
        """Return the test metrics by name. The parameters are as in `evaluate`, for all rows."""
        y_true = take_rows(y, self.test_rows)
        fold_metrics = {
            "kendall_tau": metrics.kendall_tau(y_true, self.predictions),
            "spearman_rho": metrics.spearman_rho(y_true, self.predictions),
            "tau_x": metrics.tau_x(y_true, self.predictions),
            "top_1_accuracy": metrics.top_k_accuracy(y_true, self.predictions),
        }
        if scores is not None:
            true_scores = take_rows(scores, self.test_rows)
            fold_metrics["regret"] = metrics.regret(
                true_scores, self.predictions, higher_is_better=higher_is_better
            )
        return fold_metrics | {"seconds": self.seconds}


def fit_folds(
    estimator: Any,
    X: TableLike,
    y: TableLike,
    cv: ResolvedSplits,
    *,
    method: str = "predict",
    progress_title: str | None = None,
    n_jobs: int | None = None,
    return_estimator: bool = False,
) -> Iterator[FoldResult]:
    """For each split, fit a clone of `estimator` and call its `method` on the test rows."""
    results = Parallel(n_jobs, return_as="generator" if progress_title else "list")(
        delayed(_fit_and_predict)(estimator, X, y, split, cv.splitter, method, return_estimator)
        for split in cv.splits
    )
    yield from tqdm(
        results,
        desc=progress_title,
        total=len(cv.splits),
        leave=False,
        unit="fold",
        disable=None if progress_title else True,  # None shows the bar only on a terminal.
    )


def _fit_and_predict(
    estimator: Any,
    X: TableLike,
    y: TableLike,
    split: Split,
    splitter: Splitter,
    method: str,
    return_estimator: bool,
) -> FoldResult:
    start_time = perf_counter()
    train, test = split
    fit_params = get_split_params(splitter.take(train))  # `groups` and `time` of the training rows.
    fitted = clone_and_fit(estimator, None, take_rows(X, train), take_rows(y, train), **fit_params)
    # Rare categories are expected to be absent from some training sets, so do not warn about them.
    with suppress_warnings():
        predictions = getattr(fitted, method)(take_rows(X, test))
    seconds = perf_counter() - start_time
    return FoldResult(test, fitted if return_estimator else None, predictions, seconds)


def evaluate(
    estimator: Any,
    X: TableLike,
    y: TableLike,
    n_folds: int = 10,
    random_state: RandomStateLike = 0,
    *,
    cv: Any = None,
    groups: TableLike = None,
    time: TableLike = None,
    scores: TableLike = None,
    higher_is_better: bool = True,
    progress: str | None = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Evaluate a ranker by cross-validation.

    By default the rows are shuffled, and the rows of a group and duplicate rows stay in one fold.
    If the rows have a time order, each fold tests on rows that are later than its training rows
    (forward chaining). Rows with fewer than two known labels cannot be scored, so they are in
    every training set.

    Parameters
    ----------
    estimator : estimator
        A ranker, or a `Pipeline` that ends in one. It is cloned for each fold.
    X : array-like or DataFrame of shape (n_samples, n_features)
        Features.
    y : array-like or DataFrame of shape (n_samples, n_labels)
        Label positions: 1 is best, equal values are tied and NaN is unknown.
    n_folds : int, default=10
        Number of folds, at least 2. It is reduced if there are too few rows, groups or distinct
        times. Ignored unless `cv` is None.
    random_state : int, RandomState instance or None, default=0
        Seed of the fold assignment. It does not seed `estimator`.
    cv : int, splitter, iterable or array-like of shape (n_samples,), default=None
        The splits to use: a number of folds, a scikit-learn splitter, an iterable of
        `(train, test)` index arrays, or a fold id for each row. A row whose fold id is missing is
        in every training set. If None, `n_folds` is used.
    groups : array-like of shape (n_samples,), default=None
        Group id of each row. The rows of a group are held out together, also in the internal
        validation of `estimator`. If None, an id column or index of `X` with repeated values is
        used, if there is one.
    time : str, array-like of shape (n_samples,) or False, default=None
        Name of a column of `X`, or a date or number for each row, that orders the rows for forward
        chaining, also in the internal validation of `estimator`. If None, a date column or index
        by which the rows are sorted is used, if there is one. False disables forward chaining.
    scores : array-like or DataFrame of shape (n_samples, n_labels), default=None
        The measurements from which `y` was derived, such as yields or run times. If not None, the
        result has a `regret` column.
    higher_is_better : bool, default=True
        Whether higher values in `scores` are better.
    progress : str, default=None
        Title of a progress bar, which is shown only on a terminal. If None, there is no bar.
    n_jobs : int, default=None
        Number of folds to fit in parallel with joblib. None means 1, except in a
        `joblib.parallel_config` context. Each fit can still use several threads.

    Returns
    -------
    fold_metrics : DataFrame
        One row per fold, with the columns `kendall_tau`, `spearman_rho`, `tau_x`,
        `top_1_accuracy`, `regret` (only with `scores`) and `seconds`, the time taken to fit and
        predict. `fold_metrics.attrs["split"]` describes how the rows were split and why.

    Examples
    --------
    >>> from labelrank import LinearRanker
    >>> from labelrank.datasets import load_example
    >>> from labelrank.model_selection import evaluate
    >>> X, y = load_example("wine")
    >>> fold_metrics = evaluate(LinearRanker(random_state=0), X, y, n_folds=3)
    >>> list(fold_metrics.columns)
    ['kendall_tau', 'spearman_rho', 'tau_x', 'top_1_accuracy', 'seconds']
    >>> print(fold_metrics["kendall_tau"].mean() > 0.9)
    True
    >>> fold_metrics.attrs["split"]
    'shuffled rows'
    """
    if scores is not None and len(scores) != len(y):
        raise ValueError(f"scores must have the {len(y)} rows of y, got {len(scores)}.")
    cv = resolve_splits(X, y, n_folds if cv is None else cv, random_state, groups=groups, time=time)
    folds = fit_folds(estimator, X, y, cv, progress_title=progress, n_jobs=n_jobs)
    fold_metrics = pd.DataFrame(
        [fold.compute_metrics(y, scores, higher_is_better) for fold in folds]
    )
    fold_metrics.attrs["split"] = cv.description
    return fold_metrics


def cross_val_predict(
    estimator: Any,
    X: TableLike,
    y: TableLike,
    *,
    cv: Any = 10,
    method: str = "predict",
    groups: TableLike = None,
    time: TableLike = None,
    n_jobs: int | None = None,
) -> FloatArray:
    """Compute an out-of-fold prediction for each row.

    Use this function instead of `sklearn.model_selection.cross_val_predict`, which label-encodes
    `y` for `method="decision_function"` and thereby changes the rankings.

    Parameters
    ----------
    estimator : estimator
        A ranker, or a `Pipeline` that ends in one. It is cloned for each fold.
    X : array-like or DataFrame of shape (n_samples, n_features)
        Features.
    y : array-like or DataFrame of shape (n_samples, n_labels)
        Label positions: 1 is best, equal values are tied and NaN is unknown.
    cv : int, splitter, iterable or array-like of shape (n_samples,), default=10
        A number of folds, a scikit-learn splitter, an iterable of `(train, test)` index arrays, or
        a fold id for each row. A number gives the folds of `evaluate` with `random_state=0`.
    method : {"predict", "decision_function", "predict_pairwise"}, default="predict"
        The method of `estimator` to call on the test rows.
    groups : array-like of shape (n_samples,), default=None
        Group id of each row. The rows of a group are held out together. See `evaluate`.
    time : str, array-like of shape (n_samples,) or False, default=None
        Column name or values that order the rows for forward chaining. See `evaluate`.
    n_jobs : int, default=None
        Number of folds to fit in parallel with joblib. None means 1, except in a
        `joblib.parallel_config` context.

    Returns
    -------
    predictions : ndarray of shape (n_samples, n_labels) or (n_samples, n_labels, n_labels)
        The output of `method`, which is 3-D for `"predict_pairwise"`. Rows that are in no test
        set, such as the first period in forward chaining, are NaN.

    Raises
    ------
    ValueError
        If a row is in more than one test set of `cv`.

    Examples
    --------
    >>> from labelrank import LinearRanker
    >>> from labelrank.datasets import load_example
    >>> from labelrank.model_selection import cross_val_predict
    >>> X, y = load_example("wine")
    >>> model = LinearRanker(random_state=0)
    >>> cross_val_predict(model, X, y, cv=3, method="decision_function").shape
    (178, 3)
    """
    methods = StrOptions("predict", "decision_function", "predict_pairwise")
    validate_params({"method": method}, {"method": methods})
    cv = resolve_splits(X, y, cv, groups=groups, time=time)
    test_rows = get_test_rows(cv.splits)
    if len(np.unique(test_rows)) < len(test_rows):
        raise ValueError("cv must test each row at most once, got overlapping test sets.")
    folds = fit_folds(estimator, X, y, cv, method=method, n_jobs=n_jobs)
    test_predictions = np.concatenate([np.asarray(fold.predictions) for fold in folds])
    predictions = np.full((len(y), *test_predictions.shape[1:]), np.nan)
    predictions[test_rows] = test_predictions
    return predictions
