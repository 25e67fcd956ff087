"""Weighted rankings of some training rows, which may include pseudo-labels.

A ranked row has at least two known labels and a positive weight. A pseudo-label is a ranking that
was generated for a row rather than observed.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from labelrank import _core
from labelrank.metrics import kendall_tau
from labelrank.preprocessing._training import TrainingSet
from labelrank.utils._splits import FOLD_COUNT, Split, Splitter, truncate_splits
from labelrank.utils._typing import BoolArray, FloatArray, IntArray


@dataclass(frozen=True)
class LabeledSamples:
    """A list of (training row, ranking, weight). A row may have several pseudo-labels."""

    rows: IntArray  # indices into the training set
    positions: FloatArray  # (n_samples, n_labels): 1 is best and NaN is unknown
    weights: FloatArray
    is_observed: BoolArray  # false for a pseudo-label
    table_splitter: Splitter = field(default_factory=Splitter)  # indexed by training row

    @classmethod
    def from_training_set(cls, data: TrainingSet, mask: BoolArray | None = None) -> Self:
        """Take the rows in `mask`, by default the ranked rows, with weights that average 1."""
        mask = data.ranked if mask is None else mask
        rows = np.flatnonzero(mask)
        weights = data.weights[rows] / data.weights[rows].max()
        positions = data.positions if mask.all() else data.positions[rows]
        is_observed = np.ones(len(rows), dtype=bool)
        return cls(rows, positions, weights / weights.mean(), is_observed, data.splitter)

    @property
    def splitter(self) -> Splitter:
        """The splitter of the samples, in which the pseudo-labels of one row form a group."""
        splitter = self.table_splitter.take(self.rows)
        if splitter.groups is None and not self.is_observed.all():
            return replace(splitter, groups=self.rows)
        return splitter

    def split(self, test_sample_count: int, rng: np.random.RandomState) -> list[Split]:
        """Return splits of the sample indices, truncated once they test `test_sample_count`."""
        splits = self.splitter.split(np.arange(len(self)), FOLD_COUNT, rng)
        return truncate_splits(splits, test_sample_count)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: BoolArray | IntArray) -> Self:
        names = "rows", "positions", "weights", "is_observed"
        return replace(self, **{name: getattr(self, name)[index] for name in names})

    def select_rows(self, rows: IntArray) -> Self:
        """Return the sample of each of `rows`, which must all be in the sorted `self.rows`."""
        return self[np.searchsorted(self.rows, rows)]

    def take_features(self, data: TrainingSet) -> FloatArray:
        """Return the samples' features, without a copy if they are all rows in order."""
        is_all_rows = np.array_equal(self.rows, np.arange(len(data.features)))
        return data.features if is_all_rows else data.features[self.rows]

    def add_pseudo_labels(
        self, rows: IntArray, positions: FloatArray | IntArray, weights: FloatArray
    ) -> Self:
        return type(self)(
            np.concatenate([self.rows, rows]),
            np.concatenate([self.positions, positions]),
            np.concatenate([self.weights, weights]),
            np.pad(self.is_observed, (0, len(rows))),
            self.table_splitter,
        )

    def compute_reported_tau(self, scores: FloatArray) -> float:
        """Return the mean Kendall tau as a ranker's `score` does, which skips all-tied rows."""
        predicted = _core.strict_positions(scores, 1)
        return float(kendall_tau(self.positions, predicted, sample_weight=self.weights))

    def compute_row_taus(self, scores: FloatArray) -> FloatArray:
        """Return each sample's Kendall tau with `scores`, or 0 if it ties all its labels."""
        predicted = _core.strict_positions(scores, 1)
        return np.nan_to_num(_core.agreement("kendall_tau", self.positions, predicted, 1))

    def compute_selection_tau(self, scores: FloatArray) -> float:
        """Return the weighted mean of the row taus. It is never NaN, so searches can compare it."""
        return float(self.compute_row_taus(scores) @ self.weights / (self.weights.sum() + 1e-300))
