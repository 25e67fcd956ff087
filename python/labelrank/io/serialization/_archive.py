"""Saves and loads model files: uncompressed ZIP archives of a JSON document and .npy arrays."""

import json
import zipfile
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from labelrank._version import __version__
from labelrank.base import BaseRanker
from labelrank.io._output import atomic_write
from labelrank.io.serialization._fields import check_state
from labelrank.io.serialization._json import Format1Decoder, JsonDecoder, encode_json
from labelrank.io.serialization._state import (
    FORMAT_VERSION,
    NewerFormatError,
    check_format_version,
)
from labelrank.utils._threads import get_thread_count
from labelrank.utils._typing import TableLike

_DOCUMENT_NAME = "labelrank.json"
_DECODER_CLASSES = {1: Format1Decoder, 2: JsonDecoder}  # by format version
# The test prediction of a loaded model skips predict_pairwise above this number of labels, because
# its cost is quadratic.
_MAX_LABELS_FOR_PAIRWISE_CHECK = 300


def save(model: Any, path: str | PathLike[str]) -> None:
    """Save a fitted model to a file.

    The file holds only JSON and arrays, and later releases of labelrank can load it. It is written
    atomically: if saving fails, an existing file at `path` is unchanged.

    Parameters
    ----------
    model : estimator
        A fitted labelrank estimator. Use `joblib.dump` instead for a subclass of one, or for one
        that contains an estimator of another library, such as a `PairwiseRanker`.
    path : str or path-like
        Output file, by convention with the suffix `.lrk`. An existing file is replaced and keeps
        its permissions.

    Raises
    ------
    NotFittedError
        If `model` is not fitted.
    ValueError
        If `model` is or contains an object that the file format does not support.
    OSError
        If the file cannot be written, for example because its directory does not exist.

    See Also
    --------
    load : Load a saved model.

    Notes
    -----
    The file contains parts of the training data, such as category names and column quantiles.
    The file of an `IBLRanker` contains the training rows themselves.

    Examples
    --------
    >>> from labelrank import LinearRanker, datasets, io
    >>> X, y = datasets.load_example("iris")
    >>> io.save(LinearRanker(random_state=0).fit(X, y), "iris.lrk")
    >>> io.load("iris.lrk")
    LinearRanker(random_state=0)
    """
    arrays: list[np.ndarray] = []
    encoded_model = encode_json(model, arrays)
    check_is_fitted(model)
    document = {"format": FORMAT_VERSION, "labelrank": __version__, "model": encoded_model}
    json_text = json.dumps(document, allow_nan=False)
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT_NAME), json_text)
        for index, array in enumerate(arrays):
            with archive.open(f"{index}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: str | PathLike[str]) -> Any:
    """Load a model that `save` wrote, in this or an earlier release.

    Unlike unpickling, loading does not execute code from the file. It verifies the checksums, the
    parameters and the fitted state, and then predicts one row as a test.

    Parameters
    ----------
    path : str or path-like
        The model file.

    Returns
    -------
    model : estimator
        The fitted estimator. A parameter that did not exist when the file was saved has its
        default value.

    Raises
    ------
    ValueError
        If the file is not a labelrank model, is corrupted, or requires a newer release.
    OSError
        If the file cannot be opened.

    See Also
    --------
    save : Save a fitted model.

    Examples
    --------
    >>> from labelrank import LinearRanker, datasets, io
    >>> X, y = datasets.load_example("iris")
    >>> io.save(LinearRanker(random_state=0).fit(X, y), "iris.lrk")
    >>> io.load("iris.lrk").predict_orderings(X[:1])
    [['setosa', 'versicolor', 'virginica']]
    """
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read_model(archive, Path(path).stat().st_size)
        except NewerFormatError:
            raise
        except Exception as error:  # invalid content can raise any type of exception
            raise ValueError(
                f"{str(path)!r} is not a labelrank model, or is corrupted "
                f"({type(error).__name__}: {str(error)[:200]})."
            ) from None


def is_model_file(path: Path) -> bool:
    """Return whether `path` is a ZIP archive with a model document, without validating it."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return _DOCUMENT_NAME in archive.namelist()
    return False


def _read_model(archive: zipfile.ZipFile, file_size: int) -> Any:
    """Decode and validate the model in `archive`, whose file has `file_size` bytes."""
    members = {member.filename: member for member in archive.infolist()}
    # Rejects compressed and overlapping members, which could exhaust the memory.
    content_size = sum(member.file_size for member in members.values())
    if content_size > file_size:
        raise ValueError(f"the members declare {content_size} bytes, but the file has {file_size}")
    document = json.loads(archive.read(members[_DOCUMENT_NAME]))
    check_format_version(document)

    def read_array(index: int) -> np.ndarray:
        # Removing the member prevents repeated references from allocating it many times.
        with archive.open(members.pop(f"{index}.npy")) as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            if member.read(1):  # zipfile verifies the checksum only at the end of a member
                raise ValueError(f"{index}.npy has more data than its shape {array.shape} requires")
        return array

    decoder = _DECODER_CLASSES[document["format"]](read_array)
    model = decoder.decode(document["model"])
    # Nested estimators are decoded first, so the outermost one is last.
    check_state(decoder.models and model is decoder.models[-1], "model: must be an estimator")
    check_is_fitted(model)
    for estimator in decoder.models:
        _validate_loaded_model(estimator)
    return model


def _validate_loaded_model(model: Any) -> None:
    """Validate the parameters of `model` and, if it is fitted, its prediction for one row.

    The prediction also validates a network's weight count, which only the native core can compute.
    """
    get_thread_count(getattr(model, "n_jobs", None))  # raises if n_jobs is invalid
    with suppress(RuntimeError):  # raised if `device` is unavailable; prediction then uses the CPU
        model._check_parameters()
    if hasattr(model, "labels_") or hasattr(model, "classes_"):
        is_finite = all(np.isfinite(output).all() for output in _predict_dummy_row(model))
        check_state(is_finite, "the model's predictions must be finite")


def _predict_dummy_row(model: Any) -> list[np.ndarray]:
    """Return a ranker's outputs for a row of NaN, or a classifier's for a black image."""
    if not isinstance(model, BaseRanker):
        return [model.predict_proba(np.zeros((1, *model.image_shape_), dtype=np.uint8))]
    row: TableLike = np.full((1, model.n_features_in_), np.nan)
    if model._schema.names is not None:
        row = pd.DataFrame(row, columns=model._schema.names)
    outputs = [model.decision_function(row)]
    if len(model.labels_) <= _MAX_LABELS_FOR_PAIRWISE_CHECK:
        outputs.append(model.predict_pairwise(row))
    return outputs
