"""Tests of `average_pixels`, `rank_windows` and `spearman_scan` against NumPy and SciPy.

test_instruction_sets.py reruns this file with each supported instruction set.
"""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata, spearmanr

from data.strategies import seeds
from labelrank import _core
from labelrank.image import average_pixels, rank_windows, spearman_scan
from reference import scan as reference

pytestmark = pytest.mark.native

PIXEL_DTYPES = [np.uint8, np.uint16, np.float32, np.float64]
IMAGES = np.random.default_rng(0).integers(100, size=(3, 8, 9), dtype=np.uint8)

window_sides = st.sampled_from([1, 2, 3, 5, 8, 11, 12, 17, 32])
map_heights = st.sampled_from([1, 3, 9, 18])
map_widths = st.sampled_from([1, 2, 5, 17, 36])
kernel_counts = st.sampled_from([1, 2, 7, 33])


def make_random_images(rng, shape, dtype):
    """Sample pixels from a small or large random set of values that spans the range of `dtype`."""
    value_count = rng.choice([2, 7, 5000])
    if np.issubdtype(dtype, np.integer):
        values = rng.integers(np.iinfo(dtype).max + 1, size=value_count)
        return rng.choice(values, shape).astype(dtype)
    values = rng.normal(size=value_count) * 10.0 ** rng.integers(-30, 30, value_count)
    return rng.choice([*values, 0.0, -0.0], shape).astype(dtype)


@pytest.mark.parametrize("dtype", PIXEL_DTYPES)
@given(seeds, st.tuples(window_sides, window_sides), map_heights, map_widths, kernel_counts)
def test_window_ranks_and_scan_match_reference(
    dtype, seed, window_shape, map_height, map_width, n_kernels
):
    rng = np.random.default_rng(seed)
    image_shape = window_shape[0] + map_height - 1, window_shape[1] + map_width - 1
    images = make_random_images(rng, (2, *image_shape), dtype)
    kernels = make_random_images(rng, (n_kernels, *window_shape), np.float64)
    ranks = rank_windows(images, window_shape)
    assert ranks.shape == (2, map_height, map_width, *window_shape)
    expected_ranks = reference.rank_windows(images, window_shape)
    assert_array_equal(ranks.reshape(expected_ranks.shape), expected_ranks)
    expected_rho = reference.spearman_scan(images, kernels)
    assert_allclose(spearman_scan(images, kernels), expected_rho, atol=5e-7)


@pytest.mark.parametrize("window_side", [2, 5, 32, 700])
@pytest.mark.parametrize("dtype", PIXEL_DTYPES)
def test_scan_matches_scipy_spearmanr(window_side, dtype):
    rng = np.random.default_rng(window_side)
    image = rng.integers(200, size=(window_side + 1, window_side + 2)).astype(dtype)
    window = image[1:, 1:-1]
    noisy_window = window + rng.normal(0, 50, window.shape).round()
    actual = spearman_scan(image, np.stack([noisy_window, window, -1.0 * window]))[0, :, 1, 1]
    assert_allclose(actual, [spearmanr(window.ravel(), noisy_window.ravel())[0], 1, -1], atol=1e-6)
    assert np.abs(actual).max() <= 1


@pytest.mark.parametrize("window_side", [3, 20])
def test_scan_of_one_large_image_is_independent_of_thread_count(window_side):
    rng = np.random.default_rng(0)
    image, kernels = (
        rng.integers(256, size=(1, 300, 401)),
        rng.random((2, window_side, window_side)),
    )
    actual = spearman_scan(image, kernels, n_jobs=3)
    assert_array_equal(actual, spearman_scan(image, kernels, n_jobs=1))
    # The reference is slow, so it checks only the last 11 rows of the feature maps.
    expected = reference.spearman_scan(image[:, -window_side - 10 :], kernels)
    assert_allclose(actual[..., -11:, :], expected, atol=5e-7)


@pytest.mark.parametrize("window_side", [3, 20])
def test_scan_is_zero_for_constant_window_or_kernel(window_side):
    noise, constant = np.random.default_rng(0).random((2, 24, 24)), np.full((2, 24, 24), 7)
    assert_array_equal(spearman_scan(constant, noise[:, :window_side, :window_side]), 0)
    assert_array_equal(spearman_scan(noise, constant[:, :window_side, :window_side]), 0)


@given(seeds, window_sides)
def test_scan_is_invariant_to_monotonic_brightness_change(seed, window_side):
    rng = np.random.default_rng(seed)
    images, kernels = rng.integers(256, size=(2, 40, 40)), rng.random((3, window_side, window_side))
    tone_curve = np.cumsum(rng.random(256) + 0.01)
    actual = spearman_scan(tone_curve[images], kernels)
    assert_allclose(actual, spearman_scan(images, kernels), atol=5e-7)


@pytest.mark.parametrize("dtype", PIXEL_DTYPES)
@given(seeds, st.integers(1, 5))
def test_block_means_and_quantiles_match_numpy(dtype, seed, block_size):
    images = (np.random.default_rng(seed).random((3, 11, 70)) * 255).astype(dtype)
    block_rows, block_columns = 11 // block_size, 70 // block_size
    cropped = images[:, : block_rows * block_size, : block_columns * block_size]
    blocks = cropped.reshape(3, block_rows, block_size, block_columns, block_size)
    expected_means = blocks.mean(axis=(2, 4), dtype=float)
    assert_allclose(average_pixels(images, block_size), expected_means, rtol=1e-6)

    expected_quantiles = (rankdata(images.reshape(3, -1), axis=1) - 0.5) / images[0].size
    equalized = _core.equalize_histograms(images, 1).reshape(3, -1)
    assert_allclose(equalized, expected_quantiles * 2**16, atol=1)


