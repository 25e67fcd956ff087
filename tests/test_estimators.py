"""Tests of the behavior that all rankers have in common.

`Y` holds one position per label: 1 is best, equal values are tied and NaN is unknown.
"""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from labelrank import (
    AutoRanker,
    ConformalRanker,
    ConsensusRanker,
    ForestRanker,
    IBLRanker,
    IGDTRanker,
    LabelwiseRanker,
    LinearRanker,
    MMDTRanker,
    PairwiseRanker,
    PNNRanker,
    SelfTrainingRanker,
)
from labelrank.datasets import load_example, make_label_ranking
from labelrank.metrics import kendall_tau
from labelrank.rankings import from_scores, to_orderings

X, Y = make_label_ranking(60, 3, 4, random_state=0)


FEATURE_BASED_RANKERS = {
    "pnn": PNNRanker(random_state=0),
    "ibl": IBLRanker(random_state=0),
    "plackett_luce": IBLRanker(model="plackett_luce", random_state=0),
    "mmdt": MMDTRanker(random_state=0),
    "igdt": IGDTRanker(random_state=0),
    "forest": ForestRanker(random_state=0),
    "auto": AutoRanker(random_state=0),
    "conformal": ConformalRanker(ForestRanker(50), random_state=0),
    "linear": LinearRanker(random_state=0),
    "pairwise": PairwiseRanker(LogisticRegression(alpha=0.1), random_state=0),
    "labelwise": LabelwiseRanker(Ridge(), random_state=0),
    "self_training": SelfTrainingRanker(ForestRanker(20), random_state=0),
}


@pytest.fixture(params=["consensus", *FEATURE_BASED_RANKERS])
def model(request):
    """Return each ranker, unfitted."""
    return clone(FEATURE_BASED_RANKERS.get(request.param, ConsensusRanker()))


@pytest.fixture(params=[name for name in FEATURE_BASED_RANKERS if name != "pnn"])
def feature_based_model(request):
    """Return each ranker that uses the features, except PNNRanker, which has separate tests."""
    return clone(FEATURE_BASED_RANKERS[request.param])


def test_prediction_methods_are_consistent(model):
    model.fit(X, Y)
    positions, probabilities = model.predict(X), model.predict_pairwise(X)
    assert positions.dtype.kind == "i"
    assert_array_equal(positions, from_scores(model.decision_function(X)))
    assert model.predict_orderings(X) == to_orderings(positions)
    assert model.score(X, Y) == kendall_tau(Y, positions)
    assert_allclose(probabilities + probabilities.transpose(0, 2, 1), 1)
    assert probabilities[positions[:, :, None] < positions[:, None, :]].mean() > 0.55
    assert model.predict_pairwise(X[:0]).shape == (0, 4, 4)
    assert model.predict(X[:0]).shape == (0, 4)


def test_frame_columns_are_matched_by_name(model):
    X, Y = (frame[::-2] for frame in load_example("iris"))
    predicted = model.fit(X, Y).predict(X.iloc[:, ::-1].assign(extra=1))
    assert predicted.equals(model.predict(X))
    assert predicted.index.equals(X.index)
    assert list(predicted) == list(model.labels_) == list(Y)
    assert model.score(X, Y.iloc[:, ::-1]) == model.score(X, Y)
    with pytest.raises(ValueError, match="X lacks 'sepal length"):
        model.predict(X.iloc[:, 1:])
    with pytest.raises(ValueError, match="different indexes"):
        model.fit(X, Y[::-1])


def test_grid_search_and_pickle_support_unknown_labels(model):
    Y_incomplete = Y.copy()
    Y_incomplete[7, 2] = nan
    search = GridSearchCV(make_pipeline(StandardScaler(), model), {}, cv=3).fit(X, Y_incomplete)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


def test_fit_depends_only_on_order_within_row(model):
    nonconsecutive_positions = [[nan, 2, 1, 4, 5], [1, 1, 3, 4, 4]] * 30
    dense_positions = [[nan, 2, 1, 3, 4], [1, 1, 2, 3, 3]] * 30
    expected = clone(model).fit(X, dense_positions).decision_function(X)
    assert_array_equal(model.fit(X, nonconsecutive_positions).decision_function(X), expected)


