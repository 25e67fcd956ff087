"""Tolerances between CPU and GPU results, which differ only in summation order and rounding."""

import numpy as np

SCORE_TOLERANCE = 2e-4
RHO_TOLERANCE = 1e-5
# For learning curves, which hold the mean Spearman rho per epoch. Swapping one pair of nearly equal
# scores changes the mean rho of a small dataset by this much.
CURVE_TOLERANCE = 0.01
# Relative to the norm of the weight update. AdamW amplifies rounding errors in gradients near 0.
SGD_TOLERANCE = 1e-3
ADAMW_TOLERANCE = 5e-3
# Multiplies the update tolerances of a network whose matrix products use TF32.
TF32_TOLERANCE_FACTOR = 10


def assert_updates_close(initial, cpu_values, gpu_values, uses_adamw, tolerance_factor=1):
    """Assert that the CPU/GPU difference is small relative to the CPU's change from `initial`."""
    tolerance = tolerance_factor * (ADAMW_TOLERANCE if uses_adamw else SGD_TOLERANCE)
    update_norm = np.linalg.norm(cpu_values - initial)
    rounding_error = 1e-6 * np.linalg.norm(initial)
    assert np.linalg.norm(gpu_values - cpu_values) <= tolerance * update_norm + rounding_error