def test_average_pixels_of_large_batch_matches_numpy():
    images = np.random.default_rng(0).integers(256, size=(700, 101, 60), dtype=np.uint8)
    expected = images[:, :100].reshape(700, 50, 2, 30, 2).mean(axis=(2, 4))
    assert_array_equal(average_pixels(images), expected)


@pytest.mark.parametrize("dtype", PIXEL_DTYPES)
@pytest.mark.parametrize("n_channels", [3, 4])
def test_color_images_are_converted_to_luma(dtype, n_channels):
    is_integer = np.issubdtype(dtype, np.integer)
    max_value = np.iinfo(dtype).max if is_integer else 1
    color_images = np.random.default_rng(0).random((2, 9, 9, n_channels)) * max_value
    color_images[0, 0, 0] = max_value
    color_images = color_images.astype(dtype)
    expected = color_images[..., :3] @ [0.299, 0.587, 0.114]
    rounding_error = 0.5 if is_integer else 0
    actual = average_pixels(color_images, 1)
    assert_allclose(actual, expected, atol=rounding_error + max_value * 1e-5)

    gray_images = color_images[..., 0]
    equal_channels = np.stack([gray_images] * n_channels, axis=-1)
    assert_array_equal(rank_windows(equal_channels, 3), rank_windows(gray_images, 3))


EQUIVALENT_IMAGES = {
    "nested_lists": IMAGES.tolist(),
    "list_of_arrays": list(IMAGES),
    "object": IMAGES.astype(object),
    "int64_beyond_uint16": IMAGES.astype(int) * 1000 - 5,
    "int32_beyond_uint8": IMAGES.astype(np.int32) * 300,
    "int8": IMAGES.astype(np.int8),
    "big_endian_uint16": (IMAGES * np.uint16(3)).astype(">u2"),
    "big_endian_float32": (IMAGES * 1.5).astype(">f4"),
    "float16": IMAGES.astype(np.float16),
    "fortran_order": np.asfortranarray(IMAGES),
    "strided": np.repeat(IMAGES, 2, axis=2)[:, :, ::2],
    "empty_mask": np.ma.masked_array(IMAGES),
    "one_channel": IMAGES[..., None],
    "gray_and_alpha": np.stack([IMAGES, 255 - IMAGES], axis=-1),
}


@pytest.mark.parametrize("images", EQUIVALENT_IMAGES.values(), ids=EQUIVALENT_IMAGES)
def test_window_ranks_are_independent_of_dtype_and_layout(images):
    assert_array_equal(rank_windows(images, (2, 3)), rank_windows(IMAGES, (2, 3)))


def test_output_shapes_for_single_image_and_empty_batch():
    assert rank_windows(IMAGES[0], 2).shape == (7, 8, 2, 2)
    assert average_pixels(IMAGES[0]).shape == (4, 4)
    assert spearman_scan(IMAGES[0], np.eye(3)).shape == (1, 1, 6, 7)
    assert spearman_scan(IMAGES[:0], np.eye(3)).shape == (0, 1, 6, 7)


@pytest.mark.parametrize(
    ("function", "argument", "message"),
    [
        (spearman_scan, np.eye(9), "kernels defines a 9x9 window, .* larger than the 8x9 images"),
        (spearman_scan, [[1, np.nan]], r"kernels\[0, 1\] is nan"),
        (spearman_scan, [1, 2], "kernels must have shape"),
        (rank_windows, (2, 10), "window defines a 2x10 window, which is larger"),
        (rank_windows, 0, "window must be an integer"),
        (rank_windows, (2, 2.5), r"window must be .* a pair \(height, width\)"),
        (average_pixels, 9, "size defines a 9x9 window, which is larger"),
        (average_pixels, 1.5, "size must be an integer"),
    ],
)
def test_invalid_window_argument_raises_value_error(function, argument, message):
    with pytest.raises(ValueError, match=message):
        function(IMAGES, argument)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ([IMAGES[0], IMAGES[1, 1:]], r"same size.*images\[1\] is 7x9"),
        ([[[0, 1], [np.nan, 2]]], r"images\[0, 1, 0\] is nan"),
        ([[0, -np.inf]], r"images\[0, 1\] is -inf"),
        (np.ma.masked_less(IMAGES, 9), "images has masked pixels"),
        (list(np.ma.masked_less(IMAGES, 9)), "images has masked pixels"),
        ("photo.png", "images must contain real numbers"),
        (np.zeros((2, 3, 8, 8)), r"channels last, got \(2, 3, 8, 8\)"),
        (np.zeros((2, 0, 8)), r"images must have shape .* got \(2, 0, 8\)"),
        (np.zeros((48, 64, 3)), r"one color image as images\[None\]"),
        (np.broadcast_to(np.uint8(0), (20_000, 20_000)), "20000x20000, but the limit is"),
    ],
)
@pytest.mark.parametrize("function", [rank_windows, average_pixels])
def test_invalid_images_raise_value_error(function, images, message):
    with pytest.raises(ValueError, match=message):
        function(images, 1)
