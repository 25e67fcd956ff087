"""Multiple imputation at prediction time, for missing cells with no equivalent in training."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from labelrank.utils._typing import BoolArray, FloatArray

_IMPUTATION_COUNT = 32
_MAX_SAMPLED_ROWS = 256
_CELLS_PER_BLOCK = 2**21


@dataclass(frozen=True)
class Imputer:
    """Averages predictions over synthetic values for the unknown cells of a row.

    A missing cell is unknown if the model cannot have learned what its absence means: either its
    column had no missing training values, or its row is entirely missing and no training row was.

    Attributes
    ----------
    rows : ndarray of shape (n_imputations, n_columns)
        Synthetic rows that approximate the quantiles and rank correlations of the training data.
    is_complete : ndarray of shape (n_columns,)
        Mask of the columns without missing training values.
    has_empty_rows : bool
        Whether any training row was entirely missing.
    """

    rows: FloatArray
    is_complete: BoolArray
    has_empty_rows: bool

    @classmethod
    def fit(cls, values: FloatArray, is_training: BoolArray) -> Self:
        """Fit an imputer to the rows of `values` that the mask `is_training` selects."""
        rng, is_missing = np.random.default_rng(0), np.isnan(values)
        is_complete = np.ones(values.shape[1], bool)
        if is_missing.any():
            is_complete = ~is_missing.any(axis=0, where=is_training[:, None])
        has_empty_rows = not is_complete.any() and is_missing.all(axis=1)[is_training].any()
        rows = np.flatnonzero(is_training)
        sample_size = min(len(rows), _MAX_SAMPLED_ROWS, _CELLS_PER_BLOCK // values.shape[1] + 2)
        sampled_rows = rng.choice(rows, sample_size, replace=False)
        sample = values[sampled_rows].T.astype(np.float64, order="C")
        order = np.argsort(sample, axis=1)
        # Gaussian combinations of the centered ranks keep the sample's rank correlations without
        # storing training rows in the model. Their order selects each column's quantiles.
        ranks = np.argsort(order, axis=1) - (sample_size - 1) / 2
        imputation_count = min(_IMPUTATION_COUNT, max(_CELLS_PER_BLOCK // values.shape[1], 2))
        latent = np.einsum("ij,jk->ik", ranks, rng.standard_normal((sample_size, imputation_count)))
        latent_ranks = latent.argsort(axis=1).argsort(axis=1)
        quantile_ranks = (2 * latent_ranks + 1) * sample_size // (2 * imputation_count)
        sample_indices = np.take_along_axis(order, quantile_ranks, axis=1)
        synthetic = np.take_along_axis(sample, sample_indices, axis=1)
        return cls(synthetic.T.copy(), is_complete, bool(has_empty_rows))

    def get_magnitude(self, column: int) -> float:
        """Return an estimate of the largest absolute training value in `column`."""
        return float(np.fmax.reduce(np.abs(self.rows[:, column]), initial=0))

    def find_unknown(self, is_missing: BoolArray) -> BoolArray:
        """Return the mask of the missing cells that must be imputed."""
        is_unknown: BoolArray = is_missing & self.is_complete
        if not self.has_empty_rows:
            is_unknown[is_missing.all(axis=1)] = True
        return is_unknown

    def impute(self, values: FloatArray, is_unknown: BoolArray) -> FloatArray:
        """Return one completed copy of `values` per imputation, stacked vertically."""
        return np.where(is_unknown, self.rows[:, None], values).reshape(-1, values.shape[1])

    def average_predictions(
        self, predict: Callable[[FloatArray], FloatArray], values: FloatArray, is_unknown: BoolArray
    ) -> FloatArray:
        """Return `predict(values)`, averaged over the imputations for rows with unknown cells."""
        results, rows = predict(values), np.flatnonzero(is_unknown.any(axis=1))
        row_size = max(results[:1].size, values.shape[1])
        block_size = _CELLS_PER_BLOCK // (len(self.rows) * row_size) + 1
        for start in range(0, len(rows), block_size):
            block = rows[start : start + block_size]
            predictions = predict(self.impute(values[block], is_unknown[block]))
            results[block] = predictions.reshape(-1, len(block), *results.shape[1:]).mean(axis=0)
        return results
