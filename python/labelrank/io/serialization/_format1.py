"""Migrates a model's state from format 1 to format 2.

Format 1 stored the instance attributes of each object. Format 2 stores a state: a dict with the
estimator's `type` name, its constructor `parameters`, and its `fitted` attributes under fixed keys.
Every string in this module is a name that release 0.1.0 wrote or a key of format 2, so none of them
changes when the code is renamed.
"""

from collections.abc import Container
from typing import Any

# Maps an estimator's class name in format 1 to its type name in format 2.
MODEL_TYPE_NAMES = {
    "AutoRanker": "auto",
    "ConformalRanker": "conformal",
    "ConsensusRanker": "consensus",
    "ForestRanker": "forest",
    "IBLRanker": "ibl",
    "IGDTRanker": "igdt",
    "LinearRanker": "linear",
    "MMDTRanker": "mmdt",
    "PNNRanker": "pnn",
    "PreferenceNetClassifier": "preference_net",
    "SelfTrainingRanker": "self_training",
}
# The dataclasses that format 1 stored inside estimators.
RECORD_CLASS_NAMES = {
    *("Architecture", "Branch", "Contests", "Encoding", "Examples", "Features", "Link", "Network"),
    *("NeighborIndex", "Pooling", "Settings", "Space", "Staircase", "TieRule", "Trees"),
}
# Maps an estimator's fitted attribute in format 1 to its key in format 2.
_RENAMED_MODEL_ATTRIBUTES = {
    "_features": "schema",
    "_named_labels": "has_named_labels",
    "_pending": "pending_transduction",
    "examples_": "samples",
    "link_": "calibrator",
    "mirrored_": "is_mirrored",
    "n_neighbors_": "neighbor_count",
    "oob_decision_function_": "oob_scores",
    "oob_prediction_": "oob_positions",
    "oob_score_": "oob_tau",
    "space_": "metric",
}
# Fitted attributes whose key in format 2 is their name without leading and trailing underscores.
_RETAINED_MODEL_ATTRIBUTES = {
    *("_can_be_empty", "_transduction", "_unit_weight", "alpha_", "average_", "branches_"),
    *("classes_", "encoding_", "estimator_", "estimators_", "history_", "image_shape_", "index_"),
    *("intercept_", "labels_", "networks_", "pair_probabilities_", "pseudo_labels_", "ranking_"),
    *("search_results_", "shrinkage_", "summary_", "threshold_", "ties_", "trees_"),
    *("validation_history_", "validation_score_", "weights_"),
}
# Maps a dataclass field in format 1 to its key in format 2, if the two differ.
_RENAMED_RECORD_ATTRIBUTES = {
    "bend": "curvature",
    "by_place": "position_terms",
    "by_score": "score_terms",
    "centres": "centers",
    "contests": "label_pairs",
    "n_bins": "bin_count",
    "n_epochs": "epoch_count",
    "n_hidden": "hidden_count",
    "n_inputs": "input_count",
    "n_labels": "label_count",
    "n_ramps": "ramp_count",
    "n_steps": "step_count",
    "observed": "is_observed",
    "share": "score_factor",
}
# Caches, derived values, and the row groups, which only training uses.
_DISCARDED_ATTRIBUTES = {
    "_scanner",
    "_sides",
    "_tree",
    "feature_names_in_",
    "n_features_in_",
    "table_groups",
}


def migrate_attributes(
    type_name: str | None, attributes: dict[str, Any], parameter_names: Container[str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the format 2 state of an estimator, and the `attributes` that the format lacks."""
    parameters, fitted, extra_attributes = {}, {}, {}
    for attribute, value in attributes.items():
        if attribute in parameter_names:
            parameters[attribute] = value
        elif attribute in _RENAMED_MODEL_ATTRIBUTES or attribute in _RETAINED_MODEL_ATTRIBUTES:
            key = _RENAMED_MODEL_ATTRIBUTES.get(attribute, attribute.strip("_"))
            fitted[key] = _migrate_value(value)
        elif attribute not in _DISCARDED_ATTRIBUTES:
            extra_attributes[attribute] = value
    if "labels" in fitted:
        # In release 0.1.0, a ranker's calibrator and ties had these defaults as class attributes,
        # so an instance stored only its overrides.
        fitted = {"calibrator": {"factor": 1.0, "curvature": 1e-3}, "ties": None} | fitted
    if "pending_transduction" in fitted:
        # Format 1 stored the data for a deferred computation of `transduction_` as a tuple.
        fitted.setdefault("transduction", None)
        if (pending := fitted["pending_transduction"]) is not None:
            fitted["pending_transduction"] = dict(
                zip(("positions", "inputs"), pending, strict=True)
            )
    return {"type": type_name, "parameters": parameters, "fitted": fitted or None}, extra_attributes


def _migrate_value(value: Any) -> Any:
    """Convert the dataclasses in `value` to dicts, and the dicts to lists of pairs."""
    if isinstance(value, list | tuple):
        return list(map(_migrate_value, value))
    if isinstance(value, dict):
        return [[key, _migrate_value(item)] for key, item in value.items()]
    # Match by class name: a format 1 dataclass that has since moved or been removed is loaded as
    # an empty class of the same name, so isinstance would fail.
    module_name, class_name = type(value).__module__, type(value).__name__
    if not (module_name.startswith("labelrank.") and class_name in RECORD_CLASS_NAMES):
        return value
    if class_name == "Features":
        return _migrate_feature_schema(value)
    return {
        _RENAMED_RECORD_ATTRIBUTES.get(name, name): _migrate_value(item)
        for name, item in vars(value).items()
        if name not in _DISCARDED_ATTRIBUTES
    }


def _migrate_feature_schema(features: Any) -> dict[str, Any]:
    """Convert a `Features` record of format 1, which describes the columns of the training `X`."""
    default_fields = {"unit": "", "decimal": ".", "day_first": None, "reference_year": None}
    column_types = [
        [
            index,
            {
                "kind": "date" if name in features.dates else "category",
                "categories": features.categories.get(name, []),
                # An empty list means that every value was too rare to be a category.
                "has_rare_values": features.categories.get(name) == [],
                **default_fields,
            },
        ]
        for index, name in enumerate(features.names or [])
        if name in features.categories or name in features.dates
    ]
    return {
        "column_count": features.n_columns,
        "names": features.names,
        "types": column_types,
        "id_column": features.index,
        "label_column": None,
        "imputer": None,
    }
