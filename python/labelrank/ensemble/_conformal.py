"""Split conformal prediction of a set of labels that contains the best one."""

import math
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state

from labelrank.base import MetaRanker
from labelrank.preprocessing._samples import LabeledSamples
from labelrank.preprocessing._training import TrainingSet
from labelrank.utils._constraints import Constraint
from labelrank.utils._typing import IntArray, RandomStateLike, TableLike

# One fold is held out for calibration. The fold count grows to keep that fold near the row limit.
_MIN_FOLD_COUNT, _MAX_CALIBRATION_ROWS = 4, 5000


class ConformalRanker(MetaRanker):
    """Meta-estimator that predicts a shortlist: a set of labels that contains the best one.

    A quarter of the rankings, up to about 5,000, is held out to measure how far the true best
    label's score falls below the highest score. The coverage guarantee holds on average over new
    rows from the same distribution as the training rows. If there are too few rows for the
    guarantee, every shortlist contains all labels. `predict` ties labels if `estimator` does.

    Parameters
    ----------
    estimator : estimator
        A ranker, or a Pipeline that ends in one. It receives the columns of `X` unconverted.
    coverage : float, default=0.9
        Probability, strictly between 0 and 1, that a shortlist contains the best label, or one
        of the labels that are tied for best.
    random_state : int or RandomState, default=None
        Seeds the choice of held-out rows, and `estimator` unless that has a seed.

    Attributes
    ----------
    estimator_ : estimator
        The clone of `estimator` that was fitted on the remaining rows.
    threshold_ : float
        A shortlist contains the labels whose scores are within this distance of the highest.
    labels_ : ndarray of shape (n_labels,)
        Label names, or column indices if `y` was an array.
    n_features_in_ : int
        Number of columns of `X` seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Column names of `X`. Defined only if `X` was a DataFrame.

    Examples
    --------
    >>> from labelrank import ConformalRanker, LinearRanker, datasets
    >>> X, y = datasets.load_example("iris")
    >>> model = ConformalRanker(LinearRanker(), coverage=0.9, random_state=0).fit(X, y)
    >>> model.predict_set(X[:1])
    [['setosa']]
    """

    _parameter_constraints: ClassVar[dict[str, Constraint]] = {
        "coverage": Constraint(
            "a number between 0 and 1",
            lambda value: isinstance(value, Real) and 0 < float(value) < 1,
        )
    }

    def __init__(
        self, estimator: Any, coverage: float = 0.9, *, random_state: RandomStateLike = None
    ) -> None:
        self.estimator = estimator
        self.coverage = coverage
        self.random_state = random_state

    def predict_set(self, X: TableLike) -> list[list[Any]]:
        """Predict a shortlist of labels for each row.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Features.

        Returns
        -------
        shortlists : list of list
            Each row's label names, best first. No shortlist is empty.

        Examples
        --------
        >>> from labelrank import ConformalRanker, LinearRanker, datasets
        >>> X, y = datasets.load_example("iris")
        >>> model = ConformalRanker(LinearRanker(), coverage=0.95, random_state=0).fit(X, y)
        >>> model.predict_set(X[50:51])
        [['virginica', 'versicolor']]
        """
        scores = self.decision_function(X)
        sizes = (scores.max(axis=1, keepdims=True) - scores <= self.threshold_).sum(axis=1)
        order = np.argsort(-scores, axis=1, kind="stable")[:, : sizes.max(initial=0)]
        return [row[:size] for row, size in zip(self.labels_[order].tolist(), sizes, strict=True)]

    def _fit(self, data: TrainingSet) -> None:
        rows, rng = np.flatnonzero(data.ranked), check_random_state(self.random_state)
        fold_count = max(_MIN_FOLD_COUNT, math.ceil(len(rows) / _MAX_CALIBRATION_ROWS))
        split = next(data.splitter.split(rows, fold_count, rng), None)
        # If the calibration rows are too few for a finite threshold, train on them instead.
        if split is None or self._find_quantile_index(data, split.test) == len(split.test):
            self._fit_samples(data, LabeledSamples.from_training_set(data, data.weights > 0))
            self.threshold_ = math.inf
            return
        is_training = ~data.ranked & (data.weights > 0)
        is_training[split.train] = True
        self._fit_samples(data, LabeledSamples.from_training_set(data, is_training))
        scores, positions = self._score_training_rows(data, split.test), data.positions[split.test]
        is_best = positions == np.nanmin(positions, axis=1, keepdims=True)
        # A row's nonconformity is its highest score minus the score of its true best label.
        nonconformity = scores.max(axis=1) - scores.max(axis=1, where=is_best, initial=-np.inf)
        order = np.argsort(nonconformity)
        index = self._find_quantile_index(data, split.test[order])
        self.threshold_ = float(np.append(nonconformity[order], math.inf)[index])

    def _find_quantile_index(self, data: TrainingSet, rows: IntArray) -> int:
        """Return the index of the weighted `coverage` quantile among `rows` and one new row.

        Returns `len(rows)` if the quantile falls on the new row.
        """
        # The total includes the new row, whose nonconformity is unknown, and the rest of its group.
        weights, new_row_weight = data.weights[rows] / data.weights[rows].max(), 1.0
        if data.splitter.groups is not None:
            group_weights = np.bincount(data.splitter.groups[rows], weights)
            new_row_weight = max(group_weights @ group_weights / group_weights.sum(), 1)
        cumulative_weights = np.cumsum(weights)
        required_weight = self.coverage * (cumulative_weights[-1] + new_row_weight)
        return int(np.searchsorted(cumulative_weights, required_weight - 1e-9))

    def _predict_positions(self, X: TableLike) -> IntArray:
        # Delegate, so that the ties of an estimator with allow_ties=True are kept.
        self._check_fitted()
        return np.asarray(self.estimator_.predict(X))
