"""Field types for declaring the schema of a model's state. Each validates the values it decodes.

A state is a dict of an object's attributes in their stored form, under keys that do not change when
an attribute is renamed.
"""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

# Maps a dimension name, such as "labels", to its size. The first field that is decoded with the
# name sets the size, and later fields must match it.
type DimensionSizes = dict[str, int]
# Each axis is a fixed size, a dimension name, or None for any size.
type ShapeSpec = tuple[int | str | None, ...]
# Maps each key of a state to its field, or to `(attribute_name, field)` if the attribute is not
# named like the key. None marks a key that has no attribute and is always stored as None.
type Schema = Mapping[str, Field | tuple[str, Field] | None]

_MAX_FLOAT = float(np.finfo(np.float64).max)
_ARRAY_ALIGNMENT = 8  # bytes


class StateError(ValueError):
    """A value in a model's state violates its schema."""


def check_state(condition: Any, message: str) -> None:
    """Raise StateError with `message` if `condition` is false."""
    if not condition:
        raise StateError(message)


class Field(ABC):
    """Converts one attribute to and from its stored form."""

    def encode(self, value: Any) -> Any:
        """Convert an attribute to nested dicts, lists, arrays, scalars and estimators."""
        return value

    @abstractmethod
    def decode(self, value: Any, sizes: DimensionSizes) -> Any:
        """Convert a stored value to the attribute, or raise StateError if it is invalid."""


@dataclass(frozen=True)
class InstanceOf(Field):
    """An instance of `value_type`, stored unchanged. The default accepts any value."""

    value_type: Any = object

    def decode(self, value: Any, sizes: DimensionSizes) -> Any:
        if not isinstance(value, self.value_type):
            expected = inspect.formatannotation(self.value_type)
            raise StateError(f"must be of type {expected}, got {type(value).__name__}")
        return value


@dataclass(frozen=True)
class OneOf(Field):
    """A string, integer or None from a fixed set of options."""

    options: tuple[Any, ...]

    def decode(self, value: Any, sizes: DimensionSizes) -> Any:
        is_option = isinstance(value, str | int | None) and value in self.options
        check_state(is_option, f"must be one of {self.options}, got {value!r}")
        return value


@dataclass(frozen=True)
class Number(Field):
    """A real number within inclusive bounds. The default bounds accept any finite number."""

    min_value: float = -_MAX_FLOAT
    max_value: float = _MAX_FLOAT
    allow_nan: bool = False

    def decode(self, value: Any, sizes: DimensionSizes) -> Any:
        check_state(isinstance(value, Real), f"must be a number, got {type(value).__name__}")
        check_state(
            self.min_value <= value <= self.max_value or (self.allow_nan and math.isnan(value)),
            f"must be from {self.min_value:g} to {self.max_value:g}, got {value}",
        )
        return value


@dataclass(frozen=True)
class Integer(Number):
    """An integer within inclusive bounds. If `dimension` is set, it is that dimension's size."""

    min_value: float = 0
    max_value: float = 2**31 - 1
    dimension: str | None = None

    def decode(self, value: Any, sizes: DimensionSizes) -> Any:
        is_integer = isinstance(value, Integral) and not isinstance(value, bool)
        check_state(is_integer, f"must be an integer, got {type(value).__name__}")
        if self.dimension:
            expected = sizes.setdefault(self.dimension, value)
            check_state(
                value == expected,
                f"must be {expected}, the number of {self.dimension}, got {value}",
            )
        return super().decode(value, sizes)


@dataclass(frozen=True)
class Array(Field):
    """A NumPy array of a subtype of `dtype`. Numeric elements are validated as by `Number`."""

    dtype: DTypeLike
    shape: ShapeSpec
    min_value: float = -_MAX_FLOAT
    max_value: float = _MAX_FLOAT
    allow_nan: bool = False

    def decode(self, value: Any, sizes: DimensionSizes) -> Any:
        check_state(isinstance(value, np.ndarray), f"must be an array, got {type(value).__name__}")
        if not np.issubdtype(value.dtype, self.dtype):
            expected = inspect.formatannotation(self.dtype)
            raise StateError(f"must have the dtype {expected}, got {value.dtype}")
        _check_shape(value.shape, self.shape, sizes)
        if value.size and value.dtype.kind in "iuf":
            element_field = Number(self.min_value, self.max_value, self.allow_nan)
            # fmin and fmax ignore NaN, while minimum and maximum propagate it.
            reductions: Any = (np.fmin, np.fmax) if self.allow_nan else (np.minimum, np.maximum)
            for reduction in reductions:
                element_field.decode(reduction.reduce(value, None).item(), sizes)
        # Dask can unpickle an array at any address, and NumPy does not realign structured arrays.
        return value.copy() if value.ctypes.data % _ARRAY_ALIGNMENT else value


