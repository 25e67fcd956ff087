"""The hyperparameter search of `PNNRanker.fit`, which produces a weighted ensemble of networks.

Each candidate configuration is cross-validated with a short training run, and the top candidates
also with a full one. A candidate's ensemble weight decreases with the difference between its
Kendall tau and the best tau, measured in standard errors. The weights are therefore nearly uniform
on small or noisy data, and concentrated on large data. The final networks train on all rows.

A run trains one network, and a stage is a set of runs that train in parallel. Idle threads start
speculative runs, which a later stage is expected to request. A ranked row has at least two known
labels and a positive weight.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from scipy.special import softmax

from labelrank import _core
from labelrank.calibration._pairs import CURVATURE_GRID, calibrate_scores
from labelrank.network._config import NetworkConfig
from labelrank.network._records import Network
from labelrank.network._runs import Run, RunScheduler, RunSpec
from labelrank.network._trainer import SEED_UPPER_BOUND, NetworkTrainer
from labelrank.utils._splits import Split, get_test_rows, iter_complements
from labelrank.utils._statistics import estimate_mean_difference
from labelrank.utils._typing import BoolArray, FloatArray, IntArray

_SHORT_RUN_EPOCH_FRACTION = 0.25
_TOP_CANDIDATE_COUNT = 2


@dataclass(frozen=True)
class Trial:
    """The cross-validation result of one configuration.

    The rows of the arrays are the test rows of all folds, concatenated.

    Attributes
    ----------
    config : NetworkConfig
        The configuration that was trained on each fold.
    row_taus : ndarray of shape (n_test_rows,)
        Kendall tau of each row. NaN if all of its known labels are tied.
    mean_tau : float
        Weighted mean of the `row_taus` that are not NaN.
    scores : ndarray of shape (n_test_rows, n_labels)
        Out-of-fold scores, divided by the pooled within-row standard deviation of the scores of
        the fold's network.
    mean_scores : ndarray of shape (n_test_rows, n_labels)
        Mean score per label of the network that predicted each row, on the scale of `scores`.
    validation_rho : ndarray of shape (n_epochs,)
        Spearman rho on test rows after each epoch, averaged over the folds.
    """

    config: NetworkConfig
    row_taus: FloatArray
    mean_tau: float
    scores: FloatArray
    mean_scores: FloatArray
    validation_rho: FloatArray


@dataclass(frozen=True)
class NetworkEnsemble:
    """Trained networks, with their calibration and training diagnostics.

    Attributes
    ----------
    networks : list of Network
        The members, by descending tau of their configurations. Each `score_factor` includes the
        ensemble weight and the scale of the calibration.
    curvature : float
        Nonlinearity of the `PairCalibrator` that maps score differences to probabilities.
    history : ndarray of shape (n_epochs,)
        Training Spearman rho per epoch of the first network.
    validation_history : ndarray of shape (n_epochs,) or None
        Validation Spearman rho per epoch of the best configuration. None without a search.
    search_results : list of dict
        One row of `PNNRanker.search_results_` per configuration, by descending tau.
    """

    networks: list[Network]
    curvature: float
    history: FloatArray
    validation_history: FloatArray | None
    search_results: list[dict[str, object]]


class CrossValidator:
    """Evaluates configurations on fixed splits, and derives their ensemble weights."""

    def __init__(self, trainer: NetworkTrainer, splits: list[Split]) -> None:
        self._trainer = trainer
        self._test_rows_by_fold = [split.test for split in splits]
        self.scheduler = RunScheduler(trainer, splits)
        test_rows = get_test_rows(splits)
        # Rows of one group or time period form a cluster, for clustered standard errors.
        self._test_clusters = trainer.data.splitter.get_clusters(test_rows)
        self.test_positions = trainer.data.positions[test_rows]
        self.test_weights = trainer.data.weights[test_rows]

    def make_fold_specs(self, config: NetworkConfig) -> list[RunSpec]:
        """Return one run specification per fold, each with a new seed."""
        fold_count = len(self._test_rows_by_fold)
        return [
            RunSpec(config, self._trainer.generate_seed(), index) for index in range(fold_count)
        ]

    def run_trials(
        self,
        specs_by_config: list[list[RunSpec]],
        description: str,
        speculative_specs: Sequence[RunSpec] = (),
    ) -> list[Trial]:
        """Train all folds in one stage, and return one trial per configuration."""
        specs = list(chain.from_iterable(specs_by_config))
        runs = self.scheduler.run_stage(specs, description, speculative_specs)
        fold_count = len(self._test_rows_by_fold)
        return [
            self._evaluate_runs(fold_specs[0].config, runs[i * fold_count : (i + 1) * fold_count])
            for i, fold_specs in enumerate(specs_by_config)
        ]

    def compute_ensemble_weights(
        self, trials: list[Trial], rows: BoolArray | slice = slice(None)
    ) -> FloatArray:
        """Return one weight per trial, with a sum of 1, from the test rows that `rows` selects.

        The weights are a softmax of the trials' mean taus. Its temperature is the median standard
        error of their paired differences from the best trial.
        """
        taus = np.nan_to_num([trial.row_taus[rows] for trial in trials])
        row_weights = self.test_weights[rows]
        best_index = int(np.argmax(taus @ row_weights))
        clusters = None if self._test_clusters is None else self._test_clusters[rows]
        mean_differences, standard_errors = np.transpose(
            [
                estimate_mean_difference(taus[best_index] - trial_taus, row_weights, clusters)
                for trial_taus in taus
            ]
        )
        other_errors = np.delete(standard_errors, best_index)
        temperature = float(np.median(other_errors)) if len(trials) > 1 else 0.0
        return np.asarray(softmax(-mean_differences / (temperature + 1e-4)))

    def compute_ensemble_scores(self, trials: list[Trial]) -> tuple[FloatArray, FloatArray]:
        """Return the weighted averages of the trials' `scores` and of their `mean_scores`.

        To avoid selection bias, the ensemble weights of each fold come from the other folds.
        """
        scores, mean_scores = np.zeros((2, *self.test_positions.shape))
        for fold_rows, other_rows in iter_complements(list(map(len, self._test_rows_by_fold))):
            ensemble_weights = self.compute_ensemble_weights(trials, other_rows)
            for weight, trial in zip(ensemble_weights, trials, strict=True):
                scores[fold_rows] += weight * trial.scores[fold_rows]
                mean_scores[fold_rows] += weight * trial.mean_scores[fold_rows]
        return scores, mean_scores

    def _evaluate_runs(self, config: NetworkConfig, runs: Sequence[Run]) -> Trial:
        """Score each fold's network in `runs` on the test rows of that fold."""
        fold_scores, fold_means = [], []
        for run, test_rows in zip(runs, self._test_rows_by_fold, strict=True):
            mean_scores, score_std = self._trainer.compute_score_stats(run.network)
            fold_scores.append(self._trainer.predict_scores([run.network], test_rows) / score_std)
            fold_means.append(np.broadcast_to(mean_scores / score_std, fold_scores[-1].shape))
        scores = np.vstack(fold_scores)
        n_threads = self._trainer.n_threads
        predicted = _core.strict_positions(scores, n_threads)
        row_taus = _core.agreement("kendall_tau", self.test_positions, predicted, n_threads)
        total_weight = self.test_weights[~np.isnan(row_taus)].sum()
        weighted_sum = np.nansum(row_taus * self.test_weights)
        mean_tau = float(weighted_sum / total_weight) if total_weight else 0.0
        validation_rho = _average_curves([run.result.validation_rho for run in runs])
        return Trial(config, row_taus, mean_tau, scores, np.vstack(fold_means), validation_rho)


