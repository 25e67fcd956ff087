"""The feature-free baseline, which predicts one consensus ranking for every row."""

from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np

from labelrank import aggregate
from labelrank.base import BaseRanker, PredictionHook
from labelrank.calibration._frequencies import estimate_win_probabilities
from labelrank.calibration._out_of_fold import OutOfFoldPredictions, refit_out_of_fold
from labelrank.preprocessing._schema import FeatureSchema
from labelrank.preprocessing._training import TrainingSet
from labelrank.utils._constraints import Constraint, StrOptions
from labelrank.utils._devices import ExecutionContext
from labelrank.utils._splits import Split
from labelrank.utils._typing import FloatArray, IntArray, TableLike
from labelrank.utils._warnings import suppress_warnings

_METHODS = {"kemeny": aggregate.kemeny, "borda": aggregate.borda, "copeland": aggregate.copeland}


class ConsensusRanker(BaseRanker):
    """Baseline that ignores the features and predicts the same ranking for every row.

    Parameters
    ----------
    method : {"kemeny", "borda", "copeland"}, default="kemeny"
        How the training rankings are aggregated. "kemeny" minimizes the total Kendall distance to
        them, "borda" sorts by mean position, and "copeland" by the label pairs won.
    allow_ties : bool, default=False
        Whether predictions may tie labels. The tie rule is fitted on held-out rows.

    Attributes
    ----------
    ranking_ : ndarray of shape (n_labels,)
        The consensus, as positions.
    pair_probabilities_ : ndarray of shape (n_labels, n_labels)
        Entry `[i, j]` is the fraction of the rows ranking both labels that put `i` first. If those
        rows are few, it is shrunk toward an estimate from each label's results against all labels.
    labels_ : ndarray of shape (n_labels,)
        Label names, or column indices if `y` was an array.
    n_features_in_ : int
        Number of columns of `X` seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Column names of `X`. Defined only if `X` was a DataFrame.

    Examples
    --------
    >>> from labelrank import ConsensusRanker
    >>> X, y = [[0], [1], [2]], [[1, 2, 3], [2, 1, 3], [2, 1, 3]]
    >>> ConsensusRanker().fit(X, y).ranking_
    array([2, 1, 3])
    """

    random_state = 0  # a fixed seed for the held-out rows of allow_ties

    _parameter_constraints: ClassVar[dict[str, Constraint]] = {"method": StrOptions(*_METHODS)}

    def __init__(self, method: str = "kemeny", *, allow_ties: bool = False) -> None:
        self.method = method
        self.allow_ties = allow_ties

    def _check_columns(self, schema: FeatureSchema, values: FloatArray) -> None:
        """Accept any columns, since none is used."""

    def _fit(self, data: TrainingSet) -> None:
        self.ranking_ = _METHODS[self.method](data.positions, data.weights)
        weights = data.weights * data.ranked / data.weights[data.ranked].mean()
        wins = aggregate.pair_wins(data.positions, weights)
        self.pair_probabilities_ = estimate_win_probabilities(wins, data.positions, weights)

    def _fit_out_of_fold(self, data: TrainingSet, splits: list[Split]) -> OutOfFoldPredictions:
        return refit_out_of_fold(self, data, splits, partial(_zero_other_weights, data))

    def _predict_table(self, predict: PredictionHook, X: TableLike) -> FloatArray:
        # X is validated, but unseen categories and missing values do not affect the prediction.
        with suppress_warnings():
            return predict(self._schema.convert(X), self._get_context())

    def _predict_scores(self, features: FloatArray, context: ExecutionContext) -> FloatArray:
        return np.full((len(features), len(self.ranking_)), -self.ranking_, dtype=np.float64)

    def _predict_pairwise(self, features: FloatArray, context: ExecutionContext) -> FloatArray:
        return np.tile(self.pair_probabilities_, (len(features), 1, 1))

    def _predict_margins(self, features: FloatArray, context: ExecutionContext) -> FloatArray:
        # A margin is P(win) - P(loss) of a label pair or, with many labels, its mean per label.
        encoder, margins = self._label_pairs, 2 * self.pair_probabilities_ - 1
        if encoder.has_pair_margins:
            return np.tile(margins[encoder.first, encoder.second], (len(features), 1))
        return np.tile(margins.sum(axis=1) / (len(margins) - 1), (len(features), 1))


def _zero_other_weights(data: TrainingSet, rows: IntArray) -> TrainingSet:
    """Restrict `data` to `rows` through the weights, which avoids copying the table."""
    weights = np.zeros_like(data.weights)
    weights[rows] = data.weights[rows]
    return replace(data, weights=weights, ranked=weights > 0)
