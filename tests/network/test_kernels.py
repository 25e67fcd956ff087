"""Tests of the native network kernels against the NumPy reference implementation.

test_instruction_sets.py reruns this file with each supported instruction set.
"""

from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from data.network_problem import NetworkProblem, run_jobs
from data.strategies import seeds
from labelrank import _core
from labelrank.metrics import spearman_rho
from labelrank.preprocessing._encoding import fit_encoding
from labelrank.rankings import from_scores
from reference import network as reference

pytestmark = pytest.mark.native

# The sizes lie on both sides of the native tile size (64 rows) and panel width (32 hidden units).
problem_params = st.fixed_dictionaries(
    {
        "n_rows": st.sampled_from([3, 17, 64, 65, 131]),
        "n_labels": st.sampled_from([2, 3, 7, 32]),
        "n_hidden": st.sampled_from([1, 31, 32, 70]),
        "n_bins": st.sampled_from([0, 1, 5]),
        "n_steps": st.sampled_from([1, 2, 20]),
        "activation": st.sampled_from(["pss", "ss", "sigmoid", "tanh", "relu"]),
    }
)


@given(seeds, problem_params)
def test_scores_match_reference(seed, params):
    problem = NetworkProblem(seed, **params)
    network = problem.network
    ensemble = [replace(network, score_factor=weight) for weight in (0.25, 0.75)]
    actual = _core.predict(problem.encoding, ensemble, problem.X, 1)
    expected = reference.compute_scores(
        network.architecture, problem.get_parameters(), problem.encoded
    )
    assert_allclose(actual, expected, atol=2e-4)


@pytest.mark.parametrize("loss", ["pairwise", "spearman", "staircase"])
@given(seeds, problem_params)
def test_gradient_matches_finite_differences(loss, seed, params):
    NetworkProblem(seed, loss=loss, **params).assert_gradient_matches_reference()


def test_straight_through_gradient_uses_mean_staircase_derivative():
    problem = NetworkProblem(0, loss="staircase", activation="ss", straight_through=True)
    hidden_staircase = problem.network.architecture.staircase
    recorded_inputs = []

    def record_input(staircase, x):
        recorded_inputs.append(x)
        return reference.evaluate_staircase(staircase, x)

    problem.compute_reference_loss(problem.get_parameters(), record_input)
    assert (abs(recorded_inputs[0]) > 3).any(), "some hidden units must be saturated"
    # Every evaluation of the loss calls the activation in the same order.
    linearization_points = cycle(recorded_inputs)

    def evaluate_linearized_staircase(staircase, x):
        x0 = next(linearization_points)
        step_offset = (x0 - staircase.first) / staircase.width
        is_saturated = (step_offset <= -1) | (step_offset >= staircase.n_steps)
        # Saturation blocks the gradient in the hidden layer, but not in the output layer.
        has_gradient = (staircase is not hidden_staircase) | ~is_saturated
        derivative = has_gradient * staircase.height / staircase.width
        return reference.evaluate_staircase(staircase, x0) + derivative * (x - x0)

    problem.assert_gradient_matches_reference(evaluate_linearized_staircase)


def test_gradient_of_sampled_label_pairs_averages_to_exact_gradient():
    # With more than 32 labels, each step uses only the pairs within random groups of labels.
    n_labels = 80
    problem = NetworkProblem(0, n_rows=20, n_labels=n_labels)
    loss_func, parameters = problem.compute_reference_loss, problem.get_parameters()
    exact_gradient = [
        reference.estimate_derivative(loss_func, parameters, "output_biases", direction, step=1e-6)
        for direction in np.eye(n_labels)
    ]
    sampled_gradients = []
    for seed in range(100):
        problem.network.seed = seed
        sampled_gradients.append(problem.compute_native_gradient().output_biases)
    assert np.corrcoef(np.mean(sampled_gradients, axis=0), exact_gradient)[0, 1] > 0.99


def test_adamw_update_matches_reference():
    learning_rate, weight_decay, beta1, beta2, epsilon = 0.01, 0.5, 0.9, 0.99, 1e-8
    problem = NetworkProblem(1, n_bins=0)
    settings = {"learning_rate": learning_rate, "weight_decay": weight_decay, "anneal": False}
    # With one batch per epoch, element i is the network after i + 1 steps.
    updated_networks = [
        problem.train_network(n_epochs=count, batch_size=len(problem.X), **settings)
        for count in (1, 2, 3)
    ]
    first_moment = second_moment = 0
    for step, updated_network in enumerate(updated_networks, start=1):
        gradient = problem.compute_native_gradient().output_weights
        first_moment = beta1 * first_moment + (1 - beta1) * gradient
        second_moment = beta2 * second_moment + (1 - beta2) * gradient**2
        corrected_scale = np.sqrt(1 - beta2**step) / (1 - beta1**step)
        update = corrected_scale * first_moment / (np.sqrt(second_moment) + epsilon)
        weights = problem.get_parameters().output_weights
        expected = weights * (1 - learning_rate * weight_decay) - learning_rate * update
        problem.network = updated_network
        assert_allclose(problem.get_parameters().output_weights, expected, atol=2e-5)


def test_weight_dropout_zeroes_gradient_of_dropped_weights():
    gradient = NetworkProblem(0, n_hidden=256).compute_native_gradient(weight_dropout=0.3)
    assert (gradient.output_weights == 0).mean() == pytest.approx(0.3, abs=0.06)


def test_unit_dropout_is_independent_between_rows():
    dropout, n_rows = 0.6, 3
    problem = NetworkProblem(0, n_rows=n_rows, n_hidden=2048, activation="tanh")
    gradient = problem.compute_native_gradient(dropout=dropout)
    is_dropped_in_all_rows = (gradient.output_weights == 0).all(axis=0)
    assert is_dropped_in_all_rows.mean() == pytest.approx(dropout**n_rows, abs=0.04)


def test_learning_curves_equal_spearman_rho():
    problem = NetworkProblem(0)
    (result,) = run_jobs([problem.make_job(validation_rows=range(30), learning_rate=0)])
    y_pred = from_scores(_core.predict(problem.encoding, [problem.network], problem.X, 1))
    for curve, rows in (result.training_curve, slice(None)), (result.validation_curve, slice(30)):
        expected = spearman_rho(
            problem.y[rows], y_pred[rows], sample_weight=problem.sample_weight[rows]
        )
        assert_allclose(curve, [expected], atol=1e-5)


def test_encoding_outputs_standardized_values_missing_flags_and_quantiles():
    X = np.column_stack([np.linspace(0, 1, 129) ** 2, np.full(129, 7.0), np.arange(129.0)])
    X[5, 1] = np.nan
    encoding = fit_encoding(X, np.arange(129), rng=None, n_threads=1)
    values = np.linspace(-0.5, 1.5, 21)
    X_new = np.column_stack([values, np.full(21, np.nan), np.full(21, np.nan)])
    # Feature 1 is constant apart from its missing value, so it contributes only a flag.
    constant, standardized_0, standardized_2, missing_flag_1, quantile_0, quantile_2 = _core.encode(
        encoding, X_new, 1
    ).T
    assert_allclose(standardized_0, (values - X[:, 0].mean()) / X[:, 0].std(), atol=1e-6)
    assert_allclose(quantile_0, np.interp(values, X[:, 0], np.linspace(0, 1, 129)), atol=1e-6)
    assert_array_equal(constant, 1)
    assert_array_equal(missing_flag_1, 1)
    # A missing value is encoded as the mean and the median.
    assert_array_equal(standardized_2, 0)
    assert_array_equal(quantile_2, 0.5)
