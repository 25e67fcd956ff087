"""Time spearman_scan against a SciPy implementation and torch.conv2d, and time match_template.

A scan computes Spearman's rho between each kernel (filter) and each window of an image.
torch.conv2d computes no ranks; it shows the cost of an ordinary convolution of the same size.

    python bench/scan.py
"""

from functools import partial

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from scipy.stats import rankdata

from common import format_milliseconds, print_header, print_row, time_baseline, time_call
from labelrank.image import match_template, spearman_scan
from labelrank.utils._typing import FloatArray

# (image count, image size, dtype, kernel count, kernel size). Images and kernels are square.
CASES = [
    (1, 28, "uint8", 32, 5),
    (2000, 28, "uint8", 32, 5),
    (2000, 28, "float32", 32, 5),
    (1, 2048, "uint8", 1, 3),
    (1, 2048, "uint8", 8, 11),
    (1, 2048, "uint8", 1, 32),
    (1, 2048, "uint16", 1, 32),
    (1, 2048, "float32", 1, 32),
]
# SciPy needs about 50 bytes per ranked value, so the baselines process a horizontal strip of a
# large image and their times are extrapolated.
MAX_BASELINE_RANKS = 30_000_000


def make_images(image_count: int, image_size: int, dtype: str) -> FloatArray:
    """Return smooth random images with added noise, over the full range of `dtype` or [0, 1]."""
    noise = np.random.default_rng(0).normal(size=(image_count, image_size, image_size))
    pixels = ndimage.gaussian_filter(noise, (0, 4, 4)) + 0.02 * noise
    max_value = 1 if dtype.startswith("float") else np.iinfo(dtype).max
    return ((pixels - pixels.min()) / np.ptp(pixels) * max_value).astype(dtype)


def compute_normalized_ranks(rows: FloatArray) -> FloatArray:
    """Return the ranks within each row, centered and scaled to unit L2 norm."""
    centered = rankdata(rows, axis=1).astype(np.float32) - (rows.shape[1] + 1) / 2
    return centered / np.maximum(np.linalg.norm(centered, axis=1, keepdims=True), 1e-9)


def scan_with_scipy(images: FloatArray, kernels: FloatArray) -> FloatArray:
    windows = sliding_window_view(images, kernels.shape[1:], axis=(1, 2))
    size = kernels[0].size
    rho = (
        compute_normalized_ranks(windows.reshape(-1, size))
        @ compute_normalized_ranks(kernels.reshape(-1, size)).T
    )
    return np.moveaxis(rho.reshape(*windows.shape[:3], -1), 3, 1)


def benchmark_scan(
    image_count: int, image_size: int, dtype: str, kernel_count: int, kernel_size: int
) -> None:
    images = make_images(image_count, image_size, dtype)
    kernels = np.random.default_rng(1).random((kernel_count, kernel_size, kernel_size), np.float32)
    output_size = image_size - kernel_size + 1
    calls = 100 if images.size < 1000 else 1
    strip_rows = min(
        MAX_BASELINE_RANKS // (image_count * output_size * kernel_size**2), output_size
    )
    strip = images[:, : strip_rows + kernel_size - 1]
    extrapolation = output_size / strip_rows
    np.testing.assert_allclose(
        spearman_scan(strip, kernels), scan_with_scipy(strip, kernels), atol=1e-5
    )

    labelrank_seconds = time_call(partial(spearman_scan, images, kernels), calls=calls)
    one_thread_seconds = time_call(partial(spearman_scan, images, kernels, n_jobs=1), calls=calls)
    scipy_seconds = (
        time_baseline(partial(scan_with_scipy, strip, kernels), 2, calls) * extrapolation
    )
    tensors = torch.tensor(strip[:, None].astype(np.float32)), torch.tensor(kernels[:, None])
    conv2d_seconds = time_baseline(partial(torch.conv2d, *tensors), 3, calls) * extrapolation
    times = format_milliseconds(
        labelrank_seconds, one_thread_seconds, scipy_seconds, conv2d_seconds
    )
    case = (
        f"{image_count:,} of {image_size} x {image_size}, {dtype}",
        f"{kernel_count} of {kernel_size} x {kernel_size}",
    )
    print_row(*case, *times, f"{scipy_seconds / labelrank_seconds:.0f}")


def main() -> None:
    print_header("images", "kernels", "ms", "one thread", "scipy", "conv2d", "speedup")
    for case in CASES:
        benchmark_scan(*case)
    print_header("match_template", "template", "seconds")
    for image_size, kernel_size in (256, 32), (2048, 32), (2048, 400):
        image = make_images(1, image_size, "uint8")[0]
        template = image[99 : 99 + kernel_size, 37 : 37 + kernel_size]
        run_match = partial(match_template, image, template)
        assert run_match()[:4] == (99, 37, kernel_size, kernel_size)
        print_row(
            f"{image_size} x {image_size}",
            f"{kernel_size} x {kernel_size}",
            f"{time_call(run_match, 2):.2f}",
        )


if __name__ == "__main__":
    main()
