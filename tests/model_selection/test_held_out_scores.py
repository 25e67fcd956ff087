"""Leakage tests: on random rankings, held-out scores are near 0 and coverage is nominal.

A shortlist is the set of labels that `ConformalRanker.predict_set` returns for a row. Coverage is
the fraction of rows whose shortlist contains the best label.
"""

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeClassifier

import labelrank as lr
from labelrank.metrics import kendall_tau
from labelrank.rankings import from_scores
from labelrank.utils._splits import get_test_rows

RANKERS = [
    lr.AutoRanker(),
    lr.ConformalRanker(lr.ForestRanker(10)),
    lr.ConsensusRanker(),
    lr.ForestRanker(30),
    lr.IBLRanker(),
    lr.IGDTRanker(),
    lr.LabelwiseRanker(Ridge()),
    lr.LinearRanker(),
    lr.MMDTRanker(),
    lr.PairwiseRanker(DecisionTreeClassifier()),
    lr.PNNRanker(max_epochs=20),
    lr.SelfTrainingRanker(lr.IBLRanker(3)),
]
STRUCTURES = ["complete", "pairs", "top_1", "groups", "copies"]
UNIT_COUNT = 400  # A unit is one row, or a pair of rows, that is independent of the others.
LABEL_COUNT = 5


def get_class_name(model):
    return type(model).__name__


def clone_with_seed(model, seed):
    model = clone(model)
    return model.set_params(random_state=seed) if "random_state" in model.get_params() else model


