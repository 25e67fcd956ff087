"""Converts an estimator to and from its versioned state, which model files and pickles share.

A state is a dict with three keys: `type` (a key of `MODEL_FORMATS`), `parameters` (the constructor
arguments) and `fitted` (the encoded fitted attributes, or None if the estimator is not fitted).
"""

import inspect
from typing import Any

from labelrank._version import __version__
from labelrank.io.serialization._fields import (
    check_state,
    decode_attributes,
    encode_attributes,
    list_attribute_names,
)
from labelrank.io.serialization._format1 import migrate_attributes
from labelrank.io.serialization._models import MODEL_FORMATS, find_type_name

FORMAT_VERSION = 2


class NewerFormatError(ValueError):
    """A model was saved by a newer release of labelrank, and this release cannot load it."""


def check_format_version(document: dict[str, Any]) -> None:
    """Raise NewerFormatError if a model file's JSON or a pickle state has a newer format."""
    if document["format"] > FORMAT_VERSION:
        raise NewerFormatError(
            f"This model was saved by labelrank {document['labelrank']}, in format "
            f"{document['format']}, but this release reads formats up to {FORMAT_VERSION}. "
            "Upgrade labelrank."
        )


def get_model_state(model: Any) -> dict[str, Any]:
    """Return the state of `model`. `type` is None if no class in its MRO has a format."""
    type_name = find_type_name(type(model))
    schema = MODEL_FORMATS[type_name].schema if type_name else {}
    is_fitted = schema and all(hasattr(model, name) for name in list_attribute_names(schema))
    parameter_names = _get_default_params(type(model))
    return {
        "type": type_name,
        "parameters": {
            name: getattr(model, name) for name in parameter_names if hasattr(model, name)
        },
        "fitted": encode_attributes(model, schema) if is_fitted else None,
    }


def create_model(state: dict[str, Any]) -> Any:
    """Create an estimator from its state, without calling its constructor."""
    model_class: Any = MODEL_FORMATS[state["type"]].model_class
    model = model_class.__new__(model_class)
    _set_model_state(model, state)
    return model


def create_format1_model(type_name: str, attributes: dict[str, Any]) -> Any:
    """Create an estimator from the instance attributes that a file of format 1 stores."""
    model_class = MODEL_FORMATS[type_name].model_class
    parameter_names = _get_default_params(model_class)
    state, extra_attributes = migrate_attributes(type_name, attributes, parameter_names)
    # Format 1 also stored the attributes that a user had added. They must not replace a method.
    for name in extra_attributes:
        check_state(
            not hasattr(model_class, name),
            f"the attribute {name!r} must not shadow {model_class.__name__}.{name}",
        )
    model = create_model(state)
    vars(model).update(extra_attributes)
    return model


def get_pickle_state(model: Any) -> dict[str, Any]:
    """Return the state of `model`, with the format version and the attributes outside its schema.

    The key `others` holds those attributes, which a user, a subclass or scikit-learn has added.
    """
    state = get_model_state(model)
    schema = MODEL_FORMATS[state["type"]].schema if state["fitted"] else {}
    stored_names = {*state["parameters"], *list_attribute_names(schema)}
    return {
        "format": FORMAT_VERSION,
        "labelrank": __version__,
        "model": state,
        "others": {name: value for name, value in vars(model).items() if name not in stored_names},
    }


def set_pickle_state(model: Any, pickle_state: dict[str, Any]) -> None:
    """Restore `model` from the result of `get_pickle_state`, or from a pickle of release 0.1.0."""
    if "labelrank" in pickle_state:
        check_format_version(pickle_state)
        state, extra_attributes = pickle_state["model"], pickle_state["others"]
    else:  # release 0.1.0 pickled the instance dict
        state, extra_attributes = migrate_attributes(
            find_type_name(type(model)), pickle_state, _get_default_params(type(model))
        )
    vars(model).update(extra_attributes)
    _set_model_state(model, state)


def _get_default_params(model_class: Any) -> dict[str, Any]:
    """Return each constructor parameter's default value, or None if the parameter is required."""
    return {
        name: None if parameter.default is parameter.empty else parameter.default
        for name, parameter in inspect.signature(model_class).parameters.items()
    }


def _set_model_state(model: Any, state: dict[str, Any]) -> None:
    """Set the attributes of `model` from `state`. A missing parameter takes its default value."""
    default_params = _get_default_params(type(model))
    if unknown_names := state["parameters"].keys() - default_params.keys():
        raise NewerFormatError(
            f"This {type(model).__name__} was saved with the parameters {sorted(unknown_names)}, "
            "which this release does not support. Upgrade labelrank."
        )
    vars(model).update(default_params | state["parameters"])
    if state["fitted"] is not None:
        model_format = MODEL_FORMATS[state["type"]]
        vars(model).update(decode_attributes(state["fitted"], model_format.schema, {}))
        model_format.validator(model)
