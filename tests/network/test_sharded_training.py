"""Tests of sharded and speculative network training.

A shard is a range of one network's hidden units that a thread processes. A speculative job runs on
otherwise idle threads, and stops when the required jobs of the same call have finished.
"""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from data.network_problem import NetworkProblem, run_jobs
from data.random_params import sample_params
from labelrank import PNNRanker, _core
from labelrank.datasets import make_label_ranking
from reference.network import PANEL_WIDTH

pytestmark = pytest.mark.native


def assert_equal_results(actual, expected):
    assert_array_equal(actual.network.weights, expected.network.weights)
    assert_array_equal(actual.network.moments, expected.network.moments)
    assert_array_equal(actual.training_curve, expected.training_curve)
    assert_array_equal(actual.validation_curve, expected.validation_curve)
    assert actual.step_count == expected.step_count
    assert actual.has_diverged == expected.has_diverged


def make_resumable_job(problem, **settings):
    return problem.make_job(range(5, len(problem.X)), keep_moments=True, **settings)


@pytest.mark.parametrize("seed", range(12))
def test_result_is_independent_of_thread_count(seed):
    params = sample_params(
        seed,
        n_rows=[257, 513, 700],
        n_labels=[3, 10, 40],
        n_hidden=[64, 100, 290],
        n_bins=[0, 6],
        batch_size=[128, 257, 700],
        loss=["pairwise", "spearman", "staircase"],
        dropout=[0, 0.2],
        weight_dropout=[0, 0.3],
    )
    problem = NetworkProblem(seed, n_features=12, **params)
    jobs = [make_resumable_job(problem, n_epochs=count) for count in (6, 2)]
    expected_results = run_jobs(jobs, n_threads=1)
    for n_threads in 2, 3, 8:
        for actual, expected in zip(run_jobs(jobs, n_threads), expected_results, strict=True):
            assert_equal_results(actual, expected)


def test_gradient_over_shards_and_micro_batches_matches_finite_differences():
    NetworkProblem(0, n_rows=300, n_features=6, n_hidden=130).assert_gradient_matches_reference()


def test_divergence_in_last_shard_stops_job():
    problem = NetworkProblem(0, n_rows=300, n_hidden=128, n_bins=0, batch_size=300)
    job = make_resumable_job(problem, n_epochs=5, learning_rate=0)
    # The last output weight of the last hidden unit precedes the PANEL_WIDTH padded output biases.
    job.network.weights[-PANEL_WIDTH - 1] = 1e5
    (result,) = run_jobs([job], n_threads=4)
    assert result.has_diverged
    assert len(result.training_curve) == 1


def test_speculative_job_stops_at_epoch_boundary_and_resumes_exactly():
    problem = NetworkProblem(0, n_rows=300, n_hidden=96, batch_size=100, dropout=0.2)
    steps_per_epoch = 3
    job = make_resumable_job(problem, n_epochs=60)
    (expected,) = run_jobs([job], n_threads=1)

    required_job = make_resumable_job(problem, n_epochs=20)
    _, interrupted = run_jobs([required_job, replace(job, is_speculative=True)], n_threads=5)
    completed_epochs = len(interrupted.training_curve)
    assert interrupted.step_count == steps_per_epoch * completed_epochs

    network = replace(interrupted.network, n_steps=interrupted.step_count)
    (resumed,) = run_jobs(
        [replace(job, network=network, first_epoch=completed_epochs)], n_threads=2
    )
    assert_array_equal(resumed.network.weights, expected.network.weights)
    assert_array_equal(
        np.concatenate([interrupted.training_curve, resumed.training_curve]),
        expected.training_curve,
    )


def test_speculative_job_does_not_delay_required_job():
    problem = NetworkProblem(0)
    required_job = make_resumable_job(problem, n_epochs=30)
    speculative_job = replace(make_resumable_job(problem, n_epochs=10**9), is_speculative=True)
    required_result, _ = run_jobs([required_job, speculative_job], n_threads=4)
    assert len(required_result.training_curve) == 30


@pytest.mark.parametrize("n_rows", [150, 7500], ids=["five_folds", "one_fold"])
def test_search_resumes_speculative_jobs_without_changing_model(n_rows, monkeypatch):
    X, y = make_label_ranking(n_rows, 4, 4, random_state=0)
    model = PNNRanker(32, max_epochs=8, random_state=0)
    expected = clone(model).set_params(n_jobs=1).fit(X, y)
    native_train, resumed_job_counts = _core.train, []

    def complete_speculative_jobs(jobs, *args):
        resumed_job_counts.append(sum(job.first_epoch > 0 for job in jobs))
        return native_train([replace(job, is_speculative=False) for job in jobs], *args)

    actual_models = [clone(model).set_params(n_jobs=64).fit(X, y)]
    # The progress of a speculative job depends on timing, so the second fit forces completion.
    monkeypatch.setattr(_core, "train", complete_speculative_jobs)
    actual_models.append(clone(model).set_params(n_jobs=64).fit(X, y))
    assert resumed_job_counts[-1] > 0
    for actual in actual_models:
        assert_array_equal(actual.decision_function(X), expected.decision_function(X))
        assert_array_equal(actual.history_, expected.history_)
        assert_array_equal(actual.validation_history_, expected.validation_history_)
        assert all(network.moments is None for network in actual.networks_)