def search_ensemble(
    trainer: NetworkTrainer,
    splits: list[Split],
    configs: list[NetworkConfig],
    n_networks: int | None,
    early_stopping: bool,
) -> tuple[NetworkEnsemble, FloatArray]:
    """Cross-validate `configs`, and train a weighted ensemble of them on all ranked rows.

    If `n_networks` is None, it depends on the size of the data. Without `early_stopping`, all
    configurations train for their full `max_epochs`. Returns the ensemble, and its out-of-fold
    scores for the test rows of `splits`.
    """
    validator = CrossValidator(trainer, splits)
    n_labels = trainer.data.positions.shape[1]
    ensemble_size = n_networks or _get_default_ensemble_size(len(trainer.rows), n_labels)
    # Seeds are indexed by configuration and not by the order of the trials' taus, so that a final
    # network can start speculatively before that order is known.
    seeds = trainer.rng.randint(SEED_UPPER_BOUND, size=(len(configs), ensemble_size))

    def make_final_specs(trials: list[Trial]) -> list[tuple[int, RunSpec]]:
        """Return the trial index and the run specification of each final network."""
        counts = _allocate_networks(validator.compute_ensemble_weights(trials), ensemble_size)
        return [
            (index, RunSpec(trials[index].config, int(seed)))
            for index in _argsort_trials(trials)
            for seed in seeds[index, : counts[index]]
        ]

    if early_stopping:
        trials = _run_successive_halving(
            validator, configs, lambda trials: [spec for _, spec in make_final_specs(trials)]
        )
    else:
        specs_by_config = [validator.make_fold_specs(config) for config in configs]
        trials = validator.run_trials(specs_by_config, "search")
    trial_indices, final_specs = zip(*make_final_specs(trials), strict=True)
    runs = validator.scheduler.run_stage(list(final_specs), "final networks")
    networks = [run.network for run in runs]

    # A configuration's weight is divided equally among its networks, and is 0 if it has none.
    network_counts = np.bincount(trial_indices, minlength=len(trials))
    ensemble_weights = validator.compute_ensemble_weights(trials) * (network_counts > 0)
    ensemble_weights /= ensemble_weights.sum()
    for network, index in zip(networks, trial_indices, strict=True):
        _, score_std = trainer.compute_score_stats(network)
        network.score_factor = float(ensemble_weights[index] / network_counts[index] / score_std)

    out_of_fold_scores, fold_mean_scores = validator.compute_ensemble_scores(trials)
    final_mean_scores = trainer.predict_scores(networks, trainer.sampled_rows).mean(axis=0)
    # Holding rows out shifts a network's mean scores away from their rankings. On small data,
    # `offsets` corrects that bias.
    calibrator = calibrate_scores(
        out_of_fold_scores,
        validator.test_positions,
        validator.test_weights,
        trainer.rng,
        offsets=final_mean_scores - fold_mean_scores,
    )
    for network in networks:
        network.score_factor *= calibrator.factor

    trial_order = _argsort_trials(trials)
    search_results = [
        {
            "tau": trials[index].mean_tau,
            "part": ensemble_weights[index],  # the public column name of the ensemble weight
            "n_networks": network_counts[index],
            **vars(trials[index].config),
        }
        for index in trial_order
    ]
    ensemble = NetworkEnsemble(
        networks,
        calibrator.curvature,
        history=runs[0].result.training_rho,
        validation_history=trials[trial_order[0]].validation_rho,
        search_results=search_results,
    )
    return ensemble, calibrator.factor * out_of_fold_scores


