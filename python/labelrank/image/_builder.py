"""Resolution of the "auto" parameters of `PreferenceNetClassifier`, and weight initialization.

The classifier, Preference Net, has one branch per kernel size. A branch scans an image, which gives
one feature map per kernel with Spearman's rho between the kernel and each window. It then reduces
each map to one value per pool (a rectangular region), and scores the classes with a network.
"""

import math
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from labelrank.image._arrays import (
    Shape,
    check_window_fits,
    compute_map_shape,
    convert_to_shape,
    format_shape,
)
from labelrank.image._records import Branch, Pooling, ScanSettings
from labelrank.network._config import NetworkConfig

# Small kernels cover too little of a large image, so average="auto" downsamples an image to about
# the area of a square with this side length.
_MAX_AUTO_IMAGE_SIDE = 64
# With at least this many classes, the "auto" values select a larger network.
_LARGE_NETWORK_MIN_CLASSES = 32
# The threshold of mean pooling is this z-score of rho for a random window, up to a maximum.
_POOLING_THRESHOLD_Z_SCORE = 1.75
_MAX_POOLING_THRESHOLD = 0.6
_MAX_KERNEL_WEIGHTS = 1_000_000  # per branch


def resolve_block_size(average: int | str, image_shape: Shape) -> int:
    """Return the side length of the pixel blocks that are averaged before the scan."""
    if isinstance(average, str):
        block_size = math.ceil(math.sqrt(math.prod(image_shape)) / _MAX_AUTO_IMAGE_SIDE)
        return min(block_size, *image_shape)
    check_window_fits((average, average), image_shape, "average")
    return average


