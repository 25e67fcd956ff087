"""Scheduling of the training runs of a search, with speculative execution on idle threads.

A run trains one network for the hyperparameter search, on one fold or on all ranked rows: those
with at least two known labels and a positive weight. A stage is a set of runs that train in
parallel. A speculative run starts before its stage, and is resumed if that stage requests it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from labelrank.network._config import NetworkConfig
from labelrank.network._records import Job, Network
from labelrank.network._trainer import (
    NO_VALIDATION_ROWS,
    NetworkTrainer,
    TrainingResult,
    make_zero_moments,
)
from labelrank.utils._splits import Split

# The validation curve is computed after each epoch, on at most this many test rows of a fold.
_MAX_VALIDATION_CURVE_ROWS = 512


@dataclass(frozen=True)
class RunSpec:
    """The inputs that determine a trained network, regardless of scheduling and thread count."""

    config: NetworkConfig
    seed: int
    fold_index: int | None = None  # The held-out fold. None trains on all ranked rows.


@dataclass(frozen=True)
class Run:
    """A training job, and its learning curves over all completed epochs."""

    job: Job
    result: TrainingResult

    @property
    def network(self) -> Network:
        return self.job.network

    def append_result(self, result: TrainingResult) -> Self:
        """Return a copy that includes the epochs of `result`, and whose job resumes after them."""
        training_rho = np.concatenate([self.result.training_rho, result.training_rho])
        validation_rho = np.concatenate([self.result.validation_rho, result.validation_rho])
        job = replace(self.job, first_epoch=len(training_rho))
        return type(self)(job, TrainingResult(training_rho, validation_rho, result.has_diverged))


class RunScheduler:
    """Executes the runs of a search stage by stage.

    If a stage has fewer runs than CPU threads, the idle threads start runs that the next stage is
    expected to request. This reduces the wall time and does not change any trained network.
    """

    def __init__(self, trainer: NetworkTrainer, splits: list[Split]) -> None:
        self._trainer = trainer
        self._fold_rows = [(train, test[:_MAX_VALIDATION_CURVE_ROWS]) for train, test in splits]
        self._resumable_runs: dict[RunSpec, Run] = {}

    def run_stage(
        self, specs: list[RunSpec], description: str, speculative_specs: Sequence[RunSpec] = ()
    ) -> list[Run]:
        """Return a completed run for each of `specs`. `description` labels the progress bar.

        Idle threads start `speculative_specs` in order. The next call resumes those that it
        requests, and discards the others.
        """
        trainer = self._trainer
        resumable_runs, self._resumable_runs = self._resumable_runs, {}
        runs = [resumable_runs.get(spec) or self._create_run(spec) for spec in specs]
        idle_threads = max(trainer.n_threads - len(specs), 0) if trainer.gpu_index is None else 0
        # A run that stopped early because its training rho reached stop_at_rho is indistinguishable
        # from one that was preempted, so resuming it would train for too many epochs.
        eligible_specs = [spec for spec in speculative_specs if spec.config.stop_at_rho is None]
        started_specs = eligible_specs[:idle_threads]
        runs += [self._create_run(spec, is_speculative=True) for spec in started_specs]

        results = trainer.run_jobs([run.job for run in runs], description)
        runs = [run.append_result(result) for run, result in zip(runs, results, strict=True)]
        completed_runs, speculative_runs = runs[: len(specs)], runs[len(specs) :]
        for spec, run in zip(started_specs, speculative_runs, strict=True):
            if not run.result.has_diverged:
                job = replace(run.job, is_speculative=False)
                self._resumable_runs[spec] = replace(run, job=job)
        # Only resumed runs have moments. Discard them so that the model is the same either way.
        for run in completed_runs:
            run.network.moments = None
        return completed_runs

    def _create_run(self, spec: RunSpec, *, is_speculative: bool = False) -> Run:
        trainer = self._trainer
        network = trainer.create_network(spec.config, spec.seed)
        if is_speculative:
            network.moments = make_zero_moments(network)
        if spec.fold_index is None:
            rows, validation_rows = trainer.rows, NO_VALIDATION_ROWS
        else:
            rows, validation_rows = self._fold_rows[spec.fold_index]
        job = Job(
            network, trainer.encoded_data, rows, validation_rows, is_speculative=is_speculative
        )
        empty_curve = np.empty(0, dtype=np.float32)
        return Run(job, TrainingResult(empty_curve, empty_curve, has_diverged=False))
