"""The schemas of the dataclasses that fitted estimators contain, in format 2.

The keys are the file format, and must not change. If an attribute is renamed, its entry keeps the
key, as in `"bin_count": ("n_bins", ...)`. The numeric bounds accept every fitted model, and reject
values that could overflow in a prediction.

A string in an array shape, such as "labels", names a dimension that must have the same size in all
fields of a model. The `sizes` argument of a validator maps these names to their sizes.
"""

import math
from typing import get_args

import numpy as np

from labelrank import _core
from labelrank.activations import Staircase
from labelrank.calibration._pairs import PairCalibrator
from labelrank.calibration._ties import TiePredictor
from labelrank.image._records import Branch, Pooling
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
    Record,
    StateError,
    check_state,
)
from labelrank.neighbors._index import NeighborIndex
from labelrank.neighbors._metric_learning import MetricTransform
from labelrank.network._records import Architecture, Network, Settings
from labelrank.preprocessing._columns import ColumnType, Kind
from labelrank.preprocessing._encoding import Encoding
from labelrank.preprocessing._imputation import Imputer
from labelrank.preprocessing._label_pairs import LabelPairEncoder, get_prediction_encoder
from labelrank.preprocessing._samples import LabeledSamples
from labelrank.preprocessing._schema import FeatureSchema
from labelrank.tree._trees import Trees

BOOLEAN = InstanceOf(bool | np.bool_)
STRING = InstanceOf(str)

_MAX_WEIGHT = 1e15
_WEIGHT = Number(-_MAX_WEIGHT, _MAX_WEIGHT)
# The memory layout of a tree node in the native core.
_NODE_DTYPE = np.dtype(
    [
        ("threshold", "f8"),
        ("feature", "i4"),
        ("left", "i4"),
        ("weight", "f4"),
        ("missing_left", "i4"),
    ]
)


def make_weight_field(*shape: int | str | None) -> Array:
    """Return the field of a float array of learned weights, whose magnitudes are bounded."""
    return Array(np.floating, shape, -_MAX_WEIGHT, _MAX_WEIGHT)


def check_stored_positions(positions: np.ndarray) -> None:
    """Check that each row of `positions` is a ranking, which may have ties and unknown labels."""
    is_valid = _core.find_invalid_position(positions, False, 1) is None
    check_state(is_valid, "positions: must be valid rankings, got an invalid position")


def _check_feature_schema(schema: FeatureSchema, sizes: DimensionSizes) -> None:
    """Check that the fields describe the same columns, and set the size of "features"."""
    column_count = schema.column_count
    names = range(column_count) if schema.names is None else schema.names
    check_state(
        len(set(names)) == len(names) == column_count,
        f"names: must be {column_count} unique names",
    )
    check_state(
        all(index < column_count for index in schema.types),
        f"types: column indices must be less than {column_count}",
    )
    check_state(
        schema.names is not None or not schema.types, "types: must be empty if names is None"
    )
    for index, categories in schema.categories.items():
        hash(categories)  # raises TypeError if a category is unhashable
        if schema.imputer is not None:
            codes = schema.imputer.rows[:, index]
            check_state(
                not (codes >= len(categories)).any(),
                f"imputer: category codes of column {index} must be less than {len(categories)}",
            )
    check_state(
        schema.imputer is None or len(schema.imputer.rows), "imputer: rows: must not be empty"
    )
    sizes["features"] = schema.feature_count


FEATURE_SCHEMA = Record(
    FeatureSchema,
    {
        "column_count": Integer(1, dimension="columns"),
        "names": Nullable(ListOf(InstanceOf())),
        "types": DictOf(
            Integer(),
            Record(
                ColumnType,
                {
                    "kind": OneOf(get_args(Kind.__value__)),
                    "unit": STRING,
                    "decimal": OneOf((".", ",")),
                    "day_first": Nullable(BOOLEAN),
                    "reference_year": Nullable(Integer(-(10**6), 10**6)),
                    "categories": ListOf(InstanceOf(), tuple),
                    "has_rare_values": BOOLEAN,
                },
            ),
        ),
        "id_column": Nullable(STRING),
        "label_column": Nullable(STRING),
        "imputer": Nullable(
            Record(
                Imputer,
                {
                    "rows": Array(np.floating, (None, "columns"), allow_nan=True),
                    "is_complete": Array(np.bool_, ("columns",)),
                    "has_empty_rows": BOOLEAN,
                },
            )
        ),
    },
    _check_feature_schema,
)

