"""The type name and the schema of the fitted state of each estimator, in format 2.

The type names and keys are the file format, and must not change. Constructor parameters need no
schema: they are stored under their names.

A schema maps each stored key to `(attribute_name, field)`, where the field encodes and validates
the value. A string in an array shape, such as "labels", names a dimension that must have the same
size in all fields. A transduction is the training rankings with their unknown labels filled in by
the model. It is pending if only the data to compute it are stored.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from labelrank import _core
from labelrank.base import BaseRanker
from labelrank.ensemble._auto import AutoRanker
from labelrank.ensemble._conformal import ConformalRanker
from labelrank.ensemble._forest import ForestRanker
from labelrank.ensemble._reductions import LabelwiseRanker, PairwiseRanker
from labelrank.image._classifier import PreferenceNetClassifier
from labelrank.io.serialization import _records as records
from labelrank.io.serialization._fields import (
    Array,
    DictOf,
    DimensionSizes,
    InstanceOf,
    Integer,
    ListOf,
    Nullable,
    Number,
    OneOf,
    PositionMatrix,
    Record,
    Schema,
    check_state,
)
from labelrank.linear._consensus import ConsensusRanker
from labelrank.linear._ridge import LinearRanker
from labelrank.neighbors._ibl import IBLRanker
from labelrank.network._ranker import PNNRanker
from labelrank.rankings._validation import MAX_LABELS
from labelrank.semi_supervised._self_training import SelfTrainingRanker
from labelrank.semi_supervised._transduction import Transducer
from labelrank.tree._decision_trees import IGDTRanker, MMDTRanker


@dataclass(frozen=True)
class ModelFormat:
    """The stored form of one estimator class.

    `validator` checks the constraints between the attributes of a decoded estimator.
    """

    model_class: type
    schema: Schema
    validator: Callable[[Any], None]


def _check_labels(model: BaseRanker) -> None:
    label_count = len(model.labels_)
    check_state(
        2 <= label_count <= MAX_LABELS,
        f"labels: must have from 2 to {MAX_LABELS} items, got {label_count}",
    )
    check_state(len(set(model.labels_)) == label_count, "labels: must be unique")


def _check_nested_rankers(model: BaseRanker, estimators: Iterable[Any]) -> None:
    """Check that each ranker in `estimators` is fitted on data of the same shape as `model`."""
    for estimator in estimators:
        if not isinstance(estimator, BaseRanker):
            continue
        check_state(estimator.__sklearn_is_fitted__(), "a nested ranker must be fitted")
        expected = model.n_features_in_, len(model.labels_)
        actual = estimator.n_features_in_, len(estimator.labels_)
        check_state(
            actual == expected,
            f"a nested ranker must have (n_features, n_labels) = {expected}, got {actual}",
        )


def _check_meta_ranker(model: Any) -> None:
    _check_labels(model)
    check_state(
        hasattr(model.estimator_, "predict"),
        f"estimator: must have a predict method, got {type(model.estimator_).__name__}",
    )
    _check_nested_rankers(model, [model.estimator_])


def _check_auto_ranker(model: AutoRanker) -> None:
    _check_labels(model)
    check_state(model.weights_, "weights: must not be empty")
    check_state(
        model.weights_.keys() == model.estimators_.keys(),
        f"weights: must have the keys {list(model.estimators_)}, got {list(model.weights_)}",
    )
    weight_sum = sum(model.weights_.values())
    check_state(weight_sum < 1 + 1e-6, f"weights: must sum to at most 1, got {weight_sum}")
    _check_nested_rankers(model, model.estimators_.values())
    expected_count = model._schema.feature_count
    feature_counts = {member._schema.feature_count for member in model.estimators_.values()}
    check_state(
        feature_counts == {expected_count},
        f"estimators: must each have {expected_count} features, got {feature_counts}",
    )


def _check_ibl_ranker(model: IBLRanker) -> None:
    _check_labels(model)
    sample_count = len(model.examples_)
    check_state(
        model.n_neighbors_ <= sample_count,
        f"neighbor_count: must be at most the sample count {sample_count}, "
        f"got {model.n_neighbors_}",
    )


def _check_image_classifier(model: PreferenceNetClassifier) -> None:
    shape = model.image_shape_
    check_state(len(shape) == 2, f"image_shape: must be (height, width), got {shape}")
    check_state(
        math.prod(shape) <= _core.MAX_PIXELS,
        f"image_shape: must have at most {_core.MAX_PIXELS} pixels, got {shape}",
    )


def _check_pending_transduction(transducer: Transducer, sizes: DimensionSizes) -> None:
    positions = np.asarray(transducer.positions, np.float64)
    records.check_stored_positions(positions)
    incomplete_count = np.isnan(positions).any(axis=1).sum()
    check_state(
        len(transducer.inputs) == incomplete_count,
        f"inputs: must have {incomplete_count} rows, one per incomplete ranking, "
        f"got {len(transducer.inputs)}",
    )


_KENDALL_TAU = Number(-1.001, 1.001, allow_nan=True)  # 0.001 allows for rounding error
_LEARNING_CURVE = Array(np.floating, (None,), allow_nan=True)
_ENCODING_ENTRY = "encoding_", records.ENCODING
_RANKER_SCHEMA: Schema = {
    "labels": ("labels_", Array(np.generic, ("labels",))),
    "has_named_labels": ("_has_named_labels", records.BOOLEAN),
    "schema": ("_schema", records.FEATURE_SCHEMA),
    "calibrator": ("link_", records.CALIBRATOR),
    "ties": ("ties_", Nullable(records.TIE_PREDICTOR)),
}
_PENDING_TRANSDUCTION = Record(
    Transducer,
    {
        "positions": PositionMatrix(),
        "inputs": Array(np.floating, (None, "features"), allow_nan=True),
    },
    _check_pending_transduction,
)
_SEMI_SUPERVISED_SCHEMA: Schema = {
    **_RANKER_SCHEMA,
    "pseudo_labels": (
        "pseudo_labels_",
        OneOf(("propagation", "self_training", "class_means", None)),
    ),
    "transduction": ("transduction_", PositionMatrix()),
    "pending_transduction": None,  # only IBLRanker defers its transduction
}
_TREE_SCHEMA: Schema = {"trees": ("trees_", records.TREES), "shrinkage": ("shrinkage_", Number(0))}
_DECISION_TREE_SCHEMA: Schema = {
    **_SEMI_SUPERVISED_SCHEMA,
    **_TREE_SCHEMA,
    "can_be_empty": ("_has_missing_values", Array(np.bool_, ("features",))),
}
_REDUCTION_SCHEMA: Schema = {
    **_RANKER_SCHEMA,
    "encoding": ("encoding_", Nullable(records.ENCODING)),
    "estimators": ("estimators_", ListOf(InstanceOf())),
}
_ESTIMATOR_ENTRY = "estimator_", InstanceOf()

# Keyed by the type name that a state stores.
MODEL_FORMATS = {
    "auto": ModelFormat(
        AutoRanker,
        {
            **_RANKER_SCHEMA,
            "estimators": ("estimators_", DictOf(records.STRING, InstanceOf(BaseRanker))),
            "weights": ("weights_", DictOf(records.STRING, Number(0, 1.001))),
            "validation_score": ("validation_score_", _KENDALL_TAU),
            "summary": ("summary_", InstanceOf(pd.DataFrame)),
        },
        _check_auto_ranker,
    ),
    "conformal": ModelFormat(
        ConformalRanker,
        {
            **_RANKER_SCHEMA,
            "estimator": _ESTIMATOR_ENTRY,
            "threshold": ("threshold_", Number(0, math.inf)),
        },
        _check_meta_ranker,
    ),
    "consensus": ModelFormat(
        ConsensusRanker,
        {
            **_RANKER_SCHEMA,
            "ranking": ("ranking_", Array(np.integer, ("labels",), 1, MAX_LABELS)),
            "pair_probabilities": (
                "pair_probabilities_",
                Array(np.floating, ("labels", "labels"), 0, 1),
            ),
        },
        _check_labels,
    ),
    "forest": ModelFormat(
        ForestRanker,
        {
            **_RANKER_SCHEMA,
            **_TREE_SCHEMA,
            "oob_scores": (
                "oob_decision_function_",
                Array(np.floating, (None, "labels"), allow_nan=True),
            ),
            "oob_positions": ("oob_prediction_", PositionMatrix()),
            "oob_tau": ("oob_score_", _KENDALL_TAU),
        },
        _check_labels,
    ),
    "ibl": ModelFormat(
        IBLRanker,
        {
            **_SEMI_SUPERVISED_SCHEMA,
            "transduction": ("_transduction", Nullable(PositionMatrix())),
            "pending_transduction": ("_pending_transducer", Nullable(_PENDING_TRANSDUCTION)),
            "encoding": _ENCODING_ENTRY,
            "samples": ("examples_", records.LABELED_SAMPLES),
            "metric": ("space_", records.METRIC_TRANSFORM),
            "index": ("index_", records.NEIGHBOR_INDEX),
            "neighbor_count": ("n_neighbors_", Integer(1)),
        },
        _check_ibl_ranker,
    ),
    "igdt": ModelFormat(IGDTRanker, _DECISION_TREE_SCHEMA, _check_labels),
    "labelwise": ModelFormat(LabelwiseRanker, _REDUCTION_SCHEMA, _check_labels),
    "linear": ModelFormat(
        LinearRanker,
        {
            **_RANKER_SCHEMA,
            "encoding": _ENCODING_ENTRY,
            "alpha": ("alpha_", Number(0)),
            "weights": ("weights_", records.make_weight_field("scaled_features", "labels")),
            "intercept": ("intercept_", records.make_weight_field("labels")),
        },
        _check_labels,
    ),
    "mmdt": ModelFormat(MMDTRanker, _DECISION_TREE_SCHEMA, _check_labels),
    "pairwise": ModelFormat(PairwiseRanker, _REDUCTION_SCHEMA, _check_labels),
    "pnn": ModelFormat(
        PNNRanker,
        {
            **_RANKER_SCHEMA,
            "encoding": _ENCODING_ENTRY,
            "unit_weight": ("_unit_weight", Number(math.ulp(0.0))),  # any positive number
            "networks": ("networks_", ListOf(records.NETWORK, min_length=1)),
            "history": ("history_", _LEARNING_CURVE),
            "validation_history": ("validation_history_", Nullable(_LEARNING_CURVE)),
            "search_results": ("search_results_", InstanceOf(pd.DataFrame)),
        },
        _check_labels,
    ),
    "preference_net": ModelFormat(
        PreferenceNetClassifier,
        {
            "classes": ("classes_", Array(np.generic, ("labels",))),
            "image_shape": ("image_shape_", ListOf(Integer(1), tuple)),
            "average": ("average_", Integer(1)),
            "is_mirrored": ("mirrored_", records.BOOLEAN),
            "branches": ("branches_", ListOf(records.BRANCH, min_length=1)),
            "history": ("history_", _LEARNING_CURVE),
        },
        _check_image_classifier,
    ),
    "self_training": ModelFormat(
        SelfTrainingRanker,
        {**_SEMI_SUPERVISED_SCHEMA, "estimator": _ESTIMATOR_ENTRY},
        _check_meta_ranker,
    ),
}


def find_type_name(model_class: type) -> str | None:
    """Return the key in `MODEL_FORMATS` of `model_class` or its nearest base class, or None."""
    type_names = {entry.model_class: name for name, entry in MODEL_FORMATS.items()}
    return next((type_names[base] for base in model_class.__mro__ if base in type_names), None)
