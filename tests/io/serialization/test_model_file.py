"""Tests of `io.save` and `io.load`: round trips, atomic writes, and corrupted files."""

import datetime
import json
import os
import pickle
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import labelrank as lr
from data.saved_models import (
    DOCUMENT_NAME,
    MODEL_DIRECTORY,
    PREDICTIONS_NAME,
    X,
    Y,
    compute_predictions,
    fit_example_models,
    read_archive,
    transform_npy,
    write_archive,
)
from labelrank.io import load, save
from labelrank.io.serialization._state import FORMAT_VERSION

# The attributes that only training uses, which a model file omits.
UNSAVED_ATTRIBUTES = {"table_splitter"}
FORMAT1_DIRECTORY = MODEL_DIRECTORY / "format1"
MODEL_NAMES = sorted(path.stem for path in FORMAT1_DIRECTORY.glob("*.lrk"))


@pytest.fixture(scope="module")
def models():
    return fit_example_models()


@pytest.fixture
def model_path(tmp_path):
    return tmp_path / "model.lrk"


def assert_attributes_equal(actual, expected):
    """Compare instance attributes recursively, which detects one that the format omits."""
    assert type(actual) is type(expected) or actual == expected
    if isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(actual, expected)
    elif isinstance(expected, np.ndarray):
        assert_array_equal(actual, expected, strict=True)
    elif isinstance(expected, list | tuple):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_attributes_equal(actual_item, expected_item)
    elif isinstance(expected, dict):
        assert_attributes_equal(list(actual.items()), list(expected.items()))
    elif hasattr(expected, "__dict__"):
        for name in vars(expected).keys() - UNSAVED_ATTRIBUTES:
            assert_attributes_equal(getattr(actual, name), getattr(expected, name))
    else:
        are_both_nan = actual != actual and expected != expected
        assert actual == expected or are_both_nan


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_round_trip_preserves_attributes_and_predictions(models, name, model_path):
    expected = compute_predictions(models[name])
    save(models[name], model_path)
    for restored in load(model_path), pickle.loads(pickle.dumps(models[name])):
        assert_attributes_equal(restored, models[name])
        assert_array_equal(compute_predictions(restored), expected)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", MODEL_NAMES)
def test_load_supports_every_format_version(models, version, name):
    directory = MODEL_DIRECTORY / f"format{version}"
    model = load(directory / f"{name}.lrk")
    with np.load(directory / PREDICTIONS_NAME) as expected:
        assert_allclose(compute_predictions(model), expected[name], atol=1e-4)
    assert vars(model).keys() >= vars(models[name]).keys()


def test_loaded_network_supports_partial_fit(models, model_path):
    save(models["pnn"], model_path)
    assert len(load(model_path).partial_fit(X, Y).history_) == len(models["pnn"].history_) + 1


def test_loaded_ibl_ranker_computes_deferred_transduction(model_path):
    save(lr.IBLRanker(random_state=0).fit(X, Y), model_path)
    assert load(model_path).transduction_.notna().all(axis=None)


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(pd.cut(np.arange(4), 4), id="intervals"),
        pytest.param(pd.period_range("2024", periods=4, freq="M"), id="periods"),
        pytest.param(pd.date_range("2024", periods=4, tz="UTC"), id="timestamps"),
        pytest.param(pd.to_timedelta(range(4), "h"), id="timedeltas"),
        pytest.param(
            [datetime.date(2024, 1, 1), datetime.time(9), Decimal("1.5"), b"\xff"], id="mixed"
        ),
        pytest.param([("a", 1), ("a", 2), ("b", 1), ("b", 2)], id="tuples"),
    ],
)
def test_round_trip_preserves_non_string_labels_ids_and_categories(values, model_path):
    index = pd.Index(values)
    X = pd.DataFrame({"kind": pd.Series(list(values), dtype="category")}).set_axis(index)
    Y = pd.DataFrame(np.eye(4) + 1, index=index, columns=index)
    model = lr.ForestRanker(5, random_state=np.random.RandomState(0)).fit(X, Y)
    save(model, model_path)
    loaded = load(model_path)
    assert loaded.predict_orderings(X) == model.predict_orderings(X)
    assert loaded.oob_prediction_.index.tolist() == index.tolist()
    assert loaded.random_state.rand() == model.random_state.rand()


