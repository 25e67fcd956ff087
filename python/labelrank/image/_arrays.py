"""Validation of images and window sizes, and conversion of images to grayscale arrays."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse

from labelrank import _core
from labelrank.utils._constraints import Constraint, Interval

type Pixels = NDArray[Any]  # finite values of dtype uint8, uint16, float32 or float64
type Shape = tuple[int, int]  # (height, width)

MAX_CHANNELS = 4  # RGBA
_MAX_WINDOW_PIXELS = 4096 * 4096

SIDE_CONSTRAINT = Interval(Integral, 1, _core.MAX_PIXELS)
WINDOW_CONSTRAINT = SIDE_CONSTRAINT | Constraint(
    "a pair (height, width)",
    lambda value: (
        isinstance(value, tuple | list)
        and len(value) == 2
        and all(map(SIDE_CONSTRAINT.is_satisfied_by, value))
    ),
)


def convert_to_shape(window: int | Sequence[int]) -> Shape:
    """Return `(height, width)` for the side length of a square or for a pair of lengths."""
    height, width = np.broadcast_to(window, 2).tolist()
    return height, width


def format_shape(shape: Sequence[int]) -> str:
    """Format a shape for an error message, as in "28x32"."""
    return "x".join(map(str, shape))


def compute_map_shape(image_shape: Sequence[int], window_shape: Sequence[int]) -> Shape:
    """Return the shape of a feature map: the number of window origins along each image axis."""
    return image_shape[0] - window_shape[0] + 1, image_shape[1] - window_shape[1] + 1


def check_window_size(window_shape: Sequence[int], name: str) -> None:
    """Raise ValueError if the window that parameter `name` defines has too many pixels."""
    if window_shape[0] * window_shape[1] > _MAX_WINDOW_PIXELS:
        raise ValueError(
            f"{name} defines a {format_shape(window_shape)} window, which exceeds the limit of "
            f"{_MAX_WINDOW_PIXELS:,} pixels. Downsample the images with average_pixels first."
        )


def check_window_fits(
    window_shape: Sequence[int],
    image_shape: Sequence[int],
    name: str,
    advice: str = (
        "Use a smaller window, and check that the images have shape (n_images, height, width) or "
        "(n_images, height, width, 3)."
    ),
) -> None:
    """Raise ValueError if the window of parameter `name` exceeds the size limit or the images."""
    check_window_size(window_shape, name)
    if window_shape[0] > image_shape[0] or window_shape[1] > image_shape[1]:
        raise ValueError(
            f"{name} defines a {format_shape(window_shape)} window, which is larger than the "
            f"{format_shape(image_shape)} images. {advice}"
        )


def check_pixels(values: ArrayLike, name: str) -> Pixels:
    """Convert `values` of any shape to a finite array of a dtype that the native code supports."""
    if isinstance(values, list | tuple) or getattr(values, "dtype", None) == np.dtype(object):
        values = _stack_items(list(values), name)  # type: ignore[arg-type]
    if issparse(values):
        raise ValueError(f"{name} must be a dense array of pixels, got a sparse matrix.")
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked pixels, which cannot be ranked. Fill them first.")
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must contain real numbers, got dtype {array.dtype.name}.")
    if array.dtype.kind == "f":
        array = array.astype(np.float32 if array.itemsize <= 4 else np.float64, copy=False)
        _check_finite(array, name)
    elif array.dtype not in (np.uint8, np.uint16):
        min_value, max_value = array.min(initial=0), array.max(initial=0)
        unsigned_dtype = np.uint8 if max_value < 2**8 else np.uint16
        array = array.astype(unsigned_dtype if min_value >= 0 and max_value < 2**16 else np.float64)
    return array


def check_batch_shape(images: Pixels, name: str) -> Pixels:
    """Return `images` if they are a grayscale or channels-last batch within the size limit."""
    is_batch = images.ndim == 3 or (images.ndim == 4 and images.shape[3] <= MAX_CHANNELS)
    if not is_batch or 0 in images.shape[1:]:
        raise ValueError(
            f"{name} must have shape (n_images, height, width), or (n_images, height, width, 3) "
            f"with channels last, got {images.shape}."
        )
    if images.shape[1] * images.shape[2] > _core.MAX_PIXELS:
        raise ValueError(
            f"The image size of {name} is {format_shape(images.shape[1:3])}, but the limit is "
            f"{_core.MAX_PIXELS:,} pixels per image. Split the images into tiles."
        )
    return images


def convert_to_gray(images: Pixels, n_threads: int) -> Pixels:
    """Convert a validated batch to shape `(n_images, height, width)`, ignoring an alpha channel."""
    if images.ndim == 3:
        return images
    n_channels = images.shape[3]
    if n_channels < 3:  # grayscale, with or without alpha
        return images[..., 0]
    luma = _core.convert_to_gray(images.reshape(-1, n_channels), n_threads)
    return luma.reshape(images.shape[:3])


def _check_finite(array: Pixels, name: str) -> None:
    # The extrema reveal NaN and infinity without allocating a mask of the size of the array.
    if np.isfinite([array.min(initial=0), array.max(initial=0)]).all():
        return
    index = list(map(int, np.unravel_index(np.isfinite(array).argmin(), array.shape)))
    raise ValueError(
        f"{name}{index} is {array[tuple(index)]}, but pixels must be finite. Replace NaN and "
        "infinite values first, for example with numpy.nan_to_num."
    )


def _stack_items(items: list[Any], name: str) -> ArrayLike:
    """Stack array-likes of equal shape along a new first axis, preserving their masks."""
    arrays = [np.asanyarray(item.tolist() if _is_object_array(item) else item) for item in items]
    for index, array in enumerate(arrays):
        if array.shape != arrays[0].shape:
            raise ValueError(
                f"The items of {name} must have the same size, but {name}[0] is "
                f"{format_shape(arrays[0].shape)} and {name}[{index}] is "
                f"{format_shape(array.shape)}. Resize or crop them to one size."
            )
    return np.ma.stack(arrays) if any(map(np.ma.is_masked, arrays)) else np.array(arrays)


def _is_object_array(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object
