"""The trainer, which encodes a training set once and runs native training jobs on it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labelrank import _core
from labelrank.network._callbacks import make_divergence_error, track_progress
from labelrank.network._config import NetworkConfig
from labelrank.network._records import Job, Network, TrainingData
from labelrank.preprocessing._encoding import Encoding
from labelrank.preprocessing._training import TrainingSet
from labelrank.utils._typing import FloatArray, IntArray

NO_VALIDATION_ROWS: IntArray = np.empty(0, dtype=np.int32)
SEED_UPPER_BOUND = 2**31 - 1  # Exclusive.

_MAX_SAMPLED_ROWS = 1000


@dataclass(frozen=True)
class TrainingResult:
    """The learning curves of one job, as the mean Spearman rho per epoch."""

    training_rho: FloatArray
    validation_rho: FloatArray
    has_diverged: bool


def make_zero_moments(network: Network) -> NDArray[np.float32]:
    """Return AdamW's initial state for `network`: a first and a second moment per weight."""
    return np.zeros(2 * len(network.weights), dtype=np.float32)


class NetworkTrainer:
    """Creates, trains and evaluates networks on one training set.

    The row weights of `data` are divided by `reference_weight`. Training runs on the CPU if
    `gpu_index` is None.

    Attributes
    ----------
    dimensions : tuple of int
        The numbers of dense inputs (scaled features, missing-value flags and the constant 1),
        quantile inputs and labels of a network for this data.
    rows : ndarray of shape (n_ranked_rows,)
        Indices of the rows with at least two known labels and a positive weight.
    sampled_rows : ndarray of shape (n_sampled_rows,)
        A random subset of `rows`, on which statistics of the predicted scores are estimated.
    encoded_data : TrainingData
        All rows of `data`, encoded for the native extension.
    """

    def __init__(
        self,
        data: TrainingSet,
        encoding: Encoding,
        reference_weight: float,
        rng: np.random.RandomState,
        n_threads: int,
        gpu_index: int | None,
        verbose: bool,
    ) -> None:
        self.data = data
        self.encoding = encoding
        self.rng = rng
        self.n_threads = n_threads
        self.gpu_index = gpu_index
        self.verbose = verbose
        self.dimensions = encoding.n_inputs, len(encoding.ramp_columns), data.positions.shape[1]
        self.rows: IntArray = np.flatnonzero(data.ranked).astype(np.int32)
        self.sampled_rows = rng.permutation(self.rows)[:_MAX_SAMPLED_ROWS].copy()
        self.encoded_data = TrainingData(
            inputs=_core.encode(encoding, data.features, n_threads),
            targets=_core.expected_positions(data.positions, n_threads),
            weights=(data.weights / reference_weight).astype(np.float32),
        )

    def generate_seed(self) -> int:
        return int(self.rng.randint(SEED_UPPER_BOUND))

    def create_network(self, config: NetworkConfig, seed: int) -> Network:
        return config.build_network(*self.dimensions, seed)

    def run_jobs(self, jobs: list[Job], description: str) -> list[TrainingResult]:
        """Train the networks of `jobs` in place. `description` labels the progress bar.

        Raises ValueError if a job diverges, unless it is speculative, which means that it runs only
        on idle threads and that its result is optional.
        """
        total_rows = sum(
            len(job.rows) * (job.network.settings.n_epochs - job.first_epoch)
            for job in jobs
            if not job.is_speculative
        )
        with track_progress(self.verbose, total_rows, description, "rows") as progress_callback:
            native_results = _core.train(jobs, self.n_threads, progress_callback, self.gpu_index)
        results = []
        for job, native_result in zip(jobs, native_results, strict=True):
            training_rho, validation_rho, n_steps, has_diverged = native_result
            if has_diverged and not job.is_speculative:
                raise make_divergence_error(job.network.settings)
            job.network.n_steps = n_steps
            results.append(TrainingResult(training_rho, validation_rho, has_diverged))
        return results

    def predict_scores(self, networks: list[Network], rows: IntArray) -> FloatArray:
        """Return the ensemble scores of `networks`, of shape (len(rows), n_labels).

        This always runs on the CPU, because `rows` is too small to amortize a transfer to a GPU.
        """
        return _core.predict(self.encoding, networks, self.data.features[rows], self.n_threads)

    def compute_score_stats(self, network: Network) -> tuple[FloatArray, float]:
        """Return each label's mean score, and the pooled standard deviation within a row."""
        scores = self.predict_scores([network], self.sampled_rows)
        return scores.mean(axis=0), max(float(np.sqrt(scores.var(axis=1).mean())), 1e-9)
