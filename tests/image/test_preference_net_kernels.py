"""Tests of the native Preference Net functions against the NumPy reference implementation.

A branch is the kernels (filters) of one size and the network that scores classes from their pooled
feature maps. A pool is a region of a feature map that is reduced to one network input.

test_instruction_sets.py reruns this file with each supported instruction set.
"""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from data.image_problem import IMAGE_SHAPE, ImageProblem, unpack_branch
from data.strategies import seeds
from labelrank import _core
from reference.network import estimate_derivative
from reference.scan import compute_network_inputs, normalize_kernel_ranks

pytestmark = pytest.mark.native

problem_params = st.fixed_dictionaries(
    {
        "n_images": st.sampled_from([1, 7, 65]),
        "n_classes": st.sampled_from([2, 5, 40]),
        "kernel_sizes": st.sampled_from([2, [3, (2, 7)], [(12, 13)], [IMAGE_SHAPE, 5]]),
        "n_kernels": st.sampled_from([1, 32, 35]),
        "pooling": st.sampled_from(["max", "mean"]),
        "pool_size": st.sampled_from([2, 5, 30]),
        "overlap": st.booleans(),
    }
)


@given(seeds, problem_params)
def test_scores_match_reference(seed, params):
    problem = ImageProblem(seed, **params)
    actual = _core.predict_preference_net(problem.branches, problem.images, 2)
    assert_allclose(actual, problem.compute_total_scores(problem.branches), atol=1e-4)


def assert_branch_gradient_matches_reference(problem, branch, updated_branch):
    """Compare each array's SGD update with a finite difference along a random direction."""
    other_branches = [other for other in problem.branches if other is not branch]
    other_scores = problem.compute_total_scores(other_branches)

    def compute_loss(parameters):
        return problem.compute_loss(
            other_scores + problem.compute_branch_scores(branch, parameters)
        )

    initial, updated = unpack_branch(branch), unpack_branch(updated_branch)
    for name, gradient in zip(initial._fields, map(np.subtract, initial, updated), strict=True):
        direction = problem.rng.normal(size=gradient.shape)
        expected = estimate_derivative(compute_loss, initial, name, direction)
        assert_allclose((gradient * direction).sum(), expected, rtol=2e-3, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("loss", ["first_choice", "staircase"])
@pytest.mark.parametrize("pooling", ["max", "mean"])
@pytest.mark.parametrize(
    "params",
    [
        {"kernel_sizes": [5, (12, 13)]},
        {"kernel_sizes": 6, "n_kernels": 34, "overlap": False, "n_images": 2, "n_classes": 35},
        {"kernel_sizes": 9, "n_images": 70, "activation": "ss", "n_steps": 2},
    ],
)
def test_gradient_matches_finite_differences(loss, pooling, params):
    problem = ImageProblem(0, loss=loss, pooling=pooling, **params)
    updated_branches = problem.train_branches().branches
    for branch, updated_branch in zip(problem.branches, updated_branches, strict=True):
        assert_branch_gradient_matches_reference(problem, branch, updated_branch)


def test_dropout_blocks_gradient_to_dropped_kernels():
    # With a single pool, each kernel has exactly one network input.
    problem = ImageProblem(
        0, n_images=1, kernel_sizes=5, n_kernels=200, pool_size=30, pooling="max"
    )
    initial = unpack_branch(problem.branches[0])
    updated = unpack_branch(problem.train_branches(dropout=0.3).branches[0])
    is_input_kept = (initial.input_weights != updated.input_weights).any(axis=1)[1:]
    assert is_input_kept.mean() == pytest.approx(0.7, abs=0.1)
    assert_array_equal((initial.kernels != updated.kernels).any(axis=1), is_input_kept)


def test_standardization_gives_zero_mean_and_unit_variance():
    problem = ImageProblem(
        0, n_images=200, kernel_sizes=3, batch_size=50, learning_rate=1e-9, max_epochs=20
    )
    (branch,) = problem.train_branches(standardize=True, kernel_rate=0).branches
    inputs = compute_network_inputs(branch, problem.images, normalize_kernel_ranks(branch.kernels))
    values_by_kernel = inputs[:, 1:].reshape(-1, len(branch.kernels))
    assert_allclose(values_by_kernel.mean(axis=0), 0, atol=0.05)
    assert_allclose(values_by_kernel.std(axis=0), 1, atol=0.05)


def test_augmentation_samples_every_shift_and_flip():
    height, width = IMAGE_SHAPE
    augmentations = list(product(range(3), range(3), [False, True]))
    observed_augmentations = set()
    for seed in range(150):
        problem = ImageProblem(seed, n_images=1, kernel_sizes=3, n_kernels=1, n_hidden=1)
        augmented_weights = problem.train_branches(flip=True, shift=1).branches[0].network.weights
        # Identify the augmentation by training without one on each explicitly transformed image.
        padded = np.pad(problem.images, ((0, 0), (1, 1), (1, 1)), "edge")
        matches = []
        for top, left, is_flipped in augmentations:
            shifted = padded[:, top : top + height, left : left + width]
            problem.images = shifted[:, :, ::-1] if is_flipped else shifted
            weights = problem.train_branches().branches[0].network.weights
            if np.array_equal(weights, augmented_weights):
                matches.append((top, left, is_flipped))
        assert len(matches) == 1
        observed_augmentations.update(matches)
    assert observed_augmentations == set(augmentations)


@pytest.mark.parametrize(
    ("branch_fields", "pooling_fields", "message"),
    [
        pytest.param({"kernels": np.ones((3, 16, 2), np.float32)}, {}, "window", id="kernel_shape"),
        pytest.param({"kernels": np.ones((4, 3, 3), np.float32)}, {}, "networks", id="n_kernels"),
        pytest.param({"scales": np.ones(2, np.float32)}, {}, "weights|scales", id="scales_length"),
        pytest.param({}, {"grid": (14, 2)}, "window", id="pooling_grid"),
        pytest.param({}, {"span": 0}, "window", id="pooling_span"),
    ],
)
def test_predict_rejects_inconsistent_branch(branch_fields, pooling_fields, message):
    problem = ImageProblem(0, kernel_sizes=3)
    (branch,) = problem.branches
    branch = replace(branch, pooling=replace(branch.pooling, **pooling_fields), **branch_fields)
    with pytest.raises(ValueError, match=message):
        _core.predict_preference_net([branch], problem.images, 1)


def test_predict_rejects_empty_branch_list():
    with pytest.raises(ValueError, match="at least one"):
        _core.predict_preference_net([], ImageProblem(0).images, 1)


def test_predict_rejects_branches_with_different_class_counts():
    problem = ImageProblem(0, n_classes=3)
    branches = problem.branches + ImageProblem(0, n_classes=4).branches
    with pytest.raises(ValueError, match="networks"):
        _core.predict_preference_net(branches, problem.images, 1)


def test_train_rejects_out_of_range_class_index():
    problem = ImageProblem(0, n_classes=3)
    problem.y[0] = 3
    with pytest.raises(ValueError, match="out of range"):
        problem.train_branches()
