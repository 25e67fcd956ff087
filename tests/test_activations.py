"""Tests of the staircase activations and their derivatives.

A staircase is a sum of shifted sigmoids. The paper formulas are the tanh forms in the Preference
Neural Network paper.
"""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from labelrank.activations import (
    positive_smooth_staircase,
    positive_smooth_staircase_derivative,
    smooth_staircase,
    smooth_staircase_derivative,
)

pytestmark = pytest.mark.native

FUNCTIONS_AND_DERIVATIVES = [
    (positive_smooth_staircase, positive_smooth_staircase_derivative),
    (smooth_staircase, smooth_staircase_derivative),
]
INPUTS = np.linspace(-25, 60, 401)

# (n_steps, width or boundary, sharpness)
staircase_params = st.tuples(st.integers(1, 60), st.floats(0.2, 20), st.floats(0.1, 100))


@given(staircase_params)
def test_positive_smooth_staircase_matches_paper_formula(params):
    n_steps, width, sharpness = params
    terms = (np.tanh(-sharpness * (INPUTS - width * step)) for step in range(n_steps))
    expected = n_steps / 2 - sum(terms) / 2
    assert_allclose(positive_smooth_staircase(INPUTS, *params), expected, atol=1e-9)


@given(staircase_params)
def test_smooth_staircase_matches_paper_formula(params):
    n_steps, boundary, sharpness = params
    offsets = np.linspace(1, -1, n_steps) if n_steps > 1 else [0]
    terms = (np.tanh(-sharpness / boundary * INPUTS + sharpness * offset) for offset in offsets)
    expected = n_steps / 2 - sum(terms) / 2
    assert_allclose(smooth_staircase(INPUTS, *params), expected, atol=1e-9)


@pytest.mark.parametrize(("function", "derivative"), FUNCTIONS_AND_DERIVATIVES)
@given(staircase_params)
def test_derivative_matches_finite_differences(function, derivative, params):
    expected = (function(INPUTS + 1e-6, *params) - function(INPUTS - 1e-6, *params)) / 2e-6
    assert_allclose(derivative(INPUTS, *params), expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(("function", "derivative"), FUNCTIONS_AND_DERIVATIVES)
def test_staircase_saturates_for_extreme_inputs_and_propagates_nan(function, derivative):
    inputs = [-np.inf, -1e30, 1e30, np.inf]
    assert_allclose(function(inputs, 5, sharpness=1e9), [0, 0, 5, 5], atol=1e-12)
    assert_allclose(derivative(inputs, 5, sharpness=1e9), 0, atol=1e-12)
    assert np.isnan(function(np.nan, 5))


@pytest.mark.parametrize(
    ("function", "name", "value"),
    [
        (smooth_staircase, "n_steps", 0),
        (smooth_staircase, "n_steps", 2.5),
        (smooth_staircase, "boundary", 0),
        (smooth_staircase, "sharpness", -1),
        (smooth_staircase, "sharpness", np.nan),
        (positive_smooth_staircase, "width", 0),
    ],
)
def test_staircase_rejects_invalid_parameter(function, name, value):
    with pytest.raises(ValueError, match=f"^{name} must be a.*, got {value}"):
        function(0, **{"n_steps": 3, name: value})
