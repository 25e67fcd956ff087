"""CPU/GPU parity tests of the Spearman scan and of Preference Net's training and prediction.

A scan correlates kernels (filters) with each window of an image. Preference Net is the image
classifier, and each of its branches has the kernels of one size and a network.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from data.image_problem import IMAGE_SHAPE, ImageProblem, unpack_branch
from data.random_params import sample_params
from gpu.tolerances import RHO_TOLERANCE, SCORE_TOLERANCE, assert_updates_close
from labelrank import _core
from labelrank.image import spearman_scan

GPU_INDEX = 0


def assert_scan_matches_cpu(images, kernels):
    actual = spearman_scan(images, kernels, device="cuda")
    assert_allclose(actual, spearman_scan(images, kernels), atol=RHO_TOLERANCE)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32, np.float64])
@pytest.mark.parametrize(
    "window_shape", [(1, 1), (1, 2), (3, 3), (7, 2), (12, 13), (15, 1), IMAGE_SHAPE]
)
def test_scan_matches_cpu(dtype, window_shape):
    rng = np.random.default_rng(window_shape)
    images = rng.integers(rng.choice([3, 250]), size=(3, *IMAGE_SHAPE)).astype(dtype)
    images[1, :8] = 0  # constant windows
    kernels = rng.integers(9, size=(rng.choice([1, 5, 35]), *window_shape))
    assert_scan_matches_cpu(images, kernels)


@pytest.mark.parametrize("shape", [(40, 6, 7), (1, 50, 61), (2, 3, 900), (2, 900, 5), (0, 9, 9)])
@pytest.mark.parametrize("megabytes", [0.02, 0.1])
def test_chunked_scan_matches_cpu(shape, megabytes, set_memory_limit):
    set_memory_limit(megabytes)
    rng = np.random.default_rng(0)
    images = rng.integers(9, size=(*shape, 1), dtype=np.uint8)
    assert_scan_matches_cpu(images, rng.random((5, 3, 4)))


def test_large_scan_on_multiple_streams_matches_cpu():
    rng = np.random.default_rng(0)
    images = rng.integers(9, size=(37, 30, 31), dtype=np.uint8)
    assert_scan_matches_cpu(images, rng.random((45, 2, 2)))


@pytest.mark.parametrize(
    "pixels",
    [np.float32([1e-44, 1e-45, -0.0, 0]), 1 + np.arange(4) * 1e-15],
    ids=["subnormal_float32", "nearly_equal_float64"],
)
def test_scan_of_nearly_equal_pixels_matches_cpu(pixels):
    assert_scan_matches_cpu([pixels], [[3, 1, 2, 0]])


def make_random_problem(seed):
    params = sample_params(
        seed,
        n_images=[1, 7, 70],
        n_classes=[2, 5, 40],
        # Smaller windows often have equal rho, so rounding would decide the argmax of max pooling.
        kernel_sizes=[5, [6, (4, 7)], [(12, 13)], [IMAGE_SHAPE, 9]],
        n_kernels=[1, 6, 35],
        n_hidden=[3, 40],
        pooling=["max", "mean"],
        pool_size=[3, 5, 30],
        overlap=[False, True],
        loss=["first_choice", "staircase"],
        straight_through=[False, True],
        dropout=[0, 0.2],
    )
    params |= sample_params(seed, batch_size=[4, 66] if params["n_images"] < 70 else [70])
    return ImageProblem(seed, **params, learning_rate=0.05, max_epochs=2)


def get_trained_arrays(branch):
    return [*unpack_branch(branch), branch.centers, branch.scales]


def assert_training_matches_cpu(problem, **scan_params):
    expected = problem.train_branches(**scan_params)
    actual = problem.train_branches(GPU_INDEX, **scan_params)
    assert actual.accuracy_history == expected.accuracy_history
    assert actual.has_diverged == expected.has_diverged
    uses_adamw = problem.branches[0].network.settings.adaptive
    for branches in zip(problem.branches, expected.branches, actual.branches, strict=True):
        for initial, cpu_values, gpu_values in zip(*map(get_trained_arrays, branches), strict=True):
            assert_updates_close(initial, cpu_values, gpu_values, uses_adamw)


@pytest.mark.parametrize("seed", range(24))
def test_sgd_training_matches_cpu(seed):
    scan_params = sample_params(
        seed + 1000,
        kernel_batch=[2, 100],
        standardize=[False, True],
        dropout=[0, 0.2],
        flip=[False, True],
        shift=[0, 2],
    )
    assert_training_matches_cpu(make_random_problem(seed), kernel_rate=0.01, **scan_params)


def test_adamw_training_with_small_kernels_matches_cpu():
    sizes = {"n_images": 21, "batch_size": 8, "kernel_sizes": [2, 3]}
    problem = ImageProblem(0, **sizes, optimizer="adamw", learning_rate=0.002, weight_decay=0.3)
    assert_training_matches_cpu(problem, kernel_rate=0.002, standardize=True)


def test_divergence_stops_training_after_one_epoch():
    result = ImageProblem(0, learning_rate=1e20, max_epochs=5).train_branches(GPU_INDEX)
    assert result.has_diverged
    assert len(result.accuracy_history) == 1


def test_chunked_image_upload_does_not_change_result(set_memory_limit):
    sizes = {"n_images": 200, "kernel_sizes": (IMAGE_SHAPE,), "n_kernels": 2, "n_hidden": 3}
    problem = ImageProblem(0, **sizes, batch_size=23, max_epochs=2, learning_rate=0.05)
    (expected,) = problem.train_branches(GPU_INDEX, kernel_batch=2, standardize=True).branches
    # The workspace of a batch takes half of this limit, so the 0.11 MB of images do not fit.
    set_memory_limit(0.15)
    (actual,) = problem.train_branches(GPU_INDEX, kernel_batch=2, standardize=True).branches
    assert_array_equal(actual.network.weights, expected.network.weights)
    assert_array_equal(actual.kernels, expected.kernels)


@pytest.mark.parametrize("seed", range(12))
def test_prediction_under_memory_limit_matches_cpu(seed, set_memory_limit):
    problem = make_random_problem(seed)
    expected = _core.predict_preference_net(problem.branches, problem.images, 2)
    set_memory_limit(1.5)
    actual = _core.predict_preference_net(problem.branches, problem.images, 2, GPU_INDEX)
    assert_allclose(actual, expected, atol=SCORE_TOLERANCE)
