"""Implementation of `labelrank predict`.

Each output row has a ranking such as "b>a=c". It can also have a confidence (the expected fraction
of correctly ordered label pairs), a shortlist (a set of labels that probably contains the best
one) and the position of each label, where 1 is best.
"""

import csv
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from labelrank import ConformalRanker, io
from labelrank.base import BaseRanker
from labelrank.cli._formatting import format_skipped_rows
from labelrank.cli._options import MAX_LABELS_FOR_DEFAULT_CONFIDENCE, check_output_path
from labelrank.io._output import atomic_write, escape_formula
from labelrank.io.serialization._archive import is_model_file
from labelrank.io.tables._formats import BINARY_SUFFIXES, open_table_reader
from labelrank.io.tables._new_rows import NewRowReader
from labelrank.preprocessing._text import to_text
from labelrank.rankings._orderings import format_orderings
from labelrank.utils._typing import IntArray
from labelrank.utils._warnings import suppress_warnings, warn_user

# Approximate number of probabilities per `predict_pairwise` call, which bounds its memory.
_PAIRS_PER_BATCH = 4_000_000
# "0.000" to "1.000". A table lookup is faster than formatting each value.
_CONFIDENCE_STRINGS = np.array([f"{i / 1000:.3f}" for i in range(1001)], dtype=object)

# The name and the cells of an output column.
_Column = tuple[str, Iterable[Any]]


def run_predict(
    model_path: Path,
    input_path: Path,
    output_path: Path | None,
    include_confidence: bool | None,
    include_positions: bool | None,
    **read_options: Any,
) -> None:
    suffix = output_path.suffix.lower() if output_path else ""
    if suffix in BINARY_SUFFIXES:
        raise ValueError(
            f"Predictions are written as CSV, so --output should end in .csv or .tsv, got {suffix}."
        )
    model = io.load(model_path)
    if not isinstance(model, BaseRanker):
        raise ValueError(
            "MODEL must be a ranker, got an image classifier. Load it in Python with "
            "labelrank.io.load."
        )
    check_output_path(
        output_path, model_path, input_path, can_overwrite=partial(_can_overwrite, model)
    )
    if include_confidence is None:
        include_confidence = len(model.labels_) <= MAX_LABELS_FOR_DEFAULT_CONFIDENCE
    if include_positions is None:
        # A label name that contains a separator makes the ranking column ambiguous.
        include_positions = any(set(str(label)) & set(">=") for label in model.labels_)

    reader = NewRowReader(input_path, model._schema, len(model.labels_), **read_options)
    delimiter = "\t" if suffix == ".tsv" else ","
    # A progress bar would garble predictions on the terminal. With None, tqdm shows the bar only if
    # standard error is a terminal.
    disable_progress = True if output_path is None and sys.stdout.isatty() else None
    with (
        atomic_write(output_path) if output_path else nullcontext(sys.stdout.buffer) as output_file,
        tqdm(unit=" rows", unit_scale=True, leave=False, disable=disable_progress) as progress_bar,
        suppress_warnings(),  # Unseen categories are reported below, summed over all chunks.
    ):
        for chunk_index, X in enumerate(reader):
            columns = _predict_columns(model, X, include_confidence, include_positions)
            output_file.write(_encode_csv(columns, delimiter, include_header=chunk_index == 0))
            output_file.flush()
            progress_bar.update(len(X))
    for line in format_skipped_rows(reader.skipped_rows):
        click.echo(line, err=True)
    for message in reader.describe_unknown_cells():
        warn_user(message)


def _can_overwrite(model: BaseRanker, path: Path) -> bool:
    """Return False if `path` is a model file, or a table with all feature columns of `model`."""
    feature_names = set(map(to_text, model._schema.names or []))
    with suppress(ValueError):  # The file is not a table.
        column_names = set(open_table_reader(path, feature_names, None, None, None).header.names)
        if feature_names and feature_names <= column_names:
            return False
    return not is_model_file(path)


def _predict_columns(
    model: BaseRanker, X: pd.DataFrame, include_confidence: bool, include_positions: bool
) -> list[_Column]:
    """Return the output columns for the rows of `X`, with spreadsheet formulas in cells escaped."""
    positions = np.asarray(model.predict(X))
    label_names = list(map(str, model.labels_))
    columns: list[_Column] = []
    if X.index.name:
        columns.append((X.index.name, map(escape_formula, X.index.tolist())))
    columns.append(("ranking", map(escape_formula, format_orderings(positions, label_names))))
    if include_confidence:
        columns.append(("confidence", _compute_confidence(model, X, positions)))
    if isinstance(model, ConformalRanker):
        shortlists = ("|".join(map(str, labels)) for labels in model.predict_set(X))
        columns.append(("shortlist", map(escape_formula, shortlists)))
    if include_positions:
        columns += zip(label_names, positions.T.tolist(), strict=True)
    return columns


def _compute_confidence(model: BaseRanker, X: pd.DataFrame, positions: IntArray) -> Iterator[str]:
    """Yield, as text, each row's mean probability of the label pairs that `positions` orders.

    A row in which all labels are tied yields an empty string.
    """
    batch_size = _PAIRS_PER_BATCH // positions.shape[1] ** 2 + 1
    for start in range(0, len(X), batch_size):
        batch = slice(start, start + batch_size)
        precedes = positions[batch, :, None] < positions[batch, None, :]
        probability_sums = np.einsum("ijk,ijk->i", model.predict_pairwise(X.iloc[batch]), precedes)
        pair_counts = np.count_nonzero(precedes, axis=(1, 2))
        thousandths = np.rint(1000 * probability_sums / np.maximum(pair_counts, 1)).astype(np.int64)
        yield from np.where(pair_counts, _CONFIDENCE_STRINGS[thousandths], "").tolist()


def _encode_csv(columns: list[_Column], delimiter: str, include_header: bool) -> bytes:
    buffer = StringIO()
    writer = csv.writer(buffer, delimiter=delimiter, lineterminator="\n")
    if include_header:
        writer.writerow(escape_formula(name) for name, _ in columns)
    writer.writerows(zip(*(cells for _, cells in columns), strict=True))
    return buffer.getvalue().encode()
