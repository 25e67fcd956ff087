"""Codecs for the values that JSON cannot represent, such as dates, tuples and DataFrames.

They occur in a model's label names, row ids, categories, result tables and parameters.
"""

import datetime
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

_MT19937_STATE_SIZE = 624


class ValueCodec(NamedTuple):
    """`encode` converts a `value_type` instance to the list of arguments that `decode` takes."""

    value_type: Any
    encode: Callable[[Any], list[Any]]
    decode: Callable[..., Any]


def _decode_object_array(shape: list[int], items: list[Any]) -> np.ndarray:
    return np.fromiter(items, dtype=object).reshape(shape)


def _encode_frame(frame: pd.DataFrame) -> list[Any]:
    return [frame.index, frame.columns, [column.to_numpy() for _, column in frame.items()]]


def _decode_frame(
    index: pd.Index, column_names: pd.Index, columns: list[np.ndarray]
) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(columns))).set_axis(index).set_axis(column_names, axis=1)


def _decode_random_state(
    algorithm: str, key: Any, key_index: int, has_gauss: int, cached_gaussian: float
) -> np.random.RandomState:
    # NumPy reads key[key_index] without a bounds check.
    key_index = min(max(key_index, 0), _MT19937_STATE_SIZE)
    rng = np.random.RandomState()
    rng.set_state((algorithm, key, key_index, has_gauss, cached_gaussian))
    return rng


# The keys are type names in the file format, and must not change. A value is encoded by the first
# codec whose type matches, so a subclass is listed before its base class.
VALUE_CODECS = {
    "float": ValueCodec(float, lambda value: [str(value)], float),  # NaN and infinities
    "tuple": ValueCodec(tuple, list, lambda *items: items),
    "objects": ValueCodec(
        np.ndarray, lambda array: [list(array.shape), list(array.flat)], _decode_object_array
    ),
    "frame": ValueCodec(pd.DataFrame, _encode_frame, _decode_frame),
    "range": ValueCodec(
        pd.RangeIndex,
        lambda index: [index.start, index.stop, index.step, index.name],
        lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    ),
    "levels": ValueCodec(
        pd.MultiIndex,
        lambda index: [index.get_level_values(level) for level in range(index.nlevels)],
        lambda *levels: pd.MultiIndex.from_arrays(levels),
    ),
    "index": ValueCodec(
        pd.Index,
        lambda index: [index.to_numpy(), index.name],
        lambda values, name: pd.Index(values, name=name),
    ),
    "missing": ValueCodec(type(pd.NA) | type(pd.NaT), lambda value: [], lambda: None),
    "time": ValueCodec(datetime.datetime, lambda value: [value.isoformat()], pd.Timestamp),
    "date": ValueCodec(
        datetime.date, lambda value: [value.isoformat()], datetime.date.fromisoformat
    ),
    "clock": ValueCodec(
        datetime.time, lambda value: [value.isoformat()], datetime.time.fromisoformat
    ),
    "duration": ValueCodec(
        datetime.timedelta, lambda value: [pd.Timedelta(value).value], pd.Timedelta
    ),
    "period": ValueCodec(pd.Period, lambda value: [str(value), value.freqstr], pd.Period),
    "interval": ValueCodec(
        pd.Interval, lambda value: [value.left, value.right, value.closed], pd.Interval
    ),
    "decimal": ValueCodec(Decimal, lambda value: [str(value)], Decimal),
    "bytes": ValueCodec(bytes, lambda value: [value.hex()], bytes.fromhex),
    "random_state": ValueCodec(
        np.random.RandomState, lambda rng: list(rng.get_state()), _decode_random_state
    ),
}
