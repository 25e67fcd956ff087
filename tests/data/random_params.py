"""Seeded sampling of parameter combinations."""

import numpy as np


def sample_params(seed, **candidates):
    """Return a dict with one randomly selected value from each keyword's list of candidates."""
    rng = np.random.default_rng(seed)
    return {name: values[rng.integers(len(values))] for name, values in candidates.items()}