@dataclass(frozen=True)
class PositionMatrix(Field):
    """An array or DataFrame of shape (n_samples, n_labels) with label positions or NaN."""

    def decode(self, value: Any, sizes: DimensionSizes) -> Any:
        positions = value.to_numpy() if isinstance(value, pd.DataFrame) else value
        array_field = Array(np.number, (None, "labels"), 1, sizes["labels"], allow_nan=True)
        array_field.decode(positions, sizes)
        return value


@dataclass(frozen=True)
class Nullable(Field):
    """None, or a value of `field`."""

    field: Field

    def encode(self, value: Any) -> Any:
        return None if value is None else self.field.encode(value)

    def decode(self, value: Any, sizes: DimensionSizes) -> Any:
        return None if value is None else self.field.decode(value, sizes)


@dataclass(frozen=True)
class ListOf(Field):
    """A sequence that is stored as a list and decoded to `container_type`.

    A dimension that is first named inside `item_field` can have a different size in each item.
    """

    item_field: Field
    container_type: type = list
    min_length: int = 0

    def encode(self, value: Any) -> Any:
        return [self.item_field.encode(item) for item in value]

    def decode(self, value: Any, sizes: DimensionSizes) -> Any:
        check_state(isinstance(value, list), f"must be a list, got {type(value).__name__}")
        check_state(
            len(value) >= self.min_length,
            f"must have a length of at least {self.min_length}, got {len(value)}",
        )
        return self.container_type(self.item_field.decode(item, dict(sizes)) for item in value)


@dataclass(frozen=True)
class DictOf(Field):
    """A dict that is stored as a list of pairs, which preserves the order and type of its keys."""

    key_field: Field
    value_field: Field

    def encode(self, value: Any) -> Any:
        return [
            [self.key_field.encode(key), self.value_field.encode(item)]
            for key, item in value.items()
        ]

    def decode(self, value: Any, sizes: DimensionSizes) -> Any:
        return {
            self.key_field.decode(key, sizes): self.value_field.decode(item, sizes)
            for key, item in ListOf(InstanceOf(list)).decode(value, sizes)
        }


@dataclass(frozen=True)
class Record(Field):
    """A dataclass that is stored as a dict with the keys of `schema`.

    `validator` checks the constraints between fields, and may add derived dimension sizes.
    """

    record_class: Callable[..., Any]
    schema: Schema
    validator: Callable[[Any, DimensionSizes], None] | None = None

    def encode(self, value: Any) -> Any:
        return encode_attributes(value, self.schema)

    def decode(self, value: Any, sizes: DimensionSizes) -> Any:
        record = self.record_class(**decode_attributes(value, self.schema, sizes))
        if self.validator:
            self.validator(record, sizes)
        return record


def list_attribute_names(schema: Schema) -> list[str]:
    return [attribute_name for _, attribute_name, _ in _list_entries(schema)]


def encode_attributes(instance: Any, schema: Schema) -> dict[str, Any]:
    """Return the state of `instance`: a dict with a stored value for each key of `schema`."""
    return dict.fromkeys(schema) | {
        key: field.encode(getattr(instance, attribute_name))
        for key, attribute_name, field in _list_entries(schema)
    }


def decode_attributes(state: Any, schema: Schema, sizes: DimensionSizes) -> dict[str, Any]:
    """Validate `state` against `schema`, and return the decoded values by attribute name.

    The message of a StateError starts with the nested keys of the invalid value.
    """
    check_state(isinstance(state, dict), f"must be a dict, got {type(state).__name__}")
    if state.keys() != schema.keys():
        raise StateError(
            f"has the missing keys {sorted(schema.keys() - state.keys())} "
            f"and the unexpected keys {sorted(state.keys() - schema.keys())}"
        )
    attributes = {}
    for key, attribute_name, field in _list_entries(schema):
        try:
            attributes[attribute_name] = field.decode(state[key], sizes)
        except StateError as error:
            raise StateError(f"{key}: {error}") from None
    return attributes


def _list_entries(schema: Schema) -> list[tuple[str, str, Field]]:
    """Return `(key, attribute_name, field)` for each key of `schema` that has an attribute."""
    return [
        (key, *entry) if isinstance(entry, tuple) else (key, key, entry)
        for key, entry in schema.items()
        if entry is not None
    ]


def _check_shape(shape: tuple[int, ...], spec: ShapeSpec, sizes: DimensionSizes) -> None:
    """Check `shape` against `spec`, and add each dimension that is new in `spec` to `sizes`."""
    check_state(len(shape) == len(spec), f"must have {len(spec)} dimensions, got the shape {shape}")
    expected = tuple(
        sizes.setdefault(axis, size) if isinstance(axis, str) else size if axis is None else axis
        for size, axis in zip(shape, spec, strict=True)
    )
    check_state(shape == expected, f"must have the shape {expected}, got {shape}")
