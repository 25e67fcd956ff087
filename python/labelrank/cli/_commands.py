"""Declarations of the commands, with their arguments, options and help text."""

# A command's implementation is imported when it runs, so that --help does not load numpy, pandas
# or scikit-learn.
__lazy_modules__ = [
    "labelrank.cli._demo",
    "labelrank.cli._evaluate",
    "labelrank.cli._fit",
    "labelrank.cli._info",
    "labelrank.cli._predict",
]

from typing import Any

import click

from labelrank.cli._demo import run_demo
from labelrank.cli._errors import OneLineErrorGroup
from labelrank.cli._evaluate import run_evaluate
from labelrank.cli._fit import run_fit
from labelrank.cli._info import run_info
from labelrank.cli._models import MODEL_FACTORIES
from labelrank.cli._options import (
    COLUMNS_HELP,
    INPUT_PATH,
    MAX_LABELS_FOR_DEFAULT_CONFIDENCE,
    MAX_ROWS_FOR_TEN_FOLDS,
    OUTPUT_PATH,
    add_dataset_options,
    add_file_options,
    add_model_options,
)
from labelrank.cli._predict import run_predict

_MODEL_CHOICE = click.Choice(list(MODEL_FACTORIES), case_sensitive=False)


@click.group(cls=OneLineErrorGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="labelrank")
def main() -> None:
    """Predict a ranking of a fixed set of labels from a row of features."""


@main.command(epilog=COLUMNS_HELP)
@click.argument("input_path", metavar="FILE", type=INPUT_PATH)
@click.option(
    "--model",
    "model_names",
    type=_MODEL_CHOICE,
    multiple=True,
    default=["auto"],
    show_default=True,
    help="Model to compare with the consensus baseline. Repeat the option for several models.",
)
@click.option(
    "--folds",
    "n_folds",
    type=click.IntRange(2),
    metavar="N",
    help="Number of cross-validation folds. The default is 10 for up to "
    f"{MAX_ROWS_FOR_TEN_FOLDS} rows, and 5 otherwise.",
)
@click.option(
    "--report",
    "report_path",
    type=OUTPUT_PATH,
    help="Also write an HTML report with plots to this file. Requires matplotlib.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON instead of text.")
@add_model_options
@add_dataset_options
def evaluate(**options: Any) -> None:
    """Cross-validate models on FILE against a baseline.

    The baseline is the consensus model, which predicts the same ranking for every row.

    FILE is a CSV, TSV, Excel or Parquet table of features and a target. The default target is the
    column named ranking, with values such as tea>coffee=juice.
    """
    run_evaluate(**options)


@main.command(epilog=COLUMNS_HELP)
@click.argument("input_path", metavar="FILE", type=INPUT_PATH)
@click.option(
    "-o",
    "--output",
    "output_path",
    type=OUTPUT_PATH,
    required=True,
    help="File in which to save the fitted model.",
)
@click.option(
    "--model",
    "model_name",
    type=_MODEL_CHOICE,
    default="auto",
    show_default=True,
    help="Model to fit.",
)
@click.option(
    "--coverage",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="P",
    help="Calibrate the model so that predict also writes a shortlist of labels for each row, "
    "which contains the best label with probability P.",
)
@add_model_options
@add_dataset_options
def fit(**options: Any) -> None:
    """Fit a model to FILE and save it for the predict command.

    FILE is a CSV, TSV, Excel or Parquet table of features and a target. The default target is the
    column named ranking, with values such as tea>coffee=juice.
    """
    run_fit(**options)


@main.command()
@click.argument("model_path", metavar="MODEL", type=INPUT_PATH)
@click.argument("input_path", metavar="FILE", type=INPUT_PATH)
@click.option(
    "-o",
    "--output",
    "output_path",
    type=OUTPUT_PATH,
    help="Write the predictions to this CSV or TSV file instead of standard output.",
)
@click.option(
    "--confidence/--no-confidence",
    "include_confidence",
    default=None,
    help="Add a column with the expected fraction of correctly ordered label pairs. Enabled by "
    f"default for up to {MAX_LABELS_FOR_DEFAULT_CONFIDENCE} labels.",
)
@click.option(
    "--positions/--no-positions",
    "include_positions",
    default=None,
    help="Add one column per label with its predicted position (1 is best). Enabled by default if "
    "a label name contains > or =.",
)
@add_file_options
def predict(**options: Any) -> None:
    """Predict a ranking for each row of FILE.

    MODEL is a file saved by the fit command. FILE must contain the feature columns that the model
    was fitted on, and may contain other columns.
    """
    run_predict(**options)


@main.command()
def demo() -> None:
    """Evaluate a model on a bundled dataset and show predictions."""
    run_demo()


@main.command()
def info() -> None:
    """Show the version, instruction set, threads and CUDA devices."""
    run_info()
