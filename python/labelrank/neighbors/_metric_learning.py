"""Learns a distance under which near rows have similar rankings.

A label pair's outcome in a row is 1 (win), 0 (tie) or -1 (loss). The queries of a `Holdout` are
held-out training samples, whose outcomes are predicted from their neighbors.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.preprocessing import normalize

from labelrank import _core
from labelrank.neighbors._holdout import Holdout
from labelrank.neighbors._index import NeighborIndex
from labelrank.preprocessing._label_pairs import LabelPairEncoder
from labelrank.preprocessing._samples import LabeledSamples
from labelrank.utils._typing import FloatArray, IntArray

_NEIGHBOR_COUNT, _MAX_LABEL_PAIRS = 40, 48
_MAX_DIFFERENCE_CELLS = 20_000_000  # bounds queries times neighbors times features
_ROUND_COUNT, _EVALUATIONS_PER_ROUND = 2, 10
_MAX_LINEAR_TRANSFORM_FEATURES = 500


@dataclass(frozen=True)
class MetricTransform:
    """Maps scaled features to the points between which distances are measured."""

    metric: str  # "euclidean", "manhattan", "cosine" or "learned"
    weights: FloatArray | None = None  # (n_features,), applied first
    rotation: FloatArray | None = None  # (n_features, n_features): a linear map, applied second

    def project(self, scaled_features: FloatArray) -> FloatArray:
        points = scaled_features if self.weights is None else scaled_features * self.weights
        if self.rotation is not None:
            # Unlike BLAS, einsum rounds a row's result in the same way for any batch size.
            points = np.einsum("ij,jk->ik", points, self.rotation)
        # Between unit vectors, the Euclidean distance is monotonic in the cosine distance.
        return normalize(points) if self.metric == "cosine" else points

    @property
    def p(self) -> int:
        """The order of the Minkowski distance between projected points."""
        return 1 if self.metric == "manhattan" else 2


def fit_metric_transforms(
    scaled_features: FloatArray, holdout: Holdout, rng: np.random.RandomState, n_threads: int
) -> list[MetricTransform]:
    """Return candidates: feature weights and, if features are few, those plus a linear map."""
    weights = _fit_feature_weights(scaled_features, holdout, rng, n_threads)
    transforms = [MetricTransform("learned", weights)]
    row_count, feature_count = scaled_features.shape
    if feature_count <= min(_MAX_LINEAR_TRANSFORM_FEATURES, row_count / 4):
        matrix = _fit_linear_transform(scaled_features, weights, holdout.samples)
        transforms.append(MetricTransform("learned", weights, matrix))
    return transforms


def _fit_feature_weights(
    features: FloatArray, holdout: Holdout, rng: np.random.RandomState, n_threads: int
) -> FloatArray:
    """Minimize the squared error of a Gaussian kernel regression of the queries' pair outcomes.

    Each round searches for neighbors under the current weights, then runs L-BFGS on those.
    """
    n_features, samples = features.shape[1], holdout.samples
    queries = holdout.queries[: _MAX_DIFFERENCE_CELLS // (_NEIGHBOR_COUNT * n_features) + 1]
    holdout = replace(holdout, queries=queries)
    encoder = LabelPairEncoder.from_rankings(samples.positions, rng)
    pairs = rng.permutation(len(encoder.first))[:_MAX_LABEL_PAIRS]

    def encode_pairs(indices: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return the samples' weighted outcomes and their weights, which are 0 where unknown."""
        unique_indices, inverse = np.unique(indices, return_inverse=True)
        outcomes = encoder.encode_outcomes(samples.positions[unique_indices])[:, pairs]
        sample_weights = samples.weights[unique_indices, None].astype(np.float32)
        weights, inverse = (
            (outcomes != _core.UNKNOWN) * sample_weights,
            inverse.reshape(indices.shape),
        )
        return (np.sign(outcomes) * weights)[inverse], weights[inverse]

    weighted_targets, target_weights = encode_pairs(queries)
    targets = np.sign(weighted_targets)
    log_weights = np.zeros(n_features)  # logarithms of the squared feature weights
    for _ in range(_ROUND_COUNT):
        index = NeighborIndex(features * np.exp(log_weights / 2))
        neighbors = holdout.find_neighbors(index, _NEIGHBOR_COUNT, n_threads)
        # The bandwidth is half the mean squared distance to the tenth neighbor.
        bandwidth = np.square(neighbors.distances[:, :10][:, -1]).mean() / 2 + 1e-9
        squared_differences = np.square(
            features[neighbors.indices] - features[queries, None], dtype=np.float32
        )
        squared_differences /= bandwidth
        log_weights = minimize(
            _compute_loss_and_gradient,
            log_weights,
            args=(squared_differences, *encode_pairs(neighbors.indices), targets, target_weights),
            method="L-BFGS-B",
            jac=True,
            bounds=[(value - 3, value + 3) for value in log_weights],
            options={"maxfun": _EVALUATIONS_PER_ROUND},
        ).x
        log_weights -= log_weights.mean()
    return np.asarray(np.exp(log_weights / 2))


