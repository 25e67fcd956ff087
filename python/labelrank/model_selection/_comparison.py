"""Cross-validation of several models on the same splits, with significance tests.

The baseline is the consensus model, which predicts one ranking for all rows. A model's score is its
value of the primary metric, a rank correlation that is 0 for random predictions. Its gain is its
score minus the baseline's.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from labelrank.model_selection._cross_validation import FoldResult, fit_folds
from labelrank.model_selection._splits import ResolvedSplits
from labelrank.utils._statistics import estimate_mean_difference
from labelrank.utils._typing import TableLike

BASELINE_NAME = "consensus"
_CONFIDENCE_LEVEL = 0.95

# Called with the model's name after each fold.
FoldCallback = Callable[[str, FoldResult], None]


class TTestResult(NamedTuple):
    """A mean over folds, its standard error, and whether it is significantly above 0."""

    mean: float
    standard_error: float
    is_significant: bool


@dataclass(frozen=True)
class ModelComparison:
    """Cross-validation results of several models, one of which is named `BASELINE_NAME`."""

    fold_metrics: dict[str, pd.DataFrame]  # By model name: one row per fold, one column per metric.
    primary_metric: str  # The column by which the models are compared.
    split_description: str

    @property
    def n_folds(self) -> int:
        return len(self.fold_metrics[BASELINE_NAME])

    def find_best_model(self) -> str:
        """Return the name of the model with the highest mean score. NaN ranks last."""
        return str(self._compute_mean_scores().fillna(-np.inf).idxmax())

    def find_best_candidate(self) -> str | None:
        """Return the name of the best non-baseline model, or None if none has a score."""
        mean_scores = self._compute_mean_scores().drop(BASELINE_NAME).dropna()
        return None if mean_scores.empty else str(mean_scores.idxmax())

    def compare_to_baseline(self, name: str) -> TTestResult:
        """Test the model's per-fold gain over the baseline.

        On random rankings, the consensus of a training set is negatively correlated with its test
        set, so a random predictor would beat it. The gain is therefore significant only if the
        model's score is also significantly above 0.
        """
        gain = _run_corrected_t_test(self._get_scores(name) - self._get_scores(BASELINE_NAME))
        return gain._replace(is_significant=gain.is_significant and self.is_score_significant(name))

    def is_score_significant(self, name: str) -> bool:
        """Return whether the model's mean score is significantly above 0."""
        return _run_corrected_t_test(self._get_scores(name)).is_significant

    def _get_scores(self, name: str) -> pd.Series:
        return self.fold_metrics[name][self.primary_metric]

    def _compute_mean_scores(self) -> pd.Series:
        return pd.Series({name: self._get_scores(name).mean() for name in self.fold_metrics})


def compare_models(
    models: Mapping[str, Any],
    X: TableLike,
    y: TableLike,
    cv: ResolvedSplits,
    *,
    scores: TableLike = None,
    higher_is_better: bool = True,
    fold_callback: FoldCallback | None = None,
) -> ModelComparison:
    """Cross-validate each of `models`, which must include the key `BASELINE_NAME`.

    `scores` are the measurements from which `y` was derived. If they are not None, the metrics
    include the regret: the difference between a row's best measurement and that of its first
    predicted label. The primary metric is tau-x, which rewards correct ties, if the baseline
    predicts ties, and Kendall's tau otherwise.
    """
    fold_metrics = {}
    for name, model in models.items():
        records = []
        for fold in fit_folds(
            model, X, y, cv, progress_title=name, return_estimator=fold_callback is not None
        ):
            records.append(fold.compute_metrics(y, scores, higher_is_better))
            if fold_callback is not None:
                fold_callback(name, fold)
        # Regret can be infinite. Such folds are excluded from the means, like undefined ones.
        fold_metrics[name] = pd.DataFrame(records).replace(np.inf, np.nan)
    primary_metric = "tau_x" if models[BASELINE_NAME].allow_ties else "kendall_tau"
    return ModelComparison(fold_metrics, primary_metric, cv.description)


def _run_corrected_t_test(fold_values: pd.Series) -> TTestResult:
    """Run a one-sided t-test of whether the mean of the non-NaN `fold_values` is above 0."""
    n_folds = fold_values.count()
    if n_folds < 2:
        return TTestResult(fold_values.mean(), math.nan, False)
    mean, standard_error = estimate_mean_difference(fold_values.dropna().to_numpy())
    # Folds share training rows, so the standard error is too low. Nadeau and Bengio's correction
    # increases it. `stdtrit` is the quantile function of Student's t-distribution.
    correction = math.sqrt(1 + n_folds / (n_folds - 1))
    threshold = stdtrit(n_folds - 1, _CONFIDENCE_LEVEL) * standard_error * correction
    return TTestResult(mean, standard_error, bool(mean > threshold))
