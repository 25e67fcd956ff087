"""Plots of fitted models and their predictions.

This package requires matplotlib, which the `plot` extra installs. A function with an `ax` parameter
draws on those axes, or on a new figure, and returns the axes. The others return a new figure.
"""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ImportError("labelrank.plot requires matplotlib: pip install 'matplotlib>=3.11'")

from labelrank.plot._models import feature_maps, kernels, learning_curve, staircase, tree
from labelrank.plot._predictions import calibration, pair_probabilities, positions, rank_roc

__all__ = [
    "calibration",
    "feature_maps",
    "kernels",
    "learning_curve",
    "pair_probabilities",
    "positions",
    "rank_roc",
    "staircase",
    "tree",
]
