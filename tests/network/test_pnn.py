"""Accuracy, reproducibility, incremental training and parameter validation of `PNNRanker`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from labelrank import ConsensusRanker, PNNRanker
from labelrank.datasets import drop_labels, load_example, make_label_ranking
from labelrank.rankings import from_scores

X_ALL, Y_ALL = make_label_ranking(900, 4, 5, random_state=0)
X_TRAIN, Y_TRAIN = X_ALL[:400], Y_ALL[:400]
X_TEST, Y_TEST = X_ALL[400:], Y_ALL[400:]
# Disables the hyperparameter search.
SINGLE_NETWORK_PARAMS = {"n_networks": 1, "early_stopping": False, "random_state": 0}

# Changes of scale, dtype and memory layout that preserve the information in the features.
FEATURE_TRANSFORMS = {
    "constant_column": lambda X: np.column_stack([X, np.full(len(X), 3.0)]),
    "large_offset": lambda X: X + 1e12,
    "small_scale": lambda X: X * 1e-200,
    "large_scale": lambda X: X * 1e200,
    "float32": lambda X: X.astype(np.float32),
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "big_endian": lambda X: X.astype(">f8"),
    "numeric_strings": lambda X: pd.DataFrame(X).astype(str),
    "fortran_order": np.asfortranarray,
    "read_only": lambda X: np.broadcast_to(X, X.shape),
}


@pytest.fixture(scope="module")
def default_model():
    return PNNRanker(random_state=0).fit(X_TRAIN, Y_TRAIN)


def compute_test_tau(model):
    return model.score(X_TEST, Y_TEST)


def test_default_model_outperforms_consensus(default_model):
    assert compute_test_tau(default_model) > 0.88
    assert compute_test_tau(ConsensusRanker().fit(X_TRAIN, Y_TRAIN)) < 0.6


def test_learning_curves_increase(default_model):
    assert default_model.history_[-1] > max(default_model.history_[0], 0.9)
    assert default_model.validation_history_[-1] > default_model.validation_history_[0]


def test_search_results_describe_ensemble(default_model):
    results = default_model.search_results_
    assert results["n_networks"].sum() == len(default_model.networks_) == 8
    assert results["tau"].is_monotonic_decreasing
    assert results["part"].sum() == pytest.approx(1)
    assert_array_equal(results["part"] > 0, results["n_networks"] > 0)


def test_search_results_column_names_are_stable(default_model):
    # Most columns come from the fields of an internal dataclass, but their names are public.
    assert list(default_model.search_results_) == [
        *("tau", "part", "n_networks", "n_hidden", "n_bins", "activation", "n_steps", "sharpness"),
        *("loss", "optimizer", "learning_rate", "batch_size", "max_epochs", "weight_decay"),
        *("dropout", "weight_dropout", "boundary", "bias", "init_range", "straight_through"),
        *("stop_at_rho", "discount", "ramp_gain", "input_gain", "n_places"),
    ]


@pytest.mark.parametrize("loss", ["pairwise", "spearman", "staircase"])
@pytest.mark.parametrize("activation", ["pss", "ss", "sigmoid", "tanh", "relu"])
def test_fit_learns_with_each_loss_and_activation(loss, activation):
    model = PNNRanker(loss=loss, activation=activation, **SINGLE_NETWORK_PARAMS)
    assert compute_test_tau(model.fit(X_TRAIN, Y_TRAIN)) > 0.75


@pytest.mark.parametrize(
    "y", [drop_labels(Y_TRAIN, 0.5, 0), np.minimum(Y_TRAIN, 3)], ids=["incomplete", "tied"]
)
def test_fit_learns_from_incomplete_and_tied_rankings(y):
    assert compute_test_tau(PNNRanker(random_state=0).fit(X_TRAIN, y)) > 0.75


def test_fit_learns_1000_labels():
    X, y = make_label_ranking(300, 3, 1000, random_state=0)
    model = PNNRanker(32, max_epochs=30, **SINGLE_NETWORK_PARAMS).fit(X[:250], y[:250])
    assert model.score(X[250:], y[250:]) > 0.8


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_fit_is_independent_of_n_jobs(default_model, n_jobs):
    model = PNNRanker(random_state=0, n_jobs=n_jobs).fit(X_TRAIN, Y_TRAIN)
    assert_array_equal(model.predict_pairwise(X_TRAIN), default_model.predict_pairwise(X_TRAIN))


def test_fit_depends_on_random_state(default_model):
    scores = PNNRanker(random_state=1).fit(X_TRAIN, Y_TRAIN).decision_function(X_TRAIN)
    assert not np.allclose(scores, default_model.decision_function(X_TRAIN))


def test_scores_are_independent_of_prediction_batch_size(default_model):
    X = X_TRAIN[:7]
    expected = [default_model.decision_function(row[None])[0] for row in X]
    actual = default_model.decision_function(np.tile(X, (3000, 1)))[-len(X) :]
    assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("transform", FEATURE_TRANSFORMS.values(), ids=FEATURE_TRANSFORMS)
def test_tau_is_invariant_to_feature_representation(default_model, transform):
    model = PNNRanker(random_state=0).fit(transform(X_TRAIN), Y_TRAIN)
    actual = model.score(transform(X_TEST), Y_TEST)
    assert actual == pytest.approx(compute_test_tau(default_model), abs=0.01)


def test_fit_is_robust_to_rows_sorted_by_ranking(default_model):
    order = np.lexsort(Y_TRAIN.T)
    model = PNNRanker(random_state=0).fit(X_TRAIN[order], Y_TRAIN[order])
    assert compute_test_tau(model) > compute_test_tau(default_model) - 0.015


def test_fit_is_robust_to_feature_outlier(default_model):
    X = X_TRAIN.copy()
    X[0, 0] = 1e30
    model = PNNRanker(random_state=0).fit(X, Y_TRAIN)
    assert compute_test_tau(model) > compute_test_tau(default_model) - 0.015


def test_fit_learns_from_categories_dates_and_missing_values():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "solvent": rng.choice(["water", "ethanol", None], 300),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 60, 300), "D"),
            "dose": pd.array(rng.choice([1, None], 300), dtype="Int64"),
        }
    )
    # Each of the first three labels precedes the fourth if its column's condition is true.
    conditions = np.column_stack([X.solvent == "water", X.day.dt.month == 1, X.dose.isna()])
    y = from_scores(np.column_stack([conditions, np.full(300, 0.5)]))
    model = PNNRanker(random_state=0).fit(X, y)
    positions = model.predict(X)
    assert ((positions[:, :3] < positions[:, 3:]) == conditions).mean() > 0.99

    # The prediction for an unseen category is an average over the categories seen in fit.
    with pytest.warns(UserWarning, match="'solvent' has an unseen category in 300 rows: 'oil'"):
        probabilities = model.predict_pairwise(X.assign(solvent="oil"))
    assert probabilities[:, 0, 3].mean() == pytest.approx(conditions[:, 0].mean(), abs=0.1)


def test_pair_probabilities_are_calibrated():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 3))
    # With Gumbel noise, label i precedes label j with probability expit(X[:, i] - X[:, j]).
    y = from_scores(X + rng.gumbel(size=X.shape))
    model = PNNRanker(random_state=0).fit(X[:4000], y[:4000])
    expected = expit(X[4000:, 0] - X[4000:, 1])
    actual = model.predict_pairwise(X[4000:])[:, 0, 1]
    assert abs(actual - expected).mean() < 0.03


def test_pair_probabilities_are_near_half_for_random_rankings():
    y = from_scores(np.random.default_rng(0).random(Y_TRAIN.shape))
    model = PNNRanker(random_state=0).fit(X_TRAIN, y)
    assert abs(model.predict_pairwise(X_TEST) - 0.5).mean() < 0.04


def test_single_network_trains_for_max_epochs():
    model = PNNRanker(16, batch_size=50, max_epochs=7, **SINGLE_NETWORK_PARAMS)
    (network,) = model.fit(X_TRAIN, Y_TRAIN).networks_
    assert len(model.history_) == 7
    assert network.n_steps == 7 * len(X_TRAIN) // 50
    assert network.architecture.n_hidden == 16


def test_paper_network_requires_straight_through_gradients():
    X, y = load_example("wine")
    model = PNNRanker.paper(random_state=0).fit(X, y)
    exact_gradient_model = PNNRanker.paper(random_state=0, straight_through=False).fit(X, y)
    assert model.score(X, y) > 0.8 > exact_gradient_model.score(X, y)
    # The paper's batch size is 1, so each row takes one optimizer step per epoch.
    assert model.networks_[0].n_steps == len(X) * len(model.history_)


def test_paper_network_stops_when_rho_reaches_1():
    X, y = [[0], [1]], [[1, 2, 3], [3, 2, 1]]
    model = PNNRanker.paper(weight_dropout=0, random_state=0).fit(X, y)
    assert len(model.history_) < model.max_epochs
    assert model.history_[-1] == 1


def test_partial_fit_learns_from_batches():
    model = PNNRanker(random_state=0)
    batches = np.split(np.arange(len(X_TRAIN)), 4)
    for rows in batches * 50:
        model.partial_fit(X_TRAIN[rows], Y_TRAIN[rows])
    assert compute_test_tau(model) > 0.85
    assert len(model.history_) == 200


def test_partial_fit_updates_fitted_model():
    model = PNNRanker(random_state=0).fit(X_TRAIN, Y_TRAIN)
    initial_scores, initial_tau = model.decision_function(X_TRAIN), compute_test_tau(model)
    model.partial_fit(X_TRAIN[:100], Y_TRAIN[:100])
    assert not np.allclose(model.decision_function(X_TRAIN), initial_scores)
    assert compute_test_tau(model) > initial_tau - 0.01
    with pytest.raises(ValueError, match="learning_rate must be"):
        model.set_params(learning_rate=-1).partial_fit(X_TRAIN, Y_TRAIN)


@pytest.mark.parametrize(
    ("first_method", "learning_rate", "expected"),
    [("fit", "auto", 0.001), ("partial_fit", "auto", 0.01), ("fit", 0.02, 0.02)],
)
def test_partial_fit_uses_documented_learning_rate(first_method, learning_rate, expected):
    model = PNNRanker(max_epochs=1, learning_rate=learning_rate, **SINGLE_NETWORK_PARAMS)
    getattr(model, first_method)(X_TRAIN, Y_TRAIN)
    for _ in range(2):
        (network,) = model.partial_fit(X_TRAIN, Y_TRAIN).networks_
        assert network.settings.learning_rate == expected


def test_progress_bar_is_shown_only_if_verbose(capsys):
    PNNRanker(**SINGLE_NETWORK_PARAMS).fit(X_TRAIN, Y_TRAIN)
    assert capsys.readouterr() == ("", "")
    PNNRanker(verbose=True, **SINGLE_NETWORK_PARAMS).fit(X_TRAIN, Y_TRAIN)
    assert "100%" in capsys.readouterr().err


def test_probabilities_are_finite_at_maximum_sharpness():
    model = PNNRanker(sharpness=1e9, **SINGLE_NETWORK_PARAMS).fit(X_TRAIN, Y_TRAIN)
    assert np.isfinite(model.predict_pairwise([[1e30, -1e30, 0, 0]])).all()


@pytest.mark.parametrize(
    ("params", "expected_message"),
    [
        ({"learning_rate": 1e3}, "diverged with learning_rate=1000 "),
        (
            {"learning_rate": 1e30, "optimizer": "sgd", "activation": "relu"},
            r"diverged with learning_rate=1e\+30 ",
        ),
        ({"learning_rate": -1}, "learning_rate must be"),
        ({"n_hidden": 0}, "n_hidden must be"),
        ({"dropout": 1}, "dropout must be"),
        ({"activation": "gelu"}, "activation must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"n_hidden": 65_536, "n_bins": 1024}, "n_hidden=65,536 .* the limit is 50,000,000"),
        ({"device": "gpu"}, "device must be"),
    ],
)
def test_fit_error_names_invalid_parameter(params, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        PNNRanker(random_state=0, **params).fit(X_TRAIN, Y_TRAIN)
