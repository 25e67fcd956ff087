"""Tests of the state that model files and pickles share: its keys, defaults and validation."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import Ridge

import labelrank as lr
from data.saved_models import (
    DOCUMENT_NAME,
    MODEL_DIRECTORY,
    X,
    Y,
    compute_predictions,
    fit_example_models,
    read_archive,
    transform_npy,
    write_archive,
)


def collect_key_paths(node):
    """Return the set of nested key sequences in a JSON document.

    Parameters may be added within a format, and the members of an ensemble depend on the data, so
    both are skipped.
    """
    if isinstance(node, list):
        return set().union(*map(collect_key_paths, node))
    if not isinstance(node, dict):
        return set()
    return {
        (key, *subpath)
        for key, child in node.items()
        if key not in ("parameters", "estimators")
        for subpath in collect_key_paths(child) | {()}
    }


def test_saved_keys_match_format2_files(tmp_path):
    for name, model in fit_example_models().items():
        lr.io.save(model, model_path := tmp_path / "model.lrk")
        actual, expected = (
            collect_key_paths(json.loads(read_archive(path)[DOCUMENT_NAME]))
            for path in (model_path, MODEL_DIRECTORY / "format2" / f"{name}.lrk")
        )
        assert actual == expected


@pytest.mark.parametrize("version", [1, 2])
def test_missing_parameter_takes_default_value(version, tmp_path):
    source_path = MODEL_DIRECTORY / f"format{version}" / "conformal.lrk"
    members = read_archive(source_path)
    assert b'"n_jobs": null, ' in members[DOCUMENT_NAME]
    members[DOCUMENT_NAME] = members[DOCUMENT_NAME].replace(b'"n_jobs": null, ', b"")
    write_archive(model_path := tmp_path / "model.lrk", members)
    model = lr.io.load(model_path)
    assert vars(model.estimator_)["n_jobs"] is None
    assert_array_equal(compute_predictions(model), compute_predictions(lr.io.load(source_path)))


def test_unknown_parameter_asks_for_upgrade(tmp_path):
    members = read_archive(MODEL_DIRECTORY / "format2" / "forest.lrk")
    members[DOCUMENT_NAME] = members[DOCUMENT_NAME].replace(b'"n_jobs"', b'"max_bins"')
    write_archive(model_path := tmp_path / "model.lrk", members)
    with pytest.raises(ValueError, match=r"parameters \['max_bins'\].*Upgrade"):
        lr.io.load(model_path)


@pytest.mark.parametrize(
    ("model_class", "get_array", "invalid_value", "key_path"),
    [
        (lr.IBLRanker, lambda model: model.examples_.positions, -1, "samples: positions"),
        (lr.IBLRanker, lambda model: model.examples_.weights, np.nan, "samples: weights"),
        (lr.LinearRanker, lambda model: model.intercept_, np.inf, "intercept"),
        (lr.PNNRanker, lambda model: model.networks_[-1].weights, np.nan, "networks: weights"),
        (lr.PNNRanker, lambda model: model.encoding_.scales, -np.inf, "encoding: scales"),
        (lr.ForestRanker, lambda model: model.trees_.nodes["threshold"], np.nan, "trees: nodes"),
        (lr.ConsensusRanker, lambda model: model.pair_probabilities_, 2, "pair_probabilities"),
    ],
)
def test_load_names_key_of_invalid_value(model_class, get_array, invalid_value, key_path, tmp_path):
    model = model_class() if model_class is lr.ConsensusRanker else model_class(random_state=0)
    get_array(model.fit(X, Y)).flat[0] = invalid_value
    lr.io.save(model, model_path := tmp_path / "model.lrk")
    with pytest.raises(ValueError, match=rf"is corrupted \(StateError: {key_path}: "):
        lr.io.load(model_path)


def test_load_validates_migrated_format1_state(tmp_path):
    def negate_first_position(positions):
        positions[0, 0] *= -1
        return positions

    members = read_archive(MODEL_DIRECTORY / "format1" / "ibl.lrk")
    # 8.npy holds the positions of the training rankings.
    members["8.npy"] = transform_npy(members["8.npy"], negate_first_position)
    write_archive(model_path := tmp_path / "model.lrk", members)
    with pytest.raises(ValueError, match="positions: must be valid rankings"):
        lr.io.load(model_path)


class TaggedRanker(lr.LinearRanker):
    """A user-defined subclass with an additional parameter."""

    def __init__(self, tag="", alpha=1.0):
        super().__init__(alpha, random_state=0)
        self.tag = tag


def test_pickle_preserves_subclass_attributes_and_metadata_requests():
    with config_context(enable_metadata_routing=True):
        model = TaggedRanker("a").set_fit_request(sample_weight=True).fit(X, Y)
        model.note = "b"
        restored = pickle.loads(pickle.dumps(model))
        assert restored.get_metadata_routing().fit.requests["sample_weight"] is True
    assert type(restored) is TaggedRanker
    assert restored.note == "b"
    assert clone(restored).tag == "a"
    assert_array_equal(compute_predictions(restored), compute_predictions(model))


def test_pickle_references_no_internal_class():
    model = lr.LabelwiseRanker(Ridge(), allow_ties=True, random_state=0).fit(X, Y)
    # The one reference is the module of LabelwiseRanker.
    assert pickle.dumps(model).count(b"labelrank.") == 1
