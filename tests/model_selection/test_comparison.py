"""Tests of the significance test and model ranking of `ModelComparison`.

The model named "consensus" is the baseline. A model's gain is its score minus the baseline's.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from labelrank.model_selection._comparison import ModelComparison

# Five values with mean 0 and standard error 0.01.
DEVIATIONS = np.arange(-2, 3) * 0.01 * np.sqrt(2)


def make_comparison(**fold_scores):
    fold_metrics = {name: pd.DataFrame({"tau": scores}) for name, scores in fold_scores.items()}
    return ModelComparison(fold_metrics, "tau", "shuffled rows")


@pytest.mark.parametrize(("factor", "expected"), [(0.99, False), (1.01, True)])
def test_gain_is_significant_above_corrected_t_threshold(factor, expected):
    threshold = stats.t.ppf(0.95, df=4) * 0.01 * np.sqrt(1 + 5 / 4)
    gains = factor * threshold + DEVIATIONS
    comparison = make_comparison(model=0.5 + gains, consensus=np.full(5, 0.5))
    result = comparison.compare_to_baseline("model")
    assert (result.mean, result.standard_error) == pytest.approx((factor * threshold, 0.01))
    assert result.is_significant is expected


def test_gain_is_not_significant_if_mean_score_is_zero():
    comparison = make_comparison(model=DEVIATIONS, consensus=np.full(5, -0.5))
    result = comparison.compare_to_baseline("model")
    assert result.mean == pytest.approx(0.5)
    assert not result.is_significant


def test_gain_from_one_fold_is_not_significant():
    comparison = make_comparison(model=[0.9, np.nan], consensus=[0.1, 0.1])
    result = comparison.compare_to_baseline("model")
    assert np.isnan(result.standard_error)
    assert not result.is_significant


def test_best_candidate_excludes_baseline_and_unscored_models():
    comparison = make_comparison(unscored=[np.nan], low=[-0.9], high=[-0.5], consensus=[-0.1])
    assert comparison.find_best_model() == "consensus"
    assert comparison.find_best_candidate() == "high"
    assert make_comparison(unscored=[np.nan], consensus=[0.1]).find_best_candidate() is None