CALIBRATOR = Record(
    PairCalibrator, {"factor": Number(1e-30, 1e30), "curvature": Number(1e-30, 1e30)}
)

TIE_PREDICTOR = Record(
    TiePredictor,
    {
        "position_terms": make_weight_field(2, "labels"),
        "score_terms": Array(np.floating, (2, 2), -1e100, 1e100),
    },
)


def _check_encoding(encoding: Encoding, sizes: DimensionSizes) -> None:
    """Check the column indices and knots, and set the sizes of "inputs" and "scaled_features"."""
    columns = np.concatenate([encoding.columns, encoding.flag_columns, encoding.ramp_columns])
    check_state(
        (columns < sizes["features"]).all(),
        f"column indices must be less than the feature count {sizes['features']}",
    )
    is_sorted = (encoding.knots[:, 1:] >= encoding.knots[:, :-1]).all()
    check_state(is_sorted, "knots: each row must be in ascending order")
    sizes["inputs"] = encoding.n_inputs
    sizes["scaled_features"] = max(encoding.n_inputs - 1, 1)  # without the constant bias input


# The conversion of features to model inputs: `columns` are standardized, `flag_columns` get a
# missing-value indicator, and `ramp_columns` are mapped to quantiles by interpolating between the
# feature values in `knots`, whose quantiles are in `levels`.
ENCODING = Record(
    Encoding,
    {
        "columns": Array(np.integer, ("encoded_columns",), min_value=0),
        "centers": Array(np.floating, ("encoded_columns",)),
        "scales": Array(np.floating, ("encoded_columns",), min_value=0),
        "limit": Number(0, 1e6),
        "flag_columns": Array(np.integer, (None,), min_value=0),
        "ramp_columns": Array(np.integer, ("ramps",), min_value=0),
        "knots": Array(np.floating, ("ramps", "knots")),
        "levels": Array(np.floating, ("ramps", "knots"), 0, 1),
    },
    _check_encoding,
)

# The parameters of the staircase activation function.
_STAIRCASE = Record(
    Staircase,
    {
        "step_count": ("n_steps", Integer(1, 10_000)),
        "first": _WEIGHT,
        "width": Number(1e-15, _MAX_WEIGHT),
        "steepness": Number(1e-15, _MAX_WEIGHT),
        "height": Number(-1e3, 1e3),
        "base": Number(-1e3, 1e3),
    },
)


def _check_network(network: Network, sizes: DimensionSizes) -> None:
    """Check the optimizer state. The native core checks the weight count when it predicts."""
    if network.moments is not None:
        expected, actual = 2 * len(network.weights), len(network.moments)
        check_state(actual == expected, f"moments: must have {expected} values, got {actual}")


NETWORK = Record(
    Network,
    {
        "architecture": Record(
            Architecture,
            {
                "input_count": ("n_inputs", Integer(1, dimension="inputs")),
                "ramp_count": ("n_ramps", Integer(dimension="ramps")),
                "bin_count": ("n_bins", Integer()),
                "hidden_count": ("n_hidden", Integer(1)),
                "label_count": ("n_labels", Integer(2, dimension="labels")),
                "staircase": Nullable(_STAIRCASE),
            },
        ),
        "settings": Record(
            Settings,
            {
                "loss": OneOf(("pairwise", "spearman", "staircase", "first_choice")),
                "discount": Number(0, 1),
                "output_staircase": _STAIRCASE,
                "straight_through_hidden": BOOLEAN,
                "straight_through_output": BOOLEAN,
                "adaptive": BOOLEAN,
                "anneal": BOOLEAN,
                "bias": BOOLEAN,
                "learning_rate": Number(0, 1e30),
                "ramp_rate": Number(0, _MAX_WEIGHT),
                "weight_decay": Number(0, 1e6),
                "dropout": Number(0, 0.99),
                "weight_dropout": Number(0, 0.99),
                "batch_size": Integer(1),
                "epoch_count": ("n_epochs", Integer(1)),
                "stop_at_rho": Number(-1, math.inf),
            },
        ),
        "seed": Integer(),
        "weights": make_weight_field(None),
        "moments": Nullable(Array(np.float32, (None,))),
        "step_count": ("n_steps", Integer(0, 2**62)),
        "score_factor": Number(0, _MAX_WEIGHT),
    },
    _check_network,
)