class PreferenceNetBuilder:
    """Builds the untrained branches and the scan settings of a Preference Net.

    Parameters
    ----------
    params : mapping
        Validated constructor parameters of `PreferenceNetClassifier`.
    image_shape : tuple of (int, int)
        Height and width of the images after block averaging.
    n_images : int
        Number of training images.
    n_classes : int
        Number of classes.
    """

    def __init__(
        self, params: Mapping[str, Any], image_shape: Shape, n_images: int, n_classes: int
    ) -> None:
        self.image_shape = image_shape
        self.n_classes = n_classes
        self.is_large_network = n_classes >= _LARGE_NETWORK_MIN_CLASSES
        self.resolved_params = self._resolve_params(params, n_images)
        network_params = {
            field.name: self.resolved_params[field.name]
            for field in fields(NetworkConfig)
            if field.name in params
        }
        # A class is a ranking with two positions (n_places): that class first, and all others tied.
        self.network_config = NetworkConfig(**network_params, input_gain=1, n_places=2)

    def build_scan_settings(self) -> ScanSettings:
        params = self.resolved_params
        if params["shift"] >= min(self.image_shape):
            raise ValueError(
                f"shift must be less than the shorter side of the {format_shape(self.image_shape)} "
                f"images (after averaging), got {params['shift']}."
            )
        return ScanSettings(
            kernel_rate=params["kernel_learning_rate"],
            # Each image has many windows, so a subset of the batch suffices for kernel gradients.
            kernel_batch=max(params["batch_size"] // 4, 32),
            standardize=bool(params["standardize"]),
            dropout=params["dropout"],
            flip=bool(params["flip"]),
            shift=params["shift"],
        )

    def build_branches(self, rng: np.random.RandomState) -> list[Branch]:
        """Return one randomly initialized branch per kernel size."""
        kernel_sizes = self.resolved_params["kernel_sizes"]
        if not isinstance(kernel_sizes, tuple | list):
            kernel_sizes = [kernel_sizes]
        return [self._build_branch(convert_to_shape(size), rng) for size in kernel_sizes]

    def _resolve_params(self, params: Mapping[str, Any], n_images: int) -> dict[str, Any]:
        """Replace each "auto", except that of `pool_size`, which depends on the kernel size."""
        height, width = self.image_shape
        kernel_sides = (3, 5, 8) if self.is_large_network else (3, 5)
        kernel_shapes = {(min(side, height), min(side, width)) for side in kernel_sides}
        images_per_class = n_images / self.n_classes
        auto_values = {
            "kernel_sizes": sorted(kernel_shapes),
            "n_kernels": 96 if self.is_large_network else 64,
            "n_hidden": 64 * min(max(round(0.6 * math.sqrt(self.n_classes)), 2), 16),
            "learning_rate": 0.0015,
            "batch_size": 32 if n_images < 2000 else 128,
            "max_epochs": max(round(500 / math.sqrt(images_per_class + 20)), 2),
            "init_range": None,
        }
        resolved: dict[str, Any] = {
            name: auto_values.get(name, value) if value == "auto" else value
            for name, value in params.items()
        }
        if resolved["shift"] == "auto":
            # Shift augmentation only helps if training runs long enough to overfit.
            shorter_side = min(height, width)
            use_shift = resolved["max_epochs"] >= 5 and shorter_side >= 8
            max_shift = max(shorter_side // (10 if self.is_large_network else 20), 1)
            resolved["shift"] = max_shift if use_shift else 0
        return resolved

    def _build_branch(self, kernel_shape: Shape, rng: np.random.RandomState) -> Branch:
        check_window_fits(
            kernel_shape, self.image_shape, "kernel_sizes", "Reduce kernel_sizes or average."
        )
        if kernel_shape == (1, 1):
            raise ValueError("kernel_sizes must define kernels of at least 2 pixels, got 1x1.")
        n_kernels = self.resolved_params["n_kernels"]
        weight_count = n_kernels * math.prod(kernel_shape)
        if weight_count > _MAX_KERNEL_WEIGHTS:
            raise ValueError(
                f"n_kernels={n_kernels} kernels of size {format_shape(kernel_shape)} have "
                f"{weight_count:,} weights, which exceeds the limit of {_MAX_KERNEL_WEIGHTS:,}. "
                "Reduce n_kernels, or increase average and use smaller kernel_sizes."
            )
        pooling = self._build_pooling(kernel_shape)
        n_inputs = 1 + pooling.n_pools * n_kernels  # the first input is the constant 1
        seed = int(rng.randint(2**31 - 1))
        network = self.network_config.build_network(n_inputs, 0, self.n_classes, seed)
        # A range of 0 is replaced too, because a constant kernel has rho 0 with every window.
        init_range = self.network_config.init_range or 0.5
        kernels = rng.uniform(-init_range, init_range, (n_kernels, *kernel_shape))
        return Branch(
            kernels=kernels.astype(np.float32),
            pooling=pooling,
            centers=np.zeros(n_kernels, np.float32),
            scales=np.ones(n_kernels, np.float32),
            network=network,
        )

    def _build_pooling(self, kernel_shape: Shape) -> Pooling:
        params = self.resolved_params
        map_height, map_width = compute_map_shape(self.image_shape, kernel_shape)
        pool_size = params["pool_size"]
        if pool_size == "auto":
            pools_per_side = 4 if self.is_large_network else 6
            pool_size = max(math.sqrt(map_height * map_width) / pools_per_side, 1)
        pool_rows = max(round(map_height / pool_size), 1)
        pool_columns = max(round(map_width / pool_size), 1)
        null_rho_std = 1 / math.sqrt(math.prod(kernel_shape) - 1)
        disjoint_pooling = Pooling(
            grid=(pool_rows, pool_columns),
            span=1,
            stride=1,
            maximum=params["pooling"] == "max",
            threshold=min(_POOLING_THRESHOLD_Z_SCORE * null_rho_std, _MAX_POOLING_THRESHOLD),
        )
        # A pool is a square of grid cells. On a grid about twice as fine, pools of 3 x 3 cells with
        # a stride of 2 keep the pool count and overlap by one cell.
        cell_rows, cell_columns = 2 * pool_rows + 1, 2 * pool_columns + 1
        if params["overlap"] and cell_rows <= map_height and cell_columns <= map_width:
            return replace(disjoint_pooling, grid=(cell_rows, cell_columns), span=3, stride=2)
        return disjoint_pooling
