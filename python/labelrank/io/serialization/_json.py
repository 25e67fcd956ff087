"""Converts a model to and from a JSON document and a list of arrays.

Decoding instantiates only the types in `MODEL_FORMATS` and `VALUE_CODECS`, and never imports a
name that the document contains.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from labelrank._pickle_paths import make_placeholder_class
from labelrank.io.serialization._fields import check_state
from labelrank.io.serialization._format1 import MODEL_TYPE_NAMES, RECORD_CLASS_NAMES
from labelrank.io.serialization._models import MODEL_FORMATS
from labelrank.io.serialization._state import create_format1_model, create_model, get_model_state
from labelrank.io.serialization._values import VALUE_CODECS

_MODEL_CLASSES = {model_format.model_class for model_format in MODEL_FORMATS.values()}


def encode_json(value: Any, arrays: list[np.ndarray]) -> Any:
    """Convert `value` to JSON-compatible data, and append the arrays in it to `arrays`.

    A value that JSON cannot represent becomes a tagged object, `{"$<type name>": content}`. The
    content of an array is its index in `arrays`.
    """
    if isinstance(value, np.bool_ | np.integer | np.floating):
        value = value.item()
    if isinstance(value, bool | int | str | None) or (
        type(value) is float and math.isfinite(value)
    ):
        return value
    if isinstance(value, list):
        return [encode_json(item, arrays) for item in value]
    if isinstance(value, dict):
        return {key: encode_json(item, arrays) for key, item in value.items()}
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays.append(value)
        return {"$array": len(arrays) - 1}
    if type(value) in _MODEL_CLASSES:
        return {"$model": encode_json(get_model_state(value), arrays)}
    for type_name, codec in VALUE_CODECS.items():
        if isinstance(value, codec.value_type):
            return {f"${type_name}": encode_json(codec.encode(value), arrays)}
    raise ValueError(
        f"Cannot save an object of type {type(value).__name__}: expected a labelrank estimator "
        "with no estimator of another library, and with labels, row ids and categories that are "
        "strings, numbers or dates. Use joblib.dump instead."
    )


class JsonDecoder:
    """Decodes the output of `encode_json`.

    `read_array` returns the array with a given index. `models` lists the estimators decoded so
    far, each after the estimators that it contains.
    """

    def __init__(self, read_array: Callable[[int], np.ndarray]) -> None:
        self._read_array = read_array
        self.models: list[Any] = []

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return list(map(self.decode, node))
        return self._decode_object(node) if isinstance(node, dict) else node

    def _decode_object(self, node: dict[str, Any]) -> Any:
        if len(node) != 1 or not (tag := next(iter(node))).startswith("$"):
            return self._decode_dict(node)
        if tag == "$model":
            self.models.append(create_model(self._decode_dict(node[tag])))
            return self.models[-1]
        return self._decode_tagged_value(tag.removeprefix("$"), node[tag])

    def _decode_dict(self, node: dict[str, Any]) -> dict[str, Any]:
        return {key: self.decode(item) for key, item in node.items()}

    def _decode_tagged_value(self, type_name: str, content: Any) -> Any:
        if type_name == "array":
            return self._read_array(content)
        return VALUE_CODECS[type_name].decode(*self.decode(content))


class Format1Decoder(JsonDecoder):
    """Decodes format 1, in which every object is `{"<class or type name>": content}`."""

    def _decode_object(self, node: dict[str, Any]) -> Any:
        check_state(len(node) == 1, f"an object of format 1 must have 1 key, got {len(node)}")
        ((tag, content),) = node.items()
        if tag in MODEL_TYPE_NAMES:
            attributes = self._decode_dict(content)
            self.models.append(create_format1_model(MODEL_TYPE_NAMES[tag], attributes))
            return self.models[-1]
        if tag in RECORD_CLASS_NAMES:
            # An instance of an empty class named `tag` holds the attributes until their migration.
            record = make_placeholder_class(tag)()
            vars(record).update(self._decode_dict(content))
            return record
        if tag == "dict":
            return dict(self.decode(content))
        return self._decode_tagged_value(tag, content)
