"""Predictions for training rows from models that did not train on them.

Calibration, tie prediction and ensemble weights are fitted on such predictions.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from labelrank.calibration._margins import convert_scores_to_margins
from labelrank.calibration._pairs import PairCalibrator
from labelrank.preprocessing._training import TrainingSet
from labelrank.utils._devices import ExecutionContext
from labelrank.utils._splits import Split, get_test_rows
from labelrank.utils._typing import FloatArray, IntArray, TableLike


@dataclass(frozen=True)
class OutOfFoldPredictions:
    """Predictions for the concatenated test rows of some splits."""

    scores: FloatArray  # (n_test_rows, n_labels)
    margins: FloatArray  # (n_test_rows, n_margins): expected pair outcomes in [-1, 1]

    @classmethod
    def from_scores(cls, scores: FloatArray, calibrator: PairCalibrator, n_threads: int) -> Self:
        return cls(scores, convert_scores_to_margins(scores, calibrator, n_threads))


class ValidationScores(NamedTuple):
    """The predicted scores, true positions and weights of some validation rows."""

    scores: FloatArray
    positions: FloatArray
    weights: FloatArray


class Ranker(Protocol):
    """The private methods of `BaseRanker` that this module calls."""

    def _fit(self, data: TrainingSet) -> None: ...
    def _fit_out_of_fold(self, data: TrainingSet, splits: list[Split]) -> OutOfFoldPredictions: ...
    def _get_context(self) -> ExecutionContext: ...
    def _get_training_inputs(self, data: TrainingSet, rows: IntArray) -> TableLike: ...
    def _predict_scores(self, features: FloatArray, context: ExecutionContext) -> FloatArray: ...
    def _predict_margins(self, features: FloatArray, context: ExecutionContext) -> FloatArray: ...
    def _score_training_rows(self, data: TrainingSet, rows: IntArray) -> FloatArray: ...


def refit_out_of_fold(
    ranker: Ranker,
    data: TrainingSet,
    splits: list[Split],
    take_training_rows: Callable[[IntArray], TrainingSet],
) -> OutOfFoldPredictions:
    """Fit a copy of `ranker` per split to predict its test rows, then fit `ranker` on all rows.

    `take_training_rows` maps a split's training indices to the subset of `data` to train on.
    """
    scores, margins, context = [], [], ranker._get_context()
    for train, test in splits:
        fold_model = copy.copy(ranker)
        fold_model._fit(take_training_rows(train))
        inputs = fold_model._get_training_inputs(data, test)
        scores.append(fold_model._predict_scores(inputs, context))
        margins.append(fold_model._predict_margins(inputs, context))
    ranker._fit(data)
    return OutOfFoldPredictions(np.vstack(scores), np.vstack(margins))


def fit_predict_validation(
    ranker: Ranker, data: TrainingSet, rng: np.random.RandomState
) -> ValidationScores:
    """Fit `ranker` and score held-out rows, or the training rows if the data cannot be split."""
    if splits := data.split(rng):
        rows, scores = get_test_rows(splits), ranker._fit_out_of_fold(data, splits).scores
    else:
        ranker._fit(data)
        rows = np.flatnonzero(data.ranked)
        scores = ranker._score_training_rows(data, rows)
    return ValidationScores(scores, data.positions[rows], data.weights[rows])
