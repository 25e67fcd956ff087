"""Multi-scale template matching by Spearman correlation.

A scan computes Spearman's rho between the resized template and each window of an image. A pyramid
level is the image downsampled by a power of 2.
"""

import math
from heapq import nlargest
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from labelrank import _core
from labelrank.image._arrays import (
    MAX_CHANNELS,
    SIDE_CONSTRAINT,
    Pixels,
    Shape,
    check_batch_shape,
    check_pixels,
    check_window_size,
    compute_map_shape,
    convert_to_gray,
    format_shape,
)
from labelrank.utils._constraints import AUTO, validate_params
from labelrank.utils._threads import get_thread_count
from labelrank.utils._typing import FloatArray

_SCALES_PER_OCTAVE = 8
_PEAKS_PER_SCALE = 3
# Number of peaks, over all scales, that enter the first round of refinement.
_MAX_REFINED_CANDIDATES = 12
# Radius of non-maximum suppression and of the local search, in pixels of a pyramid level.
_NEIGHBORHOOD_RADIUS = 2
# The cost of a scan is its number of windows times the number of pixels per window.
_MAX_SCAN_COST = 30_000_000
# Downsampling must leave the template at least this many pixels, whatever the cost of the scan.
_MIN_DOWNSAMPLED_PIXELS = 100


class Match(NamedTuple):
    """The window of an image that `match_template` found.

    The window is `image[top : top + height, left : left + width]`.

    Parameters
    ----------
    top : int
        Index of the first row of the window.
    left : int
        Index of the first column of the window.
    height : int
        Number of rows of the window.
    width : int
        Number of columns of the window.
    rho : float
        Spearman correlation between the window and the template resized to it, from -1 to 1.

    Examples
    --------
    >>> import numpy as np
    >>> from labelrank.image import match_template
    >>> image = np.random.default_rng(0).random((20, 30))
    >>> top, left, height, width, rho = match_template(image, image[4:12, 9:19])
    >>> image[top : top + height, left : left + width].shape
    (8, 10)
    """

    top: int
    left: int
    height: int
    width: int
    rho: float


def match_template(
    image: ArrayLike,
    template: ArrayLike,
    *,
    min_size: int | str = "auto",
    max_size: int | str = "auto",
    n_jobs: int | None = None,
) -> Match:
    """Find the window of an image that has the highest Spearman correlation with a template.

    The template is resized to eight scales per octave, keeping its aspect ratio. The size of a
    window is the length of its shorter side. A strictly increasing change of the gray values of
    either input does not affect the result.

    Scales that are expensive to scan are searched in a downsampled image and then refined at full
    resolution. The returned rho is exact, but a weak best match in a large image can be missed.

    Parameters
    ----------
    image : array-like of shape (height, width) or (height, width, n_channels)
        Image to search, with finite pixels. RGB and RGBA are converted to grayscale.
    template : array-like of shape (h, w) or (h, w, n_channels)
        Image to find. It must not be constant.
    min_size : int or "auto", default="auto"
        Smallest window size, in pixels. "auto" is a quarter of the template's shorter side `s`.
        Because small windows often correlate by coincidence, it is raised to at least
        `min(s // 2, 16)` and `min(s, 8)`. It never exceeds an integer `max_size`.
    max_size : int or "auto", default="auto"
        Largest window size, in pixels. "auto" is the largest size that fits in `image`.
    n_jobs : int, default=None
        Number of threads. None and -1 use all available cores.

    Returns
    -------
    match : Match
        Location, shape and Spearman correlation of the best window.

    Raises
    ------
    ValueError
        If an image is invalid, `template` is constant, or no window with a size from `min_size` to
        `max_size` fits in `image`.

    Examples
    --------
    >>> import numpy as np
    >>> from labelrank.image import match_template
    >>> image = np.random.default_rng(0).random((40, 60))
    >>> template = image[10:26, 30:50] ** 2  # a darker crop
    >>> match = match_template(image, template)
    >>> match.top, match.left, match.height, match.width
    (10, 30, 16, 20)
    >>> round(match.rho, 3)
    1.0
    """
    size_params = {"min_size": min_size, "max_size": max_size}
    validate_params(size_params, dict.fromkeys(size_params, AUTO | SIDE_CONSTRAINT))
    n_threads = get_thread_count(n_jobs)
    gray_image = _convert_to_gray_image(image, "image", n_threads)
    gray_template = _convert_to_gray_image(template, "template", n_threads)
    check_window_size(gray_template.shape, "template")
    if gray_template.min() == gray_template.max():
        raise ValueError(
            "template must not be constant, because its correlation is undefined, but all its gray "
            f"values are {gray_template.min()}."
        )
    sizes = _resolve_size_range(gray_image.shape, gray_template.shape, min_size, max_size)
    return _PyramidSearch(gray_image, gray_template, sizes, n_threads).find_best_match()


