"""Tests of the `device` parameter that need no GPU. The GPU tests are in tests/gpu."""

import pickle

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal

from labelrank import PNNRanker, PreferenceNetClassifier
from labelrank.cli import main
from labelrank.datasets import make_label_ranking
from labelrank.image import spearman_scan
from labelrank.model_selection import search_networks

X, Y = make_label_ranking(20, 16, 3, random_state=0)
IMAGES, CLASSES = X.reshape(20, 4, 4), np.arange(20) % 2
UNAVAILABLE_DEVICE = "cuda:999"

# Passing None as data verifies that `device` is validated before the data is read.
DEVICE_CALLS = [
    lambda device: PNNRanker(device=device).fit(None, None),
    lambda device: PreferenceNetClassifier(device=device).fit(None, None),
    lambda device: spearman_scan(None, None, device=device),
    lambda device: search_networks(PNNRanker(device=device), None, None, {}),
    lambda device: PNNRanker(device=device).partial_fit(X, Y),
]


@pytest.mark.parametrize("call", DEVICE_CALLS)
def test_unavailable_gpu_error_states_cause_and_remedy(call):
    expected_messages = [
        "This build .* no CUDA back end.* LABELRANK_CUDA=ON",
        "NVIDIA driver is missing.* Install",
        "NVIDIA driver finds no GPU.* nvidia-smi",
        "no GPU cuda:999.*labelrank info",
    ]
    with pytest.raises(RuntimeError, match="|".join(expected_messages)):
        call(UNAVAILABLE_DEVICE)


@pytest.mark.parametrize("call", DEVICE_CALLS)
@pytest.mark.parametrize("device", ["gpu", "cuda:-1", "cuda:", "cuda:" + "9" * 30, 0, None])
def test_invalid_device_raises(call, device):
    with pytest.raises(ValueError, match="device must be 'cpu', 'cuda' or 'cuda:N'"):
        call(device)


@pytest.mark.parametrize(
    ("estimator_class", "data"), [(PNNRanker, (X, Y)), (PreferenceNetClassifier, (IMAGES, CLASSES))]
)
def test_prediction_falls_back_to_cpu_if_gpu_is_unavailable(estimator_class, data):
    fitted = estimator_class(max_epochs=2, random_state=0).fit(*data)
    expected = fitted.decision_function(data[0])
    loaded = pickle.loads(pickle.dumps(fitted.set_params(device=UNAVAILABLE_DEVICE)))
    assert_array_equal(loaded.decision_function(data[0]), expected)


def test_info_command_reports_gpu_availability():
    device_list = CliRunner().invoke(main, ["info"]).output.partition("CUDA devices:")[2]
    assert device_list.startswith("\n  cuda:0  ") or (
        "none" in device_list and "device='cpu'" in device_list
    )
