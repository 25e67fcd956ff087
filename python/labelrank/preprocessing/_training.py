"""Validates the arguments of `fit`, and holds them as a `TrainingSet`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from labelrank.preprocessing._labels import LabelSchema
from labelrank.preprocessing._schema import FeatureSchema
from labelrank.preprocessing._structure import build_splitter
from labelrank.rankings._validation import (
    check_positions,
    check_rows,
    check_weights,
    find_training_rows,
    format_names,
    get_label_names,
)
from labelrank.utils._frames import get_column_names, get_index, take_rows
from labelrank.utils._splits import FOLD_COUNT, Split, Splitter, truncate_splits
from labelrank.utils._typing import BoolArray, FloatArray, IntArray, TableLike
from labelrank.utils._warnings import warn_user

# Internal validation adds splits until their test sets total _TARGET_TEST_ROWS rows or
# _TARGET_TEST_LABELS known labels. Rows with more labels give a less noisy score.
_TARGET_TEST_ROWS, _TARGET_TEST_LABELS = 1400, 50_000
_MAX_TEST_ROWS_PER_SPLIT = 10_000


@dataclass(frozen=True)
class TrainingSet:
    """Validated training data. The arrays may alias the user's input, so they are read-only."""

    features: FloatArray  # (n_samples, n_features), with categories one-hot encoded
    positions: FloatArray  # (n_samples, n_labels): 1 is best and NaN is unknown
    weights: FloatArray
    ranked: BoolArray  # true for the rows with at least two known labels and a positive weight
    raw_table: TableLike  # X as it was passed to fit
    feature_schema: FeatureSchema
    label_schema: LabelSchema
    splitter: Splitter = field(default_factory=Splitter)  # the rows' groups and times

    def take(self, rows: IntArray) -> Self:
        return replace(
            self,
            features=self.features[rows],
            positions=self.positions[rows],
            weights=self.weights[rows],
            ranked=self.ranked[rows],
            raw_table=take_rows(self.raw_table, rows),
            splitter=self.splitter.take(rows),
        )

    def take_ranked_subset(self, ranked_rows: IntArray) -> Self:
        """Keep `ranked_rows` and all unranked rows, which semi-supervised learners use."""
        is_selected = ~self.ranked
        is_selected[ranked_rows] = True
        return self.take(np.flatnonzero(is_selected))

    def take_raw_rows(self, rows: IntArray) -> TableLike:
        """Return `rows` of `raw_table` if it is a data frame, and of `features` otherwise."""
        is_frame = get_column_names(self.raw_table) is not None
        return take_rows(self.raw_table, rows) if is_frame else self.features[rows]

    def split(self, rng: np.random.RandomState) -> list[Split]:
        """Return validation splits of the ranked rows, truncated to a target test row count.

        The list is empty if only one row is ranked.
        """
        rows = np.flatnonzero(self.ranked).astype(np.int32)
        fold_count = max(FOLD_COUNT, math.ceil(len(rows) / _MAX_TEST_ROWS_PER_SPLIT))
        sampled_positions = self.positions[rows[:: len(rows) // 100 + 1]]
        labels_per_row = np.isfinite(sampled_positions).sum(axis=1).mean()
        test_row_count = min(_TARGET_TEST_ROWS, int(_TARGET_TEST_LABELS / labels_per_row))
        return truncate_splits(self.splitter.split(rows, fold_count, rng), test_row_count)

    def wrap_positions(self, positions: FloatArray | IntArray) -> TableLike:
        """Return the training rows' `positions` with label names, for use as a fitted attribute.

        A data frame result is always pandas, so the model loads without other data frame libraries.
        """
        like = None if get_index(self.raw_table) is None else self.raw_table
        return self.label_schema.wrap_positions(positions, like)


def validate_training_data(
    X: TableLike,
    y: TableLike,
    sample_weight: TableLike,
    check_columns: Callable[[FeatureSchema, FloatArray], None],
) -> tuple[TrainingSet, FloatArray]:
    """Infer the schemas of `X` and `y`, and validate them.

    Also returns `X` as floats with one column per input column, before one-hot encoding.
    """
    schema, values = FeatureSchema.from_table(X)
    features = schema.expand(values)
    positions, weights, ranked = _validate_targets(X, y, sample_weight, len(features))
    if schema.column_count == 0:
        raise ValueError("X has no columns. It must have at least one feature.")
    check_columns(schema, values)
    best_positions = np.fmin.reduce(positions, axis=1, keepdims=True)
    if not (positions > best_positions).any(where=ranked[:, None]):
        raise ValueError(
            "y must have a row with two labels at different positions, but every ranked row ties "
            "all its labels."
        )

    labels = LabelSchema(get_label_names(y, positions.shape[1]), get_column_names(y) is not None)
    is_unseen = np.isnan(positions).all(axis=0, where=ranked[:, None])
    if is_unseen.any():
        warn_user(
            f"No training row ranks {format_names(labels.names[is_unseen])}, so its predicted "
            "position is arbitrary."
        )
    return TrainingSet(features, positions, weights, ranked, X, schema, labels), values


def prepare_validation(
    data: TrainingSet, values: FloatArray, groups: TableLike, time: TableLike
) -> TrainingSet:
    """Add the splitter for internal validation, and the imputer that predictions use."""
    schema = data.feature_schema
    schema = replace(schema, imputer=schema.fit_imputer(values, data.ranked))
    splitter = build_splitter(
        data.raw_table, (schema, values), data.positions, data.ranked, groups, time
    )
    return replace(data, feature_schema=schema, splitter=splitter)


def validate_incremental_data(
    X: TableLike, y: TableLike, sample_weight: TableLike, schema: FeatureSchema, labels: LabelSchema
) -> TrainingSet:
    """Validate a further batch for `partial_fit` against the schemas of the fitted model."""
    features = schema.expand(schema.convert(X))
    targets = _validate_targets(X, labels.align_columns(y), sample_weight, len(features))
    return TrainingSet(features, *targets, X, schema, labels)


def check_usable_columns(schema: FeatureSchema, values: FloatArray) -> None:
    """Warn about text columns with too many distinct values, or raise if `X` has no others."""
    unusable = schema.find_unusable_columns(values)
    names = format_names(map(schema.get_name, unusable))
    reason = "text with too many distinct values, such as ids or free text"
    if len(unusable) == schema.column_count:
        raise ValueError(
            f"No column is usable as a feature: X has only {names} ({reason}). Expected at least "
            "one numeric, date or categorical column."
        )
    if unusable:
        warn_user(f"The model cannot learn from {names}: {reason}.")


def _validate_targets(
    X: TableLike, y: TableLike, sample_weight: TableLike, row_count: int
) -> tuple[FloatArray, FloatArray, BoolArray]:
    """Return the positions, the row weights and the mask of the ranked rows."""
    positions = check_positions(y, "y", reject_ratings=True)
    check_rows(X, y, row_count, len(positions))
    weights = check_weights(sample_weight, len(positions))
    return positions, weights, find_training_rows(positions, weights)