# One branch of the image classifier: the kernels of one size, the pooling of their correlation
# maps, and the network that scores the classes from the pooled values.
BRANCH = Record(
    Branch,
    {
        "kernels": make_weight_field("kernels", None, None),
        "pooling": Record(
            Pooling,
            {
                "grid": ListOf(Integer(1), tuple, min_length=2),
                "span": Integer(1),
                "stride": Integer(1),
                "maximum": BOOLEAN,
                "threshold": Number(-1, 1),
            },
        ),
        "centers": make_weight_field("kernels"),
        "scales": make_weight_field("kernels"),
        "network": NETWORK,
    },
)


def _check_trees(trees: Trees, sizes: DimensionSizes) -> None:
    """Check that every traversal stays in bounds and terminates, and the shape of the margins.

    The margins are a node's prediction: one column per label pair or, with many labels, per label.
    """
    _check_nodes(trees.nodes, sizes)
    check_state(
        len(trees.roots) and trees.roots.max() < len(trees.nodes),
        f"roots: must be one or more indices less than the node count {len(trees.nodes)}",
    )
    expected, actual = get_prediction_encoder(sizes["labels"]), trees.label_pairs
    check_state(
        trees.margins.shape[1] == expected.n_margins,
        f"margins: must have {expected.n_margins} columns, got {trees.margins.shape[1]}",
    )
    has_all_pairs = np.array_equal([actual.first, actual.second], [expected.first, expected.second])
    check_state(
        has_all_pairs or not expected.has_pair_margins,
        f"label_pairs: must list every pair of the {sizes['labels']} labels in order",
    )


def _check_nodes(nodes: np.ndarray, sizes: DimensionSizes) -> None:
    """Check the node array. A node's children are `left` and `left + 1`; a leaf has `left` 0."""
    if nodes.dtype != _NODE_DTYPE:
        raise StateError(f"nodes: must have the dtype {_NODE_DTYPE}, got {nodes.dtype}")
    left, feature = nodes["left"].astype(np.int64), nodes["feature"]
    # Children that follow their parent rule out cycles.
    has_valid_children = (left > np.arange(len(nodes))) & (left + 1 < len(nodes))
    check_state(
        ((left == 0) | has_valid_children).all(),
        f"nodes: child indices must exceed the parent's index and be less than {len(nodes)}",
    )
    check_state(
        ((feature >= 0) & (feature < sizes["features"])).all(),
        f"nodes: feature must be from 0 to {sizes['features'] - 1}",
    )
    check_state(np.isin(nodes["missing_left"], (0, 1)).all(), "nodes: missing_left must be 0 or 1")
    check_state(
        not np.isnan(nodes["threshold"][left > 0]).any(),
        "nodes: the threshold of a split must not be NaN",
    )
    Array(np.floating, (None,), min_value=0).decode(nodes["weight"], sizes)


TREES = Record(
    Trees,
    {
        "nodes": Array(np.void, ("nodes",)),
        "margins": Array(np.int16, ("nodes", None), -_core.WIN, _core.WIN),
        "roots": Array(np.integer, (None,), min_value=0),
        "label_pairs": Record(
            LabelPairEncoder,
            {
                "label_count": ("n_labels", Integer(dimension="labels")),
                "first": Array(np.integer, ("pairs",), min_value=0),
                "second": Array(np.integer, ("pairs",), min_value=0),
            },
        ),
    },
    _check_trees,
)


def _check_samples(samples: LabeledSamples, sizes: DimensionSizes) -> None:
    check_state(len(samples), "must have at least 1 row, got 0")
    check_stored_positions(samples.positions)


LABELED_SAMPLES = Record(
    LabeledSamples,
    {
        "rows": Array(np.integer, ("samples",), min_value=0),
        "positions": Array(np.floating, ("samples", "labels"), allow_nan=True),
        "weights": Array(np.floating, ("samples",), 0, _MAX_WEIGHT),
        "is_observed": Array(np.bool_, ("samples",)),
    },
    _check_samples,
)

METRIC_TRANSFORM = Record(
    MetricTransform,
    {
        "metric": OneOf(("euclidean", "manhattan", "cosine", "learned")),
        "weights": Nullable(make_weight_field("scaled_features")),
        "rotation": Nullable(make_weight_field("scaled_features", "scaled_features")),
    },
)

NEIGHBOR_INDEX = Record(
    NeighborIndex,
    {"points": Array(np.floating, ("samples", "scaled_features"), -1e30, 1e30), "p": OneOf((1, 2))},
)
