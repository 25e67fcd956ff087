"""Completes the partial and missing rankings of the training rows with a model's predictions."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from labelrank import _core
from labelrank.base import BaseRanker
from labelrank.preprocessing._training import TrainingSet
from labelrank.utils._typing import TableLike


@dataclass(frozen=True)
class Transducer:
    """The inputs of `complete_rankings`, which a ranker can store to defer that computation."""

    positions: TableLike  # of all training rows, with NaN for unknown labels
    inputs: TableLike  # the model's inputs for the rows that have an unknown label

    @classmethod
    def from_training_set(cls, ranker: BaseRanker, data: TrainingSet) -> Self:
        incomplete_rows = np.flatnonzero(np.isnan(data.positions).any(axis=1))
        positions = data.wrap_positions(data.positions.astype(np.float32))
        return cls(positions, ranker._get_training_inputs(data, incomplete_rows))

    def complete_rankings(self, ranker: BaseRanker) -> TableLike:
        """Return the complete rankings nearest to the predictions that keep all known pairs."""
        context, positions = ranker._get_context(), np.asarray(self.positions, dtype=np.float64)
        is_incomplete = np.isnan(positions).any(axis=1)
        predicted = np.tile(np.arange(positions.shape[1]) + 1, (len(positions), 1))
        if is_incomplete.any():
            scores = ranker._predict_scores(self.inputs, context)
            predicted[is_incomplete] = _core.strict_positions(scores, context.n_threads)
        completed = _core.complete_rankings(positions, predicted, context.n_threads)
        return ranker._label_schema.wrap_positions(completed, like=self.positions)
