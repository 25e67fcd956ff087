"""Validation and preprocessing of the images `X` and class labels `y` of the image classifier."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import column_or_1d

from labelrank import _core
from labelrank.image._arrays import Pixels, check_batch_shape, check_pixels, convert_to_gray
from labelrank.rankings._validation import check_label_count
from labelrank.utils._typing import FloatArray, IntArray, NameArray

# Images are preprocessed in chunks of about this many pixels, to avoid a full-resolution copy.
_PIXELS_PER_CHUNK = 2**22


def check_images(X: ArrayLike) -> Pixels:
    """Return `X` as a validated batch of grayscale or color images."""
    images = check_pixels(X, "X")
    if images.ndim == 2:
        raise ValueError(
            "X must have shape (n_images, height, width) or (n_images, height, width, 3), got "
            f"{images.shape}. Pass a single image as image[None], and flattened images as "
            "X.reshape(-1, height, width)."
        )
    return check_batch_shape(images, "X")


def encode_classes(y: ArrayLike, sample_weight: FloatArray) -> tuple[NameArray, IntArray]:
    """Validate `y`, and return the sorted class labels and the class index of each image."""
    labels = column_or_1d(y, warn=True)
    if len(labels) != len(sample_weight):
        raise ValueError(f"X has {len(sample_weight)} images, but y has {len(labels)} labels.")
    if (is_missing := pd.isna(labels)).any():
        raise ValueError(f"y[{is_missing.argmax()}] is missing. Remove the unlabeled images.")
    class_indices, classes = pd.factorize(labels, sort=True)
    if classes.dtype.kind == "f" and (is_fractional := classes != classes.round()).any():
        raise ValueError(
            "y must contain class labels, got continuous values such as "
            f"{classes[is_fractional][0]}."
        )
    class_count = len(np.unique(class_indices[sample_weight > 0]))
    if class_count < 2:
        raise ValueError(
            f"y must contain at least 2 classes with a positive sample_weight, got {class_count}."
        )
    check_label_count(len(classes))
    return classes, class_indices


def compute_quantiles(
    images: Pixels, indices: IntArray, block_size: int, n_threads: int
) -> NDArray[np.uint16]:
    """Replace the pixels of `images[indices]` with their quantiles within each image.

    The quantiles are scaled to the range of uint16, then averaged in square blocks. Averaging the
    pixel values instead would make the result depend on monotonic changes of brightness.
    """
    height, width = images.shape[1:3]
    quantiles = np.empty((len(indices), height // block_size, width // block_size), np.uint16)
    images_per_chunk = max(_PIXELS_PER_CHUNK // (height * width), n_threads)
    for start in range(0, len(indices), images_per_chunk):
        chunk = slice(start, start + images_per_chunk)
        equalized = _core.equalize_histograms(
            convert_to_gray(images[indices[chunk]], n_threads), n_threads
        )
        quantiles[chunk] = (
            equalized if block_size == 1 else _core.average_pixels(equalized, block_size, n_threads)
        )
    return quantiles
