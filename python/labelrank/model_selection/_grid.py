"""Batched training of one network per candidate (a set of hyperparameters) and fold.

An encoding is the transform from features to network inputs, fitted on the training rows of one
fold. A template is a candidate's architecture and training settings, resolved for that encoding.
"""

import copy
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import batched, product
from typing import Any

import numpy as np
from sklearn.base import clone

from labelrank import _core
from labelrank.network._callbacks import track_progress
from labelrank.network._config import DEFAULT_CONFIG, resolve_config
from labelrank.network._parameters import PARAMETER_CONSTRAINTS, resolve_label_count
from labelrank.network._ranker import PNNRanker
from labelrank.network._records import NetworkTemplate, TrainingData
from labelrank.preprocessing._encoding import Encoding
from labelrank.preprocessing._schema import FeatureSchema
from labelrank.preprocessing._training import validate_training_data
from labelrank.utils._constraints import validate_params
from labelrank.utils._devices import find_gpu
from labelrank.utils._frames import take_rows
from labelrank.utils._splits import Split
from labelrank.utils._threads import get_thread_count
from labelrank.utils._typing import BoolArray, FloatArray, IntArray, TableLike
from labelrank.utils._warnings import suppress_warnings

# With these parameters, PNNRanker.fit trains one network on all rows, as the grid search does.
SINGLE_NETWORK_PARAMS: dict[str, Any] = {"n_networks": 1, "early_stopping": False}
_UNSEARCHABLE_PARAMS = {*SINGLE_NETWORK_PARAMS, "allow_ties", "device", "n_jobs", "verbose"}

# Candidates with equal values of these parameters share the encoded data and the seed of a fold.
_ENCODING_PARAMS = "boundary", "random_state"

# Limit on the encoded data, network weights and test scores of one `_core.train_grid` call.
_MAX_CALL_BYTES = 2**31
# Limit on the total size of the copies of X and y in the threads that encode folds.
_MAX_ENCODING_BYTES = 2**28


@dataclass(frozen=True)
class GridTask:
    """The networks to train on one encoded fold."""

    fold_index: int
    candidate_indices: list[int]
    # For each row of `test_features`, its index in the test set. A test row with missing values
    # has one row per imputation.
    test_indices: IntArray

    # `_core.train_grid` reads the remaining fields by name.
    seed: int
    data: TrainingData
    rows: IntArray  # The rows of `data` to train on.
    encoding: Encoding
    test_features: FloatArray
    templates: tuple[NetworkTemplate, ...] = ()  # One per candidate.


@dataclass(frozen=True)
class GridResult:
    """The test predictions of the networks of one `GridTask`."""

    fold_index: int
    candidate_indices: list[int]
    positions: IntArray  # Shape (n_candidates, n_test_rows, n_labels).
    diverged: BoolArray  # Shape (n_candidates,).


def check_grid(estimator: PNNRanker, candidates: list[dict[str, Any]]) -> None:
    """Raise an error unless `GridTrainer` supports `estimator` and each of `candidates`."""
    if not isinstance(estimator, PNNRanker):
        raise TypeError(
            f"estimator must be a PNNRanker, got {type(estimator).__name__}. Use GridSearchCV for "
            "other estimators and for pipelines."
        )
    if estimator.n_networks not in ("auto", 1):
        raise ValueError(
            f"estimator.n_networks must be 'auto' or 1, got {estimator.n_networks!r}. The search "
            "trains one network per candidate and fold."
        )
    if estimator.allow_ties:
        raise ValueError(
            f"estimator.allow_ties must be False, got {estimator.allow_ties!r}. The search scores "
            "rankings without ties."
        )
    if not candidates:
        raise ValueError("param_grid must contain at least one candidate, got none.")
    find_gpu(estimator.device)  # Raises if the device is invalid or unavailable.
    base_params = estimator.get_params()
    searchable_names = base_params.keys() - _UNSEARCHABLE_PARAMS
    for candidate in candidates:
        if invalid_names := sorted(candidate.keys() - searchable_names):
            raise ValueError(
                f"param_grid cannot vary {', '.join(invalid_names)}. Valid parameters are: "
                f"{', '.join(sorted(searchable_names))}."
            )
        validate_params(base_params | candidate, PARAMETER_CONSTRAINTS)