def _convert_to_gray_image(image: ArrayLike, name: str, n_threads: int) -> Pixels:
    """Return a single image as a validated array of shape `(height, width)`."""
    pixels = check_pixels(image, name)
    if pixels.ndim not in (2, 3) or pixels.size == 0 or pixels.shape[2:] > (MAX_CHANNELS,):
        raise ValueError(
            f"{name} must have shape (height, width) or (height, width, 3), got {pixels.shape}."
        )
    gray_image: Pixels = convert_to_gray(check_batch_shape(pixels[None], name), n_threads)[0]
    return gray_image


def _resolve_size_range(
    image_shape: Shape, template_shape: Shape, min_size: int | str, max_size: int | str
) -> range:
    """Return the allowed lengths of the shorter side of a window."""
    template_size = min(template_shape)
    max_fitting_size = min(
        image_side * template_size // template_side
        for image_side, template_side in zip(image_shape, template_shape, strict=True)
    )
    if isinstance(min_size, str):
        min_size = max(template_size // 4, min(template_size // 2, 16), min(template_size, 8))
        if not isinstance(max_size, str):
            min_size = min(min_size, max_size)
    max_size = max_fitting_size if isinstance(max_size, str) else min(max_size, max_fitting_size)
    if min_size > max_size:
        raise ValueError(
            f"min_size must be at most {max_size}, the largest allowed size of the "
            f"{format_shape(template_shape)} template in the {format_shape(image_shape)} image, "
            f"got {min_size}. Reduce min_size, or check that image is passed before template."
        )
    return range(min_size, max_size + 1)


class _Candidate(NamedTuple):
    """A window in full-resolution coordinates. `rho` is first, so that candidates sort by it."""

    rho: float
    size: int  # length of the shorter side
    top: int
    left: int
    factor: int  # downsampling factor of the pyramid level to evaluate the window on


class _PyramidSearch:
    """A coarse-to-fine search for the location and size of a template in a grayscale image.

    Each scale is scanned on one level of an image pyramid. The highest peaks are then refined by
    local search on successively finer levels.
    """

    def __init__(self, image: Pixels, template: Pixels, size_range: range, n_threads: int) -> None:
        self.image_shape = image.shape
        self.size_range = size_range
        self.n_threads = n_threads
        # Resampling operates on ranks, so that the search is invariant to monotonic brightness
        # changes too.
        self.image_quantiles = _core.equalize_histograms(image[None], n_threads)
        height, width = template.shape
        template_ranks = _core.rank_windows(template[None], height, width, n_threads)[0, 0, 0]
        self.template_ranks = template_ranks.astype(np.float64)
        self.template_size = min(height, width)
        self.pyramid = {1: image}  # keyed by downsampling factor, and filled on demand

    def find_best_match(self) -> Match:
        candidates = [peak for size in self._get_window_sizes() for peak in self._find_peaks(size)]
        # Each round halves the downsampling factors and the number of candidates.
        candidate_count = _MAX_REFINED_CANDIDATES
        while True:
            candidates = list(set(map(self._refine_match, nlargest(candidate_count, candidates))))
            if all(candidate.factor == 1 for candidate in candidates):
                best = max(candidates)
                return Match(best.top, best.left, *self._get_window_shape(best.size), best.rho)
            candidates = [
                candidate._replace(factor=max(candidate.factor // 2, 1)) for candidate in candidates
            ]
            candidate_count = max(candidate_count // 2, 2)

    def _get_window_sizes(self) -> list[int]:
        """Return the window sizes to scan, descending: a geometric sequence and both bounds."""
        bounds = self.size_range[0], self.size_range[-1]
        min_exponent, max_exponent = (
            int(_SCALES_PER_OCTAVE * math.log2(size / self.template_size)) for size in bounds
        )
        sizes = {
            round(self.template_size * 2 ** (exponent / _SCALES_PER_OCTAVE))
            for exponent in range(min_exponent, max_exponent + 1)
        }
        return sorted((size for size in {*sizes, *bounds} if size in self.size_range), reverse=True)

    def _get_window_shape(self, size: int) -> Shape:
        """Return the shape with the template's aspect ratio whose shorter side is `size`."""
        height, width = self.template_ranks.shape
        return round(height * size / self.template_size), round(width * size / self.template_size)

    def _select_downsampling_factor(self, size: int) -> int:
        """Return the smallest power of 2 that meets the cost limit, or else the largest allowed."""
        height, width = self._get_window_shape(size)
        window_count = math.prod(compute_map_shape(self.image_shape, (height, width)))
        factor = 1
        while (
            # The fixed overhead of a scan is counted as 16 windows.
            (window_count / factor**2 + 16) * height * width / factor**2 > _MAX_SCAN_COST
            and height * width / (2 * factor) ** 2 >= _MIN_DOWNSAMPLED_PIXELS
            and 2 * factor <= size
        ):
            factor *= 2
        return factor

    def _find_peaks(self, size: int) -> list[_Candidate]:
        """Scan the whole image at one scale, and return the best non-adjacent windows."""
        factor = self._select_downsampling_factor(size)
        rho_map = self._compute_rho_map(self._get_pyramid_level(factor), size, factor)
        peaks, radius = [], _NEIGHBORHOOD_RADIUS
        for _ in range(_PEAKS_PER_SCALE):
            y, x = _find_maximum(rho_map)
            peaks.append(_Candidate(float(rho_map[y, x]), size, y * factor, x * factor, factor))
            # Suppress the neighborhood of the peak with a value below any rho.
            rho_map[max(y - radius, 0) : y + radius + 1, max(x - radius, 0) : x + radius + 1] = -2
        return peaks

    def _refine_match(self, candidate: _Candidate) -> _Candidate:
        """Grow and then shrink the window while rho improves, adjusting its location each time."""
        best = self._search_neighborhood(candidate, candidate.size)
        for size_step in (candidate.factor, -candidate.factor):
            while (size := best.size + size_step) in self.size_range:
                resized = self._search_neighborhood(best, size)
                if resized.rho <= best.rho:
                    break
                best = resized
        return best

    def _search_neighborhood(self, candidate: _Candidate, size: int) -> _Candidate:
        """Return the best window of `size` whose center is near the center of `candidate`."""
        factor = candidate.factor
        level = self._get_pyramid_level(factor)
        old_shape, new_shape = self._get_window_shape(candidate.size), self._get_window_shape(size)
        region = []
        for axis, old_start in enumerate((candidate.top, candidate.left)):
            length = new_shape[axis] // factor
            centered_start = (old_start + (old_shape[axis] - new_shape[axis]) // 2) // factor
            start = min(max(centered_start - _NEIGHBORHOOD_RADIUS, 0), level.shape[axis] - length)
            region.append(slice(start, start + length + 2 * _NEIGHBORHOOD_RADIUS))
        rho_map = self._compute_rho_map(level[tuple(region)], size, factor)
        y, x = _find_maximum(rho_map)
        top, left = (region[0].start + y) * factor, (region[1].start + x) * factor
        return _Candidate(float(rho_map[y, x]), size, top, left, factor)

    def _compute_rho_map(self, pixels: Pixels, size: int, factor: int) -> FloatArray:
        """Correlate the resized template with each window of a region of pyramid level `factor`."""
        kernel = self._resize_template(size, factor)
        rho_map: FloatArray = _core.spearman_scan(pixels[None], kernel[None], self.n_threads)[0, 0]
        return rho_map

    def _get_pyramid_level(self, factor: int) -> Pixels:
        if factor not in self.pyramid:
            means = _core.average_pixels(self.image_quantiles, factor, self.n_threads)[0]
            # The quantiles have 16 bits, but the scan is fastest on uint8.
            self.pyramid[factor] = (_blur_image(means) / 256).astype(np.uint8)
        return self.pyramid[factor]

    def _resize_template(self, size: int, factor: int) -> FloatArray:
        """Resample the template's ranks to a window of `size` on pyramid level `factor`."""
        kernel = self.template_ranks
        for length in self._get_window_shape(size):
            kernel = _resample_rows(kernel, length // factor, factor * len(kernel) / length).T
        # Rounding restores the ties that floating-point error in the cumulative sums broke.
        return kernel.round(3) if factor == 1 else _blur_image(kernel)


def _find_maximum(rho_map: FloatArray) -> tuple[int, int]:
    """Return the row and column of the largest value."""
    row, column = np.unravel_index(rho_map.argmax(), rho_map.shape)
    return int(row), int(column)


def _blur_image(pixels: FloatArray) -> FloatArray:
    """Apply a Gaussian filter, which reduces sensitivity to the offset of the downsampling grid."""
    return np.asarray(ndimage.gaussian_filter(pixels, sigma=0.6))


def _resample_rows(rows: FloatArray, output_count: int, rows_per_output: float) -> FloatArray:
    """Average `output_count` consecutive intervals of rows, whose length may be fractional."""
    edges = np.arange(output_count + 1) * rows_per_output
    edge_rows = np.minimum(edges.astype(int), len(rows) - 1)
    # The sum up to an edge excludes the fraction of the edge's row that lies beyond the edge.
    excess = (edge_rows + 1 - edges)[:, None] * rows[edge_rows]
    cumulative_sums = np.cumsum(rows, axis=0)[edge_rows] - excess
    return np.asarray(np.diff(cumulative_sums, axis=0) / rows_per_output)
