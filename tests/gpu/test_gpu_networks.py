"""CPU/GPU parity tests of the ranking network's training and prediction.

A job trains one network, and a curve is its mean Spearman rho per epoch. A tile is a block of data
rows. A panel is a zero-padded block of hidden units in the weight array, and a shard is a range of
hidden units that one CUDA block trains.
"""

import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from data.network_problem import NetworkProblem, run_jobs
from data.random_params import sample_params
from gpu.tolerances import (
    CURVE_TOLERANCE,
    SCORE_TOLERANCE,
    TF32_TOLERANCE_FACTOR,
    assert_updates_close,
)
from labelrank import _core
from reference.network import get_panel_layout

GPU_INDEX = 0
# The GPU trains a network in TF32 if its two dense layers have at least this many weights.
MIN_TF32_WEIGHTS = 2**15


def run_jobs_on_gpu(jobs):
    return run_jobs(jobs, n_threads=2, gpu_index=GPU_INDEX)


def assert_training_matches_cpu(*jobs):
    cpu_results, gpu_results = run_jobs(jobs, n_threads=2), run_jobs_on_gpu(jobs)
    for job, expected, actual in zip(jobs, cpu_results, gpu_results, strict=True):
        assert_networks_close(job.network, expected.network, actual.network)
        assert_allclose(actual.training_curve, expected.training_curve, atol=CURVE_TOLERANCE)
        assert_allclose(actual.validation_curve, expected.validation_curve, atol=CURVE_TOLERANCE)
        assert actual.step_count == expected.step_count
        assert actual.has_diverged == expected.has_diverged


def assert_networks_close(initial, cpu_network, gpu_network):
    architecture, uses_adamw = initial.architecture, initial.settings.adaptive
    dense_weight_count = architecture.n_hidden * (architecture.n_inputs + architecture.n_labels)
    factor = TF32_TOLERANCE_FACTOR if dense_weight_count >= MIN_TF32_WEIGHTS else 1
    assert not np.array_equal(cpu_network.weights, initial.weights)
    assert_updates_close(
        initial.weights, cpu_network.weights, gpu_network.weights, uses_adamw, factor
    )
    assert_array_equal(get_padding_weights(gpu_network), 0)
    if initial.moments is not None:
        assert_updates_close(initial.moments, cpu_network.moments, gpu_network.moments, uses_adamw)


def get_padding_weights(network):
    """Return the weights of the columns of the last panel that belong to no hidden unit."""
    n_panels, _, panel_width = layout = get_panel_layout(network.architecture)
    last_panel = network.weights[: math.prod(layout)].reshape(layout)[-1]
    return last_panel[:, network.architecture.n_hidden - (n_panels - 1) * panel_width :]


def make_random_problem(seed, **candidates):
    """Sample a problem. Each keyword replaces the list of candidate values of one parameter."""
    default_candidates = {
        "n_rows": [17, 64, 65, 131],
        "n_features": [1, 3, 14],
        "n_labels": [3, 7, 32, 33, 70],
        "n_hidden": [2, 31, 32, 70],
        "n_bins": [0, 1, 5],
        "activation": ["pss", "ss", "sigmoid", "tanh", "relu"],
        "n_steps": [1, 2, 20],
        "loss": ["pairwise", "spearman", "staircase"],
        "optimizer": ["sgd", "adamw"],
        "batch_size": [7, 64, 100, 1000],
        "dropout": [0, 0.2],
        "weight_dropout": [0, 0, 0.3],
        "bias": [True, True, False],
        "straight_through": [False, False, True],
    }
    return NetworkProblem(seed, **sample_params(seed, **default_candidates | candidates))


def make_two_epoch_job(problem):
    return problem.make_job(validation_rows=range(3, len(problem.X)), n_epochs=2)


@pytest.mark.parametrize("seed", range(40))
def test_small_network_matches_cpu(seed):
    assert_training_matches_cpu(make_two_epoch_job(make_random_problem(seed)))