class GridTrainer:
    """Trains one network per candidate and fold, in as few native calls as memory allows.

    Each network equals the one that `PNNRanker.fit` trains on the fold's training rows with
    `SINGLE_NETWORK_PARAMS`. In particular, the feature encoding is fitted without the test rows.
    """

    def __init__(self, estimator: PNNRanker, candidates: list[dict[str, Any]]) -> None:
        self._estimator = clone(estimator)
        self._n_threads = get_thread_count(estimator.n_jobs)
        self._gpu_index = find_gpu(estimator.device)
        base_params = self._estimator.get_params()
        self._candidate_params = [base_params | candidate for candidate in candidates]
        self._candidates_by_encoding: dict[tuple[Any, ...], list[int]] = defaultdict(list)
        for index, params in enumerate(self._candidate_params):
            encoding_key = tuple(params[name] for name in _ENCODING_PARAMS)
            self._candidates_by_encoding[encoding_key].append(index)
        self._template_cache: dict[tuple[int, ...], tuple[tuple[NetworkTemplate, ...], int]] = {}

    def fit_predict(
        self, X: TableLike, y: TableLike, weights: FloatArray, splits: Sequence[Split]
    ) -> Iterator[GridResult]:
        """Train all networks, and yield their predicted positions for the test rows."""
        pending_tasks: list[GridTask] = []
        pending_bytes = 0
        for encoded_fold in self._encode_folds(X, y, weights, splits):
            for task, task_bytes in self._split_task(encoded_fold):
                if pending_tasks and pending_bytes + task_bytes > _MAX_CALL_BYTES:
                    yield from self._run_tasks(pending_tasks)
                    pending_tasks, pending_bytes = [], 0
                pending_tasks.append(task)
                pending_bytes += task_bytes
        yield from self._run_tasks(pending_tasks)

    def _encode_folds(
        self, X: TableLike, y: TableLike, weights: FloatArray, splits: Sequence[Split]
    ) -> Iterator[GridTask]:
        """Yield a task without templates for each fold and each distinct encoding."""
        jobs = list(product(range(len(splits)), self._candidates_by_encoding.values()))
        dataset_bytes = 8 * (math.prod(np.shape(X)) + math.prod(np.shape(y)))
        n_workers = max(min(self._n_threads, len(jobs), _MAX_ENCODING_BYTES // dataset_bytes), 1)

        def encode_fold(job: tuple[int, list[int]]) -> GridTask:
            fold_index, candidate_indices = job
            train, test = splits[fold_index]
            candidate_params = [self._candidate_params[i] for i in candidate_indices]
            model = copy.copy(self._estimator)
            for name in _ENCODING_PARAMS:
                # The deep copy prevents folds from sharing a RandomState instance.
                setattr(model, name, copy.deepcopy(candidate_params[0][name]))
            model.n_jobs = self._n_threads // n_workers
            model._check_parameters()
            data, training_values = validate_training_data(
                take_rows(X, train), take_rows(y, train), weights[train], model._check_columns
            )
            model._set_schemas(data)
            bin_counts = {params["n_bins"] for params in candidate_params}
            needs_bins = any(
                DEFAULT_CONFIG.n_bins if count == "auto" else count for count in bin_counts
            )
            trainer = model._initialize_trainer(data, keep_constant=False, binned=needs_bins)
            test_features, test_indices = _build_test_features(
                model._schema, training_values, data.ranked, take_rows(X, test)
            )
            return GridTask(
                fold_index=fold_index,
                candidate_indices=candidate_indices,
                test_indices=test_indices,
                seed=trainer.generate_seed(),
                data=trainer.encoded_data,
                rows=trainer.rows,
                encoding=trainer.encoding,
                test_features=test_features,
            )

        with ThreadPoolExecutor(n_workers) as pool:
            # Submit one job per worker at a time, so that encoded folds do not accumulate.
            for job_batch in batched(jobs, n_workers):
                yield from pool.map(encode_fold, job_batch)

    def _get_templates(self, task: GridTask) -> tuple[tuple[NetworkTemplate, ...], int]:
        """Return the template of each candidate in `task`, and the largest number of weights.

        The result is cached, because folds of equal shape have equal templates.
        """
        encoding, n_rows, n_labels = task.encoding, len(task.rows), task.data.targets.shape[1]
        # The ramp columns are the features that the network expands into piecewise linear bins.
        dimensions = encoding.n_inputs, len(encoding.ramp_columns), n_labels
        key = task.candidate_indices[0], n_rows, *dimensions
        if key not in self._template_cache:
            candidate_params = [
                resolve_label_count(self._candidate_params[i], n_labels)
                for i in task.candidate_indices
            ]
            configs = [
                resolve_config(DEFAULT_CONFIG, params, encoding, n_rows, n_labels)
                for params in candidate_params
            ]
            self._template_cache[key] = (
                tuple(config.make_template(*dimensions) for config in configs),
                max(config.count_weights(*dimensions) for config in configs),
            )
        return self._template_cache[key]

    def _split_task(self, task: GridTask) -> Iterator[tuple[GridTask, int]]:
        """Add templates to `task`, and yield it in chunks of candidates with their size in bytes.

        The networks of a chunk fit in `_MAX_CALL_BYTES`, unless a single network exceeds it.
        """
        templates, max_weight_count = self._get_templates(task)
        score_count = len(task.test_features) * task.data.targets.shape[1]
        bytes_per_network = 4 * max_weight_count + 8 * score_count  # float32 and float64.
        data_bytes = sum(array.nbytes for array in [task.test_features, *vars(task.data).values()])
        chunk_size = max(_MAX_CALL_BYTES // bytes_per_network, 1)
        for start in range(0, len(templates), chunk_size):
            chunk = slice(start, start + chunk_size)
            subtask = replace(
                task, candidate_indices=task.candidate_indices[chunk], templates=templates[chunk]
            )
            yield subtask, data_bytes + len(subtask.templates) * bytes_per_network

    def _run_tasks(self, tasks: list[GridTask]) -> Iterator[GridResult]:
        """Train the networks of `tasks` in one native call, and yield one result per task."""
        verbose = bool(self._estimator.verbose)
        total_rows = sum(
            len(task.rows) * template.settings.n_epochs
            for task in (tasks if verbose else [])
            for template in task.templates
        )
        with track_progress(verbose, total_rows, "search", "rows") as progress_callback:
            scores_by_task, diverged = _core.train_grid(
                tasks, self._n_threads, progress_callback, self._gpu_index
            )
        task_ends = np.cumsum([len(task.templates) for task in tasks])
        diverged_by_task = np.split(diverged, task_ends[:-1])
        for task, scores, task_diverged in zip(
            tasks, scores_by_task, diverged_by_task, strict=True
        ):
            # Sum the scores over the imputations of each test row. The mean has the same order.
            row_starts = np.flatnonzero(np.diff(task.test_indices, prepend=-1))
            if len(row_starts) < len(task.test_indices):
                scores = np.add.reduceat(scores, row_starts, axis=1)
            stacked_scores = scores.reshape(-1, scores.shape[2])
            positions = _core.strict_positions(stacked_scores, self._n_threads)
            yield GridResult(
                task.fold_index,
                task.candidate_indices,
                positions.reshape(scores.shape),
                task_diverged,
            )


def _build_test_features(
    schema: FeatureSchema, training_values: FloatArray, is_ranked: BoolArray, X_test: TableLike
) -> tuple[FloatArray, IntArray]:
    """Return the feature matrix of `X_test`, and the index in `X_test` of each of its rows.

    A row with missing values or unseen categories becomes one consecutive row per imputation. The
    imputer is fitted on the rows of `training_values` that `is_ranked` selects.
    """
    with suppress_warnings():
        values = schema.convert(X_test)
    indices = np.arange(len(values))
    if schema.may_need_imputation(values):
        imputer = schema.fit_imputer(training_values, is_ranked)
        is_unknown = schema.find_unknown(values, imputer)
        is_imputed = is_unknown.any(axis=1)
        imputed_values = imputer.impute(values[is_imputed], is_unknown[is_imputed])
        imputed_indices = np.tile(indices[is_imputed], len(imputer.rows))
        values = np.vstack([values[~is_imputed], imputed_values])
        indices = np.concatenate([indices[~is_imputed], imputed_indices])
        order = np.argsort(indices, kind="stable")
        values, indices = values[order], indices[order]
    return schema.expand(values), indices  # `expand` one-hot encodes the categories.
