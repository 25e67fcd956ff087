"""The nearest-neighbor ranker IBLRanker: search, neighbor count selection and metric learning."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from sklearn.preprocessing import minmax_scale, scale

from labelrank import IBLRanker
from labelrank.aggregate import kemeny
from labelrank.datasets import make_label_ranking
from labelrank.neighbors._metric_learning import _compute_loss_and_gradient

pytestmark = pytest.mark.native


# The search uses a k-d tree for 4 features, and brute force for 30.
@pytest.mark.parametrize("n_features", [4, 30])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_predictions_aggregate_exact_nearest_neighbors(metric, n_features):
    X, Y = make_label_ranking(600, n_features, 3, random_state=0)
    points = minmax_scale(X, (-1, 1)) if metric == "cosine" else scale(X)
    distances = cdist(points, points, metric.replace("manhattan", "cityblock"))
    neighbors = np.argsort(distances, axis=1)[:, :5]
    model = IBLRanker(5, metric=metric, weights="uniform", random_state=0).fit(X, Y)

    # Each order of a label pair has a pseudo-count of 0.1.
    win_counts = (Y[neighbors, 0] < Y[neighbors, 1]).sum(axis=1)
    assert_allclose(model.predict_pairwise(X)[:, 0, 1], (win_counts + 0.1) / 5.2)
    expected = np.array([kemeny(Y[rows]) for rows in neighbors])
    # A few neighborhoods have several optimal rankings.
    assert (model.predict(X) == expected).all(axis=1).mean() > 0.97


def test_selected_neighbor_count_grows_with_noise():
    clean_model, noisy_model = (
        IBLRanker(random_state=0).fit(*make_label_ranking(1000, 2, 5, noise=noise, random_state=0))
        for noise in (0, 2)
    )
    assert clean_model.n_neighbors_ < noisy_model.n_neighbors_


def test_learned_metric_downweights_irrelevant_features():
    X, Y = make_label_ranking(900, 2, 5, random_state=0)
    X = np.c_[X, np.random.default_rng(0).standard_normal((900, 12))]
    learned_model, euclidean_model = (
        IBLRanker(metric=metric, random_state=0).fit(X[:600], Y[:600])
        for metric in ("auto", "euclidean")
    )
    feature_weights = learned_model.space_.weights
    assert feature_weights[:2].min() > 3 * feature_weights[2:].max()
    assert learned_model.score(X[600:], Y[600:]) > euclidean_model.score(X[600:], Y[600:]) + 0.1


def test_metric_learning_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    n_queries, n_neighbors, n_pairs, n_features = 7, 5, 3, 4
    shape = n_queries, n_neighbors, n_pairs
    outcomes, targets = rng.integers(-1, 2, shape), rng.integers(-1, 2, (n_queries, n_pairs))
    neighbor_weights = rng.random(shape) * (rng.random(shape) < 0.7)
    arrays = {
        "squared_differences": rng.random((n_queries, n_neighbors, n_features)),
        "neighbor_outcomes": outcomes * neighbor_weights,
        "neighbor_weights": neighbor_weights,
        "targets": targets,
        "target_weights": rng.random(targets.shape),
    }
    log_weights = rng.random(n_features)
    expected = approx_fprime(log_weights, lambda x: _compute_loss_and_gradient(x, **arrays)[0])
    _, actual = _compute_loss_and_gradient(log_weights, **arrays)
    assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "value"), [("n_neighbors", 0), ("model", "borda"), ("metric", "l3"), ("weights", None)]
)
def test_invalid_parameter_is_named_in_error(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        IBLRanker(**{name: value}).fit(*make_label_ranking(20, random_state=0))