@pytest.mark.parametrize("seed", range(12))
def test_network_with_multiple_shards_matches_cpu(seed):
    # A tile of 64 rows with this many hidden units exceeds the shared memory of every device, so
    # the units are partitioned into shards.
    sizes = {"n_hidden": [450, 481], "n_rows": [65, 131, 300], "n_labels": [3, 7, 33]}
    problem = make_random_problem(seed, **sizes, batch_size=[100, 1000], n_bins=[0, 2])
    assert_training_matches_cpu(make_two_epoch_job(problem))


@pytest.mark.parametrize("seed", range(12))
def test_network_too_large_for_shards_matches_cpu(seed):
    # A tile of 64 rows with this many features exceeds the shared memory of every device.
    sizes = {"n_features": [920], "n_hidden": [2, 31], "n_rows": [65, 131], "n_bins": [0, 0, 1]}
    problem = make_random_problem(seed, **sizes, batch_size=[64, 1000])
    assert_training_matches_cpu(make_two_epoch_job(problem))


@pytest.mark.parametrize(("n_features", "n_hidden"), [(120, 280), (920, 40)])
def test_wide_network_in_tf32_matches_cpu(n_features, n_hidden):
    problem = NetworkProblem(0, n_features=n_features, n_hidden=n_hidden, n_bins=0, optimizer="sgd")
    assert_training_matches_cpu(make_two_epoch_job(problem))


EXTREME_PARAMS = {
    "smallest": {"n_rows": 2, "n_labels": 2, "n_hidden": 1, "n_features": 1},
    "one_row_per_batch": {"n_rows": 40, "batch_size": 1, "weight_dropout": 0.5},
    "large_lookup_tables": {"n_rows": 40, "n_features": 40, "n_bins": 40},
    "large_batch": {"n_rows": 1100, "n_labels": 34, "batch_size": 1100, "dropout": 0.2},
    "empty_micro_batch": {"n_rows": 513, "batch_size": 257, "weight_dropout": 0.2},
    "wide_batch": {
        "n_rows": 1100,
        "n_features": 920,
        "n_hidden": 3,
        "n_bins": 0,
        "batch_size": 1100,
    },
    "many_labels": {"n_rows": 9, "n_labels": 700},
}


@pytest.mark.parametrize("params", EXTREME_PARAMS.values(), ids=EXTREME_PARAMS)
def test_network_with_extreme_sizes_matches_cpu(params):
    assert_training_matches_cpu(make_two_epoch_job(NetworkProblem(0, optimizer="sgd", **params)))


def test_heterogeneous_jobs_in_one_call_match_cpu():
    narrow_problems = [
        make_random_problem(seed, n_rows=[17, 65], n_labels=[3, 7]) for seed in range(100, 120)
    ]
    wide_problems = [
        NetworkProblem(seed, n_rows=65, n_hidden=515 + seed, batch_size=65) for seed in range(11)
    ]
    assert_training_matches_cpu(*map(make_two_epoch_job, narrow_problems + wide_problems))
    assert_training_matches_cpu(*map(make_two_epoch_job, wide_problems[:2]))


@pytest.mark.parametrize("n_hidden", [9, 33])
def test_more_jobs_than_multiprocessors_match_cpu(n_hidden):
    # Several blocks then share a multiprocessor, with fewer threads per block.
    job = NetworkProblem(0, n_rows=40, n_hidden=n_hidden, dropout=0.2).make_job()
    jobs = [replace(job, network=replace(job.network, seed=seed)) for seed in range(450)]
    assert_training_matches_cpu(*jobs)


def test_training_resumed_from_optimizer_state_matches_cpu():
    job = NetworkProblem(0, dropout=0.2).make_job(keep_moments=True, anneal=False)
    (result,) = run_jobs([job])
    network = replace(result.network, n_steps=result.step_count)
    assert_training_matches_cpu(replace(job, network=network))


def test_training_resumed_from_later_epoch_matches_cpu():
    job = NetworkProblem(0, dropout=0.2).make_job(n_epochs=5)
    assert_training_matches_cpu(
        replace(job, network=replace(job.network, n_steps=6), first_epoch=3)
    )


