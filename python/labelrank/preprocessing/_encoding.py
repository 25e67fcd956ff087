"""Fitting of the feature scaling and quantile transforms that the C++ extension applies."""

from dataclasses import dataclass

import numpy as np

from labelrank import _core
from labelrank.utils._typing import FloatArray, IntArray

_MAX_SAMPLED_ROWS = 100_000
# Scaled values are clipped to this many standard deviations (half-ranges under min-max scaling), so
# that an outlier cannot dominate a prediction or a gradient step.
_CLIP_LIMIT = 12.0


@dataclass(frozen=True)
class Encoding:
    """Parameters that map a row of features to model inputs.

    An encoded row is the concatenation of the constant 1, the scaled `columns`, the missing-value
    indicators of `flag_columns` and the quantiles of `ramp_columns`.

    Attributes
    ----------
    columns : ndarray of shape (n_scaled,)
        Indices of the features that are encoded as `(x - center) * scale`, or 0 if x is NaN.
    centers : ndarray of shape (n_scaled,)
        Value subtracted from each of `columns`.
    scales : ndarray of shape (n_scaled,)
        Factor applied to each of `columns` after centering.
    limit : float
        Scaled values are clipped to [-limit, limit].
    flag_columns : ndarray of shape (n_flags,)
        Indices of the features that have an indicator, which is 1 if x is NaN and otherwise 0.
    ramp_columns : ndarray of shape (n_ramps,)
        Indices of the features that are also encoded as a quantile in [0, 1], or 0.5 if x is NaN.
        The network expands each quantile into piecewise linear bins (ramps).
    knots : ndarray of shape (n_ramps, n_knots)
        Feature values at evenly spaced training quantiles, ascending in each row.
    levels : ndarray of shape (n_ramps, n_knots)
        Quantile of each knot. Quantiles between knots are interpolated linearly.
    """

    columns: IntArray
    centers: FloatArray
    scales: FloatArray
    limit: float
    flag_columns: IntArray
    ramp_columns: IntArray
    knots: FloatArray
    levels: FloatArray

    @property
    def n_inputs(self) -> int:
        """The width of an encoded row without its quantiles."""
        return 1 + len(self.columns) + len(self.flag_columns)

    def transform(self, features: FloatArray, n_threads: int) -> FloatArray:
        """Return the scaled features and missing-value indicators, or a column of ones if empty."""
        encoded = _core.encode(self, features, n_threads)[:, : self.n_inputs]
        return (encoded[:, 1:] if self.n_inputs > 1 else encoded).astype(np.float64)


def fit_encoding(
    features: FloatArray,
    rows: IntArray,
    rng: np.random.RandomState,
    n_threads: int,
    *,
    boundary: float | None = None,
    keep_constant: bool = False,
    binned: bool = True,
) -> Encoding:
    """Fit an `Encoding` to `features[rows]`.

    Parameters
    ----------
    features : ndarray of shape (n_samples, n_features)
        Finite values, with NaN for missing ones.
    rows : ndarray of shape (n_rows,)
        Indices of the training rows.
    rng : RandomState
        Draws a subsample if there are more than `_MAX_SAMPLED_ROWS` rows.
    n_threads : int
        Number of threads that compute the column statistics.
    boundary : float, default=None
        If None, features are standardized, and binary ones are centered and divided by half of
        their range. Otherwise, each feature's range is mapped to [-boundary, boundary].
    keep_constant : bool, default=False
        Whether to keep constant features, which can vary in later calls of `partial_fit`.
    binned : bool, default=True
        Whether features with more than two distinct values are also encoded as quantiles.
    """
    if len(rows) > _MAX_SAMPLED_ROWS:
        rows = np.sort(rng.choice(rows, _MAX_SAMPLED_ROWS, replace=False))
    present_counts, minima, maxima, is_multivalued, means, stds, knots, levels = (
        _core.summarize_columns(features, rows, binned, n_threads)
    )
    half_ranges = maxima / 2 - minima / 2  # halved first to avoid overflow
    if boundary is None:
        # Standardizing the indicator of a rare category would give it a large magnitude.
        centers, spreads = means, np.where(is_multivalued, stds, half_ranges)
    else:
        centers, spreads = minima / 2 + maxima / 2, half_ranges / boundary
    is_constant = minima == maxima
    centers = np.where(is_constant, minima, centers)
    spreads = np.where(is_constant, np.maximum(np.abs(minima), 1.0), spreads)
    columns = np.flatnonzero(~is_constant | keep_constant)
    return Encoding(
        columns=columns,
        centers=centers[columns],
        scales=1 / np.maximum(spreads[columns], np.finfo(np.float64).tiny),
        limit=_CLIP_LIMIT * (boundary or 1),
        flag_columns=np.flatnonzero((present_counts > 0) & (present_counts < len(rows))),
        ramp_columns=np.flatnonzero(is_multivalued & binned),
        knots=knots,
        levels=levels,
    )
