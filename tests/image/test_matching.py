"""Tests of `match_template`."""

import numpy as np
import pytest
from hypothesis import given, settings
from scipy import ndimage
from scipy.stats import spearmanr

from data.strategies import seeds
from labelrank.image import match_template

pytestmark = pytest.mark.native


def make_multiscale_image(rng, shape):
    """Return the sum of Gaussian noise smoothed at three scales, which resembles a photograph."""
    return sum(
        sigma * ndimage.gaussian_filter(rng.normal(size=shape), sigma) for sigma in (1, 3, 9)
    )


def make_noise_image(rng, shape):
    return rng.random(shape)


@pytest.mark.parametrize("shape", [(20, 30), (150, 220)])
@pytest.mark.parametrize("make_image", [make_multiscale_image, make_noise_image])
@settings(max_examples=5)
@given(seeds)
def test_match_template_finds_crop_after_monotonic_transform(shape, make_image, seed):
    rng = np.random.default_rng(seed)
    image = make_image(rng, shape)
    height, width = (rng.integers(8, side // 2 + 1) for side in shape)
    top, left = rng.integers(shape[0] - height + 1), rng.integers(shape[1] - width + 1)
    match = match_template(image, np.exp(image[top : top + height, left : left + width]))
    assert match == (top, left, height, width, pytest.approx(1, abs=1e-6))


@pytest.mark.parametrize("zoom", [0.4, 0.75, 1.5, 3])
def test_match_template_finds_resized_template(zoom):
    rng = np.random.default_rng(0)
    image, template = make_multiscale_image(rng, (200, 260)), make_multiscale_image(rng, (40, 60))
    resized = ndimage.zoom(template, zoom, order=1, grid_mode=True, mode="nearest")
    top, left, (height, width) = 31, 57, resized.shape
    image[top : top + height, left : left + width] = resized
    match = match_template(image + rng.normal(0, 0.05, image.shape), template)
    assert match[:4] == pytest.approx((top, left, height, width), abs=2)
    assert match.rho > 0.9


def test_match_template_with_fixed_size_equals_exhaustive_search():
    rng = np.random.default_rng(0)
    image, template = rng.integers(9, size=(30, 30)), rng.integers(9, size=(6, 7))
    rho_by_origin = {
        (top, left): spearmanr(image[top : top + 6, left : left + 7].ravel(), template.ravel())[0]
        for top, left in np.ndindex(25, 24)
    }
    best_origin = max(rho_by_origin, key=rho_by_origin.get)
    match = match_template(image, template, min_size=6, max_size=6)
    assert match == (*best_origin, 6, 7, pytest.approx(rho_by_origin[best_origin], abs=1e-6))


def test_match_template_matches_color_image_with_itself():
    image = np.random.default_rng(0).integers(256, size=(300, 400, 3), dtype=np.uint8)
    assert match_template(image, image) == (0, 0, 300, 400, pytest.approx(1, abs=1e-6))


@pytest.mark.parametrize(
    ("image", "template", "params", "message"),
    [
        (np.eye(9), np.ones((3, 3)), {}, "template must not be constant"),
        (np.eye(5), np.eye(9), {}, "at most 5, .* 9x9 template in the 5x5 image, got 8"),
        (
            np.eye(9),
            np.eye(3),
            {"min_size": 5, "max_size": 4},
            "min_size must be at most 4.* got 5",
        ),
        (np.eye(9), np.eye(3), {"min_size": 0}, "min_size must be 'auto' or an integer"),
        (np.zeros((2, 9, 9)), np.eye(3), {}, "image must have shape"),
        (np.eye(9), [[0, np.nan]], {}, r"template\[0, 1\] is nan"),
    ],
)
def test_match_template_rejects_invalid_input(image, template, params, message):
    with pytest.raises(ValueError, match=message):
        match_template(image, template, **params)