def test_fit_ignores_zero_weight_rows_and_few_unlabeled_rows(model):
    expected = model.fit(X, Y).decision_function(X)
    # Append 20 unlabeled rows, and 40 rows with reversed rankings and weight 0.
    X_extended = np.vstack([X, 5 * X])
    Y_extended = np.vstack([Y, np.full((20, 4), nan), 5 - Y[:40]])
    model.fit(X_extended, Y_extended, sample_weight=[1] * 80 + [0] * 40)
    assert_array_equal(model.decision_function(X), expected)


@pytest.mark.parametrize(
    "rankings", [[[1, 2, nan], [nan, 1, 2]], [[1, 2, 3]] * 10, [[1, 2, 3]] * 2, [[1, 2, 3]]]
)
def test_ranker_fits_very_small_training_set(model, rankings):
    features = X[: len(rankings)]
    assert_array_equal(model.fit(features, rankings).predict(features), [[1, 2, 3]] * len(rankings))
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize(
    ("rankings", "weights"),
    [([[1, 2]] * 7 + [[2, 1]] * 3, None), ([[1, 2]] * 20 + [[2, 1]] * 20, [7] * 20 + [3] * 20)],
)
def test_pair_probability_equals_weighted_frequency(model, rankings, weights):
    model.fit(np.ones((len(rankings), 2)), rankings, weights)
    assert model.predict_pairwise([[1, 1]])[0, 0, 1] == pytest.approx(0.7, abs=0.04)


def test_fit_warns_about_never_ranked_label(model):
    with pytest.warns(UserWarning, match="No training row ranks 'e'"):
        model.fit(X, pd.DataFrame(Y, columns=list("abcd")).assign(e=nan))
    assert (np.sort(model.predict(X), axis=1) == [1, 2, 3, 4, 5]).all()


@pytest.mark.parametrize(
    ("ranking", "message"),
    [
        ([0, 1, 2], "from_scores"),
        ([1, 2, -1], "from_positions"),
        ([87, 12, 40], "from_scores"),
        ([1.2, 2, 3], "from_scores"),
        ([3, 3, 2], "looks like ratings"),
        ([1, np.inf, 2], "has inf"),
        ([1, nan, nan], "no row of y has two known labels"),
        ([1, 1, 1], "ties all its labels"),
        ("a>b>c", "from_orderings"),
        (1, "at least two labels"),
    ],
)
def test_fit_rejects_invalid_rankings(model, ranking, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, [ranking] * len(X))


@pytest.mark.parametrize(
    ("features", "weights", "message"),
    [
        (X[:, 0], None, "reshape"),
        (X[1:], None, "59 rows and y has 60"),
        (X[:, :0], None, "no columns"),
        (X.astype(str), None, "table of numbers"),
        (X + 1j, None, "table of numbers"),
        (X + np.array([0, np.inf, 0]), None, "Column 1 of X is infinite"),
        (pd.DataFrame({"ph": X[:, 0], "dose": -np.inf}), None, "'dose' of X is infinite"),
        (pd.DataFrame({"tags": [["a"]] * 60}), None, "one value in each cell"),
        (pd.DataFrame({"ph": ["?", *X[1:, 0]]}), None, "'ph' of X must hold numbers"),
        (X, [1], "one number for each of the 60 rows"),
        (X, [-1] * 60, "non-negative"),
    ],
)
def test_fit_rejects_invalid_input_and_keeps_previous_state(model, features, weights, message):
    expected = model.fit(X, Y).predict(X)
    with pytest.raises(ValueError, match=message):
        model.fit(features, Y, weights)
    assert_array_equal(model.predict(X), expected)


def test_predict_rejects_unfitted_model_and_wrong_feature_count(model):
    with pytest.raises(NotFittedError):
        model.predict(X)
    with pytest.raises(ValueError, match="X has 2 features, but the model was fitted on 3"):
        model.fit(X, Y).predict(X[:, :2])


