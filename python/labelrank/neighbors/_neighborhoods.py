"""Weights the neighbors of each query, and aggregates their rankings into predictions."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from labelrank import _core
from labelrank.preprocessing._label_pairs import get_prediction_encoder
from labelrank.preprocessing._samples import LabeledSamples
from labelrank.utils._typing import FloatArray, IntArray

# The farthest neighbors keep a small weight, so they order the pairs that no nearer one ranks.
_MIN_WEIGHT = 1e-3
# Pseudo-counts, in rows, that keep Plackett-Luce worths finite and pair probabilities below 1.
_WORTH_PRIOR, _PAIR_PRIOR = 0.03, 0.1


@dataclass(frozen=True)
class Neighborhoods:
    """The result of a neighbor search among `samples`. Each method uses the first `k` neighbors."""

    samples: LabeledSamples
    distances: FloatArray  # (n_queries, n_neighbors), in increasing order
    indices: IntArray  # (n_queries, n_neighbors), into `samples`

    def compute_weights(self, k: int, weighting: str) -> FloatArray:
        """Return the neighbors' sample weights, times their Dudani weights unless "uniform".

        A Dudani weight falls linearly from about 1 at the nearest neighbor to about 0 at neighbor
        `k + 1` or, if the search found no such neighbor, at twice the farthest distance.
        """
        sample_weights = self.samples.weights[self.indices[:, :k]]
        if weighting == "uniform":
            return sample_weights
        nearest, farthest = self.distances[:, :1], self.distances[:, -1:]
        cutoff = self.distances[:, k : k + 1] if k < self.distances.shape[1] else 2 * farthest
        tolerance = 1e-6 * cutoff + 1e-30  # distances that differ only by rounding weigh the same
        weights = (cutoff + tolerance) - self.distances[:, :k]
        weights /= cutoff - nearest + tolerance
        weights += _MIN_WEIGHT
        return np.asarray(np.multiply(sample_weights, weights, out=weights))

    def predict_scores(self, k: int, weighting: str, model: str, n_threads: int) -> FloatArray:
        """Return label scores from a ranking model that is fitted to each query's neighbors.

        The scores are the Plackett-Luce log-worths (one parameter per label), or the negated
        positions of the Mallows center (the model's most probable ranking).
        """
        rankings = self.samples.positions, self.indices[:, :k], self.compute_weights(k, weighting)
        if model == "plackett_luce":
            return _core.fit_plackett_luce_worths(*rankings, _WORTH_PRIOR, n_threads)
        return -_core.fit_mallows_centers(*rankings, n_threads).astype(np.float64)

    def predict_margins(self, k: int, weighting: str) -> FloatArray:
        """Return each label pair's mean outcome, from -1 (loss) to 1 (win), over the neighbors.

        `_PAIR_PRIOR` shrinks the means toward 0. With many labels, there is one column per label
        instead, which holds its mean outcome against all other labels.
        """
        weights = self.compute_weights(k, weighting)
        unique_indices, inverse = np.unique(self.indices[:, :k], return_inverse=True)
        indptr = np.arange(len(weights) + 1) * weights.shape[1]
        shape = len(weights), len(unique_indices)
        weight_matrix = csr_array((weights.ravel(), inverse.ravel(), indptr), shape)
        positions = self.samples.positions[unique_indices]
        encoder = get_prediction_encoder(positions.shape[1])
        margins, is_known = encoder.encode_margins(positions, np.ones(len(positions)))
        total_weights = weight_matrix @ is_known + 2 * _PAIR_PRIOR
        return np.asarray(weight_matrix @ (margins * is_known) / total_weights)

    def predict_pairwise(self, k: int, weighting: str) -> FloatArray:
        """Return the weighted fraction of neighbors that rank label i before label j."""
        n_labels = self.samples.positions.shape[1]
        wins = np.full((len(self.indices), n_labels, n_labels), _PAIR_PRIOR)
        neighbor_weights = self.compute_weights(k, weighting)
        for indices, weights in zip(self.indices.T, neighbor_weights.T, strict=False):
            positions = self.samples.positions[indices]
            first, second = positions[:, :, None], positions[:, None, :]
            wins += weights[:, None, None] * ((first < second) + 0.5 * (first == second))
        return np.asarray(wins / (wins + wins.transpose(0, 2, 1)))
