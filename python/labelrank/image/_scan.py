"""Block averaging, pixel ranks within sliding windows, and Spearman correlation with kernels."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labelrank import _core
from labelrank.image._arrays import (
    SIDE_CONSTRAINT,
    WINDOW_CONSTRAINT,
    Pixels,
    check_batch_shape,
    check_pixels,
    check_window_fits,
    compute_map_shape,
    convert_to_gray,
    convert_to_shape,
)
from labelrank.utils._constraints import validate_params
from labelrank.utils._devices import find_gpu
from labelrank.utils._threads import get_thread_count
from labelrank.utils._typing import FloatArray

# An array of shape (a, b, 3) or (a, b, 4) is rejected as ambiguous if a and b both reach this
# length, because it is then more likely one color image than a batch of narrow grayscale images.
_MIN_AMBIGUOUS_SIDE = 16
_MAX_OUTPUT_VALUES = 2**33


def average_pixels(images: ArrayLike, size: int = 2, *, n_jobs: int | None = None) -> FloatArray:
    """Downsample images by averaging non-overlapping square blocks of pixels.

    Rows and columns at the bottom and right edges that do not fill a block are dropped.

    Parameters
    ----------
    images : array-like of shape (n_images, height, width) or (n_images, height, width, n_channels)
        Images with finite pixels. RGB and RGBA are converted to grayscale. A single grayscale
        image may have shape `(height, width)`. Pass a single color image as `image[None]`.
    size : int, default=2
        Side length of a block, in pixels.
    n_jobs : int, default=None
        Number of threads. None and -1 use all available cores.

    Returns
    -------
    means : ndarray of shape (n_images, height // size, width // size)
        Mean gray value of each block. The dtype is float64 for float64 pixels and for integers
        outside the range of uint16, and otherwise float32. The first axis is omitted if `images`
        is 2-D.

    Raises
    ------
    ValueError
        If `images` is invalid, or if `size` exceeds their height or width.

    Examples
    --------
    >>> from labelrank.image import average_pixels
    >>> average_pixels([[1, 3, 0, 0], [5, 7, 0, 2]])
    array([[4. , 0.5]], dtype=float32)
    """
    validate_params({"size": size}, {"size": SIDE_CONSTRAINT})
    gray_images, is_single_image = _convert_to_gray_batch(images, n_jobs)
    check_window_fits((size, size), gray_images.shape[1:], "size")
    means = _core.average_pixels(gray_images, size, get_thread_count(n_jobs))
    return means[0] if is_single_image else means


def rank_windows(
    images: ArrayLike, window: int | tuple[int, int], *, n_jobs: int | None = None
) -> NDArray[np.float32]:
    """Rank the pixels within each sliding window of each image.

    Windows have a stride of 1 and no padding. The result takes 4 bytes per pixel of each window.
    To correlate the ranks with kernels, use `spearman_scan`, which does not store them.

    Parameters
    ----------
    images : array-like of shape (n_images, height, width) or (n_images, height, width, n_channels)
        Images with finite pixels. RGB and RGBA are converted to grayscale. A single grayscale
        image may have shape `(height, width)`. Pass a single color image as `image[None]`.
    window : int or tuple of (int, int)
        Side length of a square window, or its height `h` and width `w`, in pixels.
    n_jobs : int, default=None
        Number of threads. None and -1 use all available cores.

    Returns
    -------
    ranks : ndarray of shape (n_images, height - h + 1, width - w + 1, h, w)
        `ranks[i, y, x]` holds the float32 ranks of the window of image `i` whose top left pixel is
        `(y, x)`. The darkest pixel has rank 1, and tied pixels get their average rank. The first
        axis is omitted if `images` is 2-D.

    Raises
    ------
    ValueError
        If `images` is invalid, `window` is larger than the images, or the result would have more
        than `2**33` values.

    Examples
    --------
    >>> from labelrank.image import rank_windows
    >>> rank_windows([[9, 4], [4, 0]], 2)[0, 0]
    array([[4. , 2.5],
           [2.5, 1. ]], dtype=float32)
    """
    validate_params({"window": window}, {"window": WINDOW_CONSTRAINT})
    gray_images, is_single_image = _convert_to_gray_batch(images, n_jobs)
    window_shape = convert_to_shape(window)
    _check_scan_size(gray_images, window_shape, "window", values_per_window=math.prod(window_shape))
    ranks = _core.rank_windows(gray_images, *window_shape, get_thread_count(n_jobs))
    return ranks[0] if is_single_image else ranks


def spearman_scan(
    images: ArrayLike, kernels: ArrayLike, *, device: str = "cpu", n_jobs: int | None = None
) -> NDArray[np.float32]:
    """Compute Spearman's rho between each sliding window of each image and each kernel.

    This is the rank-based analog of a convolution with a stride of 1 and no padding. Ties get their
    average rank, as in `scipy.stats.spearmanr`.

    Parameters
    ----------
    images : array-like of shape (n_images, height, width) or (n_images, height, width, n_channels)
        Images with finite pixels. RGB and RGBA are converted to grayscale. An array of shape
        `(height, width)` is a batch of one image. Pass a single color image as `image[None]`.
    kernels : array-like of shape (n_kernels, h, w) or (h, w)
        Finite kernel weights. Only the ranks of the weights within each kernel are used.
    device : str, default="cpu"
        Device that runs the scan: "cpu", "cuda", or "cuda:N" for the GPU with index N.
    n_jobs : int, default=None
        Number of threads. None and -1 use all available cores.

    Returns
    -------
    rho : ndarray of shape (n_images, n_kernels, height - h + 1, width - w + 1)
        `rho[i, k, y, x]` is the float32 correlation between kernel `k` and the window of image `i`
        whose top left pixel is `(y, x)`. It is 0 if the window or the kernel is constant. The
        result has four axes even if `images` or `kernels` is 2-D.

    Raises
    ------
    ValueError
        If `images` or `kernels` is invalid, the kernels are larger than the images, or the result
        would have more than `2**33` values.
    RuntimeError
        If `device` is a GPU that is not available.

    Examples
    --------
    The image rises, stays constant and falls, and the kernel rises:

    >>> from labelrank.image import spearman_scan
    >>> spearman_scan([[1, 2, 2, 0]], [[0.1, 0.7]]).round(6)
    array([[[[ 1.,  0., -1.]]]], dtype=float32)
    """
    gpu_index = find_gpu(device)
    gray_images, _ = _convert_to_gray_batch(images, n_jobs)
    weights = check_pixels(kernels, "kernels")
    if weights.ndim not in (2, 3) or weights.size == 0:
        raise ValueError(
            "kernels must have shape (n_kernels, height, width) or (height, width) and must not be "
            f"empty, got {weights.shape}."
        )
    weights = weights.reshape(-1, *weights.shape[-2:])
    _check_scan_size(gray_images, weights.shape[1:], "kernels", values_per_window=len(weights))
    return _core.spearman_scan(gray_images, weights, get_thread_count(n_jobs), gpu_index)


def _check_scan_size(
    gray_images: Pixels, window_shape: Sequence[int], name: str, values_per_window: int
) -> None:
    """Raise ValueError if the window of parameter `name` or the output of the scan is too large."""
    image_shape = gray_images.shape[1:]
    check_window_fits(window_shape, image_shape, name)
    window_count = len(gray_images) * math.prod(compute_map_shape(image_shape, window_shape))
    value_count = window_count * values_per_window
    if value_count > _MAX_OUTPUT_VALUES:
        raise ValueError(
            f"The result would have {value_count:,} values, but the limit is "
            f"{_MAX_OUTPUT_VALUES:,}. Pass fewer images per call, or split them into tiles."
        )


def _convert_to_gray_batch(images: ArrayLike, n_jobs: int | None) -> tuple[Pixels, bool]:
    """Return `images` as a validated grayscale batch, and whether they were one 2-D image."""
    pixels = check_pixels(images, "images")
    has_color_shape = pixels.ndim == 3 and pixels.shape[2] in (3, 4)
    if has_color_shape and min(pixels.shape[:2]) >= _MIN_AMBIGUOUS_SIDE:
        raise ValueError(
            f"images has the ambiguous shape {pixels.shape}. Pass one color image as images[None], "
            "or a batch of narrow grayscale images as images[..., None]."
        )
    is_single_image = pixels.ndim == 2
    batch = check_batch_shape(pixels[None] if is_single_image else pixels, "images")
    return convert_to_gray(batch, get_thread_count(n_jobs)), is_single_image
