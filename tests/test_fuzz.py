"""Fuzz tests: random text and mutated model files give a valid result or a ValueError."""

import json
import os
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data.saved_models import (
    DOCUMENT_NAME,
    IMAGES,
    MODEL_DIRECTORY,
    X,
    read_archive,
    transform_npy,
    write_archive,
)
from labelrank import io, rankings

# Repeated tokens are sampled more often.
TOKENS = [*'aabbcAé1>>>== \t-,"\n\x00', "tea", "NA", "->", "\N{NO-BREAK SPACE}"]
ranking_texts = st.lists(st.sampled_from(TOKENS), max_size=9).map("".join) | st.text(max_size=6)

# The number of mutated copies of each model file.
MUTATION_COUNT = int(os.environ.get("LABELRANK_MUTATION_COUNT", "50"))
# The values that a mutation writes to a model file's JSON document.
REPLACEMENT_VALUES = [
    *(None, True, 0, -1, 1, 2, 33, 2**31, 2**63, 0.5, -1e300, "", "auto", []),
    *({"array": 0}, {"$array": 0}),  # a reference to 0.npy in formats 1 and 2
]


def parse_ranking_reference(text):
    """Parse text such as "a>b=c" to a dict of positions; None if a label is empty or repeated."""
    tie_groups = [group.split("=") for group in text.split(">")] if text.strip() else []
    entries = [
        (label.strip(), position)
        for position, group in enumerate(tie_groups, start=1)
        for label in group
    ]
    positions = dict(entries)
    return positions if len(positions) == len(entries) and "" not in positions else None


@settings(max_examples=500)
@given(st.lists(ranking_texts, max_size=3), st.booleans())
def test_from_orderings_matches_reference_parser(texts, last_row_is_list):
    expected = [*map(parse_ranking_reference, texts), {"b": 1, "a": 2}]
    orderings = [*texts, ["b", "a"] if last_row_is_list else "b>a"]
    if None in expected:
        with pytest.raises(ValueError, match=r"Row \d: .*(empty label|appears twice)"):
            rankings.from_orderings(orderings)
    else:
        Y = rankings.from_orderings(orderings)
        assert [row.dropna().to_dict() for _, row in Y.iterrows()] == expected


@settings(max_examples=200)
@given(st.lists(ranking_texts, min_size=1, max_size=4), st.sampled_from(["last", "unknown"]))
def test_read_table_returns_valid_positions_or_raises_value_error(tmp_path_factory, cells, rest):
    # `rest` determines whether the labels that a row omits are ranked last or are unknown.
    escaped_cells = (cell.replace('"', '""') for cell in cells)
    text = "x,ranking\n" + "".join(f'{i},"{cell}"\n' for i, cell in enumerate(escaped_cells))
    (path := tmp_path_factory.getbasetemp() / "fuzzed.csv").write_bytes(text.encode())
    try:
        X, Y = io.read_table(path, rest=rest)
    except ValueError as error:
        # A subclass, such as pandas.errors.ParserError, would be an unhandled error of a library.
        assert type(error) is ValueError  # noqa: PT017
    else:
        assert X["x"].tolist() == list(range(len(cells)))
        assert np.array_equal(Y, rankings.from_scores(Y, higher_is_better=False), equal_nan=True)


def iter_json_entries(node):
    """Yield `(container, key)` for each value in the nested dicts and lists of `node`."""
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from iter_json_entries(node[key])


def mutate_array(array, rng):
    """Return a copy of `array` with a different shape, or with three bytes overwritten."""
    if array.size == 0 or rng.random() < 0.4:
        variants = [array[:-1], array.T, array.ravel(), array[None], np.repeat(array, 2, axis=0)]
        return variants[rng.integers(len(variants))]
    mutated = array.copy()
    byte_view = mutated.reshape(-1).view(np.uint8)
    byte_view[rng.integers(len(byte_view), size=3)] = rng.choice([0, 1, 127, 128, 255], 3)
    return mutated


def mutate_model_file(source_path, output_path, rng):
    """Copy a model file, with one JSON value or one array changed and with valid checksums."""
    members = read_archive(source_path)
    name = DOCUMENT_NAME if rng.random() < 0.5 else rng.choice(list(members))
    if name == DOCUMENT_NAME:
        document = json.loads(members[name])
        entries = list(iter_json_entries(document))
        container, key = entries[rng.integers(len(entries))]
        container[key] = REPLACEMENT_VALUES[rng.integers(len(REPLACEMENT_VALUES))]
        members[name] = json.dumps(document)
    else:
        members[name] = transform_npy(members[name], lambda array: mutate_array(array, rng))
    write_archive(output_path, members)


def make_features(schema):
    """Return a DataFrame with the columns and categories of `schema`, and some missing values."""
    values = np.random.default_rng(0).integers(3, size=(len(X), schema.column_count))
    features = pd.DataFrame(values, columns=schema.names).mask(values == 2)
    for index, categories in schema.categories.items():
        features.isetitem(index, np.resize(np.fromiter([*categories, None], object), len(X)))
    return features


def assert_predictions_valid(model):
    """Check the outputs for input that matches the model's schema, which may have been mutated."""
    if hasattr(model, "classes_"):
        images = np.resize(IMAGES, (len(IMAGES), *model.image_shape_))
        assert np.isfinite(model.predict_proba(images)).all()
        return
    features = make_features(getattr(model, "estimator_", model)._schema)
    assert model.predict(features).shape == (len(features), len(model.labels_))
    assert np.isfinite(model.decision_function(features)).all()
    assert np.isfinite(model.predict_pairwise(features)).all()


@pytest.mark.native
@pytest.mark.parametrize(
    "source_path",
    sorted(MODEL_DIRECTORY.glob("format*/*.lrk")),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_mutated_model_file_is_rejected_or_predicts_finite_values(source_path, tmp_path):
    rng, mutated_path = np.random.default_rng(0), tmp_path / "mutated.lrk"
    rejected_count = 0
    for _ in range(MUTATION_COUNT):
        mutate_model_file(source_path, mutated_path, rng)
        with warnings.catch_warnings(action="ignore"):  # mutated numbers may overflow
            try:
                model = io.load(mutated_path)
            except ValueError:
                rejected_count += 1
            else:
                assert_predictions_valid(model)
    assert 0 < rejected_count < MUTATION_COUNT
