"""AutoRanker: the selection of its members, their weights and their combined prediction.

A margin is the expected outcome of a label pair, from -1 (loss) to 1 (win).
"""

from itertools import permutations
from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from labelrank import AutoRanker, ConsensusRanker, ForestRanker, IBLRanker, LinearRanker, PNNRanker
from labelrank.calibration._margins import convert_margins_to_pairwise
from labelrank.datasets import make_label_ranking
from labelrank.ensemble import _auto
from labelrank.ensemble._weights import minimize_on_simplex
from labelrank.utils._devices import ExecutionContext

X, Y = make_label_ranking(400, 4, 5, noise=0.3, random_state=0)


def make_ensemble(X, Y, members, weights):
    """Return a fitted AutoRanker whose members and weights are replaced by these."""
    # The minimum time limit skips the slow candidates, which would be discarded anyway.
    model = AutoRanker(time_limit=0.001, random_state=0).fit(X, Y)
    model.estimators_, model.weights_ = members, weights
    return model


def test_summary_matches_weights_and_test_score():
    model = AutoRanker(random_state=0).fit(X[:200], Y[:200])
    assert set(model.summary_.index) == {"pnn", "forest", "ibl", "linear", "consensus"}
    weights = model.summary_["weight"]
    assert weights[weights > 0].to_dict() == model.weights_
    assert weights.sum() == pytest.approx(1)
    test_tau = model.score(X[200:], Y[200:])
    assert model.validation_score_ == pytest.approx(test_tau, abs=0.06)
    member_taus = [member.score(X[200:], Y[200:]) for member in model.estimators_.values()]
    assert test_tau > max(member_taus) - 0.01


# With 4 labels there is one margin per label pair, and with 20 there is one per label.
@pytest.mark.parametrize("n_labels", [4, 20])
def test_predictions_derive_from_weighted_mean_of_member_margins(n_labels):
    X, Y = make_label_ranking(80, 2, n_labels, random_state=0)
    forest = ForestRanker(random_state=0).fit(X, Y)
    linear = LinearRanker(random_state=0).fit(X, 1 + n_labels - Y)  # on reversed rankings
    members = {"forest": forest, "linear": linear}
    model = make_ensemble(X, Y, members, {"forest": 0.7, "linear": 0.3})

    context = ExecutionContext(n_threads=1, device="cpu")
    margins = 0.7 * forest._predict_margins(X, context) + 0.3 * linear._predict_margins(X, context)
    assert_allclose(model._predict_margins(X, context), margins, atol=1e-6)
    expected_scores = model._label_pairs.decode_scores(margins)
    assert_allclose(model.decision_function(X), expected_scores, atol=1e-5)
    expected_pairwise = convert_margins_to_pairwise(margins, model.link_, n_labels)
    assert_allclose(model.predict_pairwise(X), expected_pairwise, atol=1e-5)

    for dominant_name, other_name in permutations(members):
        model.weights_ = {dominant_name: 0.99, other_name: 0.01}
        assert model.score(X, members[dominant_name].predict(X)) > 0.9


@pytest.mark.parametrize(
    ("names", "method_name", "hook_name"),
    [
        (["pnn", "forest", "ibl", "linear"], "predict", "_predict_margins"),
        (["pnn", "forest", "ibl", "linear"], "predict_pairwise", "_predict_margins"),
        (["pnn"], "predict", "_predict_scores"),
        (["pnn"], "predict_pairwise", "_predict_pairwise"),
    ],
)
def test_prediction_passes_n_jobs_and_device_without_modifying_members(
    monkeypatch, names, method_name, hook_name
):
    candidates = {
        "pnn": PNNRanker(n_networks=1, max_epochs=1, early_stopping=False, random_state=0),
        "forest": ForestRanker(5, random_state=0),
        "ibl": IBLRanker(3, random_state=0),
        "linear": LinearRanker(random_state=0),
    }
    members = {name: candidates[name].fit(X[:40], Y[:40]) for name in names}
    model = make_ensemble(X[:40], Y[:40], members, dict.fromkeys(names, 1 / len(names)))
    hooks = []
    for member in members.values():
        # These values are invalid, so a member raises if it uses them instead of the context.
        member.n_jobs, member.device = 0, "invalid"
        hooks.append(Mock(wraps=getattr(member, hook_name)))
        monkeypatch.setattr(member, hook_name, hooks[-1])

    # Prediction falls back to the CPU if the machine has no GPU.
    for n_jobs, device in [(3, "cuda"), (1, "cpu")]:
        getattr(model.set_params(n_jobs=n_jobs, device=device), method_name)(X[:5])
        for member, hook in zip(members.values(), hooks, strict=True):
            assert (member.n_jobs, member.device) == (0, "invalid")
            _, context = hook.call_args.args
            assert context == ExecutionContext(n_threads=n_jobs, device=device)


@pytest.mark.parametrize("seed", range(3))
def test_uninformative_features_select_only_consensus(seed):
    noise = np.random.default_rng(seed).random((300, 6))
    model = AutoRanker(random_state=seed).fit(noise, Y[:300])
    assert model.weights_ == {"consensus": 1}
    assert_array_equal(model.predict(noise), ConsensusRanker().fit(noise, Y[:300]).predict(noise))


@pytest.mark.parametrize("seed", range(5))
def test_minimize_on_simplex_is_no_worse_than_grid_search(seed):
    errors = np.random.default_rng(seed).normal(size=(3, 4))
    gram, steps = errors @ errors.T, np.linspace(0, 1, 101)
    grid = np.array([(a, b, 1 - a - b) for a in steps for b in steps if a + b <= 1])
    weights = minimize_on_simplex(gram)
    assert (weights >= 0).all()
    assert weights.sum() == pytest.approx(1)
    assert weights @ gram @ weights <= np.einsum("ij,jk,ik->i", grid, gram, grid).min() + 1e-9


def test_large_table_subsamples_forest_and_skips_ibl(monkeypatch):
    monkeypatch.setattr(_auto, "_MAX_FOREST_ROWS", 2000)
    monkeypatch.setattr(_auto, "_MAX_NEIGHBOR_CELLS", 2000)
    X, Y = make_label_ranking(4000, 2, 3, random_state=0)
    summary = AutoRanker(random_state=0).fit(X, Y).summary_
    # The forest gets the 1,600 validation rows, plus half of _MAX_FOREST_ROWS other rows.
    expected_rows = {"pnn": 4000, "linear": 4000, "consensus": 4000, "forest": 2600}
    assert summary["rows"].to_dict() == expected_rows
    assert summary["tau"]["forest"] > 0.8


@pytest.mark.parametrize(
    ("name", "value"), [("time_limit", 0), ("allow_ties", "yes"), ("device", "gpu")]
)
def test_invalid_parameter_is_named_in_error(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        AutoRanker(**{name: value}).fit(X, Y)
