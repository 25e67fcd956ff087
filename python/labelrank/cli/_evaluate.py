"""Implementation of `labelrank evaluate`."""

# Only --report needs the optional matplotlib, and an unreadable input file is reported without
# waiting for scikit-learn to load.
__lazy_modules__ = [
    "labelrank.cli._html_report",
    "labelrank.cli._results",
    "labelrank.model_selection._comparison",
]

from functools import partial
from pathlib import Path
from typing import Any

import click

from labelrank.cli._html_report import HtmlReport
from labelrank.cli._models import build_model_params, make_model
from labelrank.cli._options import MAX_ROWS_FOR_TEN_FOLDS, check_output_path
from labelrank.cli._results import evaluate_dataset
from labelrank.io import read_dataset
from labelrank.model_selection._comparison import BASELINE_NAME

_HTML_SIGNATURE = b"<!doctype html"


def run_evaluate(
    input_path: Path,
    model_names: tuple[str, ...],
    n_folds: int | None,
    report_path: Path | None,
    as_json: bool,
    allow_ties: bool,
    time_limit: float | None,
    device: str,
    seed: int,
    **read_options: Any,
) -> None:
    check_output_path(report_path, input_path, can_overwrite=_is_html_file)
    if n_folds and read_options["fold"]:
        raise ValueError("--folds cannot be combined with --fold, which defines the folds.")
    # Created first, so that a missing matplotlib is reported before any slow work.
    report = HtmlReport(report_path, title=input_path.name) if report_path else None
    params = build_model_params(model_names, allow_ties, time_limit, device, seed)

    dataset = read_dataset(input_path, **read_options)
    models = {name: make_model(name, **params) for name in (*model_names, BASELINE_NAME)}
    if n_folds is None:
        n_folds = 10 if len(dataset.X) <= MAX_ROWS_FOR_TEN_FOLDS else 5
    fold_callback = partial(report.record_fold, dataset) if report else None
    results = evaluate_dataset(dataset, models, n_folds, seed, fold_callback)
    click.echo(results.format_json() if as_json else results.format_text())
    if report:
        report.write(results)


def _is_html_file(path: Path) -> bool:
    with path.open("rb") as file:
        has_signature = file.read(len(_HTML_SIGNATURE)) == _HTML_SIGNATURE
    return has_signature or path.suffix.lower() in (".html", ".htm")
