"""The time limit of AutoRanker: deadlines and progressive subsampling."""

import math
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from labelrank import AutoRanker, PNNRanker, _core
from labelrank.datasets import make_label_ranking
from labelrank.ensemble._budget import enforce_deadline, fit_progressive_subsamples

X, Y = make_label_ranking(400, 4, 5, noise=0.3, random_state=0)


def test_expired_time_limit_still_fits_linear_and_consensus():
    model = AutoRanker(time_limit=0.001, random_state=0).fit(X, Y)
    assert set(model.summary_.index) == {"linear", "consensus"}
    assert model.score(X, Y) > 0.5


def test_large_time_limit_fits_all_models_on_all_rows():
    X, Y = make_label_ranking(1200, 2, 3, random_state=0)
    model = AutoRanker(time_limit=1e6, random_state=0).fit(X, Y)
    assert model.summary_["rows"].tolist() == [1200] * 5


def test_deadline_interrupts_native_calls_only_inside_its_context():
    slow_model = PNNRanker(max_epochs=10**6, n_networks=1, early_stopping=False, random_state=0)
    with pytest.raises(TimeoutError), enforce_deadline(time.time() + 0.2):
        slow_model.fit(X, Y)
    assert_array_equal(_core.strict_positions([[0, 1]], 1), [[2, 1]])


@pytest.mark.parametrize(
    ("get_fit_seconds", "deadline", "expected_sizes", "expected_result"),
    [
        pytest.param(lambda size: size / 1000, 11, [1000, 8000], 8000, id="linear"),
        pytest.param(lambda size: size / 1000, 2, [1000], 1000, id="no_time_to_refit"),
        pytest.param(
            lambda size: math.sqrt(size / 1000), 21, [1000, 16_000, 20_000], 20_000, id="sublinear"
        ),
        pytest.param(lambda size: (size / 1000) ** 2, 11, [1000, 8000], 1000, id="refit_times_out"),
    ],
)
def test_subsample_size_grows_with_remaining_time(
    monkeypatch, get_fit_seconds, deadline, expected_sizes, expected_result
):
    X, Y = make_label_ranking(20_000, 1, 2, random_state=0)
    data = AutoRanker()._validate_fit_data(X, Y, None)
    sizes = []
    # The mock clock starts at 0 and advances only by the fit time of each subsample.
    monkeypatch.setattr(time, "time", lambda: sum(map(get_fit_seconds, sizes)))

    def fit_subsample(subsample):
        sizes.append(len(subsample.ranked))
        return sizes[-1], time.time() <= deadline

    result = fit_progressive_subsamples(fit_subsample, data, deadline, np.random.RandomState(0))
    assert result == expected_result
    assert sizes == expected_sizes