def test_speculative_job_is_skipped():
    # A speculative job is optional work for idle CPU threads.
    job = replace(NetworkProblem(0).make_job(keep_moments=True), is_speculative=True)
    (result,) = run_jobs_on_gpu([job])
    assert len(result.training_curve) == 0
    assert_array_equal(result.network.weights, job.network.weights)


def test_training_over_multiple_launches_matches_cpu():
    # One kernel launch records the learning curves of far fewer than 700 epochs.
    problem = NetworkProblem(0, n_rows=9, n_hidden=3, n_bins=0, optimizer="sgd")
    assert_training_matches_cpu(problem.make_job(n_epochs=700))


def test_early_stop_and_divergence_do_not_stop_other_jobs():
    problem = NetworkProblem(0, optimizer="sgd", activation="relu")
    job_settings = [{"stop_at_rho": -1}, {"learning_rate": 1e20}, {}]
    results = run_jobs_on_gpu(
        [problem.make_job(n_epochs=5, **settings) for settings in job_settings]
    )
    assert [len(result.training_curve) for result in results] == [1, 1, 5]
    assert [result.has_diverged for result in results] == [False, True, False]


@pytest.mark.parametrize("n_hidden", [40, 515])
def test_training_stops_at_first_epoch_with_rho_of_one(n_hidden):
    problem = NetworkProblem(0, n_labels=3, n_hidden=n_hidden, n_bins=0)
    # The sign of feature 1 determines the ranking. Rows near that boundary are excluded.
    problem.data.targets[:] = np.where(problem.X[:, [1]] > 0, [1, 2, 3], [3, 2, 1])
    separable_rows = np.flatnonzero(abs(problem.X[:, 1]) > 0.1)
    job = problem.make_job(n_epochs=500, stop_at_rho=1, anneal=False)
    (result,) = run_jobs_on_gpu([replace(job, rows=separable_rows)])
    assert result.training_curve[-1] == 1
    assert result.training_curve[:-1].max() < 1


@pytest.mark.parametrize(("n_hidden", "megabytes"), [(5, 0.1), (450, 1.6)])
def test_memory_limit_does_not_change_results(n_hidden, megabytes, set_memory_limit):
    params = {"n_hidden": n_hidden, "n_bins": 0, "batch_size": 130, "weight_dropout": 0.1}
    problem = NetworkProblem(0, n_rows=40_000, n_features=6, **params)
    assert problem.data.inputs.nbytes > megabytes * 1e6
    train_rows = np.arange(0, 40_000, 100)
    jobs = [
        replace(problem.make_job(validation_rows=range(70), n_epochs=count), rows=train_rows)
        for count in (1, 2, 2)
    ]
    expected_results = run_jobs_on_gpu(jobs)
    set_memory_limit(megabytes)
    for actual, expected in zip(run_jobs_on_gpu(jobs), expected_results, strict=True):
        assert_array_equal(actual.network.weights, expected.network.weights)
        assert_array_equal(actual.training_curve, expected.training_curve)
        assert_array_equal(actual.validation_curve, expected.validation_curve)


@pytest.mark.parametrize("seed", range(12))
def test_ensemble_prediction_under_memory_limit_matches_cpu(seed, set_memory_limit):
    problem = make_random_problem(seed, n_hidden=[1, 33, 200], n_rows=[131, 700])
    ensemble = [
        replace(problem.network, score_factor=0.3),
        replace(problem.train_network(learning_rate=0.1), score_factor=0.7),
    ]
    X = np.asfortranarray(problem.X, np.float32) if seed % 2 else problem.X
    expected = _core.predict(problem.encoding, ensemble, X, 1)
    set_memory_limit(3 * problem.network.weights.nbytes / 1e6 + 0.05)
    for rows in slice(None), slice(1), slice(0):
        actual = _core.predict(problem.encoding, ensemble, X[rows], 2, GPU_INDEX)
        assert_allclose(actual, expected[rows], atol=SCORE_TOLERANCE)