def train_single_network(trainer: NetworkTrainer, config: NetworkConfig) -> NetworkEnsemble:
    """Train one network on all ranked rows, and calibrate it linearly on a sample of them."""
    (run,) = RunScheduler(trainer, []).run_stage(
        [RunSpec(config, trainer.generate_seed())], "training"
    )
    data, rows = trainer.data, trainer.sampled_rows
    scores = trainer.predict_scores([run.network], rows)
    calibrator = calibrate_scores(
        scores, data.positions[rows], data.weights[rows], trainer.rng, curvatures=CURVATURE_GRID[:1]
    )
    run.network.score_factor = calibrator.factor
    return NetworkEnsemble(
        [run.network],
        calibrator.curvature,
        history=run.result.training_rho,
        validation_history=None,
        search_results=[],
    )


def _run_successive_halving(
    validator: CrossValidator,
    configs: list[NetworkConfig],
    make_final_specs: Callable[[list[Trial]], list[RunSpec]],
) -> list[Trial]:
    """Run a short trial of each configuration, then a full trial of the top candidates.

    Returns one trial per configuration: the full one if its tau is at least that of the short one.
    `make_final_specs` maps trials to the runs of the final ensemble, which idle threads start.
    """
    short_configs = [
        replace(config, max_epochs=math.ceil(config.max_epochs * _SHORT_RUN_EPOCH_FRACTION))
        for config in configs
    ]
    short_specs = [validator.make_fold_specs(config) for config in short_configs]
    full_specs = [validator.make_fold_specs(config) for config in configs]
    # The first configurations are the slowest, so starting their full runs saves the most time.
    speculative_specs = list(chain.from_iterable(full_specs[:_TOP_CANDIDATE_COUNT]))
    trials = validator.run_trials(short_specs, "search", speculative_specs)

    top_candidates = _argsort_trials(trials)[:_TOP_CANDIDATE_COUNT]
    # For speculation, assume that the full trials replace the short ones and that the ensemble
    # weights do not change.
    expected_trials = [
        replace(trial, config=configs[index]) if index in top_candidates else trial
        for index, trial in enumerate(trials)
    ]
    full_trials = validator.run_trials(
        [full_specs[index] for index in top_candidates],
        "top candidates",
        make_final_specs(expected_trials),
    )
    for index, full_trial in zip(top_candidates, full_trials, strict=True):
        if full_trial.mean_tau >= trials[index].mean_tau:
            trials[index] = full_trial
    return trials


def _get_default_ensemble_size(n_rows: int, n_labels: int) -> int:
    """Return fewer networks for larger data, where each costs more and their variance is lower."""
    return 2 if n_labels > 100 else 4 if n_rows >= 5000 else 8


def _argsort_trials(trials: list[Trial]) -> list[int]:
    """Return the indices of `trials` by descending `mean_tau`."""
    return sorted(range(len(trials)), key=lambda index: -trials[index].mean_tau)


def _allocate_networks(weights: FloatArray, ensemble_size: int) -> IntArray:
    """Return counts proportional to `weights` that sum to `ensemble_size` (Sainte-Laguë method)."""
    counts = np.zeros(len(weights), dtype=np.int64)
    for _ in range(ensemble_size):
        counts[np.argmax(weights / (2 * counts + 1))] += 1
    return counts


def _average_curves(curves: list[FloatArray]) -> FloatArray:
    """Return the mean of the finite values per epoch, up to the length of the shortest curve."""
    n_epochs = min(map(len, curves))
    mean_curve = np.ma.masked_invalid([curve[:n_epochs] for curve in curves]).mean(axis=0)
    return np.asarray(np.ma.filled(mean_curve, np.nan))