def _compute_loss_and_gradient(
    log_weights: FloatArray,  # (n_features,)
    squared_differences: FloatArray,  # (n_queries, n_neighbors, n_features)
    neighbor_outcomes: FloatArray,  # (n_queries, n_neighbors, n_pairs), times neighbor_weights
    neighbor_weights: FloatArray,  # (n_queries, n_neighbors, n_pairs)
    targets: FloatArray,  # (n_queries, n_pairs)
    target_weights: FloatArray,  # (n_queries, n_pairs)
) -> tuple[float, FloatArray]:
    """Return the log squared error plus a penalty on unequal feature weights, and its gradient."""
    weights = np.exp(log_weights).astype(squared_differences.dtype)
    kernel = softmax(-squared_differences @ weights, axis=1)[:, None]
    totals = (kernel @ neighbor_weights)[:, 0] + 1e-4
    predictions = (kernel @ neighbor_outcomes)[:, 0] / totals
    error = float((target_weights * np.square(predictions - targets)).sum()) + 1e-3

    grad_numerators = 2 * target_weights * (predictions - targets) / totals
    grad_kernel = (
        neighbor_outcomes @ grad_numerators[:, :, None]
        - neighbor_weights @ (grad_numerators * predictions)[:, :, None]
    )[:, :, 0]
    kernel = kernel[:, 0]
    grad_distances = kernel * ((kernel * grad_kernel).sum(axis=1, keepdims=True) - grad_kernel)
    gradient = np.tensordot(grad_distances, squared_differences, 2) * weights / error
    deviations = log_weights - log_weights.mean()
    penalty = deviations @ deviations / len(targets)
    return np.log(error) + penalty, gradient + 2 * deviations / len(targets)


def _fit_linear_transform(
    features: FloatArray, feature_weights: FloatArray, samples: LabeledSamples
) -> FloatArray:
    """Return a map of the weighted features that adds a ridge model's predictions to the distance.

    It expands the directions in which that model's predicted positions change.
    """
    n_features = len(feature_weights)
    # expected_positions averages ties and rescales partial rankings to all labels.
    positions = _core.expected_positions(samples.positions, 1)
    centered = features - features.mean(axis=0)
    weighted = centered.T * samples.weights
    covariance = weighted @ centered
    targets = np.nan_to_num(positions - (positions.shape[1] + 1) / 2)
    coefficients = np.linalg.solve(covariance + n_features * np.eye(n_features), weighted @ targets)
    prediction_metric = coefficients @ coefficients.T
    # Scaled so that the predictions contribute twice the variance of the weighted features.
    feature_variance = feature_weights**2 @ covariance.diagonal()
    scale = feature_variance / ((prediction_metric * covariance).sum() + 1e-30)
    eigenvalues, eigenvectors = np.linalg.eigh(
        np.eye(n_features)
        + 2 * scale * prediction_metric / np.outer(feature_weights, feature_weights)
    )
    return np.asarray(eigenvectors * np.sqrt(np.maximum(eigenvalues, 0)))
