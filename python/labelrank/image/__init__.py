"""Rank-based image operations, template matching and the Preference Net classifier.

A batch of images has shape `(n_images, height, width)` for grayscale, or
`(n_images, height, width, n_channels)` for RGB and RGBA. Color images are converted to grayscale,
and an alpha channel is ignored.
"""

from labelrank.image._classifier import PreferenceNetClassifier
from labelrank.image._matching import Match, match_template
from labelrank.image._scan import average_pixels, rank_windows, spearman_scan

__all__ = [
    "Match",
    "PreferenceNetClassifier",
    "average_pixels",
    "match_template",
    "rank_windows",
    "spearman_scan",
]
