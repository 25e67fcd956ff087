"""Statistics for the paired comparison of two models on the same validation rows."""

import numpy as np

from labelrank.utils._typing import FloatArray, IntArray


def estimate_mean_difference(
    differences: FloatArray, weights: FloatArray | None = None, clusters: IntArray | None = None
) -> tuple[float, float]:
    """Return the weighted mean of the per-row `differences`, and its standard error.

    If `clusters` holds a cluster id per row, the standard error is cluster-robust: each cluster
    counts as one independent observation. With a single observation, it is infinite.
    """
    weights = np.ones(len(differences)) if weights is None else weights
    weights = weights / weights.sum()
    mean = float(differences @ weights)
    residuals = (differences - mean) * weights
    if clusters is not None:
        residuals = np.bincount(np.unique(clusters, return_inverse=True)[1], residuals)
    observation_count = len(residuals)
    if observation_count < 2:
        return mean, np.inf
    return mean, float(np.sqrt(residuals @ residuals * observation_count / (observation_count - 1)))
