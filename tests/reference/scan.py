"""NumPy and SciPy reference implementation of the Spearman scan and of feature map pooling.

The scan gives one feature map per kernel (filter), with Spearman's rho between the kernel and each
window of an image. A map is partitioned into a grid of cells, and a pool is a square of cells. A
branch holds the kernels of one size, their pooling, and the standardization of the pooled values.
"""

from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.stats import rankdata


def rank_windows(images, window_shape):
    """Return pixel ranks of shape (n_images, map_height, map_width, pixels per window)."""
    windows = sliding_window_view(images, window_shape, axis=(1, 2))
    return rankdata(windows.reshape(*windows.shape[:3], -1), axis=-1)


def normalize_rows(values):
    """Center the last axis and scale it to L2 norm 1, so that dot products are correlations."""
    centered = values - values.mean(axis=-1, keepdims=True)
    norms = np.linalg.norm(centered, axis=-1, keepdims=True)
    return centered / np.where(norms > 0, norms, 1)


def normalize_kernel_ranks(kernels):
    """Return the normalized ranks of each kernel, of shape (n_kernels, pixels per kernel)."""
    return normalize_rows(rankdata(kernels.reshape(len(kernels), -1), axis=1))


def compute_feature_maps(images, window_shape, normalized_kernels):
    """Return correlations of shape (n_images, map_height, map_width, n_kernels)."""
    return normalize_rows(rank_windows(images, window_shape)) @ normalized_kernels.T


def spearman_scan(images, kernels):
    """Return Spearman's rho, of shape (n_images, n_kernels, map_height, map_width)."""
    feature_maps = compute_feature_maps(images, kernels.shape[1:], normalize_kernel_ranks(kernels))
    return np.moveaxis(feature_maps, 3, 1)


def pool_feature_maps(pooling, feature_maps):
    """Reduce (n_images, map_height, map_width, n_kernels) to (n_images, n_pools, n_kernels)."""
    # For each axis, one mask per pool that selects the map indices in the cells of that pool.
    axis_masks = []
    for length, n_cells in zip(feature_maps.shape[1:3], pooling.grid, strict=True):
        cell_indices = np.arange(length) * n_cells // length
        first_cells = range(0, n_cells - pooling.span + 1, pooling.stride)
        axis_masks.append(
            [np.isin(cell_indices - first, range(pooling.span)) for first in first_cells]
        )
    pools = []
    for row_mask, column_mask in product(*axis_masks):
        rho = feature_maps[:, row_mask][:, :, column_mask]
        if pooling.maximum:
            pools.append(rho.max(axis=(1, 2)))
        else:
            pools.append(np.maximum(rho - pooling.threshold, 0).mean(axis=(1, 2)))
    return np.stack(pools, axis=1)


def compute_network_inputs(branch, images, normalized_kernels):
    """Return the constant 1 and the standardized pooled values of `branch`, one row per image."""
    feature_maps = compute_feature_maps(images, branch.kernels.shape[1:], normalized_kernels)
    features = (pool_feature_maps(branch.pooling, feature_maps) - branch.centers) * branch.scales
    return np.column_stack([np.ones(len(images)), features.reshape(len(images), -1)])