X_LARGE, Y_LARGE = make_label_ranking(700, 3, 5, random_state=1)
TRAIN_ROWS, TEST_ROWS = slice(400), slice(400, None)


def compute_test_tau(model, features, train_rows=TRAIN_ROWS):
    """Fit a clone of `model` to `features` and Y_LARGE, and return its score on TEST_ROWS."""
    fitted = clone(model).fit(features[train_rows], Y_LARGE[train_rows])
    return fitted.score(features[TEST_ROWS], Y_LARGE[TEST_ROWS])


FEATURE_TRANSFORMS = {
    "constant_column": lambda X: np.c_[X, np.ones(len(X))],
    "large_offset": lambda X: X + np.array([1e12, 0, 0]),
    "extreme_scales": lambda X: X * np.array([1e-200, 1, 1e200]),
    "float32": lambda X: X.astype(np.float32),
    "fortran_order": np.asfortranarray,
    "strided_read_only": lambda X: np.broadcast_to(np.repeat(X, 2, axis=1)[:, ::2], X.shape),
    "missing_values": lambda X: np.where(np.arange(X.size).reshape(X.shape) % 50 == 0, nan, X),
}


@pytest.mark.parametrize("transform", FEATURE_TRANSFORMS.values(), ids=FEATURE_TRANSFORMS)
def test_accuracy_is_robust_to_feature_transform(feature_based_model, transform):
    baseline_tau = compute_test_tau(feature_based_model, X_LARGE)
    assert compute_test_tau(feature_based_model, transform(X_LARGE)) > baseline_tau - 0.035 > 0.6


def test_accuracy_is_robust_to_rows_sorted_by_target(feature_based_model):
    features, sorted_rows = X_LARGE.round(), np.lexsort(Y_LARGE[TRAIN_ROWS].T)
    baseline_tau = compute_test_tau(feature_based_model, features)
    assert compute_test_tau(feature_based_model, features, sorted_rows) > baseline_tau - 0.02


def test_prediction_ignores_unlabeled_neighbors(feature_based_model):
    features = np.r_[1:12, 30:40][:, None]
    feature_based_model.fit(features, [[nan] * 3] * 6 + [[3, 2, 1]] * 5 + [[1, 2, 3]] * 10)
    assert_array_equal(feature_based_model.predict([[0]]), [[3, 2, 1]])


@pytest.mark.parametrize(("n_labels", "missing"), [(17, 0), (40, 0.5), (300, 0)])
def test_ranker_is_accurate_with_many_labels(feature_based_model, n_labels, missing):
    if isinstance(feature_based_model, PairwiseRanker):
        n_labels = min(n_labels, 25)
    X, Y = make_label_ranking(260, 2, n_labels, missing=missing, random_state=0)
    probabilities = feature_based_model.fit(X[:200], Y[:200]).predict_pairwise(X[200:205])
    assert feature_based_model.score(X[200:], Y[200:]) > 0.7
    assert probabilities[Y[200:205, :, None] < Y[200:205, None]].mean() > 0.75


def test_predictions_are_independent_of_n_jobs_and_batch(feature_based_model):
    X, Y = make_label_ranking(1500, 20, 4, missing=0.2, random_state=0)
    parameter = "n_jobs" if "n_jobs" in feature_based_model.get_params() else "estimator__n_jobs"
    expected, actual = (
        clone(feature_based_model).set_params(**{parameter: n_jobs}).fit(X, Y).predict(X)
        for n_jobs in (1, 3)
    )
    assert_array_equal(actual, expected)
    assert_array_equal(feature_based_model.fit(X, Y).predict(X[7:9]), expected[7:9])


def test_ranker_learns_from_categories_and_missing_values(feature_based_model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"city": rng.choice(["a", "b", "c"], 120), "dose": rng.choice([1, 2, nan], 120)}
    )
    Y = from_scores(np.c_[2 * (X.city == "b"), 4 * X.dose.isna() + 0.5, np.ones(120)])
    assert feature_based_model.fit(X, Y).score(X, Y) > 0.99
