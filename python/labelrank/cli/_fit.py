"""Implementation of `labelrank fit`."""

import sys
from pathlib import Path
from typing import Any

import click

from labelrank import AutoRanker, ConformalRanker, io
from labelrank.cli._dataset_summary import DatasetSummary
from labelrank.cli._formatting import format_table
from labelrank.cli._models import build_model_params, make_model
from labelrank.cli._options import check_output_path
from labelrank.io.serialization._archive import is_model_file
from labelrank.model_selection._splits import infer_splitter
from labelrank.preprocessing._schema import FeatureSchema


def run_fit(
    input_path: Path,
    output_path: Path,
    model_name: str,
    coverage: float | None,
    allow_ties: bool,
    time_limit: float | None,
    device: str,
    seed: int,
    **read_options: Any,
) -> None:
    check_output_path(output_path, input_path, can_overwrite=is_model_file)
    params = build_model_params([model_name], allow_ties, time_limit, device, seed)
    model = make_model(model_name, verbose=sys.stderr.isatty(), **params)
    if coverage:  # Also predict label sets that contain the best label with this probability.
        model = ConformalRanker(model, coverage, random_state=seed)
    dataset = io.read_dataset(input_path, **read_options)
    model.fit(dataset.X, dataset.Y, groups=dataset.groups, time=dataset.time)
    io.save(model, output_path)

    click.echo(_format_dataset(dataset) + "\n")
    ranker = getattr(model, "estimator_", model)  # Unwrap a meta-estimator.
    if isinstance(ranker, AutoRanker):
        click.echo(_format_ensemble(ranker))
    click.echo(
        f"Saved {model_name} as {output_path}. Next: labelrank predict {output_path} NEW_FILE"
    )


def _format_dataset(dataset: io.Dataset) -> str:
    """Describe the rows and columns of `dataset`, and how `fit` splits it for validation."""
    schema_and_values = FeatureSchema.from_table(dataset.X)
    splitter, _ = infer_splitter(
        dataset.X, dataset.Y, dataset.groups, dataset.time, schema_and_values
    )
    summary_lines = DatasetSummary(dataset, *schema_and_values).format_lines()
    return "\n".join([f"{len(dataset.X):,} rows", *summary_lines, f"split: {splitter.description}"])


def _format_ensemble(model: AutoRanker) -> str:
    """Format the weight and validation score of each candidate model, and the ensemble's score."""
    rows = [["model", "weight", "held-out tau", "rows"]]
    for name, result in model.summary_.iterrows():
        rows.append([name, f"{result.weight:.2f}", f"{result.tau:.3f}", f"{result.rows:,.0f}"])
    summary = (
        "Nothing beat the consensus, so every row gets the same ranking."
        if list(model.weights_) == ["consensus"]
        else f"Together they reach a held-out tau of {model.validation_score_:.3f}."
    )
    return "\n".join([*format_table(rows), "", summary])
