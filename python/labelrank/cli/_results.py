"""Cross-validation results of a dataset, and their formatting as text and JSON.

The baseline, or consensus, is the model that predicts one ranking for all rows. A model's gain is
its score minus the baseline's, averaged over the folds. A candidate is any model but the baseline.
"""

import json
import math
from dataclasses import dataclass
from typing import Any

from labelrank.cli._dataset_summary import DatasetSummary
from labelrank.cli._formatting import format_table
from labelrank.io import Dataset
from labelrank.model_selection._comparison import (
    BASELINE_NAME,
    FoldCallback,
    ModelComparison,
    compare_models,
)
from labelrank.model_selection._splits import resolve_splits
from labelrank.preprocessing._schema import FeatureSchema

_METRIC_TITLES = {
    "kendall_tau": "Kendall tau",
    "spearman_rho": "Spearman rho",
    "tau_x": "tau-x",
    "top_1_accuracy": "top-1",
    "regret": "regret",
}


@dataclass(frozen=True)
class EvaluationResults:
    """A comparison of models, with the dataset and the seed that produced it."""

    dataset: Dataset
    dataset_summary: DatasetSummary
    comparison: ModelComparison
    seed: int

    def format_text(self) -> str:
        sections = [
            self.format_header(),
            format_table(self.build_metric_table()),
            self.format_legend(),
            [self.format_summary()],
        ]
        return "\n\n".join("\n".join(lines) for lines in sections).strip()

    def format_json(self) -> str:
        document = {
            "rows": len(self.dataset.X),
            "features": list(self.dataset.X.columns),
            "column_types": self.dataset_summary.column_types,
            "unused_columns": self.dataset_summary.unused_columns,
            "skipped_rows": self.dataset.skipped_rows,
            "labels": list(self.dataset.Y.columns),
            "split": self.comparison.split_description,
            "folds": self.comparison.n_folds,
            "seed": self.seed,
            "models": {name: self._build_model_json(name) for name in self.comparison.fold_metrics},
        }
        return json.dumps(document, indent=2)

    def format_header(self) -> list[str]:
        """Return the lines that describe the dataset and how its rows were split."""
        return [
            f"{len(self.dataset.X):,} rows, {self.comparison.n_folds} folds",
            *self.dataset_summary.format_lines(),
            f"split: {self.comparison.split_description}",
        ]

    def build_metric_table(self) -> list[list[str]]:
        """Return the cells of a header row and of one row per model."""
        comparison = self.comparison
        metrics = [
            name for name in _METRIC_TITLES if name in comparison.fold_metrics[BASELINE_NAME]
        ]
        if comparison.primary_metric != "tau_x":
            metrics.remove("tau_x")  # Shown only for models that predict ties.
        rows = [["model", *(_METRIC_TITLES[metric] for metric in metrics), "seconds"]]
        for name, fold_metrics in comparison.fold_metrics.items():
            estimates = [
                _format_estimate(fold_metrics[metric].mean(), fold_metrics[metric].sem())
                for metric in metrics
            ]
            rows.append([name, *estimates, f"{fold_metrics['seconds'].sum():.1f}"])
        return rows

    def format_legend(self) -> list[str]:
        lines = ["Mean ± standard error over folds. Consensus gives every row the same ranking."]
        if self.dataset.scores is not None:
            lines.append("Regret is the score lost by trying only the first predicted label.")
        return lines

    def format_summary(self) -> str:
        """State whether the best candidate beats the baseline, or return "" if none has a score."""
        comparison = self.comparison
        name = comparison.find_best_candidate()
        if name is None:
            return ""
        gain = comparison.compare_to_baseline(name)
        estimate = _format_estimate(gain.mean, gain.standard_error)
        gain_text = f"{estimate} in {_METRIC_TITLES[comparison.primary_metric]}"
        if gain.is_significant:
            return f"{name} beats the consensus by {gain_text}."
        summary = f"No model is shown to beat the consensus: the gain of {name} is {gain_text}"
        # Significance also requires a score above 0, so report when a large gain fails that test.
        if gain.mean > gain.standard_error and not comparison.is_score_significant(name):
            return f"{summary}, but its score is not significantly above 0."
        return f"{summary}."

    def _build_model_json(self, name: str) -> dict[str, Any]:
        fold_metrics = self.comparison.fold_metrics[name]
        fold_scores = fold_metrics.drop(columns="seconds")
        gain = self.comparison.compare_to_baseline(name)
        statistics = {
            **fold_scores.mean(),
            **fold_scores.sem().add_suffix("_error"),
            "gain": gain.mean,
            "gain_error": gain.standard_error,
            "seconds": fold_metrics["seconds"].sum(),
        }
        # JSON cannot represent NaN.
        statistics = {
            key: None if math.isnan(value) else value for key, value in statistics.items()
        }
        return statistics | {"beats_consensus": gain.is_significant}


def evaluate_dataset(
    dataset: Dataset,
    models: dict[str, Any],
    n_folds: int,
    seed: int,
    fold_callback: FoldCallback | None = None,
) -> EvaluationResults:
    """Cross-validate `models`. Predefined folds in `dataset` take precedence over `n_folds`."""
    schema_and_values = FeatureSchema.from_table(dataset.X)
    dataset_summary = DatasetSummary(dataset, *schema_and_values)
    cv = resolve_splits(
        dataset.X,
        dataset.Y,
        n_folds if dataset.folds is None else dataset.folds,
        seed,
        groups=dataset.groups,
        time=dataset.time,
        schema_and_values=schema_and_values,
    )
    del schema_and_values  # Free this copy of X before fitting.
    comparison = compare_models(
        models,
        dataset.X,
        dataset.Y,
        cv,
        scores=dataset.scores,
        higher_is_better=dataset.higher_is_better,
        fold_callback=fold_callback,
    )
    return EvaluationResults(dataset, dataset_summary, comparison, seed)


def _format_estimate(mean: float, standard_error: float) -> str:
    return " ± ".join(
        "n/a" if math.isnan(value) else f"{value:,.3f}" for value in (mean, standard_error)
    )