def make_random_rankings(structure, rng, unit_count=UNIT_COUNT, label_count=LABEL_COUNT):
    """Return X, y and groups for `unit_count` independent units with random rankings.

    `structure` is one of:

    - "complete": each unit is one row that ranks all labels.
    - "pairs": each row ranks only two labels.
    - "top_1": each row has one best label, and the others are tied.
    - "groups": each unit is a group of two near-duplicate rows.
    - "copies": each unit is two identical rows. As in the first three cases, groups is None.
    """
    X, scores = rng.normal(size=(unit_count, 3)), rng.random((unit_count, label_count))
    if structure == "pairs":
        scores[rng.random(scores.shape).argsort(axis=1) >= 2] = np.nan
    if structure == "top_1":
        scores = scores == scores.max(axis=1, keepdims=True)
    if structure not in ("groups", "copies"):
        return X, from_scores(scores), None
    units = rng.permutation(np.arange(2 * unit_count) // 2)
    X, y = X[units], from_scores(scores[units])
    if structure == "copies":
        return X, y, None
    return X + rng.normal(0, 1e-3, X.shape), y, units


@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize("ranker", RANKERS, ids=get_class_name)
@settings(max_examples=2, phases=[Phase.generate])
@given(seed=st.integers(0, 2**31 - 1))
def test_held_out_tau_is_near_zero(ranker, structure, seed):
    X, y, groups = make_random_rankings(structure, np.random.default_rng(seed))
    model = clone_with_seed(ranker, seed)
    data = model._validate_fit_data(X, y, None, groups)
    scores, positions, _ = model._fit_predict_validation(data, np.random.RandomState(seed))
    taus = kendall_tau(positions, from_scores(scores), per_row=True)
    # The taus of two neighboring rows are correlated, which can double the variance of the mean.
    assert abs(taus.mean()) < 3.5 * taus.std() * np.sqrt(2 / UNIT_COUNT)


@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize("ranker", RANKERS, ids=get_class_name)
@settings(max_examples=1, phases=[Phase.generate])
@given(seed=st.integers(0, 2**31 - 1))
def test_shortlist_coverage_is_nominal(ranker, structure, seed):
    rng = np.random.default_rng(seed)
    X, y, groups = make_random_rankings(structure, rng)
    model = lr.ConformalRanker(ranker, 0.7, random_state=seed).fit(X, y, groups=groups)
    X, y, _ = make_random_rankings(structure, rng, 1000)
    best_labels = np.nanargmin(y, axis=1)
    scores = model.decision_function(X)
    nonconformity = scores.max(axis=1) - scores[np.arange(len(y)), best_labels]
    is_covered = [
        label in shortlist
        for label, shortlist in zip(best_labels, model.predict_set(X), strict=True)
    ]
    # The threshold is calibrated on 100 units. Labels with equal scores enter a shortlist together,
    # which raises the coverage, so the upper bound counts only values strictly below threshold_.
    tolerance = 3.5 * np.sqrt(0.7 * 0.3 / 100)
    assert np.mean(is_covered) > 0.7 - tolerance
    assert np.mean(nonconformity < model.threshold_) < 0.7 + tolerance


@pytest.mark.parametrize(
    "ranker",
    [
        lr.ConsensusRanker(),
        lr.LinearRanker(1.0, random_state=0),
        lr.IBLRanker(5, pseudo_labels=None, metric="euclidean", random_state=0),
        lr.PNNRanker(4, max_epochs=3, n_networks=1, early_stopping=False, random_state=0),
        lr.MMDTRanker(random_state=0),
        lr.LabelwiseRanker(Ridge(), random_state=0),
    ],
    ids=get_class_name,
)
def test_out_of_fold_scores_of_row_are_independent_of_its_target(ranker):
    X, y, _ = make_random_rankings("complete", np.random.default_rng(0), 40)

    def predict_first_row(y):
        model = clone(ranker)
        data = model._validate_fit_data(X, y, None)
        splits = data.split(np.random.RandomState(0))
        return model._fit_out_of_fold(data, splits).scores[get_test_rows(splits) == 0]

    y_first_reversed = np.vstack([LABEL_COUNT + 1 - y[0], y[1:]])
    assert_allclose(predict_first_row(y_first_reversed), predict_first_row(y), atol=1e-6)


@pytest.mark.parametrize("seed", range(2))
def test_auto_ranker_tau_is_near_zero_on_sparse_random_pairs(seed):
    X, y, _ = make_random_rankings("pairs", np.random.default_rng(seed), 1000, 50)
    model = lr.AutoRanker(random_state=seed).fit(X, y)
    assert model.summary_["tau"].abs().max() < 0.08
    deviations = np.abs(model.predict_pairwise(X[:20]) - 0.5)
    assert deviations.max() < 0.3
    assert deviations.mean() < 0.05


def test_auto_ranker_learns_label_strengths_from_sparse_pairs():
    rng = np.random.default_rng(0)
    X, y, _ = make_random_rankings("pairs", rng, 3000, 60)
    # A Bradley-Terry model: each label has a fixed strength, and each comparison adds Gumbel noise.
    utilities = rng.normal(size=60) + rng.gumbel(size=y.shape)
    y = from_scores(np.where(np.isnan(y), np.nan, utilities))
    model = lr.AutoRanker(random_state=0).fit(X[:1500], y[:1500])
    winners, losers = np.argsort(y[1500:], axis=1)[:, :2].T
    probabilities = model.predict_pairwise(X[1500:])[np.arange(1500), winners, losers]
    log_loss = -np.log(probabilities).mean()
    assert log_loss < 0.62  # Predicting 0.5 gives 0.693.


@pytest.mark.parametrize(
    "ranker", [lr.AutoRanker(), lr.ForestRanker(), lr.MMDTRanker()], ids=get_class_name
)
@pytest.mark.parametrize("structure", ["copies", "time", "unlabeled"])
def test_pairwise_probabilities_are_near_half_on_noise(ranker, structure):
    rng = np.random.default_rng(0)
    X, y, _ = make_random_rankings("copies" if structure == "copies" else "complete", rng, 150)
    X_new = rng.normal(size=(50, 3))
    if structure == "time":  # Each ranking repeats on five consecutive days.
        days = pd.DataFrame({"day": pd.date_range("2024", periods=800)})
        X, y, X_new = days[:750], y.repeat(5, axis=0), days[750:]
    if structure == "unlabeled":
        X, y = np.vstack([X, rng.normal(size=(600, 3))]), np.vstack([y, np.full((600, 5), np.nan)])
    probabilities = clone_with_seed(ranker, 0).fit(X, y).predict_pairwise(X_new)
    assert np.abs(probabilities - 0.5).mean() < 0.08