def test_failed_save_keeps_existing_file(models, model_path, monkeypatch):
    model_path.write_bytes(b"old")
    with pytest.raises(NotFittedError):
        save(lr.PNNRanker(), model_path)
    for model, unsupported_type in (
        (lr.LabelwiseRanker(Ridge(), random_state=0), "Ridge"),
        (lr.ConformalRanker(make_pipeline(lr.LinearRanker()), random_state=0), "Pipeline"),
    ):
        with pytest.raises(ValueError, match=rf"of type {unsupported_type}: .*joblib\.dump"):
            save(model.fit(X, Y), model_path)

    def raise_disk_full(*args, **kwargs):
        raise OSError("No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        save(models["pnn"], model_path)
    assert list(model_path.parent.iterdir()) == [model_path]
    assert model_path.read_bytes() == b"old"


def test_save_preserves_symlink_and_permissions(models, model_path):
    model_path.touch(0o600)
    link_path = model_path.with_name("link.lrk")
    link_path.symlink_to(model_path)
    save(models["mmdt"], link_path)
    assert link_path.is_symlink()
    assert model_path.stat().st_mode & 0o777 == 0o600
    assert load(model_path).rules() == models["mmdt"].rules()


def test_truncation_or_bit_flip_is_detected_or_has_no_effect(model_path):
    source_path = FORMAT1_DIRECTORY / "forest.lrk"
    content, expected = source_path.read_bytes(), compute_predictions(load(source_path))
    messages = []
    for offset in np.random.default_rng(0).integers(len(content), size=150):
        truncated = content[:offset]
        flipped = truncated + bytes([content[offset] ^ 4]) + content[offset + 1 :]
        for corrupted in truncated, flipped:
            model_path.write_bytes(corrupted)
            try:
                model = load(model_path)
            except ValueError as error:
                messages.append(str(error))
            else:
                assert_array_equal(compute_predictions(model), expected)
    assert len(messages) > 250
    assert all("is not a labelrank model, or is corrupted" in message for message in messages)


def copy_format1_file(name, output_path, edit_json=None, edit_array=None, **zip_options):
    """Copy a format 1 file, with `edit_json` applied to its text and `edit_array` to each array."""
    members = read_archive(FORMAT1_DIRECTORY / f"{name}.lrk")
    for member_name, content in members.items():
        if member_name == DOCUMENT_NAME and edit_json:
            members[member_name] = edit_json(content.decode())
        elif member_name != DOCUMENT_NAME and edit_array:
            members[member_name] = transform_npy(content, edit_array)
    write_archive(output_path, members, **zip_options)


def test_load_of_newer_format_asks_for_upgrade(model_path):
    header = {"format": 99, "labelrank": "9.0"}
    copy_format1_file("pnn", model_path, lambda text: json.dumps(json.loads(text) | header))
    with pytest.raises(ValueError, match=r"labelrank 9\.0, in format 99.*Upgrade"):
        load(model_path)


def make_node_edit_options(field, value):
    """Return options for `copy_format1_file` that set a field of the last tree node."""

    def edit_array(array):
        if array.dtype.names:
            array[field][-1] = value
        return array

    return {"edit_array": edit_array}


def make_text_edit_options(old, new):
    """Return options for `copy_format1_file` that replace text in the JSON document."""
    return {"edit_json": lambda text: text.replace(old, new)}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("forest", make_node_edit_options("left", 10**6), "nodes: child indices"),
        ("forest", make_node_edit_options("left", 1), "nodes: child indices"),
        ("mmdt", make_node_edit_options("feature", -1), "nodes: feature must be from 0"),
        (
            "pnn",
            {"edit_array": lambda array: array[:-1] if array.dtype == np.float32 else array},
            "weights",
        ),
        (
            "pnn",
            {"edit_array": lambda array: array + 99 if array.dtype == np.int64 else array},
            "encoding: column indices",
        ),
        ("pnn", make_text_edit_options('"n_hidden": 4', '"n_hidden": 400'), "weights"),
        (
            "ibl",
            {"edit_array": lambda array: array[:3] if array.ndim == 1 else array},
            "Length mismatch",  # pandas rejects the truncated columns of a DataFrame
        ),
        (
            "ibl",
            {"edit_array": lambda array: array[:3] if array.dtype == bool else array},
            "samples: is_observed: must have the shape",
        ),
        (
            "images",
            {"edit_array": lambda array: array[:1] if array.ndim == 3 else array},
            "branches: centers: must have the shape",
        ),
        ("igdt", make_text_edit_options('"shrinkage_"', '"predict"'), "'predict' must not shadow"),
        ("igdt", make_text_edit_options('"Trees"', '"Popen"'), "KeyError: 'Popen'"),
        ("auto", {"compression": zipfile.ZIP_DEFLATED}, r"members declare \d+ bytes"),
    ],
)
def test_load_rejects_inconsistent_content(model_path, name, options, message):
    # The unmodified copy loads, so `options` is the cause of the error.
    copy_format1_file(name, model_path, edit_array=lambda array: array)
    load(model_path)
    copy_format1_file(name, model_path, **options)
    with pytest.raises(ValueError, match=f"is corrupted .*{message}"):
        load(model_path)


def test_load_does_not_unpickle(tmp_path):
    marker_path = tmp_path / "marker"

    class CreatesMarkerWhenUnpickled:
        def __reduce__(self):
            return os.mkdir, (str(marker_path),)

    payload = CreatesMarkerWhenUnpickled()
    archive_path, pickle_path = tmp_path / "archive.lrk", tmp_path / "pickle.lrk"
    copy_format1_file("pnn", archive_path, edit_array=lambda array: np.array([payload]))
    pickle_path.write_bytes(pickle.dumps(payload))
    for path in archive_path, pickle_path:
        with pytest.raises(ValueError, match="not a labelrank model"):
            load(path)
    assert not marker_path.exists()
