"""Loader of image data sets that are stored as one subdirectory per class."""

# Pillow is an optional dependency, so it is imported on first use.
__lazy_modules__ = ["PIL"]

import mimetypes
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, ImageOps

from labelrank.image._arrays import WINDOW_CONSTRAINT, Pixels, Shape, convert_to_shape, format_shape
from labelrank.utils._constraints import StrOptions, validate_params
from labelrank.utils._threads import get_thread_count
from labelrank.utils._typing import NameArray

_MAX_TOTAL_PIXELS = 2**33
_TIFF_PHOTOMETRIC_TAG = 262
_TIFF_WHITE_IS_ZERO = 0


def load_image_folder(
    folder: str | PathLike[str],
    size: int | tuple[int, int] | None = None,
    *,
    n_jobs: int | None = None,
) -> tuple[Pixels, NameArray]:
    """Load grayscale images from a directory that has one subdirectory per class.

    The EXIF orientation is applied, and transparent pixels are composited over white. Hidden files
    and files that are not images are skipped. Requires Pillow.

    Parameters
    ----------
    folder : str or path-like
        Root directory. The images must be at `folder/CLASS/FILE`.
    size : int or tuple of (int, int), default=None
        Side length or (height, width) to which every image is resized, without preserving its
        aspect ratio. If None, all images must have the same size.
    n_jobs : int, default=None
        Number of decoding threads. None and -1 use all available cores.

    Returns
    -------
    images : ndarray of shape (n_images, height, width)
        The images, sorted by path. The dtype is uint8, unless a file has 16-bit (uint16) or 32-bit
        (float32) grayscale pixels. Pixel values are not rescaled.
    y : ndarray of shape (n_images,)
        Name of the subdirectory of each image.

    Raises
    ------
    ImportError
        If Pillow is not installed.
    ValueError
        If the directory layout is wrong, an image cannot be decoded, the sizes differ and `size` is
        None, or the result would exceed 2**33 pixels.

    Examples
    --------
    >>> from pathlib import Path
    >>> from PIL import Image
    >>> from labelrank.datasets import load_image_folder
    >>> for name in ["cat", "dog"]:
    ...     Path("pets", name).mkdir(parents=True)
    ...     Image.new("RGB", (40, 30), "gray").save(Path("pets", name, "1.png"))
    >>> images, y = load_image_folder("pets", size=16)
    >>> images.shape, y.tolist()
    ((2, 16, 16), ['cat', 'dog'])
    """
    validate_params({"size": size}, {"size": StrOptions(None) | WINDOW_CONSTRAINT})
    if not find_spec("PIL"):
        raise ImportError("load_image_folder requires Pillow: pip install 'labelrank[images]'")
    paths = _find_class_images(Path(folder))

    target_shape = None if size is None else convert_to_shape(size)
    expected_shape = target_shape or _read_grayscale(paths[0], None).shape
    if len(paths) * expected_shape[0] * expected_shape[1] > _MAX_TOTAL_PIXELS:
        raise ValueError(
            f"{len(paths):,} images of size {format_shape(expected_shape)} exceed the limit of "
            f"{_MAX_TOTAL_PIXELS:,} pixels. Pass a smaller size."
        )
    images: Pixels = np.empty((len(paths), *expected_shape), np.uint8)
    read_image = partial(_read_grayscale, target_shape=target_shape)
    with ThreadPoolExecutor(get_thread_count(n_jobs)) as pool:
        for index, image in enumerate(pool.map(read_image, paths)):
            if image.shape != expected_shape:
                pool.shutdown(cancel_futures=True)
                raise ValueError(
                    f"The images have different sizes: {paths[0]} is "
                    f"{format_shape(expected_shape)} and {paths[index]} is "
                    f"{format_shape(image.shape)}. Pass size=(height, width)."
                )
            # Promote the output dtype when an image has a greater bit depth than the earlier ones.
            images = images.astype(np.result_type(images, image), copy=False)
            images[index] = image
    return images, np.array([path.parent.name for path in paths])


def _find_class_images(root: Path) -> list[Path]:
    """Return the sorted paths `root/CLASS/FILE`. Raise ValueError for any other layout."""
    suffixes = _get_decodable_suffixes()
    class_directories = filter(Path.is_dir, _list_visible_entries(root))
    paths = [path for entry in class_directories for path in _iter_image_paths(entry, suffixes)]
    if not paths:
        raise ValueError(
            f"folder must contain one subdirectory of images per class, but {root} has none."
        )
    for path in paths:
        if path.parent.parent != root:
            raise ValueError(
                f"{path} is nested too deeply to determine its class. Pass as folder the parent of "
                "the class directories, which must contain the images directly."
            )
    return paths


def _get_decodable_suffixes() -> set[str]:
    """Return the file extensions of the formats that Pillow can decode."""
    # Stub plugins, such as HDF5, and the MPEG plugin identify a format but cannot decode it.
    return {
        suffix
        for suffix, format_name in Image.registered_extensions().items()
        if format_name in Image.OPEN
        and ImageFile.StubImageFile not in getattr(Image.OPEN[format_name][0], "__mro__", ())
        and format_name != "MPEG"
    }


def _list_visible_entries(directory: Path) -> list[Path]:
    return sorted(path for path in directory.iterdir() if not path.name.startswith("."))


def _iter_image_paths(directory: Path, suffixes: set[str]) -> Iterator[Path]:
    """Recursively yield the files that have one of `suffixes` or an image MIME type.

    The MIME check includes formats that Pillow cannot decode, so that such a file causes an error
    instead of being skipped silently.
    """
    for path in _list_visible_entries(directory):
        mime_type = mimetypes.guess_type(path, strict=False)[0] or ""
        if path.is_dir():
            yield from _iter_image_paths(path, suffixes)
        elif mime_type.startswith("image/") or path.suffix.lower() in suffixes:
            yield path


def _read_grayscale(path: Path, target_shape: Shape | None) -> Pixels:
    """Decode one file to a 2-D array, resized to `target_shape` (height, width) unless None."""
    try:
        with Image.open(path) as file:
            if target_shape:
                # Draft mode decodes a large JPEG at reduced resolution, which is much faster.
                file.draft(None, (2 * max(target_shape),) * 2)
            photometric = getattr(file, "tag_v2", {}).get(_TIFF_PHOTOMETRIC_TAG)
            image = ImageOps.exif_transpose(file)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise ValueError(f"{path} cannot be read as an image: {error}") from error

    dtype: type = np.uint8
    if image.mode.startswith(("I", "F")):
        # Resize 16-bit and 32-bit images as float32, because conversion to mode "L" would clip.
        dtype = np.uint16 if image.mode.startswith("I;16") else np.float32
        pixels = np.asarray(image, np.float32)
        if photometric == _TIFF_WHITE_IS_ZERO:  # Pillow inverts these only at up to 8 bits.
            pixels = (2**16 - 1 if dtype is np.uint16 else pixels.max()) - pixels
        image = Image.fromarray(pixels)
    else:
        if image.has_transparency_data:
            background = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(background, image.convert("RGBA"))
        image = image.convert("L")
    if target_shape:
        image = image.resize(target_shape[::-1], Image.Resampling.BILINEAR)
    return np.asarray(image).astype(dtype, copy=False)
