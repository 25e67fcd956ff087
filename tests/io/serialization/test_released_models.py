"""Tests that the pickles and model files of release 0.1.0 still load."""

import pickle
import subprocess
import sys

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose

import labelrank as lr
from data.released_models import PREDICTION_FEATURES, RELEASE_DIRECTORY, compute_all_outputs
from data.saved_models import X, Y

RELEASED_PATHS = [
    path for path in sorted(RELEASE_DIRECTORY.iterdir()) if path.stem in PREDICTION_FEATURES
]

# Maps the path of a public class or function in release 0.1.0 to its current definition.
RELEASED_PUBLIC_NAMES = {
    "activations.Staircase": lr.activations.Staircase,
    "aggregate.Mallows": lr.aggregate.Mallows,
    "aggregate.PlackettLuce": lr.aggregate.PlackettLuce,
    "auto.ranker.AutoRanker": lr.AutoRanker,
    "conformal.ConformalRanker": lr.ConformalRanker,
    "consensus.ConsensusRanker": lr.ConsensusRanker,
    "ibl.IBLRanker": lr.IBLRanker,
    "image.classifier.PreferenceNetClassifier": lr.PreferenceNetClassifier,
    "image.scan.average_pixels": lr.image.average_pixels,
    "linear.LinearRanker": lr.LinearRanker,
    "model_selection._search.NetworkSearch": lr.model_selection.NetworkSearch,
    "network.ranker.PNNRanker": lr.PNNRanker,
    "reductions.LabelwiseRanker": lr.LabelwiseRanker,
    "reductions.PairwiseRanker": lr.PairwiseRanker,
    "semi_supervised.wrapper.SelfTrainingRanker": lr.SelfTrainingRanker,
    "tree.forest.ForestRanker": lr.ForestRanker,
    "tree.single.IGDTRanker": lr.IGDTRanker,
    "tree.single.MMDTRanker": lr.MMDTRanker,
}

# Loads each file in a forked process that has not imported labelrank. The parent imports the
# slow dependencies once.
LOAD_SCRIPT = """
import os, sys
import joblib, pandas, sklearn.linear_model, sklearn.model_selection, sklearn.neighbors

for path in sys.argv[1:]:
    assert "labelrank" not in sys.modules
    if os.fork() == 0:
        print(type(joblib.load(path)).__name__, flush=True)
        os._exit(0)
    os.wait()
"""


# The pickles also contain scikit-learn estimators, which warn under a later scikit-learn version.
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("path", RELEASED_PATHS, ids=lambda path: path.name)
def test_released_model_reproduces_stored_predictions(path):
    model = joblib.load(path) if path.suffix == ".joblib" else lr.io.load(path)
    with np.load(RELEASE_DIRECTORY / "predictions.npz") as expected:
        for restored in model, pickle.loads(pickle.dumps(model)):
            actual = compute_all_outputs(path.stem, restored)
            assert_allclose(actual, expected[path.stem], atol=1e-4)


@pytest.mark.parametrize(("released_path", "expected"), RELEASED_PUBLIC_NAMES.items())
def test_released_path_unpickles_to_current_definition(released_path, expected):
    module_name, _, name = released_path.rpartition(".")
    reference = f"labelrank.{module_name}\n{name}\n".encode()
    assert pickle.loads(pickle.GLOBAL + reference + pickle.STOP) is expected


def test_released_pickle_loads_before_labelrank_is_imported():
    # One file for each kind of module path that can be the first import.
    expected_classes = {
        "auto": "AutoRanker",  # a module of a removed package
        "ibl": "IBLRanker",  # a removed top-level module
        "igdt": "IGDTRanker",  # a removed module of an existing package
        "gaps": "LinearRanker",  # a module that is now a package
        "unfitted": "PNNRanker",
    }
    paths = [RELEASE_DIRECTORY / f"{name}.joblib" for name in expected_classes]
    command = [sys.executable, "-c", LOAD_SCRIPT, *paths]
    process = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert process.stdout.split() == list(expected_classes.values()), process.stderr


@pytest.mark.parametrize(
    ("name", "expected"),
    [("gaps", "LinearRanker(random_state=0)"), ("unfitted", "PNNRanker(n_hidden=7)")],
)
def test_released_pickle_preserves_parameters(name, expected):
    assert repr(joblib.load(RELEASE_DIRECTORY / f"{name}.joblib")) == expected


def test_released_network_supports_partial_fit():
    model = joblib.load(RELEASE_DIRECTORY / "pnn_stream.joblib")
    assert len(model.partial_fit(X, Y).history_) == 2


def test_released_ibl_ranker_computes_deferred_transduction():
    assert joblib.load(RELEASE_DIRECTORY / "ibl.joblib").transduction_.shape == Y.shape


def test_released_pickle_can_be_saved_in_current_format(tmp_path):
    model_path = tmp_path / "tree.lrk"
    lr.io.save(joblib.load(RELEASE_DIRECTORY / "mmdt_typed.joblib"), model_path)
    model = lr.io.load(model_path)
    assert model.transduction_.index.name == "sample"
    assert model.n_features_in_ == 9
    assert "city is Lyon" in model.rules()
